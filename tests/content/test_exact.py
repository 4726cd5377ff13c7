"""What is meant as a number, a formula or code stays exact."""

import pytest

from tests.content.reading import content, markdown, text

SEVENTH = "<mfrac><mn>1</mn><mn>7</mn></mfrac>"
ANNOTATED = (
    f"<math><semantics><mrow>{SEVENTH}</mrow>"
    r'<annotation encoding="application/x-tex">\frac{1}{7}</annotation></semantics></math>'
)
MATHJAX = '<script src="/MathJax.js"></script>'


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("10<sup>6</sup> cells", "10^6 cells"),
        ("10<sup>−3</sup> m<sup>2</sup>", "10^−3 m^2"),
        ("2<sup>n+1</sup>", "2^(n+1)"),
        ("2<sup>2<sup>n</sup></sup>", "2^(2^n)"),
        ("2<sup>3</sup>5", "2^(3)5"),
        ("$4<sup>99</sup>", "$4.99"),
        ("$4.<sup>99</sup>", "$4.99"),
        ("$1,204<sup>.99</sup>", "$1,204.99"),
        ('<span>$</span><span>4</span><span class="price-cents">99</span>', "$4.99"),
        ("<sup>$</sup>4<sup>99</sup> or 4<sup>99</sup> €", "$4.99 or 4.99 €"),
        ('10<span style="vertical-align: super">6</span>', "10^6"),
        ("<span>1</span><span class=sr-only>/</span><span>7</span>", "1/7"),
        ("101<sub>2</sub> and H<sub>2</sub>O", "101_2 and H_2O"),
        ("3<sup>1</sup>⁄<sub>7</sub>", "3 1/7"),
        ("the 21<sup>st</sup>, Acme<sup>®</sup>", "the 21st, Acme®"),
    ],
)
@pytest.mark.parametrize("form", ["text", "markdown"])
def test_a_raised_or_lowered_number_keeps_its_value(html, expected, form):
    assert content(f"<p>{html}</p>", form) == expected


@pytest.mark.parametrize(
    "mark", ['<sup><a href="#n">2</a></sup>', '<a href="#n"><sup>2</sup></a>', "<sup>[2]</sup>"]
)
def test_a_footnotes_number_is_no_power(mark):
    assert text(f"<p>In 1999{mark}.</p>") == "In 1999[2]."


@pytest.mark.parametrize(
    "formula",
    [
        f"<math>{SEVENTH}</math>",
        ANNOTATED,
        f'<span class="katex"><span class="katex-mathml">{ANNOTATED}</span>'
        '<span class="katex-html" aria-hidden="true"><span>7</span><span>1</span></span></span>',
        '<span class="MathJax_Preview">1/7</span><span class="MathJax"><span>1</span>7</span>'
        r'<script type="math/tex">\frac{1}{7}</script>',
        f"<mjx-container class=MathJax><mjx-math>17</mjx-math><mjx-assistive-mml><math>{SEVENTH}"
        "</math></mjx-assistive-mml></mjx-container>",
        '<span class="mwe-math-element"><span style="display: none;">'
        rf'<math alttext="{{\displaystyle \frac{{1}}{{7}}}}">{SEVENTH}</math></span>'
        '<img src="f.svg" alt="1/7"></span>',
        r'<span class="math notranslate">\(\frac{1}{7}\)</span>',
        r'<span class="arithmatex">\(\frac{1}{7}\)</span>',
        r'<img class="math" src="f.png" alt="\frac{1}{7}">',
        rf"\(\frac{{1}}{{7}}\){MATHJAX}",
        rf"$\frac{{1}}{{7}}${MATHJAX}",
        r'<span class="math-container">$\frac{1}{7}$</span>',
        r'<span class="math">\frac{1}{7}</span>',
        r'<mjx-container><svg><g data-latex="\frac{1}{7}"></g></svg></mjx-container>',
    ],
    ids=range(14),
)
@pytest.mark.parametrize("form", ["text", "markdown"])
def test_a_formula_is_tex_once(formula, form):
    assert content(f"<p>Take {formula} of it.</p>", form) == r"Take $\frac{1}{7}$ of it."


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            '<script type="math/tex; mode=display">a_1 *\nb_2 % why\n* c</script>',
            "$$a_1 * b_2 * c$$",
        ),
        (r"<div class=math>\[x &lt; y\]</div>", "$$x < y$$"),
        (
            rf"{MATHJAX}<p>$$a$$ <b>or</b> \(b_1\), <code>\(c\)</code>",
            r"$$a$$ **or** $b_1$, `\(c\)`",
        ),
        (f"{MATHJAX}<p>$5 or $6; $$ cheap, $$$ dear", "$5 or $6; $$ cheap, $$$ dear"),
        ("<img class=math src=/i alt='A child'>", "![A child](https://example.com/i)"),
        (
            "<math><mmultiscripts><mi>C</mi><mprescripts></mprescripts><mn>6</mn><mn>14</mn></math>",
            "${}_{6}^{14}C$",
        ),
        (r"<p>No typesetter: \(a\)", r"No typesetter: \\(a\\)"),
        (
            "<math display=block><msup><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mn>2</mn></msup>"
            "<msqrt><mi>sin</mi><mi>x</mi></msqrt></math>",
            r"$${a+1}^{2}\sqrt{\sin x}$$",
        ),
        ('<script type="math/tex"><b>[a](b)`</script>', "$< b>[a] (b)'$"),
    ],
)
def test_formulas_in_markdown(html, expected):
    assert markdown(html) == expected


