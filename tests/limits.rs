//! Input past a stated limit costs one page, which fails by name. Input just inside it is read.

use std::io::Read;

use serde_json::{Value, json};

use crate::harness::{Gate, Reply, Site, Trial, assert_has, html, select};

/// Crawls a site on which `/odd` answers so, checks that the other pages are unharmed, and returns its log entry.
fn entry_for(changes: Value, odd: impl Fn() -> Reply + Send + Sync + 'static) -> Value {
    let site =
        Site::new(move |hit| if hit.path == "/odd" { odd() } else { html(&hit.path, &["/odd", "/good"]).into() });
    let trial = Trial::new(&site.url("/"), changes);
    trial.run();
    assert_eq!(trial.titles()[..2], ["/", "/good"]);
    trial.page(&site.url("/odd"))
}

#[track_caller]
fn assert_fails(entry: &Value, error: &str, detail: &str) {
    assert!(entry["error"] == error && entry["detail"].as_str().unwrap().contains(detail), "{entry}");
}

fn endless(content_type: &str, body: Vec<u8>) -> Reply {
    Reply { endless: true, ..Reply::new(200, content_type, body) }
}

#[test]
fn an_endless_body_ends_at_max_body_even_when_compressed() {
    assert_fails(
        &entry_for(json!({}), || endless("text/html", vec![b' '; 1 << 16])),
        "too_large",
        "http.max_body (10MB)",
    );
    for spaces in [1 << 20, 0] {
        let bomb = move || {
            let mut member = Vec::new();
            flate2::read::GzEncoder::new(&vec![b' '; spaces][..], flate2::Compression::fast())
                .read_to_end(&mut member)
                .unwrap();
            endless("text/html", member.repeat(100)).header("Content-Encoding", "gzip")
        };
        assert_fails(&entry_for(json!({ "http": { "max_body": "1MB" } }), bomb), "too_large", "http.max_body (1MB)");
    }
}

#[test]
fn a_download_that_no_plugin_wants_is_not_read_to_its_end() {
    let entry = entry_for(json!({ "http": { "timeout": "1h" } }), || endless("video/mp4", vec![0; 1 << 16]));
    assert_eq!([&entry["error"], &entry["content_type"]], [&Value::Null, &json!("video/mp4")]);
}

#[test]
fn a_page_that_never_answers_times_out_and_is_retried() {
    let never = Gate::default();
    let hang = move || {
        never.wait();
        Reply::status(200)
    };
    let entry = entry_for(json!({ "http": { "timeout": "1s" }, "retry": { "max_retries": 1 } }), hang);
    assert_fails(&entry, "timeout", "within 1s");
    assert_eq!(entry["attempts"], 2);
}

#[test]
fn headers_are_limited_in_number_and_size() {
    let with = |count: usize, bytes: usize| {
        move || (0..count).fold(Reply::status(200), |reply, _| reply.header("X-Filler", vec![b'x'; bytes]))
    };
    assert_eq!(entry_for(json!({}), with(990, 300))["error"], Value::Null);
    assert_fails(&entry_for(json!({}), with(1001, 1)), "too_large", "headers");
    assert_fails(&entry_for(json!({}), with(20, 60_000)), "too_large", "headers");
}

#[test]
fn markup_that_would_take_too_much_is_refused_by_name() {
    let page = |markup: String| move || Reply::from(markup.clone());
    let misnested = (0..3000).map(|number| format!("<b id={number}><p>x")).collect::<String>();
    let copied = format!("<p><b title='{}'></p>{}", "x".repeat(1 << 20), "<p>x</p>".repeat(1000));
    let attributes = format!("<p {}>", (0..400_000).map(|number| format!("a{number} ")).collect::<String>());
    for (markup, limit) in [
        (misnested, "nodes"),
        (copied, "text and attributes"),
        (attributes, "parse time"),
        ("<span>".repeat(10_001), "nest deeper than the limit of 10,000"),
        ("<a href=#></a>".repeat(250_001), "250,000 links"),
        (format!("<base href=/{}/>{}", "x".repeat(1 << 20), "<a href=y></a>".repeat(200)), "written out in full"),
    ] {
        assert_fails(&entry_for(json!({}), page(markup)), "too_large", limit);
    }
    let deep = json!({ "plugin": [select(json!({ "title": "title", "end": "body:has(i)" }))] });
    assert_eq!(entry_for(deep, page("<span>".repeat(9990) + "<i>x"))["error"], Value::Null);
}

