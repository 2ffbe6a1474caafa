//! Tests the limits on input. Input past a limit fails only its own page, with an error that names the limit. Input
//! just inside a limit is read.

use std::io::Read;
use std::sync::Mutex;

use flate2::Compression;
use flate2::read::GzEncoder;
use serde_json::{Value, json};

use crate::harness::{Gate, ReceivedRequest, Reply, Site, Workspace, assert_contains_all, html, select};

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

/// A limit, as the text that its error must have and a function that makes a reply. The reply is just inside the limit
/// if the function's first argument is 0, and just past it if that is 1. The second argument is the page's own URL.
type Boundary = (&'static str, fn(usize, &str) -> Reply);

/// Returns a page whose parser copies an element with an attribute of `bytes` into each of `count` paragraphs.
fn copied_attribute(bytes: usize, count: usize) -> Reply {
    format!("<p><b title='{}'></p>{}", "x".repeat(bytes), "<p>x".repeat(count)).into()
}

/// Returns an absolute URL of exactly `bytes`, in a folder below `url`.
fn url_of_length(url: &str, bytes: usize) -> String {
    format!("{url}/{}/", "x".repeat(bytes - url.len() - 2))
}

const BOUNDARIES: &[Boundary] = &[
    ("http.max_body (10MB)", |excess, _| "x".repeat((10 << 20) + excess).into()),
    // The reply also has `Content-Type` and `Content-Length`.
    ("1000 lines", |excess, _| reply_with_headers(998 + excess, 1)),
    ("400KB", |excess, _| reply_with_headers(10 + 20 * excess, 40 << 10)),
    ("8KB", |excess, url| Reply::redirect(&url_of_length(url, 8192 + excess))),
    ("250,000 links", |excess, _| "<a href=#></a>".repeat(250_000 + excess).into()),
    ("written out in full", |excess, url| {
        let base = url_of_length(url, (1 << 20) - url.len());
        format!("<base href={base}>{}", "<a href=y></a>".repeat(128 + excess)).into()
    }),
    // Each paragraph gets copies of three elements. That makes 5,008 nodes, for which a page needs 8,016 bytes.
    ("nodes", |excess, _| format!("<p{}><b><i><u></p>{}", " ".repeat(4000 - excess), "<p>x".repeat(1000)).into()),
    // Every page has four nodes of its own: the document, `html`, `head` and `body`.
    ("2,000,000 nodes", |excess, _| ("<p>x".repeat(999_998) + &"<p>".repeat(excess)).into()),
    ("nest deeper than the limit of 10,000", |excess, _| "<span>".repeat(9998 + excess).into()),
    ("3.5MB for text and attributes", |excess, _| copied_attribute(64 << 10, 55 + excess)),
    ("140MB for text and attributes", |excess, _| copied_attribute(4 << 20, 33 + 2 * excess)),
];

#[test]
fn a_page_just_inside_each_limit_is_read_and_one_just_past_it_fails() {
    // The path `/INDEX/EXCESS` gives one side of one limit.
    let site = Site::new(|request| {
        let numbers: Result<Vec<usize>, _> = request.path[1..].split('/').map(str::parse).collect();
        let Ok(&[index, excess]) = numbers.as_deref() else { return Reply::status(204) };
        let (_, reply) = BOUNDARIES[index];
        reply(excess, &format!("http://{}{}", request.headers["host"], request.path))
    });
    let url = |index: usize, excess: usize| site.url(&format!("/{index}/{excess}"));
    let seeds: Vec<String> = (0..BOUNDARIES.len()).flat_map(|index| [url(index, 0), url(index, 1)]).collect();
    let mut plugin = select(json!({ "title": "title" }));
    plugin["timeout"] = "1h".into();
    let workspace = Workspace::new("", json!({ "crawl": { "seeds": seeds }, "plugin": [plugin] }));

    workspace.run();

    let pages = workspace.pages();
    let entry = |url: String| pages.iter().find(|entry| entry["url"] == url).unwrap();
    for (index, (limit, _)) in BOUNDARIES.iter().enumerate() {
        assert_eq!(entry(url(index, 0))["detail"], Value::Null, "{limit}");
        assert_failed(entry(url(index, 1)), "too_large", limit);
    }
}

#[test]
fn markup_that_is_too_costly_to_parse_fails_with_the_name_of_the_limit() {
    // An HTML parser copies every unclosed `<b>`, with its attributes, into each later paragraph.
    let many_copies: String = (0..3000).map(|number| format!("<b id={number}><p>x")).collect();
    let attributes: String = (0..400_000).map(|number| format!("a{number} ")).collect();

    for (markup, limit) in [(many_copies, "nodes"), (format!("<p {attributes}>"), "parse time")] {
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
fn a_link_past_the_limit_on_urls_is_skipped_and_reported() {
    let site = Site::new(|request| match request.path.as_str() {
        "/" => {
            let origin = format!("http://{}", request.headers["host"]);
            html("/", &[&url_of_length(&origin, 8192), &url_of_length(&origin, 8193)]).into()
        }
        _ => html("long", &[]).into(),
    });
    let workspace = Workspace::new(&site.url("/"), json!({}));

    let stderr = workspace.run().stderr;

    assert_contains_all(&stderr, &["URL longer than 8KB"]);
    assert_eq!(workspace.titles(), ["/", "long"]);
}

/// The size of each response that multiplies its links, and the limit on the URLs that such a response leads to.
const MULTIPLYING_BYTES: usize = 512 << 10;
const MAX_STORED_BYTES: usize = (16 << 20) + 4 * MULTIPLYING_BYTES;

/// Serves a page or a sitemap of [`MULTIPLYING_BYTES`], with as many links of five digits as its query says. The page
/// `/base` has a base URL of 4 KB.
fn multiplying_response(request: &ReceivedRequest) -> Reply {
    let Some((path, count)) = request.path.split_once('?') else { return Reply::status(204) };
    let numbers = 10_000..10_000 + count.parse::<usize>().unwrap();
    let mut body = String::new();
    if path == "/base" {
        body = format!("<base href={}>", url_of_length(&format!("http://{}", request.headers["host"]), 4096));
    }
    if path.ends_with("map") {
        body += "<urlset>";
        body.extend(numbers.map(|number| format!("<url><loc>{number}</loc></url>")));
        body += "</urlset>";
    } else {
        body.extend(numbers.map(|number| format!("<a href={number}></a>")));
    }
    body += &" ".repeat(MULTIPLYING_BYTES - body.len());
    body.into()
}

#[test]
fn the_urls_that_a_small_response_leads_to_are_limited_however_they_grow() {
    let site = Site::new(multiplying_response);
    let folder = url_of_length(&site.url(""), 4096);
    let script = json!([{ "path": "s.js", "timeout": "1h" }]);

    for (start, list, plugins) in [
        (site.url("/base"), "seeds", json!([])),
        (site.url("/base"), "seeds", script),
        (format!("{folder}page"), "seeds", json!([])),
        (format!("{folder}map"), "sitemaps", json!([])),
    ] {
        // Each request has a URL of 4,101 bytes, and is stored with that of the response.
        let fitting = MAX_STORED_BYTES / (4101 + start.len() + "?0000".len());
        for (count, error) in [(fitting, Value::Null), (fitting + 1, json!("too_large"))] {
            let url = format!("{start}?{count}");
            let mut config =
                json!({ "crawl": { "max_pages": 1, "follow_links": plugins == json!([]) }, "plugin": plugins });
            config["crawl"][list] = json!([url]);
            let workspace = Workspace::new("", config);
            workspace.write(
                "s.js",
                "const extract = (page, out) => page.select('a').forEach(a => out.follow(a.attr('href')))",
            );

            workspace.start().wait();

            assert_eq!(workspace.page(&url)["error"], error, "{count} from {list} with {plugins}");
            // A sitemap is not a page, so one of its URLs has been fetched.
            let fetched = usize::from(list == "sitemaps");
            assert_eq!(workspace.status("queued"), json!([fitting - fetched]));
        }
    }
}

#[test]
fn the_links_that_are_kept_of_a_page_are_limited_in_size() {
    let site = Site::new(multiplying_response);
    let config = json!({ "crawl": { "keep_links": true, "follow_links": false }, "plugin": [] });
    let workspace = Workspace::new(&site.url("/base?25000"), config);

    workspace.run();

    let links = workspace.run_command("export job.toml --links", 0).stdout;
    assert_eq!(links.lines().count(), MAX_STORED_BYTES / 4101);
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
fn a_sitemap_is_read_up_to_exactly_500_000_urls_50_mb_and_5_levels() {
    let site = Site::new(|request| {
        let origin = format!("http://{}", request.headers["host"]);
        let Some((limit, number)) = request.path[1..].split_once('/') else { return Reply::status(204) };
        let number: usize = number.parse().unwrap();
        let last_url = format!("{origin}/{limit}-{number}\n");
        let body = match limit {
            "urls" => format!("{origin}/same\n").repeat(499_999 + number) + &last_url,
            "bytes" => " ".repeat((50 << 20) + number - last_url.len()) + &last_url,
            _ => format!("<sitemapindex><sitemap><loc>{origin}/level/{}</loc></sitemap></sitemapindex>", number + 1),
        };
        Reply::new(200, "text/plain", body)
    });
    let sitemaps = ["/urls/0", "/urls/1", "/bytes/0", "/bytes/1", "/level/1"].map(|path| site.url(path));
    let workspace = Workspace::new("", json!({ "crawl": { "sitemaps": sitemaps }, "http": { "timeout": "1h" } }));

    let stderr = workspace.run().stderr;

    let mut fetched = site.fetched();
    fetched.retain(|path| !sitemaps.contains(&site.url(path)));
    // The fifth index lists `/level/6`, which is read. It is an index too, and what it lists is skipped.
    assert_eq!(fetched, ["/bytes-0", "/level/2", "/level/3", "/level/4", "/level/5", "/level/6", "/same", "/urls-0"]);
    assert_contains_all(&stderr, &["/level/7"]);
    assert_eq!(workspace.status("failed"), json!([2]));
    assert_failed(&workspace.page(&sitemaps[1]), "too_large", "500,000 URLs");
    assert_failed(&workspace.page(&sitemaps[3]), "too_large", "50MB");
}

#[test]
fn a_domain_may_set_180_cookies_of_5_kb() {
    let site = Site::new(|request| match request.path.as_str() {
        "/" => {
            let mut reply = Reply::from(html("", &["/more"]));
            for number in 1..180 {
                reply = reply.header("Set-Cookie", format!("small{number}=1"));
            }
            reply
                .header("Set-Cookie", format!("a={}", "x".repeat(5118)))
                .header("Set-Cookie", format!("b={}", "x".repeat(5119)))
        }
        "/more" => Reply::from(html("", &["/last"])).header("Set-Cookie", "new=1"),
        _ => Reply::status(204),
    });

    Workspace::new(&site.url("/"), json!({})).run();

    let requests = site.requests();
    let names_sent_to = |path: &str| -> Vec<&str> {
        let request = requests.iter().find(|request| request.path == path).unwrap();
        request.headers["cookie"].split("; ").map(|cookie| cookie.split_once('=').unwrap().0).collect()
    };
    let full = names_sent_to("/more");
    assert_eq!(full.len(), 180);
    assert!(full.contains(&"a") && !full.contains(&"b"));
    assert_eq!(names_sent_to("/last").len(), 180);
}

#[test]
fn a_rule_that_ends_within_512_kb_of_robots_txt_is_obeyed_and_the_next_is_not() {
    let site = Site::new(|request| match request.path.as_str() {
        "/robots.txt" => {
            let start = "User-agent: *\n#";
            let last_rule = "\nDisallow: /a";
            let comment = "x".repeat((512 << 10) - start.len() - last_rule.len());
            Reply::new(200, "text/plain", format!("{start}{comment}{last_rule}\nDisallow: /b\n"))
        }
        _ => html("x", &["/a", "/b"]).into(),
    });

    Workspace::new(&site.url("/"), json!({})).run();

    assert_eq!(site.fetched(), ["/", "/b"]);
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
