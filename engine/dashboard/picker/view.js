// The Learn view: the user opens a page, clicks its values and names them, and gets a config.

/** @import { Given, Lesson, Offer, PickerState } from "../types" */
import { engineUrl, errorMessage, request } from "../api.js";
import { button, card, checkbox, form, h, note, problem } from "../dom.js";
import { withoutScheme } from "../format.js";
import { go } from "../place.js";
import { clippedValue } from "../records/values.js";
import { numeric, Table } from "../table.js";
import { useLayoutEffect, useState } from "../vendor/hooks.js";
import { PageFrame } from "./frame.js";
import { NamingForm } from "./naming.js";
import { lessonResults } from "./results.js";

/** @typedef {{ url: string | null, has_rows: boolean, given: Given[] }} Work What the user has done with a page. */

/**
 * Returns the result of an asynchronous call, which is made again whenever one of the inputs changes.
 * @template T
 * @param {() => Promise<T> | null} call
 * @param {unknown[]} inputs
 */
function useResult(call, inputs) {
  const [result, setResult] = useState(/** @type {{ value?: T, error?: string }} */ ({}));
  useLayoutEffect(() => {
    let isWanted = true;
    setResult({});
    call()?.then(
      (value) => isWanted && setResult({ value }),
      (error) => isWanted && setResult({ error: errorMessage(error) }),
    );
    return () => {
      isWanted = false;
    };
  }, inputs);
  return result;
}

/**
 * Returns the work on the open page. The tab stores it, so that it survives a reload and a visit to another view.
 * @param {PickerState} state
 * @returns {[Work, (work: Work) => void]}
 */
function useWork({ url, has_rows }) {
  const [work, setWork] = useState(() => {
    const stored = /** @type {Work | null} */ (JSON.parse(sessionStorage.picker ?? "null"));
    return stored?.url === url ? stored : { url, has_rows, given: [] };
  });
  sessionStorage.picker = JSON.stringify(work);
  return [work, setWork];
}

/**
 * Has the browser save a text as a file.
 * @param {string} name
 * @param {string} text
 */
function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/toml" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/**
 * Describes the table of the values that have been named.
 * @param {Given[]} allGiven
 * @param {(given: Given[]) => void} onChange
 */
function givenTable(allGiven, onChange) {
  const rows = allGiven.map((given, key) => {
    const onClick = () => onChange(allGiven.filter((other) => other !== given));
    const remove = h("button", { "aria-label": `Remove ${given.field}`, onClick }, "Remove");
    return { key, cells: [clippedValue(given.field), clippedValue(given.text || null), given.page + 1, remove] };
  });
  const emptyText = "Click a value in the page, and give it a name. Two values with one name make a list.";
  return h(Table, { columns: ["Name", "Value", numeric("Page"), ""], rows, emptyText });
}

/**
 * Everything that is shown once a page is open.
 * @param {{ state: PickerState }} properties
 */
