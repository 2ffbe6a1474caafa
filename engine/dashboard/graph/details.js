// The panel that describes the selected page. A page's markup is shown only as text, or in a sandboxed frame.

/** @import { ComponentChildren } from "../vendor/preact.js" */
/** @import { Neighbours, Page, RunState } from "../types" */
import { engineUrl, errorMessage, isUnreachable } from "../api.js";
import { sendCommand } from "../commands.js";
import { badge, button, form, h, note } from "../dom.js";
import { formatCount, formatDuration, formatSize, formatTime, withoutScheme } from "../format.js";
import { go, linkTo } from "../place.js";
import { usePoll } from "../poll.js";
import { fieldList } from "../records/values.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { NO_LINKS_TEXT } from "./lists.js";

/** A list with more links than this starts closed. */
const MAX_LINKS_IN_OPEN_LIST = 12;
/** How many links are listed at first. Each request for more multiplies that by the factor. */
const LINKS_LISTED = { atFirst: 200, factor: 5 };
/** The words for the states whose names do not say enough. @type {Record<string, string>} */
const STATE_TEXTS = {
  unvisited: "not visited",
  unchecked: "could not be checked",
  disallowed: "disallowed by robots.txt",
};

/**
 * Describes a form that asks the engine to crawl a URL to some depth, and then selects it. If the run that is shown
 * cannot take another page, it describes a note that says so.
 * @param {RunState} state
 * @param {string | null} url With null, the form has a field for the URL.
 */
export function crawlForm({ run, latest_run }, url) {
  if (run !== latest_run) {
    const link = button(`run ${latest_run}`, () => go({ run: null }), "link");
    return note("Pages can be added only to the latest run, ", link, ".");
  }

  /** @param {FormData} fields */
  async function submit(fields) {
    const wanted = url ?? String(fields.get("url")).trim();
    const error = await sendCommand("crawl", { run }, { url: wanted, depth: Number(fields.get("depth")) });
    if (!error) go({ url: wanted });
  }

  const urlInput = h("input", {
    name: "url",
    placeholder: "https://…",
    "aria-label": "A URL to crawl",
    required: true,
  });
  const title = "How many links to follow from it";
  const depth = h("input", {
    name: "depth",
    type: "number",
    min: 0,
    max: 10,
    defaultValue: "0",
    required: true,
    title,
  });
  const submitButton = h("button", "primary", url ? "Crawl this page" : "Crawl");
  return form(submit, !url && urlInput, h("label", "", "Depth", depth), submitButton);
}

/**
 * Returns the facts about a page's fetch, by their labels.
 * @param {Page} page
 */
function fetchFacts({ entry, depth, url, state }) {
  const Depth = depth ?? "No link from the start leads here";
  if (!entry || state === "disallowed") return { Depth };

  const attempt = entry.attempts > 1 ? `, on attempt ${entry.attempts}` : "";
  return {
    "Ended at": entry.final_url === url || state === "redirected" ? null : entry.final_url,
    Took: formatDuration(entry.elapsed_ms) + attempt,
    Body: `${formatSize(entry.bytes)} ${entry.content_type ?? ""}`,
    Fetched: formatTime(entry.fetched_at),
    Depth,
  };
}

/**
 * A section that the user can open and close. An update does not change that.
 * @param {{ title: string, startsOpen: boolean, children?: ComponentChildren }} properties
 */
function Collapsible({ title, startsOpen, children }) {
  return h("details", { open: useRef(startsOpen).current }, h("summary", "", title), children);
}

/**
 * Describes the sections that show a page's stored body, if it has one.
 * @param {Page} page
 * @param {number} run
 */
function bodySections({ url, source, is_html: isHtml }, run) {
  if (source === undefined) return null;

  const src = engineUrl("preview", { run, url });
  // A frame whose address changed would add an entry to the browser's history, so each address gets a new frame.
  const frame = h("iframe", {
    key: src,
    title: "The page, with no scripts or images",
    sandbox: "",
    loading: "lazy",
    src,
  });
  return [
    isHtml && h(Collapsible, { title: "Preview", startsOpen: true }, frame),
    h(Collapsible, { title: "Source", startsOpen: !isHtml }, h("pre", { tabIndex: 0 }, source)),
    h("p", "", h("a", { href: linkTo("plugins", { url }) }, "Try a selector or a script on it")),
    isHtml && h("p", "", h("a", { href: linkTo("learn", { url }) }, "Point at the values that you want")),
  ];
}

