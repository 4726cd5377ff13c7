import pytest

from crawlctl.reading.login_pages import invites_to_log_in, is_bare_login_form, prompt_refresh

URL = "https://h.test/a"
FORM = b"<form><input name=u><input type=password name=p></form>"


@pytest.mark.parametrize(
    ("url", "body", "is_bare"),
    [
        (URL, FORM, True),
        (URL, FORM + b"<a href=/x>x</a>" * 31, False),
        (URL, FORM + b"<a href=/bye>Sign out</a>", False),
        (URL, FORM * 2, False),
        (URL, b'<pre>&lt;input type="password"&gt;</pre>', False),
        (URL, b"<style>input[type=password] {}</style>", False),
        (URL, b"<style>input[type=password] {}</style>" + FORM, True),
        (URL, b"<INPUT\n@keyup='a => b' TYPE = 'password'>", True),
        ("https://h.test/users/sign_in", FORM, False),
        ("https://h.test/register", FORM, False),
    ],
)
def test_a_login_form_in_place_of_a_page(url, body, is_bare):
    assert is_bare_login_form(url, body) is is_bare


@pytest.mark.parametrize(
    ("body", "form_url", "invites"),
    [
        (b"<a href='/login?next=/a'>", None, True),
        (b"<script>location.replace('/signin')</script>", None, True),
        (b"<a href=/gate>", "https://h.test/gate", True),
        (b"<a href=https://h.test/>", "https://h.test/", False),
        (b"<a href=/blog/why-login-fails>", None, False),
        (b"<a href=/wiki/login></a><form action='/?do=logout'>", None, False),
        (b"<a href=/login></a><a href=/help/how-to-log-out-safely>", None, True),
        (b"<a href=/login></a><script>function logout() {}</script>", None, True),
        (b"<a href=/login></a><link href=/logout.css><a href=/catalog-outlet>", None, True),
        (b"<a href='/login?next=/logout'>", None, True),
    ],
)
def test_an_invitation(body, form_url, invites):
    assert invites_to_log_in(URL, body, form_url) is invites


@pytest.mark.parametrize(
    ("content", "target"),
    [("0;url=/login", "https://h.test/login"), ("1800;url=/login", None), ("5", None)],
)
def test_only_a_prompt_refresh_counts(content, target):
    assert prompt_refresh(URL, [("refresh", content)], b"") == target
    assert (
        prompt_refresh(URL, [], f'<META http-equiv="refresh" content="{content}">'.encode())
        == target
    )
