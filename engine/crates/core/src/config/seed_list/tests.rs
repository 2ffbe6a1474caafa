//! Tests of the layouts that a seed list may have.

use super::{Entry, List};
use crate::config::seeds::parse_url;
use crate::user_file::with_line_feeds;

/// What a whole list gives.
struct ParsedList {
    /// The valid URLs, separated by spaces.
    urls: String,
    bad_lines: Vec<u64>,
    column_warning: Option<String>,
}

fn read(text: &str, is_table: bool) -> ParsedList {
    let list = List::read(with_line_feeds(text.as_bytes()).unwrap(), is_table).unwrap();
    let mut urls = Vec::new();
    let mut bad_lines = Vec::new();
    for entry in list.entries {
        let Entry { line, text } = entry.unwrap();
        match parse_url(&text) {
            Ok(url) => urls.push(url.to_string()),
            Err(_) => bad_lines.push(line),
        }
    }
    ParsedList { urls: urls.join(" "), bad_lines, column_warning: list.column_warning }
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
        let list = read(text, is_table);
        assert_eq!(list.urls, "https://a.example/ http://b.example/x", "{text:?}");
        assert!(list.bad_lines.is_empty(), "{text:?}");
    }
}

#[test]
fn a_column_of_pages_beats_one_of_images_and_a_tie_is_reported() {
    let images = "sku,image_url,product_url\n1,http://a.example/1.JPG,http://a.example/1\n";
    let list = read(images, true);
    assert_eq!(list.urls, "http://a.example/1");
    assert_eq!(list.column_warning, None);

    let tie = read("ours,theirs\na.example,b.example\n", true);
    assert!(tie.column_warning.unwrap().contains("column 1 was used"));
}

#[test]
fn a_delimiter_inside_a_url_stays_there() {
    let urls = "http://a.example/x,1;y http://a.example/x,2;y";
    assert_eq!(read(&urls.replace(' ', "\n"), false).urls, urls);
    assert_eq!(read(&format!("url\n{}", urls.replace(' ', "\n")), true).urls, urls);
}

#[test]
fn bad_lines_are_named_and_skipped() {
    let text = "a.example\njust words\nftp://c.example/\n3.50\nme@a.example\n/path/only\nword\nb.example";
    let list = read(text, false);
    assert_eq!(list.urls, "https://a.example/ https://b.example/");
    assert_eq!(list.bad_lines, [2, 3, 4, 5, 6, 7]);

    for line_end in ["\n", "\r\n", "\r"] {
        let table = "name,url\nA,a.example\n\n\"B\nInc.\",soon\nC,later".replace('\n', line_end);
        assert_eq!(read(&table, true).bad_lines, [4, 6]);
    }
}
