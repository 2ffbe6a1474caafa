//! Checks that this crate's parser gives the same tree as html5ever, which follows the standard step by step, and that
//! both write a tree as the same HTML.

mod outline;
mod reference;

use std::fs;
use std::io::Read;
use std::path::PathBuf;

use flate2::read::GzDecoder;
use outline::Outline;
use reference::ReferenceTree;

use crate::Dom;

#[track_caller]
fn assert_parses_as_the_standard_says(html: &str, name: &str) {
    let dom = Dom::parse(html).unwrap();
    let reference = ReferenceTree::parse(html);

    let Outline(actual) = Outline::of(&dom);
    let Outline(expected) = reference.outline();
    for index in 0..actual.len().max(expected.len()) {
        assert_eq!(actual.get(index), expected.get(index), "in {name:?}");
    }
    assert_eq!(dom.outer_html(dom.root()), reference.root_html(), "in {name:?}");
}

/// Calls `check` with the text and the path of each page in the folders that `DIFFERENTIAL_PAGES` lists.
fn check_real_pages(check: fn(html: &str, name: &str)) {
    let folders = std::env::var_os("DIFFERENTIAL_PAGES").unwrap();
    let mut pending: Vec<PathBuf> = std::env::split_paths(&folders).collect();
    let mut compared = 0;

    while let Some(path) = pending.pop() {
        let name = path.to_string_lossy();
        let mut bytes = Vec::new();
        if let Ok(entries) = fs::read_dir(&path) {
            pending.extend(entries.map(|entry| entry.unwrap().path()));
        } else if name.ends_with(".html.gz") {
            GzDecoder::new(fs::File::open(&path).unwrap()).read_to_end(&mut bytes).unwrap();
        } else if name.ends_with(".html") {
            bytes = fs::read(&path).unwrap();
        }

        if !bytes.is_empty() {
            check(&String::from_utf8_lossy(&bytes), &name);
            compared += 1;
        }
    }

    assert!(compared > 0);
    println!("compared {compared} pages");
}

/// Returns how many pages of each kind a test generates.
fn rounds() -> usize {
    std::env::var("DIFFERENTIAL_ROUNDS").map_or(4000, |rounds| rounds.parse().unwrap())
}

