// The frame that shows a page to click in. The page can run no script, so the listeners and marks are added from here.

import { h } from "../dom.js";
import { useLayoutEffect, useRef } from "../vendor/hooks.js";

const MARK_STYLES = `
  html, body { overflow: auto !important; visibility: visible !important; opacity: 1 !important; }
  * { cursor: crosshair !important; }
  html:not([data-plain]) [data-overlay][data-element] { display: none !important; }
  html[data-plain] body [data-element][style] {
    display: revert !important; visibility: visible !important; opacity: 1 !important; position: static !important;
  }
  html[data-plain] body [data-element][hidden] { display: block !important; }
  [data-picked] { outline: 2px solid #1a8a4a !important; outline-offset: -1px; }
  [data-hovered], [data-selected] { outline: 2px dashed #2f62d9 !important; outline-offset: -1px; }
  [data-selected] { outline-style: solid !important; }`;

/**
 * Returns the page's element that an event has happened in, if there is one.
 * @param {Event} event
 */
function elementOf(event) {
  return /** @type {HTMLElement | null} */ (/** @type {Element} */ (event.target).closest?.("[data-element]") ?? null);
}

/**
 * Hides the banners and dialogs that cover a page, since no script is there to close them.
 * @param {Document} page
 */
function hideOverlays(page) {
  const pageText = page.body.textContent?.length ?? 0;
  const elements = /** @type {HTMLElement[]} */ ([...page.querySelectorAll("body [data-element]")]);
  const overlays = elements.filter((element) => {
    const holdsMostText = 2 * (element.textContent?.length ?? 0) > pageText;
    return page.defaultView?.getComputedStyle(element).position === "fixed" && !holdsMostText;
  });
  for (const overlay of overlays) overlay.setAttribute("data-overlay", "");
}

/**
 * Gives an attribute to just these elements of a page.
 * @param {Document} page
 * @param {string} attribute
 * @param {(Element | null)[]} elements
 */
function mark(page, attribute, elements) {
  for (const old of page.querySelectorAll(`[${attribute}]`)) old.removeAttribute(attribute);
  for (const element of elements) element?.setAttribute(attribute, "");
}

/**
 * The frame.
 * @param {object} properties
 * @param {string} properties.src
 * @param {HTMLElement | null} properties.selected The element that the user has clicked.
 * @param {number[]} properties.picked The numbers of the elements whose values are fields.
 * @param {boolean} properties.isPlain Whether to leave out the page's styles, which may hide what the user wants.
 * @param {(element: HTMLElement | null) => void} properties.onSelect
 */
export function PageFrame({ src, selected, picked, isPlain, onSelect }) {
  const frame = useRef(/** @type {HTMLIFrameElement | null} */ (null));

  function applyMarksAndStyles() {
    const page = frame.current?.contentDocument;
    if (!page?.body) return;
    mark(page, "data-selected", [selected]);
    mark(
      page,
      "data-picked",
      picked.map((number) => page.querySelector(`[data-element="${number}"]`)),
    );
    page.documentElement.toggleAttribute("data-plain", isPlain);
    // The first sheet is the engine's own, and the last has the marks.
    for (const sheet of [...page.styleSheets].slice(1, -1)) sheet.disabled = isPlain;
  }

  function onLoad() {
    const page = frame.current?.contentDocument;
    if (!page?.body) return;
    const style = page.createElement("style");
    style.textContent = MARK_STYLES;
    page.documentElement.append(style);
    hideOverlays(page);
    page.addEventListener("mouseover", (event) => mark(page, "data-hovered", [elementOf(event)]));
    page.addEventListener("click", (event) => {
      // A folded section must still open.
      if (!elementOf(event)?.closest("summary")) event.preventDefault();
      onSelect(elementOf(event));
    });
    applyMarksAndStyles();
  }

  useLayoutEffect(applyMarksAndStyles);
  const title = "The page. Click a value in it.";
  return h("iframe", { key: src, ref: frame, title, class: "picker", sandbox: "allow-same-origin", src, onLoad });
}
