import pytest

from crawlctl.reading.forms import login_form

URL = "https://h.test/a/login?next=/x"
GIVEN = {"u": "ann", "p": "word"}
INPUTS = "<input name=u><input name=p type=PASSWORD>"


def form_of(markup, content_type="text/html"):
    return login_form(URL, content_type, markup.encode(), list(GIVEN))


@pytest.mark.parametrize(
    ("controls", "sent"),
    [
        ("<input type=hidden name=t value='a&amp;b'><input name=t>", [("t", "a&b"), ("t", "")]),
        ("<input type=checkbox name=a><input type=checkbox name=b checked>", [("b", "on")]),
        (
            "<input type=radio name=r value=1><input type=radio name=r value=2 checked>",
            [("r", "2")],
        ),
        ("<select name=s><option> One </option><option>Two</select>", [("s", "One")]),
        ("<select name=s><option>One<option value=2 selected>Two</select>", [("s", "2")]),
        ("<textarea name=n>text</textarea><input name=d disabled>", [("n", "text")]),
        ("<button type=button name=eye></button><button name=go value=1></button>", [("go", "1")]),
        ("<input type=submit name=go value=In><input type=submit name=cancel>", [("go", "In")]),
        ("<fieldset disabled><input name=d></fieldset>", []),
        ("<input type=hidden name=_charset_>", [("_charset_", "utf-8")]),
        ("<textarea name=n>a\nb</textarea>", [("n", "a\r\nb")]),
        ("<input type=image name=go><input type=file name=f>", [("go.x", "0"), ("go.y", "0")]),
    ],
)
def test_it_is_filled_in_as_by_a_browser(controls, sent):
    assert form_of(f"<form>{INPUTS}{controls}</form>").filled(GIVEN) == [*GIVEN.items(), *sent]


def test_a_given_checkbox_or_button_takes_the_place_of_the_default():
    controls = "<input type=checkbox name=keep><button name=a></button><button name=b></button>"
    given = GIVEN | {"keep": "1", "b": "2"}
    assert form_of(f"<form>{INPUTS}{controls}</form>").filled(given) == list(given.items())


@pytest.mark.parametrize(
    "markup",
    [
        f"<form action=/join>{INPUTS}<input type=password name=again></form><form>{INPUTS}</form>",
        f"<form action=/search><input name=u></form><form action=''>{INPUTS}</form>",
        f"<form action=/x>{INPUTS}<button>Sign up</button></form><form>{INPUTS}</form>",
        f"<form action=/x>{INPUTS}<input name=email></form><form>{INPUTS}</form>",
        f"<table><form><tr><td>{INPUTS}</td></tr></form></table>",
        "<form id=f></form><form action=/x></form><input form=f name=u><input form=f name=p>",
        f"<base href=/elsewhere/><form>{INPUTS}</form>",
        f"<form action=/x>{INPUTS}<button formaction='?next=/x'></button></form>",
    ],
)
def test_the_login_form_is_found_with_its_action(markup):
    form = form_of(markup)
    assert (form.action, form.filled(GIVEN)) == (URL, list(GIVEN.items()))


@pytest.mark.parametrize("markup", ["", "<form><input name=q></form>", INPUTS])
def test_a_page_may_have_none(markup):
    assert form_of(markup) is None


def test_the_encoding_is_the_pages_unless_the_form_names_one():
    latin = "text/html; charset=latin1"
    assert form_of(f"<form>{INPUTS}", latin).encoding == "windows-1252"
    assert form_of(f"<form accept-charset='x UTF-8'>{INPUTS}", latin).encoding == "utf-8"
