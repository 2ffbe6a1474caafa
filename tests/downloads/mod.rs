//! Tests of `[[download]]`: which files are saved, and that each is whole whatever happens on the way.

mod s3;

use std::fs;
use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::{
    EditedSite, Gate, ReceivedRequest, Reply, Workspace, assert_contains_all, html, json_lines, select, wait_until,
};

/// Returns `overrides` with a table that saves every PDF to `files`.
fn pdfs(mut overrides: Value) -> Value {
    overrides["download"] = json!([{ "match": r"\.pdf$", "to": "files" }]);
    overrides
}

/// Returns bytes in which every position can be told from its neighbours.
fn contents(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Answers as a file server does, with conditional requests and ranges.
fn file_reply(request: &ReceivedRequest, bytes: &[u8]) -> Reply {
    let etag = format!("\"{:x}\"", crc32fast::hash(bytes));
    if request.header("if-none-match") == Some(&etag) {
        return Reply::status(304);
    }
    let range = request.header("range").filter(|_| request.header("if-range") == Some(&etag));
    let Some(range) = range else { return Reply::new(200, "application/pdf", bytes).header("ETag", etag) };
    let start: usize = range.trim_start_matches("bytes=").trim_end_matches('-').parse().unwrap();
    let content_range = format!("bytes {start}-{}/{}", bytes.len() - 1, bytes.len());
    Reply::new(206, "application/pdf", &bytes[start..]).header("ETag", etag).header("Content-Range", content_range)
}

fn serve_file(site: &EditedSite, path: &str, bytes: impl Into<Vec<u8>>) {
    let bytes = bytes.into();
    site.serve(path, move |request| file_reply(request, &bytes));
}

fn file_records(workspace: &Workspace) -> Vec<Value> {
    let mut records = workspace.records();
    records.retain(|record| record["_kind"] == "file");
    records.sort_by_key(|record| record["url"].to_string());
    records
}

/// Returns the contents of the files that the records name, by URL, and asserts that the records describe them.
#[track_caller]
fn saved_files(workspace: &Workspace) -> Vec<Vec<u8>> {
    let read = |record: &Value| {
        let bytes = fs::read(workspace.path(record["path"].as_str().unwrap())).unwrap();
        assert_eq!(record["bytes"], bytes.len());
        assert_eq!(record["sha256"], format!("{:x}", Sha256::digest(&bytes)));
        bytes
    };
    file_records(workspace).iter().map(read).collect()
}

fn files_in(workspace: &Workspace, folder: &str) -> usize {
    workspace.shell(&format!("mkdir -p {folder}; find {folder} -type f")).lines().count()
}

#[test]
fn links_images_seeds_and_redirects_that_match_are_saved_once_whatever_limits_pages() {
    let site = EditedSite::new();
    let cdn = EditedSite::new();
    let links =
        ["/1.pdf", "/1.pdf#page=2", "/get", "/signed.pdf", "/secret.pdf", "/excluded.pdf", &cdn.url("/other.pdf")];
    let page = html("/", &links) + "<embed src='/embedded.pdf'>";
    site.serve("/", move |_| page.clone().into());
    site.serve("/robots.txt", |_| Reply::new(200, "text/plain", "User-agent: *\nDisallow: /secret"));
    site.serve("/get", |_| Reply::redirect("/target.pdf"));
    let signed_url = cdn.url("/blob?signature=1");
    site.serve("/signed.pdf", move |_| Reply::redirect(&signed_url));
    serve_file(&cdn, "/blob?signature=1", "signed");
    for name in ["1", "embedded", "secret", "seed", "target"] {
        serve_file(&site, &format!("/{name}.pdf"), name);
    }
    let seeds = [site.url("/"), site.url("/seed.pdf")];
    let crawl = json!({ "seeds": seeds, "max_pages": 3, "include": ["/get"], "exclude": ["excluded"] });
    let workspace = Workspace::new("", pdfs(json!({ "crawl": crawl, "http": { "allow_private": true } })));

    workspace.run();

    assert_eq!(saved_files(&workspace), ["1", "embedded", "target", "seed", "signed"].map(str::as_bytes));
    assert_eq!(file_records(&workspace)[4]["path"], format!("files/{}_{}/signed.pdf", site.site.host, site.site.port));
    assert_eq!(workspace.page(&site.url("/secret.pdf"))["error"], "robots");
    assert_eq!(cdn.take_fetched(), ["/blob?signature=1"]);
}

#[test]
fn the_files_in_fields_are_saved_from_any_host_that_the_address_guard_allows() {
    let site = EditedSite::new();
    let cdn = EditedSite::new();
    let page = format!("<img src='{}'><img src='/image?id=2'><img src=''>", cdn.url("/1.png"));
    site.serve("/", move |_| page.clone().into());
    site.serve("/image?id=2", |_| Reply::new(200, "image/jpeg", "two"));
    serve_file(&cdn, "/1.png", "one");
    let plugin = select(json!({ "images": { "css": "img", "attr": "src", "all": true } }));
    let overrides = json!({ "plugin": [plugin], "download": [{ "field": "images", "to": "../outside" }] });
    let workspace = Workspace::empty();
    fs::create_dir(workspace.path("inner")).unwrap();
    workspace.configure_file("inner/job.toml", &site.url("/"), overrides);
    let paths = |arguments: &str| {
        workspace.run_command(arguments, 0);
        let records = json_lines(&workspace.read("inner/out.jsonl"));
        records.iter().filter_map(|record| Some(record["path"].as_str()?.to_owned())).collect::<Vec<_>>()
    };

    let guarded_paths = paths("run inner/job.toml");
    assert!(matches!(&guarded_paths[..], [path] if path.starts_with("../outside/") && path.ends_with(".jpg")));
    assert_eq!(workspace.read(&format!("inner/{}", guarded_paths[0])), "two");
    assert_eq!(cdn.site.request_count(), 0);

    assert_eq!(paths("run inner/job.toml --set http.allow_private=true").len(), 2);
}

#[test]
fn a_broken_transfer_goes_on_from_where_it_stopped_even_after_a_kill() {
    let bytes = contents(1, 300_000);
    let site = EditedSite::new();
    let gate = Gate::default();
    site.page("/", "/", &["/big.pdf"]);
    let (served, served_gate) = (bytes.clone(), gate.clone());
    site.serve("/big.pdf", move |request| {
        if request.earlier_requests == 2 {
            served_gate.wait();
        }
        Reply { cut: (request.earlier_requests < 2).then_some(100_000), ..file_reply(request, &served) }
    });
    let workspace = Workspace::new(&site.url("/"), pdfs(json!({ "http": { "max_body": "10KB" } })));

    let mut engine = workspace.start();
    wait_until("the third attempt arrives", || gate.arrivals() == 1);
    engine.kill();
    assert_eq!(files_in(&workspace, "files"), 0);
    workspace.run();

    assert_eq!(saved_files(&workspace), [bytes]);
    assert_eq!(site.site.requests().last().unwrap().header("range"), Some("bytes=200000-"));
    assert_eq!(files_in(&workspace, ".engine/job/downloads"), 0);
}

#[test]
fn parts_of_two_versions_are_never_joined() {
    let site = EditedSite::new();
    site.page("/", "/", &["/1-changes.pdf", "/2-ignores-if-range.pdf", "/3-has-no-validator.pdf", "/4-shrinks.pdf"]);
    let first_reply = |request: &ReceivedRequest| Reply { cut: Some(500), ..file_reply(request, &contents(1, 1000)) };
    site.serve("/1-changes.pdf", move |request| match request.earlier_requests {
        0 => first_reply(request),
        _ => file_reply(request, &contents(2, 1000)),
    });
    site.serve("/2-ignores-if-range.pdf", move |request| match (request.earlier_requests, request.header("range")) {
        (0, _) => first_reply(request),
        (_, Some(_)) => Reply::new(206, "application/pdf", &contents(2, 1000)[500..])
            .header("ETag", "\"new\"")
            .header("Content-Range", "bytes 500-999/1000"),
        (_, None) => file_reply(request, &contents(2, 1000)),
    });
    site.serve("/3-has-no-validator.pdf", |request| {
        assert_eq!(request.header("range"), None);
        let seed = request.earlier_requests as u64 + 1;
        Reply { cut: (seed == 1).then_some(500), ..Reply::new(200, "application/pdf", contents(seed, 1000)) }
    });
    site.serve("/4-shrinks.pdf", move |request| match (request.earlier_requests, request.header("range")) {
        (0, _) => first_reply(request),
        (_, Some(_)) => Reply::status(416),
        (_, None) => file_reply(request, &contents(2, 1000)),
    });
    let workspace = Workspace::new(&site.url("/"), pdfs(json!({})));

    workspace.run();

    assert_eq!(saved_files(&workspace), vec![contents(2, 1000); 4]);
}

#[test]
fn a_later_run_fetches_only_the_files_that_have_changed_or_gone_and_keeps_the_users_own() {
    let site = EditedSite::new();
    let paths = ["/changed.pdf", "/edited.pdf", "/removed.pdf", "/same.pdf"];
    site.page("/", "/", &paths);
    for path in paths {
        serve_file(&site, path, path);
    }
    let workspace = Workspace::new(&site.url("/"), pdfs(json!({})));
    workspace.run();
    let saved_paths: Vec<String> =
        file_records(&workspace).iter().map(|it| it["path"].as_str().unwrap().into()).collect();

    serve_file(&site, "/changed.pdf", "new");
    workspace.write(&saved_paths[1], "my notes");
    fs::remove_file(workspace.path(&saved_paths[2])).unwrap();
    let request_count = site.site.request_count();
    assert_contains_all(&workspace.run().stderr, &["(1 file unchanged)"]);

    assert_eq!(saved_files(&workspace), ["new", "/edited.pdf", "/removed.pdf", "/same.pdf"].map(str::as_bytes));
    assert_eq!(workspace.read(&format!("{}.kept", saved_paths[1])), "my notes");
    assert_eq!(files_in(&workspace, "files"), 5);
    let requests = site.site.requests().split_off(request_count);
    assert_eq!(requests.iter().filter(|request| request.header("if-none-match").is_some()).count(), 2);
    assert_eq!(json_lines(&workspace.run_command("changes job.toml --json", 0).stdout).len(), 1);
}

#[test]
fn a_file_that_is_too_large_or_is_really_a_page_fails_and_leaves_nothing() {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&[7; 50_000]).unwrap();
    let gzip = encoder.finish().unwrap();
    let site = EditedSite::new();
    site.page("/", "/", &["/large.pdf", "/endless.pdf", "/bomb.pdf", "/page.pdf", "/mislabelled.pdf", "/archive.pdf"]);
    serve_file(&site, "/large.pdf", contents(1, 20_000));
    site.serve("/endless.pdf", |_| Reply {
        endless: true,
        ..Reply::new(200, "application/pdf", "more").header("ETag", "\"1\"")
    });
    site.page("/page.pdf", "Please log in", &[]);
    site.serve("/mislabelled.pdf", |_| Reply::new(200, "text/html", "%PDF-1.7"));
    let (bomb, archive) = (gzip.clone(), gzip.clone());
    site.serve("/bomb.pdf", move |_| {
        Reply::new(200, "application/pdf", bomb.clone()).header("Content-Encoding", "gzip")
    });
    site.serve("/archive.pdf", move |_| Reply::new(200, "application/gzip", archive.clone()));
    let download = json!([{ "match": "pdf", "to": "files", "max_size": "10KB" }]);
    let workspace = Workspace::new(&site.url("/"), json!({ "download": download, "check": [{ "required": "title" }] }));

    let stderr = workspace.run().stderr;

    assert_contains_all(&stderr, &["3  too_large", "`max_size`", "it is a web page"]);
    assert_eq!(workspace.titles(), ["/"]);
    assert_eq!(saved_files(&workspace), [gzip, b"%PDF-1.7".to_vec()]);
    assert_eq!([files_in(&workspace, "files"), files_in(&workspace, ".engine/job/downloads")], [2, 0]);
}