/** @param {string} url */
function selectButton(url) {
  return button(withoutScheme(url), () => go({ url }), "link clip");
}

/**
 * Describes a list of a page's neighbours.
 * @param {string} title
 * @param {Neighbours} neighbours
 * @param {() => void} listMore
 */
function linkList(title, { count, nodes }, listMore) {
  const items = nodes.map(({ url, state }) => h("li", { key: url }, h("i", `dot ${state}`), selectButton(url)));
  const omitted = count - nodes.length;
  return h(
    Collapsible,
    { title: `${title} (${formatCount(count)})`, startsOpen: count <= MAX_LINKS_IN_OPEN_LIST },
    h("ul", "scroll", items),
    omitted > 0 && note(`And ${formatCount(omitted)} more. `, button("List more", listMore, "link")),
  );
}

/**
 * Describes the links to and from a page, or says that the run has kept none.
 * @param {Page} page
 * @param {() => void} listMore
 */
function linkSections(page, listMore) {
  const redirects = page.redirects_in.count > 0 && linkList("Redirects to it", page.redirects_in, listMore);
  if (!page.has_links) {
    return [
      redirects,
      page.found_on && h("div", "", "First found on", selectButton(page.found_on)),
      note(NO_LINKS_TEXT),
    ];
  }
  const linksOut = page.state === "fetched" && linkList("Links out", page.out, listMore);
  return [redirects, linkList("Links in", page.in, listMore), linksOut];
}

/**
 * Describes what the run knows of a page, apart from its body and its links.
 * @param {Page} page
 * @param {RunState | null} crawlable The run, if the user may ask for pages.
 */
function pageSummary(page, crawlable) {
  const { state, entry, records = [], record_count: recordCount = 0 } = page;
  const isOffered = state !== "fetched" && state !== "redirected" && state !== "disallowed";
  const omitted = recordCount > records.length && note(`And ${formatCount(recordCount - records.length)} more.`);
  const recordsTitle = `Records (${formatCount(recordCount)})`;
  return [
    h("p", "bar", badge(state, STATE_TEXTS[state]), entry?.status ? badge(state, String(entry.status)) : null),
    page.title && h("h3", "", page.title),
    entry?.detail && h("p", "warning", entry.detail),
    page.redirects_to && h("div", "", "It redirects to", selectButton(page.redirects_to)),
    crawlable && isOffered && crawlForm(crawlable, page.url),
    fieldList(fetchFacts(page)),
    recordCount > 0 && h(Collapsible, { title: recordsTitle, startsOpen: true }, records.map(fieldList), omitted),
  ];
}

/**
 * The panel for one URL.
 * @param {object} properties
 * @param {string} properties.url
 * @param {RunState} properties.state
 * @param {boolean} properties.canCommand
 * @param {(page: Page) => void} properties.onLoad It receives the page's details each time that they change.
 */
export function PageDetails({ url, state, canCommand, onLoad }) {
  const [links, setLinks] = useState(LINKS_LISTED.atFirst);
  const { data, error } = usePoll("page", { run: state.run, url, links });
  useLayoutEffect(() => {
    if (data) onLoad(data);
  }, [data]);
  // The control that selected this page may have gone, and the keyboard's focus with it.
  const panel = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    if (document.activeElement === document.body) panel.current?.focus({ preventScroll: true });
  }, []);
  // On a narrow screen the panel covers the lower half, so the list or the graph is moved into the upper half.
  useLayoutEffect(() => {
    if (panel.current && getComputedStyle(panel.current).position === "fixed") {
      (document.querySelector(".lists") ?? document.querySelector(".stage"))?.scrollIntoView();
    }
  }, [url]);

  const page = error && !isUnreachable(error) ? null : data;
  const shownUrl = page?.url ?? url;
  const isHttp = /^https?:\/\//.test(shownUrl);
  const heading = isHttp ? h("a", { href: shownUrl, target: "_blank", rel: "noreferrer" }, shownUrl) : shownUrl;
  const listMore = () => setLinks(links * LINKS_LISTED.factor);
  return h(
    "aside",
    { ref: panel, "aria-label": "The selected page", tabIndex: -1 },
    h(
      "div",
      "bar",
      h("h2", "grow", heading),
      button("Close", () => go({ url: null })),
    ),
    page
      ? [pageSummary(page, canCommand ? state : null), bodySections(page, state.run), linkSections(page, listMore)]
      : Boolean(error) && note(errorMessage(error)),
  );
}
