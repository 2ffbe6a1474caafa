//! Several workers on one crawl.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{
    Gate, Hit, Postgres, Process, Reply, Site, Trial, assert_has, html, json_lines, numbered_tree, wait_until,
};

struct Cluster {
    server: Postgres,
    sites: Vec<Site>,
    trial: Trial,
}

impl Cluster {
    fn new(
        hosts: usize,
        page: impl Fn(&Hit) -> Reply + Clone + Send + Sync + 'static,
        mut changes: Value,
    ) -> Option<Self> {
        let (server, sites) = (Postgres::new()?, (0..hosts).map(|_| Site::new(page.clone())).collect::<Vec<_>>());
        changes["state"] = server.url().into();
        changes["crawl"]["seeds"] = sites.iter().map(|site| site.url("/")).collect();
        Some(Self { server, sites, trial: Trial::new("", changes) })
    }

    fn start(&self, name: &str) -> Process {
        self.trial.start_after("", &format!("run job.toml --set http.user_agent={name}"))
    }

    fn pages_by(&self, name: &str) -> usize {
        let is_its = |hit: &Hit| hit.header("user-agent") == Some(name) && hit.path != "/robots.txt";
        self.sites.iter().flat_map(Site::hits).filter(is_its).count()
    }

    /// Returns once each has fetched a page.
    fn working<const N: usize>(&self, names: [&str; N]) -> [Process; N] {
        let mut workers = names.map(|name| self.start(name));
        wait_until("all are at work", || {
            workers.iter_mut().for_each(|worker| assert!(!worker.has_ended(), "{}", worker.stderr()));
            names.iter().all(|name| self.pages_by(name) > 0)
        });
        workers
    }

    #[track_caller]
    fn assert_each_record_once(&self, count: usize) {
        for records in [json_lines(&self.trial.engine("export job.toml --run 1", 0).stdout), self.trial.records()] {
            let urls: std::collections::HashSet<_> = records.iter().map(|record| &record["_url"]).collect();
            assert_eq!((records.len(), urls.len()), (count, count));
        }
    }
}

/// Pages without end, until the flag is set.
fn endless() -> (Arc<AtomicBool>, impl Fn(&Hit) -> Reply + Clone + Send + Sync + 'static) {
    let is_over = Arc::<AtomicBool>::default();
    let seen = Arc::clone(&is_over);
    let page = move |hit: &Hit| {
        let Ok(number) = format!("0{}", &hit.path[1..]).parse::<usize>() else { return Reply::status(404) };
        let next = [format!("/{}", number + 1), format!("/{}", number + 2)];
        let links: Vec<&str> = next.iter().filter(|_| !seen.load(Ordering::SeqCst)).map(String::as_str).collect();
        // A site whose pages differ only in numbers is taken for a trap. Each is also different in the next run.
        html(&"x".repeat(1 + number + hit.turn), &links).into()
    };
    (is_over, page)
}

fn distinct_pages(cluster: &Cluster) -> usize {
    cluster.sites.iter().map(|site| site.fetched().into_iter().collect::<std::collections::HashSet<_>>().len()).sum()
}

#[test]
fn workers_come_and_go_and_no_request_is_repeated() {
    let (is_over, page) = endless();
    let hook = Site::new(|_| Reply::status(200));
    let changes = json!({ "rate": { "per_host": 10 }, "notify": [{ "webhook": hook.url("/") }], "output": [{ "path": "out.jsonl" }, { "path": "out.db" }] });
    let Some(cluster) = Cluster::new(6, page, changes) else { return };
    let [first] = cluster.working(["a"]);
    let others = cluster.working(["b", "c"]);
    let loads = || {
        cluster.trial.status("workers")[0]
            .as_array()
            .unwrap()
            .iter()
            .map(|worker| worker["hosts"].clone())
            .collect::<Value>()
    };
    wait_until("the hosts are shared evenly", || loads() == json!([2, 2, 2]));
    first.signal(Signal::INT);
    first.expect(130);
    wait_until("they are again", || loads() == json!([3, 3, 0]));
    is_over.store(true, Ordering::SeqCst);
    let said = others.map(|worker| worker.expect(0).stderr).concat();
    let pages = cluster.pages_by("a") + cluster.pages_by("b") + cluster.pages_by("c");
    cluster.assert_each_record_once(pages);
    assert_eq!(cluster.trial.sqlite("out.db", "SELECT count(*) FROM record"), [json!([pages])]);
    // Only the two hosts of the worker that left have robots.txt asked for again.
    assert_eq!(cluster.sites.iter().map(Site::hit_count).sum::<usize>(), pages + 6 + 2);
    assert!(!said.contains(Postgres::PASSWORD) && !said.contains("warning"), "{said}");

    is_over.store(false, Ordering::SeqCst);
    let workers = cluster.working(["d", "e"]);
    is_over.store(true, Ordering::SeqCst);
    workers.into_iter().for_each(|worker| _ = worker.expect(0));
    assert_eq!((hook.hit_count(), cluster.trial.status("run")), (1, json!([2])));
}

