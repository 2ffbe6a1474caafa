//! Runs: their limits, stopping and resuming, and starting the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Gate, Reply, Site, Trial, assert_has, html, json_lines, numbered_tree, numbers, wait_until};

/// A tree of 100 pages in which those from `/30` on wait at the gate.
pub fn gated_tree() -> (Site, Gate) {
    let gate = Gate::default();
    let held = gate.clone();
    let site = Site::new(move |hit| {
        if hit.path[1..].parse().is_ok_and(|number: u32| number >= 30) {
            held.wait();
        }
        numbered_tree(hit, 100)
    });
    (site, gate)
}

/// Runs until two requests are at the gate, and stops the crawl there.
pub fn stop_midway(trial: &Trial, gate: &Gate, signal: Signal, code: i32) -> String {
    let process = trial.start();
    wait_until("two requests are in flight", || gate.arrivals() == 2);
    process.ask_to_stop(signal);
    gate.open();
    process.expect(code).stderr
}

#[test]
fn a_signal_finishes_what_is_in_flight_and_the_same_command_resumes() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let (site, gate) = gated_tree();
        let trial = Trial::new(&site.url("/"), json!({}));
        assert_has(&stop_midway(&trial, &gate, signal, code), &["Run 1 stopped", "same command to resume"]);
        assert_eq!((trial.records().len(), gate.arrivals()), (site.fetched().len(), 2));
        assert_eq!(trial.status("run state"), json!([1, "stopped"]));
        assert_has(&trial.run().stderr, &["Resuming run 1", "100 pages fetched"]);
        assert_eq!((trial.titles(), site.fetched().len()), (numbers(100), 100));
    }
}

#[test]
fn a_second_signal_stops_at_once_and_loses_nothing() {
    let (site, gate) = gated_tree();
    let trial = Trial::new(&site.url("/"), json!({ "http": { "timeout": "1h" } }));
    let process = trial.start();
    wait_until("a request is in flight", || gate.arrivals() > 0);
    process.ask_to_stop(Signal::INT);
    process.signal(Signal::INT);
    process.expect(130);
    gate.open();
    trial.run();
    assert_eq!(trial.titles(), numbers(100));
}

#[test]
fn a_finished_run_is_followed_by_a_new_one_and_stays_readable() {
    let site = Site::new(|hit| html(&format!("visit {}", hit.turn), &[]).into());
    let trial = Trial::new(&site.url("/"), json!({}));
    trial.run();
    trial.run();
    assert_eq!(trial.titles(), ["visit 1"]);
    assert_eq!(json_lines(&trial.engine("export job.toml --run 1", 0).stdout)[0]["title"], "visit 0");
    assert_eq!(trial.status("run state fetched failed queued records"), json!([2, "finished", 1, 0, 0, 1]));
    assert!(!trial.path("out.jsonl.kept").exists());
}

#[test]
fn fresh_and_resume_within_leave_an_unfinished_run_as_it_is() {
    for flag in ["--fresh", "--set crawl.resume_within=0s"] {
        let (site, gate) = gated_tree();
        let trial = Trial::new(&site.url("/"), json!({}));
        stop_midway(&trial, &gate, Signal::INT, 130);
        let first = trial.read("out.jsonl");
        trial.engine(&format!("run job.toml {flag}"), 0);
        assert_eq!((trial.status("run state"), trial.titles()), (json!([2, "finished"]), numbers(100)));
        assert_eq!(trial.engine("export job.toml --run 1", 0).stdout, first);
    }
}

#[test]
fn other_seeds_start_a_new_run_and_leave_the_unfinished_ones_queue_alone() {
    let ((site, gate), other) = (gated_tree(), Site::of(&[("/", &[])]));
    let trial = Trial::new(&site.url("/"), json!({}));
    stop_midway(&trial, &gate, Signal::INT, 130);
    assert_has(&trial.engine(&format!("run job.toml --seed {}", other.url("/")), 0).stderr, &["Run 1 is unfinished"]);
    assert_eq!((trial.status("run"), trial.titles()), (json!([2]), vec!["/".to_owned()]));
    assert_has(&trial.engine("run job.toml --retry-failed", 1).stderr, &[&format!("--seed {}", other.url("/"))]);
}

#[test]
fn an_edited_config_binds_what_is_still_queued() {
    let ((site, gate), added) = (gated_tree(), Site::of(&[("/", &[])]));
    let trial = Trial::new(&site.url("/"), json!({}));
    stop_midway(&trial, &gate, Signal::INT, 130);
    let before = site.fetched();
    trial.configure("", json!({ "crawl": { "seeds": [site.url("/"), added.url("/")], "exclude": [r"/\d"] } }));
    assert_has(&trial.run().stderr, &["matching exclude"]);
    assert_eq!((site.fetched(), added.fetched().len()), (before, 1));
}

#[test]
fn max_pages_is_exact_with_many_in_flight_and_across_a_resume() {
    let (site, gate) = gated_tree();
    let trial = Trial::new(&site.url("/"), json!({ "crawl": { "max_pages": 60 } }));
    stop_midway(&trial, &gate, Signal::INT, 130);
    trial.engine("run job.toml --set rate.host_concurrency=50", 0);
    assert_eq!((site.fetched().len(), trial.records().len()), (60, 60));
    assert_eq!(trial.status("state ending"), json!(["finished", "max_pages"]));
}

