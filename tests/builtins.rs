//! Tests of the built-in plugins and the example configs, including the price job that the README shows.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Workspace, assert_contains_all, json_lines, repository, select, tools};

fn sorted_by_sku(mut records: Vec<Value>) -> Vec<Value> {
    records.sort_by_key(|record| record["sku"].to_string());
    records
}

/// Crawls the demo site with hand-written selectors, and returns what each product page shows, sorted by SKU.
fn visible_products(workspace: &Workspace) -> Vec<Value> {
    let mut plugin = select(json!({
        "name": "h1",
        "sku": ".sku",
        "brand": ".brand",
        "stock": ".stock",
        "price": { "css": ".price", "type": "price" },
        "image": { "css": "img", "type": "url" },
    }));
    plugin["match"] = "/p/".into();
    workspace.configure("demo.localhost", json!({ "plugin": [plugin] }));

    workspace.run();
    sorted_by_sku(workspace.records())
}

/// Returns a folder that has `configs/NAME.toml` as its job, and the files that the examples need.
fn example(name: &str) -> Workspace {
    let workspace = Workspace::empty();
    for (from, to) in [(&*format!("{name}.toml"), "job.toml"), ("form.js", "form.js"), ("parts.csv", "parts.csv")] {
        fs::copy(repository().join("configs").join(from), workspace.path(to)).unwrap();
    }
    workspace
}

/// Runs `configs/NAME.toml`, and asserts that it gives `record_count` records, one of which has all of `fields`.
#[track_caller]
fn assert_example_gives(name: &str, record_count: usize, fields: Value) {
    let workspace = example(name);

    workspace.run();

    let records = json_lines(&workspace.read(&format!("{name}.jsonl")));
    let fields = fields.as_object().unwrap();
    let has_fields = |record: &Value| fields.iter().all(|(field, value)| record[field] == *value);
    assert_eq!(records.len(), record_count, "{name}: {}", records[0]);
    assert!(records.iter().any(has_fields), "{name}: {}", records[0]);

    // An example stays on loopback, and meets only the few errors that the demo site has on purpose.
    let pages = workspace.pages();
    assert!(pages.iter().all(|page| page["url"].as_str().unwrap().contains(".localhost/")), "{name}");
    let failed_pages = pages.iter().filter(|page| !page["error"].is_null()).count();
    assert!(failed_pages <= 3, "{name}");
}

#[test]
fn the_built_plugins_are_as_new_as_their_sources() {
    let status = Command::new(repository().join("plugins/build.sh")).arg("--check").status().unwrap();
    assert!(status.success(), "run plugins/build.sh, and commit what it writes");
}

#[test]
fn the_price_job_extracts_what_each_demo_product_page_shows_and_then_sees_prices_change() {
    let workspace = Workspace::empty();
    fs::copy(repository().join("configs/prices.toml"), workspace.path("prices.toml")).unwrap();

    let summary = workspace.run_command("run prices.toml", 0).stderr;

    assert_contains_all(&summary, &["Run 1 finished", "demo.localhost", "1  http 404", "matching exclude"]);
    assert_contains_all(&summary, &["Sample records", "prices.jsonl", "Next"]);

    // A second job in the same folder gives the values to compare with.
    let first_run = sorted_by_sku(json_lines(&workspace.read("prices.jsonl")));
    let visible = visible_products(&workspace);
    assert_eq!(first_run.len(), 240);
    assert_eq!(visible.len(), 240);
    for (index, (record, shown)) in first_run.iter().zip(&visible).enumerate() {
        for field in ["name", "sku", "brand", "price", "image", "_url"] {
            assert_eq!(record[field], shown[field], "{field} of {record}");
            assert!(!record[field].is_null(), "{field} of {record}");
        }

        let number = index + 1;
        assert_eq!(record["sku"], format!("DEMO-{number:04}"));
        // The last digit of a GTIN is a check digit.
        assert_eq!(record["gtin"].as_str().unwrap()[..12], format!("200{number:09}"));
        let availability = if shown["stock"] == "in stock" { "InStock" } else { "OutOfStock" };
        assert_eq!(record["availability"], availability);
        assert_eq!(record["currency"], "USD");
        assert_eq!(record["_kind"], "product");
    }
    assert_eq!(first_run[0]["name"], "Classic Kettle");
    assert_eq!(first_run[0]["price"], 42.99);

    // The demo site has a page that fails once, a disallowed page and a redirect.
    assert_eq!(workspace.page("http://demo.localhost/p/13")["attempts"], 2);
    assert_eq!(workspace.page("http://demo.localhost/cart")["error"], "robots");
    assert_eq!(workspace.page("http://demo.localhost/offers")["final_url"], "http://demo.localhost/c/kitchen");

    // It also changes some prices between runs.
    workspace.run_command("run prices.toml", 0);
    let second_run = sorted_by_sku(json_lines(&workspace.read("prices.jsonl")));
    let changed = first_run.iter().zip(&second_run).filter(|(before, after)| before["price"] != after["price"]).count();
    assert_eq!(changed, 20);
}

