//! The parsers of what sites send.

use std::borrow::Cow;
use std::path::{Component, Path};
use std::time::{Duration, Instant};

use scrape_core::file_name::{self, FileHints};
use scrape_core::html::{self, Dom, Selector, XPath, stream};
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_core::policy::robots::Robots;
use scrape_core::policy::{duplicate_content, traps};
use scrape_core::response::decompress::Decompressor;
use scrape_core::{charset, sitemap};
use scrape_dom::form::{Controls, FilledForm, parse_values};
use scrape_plugin_sdk::{parse_number, parse_price};
use scrape_values::{Locale, Price, date, srcset};
use url::Url;

/// Checks that splitting a body into chunks does not change how it decodes. The first byte chooses the label and the
/// chunk size.
pub fn decompress(data: &[u8]) {
    const LABELS: [&str; 8] = ["", "gzip", "deflate", "br", "zstd", "gzip,br", "br,deflate", "gzip,gzip"];

    let Some((&choice, body)) = data.split_first() else { return };
    let label = LABELS[usize::from(choice) % LABELS.len()];
    let chunk_size = 1 + usize::from(choice) / LABELS.len();

    assert!(decode(label, body, chunk_size) == decode(label, body, usize::MAX));
}

/// Decodes a body in chunks of the given size, or returns `None` for any error.
fn decode(label: &str, body: &[u8], chunk_size: usize) -> Option<Vec<u8>> {
    const MAX_OUTPUT_BYTES: usize = 1 << 17;

    let mut decompressor = Decompressor::new(label.split(','));
    let mut output = Vec::new();
    // `None` marks the end of the body.
    for chunk in body.chunks(chunk_size).map(Some).chain([None]) {
        let remaining = MAX_OUTPUT_BYTES - output.len();
        decompressor.push(chunk, &mut output, remaining).ok()?;
    }
    Some(output)
}

/// Streams, parses and searches a page. The first line is tried as a selector and as XPath, and the page follows it.
pub fn html(data: &[u8]) {
    let query_length = data.iter().position(|&byte| byte == b'\n').unwrap_or(0);
    let (query, body) = data.split_at(query_length);
    let query = String::from_utf8_lossy(query);

    let encoding = charset::choose(body, None, || stream::declared_charset(body), "a.example");
    assert!(stream::links(body, encoding).is_ok_and(|links| links.hrefs.len() <= body.len()));

    // Most inputs are not well-formed XML, and so reach the HTML parser.
    let Ok(dom) = Dom::parse_as(&String::from_utf8_lossy(body), "text/xml") else { return };
    let text = dom.text(dom.root());
    assert!(!text.contains("  "));
    assert_eq!(text.trim(), text);
    assert!(dom.outer_html(dom.root()).starts_with("<html"));
    // Any answer is acceptable, as long as these do not panic.
    _ = html::is_empty_shell(&dom);
    _ = html::link_labels(&dom, |_| Some(()));
    _ = html::says_nofollow(&query, "bot");
    assert!(html::refresh_target(&query).is_none_or(|target| query.contains(target)));

    if let Ok(selector) = Selector::parse(&query) {
        let deadline = Instant::now() + Duration::from_secs(5);
        let found = dom.select(&selector, None, 100, deadline).unwrap_or_default();
        assert!(found.iter().all(|id| dom.element_by_number(id.number()).is_some()));
    }
    if let Ok(path) = XPath::parse(&query) {
        let deadline = Instant::now() + Duration::from_secs(1);
        let found = dom.xpath(&path, None, deadline).unwrap_or_default();
        assert!(found.len() <= 2 * body.len() + 4);
    }
}

/// Checks that the SDK's numbers are finite, and that its prices are not negative.
pub fn numbers(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    assert!(parse_price(&text).is_none_or(|price| price >= 0.0 && price.is_finite()));
    assert!(parse_number(&text).is_none_or(f64::is_finite));
}

/// Checks that a robots.txt means the same with either line ending. Its first line is also the path to ask about.
pub fn robots(data: &[u8]) {
    let first_line = data.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let path = String::from_utf8_lossy(first_line);
    let lf_file = [b"User-agent: *\n", data].concat();
    let cr_file: Vec<u8> = lf_file.iter().map(|&byte| if byte == b'\n' { b'\r' } else { byte }).collect();

    let with_lf = Robots::parse(&lf_file, "bot/1");
    let with_cr = Robots::parse(&cr_file, "bot/1");

    assert_eq!(with_lf.allows(&path), with_cr.allows(&path));
    assert_eq!(with_lf.crawl_delay, with_cr.crawl_delay);
    assert!(with_lf.allows("/robots.txt"));
}

