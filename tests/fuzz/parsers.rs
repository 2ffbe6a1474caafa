//! What each fuzz target checks. The engine's parsers are private, so their files are included here under the paths that
//! they know each other by, which also spares the fuzzer from building wasmtime.

#![allow(dead_code, unused_imports)]

#[path = "../../engine/src/charset.rs"]
mod charset;
#[path = "../../engine/src/html/mod.rs"]
mod html;
#[path = "../../engine/src/model/mod.rs"]
mod model;
#[path = "../../plugin-sdk/rust/src/money/mod.rs"]
mod number;
#[path = "../../engine/src/config/seed_list.rs"]
mod seed_list;
#[path = "../../engine/src/config/seeds.rs"]
mod seeds;
#[path = "../../engine/src/sitemap.rs"]
mod sitemap;
#[path = "../../engine/src/text.rs"]
mod text;
#[path = "../../engine/src/archive/records.rs"]
mod warc;
#[path = "../../engine/src/fetch"]
mod fetch {
    pub mod decompress;
}
#[path = "../../engine/src/policy"]
mod policy {
    pub mod domain;
    pub mod echoes;
    pub mod identity;
    pub mod robots;
    pub mod traps;
}
mod demo {
    pub const HOST: &str = "demo.localhost";
}

use std::time::{Duration, Instant};

use url::Url;

/// The first byte picks the label and the chunk size. Chunking must not change the result.
pub fn decompress(data: &[u8]) {
    const LIMIT: usize = 1 << 17;
    let Some((&choice, body)) = data.split_first() else { return };
    let label = ["", "gzip", "deflate", "br", "zstd", "gzip,br", "br,deflate", "gzip,gzip"][usize::from(choice % 8)];
    let decode = |size: usize| {
        let (mut decompressor, mut output) = (fetch::decompress::Decompressor::new(label.split(',')), Vec::new());
        let result = body.chunks(size).map(Some).chain([None]).try_for_each(|chunk| {
            let room = LIMIT - output.len();
            decompressor.push(chunk, &mut output, room)
        });
        result.ok().map(|()| output)
    };
    assert!(decode(1 + usize::from(choice / 8)) == decode(usize::MAX));
}

/// The first line is a selector and the rest a page.
pub fn html(data: &[u8]) {
    let (css, body) = data.split_at(data.iter().position(|&byte| byte == b'\n').unwrap_or(0));
    let encoding = charset::choose(body, None, || html::stream::declared_charset(body), "a.example");
    assert!(html::stream::links(body, encoding).is_ok_and(|links| links.hrefs.len() <= body.len()));
    let Ok(dom) = html::Dom::parse(&String::from_utf8_lossy(body)) else { return };
    let text = dom.text(dom.root());
    assert!(!text.contains("  ") && text.trim() == text && dom.outer_html(dom.root()).starts_with("<html"));
    if let Ok(selector) = html::Selector::parse(&String::from_utf8_lossy(css)) {
        let found = dom.select(&selector, None, 100, Instant::now() + Duration::from_secs(5)).unwrap_or_default();
        assert!(found.iter().all(|id| dom.element_numbered(id.number()).is_some()));
    }
    if let Ok(path) = html::XPath::parse(&String::from_utf8_lossy(css)) {
        let found = dom.xpath(&path, None, Instant::now() + Duration::from_secs(1)).unwrap_or_default();
        assert!(found.len() <= 2 * body.len() + 4);
    }
}

pub fn numbers(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    assert!(number::parse_price(&text).is_none_or(|price| price >= 0.0 && price.is_finite()));
    assert!(number::parse_number(&text).is_none_or(f64::is_finite));
}

/// The first line is also the path to ask about.
pub fn robots(data: &[u8]) {
    let path = String::from_utf8_lossy(data.split(|&byte| byte == b'\n').next().unwrap_or_default());
    let file = [b"User-agent: *\n", data].concat();
    let with_other_line_ends: Vec<u8> = file.iter().map(|&byte| if byte == b'\n' { b'\r' } else { byte }).collect();
    let [a, b] = [file, with_other_line_ends].map(|file| policy::robots::Robots::parse(&file, "bot/1"));
    assert!(a.allows(&path) == b.allows(&path) && a.crawl_delay == b.crawl_delay && a.allows("/robots.txt"));
}

pub fn seeds(data: &[u8]) {
    let text = charset::decode_file(data);
    let list = seed_list::List::read(text.as_bytes(), data.len().is_multiple_of(2)).expect("memory can be read");
    for entry in list.entries {
        // The queue keeps a URL as text, and parses it again.
        if let Ok(url) = seeds::parse_url(&entry.expect("memory can be read").text) {
            assert!(url.has_host() && Url::parse(url.as_str()).is_ok());
        }
    }
}

pub fn sitemap(data: &[u8]) {
    assert!(sitemap::read(data, None, 5).is_ok_and(|listing| listing.entries.len() <= 5));
}

pub fn urls(data: &[u8]) {
    let base = Url::parse("http://a.example/2040-12/?q=1").expect("the base is valid");
    let Ok(mut url) = base.join(&String::from_utf8_lossy(data)) else { return };
    if !matches!(url.scheme(), "http" | "https") {
        return;
    }
    _ = policy::traps::check(&url, &policy::traps::Referrer::new(&base, 0, 2030));
    _ = policy::echoes::has_token(&url);
    let identity = policy::identity::Identity::new([0; 16], vec!["utm_*".to_owned()]);
    let before = identity.of_link(&url);
    url.set_query(Some(&url.query().map_or("utm_x=1".to_owned(), |query| format!("{query}&utm_x=1"))));
    url.set_fragment(Some("x"));
    assert_eq!(identity.of_link(&url), before);
}

pub fn warc(data: &[u8]) {
    let file = std::io::Cursor::new([b"WARC/1.1\r\nContent-Length:", data].concat());
    let mut records = warc::Records::new(file, 64).expect("memory can be read");
    while let Ok(Some(record)) = records.next() {
        assert_eq!(record.field("content-length").map(str::parse), Some(Ok(record.block.len())));
    }
}
