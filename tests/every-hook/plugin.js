// A plugin for the tests that has every hook. Each language has the same plugin, and one crawl tests them all.
/* global fromBase64, hmacSha256, parseDate, parseNumber, parsePrice, sha256, toBase64, toHex */

// Starts with a POST to the URL in the config.
export function start(out, config) {
  out.follow(config.url, { body: "é", headers: { "X-Own": "own" } });
}

// Signs the URL with the key "Jefe", and reports what it has seen of the request.
export function prepare({ url, method, body, headers, now }) {
  const seen = `${method} ${headers["x-own"] ?? "-"} ${toBase64(sha256(body))} ${now.slice(0, 2)}`;
  return { "X-Signed": toHex(hmacSha256(fromBase64("SmVmZQ"), url)), "X-Seen": seen };
}

export function judge(page) {
  return { wait: "retry", "soft 404": "reject" }[page.textOf("title")];
}

export function filterLink(link) {
  if (link.rel === "old") return `${link.from}new-${link.depth}`;
  return link.text !== "Sold out";
}

// On the first page, it submits any form with the row's `q`, calls a built-in and asks for a page that is not there.
export function extract(page, out) {
  if (page.depth > 0) return;
  for (const form of page.select("form")) {
    const query = page.input?.q ?? "no row";
    out.submit(form, { q: query, n: 2, used: true, in: ["a", "b"] }, { headers: { "X-Own": "form" } });
  }
  out.follow("/lost", { context: { rank: 7 } });
  out.emit("built", page.extract("builtin:select", { fields: { heading: "title" } })[0]);
}

// Does what a record's title says. A title in quotes is given to the engine's readers.
export function transform(record) {
  const { title } = record;
  if (title === "drop") return null;
  if (title === "twice") return [record, record];
  if (title === "throw") throw new Error("thrown on purpose");
  if (!title.startsWith('"')) return record;

  const values = { price: parsePrice(title), number: parseNumber(title, "de"), date: parseDate(title, "en-US") };
  return { ...record, title: "read", was: title, ...values };
}

export function failed({ error, status, context }, out) {
  out.emit("lost", { error, status, context });
}
