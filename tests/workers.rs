//! Tests several workers that share one crawl through PostgreSQL. Whatever happens to a worker or to the database, no
//! record may be lost or repeated.

mod cluster;
mod relay;

use rustix::process::Signal;
use serde_json::json;

use self::cluster::{Cluster, EndlessPages, expect_success, wait_for_all_to_say};
use self::relay::Relay;
use crate::harness::{
    Gate, PgBouncer, Postgres, ReceivedRequest, Reply, Site, Workspace, assert_contains_all, html, numbered_tree,
    wait_until,
};

#[test]
fn workers_come_and_go_and_no_request_is_repeated() {
    let pages = EndlessPages::default();
    let webhook = Site::new(|_| Reply::status(200));
    let config = json!({
        "rate": { "per_host": 10 },
        "notify": [{ "webhook": webhook.url("/") }],
        "output": [{ "path": "out.jsonl" }, { "path": "out.db" }],
    });
    let Some(cluster) = Cluster::new(6, pages.handler(), config) else { return };

    // Two workers join the first, which then leaves.
    let [first] = cluster.start_workers(["a"]);
    let others = cluster.start_workers(["b", "c"]);
    wait_until("the hosts are shared evenly", || cluster.hosts_per_worker() == json!([2, 2, 2]));
    first.signal(Signal::INT);
    first.expect(130);
    wait_until("the hosts are shared evenly again", || cluster.hosts_per_worker() == json!([3, 3, 0]));

    pages.stop_linking();
    let mut stderr = String::new();
    for worker in others {
        stderr += &worker.expect(0).stderr;
    }

    let page_count = cluster.pages_fetched_by("a") + cluster.pages_fetched_by("b") + cluster.pages_fetched_by("c");
    cluster.assert_each_record_once(page_count);
    assert_eq!(cluster.workspace.sqlite("out.db", "SELECT count(*) FROM record"), [json!([page_count])]);
    // Each of the six hosts is asked for robots.txt once, and only the two of the worker that left are asked again.
    let request_count: usize = cluster.sites.iter().map(Site::request_count).sum();
    assert_eq!(request_count, page_count + 6 + 2);
    assert!(!stderr.contains(Postgres::PASSWORD), "{stderr}");
    assert!(!stderr.contains("warning"), "{stderr}");

    // Two new workers share the second run, and only one of them reports its changes to the webhook.
    pages.resume_linking();
    let workers = cluster.start_workers(["d", "e"]);
    pages.stop_linking();
    expect_success(workers);
    assert_eq!(webhook.request_count(), 1);
    assert_eq!(cluster.workspace.status("run"), json!([2]));
}

#[test]
fn page_limits_hold_for_the_whole_crawl() {
    let config = json!({ "rate": { "per_host": 10 }, "crawl": { "max_pages": 333 } });
    let Some(cluster) = Cluster::new(4, |request| numbered_tree(request, 1000), config) else { return };
    // A site's name is known only once it has started, so its own limit is appended to the config.
    let with_site_limit =
        format!("{}\nsite.'{}'.crawl.max_pages = 7", cluster.workspace.read("job.toml"), cluster.sites[0].host);
    cluster.workspace.write("job.toml", with_site_limit);

    let workers = cluster.start_workers(["a", "b", "c"]);
    expect_success(workers);

    let pages_per_site: Vec<usize> = cluster.sites.iter().map(|site| site.fetched().len()).collect();
    assert_eq!(pages_per_site[0], 7);
    assert_eq!(pages_per_site.iter().sum::<usize>(), 333);
    assert_eq!(cluster.workspace.status("run ending"), json!([1, "max_pages"]));
}

#[test]
fn the_workers_shares_of_the_global_rate_never_exceed_it() {
    let pages = EndlessPages::default();
    let Some(cluster) = Cluster::new(4, pages.handler(), json!({ "rate": { "global": 20 } })) else { return };

    let workers = cluster.start_workers(["a", "b"]);

    wait_until("each has half", || {
        let shares = cluster.server.execute("SELECT sum(rate_share) <= 1, min(rate_share) FROM scrape_engine.workers");
        // The sum must be within the limit at every poll, even while the shares are being moved.
        assert!(shares.starts_with("t|"));
        shares == "t|0.5\n"
    });
    pages.stop_linking();
    expect_success(workers);
}