#[test]
fn a_url_past_the_limit_is_left_out_and_reported() {
    let site = Site::new(|hit| match hit.path.as_str() {
        "/" => html("/", &[&format!("/{}", "a".repeat(8000)), &format!("/{}", "b".repeat(8200)), "/hop"]).into(),
        "/hop" => Reply::redirect(&format!("/{}", "c".repeat(8200))),
        _ => html("long", &[]).into(),
    });
    let trial = Trial::new(&site.url("/"), json!({}));
    assert_has(&trial.run().stderr, &["URL longer than 8KB"]);
    assert_eq!(trial.titles(), ["/", "long"]);
    assert_fails(&trial.page(&site.url("/hop")), "too_large", "8KB");
}

#[test]
fn every_kind_of_trap_ends_and_the_summary_names_it() {
    type Links = fn(&str, &str) -> Vec<String>;
    let traps: [(&str, Links); 6] = [
        ("ever-growing URL", |path, _| {
            vec![format!("{path}{}f{}=1", if path.contains('?') { '&' } else { '?' }, path.len())]
        }),
        ("session id", |_, token| ["a", "b"].map(|page| format!("/{page}?visit={token}")).into()),
        ("session id", |_, token| ["a", "b"].map(|page| format!("/s/{token}/{page}")).into()),
        ("endless calendar", |path, _| {
            vec![format!("/?year={}", path.rsplit('=').next().unwrap().parse().unwrap_or(2000) + 1)]
        }),
        ("endless paging", |path, _| {
            vec![format!("/?page={}", path.rsplit('=').next().unwrap().parse().unwrap_or(0) + 1)]
        }),
        ("endless chain", |path, _| vec![format!("/{}", path[1..].parse().unwrap_or(0) + 1)]),
    ];
    for (name, links) in traps {
        let rng = std::sync::Mutex::new(fastrand::Rng::with_seed(15));
        let site = Site::new(move |hit| {
            let links = links(&hit.path, &format!("{:032x}", rng.lock().unwrap().u128(..)));
            // Only the limit on depth can end a series whose pages all differ.
            html(
                if matches!(name, "endless chain" | "endless calendar") { &hit.path } else { "trap" },
                &links.iter().map(String::as_str).collect::<Vec<_>>(),
            )
            .into()
        });
        let summary = Trial::new(&site.url("/"), json!({ "plugin": [] })).run().stderr;
        assert_has(&summary, &[&format!("trap cut: {name}")]);
        assert!(site.hit_count() < if name == "endless chain" { 10_003 } else { 200 }, "{summary}");
    }
}

#[test]
fn a_sitemap_may_have_50_000_urls_and_50_mb_whatever_max_body_says() {
    for (padding, error, listed) in [(950, Value::Null, 50_000..=50_000), (1100, json!("too_large"), 40_000..=49_999)] {
        let site = Site::new(move |hit| match hit.path.as_str() {
            "/map" => {
                let entry = |number| {
                    format!("<url><loc>http://{}/{number}</loc>{}</url>", hit.headers["host"], " ".repeat(padding))
                };
                Reply::new(200, "text/xml", format!("<urlset>{}</urlset>", (0..50_000).map(entry).collect::<String>()))
            }
            _ => Reply::status(204),
        });
        let trial = Trial::new(
            "",
            json!({ "crawl": { "sitemaps": [site.url("/map")], "max_pages": 1 }, "http": { "max_body": "1KB", "timeout": "1h" } }),
        );
        trial.run();
        assert!(listed.contains(&(trial.status("queued")[0].as_u64().unwrap() + 1)));
        assert_eq!(trial.page(&site.url("/map"))["error"], error);
    }
}

#[test]
fn an_endless_robots_txt_is_obeyed_as_far_as_the_limit() {
    let site = Site::new(|hit| match hit.path.as_str() {
        "/robots.txt" => endless("text/plain", b"User-agent: *\nDisallow: /a\n".repeat(100)),
        _ => html("x", &["/a", "/b"]).into(),
    });
    Trial::new(&site.url("/"), json!({})).run();
    assert_eq!(site.fetched(), ["/", "/b"]);
}
