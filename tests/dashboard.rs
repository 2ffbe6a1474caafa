//! Tests of the dashboard: its routes over HTTP, and its pages in Chromium through the scenarios in `tests/browser/`.

mod controls;
mod links;
mod picker;
mod plugins;
mod records;
mod settings;

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{
    Gate, Process, Reply, Shop, Site, Workspace, assert_contains_all, html, json_lines, numbered_tree, run_scenario,
    wait_until,
};

/// The number of characters in the dashboard's access token.
const TOKEN_LENGTH: usize = 32;

/// An engine that is serving its dashboard. Dropping it kills the engine.
struct Dashboard {
    engine: Process,
    /// The IP address and port that the dashboard listens on.
    address: String,
    /// The token that authorises commands.
    token: String,
}

/// A response from the dashboard.
struct Response {
    status: u16,
    body: String,
}

impl Dashboard {
    /// Starts the engine with `arguments`, and reads the address and the token from the URL that it prints.
    fn start(workspace: &Workspace, arguments: &str) -> Self {
        let mut engine = workspace.start_with_setup("", arguments);
        engine.wait_for_stderr("?token=", 1);

        let stderr = engine.stderr();
        let (_, after_scheme) = stderr.split_once("at http://").unwrap();
        let (address, after_address) = after_scheme.split_once("/?token=").unwrap();
        let token = &after_address[..TOKEN_LENGTH];
        Self { engine, address: address.to_owned(), token: token.to_owned() }
    }

    /// Starts a run with a dashboard on a free port.
    fn start_run(workspace: &Workspace) -> Self {
        Self::start(workspace, "run job.toml --ui 0")
    }

    /// Starts a run with a dashboard, and returns once the crawl has finished.
    fn after_run(workspace: &Workspace) -> Self {
        let mut dashboard = Self::start_run(workspace);
        dashboard.wait_until_finished(1);
        dashboard
    }

    /// Waits until the crawl has finished `times` times. A page that is requested by hand makes it finish again.
    #[track_caller]
    fn wait_until_finished(&mut self, times: usize) {
        self.engine.wait_for_stderr("stays open", times);
    }

    /// Returns the header lines of a request that may give commands.
    fn authorized_headers(&self) -> String {
        format!("Host: localhost\r\nAuthorization: Bearer {}", self.token)
    }

    /// Sends a request with exactly these header lines. `route` is a method and a path, such as `GET /status`.
    fn send(&self, route: &str, headers: &str, body: &str) -> Response {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let length = body.len();
        write!(stream, "{route} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}")
            .unwrap();

        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap();
        Response { status: status.parse().unwrap(), body: body.to_owned() }
    }

    /// Sends a request with the token, asserts that it succeeds, and returns the body of the response.
    #[track_caller]
    fn send_authorized(&self, route: &str, body: &str) -> String {
        let response = self.send(route, &self.authorized_headers(), body);
        assert_eq!(response.status, 200, "{route}: {}", response.body);
        response.body
    }

    #[track_caller]
    fn get_text(&self, path: &str) -> String {
        self.send_authorized(&format!("GET {path}"), "")
    }

    #[track_caller]
    fn get_json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get_text(path)).unwrap()
    }

    /// Posts a command, such as `pause`, and asserts that it is accepted.
    #[track_caller]
    fn post_command(&self, name: &str, body: Value) {
        self.send_authorized(&format!("POST /api/{name}"), &body.to_string());
    }

    /// Returns the URL that the engine has printed.
    fn url(&self) -> String {
        format!("http://{}/?token={}", self.address, self.token)
    }

    /// Runs a scenario in the dashboard. Returns false if Chromium is not available, in which case the test is skipped.
    #[track_caller]
    fn run_in_browser(&self, workspace: &Workspace, scenario: &str, site: &Site) -> bool {
        run_scenario(workspace, scenario, &self.url(), site).is_some()
    }
}

