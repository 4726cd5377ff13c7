"""The words by which `actions.py` tells an action from a page. All are in lower-case ASCII."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


LOGOUT = _words("""
    logout logoff signout signoff endsession abmelden abmeldung ausloggen deconnexion deconnecter
    sedeconnecter cerrarsesion desconectar uitloggen afmelden wyloguj loggaut loggut logud
""")
# Verbs that are an action when they stand alone in a path.
PLAIN_VERBS = LOGOUT | _words("""
    delete destroy remove edit unsubscribe purge revert undelete untrash unwatch unfollow unpublish
    deactivate revoke upvote downvote addtocart addtobasket addtowishlist emptycart markread
    markasread markallread markallasread impersonate loschen loeschen bearbeiten supprimer
    desinscription eliminar borrar editar verwijderen optout
""")
# Verbs that are also the names of pages, so a path must say what they would act on.
OTHER_VERBS = _words("""
    del trash erase rollback undo restore reset clear cancel close reopen approve unapprove reject
    accept decline publish lock unlock enable disable activate toggle subscribe follow vote like
    unlike unflag ban unban unblock move rename duplicate clone retry restart stop kill
    uninstall dismiss disconnect leave unarchive modifier
""")
# These count only where a URL names its action, as in `?action=watch`.
COMMANDS = _words("""
    watch save submit update protect unprotect recover draftdel markpatrolled quicklink quickunlink
    formedit editredlink exit quit flag block mark bookmark install
""")
CARTS = _words("cart basket wishlist")
CART_VERBS = _words("add change update clear empty")
# With one of these, a command only shows something: `?action=edit_history`.
VIEWS = _words("view show list history log diff search help")

# What goes with a verb in `/delete-account`, `editpage.action` or `/do_logout`.
OBJECTS = _words("""
    account address all article attachment blogpost cart comment confirm customer do draft entry
    file from id image issue item link me member message mod my now order page photo post product
    prefs profile project record row section session sso task thread ticket topic user v2 admin tiki
""")
# A name with one of these is a title: `how-to-delete.php`.
PROSE = _words("a an and can how i in of or the to vs what when why with you your")

# After these, the rest of a path is the name of a page or a file: `/docs/sql/delete`.
LIBRARIES = _words("""
    doc docs documentation manual man reference ref guide guides tutorial tutorials howto how-to
    help faq kb glossary dictionary blob tree raw blame commits browser repository display doku.php
    pmwiki.php learn
""")
# After these, the next part is a name, which an action may follow: `/wiki/Delete/edit`.
WIKIS = _words("wiki wikis w")
INDEXES = WIKIS | _words("""
    blog news tag tags tagged label labels category categories topic topics search define word
    package packages commands article articles
""")

# The parameters that name an action, besides any that ends in `action`.
COMMAND_PARAMETERS = _words(
    "do act a sa op operation cmd command mode task todo func function method"
)
# Those that pick a part of an application, or else a page: `?page=logout`, `?r=post/delete`.
ROUTE_PARAMETERS = _words("page p pg view go mod module controller section route r")

SCRIPTS = _words("""
    php php3 php5 phtml asp aspx ashx jsp jspa jsf do action cgi pl cfm owa seam faces mvc srf
""")
PAGES = _words("html htm xhtml shtml json")
# What a page loads. Some sites put a nonce on all of them.
ASSETS = _words("css js mjs map png gif jpg jpeg svg webp avif ico woff woff2 ttf mp3 mp4 webm")
FILES = ASSETS | _words("pdf txt md rst zip gz csv doc docx xls xlsx py rb java c h go rs ts")
