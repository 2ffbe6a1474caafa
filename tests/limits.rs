//! Tests the limits on input. Input past a limit fails only its own page, with an error that names the limit. Input
//! just inside a limit is read.

use std::io::Read;
use std::sync::Mutex;

use flate2::Compression;
use flate2::read::GzEncoder;
use serde_json::{Value, json};

use crate::harness::{Gate, Reply, Site, Workspace, assert_contains_all, html, select};

/// Crawls a site on which `/odd` answers with `reply`, checks that the other pages are unharmed, and returns the
/// entry for `/odd` in the page log.
fn crawl_odd_page(config: Value, reply: impl Fn() -> Reply + Send + Sync + 'static) -> Value {
    let site = Site::new(move |request| match request.path.as_str() {
        "/odd" => reply(),
        path => html(path, &["/odd", "/good"]).into(),
    });
    let workspace = Workspace::new(&site.url("/"), config);

    workspace.run();

    assert_eq!(workspace.titles()[..2], ["/", "/good"]);
    workspace.page(&site.url("/odd"))
}

/// Asserts that an entry in the page log has this `error`, and that its detail contains `detail`.
#[track_caller]
fn assert_failed(entry: &Value, error: &str, detail: &str) {
    assert_eq!(entry["error"], error, "{entry}");
    assert!(entry["detail"].as_str().unwrap().contains(detail), "{entry}");
}

/// Returns a reply that repeats `chunk` until the client disconnects.
fn endless_reply(content_type: &str, chunk: Vec<u8>) -> Reply {
    Reply { endless: true, ..Reply::new(200, content_type, chunk) }
}

/// Returns an endless series of gzip members, each of which holds this many spaces.
fn endless_gzip_reply(spaces_per_member: usize) -> Reply {
    let spaces = vec![b' '; spaces_per_member];
    let mut member = Vec::new();
    GzEncoder::new(spaces.as_slice(), Compression::fast()).read_to_end(&mut member).unwrap();
    endless_reply("text/html", member.repeat(100)).header("Content-Encoding", "gzip")
}

/// Returns a reply with `count` filler headers, each with a value of `value_bytes` bytes.
fn reply_with_headers(count: usize, value_bytes: usize) -> Reply {
    let mut reply = Reply::status(200);
    for _ in 0..count {
        reply = reply.header("X-Filler", vec![b'x'; value_bytes]);
    }
    reply
}

#[test]
fn an_endless_body_ends_at_max_body_even_when_compressed() {
    let entry = crawl_odd_page(json!({}), || endless_reply("text/html", vec![b' '; 1 << 16]));
    assert_failed(&entry, "too_large", "http.max_body (10MB)");

    // Empty members decompress to nothing, so the compressed bytes must count towards the limit too.
    for spaces_per_member in [1 << 20, 0] {
        let config = json!({ "http": { "max_body": "1MB" } });
        let entry = crawl_odd_page(config, move || endless_gzip_reply(spaces_per_member));
        assert_failed(&entry, "too_large", "http.max_body (1MB)");
    }
}

#[test]
fn a_download_that_no_plugin_wants_is_not_read_to_its_end() {
    let config = json!({ "http": { "timeout": "1h" } });

    let entry = crawl_odd_page(config, || endless_reply("video/mp4", vec![0; 1 << 16]));

    assert_eq!(entry["error"], Value::Null);
    assert_eq!(entry["content_type"], "video/mp4");
}

#[test]
fn a_page_that_never_answers_times_out_and_is_retried() {
    let never_opened = Gate::default();
    let config = json!({ "http": { "timeout": "1s" }, "retry": { "max_retries": 1 } });

    let entry = crawl_odd_page(config, move || {
        never_opened.wait();
        Reply::status(200)
    });

    assert_failed(&entry, "timeout", "within 1s");
    assert_eq!(entry["attempts"], 2);
}

#[test]
fn headers_are_limited_in_number_and_size() {
    let within_limits = crawl_odd_page(json!({}), || reply_with_headers(990, 300));
    assert_eq!(within_limits["error"], Value::Null);

    let too_many = crawl_odd_page(json!({}), || reply_with_headers(1001, 1));
    assert_failed(&too_many, "too_large", "headers");

    let too_long = crawl_odd_page(json!({}), || reply_with_headers(20, 60_000));
    assert_failed(&too_long, "too_large", "headers");
}

#[test]
fn markup_that_is_too_costly_to_parse_fails_with_the_name_of_the_limit() {
    // An HTML parser copies every unclosed `<b>`, with its attributes, into each later paragraph.
    let many_copies: String = (0..3000).map(|number| format!("<b id={number}><p>x")).collect();
    let large_copies = format!("<p><b title='{}'></p>{}", "x".repeat(1 << 20), "<p>x</p>".repeat(1000));
    let attributes: String = (0..400_000).map(|number| format!("a{number} ")).collect();
    // Each of these short links resolves to a URL of more than a megabyte.
    let long_base = format!("<base href=/{}/>{}", "x".repeat(1 << 20), "<a href=y></a>".repeat(200));

    for (markup, limit) in [
        (many_copies, "nodes"),
        (large_copies, "text and attributes"),
        (format!("<p {attributes}>"), "parse time"),
        ("<span>".repeat(10_001), "nest deeper than the limit of 10,000"),
        ("<a href=#></a>".repeat(250_001), "250,000 links"),
        (long_base, "written out in full"),
    ] {
        let entry = crawl_odd_page(json!({}), move || Reply::from(markup.clone()));
        assert_failed(&entry, "too_large", limit);
    }

    // Nesting just inside the limit is read, even by a selector that has to descend all the way.
    let deep_markup = "<span>".repeat(9990) + "<i>x";
    let config = json!({ "plugin": [select(json!({ "title": "title", "end": "body:has(i)" }))] });
    let entry = crawl_odd_page(config, move || Reply::from(deep_markup.clone()));
    assert_eq!(entry["error"], Value::Null);
}