/// Joins a random sequence of `pieces`, which are separated by `|`.
fn generate(rng: &mut fastrand::Rng, pieces: &str) -> String {
    let pieces: Vec<&str> = pieces.split('|').collect();
    let count = rng.usize(..40);
    (0..count).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

#[test]
fn malformed_pages_give_the_standard_tree() {
    const TAGS: &str = "<a |<B |<p>|</p|</b>|<i x|<table>|<tr|<td>|</table>|<select>|<option>|<pre>|<textarea>|\
        </textarea|<title>|</TITLE|<style>|</style|<svg>|</svg>|<math>|<mi>|<desc>|<template>|</template>|<body |\
        <html |<frameset>|<noscript>|<xmp>|<iframe>|<meta charset=|<br/|<long-custom-Name |<![CDATA[|]]>|]|<|</|>|>|>|\
        /|=|\"|'| | |\n|\r|\x0c|\0|x|é";
    const ATTRIBUTES: &str = "<a |</a |<svg |>|/|=|=|\"|'| |\t|\r\n|\0|id|ID|x|é|&amp|&amp;|&not|&notin;|&#|<|`";
    const COMMENTS: &str = "<!--|<!|<?|</|-|--|-->|--!>|!|>|<|x|\0| |<!DocType| html| PUBLIC| SYSTEM|\"|'|<p>";
    const SCRIPTS: &str =
        "<script>|<script>|<SCRIPT|</script|</script>|</scripts|<!--|<!-|-->|-|>|<|/| |\0|x|&amp;|<plaintext>";
    const REFERENCES: &str = "&|&|&#|&#x|&#X|;|amp|AMP|lt|not|in|it|acE|0|10|13|128|80|9f|d800|FFFF|110000|\
        99999999999|=| |é|\0|<a b='|'>|<pre>|<title>|</title>|<table>";
    let mut rng = fastrand::Rng::with_seed(5);

    for _ in 0..rounds() {
        for pieces in [TAGS, ATTRIBUTES, COMMENTS, SCRIPTS, REFERENCES] {
            let mut html = generate(&mut rng, pieces);
            html.push_str(&generate(&mut rng, TAGS));
            // About half of the pages are truncated at a random place.
            let length = html.floor_char_boundary(rng.usize(..=2 * html.len()));
            html.truncate(length);

            assert_parses_as_the_standard_says(&html, &html);
        }
    }
}

#[test]
fn any_order_of_tags_gives_the_standard_tree() {
    const NAMES: &str = "a address annotation-xml applet area article b base bgsound big body br button caption center \
        clippath code col colgroup dd desc details dialog div dl dt em embed font foreignobject form frame frameset g h1 \
        h2 head hr html i iframe image img input isindex keygen li link listing main malignmark marquee math menu meta \
        mglyph mi mtext nobr noembed noframes noscript object ol optgroup option p param plaintext pre rb rp rt rtc \
        ruby script search select source span style svg table tbody td template textarea tfoot th thead title tr ul wbr \
        x-y xmp";
    // Drawing from one of these sets reaches states that a draw from all the names seldom would.
    const THEMES: [&str; 6] = [
        "table caption colgroup col tbody thead tfoot tr td th template form input select",
        "a b b i nobr font p div li table td object",
        "svg math mi desc foreignobject annotation-xml title font p b table td",
        "html head body frameset frame noframes noscript template meta",
        "select option optgroup hr input button form ruby rt rtc",
        "b i em u s div",
    ];
    const ATTRIBUTES: [&str; 8] =
        ["/", " id=1", " id=2 x=y", " x=y id=2", " type=HIDDEN", " color", " encoding=text/HTML", FOREIGN_ATTRIBUTES];
    const FOREIGN_ATTRIBUTES: &str = " viewbox=0 definitionurl xlink:href=a xlink:x xmlns xml:lang=\"<&\u{a0}>\"";
    const OTHERS: [&str; 9] = ["x", " ", "\n", " x y", "\0", "<!--c-->", "<!doctype html>", "<![CDATA[d]]>", "</>"];
    let all_names: Vec<&str> = NAMES.split(' ').collect();
    let mut rng = fastrand::Rng::with_seed(8);

    for _ in 0..4 * rounds() {
        let mut names: Vec<&str> = rng.choice(THEMES).unwrap().split(' ').collect();
        for _ in 0..rng.usize(..20) {
            names.push(rng.choice(&all_names).unwrap());
        }

        let mut html = String::new();
        for _ in 0..rng.usize(..50) {
            let name = rng.choice(&names).unwrap();
            match rng.u8(..10) {
                0..4 => html.push_str(&format!("<{name}>")),
                4 => html.push_str(&format!("<{name}{}>", rng.choice(ATTRIBUTES).unwrap())),
                5..8 => html.push_str(&format!("</{name}>")),
                _ => html.push_str(rng.choice(OTHERS).unwrap()),
            }
        }
        assert_parses_as_the_standard_says(&html, &html);
    }
}

#[test]
fn doctypes_select_the_standard_mode() {
    const PIECES: [&[&str]; 5] = [
        &[" html", "HTML", " htm", ""],
        &[" PUBLIC ", " public", " SYSTEM ", "PUBLIC ", " ", " x"],
        &["", "''", "'html'", "'html", "\"-//W3C//DTD HTML 4.01 Transitional//EN\"", "'-//IETF//DTD HTML//EN'", "'x'"],
        &["", " ", " ''", "'http://www.ibm.com/data/dtd/v11/ibmxhtml1-transitional.dtd'", " \"x", " x"],
        &["", " ", " x"],
    ];
    let mut rng = fastrand::Rng::with_seed(9);

    for _ in 0..rounds() {
        let contents = PIECES.map(|choices| *rng.choice(choices).unwrap()).concat();
        let html = format!("<!DOCTYPE{contents}><p><table>");
        let is_quirks_mode = Dom::parse(&html).unwrap().is_quirks_mode;

        assert_eq!(is_quirks_mode, ReferenceTree::parse(&html).is_quirks_mode(), "in {html:?}");
        assert_parses_as_the_standard_says(&html, &html);
    }
}

#[test]
#[ignore = "needs HTML5LIB_TESTS, the folder of html5lib-tests that holds the tree-construction cases"]
fn the_inputs_of_html5lib_tests_give_the_standard_tree() {
    let mut compared = 0;
    for entry in fs::read_dir(std::env::var_os("HTML5LIB_TESTS").unwrap()).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_none_or(|extension| extension != "dat") {
            continue;
        }
        for case in fs::read_to_string(path).unwrap().split("#data\n").skip(1) {
            let (input, _expected) = case.split_once("#errors").unwrap();
            let html = input.strip_suffix('\n').unwrap_or(input);
            assert_parses_as_the_standard_says(html, html);
            compared += 1;
        }
    }

    assert!(compared > 0);
    println!("compared {compared} cases");
}

#[test]
#[ignore = "needs DIFFERENTIAL_PAGES, a list of folders of .html or .html.gz files"]
fn real_pages_give_the_standard_tree() {
    check_real_pages(assert_parses_as_the_standard_says);
}
