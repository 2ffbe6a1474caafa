// Runs a plain .js file. The engine hands it over as this plugin's config, with the script's own config inside.

import host from "scrape:plugin/host@1.0.0";
import { exportsOf } from "../../plugin-sdk/js/calls.js";

/** What QuickJS calls evaluated code. */
const EVALUATED = "<input>";

/** An indirect `eval` keeps the script's line numbers, and hides this file's names from it. */
const evaluate = eval;

const COLLECT = `
;({ extract: typeof extract === "undefined" ? undefined : extract, check: typeof check === "undefined" ? undefined : check })`;

let name = "";

/**
 * Blanks the `export` before each top-level declaration, so that one file serves as a script and as a module.
 * @param {string} source
 */
const withoutExports = (source) =>
  source.replace(/^export\s+(default\s+)?(?=(async\s+)?function|const|let|var|class)|^export\s*\{[^}]*\}/gm, (words) =>
    words.replace(/\S/g, " "),
  );

function load() {
  /** @type {{ name: string, source: string, config: unknown }} */
  const handed = JSON.parse(host.config());
  name = handed.name;
  const module = { exports: {} };
  Object.assign(globalThis, { module, exports: module.exports });
  const source = handed.source.includes("export") ? withoutExports(handed.source) : handed.source;
  try {
    const declared = evaluate(source + COLLECT);
    return { plugin: { ...declared, ...module.exports }, config: handed.config };
  } catch (error) {
    if (/^import\s|\brequire\(/m.test(source) && (error instanceof SyntaxError || error instanceof ReferenceError)) {
      throw `${error}. A script is one file; to import others, compile it: engine plugin new DIR --lang js`;
    }
    // If the script ends too soon, the error must point at its end and not at what was added.
    if (error instanceof SyntaxError) evaluate(source.trimEnd());
    throw error;
  }
}

export const { extractor, configCheck } = exportsOf({ load, nameOf: (file) => (file === EVALUATED ? name : undefined) });
