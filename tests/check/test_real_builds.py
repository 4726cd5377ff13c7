"""`check` on what real generators build."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from crawlctl.client.check.folder import Folder, serving
from crawlctl.web.browser.chromium import find_chromium
from tests.check.test_check import build
from tests.support.browsing import needs_browser

PYTHON_MANUAL = Path("/usr/share/doc/python3.11/html")

CONFIG = """
site_name: Tea
site_url: https://tea.example/docs/
theme:
  name: material
  font: false
  features: [navigation.tabs, navigation.footer, navigation.top, content.tabs.link, toc.follow]
markdown_extensions:
  - admonition
  - attr_list
  - footnotes
  - toc: {permalink: true}
  - pymdownx.superfences
  - pymdownx.highlight: {anchor_linenums: true}
  - pymdownx.tabbed: {alternate_style: true}
"""
GUIDE = """# Brewing
## Water & heat
Boil it.[^1] See [the cup](#größe), [home](../index.md#welcome) and [the top](#top).
## The cup {#größe}
=== "pip"
    ```py linenums="1"
    link = '<a href="/in-code">'
    ```
=== "conda"
    !!! warning
        ![A cup](../cup.svg#only-light)

[^1]: Or nearly.
"""
SOUND = {
    "mkdocs.yml": CONFIG,
    "docs/index.md": "# Welcome\n[Heat](guide/brewing.md#water-heat), <tea@tea.example>.\n",
    "docs/guide/brewing.md": GUIDE,
    "docs/guide/storing.md": "# Storing\nKeep it dry.\n",
    "docs/cup.svg": '<svg xmlns="http://www.w3.org/2000/svg"/>',
}
FAULTS = """
[Old page](old.md), ![Lost pot](pot.png), [Cold water](brewing.md#cold), [Tins](#tins).
<script src="/missing.js"></script>
"""


def mkdocs(folder, files):
    command = [sys.executable, "-m", "mkdocs", "build", "--quiet"]
    subprocess.run(command, cwd=build(folder, files), check=True, capture_output=True)
    return folder / "site"


def test_mkdocs_material_has_the_faults_that_are_planted_and_no_others(stack, tmp_path):
    assert stack.json("check", mkdocs(tmp_path, SOUND), "--offline")["passed"]
    page = "docs/guide/storing.md"
    site = mkdocs(tmp_path, SOUND | {page: SOUND[page] + FAULTS})
    result = stack.json("check", site, "--offline", status=5)
    found = {
        (each["kind"], each["url"], held["page"], held["text"])
        for each in result["findings"]
        for held in each["sources"]
    }
    assert found == {
        ("link", "/guide/storing/old.md", "/guide/storing/", "Old page"),
        ("image", "/guide/storing/pot.png", "/guide/storing/", "Lost pot"),
        ("fragment", "/guide/brewing/#cold", "/guide/storing/", "Cold water"),
        ("fragment", "/guide/storing/#tins", "/guide/storing/", "Tins"),
        ("asset", "/missing.js", "/guide/storing/", ""),
    }
    assert (result["warnings"], result["unchecked"], result["pages"]) == ([], [], 3)


@needs_browser
def test_each_fragment_reported_in_pythons_manual_is_missing_in_chromium(stack):
    from playwright.sync_api import sync_playwright

    if not PYTHON_MANUAL.is_dir():
        pytest.skip("needs Debian's python3.11-doc")
    result = stack.json("check", PYTHON_MANUAL, "--offline", status=5)
    missing = [each["url"] for each in result["findings"] if each["kind"] == "fragment"]
    assert missing and result["warnings"] == []
    program = asyncio.run(find_chromium())
    with serving(Folder(PYTHON_MANUAL)) as origin, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        page.route(lambda url: not url.startswith(origin), lambda route: route.abort())
        for url in [*missing, "/glossary.html#term-iterator"]:
            page.goto(origin + url)
            assert page.locator(":target").count() == (url not in missing), url
