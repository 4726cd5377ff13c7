"""Pages that need a browser, and a way to skip where there is none."""

import asyncio
import json
from contextlib import suppress

import psutil
import pytest

from crawlctl.rules.errors import UsageError
from crawlctl.web.browser.chromium import find_chromium
from tests.support.site import Reply


def _why_no_browser():
    try:
        asyncio.run(find_chromium())
    except UsageError as error:
        return str(error)
    return ""


WHY_NO_BROWSER = _why_no_browser()
needs_browser = pytest.mark.skipif(bool(WHY_NO_BROWSER), reason=WHY_NO_BROWSER)

SHELL = '<!doctype html><title>Loading</title><div id="root"></div><script src="/app.js"></script>'
APP = """
fetch("/api" + location.pathname).then(answer => answer.json()).then(page => {
    document.title = page.title;
    root.innerHTML = `<h1>${page.title}</h1><img src="/logo.png">`
        + page.links.map(link => `<a href="${link}">more</a>`).join("");
});
"""


def script(code, **options):
    return Reply(body=code, headers={"Content-Type": "text/javascript"}, **options)


def data(value, **options):
    return Reply(body=json.dumps(value), headers={"Content-Type": "application/json"}, **options)


def running(code, markup=""):
    """A page that runs this code."""
    return Reply(body=f"<!doctype html><title>Before</title><body>{markup}<script>{code}</script>")


def serve_app(site, links):
    """A single-page app whose titles and links, given by path, all come from fetch()."""
    site.route("/app.js", script(APP))
    for path, targets in links.items():
        site.route(path, Reply(body=SHELL))
        site.route(f"/api{path}", data({"title": f"App {path}", "links": targets}))


def descendants(pid):
    return psutil.Process(pid).children(recursive=True)


def chromium_of(pid):
    """The main processes of the browsers that this process runs."""
    found = []
    for process in descendants(pid):
        with suppress(psutil.Error):
            line = " ".join(process.cmdline())
            if "--remote-debugging-pipe" in line and "--type=" not in line:
                found.append(process)
    return found


def are_gone(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(is_alive, processes))
