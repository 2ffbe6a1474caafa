//! Tests what every store must do. Each test runs with its state in a folder, in PostgreSQL, and behind PgBouncer.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{
    Gate, PgBouncer, Postgres, Reply, Shop, Site, Workspace, assert_contains_all, html, json_lines, numbered_tree,
    numbers, wait_until,
};

/// Calls `test` with each value of the config's `state`: a folder, and then the URLs of the servers that are available.
fn with_each_store(test: impl Fn(Value)) {
    test(json!("state"));
    if let Some(server) = Postgres::new() {
        test(json!(server.url()));
    }
    if let Some(server) = Postgres::new()
        && let Some(pooler) = PgBouncer::new(&server, 3)
    {
        test(json!(pooler.url()));
        assert_eq!(pooler.leftovers(), "");
    }
}

#[test]
fn a_run_is_stopped_killed_resumed_and_followed_by_the_next() {
    with_each_store(|state| {
        let site = Site::new(|request| numbered_tree(request, 300));
        let workspace = Workspace::new(&site.url("/"), json!({ "state": state, "rate": { "per_host": 200 } }));
        assert_contains_all(&workspace.run_command("status job.toml", 1).stderr, &["there is no run"]);

        // Start the run, and stop it with a signal.
        let process = workspace.start();
        wait_until("some pages are fetched", || site.request_count() > 50);
        assert_eq!(workspace.status("run state"), json!([1, "running"]));
        process.signal(Signal::INT);
        process.expect(130);
        assert_eq!(workspace.status("state fetched"), json!(["stopped", site.fetched().len()]));

        // Resume it, and kill it before its end by dropping the process.
        let process = workspace.start();
        let target_requests = usize::min(site.request_count() + 150, 280);
        wait_until("more pages are fetched", || site.request_count() > target_requests);
        drop(process);

        // Resume it again, and let it finish.
        assert_contains_all(&workspace.run().stderr, &["Resuming run 1"]);
        assert_eq!(workspace.titles(), numbers(300));
        assert_eq!(workspace.pages().len(), 300);
        assert_eq!(workspace.status("state fetched queued records"), json!(["finished", 300, 0, 300]));

        // The next run leaves the first one readable.
        workspace.run_command("run job.toml --set crawl.max_depth=1", 0);
        assert_eq!(workspace.titles().len(), 6);
        assert_eq!(workspace.status("run"), json!([2]));
        assert_eq!(json_lines(&workspace.run_command("export job.toml --run 1", 0).stdout).len(), 300);
    });
}

#[test]
fn a_page_limit_is_exact_across_a_stop_and_starts_over_with_fresh() {
    with_each_store(|state| {
        let gate = Gate::default();
        let site_gate = gate.clone();
        let site = Site::new(move |request| {
            if request.path == "/3" {
                site_gate.wait();
            }
            numbered_tree(request, 300)
        });
        let config = json!({ "state": state, "crawl": { "max_pages": 40 }, "rate": { "host_concurrency": 1 } });
        let workspace = Workspace::new(&site.url("/"), config);

        let process = workspace.start();
        wait_until("a page is held", || gate.arrivals() == 1);
        process.ask_to_stop(Signal::TERM);
        gate.open();
        process.expect(143);

        workspace.run();
        assert_eq!(site.fetched().len(), 40);
        assert_eq!(workspace.status("run fetched ending"), json!([1, 40, "max_pages"]));

        workspace.run_command("run job.toml --fresh", 0);
        assert_eq!(workspace.status("run fetched"), json!([2, 40]));
    });
}

#[test]
fn failures_are_retried_and_a_page_reached_twice_gives_its_records_once() {
    with_each_store(|state| {
        let site = Site::new(|request| match request.path.as_str() {
            "/" => html("front", &["/a", "/b", "/flaky"]).into(),
            "/a" | "/b" => Reply::redirect("/end"),
            "/flaky" if request.earlier_requests == 0 => Reply::status(403),
            path => html(path, &[]).into(),
        });
        // The seed redirects to that site, so the retry works only if the store remembers that it is in scope.
        let front_url = site.url("/");
        let seed_site = Site::new(move |request| match request.path.as_str() {
            "/" => Reply::redirect(&front_url),
            _ => Reply::status(404),
        });
        let workspace =
            Workspace::new(&seed_site.url("/"), json!({ "state": state, "http": { "allow_private": true } }));

        workspace.run();
        assert_eq!(workspace.titles(), ["/end", "front"]);
        assert_eq!(workspace.status("failures"), json!([{ "http 403": 1 }]));

        workspace.run_command("run job.toml --retry-failed", 0);
        assert_eq!(workspace.titles(), ["/end", "/flaky", "front"]);
        assert_eq!(workspace.pages().len(), 4);
        assert_eq!(workspace.status("run failed"), json!([1, 0]));
    });
}

#[test]
fn runs_are_compared_checked_replayed_and_pruned() {
    with_each_store(|state| {
        let shop = Shop::new();
        let config = json!({
            "state": state,
            "keep_runs": 2,
            "crawl": { "archive": true, "keep_links": true },
            "check": [{ "min_records": 2 }],
        });
        let workspace = shop.workspace(json!({ "key": "sku" }), config);

        shop.stock(&[("a", 1.0), ("b", 2.0)]);
        workspace.run();
        shop.stock(&[("a", 3.0), ("b", 2.0)]);
        workspace.run();
        // One record is too few for the check, so the third run exits with status 3.
        shop.stock(&[("a", 4.0)]);
        workspace.run_command("run job.toml", 3);

        assert_contains_all(&workspace.run_command("changes job.toml", 0).stdout, &["price: 3 → 4", "removed"]);
        assert_contains_all(&workspace.run_command("export job.toml --run 1", 1).stderr, &["no longer kept"]);
        assert_eq!(json_lines(&workspace.run_command("export job.toml --links", 0).stdout).len(), 1);

        workspace.run_command("replay job.toml --run 2", 0);
        assert_eq!(workspace.status("run replay records"), json!([4, true, 2]));
    });
}

#[test]
fn a_link_to_an_overlong_host_name_is_skipped() {
    with_each_store(|state| {
        // The letters are random so that PostgreSQL cannot compress the name to fit an index entry.
        let name: String = std::iter::repeat_with(fastrand::lowercase).take(4000).collect();
        let site = Site::new(move |_| html("front", &[&format!("http://{name}.localhost/")]).into());
        let workspace = Workspace::new(&site.url("/"), json!({ "state": state, "crawl": { "allowed_domains": "*" } }));

        workspace.run();

        assert_eq!(workspace.status("fetched failed"), json!([1, 0]));
    });
}
