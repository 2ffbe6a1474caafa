//! Crawls written as data, in `cases/*.toml`. `docs/contributing.md` describes the format.

use std::collections::BTreeMap;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use serde::Deserialize;
use serde_json::Value;

use crate::harness::{Hit, Reply, Site, Trial, assert_has, html};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    seed: Option<String>,
    config: Value,
    site: BTreeMap<String, Route>,
    other: BTreeMap<String, Route>,
    // What is expected.
    exit: i32,
    fetched: Option<Vec<String>>,
    other_fetched: Option<Vec<String>>,
    titles: Option<Vec<String>>,
    records: Option<Vec<Value>>,
    fields: Vec<String>,
    log: BTreeMap<String, BTreeMap<String, Value>>,
    stderr: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
enum Route {
    Markup(String),
    Turns(Vec<Route>),
    Response(Response),
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Response {
    status: Option<u16>,
    redirect: Option<String>,
    r#type: Option<String>,
    headers: Vec<(String, String)>,
    body: String,
    charset: Option<String>,
    compress: Vec<String>,
    cut: Option<usize>,
}

fn answer(routes: &BTreeMap<String, Route>, hit: &Hit) -> Reply {
    let fallback = routes.get("*").filter(|_| hit.path != "/robots.txt");
    routes.get(&hit.path).or(fallback).map_or_else(|| Reply::status(404), |route| reply(route, hit))
}

fn reply(route: &Route, hit: &Hit) -> Reply {
    let response = match route {
        Route::Markup(text) if hit.path == "/robots.txt" => return Reply::new(200, "text/plain", text.as_str()),
        Route::Markup(markup) => return (html(&hit.path, &[]) + markup).into(),
        Route::Turns(turns) => return reply(&turns[hit.turn.min(turns.len() - 1)], hit),
        Route::Response(response) => response,
    };
    let encode = |text: &str| match response.charset.as_deref().unwrap_or("utf-8") {
        "utf-16le" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        label => encoding_rs::Encoding::for_label(label.as_bytes()).unwrap().encode(text).0.into_owned(),
    };
    let body = response.compress.iter().fold(encode(&response.body), |body, coding| compress(coding, &body));
    let status = response.status.unwrap_or(if response.redirect.is_some() { 302 } else { 200 });
    let mut reply =
        Reply { cut: response.cut, ..Reply::new(status, response.r#type.as_deref().unwrap_or("text/html"), body) };
    reply.headers.extend(response.redirect.iter().map(|to| ("Location".to_owned(), encode(to))));
    reply.headers.extend(response.headers.iter().map(|(name, value)| (name.clone(), encode(value))));
    reply
}

fn compress(coding: &str, body: &[u8]) -> Vec<u8> {
    let mut reader: Box<dyn Read> = match coding {
        "gzip" => Box::new(GzEncoder::new(body, Compression::fast())),
        "zlib" => Box::new(ZlibEncoder::new(body, Compression::fast())),
        "deflate" => Box::new(DeflateEncoder::new(body, Compression::fast())),
        "br" => Box::new(brotli::CompressorReader::new(body, 4096, 4, 22)),
        "zstd" => Box::new(zstd::stream::read::Encoder::new(body, 1).unwrap()),
        other => panic!("unknown coding {other}"),
    };
    let mut compressed = Vec::new();
    reader.read_to_end(&mut compressed).unwrap();
    compressed
}

fn run_case(written: &Value) {
    let shared = Arc::new(OnceLock::<Case>::new());
    let serve = |routes: fn(&Case) -> &BTreeMap<String, Route>| {
        let case = Arc::clone(&shared);
        Site::new(move |hit| answer(routes(case.wait()), hit))
    };
    let (site, other) = (serve(|case| &case.site), serve(|case| &case.other));
    let mut text = written.to_string();
    for (name, site) in [("site", &site), ("other", &other)] {
        text = text.replace(&format!("{{{name}}}"), &site.url("")).replace(&format!("{{{name}.host}}"), &site.host);
        text = text.replace(&format!("{{{name}.port}}"), &site.port.to_string());
    }
    let case = shared.get_or_init(|| serde_json::from_str(&text).unwrap());
    let expects = [case.fetched.is_some(), case.titles.is_some(), case.records.is_some(), !case.log.is_empty()];
    assert!(expects.contains(&true), "the case expects nothing");

    let trial = Trial::new(&case.seed.clone().unwrap_or_else(|| site.url("/")), case.config.clone());
    let finished = trial.engine("run job.toml", case.exit);
    for (found, wanted) in
        [(site.fetched(), &case.fetched), (other.fetched(), &case.other_fetched), (trial.titles(), &case.titles)]
    {
        let mut wanted = wanted.clone().unwrap_or_else(|| found.clone());
        wanted.sort();
        assert_eq!(found, wanted, "{}", finished.stderr);
    }
    if let Some(wanted) = &case.records {
        let mut records = trial.records();
        records.iter_mut().for_each(|record| record.as_object_mut().unwrap().retain(|name, _| !name.starts_with('_')));
        // A case may leave out fields that it is not about.
        for record in records.iter_mut().filter(|_| !case.fields.is_empty()) {
            *record = case.fields.iter().map(|name| (name.clone(), record[name].clone())).collect();
        }
        // As text, so that the order of the fields counts.
        assert_eq!(
            Value::from(records).to_string(),
            Value::from(wanted.clone()).to_string().replace("\"null\"", "null")
        );
    }
    for (path, wanted) in &case.log {
        let entry = trial.page(&site.url(path));
        for (field, value) in wanted {
            assert_eq!(&entry[field], if value == "null" { &Value::Null } else { value }, "{field} of {entry}");
        }
    }
    assert_has(&finished.stderr, &case.stderr.iter().map(String::as_str).collect::<Vec<_>>());
}

fn run_file(text: &str) {
    let cases: BTreeMap<String, Value> = toml::from_str(text).unwrap();
    let fails = |case| catch_unwind(AssertUnwindSafe(|| run_case(case))).is_err();
    let failed: Vec<_> = cases.iter().filter(|(_, case)| fails(case)).map(|(name, _)| name).collect();
    assert!(failed.is_empty(), "failed: {failed:#?}");
}

macro_rules! files {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            run_file(include_str!(concat!("cases/", stringify!($name), ".toml")));
        }
    )*};
}

files!(article bodies documents json links product redirects retries robots scope select sitemaps);
