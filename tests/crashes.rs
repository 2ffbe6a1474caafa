//! Kills, damaged files and full disks: no record is lost, and none is repeated.

use std::fs;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Site, Trial, assert_has, numbered_tree, numbers, select, wait_until};
use crate::runs::{gated_tree, stop_midway};

const LOG: &str = ".engine/job/runs/1/log";

#[test]
fn two_hundred_kills_at_random_moments_lose_no_record_and_repeat_none() {
    const PAGES: usize = 4000;
    let site = Site::new(|hit| numbered_tree(hit, PAGES));
    // The rate keeps the crawl from ending before the kills do.
    let trial = Trial::new(&site.url("/"), json!({ "rate": { "per_host": 200, "burst": 8, "host_concurrency": 8 } }));
    let mut rng = fastrand::Rng::with_seed(10);
    for _ in 0..200 {
        let (goal, mut process) = (site.hit_count() + rng.usize(1..30), trial.start());
        // The others die while starting or recovering.
        if rng.u8(..3) > 0 {
            wait_until("the crawl gets further", || site.hit_count() >= goal || process.has_ended());
        }
        std::thread::sleep(Duration::from_micros(rng.u64(..40_000)));
        assert!(!process.has_ended(), "{}", process.stderr());
    }
    trial.engine("run job.toml --set rate.per_host=0", 0);
    assert_eq!(trial.titles(), numbers(PAGES));
    assert_eq!(trial.status("run fetched records"), json!([1, PAGES, PAGES]));
    assert_eq!(trial.pages().len(), PAGES);
    assert_eq!(trial.engine("export job.toml", 0).stdout, trial.read("out.jsonl"));
    assert!(!trial.path("out.jsonl.kept").exists());
}

#[test]
fn kills_around_the_first_start_and_the_end_of_a_run_leave_every_finished_run_whole() {
    let site = Site::new(|hit| numbered_tree(hit, 6));
    let mut rng = fastrand::Rng::with_seed(11);
    for _ in 0..10 {
        let trial = Trial::new(&site.url("/"), json!({}));
        for kill in 0..8 {
            let (goal, mut process) = (site.hit_count() + 7, trial.start());
            wait_until("the moment comes", || match kill {
                0 | 1 => trial.path(".engine/job/lock").exists(),
                _ => site.hit_count() >= goal || process.has_ended(),
            });
            std::thread::sleep(Duration::from_micros(rng.u64(..12_000)));
            process.kill();
            let ended = process.wait();
            assert!(matches!(ended.code, None | Some(0)), "{}", ended.stderr);
        }
        trial.run();
        assert_eq!(trial.titles(), numbers(6));
        assert!(!trial.path("out.jsonl.kept").exists());
        for run in 1..=trial.status("run")[0].as_u64().unwrap() {
            assert_eq!(trial.engine(&format!("export job.toml --run {run}"), 0).stdout.lines().count(), 6);
        }
    }
}

/// Stops a crawl midway, and then for each of `rounds` damages a copy of it, resumes that, and checks the result.
fn damage_and_resume(rounds: usize, mut damage: impl FnMut(&Trial), mut check: impl FnMut(&Trial, &str)) {
    let (site, gate) = gated_tree();
    let stopped = Trial::new(&site.url("/"), json!({}));
    stop_midway(&stopped, &gate, Signal::INT, 130);
    for _ in 0..rounds {
        let trial = Trial::empty();
        assert!(
            std::process::Command::new("cp")
                .arg("-R")
                .arg(stopped.path("."))
                .arg(trial.path("."))
                .status()
                .unwrap()
                .success()
        );
        damage(&trial);
        let stderr = trial.run().stderr;
        assert_eq!(trial.titles(), numbers(100), "{stderr}");
        assert_eq!(trial.status("run fetched records"), json!([1, 100, 100]));
        assert_eq!(trial.engine("export job.toml", 0).stdout, trial.read("out.jsonl"));
        check(&trial, &stderr);
    }
}

fn edit(trial: &Trial, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(trial.path(name)).unwrap();
    change(&mut bytes);
    trial.write(name, bytes);
}

#[test]
fn a_log_that_is_cut_or_corrupted_anywhere_is_repaired_with_a_warning() {
    let mut rng = fastrand::Rng::with_seed(12);
    let damage = |trial: &Trial| {
        edit(trial, LOG, |log| match rng.usize(..log.len()) {
            at if rng.bool() => log.truncate(at),
            at => log[at] ^= 1 << rng.u8(..8),
        });
        assert_has(&trial.engine("export job.toml", 1).stderr, &["is damaged at byte"]);
    };
    damage_and_resume(40, damage, |trial, stderr| {
        assert_has(stderr, &["is damaged from byte", "fetched again"]);
        assert!(!trial.path("out.jsonl.kept").exists());
    });
}

