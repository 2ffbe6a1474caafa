// Functions that build elements. A string always becomes a text node: nothing in the dashboard parses markup.

import { withoutScheme } from "./format.js";

/**
 * A child of an element. Falsy children are skipped, so `condition && element` makes a child optional.
 * @typedef {Node | string | false | null | undefined} Child
 */

const FOCUSABLE_SELECTOR = "a, button, input, select, summary, [tabindex]";
const TOAST_DURATION_MS = 5000;

let toastTimer = 0;

/** @param {Child[]} children */
function withoutEmpty(children) {
  return /** @type {(Node | string)[]} */ (children.filter(Boolean));
}

/**
 * Creates an HTML element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<Omit<HTMLElementTagNameMap[Tag], "innerHTML" | "outerHTML">>} properties
 *   The element's properties, or only its class name.
 * @param {Child[]} children
 */
export function h(tag, properties, ...children) {
  const element = document.createElement(tag);
  if (typeof properties === "string") {
    element.className = properties;
  } else {
    Object.assign(element, properties);
  }
  element.append(...withoutEmpty(children));
  return element;
}

/**
 * Returns an element of index.html.
 * @param {string} id
 */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Element} parent */
function focusableElements(parent) {
  return /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(FOCUSABLE_SELECTOR)]);
}

/**
 * Replaces the children of `parent`. The keyboard focus and the scroll offsets pass to the new elements that are in the
 * same positions, so that an update does not disturb the user.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function setChildren(parent, ...children) {
  const focusIndex = focusableElements(parent).findIndex((element) => element === document.activeElement);
  const offsets = [...parent.querySelectorAll(".scroll")].map((box) => ({ left: box.scrollLeft, top: box.scrollTop }));

  parent.replaceChildren(...withoutEmpty(children));

  for (const [index, box] of parent.querySelectorAll(".scroll").entries()) {
    const offset = offsets[index];
    if (offset) box.scrollTo(offset.left, offset.top);
  }
  focusableElements(parent)[focusIndex]?.focus({ preventScroll: true });
}

/**
 * Creates a button that does not submit a form.
 * @param {string} label
 * @param {() => void} onclick
 */
export function button(label, onclick, className = "") {
  return h("button", { type: "button", className, onclick }, label);
}

/**
 * Creates a bordered section with a heading.
 * @param {string} title
 * @param {Child[]} children
 */
export function card(title, ...children) {
  return h("section", "card", h("h2", "", title), ...children);
}

/**
 * Creates a paragraph of muted text.
 * @param {string} text
 */
export function note(text) {
  return h("p", "note", text);
}

/**
 * Creates a small coloured label.
 * @param {string} color The name of a colour class in the style sheet. It is also the default text.
 * @param {string} text
 */
export function badge(color, text = color) {
  return h("span", `badge ${color}`, text);
}

/**
 * Wraps a control in a label. The text comes after a checkbox, and before any other control.
 * @param {string} text
 * @param {HTMLElement} control
 */
export function labelled(text, control) {
  const isCheckbox = control instanceof HTMLInputElement && control.type === "checkbox";
  return isCheckbox ? h("label", "", control, text) : h("label", "", text, control);
}

/**
 * Creates a checkbox.
 * @param {boolean} checked
 * @param {() => void} onchange
 */
export function checkbox(checked, onchange) {
  return h("input", { type: "checkbox", checked, onchange });
}

/**
 * Creates a drop-down menu.
 * @param {string} ariaLabel
 * @param {string[]} options
 * @param {() => void} onchange
 */
export function dropdown(ariaLabel, options, onchange) {
  return h("select", { ariaLabel, onchange }, ...options.map((option) => h("option", {}, option)));
}

/**
 * Creates a search field, whose label is also its placeholder.
 * @param {string} label
 * @param {() => void} oninput
 */
export function searchBox(label, oninput) {
  return h("input", { type: "search", placeholder: label, ariaLabel: label, oninput });
}

/**
 * Creates a form that calls `onSubmit` and does not navigate.
 * @param {() => void} onSubmit
 * @param {Child[]} children
 */
export function form(onSubmit, ...children) {
  const element = h("form", "bar", ...children);
  element.onsubmit = (event) => {
    event.preventDefault();
    onSubmit();
  };
  return element;
}

/**
 * Creates a table that scrolls, or a note with `emptyText` if there are no rows.
 * @param {Child[]} headings A heading that starts with `#` marks a column of numbers. The `#` is not shown.
 * @param {Child[][]} rows
 */
export function table(headings, rows, emptyText = "There is nothing here yet.") {
  if (rows.length === 0) return note(emptyText);

  /** @type {string[]} */
  const columnClasses = [];
  const headerRow = h("tr", "");
  for (const heading of headings) {
    const isNumeric = typeof heading === "string" && heading.startsWith("#");
    const className = isNumeric ? "number" : "";
    columnClasses.push(className);
    headerRow.append(h("th", className, isNumeric ? heading.slice(1) : heading));
  }

  const body = h("tbody", "");
  for (const row of rows) {
    const cells = row.map((content, column) => h("td", columnClasses[column], content));
    body.append(h("tr", "", ...cells));
  }
  return h("div", "scroll", h("table", "", h("thead", "", headerRow), body));
}

/**
 * Creates a horizontal bar that is partly filled.
 * @param {number} fraction The filled part, from 0 to 1.
 * @param {string} color The name of a colour class in the style sheet.
 */
export function meter(fraction, color) {
  const bar = h("i", color);
  bar.style.width = `${fraction * 100}%`;
  return h("span", "meter", bar);
}

/**
 * Opens a modal dialog, which removes itself from the page when it closes.
 * @param {string} title
 * @param {Child[]} children
 */
export function openDialog(title, ...children) {
  const closeButton = button("Close", () => dialog.close());
  const titleBar = h("div", "bar", h("h2", "grow", title), closeButton);
  const dialog = h("dialog", { ariaLabel: title }, titleBar, ...children);
  dialog.onclose = () => dialog.remove();

  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Shows a message at the bottom of the page for a few seconds.
 * @param {string} text
 */
export function toast(text) {
  const element = byId("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), TOAST_DURATION_MS);
}

/**
 * Creates a link to a page's node in the graph.
 * @param {string} url
 */
export function pageLink(url) {
  const href = `#graph?${new URLSearchParams({ url })}`;
  return h("a", { href, className: "url", title: url }, withoutScheme(url));
}
