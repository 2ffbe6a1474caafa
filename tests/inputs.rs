//! Tests crawls that start from `[[input]]` tables. Templates and layouts are tested in `config/input/tests.rs`.

use serde_json::{Value, json};

use crate::harness::{
    Gate, Postgres, Reply, Site, Workspace, assert_contains_all, html, json_lines, numbers, plugin_fields, select,
    wait_until,
};

/// Returns a site whose pages are titled with the request's body, or else with its path. A path with `gone` is a 404.
fn echo_site() -> Site {
    Site::new(|request| match request.body.as_str() {
        _ if request.path.contains("gone") => Reply::status(404),
        "" => html(&request.path, &[]).into(),
        body => html(body, &[]).into(),
    })
}

/// Returns a workspace whose one input reads `rows` from `in.csv`.
fn workspace_with_rows(url: &str, rows: &str, mut config: Value) -> Workspace {
    if config["input"].is_null() {
        config["input"] = json!([{}]);
    }
    config["input"][0]["file"] = "in.csv".into();
    config["input"][0]["url"] = url.into();
    let workspace = Workspace::new("", config);
    workspace.write("in.csv", rows);
    workspace
}

/// Returns each record's title and `_input`, sorted.
fn titles_and_rows(records: &[Value]) -> Value {
    let mut pairs: Vec<Value> = records.iter().map(|record| json!([record["title"], record["_input"]])).collect();
    pairs.sort_by_key(Value::to_string);
    pairs.into()
}

#[test]
fn a_workbook_gives_its_values_as_they_are_shown() {
    let site = echo_site();
    let workspace = Workspace::new("", json!({ "input": [{ "file": "stock.xlsx", "url": site.url("/{sku}") }] }));
    workspace.write("stock.xlsx", include_bytes!("inputs/stock.xlsx"));

    assert_contains_all(&workspace.run_command("check job.toml", 0).stderr, &["3 input rows", "stock.xlsx:8: skipped"]);
    workspace.run();

    let row = |sku: &str, price: &str, since: &str, website: &str| {
        let input = json!({ "SKU": sku, "Price": price, "Since": since, "Website": website });
        json!([format!("/{sku}"), input])
    };
    let expected = json!([
        row("00123456789012345678", "", "", "http://b.example/"),
        row("007", "1.50", "2024-02-01", "http://a.example/"),
        row("4006381333931", "0.3", "", ""),
    ]);
    assert_eq!(titles_and_rows(&workspace.records()), expected);

    workspace.run_command("run job.toml --set input.0.sheet=old", 0);
    assert_eq!(workspace.titles(), ["/hidden"]);
    let stderr = workspace.run_command("check job.toml --set input.0.sheet=New", 2).stderr;
    assert_contains_all(&stderr, &["no sheet `New`, only `Cover`, `Old`, `Stock`"]);
}

#[test]
fn rows_are_posted_as_forms_or_as_json() {
    let site = echo_site();
    let inputs = json!([
        { "file": "in.csv", "url": site.url("/form"), "form": { "q": "{name}", "in": ["a", 2] } },
        { "file": "in.csv", "url": site.url("/json"), "json": { "find": [{ "id": "{id}", "q": "<{name}>" }], "n": 5 } },
    ]);
    let workspace = Workspace::new("", json!({ "input": inputs }));
    workspace.write("in.csv", "id,name\n1,\"a&b \"\"é\"\"\"\n");

    workspace.run();

    let mut posts = Vec::new();
    for request in site.requests().iter().filter(|request| request.method == "POST") {
        posts.push(format!("{} {}", request.header("content-type").unwrap(), request.body));
    }
    posts.sort();
    let expected = [
        r#"application/json {"find":[{"id":"1","q":"<a&b \"é\">"}],"n":5}"#,
        "application/x-www-form-urlencoded q=a%26b+%22%C3%A9%22&in=a&in=2",
    ];
    assert_eq!(posts, expected);
}

