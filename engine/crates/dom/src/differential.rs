//! Checks that this crate's tokenizer gives the same tokens and the same tree as html5ever's, which follows the
//! standard step by step.

use std::cell::RefCell;
use std::fs;
use std::io::Read;
use std::path::PathBuf;

use flate2::read::GzDecoder;
use html5ever::TokenizerResult;
use html5ever::tokenizer::{BufferQueue, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts};
use html5ever::tree_builder::{TreeBuilder, TreeSink};

use super::NodeId;
use super::builder::DomBuilder;
use super::tokenizer::tokenize;

/// One step of a parse, in a form that can be compared.
#[derive(Debug, PartialEq)]
enum Observation {
    /// A run of text. Neighbouring tokens are joined, since a tokenizer may split text anywhere.
    Text(String),
    /// The description of any other token.
    Token(String),
    /// The HTML of the finished tree, or the limit that it exceeded.
    Tree(Result<String, String>),
}

/// A token sink that builds a tree and records the tokens.
struct Recorder {
    builder: TreeBuilder<NodeId, DomBuilder>,
    observations: RefCell<Vec<Observation>>,
}

impl Recorder {
    fn new(html: &str) -> Self {
        Self { builder: DomBuilder::new_tree_builder(html.len()), observations: RefCell::default() }
    }

    fn record(&self, token: &Token) {
        let mut observations = self.observations.borrow_mut();
        match (token, observations.last_mut()) {
            (Token::CharacterTokens(text), _) if text.is_empty() => {}
            (Token::CharacterTokens(text), Some(Observation::Text(earlier))) => earlier.push_str(text),
            (Token::CharacterTokens(text), _) => observations.push(Observation::Text(text.to_string())),
            _ => observations.push(Observation::Token(describe(token))),
        }
    }

    /// Returns the tokens, followed by the tree.
    fn finish(self) -> Vec<Observation> {
        let tree = match self.builder.sink.finish() {
            Ok(dom) => Ok(dom.outer_html(dom.root())),
            Err(limit) => Err(format!("{limit:?}")),
        };
        let mut observations = self.observations.into_inner();
        observations.push(Observation::Tree(tree));
        observations
    }
}

impl TokenSink for Recorder {
    type Handle = NodeId;

    fn process_token(&self, token: Token, line: u64) -> TokenSinkResult<NodeId> {
        // If it were given an error, html5ever would keep the line break after `<pre>`, which the standard drops.
        if matches!(token, Token::ParseError(_)) {
            return TokenSinkResult::Continue;
        }
        self.record(&token);
        self.builder.process_token(token, line)
    }

    fn end(&self) {
        self.builder.end();
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }
}

/// Describes a token without saying how its strings are stored, which makes no difference.
fn describe(token: &Token) -> String {
    let mut description = format!("{token:?}");
    for storage in ["shared: ", "owned: ", "inline: "] {
        description = description.replace(storage, "");
    }
    description
}

fn parse_with_our_tokenizer(html: &str) -> Vec<Observation> {
    let recorder = Recorder::new(html);
    tokenize(html, &recorder, || Ok(())).unwrap();
    recorder.finish()
}

fn parse_with_html5ever(html: &str) -> Vec<Observation> {
    let options = TokenizerOpts { discard_bom: false, ..TokenizerOpts::default() };
    let tokenizer = Tokenizer::new(Recorder::new(html), options);
    let input = BufferQueue::default();
    input.push_back(html.into());

    while !matches!(tokenizer.feed(&input), TokenizerResult::Done) {}
    tokenizer.end();
    tokenizer.sink.finish()
}

#[track_caller]
fn assert_parses_as_the_standard_says(html: &str, name: &str) {
    let actual = parse_with_our_tokenizer(html);
    let expected = parse_with_html5ever(html);
    for (actual, expected) in actual.iter().zip(&expected) {
        assert_eq!(actual, expected, "in {name:?}");
    }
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
fn malformed_pages_give_the_standard_tokens_and_tree() {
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
    let rounds = std::env::var("DIFFERENTIAL_ROUNDS").map_or(4000, |rounds| rounds.parse().unwrap());

    for _ in 0..rounds {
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
#[ignore = "needs DIFFERENTIAL_PAGES, a list of folders of .html or .html.gz files"]
fn real_pages_give_the_standard_tokens_and_tree() {
    check_real_pages(assert_parses_as_the_standard_says);
}