#[test]
fn concurrency_is_bounded_over_all_hosts() {
    let gate = Gate::default();
    let serve = |_| {
        let held = gate.clone();
        Site::new(move |_| {
            held.wait();
            html("x", &[]).into()
        })
    };
    let sites: Vec<Site> = (0..12).map(serve).collect();
    let seeds: Vec<String> = sites.iter().map(|site| site.url("/")).collect();
    let trial = Trial::new("", json!({ "crawl": { "seeds": seeds, "robots": false }, "http": { "concurrency": 5 } }));
    let process = trial.start();
    wait_until("five requests are in flight", || gate.arrivals() >= 5);
    process.ask_to_stop(Signal::INT);
    gate.open();
    process.expect(130);
    assert_eq!((gate.arrivals(), trial.records().len()), (5, 5));
}

#[test]
fn a_slow_page_cannot_make_its_links_look_deeper_than_they_are() {
    let site = Site::new(|hit| match hit.path.as_str() {
        "/" => html("/", &["/slow", "/quick"]).into(),
        "/slow" => {
            // Long enough for the other route to get there first, if it were allowed to.
            std::thread::sleep(std::time::Duration::from_millis(300));
            html("/slow", &["/shared"]).into()
        }
        "/quick" => html("/quick", &["/detour"]).into(),
        "/detour" => html("/detour", &["/shared"]).into(),
        path => html(path, &["/leaf"]).into(),
    });
    let trial = Trial::new(&site.url("/"), json!({ "crawl": { "max_depth": 3 } }));
    trial.run();
    assert_eq!(trial.page(&site.url("/leaf"))["depth"], 3);
}

#[test]
fn max_duration_finishes_the_run_without_waiting_for_a_slow_site() {
    let never = Gate::default();
    let slow = Site::new(move |_| {
        never.wait();
        Reply::status(200)
    });
    let trial =
        Trial::new(&slow.url("/"), json!({ "crawl": { "max_duration": "300ms" }, "http": { "timeout": "1h" } }));
    assert_has(&trial.engine("run job.toml", 1).stderr, &["finished at max_duration", "`max_duration` ran out"]);
    assert_eq!(trial.status("state queued ending"), json!(["finished", 1, "max_duration"]));
}

#[test]
fn retry_failed_fetches_only_the_failures_and_replaces_their_entries() {
    let mended = Arc::new(AtomicBool::new(false));
    let is_mended = Arc::clone(&mended);
    let site = Site::new(move |hit| match hit.path.as_str() {
        "/" => html("/", &["/moved", "/gone"]).into(),
        "/moved" => Reply::redirect("/broken"),
        "/broken" if is_mended.load(Ordering::SeqCst) => html("/broken", &["/behind", "/"]).into(),
        "/broken" => Reply::status(500),
        "/behind" => html("/behind", &[]).into(),
        _ => Reply::status(404),
    });
    let trial = Trial::new(&site.url("/"), json!({ "crawl": { "max_pages": 4 } }));
    assert_has(&trial.engine("run job.toml --retry-failed", 1).stderr, &["no run"]);
    trial.run();
    assert_eq!(trial.status("fetched failed"), json!([1, 2]));
    mended.store(true, Ordering::SeqCst);
    for _ in 0..2 {
        trial.engine("run job.toml --retry-failed", 0);
        assert_eq!(trial.titles(), ["/", "/behind", "/broken"]);
        assert_eq!(trial.status("run state fetched failed queued"), json!([1, "finished", 3, 1, 0]));
        assert_eq!((trial.pages().len(), trial.page(&site.url("/moved"))["status"].clone()), (4, json!(200)));
    }
    assert_eq!(site.fetched().iter().filter(|path| *path == "/").count(), 1);
}

#[test]
fn a_host_that_a_seed_moved_to_stays_in_scope_across_a_resume() {
    let (new, gate) = gated_tree();
    let target = new.url("/");
    let old = Site::new(move |_| Reply::redirect(&target));
    let trial = Trial::new(&old.url("/"), json!({ "http": { "allow_private": true } }));
    stop_midway(&trial, &gate, Signal::INT, 130);
    trial.run();
    assert_eq!(trial.titles(), numbers(100));
}

#[test]
fn a_pause_that_a_host_asked_for_outlasts_a_restart_and_a_new_run() {
    let site = Site::new(|hit| {
        if hit.path == "/" { html("/", &["/a"]).into() } else { Reply::status(429).header("Retry-After", "3000") }
    });
    let trial = Trial::new(&site.url("/"), json!({ "crawl": { "robots": false } }));
    let process = trial.start();
    wait_until("the host asks for a pause", || site.hit_count() == 2);
    process.signal(Signal::INT);
    process.expect(130);
    trial.engine("run job.toml --set crawl.max_duration=300ms", 0);
    assert_has(
        &trial.engine("run job.toml --set crawl.max_duration=300ms", 1).stderr,
        &["Run 2", "The run before is kept"],
    );
    assert_eq!(site.hit_count(), 2);
}

#[test]
fn state_of_a_newer_format_is_refused_by_name_and_left_alone() {
    let site = Site::of(&[("/", &[])]);
    let trial = Trial::new(&site.url("/"), json!({}));
    trial.run();
    trial.write(".engine/job/format", "99\n");
    for command in ["run job.toml", "status job.toml"] {
        assert_has(&trial.engine(command, 1).stderr, &["format 99", "format 1", "upgrade"]);
    }
    assert_eq!(trial.titles(), ["/"]);
}