/// Returns a site whose search form has a token, which must be the one in the cookie that came with the form.
fn site_with_token() -> Site {
    Site::new(|request| match request.path.as_str() {
        "/search" => {
            let cookie = request.header("cookie").map_or(format!("token={}", request.earlier_requests), str::to_owned);
            let token = cookie.trim_start_matches("token=");
            let fields = format!("<input type=hidden name=token value={token}><input name=q>");
            let form = format!("<form class=search method=post action=/results>{fields}</form>");
            Reply::new(200, "text/html", form).header("Set-Cookie", cookie.as_str())
        }
        "/results" => match request.body.split_once("&q=") {
            Some((token, query)) if request.header("cookie") == Some(token) => html(query, &[]).into(),
            _ => Reply::status(403),
        },
        _ => Reply::status(404),
    })
}

const SEARCH_SCRIPT: &str = r#"export function extract(page, out) {
    if (!page.input) return out.emit("item", { title: "no row" });
    if (page.context) return out.emit("item", { title: page.textOf("title") + " for " + page.input.sku });
    out.submit(page.selectFirst("form.search"), { q: page.input.sku }, { context: "results" });
}"#;

#[test]
fn a_plugin_submits_each_row_through_a_form_that_has_a_token() {
    let site = site_with_token();
    let config = json!({ "rate": { "host_concurrency": 1 }, "plugin": [{ "path": "search.js" }] });
    let workspace = workspace_with_rows(&site.url("/search"), "sku,ours\n007,1\ngone,2\n", config);
    workspace.write("search.js", SEARCH_SCRIPT);

    workspace.run();

    let expected =
        json!([["007 for 007", { "sku": "007", "ours": "1" }], ["gone for gone", { "sku": "gone", "ours": "2" }]]);
    assert_eq!(titles_and_rows(&workspace.records()), expected);
    let tried = workspace.run_command(&format!("try job.toml {}", site.url("/search")), 0);
    assert_eq!(json_lines(&tried.stdout)[0]["title"], "no row");
}

#[test]
fn try_with_no_page_reads_the_first_row_and_a_fixture_keeps_it() {
    let site = Site::new(|request| match (request.method.as_str(), request.path.as_str()) {
        ("POST", "/find") => Reply { status: 303, ..Reply::redirect(&format!("/found?{}", request.body)) },
        (method, path) => html(&format!("{method} {path}"), &[]).into(),
    });
    let config = json!({ "input": [{ "form": { "q": "{sku}" } }], "plugin": [{ "path": "row.js" }] });
    let workspace = workspace_with_rows(&site.url("/find"), "sku,ours\n,0\n007,1\n008,2\n", config);
    let script =
        "export const extract = (page, out) => out.emit('item', { title: page.textOf('title'), ...page.input })";
    workspace.write("row.js", script);

    let tried = workspace.run_command("try job.toml --save", 0);

    let record = plugin_fields(&json_lines(&tried.stdout)[0]);
    assert_eq!(record, json!({ "title": "GET /found?q=007", "sku": "007", "ours": "1" }));
    assert_contains_all(&workspace.run_command("plugin test job.toml", 0).stderr, &["1 of 1"]);
}

#[test]
fn a_link_to_the_page_of_a_row_is_not_followed_and_seed_flags_replace_the_rows() {
    let site = Site::from_pages(&[("/1", &["/2", "/other"]), ("/2", &["/1"]), ("/other", &[])]);
    let workspace = Workspace::new("", json!({ "input": [{ "url": site.url("/{1..2}") }] }));

    workspace.run();
    let expected = json!([["/1", { "n": "1" }], ["/2", { "n": "2" }], ["/other", null]]);
    assert_eq!(titles_and_rows(&workspace.records()), expected);

    workspace.run_command(&format!("run job.toml --seed {}", site.url("/other")), 0);
    assert_eq!(titles_and_rows(&workspace.records()), json!([["/other", null]]));
}

