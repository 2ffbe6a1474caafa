// Runs a plain .js file as a plugin. This plugin's config holds the script's name, its source and its own config.

import host from "scrape:plugin/host@1.0.0";
import { exportsOf } from "../../plugin-sdk/js/calls.js";

/** The file name that QuickJS gives to evaluated code in stack traces. */
const EVAL_FILE_NAME = "<input>";

/** An indirect `eval` keeps the script's line numbers, and hides this file's names from it. */
const evaluate = eval;

/** An expression that is appended to the script, so that evaluating it returns its top-level functions. */
const COLLECT_FUNCTIONS =
  '\n;({ extract: typeof extract === "undefined" ? undefined : extract, ' +
  'check: typeof check === "undefined" ? undefined : check })';

/** Matches the `export` before a top-level declaration, and a whole `export { ... }` list. */
const EXPORT_SYNTAX = /^export\s+(default\s+)?(?=(async\s+)?function|const|let|var|class)|^export\s*\{[^}]*\}/gm;

/** The script's name for error messages. It is known once the script is loaded. */
let scriptName = "";

/**
 * Replaces the export syntax with spaces, so that one file serves as a script and as a module. Every line and column
 * keeps its number.
 * @param {string} source
 */
function withoutExports(source) {
  if (!source.includes("export")) return source;
  return source.replace(EXPORT_SYNTAX, (syntax) => syntax.replace(/\S/g, " "));
}

/**
 * Returns whether the script probably failed because it tries to load another file.
 * @param {string} source
 * @param {unknown} error
 */
function isImportError(source, error) {
  const hasImport = /^import\s|\brequire\(/m.test(source);
  return hasImport && (error instanceof SyntaxError || error instanceof ReferenceError);
}

/** Evaluates the script, and returns its functions and its config. */
function load() {
  /** @type {{ name: string, source: string, config: unknown }} */
  const script = JSON.parse(host.config());
  scriptName = script.name;

  // A script may also export its functions as CommonJS does.
  const module = { exports: {} };
  Object.assign(globalThis, { module, exports: module.exports });

  const source = withoutExports(script.source);
  try {
    const declared = evaluate(source + COLLECT_FUNCTIONS);
    return { plugin: { ...declared, ...module.exports }, config: script.config };
  } catch (error) {
    if (isImportError(source, error)) {
      throw `${error}. A script is one file; to import others, compile it: engine plugin new DIR --lang js`;
    }
    // If the script ends too soon, the error must point at its end and not at the appended code. Evaluating the script
    // alone throws that error.
    if (error instanceof SyntaxError) evaluate(source.trimEnd());
    throw error;
  }
}

/**
 * Returns the name to show for a file in a stack trace, or undefined if the file is not the script.
 * @param {string} file
 */
function nameOf(file) {
  return file === EVAL_FILE_NAME ? scriptName : undefined;
}

export const { extractor, configCheck } = exportsOf({ load, nameOf });
