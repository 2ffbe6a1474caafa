//! Tests of WARC archives: writing them during a crawl, and reading them with `engine replay`.

use std::io::Write;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::harness::{
    Reply, Site, Workspace, assert_contains_all, html, json_lines, numbered_tree, numbers, plugin_fields, select,
    tools, wait_until,
};

/// The folder with the WARC files of the first run.
const ARCHIVE_FOLDER: &str = ".engine/job/runs/1/archive";

/// Starts a site with a cookie, a redirect, a Latin-1 page, a compressed page, an image and a broken link.
fn varied_site() -> Site {
    Site::new(|request| match request.path.as_str() {
        "/" => Reply::from(html("home", &["/old", "/zipped", "/gone", "/image"])).header("Set-Cookie", "id=hunter2"),
        "/old" => Reply::redirect("/new"),
        // The heading looks like the start of a WARC record.
        "/new" => Reply::new(200, "text/html; charset=latin1", &b"<title>caf\xe9</title><h1>WARC/1.1\r\n\r\n</h1>"[..]),
        "/zipped" => {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(html("zipped", &[]).as_bytes()).unwrap();
            Reply::new(200, "text/html", encoder.finish().unwrap()).header("Content-Encoding", "gzip")
        }
        "/image" => Reply::new(200, "image/png", [0x89; 50]),
        _ => Reply::status(404),
    })
}

/// Sets up a job that crawls `site` and archives it.
fn archiving_job(site: &Site, mut overrides: Value) -> Workspace {
    overrides["crawl"]["archive"] = true.into();
    Workspace::new(&site.url("/"), overrides)
}

/// Returns the lines of `out.jsonl`, sorted.
fn sorted_output(workspace: &Workspace) -> Vec<String> {
    let mut lines: Vec<String> = workspace.read("out.jsonl").lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn warcio_reads_the_archive_which_holds_no_credential() {
    let Some(tools) = tools("warcio") else { return };
    let site = varied_site();
    let workspace = archiving_job(&site, json!({ "http": { "headers": { "Authorization": "Bearer hunter3" } } }));
    let warcio = |arguments: &str| workspace.shell(&format!("{tools}; warcio {arguments}"));

    workspace.run();

    let file = format!("{ARCHIVE_FOLDER}/00001.warc.gz");
    assert_eq!(warcio(&format!("check -v {file}")).matches("digest pass").count(), 5);

    let index = json_lines(&warcio(&format!("index -f offset,warc-type,warc-target-uri,http:status {file}")));
    let response = |path| {
        let url = site.url(path);
        index.iter().find(|entry| entry["warc-type"] == "response" && entry["warc-target-uri"] == url).unwrap()
    };
    assert_eq!(response("/old")["http:status"], "302");
    assert_eq!(response("/gone")["http:status"], "404");
    assert_eq!(response("/image")["http:status"], "200");

    let offset = response("/zipped")["offset"].as_str().unwrap();
    assert_eq!(warcio(&format!("extract --payload {file} {offset}")), html("zipped", &[]));

    let text = workspace.shell(&format!("gzip -dc {file}"));
    assert!(text.starts_with("WARC/1.1\r\n"));
    // Both the cookie and the bearer token start with this word.
    assert!(!text.contains("hunter"));
}

#[test]
fn a_replay_gives_the_crawls_records_with_no_request_and_diff_writes_nothing() {
    let site = varied_site();
    let workspace = archiving_job(&site, json!({}));
    // There is no archive before the first run.
    assert_contains_all(&workspace.run_command("replay job.toml", 2).stderr, &["archive = true"]);
    workspace.run();
    let crawled_output = sorted_output(&workspace);
    let requests_after_crawl = site.request_count();

    // With the same plugin, a replay gives the same results.
    workspace.run_command("replay job.toml", 0);
    assert_eq!(sorted_output(&workspace), crawled_output);
    assert_eq!(workspace.titles().len(), 3);
    assert_eq!(workspace.page(&site.url("/old"))["final_url"], site.url("/new"));

    // With another selector, `--diff` only shows what would change.
    workspace.configure(&site.url("/"), json!({ "plugin": [select(json!({ "title": "h1" }))] }));
    let state_before_diff = workspace.state_as_text();
    let diff = workspace.run_command("replay job.toml --diff", 0);
    assert_contains_all(
        &diff.stdout,
        &[&site.url("/new"), "~ record.title: \"café\" -> \"WARC/1.1\"", "- record {\"title\":\"home\"}"],
    );
    assert_contains_all(&diff.stderr, &["3 pages would change"]);
    // `assert_eq!` would print the whole state folder on failure.
    assert!(workspace.state_as_text() == state_before_diff);
    assert_eq!(sorted_output(&workspace), crawled_output);

    // Without `--diff`, the replay is stored as a new run.
    workspace.run_command("replay job.toml", 0);
    assert_eq!(workspace.titles(), ["WARC/1.1"]);
    assert_eq!(workspace.status("run replay"), json!([3, true]));

    assert_eq!(site.request_count(), requests_after_crawl);
}

#[test]
fn a_replay_passes_the_current_plugins_context_from_a_listing_to_its_pages() {
    let site = Site::from_pages(&[("/", &["/a", "/b"]), ("/a", &[]), ("/b", &[])]);
    let workspace = archiving_job(&site, json!({ "plugin": [{ "path": "s.js" }], "rate": { "host_concurrency": 1 } }));
    let script = |label| {
        format!(
            "function extract(page, out) {{
               page.select('a').forEach((link, n) => out.follow(link.attr('href'), {{ context: '{label}' + n }}))
               if (page.context) out.emit('x', {{ title: page.textOf('title') + page.context }})
             }}"
        )
    };
    workspace.write("s.js", script("old"));
    workspace.run();

    workspace.write("s.js", script("new"));
    workspace.run_command("replay job.toml", 0);

    assert_eq!(workspace.titles(), ["/anew0", "/bnew1"]);
}

