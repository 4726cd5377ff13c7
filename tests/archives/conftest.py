from types import SimpleNamespace

import pytest

from tests.archives.gallery import serve_gallery
from tests.support.site import Site


@pytest.fixture(scope="module")
def gallery(shared_stack):
    with Site() as site, Site("127.0.0.2") as cdn:
        serve_gallery(site, cdn)
        options = {"check_links": True, "allow_private": True, "header": ["X-Token: sesame"]}
        run = shared_stack.crawl(site.url(), offsite_assets=True, **options)
        yield SimpleNamespace(site=site, cdn=cdn, run=run, cdn_hits=list(cdn.log))
    shared_stack.tidy()
