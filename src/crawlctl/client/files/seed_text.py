"""The URLs in one line or cell of a seed file, without the list marks or code around them."""

import json
import re
from contextlib import suppress

from crawlctl.client.files.seed_spaces import has_note
from crawlctl.rules.errors import UsageError

WITH_SCHEME = re.compile(r"https?://", re.IGNORECASE)
# Most lines are like this, and need none of the work below.
PLAIN = re.compile(r"(?:https?://|[a-z][\w-]+\.)[!-~]+")

_WRAPPING = " \t\xa0\u200b\u200e\u200f\u202f\u3000"
_QUOTE_PAIRS = ('""', "''", "<>", "``", "\u201c\u201d", "\u2018\u2019")
_WITHOUT_SCHEME = re.compile(
    r"(?://)?(?:(?:[\w-]+\.)+[^\W\d_][\w-]+\.?|localhost|\d+(?:\.\d+){3}|\[[0-9a-f:.]+\]"
    r"|[^\W\d][\w-]*(?=:\d))(?::\d+)?(?:[/?#]|\Z)",
    re.IGNORECASE,
)
_SECOND_URL = re.compile(r"\s(?:https?://|www\.)|\A[^?]*[,;|]https?://", re.IGNORECASE)
_TRAILING_COMMENT = re.compile(r"\s#")

_SHEET_ERROR = r"#(?:N/A|NV|(?:REF|VALUE|NULL|NUM|DIV/0)!|NAME\?)"
_COMMENT = re.compile(rf'(?!{_SHEET_ERROR}"?\s*(?:[,;|\t]|\Z))#')
_PLACEHOLDER = re.compile(
    rf"{_SHEET_ERROR}|[(\[<]?(?:n[/.\\]?a|n[/.]d|k\.a|none|null|nil|nan|undefined|\\N|tb[acd]|todo"
    r"|unknown|missing|empty|blank|pending|no|0|false|coming soon|not (?:available|applicable|found"
    r"|known|listed|provided|set)|no (?:web ?site|site|url|link|data)|[-\u2013\u2014]+)\.?[)\]>]?",
    re.IGNORECASE,
)

# The bullet after the common ones is Word's, as it is pasted.
_BULLETS = "-*+>\u2022\u2023\u2043\u2013\u2014\u00b7\u25aa\u25a0\u25cb\u25cf\u25e6\u27a2\uf0b7"
_MARKS = re.compile(
    rf"(?:(?:[{_BULLETS}\u2610\u2611]|\d+(?:\.\d+)?[.)]|\(\d+\)|\[\d+\]:?|[a-z][.)]|\[[ xX]\])"
    r"(?:\s+|(?=https?://)))+"
)
_EMPHASIS = re.compile(r"(\*\*?|__?)([^*]+?)\1")
_TARGET = r"""\(\s*+(<[^<>]*+>|(?:[^()"]|\([^()]*+\))*+)(?:"[^"]*+"\s*)?\)"""
_IMAGE = re.compile(rf"!\[[^\[\]]*+\]{_TARGET}")
_LINK = re.compile(rf"\[(?:[^\[\]]|\[[^\[\]]*+\])*+\]{_TARGET}|<(https?://[^<>]*+)>|`(http[^`]*+)`")
_NOTE_AFTER_LINK = re.compile(r"[*_]*\s*[-:\u2013\u2014]\s+(?![\[<]|https?://)")
_LABEL = re.compile(r"(?:[^:/]|:(?!/))*?\s(?=https?://)")

_OPENING = r"(?:[\w\s.:\[\]<>$,]{1,80}=\s*\w*|\"\w+\":\s*)?[\[({]+"
_CLOSING = r"[\])}]*[,;]?(?:\s*(?:#|//).*)?"
_STRING = re.compile(r""""[^"]*+"|'[^']*+'|`[^`]*+`|\u201c[^\u201d]*+\u201d""")
_STRINGS = re.compile(rf"(?:{_OPENING})?\s*+((?:(?:{_STRING.pattern})\s*+,?\s*+)++){_CLOSING}")
_OPENS_LIST = re.compile(rf"{_OPENING}\s*(?:[\"'#]|\Z)")
# A bracket, a code fence, a rule, or a comment of code or of HTML.
_DECORATION = re.compile(
    rf"(?:{_OPENING}|[\])}}]){_CLOSING}|(?:```|~~~)\w*|(?:[-=*_+] ?){{3,}}|={{2}}|>"
    r"|//(?:[\s\"']|https?:).*|<!--.*-->"
)


def unwrap(cell: str) -> str:
    """Without the spaces and quotes around it."""
    cell = cell.strip(_WRAPPING)
    if len(cell) > 1 and cell[0] + cell[-1] in _QUOTE_PAIRS:
        return cell[1:-1].strip(_WRAPPING)
    return cell


def bare(text: str) -> str:
    """Without a bullet, number or check box before it, and the emphasis and quotes around it."""
    return unwrap(_unmarked(text))


