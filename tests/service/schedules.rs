//! When a server runs its crawls: on schedules, when asked, after a restart, and together with other processes.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{ON_LEAP_DAYS, Server, add_crawl, site_with_pages};
use crate::harness::{Gate, Postgres, Site, Workspace, assert_contains_all, numbered_tree, numbers, wait_until};

/// Returns a site of `count` pages that answers only for its front page until the gate opens.
fn gated_site(count: usize) -> (Site, Gate) {
    let gate = Gate::default();
    let site_gate = gate.clone();
    let site = Site::new(move |request| {
        if !matches!(request.path.as_str(), "/" | "/robots.txt") {
            site_gate.wait();
        }
        numbered_tree(request, count)
    });
    (site, gate)
}

#[test]
fn an_interval_starts_at_once_cron_waits_for_its_time_and_no_schedule_waits_to_be_asked() {
    let workspace = Workspace::empty();
    let sites = [(); 4].map(|()| site_with_pages(3));
    add_crawl(&workspace, "interval", &sites[0], json!({ "schedule": "200ms", "keep_runs": 50 }));
    add_crawl(&workspace, "seconds", &sites[1], json!({ "schedule": "* * * * * *" }));
    add_crawl(&workspace, "rare", &sites[2], json!({ "schedule": ON_LEAP_DAYS, "timezone": "Asia/Tokyo" }));
    add_crawl(&workspace, "manual", &sites[3], json!({ "output": [] }));
    let server = Server::start(&workspace);

    for name in ["interval", "seconds"] {
        wait_until("there have been three runs", || server.crawl(name)["run"].as_u64() > Some(2));
    }
    let rare = server.crawl("rare");
    assert_contains_all(rare["next_run_at"].as_str().unwrap(), &["-02-28T18:00:00"]);
    assert_eq!([&rare["state"], &rare["run"], &rare["health"]], [&json!("new"), &Value::Null, &json!("ok")]);
    assert_eq!(server.crawl("manual")["next_run_at"], Value::Null);
    assert_eq!(sites[2].request_count() + sites[3].request_count(), 0);

    // Each message says which crawl it is about.
    server.engine.signal(Signal::TERM);
    assert_contains_all(&server.engine.expect(143).stderr, &["[interval] Run 1 has finished: 3 pages fetched"]);
}

