//! The built-in plugins, and the main job that the README promises.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Trial, assert_has, json_lines, repository, select};

#[test]
fn the_built_plugins_are_as_new_as_their_sources() {
    let status = Command::new(repository().join("plugins/build.sh")).arg("--check").status().unwrap();
    assert!(status.success(), "run plugins/build.sh, and commit what it writes");
}

fn by_sku(mut records: Vec<Value>) -> Vec<Value> {
    records.sort_by_key(|record| record["sku"].to_string());
    records
}

#[test]
fn the_main_job_gives_every_demo_product_what_its_page_shows_and_some_prices_then_move() {
    let trial = Trial::empty();
    fs::copy(repository().join("configs/prices.toml"), trial.path("prices.toml")).unwrap();
    let summary = trial.engine("run prices.toml", 0).stderr;
    assert_has(
        &summary,
        &[
            "Run 1 finished",
            "demo.localhost",
            "1  http 404",
            "matching exclude",
            "Sample records",
            "prices.jsonl",
            "Next",
        ],
    );
    let first = by_sku(json_lines(&trial.read("prices.jsonl")));

    let fields = json!({ "name": "h1", "sku": ".sku", "brand": ".brand", "stock": ".stock",
        "price": { "css": ".price", "type": "price" }, "image": { "css": "img", "type": "url" } });
    let mut visible = select(fields);
    visible["match"] = "/p/".into();
    trial.configure("demo.localhost", json!({ "plugin": [visible] }));
    trial.run();
    let shown = by_sku(trial.records());
    assert_eq!((first.len(), shown.len()), (240, 240));
    for (number, (record, shown)) in (1..).zip(first.iter().zip(&shown)) {
        for field in ["name", "sku", "brand", "price", "image", "_url"] {
            assert!(record[field] == shown[field] && !record[field].is_null(), "{field} of {record}");
        }
        assert_eq!(record["sku"], format!("DEMO-{number:04}"));
        assert_eq!(record["gtin"].as_str().unwrap()[..12], format!("200{number:09}"));
        assert_eq!(record["availability"], if shown["stock"] == "in stock" { "InStock" } else { "OutOfStock" });
        assert_eq!([&record["currency"], &record["_kind"]], ["USD", "product"]);
    }
    assert_eq!([&first[0]["name"], &first[0]["price"]], [&json!("Classic Kettle"), &json!(42.99)]);
    assert_eq!(trial.page("http://demo.localhost/p/13")["attempts"], 2);
    assert_eq!(trial.page("http://demo.localhost/cart")["error"], "robots");
    assert_eq!(trial.page("http://demo.localhost/offers")["final_url"], "http://demo.localhost/c/kitchen");

    trial.engine("run prices.toml", 0);
    let second = by_sku(json_lines(&trial.read("prices.jsonl")));
    assert_eq!(first.iter().zip(&second).filter(|(before, after)| before["price"] != after["price"]).count(), 20);
}

#[test]
fn each_example_reads_the_demo_site() {
    for (name, count, wanted) in [
        (
            "news",
            6,
            json!({ "title": "Looking after your garden things", "authors": ["Demo Shop"], "published": "2026-03-06" }),
        ),
        ("markdown", 7, json!({ "title": "Journal", "language": "en" })),
        (
            "api",
            240,
            json!({ "sku": "DEMO-0240", "price": 5.99, "url": "http://demo.localhost/p/240", "category": "workshop" }),
        ),
        (
            "listing",
            40,
            json!({ "number": 1, "price": 42.99, "maker": { "brand": "Brook & Vale", "country": "unknown" } }),
        ),
        ("login", 12, json!({ "sku": "DEMO-0240" })),
        ("tables", 3, json!({ "Region": "Mainland", "Service": "Next day", "Cost Large": "$12.00" })),
        ("seo", 518, json!({ "title": "Demo Shop", "description": null })),
    ] {
        let trial = Trial::empty();
        fs::copy(repository().join(format!("configs/{name}.toml")), trial.path("job.toml")).unwrap();
        trial.engine("run job.toml", 0);
        let records = json_lines(&trial.read(&format!("{name}.jsonl")));
        let is_wanted =
            |record: &Value| wanted.as_object().unwrap().iter().all(|(field, value)| record[field] == *value);
        assert_eq!((records.len(), records.iter().any(is_wanted)), (count, true), "{name}: {}", records[0]);
        // An example stays on loopback, and meets only the few faults that the demo site has on purpose.
        let pages = json_lines(&trial.engine("export job.toml --pages", 0).stdout);
        assert!(pages.iter().all(|page| page["url"].as_str().unwrap().contains(".localhost/")), "{name}");
        assert!(pages.iter().filter(|page| !page["error"].is_null()).count() <= 3, "{name}");
    }
}

#[test]
fn every_built_in_copes_with_pages_made_to_be_awkward() {
    let trial = Trial::empty();
    let price = "<b class=price>$1</b>";
    for page in [
        format!("<h1>x</h1>{}", format!("<div itemscope itemprop=a typeof=T><ul><li><blockquote>{price}").repeat(250)),
        format!("<h1>x</h1>{}", format!("<p>{price} SKU: 123 <a href=/a>in stock</a>").repeat(5000)),
        format!("<h1>x</h1><script type=application/ld+json>{}</script>", "[{\"a\":".repeat(50_000)),
        format!("<h1>x</h1><script>x price {}</script>", "{\"a\" ".repeat(50_000)),
        "<p itemscope itemref='a a a a'><b id=a itemprop='p q r' itemscope itemref='a b'><i id=b itemprop=s itemscope itemref='a b'>".to_owned(),
    ] {
        trial.write("page.html", page);
        for name in ["article", "markdown", "page", "product", "seo", "structured", "table"] {
            trial.engine(&format!("try builtin:{name} page.html --set timeout=1m"), 0);
        }
    }
    trial.write("page.html", format!("<table>{}", "<tr><td colspan=1000 rowspan=0>x".repeat(2000)));
    assert_has(&trial.engine("try builtin:table page.html", 1).stderr, &["limit of 1,000,000 cells"]);
}
