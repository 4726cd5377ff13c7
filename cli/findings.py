"""A report's findings in the terminal, and the files that they go to."""

import os
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crawlctl.cli.output import listed_warnings, table
from crawlctl.rules.errors import UsageError
from crawlctl.rules.units import plural

if TYPE_CHECKING:
    from crawlctl.results.report.findings import Findings
    from crawlctl.results.report.summary import Finding

FOUND_SOMETHING = 5

HtmlOutput = Annotated[
    str | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE.html",
        help="Write the report here; - is standard output. Without it, only the summary.",
    ),
]


class FailOn(StrEnum):
    BROKEN = "broken"
    INCOMPLETE = "incomplete"
    FRAGMENTS = "fragments"


def failures(findings: "Findings") -> set[FailOn]:
    found = {
        FailOn.BROKEN: findings.broken.total,
        FailOn.INCOMPLETE: findings.is_incomplete,
        FailOn.FRAGMENTS: findings.fragments and findings.fragments.total,
    }
    return {kind for kind in found if found[kind]}


def file_path(flag: str, typed: str | None, example: str) -> Path | None:
    """None for standard output, and for no file."""
    if typed is None or typed == "-":
        return None
    if os.path.isdir(typed or ".") or typed.endswith("/"):
        raise UsageError(f"{typed or '.'} is a folder; give {flag} a file's name, like {example}.")
    return Path(typed)


def described(findings: "Findings", title: str, most: int) -> str:
    """`most` of the broken links are listed, and as many fragments."""
    from crawlctl.results.report import summary

    totals = summary.totals(findings).items()
    rows = [(name.replace("_", " "), total) for name, total in totals if total]
    fragments = findings.fragments.total if findings.fragments else 0
    sections = {
        f"{title}: {plural(findings.pages, 'page')}.": table(rows, "  ") or "  nothing found",
        "Broken links:": _listed(summary.broken_links(findings)[:most], findings.broken.total),
        "Broken fragments:": _listed(summary.broken_fragments(findings)[:most], fragments),
    }
    return "\n\n".join(f"{heading}\n{body}" for heading, body in sections.items() if body)


def described_warnings(findings: "Findings") -> str:
    from crawlctl.results.report.summary import warnings

    return f"\nWarnings:\n{listed_warnings(warnings(findings))}"


def _listed(shown: "Sequence[Finding]", total: int) -> str:
    lines = [line for finding in shown for line in _lines(finding)]
    more = total - len(shown)
    return "\n".join([*lines, f"  and {more:,} more"] if more else lines)


def _lines(finding: "Finding") -> Iterator[str]:
    kind = f" ({finding.kind})" if finding.kind in ("image", "asset") else ""
    yield f"  {finding.url}{kind}" + ("" if finding.kind == "fragment" else f": {finding.problem}")
    if finding.sources:
        first = finding.sources[0]
        others = f" and {plural(finding.pages - 1, 'other page')}" if finding.pages > 1 else ""
        yield f"    on {first.page}{others}" + (first.text and f', as "{first.text}"')
