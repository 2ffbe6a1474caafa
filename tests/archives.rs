//! WARC files: writing them, and `engine replay`.

use std::io::Write;
use std::time::Duration;

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::harness::{Reply, Site, Trial, assert_has, html, json_lines, numbered_tree, numbers, own_fields, select};
use crate::harness::{tools, wait_until};

const ARCHIVE: &str = ".engine/job/runs/1/archive";

fn varied_site() -> Site {
    Site::new(|hit| match hit.path.as_str() {
        "/" => Reply::from(html("home", &["/old", "/zipped", "/gone", "/image"])).header("Set-Cookie", "id=hunter2"),
        "/old" => Reply::redirect("/new"),
        "/new" => Reply::new(200, "text/html; charset=latin1", &b"<title>caf\xe9</title><h1>WARC/1.1\r\n\r\n</h1>"[..]),
        "/zipped" => {
            let mut body = GzEncoder::new(Vec::new(), Compression::fast());
            body.write_all(html("zipped", &[]).as_bytes()).unwrap();
            Reply::new(200, "text/html", body.finish().unwrap()).header("Content-Encoding", "gzip")
        }
        "/image" => Reply::new(200, "image/png", [0x89; 50]),
        _ => Reply::status(404),
    })
}

fn archiving(site: &Site, mut changes: Value) -> Trial {
    changes["crawl"]["archive"] = true.into();
    Trial::new(&site.url("/"), changes)
}

fn sorted(text: String) -> Vec<String> {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn warcio_reads_the_archive_which_holds_no_credential() {
    let Some(path) = tools("warcio") else { return };
    let site = varied_site();
    let trial = archiving(&site, json!({ "http": { "headers": { "Authorization": "Bearer hunter3" } } }));
    trial.run();
    let file = format!("{ARCHIVE}/00001.warc.gz");
    assert_eq!(trial.shell(&format!("{path}; warcio check -v {file}")).matches("digest pass").count(), 5);
    let index = json_lines(
        &trial.shell(&format!("{path}; warcio index -f offset,warc-type,warc-target-uri,http:status {file}")),
    );
    let response = |path| {
        let is_it = |entry: &&Value| entry["warc-type"] == "response" && entry["warc-target-uri"] == site.url(path);
        index.iter().find(is_it).unwrap()
    };
    assert_eq!(["/old", "/gone", "/image"].map(|path| response(path)["http:status"].clone()), ["302", "404", "200"]);
    let offset = response("/zipped")["offset"].as_str().unwrap();
    assert_eq!(trial.shell(&format!("{path}; warcio extract --payload {file} {offset}")), html("zipped", &[]));
    let text = trial.shell(&format!("gzip -dc {file}"));
    assert!(text.starts_with("WARC/1.1\r\n") && !text.contains("hunter"));
}

#[test]
fn a_replay_gives_the_crawls_records_with_no_request_and_diff_writes_nothing() {
    let site = varied_site();
    let trial = archiving(&site, json!({}));
    assert_has(&trial.engine("replay job.toml", 2).stderr, &["archive = true"]);
    trial.run();
    let (crawled, hits) = (sorted(trial.read("out.jsonl")), site.hit_count());
    trial.engine("replay job.toml", 0);
    assert_eq!((sorted(trial.read("out.jsonl")), trial.titles().len()), (crawled.clone(), 3));
    assert_eq!(trial.page(&site.url("/old"))["final_url"], site.url("/new"));

    trial.configure(&site.url("/"), json!({ "plugin": [select(json!({ "title": "h1" }))] }));
    let state = trial.state_as_text();
    let diff = trial.engine("replay job.toml --diff", 0);
    assert_has(
        &diff.stdout,
        &[&site.url("/new"), "~ record.title: \"café\" -> \"WARC/1.1\"", "- record {\"title\":\"home\"}"],
    );
    assert_has(&diff.stderr, &["3 pages would change"]);
    assert!(trial.state_as_text() == state && sorted(trial.read("out.jsonl")) == crawled);
    trial.engine("replay job.toml", 0);
    assert_eq!((trial.titles(), trial.status("run replay")), (vec!["WARC/1.1".to_owned()], json!([3, true])));
    assert_eq!(site.hit_count(), hits);
}

#[test]
fn a_replay_joins_listings_to_their_pages_with_todays_plugin() {
    let site = Site::of(&[("/", &["/a", "/b"]), ("/a", &[]), ("/b", &[])]);
    let trial = archiving(&site, json!({ "plugin": [{ "path": "s.js" }], "rate": { "host_concurrency": 1 } }));
    let script = |label| {
        format!(
            "function extract(page, out) {{
               page.select('a').forEach((link, n) => out.follow(link.attr('href'), {{ context: '{label}' + n }}))
               if (page.context) out.emit('x', {{ title: page.textOf('title') + page.context }})
             }}"
        )
    };
    trial.write("s.js", script("old"));
    trial.run();
    trial.write("s.js", script("new"));
    trial.engine("replay job.toml", 0);
    assert_eq!(trial.titles(), ["/anew0", "/bnew1"]);
}

#[test]
fn kills_leave_each_page_in_the_archive_once() {
    const PAGES: usize = 600;
    let site = Site::new(|hit| numbered_tree(hit, PAGES));
    let trial = archiving(&site, json!({ "rate": { "per_host": 200, "burst": 8, "host_concurrency": 8 } }));
    let mut rng = fastrand::Rng::with_seed(20);
    for _ in 0..15 {
        let (goal, process) = (site.hit_count() + rng.usize(5..30), trial.start());
        wait_until("the crawl gets further", || site.hit_count() >= goal);
        std::thread::sleep(Duration::from_micros(rng.u64(..20_000)));
        drop(process);
        trial.shell(&format!("for last in {ARCHIVE}/*; do :; done; [ ! -e $last ] || printf 'half a record' >> $last"));
    }
    trial.engine("run job.toml --set rate.per_host=0", 0);
    assert_eq!(trial.shell(&format!("gzip -dc {ARCHIVE}/*")).matches("WARC-Type: response").count(), PAGES);
    trial.engine("replay job.toml", 0);
    assert_eq!(trial.titles(), numbers(PAGES));
}

#[test]
fn wgets_archives_are_replayed_whole_or_cut_and_other_files_are_refused() {
    let Some(path) = tools("wget") else { return };
    let site = varied_site();
    let (trial, url) = (Trial::new("", json!({})), format!("http://127.0.0.1:{}/", site.port));
    // wget exits with 8 for the broken link.
    trial.shell(&format!("{path}; wget -q -r --no-proxy --warc-file=site {url} || [ $? = 8 ]; gzip -dk site.warc.gz"));
    for file in ["site.warc.gz", "site.warc", "site.warc site.warc.gz"] {
        trial.engine(&format!("replay job.toml {file}"), 0);
        assert_eq!(trial.titles(), ["café", "home", "zipped"], "{file}");
    }
    let whole = std::fs::read(trial.path("site.warc")).unwrap();
    trial.write("cut.warc", &whole[..whole.windows(4).position(|bytes| bytes == b"caf\xe9").unwrap()]);
    assert_has(&trial.engine("replay job.toml cut.warc", 0).stderr, &["cut.warc ends in the middle of record"]);
    assert_has(&trial.engine("replay job.toml job.toml", 2).stderr, &["cannot read job.toml as a WARC file"]);
    assert_eq!(trial.records().iter().map(own_fields).collect::<Vec<_>>(), [json!({ "title": "home" })]);
}
