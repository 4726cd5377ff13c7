"""The characters of a document, as a reader means them."""

import re
import unicodedata

# Scripts that put no space between words, with their punctuation. Korean does use spaces.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f\U00020000-\U0003ffff]"
)
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdcf\ufe70-\ufefc]")
# The names of such fonts.
MONOSPACED = re.compile(
    r"mono(?!type)|courier|consol|menlo|monaco|typewriter|code(?![c2])|nimbusmon|cursor|fixed"
    r"|(?:cm|sf|ec|tx|t1x)(?:sl|i)?b?tt|\bpcr",
    re.IGNORECASE,
)
# Controls, halves of pairs, noncharacters, and marks that have no width.
UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\ud800-\udfff\ufdd0-\ufdef\ufeff\ufffe\uffff]"
)
# Ligatures, the joined forms of Arabic letters, and the radicals that fonts give for ideographs.
_GLYPH_FORMS = re.compile("[\u2f00-\u2fd5\ufb00-\ufdcf\ufe70-\ufefc]")
_SURROGATE = re.compile("[\ud800-\udbff][\udc00-\udfff]")
# Where TeX's fonts keep their ligatures, in the old encoding and the new. They show as controls
# when a font does not say what its glyphs mean.
_TEX_LIGATURES = {
    "\x0b": "ff", "\x0c": "fi", "\x0e": "ffi", "\x0f": "ffl",
    "\x1b": "ff", "\x1c": "fi", "\x1d": "fl", "\x1e": "ffi", "\x1f": "ffl",
}  # fmt: skip
_TEX_LIGATURE = re.compile("(?<=[a-z])[{0}]|[{0}](?=[a-z])".format("".join(_TEX_LIGATURES)))
# TeX draws an accent, and then the letter under it. An acute before a consonant is an apostrophe.
_LOOSE_ACCENT = re.compile(
    "(\xb4(?=[aeiouy\u0131AEIOUY])|[\xa8\xb8\u02d8\u02da\u02dc\u02dd])([A-Za-z\u0131])"
)
# The bullets of the Symbol and Wingdings fonts, which Word leaves as private characters.
_PRIVATE_BULLET = re.compile("^[\uf06c\uf06e\uf076\uf0a7\uf0a8\uf0b7\uf0d8\uf0fc]")


def plain(word: str) -> str:
    if word.isascii() and word.isprintable():
        return word
    word = _SURROGATE.sub(lambda pair: _paired(pair[0]), word)
    word = _TEX_LIGATURE.sub(lambda code: _TEX_LIGATURES[code[0]], word)
    word = _GLYPH_FORMS.sub(lambda form: unicodedata.normalize("NFKC", form[0]), word)
    word = _LOOSE_ACCENT.sub(_accented, _PRIVATE_BULLET.sub("•", word))
    word = word[:-1].replace("\xad", "") + word[-1:]  # a soft hyphen counts only at a line's end
    return unicodedata.normalize("NFC", UNPRINTABLE.sub("", word))


def tidy(text: str | None, limit: int = 1000) -> str | None:
    """A title or the like, as one line."""
    return UNPRINTABLE.sub("", " ".join((text or "").split()))[:limit].strip() or None


def _paired(halves: str) -> str:
    return halves.encode("utf-16", "surrogatepass").decode("utf-16")


def _accented(match: re.Match[str]) -> str:
    combining = unicodedata.normalize("NFKD", match[1])[-1]
    letter = unicodedata.normalize("NFC", match[2].replace("\u0131", "i") + combining)
    return letter if len(letter) == 1 else match[0]
