"""Which links look like actions: those of real applications, and the pages that resemble them."""

from pathlib import Path

import pytest

from crawlctl.reading.html import read_html
from crawlctl.rules.access.actions import action_in, is_opaque, token_in, verb_of_label
from crawlctl.rules.admission import Candidate, UrlKind, refusal, second_thoughts
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.scope import Scope, Seeds
from crawlctl.rules.urls import resolve

HOME = "http://h.test"
COOKIE = ("Cookie: session=1",)

ACTIONS = {
    "any site": """
        /logout /log-out /logout.php /logout.html /Logout.aspx /auth/signout?next=/ /logout/all
        /user-logout /do_logout /logout;jsessionid=1 /%6Cogout /?logout /index.php?page=logout
        /abmelden /deconnexion /se-d%C3%A9connecter /cerrar-sesion /blog/logout /wiki/logout
        /delete/5 /item/5/delete/ /item/5/delete.html /edit.html?id=5 /deleteUser.do?id=3
        /user_delete.php?u=3 /account/delete-my-account /delete_widget/5 /list.php?del=5
        /unsubscribe?u=1 /unsubscribe/abc /orders/5/cancel /approve/5 /vote?id=5 /cart/remove/7
        /blog/my-post/delete/ /docs/5/edit /tags/delete/5 /list?op=remove&n=3 /?_method=DELETE
        /go?csrf_token=x /go?a=1&amp;_csrf=x /index.php?route=account/logout /?r=site%2Flogout
        /owa/logoff.owa /logout.json /x?del_id=3 /x?action=deletewidget /deletewidget.php?n=3
        /unsubscribe.html?u=3 /email/opt-out /cart/add/5 /files/delete/report.pdf
        /docs/logout /kb/logout/ /docs/accounts/logout/ /manual/logout.php /logout.seam /saml/slo
        /admin_logout /tiki-editpage.php?page=A
    """,
    "Django": "/accounts/logout/ /admin/shop/item/5/delete/ /go?csrfmiddlewaretoken=x",
    "DokuWiki": """
        /doku.php?id=start&do=edit /doku.php?id=a&do=logout&sectok=1 /start?do=subscribe
        /doku.php?do=revert&rev=1 /doku.php?do[edit]=1 /doku.php?sectok=1 /doku.php/a?do=edit
    """,
    "MediaWiki": """
        /w/index.php?title=A&action=edit&redlink=1 /w/index.php?title=Special:UserLogout
        /wiki/Special:UserLogout /wiki/Spezial:Abmelden /wiki/A?veaction=edit /wiki/A?action=watch
        /wiki/File:A.png?action=delete /wiki/Special:MovePage/A /index.php?action=rollback&token=1
        /wiki/A?action=purge /wiki/A?action=markpatrolled
    """,
    "WordPress": """
        /wp-login.php?action=logout&_wpnonce=1 /wp-admin/post.php?post=1&action=edit /?add-to-cart=5
        /wp-admin/post-new.php /wp-admin/edit.php?_wpnonce=1 /cart/?remove_item=abc
        /my-account/customer-logout/
    """,
    "Drupal": "/user/logout /node/5/edit /?q=node/5/delete /admin/views/view/a/disable?token=x",
    "Rails": "/users/sign_out /posts/5/edit /users/edit /go?authenticity_token=x",
    "Atlassian": """
        /pages/editpage.action?pageId=1 /pages/editpage.action /wiki/logout.action /a?atl_token=1
        /pages/removepage.action?pageId=1 /pages/createpage.action?spaceKey=A
        /wiki/spaces/A/pages/edit-v2/123 /secure/EditIssue!default.jspa?id=1
        /secure/Logout!default.jspa
    """,
    "Moodle": "/login/logout.php /course/view.php?id=2&sesskey=x /course/modedit.php?update=3",
    "forums": """
        /ucp.php?mode=logout /posting.php?mode=delete&p=1 /index.php?hash=1a2b3c4d&mark=forums
        /viewtopic.php?t=1&watch=topic&hash=1a2b /index.php?action=logout;a1b2=c3
    """,
    "GitLab": "/a/b/-/edit/main/README.md /a/b/-/wikis/home/edit /a/b/-/jobs/5/retry",
    "Redmine": "/projects/a/wiki/Delete/edit /issues/5/edit",
    "other wikis": """
        /Front?action=DeletePage /Front?action=AttachFile&do=del /pmwiki.php?n=Main.A&action=edit
        /edit/Home /xwiki/bin/edit/Main/WebHome /ticket/1?__FORM_TOKEN=x /wiki/edit/Home
        /wiki/edit?page=Home
    """,
    "ASP.NET": "/Account/LogOff /Movies/Delete/5 /Admin/DeleteWidget /Identity/Account/Logout",
    "Java, Joomla": f"/j_spring_security_logout /LogoutServlet /?task=user.logout /?{'a1' * 16}=1",
}
PAGES = {
    "articles": """
        /blog/how-to-delete-your-account /blog/delete-account /how-to-delete.php /remove-background
        /docs/logout-flow.html /docs/sql-delete.html /docs/delete.html /docs/auth/logout /tag/delete
        /docs/api/users/delete /logout-flow /2020/05/delete/ /questions/123/delete-a-git-branch
        /manual/en/function.delete.php /en-US/docs/Web/HTTP/Methods/DELETE /help/delete-account
        /sql/sql_delete.asp /t/delete-account/123 /articles/remove-stains/12 /blog/logout.html
    """,
    "other words": """
        /editorial /credits /credit.php /edition/3 /editor /editors/5 /deleted /removals /catalogout
        /archive/2020 /watch?v=1 /subscribe /cancel /block /news/5/close-call /signoffs /2020/mark-5
    """,
    "files": "/icons/delete.png /js/edit.js /static/edit/5.css /app.js?nonce=1 /files/logout.pdf",
    "queries": """
        /?q=delete /?s=logout /search?q=edit+delete /?page_token=x /?token=x /?next=/logout /?edit=0
        /?tag=delete /?sort=edit /?transaction=cancel /?action=edit_history /?sectok= /?like=a
        /?loggedout=true /?mode=list /?page=Delete /?bookmark=abc /?q=edit/delete+files
        /?page=edit /editor.php?n=1 /deleted.php?n=1 /block/12345
    """,
    "Django": """
        /admin/shop/item/5/change/ /admin/shop/item/5/history/ /admin/shop/item/add/
        /admin/password_change/ /admin/shop/item/?o=1&p=2
    """,
    "DokuWiki": """
        /doku.php?id=howto:deleting_files /doku.php?id=edit /doku.php?id=keys:delete&do=
        /doku.php?do=index /doku.php?do=revisions /doku.php?do=diff /doku.php?do=export_raw
        /doku.php/keys/delete /keys:delete /doku.php?do=media&ns=edit
    """,
    "MediaWiki": """
        /wiki/Delete_key /wiki/Delete /wiki/Edit /wiki/Logout /wiki/Help:Edit /index.php/Delete
        /w/index.php?title=Delete&action=history /wiki/Special:Log/delete /wiki/Special:BlockList
        /wiki/Special:WhatLinksHere/Edit /index.php?title=Special:Log&type=delete /wiki/DeletePage
    """,
    "WordPress": "/wp-admin/edit.php?post_type=page /wp-admin/edit-comments.php /?p=5",
    "Atlassian": """
        /display/DOC/Delete /wiki/spaces/A/pages/123/Delete /pages/viewpage.action?pageId=1
        /spaces/A/pages/123/Delete+Account /browse/EDIT-5
        /pages/diffpagesbyversion.action?pageId=1
    """,
    "forums": "/viewtopic.php?t=1&sid=abc /memberlist.php?mode=viewprofile&u=2",
    "code": "/a/b/-/blob/main/edit.php /a/b/-/tree/main/app/edit /browser/trunk/delete",
    "other wikis": "/pmwiki.php?n=Main.Delete /pmwiki.php/Main/Edit /projects/a/wiki/Delete",
}


