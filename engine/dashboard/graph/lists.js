// The panel that lists the graph's broken links or its hubs.

import { button, choice, h, note } from "../dom.js";
import { counted, withoutScheme } from "../format.js";
import { go } from "../place.js";
import { pollProblem, usePoll } from "../poll.js";
import { pager } from "../table.js";

/**
 * The lists, by the names that the server knows them by. Those with the same title share a button in the toolbar.
 * @type {Record<string, { title: string, label: string, emptyText: string, direction: string }>}
 */
export const LISTS = {
  broken: { title: "Broken links", label: "Broken", emptyText: "No link is broken.", direction: "in" },
  unchecked: { title: "Broken links", label: "Could not be checked", emptyText: "There are none.", direction: "in" },
  linked: { title: "Hubs", label: "Most links in", emptyText: "No page links to another.", direction: "in" },
  linking: { title: "Hubs", label: "Most links out", emptyText: "No page links to another.", direction: "out" },
};

export const NO_LINKS_TEXT = "This run has kept no links. To keep them, set keep_links = true under [crawl].";

/**
 * Describes the buttons that open and close the panel.
 * @param {string | undefined} openList
 */
export function listButtons(openList) {
  return ["broken", "linked"].map((list) => {
    const isOpen = openList !== undefined && LISTS[openList].title === LISTS[list].title;
    return choice(LISTS[list].title, isOpen, () => go({ list: isOpen ? null : list, page: null }));
  });
}

/** @param {{ list: string, page: string | null, run: number, selectedUrl: string }} properties */
export function LinkList({ list, page, run, selectedUrl }) {
  const { data, error, isLoading } = usePoll("links", { run, list, page });
  const { title, emptyText, direction } = LISTS[list];
  const tabs = Object.entries(LISTS).filter(([, other]) => other.title === title);

  const items = data?.rows.map(({ url, state, links, fault }) => {
    const facts = [data.has_links && `${counted(links, "link")} ${direction}`, fault].filter(Boolean).join(" · ");
    const link = h(
      "div",
      "bar",
      h("i", `dot ${state}`),
      button(withoutScheme(url), () => go({ url }), "link grow"),
    );
    return h("li", { key: url, "aria-current": url === selectedUrl || undefined }, link, note(facts));
  });
  const needsLinks = title === "Hubs" && data && !data.has_links;
  return h(
    "section",
    { class: "lists", "aria-label": title, "aria-busy": isLoading },
    h(
      "div",
      "bar",
      tabs.map(([name, { label }]) => choice(label, name === list, () => go({ list: name, page: null }))),
    ),
    pollProblem(error),
    data && pager(data, (page) => go({ page })),
    data?.total === 0 ? note(needsLinks ? NO_LINKS_TEXT : emptyText) : h("ul", { key: `${list} ${page}` }, items),
  );
}
