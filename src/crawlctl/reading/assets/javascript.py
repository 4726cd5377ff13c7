"""The files that a script names in its code: modules, workers, and files beside a module.

The script is first reduced to its outline: the code without its comments and regular expressions,
and with a number in place of each string's text. Nothing in those can then pass for an import.
No tree is built, and every pattern gives nothing back, so the time is linear.
"""

import re
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

MAX_URL = 8192  # characters of a string that names one


class Lookup(Enum):
    """How a browser makes a URL of what a script names."""

    MODULE = "module"  # by the page's import map, or else from the script's URL
    SCRIPT = "script"  # from the script's URL
    PAGE = "page"  # from the page's


class Reference(NamedTuple):
    name: str
    lookup: Lookup


_STRING = r""""(?>[^"\\\n]++|\\\r?.)*+"?|'(?>[^'\\\n]++|\\\r?.)*+'?"""
_COMMENT = r"//[^\n]*+|/\*.*?(?:\*/|\Z)"
# Plain code, then a string, a comment, or one character that needs a look at what came before.
# Braces matter only within `${...}`, where one of them leads back into the template.
_NEXT = re.compile(rf"""([^"'`/]*+)(?:({_STRING})|({_COMMENT})|(.)|\Z)""", re.DOTALL)
_NEXT_IN_TEMPLATE = re.compile(_NEXT.pattern.replace("`/]", "`/{}]", 1), re.DOTALL)
_TEMPLATE_TEXT = re.compile(r"((?>[^`\\$]++|\\.|\$(?!\{))*+)(`|\$\{|)", re.DOTALL)
_REGEX_BODY = re.compile(r"(?>[^/\\\[\n]++|\\.|\[(?>[^\]\\\n]++|\\.)*+\]?)*+/?")
_BEFORE_REGEX = re.compile(
    r"(?:[^\w$)\]\"'`+-]|(?<!\+)\+|(?<!-)-|(?<![\w$.])"
    r"(?:return|typeof|case|in|of|do|else|void|delete|throw|yield|await|default))\Z"
)
_LONGEST_KEYWORD = 8  # with the character before it
# After `)` a slash divides, unless it begins a statement, as in `if (a) /"/.test(b)`.
_TESTED_REGEX = re.compile(r"(?>[^/\\\n]|\\.){1,200}+/[a-z]{0,8}\.(?:test|exec)\(")

# In an outline, "7" is the eighth string, and `7` is that of a template with nothing put into it.
_TEXT = r"[\"`](\d++)[\"`]"
_NOT_A_MEMBER = r"(?<![\w$.#])"
_REFERENCE = re.compile(
    rf"""(?=[fins])(?:{_NOT_A_MEMBER}(?:
        (?:import|from)\s*+"(\d++)"
        | import\s*+\(\s*+{_TEXT}\s*+[,)]
        | new\s++URL\s*+\(\s*+{_TEXT}\s*+,\s*+import\.meta\.url\b
        | import\.meta\.resolve\s*+\(\s*+{_TEXT}\s*+\)
        | new\s++(?:window\.)?(?:Shared)?Worker\s*+\(\s*+{_TEXT}\s*+[,)]
    )
    | serviceWorker\s*+\.register\s*+\(\s*+{_TEXT}\s*+[,)]
    | importScripts\s*+\(((?>\s*+["`]\d++["`]\s*+[,)])++))""",
    re.VERBOSE,
)
_LOOKUPS = (
    *(Lookup.MODULE, Lookup.MODULE, Lookup.SCRIPT, Lookup.MODULE),
    *(Lookup.PAGE, Lookup.PAGE, Lookup.SCRIPT),
)  # one for each of its groups
_NUMBER = re.compile(r"\d+")
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|\r?\n|(.))")
_FOLDER = re.compile(r"(?:\A|/)\.{0,2}\Z")


def references(script: str) -> Iterator[Reference]:
    """Only a name that is written out whole counts: `import("./" + name)` gives none."""
    if not any(word in script for word in ("import", "export", "Worker")):
        return
    outline, strings = _outline(script)
    for match in _REFERENCE.finditer(outline):
        assert match.lastindex
        for number in _NUMBER.findall(match[match.lastindex]):
            if len(written := strings[int(number)]) > MAX_URL:
                continue
            name = _ESCAPE.sub(_unescaped, written)
            if name.isprintable() and not _FOLDER.search(name):  # a folder is a base for others
                yield Reference(name, _LOOKUPS[match.lastindex - 1])


def _outline(script: str) -> tuple[str, list[str]]:
    pieces: list[str] = []
    strings: list[str] = []
    braces: list[int] = []  # for each `${` that is open, how many `{` are open within it
    position, before = 0, ";"  # the end of the last code, which tells what a slash means
    while position < len(script):
        token = (_NEXT_IN_TEMPLATE if braces else _NEXT).match(script, position)
        assert token
        code, string, comment, mark = token.groups("")
        position, before = token.end(), code.rstrip()[-_LONGEST_KEYWORD:] or before
        if string:
            mark = f'"{len(strings)}"'
            strings.append(string[1:-1])
        elif mark == "/" and _begins_regex(before, script, position):
            position, mark = _end_of(_REGEX_BODY, script, position), " 0"
        elif mark == "`" or (mark == "}" and not braces[-1]):
            text = _TEMPLATE_TEXT.match(script, position)
            assert text
            position, is_first, is_last = text.end(), mark == "`", text[2] != "${"
            if is_first and is_last:
                mark = f"`{len(strings)}`"
                strings.append(text[1])
            else:
                mark = ")" if is_last else "(,"
                braces[len(braces) - (not is_first) :] = [] if is_last else [0]
        elif mark in ("{", "}"):
            braces[-1] += 1 if mark == "{" else -1
        pieces += code, " " if comment else mark
        before = mark or before
    return "".join(pieces), strings


def _begins_regex(before: str, script: str, position: int) -> bool:
    if before.endswith(")"):
        return _TESTED_REGEX.match(script, position) is not None
    return _BEFORE_REGEX.search(before) is not None


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _unescaped(escape: re.Match[str]) -> str:
    number = escape[1] or escape[2]
    return chr(int(number, 16)) if number else escape[3] or ""