#[test]
fn the_row_reaches_follow_ups_failures_and_transform_and_a_replay_gives_the_same() {
    let site = Site::new(|request| match request.path.as_str() {
        "/gone" => Reply::status(404),
        "/cut" => Reply { cut: Some(3), ..html("cut", &[]).into() },
        path => html(path, &[]).into(),
    });
    let config = json!({
        "crawl": { "archive": true },
        "retry": { "max_retries": 0 },
        "plugin": [{ "path": "read.js" }, { "path": "join.js" }],
    });
    // A column has the name of the engine's first field.
    let workspace = workspace_with_rows(&site.url("/s/{sku}"), "sku,_url\na,1\nb,2\n", config);
    workspace.write(
        "read.js",
        r#"export function extract(page, out) {
            if (page.context) return out.emit("item", { title: "detail " + page.context });
            for (const path of ["/detail", "/gone", "/cut"]) out.follow(path, { context: "x" });
        }
        export function failed(failure, out) { out.emit("item", { title: failure.url.split("/").pop() }); }"#,
    );
    workspace
        .write("join.js", "export const transform = (record) => ({ title: record._input.sku + ' ' + record.title });");

    workspace.run();

    let mut expected = Vec::new();
    for (sku, number) in [("a", "1"), ("b", "2")] {
        for title in ["cut", "detail x", "gone"] {
            expected.push(json!([format!("{sku} {title}"), { "sku": sku, "_url": number }]));
        }
    }
    assert_eq!(titles_and_rows(&workspace.records()), json!(expected));
    assert!(workspace.records().iter().all(|record| record["_url"].as_str().unwrap().starts_with("http")));

    workspace.run_command("replay job.toml", 0);
    let replayed = json_lines(&workspace.run_command("export job.toml --run 2", 0).stdout);
    assert_eq!(titles_and_rows(&replayed), json!(expected));
}

