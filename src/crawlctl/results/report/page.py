"""The findings as one HTML page, which may load nothing and run no script but its own."""

import base64
import hashlib
from functools import partial
from importlib.metadata import version
from importlib.resources import files

import jinja2
from markupsafe import Markup

from crawlctl.results.report import charts, wording
from crawlctl.results.report.findings import Findings
from crawlctl.rules.scope import site_of
from crawlctl.rules.units import format_duration, format_size, plural
from crawlctl.rules.urls import origin_of


def render(findings: Findings, folder: str | None = None) -> str:
    """`folder` is the one that `check` served."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_file),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "duration": format_duration,
        "size": format_size,
        "plural": plural,
        "label": wording.label,
        "problem": wording.problem,
        "explanation": wording.explanation,
        "shown": wording.shown,
        "without_folder": partial(wording.without_folder, findings=findings),
        "shown_url": partial(wording.shown_url, home=origin_of(findings.first_seed)),
    }
    environment.globals["served"] = findings.folder_origin and f"{findings.folder_origin}/"
    style, script = _file("report.css"), _file("report.js")
    return environment.get_template("report.html").render(
        report=findings,
        site=folder or site_of(findings.first_seed),
        caveat=wording.caveat(findings),
        charts=charts,
        version=version("crawlctl"),
        style=Markup(style),
        script=Markup(script),
        style_hash=_hash(style),
        script_hash=_hash(script),
    )


def _file(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
