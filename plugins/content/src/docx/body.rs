//! Turns the paragraphs and tables of a Word document into blocks.

use std::collections::HashMap;

use scrape_plugin_sdk::prelude::*;

use super::numbering::{Marker, Numbering};
use super::package::Relationships;
use super::runs::{NoteReference, Runs, check_depth};
use super::styles::{Format, Purpose, Styles};
use super::xml::{self, Node};
use crate::blocks::{self, Block, Role, Span};

/// Word allows a table this many columns, so no cell spans more.
const MAX_COLUMNS: u32 = 63;

/// Reads a document's content, and keeps the counts that run through it.
pub struct Body<'a> {
    styles: &'a Styles,
    numbering: Numbering,
    base_url: &'a str,
    note_numbers: HashMap<NoteReference, usize>,
}

impl<'a> Body<'a> {
    /// Creates a reader for the document at `base_url`.
    pub fn new(styles: &'a Styles, numbering: Numbering, base_url: &'a str) -> Self {
        Self { styles, numbering, base_url, note_numbers: HashMap::new() }
    }

    /// Returns the number of each note that has been referred to.
    pub fn note_numbers(&self) -> &HashMap<NoteReference, usize> {
        &self.note_numbers
    }

    /// Returns the blocks inside an element.
    pub fn read(&mut self, element: Node, links: &Relationships) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        self.push_children(element, links, 0, &mut blocks)?;
        Ok(blocks)
    }

    /// Returns the content of an element with a line for each of its blocks.
    pub fn read_flat(&mut self, element: Node, links: &Relationships) -> Result<Vec<Span>> {
        self.read(element, links).map(flatten)
    }

    fn push_children(
        &mut self,
        element: Node,
        links: &Relationships,
        depth: usize,
        out: &mut Vec<Block>,
    ) -> Result<()> {
        check_depth(depth)?;
        for child in element.children() {
            match xml::name(child) {
                "p" => self.push_paragraph(child, links, depth + 1, out)?,
                "tbl" => self.push_table(child, links, depth + 1, out)?,
                "sdt" | "sdtContent" | "customXml" | "ins" | "moveTo" | "AlternateContent" | "Choice" => {
                    self.push_children(child, links, depth + 1, out)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn push_paragraph(
        &mut self,
        element: Node,
        links: &Relationships,
        depth: usize,
        out: &mut Vec<Block>,
    ) -> Result<()> {
        let mut runs = Runs {
            styles: self.styles,
            links,
            base_url: self.base_url,
            note_numbers: &mut self.note_numbers,
            spans: Vec::new(),
            text_boxes: Vec::new(),
            field_link: None,
            instruction: String::new(),
        };
        runs.push_children(element, &Span::default(), depth)?;
        let Runs { spans, text_boxes, .. } = runs;

        // A deleted item must not be counted in its list.
        if spans.is_empty() && text_boxes.is_empty() && is_deleted(element) {
            return Ok(());
        }

        let format = self.styles.of_paragraph(element);
        let list_level = format.list_level.unwrap_or(0) as usize;
        let marker = match format.list {
            None | Some(0) => Marker::Blank,
            Some(list) => self.numbering.next_marker(list, list_level),
        };
        push_block(spans, format, marker, out);

        for text_box in text_boxes {
            self.push_children(text_box, links, depth + 1, out)?;
        }
        Ok(())
    }

    /// Adds a table. One with a single column is only a frame, so its content is added in its place.
    fn push_table(&mut self, table: Node, links: &Relationships, depth: usize, out: &mut Vec<Block>) -> Result<()> {
        let mut rows = Vec::new();
        for row in parts(table, "tr") {
            let properties = xml::child(row, "trPr");
            if properties.is_some_and(|properties| xml::child(properties, "del").is_some()) {
                continue;
            }
            let skipped = properties.and_then(|properties| xml::number(properties, "gridBefore")).unwrap_or(0);
            let mut cells: Vec<Vec<Block>> = (0..skipped.min(MAX_COLUMNS)).map(|_| Vec::new()).collect();
            for cell in parts(row, "tc") {
                let mut content = Vec::new();
                self.push_children(cell, links, depth + 1, &mut content)?;
                cells.push(content);
                let span = xml::child(cell, "tcPr").and_then(|properties| xml::number(properties, "gridSpan"));
                cells.extend((1..span.unwrap_or(1).min(MAX_COLUMNS)).map(|_| Vec::new()));
            }
            if cells.iter().any(|cell| !cell.is_empty()) {
                rows.push(cells);
            }
        }

        if rows.iter().all(|cells| cells.len() == 1) {
            out.extend(rows.into_iter().flatten().flatten());
        } else {
            out.push(Block::Table(rows.into_iter().map(|cells| cells.into_iter().map(flatten).collect()).collect()));
        }
        Ok(())
    }
}

/// Returns whether a tracked change deletes the end of a paragraph, or moves it elsewhere.
fn is_deleted(paragraph: Node) -> bool {
    let end_mark = xml::child(paragraph, "pPr").and_then(|properties| xml::child(properties, "rPr"));
    end_mark.is_some_and(|mark| mark.children().any(|change| matches!(xml::name(change), "del" | "moveFrom")))
}

/// Returns a table's rows or a row's cells, including those that are wrapped in a content control.
fn parts<'a, 'input>(parent: Node<'a, 'input>, name: &str) -> Vec<Node<'a, 'input>> {
    let mut found = Vec::new();
    let mut pending: Vec<Node> = parent.children().rev().collect();
    while let Some(node) = pending.pop() {
        if xml::name(node) == name {
            found.push(node);
        } else if matches!(xml::name(node), "sdt" | "sdtContent" | "customXml") {
            pending.extend(node.children().rev());
        }
    }
    found
}

/// Adds a paragraph as the block that its format calls for. Paragraphs of code in a row become one block.
fn push_block(spans: Vec<Span>, format: Format, marker: Marker, out: &mut Vec<Block>) {
    let text = blocks::text_of(&spans);
    let purpose = format.purpose.unwrap_or(Purpose::Body);
    if purpose == Purpose::Code
        && let Some(Block::Code(code)) = out.last_mut()
    {
        code.push('\n');
        return code.push_str(&text);
    }
    let refers_to_note = spans.iter().any(|span| span.style.role == Role::NoteNumber);
    if text.trim().is_empty() && !refers_to_note {
        return;
    }

    let depth = format.list_level.unwrap_or(0) as usize;
    out.push(match (purpose, marker) {
        (Purpose::Contents, _) => return,
        (Purpose::Title, _) => Block::Title(spans),
        (Purpose::Heading(level), _) => Block::Heading(level, spans),
        (Purpose::Code, _) => Block::Code(text),
        (_, Marker::Bullet) => Block::Item { depth, number: None, spans },
        (_, Marker::Number(number)) => Block::Item { depth, number: Some(number), spans },
        (Purpose::Quote, Marker::Blank) => Block::Quote(spans),
        (Purpose::Body, Marker::Blank) => Block::Paragraph(spans),
    });
}

/// Puts each block on a line, for a table's cell or a note.
fn flatten(content: Vec<Block>) -> Vec<Span> {
    let mut flat = Vec::new();
    for block in content {
        if !flat.is_empty() {
            flat.push(Span::plain("\n"));
        }
        match block {
            Block::Code(text) => flat.push(Span::plain(text)),
            Block::Title(spans)
            | Block::Heading(_, spans)
            | Block::Paragraph(spans)
            | Block::Quote(spans)
            | Block::Item { spans, .. }
            | Block::Note(_, spans) => {
                flat.extend(spans);
            }
            Block::Table(rows) => {
                for row in rows {
                    flat.extend(row.into_iter().flat_map(|cell| cell.into_iter().chain([Span::plain(" ")])));
                    flat.push(Span::plain("\n"));
                }
            }
        }
    }
    flat
}
