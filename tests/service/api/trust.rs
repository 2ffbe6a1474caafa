//! A caller is not the operator, and is not another caller.

use serde_json::json;

use super::{OPEN, article, site_with, start_server};
use crate::harness::{Reply, Site, Workspace, assert_contains_all};

#[test]
fn a_private_host_is_refused_even_if_the_operator_has_named_it() {
    let site = site_with(&[]);
    let url = url::Url::parse(&site.url("/")).unwrap();
    let host = url.host_str().unwrap();
    let workspace = Workspace::empty();
    let proxy = format!("--set site.\"other.example\".http.proxies=http://{host}:{}", url.port().unwrap());
    for flags in [String::new(), format!("--set site.\"{host}\".rate.per_host=5"), proxy] {
        let server = start_server(&workspace, &flags);

        for url in [site.url("/"), site.url("/").replace(host, "127.0.0.1")] {
            for route in ["scrape", "map", "crawl"] {
                assert_contains_all(&server.refusal(route, json!({ "url": url }), 403), &["private"]);
            }
            let batch = server.start_job("batch/scrape", json!({ "urls": [url] }));
            assert_eq!(server.ended_job(&batch)["data"], json!([]));
        }
    }
    assert_eq!(site.site.request_count(), 0);
}

#[test]
fn no_call_gets_the_operators_headers_or_environment_or_another_calls_session() {
    let other_site = site_with(&[]);
    let target = other_site.url("/");
    let site = Site::new(move |request| match request.path.as_str() {
        "/robots.txt" => Reply::status(404),
        "/away" => Reply::redirect(&target),
        _ => Reply::from(article("Home", &[])).header("Set-Cookie", "session=first"),
    });
    let host = url::Url::parse(&site.url("/")).unwrap().host_str().unwrap().to_owned();
    let workspace = Workspace::empty();
    let secrets = format!("--set http.headers.X-Operator=all --set site.\"{host}\".http.headers.X-Operator=one");
    let server = start_server(&workspace, &format!("{OPEN} {secrets}"));

    server.scrape(json!({ "url": site.url("/away"), "headers": { "X-Caller": "${HOME}" } }));
    server.scrape(json!({ "url": site.url("/first") }));
    server.scrape(json!({ "url": site.url("/${HOME}") }));
    server.ended_job(&server.start_job("batch/scrape", json!({ "urls": [site.url("/${PATH}")] })));

    assert_eq!(site.fetched(), ["/$%7BHOME%7D", "/$%7BPATH%7D", "/away", "/first"]);
    let requests = site.requests().into_iter().chain(other_site.site.requests());
    for request in requests.filter(|request| request.path != "/robots.txt") {
        let sent = ["x-operator", "x-caller", "cookie"].map(|name| request.header(name));
        assert_eq!(sent, [None, (request.path == "/away").then_some("${HOME}"), None], "{}", request.path);
    }
    server.refusal("scrape", json!({ "url": "file:///etc/passwd" }), 400);
}
