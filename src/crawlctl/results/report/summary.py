"""The findings for programs: the fields of `--json`."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from crawlctl.results.report.findings import Findings
from crawlctl.results.report.fragments import Source
from crawlctl.results.report.links import Link
from crawlctl.results.report.wording import problem, without_folder
from crawlctl.results.warnings.warning import CrawlWarning
from crawlctl.store.queries.links import Anchor

NO_SUCH_ID = "No such id on the page"


@dataclass(frozen=True)
class Holder:
    page: str
    text: str  # of the link, or an image's alt text


@dataclass(frozen=True)
class Finding:
    kind: str  # link, image, asset or fragment
    url: str
    problem: str
    status: int | None
    pages: int  # that hold it
    sources: list[Holder]  # the first of them


def totals(findings: Findings) -> dict[str, int | None]:
    listings = {
        "broken_links": findings.broken,
        "broken_fragments": findings.fragments,
        "unchecked_links": findings.unchecked,
        "redirects": findings.redirects,
        "soft_404s": findings.soft_404s,
        "mixed_content_pages": findings.mixed_content,
        "broken_canonical_or_hreflang": findings.declared,
        "orphan_pages": findings.orphans,
        "duplicate_pages": findings.same_body,
        "near_duplicate_pages": findings.alike,
        "missing_titles": findings.untitled,
        "duplicate_titles": findings.same_title,
        "missing_descriptions": findings.no_description,
        "duplicate_descriptions": findings.same_description,
        "missing_h1": findings.no_heading,
        "duplicate_h1": findings.same_heading,
        "pages_lacking_alt_text": findings.without_alt,
    }
    return {name: found.total if found else None for name, found in listings.items()}


def broken_links(findings: Findings) -> list[Finding]:
    return [_of_link(link, findings) for link in findings.broken.rows]


def unchecked_links(findings: Findings) -> list[Finding]:
    return [_of_link(link, findings) for link in findings.unchecked.rows]


def broken_fragments(findings: Findings) -> list[Finding]:
    return [
        Finding(
            "fragment",
            without_folder(link.url, findings),
            NO_SUCH_ID,
            None,
            link.pages,
            _holders(link.sources, findings),
        )
        for link in (findings.fragments.rows if findings.fragments else ())
    ]


def warnings(findings: Findings) -> list[CrawlWarning]:
    return [
        dataclasses.replace(
            warning,
            example=warning.example and without_folder(warning.example, findings),
            fix=without_folder(warning.fix, findings),
        )
        for warning in findings.warnings
    ]


def as_json(findings: Findings) -> dict[str, Any]:
    return {
        **({"name": findings.name} if findings.is_kept else {}),
        "state": findings.state,
        "stop_reason": findings.stop_reason,
        "pages": findings.pages,
        "counts": findings.counts,
        **totals(findings),
        "median_ms": findings.response_ms(50),
        "p95_ms": findings.response_ms(95),
        "warnings": warnings(findings),
        "findings": broken_links(findings) + broken_fragments(findings),
        "unchecked": unchecked_links(findings),
    }


def _of_link(link: Link, findings: Findings) -> Finding:
    url, end = without_folder(link.chain[0].url, findings), link.chain[-1]
    holders = _holders(link.sources, findings)
    return Finding(link.kind, url, problem(end), end.status, link.pages, holders)


def _holders(sources: Iterable[Anchor | Source], findings: Findings) -> list[Holder]:
    return [Holder(without_folder(each.url, findings), each.text or "") for each in sources]
