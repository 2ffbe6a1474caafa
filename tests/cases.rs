//! Runs the crawls that are written as data in `cases/*.toml`. `docs/contributing.md` describes the format.
//!
//! Each file is one test, which runs all of its cases even if some fail.

use std::collections::BTreeMap;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use serde::Deserialize;
use serde_json::Value;

use crate::harness::{ReceivedRequest, Reply, Site, Workspace, assert_contains_all, html, plugin_fields};

/// A server's routes by path. The path `*` matches every other path except robots.txt.
type Routes = BTreeMap<String, Route>;

/// One crawl: its config, what two servers answer, and what is expected.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    /// The URL to start at, or `""` for none. The default is the front page of `site`.
    seed: Option<String>,
    /// Overrides of the default config.
    config: Value,
    /// The routes of the first server.
    site: Routes,
    /// The routes of the second server, which is another host.
    other: Routes,

    /// The expected exit code.
    exit: i32,
    /// The paths that `site` should be asked for, in any order and without robots.txt.
    fetched: Option<Vec<String>>,
    /// The same for `other`.
    other_fetched: Option<Vec<String>>,
    /// The expected titles of the records, in any order.
    titles: Option<Vec<String>>,
    /// The expected records, in order and without the engine's fields.
    records: Option<Vec<Value>>,
    /// The only fields of the records to compare. If it is empty, all are compared.
    fields: Vec<String>,
    /// For each path on `site`, the expected values of some fields of its entry in the page log.
    log: BTreeMap<String, BTreeMap<String, Value>>,
    /// Texts that stderr should contain.
    stderr: Vec<String>,
}

impl Case {
    fn has_expectation(&self) -> bool {
        self.fetched.is_some() || self.titles.is_some() || self.records.is_some() || !self.log.is_empty()
    }
}

/// What a server answers at one path.
#[derive(Deserialize)]
#[serde(untagged)]
enum Route {
    /// A page with this markup and its path as its title. For robots.txt it is the file's text.
    Markup(String),
    /// A route for each successive request. The last one repeats.
    Sequence(Vec<Route>),
    /// A response that is given in full.
    Response(Response),
}

impl Route {
    fn reply(&self, request: &ReceivedRequest) -> Reply {
        match self {
            Self::Markup(text) if request.path == "/robots.txt" => Reply::new(200, "text/plain", text.as_str()),
            Self::Markup(markup) => Reply::from(html(&request.path, &[]) + markup),
            Self::Sequence(routes) => {
                let index = request.earlier_requests.min(routes.len() - 1);
                routes[index].reply(request)
            }
            Self::Response(response) => response.to_reply(),
        }
    }
}

/// A route that is written as a table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Response {
    /// The status code. The default is 302 for a redirect, and otherwise 200.
    status: Option<u16>,
    /// The value of the `Location` header.
    redirect: Option<String>,
    /// The value of the `Content-Type` header, or `""` for none. The default is `text/html`.
    #[serde(rename = "type")]
    content_type: Option<String>,
    /// Further headers, as names and values.
    headers: Vec<(String, String)>,
    body: String,
    /// The encoding of the body and the header values, by default UTF-8. No header declares it.
    charset: Option<String>,
    /// The content codings to apply to the body, in order. No header declares them.
    compress: Vec<String>,
    /// If set, the server hangs up after this many bytes of the body.
    cut: Option<usize>,
}

impl Response {
    fn to_reply(&self) -> Reply {
        let mut body = self.encode(&self.body);
        for coding in &self.compress {
            body = compress(coding, &body);
        }

        let default_status = if self.redirect.is_some() { 302 } else { 200 };
        let status = self.status.unwrap_or(default_status);
        let content_type = self.content_type.as_deref().unwrap_or("text/html");
        let mut reply = Reply::new(status, content_type, body);
        reply.cut = self.cut;

        if let Some(location) = &self.redirect {
            reply = reply.header("Location", self.encode(location));
        }
        for (name, value) in &self.headers {
            reply = reply.header(name, self.encode(value));
        }
        reply
    }

    /// Encodes `text` in the response's charset.
    fn encode(&self, text: &str) -> Vec<u8> {
        let label = self.charset.as_deref().unwrap_or("utf-8");
        // encoding_rs has no encoder for UTF-16.
        if label == "utf-16le" {
            return text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        }

        let encoding = encoding_rs::Encoding::for_label(label.as_bytes()).unwrap();
        let (bytes, _, _) = encoding.encode(text);
        bytes.into_owned()
    }
}

/// Compresses `body`. The coding `deflate` is a raw stream, and `zlib` is one with its wrapper.
fn compress(coding: &str, body: &[u8]) -> Vec<u8> {
    const BROTLI_BUFFER_BYTES: usize = 4096;
    const BROTLI_QUALITY: u32 = 4;
    const BROTLI_WINDOW_BITS: u32 = 22;
    const ZSTD_LEVEL: i32 = 1;

    let mut encoder: Box<dyn Read> = match coding {
        "gzip" => Box::new(GzEncoder::new(body, Compression::fast())),
        "zlib" => Box::new(ZlibEncoder::new(body, Compression::fast())),
        "deflate" => Box::new(DeflateEncoder::new(body, Compression::fast())),
        "br" => Box::new(brotli::CompressorReader::new(body, BROTLI_BUFFER_BYTES, BROTLI_QUALITY, BROTLI_WINDOW_BITS)),
        "zstd" => Box::new(zstd::stream::read::Encoder::new(body, ZSTD_LEVEL).unwrap()),
        unknown => panic!("unknown coding {unknown}"),
    };
    let mut compressed = Vec::new();
    encoder.read_to_end(&mut compressed).unwrap();
    compressed
}

