//! Tests of `repair = "auto"`, and of the alerts about repairs.

use serde_json::{Value, json};

use super::{NEW, PRICES, RedesignedShop, price_plugin, prices_after_cuts};
use crate::harness::{EditedSite, Postgres, Reply, Site, Workspace, assert_contains_all};

fn automatic_plugin() -> Value {
    let mut plugin = price_plugin();
    plugin["repair"] = "auto".into();
    plugin
}

/// Returns the events that a webhook has received.
fn events(hook: &Site) -> Vec<Value> {
    let body_of = |body: &str| serde_json::from_str::<Value>(body).unwrap();
    hook.requests().iter().flat_map(|request| body_of(&request.body)["events"].as_array().unwrap().clone()).collect()
}

/// Redesigns a shop whose config has these further keys, and checks everything that an automatic repair promises.
fn assert_repairs_itself(mut overrides: Value) {
    let hook = Site::new(|_| Reply::status(204));
    overrides["plugin"] = json!([automatic_plugin()]);
    overrides["check"] = json!([{ "required": ["price"] }]);
    overrides["notify"] = json!([{ "webhook": hook.url("/") }]);
    let shop = RedesignedShop::after_first_run(overrides);
    let workspace = &shop.workspace;
    let config = workspace.read("job.toml");
    let today = prices_after_cuts(1);
    shop.redesign(NEW, &today);

    let messages = workspace.run().stderr;

    let change = r#"is now `price = { css = "[data-role=now]""#;
    assert_contains_all(&messages, &["is swapped from", change, "5 of 6", "Run 3 finished"]);
    assert_eq!(shop.prices(), today.into_iter().map(Some).collect::<Vec<_>>());
    assert_eq!(workspace.read("job.toml"), config);
    // The run that was given up tells of no failed check, and of no price that has gone.
    let told: Vec<Value> = events(&hook).iter().map(|event| event["event"].clone()).collect();
    assert_eq!(told, ["repaired", "change"]);

    // The repair holds in later runs, which say so until it is in the config.
    shop.site.take_fetched();
    assert_contains_all(&workspace.run().stderr, &["Run 4 finished", "repaired in run 2", "repair job.toml --write"]);
    assert_eq!([shop.site.take_fetched().len(), events(&hook).len()], [7, 2]);
    assert_eq!(workspace.status("health"), json!(["warning"]));
    workspace.run_command("repair job.toml --write", 0);
    workspace.run();
    assert_eq!(workspace.status("health"), json!(["ok"]));
}

#[test]
fn a_sure_repair_is_applied_and_told_of_and_the_pages_are_read_again() {
    assert_repairs_itself(json!({}));
}

#[test]
fn a_repair_is_applied_with_the_state_in_postgres_too() {
    let Some(postgres) = Postgres::new() else { return };
    assert_repairs_itself(json!({ "state": postgres.url() }));
}

#[test]
fn a_doubtful_repair_is_not_applied_and_the_alert_offers_the_command() {
    let hook = Site::new(|_| Reply::status(204));
    let notify = json!([{ "webhook": hook.url("/"), "on": ["checks"] }]);
    let overrides = json!({ "plugin": [automatic_plugin()], "check": [{ "required": ["price"] }], "notify": notify });
    let shop = RedesignedShop::after_first_run(overrides);
    shop.redesign("<h1>NAME</h1><p>Delivery $4.75</p>", &PRICES);

    let failed = shop.workspace.run_command("run job.toml", 3);

    assert_contains_all(&failed.stderr, &["is not repaired", "Run 2 finished"]);
    assert_eq!(shop.prices(), [None; 6]);
    let [event] = &events(&hook)[..] else { panic!("one alert is expected") };
    assert_contains_all(event["repair"].as_str().unwrap(), &["engine repair job.toml"]);
}

#[test]
fn a_long_crawl_is_repaired_early_and_a_crash_after_the_repair_loses_nothing() {
    const PAGE_COUNT: usize = 400;
    let site = EditedSite::new();
    let serve = |class: &'static str| {
        let links: Vec<String> = (0..PAGE_COUNT).map(|number| format!("/{number}")).collect();
        site.page("/", "Shop", &links.iter().map(String::as_str).collect::<Vec<_>>());
        for (number, path) in links.iter().enumerate() {
            site.serve(path, move |_| format!("<h1>Item {number}</h1><p class={class}>${number}.50</p>").into());
        }
    };
    serve("price");
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": [automatic_plugin()] }));
    workspace.run();
    serve("cost");

    let mut slow_run = workspace.start_with_setup("", "run job.toml --set rate.per_host=10");
    slow_run.wait_for_stderr("is given up", 1);
    slow_run.kill();
    slow_run.wait();
    let first_pages = workspace.run_command("export job.toml --run 2 --pages", 0).stdout;
    assert!(first_pages.lines().count() < PAGE_COUNT);

    workspace.run();
    assert_eq!(workspace.records().iter().filter(|record| record["price"].is_number()).count(), PAGE_COUNT);
    assert_eq!(workspace.records().len(), PAGE_COUNT);
}

#[test]
fn new_pages_in_a_new_design_are_repaired_although_most_pages_are_reused() {
    let overrides = json!({ "plugin": [automatic_plugin()], "revisit": [{ "match": "/p/", "after": "7d" }] });
    let shop = RedesignedShop::after_first_run(overrides);
    shop.redesign(NEW, &PRICES);
    let paths: Vec<String> = (0..9).map(|number| format!("/p/{number}")).collect();
    shop.site.page("/", "Shop", &paths.iter().map(String::as_str).collect::<Vec<_>>());
    for (number, path) in paths.iter().enumerate().skip(6) {
        shop.site.serve(path, move |_| NEW.replace("PRICE", &number.to_string()).into());
    }

    shop.workspace.run();

    assert_eq!(shop.prices()[6..], [Some(6.0), Some(7.0), Some(8.0)]);
}

#[test]
fn a_repair_that_undoes_another_leaves_no_warning() {
    let shop = RedesignedShop::after_first_run(json!({ "plugin": [automatic_plugin()] }));
    for layout in [NEW, super::OLD] {
        shop.redesign(layout, &PRICES);
        shop.workspace.run();
    }

    assert_eq!(shop.prices(), PRICES.map(Some));
    assert_eq!(shop.workspace.status("health"), json!(["ok"]));
}
