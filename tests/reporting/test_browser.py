"""The page in real Chromium."""

import shutil

import pytest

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
    tab.goto(file.as_uri(), wait_until="networkidle")
    assert requests == [file.as_uri()]
    assert not complaints
    assert tab.title() == "4 models on custom/emotion@1"
    assert tab.evaluate("document.scripts.length") == 0
    assert "<script>document.title='ran'</script>" in tab.inner_text("main")
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    drawn = tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert len(drawn) > 10
    assert all(drawn)
    targets = "[...document.links].map(link => !!document.querySelector(link.hash))"
    assert tab.evaluate(targets) == [True] * len(runs)
