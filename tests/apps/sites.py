"""Two real single-page apps on the logging test server.

To look at them: python -m tests.apps.sites
"""

import hashlib
import json
import signal
from collections import Counter
from contextlib import suppress
from urllib.parse import parse_qsl

from graphql import build_schema, graphql_sync

from tests.apps.building import HERE, bundles, file_reply, packages
from tests.support.browsing import data
from tests.support.site import Reply, Site

RECORDS = 406
SCHEMA = build_schema((HERE / "shop/schema.graphql").read_text())
NOT_PERSISTED = {
    "message": "PersistedQueryNotFound",
    "extensions": {"code": "PERSISTED_QUERY_NOT_FOUND"},
}


class Manual(Site):
    """A docsify site. `TITLES` has each page's route and first heading."""

    TITLES = (
        ("#/", "Kettle"),
        ("#/install", "Installing"),
        ("#/guide/brewing", "Brewing"),
        ("#/faq", "Questions"),
    )

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        folder, docsify = HERE / "manual", packages() / "docsify/dist"
        for file in folder.rglob("*.md"):
            self.route(f"/{file.relative_to(folder)}", file_reply(file))
        self.route("/", file_reply(folder / "index.html"))
        self.route("/docsify.min.js", file_reply(docsify / "docsify.min.js"))
        self.route("/core.min.css", file_reply(docsify / "themes/core.min.css"))


class Shop(Site):
    """A React app with hash routes, whose data comes from /graphql through Apollo Client.

    `#/scroll`, `#/more` and `#/virtual` each list all records, 20 to a request, as `li.record`.
    `#/records/N`, from 1, shows one, and sends the mutation CountView.

    It queries by POST unless `by_get`. With `persisted`, it sends a hash in place of the query, and
    the text only if the server does not know the hash yet. With `modules`, its scripts are ES
    modules, which pywb's rewriting on the server breaks.
    """

    def __init__(
        self, *args, records=RECORDS, by_get=False, persisted=False, modules=False, **options
    ):
        super().__init__(*args, **options)
        self.records = [_record(number) for number in range(1, records + 1)]
        self.operations = []  # the name of each that arrived, whether or not it ran
        self.views = Counter()  # by record id
        self._persisted = {}
        settings = json.dumps({"byGet": by_get, "persisted": persisted})
        loading = 'type="module"' if modules else "defer"
        page = (HERE / "shop/index.html").read_text().format(settings=settings, loading=loading)
        self.route("/", Reply(body=page))
        for file in (bundles() / ("modules" if modules else "classic")).iterdir():
            self.route(f"/assets/{file.name}", file_reply(file))
        for record in self.records:
            self.route(record["cover"], _cover(int(record["id"])))
        self.fallback(lambda hit: self._graphql(hit) if hit.path == "/graphql" else Reply(404))

    @property
    def names(self):
        return [record["name"] for record in self.records]

    def posts(self):
        return [hit for hit in self.log if hit.method == "POST"]

    def _graphql(self, hit):
        request = json.loads(hit.body) if hit.method == "POST" else _from_query_string(hit.target)
        self.operations.append(request.get("operationName"))
        if query := request.get("query"):
            self._persisted[hashlib.sha256(query.encode()).hexdigest()] = query
        else:
            wanted = request.get("extensions", {}).get("persistedQuery", {}).get("sha256Hash")
            if not (query := self._persisted.get(wanted)):
                return data({"errors": [NOT_PERSISTED]})
        root = {"records": self._page, "record": self._one, "countView": self._count_view}
        result = graphql_sync(SCHEMA, query, root, variable_values=request.get("variables"))
        return data(result.formatted)

    def _page(self, _, first, after=None):
        start = int(after or 0)
        end = start + first
        info = {"endCursor": str(end), "hasNextPage": end < len(self.records)}
        return {"nodes": self.records[start:end], "pageInfo": info}

    def _one(self, _, id):
        return next((record for record in self.records if record["id"] == id), None)

    def _count_view(self, _, id):
        self.views[id] += 1
        return self.views[id]


def _from_query_string(target):
    fields = dict(parse_qsl(target.partition("?")[2]))
    return fields | {key: json.loads(fields.get(key, "{}")) for key in ("variables", "extensions")}


def _record(number):
    moods = ("Blue", "Quiet", "Electric", "Northern", "Paper", "Golden", "Slow")
    things = ("Rivers", "Mornings", "Engines", "Gardens", "Letters")
    name = f"{moods[number % len(moods)]} {things[number % len(things)]} {number}"
    year = 1960 + number % 60
    return {
        "id": str(number),
        "name": name,
        "year": year,
        "cover": f"/covers/{number}.svg",
        "notes": f"{name} was recorded in {year}, on {2 + number % 5} days, and pressed only once.",
    }


def _cover(number):
    picture = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 10 10">'
        f'<rect width="10" height="10" fill="hsl({number * 47 % 360} 60% 55%)"/>'
        '<circle cx="5" cy="5" r="4"/><circle cx="5" cy="5" r="1" fill="white"/></svg>'
    )
    return Reply(body=picture, headers={"Content-Type": "image/svg+xml"})


if __name__ == "__main__":
    with Manual() as manual, Shop() as shop, Shop(by_get=True) as by_get:
        print(f"docsify {manual.url()}\nReact {shop.url()}\nby GET {by_get.url()}", flush=True)
        with suppress(KeyboardInterrupt):
            signal.pause()