/// Checks that reading a sitemap never fails, and respects the maximum number of entries.
pub fn sitemap(data: &[u8]) {
    const MAX_ENTRIES: usize = 5;

    let url = Url::parse("http://a.example/feed").unwrap();
    assert!(sitemap::read(data, &url, None, MAX_ENTRIES).is_ok_and(|sitemap| sitemap.entries.len() <= MAX_ENTRIES));
}

/// Runs the trap checks on a link, and checks that an ignored parameter and a fragment do not change its fingerprint.
pub fn urls(data: &[u8]) {
    let base = Url::parse("http://a.example/2040-12/?q=1").expect("the base is valid");
    let Ok(mut url) = base.join(&String::from_utf8_lossy(data)) else { return };
    if !matches!(url.scheme(), "http" | "https") {
        return;
    }

    // Any answer is acceptable, as long as these do not panic.
    _ = traps::check(&url, &traps::Referrer::new(&base, 0, 2030));
    _ = duplicate_content::has_token(&url);

    let fingerprinter = Fingerprinter::new([0; 16], vec!["utm_*".to_owned()]);
    let original = fingerprinter.for_link(&url);
    let query = match url.query() {
        Some(query) => format!("{query}&utm_x=1"),
        None => "utm_x=1".to_owned(),
    };
    url.set_query(Some(&query));
    url.set_fragment(Some("x"));
    assert_eq!(fingerprinter.for_link(&url), original);
}

/// Reads a text as a date, a price and a `srcset`. Its first line is the locale.
pub fn values(data: &[u8]) {
    let data = String::from_utf8_lossy(data);
    let (locale, text) = data.split_once('\n').unwrap_or(("", &data));
    let now = "2030-06-15T12:00:00Z";

    // A date that has been read is in a form that reads as itself.
    if let Some(date) = date::parse(text, Some(locale), now) {
        assert_eq!(date::parse(&date, None, now).as_ref(), Some(&date));
    }
    assert!(Price::parse(text, Locale::new(locale)).is_none_or(|price| price.amount.is_finite()));
    assert!(srcset::largest(text).is_none_or(|url| text.contains(url)));
}

/// Fills in and submits each form of a page. The first line is the values, as JSON.
pub fn forms(data: &[u8]) {
    fn utf8(text: &str) -> Cow<'_, [u8]> {
        text.as_bytes().into()
    }

    let data = String::from_utf8_lossy(data);
    let (json, page) = data.split_once('\n').unwrap_or(("", &data));
    let values = parse_values(json).unwrap_or_default();
    let Ok(dom) = Dom::parse_as(&format!("<form>{page}"), "text/html") else { return };

    let controls = Controls::new(&dom);
    let selector = Selector::parse("form").expect("the selector is valid");
    for element in dom.select(&selector, None, 10, Instant::now() + Duration::from_secs(5)).unwrap_or_default() {
        let form = FilledForm::new(&dom, &controls, element, &values, "UTF-8");
        assert!(form.query(&utf8).bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#'));
        _ = form.body(&utf8);
    }
}

/// Checks that the file for any URL, and any name that a server suggests, is inside its folder on every system.
pub fn file_names(data: &[u8]) {
    const MAX_NAME_BYTES: usize = 255;

    let data = String::from_utf8_lossy(data);
    let (path, suggested_name) = data.split_once('\n').unwrap_or((&data, ""));
    let Ok(url) = Url::parse(&format!("http://a.example/{path}")) else { return };

    let hints = FileHints { suggested_name: Some(suggested_name), extension: Some("pdf"), distinction: "" };
    for name in [file_name::for_markdown(&url, ""), file_name::for_download(&url, &hints)] {
        assert!(Path::new(&name).components().all(|part| matches!(part, Component::Normal(_))), "{name}");
        assert!(!name.contains(|c: char| c.is_control() || r#"\:*?"<>|"#.contains(c)), "{name}");
        assert!(name.split('/').all(|part| part.len() <= MAX_NAME_BYTES && !part.ends_with(['.', ' '])), "{name}");
    }
}
