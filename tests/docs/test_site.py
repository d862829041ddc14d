"""The manual builds as a site, which holds the generated reference and needs no network."""

import re
import subprocess
import sys

import pytest
from doc_pages import ROOT

import affectbench
from affectbench import extend

_ELSEWHERE = r"""["']?(?:https?:)?//[^\s"')>]+"""
# What a browser loads unasked. A link that the reader must click is allowed.
_LOADED = re.compile(rf"(?:\bsrc=|\bsrcset=|<link\b[^>]*\bhref=|\burl\(|@import ){_ELSEWHERE}")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    done = subprocess.run(build, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


def read(file):
    return file.read_text(encoding="utf-8")


def test_the_site_loads_nothing_from_a_network(site):
    files = [*site.rglob("*.html"), *site.rglob("*.css")]
    assert site / "index.html" in files
    assert [(file.name, found) for file in files for found in _LOADED.findall(read(file))] == []


def test_a_remote_font_or_script_would_be_noticed():
    page = """<link rel="stylesheet" href="https://a.invalid/f"><script src='//a.invalid/s'>
        <style>b { background: url(http://a.invalid/b) }</style><a href="https://a.invalid">"""
    assert len(_LOADED.findall(page)) == 3


@pytest.mark.parametrize(("page", "module"), [("api", affectbench), ("api-extend", extend)])
def test_the_reference_has_every_public_name(site, page, module):
    text = read(site / f"reference/{page}.html")
    assert [name for name in module.__all__ if f'id="{module.__name__}.{name}"' not in text] == []


def test_the_reference_has_the_models_defaults(site):
    assert "<code>optimizer=muon</code>" in read(site / "reference/settings.html")