#[test]
fn each_example_reads_the_demo_site() {
    assert_example_gives(
        "news",
        6,
        json!({ "title": "Looking after your garden things", "authors": ["Demo Shop"], "published": "2026-03-06" }),
    );
    assert_example_gives("markdown", 7, json!({ "title": "Journal", "language": "en" }));
    assert_example_gives(
        "api",
        240,
        json!({ "sku": "DEMO-0240", "price": 5.99, "url": "http://demo.localhost/p/240", "category": "workshop" }),
    );
    assert_example_gives(
        "listing",
        40,
        json!({ "number": 1, "price": 42.99, "maker": { "brand": "Brook & Vale", "country": "unknown" } }),
    );
    assert_example_gives(
        "list",
        40,
        json!({ "url": "http://demo.localhost/p/1", "title": "Classic Kettle", "price": 42.99 }),
    );
    assert_example_gives(
        "content",
        6,
        json!({ "title": "Looking after your garden things", "published": "2026-03-06" }),
    );
    assert_example_gives("login", 12, json!({ "sku": "DEMO-0240" }));
    assert_example_gives("tables", 3, json!({ "Region": "Mainland", "Service": "Next day", "Cost Large": "$12.00" }));
    assert_example_gives("seo", 518, json!({ "title": "Demo Shop", "description": null }));
    assert_example_gives("form", 16, json!({ "word": "kettle", "name": "Classic Kettle", "price": 42.99 }));
}

#[test]
fn the_example_of_steps_reads_the_prices_for_its_postcode() {
    if tools("chromium").is_some() {
        assert_example_gives("postcode", 2, json!({ "service": "Next day", "price": 14.0 }));
    }
}

#[test]
fn the_example_of_an_input_joins_each_row_to_its_offer() {
    let workspace = example("lookup");

    assert_contains_all(&workspace.run().stderr, &["DEMO-9999"]);

    let table = workspace.read("lookup.csv");
    assert_eq!(table.lines().count(), 4);
    assert!(table.lines().any(|row| row.contains("Classic Kettle") && row.contains("45.00")), "{table}");
}

#[test]
fn the_example_of_revisits_fetches_only_the_new_notice() {
    let workspace = example("new");
    workspace.run();

    assert_contains_all(&workspace.run().stderr, &["2 pages fetched, 0 failed, 10 reused, 11 records"]);

    let new_notices = json_lines(&workspace.read("new-notices.jsonl"));
    assert_eq!(new_notices.iter().map(|notice| &notice["title"]).collect::<Vec<_>>(), ["Notice 11: the Deluxe Teapot"]);
}

#[test]
fn the_example_of_files_saves_pdfs_an_image_and_markdown() {
    let workspace = example("files");

    workspace.run();

    assert_eq!(workspace.read("files.csv").lines().count(), 12);
    assert!(workspace.read("files/demo.localhost_80/notices/1.pdf").starts_with("%PDF-"));
    assert!(workspace.path("files/demo.localhost_80/images/1.jpg").exists());
    assert_contains_all(&workspace.read("pages/demo.localhost_80/notices/1.md"), &["# Notice 1: the Classic Kettle"]);
}

#[test]
fn every_built_in_plugin_copes_with_pathological_pages() {
    let workspace = Workspace::empty();
    let price = "<b class=price>$1</b>";
    let deep_markup = format!("<div itemscope itemprop=a typeof=T><ul><li><blockquote>{price}").repeat(250);
    let many_prices = format!("<p>{price} SKU: 123 <a href=/a>in stock</a>").repeat(5000);
    let deep_json = "[{\"a\":".repeat(50_000);
    let unclosed_objects = "{\"a\" ".repeat(50_000);
    let circular_microdata = "<p itemscope itemref='a a a a'><b id=a itemprop='p q r' itemscope itemref='a b'>\
                              <i id=b itemprop=s itemscope itemref='a b'>";
    let pages = [
        format!("<h1>x</h1>{deep_markup}"),
        format!("<h1>x</h1>{many_prices}"),
        format!("<h1>x</h1><script type=application/ld+json>{deep_json}</script>"),
        format!("<h1>x</h1><script>x price {unclosed_objects}</script>"),
        circular_microdata.to_owned(),
    ];

    for page in pages {
        workspace.write("page.html", page);
        for name in ["article", "content", "list", "markdown", "page", "product", "seo", "structured", "table"] {
            workspace.run_command(&format!("try builtin:{name} page.html --set timeout=1m"), 0);
        }
    }

    // A table whose spans multiply into too many cells is refused.
    workspace.write("page.html", format!("<table>{}", "<tr><td colspan=1000 rowspan=0>x".repeat(2000)));
    assert_contains_all(&workspace.run_command("try builtin:table page.html", 1).stderr, &["limit of 1,000,000 cells"]);
}