/// Writes the report on the latest run, and runs a scenario in it.
#[track_caller]
fn run_in_report(workspace: &Workspace, scenario: &str, site: &Site) {
    workspace.run_command("report job.toml", 0);
    run_scenario(workspace, scenario, &format!("file://{}", workspace.path("job-report.html").display()), site);
}

/// Returns markup that would navigate, run a script and load files from `host` if the dashboard rendered it as it is.
fn hostile_markup(host: &str) -> String {
    format!(
        "<meta http-equiv=refresh content='0;url=/'>\
         <link rel=stylesheet href=//{host}/x><link rel=prefetch href=//{host}/x>\
         <style>p {{ background: url(//{host}/x) }}</style><p>Hello<img src=//{host}/x><script>alert(1)</script>"
    )
}

/// Starts a site whose front page links to a hostile page, a missing page and a plain page.
///
/// No link leads from there to `/island` or `/shore`.
fn small_site() -> Site {
    Site::new(|request| {
        let path = request.path.as_str();
        match path {
            "/" => html(path, &["/markup", "/gone", "/a"]).into(),
            "/markup" => {
                let page = html("&lt;img src=/x onerror=alert(1)>", &[]) + &hostile_markup(&request.headers["host"]);
                page.into()
            }
            "/a" => html(path, &["/deep", "/"]).into(),
            "/deep" | "/shore" => html(path, &["/deeper"]).into(),
            "/island" => html(path, &["/island", "/shore", "/a"]).into(),
            _ => Reply::status(404),
        }
    })
}

/// Sets up a job that crawls the front page of `site` and the pages that it links to.
fn shallow_job(site: &Site) -> Workspace {
    Workspace::new(&site.url("/"), json!({ "crawl": { "max_depth": 1 } }))
}

#[test]
fn in_a_browser_a_crawl_shows_progress_and_can_be_slowed_paused_and_stopped() {
    let site = Site::new(|request| numbered_tree(request, 100_000));
    let workspace = Workspace::new(&site.url("/"), json!({ "rate": { "per_host": 10 } }));
    let dashboard = Dashboard::start_run(&workspace);

    if !dashboard.run_in_browser(&workspace, "basics.running_crawl_can_be_watched_and_controlled", &site) {
        return;
    }

    dashboard.engine.expect(130);
    assert_eq!(workspace.status("state"), json!(["stopped"]));
}

#[test]
fn in_a_browser_nodes_are_selected_and_crawled_and_a_pages_markup_stays_text() {
    let site = small_site();
    let workspace = shallow_job(&site);
    let dashboard = Dashboard::after_run(&workspace);

    if !dashboard.run_in_browser(&workspace, "basics.graph_nodes_can_be_found_dragged_and_crawled", &site) {
        return;
    }

    // `/x`, which the hostile markup refers to, was never requested.
    assert_eq!(site.fetched(), ["/", "/a", "/deep", "/gone", "/island", "/markup", "/shore"]);
}

#[test]
fn in_a_browser_the_dashboard_works_by_keyboard_in_both_themes_and_on_a_phone() {
    let site = small_site();
    let workspace = shallow_job(&site);
    let dashboard = Dashboard::after_run(&workspace);

    dashboard.run_in_browser(&workspace, "basics.dashboard_works_by_keyboard_in_both_themes_and_on_a_phone", &site);
}

#[test]
fn in_a_browser_stored_runs_show_their_records_changes_and_plugins() {
    let shop = Shop::new();
    let workspace = shop.workspace(json!({ "key": "sku" }), json!({ "crawl": { "archive": true } }));
    for price in [10, 8] {
        let records = json!([
            { "sku": "kettle", "price": price },
            { "sku": "b", "price": 1, "note": "<img src=/x onerror=alert(1)>" },
        ]);
        shop.put("/", &[], records);
        workspace.run();
    }
    let dashboard = Dashboard::start(&workspace, "ui job.toml 0");

    dashboard.run_in_browser(&workspace, "basics.records_and_plugins_can_be_explored", &shop.site);
}