def judge(target, kind=UrlKind.PAGE, depth=1, by_redirect=False, **changes):
    options = CrawlOptions(**{"header": COOKIE} | changes)
    scope = Scope(options, Seeds({"h.test": ["/"]}, [HOME]))
    found = Candidate(resolve(target, HOME), kind, depth, by_redirect=by_redirect)
    return refusal(found, options, scope, 2026)


def is_action(url):
    return bool(action_in(url) or token_in(url))


@pytest.mark.parametrize("application", ACTIONS)
def test_actions_are_known(application):
    assert [path for path in ACTIONS[application].split() if not is_action(HOME + path)] == []


@pytest.mark.parametrize("kind", PAGES)
def test_pages_are_no_actions(kind):
    assert [path for path in PAGES[kind].split() if is_action(HOME + path)] == []


@pytest.mark.parametrize(
    ("text", "target", "counts"),
    [
        ("Log out", "/x.php?a=7", True),
        ("Sign Out (ada)", "/s/91", True),
        ("Déconnexion »", "/s/91", True),
        ("[delete]", "/x.php?a=3&n=5", True),
        ("Log out", "/force-logout", True),
        ("How to log out", "/s/91", False),
        ("Log out", "/", False),
        ("Log out", "/admin/library/book/2/change/", False),
        ("Log out", "/help/123", False),
        ("Delete", "/doku.php?id=keys:delete", False),
        ("Remove", "/p17.html", False),
    ],
)
def test_a_links_text_counts_unless_it_is_a_title(text, target, counts):
    verb = verb_of_label(text)
    assert bool(verb and is_opaque(HOME + target, verb)) == counts


