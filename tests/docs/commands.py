"""Finding the commands that a docs page shows."""

import re
import shlex


def steps(guide):
    """Each command's words, and the lines shown under it."""
    for kind, block in re.findall(r"```(sh|console)\n(.*?)```", guide.read_text(), re.DOTALL):
        parts = block.splitlines() if kind == "sh" else re.split(r"(?m)^\$ ", block)[1:]
        for command, *shown in map(str.splitlines, parts):
            yield shlex.split(command, comments=True), shown


def mentioned(page):
    """The words after each `crawlctl` that begins a command, in a code block or in running text."""
    text = page.read_text().replace("\\\n", "")
    blocks = "".join(re.findall(r"```\w*\n(.*?)```", text, re.DOTALL))
    prose = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
    found = re.findall(r"(?m)(?:^|\$ |&& |run: |uv run |--rm )crawlctl ([a-z][^|&\n]*)", blocks)
    found += re.findall(r"`crawlctl ([a-z][^`]*)`", prose)
    return [shlex.split(command, comments=True) for command in found]
