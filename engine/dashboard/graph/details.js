// The panel that describes the selected page. A page's markup is shown only as text, or in a sandboxed frame.

/** @import { Neighbours, Page } from "../types" */
/** @import { Child } from "../dom.js" */
import { engineUrl, errorMessage, poll, sendCommand, session } from "../api.js";
import { badge, button, form, h, labelled, note, setChildren } from "../dom.js";
import { formatCount, formatDuration, formatSize, formatTime, withoutScheme } from "../format.js";
import { fieldList } from "../records.js";

/** A list with more links than this starts closed. */
const MAX_LINKS_IN_OPEN_LIST = 12;

/**
 * Builds a form that asks the engine to crawl a URL, to a depth that the user chooses.
 * @param {string} label The text of the submit button.
 * @param {() => string} getUrl
 * @param {HTMLElement[]} fields These come before the depth.
 */
export function crawlForm(label, getUrl, ...fields) {
  const depth = h("input", {
    type: "number",
    min: "0",
    max: "10",
    value: "0",
    required: true,
    title: "How many links to follow from it",
  });
  const submit = () => sendCommand("crawl", { url: getUrl(), depth: depth.valueAsNumber });
  return form(submit, ...fields, labelled("Depth", depth), h("button", "primary", label));
}

/**
 * Returns the facts about a page's fetch, by their labels.
 * @param {Page} page
 */
function fetchFacts({ entry, depth, url }) {
  if (!entry) return { Depth: depth };

  const attempt = entry.attempts > 1 ? `, on attempt ${entry.attempts}` : "";
  return {
    "Ended at": entry.final_url === url ? null : entry.final_url,
    Took: formatDuration(entry.elapsed_ms) + attempt,
    Body: `${formatSize(entry.bytes)} ${entry.content_type ?? ""}`,
    Fetched: formatTime(entry.fetched_at),
    Depth: depth,
  };
}

/**
 * Creates a section that the user can open and close.
 * @param {string} title
 * @param {boolean} open
 * @param {Child[]} children
 */
function collapsible(title, open, ...children) {
  return h("details", { open }, h("summary", "", title), ...children);
}

/**
 * Returns the sections that show a page's stored body, if it has one.
 * @param {Page} page
 */
function bodySections({ url, source, is_html: isHtml }) {
  if (source === undefined) return [];

  const frame = h("iframe", { title: "The page, with no scripts or images", loading: "lazy" });
  frame.setAttribute("sandbox", "");
  frame.src = engineUrl("preview", { url });

  const playgroundUrl = `#plugins?${new URLSearchParams({ url })}`;
  return [
    isHtml && collapsible("Preview", true, frame),
    collapsible("Source", !isHtml, h("pre", { tabIndex: 0 }, source)),
    h("p", "", h("a", { href: playgroundUrl }, "Try a selector or a script on it")),
    isHtml && h("p", "", h("a", { href: `#learn?${new URLSearchParams({ url })}` }, "Point at the values that you want")),
  ];
}

/**
 * Returns everything that the panel shows about a page, except its links.
 * @param {Page} page
 */
function pageSummary(page) {
  const { state, entry } = page;
  const statusBadge = entry?.status ? badge(state, String(entry.status)) : null;
  const canCrawl = session.canCommand && state !== "fetched" && state !== "redirected";
  const records = page.records ?? [];

  return [
    h("p", "bar", badge(state), statusBadge),
    page.title && h("h3", "", page.title),
    entry?.detail && h("p", "warning", entry.detail),
    canCrawl && crawlForm("Crawl this page", () => page.url),
    fieldList(fetchFacts(page)),
    records.length > 0 && collapsible(`Records (${records.length})`, true, ...records.map(fieldList)),
    ...bodySections(page),
  ];
}

/**
 * Builds the list of a page's inbound or outbound links.
 * @param {string} title
 * @param {Neighbours} neighbours
 * @param {HTMLDetailsElement | undefined} previous The list that this one replaces. It stays open or closed.
 * @param {(url: string) => void} onSelect
 */
function linkList(title, { count, nodes }, previous, onSelect) {
  const items = nodes.map(({ url, state }) => {
    const link = button(withoutScheme(url), () => onSelect(url), "link clip");
    return h("li", "", h("i", `dot ${state}`), link);
  });
  const omitted = count - nodes.length;
  const isOpen = previous ? previous.open : count <= MAX_LINKS_IN_OPEN_LIST;

  return collapsible(
    `${title} (${formatCount(count)})`,
    isOpen,
    h("ul", "scroll", ...items),
    omitted > 0 && note(`And ${formatCount(omitted)} more.`),
  );
}

/**
 * Returns the contents of the panel for a URL. They keep themselves up to date while they are in the page.
 * @param {string} url
 * @param {(url: string | null) => void} onSelect It receives the URL of a clicked link, or null for Close.
 * @param {(page: Page) => void} onLoad It receives the page's details each time that they change.
 */
export function pageDetails(url, onSelect, onLoad) {
  const summary = h("div", "");
  const links = h("div", "");
  /** The state and fetch time that the summary shows. It is empty until the first response. */
  let shownVersion = "";

  /** @param {Page} page */
  function show(page) {
    onLoad(page);

    const [previousIn, previousOut] = links.querySelectorAll("details");
    setChildren(
      links,
      linkList("Links in", page.in, previousIn, onSelect),
      linkList("Links out", page.out, previousOut, onSelect),
    );

    // Links keep arriving during a crawl, and they must not reload the preview.
    const version = `${page.state} ${page.entry?.fetched_at}`;
    if (version === shownVersion) return;
    shownVersion = version;
    setChildren(summary, ...pageSummary(page));
  }

  /** @param {unknown} error */
  function showError(error) {
    if (!shownVersion) setChildren(summary, note(errorMessage(error)));
  }

  poll(summary, "page", () => ({ url }), show, showError);

  const isHttp = /^https?:\/\//.test(url);
  const heading = isHttp ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, url) : url;
  const closeButton = button("Close", () => onSelect(null));
  return [h("div", "bar", h("h2", "grow", heading), closeButton), summary, links];
}
