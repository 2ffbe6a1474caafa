//! Tests that no message, event or value that a webhook fails on holds up any other.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{json_body, shop_after_first_run};
use crate::harness::{Reply, Shop, Site, assert_contains_all};

/// A webhook that keeps the events of the messages that it accepts.
struct Receiver {
    site: Site,
    accepted_events: Arc<Mutex<Vec<Value>>>,
}

impl Receiver {
    /// Starts a webhook whose status depends on the body of each message.
    fn new(status_for: impl Fn(&str) -> u16 + Send + Sync + 'static) -> Self {
        let accepted_events = Arc::new(Mutex::new(Vec::new()));
        let events = Arc::clone(&accepted_events);
        let site = Site::new(move |request| {
            let status = status_for(&request.body);
            if status == 200 {
                events.lock().extend_from_slice(json_body(request)["events"].as_array().unwrap());
            }
            Reply::status(status)
        });
        Self { site, accepted_events }
    }

    /// Starts a webhook that answers `status` to any message with the word `bad`.
    fn failing_on_bad(status: u16) -> Self {
        Self::new(move |body| if body.contains("bad") { status } else { 200 })
    }

    /// Returns the keys of the accepted events, sorted and with repeats.
    fn keys(&self) -> Vec<String> {
        let events = self.accepted_events.lock();
        let mut keys: Vec<String> = events.iter().map(|event| event["key"].as_str().unwrap().to_owned()).collect();
        keys.sort();
        keys
    }
}

/// Puts a product for each of `skus` on the shop's front page, besides those that it starts with.
fn add_products<S: AsRef<str>>(shop: &Shop, skus: &[S]) {
    let records = skus.iter().map(|sku| json!({ "sku": sku.as_ref(), "price": 1 }));
    shop.put("/", &["a", "b", "c"], records.collect());
}

fn numbered_skus(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("n{number:04}")).collect()
}

#[test]
fn a_refused_event_is_skipped_and_reported_once_and_every_other_is_delivered() {
    for status in [400, 422] {
        let receiver = Receiver::failing_on_bad(status);
        let (shop, workspace) = shop_after_first_run(&receiver.site, json!([{}]));
        add_products(&shop, &["a1", "bad", "c1", "d1"]);

        let stderr = workspace.run_command("run job.toml", 1).stderr;
        assert_contains_all(&stderr, &["skipped 1 alert of run 2", &status.to_string()]);
        assert!(!stderr.contains("nothing is lost") && !stderr.contains("private-token"), "{stderr}");

        add_products(&shop, &["a1", "bad", "c1", "d1", "e1"]);
        workspace.run();
        assert_eq!(receiver.keys(), ["a1", "c1", "d1", "e1"]);
    }
}

#[test]
fn a_message_that_always_fails_is_skipped_once_a_later_one_is_accepted() {
    for status in [500, 503, 403] {
        let receiver = Receiver::failing_on_bad(status);
        let (shop, workspace) = shop_after_first_run(&receiver.site, json!([{}]));
        add_products(&shop, &["bad"]);
        assert_contains_all(&workspace.run_command("run job.toml", 1).stderr, &["has not been notified of run 2"]);

        add_products(&shop, &["bad", "later"]);
        assert_contains_all(&workspace.run_command("run job.toml", 1).stderr, &["skipped 1 alert of run 2"]);
        workspace.run();
        assert_eq!(receiver.keys(), ["later"]);
    }
}

#[test]
fn an_event_that_always_fails_does_not_hold_up_the_rest_of_its_message_even_if_no_other_comes() {
    let receiver = Receiver::failing_on_bad(500);
    let (shop, workspace) = shop_after_first_run(&receiver.site, json!([{}]));
    add_products(&shop, &["a1", "bad", "c1", "d1"]);

    workspace.run_command("run job.toml", 1);
    assert_contains_all(&workspace.run_command("run job.toml", 1).stderr, &["skipped 1 alert of run 2"]);
    workspace.run();
    assert_eq!(receiver.keys(), ["a1", "c1", "d1"]);
}

#[test]
fn nothing_is_skipped_while_a_webhook_fails_on_every_message() {
    for failure_status in [401, 404, 429, 500] {
        let status = Arc::new(AtomicU16::new(failure_status));
        let served_status = Arc::clone(&status);
        let receiver = Receiver::new(move |_| served_status.load(Ordering::SeqCst));
        let (shop, workspace) = shop_after_first_run(&receiver.site, json!([{}]));

        add_products(&shop, &numbered_skus(2));
        workspace.run_command("run job.toml --set keep_runs=1", 1);
        add_products(&shop, &numbered_skus(4));
        let stderr = workspace.run_command("run job.toml --set keep_runs=1", 1).stderr;
        assert_contains_all(&stderr, &["has not been notified of run 2 and 1 later run", "nothing is lost"]);

        status.store(200, Ordering::SeqCst);
        workspace.run();
        assert_eq!(receiver.keys(), numbered_skus(4));
    }
}

