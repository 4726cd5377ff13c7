"""Loading a page in the browser, with a dict for its network."""

from crawlctl.rules.options import CrawlOptions
from crawlctl.web.browser.job import Job
from crawlctl.web.http.client import Response

ORIGIN = "http://app.localhost"


def response(body, content_type="text/html; charset=utf-8", status=200, **headers):
    listed = [("content-type", content_type)]
    listed += [(name.replace("_", "-"), value) for name, value in headers.items()]
    return Response(status, "", "HTTP/1.1", listed, body.encode(), [], 0.0, None)


class Files:
    """A network that answers from a dict, by path or URL, once `until` has returned."""

    def __init__(self, files=(), until=None):
        self.asked = []
        self.requests = []
        self.is_waiting = False
        self._files = dict(files)
        self._until = until

    async def send(self, request):
        self.asked.append(name := request.url.removeprefix(ORIGIN))
        self.requests.append(request)
        self.is_waiting = True
        if self._until:
            await self._until()
        self.is_waiting = False
        return self._files.get(name) or response("", status=404)

    def stop_if_due(self):
        pass


async def load(browser, code, markup="", network=None, origin=ORIGIN, job=None, **options):
    page = response(f"<!doctype html><body>{markup}<script>{code}</script><hr>")
    how = {"tab_key": "one crawl"} | (job or {})
    return await browser.load(
        Job(f"{origin}/", page, CrawlOptions(**options), network or Files(), **how)
    )
