//! A server's routes: their OpenAPI document, the token, the limits, the metrics, and the table of crawls in a browser.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;

use regex::Regex;
use serde_json::{Value, json};

use super::{ON_LEAP_DAYS, Response, Server, add_crawl, site_with_pages};
use crate::harness::{Gate, Shop, Site, Workspace, assert_contains_all, html, json_lines, run_scenario, tools};

/// Starts a server with the crawls `job`, which has run twice, `held`, whose run cannot finish, and `broken`.
fn server_with_every_state() -> (Workspace, Server, [Site; 2]) {
    let shop = Shop::new();
    let workspace = shop.workspace(json!({ "key": "sku" }), json!({ "schedule": ON_LEAP_DAYS }));
    shop.stock(&[("a", 1.0), ("b", 2.0)]);
    workspace.run();
    shop.stock(&[("a", 3.0), ("c", 2.0)]);
    shop.fail("/c", 404);
    workspace.run();

    let never_opened = Gate::default();
    let held_site = Site::new(move |_| {
        never_opened.wait();
        html("held", &[]).into()
    });
    add_crawl(&workspace, "held", &held_site, json!({ "schedule": "1h", "http": { "timeout": "1h" } }));
    workspace.write("broken.toml", "crawl.sedes = 1");
    let server = Server::start(&workspace);
    server.wait_for("held", json!({ "run": 1 }));
    (workspace, server, [shop.site, held_site])
}

/// Returns the values that a response's schema has to fit: its lines, its JSON or its text.
fn instances(media_type: &str, response: &Response) -> Vec<Value> {
    match media_type {
        "application/x-ndjson" => json_lines(&response.body),
        "application/json" => vec![serde_json::from_str(&response.body).unwrap()],
        _ => vec![response.body.as_str().into()],
    }
}

