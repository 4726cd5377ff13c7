"""What kind of GraphQL operation a request holds, if any."""

import json
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any
from urllib.parse import parse_qsl

MAX_TOKENS = 20_000  # of a document that is parsed; a longer one is judged by its words

_MUTATION_WORD = re.compile(r"\bmutation\b")
_PART_NAME = re.compile(r'\bname="([^"]{0,100})"')
_HASH = re.compile(rb'"sha256Hash"\s{0,9}:\s{0,9}"([^"]{1,100})"')
# The names under which an operation is given by its id. Other APIs use the last ones too.
_OPERATION_IDS = frozenset({"doc_id", "documentId", "query_hash", "operationName"})
_IDS = frozenset({"id", "docId", "queryId", "query_id", "hash", "operationId"})

Params = dict[str, Any]


class Operation(Enum):
    QUERY = auto()  # or no GraphQL at all
    MUTATION = auto()
    # The request names an operation that only the server knows, so it may be either.
    PERSISTED = auto()


def operation_in(query: str, body: bytes = b"", content_type: str = "") -> Operation:
    """The riskiest, of a batch. `query` is the URL's."""
    found = Operation.QUERY
    for params, is_outermost in _requests(query, body, content_type):
        name = str(params.get("operationName") or "")
        texts = (value for value in params.values() if isinstance(value, str))
        if any(_runs_mutation(text, name) for text in texts):
            return Operation.MUTATION
        if is_outermost and _is_persisted(params):
            found = Operation.PERSISTED
    return found


def persisted_hash(body: bytes) -> bytes | None:
    return found[1] if (found := _HASH.search(body)) else None


def _requests(query: str, body: bytes, content_type: str) -> Iterator[tuple[Params, bool]]:
    """Each set of parameters. A server may well read a body as another type than it claims."""
    text = body.decode(errors="replace")
    forms: list[Params] = [dict(parse_qsl(query))]
    if objects := _objects(body):
        yield from objects
    elif content_type.lower().startswith("multipart/"):
        forms.append(dict(_parts(text)))
    else:
        forms += dict(parse_qsl(text)), {"": text}
    for number, form in enumerate(forms):
        yield form, number > 0 or not body  # a URL may name the operation that the body holds
        for value in form.values():  # as an upload's `operations` is
            if value.startswith(("{", "[")) and '"query"' in value:
                yield from _objects(value)


def _objects(text: str | bytes) -> list[tuple[Params, bool]]:
    """At any depth, since gateways wrap requests in many ways. With whether each is outermost."""
    found: list[Params] = []

    def note(value: Params) -> Params:
        found.append(value)
        return value

    try:
        whole = json.loads(text, object_hook=note)
    except (ValueError, RecursionError):
        return []
    outermost = set(map(id, whole if isinstance(whole, list) else [whole]))
    return [(each, id(each) in outermost) for each in found]


def _parts(multipart: str) -> Iterator[tuple[str, str]]:
    for number, part in enumerate(multipart.split("\r\n--")):
        head, _, value = part.partition("\r\n\r\n")
        yield name[1] if (name := _PART_NAME.search(head)) else str(number), value


def _runs_mutation(text: str, name: str) -> bool:
    if not (word := _MUTATION_WORD.search(text)) or "{" not in text[word.end() :]:
        return False
    from graphql import GraphQLError, OperationDefinitionNode, OperationType, parse

    try:
        definitions = parse(text, no_location=True, max_tokens=MAX_TOKENS).definitions
    except (GraphQLError, RecursionError):
        return not text.lstrip().startswith(('{"', "["))  # JSON, which is looked into apart
    operations = [each for each in definitions if isinstance(each, OperationDefinitionNode)]
    named = [each for each in operations if each.name and each.name.value == name]
    return any(each.operation is OperationType.MUTATION for each in named or operations)


def _is_persisted(params: Params) -> bool:
    if any("{" in str(params.get(name) or "") for name in ("query", "document")):
        return False
    if "persistedQuery" in str(params.get("extensions", "")):
        return True
    ids = _OPERATION_IDS | _IDS if "variables" in params else _OPERATION_IDS
    return not ids.isdisjoint(params)
