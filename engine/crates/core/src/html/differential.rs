//! Holds the shortcuts to the standard: our tokenizer to html5ever's, and the links of a DOM to those that are streamed.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::Read;
use std::path::PathBuf;

use html5ever::TokenizerResult;
use html5ever::tokenizer::{BufferQueue, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts};
use html5ever::tree_builder::{TreeBuilder, TreeSink};

use super::{Dom, Links, NodeId};
use scrape_dom::builder::DomBuilder;
use scrape_dom::tokenizer::tokenize;

/// Builds a tree, and notes the tokens with neighbouring text joined.
struct Recorder(TreeBuilder<NodeId, DomBuilder>, RefCell<Vec<Result<String, String>>>);

impl TokenSink for Recorder {
    type Handle = NodeId;

    fn process_token(&self, token: Token, line: u64) -> TokenSinkResult<NodeId> {
        let mut seen = self.1.borrow_mut();
        match (&token, seen.last_mut()) {
            // Passed on, an error would make html5ever keep the line break after `<pre>`, which the standard drops.
            (Token::ParseError(_), _) => return TokenSinkResult::Continue,
            (Token::CharacterTokens(text), _) if text.is_empty() => {}
            (Token::CharacterTokens(text), Some(Ok(earlier))) => earlier.push_str(text),
            (Token::CharacterTokens(text), _) => seen.push(Ok(text.to_string())),
            // Whether a tendril is shared or owned is no difference.
            _ => seen.push(Err(["shared: ", "owned: ", "inline: "]
                .iter()
                .fold(format!("{token:?}"), |text, storage| text.replace(storage, "")))),
        }
        self.0.process_token(token, line)
    }

    fn end(&self) {
        self.0.end();
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.0.adjusted_current_node_present_but_not_in_html_namespace()
    }
}

#[track_caller]
fn assert_parses_as_the_standard_says(html: &str, name: &str) {
    let recorder = || Recorder(DomBuilder::new_tree_builder(html.len()), RefCell::default());
    let (ours, input) = (recorder(), BufferQueue::default());
    tokenize(html, &ours, || Ok(())).unwrap();
    let theirs = Tokenizer::new(recorder(), TokenizerOpts { discard_bom: false, ..TokenizerOpts::default() });
    input.push_back(html.into());
    while !matches!(theirs.feed(&input), TokenizerResult::Done) {}
    theirs.end();
    let [ours, theirs] = [ours, theirs.sink].map(|Recorder(parser, tokens)| {
        let tree = parser.sink.finish().map(|dom| dom.outer_html(dom.root())).map_err(|excess| format!("{excess:?}"));
        tokens.into_inner().into_iter().chain([tree]).collect::<Vec<_>>()
    });
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "in {name:?}"));
}

#[track_caller]
fn assert_links_agree(html: &str, name: &str) {
    let streamed = super::stream::links(html.as_bytes(), encoding_rs::UTF_8).unwrap();
    let walked = Links::from_dom(&Dom::parse(html).unwrap()).unwrap();
    // The URL parser ignores line breaks, which only a DOM has made uniform.
    let [streamed, walked] = [streamed, walked].map(|links| {
        let (nofollow, Links { hrefs, base, .. }) = (links.is_nofollow_for("bot"), links);
        (hrefs.iter().map(|href| href.replace(['\r', '\n'], "")).collect::<BTreeSet<_>>(), base, nofollow)
    });
    let differing: Vec<_> = streamed.0.symmetric_difference(&walked.0).collect();
    assert!(streamed == walked, "in {name:?}: {differing:?}");
}

