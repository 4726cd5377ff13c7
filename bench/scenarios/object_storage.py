"""What it costs, and saves, to keep bodies in an object store."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from bench import Unavailable, sites, storage
from bench.contenders import CRAWL, crawl_on
from bench.plan import Plan
from bench.results import Figure, Measurement, Run
from bench.stack import fresh_stack
from tests.support.object_store import S3Server


class Kept(NamedTuple):
    measurement: Measurement
    bytes_a_page: float  # in PostgreSQL
    export_seconds: float


def object_storage(plan: Plan) -> Run:
    """10,000 pages of 25 KB and 70 links, with the bodies in SeaweedFS and in PostgreSQL."""
    if not shutil.which("weed"):
        raise Unavailable("SeaweedFS's weed is not on PATH: conda-forge has it as seaweedfs")
    site = sites.linked_site(plan.folder, plan.scaled(10_000, least=10))
    with tempfile.TemporaryDirectory(dir=plan.folder) as folder, S3Server(Path(folder)) as server:
        in_s3 = _crawl(plan, site, "bodies in S3", server.environment)
        object_bytes = sum(server.objects().values())
    plain = _crawl(plan, site, "bodies in PostgreSQL", {})
    pace = in_s3.measurement.pace / plain.measurement.pace
    export_pace = plain.export_seconds / in_s3.export_seconds
    return Run(
        [in_s3.measurement, plain.measurement],
        [
            Figure("pace, S3 against PostgreSQL", pace, "x"),
            Figure("WARC export's pace, S3 against PostgreSQL", export_pace, "x"),
            Figure("a page in PostgreSQL, by default", plain.bytes_a_page / 1000, "KB"),
            Figure("a page in PostgreSQL, with S3", in_s3.bytes_a_page / 1000, "KB", at_most=3),
            Figure("a page in S3", object_bytes / len(site.pages) / 1000, "KB"),
        ],
    )


def _crawl(plan: Plan, site: sites.Site, label: str, settings: Mapping[str, str]) -> Kept:
    with fresh_stack(plan.folder, settings=settings) as stack:
        before = storage.all_bytes(stack.database_url)
        measurement, _ = crawl_on(stack, site, label)
        added = storage.all_bytes(stack.database_url) - before
        export = stack.run("export", CRAWL, "--format", "warc", "-o", "/dev/null")
    return Kept(measurement, added / len(site.pages), export.seconds)
