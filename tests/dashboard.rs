//! The dashboard: its routes over HTTP, and its pages in Chromium through `browser.py`.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{
    Gate, Process, Reply, Shop, Site, Trial, assert_has, html, json_lines, numbered_tree, repository, tools, wait_until,
};

struct Dashboard {
    engine: Process,
    address: String,
    token: String,
}

impl Dashboard {
    fn start(trial: &Trial, command: &str) -> Self {
        let mut engine = trial.start_after("", command);
        engine.wait_to_say("?token=", 1);
        let said = engine.stderr();
        let (address, rest) = said.split_once("at http://").unwrap().1.split_once("/?token=").unwrap();
        Self { address: address.to_owned(), token: rest[..32].to_owned(), engine }
    }

    fn running(trial: &Trial) -> Self {
        Self::start(trial, "run job.toml --ui 0")
    }

    fn finished(trial: &Trial) -> Self {
        let mut dashboard = Self::running(trial);
        dashboard.engine.wait_to_say("stays open", 1);
        dashboard
    }

    fn exchange(&self, line: &str, headers: &str, body: &str) -> (u16, String) {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(
            stream,
            "{line} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    #[track_caller]
    fn text(&self, line: &str, body: &str) -> String {
        let (status, text) =
            self.exchange(line, &format!("Host: localhost\r\nAuthorization: Bearer {}", self.token), body);
        assert_eq!(status, 200, "{line}: {text}");
        text
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(&format!("GET {path}"), "")).unwrap()
    }

    #[track_caller]
    fn command(&self, name: &str, body: Value) {
        self.text(&format!("POST /api/{name}"), &body.to_string());
    }

    /// Returns false if the test is to be skipped.
    #[track_caller]
    fn play(&self, trial: &Trial, scene: &str, site: &Site) -> bool {
        let Some(tools) = tools("chromium playwright") else { return false };
        let (script, url) =
            (repository().join("tests/browser.py"), format!("http://{}/?token={}", self.address, self.token));
        trial.shell(&format!("{tools}; python3 '{}' {scene} '{url}' {}", script.display(), site.url("")));
        true
    }
}

fn small_site() -> (Site, Trial) {
    let site = Site::new(|hit| {
        let (path, host) = (&*hit.path, &hit.headers["host"]);
        let intrusive = format!(
            "<meta http-equiv=refresh content='0;url=/'><link rel=stylesheet href=//{host}/x><link rel=prefetch href=//{host}/x>\
             <style>p {{ background: url(//{host}/x) }}</style><p>Hello<img src=//{host}/x><script>alert(1)</script>"
        );
        match path {
            "/" => html(path, &["/markup", "/gone", "/a"]).into(),
            "/markup" => (html("&lt;img src=/x onerror=alert(1)>", &[]) + &intrusive).into(),
            "/a" => html(path, &["/deep", "/"]).into(),
            "/deep" | "/shore" => html(path, &["/deeper"]).into(),
            "/island" => html(path, &["/island", "/shore", "/a"]).into(),
            _ => Reply::status(404),
        }
    });
    let trial = Trial::new(&site.url("/"), json!({ "crawl": { "max_depth": 1 } }));
    (site, trial)
}

#[test]
fn in_a_browser_a_crawl_is_seen_to_move_and_is_slowed_paused_and_stopped() {
    let site = Site::new(|hit| numbered_tree(hit, 100_000));
    let trial = Trial::new(&site.url("/"), json!({ "rate": { "per_host": 10 } }));
    let dashboard = Dashboard::running(&trial);
    if dashboard.play(&trial, "live", &site) {
        dashboard.engine.expect(130);
        assert_eq!(trial.status("state"), json!(["stopped"]));
    }
}

#[test]
fn in_a_browser_nodes_are_selected_and_crawled_and_a_pages_markup_stays_text() {
    let (site, trial) = small_site();
    if Dashboard::finished(&trial).play(&trial, "graph", &site) {
        assert_eq!(site.fetched(), ["/", "/a", "/deep", "/gone", "/island", "/markup", "/shore"]);
    }
}

#[test]
fn in_a_browser_it_works_by_keyboard_in_both_themes_and_on_a_phone() {
    let (site, trial) = small_site();
    Dashboard::finished(&trial).play(&trial, "access", &site);
}

#[test]
fn in_a_browser_stored_runs_show_their_records_changes_and_plugins() {
    let shop = Shop::new();
    let trial = shop.trial(json!({ "key": "sku" }), json!({ "crawl": { "archive": true } }));
    for price in [10, 8] {
        shop.put("/", &[], json!([{ "sku": "kettle", "price": price }, { "sku": "b", "price": 1, "note": "<img src=/x onerror=alert(1)>" }]));
        trial.run();
    }
    Dashboard::start(&trial, "ui job.toml 0").play(&trial, "records", &shop.site);
}

#[test]
fn machines_get_health_status_metrics_and_logs_as_json() {
    let (_site, trial) = small_site();
    let mut dashboard = Dashboard::start(&trial, "run job.toml --ui 0 --log-format json");
    dashboard.engine.wait_to_say("stays open", 1);
    assert_eq!(dashboard.get("/health"), json!({ "status": "ok" }));
    assert_eq!(dashboard.get("/status"), json_lines(&trial.engine("status job.toml --json", 0).stdout)[0]);
    assert_has(
        &dashboard.text("GET /metrics", ""),
        &[
            "# TYPE engine_records_total counter\nengine_records_total{crawl=\"job\"} 3\n",
            "engine_pages_failed_total{crawl=\"job\",cause=\"http 404\"} 1\n",
        ],
    );
    assert!(!dashboard.text("GET /api/log?kinds=message", "").contains(&dashboard.token));
    dashboard.engine.signal(Signal::TERM);
    let lines = json_lines(&dashboard.engine.expect(143).stderr);
    assert!(
        lines.iter().any(|line| line["level"] == "info" && line["message"] == "Starting run 1 of job."),
        "{lines:?}"
    );
}

#[test]
fn a_stranger_can_give_no_command_and_a_bad_one_is_explained() {
    let (_site, trial) = small_site();
    let dashboard = Dashboard::finished(&trial);
    let own = format!("Host: localhost\r\nAuthorization: Bearer {}", dashboard.token);
    for (line, headers, body, status) in [
        ("GET /status", "Host: localhost", "", 200),
        ("GET /status", "Host: rebound.example", "", 403),
        ("POST /api/stop", "Host: localhost", "", 401),
        ("POST /api/stop", &format!("{own}\r\nOrigin: http://other.example"), "", 403),
        ("GET /api/stop", &own, "", 404),
        ("GET /api/overview?run=9", &own, "", 404),
        ("POST /api/crawl", &own, r#"{"url": "file:///etc/passwd"}"#, 400),
        ("POST /api/crawl", &own, r#"{"url": "http://demo.localhost/", "depth": 11}"#, 400),
        ("POST /api/rate", &own, r#"{"host": "a", "rate": -1}"#, 400),
    ] {
        assert_eq!(dashboard.exchange(line, headers, body).0, status, "{line} {headers} {body}");
    }
    assert!(!dashboard.exchange("GET /", "Host: localhost", "").1.contains(&dashboard.token));
    let taken = format!("run job.toml --set name=other --ui {}", dashboard.address);
    assert_has(&trial.engine(&taken, 1).stderr, &["cannot listen on"]);
}

#[test]
fn a_pause_starts_no_request_and_a_browser_that_hangs_holds_nothing_up() {
    let gate = Gate::default();
    let held = gate.clone();
    let site = Site::new(move |hit| {
        if hit.path == "/" {
            held.wait();
        }
        numbered_tree(hit, 200)
    });
    let trial = Trial::new(&site.url("/"), json!({}));
    let mut dashboard = Dashboard::running(&trial);
    let mut stalled = TcpStream::connect(&dashboard.address).unwrap();
    stalled.write_all(b"GET /api/graph HTTP/1.1\r\nHost: loc").unwrap();
    wait_until("the seed is asked for", || gate.arrivals() == 1);
    dashboard.command("pause", json!({}));
    gate.open();
    wait_until("its links wait", || dashboard.get("/api/overview")["hosts"][0]["live"]["queued"] == 5);
    assert_eq!(site.fetched(), ["/"]);
    dashboard.command("resume", json!({}));
    dashboard.engine.wait_to_say("stays open", 1);
    assert_eq!(trial.titles().len(), 200);
}

#[test]
fn a_page_that_is_asked_for_is_outside_the_limits_and_is_not_missed_by_the_next_run() {
    let (site, _) = small_site();
    let trial = Trial::new(&site.url("/"), json!({ "crawl": { "max_pages": 3 } }));
    let mut dashboard = Dashboard::finished(&trial);
    dashboard.command("crawl", json!({ "url": site.url("/a") }));
    dashboard.engine.wait_to_say("stays open", 2);
    assert_eq!(site.fetched(), ["/", "/a", "/gone", "/markup"]);
    assert_eq!((trial.titles().len(), trial.status("run state")), (3, json!([1, "finished"])));
    drop(dashboard);
    trial.run();
    assert_eq!(trial.engine("changes job.toml", 0).stdout, "");
}

#[test]
fn the_config_may_refuse_links_and_an_archive() {
    let (site, _) = small_site();
    let trial =
        Trial::new(&site.url("/"), json!({ "crawl": { "max_depth": 1, "archive": false, "keep_links": false } }));
    let dashboard = Dashboard::finished(&trial);
    let (graph, page) = (dashboard.get("/api/graph"), dashboard.get(&format!("/api/page?url={}", site.url("/a"))));
    assert_eq!((graph["nodes"].as_array().unwrap().len(), &graph["links"]), (4, &json!([])));
    assert_eq!((&page["entry"]["status"], &page["source"]), (&json!(200), &Value::Null));
}

#[test]
fn a_graph_that_is_too_large_folds_and_says_so() {
    let links: Vec<String> = (0..50_001).map(|number| format!("/part{}/{number}", number % 3)).collect();
    let site = Site::of(&[("/", &links.iter().map(String::as_str).collect::<Vec<_>>())]);
    let trial = Trial::new(&site.url("/"), json!({ "crawl": { "max_pages": 1 } }));
    let dashboard = Dashboard::finished(&trial);
    let folded = dashboard.get("/api/graph");
    assert_has(folded["notice"].as_str().unwrap(), &["50,002 URLs", "folded by path"]);
    assert_eq!(folded["nodes"][1], json!([1, site.url("/part0/"), 0, 1, "queued", 16_667]));
    assert_eq!(dashboard.get("/api/graph?q=/part1/")["nodes"].as_array().unwrap().len(), 16_667);
}

#[test]
fn a_swap_and_a_plugins_log_are_shown() {
    let site = Site::new(|hit| numbered_tree(hit, 100_000));
    let trial = Trial::new(&site.url("/"), json!({ "rate": { "per_host": 20 }, "plugin": [{ "path": "p.js" }] }));
    let script = |word| format!("function extract(page, out) {{ console.log('{word}'); out.emit('x', {{ a: 1 }}) }}");
    trial.write("p.js", script("first"));
    let mut dashboard = Dashboard::running(&trial);
    dashboard.engine.wait_to_say("first", 1);
    trial.write("p.js", script("second"));
    let plugin = || dashboard.get("/api/plugins")["plugins"][0].clone();
    wait_until("both versions have read a page", || plugin()["tally"]["versions"][1].is_array());
    assert_has(&plugin()["swaps"].to_string(), &["is swapped from"]);
    assert_has(&plugin()["log"].to_string(), &["first", "second"]);
}
