from urllib.parse import unquote, urlsplit

import pytest
from doc_pages import PAGES, anchors, links


def is_broken(page, link):
    parts = urlsplit(link)
    if parts.scheme:
        return False
    target = page.parent / unquote(parts.path) if parts.path else page
    return not target.exists() or bool(parts.fragment and parts.fragment not in anchors(target))


@pytest.mark.parametrize("name", PAGES)
def test_every_relative_link_and_anchor_exists(name):
    assert [link for link in links(PAGES[name]) if is_broken(PAGES[name], link)] == []


def test_links_are_found_in_tables_and_images_but_not_in_code(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# FER+\n## `run` it\n## `run` it\n\n| [a](#fer) | [b](a.md#run-it-1) |\n|-|-|\n"
        "| [c](#run-it-2) | ![d](absent.png) |\n\n```\n# Code\n[e](e.md)\n```\n[f](#code)\n"
    )
    broken = [link for link in links(page) if is_broken(page, link)]
    assert broken == ["#run-it-2", "absent.png", "#code"]