CODE = "if a:\n    b = 1\n\nc = 2"
LINES = list(enumerate(CODE.split("\n"), 1))


def lines(pattern):
    return "".join(pattern.format(number=number, line=line) for number, line in LINES)


@pytest.mark.parametrize(
    "block",
    [
        '<table class="highlighttable"><tr><td class="linenos"><div class="linenodiv">'
        f'<pre>1\n2\n3\n4</pre></div><td class="code"><div><pre>{CODE}</pre></div></table>',
        f"<table><tr><td><pre>11\n12\n13\n14</pre></td><td><pre>{CODE}</pre></td></tr></table>",
        f"<pre><code><table><tr><td class=rouge-gutter><pre>1\n2\n3\n4\n</pre></td>"
        f"<td class=rouge-code><pre>{CODE}</pre></td></tr></table></code></pre>",
        "<pre>" + lines('<span class="linenos"> {number}</span>{line}\n') + "</pre>",
        "<pre>" + lines('<span class="line"><span class="ln">{number}</span>{line}\n</span>'),
        "<table>"
        + lines('<tr><td class="blob-num" data-line="{number}"><td class="blob-code">{line}')
        + "</table>",
        "<pre><code><table>"
        + lines('<tr><td class="hljs-ln-numbers">{number}<td class="hljs-ln-code">{line}')
        + "</table></code></pre>",
        f"<div><pre>{CODE}</pre><div class=line-numbers-wrapper>1<br>2<br>3<br>4</div></div>",
        "<pre><code>" + lines('<div class="token-line"><span>{line}</span><br></div>'),
        "<pre><code>" + lines('<div class="line"><div>{line}</div></div>'),
        f"<pre><button>Copy</button><code>{CODE}</code></pre>",
        "<pre>" + lines('<span style="user-select:none">{number}</span>{line}\n') + "</pre>",
        "<pre><code>" + lines('<span class="line">{line}</span>'),
        f"<div><span class=lang>py</span><pre>{CODE}</pre></div>",
    ],
    ids=range(14),
)
def test_code_is_alone_and_line_for_line(block):
    assert markdown(block) == f"```\n{CODE}\n```"


def test_numbers_that_are_content_stay():
    assert text('<p><span class="line-number">5</span> Of arms I sing</p>') == "5 Of arms I sing"
    steps = "<table><tr><td>1<td><pre>make</pre><tr><td>2<td><pre>make test</pre></table>"
    assert text(steps).split() == ["1", "make", "2", "make", "test"]
    assert text("<pre class=line-numbers>f()</pre><pre class=line-numbers>42</pre>").endswith("42")
    assert text("<pre>x = <span class=tok-num>42</span> + 2<sup>31</sup></pre>") == "x = 42 + 2^31"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            "<h4><span class=name>amount</span><span class=type>integer</span></h4>",
            "amount integer",
        ),
        ("<div><span class=old>120</span><span class=new>95</span></div>", "120 95"),
        ("<p><span class=c1>Hel</span><span class=c2>lo</span></p>", "Hello"),
        ("<h2><span class=c1>20</span><span class=c2>24</span></h2>", "2024"),
        ("<div><a class=tag href=/a>red</a><a class=tag href=/b>blue</a></div>", "red blue"),
        ("<div><span class=cap>O</span><span>nce</span></div>", "Once"),
    ],
)
def test_labels_side_by_side_do_not_run_together(html, expected):
    assert text(html) == expected
