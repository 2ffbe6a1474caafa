//! Checks that streaming a page finds the same links as walking its DOM.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::PathBuf;

use flate2::read::GzDecoder;

use super::{Dom, Links, stream};

/// The parts of [`Links`] on which the two methods must agree.
#[derive(PartialEq)]
struct LinkSummary {
    hrefs: BTreeSet<String>,
    base: Option<String>,
    is_nofollow: bool,
}

impl LinkSummary {
    fn new(links: Links) -> Self {
        // Only a DOM normalises line breaks, and the URL parser ignores them anyway.
        let hrefs = links.hrefs.iter().map(|href| href.replace(['\r', '\n'], "")).collect();
        Self { hrefs, is_nofollow: links.is_nofollow_for("bot"), base: links.base }
    }
}

#[track_caller]
fn assert_links_agree(html: &str, name: &str) {
    let streamed = LinkSummary::new(stream::links(html.as_bytes(), encoding_rs::UTF_8).unwrap());
    let walked = LinkSummary::new(Links::from_dom(&Dom::parse(html).unwrap()).unwrap());

    let differing: Vec<_> = streamed.hrefs.symmetric_difference(&walked.hrefs).collect();
    assert!(streamed == walked, "in {name:?}: {differing:?}");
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

/// Joins a random sequence of `pieces`, which are separated by `|`.
fn generate(rng: &mut fastrand::Rng, pieces: &str) -> String {
    let pieces: Vec<&str> = pieces.split('|').collect();
    let count = rng.usize(..40);
    (0..count).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

#[test]
fn a_dom_and_a_stream_find_the_same_links_in_misnested_pages() {
    const PIECES: &str = "<a href=@>|<A HREF='@&amp;é&not=1' href=no>|</a>|<area href=@>|\
        <iframe src=@><a href=no></iframe>|<link rel='x NEXT' href=@>|<link rel=icon href=no>|\
        <meta http-equiv=Refresh content='1;url=&quot;@&quot;'>|<p>|</p>|<b>|</b>|<div>|</div>|<table>|<tr>|<td>|\
        </table>|<li>|x|<!-- <a href=no> -->|<script>'<a href=no>'</script>|\
        <textarea><a href=no></textarea>|<noscript><a href=@></noscript>|<template><a href=no></template>|\
        <template shadowrootmode=open><a href=@></template>|<svg><a href=@></a></svg>|<meta name=bot content=nofollow>";
    let mut rng = fastrand::Rng::with_seed(6);

    for _ in 0..3000 {
        // Each `@` is replaced by a number, so that no two links are the same.
        let template = generate(&mut rng, PIECES);
        let html: String = template.split('@').enumerate().map(|(number, part)| format!("{number}{part}")).collect();

        assert_links_agree(&html, &html);
    }
}

#[test]
#[ignore = "needs DIFFERENTIAL_PAGES, a list of folders of .html or .html.gz files"]
fn real_pages_give_the_same_links_from_a_dom_and_a_stream() {
    check_real_pages(assert_links_agree);
}
