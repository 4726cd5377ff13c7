import pytest

from crawlctl.reading.challenge import challenge_vendor


@pytest.mark.parametrize(
    ("status", "headers", "body", "vendor"),
    [
        (403, [("cf-mitigated", "challenge")], "", "Cloudflare"),
        (503, [], "<title>Just a moment...</title><script>window._cf_chl_opt={}", "Cloudflare"),
        (202, [("x-amzn-waf-action", "challenge")], "", "AWS WAF"),
        (403, [], '<script src="https://ct.captcha-delivery.com/c.js"></script>', "DataDome"),
        (200, [], '<script>x.open("POST", "/_sec/verify?provider=interstitial")', "Akamai"),
        (403, [], '<div id="px-captcha"></div>', "PerimeterX"),
        (200, [], '<iframe src="/_Incapsula_Resource?CWUDNSAI=1"></iframe>', "Imperva"),
        (200, [], '<script id="anubis_challenge" type="application/json">{}</script>', "Anubis"),
    ],
)
def test_a_bot_check_is_named(status, headers, body, vendor):
    assert challenge_vendor(status, headers, body.encode()) == vendor


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (200, "<title>Just a moment...</title><p>Cloudflare sets window._cf_chl_opt there."),
        (200, '<pre><script id="anubis_challenge"></script></pre>'),
        (200, "<script>if (window._cf_chl_opt) wait()</script><p>" + "An article. " * 300),
        (200, '<script src="/cdn-cgi/challenge-platform/scripts/jsd/main.js"></script>'),
        (200, '<script src="/_Incapsula_Resource?SWJIYLWA=1"></script>'),
        (200, '<form><div id="px-captcha"></div></form>'),
        (200, "if (a<b && window._cf_chl_opt) wait()"),
        (403, "<h1>Forbidden</h1>"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_page_that_mentions_a_vendor_or_carries_its_sensor_is_no_challenge(status, body):
    assert challenge_vendor(status, [("server", "cloudflare")], body.encode()) is None
