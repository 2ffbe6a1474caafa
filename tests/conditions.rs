//! Tests that a `when` condition compares a value with the last one that was not null.

use serde_json::{Value, json};

use crate::harness::{Postgres, Reply, Shop, Site, Workspace, assert_contains_all, json_lines};

/// A job that watches product `a` of a shop, keeps only its latest run, and has a webhook for each condition.
struct Watch {
    shop: Shop,
    hook: Site,
    workspace: Workspace,
    conditions: &'static [&'static str],
}

impl Watch {
    fn new(plugin: Value, state: &str, conditions: &'static [&'static str]) -> Self {
        let hook = Site::new(|_| Reply::status(204));
        let mut notifications = Vec::new();
        for (index, condition) in conditions.iter().enumerate() {
            notifications
                .push(json!({ "webhook": hook.url(&format!("/{index}")), "on": "changes", "when": [condition] }));
        }

        let shop = Shop::new();
        shop.stock(&[("a", 1.0), ("b", 1.0), ("c", 1.0)]);
        let workspace = shop.workspace(plugin, json!({ "state": state, "keep_runs": 1, "notify": notifications }));
        Self { shop, hook, workspace, conditions }
    }

    /// Runs the job with this record on the product's page, and returns the conditions that sent an alert.
    fn run_with(&self, record: Value) -> Vec<&str> {
        self.shop.put("/a", &[], json!([record]));
        let earlier_requests = self.hook.request_count();
        self.workspace.run();

        let mut met = Vec::new();
        for request in &self.hook.requests()[earlier_requests..] {
            let index: usize = request.path[1..].parse().unwrap();
            met.push(self.conditions[index]);
        }
        met
    }

    fn last_message(&self) -> Value {
        serde_json::from_str(&self.hook.requests().last().unwrap().body).unwrap()
    }
}

const NONE: [&str; 0] = [];

/// Takes a price from 100 to 40, through every sort of run in which it has no value.
fn assert_fall_is_noticed(plugin: Value, state: &str) {
    let watch = Watch::new(plugin, state, &["price fell by 10%"]);
    assert_eq!(watch.run_with(json!({ "sku": "a", "price": 100 })), NONE);

    // The record stays the same, changes in another field, and then loses its key and the field itself.
    assert_eq!(watch.run_with(json!({ "sku": "a", "price": null })), NONE);
    assert_eq!(watch.run_with(json!({ "sku": "a", "price": null })), NONE);
    assert_eq!(watch.run_with(json!({ "sku": "a", "price": null, "note": "Call us" })), NONE);
    assert_eq!(watch.run_with(json!({ "sku": null })), NONE);
    assert_eq!(watch.run_with(json!({ "sku": "a", "price": null })), NONE);

    // Its page fails, and then the whole run does.
    watch.shop.fail("/a", 500);
    watch.workspace.run();
    watch.shop.fail("/", 503);
    watch.workspace.run_command("run job.toml", 1);
    watch.shop.put("/", &["a", "b", "c"], json!([]));
    assert_eq!(watch.run_with(json!({ "sku": "a", "price": null })), NONE);

    assert_eq!(watch.run_with(json!({ "sku": "a", "price": 40 })), ["price fell by 10%"]);
    let message = watch.last_message();
    assert_contains_all(message["text"].as_str().unwrap(), &["price: (none) → 40 (last known 100, -60%)"]);
    let listed = json_lines(&watch.workspace.run_command("changes job.toml --json", 0).stdout);
    for change in [&message["events"][0], &listed[0]] {
        assert_eq!(change["before"]["price"], Value::Null);
        assert_eq!(change["last_values"], json!({ "price": 100 }));
    }

    // From now on the price is compared with 40.
    assert_eq!(watch.run_with(json!({ "sku": "a", "price": null })), NONE);
    assert_eq!(watch.run_with(json!({ "sku": "a", "price": 39 })), NONE);
}

#[test]
fn a_fall_is_noticed_across_runs_with_no_price() {
    assert_fall_is_noticed(json!({ "key": "sku" }), "state");
}

#[test]
fn a_fall_is_noticed_across_runs_with_no_price_in_a_record_that_has_no_key() {
    assert_fall_is_noticed(json!({}), "state");
}

#[test]
fn a_fall_is_noticed_across_runs_with_no_price_when_the_state_is_in_postgresql() {
    let Some(server) = Postgres::new() else { return };
    assert_fall_is_noticed(json!({ "key": "sku" }), &server.url());
}

#[test]
fn every_condition_compares_with_the_last_value() {
    let conditions =
        &["price changed", "price rose", "price below 200", "price above 200", "back in stock", "out of stock"];
    let watch = Watch::new(json!({ "key": "sku" }), "state", conditions);
    let steps: [(Option<u32>, Option<bool>, &[&str]); 8] = [
        (Some(100), Some(true), &[]),
        // Losing a value is a change, but only once.
        (None, None, &["price changed"]),
        (None, None, &[]),
        (Some(100), Some(true), &[]),
        (None, None, &["price changed"]),
        (Some(300), Some(false), &["price changed", "price rose", "price above 200", "out of stock"]),
        (None, None, &["price changed"]),
        (Some(150), Some(true), &["price changed", "price below 200", "back in stock"]),
    ];

    for (step, (price, in_stock, expected)) in steps.into_iter().enumerate() {
        let record = json!({ "sku": "a", "price": price, "in_stock": in_stock, "step": step });
        assert_eq!(watch.run_with(record), expected, "step {step}");
    }
}

#[test]
fn an_alert_shows_the_last_value_of_a_field_that_a_repaired_plugin_gives_again() {
    let watch = Watch::new(json!({ "key": "sku" }), "state", &["price fell"]);
    watch.run_with(json!({ "sku": "a", "price": 100 }));
    watch.run_with(json!({ "sku": "a" }));
    watch.workspace.write("items.js", watch.workspace.read("items.js") + "// repaired");

    assert_eq!(watch.run_with(json!({ "sku": "a", "price": 40 })), ["price fell"]);

    assert_contains_all(watch.last_message()["text"].as_str().unwrap(), &["last known 100"]);
}