#[test]
fn page_limits_hold_for_the_whole_crawl() {
    let changes = json!({ "rate": { "per_host": 10 }, "crawl": { "max_pages": 333 } });
    let Some(cluster) = Cluster::new(4, |hit| numbered_tree(hit, 1000), changes) else { return };
    let limited = format!("{}\nsite.'{}'.crawl.max_pages = 7", cluster.trial.read("job.toml"), cluster.sites[0].host);
    cluster.trial.write("job.toml", limited);
    cluster.working(["a", "b", "c"]).into_iter().for_each(|worker| _ = worker.expect(0));
    let fetched: Vec<usize> = cluster.sites.iter().map(|site| site.fetched().len()).collect();
    assert_eq!((fetched[0], fetched.iter().sum()), (7, 333));
    assert_eq!(cluster.trial.status("run ending"), json!([1, "max_pages"]));
}

#[test]
fn the_parts_of_the_global_rate_never_come_to_more_than_the_whole() {
    let (is_over, page) = endless();
    let Some(cluster) = Cluster::new(4, page, json!({ "rate": { "global": 20 } })) else { return };
    let workers = cluster.working(["a", "b"]);
    wait_until("each has half", || {
        let shares = cluster.server.execute("SELECT sum(rate_share) <= 1, min(rate_share) FROM scrape_engine.workers");
        assert!(shares.starts_with("t|"));
        shares == "t|0.5\n"
    });
    is_over.store(true, Ordering::SeqCst);
    workers.into_iter().for_each(|worker| _ = worker.expect(0));
}

/// Passes connections on to the database, and holds their bytes while the flag is set.
fn relay(port: u16) -> (u16, Arc<AtomicBool>) {
    let (listener, is_cut) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(), Arc::<AtomicBool>::default());
    let (own, seen) = (listener.local_addr().unwrap().port(), Arc::clone(&is_cut));
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                let (is_cut, mut buffer) = (Arc::clone(&seen), [0; 8192]);
                std::thread::spawn(move || {
                    while let Ok(length @ 1..) = from.read(&mut buffer) {
                        wait_until("the line is mended", || !is_cut.load(Ordering::SeqCst));
                        _ = to.write_all(&buffer[..length]);
                    }
                    _ = to.shutdown(std::net::Shutdown::Both);
                });
            }
        }
    });
    (own, is_cut)
}

#[test]
fn workers_that_are_killed_frozen_or_cut_off_lose_nothing_and_commit_nothing_more() {
    let (is_over, page) = endless();
    let Some(cluster) = Cluster::new(8, page, json!({ "rate": { "per_host": 5 } })) else { return };
    let (port, is_cut) = relay(cluster.server.port);
    let url = cluster.server.url().replace(&cluster.server.port.to_string(), &port.to_string());
    let [mut frozen] = cluster.working(["frozen"]);
    let mut cut = cluster.trial.start_after("", &format!("run job.toml --set http.user_agent=cut --set state={url}"));
    let [killed, survivor] = cluster.working(["killed", "survivor"]);
    wait_until("the fourth is at work", || cluster.pages_by("cut") > 0);
    is_cut.store(true, Ordering::SeqCst);
    frozen.signal(Signal::STOP);
    drop(killed);
    wait_until("the survivor holds every host", || cluster.trial.status("workers")[0][0]["hosts"] == 8);
    let by_the_cut = cluster.pages_by("cut");
    let goal = cluster.pages_by("survivor") + 40;
    wait_until("it has used them", || cluster.pages_by("survivor") > goal);
    assert_eq!(cluster.pages_by("cut"), by_the_cut);
    is_cut.store(false, Ordering::SeqCst);
    frozen.signal(Signal::CONT);
    [&mut frozen, &mut cut].into_iter().for_each(|worker| worker.wait_to_say("has joined run 1 again", 1));
    is_over.store(true, Ordering::SeqCst);
    [frozen, cut, survivor].into_iter().for_each(|worker| _ = worker.expect(0));
    cluster.assert_each_record_once(distinct_pages(&cluster));
    assert_eq!(cluster.trial.pages().len(), distinct_pages(&cluster));
}

#[test]
fn a_database_that_restarts_only_pauses_the_workers() {
    let (is_over, page) = endless();
    let Some(cluster) = Cluster::new(4, page, json!({ "rate": { "per_host": 20 } })) else { return };
    let mut workers = cluster.working(["a", "b"]);
    cluster.server.stop();
    workers.iter_mut().for_each(|worker| worker.wait_to_say("will go on by itself", 1));
    assert_has(&cluster.trial.engine("run job.toml", 1).stderr, &["cannot reach postgres://localhost"]);
    cluster.server.start();
    workers.iter_mut().for_each(|worker| worker.wait_to_say("has joined run 1 again", 1));
    is_over.store(true, Ordering::SeqCst);
    workers.into_iter().for_each(|worker| _ = worker.expect(0));
    cluster.assert_each_record_once(distinct_pages(&cluster));
}