#[test]
fn a_known_page_still_leads_to_its_files_and_a_replay_keeps_their_records() {
    let site = EditedSite::new();
    site.page("/", "/", &["/a/1"]);
    site.page("/a/1", "/a/1", &["/a/once.pdf", "/always.pdf"]);
    serve_file(&site, "/a/once.pdf", "once");
    serve_file(&site, "/always.pdf", "always");
    let overrides =
        json!({ "crawl": { "archive": true, "max_depth": 1 }, "revisit": [{ "match": "/a/", "after": "never" }] });
    let workspace = Workspace::new(&site.url("/"), pdfs(overrides));
    workspace.run();
    site.take_fetched();

    workspace.run();
    assert_eq!(site.take_fetched(), ["/", "/always.pdf"]);
    assert_eq!(saved_files(&workspace), ["once", "always"].map(str::as_bytes));

    workspace.run_command("replay job.toml --run 1", 0);
    assert_eq!(saved_files(&workspace), ["once", "always"].map(str::as_bytes));
}

#[test]
fn a_login_page_in_place_of_a_file_renews_the_session() {
    const FORM: &str = "<form method=post action=/login><input name=user><input name=password type=password></form>";
    let site = EditedSite::new();
    site.page("/", "/", &["/private.pdf"]);
    site.serve("/login", |request| match &*request.method {
        "POST" => Reply::redirect("/").header("Set-Cookie", format!("session={}", request.earlier_requests)),
        _ => FORM.to_owned().into(),
    });
    site.serve("/private.pdf", |request| match request.header("cookie") {
        Some("session=3") => file_reply(request, b"private"),
        _ => FORM.to_owned().into(),
    });
    let login = json!([{ "url": site.url("/login"), "fields": { "user": "me", "password": "secret" } }]);
    let workspace = Workspace::new(&site.url("/"), pdfs(json!({ "login": login })));

    workspace.run();

    assert_eq!(saved_files(&workspace), [b"private"]);
}