#[test]
fn every_route_and_every_answer_is_as_the_openapi_document_says() {
    let Some(tool_setup) = tools("check-jsonschema") else { return };
    let (workspace, server, _sites) = server_with_every_state();
    let document: Value = serde_json::from_str(&server.get("/openapi.json")).unwrap();
    let paths = document["paths"].as_object().unwrap();

    let source = include_str!("../../engine/src/server/service/mod.rs");
    let public_routes = source.split("fn public_routes").nth(1).unwrap().split("fn dashboard_routes").next().unwrap();
    let route_call = Regex::new(r#"\.route\("(.*?)", (\w+)"#).unwrap();
    let mut routes: BTreeSet<String> =
        route_call.captures_iter(public_routes).map(|found| format!("{} {}", &found[2], &found[1])).collect();
    routes.insert("get /health".to_owned());

    // Every operation is tried with every crawl and query. Each answer must be listed, and each that is listed must come.
    let mut schemas = Vec::new();
    let mut answers = Vec::new();
    for (path, operations) in paths {
        // Schemathesis tries the routes of Firecrawl's API.
        if path.starts_with("/v") {
            assert!(
                routes.remove(&format!("get {path}")) || routes.remove(&format!("post {path}")),
                "{path} is no route"
            );
            continue;
        }
        for (method, operation) in operations.as_object().unwrap() {
            assert!(routes.remove(&format!("{method} {path}")), "{method} {path} is no route");
            let responses = operation["responses"].as_object().unwrap();
            let mut unseen: BTreeSet<&String> = responses.keys().filter(|status| *status != "default").collect();
            for target in ["job", "held", "broken", "nobody"].map(|name| path.replace("{name}", name)) {
                for query in ["", "?run=1", "?run=99", "?run=x"] {
                    let response = server.send(&format!("{} {target}{query}", method.to_uppercase()), "");
                    let status = response.status.to_string();
                    let described = responses.get(&status).unwrap_or_else(|| panic!("{target}{query} gave {status}"));
                    unseen.remove(&status);

                    let (media_type, content) = described["content"].as_object().unwrap().iter().next().unwrap();
                    assert_contains_all(&response.head, &[&format!("content-type: {media_type}")]);
                    schemas.push(json!({ "type": "array", "items": content["schema"] }));
                    answers.push(instances(media_type, &response));
                }
            }
            assert!(unseen.is_empty(), "{method} {path} never gave {unseen:?}");
        }
    }
    assert!(routes.is_empty(), "the document lacks {routes:?}");

    let schema = json!({ "prefixItems": schemas, "components": document["components"] });
    workspace.write("schema.json", schema.to_string());
    workspace.write("answers.json", json!(answers).to_string());
    workspace.shell(&format!("{tool_setup}; check-jsonschema --schemafile schema.json answers.json"));

    let described_keys = document["components"]["schemas"]["Crawl"]["properties"].as_object().unwrap().keys();
    assert!(described_keys.eq(server.crawl("job").as_object().unwrap().keys()));
}

#[test]
fn the_routes_give_what_the_commands_print() {
    let (workspace, server, _sites) = server_with_every_state();

    for (route, command) in [
        ("records", "export job.toml"),
        ("records?run=1", "export job.toml --run 1"),
        ("records?kind=item", "export job.toml --kind item"),
        ("pages", "export job.toml --pages"),
        ("changes", "changes job.toml --json"),
    ] {
        let printed = workspace.run_command(command, 0).stdout;
        assert!(!printed.is_empty(), "{command}");
        assert_eq!(server.get(&format!("/api/crawls/job/{route}")), printed, "{route}");
    }
    assert_eq!(server.get("/api/crawls/job/records?kind=other"), "");

    let status: Value = serde_json::from_str(&workspace.run_command("status job.toml --json", 0).stdout).unwrap();
    let listed = server.crawl("job");
    assert!(status.as_object().unwrap().iter().all(|(key, value)| listed[key] == *value), "{listed}");
    assert_eq!(listed["recent_runs"].as_array().unwrap().iter().map(|run| &run["records"]).collect::<Vec<_>>(), [2, 1]);
}

#[test]
fn the_metrics_cover_every_crawl_with_each_metrics_samples_together() {
    let (_workspace, server, _sites) = server_with_every_state();

    let metrics = server.get("/metrics");

    assert_contains_all(
        &metrics,
        &[
            "engine_health{crawl=\"broken\",health=\"failing\"} 1\n",
            "engine_problems{crawl=\"broken\",cause=\"config\"} 1\n",
            "engine_running{crawl=\"held\"} 1\n",
            "engine_run{crawl=\"job\"} 2\n",
            "engine_next_run_timestamp_seconds{crawl=\"job\"} ",
        ],
    );
    let mut names: Vec<&str> =
        metrics.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split('{').next()).collect();
    names.dedup();
    assert_eq!(names.len(), BTreeSet::from_iter(&names).len());
}

#[test]
fn a_token_guards_every_route_but_health_and_is_required_off_loopback() {
    let site = site_with_pages(1);
    let workspace = Workspace::empty();
    add_crawl(&workspace, "shop", &site, json!({ "schedule": "1h" }));
    let refusal = workspace.start_with_setup("export ENGINE_TOKEN=", "serve --listen 0.0.0.0:0").expect(2).stderr;
    assert_contains_all(&refusal, &["ENGINE_TOKEN must be set"]);
    assert_contains_all(&workspace.run_command("serve nowhere --listen 0", 2).stderr, &["cannot read nowhere"]);
    assert_eq!(site.request_count(), 0);

    let token = "c2VjcmV0+secret/word==";
    let mut server = Server::start_with_setup(&workspace, &format!("export ENGINE_TOKEN={token}"), "serve --listen 0");
    let routes = [
        "/",
        "/api/crawls",
        "/api/crawls/shop/records",
        "/metrics",
        "/openapi.json",
        "/crawls/shop/status",
        "/assets/-/app.js",
    ];
    for headers in ["Host: localhost", "Host: localhost\r\nAuthorization: Bearer wrong"] {
        server.headers = headers.to_owned();
        assert_eq!(server.send("GET /health", "").status, 200);
        assert_eq!(server.request_run("shop"), 401);
        for route in routes.iter().chain(&["/nothing"]) {
            assert_eq!(server.send(&format!("GET {route}"), "").status, 401, "{route}");
        }
    }

    server.headers = format!("Host: proxy.example\r\nAuthorization: Bearer {token}");
    server.wait_until_finished("shop", 1);
    for route in routes {
        server.get(route);
    }
    assert!(!server.engine.stderr().contains(token));
}