#[test]
fn a_synchronous_standby_that_is_promoted_carries_the_crawl_on() {
    let (is_over, page) = endless();
    let Some(cluster) = Cluster::new(4, page, json!({ "rate": { "per_host": 20 } })) else { return };
    let standby = cluster.server.synchronous_standby();
    let both = cluster.server.url().replace('@', &format!("@localhost:{},", standby.port));
    cluster.trial.write("job.toml", cluster.trial.read("job.toml").replace(&cluster.server.url(), &both));
    let mut workers = cluster.working(["a", "b"]);
    wait_until("some records are stored", || cluster.trial.status("records")[0].as_u64() > Some(50));
    cluster.server.stop();
    workers.iter_mut().for_each(|worker| worker.wait_to_say("will go on by itself", 1));
    assert_eq!(standby.execute("SELECT pg_promote()"), "t\n");
    workers.iter_mut().for_each(|worker| worker.wait_to_say("has joined run 1 again", 1));
    is_over.store(true, Ordering::SeqCst);
    workers.into_iter().for_each(|worker| _ = worker.expect(0));
    cluster.assert_each_record_once(distinct_pages(&cluster));
}

#[test]
fn workers_share_a_survey() {
    let gate = Gate::default();
    let held = gate.clone();
    let page = move |hit: &Hit| {
        (hit.path == "/").then(|| held.wait());
        Reply::from(html("front", &[])).header("Server", "nginx")
    };
    let changes = json!({ "survey": { "dns": false }, "http": { "concurrency": 1 }, "plugin": [], "output": [{ "path": "out.db" }] });
    let Some(cluster) = Cluster::new(12, page, changes) else { return };
    let workers = cluster.working(["a", "b"]);
    gate.open();
    workers.into_iter().for_each(|worker| _ = worker.expect(0));
    let sql = "SELECT count(*), count(DISTINCT host) FROM site JOIN technology USING (_url) WHERE name = 'Nginx' AND title = 'front'";
    assert_eq!(cluster.trial.sqlite("out.db", sql), [json!([12, 12])]);
}

#[test]
fn a_page_that_kills_workers_is_set_aside() {
    let gate = Gate::default();
    let held = gate.clone();
    let page = move |hit: &Hit| {
        (hit.path == "/2").then(|| held.wait());
        numbered_tree(hit, 6)
    };
    let Some(cluster) = Cluster::new(1, page, json!({})) else { return };
    for deaths in 1..=3 {
        let worker = cluster.trial.start();
        wait_until("the page is asked for", || gate.arrivals() == deaths);
        drop(worker);
        // Its lease is made to have run out.
        cluster.server.execute("UPDATE scrape_engine.workers SET is_retired = true, has_died = true");
    }
    cluster.trial.run();
    assert_eq!(cluster.trial.titles(), ["0", "1", "3", "4", "5"]);
    assert_has(cluster.trial.page(&cluster.sites[0].url("/2"))["detail"].as_str().unwrap(), &["set aside"]);
}

#[test]
fn a_swap_reaches_every_worker_and_another_config_is_told_what_differs() {
    let (is_over, page) = endless();
    let script = |version| format!("function extract(page, out) {{ out.emit('x', {{ version: {version} }}) }}");
    let Some(cluster) = Cluster::new(4, page, json!({ "rate": { "per_host": 10 }, "plugin": [{ "path": "p.js" }] }))
    else {
        return;
    };
    let elsewhere = Trial::empty();
    elsewhere.write("job.toml", cluster.trial.read("job.toml"));
    [&cluster.trial, &elsewhere].iter().for_each(|trial| trial.write("p.js", script(1)));
    let [first] = cluster.working(["a"]);
    let mut second = elsewhere.start();
    second.wait_to_say("Resuming run 1", 1);
    cluster.trial.write("p.js", script(2));
    second.wait_to_say("as on another worker", 1);
    let mut late = elsewhere.start();
    late.wait_to_say("as on another worker", 1);

    elsewhere.write("other.js", script(3));
    let said = elsewhere
        .engine("run job.toml --set rate.per_host=99 --set crawl.exclude=x --set plugin.0.path=other.js", 2)
        .stderr;
    assert_has(&said, &["`rate.per_host` is 99 here and 10 there", "`crawl.exclude` differs", "[[plugin]]"]);
    cluster.trial.engine("run job.toml --set name=apart --set crawl.max_pages=1 --set output.0.path=apart.jsonl", 0);
    is_over.store(true, Ordering::SeqCst);
    [first, second, late].into_iter().for_each(|worker| _ = worker.expect(0));
    assert_eq!(cluster.trial.records().last().unwrap()["version"], 2);
    assert!(!elsewhere.path("out.jsonl").exists());

    cluster.server.execute("UPDATE scrape_engine.version SET number = 99");
    assert_has(&cluster.trial.engine("run job.toml", 1).stderr, &["format 99"]);
}
