"""A site behind a login form with a CSRF token, whose sessions a test can end."""

import secrets
import threading
from urllib.parse import parse_qs, quote

from tests.support.site import Reply, html

USER, PASSWORD = "ann", "p@ss wörd&=1"
FIELDS = [f"user={USER}", f"password={PASSWORD}"]

FORM = """<form action=/search><input name=q></form>
<form method=post action="{action}"><input type=hidden name=token value="{token}">
<input name=user><input type=password name=password><button name=go value=1>Go</button></form>"""

STUBS = {
    "meta": "<meta content='0; URL={}' http-equiv=Refresh>",
    "script": "<script>window.location.href = '{}'</script>",
}


class Members:
    """`/` links to `pages` private ones. `answer` is how a stranger is turned away from those."""

    def __init__(self, site, pages=20, answer="redirect", login="/gate"):
        self.site = site
        self.login = site.url(login)
        self.paths = [f"/p{number}" for number in range(pages)]
        self.links = list(self.paths)
        self.password = PASSWORD
        self.public = set()
        self.closed = set()  # even to members
        self.expire_after = set()  # so many pages
        self.tries = []  # whether each submission was right
        self.served = []  # to members
        self.sessions = set()
        self.action = ""
        self.refusal = None  # the answer to a wrong password, if not the form again
        self._answer = answer
        self._login_path = login
        self._lock = threading.Lock()
        site.robots("")
        site.fallback(self.reply)

    @property
    def options(self):
        return {"login": self.login, "login_field": FIELDS}

    def new_session(self):
        self.sessions.add(session := secrets.token_hex(8))
        return session

    def cookie_file(self, path):
        path.write_text(f"{self.site.host}\tFALSE\t/\tFALSE\t0\tsid\t{self.new_session()}\n")
        return path

    def reply(self, hit):
        cookies = dict(pair.split("=") for pair in (hit.header("cookie") or "=").split("; "))
        with self._lock:
            if hit.path == self._login_path:
                return self._submit(hit, cookies) if hit.method == "POST" else self._form()
            is_member = cookies.get("sid") in self.sessions
            if hit.path in self.closed or not (is_member or hit.path in self.public):
                return self._turn_away(hit, is_member)
            if hit.path != "/welcome":
                self.served.append(hit.path)
            if len(self.served) in self.expire_after:
                self.expire_after.remove(len(self.served))
                self.sessions.clear()
            return Reply(body=html(self.links if hit.path == "/" else [], hit.path))

    def _form(self, status=200):
        token = secrets.token_hex(8)
        body = FORM.format(token=token, action=self.action)
        return Reply(status, body, {"Set-Cookie": f"token={token}; Path=/"})

    def _submit(self, hit, cookies):
        sent = {name: value for name, (value,) in parse_qs(hit.body.decode()).items()}
        right = {"token": cookies.get("token"), "user": USER, "password": self.password, "go": "1"}
        self.tries.append(sent == right)
        if sent != right:
            return self.refusal or self._form()
        cookie = f"sid={self.new_session()}; Path=/"
        return Reply(303, headers={"Location": "/welcome", "Set-Cookie": cookie})

    def _turn_away(self, hit, is_member):
        """Like PHP, it gives a stranger a session, which must not replace a good one."""
        headers = {} if is_member else {"Set-Cookie": "sid=stranger; Path=/"}
        if self._answer == "redirect":
            location = f"{self._login_path}?next={quote(hit.target)}"
            return Reply(302, headers=headers | {"Location": location})
        if self._answer == "home":
            if hit.path == "/":
                return Reply(200, html([], "Hello, stranger"), headers)
            return Reply(302, headers=headers | {"Location": "/"})
        if self._answer in ("meta", "script"):
            return Reply(200, STUBS[self._answer].format(self._login_path), headers)
        if self._answer == "link":
            return Reply(200, html(["/?do=login"], "Hello, stranger"), headers)
        if self._answer == "notice":
            return Reply(200, "<p class=guest>Members only", headers)
        body = FORM.format(token="", action=self._login_path) if self._answer == "form" else "No"
        return Reply(200 if self._answer == "form" else self._answer, body, headers)
