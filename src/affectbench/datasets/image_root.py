"""Finding the folder at which the image paths of a label file start."""

import filecmp
import re
from collections.abc import Sequence
from pathlib import Path

from affectbench.core.errors import InputError
from affectbench.core.notices import Notice
from affectbench.tables.candidates import choose

_IMAGES_TRIED = 20


def given_root(root: str | Path) -> Path:
    """The value of --image-root, which must be a folder."""
    folder = Path(root).expanduser()
    if not folder.is_dir():
        raise InputError(f"--image-root {folder} is not a folder. Check the path.")
    return folder


def _candidates(file: Path, given: str | Path | None) -> list[Path]:
    """The likeliest first. `A-Train-full.jsonl` goes with `A-Train-full/`, `A-Train/` or `A/`."""
    stem = file.stem
    names = [stem, *(stem[: cut.start()] for cut in re.finditer(r"(?<=.)[-_]", stem))]
    names.sort(key=len, reverse=True)
    if given:
        root = given_root(given)
        return [root / stem, root, *(root / name for name in names)]
    folder = file.absolute().parent
    near = folder, folder / "images", folder.parent, folder.parent / "images"
    named = [folder / name for name in names]
    return [named[0], *near, *named[1:], folder.parent.parent, folder.resolve().parent.parent]


def find_image_root(
    file: Path, paths: Sequence[str], given: str | Path | None
) -> tuple[Path | None, list[Notice]]:
    """The folder near `file`, or at `given`, that has the most of a sample of its images."""
    tried = [*paths[:_IMAGES_TRIED], *paths[:: max(1, len(paths) // _IMAGES_TRIED)]]
    held = {
        root: [path for path in tried if (root / path).is_file()]
        for root in _candidates(file, given)
    }
    root = max(held, key=lambda root: len(held[root]))
    if not held[root]:
        message = (
            f"The images of {file}, such as {paths[0]}, were not found. Predictions can be scored "
            "without them. For a run, --image-root names the folder at which these paths start."
        )
        return None, [Notice("images-missing", message, "note")]

    def same(first: str, second: str) -> bool:
        return all(filecmp.cmp(Path(first, p), Path(second, p), False) for p in held[root])

    rivals = (str(rival) for rival in held if held[rival] == held[root])
    sure = [str(given_root(given))] if given else [str(file.absolute().with_suffix(""))]
    role = "the folder of its images"
    root = Path(
        choose(rivals, where=file, role=role, flag="--image-root", sure=sure, same=same) or ""
    )
    read = f"The images of {file} were read from {root}."
    is_obvious = Path(paths[0]).is_absolute() or root.samefile(given_root(given or file.parent))
    return root, [] if is_obvious else [Notice("image-root", read, "note")]


def none_at_given_root(file: Path, example: str, given: str | Path) -> InputError:
    return InputError(
        f"--image-root {given} has none of the files that {file} lists, such as {example}. Name "
        "the folder at which these paths start."
    )
