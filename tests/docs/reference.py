"""The docs' generated tables. `python -m tests.docs.reference` rewrites them."""

import re
from pathlib import Path

import typer.main

from crawlctl.cli.app import app
from crawlctl.cli.help import EXAMPLES
from crawlctl.results.warnings.warning import Code
from crawlctl.rules.options import DEFAULTS, SPECS, flag_of
from crawlctl.rules.outcomes import Outcome, Reason

ROOT = Path(__file__).parents[2]
GENERATED = [ROOT / "docs" / name for name in ("commands.md", "outcomes.md", "warnings.md")]
TAKE_CRAWL_OPTIONS = ("start", "check", "recrawl", "resume")


def table(header, rows):
    cells = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in cells)


def options():
    groups = {}
    for name, spec in SPECS.items():
        flag = f"{flag_of(name)} {spec.kind.metavar}".strip()
        default = spec.kind.show(DEFAULTS[name]) if DEFAULTS[name] else ""
        effect = spec.effect.replace("*", r"\*") + (" Repeatable." if spec.kind.repeats else "")
        row = [f"`{flag}`" + " †" * spec.adjustable, default, effect]
        groups.setdefault(spec.group, []).append(row)
    header = ["option", "default", "effect"]
    return "\n\n".join(f"### {group}\n\n{table(header, rows)}" for group, rows in groups.items())


def commands(group=None, prefix="crawlctl"):
    sections = []
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            sections.append(commands(command, f"{prefix} {name}"))
            continue
        arguments = [p.metavar for p in command.params if p.param_type_name == "argument"]
        flags = [p for p in command.params if p.param_type_name == "option"]
        shared = [p for p in flags if p.name in SPECS and name in TAKE_CRAWL_OPTIONS]
        rows = [_flag_row(flag) for flag in flags if flag not in shared and flag.name != "as_json"]
        takes_json = any(flag.name == "as_json" for flag in flags)
        if shared:
            which = "all" if len(shared) == len(SPECS) else "those marked †"
            rows.append(["[crawl options](#crawl-options)", which])
        usage = " ".join([prefix, name, *arguments, *["[--json]"] * takes_json])
        parts = [f"## {usage}", " ".join(command.help.split())]
        if rows:
            parts.append(table(["flag", "effect"], rows))
        if group is None and name in EXAMPLES:
            parts.append(_examples(name))
        sections.append("\n\n".join(parts))
    return "\n\n".join(sections)


def _examples(name):
    lines = [f"# {purpose}\ncrawlctl {name} {typed}" for purpose, typed in EXAMPLES[name].items()]
    return "\n".join(["```sh", *lines, "```"])


def _flag_row(flag):
    spelling = ", ".join(flag.opts) + (f" {flag.metavar}" if flag.metavar else "")
    is_said = not flag.default or "Default:" in (flag.help or "")
    default = "" if is_said else f" Default: {flag.default}."
    return [f"`{spelling}`", ((flag.help or "").replace("*", r"\*") + default).strip()]


def reasons():
    ordered = sorted(Reason, key=lambda reason: list(Outcome).index(reason.outcome))
    rows = [[f"`{reason.outcome}`", f"`{reason}`", reason.meaning] for reason in ordered]
    return table(["outcome", "reason", "case"], rows)


def warnings():
    rows = [[f"`{code}`", f"{code.unit}s {code.meaning}"] for code in Code]
    return table(["code", "what is counted"], rows)


def regenerated(text):
    makers = {"options": options, "commands": commands, "reasons": reasons, "warnings": warnings}
    return re.sub(
        r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}{makers[found[2]]()}\n{found[3]}",
        text,
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    for page in GENERATED:
        page.write_text(regenerated(page.read_text()))
