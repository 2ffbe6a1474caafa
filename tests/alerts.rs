//! `[[notify]]`, against a webhook of the test's own.

use serde_json::{Value, json};

use crate::harness::{Gate, Reply, Shop, Site, Trial, assert_has, wait_until};

/// A shop that has had its first run, and its trial.
fn watched(hook: &Site, mut notifications: Value) -> (Shop, Trial) {
    for (number, notify) in notifications.as_array_mut().unwrap().iter_mut().enumerate() {
        notify["webhook"] = hook.url(&format!("/{number}-private-token")).into();
    }
    let shop = Shop::new();
    shop.stock(&[("a", 10.0), ("b", 20.0), ("c", 30.0)]);
    let trial =
        shop.trial(json!({ "key": "sku" }), json!({ "notify": notifications, "check": [{ "required": ["price"] }] }));
    trial.run();
    (shop, trial)
}

/// For each message, its webhook's number and its events.
fn told(hook: &Site) -> Vec<String> {
    let event = |event: &Value| format!(" {}", event.get("key").unwrap_or(&event["event"]).as_str().unwrap());
    let message = |hit: crate::harness::Hit| {
        let body: Value = serde_json::from_str(&hit.body).unwrap();
        hit.path[1..2].to_owned() + &body["events"].as_array().unwrap().iter().map(event).collect::<String>()
    };
    hook.hits().into_iter().map(message).collect()
}

#[test]
fn each_webhook_hears_only_of_what_it_asks_for_and_only_once() {
    let hook = Site::new(|_| Reply::status(204));
    let (shop, trial) =
        watched(&hook, json!([{}, { "on": "changes", "when": ["price fell by 10%"] }, { "on": ["pages"] }]));
    trial.run();
    assert_eq!(hook.hit_count(), 0);
    shop.stock(&[("a", 9.0), ("b", 19.0), ("c", 30.0)]);
    trial.run();
    shop.fail("/c", 500);
    trial.run();
    trial.run();
    shop.put("/c", &[], json!([{ "sku": "c" }]));
    trial.engine("run job.toml", 3);
    trial.engine("run job.toml", 3);
    assert_eq!(told(&hook), ["0 a b", "1 a", "0 down", "2 down", "0 check up c", "2 up"]);
}

#[test]
fn a_webhook_is_retried_with_one_key_and_one_that_stays_down_is_told_later() {
    let hook = Site::new(|hit| Reply::status(if hit.turn < 8 { 503 } else { 200 }));
    let (shop, trial) = watched(&hook, json!([{ "headers": { "Authorization": "Bearer private-token" } }]));
    shop.stock(&[("a", 9.0), ("b", 20.0), ("c", 30.0)]);
    let said = trial.engine("run job.toml", 1).stderr;
    assert_has(&said, &["has not been told of run 2", "503"]);
    trial.run();
    trial.run();
    let hits = hook.hits();
    assert_eq!(told(&hook), ["0 a"; 9]);
    assert!(hits.iter().all(|hit| hit.headers["idempotency-key"] == hits[0].headers["idempotency-key"]));
    assert_eq!(hits[8].header("authorization"), Some("Bearer private-token"));
    assert!(!(said + &trial.state_as_text()).contains("private-token"));
}

#[test]
fn a_kill_while_a_webhook_is_being_told_repeats_the_same_message() {
    let gate = Gate::default();
    let held = gate.clone();
    let hook = Site::new(move |_| {
        held.wait();
        Reply::status(200)
    });
    let (shop, trial) = watched(&hook, json!([{}]));
    shop.stock(&[("a", 9.0), ("b", 20.0), ("c", 30.0)]);
    let process = trial.start();
    wait_until("the webhook is called", || gate.arrivals() == 1);
    drop(process);
    gate.open();
    trial.run();
    let sent: Vec<_> = hook.hits().into_iter().map(|hit| (hit.headers["idempotency-key"].clone(), hit.body)).collect();
    assert_eq!((sent.len(), &sent[0]), (2, &sent[1]));
}

#[test]
fn a_chat_gets_one_short_message_in_which_a_sites_text_is_inert() {
    let hook = Site::new(|_| Reply::status(200));
    let (shop, trial) = watched(&hook, json!([{ "format": "slack" }, { "format": "discord" }, { "format": "ntfy" }]));
    let product = |number| json!({ "sku": format!("n{number}"), "name": "<!channel> @everyone *hi*", "price": 1 });
    shop.put("/", &["a", "b", "c"], (0..600).map(product).collect());
    trial.run();
    let [slack, discord, ntfy] = hook.hits().try_into().unwrap();
    let [slack, discord] = [slack, discord].map(|hit| serde_json::from_str::<Value>(&hit.body).unwrap());
    assert_has(slack["text"].as_str().unwrap(), &["&lt;!channel&gt;", " more"]);
    let content = discord["content"].as_str().unwrap();
    assert!(content.contains(r"\@everyone \*hi\*") && content.len() <= 2000, "{content}");
    assert_eq!(discord["allowed_mentions"], json!({ "parse": [] }));
    assert!(ntfy.body.starts_with("job, run 2:\n") && ntfy.body.len() <= 4096);
}

#[test]
fn a_run_that_is_reopened_tells_only_what_is_new() {
    let hook = Site::new(|_| Reply::status(200));
    let (shop, trial) = watched(&hook, json!([{}]));
    shop.stock(&[("a", 9.0), ("b", 20.0), ("c", 30.0)]);
    shop.fail("/b", 500);
    trial.run();
    shop.stock(&[("a", 9.0), ("b", 19.0), ("c", 30.0)]);
    trial.engine("run job.toml --retry-failed", 0);
    trial.engine("run job.toml --retry-failed", 0);
    assert_eq!(told(&hook), ["0 down a", "0 up b"]);
}

#[test]
fn a_check_that_has_failed_from_the_first_run_is_told_once_and_the_hook_gets_no_header_of_the_crawl() {
    let hook = Site::new(|_| Reply::status(200));
    let link = hook.url("/page");
    let site = Site::new(move |_| crate::harness::html("front", &[&link]).into());
    let changes = json!({ "check": [{ "min_records": 5 }], "notify": [{ "webhook": hook.url("/hook") }],
        "crawl": { "check_links": true, "archive": true }, "http": { "headers": { "X-Key": "k" } } });
    let trial = crate::harness::Trial::new(&site.url("/"), changes);
    (0..3).for_each(|_| _ = trial.engine("run job.toml", 3));
    assert_eq!(hook.fetched(), ["/hook", "/page", "/page", "/page"]);
    assert!(hook.hits().iter().all(|hit| hit.header("x-key").is_none()));
    trial.engine("replay job.toml --set plugin.0.config.fields.title=h6", 3);
}