#[test]
fn a_table_that_lacks_something_is_refused() {
    let tables = json!([{ "to": "files" }, { "match": "pdf" }, { "match": "pdf", "to": "ftp://files.example/" }]);
    let workspace = Workspace::new("http://shop.example/", json!({ "download": tables }));

    let stderr = workspace.run_command("check job.toml", 2).stderr;

    assert_contains_all(&stderr, &["does not say what to save", "has no `to`", "cannot be saved to such a URL"]);
}

#[test]
fn an_answer_that_is_not_the_file_never_replaces_it() {
    let site = EditedSite::new();
    site.page("/", "/", &["/report.pdf"]);
    site.serve("/report.pdf", |request| match request.earlier_requests {
        0 => Reply::new(202, "application/json", "{}"),
        _ => Reply::new(200, "application/pdf", "%PDF"),
    });
    let workspace = Workspace::new(&site.url("/"), pdfs(json!({})));
    workspace.run();
    let path = file_records(&workspace)[0]["path"].as_str().unwrap().to_owned();

    for (status, body) in [
        (202, "Your report is being prepared"),
        (204, ""),
        (206, "a part with no range"),
        (200, "<!doctype html><body><svg class=logo></svg>Please sign in"),
        (200, "<?xml version='1.0'?><html><body>Please sign in"),
    ] {
        site.serve("/report.pdf", move |_| Reply::new(status, "text/html", body));
        workspace.run();

        assert_eq!(workspace.status("failed"), json!([1]), "{status} {body}");
        assert_eq!(workspace.read(&path), "%PDF");
    }
}

