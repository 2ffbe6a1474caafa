// The controls that keep some state of their own: a text field, a menu and a dialog.

/** @import { ComponentChildren } from "./vendor/preact.js" */
import { button, h } from "./dom.js";
import { useEffect, useLayoutEffect, useRef, useState } from "./vendor/hooks.js";

/** What is typed takes effect once the user has stopped for this long. */
const TYPING_PAUSE_MS = 250;

/**
 * Returns the properties of a text field that passes on its text after a pause in the typing, or when it is left.
 * @param {string} value The text as it was last passed on. If something else changes this, the field follows.
 * @param {(text: string) => void} onChange
 * @param {{ waitsForEnter?: boolean }} [options] If this is set, a pause passes on only an empty text.
 */
export function useTextField(value, onChange, { waitsForEnter = false } = {}) {
  const [draft, setDraft] = useState(/** @type {string | null} */ (null));
  const timer = useRef(0);
  useLayoutEffect(() => {
    if (!timer.current) setDraft(null);
  }, [value]);
  useLayoutEffect(() => () => clearTimeout(timer.current), []);

  /** @param {string} text */
  function passOn(text) {
    clearTimeout(timer.current);
    timer.current = 0;
    if (text !== value) onChange(text);
  }

  /** @typedef {{ currentTarget: HTMLInputElement | HTMLTextAreaElement }} FieldEvent */
  return {
    value: draft ?? value,
    onChange: (/** @type {FieldEvent} */ event) => passOn(event.currentTarget.value),
    onInput(/** @type {FieldEvent} */ event) {
      const text = event.currentTarget.value;
      setDraft(text);
      clearTimeout(timer.current);
      timer.current = waitsForEnter && text ? 0 : setTimeout(() => passOn(text), TYPING_PAUSE_MS);
    },
  };
}

/**
 * A search field, whose label is also its placeholder.
 * @param {{ label: string, value: string, onChange: (text: string) => void }} properties
 */
export function SearchField({ label, value, onChange }) {
  return h("input", { type: "search", placeholder: label, "aria-label": label, ...useTextField(value, onChange) });
}

/**
 * A button that opens a box of further controls. Escape or a click elsewhere closes it.
 * @param {{ label: string, children?: ComponentChildren }} properties
 */
export function Menu({ label, children }) {
  const details = useRef(/** @type {HTMLDetailsElement | null} */ (null));
  useEffect(() => {
    /** @param {Event} event */
    function closeUnlessInside(event) {
      if (details.current && !event.composedPath().includes(details.current)) details.current.open = false;
    }

    addEventListener("pointerdown", closeUnlessInside);
    return () => removeEventListener("pointerdown", closeUnlessInside);
  }, []);

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    if (event.key !== "Escape" || !details.current?.open) return;
    event.stopPropagation();
    details.current.open = false;
    details.current.querySelector("summary")?.focus();
  }

  return h("details", { class: "menu", ref: details, onKeyDown }, h("summary", "", label), h("div", "", children));
}

/**
 * A modal dialog, which is open for as long as it is in the page.
 * @param {{ title: string, onClose: () => void, isWide?: boolean, children?: ComponentChildren }} properties
 */
export function Dialog({ title, onClose, isWide = false, children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const opener = /** @type {HTMLElement | null} */ (document.activeElement);
    dialog.current?.showModal();
    return () => setTimeout(() => document.activeElement === document.body && opener?.focus({ preventScroll: true }));
  }, []);

  const titleBar = h(
    "div",
    "bar",
    h("h2", "grow", title),
    button("Close", () => dialog.current?.close()),
  );
  return h("dialog", { ref: dialog, class: isWide ? "wide" : "", "aria-label": title, onClose }, titleBar, children);
}
