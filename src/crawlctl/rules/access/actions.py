"""Links that do something when they are opened, such as logging out or deleting.

A verb alone proves little: `/wiki/Delete` is an article. What counts is where it stands. Each check
returns its sign as a clause, and quotes only our own words, since a URL may hold a secret. All
take linear time.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from crawlctl.rules.access import action_words as known
from crawlctl.rules.fragments import route_in_path
from crawlctl.rules.urls import target_of

MAX_NAME = 60  # characters; a longer name is a title or data
MAX_WORDS = 4  # in the name of an action, as in `j_spring_security_logout`

_ANY_VERB = known.PLAIN_VERBS | known.OTHER_VERBS
_ANY_COMMAND = _ANY_VERB | known.COMMANDS
_LINK_TEXTS = known.LOGOUT | {"delete", "remove", "destroy", "edit", "unsubscribe"}

_WORD = re.compile(r"v2|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[^\W_]+")
_CAMEL_CASE = re.compile(r"[a-z][A-Z]")
_OBJECT = f"(?:{'|'.join(sorted(known.OBJECTS))})s?"
_GLUED = re.compile(rf"(?:{_OBJECT})?({'|'.join(sorted(known.PLAIN_VERBS))})(?:{_OBJECT})?")
# `deletewidget`, but not `deleted` or `editorial`. Only for what is known to be code.
_LEADING_VERB = re.compile(r"(delete|remove|edit|logout)(?!or|ion|ing|able|ed|rs)[a-z]{3}")
_ID = re.compile(r"[0-9]+|(?=.*[0-9])[0-9a-fA-F-]{16,40}")
_ID_PARAMETER = re.compile(r"(?:id|pk|key|token|hash)\Z")
_DATED = re.compile(r"/(?:19|20)[0-9]{2}/[01][0-9]/(?:[0-3][0-9]/)?[^/]*+/?\Z")
_CSRF_PARAMETER = re.compile(
    r"[cx]srf|nonce\Z|\A(?:sesskey|sectok|sesc|atl_token|authenticity_token|_token|_*form_?token"
    r"|__requestverificationtoken|securitytoken|form_?key|formhash|my_post_key|logouthash)\Z"
)
_JOOMLA_TOKEN = re.compile(r"[0-9a-f]{32}")  # the name of a parameter whose value is 1
_SPECIAL_PAGE = re.compile(r"(?:spe[cz]ia+le?|spécial|especial):([^/]*)", re.IGNORECASE)
_SINGLE_LOGOUT = {(folder, name) for folder in ("saml", "saml2") for name in ("slo", "sls")}
# WordPress's lists, which only look like editors.
_WORDPRESS_LIST = re.compile(r"/wp-admin/edit(?:-comments|-tags)?\.php\Z")
# Editors that the other rules miss: WordPress's and Confluence's store a draft as they open.
_EDITOR = re.compile(
    r"/(?:wp-admin/(?:post-new|customize)\.php|(?:create(?:page|blogpost)|copypage|resumedraft)"
    r"\.action)\Z|/-/(?:edit|ide)/"
)


class _Name(NamedTuple):
    """One part of a path."""

    text: str  # less a known extension
    extension: str

    @classmethod
    def of(cls, segment: str) -> "_Name":
        segment = unquote(segment.partition(";")[0])
        stem, dot, extension = segment.rpartition(".")
        extension = extension.lower()
        if dot and any(extension in kind for kind in (known.SCRIPTS, known.PAGES, known.FILES)):
            return cls(stem.partition("!")[0], extension)  # Jira has `EditIssue!default.jspa`
        return cls(segment, "")

    @property
    def whole(self) -> str:
        return f"{self.text}.{self.extension}".rstrip(".").lower()

    @property
    def is_id(self) -> bool:
        return len(self.text) <= MAX_NAME and _ID.fullmatch(self.text) is not None


class _Query(NamedTuple):
    """What a query says of the path before it."""

    is_present: bool
    has_id: bool  # it names something to act on


def action_in(url: str) -> str | None:
    """The sign that a resolved URL names an action, if it has one."""
    sign = _action_in(target_of(url))
    return sign or (_action_in(target_of(route_in_path(url))) if "#" in url else None)


def _action_in(target: str) -> str | None:
    path, _, query = target.partition("?")
    parameters = _parameters(query)
    has_id = any(value and _ID_PARAMETER.search(name) for name, value in parameters)
    names_page = any(name in ("page", "u") for name, _ in parameters)
    if _EDITOR.search(path):
        return "it opens an editor"
    verb = _verb_in_path(path, _Query(bool(query), has_id or names_page))
    if verb and not _WORDPRESS_LIST.search(path):
        return f"its path says '{verb}'"
    is_signed = any(name in ("token", "hash") for name, _ in parameters)
    for name, value in parameters:
        if verb := _verb_in_parameter(name, value, has_id, is_signed):
            return f"its query says '{verb}'"
    return None


def token_in(url: str) -> str | None:
    """Applications put a CSRF token in a link only if it changes something."""
    path, _, query = target_of(route_in_path(url)).partition("?")
    if not query or path.rpartition(".")[2].lower() in known.ASSETS:
        return None
    for name, value in _parameters(query):
        if (value and _CSRF_PARAMETER.search(name)) or (
            value == "1" and _JOOMLA_TOKEN.fullmatch(name)
        ):
            return "its query holds a CSRF token"
    return None


def verb_of_label(text: str) -> str | None:
    """The action that the whole text of a link names, as "Log out" does. See `is_opaque`."""
    if len(text) > MAX_NAME:
        return None
    verb = "".join(_words(text.partition("(")[0]))  # "Log out (ada)"
    return verb if verb in _LINK_TEXTS else None


def is_opaque(url: str, verb: str) -> bool:
    """Whether a link's text is all there is to go by. If not, the text is the title of a page."""
    target = target_of(route_in_path(url))
    path, _, query = target.partition("?")
    names = _names(path)
    if not query and (not names or names[-1].extension in known.PAGES | known.FILES):
        return False
    # Django's admin links each record's name to its `/change/`.
    shows = known.LIBRARIES | known.INDEXES | known.VIEWS | {"change", "viewtopic.php", "browse"}
    if any(name.whole in shows for name in names):
        return False
    if verb in known.LOGOUT:  # few pages have that title, and to follow one costs the session
        return True
    return verb not in re.sub("[^a-z]+", "", _plain(unquote(target)).lower())


