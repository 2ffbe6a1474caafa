// Runs a script as a plugin. This plugin's config holds the script's modules, the main one first, and its own config.

import host from "scrape:plugin/host@1.1.0";
import { exportsOf, FUNCTIONS } from "../../plugin-sdk/js/calls.js";
import { DECLARED_FUNCTIONS, evaluate, gettersFor, runModules } from "./modules.js";

/** @import { Module } from "./modules.js" */

/** The file name that QuickJS gives to evaluated code in stack traces. */
const EVAL_FILE_NAME = "<input>";
/** The file name in this plugin's errors. The engine replaces it and the line number with the author's own. */
const PLACEHOLDER_FILE_NAME = "<script>";

/**
 * Evaluates a script that imports nothing. It runs as global code, and not in strict mode unless it asks to.
 * @param {Module} script
 */
function runAlone({ code, links }) {
  // A script may also give `extract` and `check` as CommonJS does.
  const module = { exports: /** @type {PluginFunctions} */ ({}) };
  Object.assign(globalThis, { module, exports: module.exports });

  try {
    const [declared, exported] = evaluate(`${code}\n;[${DECLARED_FUNCTIONS}, ${gettersFor(links.exports)}]`);
    const { extract, check } = { ...declared, ...module.exports };
    return { declared: { extract, check }, exported };
  } catch (error) {
    // If the script ends too soon, the error must point at its end and not at the appended code. Evaluating the script
    // alone throws that error.
    if (error instanceof SyntaxError) evaluate(code.trimEnd());
    throw error;
  }
}

/**
 * Evaluates a script's modules, and explains the error of one that is written for CommonJS.
 * @param {Module[]} modules
 */
function run(modules) {
  try {
    return modules[0].imported.length === 0 ? runAlone(modules[0]) : runModules(modules);
  } catch (error) {
    if (error instanceof ReferenceError && /^'?(require|module|exports)\b/.test(error.message)) {
      error.message += '. To use another file, write: import { name } from "./other.js", and `export` in each file';
    }
    throw error;
  }
}

/** Evaluates the script, and returns its functions and its config. A hook counts only if it is exported. */
function load() {
  /** @type {{ modules: Module[], config: unknown }} */
  const { modules, config } = JSON.parse(host.config());
  const { declared, exported } = run(modules);

  const plugin = { ...declared };
  for (const name of ["check", ...FUNCTIONS.keys()]) {
    plugin[name] ??= exported[name] ?? exported.default?.[name];
  }
  return { plugin, config };
}

/**
 * Returns the name to show for a file in a stack trace, or undefined if the file is not the script.
 * @param {string} file
 */
function nameOf(file) {
  return file === EVAL_FILE_NAME ? PLACEHOLDER_FILE_NAME : undefined;
}

const interfaces = exportsOf({ load, nameOf });
export const { manifest, configCheck, extractor } = interfaces;
export const { startHook, prepareHook, judgeHook, linkHook, transformHook, failureHook } = interfaces;
