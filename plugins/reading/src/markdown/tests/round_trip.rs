//! The property that the Markdown, rendered by a CommonMark library, has the text and the structure of the page.
//!
//! Both pages are reduced to their visible characters, each with the elements around it that Markdown can express.

use std::collections::BTreeSet;
use std::io::Read;

use fastrand::Rng;
use pulldown_cmark::{Options, Parser, html};
use scrape_plugin_sdk::Page;

use super::{render, with_tree};
use crate::markdown::Markdown;
use crate::tree::{ROOT, Tree};
use crate::{code, footnotes, formula};

/// Text that is, or comes close to being, Markdown's own syntax.
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "a", "word", "1", "2.", "3)", " ", " ", " ", "é", "字", "“", "😀", "*", "**", "_", "`", "``", "~", "#", "-", "+", "=",
    "&gt;", "&lt;b&gt;", "&amp;", "amp;", "[", "]", "(", ")", "!", "^", ":", "|", "\\", ".", "\n",
];

/// One visible character of a page.
#[derive(Debug, PartialEq)]
struct Character {
    character: char,
    /// Whether a space or a line break separates it from the character before.
    starts_word: bool,
    /// The headings, lists, quotes, cells and code blocks around it, the outermost first.
    blocks: Vec<String>,
    /// Its formatting, and the target of its link.
    formatting: BTreeSet<String>,
}

struct Outliner<'a> {
    tree: &'a Tree<'a>,
    page: &'a Page,
    is_excluded: &'a dyn Fn(usize) -> bool,
    characters: Vec<Character>,
    has_gap: bool,
}

impl Outliner<'_> {
    fn visit(&mut self, index: usize, mut blocks: Vec<String>, mut formatting: BTreeSet<String>) {
        let tree = self.tree;
        let node = &tree[index];
        if node.is_non_content() || (self.is_excluded)(index) {
            return;
        }
        for character in node.text.chars() {
            let starts_word = std::mem::replace(&mut self.has_gap, character.is_whitespace());
            if !character.is_whitespace() {
                let (blocks, formatting) = (blocks.clone(), formatting.clone());
                self.characters.push(Character { character, starts_word, blocks, formatting });
            }
        }

        let position =
            || tree.children(node.parent).filter(|&other| tree[other].is_block()).position(|other| other == index);
        match node.tag {
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "ul" | "ol" | "blockquote" | "pre" => {
                blocks.push(node.tag.into())
            }
            "li" | "td" | "th" => blocks.push(format!("number {}", position().unwrap())),
            "code" if tree[node.parent].tag == "pre" => {}
            "b" | "strong" => _ = formatting.insert("strong".into()),
            "i" | "em" => _ = formatting.insert("em".into()),
            "del" | "sup" | "sub" | "code" => _ = formatting.insert(node.tag.into()),
            "a" => formatting.extend(node.attr("href").and_then(|href| self.page.resolve(href))),
            _ => {}
        }
        let separates = node.is_block() || node.tag == "br";
        self.has_gap |= separates;
        for child in tree.children(index) {
            self.visit(child, blocks.clone(), formatting.clone());
        }
        self.has_gap |= separates;
    }
}

fn outline(tree: &Tree, page: &Page, is_excluded: &dyn Fn(usize) -> bool) -> Vec<Character> {
    let mut outliner = Outliner { tree, page, is_excluded, characters: Vec::new(), has_gap: true };
    outliner.visit(ROOT, Vec::new(), BTreeSet::new());
    outliner.characters
}

fn outline_of_markdown(markdown: &str) -> Vec<Character> {
    let mut rendered = String::from("<!doctype html><body>");
    let extensions = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_FOOTNOTES;
    html::push_html(&mut rendered, Parser::new_ext(markdown, extensions));
    with_tree(&rendered, |tree, page| outline(tree, page, &|_| false))
}

fn text(rng: &mut Rng) -> String {
    (0..rng.usize(1..4)).map(|_| *rng.choice(WORDS).unwrap()).collect()
}

/// Generates inline content that is inside the elements `around`.
fn inline(rng: &mut Rng, around: &[&str]) -> String {
    let mut html = String::new();
    for _ in 0..rng.usize(1..4) {
        let tag =
            rng.choice(["", "", "", "b", "strong", "i", "em", "del", "sup", "sub", "a", "code", "br", "span"]).unwrap();
        html += &match tag {
            "br" => "<br>".to_owned(),
            _ if tag.is_empty() || around.len() > 2 || (tag == "a" && around.contains(&tag)) => text(rng),
            "code" => format!("<code>{}</code>", text(rng)),
            _ => format!(
                "<{tag} href='/{}?a&amp;copy;'>{}</{tag}>",
                rng.u8(..2),
                inline(rng, &[around, &[tag]].concat())
            ),
        };
    }
    html
}

