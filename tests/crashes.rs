//! Tests of kills, damaged files and full disks. After each, no record may be lost or repeated.
//!
//! The random choices are seeded. Dropping a `Process` kills it with SIGKILL.

use std::fs;
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Site, Workspace, assert_contains_all, numbered_tree, numbers, select, wait_until};
use crate::runs::{gated_tree, stop_midway};

/// The commit log of the first run.
const LOG_FILE: &str = ".engine/job/runs/1/log";

/// The manifest of the first run.
const MANIFEST_FILE: &str = ".engine/job/runs/1/manifest.json";

/// A crawl of 100 pages that was stopped midway. A test damages copies of it and resumes those.
struct StoppedCrawl {
    original: Workspace,
    _site: Site,
}

impl StoppedCrawl {
    fn new() -> Self {
        let (site, gate) = gated_tree();
        let original = Workspace::new(&site.url("/"), json!({}));
        stop_midway(&original, &gate, Signal::INT, 130);
        Self { original, _site: site }
    }

    /// Copies the config, the state and the output to a new folder.
    fn copy(&self) -> Workspace {
        let copy = Workspace::empty();
        let status = Command::new("cp").arg("-R").arg(self.original.path(".")).arg(copy.path(".")).status().unwrap();
        assert!(status.success());
        copy
    }
}

/// Resumes a copy of a [`StoppedCrawl`], asserts that it ends with each record once, and returns its stderr.
#[track_caller]
fn assert_resumes_completely(workspace: &Workspace) -> String {
    let stderr = workspace.run().stderr;

    assert_eq!(workspace.titles(), numbers(100), "{stderr}");
    assert_eq!(workspace.status("run fetched records"), json!([1, 100, 100]));
    assert_eq!(workspace.run_command("export job.toml", 0).stdout, workspace.read("out.jsonl"));
    stderr
}

/// Reads a file, lets `edit` change its bytes, and writes it back.
fn edit_file(workspace: &Workspace, name: &str, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(workspace.path(name)).unwrap();
    edit(&mut bytes);
    workspace.write(name, bytes);
}

#[test]
fn two_hundred_kills_at_random_moments_lose_no_record_and_repeat_none() {
    const PAGES: usize = 4000;
    let site = Site::new(|request| numbered_tree(request, PAGES));
    // The rate keeps the crawl from ending before the kills do.
    let workspace =
        Workspace::new(&site.url("/"), json!({ "rate": { "per_host": 200, "burst": 8, "host_concurrency": 8 } }));

    let mut rng = fastrand::Rng::with_seed(10);
    for _ in 0..200 {
        let target_requests = site.request_count() + rng.usize(1..30);
        let mut process = workspace.start();
        // Two kills in three come while the engine crawls. The others come while it starts or recovers.
        if rng.u8(..3) > 0 {
            wait_until("the crawl gets further", || site.request_count() >= target_requests || process.has_ended());
        }
        std::thread::sleep(Duration::from_micros(rng.u64(..40_000)));
        assert!(!process.has_ended(), "{}", process.stderr());
        drop(process);
    }
    workspace.run_command("run job.toml --set rate.per_host=0", 0);

    assert_eq!(workspace.titles(), numbers(PAGES));
    assert_eq!(workspace.status("run fetched records"), json!([1, PAGES, PAGES]));
    assert_eq!(workspace.pages().len(), PAGES);
    assert_eq!(workspace.run_command("export job.toml", 0).stdout, workspace.read("out.jsonl"));
    // The engine never mistook its half-written output for a file that the user had edited.
    assert!(!workspace.path("out.jsonl.kept").exists());
}