#[test]
fn a_torn_last_commit_is_dropped() {
    let mut tails =
        [vec![0; 4096], vec![0xff; 3], b"\x10\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0half a frame".to_vec()].into_iter();
    damage_and_resume(
        3,
        |trial| edit(trial, LOG, |log| log.extend(tails.next().unwrap())),
        |_, stderr| assert_has(stderr, &["cut short"]),
    );
}

#[test]
fn a_kill_while_sled_writes_its_snapshot_does_no_harm() {
    let damage = |trial: &Trial| trial.write(".engine/job/catalog.sled/snap.00000000FFFFFFFF.generating", "half");
    damage_and_resume(1, damage, |_, stderr| assert!(!stderr.contains("warning"), "{stderr}"));
}

#[test]
fn a_lost_or_damaged_catalog_or_manifest_is_rebuilt() {
    let (mut rng, mut round) = (fastrand::Rng::with_seed(13), 0);
    let damage = |trial: &Trial| {
        round += 1;
        match round {
            1 => fs::remove_dir_all(trial.path(".engine/job/catalog.sled")).unwrap(),
            2 => fs::remove_file(trial.path(".engine/job/runs/1/manifest.json")).unwrap(),
            3 => trial.write(".engine/job/runs/1/manifest.json", "{"),
            4 => edit(trial, ".engine/job/catalog.sled/conf", |conf| conf.truncate(20)),
            5 => edit(trial, ".engine/job/catalog.sled/db", |db| rng.fill(db)),
            _ => edit(trial, ".engine/job/catalog.sled/db", |db| db.truncate(rng.usize(..db.len().min(2000)))),
        }
    };
    damage_and_resume(15, damage, |_, stderr| assert_has(stderr, &["Resuming run 1"]));
}

#[test]
fn an_output_that_was_deleted_cut_or_edited_is_rebuilt_and_the_users_version_kept() {
    let (mut rng, mut round) = (fastrand::Rng::with_seed(14), 0);
    let damage = |trial: &Trial| {
        round += 1;
        edit(trial, "out.jsonl", |file| match round {
            1 => file.clear(),
            2 => file.extend(b"{\"mine\":1}\n"),
            3 => file[10] = b'!',
            _ => file.truncate(rng.usize(1..file.len())),
        });
        fs::copy(trial.path("out.jsonl"), trial.path("edited")).unwrap();
        if round == 1 {
            fs::remove_file(trial.path("out.jsonl")).unwrap();
        }
    };
    damage_and_resume(8, damage, |trial, stderr| {
        assert_has(stderr, &["out.jsonl was removed or changed"]);
        assert_eq!(fs::read(trial.path("out.jsonl.kept")).unwrap_or_default(), fs::read(trial.path("edited")).unwrap());
    });
}

#[test]
fn an_output_deleted_while_the_crawl_runs_is_whole_at_the_end() {
    let (site, gate) = gated_tree();
    let trial = Trial::new(&site.url("/"), json!({}));
    let process = trial.start();
    wait_until("the crawl is midway", || gate.arrivals() == 2);
    fs::remove_file(trial.path("out.jsonl")).unwrap();
    gate.open();
    process.expect(0);
    assert_eq!(trial.titles(), numbers(100));
}

#[test]
fn a_file_that_the_engine_did_not_write_is_never_overwritten() {
    let site = Site::of(&[("/", &[])]);
    let trial = Trial::new(&site.url("/"), json!({}));
    for (content, aside) in [("first", "out.jsonl.kept"), ("second", "out.jsonl.kept-2")] {
        trial.write("out.jsonl", content);
        assert_has(&trial.run().stderr, &[aside]);
        assert_eq!((trial.read(aside), trial.titles()), (content.to_owned(), vec!["/".to_owned()]));
    }
}

#[test]
fn a_full_disk_stops_the_run_with_its_cause_and_loses_nothing() {
    let site = Site::new(|hit| {
        let mut page = numbered_tree(hit, 200);
        page.body.extend(b"<p>".iter().chain(&[b'x'; 60_000]));
        page
    });
    let trial = Trial::new(&site.url("/"), json!({ "plugin": [select(json!({ "title": "title", "text": "p" }))] }));
    // In blocks of 512 or 1,024 bytes, depending on the shell.
    for blocks in [3000, 4001, 5003] {
        let stderr = trial.start_after(&format!("ulimit -f {blocks}"), "run job.toml").expect(1).stderr;
        assert_has(&stderr, &["cannot write", "File too large", "resumes"]);
    }
    trial.run();
    assert_eq!(trial.titles(), numbers(200));
    assert_eq!(site.fetched().iter().filter(|path| *path == "/").count(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn an_output_that_cannot_be_written_fails_the_run_and_is_delivered_next_time() {
    let site = Site::new(|hit| numbered_tree(hit, 20));
    let trial = Trial::new(&site.url("/"), json!({ "output": [] }));
    assert_has(&trial.start_after("exec >/dev/full", "run job.toml").expect(1).stderr, &["stdout", "No space left"]);
    assert_eq!(trial.run().stdout.lines().count(), 20);
    assert_eq!(site.fetched().len(), 20);
}
