//! Configs that are added, edited, broken and removed while a server runs, and the table of `engine status FOLDER`.

use std::fs;

use serde_json::{Value, json};

use super::{Hook, ON_LEAP_DAYS, Server, add_crawl, site_with_pages};
use crate::harness::{Gate, Site, Workspace, assert_contains_all, numbered_tree, numbers, repository, wait_until};

fn message(crawl: &Value) -> &str {
    crawl["problems"][0]["message"].as_str().unwrap()
}

#[test]
fn a_config_that_is_added_edited_or_removed_takes_effect() {
    let site = site_with_pages(5);
    let workspace = Workspace::empty();
    let server = Server::start(&workspace);
    assert!(server.crawls().is_empty());

    workspace.write("common.toml", "schedule = '1h'\nhttp.user_agent = 'first/1'");
    workspace.write(".hidden.toml", "not a config");
    add_crawl(&workspace, "shop", &site, json!({ "extends": "common.toml" }));
    server.wait_until_finished("shop", 1);
    assert_eq!(server.names(), ["shop"]);

    workspace.write("common.toml", "schedule = '100ms'\nhttp.user_agent = 'second/1'");
    wait_until("the extended file is used", || site.requests().pop().unwrap().header("user-agent") == Some("second/1"));

    add_crawl(&workspace, "shop", &site, json!({ "name": "renamed", "extends": "common.toml", "schedule": "1h" }));
    server.wait_until_finished("renamed", 1);
    assert_eq!(server.names(), ["renamed"]);

    workspace.shell("rm shop.toml common.toml");
    wait_until("the crawl has gone", || server.crawls().is_empty());
    assert_eq!(server.request_run("renamed"), 404);
    assert!(workspace.path(".engine/renamed/runs/1").exists());
}

#[test]
fn the_run_of_a_removed_config_stops_and_resumes_when_the_config_returns() {
    let gate = Gate::default();
    let site_gate = gate.clone();
    let site = Site::new(move |request| {
        site_gate.wait();
        numbered_tree(request, 50)
    });
    let workspace = Workspace::empty();
    add_crawl(&workspace, "shop", &site, json!({ "schedule": "1h" }));
    let mut server = Server::start(&workspace);
    wait_until("the run has begun", || gate.arrivals() > 0);

    workspace.shell("mv shop.toml shop.off");
    server.engine.wait_for_stderr("no longer served", 1);
    gate.open();
    server.engine.wait_for_stderr("Run 1 has stopped", 1);

    workspace.shell("mv shop.off shop.toml");
    server.wait_until_finished("shop", 1);
    assert_eq!(server.titles("shop"), numbers(50));
}

#[test]
fn a_broken_config_is_failing_and_is_told_of_through_its_last_good_tables_until_it_is_mended() {
    let site = site_with_pages(1);
    let hook = Hook::new();
    let workspace = Workspace::empty();
    let config = json!({ "schedule": ON_LEAP_DAYS, "notify": hook.tables(), "plugin": [{ "path": "a.js" }] });
    let plugin = "function extract(page, out) { out.emit('item', { title: 'a' }) }";
    workspace.write("a.js", plugin);
    add_crawl(&workspace, "shop", &site, config);
    let good_config = workspace.read("shop.toml");
    let server = Server::start(&workspace);
    assert_eq!(server.request_run("shop"), 202);
    server.wait_until_finished("shop", 1);

    workspace.write("shop.toml", "[crawl\nseeds = 1");
    let crawl = server.wait_for("shop", json!({ "health": "failing", "run": 1, "next_run_at": null }));
    assert_contains_all(message(&crawl), &["not valid TOML", "shop.toml, line 1"]);
    assert_eq!(server.request_run("shop"), 422);
    assert_eq!(server.titles("shop"), ["a"]);
    hook.wait_for(&["failed"]);
    assert_eq!(hook.events()[0]["cause"], "config");

    workspace.write("shop.toml", &good_config);
    hook.wait_for(&["failed", "recovered"]);
    server.wait_for("shop", json!({ "health": "ok", "run": 1 }));

    workspace.write("a.js", "function extract( {");
    hook.wait_for(&["failed", "recovered", "failed"]);
    assert_contains_all(message(&server.crawl("shop")), &["plugin `a`"]);
    workspace.write("a.js", plugin);
    hook.wait_for(&["failed", "recovered", "failed", "recovered"]);

    // A config that breaks while the server is down still has its tables.
    drop(server);
    workspace.write("shop.toml", good_config + "kep_runs = 3");
    let _server = Server::start(&workspace);
    hook.wait_for(&["failed", "recovered", "failed", "recovered", "failed"]);
    assert_eq!(site.fetched(), ["/"]);
}

