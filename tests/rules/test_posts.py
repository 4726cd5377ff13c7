import json
from urllib.parse import urlencode

import pytest

from crawlctl.rules.access.posts import Refused, flags_for, why_refused

URL = "https://app.test/graphql"
MUTATION = "mutation Like { like }"
BOTH = f"query List {{ list }} {MUTATION}"
HASH = {"extensions": {"persistedQuery": {"sha256Hash": "ab"}}}
UPLOAD = (
    '--b\r\nContent-Disposition: form-data; name="operations"\r\n\r\n'
    f"{json.dumps({'query': MUTATION})}\r\n--b--\r\n"
)


def post(body, url=URL, allowed=("/graphql",), **headers):
    text = body if isinstance(body, str) else json.dumps(body)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return why_refused("POST", url, headers, text.encode(), allowed)


@pytest.mark.parametrize(
    "body",
    [
        {"query": MUTATION},
        {"query": "\ufeff# a comment\n,mutation{like}"},
        {"query": f"fragment F on T {{ id }} {MUTATION}"},
        {"query": BOTH},
        {"query": BOTH, "operationName": "Like"},
        {"query": MUTATION, "operationName": "List"},
        {"query": MUTATION + " of a dialect {"},
        {"query": "mutation" + "{a" * 5000 + "}" * 5000},
        [{"query": "{ list }"}, {"query": MUTATION}],
        {"request": {"document": MUTATION}},
        '{"query": "\\u006dutation { like }"}',
        MUTATION,
        urlencode({"query": MUTATION}),
    ],
    ids=lambda _: "",
)
def test_a_mutation_is_never_sent_and_no_flag_is_offered_for_it(body):
    assert post(body) is post(body, allowed=()) is Refused.MUTATION


def test_nor_is_one_in_an_upload_or_in_the_url():
    url = f"{URL}?{urlencode({'query': MUTATION})}"
    assert post(UPLOAD, content_type="multipart/form-data; boundary=b") is Refused.MUTATION
    assert post("", url) is why_refused("GET", url, {}, None, ()) is Refused.MUTATION


@pytest.mark.parametrize(
    "body",
    [
        {"query": "{ list }"},
        {"query": '# mutation {\nquery { gene(name: "mutation {") { mutation { id } } }'},
        {"query": BOTH, "operationName": "List"},
        {"query": "query Q($q: String) { a(q: $q) }", "variables": {"q": "gene mutation"}},
        {"query": "{ list }", "operationName": None, "variables": {"id": 1}} | HASH,
        {"query": "query Q { a }", "variables": {"documentId": 1}},
        {"query": "mutation", "filters": {"id": 7}},
        "q=mutation&page=2",
        "",
    ],
    ids=lambda _: "",
)
def test_a_query_is_sent_where_it_is_allowed(body):
    assert post(body) is post(body or "x", f"{URL}?operationName=List") is None
    assert post(body, allowed=("/api/*",)) is Refused.NOT_ALLOWED


@pytest.mark.parametrize(
    "body",
    [
        HASH,
        {"id": "ab", "variables": {}},
        "doc_id=1&variables={}",
        {"documentId": "ab"},
        [{"id": "ab", "operationName": "DeleteSavedQuery"}],
    ],
)
def test_an_operation_without_its_text_could_be_a_mutation(body):
    assert post(body) is Refused.PERSISTED


def test_what_cannot_be_judged_or_is_no_post_is_not_sent():
    assert post("x", content_encoding="gzip") is post("x" * 1_000_001) is Refused.UNREADABLE
    assert why_refused("POST", URL, {}, None, ("*",)) is Refused.UNREADABLE
    assert why_refused("PUT", URL, {}, b"", ("*",)) is Refused.METHOD
    assert post("", x_http_method_override="DELETE") is Refused.METHOD


@pytest.mark.parametrize(
    ("path", "flag"),
    [
        ("/graphql?key=s3cret", "--allow-post /graphql"),
        ("/1/products/1234/stock", "--allow-post '/1/products/*/stock'"),
        ("/it's$(x);jsessionid=s3cret", "--allow-post '/it*s$(x)*'"),
    ],
)
def test_the_flag_is_exact_and_safe_to_paste(path, flag):
    url = f"https://app.test{path}"
    assert flags_for([url, url]) == flag
    assert post("", url, [flag.partition(" ")[2].strip("'")]) is None
