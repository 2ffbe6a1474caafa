//! Lists of seeds as people save them: one URL a line, or a table with a column of them. A list is never held whole.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use csv::StringRecord;

use super::seeds::parse_url;
use crate::policy::domain::host_of;

const SAMPLE_BYTES: u64 = 1 << 20;
/// How many rows are looked at to find a table's delimiter and its column of URLs.
const SAMPLE_ROWS: usize = 200;
const COLUMN_NAMES: &[&str] = &[
    "url", "urls", "seed", "seeds", "website", "websites", "link", "links", "domain", "domains", "site", "sites",
    "homepage", "host", "address",
];

/// What a line gives as its URL, which may not be one.
pub struct Entry {
    pub line: u64,
    pub text: String,
}

pub struct List<'a> {
    pub entries: Box<dyn Iterator<Item = io::Result<Entry>> + Send + 'a>,
    /// A warning, if the choice of column was a guess.
    pub doubt: Option<String>,
}

impl<'a> List<'a> {
    /// `text` is UTF-8 with line feeds.
    pub fn read(mut text: impl Read + Send + 'a, is_table: bool) -> io::Result<Self> {
        let mut head = Vec::new();
        text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut head)?;
        let layout = Layout::detect(&head, is_table);
        let text = Cursor::new(head).chain(text).chain(Cursor::new([b'\n']));
        let entries: Box<dyn Iterator<Item = _> + Send> = match layout {
            Some(Layout { delimiter, column, first_row, .. }) => {
                let cell = move |(line, row): (u64, StringRecord)| {
                    // A short row may be a bare URL among fuller ones.
                    Entry { line, text: row.get(column).or(row.get(0)).unwrap_or_default().trim().to_owned() }
                };
                Box::new(rows(text, delimiter).skip(first_row).map(move |row| row.map(cell)))
            }
            None => Box::new((1..).zip(BufReader::new(text).split(b'\n')).map(|(line, bytes)| {
                Ok(Entry { line, text: without_remark(String::from_utf8(bytes?).map_err(io::Error::other)?) })
            })),
        };
        let is_heading = |text: &str| COLUMN_NAMES.iter().any(|name| text.trim_matches('"').eq_ignore_ascii_case(name));
        let is_blank = move |entry: &Entry| entry.text.is_empty() || is_heading(&entry.text);
        let doubt = layout.filter(|layout| layout.has_rival).map(|Layout { column, .. }| {
            format!("several columns hold URLs, and column {} was used; to choose another, head it `url`", column + 1)
        });
        Ok(Self { entries: Box::new(entries.filter(move |entry| !entry.as_ref().is_ok_and(is_blank))), doubt })
    }
}

fn without_remark(line: String) -> String {
    if is_remark(&line) {
        String::new()
    } else if memchr::memchr2(b' ', b'\t', line.as_bytes()).is_none() && line.trim().len() == line.len() {
        line
    } else {
        line.split([' ', '\t'])
            .take_while(|word| !word.starts_with('#'))
            .collect::<Vec<_>>()
            .join(" ")
            .trim()
            .to_owned()
    }
}

fn is_remark(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with('#') || line.starts_with("sep=")
}

/// Each row, with the number of the line that it starts on.
fn rows(text: impl Read, delimiter: u8) -> impl Iterator<Item = io::Result<(u64, StringRecord)>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).terminator(csv::Terminator::Any(b'\n'));
    let mut reader = builder.from_reader(text);
    let is_data = |(_, row): &(u64, StringRecord)| {
        row.get(0).is_none_or(|first| {
            !is_remark(first) || first.trim() == "#" || first.trim_start_matches('#').parse::<u64>().is_ok()
        })
    };
    let next = move || {
        let mut row = StringRecord::new();
        let has_row = reader.read_record(&mut row).map_err(io::Error::other);
        let lines = 1 + row.as_slice().matches('\n').count() as u64;
        has_row.map(|has_row| has_row.then(|| (reader.position().line().saturating_sub(lines), row))).transpose()
    };
    std::iter::from_fn(next).filter(move |row| row.as_ref().map_or(true, is_data))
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
    fn detect(head: &[u8], is_table: bool) -> Option<Self> {
        // Of equals the last wins, and a comma is the likeliest to be part of a URL.
        let sample = |delimiter| rows(head, delimiter).map_while(Result::ok).map(|(_, row)| row).take(SAMPLE_ROWS);
        let layout = |&delimiter| Self::with(&sample(delimiter).collect::<Vec<_>>(), delimiter, is_table);
        b",|;\t".iter().filter_map(layout).max_by_key(|layout| layout.score)
    }

    fn with(sample: &[StringRecord], delimiter: u8, is_table: bool) -> Option<Self> {
        let mut scores: HashMap<usize, usize> = HashMap::new();
        for row in sample {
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
        let cannot_be_one_url = |row: &&StringRecord| {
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
        for Entry { line, text } in List::read(crate::user_file::with_line_feeds(text.as_bytes()).unwrap(), is_table)
            .unwrap()
            .entries
            .map(Result::unwrap)
        {
            match parse_url(&text) {
                Ok(url) => urls.push(url.to_string()),
                Err(_) => bad.push(line),
            }
        }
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
        let doubt = |text: &str| List::read(text.as_bytes(), true).unwrap().doubt;
        let images = "sku,image_url,product_url\n1,http://a.example/1.JPG,http://a.example/1\n";
        assert_eq!((read(images, true).0.as_str(), doubt(images)), ("http://a.example/1", None));
        assert!(doubt("ours,theirs\na.example,b.example\n").unwrap().contains("column 1 was used"));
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
        for line_end in ["\n", "\r\n", "\r"] {
            let table = "name,url\nA,a.example\n\n\"B\nInc.\",soon\nC,later".replace('\n', line_end);
            assert_eq!(read(&table, true).1, [4, 6]);
        }
    }
}
