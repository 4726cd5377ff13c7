"""What counts as an asset, in scripts, pages and the files that they load."""

import json

import pytest

from crawlctl.reading.assets.import_maps import ScriptResolver, script_context
from crawlctl.reading.assets.javascript import Lookup, Reference, references
from crawlctl.reading.document import read_document
from crawlctl.rules.options import Edition

PAGE = "http://h/dir/page"


def hrefs(body, content_type="text/html", headers=(), edition=Edition.ARCHIVES):
    headers = [("content-type", content_type), *headers]
    options = {"user_agent": "crawlctl", "assets": True, "sitemap": False, "max_links": 100}
    document = read_document(PAGE, headers, body.encode(), edition=edition, **options)
    return [link.href for link in document.links]


@pytest.mark.parametrize(
    "code",
    [
        'import "a"',
        "import x, {y as z} from\n/* why */ 'a' with {type: 'json'}",
        'import*as n from"a";',
        'export{b as c}from"a"',
        "f(()=>import(/* chunk */ `a`).then(g))",
        r'import("\x61", {})',
        "new URL('a', import.meta.url)",
        'new Worker(new URL("a",import.meta.url),{type:"module"})',
        'navigator.serviceWorker.register("a")',
        'x = /["`/]\\//g; import "a"',
        'x = y / 2, z = "/"; import "a"',
        'x = y++ / 2, z = (y) / 2; import "a"',
        'function f(){return/"/}import"a"',
        'if(y)/"/.test(z);import"a"',
        'x = `${ {y: `}${"`"}`}.y } ${import("a")} "`',
        'x = "//"; import "a"',
    ],
)
def test_a_script_names_a_file(code):
    assert [reference.name for reference in references(code)] == ["a"]


@pytest.mark.parametrize(
    "code",
    [
        '// import "a"\n/* import("a") */',
        'x = \'import "a"\', y = "\\" import \'a\'"',
        'x = `import "a" ${y} import "a"`',
        'x = /import "a"/',
        'import("./" + a), import(`./${a}.js`), import("a" + b)',
        'System.import("a"), reimport("a"), Array.from("a"), sql.from`a`',
        'new URL("a", location), new URL(".", import.meta.url), new URL("a/", import.meta.url)',
        'export default "a"',
    ],
)
def test_nothing_is_guessed(code):
    assert list(references(code)) == []


@pytest.mark.parametrize(
    "unit", ["=/[", ")/", "`${", "/*", '"\\', "import(", "importScripts('a',", "/**/ ", "from "]
)
def test_hostile_code_is_read_to_its_end(unit):
    """Quadratic work on this much would run into the suite's timeout."""
    found = references('import "first";' + unit * (200_000 // len(unit)))
    assert next(found).name == "first"
    assert {reference.name for reference in found} <= {"a"}


def test_specifiers_go_through_the_import_map():
    imports = {"a": "./a.js", "kit/": "/kit/", "kit/x/": "/x/", "/old.js": "/new.js", "bad": 1}
    maps = {"imports": imports, "scopes": {"/js/": {"a": "/scoped.js"}, "/no/": {"b": "/b.js"}}}
    context = script_context(PAGE, ["[not json", json.dumps(maps), '{"imports": {"kit/": "/2/"}}'])
    resolver = ScriptResolver("http://h/js/main.js", context)
    names = ["a", "kit/b.js", "kit/x/c.js", "../old.js", "./d.js", "b", "bad"]
    assert [resolver.href_of(Reference(name, Lookup.MODULE)) for name in names] == [
        *(f"http://h/{path}" for path in ("scoped.js", "kit/b.js", "x/c.js", "new.js", "js/d.js")),
        *(None, None),
    ]


def test_lazy_and_rare_assets_count_from_their_edition_on():
    page = """<img data-lazy-src=1.php data-srcset="2/ 1x, 3/ 2x"><noscript></noscript>
        <div data-bg="4.jpg"></div><p data-background="url(5)"><td background=6.gif>
        <svg><use xlink:href="7#a"/><use href="#own"/></svg><link rel=prefetch href=8.js>
        <iframe data-src=9/ src=about:blank></iframe><script>import("/10"), import("no")</script>
        <link rel=prefetch href=/next-page><div data-bg=dark data-src=/no data-original=1.5></div>
        <img data-src="/{{no}}.png" data-lazy=true><img data-src=holder.js/9x9>
        <script type=text/template>import "/no"</script>"""
    header = [("link", "</11>; rel=preload; as=font, </no>; rel=preconnect")]
    assert hrefs(page, headers=header) == [
        *("1.php", "2/", "3/", "4.jpg", "5", "6.gif", "7", "8.js", "9/", "/10", "http://h/11")
    ]
    assert hrefs(page, headers=header, edition=Edition.WHOLE_SITE) == ["about:blank"]


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("text/css", 'p { x: image-set("a" 1x, "b" type("no/no")); font-family: "no", "no" }'),
        ("image/svg+xml", '<svg><style>@import "a";</style><a href="no"/><image href="b"/></svg>'),
        ("application/manifest+json", '{"icons": [{"src": "a"}, 1, {"src": 2}, {"src": "b"}]}'),
        ("application/x-javascript", "importScripts('a', 'b')"),
    ],
)
def test_files_load_files(content_type, body):
    assert hrefs(body, content_type) == ["a", "b"]
    assert hrefs(body, "text/plain") == []
