// Uses Firecrawl's JavaScript client on a site of three pages.

import assert from "node:assert/strict";
import Firecrawl from "firecrawl";

const pages = ["/", "/a", "/b"].map((path) => process.env.SITE + path);
const client = new Firecrawl({ apiKey: "unused", apiUrl: process.env.SERVER });

const document = await client.scrape(pages[1], { formats: ["markdown", "links"] });
assert.match(document.markdown, /Season a new pan/);
assert.deepEqual((await client.map(pages[0])).links.map((link) => link.url), pages);

const crawl = await client.crawl(pages[0], { limit: 5, pollInterval: 1 });
assert.deepEqual(crawl.data.map((page) => page.metadata.sourceURL).sort(), pages);
const batch = await client.batchScrape(pages.slice(1), { pollInterval: 1 });
assert.deepEqual([batch.status, batch.data.length], ["completed", 2]);

await assert.rejects(client.scrape(pages[1], { formats: ["summary"] }), /summary/);
