// The frame that shows a page to click in. The page can run no script, so the listeners and marks are added from here.

import { h } from "../dom.js";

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
 * Builds the frame.
 * @param {(element: number) => void} onSelect Receives the number of an element that the user has selected.
 */
export function pageFrame(onSelect) {
  const frame = h("iframe", { title: "The page. Click a value in it.", className: "picker" });
  frame.setAttribute("sandbox", "allow-same-origin");
  /** @type {HTMLElement | null} */
  let selected = null;
  /** @type {number[]} */
  let picked = [];
  let isPlain = false;

  /**
   * Gives an attribute to just these elements.
   * @param {string} attribute
   * @param {(Element | null | undefined)[]} elements
   */
  function mark(attribute, elements) {
    for (const old of frame.contentDocument?.querySelectorAll(`[${attribute}]`) ?? []) old.removeAttribute(attribute);
    for (const element of elements) element?.setAttribute(attribute, "");
  }

  /** @param {HTMLElement | null} element */
  function select(element) {
    selected = element;
    mark("data-selected", [element]);
    if (element) onSelect(Number(element.dataset.element));
  }

  function applyMarksAndStyles() {
    const page = frame.contentDocument;
    mark("data-picked", picked.map((number) => page?.querySelector(`[data-element="${number}"]`)));
    page?.documentElement.toggleAttribute("data-plain", isPlain);
    // The first sheet is the engine's own, and the last has the marks.
    for (const sheet of [...(page?.styleSheets ?? [])].slice(1, -1)) sheet.disabled = isPlain;
  }

  frame.onload = () => {
    const page = frame.contentDocument;
    if (!page?.body) return;
    const style = page.createElement("style");
    style.textContent = MARK_STYLES;
    page.documentElement.append(style);
    hideOverlays(page);
    page.addEventListener("mouseover", (event) => mark("data-hovered", [elementOf(event)]));
    page.addEventListener("click", (event) => {
      // A folded section must still open.
      if (!elementOf(event)?.closest("summary")) event.preventDefault();
      select(elementOf(event));
    });
    applyMarksAndStyles();
  };

  return {
    element: frame,
    /** Selects the element around the selected one. */
    selectWider: () => select(selected?.parentElement?.closest("[data-element]") ?? selected),
    /**
     * Marks the elements whose values are fields, and selects none.
     * @param {number[]} numbers
     */
    showPicked(numbers) {
      picked = numbers;
      select(null);
      applyMarksAndStyles();
    },
    /** @param {boolean} plain Whether to leave out the page's styles, which may hide what the user wants. */
    setPlain(plain) {
      isPlain = plain;
      applyMarksAndStyles();
    },
  };
}