#[test]
fn a_file_is_known_by_the_url_that_was_linked_and_its_date_counts_only_where_it_came_from() {
    let site = EditedSite::new();
    site.page("/", "/", &["/latest"]);
    let workspace = Workspace::new(&site.url("/"), pdfs(json!({})));

    for name in ["january", "february"] {
        site.serve("/latest", move |_| Reply::redirect(&format!("/{name}.pdf")));
        site.serve(&format!("/{name}.pdf"), move |request| match request.header("if-modified-since") {
            Some(_) => Reply::status(304),
            None => Reply::new(200, "application/pdf", name).header("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT"),
        });
        workspace.run();

        assert_eq!(saved_files(&workspace), [name.as_bytes()]);
        assert_eq!(file_records(&workspace)[0]["url"], site.url("/latest"));
    }
}

#[test]
fn a_transfer_that_keeps_breaking_goes_on_for_as_long_as_it_makes_progress() {
    let bytes = contents(1, 500_000);
    let site = EditedSite::new();
    site.page("/", "/", &["/big.pdf"]);
    let served = bytes.clone();
    site.serve("/big.pdf", move |request| Reply {
        cut: (request.earlier_requests < 9).then_some(50_000),
        ..file_reply(request, &served)
    });
    let workspace = Workspace::new(&site.url("/"), pdfs(json!({})));

    workspace.run();

    assert_eq!(saved_files(&workspace), [bytes]);
}

#[test]
fn a_file_that_is_both_linked_and_named_in_a_field_is_saved_once() {
    let site = EditedSite::new();
    site.page("/", "/", &["/1.pdf"]);
    serve_file(&site, "/1.pdf", "one");
    let plugin = select(json!({ "manual": { "css": "a", "attr": "href" } }));
    let tables = json!([{ "match": "pdf", "to": "files" }, { "field": "manual", "to": "files" }]);
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": [plugin], "download": tables }));

    workspace.run();

    assert_eq!(site.take_fetched(), ["/", "/1.pdf"]);
    assert_eq!(saved_files(&workspace), [b"one"]);
}

#[test]
fn a_known_link_that_redirects_to_a_file_is_not_requested_again() {
    let site = EditedSite::new();
    site.page("/", "/", &["/get"]);
    site.serve("/get", |_| Reply::redirect("/1.pdf"));
    serve_file(&site, "/1.pdf", "one");
    let workspace = Workspace::new(&site.url("/"), pdfs(json!({ "revisit": [{ "match": "get", "after": "never" }] })));
    workspace.run();
    site.take_fetched();

    workspace.run();

    assert_eq!(site.take_fetched(), ["/"]);
    assert_eq!(saved_files(&workspace), [b"one"]);
}