/// Answers a request from `routes`, or with a 404 if none matches.
fn answer(routes: &Routes, request: &ReceivedRequest) -> Reply {
    if let Some(route) = routes.get(&request.path) {
        return route.reply(request);
    }
    match routes.get("*") {
        Some(fallback) if request.path != "/robots.txt" => fallback.reply(request),
        _ => Reply::status(404),
    }
}

/// Replaces `{NAME}`, `{NAME.host}` and `{NAME.port}` in `text` with the URL, host and port of `site`.
fn fill_placeholders(text: &str, name: &str, site: &Site) -> String {
    text.replace(&format!("{{{name}}}"), &site.url(""))
        .replace(&format!("{{{name}.host}}"), &site.host)
        .replace(&format!("{{{name}.port}}"), &site.port.to_string())
}

/// Runs one case, given as it is written in its file. Panics if an expectation is not met.
fn run_case(template: &Value) {
    // The case contains the servers' URLs, and the servers answer from the case. So they start first and get it later.
    let shared_case = Arc::new(OnceLock::<Case>::new());
    let site_case = Arc::clone(&shared_case);
    let site = Site::new(move |request| answer(&site_case.wait().site, request));
    let other_case = Arc::clone(&shared_case);
    let other = Site::new(move |request| answer(&other_case.wait().other, request));

    let text = fill_placeholders(&template.to_string(), "site", &site);
    let text = fill_placeholders(&text, "other", &other);
    let case = shared_case.get_or_init(|| serde_json::from_str(&text).unwrap());
    assert!(case.has_expectation(), "the case expects nothing");

    let seed = case.seed.clone().unwrap_or_else(|| site.url("/"));
    let workspace = Workspace::new(&seed, case.config.clone());
    let stderr = workspace.run_command("run job.toml", case.exit).stderr;

    assert_same_items(&site.fetched(), case.fetched.as_deref(), &stderr);
    assert_same_items(&other.fetched(), case.other_fetched.as_deref(), &stderr);
    assert_same_items(&workspace.titles(), case.titles.as_deref(), &stderr);
    if let Some(expected) = &case.records {
        assert_records(&workspace, expected, &case.fields);
    }
    for (path, expected_fields) in &case.log {
        assert_log_entry(&workspace.page(&site.url(path)), expected_fields);
    }
    for expected in &case.stderr {
        assert_contains_all(&stderr, &[expected]);
    }
}

/// Asserts that `sorted_actual` has the items of `expected`, if that is given. A failure shows the engine's `stderr`.
#[track_caller]
fn assert_same_items(sorted_actual: &[String], expected: Option<&[String]>, stderr: &str) {
    let Some(expected) = expected else { return };
    let mut sorted_expected = expected.to_vec();
    sorted_expected.sort();
    assert_eq!(sorted_actual, sorted_expected, "{stderr}");
}

/// Asserts that the crawl gave the `expected` records. If `fields` is not empty, only those are compared.
fn assert_records(workspace: &Workspace, expected: &[Value], fields: &[String]) {
    let mut actual = Vec::new();
    for record in workspace.records() {
        let record = plugin_fields(&record);
        if fields.is_empty() {
            actual.push(record);
        } else {
            let chosen_fields: Value = fields.iter().map(|name| (name.clone(), record[name].clone())).collect();
            actual.push(chosen_fields);
        }
    }

    // The records are compared as text, so that the order of their fields counts.
    let actual_text = Value::from(actual).to_string();
    // TOML has no null, so the string "null" stands for it.
    let expected_text = Value::from(expected).to_string().replace("\"null\"", "null");
    assert_eq!(actual_text, expected_text);
}

/// Asserts that an entry of the page log has these values. The string "null" stands for null.
fn assert_log_entry(entry: &Value, expected_fields: &BTreeMap<String, Value>) {
    for (field, value) in expected_fields {
        let expected = if value == "null" { &Value::Null } else { value };
        assert_eq!(&entry[field], expected, "{field} of {entry}");
    }
}

/// Runs every case in the text of a file, and then fails with the names of those that failed.
fn run_file(text: &str) {
    let cases: BTreeMap<String, Value> = toml::from_str(text).unwrap();

    let mut failed = Vec::new();
    for (name, case) in &cases {
        let outcome = catch_unwind(AssertUnwindSafe(|| run_case(case)));
        if outcome.is_err() {
            failed.push(name);
        }
    }
    assert!(failed.is_empty(), "failed: {failed:#?}");
}

/// Defines a test for each name, which runs `cases/NAME.toml`.
macro_rules! test_case_files {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            run_file(include_str!(concat!("cases/", stringify!($name), ".toml")));
        }
    )*};
}

test_case_files!(article bodies content documents json links list product redirects retries robots scope select sitemaps xml);
