import pytest

from crawlctl.reading.page_text import text_lines


@pytest.mark.parametrize(
    ("html", "lines"),
    [
        ("<title>T</title><p>one\n  <b>two</b></p><p>3 &lt; 4", ["T", "one two", "3 < 4"]),
        ("<nav><a href='/?t=1'>Home</a></nav><!-- <p>built at 3 -->", ["Home"]),
        ("<script>a = '<p>x'</script><style>p {}</style><input value='<p>token'>", []),
        ("<pre>if a:\n    <i>b</i>\n</pre> c\n d", ["if a:", "    b", "c d"]),
        ("a\0b\1", ["ab"]),
    ],
)
def test_a_page_reads_as_it_is_shown(html, lines):
    assert text_lines(html) == lines
