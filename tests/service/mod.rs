//! `engine serve`, through its routes. This file has what its tests share.

mod api;
mod configs;
mod isolation;
mod routes;
mod schedules;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Process, Reply, Site, Workspace, json_lines, numbered_tree, wait_until};

/// A cron expression that does not come round during a test.
const ON_LEAP_DAYS: &str = "0 3 29 2 *";

/// An engine that is serving the configs of a workspace. Dropping it kills the engine.
struct Server {
    engine: Process,
    address: String,
    /// The header lines that each request has.
    headers: String,
}

/// A response from the server.
struct Response {
    status: u16,
    /// The status line and the headers, in lower case.
    head: String,
    body: String,
}

impl Server {
    fn start(workspace: &Workspace) -> Self {
        Self::start_with_setup(workspace, "", "serve --listen 0")
    }

    fn start_with_setup(workspace: &Workspace, setup: &str, arguments: &str) -> Self {
        let mut engine = workspace.start_with_setup(setup, arguments);
        engine.wait_for_stderr(" at http://", 1);
        let mut address = None;
        wait_until("the URL is whole", || {
            let stderr = engine.stderr();
            address =
                stderr.split(" at http://").nth(1).unwrap().split_once('/').map(|(address, _)| address.to_owned());
            address.is_some()
        });
        Self { engine, address: address.unwrap(), headers: "Host: localhost".to_owned() }
    }

    /// Sends a request. `route` is a method and a path. In HTTP/1.0, the body of a response comes as it is.
    fn send(&self, route: &str, body: &str) -> Response {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(stream, "{route} HTTP/1.0\r\n{}\r\nContent-Length: {}\r\n\r\n", self.headers, body.len()).unwrap();
        stream.write_all(body.as_bytes()).unwrap();

        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        Response { status, head: head.to_lowercase(), body: body.to_owned() }
    }

    #[track_caller]
    fn get(&self, path: &str) -> String {
        let response = self.send(&format!("GET {path}"), "");
        assert_eq!(response.status, 200, "{path}: {}", response.body);
        response.body
    }

    fn crawls(&self) -> Vec<Value> {
        serde_json::from_str(&self.get("/api/crawls")).unwrap()
    }

    fn names(&self) -> Vec<String> {
        self.crawls().iter().map(|crawl| crawl["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Returns a crawl's entry in the list, or null if it has none.
    fn crawl(&self, name: &str) -> Value {
        self.crawls().into_iter().find(|crawl| crawl["name"] == name).unwrap_or_default()
    }

    /// Waits until a crawl's entry has these values, and returns it.
    #[track_caller]
    fn wait_for(&self, name: &str, wanted: Value) -> Value {
        let mut crawl = Value::Null;
        wait_until(&format!("{name} has {wanted}"), || {
            // Reading every crawl's state a thousand times a second would slow the crawls.
            std::thread::sleep(Duration::from_millis(20));
            crawl = self.crawl(name);
            wanted.as_object().unwrap().iter().all(|(key, value)| crawl[key] == *value)
        });
        crawl
    }

    #[track_caller]
    fn wait_until_finished(&self, name: &str, run: u32) -> Value {
        self.wait_for(name, json!({ "state": "finished", "run": run }))
    }

    /// Asks for a run, and returns the status of the answer.
    fn request_run(&self, name: &str) -> u16 {
        self.send(&format!("POST /api/crawls/{name}/runs"), "").status
    }

    /// Returns the sorted titles of a crawl's latest records.
    fn titles(&self, name: &str) -> Vec<String> {
        let records = json_lines(&self.get(&format!("/api/crawls/{name}/records")));
        let mut titles: Vec<String> =
            records.iter().map(|record| record["title"].as_str().unwrap().to_owned()).collect();
        titles.sort();
        titles
    }
}

/// Writes `NAME.toml` for a crawl of `site` that writes `NAME.jsonl`. The file appears whole.
fn add_crawl(workspace: &Workspace, name: &str, site: &Site, mut overrides: Value) {
    if overrides.get("output").is_none() {
        overrides["output"] = json!([{ "path": format!("{name}.jsonl") }]);
    }
    workspace.configure_file("draft", &site.url("/"), overrides);
    std::fs::rename(workspace.path("draft"), workspace.path(&format!("{name}.toml"))).unwrap();
}

fn site_with_pages(count: usize) -> Site {
    Site::new(move |request| numbered_tree(request, count))
}

/// A webhook that takes every message.
struct Hook(Site);

impl Hook {
    fn new() -> Self {
        Self(Site::new(|_| Reply::status(200)))
    }

    fn tables(&self) -> Value {
        json!([{ "webhook": self.0.url("/"), "on": "checks" }])
    }

    /// Returns the events that have arrived. A message that is sent again after a kill counts once.
    fn events(&self) -> Vec<Value> {
        let mut requests = self.0.requests();
        requests.dedup_by_key(|request| request.header("idempotency-key").unwrap().to_owned());
        let messages = requests.into_iter().map(|request| serde_json::from_str::<Value>(&request.body).unwrap());
        messages.flat_map(|message| message["events"].as_array().unwrap().clone()).collect()
    }

    #[track_caller]
    fn wait_for(&self, names: &[&str]) {
        wait_until(&format!("the webhook has {names:?}"), || self.events().len() >= names.len());
        assert_eq!(self.events().iter().map(|event| event["event"].as_str().unwrap()).collect::<Vec<_>>(), names);
    }
}
