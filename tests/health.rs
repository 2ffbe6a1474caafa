//! A run's health: how it is shown, and the alerts that a change of health sends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{
    Gate, Postgres, Reply, Shop, Site, Workspace, assert_contains_all, html, numbered_tree, select, wait_until,
};

/// A check that fails if any record lacks its price.
pub fn price_check() -> Value {
    json!([{ "required": ["price"] }])
}

/// Makes the shop's front page list these records, and nothing else.
pub fn list_prices(shop: &Shop, prices: &[Value]) {
    let records = prices.iter().enumerate().map(|(sku, price)| json!({ "sku": sku, "price": price }));
    shop.put("/", &[], records.collect());
}

/// Calls `test` with the setting of `state` for a folder, and then with that for PostgreSQL.
pub fn with_each_state(test: impl Fn(&str)) {
    test("state");
    if let Some(server) = Postgres::new() {
        test(&server.url());
    }
}

/// Returns the latest run's health, followed by the cause of each of its problems.
fn health(workspace: &Workspace) -> Vec<String> {
    let status = workspace.status("health problems");
    let mut words = vec![status[0].as_str().unwrap().to_owned()];
    for problem in status[1].as_array().unwrap() {
        words.push(problem["cause"].as_str().unwrap().to_owned());
    }
    words
}

/// Returns the events that a webhook has received.
fn events(hook: &Site) -> Vec<Value> {
    let messages = hook.requests().into_iter().map(|request| serde_json::from_str::<Value>(&request.body).unwrap());
    messages.flat_map(|message| message["events"].as_array().unwrap().clone()).collect()
}

fn event_names(hook: &Site) -> Vec<String> {
    events(hook).iter().map(|event| event["event"].as_str().unwrap().to_owned()).collect()
}

fn notify_of_checks(hook: &Site) -> Value {
    json!([{ "webhook": hook.url("/hook"), "on": "checks" }])
}

/// Starts a server that answers 200 while the flag is set, and with `failure_status` otherwise.
fn switchable_hook(failure_status: u16) -> (Site, Arc<AtomicBool>) {
    let works = Arc::new(AtomicBool::new(true));
    let flag = Arc::clone(&works);
    let hook = Site::new(move |_| Reply::status(if flag.load(Ordering::SeqCst) { 200 } else { failure_status }));
    (hook, works)
}

#[test]
fn a_failed_check_is_stored_shown_and_told_of_until_the_crawl_recovers() {
    with_each_state(|state| {
        let shop = Shop::new();
        let hook = Site::new(|_| Reply::status(200));
        let config = json!({ "state": state, "check": price_check(), "notify": notify_of_checks(&hook) });
        let workspace = shop.workspace(json!({ "key": "sku" }), config);

        // Even a first run tells of its failure, and the second does not repeat that.
        list_prices(&shop, &[json!(1), Value::Null]);
        assert_contains_all(&workspace.run_command("run job.toml", 3).stderr, &["Its health is: failing."]);
        assert_eq!(event_names(&hook), ["check"]);
        let failing_since = workspace.status("health_since");
        workspace.run_command("run job.toml", 3);
        assert_eq!(event_names(&hook), ["check"]);
        assert_eq!(health(&workspace), ["failing", "check"]);
        assert_eq!(workspace.status("health_since"), failing_since);

        let reason = "`price` is empty in 1 of 2 records";
        assert_contains_all(&workspace.run_command("status job.toml", 0).stdout, &["Health   failing since", reason]);
        assert_contains_all(&workspace.run_command("report job.toml --to -", 0).stdout, &["Health: failing", reason]);

        list_prices(&shop, &[json!(1), json!(2)]);
        workspace.run();
        workspace.run();
        assert_eq!(event_names(&hook), ["check", "recovered"]);
        assert_eq!(health(&workspace), ["ok"]);
        assert_contains_all(&workspace.run_command("report job.toml --run 2 --to -", 0).stdout, &["Health: failing"]);
    });
}

