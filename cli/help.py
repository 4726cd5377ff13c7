"""How `--help` is laid out: options under headings, then examples."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

# By command: what each example does, and its arguments.
EXAMPLES = {
    "start": {
        "Crawl one site, a page a second.": "https://example.com/",
        "Take up to 500 pages of its manual.": "example.com/docs/ --same-path --max-pages 500",
        "Look for broken links on a site of your own.": "example.com --check-links --delay 0.1",
        "Fill a field from each page.": "example.com --extract 'title=h1'",
        "Scrape items with your own Python.": "shop.example --spider shop.py",
        "Crawl a list of sites in the background.": "--seeds sites.txt --name sites --detach",
    },
    "check": {
        "Check a site's build, with a file for CI to show.": "site/ --junit check.xml",
        "Check a preview, but not its links to other sites.": "preview.example.com --offline",
        "Pass over known failures.": "site/ --ignore '/old/*' --ignore 'https://x.example/*'",
    },
    "resume": {
        "Go on after a pause.": "docs",
        "Lift the page budget.": "docs --max-pages none",
        "Slow a running crawl down.": "docs --delay 5s --detach",
    },
    "recrawl": {
        "Crawl again, to compare the two with `crawlctl diff`.": "docs --name docs-may",
        "Leave a part out this time.": "docs --exclude '/archive/*'",
    },
}


class CommandList(TyperGroup):
    """Lists each command with its whole first sentence, which typer would cut to one line."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = [(name, each.get_short_help_str(200)) for name, each in self.commands.items()]
        with formatter.section("Commands"):
            formatter.write_dl(rows)


class GroupedCommand(TyperCommand):
    """typer groups options only through rich, which is too slow to load for `--help`."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        has_switches = False
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                spelling, _, negation = record[0].partition(" / ")
                has_switches = has_switches or bool(negation)
                usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
                heading = getattr(parameter, "rich_help_panel", None) or usual
                sections.setdefault(heading, []).append((spelling, record[1]))
        width = max(len(spelling) for rows in sections.values() for spelling, _ in rows)
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl([(spelling.ljust(width), text) for spelling, text in rows])
        if has_switches:
            formatter.write_paragraph()
            formatter.write_text(
                "A switch among the crawl options has a --no- form too, as --no-sitemaps."
            )

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        if examples := EXAMPLES.get(self.name or ""):
            with formatter.section("Examples"):
                for purpose, arguments in examples.items():
                    # Not wrapped, so that it can be pasted.
                    formatter.write(f"  # {purpose}\n  {ctx.command_path} {arguments}\n")