#[test]
fn workers_that_are_killed_frozen_or_cut_off_lose_nothing_and_commit_nothing_more() {
    let pages = EndlessPages::default();
    let Some(cluster) = Cluster::new(8, pages.handler(), json!({ "rate": { "per_host": 5 } })) else { return };
    let relay = Relay::start(cluster.server.port);
    let relay_url = cluster.server.url().replace(&cluster.server.port.to_string(), &relay.port.to_string());

    // Four workers start. One of them reaches the database through the relay.
    let [mut frozen] = cluster.start_workers(["frozen"]);
    let mut cut_off = cluster
        .workspace
        .start_with_setup("", &format!("run job.toml --set http.user_agent=cut --set state={relay_url}"));
    let [killed, survivor] = cluster.start_workers(["killed", "survivor"]);
    wait_until("the fourth is at work", || cluster.pages_fetched_by("cut") > 0);

    // Three of them fail, each in its own way.
    relay.pause();
    frozen.signal(Signal::STOP);
    drop(killed);
    wait_until("the survivor holds every host", || cluster.hosts_per_worker()[0] == 8);

    // The worker that is cut off can still reach the sites, but must leave them to the survivor.
    let fetched_by_cut_off = cluster.pages_fetched_by("cut");
    let target_pages = cluster.pages_fetched_by("survivor") + 40;
    wait_until("the survivor has used the hosts", || cluster.pages_fetched_by("survivor") > target_pages);
    assert_eq!(cluster.pages_fetched_by("cut"), fetched_by_cut_off);

    // The two that are still alive come back.
    relay.resume();
    frozen.signal(Signal::CONT);
    frozen.wait_for_stderr("has joined run 1 again", 1);
    cut_off.wait_for_stderr("has joined run 1 again", 1);
    pages.stop_linking();
    expect_success([frozen, cut_off, survivor]);

    cluster.assert_each_record_once(cluster.distinct_pages());
    assert_eq!(cluster.workspace.pages().len(), cluster.distinct_pages());
}

#[test]
fn workers_share_a_crawl_through_transaction_pooling_and_leave_nothing_on_its_connections() {
    let pages = EndlessPages::default();
    let config = json!({ "rate": { "per_host": 10, "global": 50 }, "crawl": { "max_pages": 100_000 } });
    let Some(cluster) = Cluster::new(6, pages.handler(), config) else { return };
    // The workers have nine connections between them.
    let Some(pooler) = PgBouncer::new(&cluster.server, 2) else { return };
    let config = cluster.workspace.read("job.toml").replace(&cluster.server.url(), &pooler.url());
    cluster.workspace.write("job.toml", config);

    let [killed, survivor, other] = cluster.start_workers(["killed", "survivor", "other"]);
    wait_until("the hosts are shared evenly", || cluster.hosts_per_worker() == json!([2, 2, 2]));
    drop(killed);
    wait_until("the others have its hosts", || cluster.hosts_per_worker() == json!([3, 3, 0]));
    pages.stop_linking();
    expect_success([survivor, other]);

    cluster.assert_each_record_once(cluster.distinct_pages());
    assert_eq!(pooler.leftovers(), "");
}

#[test]
fn a_direct_connection_keeps_its_settings_and_its_prepared_statements() {
    let Some(cluster) = Cluster::new(1, |request| numbered_tree(request, 3), json!({})) else { return };
    cluster.server.execute("ALTER ROLE engine SET log_statement = 'all'");

    for mode in ["disable", "prefer", "require"] {
        cluster.workspace.start_with_setup(&format!("export PGSSLMODE={mode}"), "run job.toml").expect(0);
    }

    let log = cluster.server.log();
    assert!(log.contains("execute s"), "{log}");
    assert!(!log.contains("SET LOCAL"), "{log}");
}

#[test]
fn a_database_that_restarts_only_pauses_the_workers() {
    let pages = EndlessPages::default();
    let Some(cluster) = Cluster::new(4, pages.handler(), json!({ "rate": { "per_host": 20 } })) else { return };
    let mut workers = cluster.start_workers(["a", "b"]);

    cluster.server.stop();
    wait_for_all_to_say(&mut workers, "will go on by itself");
    // A new worker, unlike those that are running, does not wait for the database.
    assert_contains_all(
        &cluster.workspace.run_command("run job.toml", 1).stderr,
        &["cannot reach postgres://localhost"],
    );

    cluster.server.start();
    wait_for_all_to_say(&mut workers, "has joined run 1 again");
    pages.stop_linking();
    expect_success(workers);

    cluster.assert_each_record_once(cluster.distinct_pages());
}

