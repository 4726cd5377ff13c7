"""The findings as JUnit XML, which CI services show as tests. Each finding is a test case."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from crawlctl.results.report import summary
from crawlctl.results.report.findings import Findings
from crawlctl.results.report.listing import Listing
from crawlctl.results.report.summary import Finding
from crawlctl.rules.units import plural

_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(findings: Findings) -> bytes:
    root = Element("testsuites", name="crawlctl check", time=f"{findings.seconds:.3f}")
    links, fragments, whole = (
        SubElement(root, "testsuite", name=name) for name in ("links", "fragments", "completeness")
    )
    _add_failures(links, summary.broken_links(findings), findings.broken)
    for link in summary.unchecked_links(findings):
        _add_case(links, link.url, "skipped", link.kind, link.problem, _holders(link))
    _add_failures(fragments, summary.broken_fragments(findings), findings.fragments)
    for warning in summary.warnings(findings):
        _add_case(whole, warning.code, "failure", warning.code, str(warning), warning.fix)
    if not findings.warnings:
        _add_case(whole, f"the whole site, {plural(findings.pages, 'page')}")
    for group in (root, links, fragments, whole):
        for attribute, tag in _COUNTS.items():
            group.set(attribute, str(len(group.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'.encode()


def _add_failures(suite: Element, listed: Sequence[Finding], found: Listing[object] | None) -> None:
    for each in listed:
        message = f"Broken {each.kind}: {each.problem}"
        _add_case(suite, each.url, "failure", each.kind, message, _holders(each))
    if found is None:
        _add_case(suite, "all", "skipped", "unknown", "The crawl did not record them.")
    elif not found.total:
        _add_case(suite, "none is broken")
    elif more := found.total - len(listed):
        _add_case(suite, "the rest", "failure", "unlisted", f"{more:,} more are broken.")


def _add_case(
    suite: Element, name: str, result: str = "", kind: str = "", message: str = "", text: str = ""
) -> None:
    case = SubElement(suite, "testcase", classname=suite.get("name", ""), name=_clean(name))
    if result:
        kinds = {"type": str(kind)} if result == "failure" else {}
        SubElement(case, result, kinds, message=_clean(message)).text = _clean(text)


def _holders(finding: Finding) -> str:
    lines = [f"on {each.page}{each.text and f', as {each.text!r}'}" for each in finding.sources]
    if more := finding.pages - len(lines):
        lines.append(f"and on {plural(more, 'other page')}")
    return "\n".join(lines)


def _clean(text: str) -> str:
    return _NOT_XML.sub("\ufffd", str(text))