#[test]
fn a_config_that_claims_anothers_name_state_or_file_does_not_run() {
    let site = site_with_pages(1);
    let workspace = Workspace::empty();
    let outputs = json!([{ "path": "a.jsonl" }, { "path": "all.db" }]);
    add_crawl(&workspace, "a", &site, json!({ "schedule": "1h", "output": outputs }));
    add_crawl(&workspace, "b", &site, json!({ "schedule": "1h", "name": "a" }));
    add_crawl(&workspace, "c", &site, json!({ "schedule": "1h", "state": ".engine/a" }));
    add_crawl(&workspace, "d", &site, json!({ "schedule": "1h", "output": outputs }));
    add_crawl(&workspace, "e", &site, json!({ "schedule": "1h", "output": [{ "path": "all.db" }] }));
    workspace.write("f.toml", "extends = 'f.toml'");
    let server = Server::start_with_setup(&workspace, "", "serve . a.toml --listen 0");

    server.wait_until_finished("a", 1);
    server.wait_until_finished("e", 1);
    assert_eq!(server.names(), ["b.toml", "c", "d", "f", "a", "e"]);
    let reasons = ["has the name `a` too", "the same `state` folder", "writes to a.jsonl too", "extends itself"];
    for (crawl, reason) in server.crawls().iter().zip(reasons) {
        assert_contains_all(message(crawl), &[reason]);
        assert_eq!(crawl["run"], Value::Null);
    }
}

#[test]
fn the_status_of_a_folder_is_the_servers_list_and_needs_none_of_its_secrets() {
    let site = site_with_pages(3);
    let workspace = Workspace::empty();
    let secret_header = json!({ "headers": { "X-Key": "${SERVERS_KEY}" } });
    add_crawl(&workspace, "fine", &site, json!({ "schedule": "1h", "http": secret_header }));
    add_crawl(&workspace, "short", &site, json!({ "schedule": "1h", "check": [{ "min_records": 5 }] }));
    add_crawl(&workspace, "waiting", &site, json!({}));
    workspace.write("typo.toml", "[crawl]\nsedes = 1");
    let server = Server::start_with_setup(&workspace, "export SERVERS_KEY=x", "serve --listen 0");
    server.wait_until_finished("fine", 1);
    server.wait_until_finished("short", 1);

    let listed: Vec<Value> = serde_json::from_str(&workspace.run_command("status . --json", 0).stdout).unwrap();
    assert_eq!(listed, server.crawls());
    drop(server);

    let table = workspace.run_command("status .", 0).stdout;
    let first_words: Vec<&str> = table.lines().filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(first_words, ["Crawl", "short", "check:", "typo", "config:", "fine", "waiting"]);
    assert_contains_all(
        &table,
        &["failing", "min_records is 5", "unknown key `sedes` (typo.toml, line 2)", "run 1, finished", "never"],
    );
    workspace.run_command("status . --set name=x", 2);
}

#[test]
fn the_example_folder_serves_as_it_stands() {
    let workspace = Workspace::empty();
    workspace.shell(&format!("mkdir served; cp '{}'/configs/served/*.toml served", repository().display()));
    let server = Server::start_with_setup(&workspace, "", "serve served --listen 0");

    assert_eq!(server.names(), ["audit", "news", "prices"]);
    assert_eq!(server.request_run("audit"), 202);
    for name in ["audit", "news", "prices"] {
        let crawl = server.wait_until_finished(name, 1);
        assert_eq!(crawl["health"], "ok", "{crawl}");
        assert!(crawl["records"].as_u64() > Some(0));
    }
    assert!(fs::metadata(workspace.path("served/prices.csv")).unwrap().len() > 0);
}
