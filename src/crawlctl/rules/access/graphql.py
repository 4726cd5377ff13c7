"""What kind of GraphQL operation a request holds, if any."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes
from email.policy import HTTP
from enum import Enum, auto
from typing import Any
from urllib.parse import parse_qsl

MAX_TOKENS = 20_000  # of a document that is parsed; a longer one is judged by its words

_MUTATION_WORD = re.compile(r"\bmutation\b")
_STORED_KEYS = frozenset({
    "id", "doc_id", "docId", "documentId", "queryId", "query_id", "query_hash", "hash",
    "operationId", "operationName", "sha256Hash",
})  # fmt: skip


class Operation(Enum):
    QUERY = auto()  # or no GraphQL at all
    MUTATION = auto()
    # The request names an operation that only the server knows, so it may be either.
    PERSISTED = auto()


def operation_in(query: str, body: bytes = b"", content_type: str = "") -> Operation:
    """The riskiest, of a batch. `query` is the URL's."""
    found = set()
    for params in _requests(query, body, content_type):
        name = str(params.get("operationName") or params.get("fb_api_req_friendly_name") or "")
        texts = (value for value in params.values() if isinstance(value, str))
        if any(_runs_mutation(text, name) for text in texts):
            return Operation.MUTATION
        # Relay's compiler ends the name of each query so, and of nothing else.
        if _is_persisted(params) and not name.endswith("Query"):
            found.add(Operation.PERSISTED)
    return found.pop() if found else Operation.QUERY


def _requests(query: str, body: bytes, content_type: str) -> Iterator[dict[str, Any]]:
    """Each set of parameters. A server may well read a body as another type than it claims."""
    text = body.decode(errors="replace")
    if content_type.lower().startswith("multipart/"):
        forms = [dict(_parts(body, content_type))]
    elif values := list(_objects(body)):
        forms = values
    else:
        forms = [dict(parse_qsl(text)), {"": text}]
    for form in (dict(parse_qsl(query)), *forms):
        yield form
        for value in form.values():  # as an upload's `operations` is
            if isinstance(value, str) and value.startswith(("{", "[")) and '"query"' in value:
                yield from _objects(value)


def _objects(text: str | bytes) -> Iterator[dict[str, Any]]:
    """At any depth, since batches and gateways wrap requests in many ways."""
    found: list[dict[str, Any]] = []

    def note(value: dict[str, Any]) -> dict[str, Any]:
        found.append(value)
        return value

    with suppress(ValueError, RecursionError):
        json.loads(text, object_hook=note)
        yield from found


def _parts(body: bytes, content_type: str) -> Iterator[tuple[str, str]]:
    message = message_from_bytes(
        f"Content-Type: {content_type}\r\n\r\n".encode() + body, policy=HTTP
    )
    for part in message.walk():
        if isinstance(content := part.get_payload(decode=True), bytes):
            name = part.get_param("name", header="content-disposition")
            yield str(name), content.decode(errors="replace")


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


def _is_persisted(params: dict[str, Any]) -> bool:
    if "{" in str(params.get("query") or ""):
        return False
    if "persistedQuery" in str(params.get("extensions", "")):
        return True
    return "variables" in params and not _STORED_KEYS.isdisjoint(params)
