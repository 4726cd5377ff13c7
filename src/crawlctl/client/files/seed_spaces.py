"""Telling a URL that holds spaces from a URL with a note after it."""

import re

_FILE_ENDING = (
    r"\.(?:pdf|docx?|xlsx?|pptx?|od[tsp]|rtf|txt|md|csv|tsv|json|xml|[sx]?html?|php|aspx?|jsp|cfm"
    r"|jpe?g|png|gif|svg|webp|tiff?|mp[34]|wav|mov|zip|gz|epub)"
)
_FILE = re.compile(rf"{_FILE_ENDING}\Z", re.IGNORECASE)
# A space where a URL is complete, or one that no name holds.
_BREAK = re.compile(rf"(?:[/=]|{_FILE_ENDING})[,;:]?\s|\s/|\t", re.IGNORECASE)
# How people set a note off. A file's name may hold these too: `Report - final (2).pdf`.
_NOTE_SIGN = re.compile(r"\s[-\u2013\u2014\u2192|:=<>(\[{\"\u201c*~]|[,;:]\s|\s\s")
_SLASH_IN_WORDS = re.compile(r"\s(?:[\d/]+|\w/\w|and/or)\Z", re.IGNORECASE)
_SEARCH_NAMES = re.compile(r"[qsk]|.*(?:query|search|keyword|term|text|title|name).*", re.I)
_SPACE = re.compile(r"\s")


def has_note(text: str, *, enclosed: bool) -> bool:
    """False where the spaces are plainly the URL's own.

    `enclosed` says that quotes or a table's cell mark where it ends, so that it takes a sign of a
    note to doubt it. Otherwise it takes a sign that the URL goes on after its last space.
    """
    sent, _, fragment = text.partition("#")
    if not _SPACE.search(sent):
        # A fragment is dropped with any note in it, unless it is the route of an app.
        return fragment.startswith(("/", "!")) and has_note(f"h/{fragment}", enclosed=enclosed)
    path, _, query = sent.partition("?")
    if _SPACE.search(path.split("//", 1)[-1].partition("/")[0]):
        return True
    return _in_path(path, enclosed or "=" in query) or _in_query(query, enclosed)


def _in_path(path: str, enclosed: bool) -> bool:
    if not _SPACE.search(path):
        return False
    if _BREAK.search(path):
        return True
    if _FILE.search(path):
        return False
    if _NOTE_SIGN.search(path) or _SLASH_IN_WORDS.search(path):
        return True
    return not enclosed and "/" not in path.split()[-1]


def _in_query(query: str, enclosed: bool) -> bool:
    """Only the last parameter can run on into a note."""
    last = re.split(r"&(?=[^\s&=]+=)", query)[-1]
    if not _SPACE.search(last):
        return False
    name, _, value = last.partition("=")
    if _SPACE.search(name) or _BREAK.search(last):
        return True
    if _FILE.search(value):
        return False
    if _NOTE_SIGN.search(value):
        return True
    if enclosed or _SEARCH_NAMES.fullmatch(name):
        return False
    # `city=New York` is one phrase. `id=7 old` and `lang=en North pier` are not.
    first, *rest = value.split()
    return not first.isalpha() or first[0].isupper() != "".join(rest)[:1].isupper()
