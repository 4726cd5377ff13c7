import pytest

from crawlctl import CrawlOptions, UsageError
from crawlctl.rules.access.credentials import Credentials, is_logout_target, looks_like_login


@pytest.mark.parametrize(
    ("target", "is_login"),
    [
        ("/accounts/login/?next=/a", True),
        ("/users/sign_in", True),
        ("/wp-login.php?redirect_to=x", True),
        ("/Account/LogOn?ReturnUrl=%2f", True),
        ("/index.php?title=Special:UserLogin", True),
        ("/doku.php?id=a&do=login", True),
        ("/session/new", True),
        ("/realms/x/protocol/openid-connect/auth?client_id=1", True),
        ("/idp/profile/SAML2/Redirect/SSO", True),
        ("/docs/configure-sso", False),
        ("/blog/why-login-fails", False),
        ("/blogin/designing", False),
        ("/authors/ann", False),
        ("/admin/auth/user/", False),
        ("/docs?from=login", False),
    ],
)
def test_a_login_page_is_told_by_its_url(target, is_login):
    assert looks_like_login(f"https://h.test{target}") is is_login


@pytest.mark.parametrize("glob", ["/gate", "/gate?*", "*sso.test*", "https://sso.test/gate"])
def test_a_logout_glob_may_leave_out_the_query_or_name_the_host(glob):
    options = CrawlOptions(logged_out_when=glob)
    assert is_logout_target("https://sso.test/gate?next=1", options)
    assert not is_logout_target("https://h.test/gateway", options)


@pytest.mark.parametrize(
    ("header", "is_one"),
    [("Accept-Language: de", False), ("From: a@h.test", False), ("X-K: 1", True)],
)
def test_a_header_is_a_credential_unless_it_is_known_to_be_harmless(header, is_one):
    assert Credentials(CrawlOptions(header=header)).is_present is is_one


def test_a_password_goes_up_to_https_and_never_down():
    credentials = Credentials(CrawlOptions(auth=["http://a:1@up.test", "https://b:2@down.test/x"]))
    urls = "https://up.test/", "https://down.test/", "http://down.test/", "https://down.test:8443/"
    found = [credentials.password_for(url, is_trusted=False) for url in urls]
    assert found == [(b"a", b"1"), (b"b", b"2"), None, None]


@pytest.mark.parametrize(
    "options",
    [
        {"auth": "s3cret"},
        {"login": "s3cret.php"},
        {"auth": "https://h.test/s3cret"},
        {"login_field": "s3cret"},
        {"login": "https://ann:s3cret@h.test/login"},
    ],
)
def test_an_error_does_not_quote_the_secret(options):
    with pytest.raises(UsageError) as caught:
        CrawlOptions(**options)
    assert "s3cret" not in str(caught.value)
