"""The page in real Chromium."""

import re
import shutil

import numpy as np
import polars as pl
import pytest
from report_runs import HOSTILE

import affectbench

pytestmark = pytest.mark.slow
QUIET = ("background-networking", "component-update", "sync", "quic", "gpu")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program, args=[f"--disable-{name}" for name in QUIET]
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
    assert set(tab.evaluate(targets)) == {True}
    assert tab.locator("nav .runs > li").count() == len(runs)


@pytest.fixture(scope="module")
def two(drawn_faces, tmp_path_factory):
    """The first model never answers sadness."""
    ids, folder, results = pl.read_csv(drawn_faces)["path"], tmp_path_factory.mktemp("two"), []
    rows = np.arange(len(ids))
    for seed, name in enumerate(HOSTILE[:2]):
        logits = np.random.default_rng(seed).normal(size=(len(ids), 3)) - [0, 0, 9 * (1 - seed)]
        given = {"id": ids, "logits": logits, "age": 20 + rows % 40}
        given["site"] = [HOSTILE[0] if row % 2 else 'it\'s "x"' for row in rows]
        how = {"name": name, "classes": ["anger", "fear", "sadness"]}
        how["scoring"] = affectbench.ScoringOptions(by=("site", "age:30,50"))
        results.append(
            affectbench.score("custom/emotion", given, drawn_faces, folder / str(seed), **how)
        )
    return results


@pytest.fixture
def opened(browser, tmp_path):
    tab, complaints = browser.new_page(), []
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("pageerror", lambda error: complaints.append(error))

    def open_report(runs):
        tab.goto(affectbench.report(runs, tmp_path / "r.html", faces=True).file.as_uri())
        return tab

    yield open_report
    assert not complaints
    tab.close()


def shown(tab):
    while tab.is_visible("[name=more]"):
        tab.click("[name=more]")
    return tab.eval_on_selector_all(".mistakes img:visible", "all => all.map(one => one.alt)")


def choose(tab, label, value):
    tab.locator(".controls label", has_text=re.compile(f"^{label} ")).locator(
        "select"
    ).select_option(label=value)


def cell(tab, gold, answer):
    return tab.get_by_title(f"Gold {gold}, answer {answer}")


def test_filters_combine_and_the_matrix_follows_them(opened, two):
    tab, wrong = opened(two), two[0].to_frame().filter(~pl.col("correct"))
    choose(tab, "Model", HOSTILE[0])
    assert set(shown(tab)) == set(wrong["id"])
    assert shown(tab)[0] == wrong.sort("confidence")["id"][-1]
    offered = tab.locator("[name=slice]").nth(1).locator("option").all_inner_texts()
    assert offered == ["any", *(part.name for part in two[0].slices["age:30,50"])]
    tab.fill("[name=least]", "60")
    choose(tab, "site", HOSTILE[0])
    choose(tab, "age:30,50", "30 to under 50")
    aged = pl.col("age").cast(int).is_between(30, 49)
    left = wrong.filter(pl.col("confidence") >= 0.6, aged, site=HOSTILE[0])
    assert set(shown(tab)) == set(left["id"])
    assert sum(map(int, tab.locator("td :enabled").all_inner_texts())) == left.height > 5
    for (gold, answer), own in left.group_by("gold", "prediction"):
        assert cell(tab, gold, answer).inner_text() == str(own.height)
        cell(tab, gold, answer).click()
        assert set(shown(tab)) == set(own["id"])
    assert "ran" not in tab.title().replace(HOSTILE[0], "")


def test_a_filter_that_leaves_nothing_is_named_and_can_be_cleared(opened, two):
    tab = opened(two)
    choose(tab, "Model", HOSTILE[1])
    assert not tab.is_visible("[name=clear]")
    cell(tab, "neutral", "sadness").click()
    choose(tab, "Model", HOSTILE[0])
    assert not shown(tab)
    assert tab.inner_text("[name=active]") == "Gold: neutral; Answer: sadness"
    tab.click("[name=clear]")
    assert len(shown(tab)) == two[0].samples - two[0].correct


def test_a_disagreement_says_who_is_right(opened, two):
    tab, (own, other) = opened(two), (result.to_frame() for result in two)
    choose(tab, "Model", HOSTILE[0])
    choose(tab, "Disagrees with", HOSTILE[1])
    differing = own.filter(own["prediction"] != other["prediction"])
    assert set(shown(tab)) == set(differing["id"])
    right = differing.filter("correct").row(0, named=True)
    caption = tab.locator(f"figure:has(> [alt='{right['id']}'])").inner_text()
    assert f"Gold: {right['gold']}" in caption
    assert f"✓ {HOSTILE[0]}: {right['gold']}, {right['confidence']:.0%}" in caption
    assert f"✗ {HOSTILE[1]}: " in caption
    choose(tab, "Model", HOSTILE[1])
    assert tab.input_value("[name=versus]") == ""
    assert tab.locator("[name=versus] :enabled").all_text_contents() == ["the gold", HOSTILE[0]]


def test_after_back_the_faces_are_those_of_the_filters(opened, two, tmp_path):
    tab = opened(two)
    choose(tab, "site", HOSTILE[0])
    cell(tab, "neutral", "fear").click()
    before, named = shown(tab), tab.inner_text("[name=active]")
    (tmp_path / "other.html").write_text("<p>Another page</p>")
    tab.goto((tmp_path / "other.html").as_uri())
    tab.go_back()
    tab.wait_for_selector("[name=clear]")
    assert (shown(tab), tab.inner_text("[name=active]")) == (before, named)
    assert tab.locator("[name=slice] :checked").first.text_content() == HOSTILE[0]


def test_above_the_cap_the_count_says_what_is_left_out(opened, two, monkeypatch):
    monkeypatch.setattr("affectbench.reporting.faces.MOST_PICTURES", 30)
    tab, wrong = opened(two[:1]), two[0].samples - two[0].correct
    assert len(shown(tab)) == 30
    assert tab.inner_text("[name=count]").endswith(
        f"{wrong} mistakes, 30 shown. This file has no picture for {wrong - 30} of them."
    )


def test_no_cell_is_a_tab_stop(opened, two):
    tab, stops = opened(two), []
    for _ in range(tab.locator("a, select, input, button, summary").count()):
        tab.keyboard.press("Tab")
        stops.append(
            tab.evaluate("document.activeElement.matches('td *') || document.activeElement.name")
        )
    assert True not in stops
    assert {"truth", "answer"} <= set(stops)
    matrix = tab.locator("article .matrix").first
    assert "%" not in matrix.inner_text()
    matrix.locator("input").check()
    assert "%" in matrix.inner_text()


def test_the_severity_table_is_whole_on_screen_and_in_print(opened, drawn_faces, tmp_path):
    class Angry:
        classes = ("anger", "fear")

        def predict(self, samples):
            return [[0.9, 0.1]] * len(samples)

    options = affectbench.DataOptions(perturb="blur:1-5")
    affectbench.run("custom/emotion", Angry, drawn_faces, tmp_path / "s", data_options=options)
    tab = opened([tmp_path / "s"])
    table = tab.locator(".scroll", has_text="Severity 5")
    for medium, width in (("screen", 1280), ("print", 660)):
        tab.emulate_media(media=medium)
        tab.set_viewport_size({"width": width, "height": 800})
        assert table.is_visible()
        assert table.evaluate("box => box.scrollWidth <= box.clientWidth")
    assert tab.locator("details table").first.evaluate("table => table.checkVisibility()")
