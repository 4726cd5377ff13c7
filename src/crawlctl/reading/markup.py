"""The HTML standard's tokenizer, reduced to finding chosen start tags.

No tree is built. Tree builders take quadratic time on hostile nesting, or drop what lies too
deep. Here every pattern runs to its end or to the end of the text and gives nothing back, so the
time is linear in the size of the page.

Three devices recur in the patterns:

- `*+`, `++` and `(?>...)` keep what they have matched, so nothing is read twice.
- Closing marks are optional, as in `"?` and `>?`. A quote or tag that is never closed then runs to
  the end of the text, as it does in a browser, instead of failing and being tried anew further on.
- A "tidy" tag is in lower case, with each attribute written ` name="value"`. Most tags are, so a
  simple pattern for them is tried before the full one. `(?-i:...)` turns IGNORECASE off for it,
  which is quicker too. These shortcuts change no result.
"""

import re
from collections.abc import Iterator, Sequence
from html import unescape
from html.entities import html5
from typing import NamedTuple

_FLAGS = re.ASCII | re.IGNORECASE | re.DOTALL
_SPACE = r"\t\n\f\r "  # HTML's white space, for use inside [...]
_NAME_ENDS = rf"(?=[{_SPACE}/>])"  # so that `a` does not match <abbr>
# Browsers let `=` be a name's first character, and no later one.
_ATTRIBUTE_NAME = rf"[^{_SPACE}/>][^{_SPACE}/>=]*+"
_EQUALS = rf"[{_SPACE}]*+=[{_SPACE}]*+"


def _attributes(before_name: str = "") -> str:
    """All of a tag's attributes, as far as their names pass the test `before_name`.

    Each is a name after any spaces or slashes, and perhaps `=` and a value in double, single or no
    quotes. Only in quotes can a value hold `>`. The atomic group inside the possessive repeat is
    for Python before 3.11.5, which otherwise loses its place when a repeat fails half-way.
    """
    return (
        rf"""(?>[{_SPACE}/]*+{before_name}{_ATTRIBUTE_NAME}"""
        rf"""(?:{_EQUALS}(?:"[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+)|))*+"""
    )


_ATTRIBUTES = _attributes()
_TIDY_ATTRIBUTES = r'(?> [a-z-]++="[^"]*+")*+'
# The commonest tags, which no search wants: end tags, and a few start tags.
# End tags in s and t are named, as </svg> and </template> matter. A choice that begins with a plain
# letter is the quickest to rule out.
_CLASS = r'(?:>| class="[^"]*+">)'
_DULL_TAGS = (
    r"/(?:span>|li>|p>|em>|code>|div>|t[dr]>|[a-ru-z][a-z0-9]*+>|strong>|t(?:h|able|body|head)>)"
    rf"|span{_CLASS}[^<]*+(?:</span>|)|p{_CLASS}|em{_CLASS}|code{_CLASS}|li{_CLASS}"
    rf"|d(?:iv|[dlt]){_CLASS}|t[dhr]{_CLASS}|ul{_CLASS}|pre{_CLASS}|strong{_CLASS}"
)
_ANY_NAME = rf"[a-z][^{_SPACE}/>]*+"

# These three match what follows a `<`. First, any start or end tag.
_TAG = rf"/?{_ANY_NAME}{_ATTRIBUTES}[{_SPACE}/]*+>?"
# Browsers also end a comment at `--!>`, and take `<!-->` and `<!--->` as whole ones.
_COMMENT = r"!--(?:-?>|.*?(?:--!?>|\Z))"
# `<!DOCTYPE ...>`, `<?xml ...>` and `</ ...>`, all of which end at the first `>`.
_BOGUS_COMMENT = r"[!?/][^>]*+>?"

# One attribute. The groups are its name, and its value in double, single or no quotes.
_ATTRIBUTE = re.compile(
    rf"""({_ATTRIBUTE_NAME})(?:{_EQUALS}(?:"([^"]*+)"|'([^']*+)'|([^{_SPACE}>]*+)))?"""
)
# All that a reader does not see. In order: a tidy tag (none in sc or st, which may be <script> or
# <style>), a script or style with its content, any other tag, and comments.
_MARKUP = re.compile(
    rf"<(?:(?-i:/[a-z]++>|(?!s[ct])[a-z]++{_TIDY_ATTRIBUTES}>)|"
    rf"(script|style){_NAME_ENDS}.*?(?:</\1[^>]*+>?|\Z)|{_TAG}|{_COMMENT}|{_BOGUS_COMMENT})",
    _FLAGS,
)
# `&#38;`, `&#x26;` or `&amp;`, with or without the `;`. A `=` after a name is taken along, so that
# `&copy=` is not the name of anything.
_REFERENCE = re.compile(r"&(?:#[0-9]+;?|#[xX][0-9a-fA-F]+;?|[a-zA-Z0-9]+[;=]?)")
# The marks that decide where a script ends: `<!--`, `-->`, `<script` and `</script`. The dashes of
# `<!--` are left unread, because in `<!-->` they also close it.
_SCRIPT_TURN = re.compile(rf"<!(?=--)|-->|</?script{_NAME_ENDS}", _FLAGS)

