"""A site that is rendered in the browser: one shell, one bundle, and a data request a page."""

import json
import random
from pathlib import Path

from bench.sites import ASSETS, CHILDREN, Site, language, path_of

COMPONENTS = 700  # 240 KB of script, which is about React with a router
READY = "main h1"

_SHELL = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>App</title><link rel="icon" href="data:,">
<link rel="stylesheet" href="{ASSETS}app.css"><script defer src="{ASSETS}app.js"></script></head>
<body><div id="root"></div></body></html>
"""
_COMPONENT = """
components.push((function () {{
  const defaults = {{ name: "{name}", order: {number}, classes: ["block", "c{number}"] }};
  function {name}_{number}(text) {{
    const {{ classes, name, order }} = defaults;
    const properties = {{ className: classes.join(" "), title: name + order }};
    return h("section", properties, h("p", {{}}, text));
  }}
  return {name}_{number};
}})());"""
_BUNDLE = """
const components = [];
function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}
/* components */
root.append(h("p", {}, "Loading…"));
fetch(location.pathname.replace("/p/", "/data/").replace(".html", ".json"))
  .then((answer) => answer.json())
  .then(({ title, links, blocks }) => {
    document.title = title;
    root.replaceChildren(
      h("nav", {}, ...links.map(([href, text]) => h("a", { href }, text))),
      h("main", {}, h("h1", {}, title), ...blocks.map(([kind, text]) => components[kind](text))),
    );
  });
"""


def title_of(number: int) -> str:
    return f"Page {number} of the app"


def app_site(folder: Path, pages: int) -> Site:
    root = folder / f"app-{pages}"
    words, _ = language()
    components = "".join(_COMPONENT.format(name=words[n], number=n) for n in range(COMPONENTS))
    styles = "".join(f".c{n} {{ margin: {n % 9}px; color: #{n:03} }}\n" for n in range(COMPONENTS))
    assets = {
        f"{ASSETS}app.js": _BUNDLE.replace("/* components */", components),
        f"{ASSETS}app.css": styles,
    }
    shells = {path_of(number): _SHELL for number in range(pages)}
    data = {f"/data/{number}.json": _data(number, pages) for number in range(pages)}
    for path, text in (assets | shells | data).items():
        file = root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return Site(root, path_of(0), dict.fromkeys(shells, 200), frozenset(data))


def _data(number: int, pages: int) -> str:
    chance, (words, _) = random.Random(number), language()
    children = (number * CHILDREN + n + 1 for n in range(CHILDREN))
    targets = [0, *children, *chance.choices(range(pages), k=14)]
    links = [(path_of(target % pages), chance.choice(words)) for target in targets]
    blocks = [
        (chance.randrange(COMPONENTS), " ".join(chance.choices(words, k=30))) for _ in range(20)
    ]
    return json.dumps({"title": title_of(number), "links": links, "blocks": blocks})
