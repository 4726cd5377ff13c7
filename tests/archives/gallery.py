"""A site that loads files in every way that a browser knows, with a style sheet on another host."""

import json

from tests.support.browsing import script
from tests.support.site import Reply, redirect

DEPTH = 12  # of its chain of modules, which is longer than redirects or sitemaps may be
NOT_FOUND = "<!doctype html><title>Lost</title><h1>No such room</h1>"

HOME = """<!doctype html><title>The gallery</title>
<link rel=stylesheet href="{cdn}/latest.css"><link rel=icon href=/img/icon.svg>
<link rel=manifest href=/site.webmanifest><link rel=modulepreload href=/js/early.js>
<script type=importmap>{{"imports": {{"paint": "/js/paint.js", "kit/": "/js/kit/"}}}}</script>
<script type=module src=/js/main.js></script>
<script type=module>import "./js/inline.js" // import "./never.js"</script>
<script defer src=/js/lazy.js></script>
<h1>The gallery</h1><p id=drawn>Nothing is drawn</p>
<img data-src=/img/lazy.svg><img data-srcset="/img/lazy-set.svg 1x">
<picture><source srcset=/img/source.svg><img src=/img/fallback.svg></picture>
<svg width=90 height=90><use href="/img/sprite.svg#dot"/></svg>
<svg width=90 height=90><image href=/img/in-svg.svg width=90 height=90 /></svg>
<video poster=/img/poster.svg width=90><track default src=/words.vtt></video>
<p style="background: url(/img/styled.svg)">Styled</p><p class=set>A set</p>
<iframe src=/frame></iframe><iframe srcdoc="<img src=/img/inline-frame.svg>"></iframe>
<p><a href=/old>Old room</a> <a href=/gone>Lost room</a> <a href="{cdn}/about">About</a>
<a href="{cdn}/large.svg">Large</a>"""
SCRIPTS = {
    "early.js": "",
    "inline.js": "",
    "main.js": """import{paint}from"paint";import"kit/brush.js";export*from"./0.js";
        import("./later.js");new Worker("js/worker.js");paint()""",
    "paint.js": """export const paint = () => drawn.replaceChildren("Drawn by a module ",
        Object.assign(new Image, {src: new URL("../img/beside.svg", import.meta.url)}))""",
    "kit/brush.js": "",
    "later.js": "",
    "worker.js": "importScripts('helper.js')",
    "helper.js": "",
    "lazy.js": """for (const image of document.images)
        for (const name in image.dataset) image[name] = image.dataset[name]""",
    **{f"{number}.js": f'import "./{number + 1}.js"' for number in range(DEPTH)},
    f"{DEPTH}.js": "",
}
IMAGES = (
    *("icon", "app", "lazy", "lazy-set", "source", "fallback", "sprite", "in-svg", "poster"),
    *("styled", "framed", "inline-frame", "beside"),
)
THEME = """@import "fonts.css"; h1 { color: rgb(0, 128, 0) } img { width: 90px }
.set { background: image-set("2x.svg" 2x, "1x.svg" 1x) }"""
FONTS = "@font-face { font-family: F; src: url(f.woff2) } h1 { font-family: F, sans-serif }"


def typed(body, content_type):
    return Reply(body=body, headers={"Content-Type": content_type})


def picture(name):
    dot = '<circle id="dot" cx="45" cy="45" r="44" fill="gold"/>'
    label = f'<text x="12" y="50">{name}</text>'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="90" height="90">{dot}{label}</svg>'
    return typed(svg, "image/svg+xml")


def serve_gallery(site, cdn):
    site.route("/", Reply(body=HOME.format(cdn=cdn.origin)))
    site.route("/frame", Reply(body="<img src=/img/framed.svg>"))
    site.route("/old", Reply(301, "Moved to /new", {"Location": "/new"}))
    site.route("/new", Reply(body=f"<title>New room</title><img src={cdn.url('/large.svg')}>"))
    site.route("/gone", Reply(404, NOT_FOUND))
    site.route("/words.vtt", typed("WEBVTT\n", "text/vtt"))
    manifest = json.dumps({"icons": [{"src": "img/app.svg"}]})
    site.route("/site.webmanifest", typed(manifest, "application/octet-stream"))
    for name, code in SCRIPTS.items():
        site.route(f"/js/{name}", script(code))
    for name in IMAGES:
        site.route(f"/img/{name}.svg", picture(name))
    cdn.route("/latest.css", redirect("/v2/theme.css"))
    cdn.route("/v2/theme.css", typed(THEME, "text/css"))
    cdn.route("/v2/fonts.css", typed(FONTS, "text/css"))
    cdn.route("/v2/f.woff2", typed(b"wOF2", "font/woff2"))
    for path in ("/v2/1x.svg", "/v2/2x.svg", "/large.svg"):
        cdn.route(path, picture(path))
    cdn.page("/about", links=["/more"])
