//! Tests that hooks are tried before a swap, and that scripts of several files are swapped and shared.

use serde_json::json;

use super::{page, titles_and_hook};
use crate::harness::{Gate, Postgres, Process, Site, Workspace, html, wait_until};

/// Starts a site whose pages form a chain from `/0` to `/9`, and whose page `/6` waits at the gate.
fn chain_of_pages(gate: &Gate) -> Site {
    let gate = gate.clone();
    Site::new(move |request| {
        let number: u32 = request.path[1..].parse().unwrap_or(9);
        if number == 6 {
            gate.wait();
        }
        page(html(&number.to_string(), &[&format!("/{}", 9.min(number + 1))]))
    })
}

fn start_and_wait_at_gate(workspace: &Workspace, gate: &Gate) -> Process {
    let process = workspace.start();
    wait_until("the crawl is at the gate", || gate.arrivals() > 0);
    process
}

#[test]
fn a_broken_hook_is_refused_and_a_good_one_takes_over() {
    let gate = Gate::default();
    let site = chain_of_pages(&gate);
    let workspace =
        Workspace::new(&site.url("/0"), json!({ "plugin": titles_and_hook(), "http": { "timeout": "5m" } }));
    workspace.write("hook.js", "export function prepare() {}");
    let mut process = start_and_wait_at_gate(&workspace, &gate);

    for (script, reason) in [
        ("export function start() { throw 'a' }", "failed in `start`: a"),
        ("export function prepare() { throw 'b' }", "failed in `prepare`: b"),
        ("export function judge() { throw 'c' }", "failed in `judge`: c"),
        ("export function filterLink() { throw 'd' }", "failed in `filterLink`: d"),
        ("export function transform() { throw 'e' }", "failed in `transform`: e"),
        ("export function failed() { throw 'f' }", "failed in `failed`: f"),
        ("export const judge = () => 'reject'", "gives no records"),
        ("export const filterLink = () => false", "gives no links"),
        ("export const transform = () => ({ title: null })", "leaves record.title empty"),
    ] {
        workspace.write("hook.js", script);
        process.wait_for_stderr(reason, 1);
    }
    assert!(!process.stderr().contains("is swapped"));

    workspace.write("hook.js", "export const transform = (r) => ({ title: r.title + '!' })");
    process.wait_for_stderr("is swapped", 1);
    gate.open();
    process.expect(0);

    assert_eq!(workspace.titles(), ["0", "1", "2", "3", "4", "5", "6!", "7!", "8!", "9!"]);
}

#[test]
fn a_new_hook_that_fails_in_the_crawl_gives_way_to_the_previous_version() {
    let gate = Gate::default();
    let site = chain_of_pages(&gate);
    let workspace = Workspace::new(&site.url("/0"), json!({ "plugin": titles_and_hook() }));
    workspace.write("hook.js", "export const transform = (r) => r");
    let mut process = start_and_wait_at_gate(&workspace, &gate);

    workspace.write("hook.js", "export function transform(r) { if (r.title > 5) throw 'too high'; return r }");
    process.wait_for_stderr("is swapped", 1);
    gate.open();
    process.wait_for_stderr("rolled back", 1);
    process.expect(0);

    assert_eq!(workspace.titles().len(), 10);
}

#[test]
fn an_edit_to_an_imported_file_reaches_another_worker() {
    let Some(server) = Postgres::new() else { return };
    let gate = Gate::default();
    let site = chain_of_pages(&gate);
    let plugins = json!([titles_and_hook()[0], { "path": "hook.ts" }]);
    let [crawling, edited] = [(); 2].map(|()| {
        let config = json!({ "state": server.url(), "plugin": plugins, "http": { "timeout": "5m" } });
        let workspace = Workspace::new(&site.url("/0"), config);
        let script = "import { mark } from './mark'; export const transform = (r: any) => ({ title: r.title + mark })";
        workspace.write("hook.ts", script);
        workspace.write("mark.ts", "export const mark: string = ''");
        workspace
    });
    let mut first = start_and_wait_at_gate(&crawling, &gate);
    let mut second = edited.start();
    second.wait_for_stderr("run 1", 1);

    edited.write("mark.ts", "export const mark: string = '!'");
    first.wait_for_stderr("as on another worker", 1);
    gate.open();
    first.expect(0);
    second.expect(0);

    assert_eq!(crawling.titles(), ["0", "1", "2", "3", "4", "5", "6!", "7!", "8!", "9!"]);
}
