//! What the crawls of a server share, and that trouble in one stops no other.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{Hook, Server, add_crawl, site_with_pages};
use crate::harness::{Reply, Site, Workspace, html, numbered_tree, numbers, select, wait_until};

/// Waits until a crawl that runs all the time has finished a few more runs, which shows that the server is at work.
fn wait_for_more_runs(server: &Server, name: &str) {
    let run = || server.crawl(name)["run"].as_u64().unwrap_or(0);
    let target = run() + 3;
    wait_until("the healthy crawl goes on", || run() >= target);
}

#[test]
fn a_plugin_that_spins_on_every_thread_stops_no_other_crawl() {
    let spinning_site = site_with_pages(300);
    let workspace = Workspace::empty();
    workspace.write("spin.js", "function extract(page) { console.log('spins'); for (;;); }");
    let seeds: Vec<String> = (1..300).map(|page| spinning_site.url(&format!("/{page}"))).collect();
    let plugin = json!([{ "path": "spin.js", "timeout": "1h" }]);
    add_crawl(
        &workspace,
        "spinning",
        &spinning_site,
        json!({ "schedule": "1h", "crawl": { "seeds": seeds }, "plugin": plugin }),
    );
    let healthy_site = site_with_pages(20);
    add_crawl(&workspace, "healthy", &healthy_site, json!({}));
    let mut server = Server::start(&workspace);
    server.engine.wait_for_stderr("spins", std::thread::available_parallelism().unwrap().get());

    assert_eq!(server.request_run("healthy"), 202);
    server.wait_until_finished("healthy", 1);
    assert_eq!(server.titles("healthy"), numbers(20));
}

#[test]
fn a_crawl_that_fills_its_disk_stops_no_other() {
    let large_site = Site::new(|request| {
        let mut page = numbered_tree(request, 100);
        page.body.extend(format!("<p>{}", "x".repeat(100_000)).bytes());
        page
    });
    let small_site = site_with_pages(2);
    let hook = Hook::new();
    let workspace = Workspace::empty();
    let config = json!({ "schedule": "1h", "plugin": [select(json!({ "text": "p" }))], "notify": hook.tables() });
    add_crawl(&workspace, "large", &large_site, config);
    add_crawl(&workspace, "small", &small_site, json!({ "schedule": "100ms", "keep_runs": 2 }));

    // A limit on file size stands in for a full disk.
    let server = Server::start_with_setup(&workspace, "ulimit -f 12000", "serve --listen 0");
    hook.wait_for(&["failed"]);
    let large = server.wait_for("large", json!({ "state": "stopped", "health": "failing" }));
    assert_eq!(large["problems"][0]["cause"], "disk_full");
    wait_for_more_runs(&server, "small");
    assert_eq!(server.crawl("small")["health"], "ok");
}

#[test]
fn a_refused_login_is_not_tried_again_until_the_config_changes_or_someone_asks() {
    let site = Site::new(|request| match request.header("authorization") {
        Some("Bearer right") => html("home", &[]).into(),
        _ => Reply::status(401),
    });
    let other_site = site_with_pages(1);
    let workspace = Workspace::empty();
    let config = |token| json!({ "schedule": "50ms", "login": [{ "host": site.host, "bearer": token }] });
    add_crawl(&workspace, "members", &site, config("wrong"));
    add_crawl(&workspace, "other", &other_site, json!({ "schedule": "100ms" }));
    let refused = json!({ "state": "stopped", "health": "failing", "next_run_at": Value::Null });

    let server = Server::start(&workspace);
    server.wait_for("members", refused.clone());
    let first_attempt = site.request_count();
    wait_for_more_runs(&server, "other");
    drop(server);
    let server = Server::start(&workspace);
    wait_for_more_runs(&server, "other");
    assert_eq!(site.request_count(), first_attempt);

    assert_eq!(server.request_run("members"), 202);
    server.wait_for("members", refused);
    let second_attempt = site.request_count();
    assert!(second_attempt > first_attempt);
    wait_for_more_runs(&server, "other");
    assert_eq!(site.request_count(), second_attempt);

    add_crawl(&workspace, "members", &site, config("right"));
    server.wait_for("members", json!({ "health": "ok" }));
}

#[test]
fn crawls_on_one_host_share_its_limit_and_not_their_cookies_or_headers() {
    let in_flight = Arc::new(AtomicUsize::new(0));
    let most_in_flight = Arc::new(AtomicUsize::new(0));
    let site_most_in_flight = Arc::clone(&most_in_flight);
    let site = Site::new(move |request| {
        site_most_in_flight.fetch_max(in_flight.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        // Requests that were sent together would overlap during this time.
        std::thread::sleep(std::time::Duration::from_millis(5));
        in_flight.fetch_sub(1, Ordering::SeqCst);
        numbered_tree(request, 30).header("set-cookie", format!("owner={}", request.header("user-agent").unwrap()))
    });
    let workspace = Workspace::empty();
    for name in ["a", "b", "c"] {
        let http = json!({ "user_agent": name, "headers": { "X-Owner": name } });
        add_crawl(
            &workspace,
            name,
            &site,
            json!({ "schedule": "1h", "http": http, "rate": { "host_concurrency": 1 } }),
        );
    }

    let server = Server::start(&workspace);
    for name in ["a", "b", "c"] {
        server.wait_until_finished(name, 1);
        assert_eq!(server.titles(name), numbers(30));
    }

    assert_eq!(most_in_flight.load(Ordering::SeqCst), 1);
    for request in site.requests().iter().filter(|request| !matches!(request.path.as_str(), "/" | "/robots.txt")) {
        let name = request.header("user-agent").unwrap();
        assert_eq!(request.header("x-owner"), Some(name));
        assert_eq!(request.header("cookie"), Some(format!("owner={name}").as_str()));
    }
}

#[test]
fn many_crawls_run_at_once_under_a_low_limit_on_open_files() {
    let workspace = Workspace::empty();
    let sites = [(); 10].map(|()| site_with_pages(200));
    for (number, site) in sites.iter().enumerate() {
        add_crawl(
            &workspace,
            &format!("shop{number}"),
            site,
            json!({ "schedule": "1h", "rate": { "host_concurrency": 64 } }),
        );
    }

    let server = Server::start_with_setup(&workspace, "ulimit -n 256", "serve --listen 0");

    for number in 0..sites.len() {
        let crawl = server.wait_until_finished(&format!("shop{number}"), 1);
        assert_eq!([&crawl["records"], &crawl["health"]], [&json!(200), &json!("ok")]);
    }
    assert!(!server.engine.stderr().contains("error"), "{}", server.engine.stderr());
}
