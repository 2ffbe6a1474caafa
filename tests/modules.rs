//! Tests scripts that are written in TypeScript, or in several files.

use serde_json::{Value, json};

use crate::harness::{Workspace, assert_contains_all, json_lines, plugin_fields, wait_until};

/// Returns a workspace with these files, and with a saved page in `page.html`.
fn workspace_with(files: &[(&str, &str)]) -> Workspace {
    let workspace = Workspace::empty();
    workspace.shell("mkdir -p lib inner");
    workspace.write("page.html", "<title>Tea</title>");
    for (name, text) in files {
        workspace.write(name, text);
    }
    workspace
}

/// Runs the script on the saved page, with no program on the PATH, and returns the fields of its first record.
fn fields_from(workspace: &Workspace, script: &str) -> Value {
    let finished = workspace.start_with_setup("export PATH=", &format!("try {script} page.html")).expect(0);
    plugin_fields(&json_lines(&finished.stdout)[0])
}

#[test]
fn typescript_may_use_syntax_that_does_more_than_declare_types() {
    let workspace = workspace_with(&[(
        "s.ts",
        "import type { Missing } from './nowhere';
         enum Stock { In = 'in', Out = 'out' }
         const enum Size { Small = 1, Large }
         namespace Units { export const gram = 'g' }
         abstract class Item<T> { constructor(public readonly name: T) {} }
         class Tea extends Item<string> { declare note: Missing; weight?: number = 50 }
         function extract(page: Page, out: Output) {
           const tea = new Tea(page.textOf('title')!) as Tea;
           out.emit('x', { ...tea, stock: Stock.In, size: <number>Size.Large, unit: Units.gram } satisfies object);
         }",
    )]);

    let expected = json!({ "name": "Tea", "weight": 50, "stock": "in", "size": 2, "unit": "g" });
    assert_eq!(fields_from(&workspace, "s.ts"), expected);
}

#[test]
fn modules_behave_as_the_language_says() {
    let workspace = workspace_with(&[
        (
            "s.js",
            "#!/usr/bin/env node
             import twice, { count, add, label as name } from './lib/index.js'
             import * as all from './lib'
             import './order.mjs'
             import { isEven } from './even.js'
             export const fromMain = () => 'main'
             function extract(page, out) {
               add()
               const names = Object.keys(all).sort()
               out.emit('x', { twice: twice(2), count, name, names, order, even: isEven(4), back: all.back() })
             }",
        ),
        (
            "lib/index.ts",
            "import double from './double.js'
             export { double as default }
             export * from './counter'
             export { fromMain as back } from '../s.js'
             export const label: string = 'lib'",
        ),
        ("lib/double.js", "export default function (n) { return n * 2 }\n(globalThis.order ??= []).push('double')"),
        ("lib/counter.js", "export let count = 0\nexport function add() { count++ }"),
        ("order.mjs", "globalThis.order.push('order')"),
        ("even.js", "import { isOdd } from './odd.js'\nexport const isEven = (n) => n === 0 || isOdd(n - 1)"),
        ("odd.js", "import { isEven } from './even.js'\nexport const isOdd = (n) => n !== 0 && isEven(n - 1)"),
    ]);

    let expected = json!({
        "twice": 4, "count": 1, "name": "lib", "names": ["add", "back", "count", "default", "label"],
        "order": ["double", "order"], "even": true, "back": "main",
    });
    assert_eq!(fields_from(&workspace, "s.js"), expected);
}

#[test]
fn an_error_names_the_authors_file_and_line() {
    let main = "import { read } from './lib/read.js'\n\nexport function extract(page) {\n  read(page).length.x.y\n}";
    let chained = "interface A {\r\n  a: 1\r\n}\r\nexport function read(page: Page) {\r\n  \
                   return page\r\n    .select('h1')\r\n    .map((e: PageElement) => e)\r\n    \
                   .at(0)!\r\n    .attr('é')\r\n}";
    for (file, text, exit_code, message_parts) in [
        ("lib/read.js", "export const read = () => ''", 1, &["TypeError", "(s.js:4:"][..]),
        ("lib/read.js", "\nexport function read() {\n  throw new Error('no')\n}", 1, &["Error: no (lib/read.js:3:"]),
        ("lib/read.ts", chained, 1, &["TypeError", "(lib/read.ts:"]),
        (
            "lib/read.ts",
            "type A = 1\n\nexport function read(\n  page: Page,\n) {\n  page.select('[[')\n}",
            1,
            &["(lib/read.ts:6:"],
        ),
        ("lib/read.ts", "\nexport function read(page: ) {}", 2, &["SyntaxError", "(lib/read.ts:2:28)"]),
        ("lib/read.js", "export function other() {}", 2, &["s.js imports `read`, which lib/read.js does not export"]),
        ("lib/other.js", "", 2, &["s.js cannot import `./lib/read.js`: there is no such"]),
    ] {
        let workspace = workspace_with(&[("s.js", main), (file, text)]);
        assert_contains_all(&workspace.run_command("try s.js page.html", exit_code).stderr, message_parts);
    }
}

#[test]
fn a_script_cannot_import_anything_but_scripts_in_its_own_folder() {
    for (specifier, reason) in
        [("../secret.js", "outside the script's folder"), ("./secret.json", "no such .js or .ts")]
    {
        let script = format!(
            "import secret from '{specifier}'; export function extract(_, out) {{ out.emit('x', {{ secret }}) }}"
        );
        let workspace = workspace_with(&[
            ("inner/s.js", &script),
            ("secret.js", "export default 'hunter2'"),
            ("inner/secret.json", "\"hunter2\""),
        ]);
        assert_contains_all(&workspace.run_command("try inner/s.js page.html", 2).stderr, &[reason]);
    }
}

#[test]
fn a_script_past_a_limit_is_refused() {
    let nested = format!("export const a = {}1{}", "(".repeat(200_000), ")".repeat(200_000));
    let stderr = workspace_with(&[("s.ts", &nested)]).run_command("try s.ts page.html", 2).stderr;
    assert_contains_all(&stderr, &["s.ts cannot be compiled", "stack"]);

    let workspace = workspace_with(&[]);
    for number in 0..200 {
        workspace.write(&format!("{number}.js"), format!("import './{}.js'; function extract() {{}}", number + 1));
    }
    workspace.write("200.js", "");
    workspace.run_command("try 1.js page.html", 0);
    assert_contains_all(&workspace.run_command("try 0.js page.html", 2).stderr, &["limit of 200 files"]);
}

#[test]
fn a_change_to_an_imported_file_is_seen_by_watch() {
    let main = "import { word } from './word.js'; export function extract(_, out) { out.emit('x', { word }) }";
    let workspace = workspace_with(&[("s.js", main)]);
    let mut process = workspace.start_with_setup("", "try s.js page.html --watch");
    process.wait_for_stderr("Waiting for a change", 1);

    workspace.write("word.js", "export const word = 'found'");

    wait_until("the script has run", || process.stdout().contains("found"));
}
