"""What a spider says of a URL that it follows. It is stored with the URL."""

from hashlib import blake2b
from typing import NamedTuple, TypedDict

FIRST_CALLBACK = "parse"
LOGIN_FUNCTION = "login"
MAX_PRIORITY = 10**8  # either way
PREFERRED = 10**9  # what --prefer adds, which outweighs any priority of a spider's
URL_PART = 8  # bytes of a POST's key that are its URL's, so that it can be found by that alone


class Spider(NamedTuple):
    name: str  # of its file, without the folder
    source: str


class Post(TypedDict):
    content_type: str
    body: str


class SpiderRequest(TypedDict, total=False):
    callback: str  # unless it is FIRST_CALLBACK
    data: str  # a JSON object, kept as text since only the spider reads it
    post: Post


def callback_of(request: SpiderRequest | None) -> str:
    return request.get("callback", FIRST_CALLBACK) if request else FIRST_CALLBACK


def post_of(request: SpiderRequest | None) -> Post | None:
    return request.get("post") if request else None


def size_of(request: SpiderRequest | None) -> int:
    post = post_of(request)
    return len(request.get("data", "")) + len(post["body"] if post else "") if request else 0


def request_key(url_key: bytes, request: SpiderRequest | None) -> bytes:
    """A POST's identity includes its body."""
    if (post := post_of(request)) is None:
        return url_key
    sent = url_key + f"{post['content_type']}\n{post['body']}".encode()
    return url_key[:URL_PART] + blake2b(sent, digest_size=len(url_key) - URL_PART).digest()


def after_redirect(request: SpiderRequest | None, status: int) -> SpiderRequest | None:
    """As in browsers, only 307 and 308 have a POST sent again."""
    if request is None or status in (307, 308):
        return request
    as_get = request.copy()
    as_get.pop("post", None)
    return as_get
