// The form in which a user names the value that has been clicked, or types one in.

/** @import { Offer } from "../types" */
import { button, form, h, labelled, setChildren } from "../dom.js";

/** An offer's text is clipped to this many characters in the menu. */
const MAX_OFFER_LENGTH = 40;

/**
 * Builds the form.
 * @param {(field: string, text: string) => void} onAdd
 * @param {() => void} onWiden Selects the element around the one that has been clicked.
 */
export function namingForm(onAdd, onWiden) {
  const name = h("input", { required: true, pattern: "[^_].*", title: "A name cannot start with _.", size: 12 });
  const value = h("input", { className: "grow" });
  const offerMenu = h("select", { ariaLabel: "Read it as" });
  offerMenu.onchange = () => {
    value.value = offerMenu.value;
  };
  const choices = h("div", { className: "bar", hidden: true }, offerMenu, button("Select more", onWiden));

  function add() {
    onAdd(name.value.trim(), value.value);
    name.value = "";
    value.value = "";
    choices.hidden = true;
  }

  const valueLabel = labelled("Value", value);
  valueLabel.className = "grow";
  const fields = form(add, valueLabel, labelled("Name", name), h("button", "primary", "Add"));
  return {
    element: h("div", "stack", choices, fields),
    /** @param {Offer[]} offers The ways to read the element that has been clicked. */
    showOffers(offers) {
      const optionOf = (/** @type {Offer} */ { kind, text }) =>
        h("option", { value: text }, `${kind}: ${text.slice(0, MAX_OFFER_LENGTH)}`);
      setChildren(offerMenu, ...offers.map(optionOf));
      choices.hidden = false;
      value.value = offers[0]?.text ?? "";
      name.focus();
    },
  };
}