#[test]
fn tables_get_a_column_for_each_column_of_the_row() {
    let site = echo_site();
    let outputs = json!([{ "path": "out.csv" }, { "path": "out.db" }, { "path": "out.parquet" }]);
    let config = json!({ "output": outputs });
    let workspace = workspace_with_rows(&site.url("/{sku}"), "sku,note\n007,=1+1\n", config);

    workspace.run();

    let starts = ["\"title\",\"_input.sku\",\"_input.note\",\"_url\"", "\n\"/007\",\"007\",\"'=1+1\",\"http"];
    assert_contains_all(&workspace.read("out.csv"), &starts);
    let rows = workspace.sqlite("out.db", r#"SELECT "_input.sku", "_input.note" FROM record"#);
    assert_eq!(rows, [json!(["007", "=1+1"])]);
    let parquet = std::fs::read(workspace.path("out.parquet")).unwrap();
    assert_contains_all(&String::from_utf8_lossy(&parquet), &["_input.sku", "_input.note"]);
}

#[test]
fn rows_that_post_to_one_url_are_told_apart_in_changes_and_upserts() {
    let site = echo_site();
    let config = json!({ "input": [{ "form": { "q": "{sku}" } }], "output": [{ "path": "out.db", "upsert": true }] });
    let workspace = workspace_with_rows(&site.url("/s"), "sku\na\nb\nc\n", config);
    workspace.run();

    workspace.write("in.csv", "sku\nd\nc\nb\n");
    workspace.run();

    let changes = json_lines(&workspace.run_command("changes job.toml --json", 0).stdout);
    let changes: Vec<Value> =
        changes.iter().map(|line| json!([line["change"], line["before"]["title"], line["after"]["title"]])).collect();
    assert_eq!(changes, [json!(["removed", "q=a", null]), json!(["added", null, "q=d"])]);
    let rows = workspace.sqlite("out.db", "SELECT title, _run FROM record ORDER BY title");
    assert_eq!(json!(rows), json!([["q=a", 1], ["q=b", 2], ["q=c", 2], ["q=d", 2]]));
}

#[test]
fn a_record_with_a_key_is_the_same_from_any_row() {
    let site = echo_site();
    let mut plugin = select(json!({ "title": "title" }));
    plugin["key"] = "title".into();
    let config = json!({ "plugin": [plugin] });
    let workspace = workspace_with_rows(&site.url("/{sku}"), "sku,ours\na,1\na,2\n", config);
    workspace.run();

    workspace.write("in.csv", "sku,ours\na,3\na,4\n");
    let stderr = workspace.run().stderr;

    assert_eq!(workspace.titles(), ["/a", "/a"]);
    assert_contains_all(&stderr, &["0 added, 0 changed, 0 removed."]);
    assert!(!stderr.contains("Warnings"), "{stderr}");
}

#[test]
fn the_summary_names_the_rows_that_gave_no_record() {
    let site = echo_site();
    let missing: String = (0..11).map(|number| format!("gone{number},x\n")).collect();
    let rows = format!("sku,note\na,x\n\n{missing}a,x\n");
    let workspace = workspace_with_rows(&site.url("/{sku}"), &rows, json!({}));

    let stderr = workspace.run().stderr;

    let lines = ["11 of 13 rows gave no record:\n  in.csv:4: gone0\n", "engine export job.toml --missing"];
    assert_contains_all(&stderr, &lines);
    let listed = json_lines(&workspace.run_command("export job.toml --missing", 0).stdout);
    let last =
        json!({ "file": "in.csv", "line": 14, "url": site.url("/gone10"), "_input": { "sku": "gone10", "note": "x" } });
    assert_eq!((listed.len(), &listed[10]), (11, &last));

    let stderr = workspace.run_command("run job.toml --set crawl.max_pages=1", 0).stderr;
    assert_contains_all(&stderr, &["1 of 13 rows gave records before the limit"]);
    assert!(!stderr.contains("gave no record"), "{stderr}");
}

#[test]
fn only_a_host_that_the_config_itself_names_is_sent_its_credentials() {
    // The proxy answers for every host by itself.
    let proxy = Site::new(|request| {
        let title = format!("{} {}", request.path, request.header("authorization").unwrap_or("none"));
        html(&title, &[]).into()
    });
    let config = json!({
        "input": [
            { "file": "in.csv", "url": "http://named.example/{shop}" },
            { "file": "in.csv", "url": "http://{shop}/" },
        ],
        "http": { "proxies": [proxy.url("")], "headers": { "Authorization": "secret" } },
    });
    let workspace = Workspace::new("", config);
    workspace.write("in.csv", "shop\nlisted.example\n");

    workspace.run();

    assert_eq!(workspace.titles(), ["http://listed.example/ none", "http://named.example/listed.example secret"]);
}

/// Kills a crawl of 100 rows halfway, puts `added` at the top, and checks that the resumed run has each row once.
fn assert_each_row_once_after_a_kill(config: Value, added: &[&str]) {
    let gate = Gate::default();
    let site = Site::new({
        let gate = gate.clone();
        move |request| {
            if request.path == "/50" {
                gate.wait();
            }
            html(&request.path[1..], &[]).into()
        }
    });
    let rows: String = (0..99).chain([7]).map(|number| format!("{number}\n")).collect();
    let workspace = workspace_with_rows(&site.url("/{id}"), &format!("id\n{rows}"), config);

    let mut process = workspace.start();
    wait_until("a row is in flight", || gate.arrivals() > 0);
    wait_until("some rows are committed", || workspace.status("records")[0].as_u64() > Some(0));
    process.kill();
    gate.open();
    workspace.write("in.csv", format!("id\n{}{rows}", added.iter().flat_map(|id| [id, "\n"]).collect::<String>()));
    let stderr = workspace.run().stderr;

    let mut expected = numbers(99);
    expected.extend(added.iter().chain(&["7"]).map(|&id| id.to_owned()));
    expected.sort();
    assert_eq!(workspace.titles(), expected);
    assert_eq!(workspace.status("run records"), json!([1, expected.len()]));
    assert!(!stderr.contains("Input rows"), "{stderr}");
}

#[test]
fn each_row_gives_its_records_once_after_a_kill_and_an_edit() {
    assert_each_row_once_after_a_kill(json!({}), &["new", "7"]);
}

#[test]
fn each_row_gives_its_records_once_with_state_in_postgresql() {
    let Some(server) = Postgres::new() else { return };
    assert_each_row_once_after_a_kill(json!({ "state": server.url() }), &[]);
}

#[test]
fn a_worker_with_other_rows_is_refused() {
    let Some(server) = Postgres::new() else { return };
    let gate = Gate::default();
    let site = Site::new({
        let gate = gate.clone();
        move |_| {
            gate.wait();
            html("page", &[]).into()
        }
    });
    let workspace = workspace_with_rows(&site.url("/{id}"), "id\n1\n", json!({ "state": server.url() }));
    workspace.write("other.csv", "id\n2\n");
    let first = workspace.start();
    wait_until("the first worker is at work", || gate.arrivals() > 0);

    let stderr = workspace.run_command("run job.toml --set input.0.file=other.csv", 2).stderr;

    assert_contains_all(&stderr, &["`input` differs"]);
    gate.open();
    first.expect(0);
}
