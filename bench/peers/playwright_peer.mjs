// The rendering job on Crawlee: node playwright_peer.mjs BROWSER
// It reads its URLs from the file `seeds`, and writes its records to out.jsonl.

import { readFileSync, writeFileSync } from "node:fs";
import { Configuration, log, PlaywrightCrawler } from "@crawlee/playwright";

const TABS = 4;

const browserPath = process.argv[2];
const lines = [];

/** Waits for the page's script to add its heading, and records that heading. */
async function requestHandler({ page }) {
  const title = await page.locator("h1").textContent();
  lines.push(JSON.stringify({ title }));
}

log.setLevel(log.LEVELS.ERROR);
const options = {
  minConcurrency: TABS,
  maxConcurrency: TABS,
  useSessionPool: false,
  persistCookiesPerSession: false,
  browserPoolOptions: { useFingerprints: false },
  launchContext: { launchOptions: { executablePath: browserPath, args: ["--disable-gpu"] } },
  requestHandler,
};
const crawler = new PlaywrightCrawler(options, new Configuration({ persistStorage: false }));

const seeds = readFileSync("seeds", "utf8").trim().split("\n");
await crawler.run(seeds);
writeFileSync("out.jsonl", lines.join("\n"));
