// The form in which a user names the value that has been clicked, or types one in.

/** @import { Offer } from "../types" */
import { button, form, h } from "../dom.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";

/** An offer's text is clipped to this many characters in the menu. */
const MAX_OFFER_LENGTH = 40;

/**
 * @param {object} properties
 * @param {Offer[] | null} properties.offers The ways to read the element that has been clicked, if one has.
 * @param {(field: string, text: string) => void} properties.onAdd
 * @param {() => void} properties.onWiden Selects the element around the one that has been clicked.
 */
export function NamingForm({ offers, onAdd, onWiden }) {
  const [value, setValue] = useState("");
  const nameInput = useRef(/** @type {HTMLInputElement | null} */ (null));
  useLayoutEffect(() => {
    if (!offers) return;
    setValue(offers[0]?.text ?? "");
    nameInput.current?.focus();
  }, [offers]);

  /** @param {FormData} fields */
  function add(fields) {
    onAdd(String(fields.get("name")).trim(), value);
    setValue("");
    if (nameInput.current) nameInput.current.value = "";
  }

  /** @param {{ currentTarget: { value: string } }} event */
  const onInput = (event) => setValue(event.currentTarget.value);
  const options = offers?.map(({ kind, text }) =>
    h("option", { value: text }, `${kind}: ${text.slice(0, MAX_OFFER_LENGTH)}`),
  );
  const menu = h("select", { key: JSON.stringify(offers), "aria-label": "Read it as", onInput }, options);
  const title = "A name cannot start with _.";
  const name = h("input", { ref: nameInput, name: "name", required: true, pattern: "[^_].*", title, size: 12 });
  const valueLabel = h("label", "grow", "Value", h("input", { class: "grow", value, onInput }));
  return h(
    "div",
    "stack",
    offers && h("div", "bar", menu, button("Select more", onWiden)),
    form(add, valueLabel, h("label", "", "Name", name), h("button", "primary", "Add")),
  );
}