#[test]
fn the_alerts_of_only_a_hundred_runs_wait() {
    let receiver = Receiver::new(|_| 429);
    let (shop, workspace) = shop_after_first_run(&receiver.site, json!([{}]));
    let mut stderr = String::new();
    for count in 1..=101 {
        assert!(!stderr.contains("skipped"), "{stderr}");
        add_products(&shop, &numbered_skus(count));
        stderr = workspace.run_command("run job.toml --set retry.max_backoff=2ms", 1).stderr;
    }
    assert_contains_all(&stderr, &["skipped the alerts of run 2", "has not been notified of run 3 and 99 later runs"]);
}

#[test]
fn a_webhook_that_refuses_everything_is_not_sent_each_event_alone() {
    let receiver = Receiver::new(|_| 400);
    let (shop, workspace) = shop_after_first_run(&receiver.site, json!([{}]));
    add_products(&shop, &numbered_skus(1000));

    assert_contains_all(&workspace.run_command("run job.toml", 1).stderr, &["skipped 1,000 alerts of run 2"]);
    assert!(receiver.site.request_count() < 100, "{}", receiver.site.request_count());
}

#[test]
fn a_message_stays_below_a_hundred_kilobytes_and_is_halved_if_that_is_too_large() {
    for limit in [100_000, 8_000] {
        let receiver = Receiver::new(move |body| if body.len() > limit { 413 } else { 200 });
        let (shop, workspace) = shop_after_first_run(&receiver.site, json!([{}]));
        let skus = numbered_skus(300);
        let records = skus.iter().map(|sku| json!({ "sku": sku, "price": 1, "text": "x".repeat(1000) }));
        shop.put("/", &["a", "b", "c"], records.collect());

        workspace.run();

        assert_eq!(receiver.keys(), skus);
        assert!(receiver.accepted_events.lock().iter().all(|event| event["after"]["text"].is_string()));
        assert!(receiver.site.requests().iter().all(|request| request.body.len() <= 100_000));
    }
}

#[test]
fn an_event_that_is_too_large_alone_is_sent_without_its_long_fields_or_else_without_any() {
    let receiver = Receiver::new(|body| if body.len() > 5_000 { 413 } else { 200 });
    let (shop, workspace) = shop_after_first_run(&receiver.site, json!([{}]));
    let mut wide = json!({ "sku": "wide", "price": 1 });
    for name in numbered_skus(1000) {
        wide[name] = 1.into();
    }
    let long = json!({ "sku": "long", "price": 1, "text": "é".repeat(100_000) });
    shop.put("/", &["a", "b", "c"], json!([long, { "sku": "short", "price": 1 }, wide]));

    assert_contains_all(&workspace.run().stderr, &["only without some of its fields: long added"]);

    let events = receiver.accepted_events.lock();
    let event = |key: &str| events.iter().find(|event| event["key"] == key).unwrap();
    assert_eq!(event("long")["shortened"], true);
    assert_eq!(event("long")["after"]["price"], 1);
    assert_eq!(event("long")["after"]["text"], Value::Null);
    assert_eq!(event("wide")["after"], json!({}));
    assert_eq!(event("short")["shortened"], Value::Null);
}

#[test]
fn a_line_that_a_chat_refuses_does_not_hide_the_others() {
    let hook = Site::new(|request| Reply::status(if request.body.contains("bad") { 400 } else { 200 }));
    let (shop, workspace) = shop_after_first_run(&hook, json!([{ "format": "ntfy" }]));
    add_products(&shop, &["bad", "fine"]);

    workspace.run_command("run job.toml", 1);
    workspace.run();

    let bodies: Vec<String> = hook.requests().into_iter().map(|request| request.body).collect();
    assert!(bodies.iter().any(|body| body.contains("fine added") && !body.contains("bad")), "{bodies:?}");
}

#[test]
fn a_stored_event_that_cannot_be_read_is_skipped() {
    let receiver = Receiver::new(|_| 200);
    let (shop, workspace) = shop_after_first_run(&receiver.site, json!([{}]));
    add_products(&shop, &["a1"]);
    receiver.site.set_down(true);
    workspace.run_command("run job.toml", 1);

    let events_file = ".engine/job/runs/2/events.jsonl";
    workspace.write(events_file, format!("damaged\n{}", workspace.read(events_file)));
    receiver.site.set_down(false);
    assert_contains_all(&workspace.run_command("run job.toml", 1).stderr, &["cannot read events.jsonl of run 2"]);
    workspace.run();
    assert_eq!(receiver.keys(), ["a1"]);
}
