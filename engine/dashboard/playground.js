// The playground, which tries a selector or a script on a stored page whenever either of them changes.

/** @import { Trial } from "./types" */
import { errorMessage, request } from "./api.js";
import { useTextField } from "./controls.js";
import { button, card, dropdown, h, note, problem } from "./dom.js";
import { formatCount } from "./format.js";
import { go } from "./place.js";
import { clippedValue, fieldNames } from "./records/values.js";
import { Table } from "./table.js";
import { useLayoutEffect, useRef, useState } from "./vendor/hooks.js";

const MAX_COLUMNS = 30;

/** The text that the editor starts with, by the name of the parameter that holds it. */
const EXAMPLES = {
  selector: "h1, h2",
  script: `function extract(page, out) {
  for (const link of page.select("a[href]")) {
    out.emit("link", { text: link.text, href: link.attr("href") });
  }
}`,
};

/**
 * Describes the records of one kind, or a selector's matches.
 * @param {Trial["groups"][number]} group
 */
function groupTable({ kind, rows: records, total, may_have_more }) {
  const names = fieldNames(records).slice(0, MAX_COLUMNS);
  const rows = records.map((record, key) => ({ key, cells: names.map((name) => clippedValue(record[name])) }));
  const count = `${formatCount(total)}${may_have_more ? " or more" : ""}`;
  return [
    h("h3", "", kind ?? "Matches", h("small", "", count)),
    total > rows.length && note(`Only the first ${rows.length} of ${count} are shown.`),
    h(Table, { columns: names.map((name) => ({ heading: clippedValue(name) })), rows }),
  ];
}

/** @param {Trial} trial */
function trialResults({ groups, notes, error }) {
  const findings = groups.length > 0 ? groups.map(groupTable) : note("It finds nothing on this page.");
  return [error ? problem(error) : findings, notes.map((text) => h("p", "note message", text))];
}

/**
 * Returns the latest result of running `body` on a page, and whether a newer one is awaited.
 * @param {number} run
 * @param {string} url
 * @param {Record<string, string> | null} body
 * @param {number} attempt Raising this runs the same again.
 */
function useTrial(run, url, body, attempt) {
  const question = JSON.stringify([run, url, body, attempt]);
  const [answer, setAnswer] = useState({ question: "", trial: /** @type {Trial | null} */ (null) });
  useLayoutEffect(() => {
    // A slow response must not replace the result of a newer request.
    let isWanted = true;
    if (body) {
      request("try", { run, url }, body)
        .catch((error) => ({ groups: [], notes: [], error: errorMessage(error) }))
        .then((trial) => isWanted && setAnswer({ question, trial }));
    }
    return () => {
      isWanted = false;
    };
  }, [question]);
  return { trial: answer.trial, isBusy: body !== null && answer.question !== question };
}

/** @param {{ parameters: URLSearchParams, run: number, recentPages: string[] }} properties */
export function Playground({ parameters, run, recentPages }) {
  const [attempt, setAttempt] = useState(0);
  // The suggestions must not change while the user is choosing among them, nor the page that was suggested first.
  const urlInput = useRef(/** @type {HTMLInputElement | null} */ (null));
  const suggested = useRef({ first: "", all: recentPages });
  suggested.current.first ||= recentPages[0] ?? "";
  if (document.activeElement !== urlInput.current) suggested.current.all = recentPages;

  const mode = parameters.get("try") === "script" ? "script" : "selector";
  const url = parameters.get("url") ?? suggested.current.first;
  const source = parameters.get(mode) ?? EXAMPLES[mode];
  const isComplete = url.trim() !== "" && source.trim() !== "";
  const { trial, isBusy } = useTrial(run, url, isComplete ? { [mode]: source } : null, attempt);

  // An empty parameter would be removed, and the field would go back to its first text.
  const save = (/** @type {string} */ name) => (/** @type {string} */ text) =>
    go({ [name]: text || " " }, { isTyped: true });
  const urlField = h("input", {
    ref: urlInput,
    class: "grow",
    list: "recent-pages",
    "aria-label": "A stored page",
    placeholder: "A stored page's URL",
    ...useTextField(url === " " ? "" : url, save("url")),
  });
  const editor = h("textarea", {
    "aria-label": "Selector or script",
    spellcheck: false,
    rows: mode === "script" ? 10 : 2,
    ...useTextField(source === " " ? "" : source, save(mode)),
  });
  const modeMenu = dropdown(
    "What to try",
    [
      ["selector", "Selector"],
      ["script", "Script"],
    ],
    mode,
    (mode) => go({ try: mode }),
  );
  const results = isComplete ? trial && trialResults(trial) : note("Choose a page, and write a selector or a script.");

  return card(
    "Playground",
    h("div", "bar", modeMenu, urlField),
    h(
      "datalist",
      { id: "recent-pages" },
      suggested.current.all.map((value) => h("option", { value })),
    ),
    editor,
    h(
      "div",
      "bar",
      button("Run again", () => setAttempt(attempt + 1)),
      note(isBusy && "Running…"),
    ),
    h("div", { class: "tall stack", "aria-live": "polite", "aria-busy": isBusy }, results),
  );
}
