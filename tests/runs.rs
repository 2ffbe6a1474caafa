//! Tests the life of a run: its limits, stopping and resuming it, retrying its failures, and starting the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{
    Gate, Reply, Site, Workspace, assert_contains_all, html, json_lines, numbered_tree, numbers, wait_until,
};

/// Starts a site with a tree of 100 pages, in which those from `/30` on wait at the returned gate.
pub fn gated_tree() -> (Site, Gate) {
    let gate = Gate::default();
    let site_gate = gate.clone();
    let site = Site::new(move |request| {
        if request.path[1..].parse().is_ok_and(|number: u32| number >= 30) {
            site_gate.wait();
        }
        numbered_tree(request, 100)
    });
    (site, gate)
}

/// Crawls until two requests are at the gate, stops the engine with `signal`, and returns its stderr. The gate is
/// opened so that those requests can finish, and it stays open.
pub fn stop_midway(workspace: &Workspace, gate: &Gate, signal: Signal, exit_code: i32) -> String {
    let process = workspace.start();
    wait_until("two requests are in flight", || gate.arrivals() == 2);
    process.ask_to_stop(signal);
    gate.open();
    process.expect(exit_code).stderr
}

/// Starts a site that holds every request at `gate`.
fn site_behind(gate: &Gate) -> Site {
    let gate = gate.clone();
    Site::new(move |_| {
        gate.wait();
        html("x", &[]).into()
    })
}

#[test]
fn a_signal_finishes_what_is_in_flight_and_the_same_command_resumes() {
    for (signal, exit_code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let (site, gate) = gated_tree();
        let workspace = Workspace::new(&site.url("/"), json!({}));

        let stderr = stop_midway(&workspace, &gate, signal, exit_code);
        assert_contains_all(&stderr, &["Run 1 stopped", "same command to resume"]);
        assert_eq!(workspace.records().len(), site.fetched().len());
        assert_eq!(gate.arrivals(), 2);
        assert_eq!(workspace.status("run state"), json!([1, "stopped"]));

        let stderr = workspace.run().stderr;
        assert_contains_all(&stderr, &["Resuming run 1", "100 pages fetched"]);
        assert_eq!(workspace.titles(), numbers(100));
        assert_eq!(site.fetched().len(), 100);
    }
}

#[test]
fn a_second_signal_stops_at_once_and_loses_nothing() {
    let (site, gate) = gated_tree();
    let workspace = Workspace::new(&site.url("/"), json!({ "http": { "timeout": "1h" } }));
    let process = workspace.start();
    wait_until("a request is in flight", || gate.arrivals() > 0);

    // The gate is still closed, so the engine exits with its requests unanswered.
    process.ask_to_stop(Signal::INT);
    process.signal(Signal::INT);
    process.expect(130);

    gate.open();
    workspace.run();
    assert_eq!(workspace.titles(), numbers(100));
}

#[test]
fn a_finished_run_is_followed_by_a_new_one_and_stays_readable() {
    let site = Site::new(|request| html(&format!("visit {}", request.earlier_requests), &[]).into());
    let workspace = Workspace::new(&site.url("/"), json!({}));

    workspace.run();
    workspace.run();

    assert_eq!(workspace.titles(), ["visit 1"]);
    let first_run = json_lines(&workspace.run_command("export job.toml --run 1", 0).stdout);
    assert_eq!(first_run[0]["title"], "visit 0");
    assert_eq!(workspace.status("run state fetched failed queued records"), json!([2, "finished", 1, 0, 0, 1]));
    assert!(!workspace.path("out.jsonl.kept").exists());
}

#[test]
fn fresh_and_resume_within_leave_an_unfinished_run_as_it_is() {
    for flag in ["--fresh", "--set crawl.resume_within=0s"] {
        let (site, gate) = gated_tree();
        let workspace = Workspace::new(&site.url("/"), json!({}));
        stop_midway(&workspace, &gate, Signal::INT, 130);
        let unfinished_output = workspace.read("out.jsonl");

        workspace.run_command(&format!("run job.toml {flag}"), 0);

        assert_eq!(workspace.status("run state"), json!([2, "finished"]));
        assert_eq!(workspace.titles(), numbers(100));
        assert_eq!(workspace.run_command("export job.toml --run 1", 0).stdout, unfinished_output);
    }
}