#[test]
fn kills_around_the_first_start_and_the_end_of_a_run_leave_every_finished_run_complete() {
    const PAGES: usize = 6;
    // A run requests each page and robots.txt.
    const REQUESTS_PER_RUN: usize = PAGES + 1;
    let site = Site::new(|request| numbered_tree(request, PAGES));

    let mut rng = fastrand::Rng::with_seed(11);
    for _ in 0..10 {
        let workspace = Workspace::new(&site.url("/"), json!({}));

        // The first two kills come while the state folder is being set up, and the others at the end of a run.
        for kill_index in 0..8 {
            let target_requests = site.request_count() + REQUESTS_PER_RUN;
            let mut process = workspace.start();
            if kill_index < 2 {
                wait_until("the state folder exists", || workspace.path(".engine/job/lock").exists());
            } else {
                wait_until("the run is about to end", || {
                    site.request_count() >= target_requests || process.has_ended()
                });
            }
            std::thread::sleep(Duration::from_micros(rng.u64(..12_000)));
            process.kill();

            // The engine either was killed or had already succeeded.
            let finished = process.wait();
            assert!(matches!(finished.code, None | Some(0)), "{}", finished.stderr);
        }
        workspace.run();

        assert_eq!(workspace.titles(), numbers(PAGES));
        assert!(!workspace.path("out.jsonl.kept").exists());
        let last_run = workspace.status("run")[0].as_u64().unwrap();
        for run in 1..=last_run {
            let exported = workspace.run_command(&format!("export job.toml --run {run}"), 0).stdout;
            assert_eq!(exported.lines().count(), PAGES);
        }
    }
}

#[test]
fn a_log_that_is_truncated_or_corrupted_anywhere_is_repaired_with_a_warning() {
    let stopped = StoppedCrawl::new();
    let mut rng = fastrand::Rng::with_seed(12);

    for _ in 0..40 {
        let workspace = stopped.copy();
        edit_file(&workspace, LOG_FILE, |log| {
            let offset = rng.usize(..log.len());
            if rng.bool() {
                log.truncate(offset);
            } else {
                log[offset] ^= 1 << rng.u8(..8);
            }
        });

        // An export reports the damage, and only a run repairs it.
        assert_contains_all(&workspace.run_command("export job.toml", 1).stderr, &["is damaged at byte"]);
        let stderr = assert_resumes_completely(&workspace);

        assert_contains_all(&stderr, &["is damaged from byte", "fetched again"]);
        assert!(!workspace.path("out.jsonl.kept").exists());
    }
}

#[test]
fn a_partly_written_last_commit_is_dropped() {
    let stopped = StoppedCrawl::new();
    let zeroed_block: &[u8] = &[0; 4096];
    let partial_header: &[u8] = &[0xff; 3];
    let partial_frame: &[u8] = b"\x10\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0half a frame";

    for tail in [zeroed_block, partial_header, partial_frame] {
        let workspace = stopped.copy();
        edit_file(&workspace, LOG_FILE, |log| log.extend_from_slice(tail));

        let stderr = assert_resumes_completely(&workspace);

        assert_contains_all(&stderr, &["cut short"]);
    }
}

#[test]
fn a_kill_while_sled_writes_its_snapshot_does_no_harm() {
    let stopped = StoppedCrawl::new();
    let workspace = stopped.copy();
    workspace.write(".engine/job/catalog.sled/snap.00000000FFFFFFFF.generating", "half");

    let stderr = assert_resumes_completely(&workspace);

    assert!(!stderr.contains("warning"), "{stderr}");
}

#[test]
fn a_lost_or_damaged_catalog_or_manifest_is_rebuilt() {
    let stopped = StoppedCrawl::new();
    let mut rng = fastrand::Rng::with_seed(13);

    for round in 1..=15 {
        let workspace = stopped.copy();
        match round {
            1 => fs::remove_dir_all(workspace.path(".engine/job/catalog.sled")).unwrap(),
            2 => fs::remove_file(workspace.path(MANIFEST_FILE)).unwrap(),
            3 => workspace.write(MANIFEST_FILE, "{"),
            4 => edit_file(&workspace, ".engine/job/catalog.sled/conf", |conf| conf.truncate(20)),
            5 => edit_file(&workspace, ".engine/job/catalog.sled/db", |db| rng.fill(db)),
            _ => edit_file(&workspace, ".engine/job/catalog.sled/db", |db| {
                let new_length = rng.usize(..db.len().min(2000));
                db.truncate(new_length);
            }),
        }

        let stderr = assert_resumes_completely(&workspace);

        assert_contains_all(&stderr, &["Resuming run 1"]);
    }
}

