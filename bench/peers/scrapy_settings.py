"""What both Scrapy peers set: the same connections as the others, quiet logs, no consoles."""

from bench.peers import CONNECTIONS

SETTINGS = {
    "CONCURRENT_REQUESTS": CONNECTIONS,
    "CONCURRENT_REQUESTS_PER_DOMAIN": CONNECTIONS,
    "DOWNLOAD_DELAY": 0,
    "LOG_LEVEL": "WARNING",
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "COOKIES_ENABLED": False,  # a cookie would make it download the public suffix list
}
