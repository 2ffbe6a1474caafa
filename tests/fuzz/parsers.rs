//! What each fuzz target checks. Every function takes arbitrary bytes, and panics only if a parser breaks a promise.

use std::io::Cursor;
use std::time::{Duration, Instant};

use scrape_core::archive::records::RecordReader;
use scrape_core::config::{RawConfig, ResolveOptions};
use scrape_core::html::{Dom, Selector, XPath, stream};
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_core::policy::robots::Robots;
use scrape_core::policy::{duplicate_content, traps};
use scrape_core::response::decompress::Decompressor;
use scrape_core::{charset, sitemap};
use scrape_plugin_sdk::{parse_number, parse_price};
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

/// Checks that every seed in a `seeds_file` is a usable URL. An input of even length is read as a table.
pub fn seeds(data: &[u8]) {
    let file_name = if data.len().is_multiple_of(2) { "seeds.csv" } else { "seeds.txt" };
    let folder = tempfile::tempdir().expect("a temporary folder can be created");
    std::fs::write(folder.path().join(file_name), data).expect("a temporary file can be written");

    let text = format!("[crawl]\nseeds_file = \"{file_name}\"\n");
    let raw_config = RawConfig::parse(&folder.path().join("fuzz.toml"), &text, &[]).expect("the config is valid TOML");
    let mut options = ResolveOptions::new(|_, _| unreachable!("the config names no database"));
    // An empty list of replacements means that the config's own seeds are read.
    options.seeds = Some(&[]);
    // A file that is not text or lists no URL is a problem for the user, and not a bug.
    let (config, _problems) = raw_config.resolve(options);

    let read = config.start.each_file_seed(|url| {
        assert!(url.has_host());
        // The queue keeps a URL as text, and parses it again.
        assert!(Url::parse(url.as_str()).is_ok());
        Ok(())
    });
    read.expect("the file can be read");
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

/// Checks that each WARC record's block has the length that its header declares.
pub fn warc(data: &[u8]) {
    const MAX_BLOCK_BYTES: u64 = 64;

    let file = Cursor::new([b"WARC/1.1\r\nContent-Length:", data].concat());
    let mut records = RecordReader::new(file, MAX_BLOCK_BYTES).expect("memory can be read");
    while let Ok(Some(record)) = records.next_record() {
        assert_eq!(record.field("content-length").map(str::parse), Some(Ok(record.block.len())));
    }
}