#[test]
fn other_seeds_start_a_new_run_and_leave_the_unfinished_ones_queue_alone() {
    let (site, gate) = gated_tree();
    let other_site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({}));
    stop_midway(&workspace, &gate, Signal::INT, 130);
    let seed_flag = format!("--seed {}", other_site.url("/"));

    let stderr = workspace.run_command(&format!("run job.toml {seed_flag}"), 0).stderr;

    assert_contains_all(&stderr, &["Run 1 is unfinished"]);
    assert_eq!(workspace.status("run"), json!([2]));
    assert_eq!(workspace.titles(), ["/"]);

    // A retry without the latest run's seeds is refused, and the message names them.
    assert_contains_all(&workspace.run_command("run job.toml --retry-failed", 1).stderr, &[&seed_flag]);
}

#[test]
fn an_edited_config_applies_to_what_is_still_queued() {
    let (site, gate) = gated_tree();
    let added_site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({}));
    stop_midway(&workspace, &gate, Signal::INT, 130);
    let fetched_before = site.fetched();

    // The new pattern excludes every page that is still queued.
    workspace.configure("", json!({ "crawl": { "seeds": [site.url("/"), added_site.url("/")], "exclude": [r"/\d"] } }));
    let stderr = workspace.run().stderr;

    assert_contains_all(&stderr, &["matching exclude"]);
    assert_eq!(site.fetched(), fetched_before);
    assert_eq!(added_site.fetched().len(), 1);
}

#[test]
fn max_pages_is_exact_with_many_in_flight_and_across_a_resume() {
    let (site, gate) = gated_tree();
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "max_pages": 60 } }));
    stop_midway(&workspace, &gate, Signal::INT, 130);

    workspace.run_command("run job.toml --set rate.host_concurrency=50", 0);

    assert_eq!(site.fetched().len(), 60);
    assert_eq!(workspace.records().len(), 60);
    assert_eq!(workspace.status("state ending"), json!(["finished", "max_pages"]));
}

#[test]
fn concurrency_is_bounded_over_all_hosts() {
    let gate = Gate::default();
    let sites: Vec<Site> = (0..12).map(|_| site_behind(&gate)).collect();
    let seeds: Vec<String> = sites.iter().map(|site| site.url("/")).collect();
    let workspace =
        Workspace::new("", json!({ "crawl": { "seeds": seeds, "robots": false }, "http": { "concurrency": 5 } }));
    let process = workspace.start();
    wait_until("five requests are in flight", || gate.arrivals() >= 5);

    // A stop finishes the requests in flight and starts no others, so the totals show how many there were.
    process.ask_to_stop(Signal::INT);
    gate.open();
    process.expect(130);

    assert_eq!(gate.arrivals(), 5);
    assert_eq!(workspace.records().len(), 5);
}

#[test]
fn a_slow_page_cannot_make_its_links_look_deeper_than_they_are() {
    // `/shared` is at depth 2 by way of `/slow`, and at depth 3 by way of `/quick`.
    let site = Site::new(|request| match request.path.as_str() {
        "/" => html("/", &["/slow", "/quick"]).into(),
        "/slow" => {
            // This is long enough for the other route to get there first, if it were allowed to.
            std::thread::sleep(Duration::from_millis(300));
            html("/slow", &["/shared"]).into()
        }
        "/quick" => html("/quick", &["/detour"]).into(),
        "/detour" => html("/detour", &["/shared"]).into(),
        path => html(path, &["/leaf"]).into(),
    });
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "max_depth": 3 } }));

    workspace.run();

    assert_eq!(workspace.page(&site.url("/leaf"))["depth"], 3);
}