# Elements whose content is text, however much it looks like markup.
_RAW_TEXT = ("script", "style", "title", "textarea", "xmp", "iframe", "noembed", "noframes")
_RAW_TEXT_END = {name: re.compile(rf"</{name}{_NAME_ENDS}", _FLAGS) for name in _RAW_TEXT}
# In SVG, a script or style that is left open ends with the image.
_SVG_TEXT_END = re.compile(rf"</(?:script|style|svg){_NAME_ENDS}", _FLAGS)
# Tags that change how what follows is read, so every search stops at them.
_CONTEXT = frozenset((*_RAW_TEXT, "plaintext", "svg", "/svg", "template", "/template"))

# The name, the source of the attributes, and where the content starts and, if it is raw text,
# ends. A plain tuple, because a page has hundreds.
Tag = tuple[str, str, int, int]

# Most links are plain: tidy, with no character reference in the href and no other attribute that
# matters. One with more than inline tags round its text comes with this name, and its href as the
# source. The others are collected.
PLAIN_LINK = "plain link"
MANY_PLAIN = "many plain"  # comes in place of a tag, when so many links have been collected
PLAIN_AT_ONCE = 1000
_TELLING_ATTRIBUTES = "href|rel|style|id|name|onclick|data-(?:turbo-)?(?:method|confirm)"
_DULL_ATTRIBUTES = rf'(?> (?:class|title|(?!{_TELLING_ATTRIBUTES})[a-z-]++)="[^"]*+")*+'
_INLINE = "(?:span|code|em|strong)"
# Each repeat costs time even if it finds nothing, so the choice to do without it comes first.
_PLAIN_TEXT = (
    rf"(?:(?!<)|(?><{_INLINE}{_DULL_ATTRIBUTES}>)*+)([^<&]*+)(?:</a>|(?></{_INLINE}>)*+</a>)"
)
_PLAIN_LINK = (
    rf'(?-i:a(?: href="|{_DULL_ATTRIBUTES} href=")([^"&]*+)"(?:>|{_DULL_ATTRIBUTES}>)'
    rf"(?:{_PLAIN_TEXT}|))"
)


class Plain(NamedTuple):
    """Where the commonest finds are collected, which takes half the time of yielding each."""

    hrefs: list[str]
    texts: list[str]  # one for each href
    ids: list[str]  # of tidy tags of which nothing else is wanted


class TagFinder:
    """Finds start tags where a browser sees them: those with the given names.

    It also finds any tag that has one of the attributes in `having`, and may find a few more.
    """

    def __init__(self, *names: str, having: Sequence[str] = (), plain_links: bool = False) -> None:
        self._names = frozenset(() if having else names)
        self._next = _next_tag([*names, *sorted(_CONTEXT)], having, plain_links)

    def find(
        self, text: str, *, xml: bool = False, raw_text: bool = True, plain: Plain | None = None
    ) -> Iterator[Tag]:
        """With `raw_text` off, tags count in scripts too, as they do in the encoding prescan."""
        hrefs, texts, ids = plain or ([], [], [])
        position = svg_depth = 0
        templates: list[bool] = []  # For each open template, whether its content is inert.
        inert = False
        next_tag = self._next.match
        while match := next_tag(text, position):
            href, label, plain_id, name, source, tail = match.groups()
            start = position = match.end()
            if href is not None:
                if inert:
                    pass
                elif label is None:
                    yield PLAIN_LINK, href, start, start
                else:
                    hrefs.append(href)
                    texts.append(label)
                    if len(hrefs) == PLAIN_AT_ONCE:
                        yield MANY_PLAIN, "", start, start
                continue
            if plain_id is not None:
                if not inert:
                    ids.append(plain_id)
                continue
            if name is None:  # CDATA, which in HTML proper is a comment up to the first `>`
                position = _after(text, "]]>" if xml or svg_depth else ">", position)
                continue
            name = name.lower()
            if name in _CONTEXT and raw_text:
                if tail.endswith("/") and (xml or svg_depth or name == "svg"):
                    pass  # Only in XML does `<script/>` close itself.
                elif name in ("svg", "/svg"):
                    svg_depth = max(0, svg_depth + (1 if name == "svg" else -1))
                elif name == "template":
                    if not (inert or self._names):  # the element itself is there, with any id
                        yield name, source, start, position
                    templates.append(inert or "shadowrootmode" not in attributes(source))
                    inert = templates[-1]
                    continue
                elif name == "/template":
                    del templates[-1:]
                    inert = bool(templates) and templates[-1]
                else:
                    position = _raw_text_end(name, text, position, in_svg=svg_depth > 0)
                if svg_depth and name == "title":
                    continue
            if not inert and (name in self._names or not (self._names or name[0] == "/")):
                yield name, source, start, position


