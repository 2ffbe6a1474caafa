// The rendering job on Crawlee: node playwright_peer.mjs BROWSER
import { readFileSync, writeFileSync } from 'node:fs';
import { Configuration, log, PlaywrightCrawler } from '@crawlee/playwright';

const records = [];
log.setLevel(log.LEVELS.ERROR);

const crawler = new PlaywrightCrawler({
  minConcurrency: 4,
  maxConcurrency: 4,
  useSessionPool: false,
  persistCookiesPerSession: false,
  browserPoolOptions: { useFingerprints: false },
  launchContext: { launchOptions: { executablePath: process.argv[2], args: ['--disable-gpu'] } },
  async requestHandler({ page }) {
    records.push(JSON.stringify({ title: await page.locator('h1').textContent() }));
  },
}, new Configuration({ persistStorage: false }));

await crawler.run(readFileSync('seeds', 'utf8').trim().split('\n'));
writeFileSync('out.jsonl', records.join('\n'));