#[test]
fn max_duration_finishes_the_run_without_waiting_for_a_slow_site() {
    let never_opened = Gate::default();
    let site = site_behind(&never_opened);
    let config = json!({ "crawl": { "max_duration": "300ms" }, "http": { "timeout": "1h" } });
    let workspace = Workspace::new(&site.url("/"), config);

    let stderr = workspace.run_command("run job.toml", 1).stderr;

    assert_contains_all(&stderr, &["finished at max_duration", "`max_duration` ran out"]);
    assert_eq!(workspace.status("state queued ending"), json!(["finished", 1, "max_duration"]));
}

#[test]
fn retry_failed_fetches_only_the_failures_and_replaces_their_entries() {
    let is_fixed = Arc::new(AtomicBool::new(false));
    let site = Site::new({
        let is_fixed = Arc::clone(&is_fixed);
        move |request| match request.path.as_str() {
            "/" => html("/", &["/moved", "/gone"]).into(),
            "/moved" => Reply::redirect("/broken"),
            "/broken" if is_fixed.load(Ordering::SeqCst) => html("/broken", &["/behind", "/"]).into(),
            "/broken" => Reply::status(500),
            "/behind" => html("/behind", &[]).into(),
            _ => Reply::status(404),
        }
    });
    // The limit fits the four pages only if a retried page is not counted twice.
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "max_pages": 4 } }));
    assert_contains_all(&workspace.run_command("run job.toml --retry-failed", 1).stderr, &["no run"]);

    workspace.run();
    assert_eq!(workspace.status("fetched failed"), json!([1, 2]));

    is_fixed.store(true, Ordering::SeqCst);
    // The second retry finds only `/gone` to fetch, and must change nothing.
    for _ in 0..2 {
        workspace.run_command("run job.toml --retry-failed", 0);

        assert_eq!(workspace.titles(), ["/", "/behind", "/broken"]);
        assert_eq!(workspace.status("run state fetched failed queued"), json!([1, "finished", 3, 1, 0]));
        assert_eq!(workspace.pages().len(), 4);
        assert_eq!(workspace.page(&site.url("/moved"))["status"], 200);
    }
    assert_eq!(site.fetched().iter().filter(|path| *path == "/").count(), 1);
}

#[test]
fn a_host_that_a_seed_moved_to_stays_in_scope_across_a_resume() {
    let (new_site, gate) = gated_tree();
    let target = new_site.url("/");
    let old_site = Site::new(move |_| Reply::redirect(&target));
    // The new site is on loopback and the config does not name it, so it needs `allow_private`.
    let workspace = Workspace::new(&old_site.url("/"), json!({ "http": { "allow_private": true } }));
    stop_midway(&workspace, &gate, Signal::INT, 130);

    workspace.run();

    assert_eq!(workspace.titles(), numbers(100));
}

#[test]
fn a_pause_that_a_host_asked_for_outlasts_a_restart_and_a_new_run() {
    let site = Site::new(|request| match request.path.as_str() {
        "/" => html("/", &["/a"]).into(),
        _ => Reply::status(429).header("Retry-After", "3000"),
    });
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "robots": false } }));
    let process = workspace.start();
    wait_until("the host asks for a pause", || site.request_count() == 2);
    process.signal(Signal::INT);
    process.expect(130);

    // The first command resumes run 1 and the second starts run 2. Both run out of time while the host is paused.
    let run_briefly = "run job.toml --set crawl.max_duration=300ms";
    workspace.run_command(run_briefly, 0);
    let stderr = workspace.run_command(run_briefly, 1).stderr;

    assert_contains_all(&stderr, &["Run 2", "`max_duration` ran out first"]);
    assert_eq!(site.request_count(), 2);
}

#[test]
fn state_of_a_newer_format_is_refused_by_name_and_left_alone() {
    let site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({}));
    workspace.run();

    workspace.write(".engine/job/format", "99\n");

    for command in ["run job.toml", "status job.toml"] {
        assert_contains_all(&workspace.run_command(command, 1).stderr, &["format 99", "format 1", "upgrade"]);
    }
    assert_eq!(workspace.titles(), ["/"]);
}
