import pytest

from crawlctl.rules.outcomes import Reason
from crawlctl.rules.traps import trap


def check(target, max_repeats=3, calendar_years=2):
    return trap(
        f"http://h{target}", max_repeats=max_repeats, calendar_years=calendar_years, this_year=2026
    )


@pytest.mark.parametrize(
    "target",
    [
        "/dir/x/x/x/x/",
        "/a/b/a/b/a/b/a/b",
        "/x/y/y/x/z/x/x",
        "/1" * 7,
        "/a" + "/" * 8 + "b",
        "/p?page=1&page=1&page=1&page=1",
        "/in" + "?next=/in" * 4,
        "/in?next=%252525252F",
        "/p?a=1&amp;amp;amp;amp;b=2",
    ],
)
def test_repeats_are_a_trap_unless_the_rule_is_eased(target):
    assert check(target) is Reason.TRAP_REPEATS
    assert check(target, max_repeats=5) is None
    assert check(target, max_repeats=0) is None


@pytest.mark.parametrize(
    "target",
    [
        *("/2031/05", "/events/2029-01/", "/x/2031/5/17.html", "/calendar/2031", "/cal/9999/01"),
        *(
            "/?month=2031-05",
            "/?year=2031",
            "/?y=2031&m=5",
            "/?date=20310501",
            "/?d=05%2F01%2F2031",
        ),
        *("/?cal%5Byear%5D=2031", "/?week=2031-W05"),
        *("/calendar/2001/05/", "/calendar.php?year=1999&month=5", "/events/2001-05/"),
    ],
)
def test_far_dates_are_a_trap_unless_the_rule_is_off(target):
    assert check(target) is Reason.TRAP_CALENDAR
    assert check(target, calendar_years=0) is None


@pytest.mark.parametrize(
    "target",
    [
        *("/", "/x/x/x/", "/tiles/1/1/1/1", "/s/-/-/-/-/shoes", "/a%2525", "/amp/example"),
        *("/?a[]=1&a[]=2&a[]=3&a[]=4", "/?n[]=1&n[]=1&n[]=1&n[]=1", "/?id=1&id=2&id=3&id=4"),
        *("/2028/12", "/calendar/2016/01", "/2003/05/", "/2003/05/my-calendar", "/?m=200305"),
        *("/events/2003/05/launch", "/cars?year=1967", "/medical/2003/05", "/news/2569/05/"),
        *("/product/2031", "/product/2031/05", "/events/2045", "/12/2048/11", "/agenda-2030"),
        *("/?id=2031", "/?id=20310501", "/?sku=2031-05", "/map?x=1&y=2031", "/calendar?id=1999"),
    ],
)
def test_ordinary_urls_pass(target):
    assert check(target) is None