def _verb_in_path(path: str, query: _Query) -> str | None:
    names, has_id = _names(path), query.has_id
    if not names or _DATED.search(path):
        return None
    is_asset = names[-1].extension in known.ASSETS
    in_library = in_wiki = False
    edge = _Name("", "")
    for before, name, after in zip([edge, *names], names, [*names[1:], edge], strict=False):
        if special := _SPECIAL_PAGE.match(name.text):  # MediaWiki's; what follows is its subject
            return _command(special[1])
        folder = before.whole
        in_library = in_library or folder in known.LIBRARIES
        in_wiki = in_wiki or folder in known.WIKIS
        # Discourse has a topic at /t/its-title/5.
        if is_asset or folder == "t" or not (verb := _verb_of(name, before, after, query)):
            continue
        if name.extension in known.SCRIPTS and (has_id or not in_library):
            return verb
        if after.is_id or (folder in known.WIKIS and after.text and name.text.islower()):
            return verb
        # A wiki's pages begin with a capital, and its actions do not.
        is_logout = verb in known.LOGOUT
        if name.text[0].isupper() and (in_wiki or (folder == "index.php" and not is_logout)):
            continue
        if is_logout and not after.text and _is_mounted(names):
            return verb
        if before.is_id or has_id or not (in_library or folder in known.INDEXES):
            return verb
    return None


def _is_mounted(names: Sequence[_Name]) -> bool:
    """Whether a path's last part may belong to an application that lives at /docs or /wiki."""
    *folders, last = names
    if last.extension in known.PAGES or last.text[0].isupper() or not folders:
        return False
    is_below_mount = len(folders) == 1 and folders[0].whole in known.LIBRARIES
    return is_below_mount or folders[-1].whole in ("wiki", "blog", "account", "accounts")