#[test]
fn health_status_metrics_and_logs_are_machine_readable() {
    let site = small_site();
    let workspace = shallow_job(&site);
    let mut dashboard = Dashboard::start(&workspace, "run job.toml --ui 0 --log-format json");
    dashboard.wait_until_finished(1);

    assert_eq!(dashboard.get_json("/health"), json!({ "status": "ok" }));
    assert_eq!(
        dashboard.get_json("/status"),
        json_lines(&workspace.run_command("status job.toml --json", 0).stdout)[0]
    );
    assert_contains_all(
        &dashboard.get_text("/metrics"),
        &[
            "# TYPE engine_records_total counter\nengine_records_total{crawl=\"job\"} 3\n",
            "engine_pages_failed_total{crawl=\"job\",cause=\"http 404\"} 1\n",
        ],
    );
    // The token is printed to the terminal, but it is not in the log that the dashboard serves.
    assert!(!dashboard.get_text("/api/log?kinds=message").contains(&dashboard.token));

    dashboard.engine.signal(Signal::TERM);
    let log = json_lines(&dashboard.engine.expect(143).stderr);
    let has_start_line = log.iter().any(|line| line["level"] == "info" && line["message"] == "Starting run 1 of job.");
    assert!(has_start_line, "{log:?}");
}

#[test]
fn a_failing_run_looks_failing_in_the_metrics_and_in_the_browser() {
    let shop = Shop::new();
    let workspace = shop.workspace(json!({}), json!({ "check": [{ "required": ["<b>price"] }] }));
    shop.put("/", &[], json!([{ "<b>price": 1 }]));
    workspace.run();
    shop.put("/", &[], json!([{ "<b>price": null }]));
    workspace.run_command("run job.toml", 3);
    let dashboard = Dashboard::start(&workspace, "ui job.toml 0");

    assert_eq!(dashboard.get_json("/status")["health"], "failing");
    assert_contains_all(
        &dashboard.get_text("/metrics"),
        &[
            "engine_health{crawl=\"job\",health=\"ok\"} 0\n",
            "engine_health{crawl=\"job\",health=\"failing\"} 1\n",
            "engine_problems{crawl=\"job\",cause=\"check\"} 1\n",
        ],
    );
    dashboard.run_in_browser(&workspace, "basics.problems_of_a_failing_run_are_shown", &shop.site);
}