#[test]
fn without_a_token_no_other_site_can_start_a_run_and_requests_are_bounded() {
    let site = site_with_pages(1);
    let workspace = Workspace::empty();
    add_crawl(&workspace, "shop", &site, json!({}));
    let mut server = Server::start(&workspace);

    assert_eq!(server.send("POST /api/crawls/shop/runs", &"x".repeat((1 << 20) + 1)).status, 413);
    assert_eq!(server.send("DELETE /api/crawls", "").status, 405);
    for headers in ["Host: localhost\r\nOrigin: http://other.example", "Host: rebound.example"] {
        server.headers = headers.to_owned();
        assert_eq!(server.request_run("shop"), 403);
    }
    assert_eq!(site.request_count(), 0);

    server.headers = "Host: localhost".to_owned();
    assert_eq!(server.send("POST /api/crawls/shop/runs", &"x".repeat(1 << 20)).status, 202);
}

#[test]
fn a_long_reply_is_streamed_and_a_client_that_stops_reading_holds_up_no_other() {
    let site = site_with_pages(30);
    let workspace = Workspace::empty();
    workspace.write(
        "large.js",
        "function extract(page, out) { for (let n = 0; n < 10; n++) out.emit('item', { text: 'x'.repeat(1e5) }) }",
    );
    add_crawl(
        &workspace,
        "shop",
        &site,
        json!({ "schedule": "1h", "plugin": [{ "path": "large.js", "timeout": "1m" }], "output": [] }),
    );
    let server = Server::start(&workspace);
    server.wait_until_finished("shop", 1);

    let stalled_clients = [(); 5].map(|()| {
        let mut client = TcpStream::connect(&server.address).unwrap();
        client.write_all(b"GET /api/crawls/shop/records HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        let mut start = [0; 500];
        client.read_exact(&mut start).unwrap();
        assert_contains_all(&String::from_utf8_lossy(&start), &["transfer-encoding: chunked"]);
        client
    });

    assert_eq!(server.get("/api/crawls/shop/records").lines().count(), 300);
    assert_eq!(server.crawl("shop")["records"], 300);
    drop(stalled_clients);
}

#[test]
fn in_a_browser_the_table_of_crawls_shows_health_starts_runs_and_leads_to_each_crawl() {
    let site = site_with_pages(3);
    let endless_site = site_with_pages(100_000);
    let workspace = Workspace::empty();
    add_crawl(&workspace, "fine", &site, json!({ "name": "a <b>&shop #1?", "schedule": "1h" }));
    add_crawl(&workspace, "short", &site, json!({ "schedule": "1h", "check": [{ "min_records": 5 }] }));
    add_crawl(&workspace, "endless", &endless_site, json!({ "rate": { "per_host": 10 } }));
    workspace.write("typo.toml", "'<img src=/x onerror=alert(1)>' = 1");
    let token = "c2VjcmV0+secret/word==";
    let server = Server::start_with_setup(&workspace, &format!("export ENGINE_TOKEN={token}"), "serve --listen 0");

    let url = format!("http://{}/?token={token}", server.address);
    if run_scenario(&workspace, "basics.table_of_crawls_shows_health_and_starts_runs", &url, &site).is_none() {
        return;
    }

    assert_eq!(workspace.run_command("export fine.toml --run 2", 0).stdout.lines().count(), 3);
}
