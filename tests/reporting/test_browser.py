"""The page in real Chromium."""

import shutil

import numpy as np
import polars as pl
import pytest
from report_runs import HOSTILE

import affectbench

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )


@pytest.mark.parametrize("width", [390, 1280])
def test_the_page_is_offline_inert_and_fits(browser, hostile, trained, leaky, tmp_path, width):
    runs = [*hostile[:3], trained.run, leaky.run]
    file = affectbench.report(runs, tmp_path / "r.html", faces=True).file
    tab = browser.new_page(viewport={"width": width, "height": 800})
    requests, complaints = [], []
    tab.on("request", lambda request: requests.append(request.url))
    # The page's own policy would block a script or a request, and say so on the console.
    tab.on("console", lambda message: complaints.append(message.text))
    tab.goto(file.as_uri())  # On a busy machine, the network is idle before the page is parsed.
    tab.wait_for_load_state("networkidle")
    assert requests == [file.as_uri()]
    assert not complaints
    assert tab.title() == "4 models on custom/emotion@2"
    assert tab.evaluate("document.scripts.length") == 1
    assert "<script>document.title='ran'</script>" in tab.inner_text("main")
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    drawn = tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert len(drawn) > 10
    assert all(drawn)
    targets = "[...document.links].map(link => !!document.querySelector(link.hash))"
    assert tab.evaluate(targets) == [True] * len(runs)


def test_the_reader_filters_the_mistakes(browser, drawn_faces, tmp_path):
    ids, results = pl.read_csv(drawn_faces)["path"], []
    for seed, name in enumerate(HOSTILE[:2]):
        given = {"id": ids, "logits": np.random.default_rng(seed).normal(size=(len(ids), 3))}
        given["site"] = [HOSTILE[0] if row % 2 else 'it\'s "x"' for row in range(len(ids))]
        how = {"name": name, "classes": ["anger", "fear", "sadness"]}
        results.append(
            affectbench.score("custom/emotion", given, drawn_faces, tmp_path / str(seed), **how)
        )
    own, other = (result.to_frame() for result in results)
    wrong, tab, complaints = own.filter(~pl.col("correct")), browser.new_page(), []
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("pageerror", lambda error: complaints.append(error))
    tab.goto(affectbench.report(results, tmp_path / "r.html", faces=True).file.as_uri())

    def shown():
        while tab.is_visible("text=Show more"):
            tab.click("text=Show more")
        return tab.eval_on_selector_all(".mistakes img:visible", "all => all.map(one => one.alt)")

    tab.select_option("[data-part=model]", label=HOSTILE[0])
    assert set(shown()) == set(wrong["id"])
    assert shown()[0] == wrong.sort("confidence")["id"][-1]
    tab.click("[title='neutral, taken for fear']")
    assert set(shown()) == set(wrong.filter(gold="neutral", prediction="fear")["id"])
    tab.click("[title='neutral, taken for fear']")
    tab.fill("[data-part=least]", "60")
    tab.select_option("[data-part=slice]", label=f"site: {HOSTILE[0]}")
    assert set(shown()) == set(wrong.filter(pl.col("confidence") >= 0.6, site=HOSTILE[0])["id"])
    tab.fill("[data-part=least]", "0")
    tab.select_option("[data-part=slice]", "")
    tab.select_option("[data-part=versus]", label=HOSTILE[1])
    assert set(shown()) == set(own["id"].filter(own["prediction"] != other["prediction"]))
    matrix = tab.locator("article .matrix").first
    assert "%" not in matrix.inner_text()
    matrix.locator("input").check()
    assert "%" in matrix.inner_text()
    assert not complaints
    assert "ran" not in tab.title().replace(HOSTILE[0], "")
