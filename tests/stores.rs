//! What any store must do. Each test runs once with a folder for its state and once with PostgreSQL.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{
    Gate, Postgres, Reply, Shop, Site, Trial, assert_has, html, json_lines, numbered_tree, numbers, wait_until,
};

fn on_both(test: impl Fn(Value)) {
    test(json!("state"));
    Postgres::new().into_iter().for_each(|server| test(json!(server.url())));
}

#[test]
fn a_run_is_stopped_killed_resumed_and_followed_by_the_next() {
    on_both(|state| {
        let site = Site::new(|hit| numbered_tree(hit, 300));
        let trial = Trial::new(&site.url("/"), json!({ "state": state, "rate": { "per_host": 200 } }));
        assert_has(&trial.engine("status job.toml", 1).stderr, &["there is no run"]);
        let process = trial.start();
        wait_until("some pages are fetched", || site.hit_count() > 50);
        assert_eq!(trial.status("run state"), json!([1, "running"]));
        process.signal(Signal::INT);
        process.expect(130);
        assert_eq!(trial.status("state fetched"), json!(["stopped", site.fetched().len()]));
        let (process, goal) = (trial.start(), site.hit_count() + 150);
        wait_until("more are", || site.hit_count() > goal.min(280));
        drop(process);
        assert_has(&trial.run().stderr, &["Resuming run 1"]);
        assert_eq!((trial.titles(), trial.pages().len()), (numbers(300), 300));
        assert_eq!(trial.status("state fetched queued records"), json!(["finished", 300, 0, 300]));
        trial.engine("run job.toml --set crawl.max_depth=1", 0);
        assert_eq!((trial.titles().len(), trial.status("run")), (6, json!([2])));
        assert_eq!(json_lines(&trial.engine("export job.toml --run 1", 0).stdout).len(), 300);
    });
}

#[test]
fn a_page_limit_is_exact_across_a_stop_and_fresh_leaves_the_run() {
    on_both(|state| {
        let gate = Gate::default();
        let held = gate.clone();
        let site = Site::new(move |hit| {
            (hit.path == "/3").then(|| held.wait());
            numbered_tree(hit, 300)
        });
        let trial = Trial::new(
            &site.url("/"),
            json!({ "state": state, "crawl": { "max_pages": 40 }, "rate": { "host_concurrency": 1 } }),
        );
        let process = trial.start();
        wait_until("a page is held", || gate.arrivals() == 1);
        process.ask_to_stop(Signal::TERM);
        gate.open();
        process.expect(143);
        trial.run();
        assert_eq!((site.fetched().len(), trial.status("run fetched ending")), (40, json!([1, 40, "max_pages"])));
        trial.engine("run job.toml --fresh", 0);
        assert_eq!(trial.status("run fetched"), json!([2, 40]));
    });
}

#[test]
fn failures_are_retried_and_a_page_reached_twice_gives_its_records_once() {
    on_both(|state| {
        let site = Site::new(|hit| match (&*hit.path, hit.turn) {
            ("/", _) => html("front", &["/a", "/b", "/flaky"]).into(),
            ("/a" | "/b", _) => Reply::redirect("/end"),
            ("/flaky", 0) => Reply::status(403),
            (path, _) => html(path, &[]).into(),
        });
        let start = Site::new({
            let front = site.url("/");
            move |hit| if hit.path == "/" { Reply::redirect(&front) } else { Reply::status(404) }
        });
        let trial = Trial::new(&start.url("/"), json!({ "state": state, "http": { "allow_private": true } }));
        trial.run();
        assert_eq!(
            (trial.titles(), trial.status("failures")),
            (vec!["/end".into(), "front".into()], json!([{ "http 403": 1 }]))
        );
        trial.engine("run job.toml --retry-failed", 0);
        assert_eq!(trial.titles(), ["/end", "/flaky", "front"]);
        assert_eq!((trial.pages().len(), trial.status("run failed")), (4, json!([1, 0])));
    });
}

#[test]
fn runs_are_compared_checked_replayed_and_pruned() {
    on_both(|state| {
        let shop = Shop::new();
        let changes = json!({ "state": state, "keep_runs": 2, "crawl": { "archive": true, "keep_links": true }, "check": [{ "min_records": 2 }] });
        let trial = shop.trial(json!({ "key": "sku" }), changes);
        for (stock, code) in [(&[("a", 1.0), ("b", 2.0)][..], 0), (&[("a", 3.0), ("b", 2.0)], 0), (&[("a", 4.0)], 3)] {
            shop.stock(stock);
            trial.engine("run job.toml", code);
        }
        assert_has(&trial.engine("changes job.toml", 0).stdout, &["price: 3 → 4", "removed"]);
        assert_has(&trial.engine("export job.toml --run 1", 1).stderr, &["no longer kept"]);
        assert_eq!(json_lines(&trial.engine("export job.toml --links", 0).stdout).len(), 1);
        trial.engine("replay job.toml --run 2", 0);
        assert_eq!(trial.status("run replay records"), json!([4, true, 2]));
    });
}

#[test]
fn a_link_to_an_overlong_name_is_left_out() {
    on_both(|state| {
        let name: String = std::iter::repeat_with(fastrand::lowercase).take(4000).collect();
        let site = Site::new(move |_| html("front", &[&format!("http://{name}.localhost/")]).into());
        let trial = Trial::new(&site.url("/"), json!({ "state": state, "crawl": { "allowed_domains": "*" } }));
        trial.run();
        assert_eq!(trial.status("fetched failed"), json!([1, 0]));
    });
}