#[test]
fn a_run_that_is_asked_for_starts_once_and_prints_no_records() {
    let (site, gate) = gated_site(5);
    let workspace = Workspace::empty();
    workspace.write(
        "shop.toml",
        format!("crawl.seeds = '{}'\nrate.per_host = 0\nplugin = [{{ path = 'builtin:page' }}]", site.url("/")),
    );
    let server = Server::start(&workspace);

    let statuses = std::thread::scope(|scope| {
        let requests = [(); 4].map(|()| scope.spawn(|| server.request_run("shop")));
        requests.map(|request| request.join().unwrap())
    });
    assert_eq!(statuses.iter().filter(|&&status| status == 202).count(), 1, "{statuses:?}");
    assert_eq!(statuses.iter().filter(|&&status| status == 409).count(), 3, "{statuses:?}");
    assert_contains_all(&workspace.run_command("run shop.toml", 1).stderr, &["already running"]);

    gate.open();
    server.wait_until_finished("shop", 1);
    assert_eq!(server.titles("shop"), numbers(5));
    assert_eq!(server.engine.stdout(), "");
    assert_eq!(server.send("POST /api/crawls/shop/runs", "").body, r#"{"name":"shop","run":2}"#);
}

#[test]
fn unfinished_runs_resume_after_a_kill_or_a_stop_whether_or_not_they_have_a_schedule() {
    for signal in [Signal::KILL, Signal::TERM] {
        let workspace = Workspace::empty();
        let (site, gate) = gated_site(200);
        add_crawl(&workspace, "hourly", &site, json!({ "schedule": "1h" }));
        add_crawl(&workspace, "manual", &site, json!({}));
        let mut server = Server::start(&workspace);
        assert_eq!(server.request_run("manual"), 202);
        for name in ["hourly", "manual"] {
            server.wait_for(name, json!({ "fetched": 1 }));
        }

        server.engine.signal(signal);
        if signal == Signal::TERM {
            server.engine.wait_for_stderr("Stopping", 1);
        }
        gate.open();
        server.engine.wait();

        let server = Server::start(&workspace);
        for name in ["hourly", "manual"] {
            server.wait_until_finished(name, 1);
            assert_eq!(server.titles(name), numbers(200));
        }
    }
}

#[test]
fn the_runs_that_were_missed_while_the_server_was_down_happen_once() {
    let site = site_with_pages(1);
    let workspace = Workspace::empty();
    add_crawl(&workspace, "shop", &site, json!({ "schedule": ON_LEAP_DAYS }));
    let server = Server::start(&workspace);
    let file = ".engine/shop/schedule";
    wait_until("the schedule is stored", || workspace.path(file).exists());
    drop(server);

    // The server has been down since before 2000.
    let mut followed: Value = serde_json::from_str(&workspace.read(file)).unwrap();
    followed["until"] = "1999-01-01T00:00:00Z".into();
    workspace.write(file, followed.to_string());

    let mut next_times = Vec::new();
    for _ in 0..2 {
        next_times.push(Server::start(&workspace).wait_until_finished("shop", 1)["next_run_at"].clone());
    }
    assert!(next_times[0].as_str() > workspace.shell("date -u +%FT%T").as_str().into());
    assert_eq!(next_times[0], next_times[1]);
    assert_eq!(site.fetched(), ["/"]);
}

#[test]
fn the_other_commands_work_beside_a_server_and_its_run_waits_for_theirs() {
    let (site, gate) = gated_site(3);
    let workspace = Workspace::empty();
    add_crawl(&workspace, "job", &site, json!({}));
    let server = Server::start(&workspace);

    let command = workspace.start();
    server.wait_for("job", json!({ "state": "running", "fetched": 1 }));
    assert_eq!(server.request_run("job"), 409);
    add_crawl(&workspace, "job", &site, json!({ "schedule": "10ms" }));
    server.wait_for("job", json!({ "schedule": "every 10ms", "run": 1, "health": "ok" }));

    gate.open();
    command.expect(0);
    wait_until("the server has run the crawl", || server.crawl("job")["run"].as_u64() > Some(2));
    assert_eq!(workspace.run_command("export job.toml --run 2", 0).stdout.lines().count(), 3);
    workspace.run_command("report job.toml --run 2 --to -", 0);
    assert!(!server.engine.stderr().contains("error"), "{}", server.engine.stderr());
}

#[test]
fn servers_that_share_state_do_each_scheduled_run_once_as_its_workers() {
    let Some(database) = Postgres::new() else { return };
    let (slow_site, gate) = gated_site(20);
    let quick_site = site_with_pages(1);
    let workspaces = [(); 3].map(|()| Workspace::empty());
    for workspace in &workspaces {
        add_crawl(workspace, "slow", &slow_site, json!({ "state": database.url(), "schedule": "1h" }));
        add_crawl(workspace, "quick", &quick_site, json!({ "state": database.url(), "schedule": "*/2 * * * * *" }));
    }
    let servers = workspaces.each_ref().map(Server::start);

    wait_until("every server has joined", || servers[0].crawl("slow")["workers"].as_array().unwrap().len() == 3);
    gate.open();
    for server in &servers {
        server.wait_until_finished("slow", 1);
    }
    assert_eq!(servers[2].titles("slow"), numbers(20));
    assert_eq!(slow_site.fetched().len(), 20);

    // No two runs begin within one period of the schedule.
    wait_until("there have been several runs", || servers[0].crawl("quick")["run"].as_u64() > Some(4));
    let [server, ..] = servers;
    let mut periods = Vec::new();
    for run in 1..=4 {
        let status: Value = serde_json::from_str(&server.get(&format!("/crawls/quick/status?run={run}"))).unwrap();
        let started_at = humantime::parse_rfc3339(status["started_at"].as_str().unwrap()).unwrap();
        periods.push(started_at.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs() / 2);
    }
    assert!(periods.is_sorted_by(|earlier, later| earlier < later), "{periods:?}");
}

#[test]
fn crawls_whose_database_is_down_are_failing_and_their_runs_are_made_up_for() {
    let Some(database) = Postgres::new() else { return };
    let site = site_with_pages(2);
    let workspace = Workspace::empty();
    for number in 0..10 {
        add_crawl(&workspace, &format!("idle{number}"), &site, json!({ "state": database.url() }));
    }
    add_crawl(&workspace, "shared", &site, json!({ "state": database.url(), "schedule": "1h" }));
    add_crawl(&workspace, "local", &site, json!({ "schedule": "1h" }));
    database.stop();
    let mut server = Server::start(&workspace);

    server.wait_until_finished("local", 1);
    server.engine.wait_for_stderr("will be tried again", 1);
    let shared = server.wait_for("shared", json!({ "health": "failing" }));
    assert_contains_all(&shared["problems"].to_string(), &["cannot reach"]);
    assert!(!shared.to_string().contains(Postgres::PASSWORD));

    database.start();
    server.wait_for("shared", json!({ "state": "finished", "run": 1, "health": "ok" }));
    let connections =
        "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
    wait_until("the idle crawls share one connection", || database.execute(connections) == "1\n");
}
