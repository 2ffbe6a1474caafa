// Turns a plugin's plain functions into the exports that the engine calls. No exception reaches the engine as an
// object: each becomes a message, with the line of the author's code if it is known.

import { console } from "./globals.js";
import { Output } from "./output.js";
import { Page } from "./page.js";
import { wellFormed } from "./text.js";

/** @import * as host from "scrape:plugin/host@1.0.0" */

/**
 * One mistake in the config: a message, with optionally the keys that lead to the wrong value and a likely fix.
 * @typedef {string | { message: string, path?: (string | number)[], help?: string }} Problem
 */

/**
 * The functions that a plugin's author writes.
 * @typedef {object} Plugin
 * @property {(page: Page, out: Output, config: any) => unknown} [extract] Reads one page. It is required.
 * @property {(config: any) => Problem[] | void} [check] Finds the mistakes in the config before the crawl.
 */

/**
 * Where a plugin's code comes from: a compiled module, or a script that is evaluated.
 * @typedef {object} Source
 * @property {() => { plugin: Plugin, config: unknown }} load Returns the plugin's functions and its config.
 * @property {(file: string) => string | undefined} nameOf Returns the name to show for a file in a stack trace, or
 *   undefined if the file is not the author's.
 */

/** Matches the end of a line of a stack trace. It captures the file, and then `line:column`. */
const STACK_FRAME = /([^\s(]+):(\d+:\d+)\)?$/gm;

/**
 * Returns the innermost place in the author's code where an error arose, such as `extract.js:3:14`, or null.
 * @param {unknown} error
 * @param {Source} source
 */
function errorLocation(error, source) {
  if (!(error instanceof Error)) return null;

  for (const [, file, position] of String(error.stack).matchAll(STACK_FRAME)) {
    const name = source.nameOf(file);
    if (name) return `${name}:${position}`;
  }
  return null;
}

/**
 * Returns a message for any thrown value, such as `TypeError: not a function (extract.js:3:14)`.
 * @param {unknown} error
 * @param {Source} source
 */
function describeError(error, source) {
  const location = errorLocation(error, source);
  const isPlainObject = typeof error === "object" && !(error instanceof Error);
  const message = isPlainObject ? JSON.stringify(error) : String(error);
  return wellFormed(location ? `${message} (${location})` : message);
}

/**
 * Loads the plugin, and checks that its `extract` is a function that the engine can call.
 * @param {Source} source
 */
function loadPlugin(source) {
  const { plugin, config } = source.load();
  if (typeof plugin.extract !== "function") throw "it defines no function named `extract`";
  if (plugin.extract.constructor !== Function) {
    throw (
      "`extract` must be a plain function, not async or a generator: " +
      "it calls out.emit, and has nothing to wait for"
    );
  }
  return { extract: plugin.extract, check: plugin.check, config };
}

/**
 * Whether a value is a plain object, or an array that starts with one. Returning such records is a common mistake.
 * @param {unknown} value
 */
function looksLikeRecords(value) {
  const items = [value].flat();
  return items[0]?.constructor === Object;
}

/**
 * Converts a problem to the `problem` record of the engine's interface.
 * @param {Problem} problem
 */
function toHostProblem(problem) {
  const { message, path = [], help } = typeof problem === "string" ? { message: problem } : problem;
  return { path: path.map(wellFormed), message: wellFormed(message), help: help ? wellFormed(help) : null };
}

/**
 * Returns the `extractor` and `config-check` exports of a plugin.
 * @param {Source} source
 */
export function exportsOf(source) {
  const extractor = {
    /**
     * Runs the plugin on one page. A thrown string is the error that the engine logs.
     * @param {host.Page} page
     * @param {host.Output} out
     */
    extract(page, out) {
      try {
        const { extract, config } = loadPlugin(source);
        const returned = extract(new Page(page), new Output(out), config);
        if (looksLikeRecords(returned)) {
          console.warn("what `extract` returns is ignored; hand each record to out.emit(kind, record)");
        }
      } catch (error) {
        throw describeError(error, source);
      }
    },
  };

  const configCheck = {
    /** Returns the problems in the config. An exception, such as a syntax error in the plugin, is one too. */
    check() {
      try {
        const { check, config } = loadPlugin(source);
        const problems = check?.(config) ?? [];
        return problems.map(toHostProblem);
      } catch (error) {
        return [{ path: [], message: describeError(error, source), help: null }];
      }
    },
  };

  return { extractor, configCheck };
}
