// Turns a plugin's plain functions into the exports that the engine calls, and its exceptions into messages.

import { console } from "./globals.js";
import { Output } from "./output.js";
import { Page } from "./page.js";
import { wellFormed } from "./text.js";

/** @import * as host from "scrape:plugin/host@1.0.0" */

/**
 * @typedef {string | { message: string, path?: (string | number)[], help?: string }} Problem
 *
 * @typedef {object} Plugin
 * @property {(page: Page, out: Output, config: any) => unknown} [extract]
 * @property {(config: any) => Problem[] | void} [check]
 *
 * @typedef {object} Source
 * @property {() => { plugin: Plugin, config: unknown }} load
 * @property {(file: string) => string | undefined} nameOf What the author calls a file of a stack trace, if it is theirs.
 */

/**
 * `TypeError: not a function (extract.js:3:14)`
 * @param {unknown} error
 * @param {Source} source
 */
function explain(error, source) {
  const stack = error instanceof Error ? String(error.stack) : "";
  const frames = [...stack.matchAll(/([^\s(]+):(\d+:\d+)\)?$/gm)];
  const own = frames.find(([, file]) => source.nameOf(file));
  const isPlain = typeof error === "object" && !(error instanceof Error);
  return wellFormed((isPlain ? JSON.stringify(error) : String(error)) + (own ? ` (${source.nameOf(own[1])}:${own[2]})` : ""));
}

/** @param {Source} source */
function load(source) {
  const { plugin, config } = source.load();
  if (typeof plugin.extract !== "function") throw "it defines no function named `extract`";
  if (plugin.extract.constructor !== Function) {
    throw "`extract` must be a plain function, not async or a generator: it calls out.emit, and has nothing to wait for";
  }
  return { extract: plugin.extract, check: plugin.check, config };
}

/** @param {Source} source */
export const exportsOf = (source) => ({
  extractor: {
    /** @param {host.Page} page @param {host.Output} out */
    extract(page, out) {
      try {
        const { extract, config } = load(source);
        const [returned] = [extract(new Page(page), new Output(out), config)].flat();
        if (returned && returned.constructor === Object) {
          console.warn("what `extract` returns is ignored; hand each record to out.emit(kind, record)");
        }
      } catch (error) {
        throw explain(error, source);
      }
    },
  },
  configCheck: {
    check() {
      try {
        const { check, config } = load(source);
        return (check?.(config) ?? []).map((problem) => {
          const { message, path = [], help } = typeof problem === "string" ? { message: problem } : problem;
          return { path: path.map(wellFormed), message: wellFormed(message), help: help ? wellFormed(help) : null };
        });
      } catch (error) {
        return [{ path: [], message: explain(error, source), help: null }];
      }
    },
  },
});