#[test]
fn unauthorized_and_invalid_requests_are_refused() {
    let site = small_site();
    let workspace = shallow_job(&site);
    let dashboard = Dashboard::after_run(&workspace);
    let authorized = dashboard.authorized_headers();
    let cross_origin = format!("{authorized}\r\nOrigin: http://other.example");
    let cases = [
        // Reading needs no token, but the host is checked to prevent DNS rebinding.
        ("GET /status", "Host: localhost", "", 200),
        ("GET /status", "Host: rebound.example", "", 403),
        // A command needs the token, the dashboard's origin and the method POST.
        ("POST /api/stop", "Host: localhost", "", 401),
        ("POST /api/stop", &cross_origin, "", 403),
        ("GET /api/stop", &authorized, "", 404),
        // These requests are authorised but invalid.
        ("GET /api/overview?run=9", &authorized, "", 404),
        ("POST /api/crawl", &authorized, r#"{"url": "file:///etc/passwd"}"#, 400),
        ("POST /api/crawl", &authorized, r#"{"url": "http://demo.localhost/", "depth": 11}"#, 400),
        ("POST /api/rate", &authorized, r#"{"host": "a", "rate": -1}"#, 400),
    ];

    for (route, headers, body, status) in cases {
        assert_eq!(dashboard.send(route, headers, body).status, status, "{route} {headers} {body}");
    }

    let front_page = dashboard.send("GET /", "Host: localhost", "").body;
    assert!(!front_page.contains(&dashboard.token));

    // Another job cannot take the dashboard's port.
    let arguments = format!("run job.toml --set name=other --ui {}", dashboard.address);
    assert_contains_all(&workspace.run_command(&arguments, 1).stderr, &["cannot listen on"]);
}

#[test]
fn a_paused_crawl_starts_no_request_and_a_stalled_client_blocks_nothing() {
    let gate = Gate::default();
    let site_gate = gate.clone();
    let site = Site::new(move |request| {
        if request.path == "/" {
            site_gate.wait();
        }
        numbered_tree(request, 200)
    });
    let workspace = Workspace::new(&site.url("/"), json!({}));
    let mut dashboard = Dashboard::start_run(&workspace);
    // This client sends half a request and stays connected for the rest of the test.
    let mut stalled_client = TcpStream::connect(&dashboard.address).unwrap();
    stalled_client.write_all(b"GET /api/graph HTTP/1.1\r\nHost: loc").unwrap();

    // The pause comes while the seed is in flight, so its links are queued but not fetched.
    wait_until("the seed is requested", || gate.arrivals() == 1);
    dashboard.post_command("pause", json!({}));
    gate.open();
    wait_until("its links are queued", || dashboard.get_json("/api/overview")["hosts"][0]["live"]["queued"] == 5);
    assert_eq!(site.fetched(), ["/"]);

    dashboard.post_command("resume", json!({}));
    dashboard.wait_until_finished(1);
    assert_eq!(workspace.titles().len(), 200);
}

#[test]
fn a_page_requested_by_hand_ignores_the_limits_and_is_not_reported_as_removed_by_the_next_run() {
    let site = small_site();
    // The limit ends the crawl before `/a`.
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "max_pages": 3 } }));
    let mut dashboard = Dashboard::after_run(&workspace);

    dashboard.post_command("crawl", json!({ "url": site.url("/a") }));
    dashboard.wait_until_finished(2);

    assert_eq!(site.fetched(), ["/", "/a", "/gone", "/markup"]);
    assert_eq!(workspace.titles().len(), 3);
    assert_eq!(workspace.status("run state"), json!([1, "finished"]));

    // The engine has to end before the job can run again.
    drop(dashboard);
    workspace.run();
    assert_eq!(workspace.run_command("changes job.toml", 0).stdout, "");
}

#[test]
fn the_config_can_turn_off_the_links_and_the_archive_that_the_dashboard_shows() {
    let site = small_site();
    let crawl = json!({ "max_depth": 1, "archive": false, "keep_links": false });
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": crawl }));
    let dashboard = Dashboard::after_run(&workspace);

    let graph = dashboard.get_json("/api/graph");
    assert_eq!(graph["nodes"].as_array().unwrap().len(), 4);
    assert_eq!(graph["links"], json!([]));

    let page = dashboard.get_json(&format!("/api/page?url={}", site.url("/a")));
    assert_eq!(page["entry"]["status"], 200);
    assert_eq!(page["source"], Value::Null);
}

#[test]
fn a_graph_that_is_too_large_is_collapsed_with_a_notice() {
    // The links are spread over three folders, with 16,667 in each.
    let paths: Vec<String> = (0..50_001).map(|number| format!("/part{}/{number}", number % 3)).collect();
    let links: Vec<&str> = paths.iter().map(String::as_str).collect();
    let site = Site::from_pages(&[("/", &links)]);
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "max_pages": 1 } }));
    let mut dashboard = Dashboard::after_run(&workspace);

    let collapsed = dashboard.get_json("/api/graph");
    assert_contains_all(collapsed["notice"].as_str().unwrap(), &["50,002 URLs", "folded by path"]);
    assert_eq!(collapsed["nodes"][1], json!([1, site.url("/part0/"), 0, 1, "queued", 16_667, 0]));

    // A single failure among thousands of pages shows.
    dashboard.post_command("crawl", json!({ "url": site.url("/part0/0") }));
    dashboard.wait_until_finished(2);
    assert_eq!(
        dashboard.get_json("/api/graph")["nodes"][1],
        json!([1, site.url("/part0/"), 0, 1, "failed", 16_667, 1])
    );

    // One folder alone is small enough to show in full.
    let filtered = dashboard.get_json("/api/graph?q=/part1/");
    assert_eq!(filtered["nodes"].as_array().unwrap().len(), 16_667);
}