#[test]
fn an_output_that_was_deleted_truncated_or_edited_is_rebuilt_and_the_users_version_kept() {
    let stopped = StoppedCrawl::new();
    let mut rng = fastrand::Rng::with_seed(14);

    for round in 1..=8 {
        let workspace = stopped.copy();
        match round {
            1 => fs::remove_file(workspace.path("out.jsonl")).unwrap(),
            2 => edit_file(&workspace, "out.jsonl", |bytes| bytes.extend(b"{\"mine\":1}\n")),
            3 => edit_file(&workspace, "out.jsonl", |bytes| bytes[10] = b'!'),
            _ => edit_file(&workspace, "out.jsonl", |bytes| bytes.truncate(rng.usize(1..bytes.len()))),
        }
        // A missing file counts as empty, here and below.
        let users_version = fs::read(workspace.path("out.jsonl")).unwrap_or_default();

        let stderr = assert_resumes_completely(&workspace);

        assert_contains_all(&stderr, &["out.jsonl was removed or changed"]);
        let kept_version = fs::read(workspace.path("out.jsonl.kept")).unwrap_or_default();
        assert_eq!(kept_version, users_version);
    }
}

#[test]
fn an_output_deleted_while_the_crawl_runs_is_complete_at_the_end() {
    let (site, gate) = gated_tree();
    let workspace = Workspace::new(&site.url("/"), json!({}));
    let process = workspace.start();
    wait_until("the crawl is midway", || gate.arrivals() == 2);

    fs::remove_file(workspace.path("out.jsonl")).unwrap();
    gate.open();
    process.expect(0);

    assert_eq!(workspace.titles(), numbers(100));
}

#[test]
fn a_file_that_the_engine_did_not_write_is_never_overwritten() {
    let site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({}));

    for (content, kept_file) in [("first", "out.jsonl.kept"), ("second", "out.jsonl.kept-2")] {
        workspace.write("out.jsonl", content);

        let stderr = workspace.run().stderr;

        assert_contains_all(&stderr, &[kept_file]);
        assert_eq!(workspace.read(kept_file), content);
        assert_eq!(workspace.titles(), ["/"]);
    }
}

#[test]
fn a_full_disk_stops_the_run_with_its_cause_and_loses_nothing() {
    // Each page gives a record of 60 kB.
    let site = Site::new(|request| {
        let mut page = numbered_tree(request, 200);
        page.body.extend_from_slice(b"<p>");
        page.body.extend_from_slice(&[b'x'; 60_000]);
        page
    });
    let workspace =
        Workspace::new(&site.url("/"), json!({ "plugin": [select(json!({ "title": "title", "text": "p" }))] }));

    // A limit on file size stands in for a full disk. A block is 512 or 1,024 bytes, depending on the shell.
    for max_blocks in [3000, 4001, 5003] {
        let stderr = workspace.start_with_setup(&format!("ulimit -f {max_blocks}"), "run job.toml").expect(1).stderr;
        assert_contains_all(&stderr, &["cannot write", "File too large", "resumes"]);
    }
    workspace.run();

    assert_eq!(workspace.titles(), numbers(200));
    // Each start resumed the run, so the seed was fetched only once.
    assert_eq!(site.fetched().iter().filter(|path| *path == "/").count(), 1);
}

// Only Linux has `/dev/full`.
#[cfg(target_os = "linux")]
#[test]
fn an_output_that_cannot_be_written_fails_the_run_and_is_delivered_next_time() {
    let site = Site::new(|request| numbered_tree(request, 20));
    let workspace = Workspace::new(&site.url("/"), json!({ "output": [] }));

    let stderr = workspace.start_with_setup("exec >/dev/full", "run job.toml").expect(1).stderr;
    assert_contains_all(&stderr, &["stdout", "No space left"]);

    assert_eq!(workspace.run().stdout.lines().count(), 20);
    assert_eq!(site.fetched().len(), 20);
}
