// The Learn view: the user opens a page, clicks its values and names them, and gets a config.

/** @import { Given, Lesson, PickerState } from "../types" */
import { engineUrl, errorMessage, request } from "../api.js";
import { button, card, checkbox, form, h, labelled, note, setChildren, table } from "../dom.js";
import { withoutScheme } from "../format.js";
import { clippedValue } from "../records.js";
import { pageFrame } from "./frame.js";
import { namingForm } from "./naming.js";
import { lessonResults } from "./results.js";

/**
 * What the user has done with the open page. It is kept outside the view, so that it survives a visit to another tab.
 * @type {{ url: string | null, hasRows: boolean, given: Given[] }}
 */
let work = { url: null, hasRows: false, given: [] };

/** @param {unknown} error */
function errorBox(error) {
  return h("p", { className: "warning message", role: "alert" }, errorMessage(error));
}

/**
 * Has the browser save a text as a file.
 * @param {string} name
 * @param {string} text
 */
function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/toml" }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/**
 * Builds everything that is shown once a page is open.
 * @param {PickerState} state
 */
function workspace(state) {
  if (work.url !== state.url) work = { url: state.url, hasRows: state.has_rows, given: [] };
  const pageTitle = h("span", "grow url");
  const givenList = h("div", "");
  const results = h("div", { className: "stack", ariaLive: "polite" });
  const frame = pageFrame(showOffers);
  const naming = namingForm(add, frame.selectWider);
  const rowsBox = checkbox(work.hasRows, changeRows);
  const plainBox = checkbox(false, () => frame.setPlain(plainBox.checked));
  let pageUrls = [state.url ?? ""];
  let shownPage = 0;
  /** @type {number | null} */
  let selectedElement = null;
  let latestRequestId = 0;

  const pageQuery = () => ({ page: shownPage, rows: String(work.hasRows) });
  const lessonBody = () => ({ url: work.url, has_rows: work.hasRows, given: work.given });

  /** @param {number} page */
  function showPage(page) {
    shownPage = page;
    pageTitle.textContent = withoutScheme(pageUrls[page]);
    frame.element.src = engineUrl("api/picker/page", pageQuery());
    showGiven();
  }

  /** @param {number} element */
  async function showOffers(element) {
    selectedElement = element;
    try {
      const { offers } = await request("picker/offers", { ...pageQuery(), element });
      if (selectedElement === element) naming.showOffers(offers);
    } catch (error) {
      setChildren(results, errorBox(error));
    }
  }

  /** @param {Given[]} given */
  function setGiven(given) {
    work.given = given;
    showGiven();
    learn();
  }

  /**
   * @param {string} field
   * @param {string} text
   */
  function add(field, text) {
    setGiven([...work.given, { field, text, page: shownPage, element: selectedElement }]);
  }

  function changeRows() {
    work.hasRows = rowsBox.checked;
    // The other pages are now those that follow this one, and not those like it.
    if (shownPage !== 0) showPage(0);
    setGiven(work.given.filter((given) => given.page === 0));
  }

  function showGiven() {
    selectedElement = null;
    frame.showPicked(work.given.flatMap(({ page, element }) => (page === shownPage && element ? [element] : [])));
    const rows = work.given.map((given) => {
      const remove = button("Remove", () => setGiven(work.given.filter((other) => other !== given)));
      remove.ariaLabel = `Remove ${given.field}`;
      return [clippedValue(given.field), clippedValue(given.text || null), String(given.page + 1), remove];
    });
    const advice = "Click a value in the page, and give it a name. Two values with one name make a list.";
    setChildren(givenList, table(["Name", "Value", "#Page", ""], rows, advice));
  }

  async function learn() {
    latestRequestId += 1;
    const requestId = latestRequestId;
    setChildren(results, work.given.length > 0 && note("Trying it on other pages…"));
    if (work.given.length === 0) return;
    try {
      const lesson = await request("picker/learn", {}, lessonBody());
      if (requestId === latestRequestId) showLesson(lesson);
    } catch (error) {
      if (requestId === latestRequestId) setChildren(results, errorBox(error));
    }
  }

  /** @param {Lesson} lesson */
  function showLesson(lesson) {
    pageUrls = lesson.pages.map((page) => page.url);
    const fields = [...new Set(work.given.map((given) => given.field))];
    const saveButton = state.can_save
      ? button("Save the config", save, "primary")
      : button("Download the config", () => download(state.file_name ?? "", lesson.config), "primary");
    const config = card("Config", h("p", "", saveButton), h("pre", { tabIndex: 0, className: "config" }, lesson.config));
    setChildren(results, card("What the pages give", ...lessonResults(lesson, fields, showPage)), config);
  }

  async function save() {
    try {
      const { message, config } = await request("picker/save", {}, lessonBody());
      columns.replaceWith(card("Saved", h("p", { role: "status" }, message), h("pre", "config", config)));
    } catch (error) {
      results.prepend(errorBox(error));
    }
  }

  const pageCard = card("Page", h("div", "bar", pageTitle, labelled("Plain view", plainBox)), frame.element);
  const fieldsCard = card("Fields", naming.element, givenList, labelled("The values are one row of many", rowsBox));
  const columns = h("div", "columns wide-first", pageCard, h("div", "stack", fieldsCard, results));
  showPage(0);
  learn();
  return columns;
}

/**
 * Builds the Learn view.
 * @param {URLSearchParams} parameters Its `url` is a page to open.
 */
export function pickerView(parameters) {
  const content = h("div", "");
  const urlInput = h("input", { className: "grow", ariaLabel: "A page of the site", placeholder: "A page of the site" });
  const openForm = form(() => open(urlInput.value), urlInput, h("button", "primary", "Open"));
  openForm.hidden = true;

  /** @param {string | null} url With null, it shows the page that is open already, if any. */
  async function open(url) {
    setChildren(content, url && note("Opening the page…"));
    try {
      const state = await (url ? request("picker/open", {}, { url }) : request("picker/state"));
      openForm.hidden = !state.can_open;
      urlInput.value = state.url ?? "";
      setChildren(content, state.url ? workspace(state) : note("Open a page that has the values that you want."));
    } catch (error) {
      openForm.hidden = false;
      setChildren(content, errorBox(error));
    }
  }

  open(parameters.get("url"));
  return h("div", "stack", openForm, content);
}