def test_no_link_in_postgresqls_reference_is_an_action():
    files = sorted(Path("/usr/share/doc/postgresql-doc-15/html").glob("sql-*.html"))
    if not files:
        pytest.skip("postgresql-doc-15 is not installed")
    pages = (read_html(f.read_text(), token="", assets=True, max_links=9999) for f in files)
    links = {(resolve(link.href, HOME), link.text) for page in pages for link in page.links}
    assert (f"{HOME}/sql-delete.html", "DELETE") in links
    for url, text in links:
        verb = verb_of_label(text)
        assert not (url and (is_action(url) or (verb and is_opaque(url, verb)))), url


@pytest.mark.parametrize("piece", ["a", "a/", "aB", "1", "user", "/2020/01", "a=b&", "r=a/&", "%"])
def test_a_huge_url_is_judged(piece):
    """A quadratic pattern would not end on these."""
    filler = piece * (30_000 // len(piece))
    assert action_in(f"{HOME}/{filler}?{filler}&do=edit") == "its query says 'edit'"


@pytest.mark.parametrize("kind", UrlKind)
def test_every_kind_of_url_is_refused_with_its_sign_but_not_its_token(kind):
    refused = judge("/go?sesskey=s3cret", kind)
    assert refused == (
        "unsafe_link",
        "It looks like an action: its query holds a CSRF token. --allow-unsafe-links follows it.",
    )


def test_only_a_crawl_with_credentials_and_without_the_flag_refuses():
    assert judge("/logout", header=()) is None
    assert judge("/logout", header=("Accept-Language: de",)) is None
    assert judge("/logout", allow_unsafe_links=True) is None


def test_other_reasons_come_first_and_depth_last():
    assert judge("http://other.test/logout").reason == "out_of_scope"
    assert judge("/logout", exclude=("*/logout",)).reason == "excluded"
    assert judge("/logout", include=("*/docs/*",)).reason == "not_included"
    assert judge("/logout", depth=3, max_depth=2).reason == "unsafe_link"


def test_a_seed_is_followed_as_far_as_a_login_page():
    login = {"login": f"{HOME}/login", "login_field": ("user=ada",)}
    assert judge("/posts/5/edit", depth=0) is None
    assert judge("/logout", depth=0, by_redirect=True).reason == "unsafe_link"
    assert judge("/login?next=/&nonce=1", depth=0, by_redirect=True, **login) is None
    assert "login page" in judge("/login?next=/", **login).detail


def test_credentials_that_come_later_stop_what_is_queued():
    options = CrawlOptions(header=COOKIE)
    scope = Scope(options, Seeds({}, ()))
    assert second_thoughts(f"{HOME}/logout", UrlKind.PAGE, 1, options, scope)[0] == "unsafe_link"
    assert second_thoughts(f"{HOME}/logout", UrlKind.PAGE, 0, options, scope) is None