/// Generates blocks. Each has some text, since empty items and rows are left out on purpose.
fn blocks(rng: &mut Rng, depth: usize) -> String {
    let mut html = String::new();
    for _ in 0..rng.usize(1..3) {
        let tags = ["p", "p", "div", "h2", "pre", "table", "ul", "ol", "blockquote"];
        let tag = *rng.choice(if depth < 3 { &tags[..] } else { &tags[..6] }).unwrap();
        let line = |rng: &mut Rng| format!("{}x{}", inline(rng, &[]), inline(rng, &[]));
        let content = match tag {
            "ul" | "ol" => (0..rng.usize(1..3)).map(|_| format!("<li>{}</li>", blocks(rng, depth + 1))).collect(),
            "table" => (0..2).map(|_| format!("<tr><td>{}<td>{}", line(rng), inline(rng, &[]))).collect(),
            "blockquote" => blocks(rng, depth + 1),
            "pre" => format!("{}x{}", text(rng), text(rng)),
            _ => line(rng),
        };
        html += &format!("<{tag}>{content}</{tag}>{}", if rng.u8(..9) == 0 { "<hr>" } else { "" });
    }
    html
}

#[test]
fn a_generated_page_comes_back_with_its_text_and_structure() {
    for seed in 0..1500 {
        let html = format!("<!doctype html><body>{}", blocks(&mut Rng::with_seed(seed), 0));

        let markdown = render(&html);

        let expected = with_tree(&html, |tree, page| outline(tree, page, &|_| false));
        let actual = outline_of_markdown(&markdown);
        for (expected, actual) in expected.iter().zip(&actual) {
            assert_eq!(actual, expected, "seed {seed}\n{html}\n{markdown}");
        }
        assert_eq!(actual.len(), expected.len(), "seed {seed}\n{html}\n{markdown}");
    }
}

/// Returns whether a node is hidden, or is one of those that are rewritten on purpose and have tests of their own.
fn is_set_aside(tree: &Tree, index: usize, notes: &footnotes::Footnotes) -> bool {
    let node = &tree[index];
    let is_rewritten_code = || {
        let has_extras = |inner: usize| tree[inner].tag == "button" || code::is_line_numbers(tree, inner);
        code::is_block(tree, index)
            && (node.tag == "table" || code::is_gutter(tree, index) || tree.span(index).any(has_extras))
    };
    node.is_hidden()
        || matches!(node.tag, "select" | "textarea" | "tfoot")
        || notes.label_for(index).is_some()
        || formula::read(tree, index).is_some()
        || formula::is_repetition(tree, index)
        || is_rewritten_code()
}

/// Returns where a real page and its Markdown first differ in their text, their words or their headings.
fn first_difference(html: &str) -> Option<String> {
    let (expected, markdown) = with_tree(html, |tree, page| {
        let notes = footnotes::Footnotes::find(tree, ROOT, &page.url(), &|_| false);
        let is_excluded = |index| is_set_aside(tree, index, &notes);
        let markdown = Markdown { tree, page, is_excluded: &is_excluded, links: true, images: true }.render(ROOT);
        (outline(tree, page, &is_excluded), markdown)
    });
    let actual = outline_of_markdown(&markdown);

    // A table's cell or another heading cannot hold a heading, and nothing but text can be in a block of code.
    let heading = |character: &Character| {
        let is_line = |block: &&String| block.starts_with('h') || *block == "pre";
        character.blocks.iter().find(is_line).cloned()
    };
    let differs = |index: &usize| match (expected.get(*index), actual.get(*index)) {
        (Some(expected), Some(actual)) => {
            let may_be_in_cell = expected.blocks.iter().any(|block| block.starts_with("number"));
            let has_lost_heading =
                heading(expected).is_some() && heading(actual) != heading(expected) && !may_be_in_cell;
            expected.character != actual.character || (expected.starts_word && !actual.starts_word) || has_lost_heading
        }
        _ => true,
    };
    let index = (0..expected.len().max(actual.len())).find(differs)?;
    let excerpt = |characters: &[Character]| -> String {
        characters.iter().skip(index.saturating_sub(20)).take(50).map(|character| character.character).collect()
    };
    Some(format!(
        "{:?} became {:?}: {:?} {:?}",
        excerpt(&expected),
        excerpt(&actual),
        expected.get(index),
        actual.get(index)
    ))
}

#[test]
#[ignore = "it needs real pages, in the folders that MARKDOWN_PAGES lists"]
fn a_real_page_comes_back_with_its_text_and_headings() {
    let folders = std::env::var_os("MARKDOWN_PAGES").expect("MARKDOWN_PAGES is set");
    let mut count = 0;
    let mut failures = Vec::new();
    for entry in std::env::split_paths(&folders).flat_map(|folder| std::fs::read_dir(folder).unwrap()) {
        let path = entry.unwrap().path();
        if !path.to_string_lossy().ends_with(".html.gz") {
            continue;
        }
        let mut bytes = Vec::new();
        flate2::read::GzDecoder::new(std::fs::File::open(&path).unwrap()).read_to_end(&mut bytes).unwrap();
        count += 1;
        let difference = first_difference(&String::from_utf8_lossy(&bytes));
        failures.extend(difference.map(|difference| format!("{}: {difference}", path.display())));
    }

    assert!(count > 0, "no file is named *.html.gz");
    assert!(failures.is_empty(), "{} of {count} pages differ:\n{}", failures.len(), failures.join("\n"));
}
