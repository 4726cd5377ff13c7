import dataclasses
import re

import pytest
import typer.main

from crawlctl import Status
from crawlctl.cli.app import app
from tests.docs.commands import mentioned
from tests.docs.reference import GENERATED, ROOT, regenerated

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", GENERATED, ids=lambda page: page.name)
def test_generated_tables_are_current(page):
    text = page.read_text()
    assert text == regenerated(text), "run `python -m tests.docs.reference`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in anchors, link


def test_the_commands_that_are_shown_exist_and_take_their_flags():
    top = typer.main.get_command(app)
    shown = [(page.name, words) for page in PAGES for words in mentioned(page)]
    assert len(shown) > 100
    for page, words in shown:
        command, rest = top, list(words)
        while rest and hasattr(command, "commands"):
            assert rest[0] in command.commands, (page, words)
            command = command.commands[rest.pop(0)]
        known = {flag for each in command.params for flag in each.opts + each.secondary_opts}
        assert {word for word in rest if re.match("--?[a-z]", word)} <= known, (page, words)


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_every_field_of_a_status_is_documented():
    text = (ROOT / "docs" / "operating.md").read_text()
    assert [f.name for f in dataclasses.fields(Status) if f"`{f.name}`" not in text] == []
