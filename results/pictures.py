"""Redraw a picture of the manual. docs/results.md has the command for robustness.png.

    python results/pictures.py predict
    python results/pictures.py report RUN_FOLDER...

`predict` needs YuNet's file, and `report` needs chromium. The README's report is of the runs of
`affectbench run fer2013 --data fer2013` with compact-fer2013, majority and the models in peers.py
or their ONNX conversions.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

import affectbench
from affectbench.synthetic import draw_face

IMAGES = Path(__file__).parents[1] / "docs/images"
NAMES = {
    **dict.fromkeys(("MiniXception", "mini_xception"), "mini-XCEPTION"),
    **dict.fromkeys(("FaceApi", "face_api_expression"), "face-api"),
}
GROUP = {"happiness": "s18", "surprise": "s15", "fear": "s09", "anger": "s16"}


def report(runs: list[Path], scratch: Path) -> bytes:
    """The top of the page, down to its first ranking."""
    models = {result.model for result in affectbench.report(runs, scratch / "runs.csv").results}
    names = affectbench.TableOptions(rows={m: NAMES[m] for m in models & NAMES.keys()})
    file = affectbench.report(runs, scratch / "report.html", table=names).file
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1220, "height": 900}, device_scale_factor=1.25)
        page.goto(file.as_uri())
        ranking = page.locator(".ranking").first.bounding_box()
        bottom = ranking["y"] + ranking["height"] + 4
        return page.screenshot(clip={"x": 0, "y": 0, "width": 1220, "height": bottom})


def predict(scratch: Path) -> bytes:
    """Drawn faces that were picked because the detector and the included model can read them."""
    faces = (draw_face(emotion, subject, 0, 192) for emotion, subject in GROUP.items())
    room = (36, 24), (14, 96), (0, 0)
    group = np.hstack([np.pad(face, room, constant_values=face[0, 0, 0]) for face in faces])
    Image.fromarray(group).save(scratch / "group.png")
    affectbench.predict(scratch / "group.png", "compact-fer2013", scratch / "out")
    return (scratch / "out/group.annotated.png").read_bytes()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", choices=("predict", "report"))
    parser.add_argument("runs", type=Path, nargs="*")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        picture = predict(scratch) if given.picture == "predict" else report(given.runs, scratch)
    (IMAGES / f"{given.picture}.png").write_bytes(picture)
