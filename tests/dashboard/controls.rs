//! Steering a crawl from the dashboard, and what the dashboard shows meanwhile.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::Dashboard;
use crate::harness::{Gate, Postgres, Reply, Site, Workspace, html, numbered_tree, run_scenario, wait_until};

fn long_crawl() -> (Site, Workspace, Dashboard) {
    let site = Site::new(|request| numbered_tree(request, 100_000));
    let workspace = Workspace::new(&site.url("/"), json!({ "rate": { "per_host": 10 } }));
    let dashboard = Dashboard::start_run(&workspace);
    (site, workspace, dashboard)
}

#[test]
fn in_a_browser_a_page_that_is_asked_for_after_max_duration_is_the_only_one_fetched() {
    // The front page's links do not answer until the run's time is up.
    let gate = Gate::default();
    let site_gate = gate.clone();
    let site = Site::new(move |request| match request.path.as_str() {
        "/island" => html("island", &["/99"]).into(),
        "/" | "/robots.txt" => numbered_tree(request, 100),
        _ => {
            site_gate.wait();
            numbered_tree(request, 100)
        }
    });
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "max_duration": "2s" } }));
    let mut dashboard = Dashboard::after_run(&workspace);
    gate.open();
    let mut expected = site.fetched();

    if !dashboard.run_in_browser(&workspace, "controls.one_page_is_crawled", &site) {
        return;
    }

    dashboard.wait_until_finished(2);
    expected.push("/island".to_owned());
    assert_eq!(site.fetched(), expected);
    assert_eq!(workspace.status("state ending"), json!(["finished", "max_duration"]));
}

#[test]
fn in_a_browser_a_depth_reaches_the_pages_that_max_pages_has_left_in_the_queue() {
    let site = Site::new(|request| numbered_tree(request, 100));
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "max_pages": 1 } }));
    let mut dashboard = Dashboard::after_run(&workspace);

    if !dashboard.run_in_browser(&workspace, "controls.links_of_the_front_page_are_crawled", &site) {
        return;
    }

    dashboard.wait_until_finished(2);
    // The front page is fetched again for its links, and is counted once.
    assert_eq!(workspace.titles(), ["0", "1", "2", "3", "4", "5"]);
    assert_eq!(workspace.status("fetched"), json!([6]));
}

#[test]
fn in_a_browser_a_page_is_crawled_once_and_only_where_it_can_be() {
    let site = Site::new(|request| match request.path.as_str() {
        "/robots.txt" => Reply::new(200, "text/plain", "User-agent: *\nDisallow: /private"),
        "/" => html("front", &["/a", "/private"]).into(),
        path => html(path, &["/deep"]).into(),
    });
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "max_depth": 1, "keep_links": true } }));
    workspace.run();
    let mut dashboard = Dashboard::after_run(&workspace);

    if !dashboard.run_in_browser(&workspace, "controls.page_is_crawled_once_and_only_where_it_can_be", &site) {
        return;
    }

    dashboard.wait_until_finished(2);
    assert_eq!(site.fetched(), ["/", "/", "/a", "/a", "/deep"]);
    let live_graph = dashboard.get_json("/api/graph")["nodes"].clone();
    assert_eq!(live_graph[3], json!([3, site.url("/deep"), 1, 2, "fetched", 1]));
    drop(dashboard);
    assert_eq!(Dashboard::start(&workspace, "ui job.toml 0").get_json("/api/graph")["nodes"], live_graph);
}

