//! `engine changes`: what is reported, and above all what is not.

use serde_json::json;

use crate::harness::{Reply, Shop, Site, Trial, assert_has, json_lines};

const FOUR: [(&str, f64); 4] = [("a", 10.0), ("b", 20.0), ("c", 30.0), ("d", 40.0)];
const NOTHING: [&str; 0] = [];

/// Such as "changed a 10 8".
fn listed(trial: &Trial, flags: &str) -> Vec<String> {
    let lines = json_lines(&trial.engine(&format!("changes job.toml --json{flags}"), 0).stdout);
    let brief = |line: &serde_json::Value| {
        format!("{} {} {} {}", line["change"], line["key"], line["before"]["price"], line["after"]["price"])
    };
    lines.iter().map(|line| brief(line).replace('"', "")).collect()
}

fn after_a_run(trial: &Trial) -> Vec<String> {
    trial.run();
    listed(trial, "")
}

fn watched_shop() -> (Shop, Trial) {
    let shop = Shop::new();
    shop.stock(&FOUR);
    let trial = shop.trial(json!({ "key": "sku" }), json!({}));
    assert_eq!(after_a_run(&trial), NOTHING);
    (shop, trial)
}

#[test]
fn records_are_added_changed_and_removed_between_any_two_runs() {
    let (shop, trial) = watched_shop();
    shop.stock(&[("a", 8.0), ("b", 20.0), ("c", 30.0), ("e", 50.0)]);
    assert_eq!(after_a_run(&trial), ["changed a 10 8", "removed d 40 null", "added e null 50"]);
    assert_has(&trial.engine("changes job.toml", 0).stdout, &[&shop.site.host, "price: 10 → 8 (-20%)"]);
    shop.stock(&[("a", 7.0), ("b", 20.0), ("c", 30.0), ("d", 40.0)]);
    trial.run();
    assert_eq!(listed(&trial, " --from 1"), ["changed a 10 7"]);
    assert_eq!(listed(&trial, " --run 2").len(), 3);
    let history = json_lines(&trial.engine("changes job.toml --key a --json", 0).stdout);
    assert_eq!(history.iter().map(|seen| &seen["record"]["price"]).collect::<Vec<_>>(), [10, 8, 7]);
    assert_has(&trial.engine("changes job.toml --key z", 1).stderr, &["no kept run has"]);
    assert_eq!(after_a_run(&trial), NOTHING);
}

#[test]
fn a_price_that_moves_while_its_page_or_the_way_to_it_is_down_is_still_a_change() {
    let (shop, trial) = watched_shop();
    shop.fail("/a", 500);
    assert_eq!(after_a_run(&trial), NOTHING);
    shop.fail("/", 503);
    trial.engine("run job.toml", 1);
    assert_eq!(listed(&trial, ""), NOTHING);
    shop.stock(&[("a", 9.0), ("b", 20.0), ("c", 30.0), ("d", 40.0)]);
    shop.fail("/d", 410);
    assert_eq!(after_a_run(&trial), ["changed a 10 9", "removed d 40 null"]);
}

#[test]
fn a_failed_listing_hides_only_what_it_led_to() {
    let (shop, trial) = watched_shop();
    shop.put("/", &["a", "b", "c", "more"], json!([]));
    shop.put("/more", &["d"], json!([]));
    assert_eq!(after_a_run(&trial), NOTHING);
    shop.put("/", &["a", "b", "more"], json!([]));
    shop.fail("/more", 500);
    assert_eq!(after_a_run(&trial), ["removed c 30 null"]);
}

#[test]
fn a_limit_or_a_collapse_removes_nothing() {
    let (shop, trial) = watched_shop();
    for limit in ["max_pages=4", "max_depth=0"] {
        trial.engine(&format!("run job.toml --set crawl.{limit}"), 0);
        assert_eq!(listed(&trial, ""), NOTHING, "{limit}");
        assert_eq!(after_a_run(&trial), NOTHING);
    }
    ["/b", "/c", "/d"].iter().for_each(|path| shop.put(path, &[], json!([])));
    assert_has(&trial.run().stderr, &["item records fell from 4 in run 5 to 1"]);
    assert_eq!(after_a_run(&trial), NOTHING);
    shop.stock(&FOUR);
    assert_eq!(after_a_run(&trial), NOTHING);
}

#[test]
fn two_shops_may_share_a_key_and_a_record_may_move() {
    let (shop, other) = (Shop::new(), Shop::new());
    shop.stock(&[("a", 1.0)]);
    other.stock(&[("a", 2.0)]);
    let trial =
        shop.trial(json!({ "key": "sku" }), json!({ "crawl": { "seeds": [shop.site.url("/"), other.site.url("/")] } }));
    trial.run();
    shop.put("/", &[], json!([{ "price": 1, "sku": "a" }]));
    other.stock(&[("a", 3.0)]);
    assert_eq!(after_a_run(&trial), ["changed a 2 3"]);
}

#[test]
fn only_the_chosen_fields_count() {
    let shop = Shop::new();
    let trial = shop.trial(json!({}), json!({ "changes": { "ignore": ["views"] } }));
    for (views, note) in [(1, "x"), (2, "y")] {
        shop.put("/", &[], json!([{ "price": 1, "views": views }, { "price": 2, "note": note }]));
        trial.run();
    }
    let key = shop.site.url("/#");
    assert_eq!(listed(&trial, ""), [format!("changed {key}2 2 2")]);
    assert_eq!(listed(&trial, " --fields views"), [format!("changed {key}1 1 1")]);
    assert_eq!(listed(&trial, " --fields price"), NOTHING);
}

#[test]
fn a_run_from_other_seeds_is_no_baseline() {
    let (shop, trial) = watched_shop();
    trial.engine(&format!("run job.toml --seed {}", shop.site.url("/a")), 0);
    assert_eq!(listed(&trial, ""), NOTHING);
    assert_eq!(after_a_run(&trial), NOTHING);
}

#[test]
fn a_key_that_is_added_or_is_missing_for_a_run_changes_no_records_identity() {
    let shop = Shop::new();
    shop.stock(&FOUR);
    let trial = shop.trial(json!({}), json!({ "changes": { "fields": ["price"] } }));
    trial.run();
    shop.put("/a", &[], json!([{ "sku": "a", "price": 9 }]));
    trial.engine("run job.toml --set plugin.0.key=sku", 0);
    assert_eq!(listed(&trial, ""), ["changed a 10 9"]);
    shop.put("/b", &[], json!([{ "sku": null, "price": 20 }]));
    trial.engine("run job.toml --set plugin.0.key=sku", 0);
    assert_eq!(listed(&trial, ""), NOTHING);
}

#[test]
fn a_sitemap_that_is_cut_short_removes_nothing() {
    let shop = Shop::new();
    shop.stock(&FOUR);
    let entries = FOUR.map(|(sku, _)| format!("<url><loc>{}</loc></url>", shop.site.url(&format!("/{sku}"))));
    let sitemap = Site::new(move |hit| {
        let body = if hit.turn == 0 { entries.concat() + "</urlset>" } else { entries[..3].concat() };
        Reply::new(if hit.path == "/map" { 200 } else { 404 }, "text/xml", format!("<urlset>{body}"))
    });
    let crawl = json!({ "seeds": [], "sitemaps": [sitemap.url("/map")], "allowed_domains": [shop.site.host] });
    let trial = shop.trial(json!({ "key": "sku" }), json!({ "crawl": crawl }));
    trial.run();
    assert_has(&trial.run().stderr, &["its XML ends before it is closed", "3 records"]);
    assert_eq!(listed(&trial, ""), NOTHING);
}