#[test]
fn a_site_that_blocks_the_crawl_is_told_of_once_and_so_is_its_return() {
    with_each_state(|state| {
        let shop = Shop::new();
        let hook = Site::new(|_| Reply::status(200));
        let heartbeat = Site::new(|_| Reply::status(200));
        let config = json!({ "state": state, "keep_runs": 1, "heartbeat": heartbeat.url("/"), "notify": notify_of_checks(&hook) });
        let workspace = shop.workspace(json!({ "key": "sku" }), config);
        list_prices(&shop, &[json!(1), json!(2), json!(3)]);
        workspace.run();

        shop.fail("/", 403);
        for _ in 0..3 {
            workspace.run_command("run job.toml", 1);
        }
        assert_eq!(health(&workspace)[..2], ["failing", "no_pages"]);
        assert_eq!(event_names(&hook), ["failed"]);
        assert_eq!(events(&hook)[0]["cause"], "no_pages");
        assert_contains_all(events(&hook)[0]["message"].as_str().unwrap(), &["403"]);
        assert_eq!(heartbeat.requests().len(), 1);

        // `keep_runs` spares the last good run, and the site's records are compared with that one's.
        assert_eq!(workspace.run_command("export job.toml --run 1", 0).stdout.lines().count(), 3);
        workspace.run_command("export job.toml --run 2", 1);
        list_prices(&shop, &[json!(1)]);
        assert_contains_all(&workspace.run().stderr, &["fell from 3 in run 1 to 1"]);
        assert_eq!(health(&workspace), ["warning", "records"]);
        assert_eq!(event_names(&hook), ["failed", "recovered"]);
        assert_eq!(heartbeat.requests().len(), 2);
        workspace.run_command("export job.toml --run 1", 1);
    });
}

#[test]
fn a_crawl_that_stays_broken_without_a_check_keeps_its_warning() {
    let shop = Shop::new();
    let workspace = shop.workspace(json!({ "key": "sku" }), json!({}));
    list_prices(&shop, &[json!(1)]);
    workspace.run();

    list_prices(&shop, &[]);
    workspace.run();
    workspace.run();
    assert_eq!(health(&workspace), ["warning", "records"]);

    workspace.write("items.js", "function extract() { throw new Error('broken'); }");
    workspace.run();
    assert_eq!(health(&workspace), ["warning", "records", "plugin"]);
}

#[test]
fn a_refused_login_is_stored_and_told_of_and_the_resumed_run_recovers() {
    with_each_state(|state| {
        let site = Site::new(|request| match request.header("authorization") {
            // This is `me:right`.
            Some("Basic bWU6cmlnaHQ=") => html("home", &[]).into(),
            _ => Reply::status(401),
        });
        let hook = Site::new(|_| Reply::status(200));
        let config = |password: &str| {
            let login = json!([{ "host": site.host, "user": "me", "password": password }]);
            json!({ "state": state, "login": login, "notify": notify_of_checks(&hook) })
        };

        let workspace = Workspace::new(&site.url("/"), config("hunter2"));
        workspace.run_command("run job.toml --every 1h", 1);
        workspace.run_command("run job.toml", 1);
        assert_eq!(health(&workspace), ["failing", "login"]);
        assert_eq!(workspace.status("state run"), json!(["stopped", 1]));
        assert_eq!(event_names(&hook), ["failed"]);
        assert!(!hook.requests()[0].body.contains("hunter2"));

        workspace.configure(&site.url("/"), config("right"));
        workspace.run();
        assert_eq!(workspace.status("health run"), json!(["ok", 1]));
        assert_eq!(event_names(&hook), ["failed", "recovered"]);
    });
}

#[test]
fn a_run_has_the_health_of_the_one_before_until_it_ends() {
    let gate = Gate::default();
    let is_blocked = Arc::new(AtomicBool::new(true));
    let (site_gate, site_is_blocked) = (gate.clone(), Arc::clone(&is_blocked));
    let site = Site::new(move |request| {
        if site_is_blocked.load(Ordering::SeqCst) || request.path == "/robots.txt" {
            return Reply::status(403);
        }
        site_gate.wait();
        html("home", &[]).into()
    });
    let workspace = Workspace::new(&site.url("/"), json!({}));
    workspace.run_command("run job.toml", 1);

    is_blocked.store(false, Ordering::SeqCst);
    let mut engine = workspace.start();
    engine.wait_for_stderr("Starting run 2", 1);
    assert_eq!(workspace.status("run state health health_run"), json!([2, "running", "failing", 1]));
    assert_contains_all(&workspace.run_command("status job.toml", 0).stdout, &["as of run 1"]);

    gate.open();
    engine.expect(0);
    assert_eq!(workspace.status("health health_run"), json!(["ok", 2]));
}

#[test]
fn an_alert_of_failure_waits_for_a_webhook_that_is_down() {
    let shop = Shop::new();
    let (hook, hook_works) = switchable_hook(404);
    let workspace = shop.workspace(json!({ "key": "sku" }), json!({ "notify": notify_of_checks(&hook) }));

    hook_works.store(false, Ordering::SeqCst);
    shop.fail("/", 403);
    workspace.run_command("run job.toml", 1);
    assert_eq!(health(&workspace), ["failing", "no_pages", "alert"]);
    let refused_count = hook.requests().len();

    hook_works.store(true, Ordering::SeqCst);
    list_prices(&shop, &[json!(1)]);
    workspace.run();
    workspace.run();
    assert_eq!(event_names(&hook)[refused_count..], ["failed", "recovered"]);
    assert_eq!(health(&workspace), ["ok"]);

    // The repeat has the key of the first attempt, and the other alert has its own.
    let keys: Vec<_> = hook.requests().iter().map(|sent| sent.header("idempotency-key").unwrap().to_owned()).collect();
    assert_eq!(keys[0], keys[refused_count]);
    assert_ne!(keys[0], keys[refused_count + 1]);
}