#[test]
fn a_crawl_continues_on_a_synchronous_standby_that_is_promoted() {
    let pages = EndlessPages::default();
    let Some(cluster) = Cluster::new(4, pages.handler(), json!({ "rate": { "per_host": 20 } })) else { return };
    let standby = cluster.server.synchronous_standby();
    // The standby is listed first, so the workers must pass over it for as long as it is read-only.
    let primary_url = cluster.server.url();
    let failover_url = primary_url.replace('@', &format!("@localhost:{},", standby.port));
    cluster.workspace.write("job.toml", cluster.workspace.read("job.toml").replace(&primary_url, &failover_url));
    let mut workers = cluster.start_workers(["a", "b"]);
    wait_until("some records are stored", || {
        let records = cluster.workspace.status("records")[0].as_u64();
        records.is_some_and(|count| count > 50)
    });

    cluster.server.stop();
    wait_for_all_to_say(&mut workers, "will go on by itself");

    assert_eq!(standby.execute("SELECT pg_promote()"), "t\n");
    wait_for_all_to_say(&mut workers, "has joined run 1 again");
    pages.stop_linking();
    expect_success(workers);

    cluster.assert_each_record_once(cluster.distinct_pages());
}

#[test]
fn workers_share_a_survey() {
    // The gate keeps the first worker from finishing the survey before the second has joined.
    let gate = Gate::default();
    let site_gate = gate.clone();
    let handler = move |request: &ReceivedRequest| {
        if request.path == "/" {
            site_gate.wait();
        }
        Reply::from(html("front", &[])).header("Server", "nginx")
    };
    let config = json!({
        "survey": { "dns": false },
        "http": { "concurrency": 1 },
        "plugin": [],
        "output": [{ "path": "out.db" }],
    });
    let Some(cluster) = Cluster::new(12, handler, config) else { return };

    let workers = cluster.start_workers(["a", "b"]);
    gate.open();
    expect_success(workers);

    let sql = "SELECT count(*), count(DISTINCT host) FROM site JOIN technology USING (_url) \
               WHERE name = 'Nginx' AND title = 'front'";
    assert_eq!(cluster.workspace.sqlite("out.db", sql), [json!([12, 12])]);
}

#[test]
fn a_page_on_which_workers_crash_three_times_fails() {
    let gate = Gate::default();
    let site_gate = gate.clone();
    let handler = move |request: &ReceivedRequest| {
        if request.path == "/2" {
            site_gate.wait();
        }
        numbered_tree(request, 6)
    };
    let Some(cluster) = Cluster::new(1, handler, json!({})) else { return };

    for crash_count in 1..=3 {
        let worker = cluster.workspace.start();
        wait_until("the page is asked for", || gate.arrivals() == crash_count);
        // Dropping the worker kills it. Marking it as dead saves waiting for its lease to expire.
        drop(worker);
        cluster.server.execute("UPDATE scrape_engine.workers SET is_retired = true, has_died = true");
    }
    cluster.workspace.run();

    assert_eq!(cluster.workspace.titles(), ["0", "1", "3", "4", "5"]);
    let entry = cluster.workspace.page(&cluster.sites[0].url("/2"));
    assert_contains_all(entry["detail"].as_str().unwrap(), &["not tried again"]);
}

#[test]
fn a_swap_reaches_every_worker_and_a_different_config_is_refused_with_its_differences() {
    let pages = EndlessPages::default();
    let script = |version| format!("function extract(page, out) {{ out.emit('x', {{ version: {version} }}) }}");
    let config = json!({ "rate": { "per_host": 10 }, "plugin": [{ "path": "p.js" }] });
    let Some(cluster) = Cluster::new(4, pages.handler(), config) else { return };
    cluster.workspace.write("p.js", script(1));
    // A second folder stands in for another machine, with its own copy of the config and the plugin.
    let other_machine = Workspace::empty();
    other_machine.write("job.toml", cluster.workspace.read("job.toml"));
    other_machine.write("p.js", script(1));
    let [first] = cluster.start_workers(["a"]);
    let mut second = other_machine.start();
    second.wait_for_stderr("Resuming run 1", 1);

    // An edit on the first machine reaches a worker that is running on the other, and one that joins there later.
    cluster.workspace.write("p.js", script(2));
    second.wait_for_stderr("as on another worker", 1);
    let mut late = other_machine.start();
    late.wait_for_stderr("as on another worker", 1);

    // A worker with other settings cannot join, but a crawl with another name can use the same database.
    other_machine.write("other.js", script(3));
    let command = "run job.toml --set rate.per_host=99 --set crawl.exclude=x --set plugin.0.path=other.js";
    let stderr = other_machine.run_command(command, 2).stderr;
    assert_contains_all(&stderr, &["`rate.per_host` is 99 here and 10 there", "`crawl.exclude` differs", "[[plugin]]"]);
    cluster
        .workspace
        .run_command("run job.toml --set name=apart --set crawl.max_pages=1 --set output.0.path=apart.jsonl", 0);

    pages.stop_linking();
    expect_success([first, second, late]);
    assert_eq!(cluster.workspace.records().last().unwrap()["version"], 2);
    // Only the leader, which is the first worker, writes the outputs.
    assert!(!other_machine.path("out.jsonl").exists());

    // A database in a newer format is refused.
    cluster.server.execute("UPDATE scrape_engine.version SET number = 99");
    assert_contains_all(&cluster.workspace.run_command("run job.toml", 1).stderr, &["format 99"]);
}

