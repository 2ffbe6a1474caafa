// The Graph view: the canvas, with its controls, its lists and the panel of the selected page.

/** @import { Page, ViewProperties } from "../types" */
import { button, h } from "../dom.js";
import { counted } from "../format.js";
import { go } from "../place.js";
import { poll } from "../poll.js";
import { useLayoutEffect, useMemo, useRef, useState } from "../vendor/hooks.js";
import { crawlForm, PageDetails } from "./details.js";
import { LinkList, listButtons, LISTS } from "./lists.js";
import { COLOR_SCHEMES, Scene } from "./scene.js";
import { displayMenu, finder, findNodes, readDisplay } from "./tools.js";

const BUTTON_ZOOM_FACTOR = 1.5;

/**
 * The canvas, with the buttons that zoom it.
 * @param {{ scene: Scene }} properties
 */
function Stage({ scene: { canvas, colorProbe } }) {
  const box = useRef(/** @type {HTMLDivElement | null} */ (null));
  useLayoutEffect(() => {
    box.current?.prepend(canvas.element, colorProbe);
    const redraw = () => canvas.redraw();
    addEventListener("themechange", redraw);
    return () => removeEventListener("themechange", redraw);
  }, []);

  /** @type {[text: string, title: string, onClick: () => void][]} */
  const zooms = [
    ["+", "Zoom in", () => canvas.zoom(BUTTON_ZOOM_FACTOR)],
    ["−", "Zoom out", () => canvas.zoom(1 / BUTTON_ZOOM_FACTOR)],
    ["Fit", "Fit it all in", () => canvas.fit()],
  ];
  const buttons = zooms.map(([text, title, onClick]) => h("button", { "aria-label": title, title, onClick }, text));
  return h("div", "stage", h("div", { ref: box, class: "surface" }), h("div", "lenses", buttons));
}

/**
 * @param {Scene} scene
 * @param {string} color
 */
function legend({ graph }, color) {
  const labels = Object.entries(COLOR_SCHEMES[color].legend);
  const entries = labels.map(([color, label]) => h("span", "", h("i", `dot ${color}`), label));
  const caption = `${counted(graph.nodes.length, "node")}, sized by ${graph.isCollapsed ? "pages" : "links in"}`;
  return h("div", "legend", entries, h("span", "", caption));
}

/**
 * Keeps a scene's graph up to date, and returns the server's notice about it. The result is new after each change.
 * @param {Scene} scene
 * @param {number} run
 * @param {string} filter The server sends only the URLs that have these words.
 */
function useGraph(scene, run, filter) {
  const [loaded, setLoaded] = useState(/** @type {{ notice?: string } | null} */ (null));
  useLayoutEffect(() => scene.canvas.fit(), [filter]);
  useLayoutEffect(() => {
    // While this is empty, the server sends the whole graph.
    let mark = "";
    return poll(
      "graph",
      () => ({ run, mark, q: filter }),
      (response) => {
        mark = response.mark;
        if (response.is_update && response.nodes.length === 0) return;
        scene.update(response);
        setLoaded({ notice: response.notice });
      },
    );
  }, [run, filter]);
  return loaded;
}

/** @param {ViewProperties} properties */
export function GraphView({ parameters, state, canCommand }) {
  const selectedUrl = parameters.get("url") ?? "";
  const filter = parameters.get("q") ?? "";
  const list = Object.keys(LISTS).find((name) => name === parameters.get("list"));
  const display = readDisplay(parameters);
  const [searchText, setSearchText] = useState("");
  const [loadedPage, setLoadedPage] = useState(/** @type {{ url: string, page: Page } | null} */ (null));
  /** The camera stays where it is for a node that was clicked. */
  const clickedUrl = useRef("");

  /**
   * Shows the pages inside a collapsed node. Any other URL is selected.
   * @param {string | null} url
   */
  function open(url) {
    setSearchText("");
    go(url && scene.graph.isCollapsed ? { q: url } : { url });
  }

  /** @type {Scene} */
  const scene = useMemo(() => {
    return new Scene(display, (node) => {
      clickedUrl.current = node?.url ?? "";
      open(node?.url ?? null);
    });
  }, []);
  const loaded = useGraph(scene, state.run, filter);
  const matches = useMemo(() => findNodes(scene.graph, searchText), [searchText, loaded]);
  const page = loadedPage?.url === selectedUrl ? loadedPage.page : null;
  const nodeUrl = page?.url ?? selectedUrl;

  useLayoutEffect(() => scene.setDisplay(display), Object.values(display));
  useLayoutEffect(() => {
    const neighbours = page ? [...page.in.nodes, ...page.out.nodes, ...page.redirects_in.nodes] : [];
    scene.highlight(
      nodeUrl,
      (nodeUrl ? neighbours : matches).map((node) => node.url),
    );
  }, [nodeUrl, page, matches]);
  useLayoutEffect(() => {
    if (nodeUrl !== clickedUrl.current) scene.centreOn(nodeUrl);
    clickedUrl.current = "";
    // The panel that had the keyboard's focus may have closed.
    if (!nodeUrl && loaded && document.activeElement === document.body)
      scene.canvas.element.focus({ preventScroll: true });
  }, [nodeUrl]);

  /** @param {string} q */
  function onFilter(q) {
    setSearchText("");
    go({ q });
  }

  const toolbar = h(
    "div",
    "bar tools",
    finder({ text: searchText, matches, graph: scene.graph, onInput: setSearchText, onOpen: open, onFilter }),
    listButtons(list),
    displayMenu(display),
    h("span", "grow"),
    canCommand && crawlForm(state, null),
  );
  const showAll = filter && button("Show all", () => onFilter(""), "link");
  const notice = h("div", { class: "notice", role: "status" }, loaded?.notice, showAll);
  const onLoad = (/** @type {Page} */ page) => setLoadedPage({ url: selectedUrl, page });
  return h(
    "div",
    { class: "graph", onKeyDown: (event) => event.key === "Escape" && go({ url: null }) },
    toolbar,
    list && h(LinkList, { list, page: parameters.get("page"), run: state.run, selectedUrl }),
    h("div", "picture", notice, h(Stage, { scene }), loaded && legend(scene, display.color)),
    selectedUrl && h(PageDetails, { key: selectedUrl, url: selectedUrl, state, canCommand, onLoad }),
  );
}