#[test]
fn kills_leave_each_page_in_the_archive_once() {
    const PAGES: usize = 600;
    let site = Site::new(|request| numbered_tree(request, PAGES));
    // The rate keeps the crawl from ending before the kills do.
    let workspace = archiving_job(&site, json!({ "rate": { "per_host": 200, "burst": 8, "host_concurrency": 8 } }));
    // This imitates a kill in the middle of a write. The empty loop finds the last file, if there is one.
    let append_partial_record =
        format!("for last in {ARCHIVE_FOLDER}/*; do :; done; [ ! -e $last ] || printf 'half a record' >> $last");

    let mut rng = fastrand::Rng::with_seed(20);
    for _ in 0..15 {
        let target_requests = site.request_count() + rng.usize(5..30);
        let process = workspace.start();
        wait_until("the crawl gets further", || site.request_count() >= target_requests);
        // Dropping the process kills it, and the sleep varies the moment.
        std::thread::sleep(Duration::from_micros(rng.u64(..20_000)));
        drop(process);
        workspace.shell(&append_partial_record);
    }
    workspace.run_command("run job.toml --set rate.per_host=0", 0);

    let archive = workspace.shell(&format!("gzip -dc {ARCHIVE_FOLDER}/*"));
    assert_eq!(archive.matches("WARC-Type: response").count(), PAGES);
    workspace.run_command("replay job.toml", 0);
    assert_eq!(workspace.titles(), numbers(PAGES));
}