def _next_tag(names: list[str], having: Sequence[str], plain_links: bool) -> re.Pattern[str]:
    """A pattern that passes over text, comments and other tags, up to a wanted one or CDATA.

    It does so in one match, so that Python runs only for the tags that are wanted. Its groups are a
    plain link's href and text, a plain id, then a tag's name, its attributes, and the spaces or
    slashes before its `>`. At CDATA all six are None.
    """
    wanted = rf"(?:{'|'.join(names)}){_NAME_ENDS}"
    unwanted = rf"(?!(?:{'|'.join(having)})(?![^{_SPACE}/>=]))" if having else ""
    tidy_rest = rf'(?> {unwanted}[a-z-]++="[^"]*+")*+'
    whole_tag = rf"{_ANY_NAME}{_attributes(unwanted)}[{_SPACE}/]*+(?:>|\Z)"

    # Three ways to pass over what follows a `<`, quickest first: as a dull tag, or one of these.
    tidy = rf"(?-i:(?!{wanted})/?[a-z][a-z0-9]*+(?:>|{tidy_rest}>))"
    # The last choice is for a `<` that is only text, as in `a < b`.
    other = (
        rf"(?!{wanted}|(?-i:!\[CDATA\[))"
        rf"(?:{whole_tag}|(?=/){_TAG}|{_COMMENT}|{_BOGUS_COMMENT}|(?![a-z]))"
    )
    not_link = "(?!(?-i:a ))" if plain_links else ""  # the quickest way to stop at one
    passed_over = rf"(?-i:[^<]*+(?><(?:{_DULL_TAGS}|(?i:{not_link}(?:{tidy}|{other})))[^<]*+)*+)"

    # Four places to stop. Where one is not used, `(?!)` fails and empty groups keep the numbering.
    link = _PLAIN_LINK if plain_links else "(?!)()()"
    with_id = rf'(?-i:(?!{wanted})[a-z][a-z0-9]*+{tidy_rest} id="([^"&]*+)"{tidy_rest}>)'
    with_id = with_id if "id" in having else "(?!)()"
    source = rf"(?-i:{_TIDY_ATTRIBUTES}(?=>)|{_ATTRIBUTES})"
    tag = rf"({wanted}|{_ANY_NAME})({source})([{_SPACE}/]*+)>"
    cdata = r"!\["
    return re.compile(rf"{passed_over}<(?:{link}|{with_id}|{tag}|{cdata})", _FLAGS)


def _after(text: str, marker: str, position: int) -> int:
    found = text.find(marker, position)
    return len(text) if found < 0 else found + len(marker)


def _raw_text_end(name: str, text: str, position: int, *, in_svg: bool) -> int:
    if in_svg:
        if name not in ("script", "style"):
            return position
        end = _SVG_TEXT_END.search(text, position)
    elif name == "script":
        end = _script_end(text, position)
    else:
        end = None if name == "plaintext" else _RAW_TEXT_END[name].search(text, position)
    return end.start() if end else len(text)


def _script_end(text: str, position: int) -> re.Match[str] | None:
    """Within `<!-- -->`, a script may write out another script, end tag and all."""
    end = _RAW_TEXT_END["script"].search(text, position)
    if end is None or text.find("<!--", position, end.start()) < 0:
        return end
    commented = nested = False
    for turn in _SCRIPT_TURN.finditer(text, position):
        if turn[0] == "<!":
            commented = True
        elif turn[0] == "-->":
            commented = nested = False
        elif turn[0][1] != "/":
            nested = commented
        elif nested:
            nested = False
        else:
            return turn
    return None


def attributes(source: str) -> dict[str, str]:
    """A tag's attributes by lower-case name. Of two with one name, the first counts."""
    found: dict[str, str] = {}
    for name, double_quoted, single_quoted, bare in _ATTRIBUTE.findall(source):
        value = double_quoted or single_quoted or bare
        if "&" in value:
            value = _REFERENCE.sub(_in_attribute, value)
        found.setdefault(name.lower(), value)
    return found


def _in_attribute(reference: re.Match[str]) -> str:
    # Only a whole name counts here, and none before `=`, so that `?a&copy=1` survives.
    written = reference[0]
    return _numbered(written) if written[1] == "#" else html5.get(written[1:], written)


def _in_text(reference: re.Match[str]) -> str:
    written = reference[0]
    return _numbered(written) if written[1] == "#" else unescape(written)


def _numbered(reference: str) -> str:
    # Eight digits are already out of range, and Python refuses to convert thousands.
    digits = reference.strip("&#xX;").lstrip("0")[:8] or "0"
    number = int(digits, 16 if reference[2] in "xX" else 10)
    return chr(number) if 0 < number < 0x80 else unescape(f"&#{number};") or chr(number)


def decode_references(text: str) -> str:
    """Text with its character references, such as `&amp;`, replaced."""
    return _REFERENCE.sub(_in_text, text) if "&" in text else text


def visible_text(fragment: str) -> str:
    """A piece of HTML without its tags, comments, scripts and styles."""
    return decode_references(_MARKUP.sub("", fragment) if "<" in fragment else fragment)
