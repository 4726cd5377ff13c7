"""Crawl a site and print each page's title. Usage: python titles.py URL"""

import sys

import crawlctl

with crawlctl.connect_blocking() as client:
    crawl = client.start(sys.argv[1], max_pages=50, delay=0.2)
    print(crawl.wait().diagnosis)
    for page in crawl.pages(outcomes=["fetched"]):
        print(page.url, page.title)