#[test]
fn a_url_past_the_limit_is_skipped_and_reported() {
    let site = Site::new(|request| match request.path.as_str() {
        "/" => {
            let within_limit = format!("/{}", "a".repeat(8000));
            let past_limit = format!("/{}", "b".repeat(8200));
            html("/", &[&within_limit, &past_limit, "/hop"]).into()
        }
        "/hop" => Reply::redirect(&format!("/{}", "c".repeat(8200))),
        _ => html("long", &[]).into(),
    });
    let workspace = Workspace::new(&site.url("/"), json!({}));

    let stderr = workspace.run().stderr;

    assert_contains_all(&stderr, &["URL longer than 8KB"]);
    assert_eq!(workspace.titles(), ["/", "long"]);
    assert_failed(&workspace.page(&site.url("/hop")), "too_large", "8KB");
}

/// A way in which a site generates URLs without end.
#[derive(Clone, Copy)]
enum Trap {
    GrowingUrl,
    SessionIdInQuery,
    SessionIdInPath,
    Calendar,
    Paging,
    Chain,
}

impl Trap {
    /// Returns the links on the page at `path`. `session_id` is different for every request.
    fn links(self, path: &str, session_id: &str) -> Vec<String> {
        let last_value = path.rsplit('=').next().unwrap();
        match self {
            Self::GrowingUrl => {
                let separator = if path.contains('?') { '&' } else { '?' };
                vec![format!("{path}{separator}f{}=1", path.len())]
            }
            Self::SessionIdInQuery => vec![format!("/a?visit={session_id}"), format!("/b?visit={session_id}")],
            Self::SessionIdInPath => vec![format!("/s/{session_id}/a"), format!("/s/{session_id}/b")],
            Self::Calendar => vec![format!("/?year={}", last_value.parse().unwrap_or(2000) + 1)],
            Self::Paging => vec![format!("/?page={}", last_value.parse().unwrap_or(0) + 1)],
            Self::Chain => vec![format!("/{}", path[1..].parse().unwrap_or(0) + 1)],
        }
    }

    /// Starts a site that consists of this trap.
    fn serve(self) -> Site {
        let rng = Mutex::new(fastrand::Rng::with_seed(15));
        Site::new(move |request| {
            let session_id = format!("{:032x}", rng.lock().unwrap().u128(..));
            let links = self.links(&request.path, &session_id);
            let links: Vec<&str> = links.iter().map(String::as_str).collect();
            // The pages of these two traps all differ, so they cannot be caught as repeated content.
            let title = if matches!(self, Self::Chain | Self::Calendar) { &request.path } else { "trap" };
            html(title, &links).into()
        })
    }
}

#[test]
fn every_kind_of_trap_ends_and_the_summary_names_it() {
    for (trap, name, request_limit) in [
        (Trap::GrowingUrl, "ever-growing URL", 200),
        (Trap::SessionIdInQuery, "session id", 200),
        (Trap::SessionIdInPath, "session id", 200),
        (Trap::Calendar, "endless calendar", 200),
        (Trap::Paging, "endless paging", 200),
        // Only the limit on depth can end a plain series whose pages all differ.
        (Trap::Chain, "endless chain", 10_003),
    ] {
        let site = trap.serve();
        let workspace = Workspace::new(&site.url("/"), json!({ "plugin": [] }));

        let summary = workspace.run().stderr;

        assert_contains_all(&summary, &[&format!("trap: {name}")]);
        assert!(site.request_count() < request_limit, "{summary}");
    }
}

/// Returns a sitemap of 50,000 URLs on `host`, in which each entry is padded with this many spaces.
fn padded_sitemap(host: &str, padding: usize) -> Reply {
    let spaces = " ".repeat(padding);
    let entries: String =
        (0..50_000).map(|number| format!("<url><loc>http://{host}/{number}</loc>{spaces}</url>")).collect();
    Reply::new(200, "text/xml", format!("<urlset>{entries}</urlset>"))
}

#[test]
fn a_sitemap_may_have_50_000_urls_and_50_mb_whatever_max_body_says() {
    // The first sitemap is just inside the size limit. The second is past it, and is read as far as the limit.
    for (padding, expected_error, expected_urls) in
        [(950, Value::Null, 50_000..=50_000), (1100, json!("too_large"), 40_000..=49_999)]
    {
        let site = Site::new(move |request| match request.path.as_str() {
            "/map" => padded_sitemap(&request.headers["host"], padding),
            _ => Reply::status(204),
        });
        let config = json!({
            "crawl": { "sitemaps": [site.url("/map")], "max_pages": 1 },
            "http": { "max_body": "1KB", "timeout": "1h" },
        });
        let workspace = Workspace::new("", config);

        workspace.run();

        // One URL has been fetched, and the others are still queued.
        let listed_urls = workspace.status("queued")[0].as_u64().unwrap() + 1;
        assert!(expected_urls.contains(&listed_urls));
        assert_eq!(workspace.page(&site.url("/map"))["error"], expected_error);
    }
}

#[test]
fn an_endless_robots_txt_is_obeyed_as_far_as_the_limit() {
    let site = Site::new(|request| match request.path.as_str() {
        "/robots.txt" => endless_reply("text/plain", b"User-agent: *\nDisallow: /a\n".repeat(100)),
        _ => html("x", &["/a", "/b"]).into(),
    });
    let workspace = Workspace::new(&site.url("/"), json!({}));

    workspace.run();

    assert_eq!(site.fetched(), ["/", "/b"]);
}