function Workspace({ state }) {
  const [work, setWork] = useWork(state);
  const [shown, setShown] = useState({ page: 0, url: state.url ?? "" });
  const [selected, setSelected] = useState(/** @type {HTMLElement | null} */ (null));
  const [isPlain, setPlain] = useState(false);
  const [saveCount, setSaveCount] = useState(0);

  const element = selected ? Number(selected.dataset.element) : null;
  const pageQuery = { page: shown.page, rows: String(shown.page > 0 && work.has_rows) };
  const offers = useResult(
    () => (element === null ? null : request("picker/offers", { ...pageQuery, element })),
    [selected],
  );
  const lesson = useResult(() => (work.given.length > 0 ? request("picker/learn", {}, work) : null), [work]);
  const saved = useResult(() => (saveCount > 0 ? request("picker/save", {}, work) : null), [saveCount]);
  if (saved.value)
    return card("Saved", h("p", { role: "status" }, saved.value.message), h("pre", "config", saved.value.config));

  /** @param {number} page */
  function showPage(page) {
    setSelected(null);
    setShown({ page, url: lesson.value?.pages[page].url ?? state.url ?? "" });
  }

  /**
   * @param {string} field
   * @param {string} text
   */
  function onAdd(field, text) {
    setWork({ ...work, given: [...work.given, { field, text, page: shown.page, element }] });
    setSelected(null);
  }

  /** @param {boolean} hasRows */
  function changeRows(hasRows) {
    // The other pages are now those that follow this one, and not those like it.
    showPage(0);
    setWork({ ...work, has_rows: hasRows, given: work.given.filter((given) => given.page === 0) });
  }

  /** @param {Lesson} lesson */
  function lessonCards(lesson) {
    const fields = [...new Set(work.given.map((given) => given.field))];
    const saveButton = state.can_save
      ? button("Save the config", () => setSaveCount(saveCount + 1), "primary")
      : button("Download the config", () => download(state.file_name ?? "", lesson.config), "primary");
    const config = h("pre", { tabIndex: 0, class: "config" }, lesson.config);
    return [
      card("What the pages give", lessonResults(lesson, fields, showPage)),
      card("Config", h("p", "", saveButton), config),
    ];
  }

  const picked = work.given.flatMap(({ page, element }) => (page === shown.page && element ? [element] : []));
  const frame = h(PageFrame, {
    src: engineUrl("api/picker/page", pageQuery),
    selected,
    picked,
    isPlain,
    onSelect: setSelected,
  });
  const pageBar = h(
    "div",
    "bar",
    h("span", "grow url", withoutScheme(shown.url)),
    checkbox("Plain view", isPlain, setPlain),
  );
  const onWiden = () => {
    const wider = /** @type {HTMLElement | null | undefined} */ (selected?.parentElement?.closest("[data-element]"));
    setSelected(wider ?? selected);
  };
  const fieldsCard = card(
    "Fields",
    h(NamingForm, { offers: /** @type {Offer[] | null} */ (offers.value?.offers ?? null), onAdd, onWiden }),
    givenTable(work.given, (given) => setWork({ ...work, given })),
    checkbox("The values are one row of many", work.has_rows, changeRows),
  );

  const error = offers.error ?? lesson.error ?? saved.error;
  const progress = work.given.length > 0 && !lesson.error && note("Trying it on other pages…");
  const results = [error && problem(error), lesson.value ? lessonCards(lesson.value) : progress];
  const side = h("div", "stack", fieldsCard, h("div", { class: "stack", "aria-live": "polite" }, results));
  return h("div", "columns wide-first", card("Page", pageBar, frame), side);
}

/**
 * Returns the picker's state with a page open. With no URL, or that of the open page, nothing is fetched.
 * @param {string | null} url
 */
async function openPage(url) {
  const state = await request("picker/state");
  return url === null || url === state.url ? state : request("picker/open", {}, { url });
}

/** @param {{ parameters: URLSearchParams }} properties Their `url` is the page to open. */
export function PickerView({ parameters }) {
  const url = parameters.get("url");
  const [attempt, setAttempt] = useState(0);
  const { value: state, error } = useResult(() => openPage(url), [url, attempt]);

  /** @param {FormData} fields */
  function submit(fields) {
    const typed = String(fields.get("url"));
    if (typed === url) setAttempt(attempt + 1);
    go({ url: typed });
  }

  const defaultValue = state?.url ?? url ?? "";
  const label = "A page of the site";
  const input = h("input", {
    key: defaultValue,
    name: "url",
    class: "grow",
    "aria-label": label,
    placeholder: label,
    defaultValue,
  });
  const waiting = url && !error && note("Opening the page…");
  const contents = state?.url
    ? h(Workspace, { key: state.url, state })
    : note("Open a page that has the values that you want.");
  return h(
    "div",
    "stack",
    (state ? state.can_open : Boolean(url || error)) && form(submit, input, h("button", "primary", "Open")),
    error && problem(error),
    state ? contents : waiting,
  );
}
