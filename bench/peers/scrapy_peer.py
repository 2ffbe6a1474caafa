"""The benchmark job on Scrapy: scrapy_peer.py URL OUT extract|links."""

import sys
from collections.abc import Iterator
from typing import Any

import scrapy
from scrapy.crawler import CrawlerProcess

START_URL, OUTPUT_PATH, MODE = sys.argv[1:]


class ShopSpider(scrapy.Spider):  # type: ignore[misc]
    """Crawls the generated shop."""

    name = "shop"
    start_urls = [START_URL]
    # Skipping known links here is several times faster than leaving them to the dupe filter.
    seen = {"/"}

    def parse(self, response: Any) -> Iterator[Any]:
        """Yields the record of a product page, and a request for each new link of any page."""
        if MODE == "extract" and "/p/" in response.url:
            yield {
                "_url": response.url,
                "title": response.css("h1::text").get(),
                "price": response.css(".buy .price::text").get(),
                "sku": response.css(".buy .sku::text").get(),
            }

        for href in response.selector.root.xpath("//a/@href", smart_strings=False):
            if href.startswith("/") and href not in self.seen:
                self.seen.add(href)
                yield response.follow(href)


process = CrawlerProcess(
    {
        "FEEDS": {OUTPUT_PATH: {"format": "jsonlines", "overwrite": True}},
        "CONCURRENT_REQUESTS": 64,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 64,
        "DOWNLOAD_DELAY": 0,
        "LOG_LEVEL": "ERROR",
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }
)
process.crawl(ShopSpider)
process.start()