#[test]
fn a_page_that_is_asked_for_twice_at_once_is_requested_once() {
    let site = Site::from_pages(&[("/", &[]), ("/island", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({}));
    let mut dashboard = Dashboard::after_run(&workspace);

    dashboard.post_command("pause", json!({}));
    for _ in 0..2 {
        dashboard.post_command("crawl", json!({ "url": site.url("/island") }));
    }
    dashboard.post_command("resume", json!({}));
    dashboard.wait_until_finished(2);

    assert_eq!(site.fetched(), ["/", "/island"]);
    assert_eq!(workspace.status("fetched"), json!([2]));
}

#[test]
fn a_dead_page_that_is_asked_for_again_without_its_scheme_is_tried_again_and_counted_once() {
    let site = Site::from_pages(&[("/", &["/dead"])]);
    let workspace = Workspace::new(&site.url("/"), json!({}));
    let mut dashboard = Dashboard::after_run(&workspace);

    dashboard.post_command("crawl", json!({ "url": site.url("/dead").strip_prefix("http://").unwrap() }));
    dashboard.wait_until_finished(2);

    assert_eq!(site.fetched(), ["/", "/dead", "/dead"]);
    assert_eq!(workspace.status("fetched failed"), json!([1, 1]));
}

#[test]
fn in_a_browser_a_slowed_host_gets_its_rate_back() {
    let responses = AtomicUsize::new(0);
    // Every other response shows overload.
    let site = Site::new(move |request| match responses.fetch_add(1, Ordering::Relaxed) {
        number @ 3.. if number % 2 == 0 => Reply::status(429),
        _ => numbered_tree(request, 100_000),
    });
    let workspace = Workspace::new(&site.url("/"), json!({ "rate": { "per_host": 50 } }));
    let dashboard = Dashboard::start_run(&workspace);
    let rate = || dashboard.get_json("/api/overview")["hosts"][0]["live"]["rate"].as_f64();
    wait_until("the seed is fetched", || site.request_count() > 1);
    wait_until("the host is slowed", || rate().is_some_and(|rate| rate < 20.0));
    // With no more responses, the rate cannot change by itself.
    dashboard.post_command("pause", json!({}));
    wait_until("none is in flight", || dashboard.get_json("/api/overview")["hosts"][0]["live"]["in_flight"] == 0);

    dashboard.run_in_browser(&workspace, "controls.slowed_host_gets_its_rate_back", &site);
}

#[test]
fn in_a_browser_updates_leave_menus_clicks_and_the_focus_alone() {
    let (site, workspace, dashboard) = long_crawl();
    dashboard.run_in_browser(&workspace, "controls.updates_disturb_nothing", &site);
}

#[test]
fn in_a_browser_a_pause_and_a_stop_are_shown_with_the_final_counts() {
    let (site, workspace, dashboard) = long_crawl();

    let scenario = "controls.pause_and_stop_are_shown_as_they_are";
    let Some(shown) = run_scenario(&workspace, scenario, &dashboard.url(), &site) else { return };

    dashboard.engine.expect(130);
    assert_eq!(workspace.status("fetched"), json!([shown.trim().parse::<u64>().unwrap()]));
}

#[test]
fn in_a_browser_each_run_has_its_own_log_and_a_new_run_resets_nothing() {
    let site = Site::new(|request| numbered_tree(request, 150));
    let workspace = Workspace::new(&site.url("/"), json!({ "keep_runs": 1000 }));
    let dashboard = Dashboard::start(&workspace, "run job.toml --ui 0 --every 2s");

    dashboard.run_in_browser(&workspace, "controls.each_run_has_its_own_log_and_resets_nothing", &site);
}

#[test]
fn in_a_browser_a_run_that_workers_have_shared_shows_them_and_all_their_pages() {
    let Some(server) = Postgres::new() else { return };
    // No page answers until both workers have joined.
    let gate = Gate::default();
    let sites = [(); 2].map(|()| {
        let gate = gate.clone();
        Site::new(move |request| {
            gate.wait();
            numbered_tree(request, 30)
        })
    });
    let crawl = json!({ "seeds": [sites[0].url("/"), sites[1].url("/")], "keep_links": true });
    let workspace = Workspace::new("", json!({ "state": server.url(), "crawl": crawl }));
    let workers = [workspace.start(), workspace.start()];
    wait_until("a worker has begun", || gate.arrivals() > 0);
    let dashboard = Dashboard::start(&workspace, "ui job.toml 0");
    wait_until("both have joined", || dashboard.get_json("/api/overview")["workers"][1].is_object());
    gate.open();
    for worker in workers {
        worker.expect(0);
    }

    dashboard.run_in_browser(&workspace, "controls.workers_are_shown_with_their_records", &sites[0]);
}
