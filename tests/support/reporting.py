"""A report, as its command writes it."""

import json

import lxml.html


class Report:
    def __init__(self, stack, name, folder, *flags, status=0):
        self.path = folder / "report.html"
        done = stack.run("report", name, "-o", self.path, "--json", *flags, status=status)
        self.figures = json.loads(done.stdout)
        self.page = lxml.html.parse(self.path).getroot()

    def text(self, section):
        return text_of(self.page.get_element_by_id(section))

    def rows(self, section):
        return [list(map(text_of, row)) for row in self.page.xpath(f"id('{section}')//tbody/tr")]


def text_of(element):
    return " ".join(" ".join(element.itertext()).split())
