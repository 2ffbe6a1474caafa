// The small elements that the views share. They are Preact's descriptions of elements, so an update changes only what
// differs. A string always becomes a text node: nothing in the dashboard parses markup.

/** @import { ComponentChildren, FunctionComponent, JSX } from "./vendor/preact.js" */
/** @import { DescribeElement } from "./element" */
import { withoutScheme } from "./format.js";
import { linkTo } from "./place.js";
import { createElement, render } from "./vendor/preact.js";

/**
 * Describes an element or a component. An element's properties may be only its class name. A child that is false or null
 * is left out.
 * @type {DescribeElement}
 */
export const h = (/** @type {any} */ type, /** @type {any} */ properties, /** @type {any[]} */ ...children) =>
  createElement(type, typeof properties === "string" ? { class: properties || null } : properties, ...children);

/**
 * Shows a component as the whole page.
 * @param {FunctionComponent} root
 */
export function showPage(root) {
  render(h(root, {}), /** @type {HTMLElement} */ (document.getElementById("app")));
}

/**
 * Describes a button that does not submit a form.
 * @param {string} label
 * @param {(click: MouseEvent) => void} onClick
 */
export function button(label, onClick, className = "") {
  return h("button", { type: "button", class: className, onClick }, label);
}

/**
 * Describes one of several buttons, of which the chosen one looks pressed.
 * @param {string} label
 * @param {boolean} isChosen
 * @param {() => void} onClick
 * @param {ComponentChildren} [detail] It follows the label in smaller print.
 */
export function choice(label, isChosen, onClick, detail) {
  const properties = { key: label, type: /** @type {const} */ ("button"), "aria-pressed": isChosen, onClick };
  return h("button", properties, label, detail !== undefined && h("small", "", detail));
}

/**
 * Describes a bordered section with a heading.
 * @param {string} title
 * @param {ComponentChildren[]} children
 */
export function card(title, ...children) {
  return h("section", "card", h("h2", "", title), ...children);
}

/**
 * Describes a paragraph of muted text.
 * @param {ComponentChildren[]} children
 */
export function note(...children) {
  return h("p", "note", ...children);
}

/**
 * Describes a message about something that has failed.
 * @param {string} text
 */
export function problem(text) {
  return h("p", { class: "warning message", role: "alert" }, text);
}

/**
 * Describes a small coloured label.
 * @param {string} color The name of a colour class in the style sheet. It is also the default text.
 * @param {string} text
 */
export function badge(color, text = color) {
  return h("span", `badge ${color}`, text);
}

/**
 * Describes a checkbox with its label.
 * @param {string} label
 * @param {boolean} checked
 * @param {(checked: boolean) => void} onChange
 */
export function checkbox(label, checked, onChange) {
  const input = h("input", { type: "checkbox", checked, onChange: (event) => onChange(event.currentTarget.checked) });
  return h("label", { key: label }, input, label);
}

/**
 * Describes a drop-down menu.
 * @param {string} label The menu's name, for a screen reader.
 * @param {(string | [value: string, text: string])[]} options
 * @param {string} value
 * @param {(value: string) => void} onChange
 */
export function dropdown(label, options, value, onChange) {
  const items = options.map((option) => {
    const [value, text] = typeof option === "string" ? [option, option] : option;
    return h("option", { key: value, value }, text);
  });
  return h("select", { "aria-label": label, value, onChange: (event) => onChange(event.currentTarget.value) }, items);
}

/**
 * Describes a form that calls `onSubmit` with its named fields, and does not navigate.
 * @param {(fields: FormData) => void} onSubmit
 * @param {ComponentChildren[]} children
 */
export function form(onSubmit, ...children) {
  /** @param {JSX.TargetedSubmitEvent<HTMLFormElement>} event */
  function submit(event) {
    event.preventDefault();
    onSubmit(new FormData(event.currentTarget));
  }

  return h("form", { class: "bar", onSubmit: submit }, ...children);
}

/**
 * Describes a horizontal bar that is partly filled.
 * @param {number} fraction The filled part, from 0 to 1.
 * @param {string} color The name of a colour class in the style sheet.
 */
export function meter(fraction, color) {
  return h("span", "meter", h("i", { class: color, style: { width: `${fraction * 100}%` } }));
}

/**
 * Describes a large number with its label.
 * @param {string} label
 * @param {string} value
 */
export function figure(label, value, color = "") {
  return h("div", { key: label }, h("dt", "", label), h("dd", color, value));
}

/**
 * Describes a link to a page's node in the graph.
 * @param {string} url
 */
export function pageLink(url) {
  return h("a", { href: linkTo("graph", { url }), class: "url", title: url }, withoutScheme(url));
}