#[test]
fn an_idle_worker_takes_over_the_host_of_one_that_is_slow_to_join_again() {
    let gate = Gate::default();
    let site_gate = gate.clone();
    let handler = move |request: &ReceivedRequest| {
        if request.path == "/" {
            site_gate.wait();
        }
        numbered_tree(request, 6)
    };
    let Some(cluster) = Cluster::new(1, handler, json!({})) else { return };
    let busy = cluster.workspace.start();
    wait_until("the first worker is at work", || gate.arrivals() == 1);
    cluster.server.execute(
        "CREATE TABLE public.first_connections AS
             SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()",
    );
    let idle = cluster.workspace.start();
    wait_until("the second worker is idle", || {
        !cluster.server.rows("SELECT id FROM scrape_engine.workers WHERE idle_at IS NOT NULL").is_empty()
    });

    // The trigger holds up the first worker, as it joins again, until the run has ended or the second has its host.
    cluster.server.execute(
        "CREATE FUNCTION public.hold_up_joining() RETURNS trigger AS $$ BEGIN
             WHILE NOT EXISTS (SELECT FROM scrape_engine.hosts WHERE worker = 2)
                 AND NOT EXISTS (SELECT FROM scrape_engine.runs WHERE ending IS NOT NULL) LOOP
                 PERFORM pg_sleep(0.01);
             END LOOP;
             RETURN NEW;
         END $$ LANGUAGE plpgsql;
         CREATE TRIGGER joining BEFORE INSERT ON scrape_engine.workers
             FOR EACH ROW EXECUTE FUNCTION public.hold_up_joining();",
    );
    cluster.server.execute("SELECT pg_terminate_backend(pid) FROM public.first_connections");
    wait_until("the page is asked for again", || gate.arrivals() == 2);
    gate.open();

    busy.expect(0);
    idle.expect(0);
    cluster.assert_each_record_once(6);
}

#[test]
fn workers_that_notice_a_lost_leader_together_elect_only_one_new_leader() {
    let gate = Gate::default();
    let site_gate = gate.clone();
    let handler = move |request: &ReceivedRequest| {
        if request.path == "/" {
            site_gate.wait();
        }
        numbered_tree(request, 6)
    };
    let Some(cluster) = Cluster::new(1, handler, json!({})) else { return };
    let leader = cluster.workspace.start();
    wait_until("the leader is at work", || gate.arrivals() == 1);
    let others = [cluster.workspace.start(), cluster.workspace.start()];
    wait_until("the others have joined", || cluster.server.rows("SELECT id FROM scrape_engine.workers").len() == 3);

    // The trigger counts elections, and holds up the first until the other worker is waiting behind it.
    cluster.server.execute(
        "CREATE TABLE public.elections (leader bigint);
         CREATE FUNCTION public.hold_up_election() RETURNS trigger AS $$ BEGIN
             WHILE NOT EXISTS (SELECT FROM public.elections)
                 AND NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted) LOOP
                 PERFORM pg_sleep(0.01);
             END LOOP;
             INSERT INTO public.elections VALUES (NEW.lead);
             RETURN NEW;
         END $$ LANGUAGE plpgsql;
         CREATE TRIGGER elections BEFORE UPDATE OF lead ON scrape_engine.runs
             FOR EACH ROW EXECUTE FUNCTION public.hold_up_election()",
    );
    drop(leader);
    // This is what the engine does when a lease runs out.
    cluster.server.execute(
        "UPDATE scrape_engine.workers SET is_retired = true WHERE id = 1;
         UPDATE scrape_engine.runs SET version = version + 1",
    );
    wait_until("there is a new leader", || !cluster.server.rows("SELECT leader FROM public.elections").is_empty());
    gate.open();
    let outputs = others.map(|worker| worker.wait());

    assert_eq!(cluster.server.rows("SELECT leader FROM public.elections").len(), 1);
    for output in &outputs {
        assert_eq!(output.code, Some(0), "{}", output.stderr);
    }
    cluster.assert_each_record_once(6);
}
