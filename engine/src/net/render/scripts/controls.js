// Finds the elements that steps act on, and prepares each for the input events that the engine then sends.

/* exported chooseOption, focusField, isShown, pointToClick, scrollToElement */

/**
 * What has become of one try at a step's element. With a `problem`, the engine tries again.
 * @typedef {object} Readiness
 * @property {string} [problem] Why the element cannot be used yet.
 * @property {boolean} [isAbsent] Whether the problem is that the page shows no such element.
 * @property {boolean} [needsTyping] Whether the field now has the focus, and waits for its text.
 * @property {{ x: number, y: number }} [point] Where to click, in the viewport.
 */

/** The types of input whose value is picked, and whose keys depend on the browser's language. */
const PICKED_TYPES = ["date", "time", "datetime-local", "month", "week", "color", "range"];
const TYPED_TYPES = ["text", "search", "email", "password", "tel", "url", "number"];

/** @param {Element} element */
function isShown(element) {
  const { width, height } = element.getBoundingClientRect();
  return width > 0 && height > 0 && element.checkVisibility({ visibilityProperty: true });
}

/** @param {Element} element */
function isEnabled(element) {
  return !element.matches(":disabled, [aria-disabled=true]");
}

/**
 * Returns the first of the elements that is shown and enabled, or else the reason why there is none.
 * @template {Element} T
 * @param {T[]} elements
 * @returns {T | Readiness}
 */
function firstUsable(elements) {
  if (elements.length == 0) return { problem: "nothing matches", isAbsent: true };
  const shown = elements.filter(isShown);
  if (shown.length == 0) return { problem: "it is hidden", isAbsent: true };
  return shown.find(isEnabled) ?? { problem: "it is disabled" };
}

/**
 * Returns the control that an element stands for: itself, the one that it labels, or the first inside it.
 * @template {Element} T
 * @param {Element} element
 * @param {(element: Element) => element is T} isControl
 */
function controlsOf(element, isControl) {
  const start = (element instanceof HTMLLabelElement && element.control) || element;
  return allElements(start).filter(isControl).slice(0, 1);
}

/**
 * @param {Element} element
 * @returns {element is HTMLElement}
 */
function isField(element) {
  if (element instanceof HTMLInputElement) return [...TYPED_TYPES, ...PICKED_TYPES].includes(element.type);
  return element instanceof HTMLTextAreaElement || (element instanceof HTMLElement && element.isContentEditable);
}

/**
 * Tells the page that a control's value has been picked.
 * @param {Element} control
 */
function announceChange(control) {
  control.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  control.dispatchEvent(new Event("change", { bubbles: true }));
}

/**
 * Focuses a field and selects its text, so that typing replaces it. A field whose value is picked gets it at once.
 * @param {string} css
 * @param {string} text
 * @returns {Readiness}
 */
function focusField(css, text) {
  const matches = queryAll(css);
  const fields = matches.flatMap((element) => controlsOf(element, isField));
  if (matches.length > 0 && fields.length == 0) {
    return { problem: "it takes no text; use `choose` for a select, and `click` for a checkbox" };
  }
  const field = firstUsable(fields);
  if (!(field instanceof HTMLElement)) return field;

  // Without this check, the text would go to whichever field has the focus.
  field.focus();
  if (!field.matches(":focus")) return { problem: "it cannot take the focus" };

  if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) {
    getSelection()?.selectAllChildren(field);
    return { needsTyping: true };
  }
  if (field.readOnly) return { problem: "it is read-only" };
  if (!PICKED_TYPES.includes(field.type)) {
    field.select();
    return { needsTyping: true };
  }

  field.value = text;
  if (field.value != text.toLowerCase() && field.value != text) {
    return { problem: `the text is not a valid value for an input of type ${field.type}` };
  }
  announceChange(field);
  return {};
}

/**
 * Picks the option with this value, or else with this label. A hidden list will do, as many pages draw their own.
 * @param {string} css
 * @param {string} wanted
 * @returns {Readiness}
 */
function chooseOption(css, wanted) {
  const matches = queryAll(css);
  if (matches.length == 0) return { problem: "nothing matches", isAbsent: true };
  const lists = matches.flatMap((element) => controlsOf(element, (inner) => inner instanceof HTMLSelectElement));
  const list = lists.find(isShown) ?? lists[0];
  if (!list) return { problem: "it is not a select; use `click` for a list that a script draws" };
  if (!isEnabled(list)) return { problem: "it is disabled" };

  const collapse = (/** @type {string} */ label) => label.replace(/\s+/g, " ").trim();
  const options = [...list.options].filter(isEnabled);
  const option =
    options.find(({ value }) => value == wanted) ?? options.find(({ label }) => collapse(label) == collapse(wanted));
  if (!option) return { problem: "it has no such option" };

  list.focus();
  option.selected = true;
  announceChange(list);
  return {};
}

/**
 * Returns the innermost element at a point of the viewport.
 * @param {number} x
 * @param {number} y
 */
function elementAt(x, y) {
  let element = document.elementFromPoint(x, y);
  while (element?.shadowRoot) {
    const inner = element.shadowRoot.elementFromPoint(x, y);
    if (!inner || inner == element) break;
    element = inner;
  }
  return element;
}

/**
 * Scrolls an element into view, and returns a point at which a click reaches it.
 * @param {Element} element
 * @returns {Readiness}
 */
function pointIn(element) {
  element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  // A link that wraps has several boxes, and the middle of them all may be in none.
  const box = [...element.getClientRects()].find(({ width, height }) => width > 0 && height > 0);
  if (!box) return { problem: "it is hidden" };
  const x = (Math.max(box.left, 0) + Math.min(box.right, innerWidth)) / 2;
  const y = (Math.max(box.top, 0) + Math.min(box.bottom, innerHeight)) / 2;

  const hit = elementAt(x, y);
  if (!hit) return { problem: "it is outside the window" };
  // Text that a slot shows counts as its host's.
  const root = element.getRootNode();
  const isOwnHost = root instanceof ShadowRoot && root.host == hit && !!element.querySelector("slot");
  if (isOwnHost || allElements(element).includes(hit)) return { point: { x, y } };

  const id = hit.getAttribute("id");
  const [firstClass] = hit.classList;
  const name = id ? `#${id}` : firstClass ? `.${firstClass}` : "";
  return { problem: `it is covered by \`${(hit.localName + name).slice(0, 80)}\`` };
}

/**
 * Returns where to click the first usable match. A checkbox that a page has hidden is clicked by its label.
 * @param {string} css
 * @returns {Readiness}
 */
function pointToClick(css) {
  const labelsOf = (/** @type {Element} */ element) =>
    element instanceof HTMLInputElement && isEnabled(element) ? [...(element.labels ?? [])].filter(isShown) : [];

  const target = firstUsable(queryAll(css).map((match) => (isShown(match) ? match : (labelsOf(match)[0] ?? match))));
  if (!(target instanceof Element)) return target;
  const readiness = pointIn(target);
  const [label] = labelsOf(target);
  return readiness.problem && label ? pointIn(label) : readiness;
}

/**
 * Scrolls the first match into view. It may be empty, as the marker at the end of an endless list is.
 * @param {string} css
 * @returns {Readiness}
 */
function scrollToElement(css) {
  const matches = queryAll(css);
  const element = matches.find((match) => match.checkVisibility());
  if (!element) return { problem: matches.length > 0 ? "it is hidden" : "nothing matches", isAbsent: true };
  element.scrollIntoView({ block: "center", behavior: "instant" });
  return {};
}