#[test]
fn wgets_archives_are_replayed_even_if_truncated_and_other_files_are_refused() {
    let Some(tools) = tools("wget") else { return };
    let site = varied_site();
    let workspace = Workspace::new("", json!({}));
    let url = format!("http://127.0.0.1:{}/", site.port);
    // wget exits with 8 because of the broken link.
    workspace
        .shell(&format!("{tools}; wget -q -r --no-proxy --warc-file=site {url} || [ $? = 8 ]; gzip -dk site.warc.gz"));

    // A page that is in two of the files gives its records once.
    for files in ["site.warc.gz", "site.warc", "site.warc site.warc.gz"] {
        workspace.run_command(&format!("replay job.toml {files}"), 0);
        assert_eq!(workspace.titles(), ["café", "home", "zipped"], "{files}");
    }

    // This copy ends inside the second page.
    let archive = std::fs::read(workspace.path("site.warc")).unwrap();
    let title_offset = archive.windows(4).position(|bytes| bytes == b"caf\xe9").unwrap();
    workspace.write("cut.warc", &archive[..title_offset]);
    assert_contains_all(
        &workspace.run_command("replay job.toml cut.warc", 0).stderr,
        &["cut.warc ends in the middle of record"],
    );
    assert_contains_all(
        &workspace.run_command("replay job.toml job.toml", 2).stderr,
        &["cannot read job.toml as a WARC file"],
    );

    // The refused file has left the output of the truncated one in place.
    let records: Vec<Value> = workspace.records().iter().map(plugin_fields).collect();
    assert_eq!(records, [json!({ "title": "home" })]);
}

#[test]
fn a_revisit_that_wget_writes_is_replayed_with_the_body_from_the_earlier_archive() {
    let Some(tools) = tools("wget") else { return };
    let site = Site::from_pages(&[("/", &["/a"]), ("/a", &[])]);
    let workspace = Workspace::new("", json!({}));
    let wget = format!("wget -q -r --no-proxy -e robots=off http://127.0.0.1:{}/", site.port);
    workspace
        .shell(&format!("{tools}; {wget} --warc-file=old --warc-cdx; {wget} --warc-file=new --warc-dedup=old.cdx"));

    // The originals are in the later file.
    let stderr = workspace.run_command("replay job.toml new.warc.gz old.warc.gz", 0).stderr;
    assert_eq!(workspace.titles(), ["/", "/a"]);
    assert!(!stderr.contains("revisit"), "{stderr}");

    let stderr = workspace.run_command("replay job.toml new.warc.gz", 1).stderr;
    assert_contains_all(&stderr, &["2 revisit records could not be resolved"]);
}

#[test]
fn a_revisit_finds_its_original_by_id_by_digest_or_by_url_and_date() {
    let record = |warc_type: &str, path: &str, fields: &str, block: &str| {
        let start = format!("WARC/1.1\r\nWARC-Type: {warc_type}\r\nWARC-Target-URI: http://a.example{path}\r\n");
        format!("{start}{fields}Content-Length: {}\r\n\r\n{block}\r\n\r\n", block.len())
    };
    const HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n";
    let identity =
        "WARC-Record-ID: <urn:uuid:1>\r\nWARC-Payload-Digest: sha1:AB\r\nWARC-Date: 2026-01-02T00:00:00Z\r\n";
    let by_date = "WARC-Refers-To-Target-URI: http://a.example/\r\nWARC-Refers-To-Date: 2026-01-02T00:00:00Z\r\n";
    let archive = [
        record("response", "/other", "WARC-Payload-Digest: sha1:CD\r\n", &format!("{HEAD}<title>other</title>")),
        record("response", "/", identity, &format!("{HEAD}<title>same</title>")),
        record("revisit", "/id", "WARC-Refers-To: <urn:uuid:1>\r\n", ""),
        record("revisit", "/digest", "WARC-Refers-To: <urn:uuid:9>\r\nWARC-Payload-Digest: sha1:ab\r\n", HEAD),
        record("revisit", "/date", by_date, "HTTP/1.1 304 Not Modified\r\n\r\n"),
        record("revisit", "/lost", "WARC-Payload-Digest: sha1:EF\r\n", HEAD),
    ];
    let workspace = Workspace::new("", json!({}));
    workspace.write("site.warc", archive.concat());

    let stderr = workspace.run_command("replay job.toml site.warc", 0).stderr;

    assert_eq!(workspace.titles(), ["other", "same", "same", "same", "same"]);
    assert_eq!(workspace.page("http://a.example/lost")["error"], "body");
    assert_contains_all(&stderr, &["1 revisit record could not be resolved"]);
}