def looks_like_url(text: str) -> bool:
    """Stricter than a URL parser, to which any word or number is a host."""
    return bool(WITH_SCHEME.match(text) or _WITHOUT_SCHEME.match(text))


def mentions_url(line: str) -> bool:
    return bool(WITH_SCHEME.search(line)) or looks_like_url(bare(line).partition(" ")[0])


def is_filler(line: str) -> bool:
    """A comment, a blank line or a spreadsheet's empty row."""
    start = line.lstrip(_WRAPPING + '"')
    return not start.lstrip(_WRAPPING + '",;|') or _COMMENT.match(start) is not None


def is_decoration(line: str) -> bool:
    return _DECORATION.fullmatch(line.strip(_WRAPPING)) is not None


def is_placeholder(text: str) -> bool:
    """What people and programs write where there is no URL, such as `n/a`."""
    return _PLACEHOLDER.fullmatch(text) is not None


def opens_list(line: str) -> bool:
    """Whether a list in code starts here, as with `urls = [`."""
    line = line.strip(_WRAPPING)
    return bool(_OPENS_LIST.match(line) and (is_decoration(line) or _STRINGS.fullmatch(line)))


def is_string(line: str) -> bool:
    """Whether it is one quoted string, perhaps with a comma after it."""
    return len(_strings(line.strip(_WRAPPING))) == 1


def is_item(line: str) -> bool:
    """Whether it has the marks of a list, of a Markdown link or of a string in code."""
    line = line.strip(_WRAPPING)
    return bool(_MARKS.match(line) or _LINK.match(_unmarked(line)) or _strings(line))


def urls_in(text: str, *, enclosed: bool = False) -> list[str]:
    """As they were typed, and not yet checked. `enclosed` says that `text` is a table's cell."""
    text = text.strip(_WRAPPING)
    marked, text = _MARKS.match(text) is not None, _unmarked(text)
    if strings := _strings(text):
        return [_whole(string, enclosed=True) for string in strings]
    if not looks_like_url(text) and (linked := _linked(text)) is not None:
        return linked
    text = _TRAILING_COMMENT.split(text, maxsplit=1)[0].rstrip(_WRAPPING)
    if marked and not looks_like_url(text.partition(" ")[0]) and (label := _LABEL.match(text)):
        text = text[label.end() :]
    url = bare(text)
    return [_whole(url, enclosed=enclosed or url != text)]


def _unmarked(text: str) -> str:
    text = text.strip(_WRAPPING)
    if marks := _MARKS.match(text):
        text = text[marks.end() :]
    emphasis = _EMPHASIS.fullmatch(text)
    return emphasis[2] if emphasis else text


def _strings(text: str) -> list[str]:
    """Those of a line of code, unless it is rather a row of a URL and other quoted cells."""
    code = _STRINGS.fullmatch(text)
    strings = [_unescaped(string) for string in _STRING.findall(code[1])] if code else []
    if len(strings) > 1 and not opens_list(text) and not all(map(looks_like_url, strings)):
        return []
    return strings


def _unescaped(string: str) -> str:
    if "\\/" in string or "\\u" in string:
        with suppress(ValueError):
            return str(json.loads(string))
    return unwrap(string)


def _linked(text: str) -> list[str] | None:
    """Where its Markdown link leads: nowhere for a picture or a table of contents."""
    rest = _IMAGE.sub("", text)
    if (link := _LINK.search(rest)) is None:
        return None if rest.strip() else []
    before, after = rest[: link.start()], rest[link.end() :]
    if WITH_SCHEME.search(before) or (
        WITH_SCHEME.search(after) and not _NOTE_AFTER_LINK.match(after)
    ):
        raise _several()
    url = unwrap(link[1] or link[2] or link[3] or "#")
    if url.startswith("#"):
        return []
    # `guide.md` would pass for a host.
    if ":" not in url and not url.startswith(("www.", "//")):
        raise UsageError("its link is relative. Write it in full, as https://example.com/path.")
    return [_whole(re.sub(r"\\([()_])|\s+'[^']*'\Z", r"\1", url), enclosed=True)]


def _whole(text: str, *, enclosed: bool) -> str:
    """`text`, unless it is a URL and something more."""
    first, *more = text.split(maxsplit=1) or [""]
    if looks_like_url(first.rstrip(",;:")):
        check_single(text)
        if more and has_note(text, enclosed=enclosed):
            raise UsageError(
                "it has text after its URL. Put # before a note, or write a space that is part "
                "of the URL as %20."
            )
    elif WITH_SCHEME.search(text):
        raise UsageError("it has text before its URL. Leave only the URL, and put # before a note.")
    return text


def check_single(text: str) -> None:
    if _SECOND_URL.search(text):
        raise _several()


def _several() -> UsageError:
    return UsageError("it holds more than one URL. Put each on a line of its own.")