#[test]
fn a_full_disk_is_told_of_once_although_nothing_new_can_be_written() {
    let site = Site::new(|request| numbered_tree(request, 5));
    let hook = Site::new(|_| Reply::status(200));
    let workspace = Workspace::new(&site.url("/"), json!({ "notify": notify_of_checks(&hook) }));
    workspace.run();
    let good_file = workspace.read("out.jsonl");

    // No file may be written past 16 KB, which is too little for the catalog, and for a plugin's memory.
    for _ in 0..2 {
        workspace.start_with_setup("ulimit -f 32", "run job.toml --set plugin=[]").expect(1);
        assert_eq!(health(&workspace), ["failing", "disk_full"]);
    }
    assert_eq!(event_names(&hook), ["failed"]);
    assert_eq!(workspace.read("out.jsonl"), good_file);

    workspace.run();
    assert_eq!(event_names(&hook), ["failed", "recovered"]);
    assert_eq!(health(&workspace), ["ok"]);
}

#[test]
fn state_that_cannot_be_reached_is_told_of_once() {
    let Some(server) = Postgres::new() else { return };
    let site = Site::new(|request| numbered_tree(request, 1));
    let hook = Site::new(|_| Reply::status(200));
    let workspace = Workspace::new(&site.url("/"), json!({ "state": server.url(), "notify": notify_of_checks(&hook) }));
    workspace.run();

    server.stop();
    workspace.run_command("run job.toml", 1);
    workspace.run_command("run job.toml", 1);
    assert_eq!(event_names(&hook), ["failed"]);
    assert!(!hook.requests()[0].body.contains(Postgres::PASSWORD));

    server.start();
    assert_eq!(workspace.status("health health_run"), json!(["failing", null]));
    workspace.run();
    assert_eq!(event_names(&hook), ["failed", "recovered"]);
}

#[test]
fn a_config_that_breaks_under_a_schedule_is_told_of_through_the_last_good_one() {
    let site = Site::new(|request| numbered_tree(request, 1));
    let hook = Site::new(|_| Reply::status(200));
    let workspace = Workspace::new(&site.url("/"), json!({ "notify": notify_of_checks(&hook) }));
    let mut engine = workspace.start_with_setup("", "run job.toml --every 100ms");
    engine.wait_for_stderr("The next run starts", 1);

    // Renaming keeps the engine from reading half a file.
    workspace.shell("cp job.toml good.toml; (cat job.toml; echo 'kep_runs = 2') > bad.toml; mv bad.toml job.toml");
    engine.wait_for_stderr("kep_runs = 2", 3);
    assert_eq!(event_names(&hook), ["failed"]);
    assert_contains_all(&events(&hook)[0].to_string(), &["\"config\"", "kep_runs"]);

    workspace.shell("mv good.toml job.toml");
    wait_until("the crawl recovers", || event_names(&hook) == ["failed", "recovered"]);
    engine.signal(Signal::TERM);
    engine.expect(143);
}

#[test]
fn a_stop_a_second_process_and_a_replay_are_no_failures() {
    let gate = Gate::default();
    let site_gate = gate.clone();
    let site = Site::new(move |request| {
        site_gate.wait();
        numbered_tree(request, 2)
    });
    let hook = Site::new(|_| Reply::status(200));
    let config = json!({ "crawl": { "archive": true }, "notify": notify_of_checks(&hook) });
    let workspace = Workspace::new(&site.url("/"), config.clone());

    let mut engine = workspace.start();
    engine.wait_for_stderr("Starting run 1", 1);
    assert_contains_all(&workspace.run_command("run job.toml", 1).stderr, &["already running"]);
    engine.ask_to_stop(Signal::INT);
    gate.open();
    engine.expect(130);
    assert_eq!(health(&workspace), ["ok"]);
    workspace.run();

    // A replay has a health of its own, which the next crawl does not recover from.
    let mut failing_config = config.clone();
    failing_config["plugin"] = json!([select(json!({ "price": ".price", "title": "title" }))]);
    failing_config["check"] = price_check();
    workspace.configure(&site.url("/"), failing_config);
    workspace.run_command("replay job.toml", 3);
    assert_eq!(health(&workspace)[..2], ["failing", "check"]);
    workspace.configure(&site.url("/"), config);
    workspace.run();
    assert!(hook.requests().is_empty());
}
