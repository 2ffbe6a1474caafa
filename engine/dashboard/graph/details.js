// The panel for the node that is selected.

/** @import { Neighbours, Page } from "../types" */
import { address, command, explain, follow, session } from "../api.js";
import { badge, button, fill, form, h, labelled, note } from "../dom.js";
import { clock, count, duration, size } from "../format.js";
import { fieldList } from "../records.js";

/** A form that asks for a page. @param {string} label @param {() => string} url @param {HTMLElement[]} fields */
export function demandForm(label, url, ...fields) {
  const depth = h("input", { type: "number", min: "0", max: "10", value: "0", required: true, title: "How many links to follow from it" });
  const submit = () => command("crawl", { url: url(), depth: depth.valueAsNumber });
  return form(submit, ...fields, labelled("Depth", depth), h("button", "primary", label));
}

/** @param {Page} page */
function facts({ entry, depth, url }) {
  if (!entry) return { Depth: depth };
  return {
    "Ended at": entry.final_url === url ? null : entry.final_url,
    Took: duration(entry.elapsed_ms) + (entry.attempts > 1 ? `, on attempt ${entry.attempts}` : ""),
    Body: `${size(entry.bytes)} ${entry.content_type ?? ""}`,
    Fetched: clock(entry.fetched_at),
    Depth: depth,
  };
}

/** @param {string} title @param {boolean} open @param {HTMLElement[]} children */
const section = (title, open, ...children) => h("details", { open }, h("summary", "", title), ...children);

/** @param {Page} page */
function contents({ url, source, is_html }) {
  if (source === undefined) return [];
  const frame = h("iframe", { title: "The page, with no scripts or images", loading: "lazy" });
  frame.setAttribute("sandbox", "");
  frame.src = address("/preview", { url });
  const tryIt = h("p", "", h("a", { href: `#plugins?${new URLSearchParams({ url })}` }, "Try a selector or a script on it"));
  return [is_html && section("Preview", true, frame), section("Source", !is_html, h("pre", { tabIndex: 0 }, source)), tryIt];
}

/**
 * @param {string} url
 * @param {(url: string | null) => void} select
 * @param {(page: Page) => void} onLoad
 */
export function details(url, select, onLoad) {
  const [about, links] = [h("div", ""), h("div", "")];
  /** @param {string} title @param {Neighbours} neighbours @param {number} at */
  function linkList(title, { count: total, nodes }, at) {
    const rows = nodes.map((node) => h("li", "", h("i", `dot ${node.state}`), button(node.url.replace(/^https?:\/\//, ""), () => select(node.url), "link clip")));
    const rest = total > nodes.length ? [note(`And ${count(total - nodes.length)} more.`)] : [];
    return section(`${title} (${count(total)})`, links.querySelectorAll("details")[at]?.open ?? total <= 12, h("ul", "scroll", ...rows), ...rest);
  }
  let shown = "";
  /** @param {Page} page */
  function show(page) {
    onLoad(page);
    fill(links, linkList("Links in", page.in, 0), linkList("Links out", page.out, 1));
    // Links keep arriving, and must not reload the preview.
    if (shown === `${page.state} ${page.entry?.fetched_at}`) return;
    shown = `${page.state} ${page.entry?.fetched_at}`;
    const canCrawl = session.canCommand && !["fetched", "redirected"].includes(page.state);
    fill(
      about,
      h("p", "bar", badge(page.state), page.entry?.status ? badge(page.state, `${page.entry.status}`) : null),
      page.title && h("h3", "", page.title),
      page.entry?.detail && h("p", "warning", page.entry.detail),
      canCrawl && demandForm("Crawl this page", () => page.url),
      fieldList(facts(page)),
      !!page.records?.length && section(`Records (${page.records.length})`, true, ...page.records.map(fieldList)),
      ...contents(page),
    );
  }
  follow(about, "page", () => ({ url }), show, (error) => shown || fill(about, note(explain(error))));
  const name = /^https?:\/\//.test(url) ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, url) : url;
  return [h("div", "bar", h("h2", "grow", name), button("Close", () => select(null))), about, links];
}
