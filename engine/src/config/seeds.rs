//! Where a crawl starts: URLs as people type them, and lists as people save them.

use std::collections::HashMap;

use url::Url;

use crate::policy::domain::{host_of, is_address, is_localhost};
use crate::policy::traps::MAX_URL_BYTES;

/// How many rows are looked at to find a table's delimiter and its column of URLs.
const SAMPLE_ROWS: usize = 200;
const COLUMN_NAMES: &[&str] = &[
    "url", "urls", "seed", "seeds", "website", "websites", "link", "links", "domain", "domains", "site", "sites",
    "homepage", "host", "address",
];

/// Reads a URL, or a bare domain, which gets `https://`. The error says what is wrong, and never repeats the text.
pub fn parse_url(text: &str) -> Result<Url, &'static str> {
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{1a}');
    let mut text = text.trim_matches(is_padding);
    for (open, close) in [('"', '"'), ('\'', '\''), ('<', '>'), ('“', '”'), ('‘', '’')] {
        text =
            text.strip_prefix(open).and_then(|rest| rest.strip_suffix(close)).unwrap_or(text).trim_matches(is_padding);
    }
    if text.len() > MAX_URL_BYTES {
        return Err("it is longer than 8KB");
    }
    if text
        .split('?')
        .next()
        .is_some_and(|start| [" http://", " https://", ",http://", ",https://"].iter().any(|next| start.contains(next)))
    {
        return Err("it is more than one URL");
    }
    let has_scheme = has_scheme(text);
    let parsed = if has_scheme {
        Url::parse(text)
    } else {
        Url::parse(&format!("https://{}", text.strip_prefix("//").unwrap_or(text)))
    };
    let mut url = parsed.map_err(|_| "it is not a URL or a domain")?;
    let host = host_of(&url);
    if !matches!(url.scheme(), "http" | "https") {
        return Err("only http and https URLs can be crawled");
    }
    // The URL parser reads "3.50" as an address, "me@shop.example" as a login, and any one word as a host.
    let is_domain = is_localhost(host) || if is_address(host) { text.contains(host) } else { host.contains('.') };
    let is_plain =
        host.starts_with('[') || host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    if !is_plain
        || (!has_scheme
            && (!is_domain || !url.username().is_empty() || text.starts_with('/') && !text.starts_with("//")))
    {
        return Err("it is not a URL or a domain");
    }
    if host == crate::demo::HOST && url.port().is_none() {
        url.set_scheme("http").map_err(|()| "it is not a URL or a domain")?;
    }
    url.set_fragment(None);
    Ok(url)
}

