//! Tests of `[[check]]`, and of the warnings that need no config. A failed check gives exit code 3.

use serde_json::json;

use crate::harness::{Shop, Workspace, assert_contains_all, select};

#[test]
fn each_kind_of_check_passes_at_its_limit_and_fails_past_it() {
    // One of the two pages fails, and one of the two items has a price, since 0 counts as a value.
    let shop = Shop::new();
    let records = json!([{ "sku": "a", "price": 0 }, { "sku": "b", "price": "" }, { "kind": "note", "x": 1 }]);
    shop.put("/", &["/gone"], records);
    let cases = [
        ("required", json!(["sku"]), json!(["price"]), "`price` is empty in 1 of 2 item records, and it is required"),
        ("fill_rate", json!({ "price": "50%" }), json!({ "price": 0.51 }), "its fill_rate is 51%"),
        ("min_records", json!(2), json!(3), "2 item records, and min_records is 3"),
        ("max_records", json!(2), json!(1), "max_records is 1"),
        ("max_failure_rate", json!(0.5), json!(0.4), "1 of 2 pages failed"),
    ];

    for (key, passing_limit, failing_limit, message) in cases {
        let job_with = |limit| shop.workspace(json!({}), json!({ "check": [{ "kind": "item", key: limit }] }));

        job_with(passing_limit).run();
        let stderr = job_with(failing_limit).run_command("run job.toml --quiet", 3).stderr;

        assert_contains_all(&stderr, &[&shop.site.host, message]);
    }
}

#[test]
fn one_dead_shop_is_noticed_among_healthy_ones() {
    let healthy = Shop::new();
    let dead = Shop::new();
    healthy.stock(&[("a", 1.0), ("b", 2.0)]);
    dead.fail("/", 403);
    let seeds = [healthy.site.url("/"), dead.site.url("/")];
    let workspace =
        healthy.workspace(json!({}), json!({ "crawl": { "seeds": seeds }, "check": [{ "min_records": 1 }] }));

    let stderr = workspace.run_command("run job.toml --quiet", 3).stderr;

    assert_contains_all(&stderr, &[&format!("{}: 0 records", dead.site.host)]);
    assert!(!stderr.contains(&healthy.site.host), "{stderr}");
    // The check passes once it applies only to the healthy shop.
    workspace.run_command(&format!("run job.toml --set check.0.site={}", healthy.site.host), 0);
}

#[test]
fn a_field_that_becomes_mostly_empty_gives_a_warning_with_no_config() {
    let shop = Shop::new();
    let workspace = shop.workspace(json!({}), json!({}));
    shop.put("/", &[], json!([{ "price": 1, "sale": 1 }, { "price": 2 }, { "price": 3 }]));
    workspace.run();

    shop.put("/", &[], json!([{ "price": 1 }, { "price": null }, { "price": null }]));
    let stderr = workspace.run_command("run job.toml --quiet", 0).stderr;

    assert_contains_all(&stderr, &["`price` has a value in 33.3% of item records"]);
    // `sale` was rare to begin with, so its absence gives no warning.
    assert!(!stderr.contains("sale"), "{stderr}");
}

#[test]
fn a_required_field_fails_when_there_is_no_record_at_all() {
    let shop = Shop::new();
    shop.stock(&[]);
    let workspace = shop.workspace(json!({}), json!({ "check": [{ "required": ["price"] }] }));

    let stderr = workspace.run_command("run job.toml", 3).stderr;

    assert_contains_all(&stderr, &["there is no record to have `price`"]);
}

#[test]
fn a_kind_or_field_that_no_record_has_gives_a_warning() {
    let shop = Shop::new();
    shop.stock(&[("a", 1.0)]);
    let misspelt = json!({ "changes": { "fields": ["prise"] }, "output": [{ "path": "a.csv", "kind": "items" }] });
    let workspace = shop.workspace(json!({}), misspelt);

    let run = workspace.run();
    let changes = workspace.run_command("changes job.toml --fields skus", 0);

    assert_contains_all(&run.stderr, &["field `prise`; did you mean `price`?", "kind `items`; did you mean `item`?"]);
    assert_contains_all(&changes.stderr, &["did you mean `sku`?"]);
}

#[test]
fn a_config_whose_alerts_cannot_work_gives_a_warning_on_the_first_run() {
    let shop = Shop::new();
    shop.put("/", &[], json!([{ "sku": "a", "price": "£9", "size": 1, "was": null }, { "sku": "b", "price": "£5" }]));
    let notify_when = |condition| json!({ "notify": [{ "webhook": shop.site.url("/hook"), "when": condition }] });
    let unmatched_selector = json!({ "plugin": [select(json!({ "a": "title", "b": "h9" }))] });
    let cases = [
        (shop.workspace(json!({ "key": "sku" }), notify_when("price fell")), "`price` holds no numbers"),
        (shop.workspace(json!({ "key": "sku" }), notify_when("was fell")), "`was` is empty in every record"),
        (shop.workspace(json!({ "key": "skuu" }), notify_when("size fell")), "field `skuu`; did you mean `sku`?"),
        (shop.workspace(json!({}), notify_when("size fell")), "give the plugin a key"),
        (Workspace::new(&shop.site.url("/"), unmatched_selector), "`b` is empty in every record"),
    ];

    for (workspace, warning) in cases {
        assert_contains_all(&workspace.run().stderr, &[warning]);
    }

    let valid_job = shop.workspace(json!({ "key": "sku" }), notify_when("size fell"));
    assert!(!valid_job.run().stderr.contains("Warnings"));
    // A condition on changes is an error if the webhook does not get changes.
    assert_contains_all(
        &valid_job.run_command("check job.toml --set notify.0.on=pages", 2).stderr,
        &["`on` leaves those out"],
    );
}