def _verb_of(name: _Name, before: _Name, after: _Name, query: _Query) -> str | None:
    """The action that a part of a path would be, unless it is the name of a page."""
    is_title = " " in name.text or "+" in name.text  # Confluence's /pages/123/Delete+Account
    if is_title or name.extension in known.FILES or not (words := _words(name.text)):
        return None
    if (before.whole, name.whole) in _SINGLE_LOGOUT:
        return "logout"
    names_object = after.is_id or (query.has_id and not after.text)
    whole = "".join(words)
    if name.extension in known.PAGES and not (names_object or before.is_id):
        return whole if whole in known.LOGOUT else None
    if whole in known.PLAIN_VERBS or (whole in known.CART_VERBS and before.whole in known.CARTS):
        return whole
    if whole in known.OTHER_VERBS:
        return whole if names_object or (before.is_id and not after.text) else None
    if verb := _verb_with_object(words):
        return verb
    # Among other words, a verb counts only in a name that a programmer gave.
    is_script = name.extension in known.SCRIPTS
    if (is_script and query.is_present) or _CAMEL_CASE.search(name.text):
        return _verb_among(words, _ANY_VERB if names_object else known.PLAIN_VERBS)
    if names_object and "-" not in name.text:
        return _verb_among(words, known.PLAIN_VERBS)
    is_logout = is_script or words[-2:] == ["security", "logout"]
    return _verb_among(words, known.LOGOUT) if is_logout else None


def _verb_in_parameter(name: str, value: str, has_id: bool, is_signed: bool) -> str | None:
    if name.rstrip("]").endswith("action") and not name.endswith(("transaction", "reaction")):
        return _command(value)
    if name.lstrip("_") in known.COMMAND_PARAMETERS:
        return _command(value)
    if name.startswith(("do[", "action[")):
        return _command(name.partition("[")[2])
    if name == "title":
        special = _SPECIAL_PAGE.match(value)
        return _command(special[1]) if special else None
    # Drupal has its path in `q`, which elsewhere is a search.
    is_route = name in known.ROUTE_PARAMETERS
    if (is_route or name == "q") and "/" in value and " " not in value:
        return _verb_in_path(f"/{value}", _Query(True, has_id))
    if is_route:
        is_action = value in known.LOGOUT or (has_id and value in known.PLAIN_VERBS)
        return value if is_action else None
    if value.lower() in ("0", "false", "no", "off"):
        return None
    words = _words(name)
    whole = "".join(words)
    if whole in ("del", "delid"):
        return "del"
    if whole in known.PLAIN_VERBS or (is_signed and whole in _ANY_COMMAND):
        return whole
    return _verb_with_object(words)


def _command(text: str) -> str | None:
    """The verb in what a URL itself declares to be an action."""
    words = _words(text)
    if (whole := "".join(words)) in _ANY_COMMAND:
        return whole
    return _verb_with_object(words) or _verb_among(words, _ANY_COMMAND)


def _verb_with_object(words: Sequence[str]) -> str | None:
    """As in `delete-my-account` and `editpage`, but not `delete-key` or `editorial`."""
    rest = "".join(word for word in words if word.removesuffix("s") not in known.OBJECTS)
    glued = _GLUED.fullmatch(rest)
    return glued[1] if glued else None


def _verb_among(words: Sequence[str], verbs: frozenset[str]) -> str | None:
    if len(words) > MAX_WORDS or any(word in known.PROSE or word in known.VIEWS for word in words):
        return None
    for word in _with_pairs(words):
        if word in verbs:
            return word
    glued = _LEADING_VERB.match(words[0]) if words else None
    return glued[1] if glued and glued[1] in verbs else None


def _with_pairs(words: Sequence[str]) -> Iterator[str]:
    yield from map("".join, pairwise(words))  # "log" and "off"
    yield from words


def _names(path: str) -> list[_Name]:
    return [_Name.of(segment) for segment in path.split("/") if segment]


def _parameters(query: str) -> list[tuple[str, str]]:
    pairs = (part.partition("=") for part in re.split("[&;]", query) if part)
    return [(unquote_plus(name).lower(), unquote_plus(value)) for name, _, value in pairs]


def _words(text: str) -> list[str]:
    """Those of `delete_user`, `DeleteUser` or `Se déconnecter`. A long text has none."""
    return [word.lower() for word in _WORD.findall(_plain(text))] if len(text) <= MAX_NAME else []


def _plain(text: str) -> str:
    if text.isascii():
        return text
    return "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))
