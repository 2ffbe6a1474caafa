"""Uses both versions of Firecrawl's Python client, and LangChain's loader, on a site of three pages."""

import os

from firecrawl import Firecrawl
from langchain_community.document_loaders import FireCrawlLoader

SERVER = os.environ["SERVER"]
SITE = os.environ["SITE"]
PAGES = [f"{SITE}/", f"{SITE}/a", f"{SITE}/b"]

client = Firecrawl(api_key="unused", api_url=SERVER)
document = client.scrape(PAGES[1], formats=["markdown", "html"])
assert "**$12.50**" in document.markdown
assert document.metadata.title == "Pans /a"
assert [link.url for link in client.map(PAGES[0]).links] == PAGES

crawl = client.crawl(PAGES[0], limit=5, poll_interval=0.1)
assert sorted(page.metadata.source_url for page in crawl.data) == PAGES
batch = client.batch_scrape(PAGES[1:], poll_interval=0.1)
assert (batch.status, len(batch.data)) == ("completed", 2)
assert client.get_credit_usage().remaining_credits > 0

assert "Season a new pan" in client.v1.scrape_url(PAGES[1]).markdown
assert client.v1.map_url(PAGES[0]).links == PAGES
assert len(client.v1.crawl_url(PAGES[0], max_depth=1, poll_interval=1).data) == len(PAGES)

for mode, count in [("scrape", 1), ("crawl", len(PAGES))]:
    loaded = FireCrawlLoader(PAGES[0], api_key="unused", api_url=SERVER, mode=mode).load()
    assert ["Season a new pan" in page.page_content for page in loaded] == [True] * count, loaded
