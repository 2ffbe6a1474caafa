// Building the page. A string always becomes a text node: nothing in the dashboard parses markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<Omit<HTMLElementTagNameMap[Tag], "innerHTML" | "outerHTML">>} properties A string is the class.
 * @param {Child[]} children
 */
export function h(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  element.append(...present(children));
  return element;
}

/** Replaces what is in `parent`, and keeps the keyboard's place. @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  const stops = () => [...parent.querySelectorAll("a, button, input, select, summary, [tabindex]")];
  const place = stops().findIndex((stop) => stop === document.activeElement);
  const scrolled = [...parent.querySelectorAll(".scroll")].map((box) => [box.scrollLeft, box.scrollTop]);
  parent.replaceChildren(...present(children));
  parent.querySelectorAll(".scroll").forEach((box, at) => scrolled[at] && box.scrollTo(scrolled[at][0], scrolled[at][1]));
  /** @type {HTMLElement | undefined} */ (stops()[place])?.focus({ preventScroll: true });
}

/** @param {string} label @param {() => void} onclick */
export const button = (label, onclick, className = "") => h("button", { type: "button", className, onclick }, label);

/** @param {string} title @param {Child[]} children */
export const card = (title, ...children) => h("section", "card", h("h2", "", title), ...children);

/** @param {string} text */
export const note = (text) => h("p", "note", text);

/** @param {string} tone @param {string} text */
export const badge = (tone, text = tone) => h("span", `badge ${tone}`, text);

/** @param {string} label @param {HTMLElement} control */
export function labelled(label, control) {
  const isBox = control instanceof HTMLInputElement && control.type === "checkbox";
  return h("label", "", ...(isBox ? [control, label] : [label, control]));
}

/** @param {string} ariaLabel @param {string[]} options @param {() => void} onchange */
export function choice(ariaLabel, options, onchange) {
  return h("select", { ariaLabel, onchange }, ...options.map((option) => h("option", {}, option)));
}

/** @param {string} label @param {() => void} oninput */
export const searchBox = (label, oninput) => h("input", { type: "search", placeholder: label, ariaLabel: label, oninput });

/** @param {() => void} submit @param {Child[]} children */
export function form(submit, ...children) {
  const element = h("form", "bar", ...children);
  element.onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return element;
}

/** A heading that starts with `#` is over numbers. @param {Child[]} heads @param {Child[][]} rows */
export function table(heads, rows, ifNone = "There is nothing here yet.") {
  if (!rows.length) return note(ifNone);
  const classes = heads.map((head) => (typeof head === "string" && head.startsWith("#") ? "number" : ""));
  const top = heads.map((head, at) => h("th", classes[at], classes[at] ? `${head}`.slice(1) : head));
  const body = rows.map((cells) => h("tr", "", ...cells.map((cell, at) => h("td", classes[at], cell))));
  return h("div", "scroll", h("table", "", h("thead", "", h("tr", "", ...top)), h("tbody", "", ...body)));
}

/** @param {number} share @param {string} tone */
export function meter(share, tone) {
  const bar = h("i", tone);
  bar.style.width = `${share * 100}%`;
  return h("span", "meter", bar);
}

/** @param {string} title @param {Child[]} children */
export function dialog(title, ...children) {
  const close = button("Close", () => element.close());
  const element = h("dialog", { ariaLabel: title }, h("div", "bar", h("h2", "grow", title), close), ...children);
  element.onclose = () => element.remove();
  document.body.append(element);
  element.showModal();
  return element;
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  const place = part("toast");
  place.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => place.replaceChildren(), 5000);
}

/** An element of index.html. @param {string} id */
export const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** A link to a page's node in the graph. @param {string} url */
export function pageLink(url) {
  return h("a", { href: `#graph?${new URLSearchParams({ url })}`, className: "url", title: url }, url.replace(/^https?:\/\//, ""));
}
