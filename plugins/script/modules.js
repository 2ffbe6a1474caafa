// Links and evaluates the modules of a script. The interpreter can evaluate only plain code, so plugins/compiler has
// taken each module's `import` and `export` out, and has listed them.
//
// As in the language itself, an imported name always has the exporter's current value, and modules may import each
// other.

/**
 * A name for one export of another module, or for that module as a whole if `original` is null.
 * @typedef {{ name: string, specifier: string, original: string | null }} Import
 */

/**
 * A name under which one of a module's own variables is exported.
 * @typedef {{ name: string, variable: string }} Export
 */

/**
 * One file of a script.
 * @typedef {object} Module
 * @property {string} name The file's path inside the script's folder.
 * @property {string} code
 * @property {number} linesBefore How many lines to put before the code, so that no two modules share a line number.
 * @property {[string, number][]} imported Each specifier that it imports from, with the index of that module.
 * @property {{ imports: Import[], exports: Export[], forwarded: Import[], stars: string[] }} links
 */

/** An indirect `eval` keeps the script's line numbers, and hides this file's names from it. */
export const evaluate = eval;

/** An expression for the functions that a script need not export. */
export const DECLARED_FUNCTIONS =
  '{ extract: typeof extract === "undefined" ? undefined : extract, ' +
  'check: typeof check === "undefined" ? undefined : check }';

/**
 * Returns the code of an object that has a getter for each export.
 * @param {Export[]} exports
 */
export function gettersFor(exports) {
  const getters = exports.map(({ name, variable }) => `get ${JSON.stringify(name)}() { return ${variable}; }`);
  return `{ __proto__: null, ${getters.join(", ")} }`;
}

/** A module whose variables exist, but whose code may not have run yet. */
class Instance {
  /** The module's imports, which its code sees as variables. */
  #scope = Object.create(null);
  /** The module's code, as a generator that has paused before its first statement. */
  #body;
  #hasStarted = false;

  /**
   * @param {Module} module
   * @param {Instance[]} instances Every instance, by its module's index. The list may still be filling.
   */
  constructor(module, instances) {
    this.module = module;
    this.instances = instances;

    const padding = "\n".repeat(module.linesBefore - 1);
    const firstStatement = `yield [() => (${DECLARED_FUNCTIONS}), ${gettersFor(module.links.exports)}];`;
    const opening = `(function () { with (this) return function* () { "use strict"; ${firstStatement}`;
    const generator = evaluate(`${padding}${opening}\n${module.code}\n}; })`).call(this.#scope);
    this.#body = generator();
    const [declared, exported] = this.#body.next().value;
    /** Returns the functions that a script need not export. */
    this.declared = declared;
    /** The module's exports, as getters. */
    this.exported = exported;
  }

  /**
   * Returns the instance that a specifier in this module refers to.
   * @param {string} specifier
   */
  #target(specifier) {
    const index = new Map(this.module.imported).get(specifier);
    return this.instances[Number(index)];
  }

  /**
   * Gives `object` a getter for another module's export.
   * @param {object} object
   * @param {Import} entry
   */
  #bind(object, { name, specifier, original }) {
    const { exported } = this.#target(specifier);
    const get = () => (original === null ? exported : exported[original]);
    Object.defineProperty(object, name, { enumerable: true, get });
  }

  /** Defines the names that the module imports, and those that it exports by name from other modules. */
  link() {
    for (const entry of this.module.links.imports) this.#bind(this.#scope, entry);
    for (const entry of this.module.links.forwarded) this.#bind(this.exported, entry);
  }

  /** Adds the names that each `export *` stands for so far, and returns whether there was a new one. */
  addStarExports() {
    let hasAdded = false;
    for (const specifier of this.module.links.stars) {
      for (const name of Object.keys(this.#target(specifier).exported)) {
        if (name === "default" || name in this.exported) continue;
        this.#bind(this.exported, { name, specifier, original: name });
        hasAdded = true;
      }
    }
    return hasAdded;
  }

  /** Throws if the module asks for a name that another does not export. */
  checkImports() {
    const { imports, forwarded } = this.module.links;
    for (const { specifier, original } of [...imports, ...forwarded]) {
      const target = this.#target(specifier);
      if (original !== null && !(original in target.exported)) {
        throw `${this.module.name} imports \`${original}\`, which ${target.module.name} does not export`;
      }
    }
  }

  /** Runs the modules that this one imports, and then its own code, unless it has been started already. */
  run() {
    if (this.#hasStarted) return;
    this.#hasStarted = true;
    for (const [, index] of this.module.imported) this.instances[index].run();
    this.#body.next();
  }
}

/**
 * Runs a script of several modules. It returns the main module's unmarked functions, and its exports.
 * @param {Module[]} modules
 */
export function runModules(modules) {
  /** @type {Instance[]} */
  const instances = [];
  for (const module of modules) instances.push(new Instance(module, instances));
  for (const instance of instances) instance.link();

  // One `export *` may lead to another.
  let hasNewExports = true;
  while (hasNewExports) hasNewExports = instances.some((instance) => instance.addStarExports());
  for (const instance of instances) instance.checkImports();

  const [main] = instances;
  main.run();
  return { declared: main.declared(), exported: main.exported };
}
