// Turns a plugin's plain functions into the exports that the engine calls. No exception reaches the engine as an
// object: each becomes a message, with the line of the author's code if it is known.

import { console } from "./globals.js";
import { toAttempt, toFailure, toHostHeaders, toHostLinkAction, toHostVerdict, transformRecord } from "./hooks.js";
import { Output } from "./output.js";
import { Page } from "./page.js";
import { wellFormed } from "./text.js";

/** @import * as host from "scrape:plugin/host@1.1.0" */

/**
 * Where a plugin's code comes from: a compiled module, or a script that is evaluated.
 * @typedef {object} Source
 * @property {() => { plugin: PluginFunctions, config: unknown }} load Returns the plugin's functions and its config.
 * @property {(file: string) => string | undefined} nameOf Returns the name to show for a file in a stack trace, or
 *   undefined if the file is not the author's.
 */

/**
 * The functions that the engine can call, each with its name in the engine's interface.
 * @type {Map<keyof PluginFunctions, string>}
 */
export const FUNCTIONS = new Map([
  ["start", "start"],
  ["prepare", "prepare"],
  ["judge", "judge"],
  ["filterLink", "filter-links"],
  ["extract", "extract"],
  ["transform", "transform"],
  ["failed", "failed"],
]);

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
 * Loads the plugin, and checks that it has some function for the engine, and that the engine can call each.
 * @param {Source} source
 */
function loadPlugin(source) {
  const { plugin, config } = source.load();
  const names = [];
  for (const [name, nameInEngine] of FUNCTIONS) {
    const value = plugin[name];
    if (typeof value !== "function") continue;
    if (value.constructor !== Function) {
      throw `\`${name}\` must be a plain function, not async or a generator: a plugin has nothing to wait for`;
    }
    names.push(nameInEngine);
  }
  if (names.length === 0) throw "it defines no function named `extract`, and marks no hook with `export`";
  return { plugin, config, names };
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
 * @param {ConfigProblem} problem
 */
function toHostProblem(problem) {
  const { message, path = [], help } = typeof problem === "string" ? { message: problem } : problem;
  return { path: path.map(wellFormed), message: wellFormed(message), help: help ? wellFormed(help) : null };
}

/**
 * Warns if a function has returned records, which it should have given to `out`.
 * @param {string} name
 * @param {unknown} returned
 */
function warnOfIgnoredRecords(name, returned) {
  if (looksLikeRecords(returned)) {
    console.warn(`what \`${name}\` returns is ignored; hand each result to out.emit or out.follow`);
  }
}

/**
 * Returns a plugin's exports for the world `full-plugin`. wit/plugin.wit documents each.
 * @param {Source} source
 */
export function exportsOf(source) {
  /** @type {ReturnType<typeof loadPlugin> | undefined} */
  let loaded;

  /**
   * Runs `work` with the plugin's functions. Whatever it throws becomes a string, which the engine takes as the error.
   * @template T
   * @param {(plugin: PluginFunctions, config: unknown) => T} work
   */
  function call(work) {
    try {
      loaded ??= loadPlugin(source);
      return work(loaded.plugin, loaded.config);
    } catch (error) {
      throw describeError(error, source);
    }
  }

  const manifest = { functions: () => call(() => loaded?.names) };

  const configCheck = {
    /** Returns the problems in the config. An exception, such as a syntax error in the plugin, is one too. */
    check() {
      try {
        return call(({ check }, config) => (check?.(config) ?? []).map(toHostProblem));
      } catch (message) {
        return [{ path: [], message, help: null }];
      }
    },
  };

  const extractor = {
    /**
     * @param {host.Page} page
     * @param {host.Output} out
     */
    extract(page, out) {
      const returned = call(({ extract }, config) => extract?.(new Page(page), new Output(out), config));
      warnOfIgnoredRecords("extract", returned);
    },
  };

  const startHook = {
    /** @param {host.Output} out */
    start(out) {
      const returned = call(({ start }, config) => start?.(new Output(out), config));
      warnOfIgnoredRecords("start", returned);
    },
  };

  const prepareHook = {
    /** @param {host.Attempt} request */
    prepare(request) {
      return call(({ prepare }, config) => toHostHeaders(prepare?.(toAttempt(request), config)));
    },
  };

  const judgeHook = {
    /** @param {host.Page} page */
    judge(page) {
      return call(({ judge }, config) => toHostVerdict(judge?.(new Page(page), config)));
    },
  };

  const linkHook = {
    /**
     * @param {string} from
     * @param {number} depth
     * @param {host.Link[]} links
     */
    filterLinks(from, depth, links) {
      return call(({ filterLink }, config) =>
        links.map((link) => toHostLinkAction(filterLink?.({ ...link, from, depth }, config))),
      );
    },
  };

  const transformHook = {
    /** @param {string[]} records */
    transform(records) {
      return records.map((json) => {
        try {
          const val = call(({ transform }, config) => transformRecord(json, (record) => transform?.(record, config)));
          return { tag: "ok", val };
        } catch (message) {
          return { tag: "err", val: message };
        }
      });
    },
  };

  const failureHook = {
    /**
     * @param {host.Failure} failure
     * @param {host.Output} out
     */
    failed(failure, out) {
      const returned = call(({ failed }, config) => failed?.(toFailure(failure), new Output(out), config));
      warnOfIgnoredRecords("failed", returned);
    },
  };

  return { manifest, configCheck, extractor, startHook, prepareHook, judgeHook, linkHook, transformHook, failureHook };
}
