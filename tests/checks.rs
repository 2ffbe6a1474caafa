//! `[[check]]`, and the warnings that need no config.

use serde_json::json;

use crate::harness::{Shop, Trial, assert_has};

#[test]
fn each_kind_of_check_passes_at_its_limit_and_fails_past_it() {
    let shop = Shop::new();
    shop.put(
        "/",
        &["/gone"],
        json!([{ "sku": "a", "price": 0 }, { "sku": "b", "price": "" }, { "kind": "note" , "x": 1 }]),
    );
    for (key, passing, failing, message) in [
        ("required", json!(["sku"]), json!(["price"]), "`price` is empty in 1 of 2 item records, and it is required"),
        ("fill_rate", json!({ "price": "50%" }), json!({ "price": 0.51 }), "its fill_rate is 51%"),
        ("min_records", json!(2), json!(3), "2 item records, and min_records is 3"),
        ("max_records", json!(2), json!(1), "max_records is 1"),
        ("max_failure_rate", json!(0.5), json!(0.4), "1 of 2 pages failed"),
    ] {
        let trial = |limit| shop.trial(json!({}), json!({ "check": [{ "kind": "item", key: limit }] }));
        trial(passing).run();
        assert_has(&trial(failing).engine("run job.toml --quiet", 3).stderr, &[&shop.site.host, message]);
    }
}

#[test]
fn one_dead_shop_is_noticed_among_healthy_ones() {
    let (healthy, dead) = (Shop::new(), Shop::new());
    healthy.stock(&[("a", 1.0), ("b", 2.0)]);
    dead.fail("/", 403);
    let seeds = [healthy.site.url("/"), dead.site.url("/")];
    let trial = healthy.trial(json!({}), json!({ "crawl": { "seeds": seeds }, "check": [{ "min_records": 1 }] }));
    let said = trial.engine("run job.toml --quiet", 3).stderr;
    assert!(said.contains(&format!("{}: 0 records", dead.site.host)) && !said.contains(&healthy.site.host), "{said}");
    trial.engine(&format!("run job.toml --set check.0.site={}", healthy.site.host), 0);
}

#[test]
fn a_field_that_empties_is_warned_of_with_no_config() {
    let shop = Shop::new();
    let trial = shop.trial(json!({}), json!({}));
    shop.put("/", &[], json!([{ "price": 1, "sale": 1 }, { "price": 2 }, { "price": 3 }]));
    trial.run();
    shop.put("/", &[], json!([{ "price": 1 }, { "price": null }, { "price": null }]));
    let said = trial.engine("run job.toml --quiet", 0).stderr;
    assert!(said.contains("`price` has a value in 33.3% of item records") && !said.contains("sale"), "{said}");
}

#[test]
fn a_required_field_fails_when_there_is_no_record_at_all() {
    let shop = Shop::new();
    shop.stock(&[]);
    let trial = shop.trial(json!({}), json!({ "check": [{ "required": ["price"] }] }));
    assert_has(&trial.engine("run job.toml", 3).stderr, &["there is no record to have `price`"]);
}

#[test]
fn a_kind_or_field_that_no_record_has_is_warned_of() {
    let shop = Shop::new();
    shop.stock(&[("a", 1.0)]);
    let trial = shop.trial(
        json!({}),
        json!({ "changes": { "fields": ["prise"] }, "output": [{ "path": "a.csv", "kind": "items" }] }),
    );
    assert_has(&trial.run().stderr, &["field `prise`; did you mean `price`?", "kind `items`; did you mean `item`?"]);
    assert_has(&trial.engine("changes job.toml --fields skus", 0).stderr, &["did you mean `sku`?"]);
}

#[test]
fn a_config_whose_alerts_cannot_work_is_warned_of_on_the_first_run() {
    let shop = Shop::new();
    shop.put("/", &[], json!([{ "sku": "a", "price": "£9", "size": 1, "was": null }, { "sku": "b", "price": "£5" }]));
    let notify = |when| json!({ "notify": [{ "webhook": shop.site.url("/hook"), "when": when }] });
    let selecting =
        json!({ "plugin": [{ "path": "builtin:select", "config": { "fields": { "a": "title", "b": "h9" } } }] });
    for (trial, warning) in [
        (shop.trial(json!({ "key": "sku" }), notify("price fell")), "`price` holds no numbers"),
        (shop.trial(json!({ "key": "sku" }), notify("was fell")), "`was` is empty in every record"),
        (shop.trial(json!({ "key": "skuu" }), notify("size fell")), "field `skuu`; did you mean `sku`?"),
        (shop.trial(json!({}), notify("size fell")), "give the plugin a key"),
        (Trial::new(&shop.site.url("/"), selecting), "`b` is empty in every record"),
    ] {
        assert_has(&trial.run().stderr, &[warning]);
    }
    let sound = shop.trial(json!({ "key": "sku" }), notify("size fell"));
    assert!(!sound.run().stderr.contains("Warnings"));
    assert_has(&sound.engine("check job.toml --set notify.0.on=pages", 2).stderr, &["`on` leaves those out"]);
}
