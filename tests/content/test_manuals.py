"""Real manuals lose nothing of their main region."""

import subprocess
import sys
from pathlib import Path

import pytest
from lxml import html

from crawlctl.reading.content.elements import HEADINGS
from tests.content.reading import markdown, tree

MANUALS = {
    "/usr/share/doc/python3.11/html": "//*[@role='main']",
    "/usr/share/doc/postgresql-doc-15/html": "//body/div[not(starts-with(@class, 'nav'))]",
}


@pytest.mark.parametrize("folder", MANUALS)
def test_every_heading_code_block_and_link_stays(folder):
    if not Path(folder).exists():
        pytest.skip(f"{folder} is not installed")
    files = sorted(Path(folder).rglob("*.html"))
    for file in files[::7]:
        (main,) = html.parse(file).xpath(MANUALS[folder])
        for menu in main.findall(".//nav"):
            menu.drop_tree()
        found = tree(file.read_text())
        assert len(list(found.iter(*HEADINGS))) == len(list(main.iter(*HEADINGS))), file
        code = [each.text or "" for each in found.iter("pre", "code")]
        assert {each.text_content() for each in main.iter("pre")} <= set(code), file
        links = main.xpath(".//a[@href][not(ancestor::pre or @class='headerlink')]/@href")
        links = [href for href in links if not href.startswith(("mailto:", "ftp:", "file:"))]
        assert len(found.findall(".//a")) == len(links), file


MKDOCS = """site_name: Tea
theme: {name: material, font: false}
markdown_extensions:
  [admonition, {toc: {permalink: true}}, pymdownx.superfences, pymdownx.caret,
   {pymdownx.tabbed: {alternate_style: true}}, {pymdownx.arithmatex: {generic: true}},
   {pymdownx.highlight: {pygments_lang_class: true}}]
"""
SOURCE = r"""# Brewing

About 10^6^ leaves, and $\frac{1}{7}$ of a pot.

=== "pip"

    ```sh
    pip install tea
    ```

=== "conda"

    ```python title="tea.py" linenums="1"
    def brew():
        return 1
    ```

!!! warning
    It burns.
"""


def test_a_build_of_mkdocs_material_reads_like_its_source(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/index.md").write_text(SOURCE)
    (tmp_path / "mkdocs.yml").write_text(MKDOCS)
    build = [sys.executable, "-m", "mkdocs", "build"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    assert markdown((tmp_path / "site/index.html").read_text()).split("\n\n") == [
        "# Brewing",
        r"About 10^6 leaves, and $\frac{1}{7}$ of a pot.",
        "**pip**",
        "```sh\npip install tea\n```",
        "**conda**",
        "tea.py",
        "```python\ndef brew():\n    return 1\n```",
        "> **Warning**\n>\n> It burns.",
    ]
