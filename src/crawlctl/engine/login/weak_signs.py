"""Whether an invitation or a redirect is worth a probe, by what the site has shown its members.

A public page still opens once the login has ended, but as strangers see it, and a private one may
just redirect to the home page. These are then the only signs.
"""

from collections import Counter, deque
from collections.abc import Callable

from crawlctl.engine.login.signs import Sign

MAX_REMEMBERED = 100
# A false alarm costs two requests. Each sign may raise so many, and one more for each ten pages.
FALSE_ALARMS = 3


class WeakSigns:
    def __init__(self) -> None:
        # The crawl's first page, which had no invitation. Empty if it had one, and None until then.
        self.clean_page: str | None = None
        self._clean: deque[str] = deque(maxlen=MAX_REMEMBERED)
        self._pages = 0
        self._false_alarms: Counter[Sign] = Counter()

    @property
    def heeds_invitations(self) -> bool:
        return bool(self.clean_page) and self._may_raise_alarm(Sign.INVITATION)

    @property
    def heeds_redirects(self) -> bool:
        """Not before there is a page to probe with."""
        return self.clean_page is not None and self._may_raise_alarm(Sign.REDIRECT)

    def had_no_invitation(self, url: str) -> bool:
        return url == self.clean_page or url in self._clean

    def count_page(self) -> None:
        self._pages += 1

    def note_good(self, url: str, invites: Callable[[], bool]) -> None:
        """A page that showed no sign. If invitations are heeded, it has been searched already."""
        if self.clean_page is None:
            self.clean_page = "" if invites() else url
        elif self.heeds_invitations:
            self._clean.append(url)

    def note_false_alarm(self, sign: Sign) -> None:
        self._false_alarms[sign] += 1

    def _may_raise_alarm(self, sign: Sign) -> bool:
        return self._false_alarms[sign] < FALSE_ALARMS + self._pages // 10
