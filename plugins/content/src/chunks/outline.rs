//! Finds the outermost blocks of some Markdown. Everything but the blank lines between blocks is in one of them.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

/// A paragraph, a table or another block that is not inside any other.
pub struct Block<'a> {
    /// What sort of block it is.
    pub kind: Kind,
    /// Its lines, without the last line break.
    pub source: &'a str,
}

/// The sorts of block that are cut in different ways.
pub enum Kind {
    /// A heading, with its level from 1 to 6 and its text without markup.
    Heading { level: usize, text: String },
    /// A code block between fences.
    FencedCode,
    /// A table.
    Table,
    /// A list, with the offset in the block's source of the line on which each item starts.
    List { item_starts: Vec<usize> },
    /// A block quote.
    Quote,
    /// A footnote's definition.
    Note,
    /// The properties at the start of a file, between lines of dashes.
    FrontMatter,
    /// A paragraph or anything else.
    Prose,
}

/// Returns a parser for the Markdown that the built-in plugins write, and for Markdown files.
pub fn parser(markdown: &str) -> Parser<'_> {
    let mut options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_STRIKETHROUGH;
    // Without this, the end of a file's front matter would underline a heading.
    options.set(Options::ENABLE_YAML_STYLE_METADATA_BLOCKS, markdown.starts_with("---\n"));
    Parser::new_ext(markdown, options)
}

/// Returns the outermost blocks, in order.
pub fn blocks(markdown: &str) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    let mut kind = Kind::Prose;
    let mut start = 0;
    let mut previous_end = 0;
    let mut depth = 0;
    for (event, range) in parser(markdown).into_offset_iter() {
        if depth == 0 {
            start = indent_start(markdown, range.start).max(previous_end);
            // The parser reports nothing for the definitions of links.
            push_block(Kind::Prose, &markdown[previous_end..start], &mut blocks);
        }
        match (&event, &mut kind) {
            (Event::Start(tag), _) if depth == 0 => kind = kind_of(tag),
            (Event::Start(Tag::Item), Kind::List { item_starts }) if depth == 1 => {
                item_starts.push(indent_start(markdown, range.start).saturating_sub(start));
            }
            (Event::Text(words) | Event::Code(words), Kind::Heading { text, .. }) => text.push_str(words),
            (Event::SoftBreak | Event::HardBreak, Kind::Heading { text, .. }) => text.push(' '),
            _ => {}
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            previous_end = start + markdown[start..range.end.max(start)].trim_end().len();
            push_block(std::mem::replace(&mut kind, Kind::Prose), &markdown[start..previous_end], &mut blocks);
        }
    }
    push_block(Kind::Prose, &markdown[previous_end..], &mut blocks);
    blocks
}

/// Returns the offset of the indentation that ends at `offset`.
fn indent_start(markdown: &str, offset: usize) -> usize {
    markdown[..offset].trim_end_matches([' ', '\t']).len()
}

fn push_block<'a>(kind: Kind, source: &'a str, blocks: &mut Vec<Block<'a>>) {
    let source = if matches!(kind, Kind::List { .. }) { source } else { source.trim_start_matches(['\r', '\n']) };
    if !source.trim().is_empty() {
        blocks.push(Block { kind, source: source.trim_end() });
    }
}

fn kind_of(tag: &Tag) -> Kind {
    match tag {
        Tag::Heading { level, .. } => Kind::Heading { level: *level as usize, text: String::new() },
        Tag::CodeBlock(CodeBlockKind::Fenced(_)) => Kind::FencedCode,
        Tag::Table(_) => Kind::Table,
        Tag::List(_) => Kind::List { item_starts: Vec::new() },
        Tag::BlockQuote(_) => Kind::Quote,
        Tag::FootnoteDefinition(_) => Kind::Note,
        Tag::MetadataBlock(_) => Kind::FrontMatter,
        _ => Kind::Prose,
    }
}