fn generate(rng: &mut fastrand::Rng, pieces: &str) -> String {
    let pieces: Vec<&str> = pieces.split('|').collect();
    (0..rng.usize(..40)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

#[test]
fn malformed_pages_give_the_standard_tokens_and_tree() {
    const TAGS: &str = "<a |<B |<p>|</p|</b>|<i x|<table>|<tr|<td>|</table>|<select>|<option>|<pre>|<textarea>|</textarea|\
        <title>|</TITLE|<style>|</style|<svg>|</svg>|<math>|<mi>|<desc>|<template>|</template>|<body |<html |<frameset>|\
        <noscript>|<xmp>|<iframe>|<meta charset=|<br/|<long-custom-Name |<![CDATA[|]]>|]|<|</|>|>|>|/|=|\"|'| | |\n|\r|\x0c|\0|x|é";
    const ATTRIBUTES: &str = "<a |</a |<svg |>|/|=|=|\"|'| |\t|\r\n|\0|id|ID|x|é|&amp|&amp;|&not|&notin;|&#|<|`";
    const COMMENTS: &str = "<!--|<!|<?|</|-|--|-->|--!>|!|>|<|x|\0| |<!DocType| html| PUBLIC| SYSTEM|\"|'|<p>";
    const SCRIPTS: &str =
        "<script>|<script>|<SCRIPT|</script|</script>|</scripts|<!--|<!-|-->|-|>|<|/| |\0|x|&amp;|<plaintext>";
    const REFERENCES: &str = "&|&|&#|&#x|&#X|;|amp|AMP|lt|not|in|it|acE|0|10|13|128|80|9f|d800|FFFF|110000|99999999999|=| |é|\0|\
        <a b='|'>|<pre>|<title>|</title>|<table>";
    let mut rng = fastrand::Rng::with_seed(5);
    let rounds = std::env::var("DIFFERENTIAL_ROUNDS").map_or(4000, |rounds| rounds.parse().unwrap());
    for _ in 0..rounds {
        for pieces in [TAGS, ATTRIBUTES, COMMENTS, SCRIPTS, REFERENCES] {
            let html = generate(&mut rng, pieces) + &generate(&mut rng, TAGS)[..];
            let html = &html[..html.floor_char_boundary(rng.usize(..=2 * html.len()))];
            assert_parses_as_the_standard_says(html, html);
        }
    }
}

#[test]
fn a_dom_and_a_stream_find_the_same_links_in_misnested_pages() {
    const PIECES: &str = "<a href=@>|<A HREF='@&amp;é&not=1' href=no>|</a>|<area href=@>|<iframe src=@><a href=no></iframe>|\
        <link rel='x NEXT' href=@>|<link rel=icon href=no>|<meta http-equiv=Refresh content='1;url=&quot;@&quot;'>|<p>|</p>|<b>|\
        </b>|<div>|</div>|<table>|<tr>|<td>|</table>|<li>|x|<!-- <a href=no> -->|<script>'<a href=no>'</script>|\
        <textarea><a href=no></textarea>|<noscript><a href=@></noscript>|<template><a href=no></template>|\
        <template shadowrootmode=open><a href=@></template>|<svg><a href=@></a></svg>|<meta name=bot content=nofollow>";
    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..3000 {
        let parts = generate(&mut rng, PIECES);
        let html: String = parts.split('@').enumerate().map(|(number, part)| format!("{number}{part}")).collect();
        assert_links_agree(&html, &html);
    }
}

#[test]
#[ignore = "needs DIFFERENTIAL_PAGES, a list of folders of .html or .html.gz files"]
fn real_pages_give_the_standard_tree_and_the_same_links() {
    let mut pending: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("DIFFERENTIAL_PAGES").unwrap()).collect();
    let mut compared = 0;
    while let Some(path) = pending.pop() {
        let (name, mut bytes) = (path.to_string_lossy(), Vec::new());
        if let Ok(entries) = std::fs::read_dir(&path) {
            pending.extend(entries.map(|entry| entry.unwrap().path()));
        } else if name.ends_with(".html.gz") {
            flate2::read::GzDecoder::new(std::fs::File::open(&path).unwrap()).read_to_end(&mut bytes).unwrap();
        } else if name.ends_with(".html") {
            bytes = std::fs::read(&path).unwrap();
        }
        if !bytes.is_empty() {
            assert_parses_as_the_standard_says(&String::from_utf8_lossy(&bytes), &name);
            assert_links_agree(&String::from_utf8_lossy(&bytes), &name);
            compared += 1;
        }
    }
    assert!(compared > 0);
    println!("compared {compared} pages");
}