fn has_scheme(text: &str) -> bool {
    text.split_once("://")
        .is_some_and(|(scheme, _)| !scheme.is_empty() && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

/// A line that was skipped.
pub struct BadLine {
    pub number: u64,
    pub text: String,
    pub reason: &'static str,
}

/// Calls `visit` for each entry of a seed list: one URL a line, or a table with a column of them.
///
/// Returns a warning if the choice of column was a guess.
pub fn read_list(text: &str, is_table: bool, mut visit: impl FnMut(Result<Url, BadLine>)) -> Option<String> {
    let text = if text.contains('\n') { text.into() } else { std::borrow::Cow::Owned(text.replace('\r', "\n")) };
    let mut entry = |number: u64, cell: &str| {
        let is_heading = || COLUMN_NAMES.iter().any(|name| cell.trim().trim_matches('"').eq_ignore_ascii_case(name));
        match parse_url(cell) {
            Ok(url) => visit(Ok(url)),
            Err(_) if cell.trim().is_empty() || is_heading() => {}
            Err(reason) => visit(Err(BadLine { number, text: cell.trim().to_owned(), reason })),
        }
    };
    let layout = Layout::detect(&text, is_table);
    match layout {
        Some(Layout { delimiter, column, first_row, .. }) => {
            for row in
                rows(&text, delimiter).skip(first_row).filter(|row| row.iter().any(|cell| !cell.trim().is_empty()))
            {
                // A row's position is where the last one ended, before any blank lines.
                let (line, byte) = row.position().map_or((0, 0), |position| (position.line(), position.byte()));
                let gap = text.as_bytes()[byte as usize..].iter().take_while(|byte| b"\r\n".contains(byte));
                let number = line + gap.filter(|&&byte| byte == b'\n').count() as u64;
                // A short row may be a bare URL among fuller ones.
                entry(number, row.get(column).or(row.get(0)).unwrap_or_default());
            }
        }
        None => {
            for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !is_remark(line)) {
                entry(
                    number,
                    line.split([' ', '\t'])
                        .take_while(|word| !word.starts_with('#'))
                        .collect::<Vec<_>>()
                        .join(" ")
                        .as_str(),
                );
            }
        }
    }
    layout.filter(|layout| layout.has_rival).map(|layout| {
        format!(
            "several columns hold URLs, and column {} was used; to choose another, head it `url`",
            layout.column + 1
        )
    })
}

fn is_remark(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with('#') || line.starts_with("sep=")
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = csv::StringRecord> {
    let reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    // Valid UTF-8 in memory, with any number of fields allowed, cannot fail to be read.
    let is_data = |row: &csv::StringRecord| {
        row.get(0).is_none_or(|first| {
            !is_remark(first) || first.trim() == "#" || first.trim_start_matches('#').parse::<u64>().is_ok()
        })
    };
    reader.into_records().flatten().filter(is_data)
}

#[derive(Clone, Copy)]
struct Layout {
    delimiter: u8,
    column: usize,
    /// Rows above this are titles and headings.
    first_row: usize,
    score: usize,
    /// Whether another column looks as good, and no heading settles it.
    has_rival: bool,
}

impl Layout {
    fn detect(text: &str, is_table: bool) -> Option<Self> {
        // Of equals the last wins, and a comma is the likeliest to be part of a URL.
        b",|;\t".iter().filter_map(|&delimiter| Self::with(text, delimiter, is_table)).max_by_key(|layout| layout.score)
    }

    fn with(text: &str, delimiter: u8, is_table: bool) -> Option<Self> {
        let sample: Vec<_> = rows(text, delimiter).take(SAMPLE_ROWS).collect();
        let mut scores: HashMap<usize, usize> = HashMap::new();
        for row in &sample {
            for (column, cell) in row.iter().enumerate() {
                *scores.entry(column).or_default() += likeness(cell);
            }
        }
        scores.retain(|_, score| *score > 0);
        let named = COLUMN_NAMES.iter().find_map(|name| {
            sample.iter().take(20).enumerate().find_map(|(at, row)| {
                let column = row.iter().position(|cell| cell.trim().eq_ignore_ascii_case(name))?;
                scores.contains_key(&column).then_some((column, at + 1, row.len()))
            })
        });
        let (column, first_row) = match named {
            // A lone heading says that each line is one URL, commas and all.
            Some((_, _, 1)) => return None,
            Some((column, first_row, _)) => (column, first_row),
            None => {
                let (&column, _) = scores.iter().max_by_key(|&(&column, &score)| (score, std::cmp::Reverse(column)))?;
                (column, sample.iter().position(|row| row.get(column).is_some_and(|cell| parse_url(cell).is_ok()))?)
            }
        };
        let data: Vec<_> = sample[first_row..].iter().filter(|row| row.iter().any(|cell| likeness(cell) > 0)).collect();
        let is_split = data.iter().filter(|row| row.len() > 1).count() * 2 > data.len();
        // In a plain list, a delimiter inside a URL proves nothing. One after a bare domain or before a space does.
        let cannot_be_one_url = |row: &&csv::StringRecord| {
            !row[0].trim_start_matches("https://").trim_start_matches("http://").contains('/')
                || row.iter().skip(1).all(|cell| cell.is_empty() || cell.contains(' '))
        };
        let is_evident =
            is_table || delimiter == b'\t' || column > 0 || first_row > 0 || data.iter().all(cannot_be_one_url);
        (named.is_some() || (is_split && is_evident)).then(|| Self {
            delimiter,
            column,
            first_row,
            has_rival: named.is_none()
                && scores.values().filter(|&&score| score * 10 >= scores[&column] * 9).count() > 1,
            score: scores[&column] + usize::from(named.is_some()),
        })
    }
}

/// How much a cell looks like a page to crawl: a URL more than a bare domain, and that more than a picture.
fn likeness(cell: &str) -> usize {
    let Ok(url) = parse_url(cell) else { return 0 };
    let address = [host_of(&url), url.path().trim_end_matches('/')].concat().to_ascii_lowercase();
    let is_picture =
        [".jpg", ".jpeg", ".png", ".gif", ".webp", ".avif", ".svg"].iter().any(|ending| address.ends_with(ending));
    if is_picture { 1 } else { 2 + usize::from(cell.contains("://")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, is_table: bool) -> (String, Vec<u64>) {
        let (mut urls, mut bad) = (Vec::new(), Vec::new());
        read_list(text, is_table, |entry| match entry {
            Ok(url) => urls.push(url.to_string()),
            Err(line) => bad.push(line.number),
        });
        (urls.join(" "), bad)
    }

    #[test]
    fn a_list_is_read_however_it_was_saved() {
        for (text, is_table) in [
            ("a.example\nhttp://b.example/x", false),
            ("# shops\r\n\r\n  A.example \r\n\"http://b.example/x#top\"  # the new one\r\n", false),
            ("a.example\rhttp://b.example/x\r", false),
            ("URL\na.example\u{200b}\n<http://b.example/x>\n", false),
            ("name,url\nA,a.example\n\"B, Inc.\",http://b.example/x\n", false),
            ("sep=;\nMy shops;;\n\nName;Price;Website\nA;3.50;a.example\n;;\nB;4,50;http://b.example/x\n", true),
            ("1,a.example\n2,http://b.example/x\n", true),
            ("a.example\tone\nhttp://b.example/x\ttwo\n", false),
            ("a.example,me@a.example\nhttp://b.example/x,you@b.example\n", true),
            ("#,image,url\n1,http://i.example/1.png,a.example\n2,http://i.example/2.png,http://b.example/x\n", true),
            ("Shop|Page\nA|a.example\nB|http://b.example/x\n", false),
        ] {
            assert_eq!(read(text, is_table), ("https://a.example/ http://b.example/x".to_owned(), vec![]), "{text:?}");
        }
    }

    #[test]
    fn a_column_of_pages_beats_one_of_images_and_a_tie_is_reported() {
        let images = "sku,image_url,product_url\n1,http://a.example/1.JPG,http://a.example/1\n";
        assert_eq!((read(images, true).0.as_str(), read_list(images, true, drop)), ("http://a.example/1", None));
        assert!(read_list("ours,theirs\na.example,b.example\n", true, drop).unwrap().contains("column 1 was used"));
    }

    #[test]
    fn a_delimiter_inside_a_url_stays_there() {
        let urls = "http://a.example/x,1;y http://a.example/x,2;y";
        assert_eq!(read(&urls.replace(' ', "\n"), false).0, urls);
        assert_eq!(read(&format!("url\n{}", urls.replace(' ', "\n")), true).0, urls);
    }

    #[test]
    fn bad_lines_are_named_and_skipped() {
        let text = "a.example\njust words\nftp://c.example/\n3.50\nme@a.example\n/path/only\nword\nb.example";
        assert_eq!(read(text, false), ("https://a.example/ https://b.example/".to_owned(), vec![2, 3, 4, 5, 6, 7]));
        assert_eq!(read("name,url\nA,a.example\nB,soon\n", true).1, [3]);
    }
}
