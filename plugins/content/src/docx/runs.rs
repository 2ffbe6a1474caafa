//! Reads the text inside one paragraph. A run is a stretch of it in one format.

use std::collections::HashMap;
use std::rc::Rc;

use scrape_plugin_sdk::prelude::*;

use super::package::Relationships;
use super::styles::Styles;
use super::xml::{self, Node};
use crate::blocks::link::{self, MAX_URL_BYTES};
use crate::blocks::{Role, Span, Style};

/// The deepest that elements are followed, which keeps recursion within the stack.
const MAX_DEPTH: usize = 100;

/// The two series of notes, each of which has its own part and its own ids.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum NoteKind {
    /// A note at the foot of a page.
    Footnote,
    /// A note at the end of the document.
    Endnote,
}

/// Identifies a note.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NoteReference {
    /// The series that it is in.
    pub kind: NoteKind,
    /// Its id in that series.
    pub id: String,
}

/// Collects the content of one paragraph.
pub struct Runs<'a, 'xml> {
    /// The document's styles.
    pub styles: &'a Styles,
    /// The URLs that the paragraph's part refers to.
    pub links: &'a Relationships,
    /// The file's URL, against which links are resolved.
    pub base_url: &'a str,
    /// The number of each note that the document has referred to so far.
    pub note_numbers: &'a mut HashMap<NoteReference, usize>,
    /// The text so far.
    pub spans: Vec<Span>,
    /// The text boxes that are anchored in the paragraph.
    pub text_boxes: Vec<Node<'xml, 'xml>>,
    /// The link of the field that the text is in. A field is text that Word computes from an instruction.
    pub field_link: Option<Rc<str>>,
    /// The instruction of the field that is being read.
    pub instruction: String,
}

/// Fails if an element at this depth is too deep to follow.
pub fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(Error::new(format!("the DOCX file has elements that are nested more than {MAX_DEPTH} deep")));
    }
    Ok(())
}

impl<'xml> Runs<'_, 'xml> {
    /// Adds the content of an element's children, in the style and with the link of `outer`.
    pub fn push_children(&mut self, element: Node<'xml, 'xml>, outer: &Span, depth: usize) -> Result<()> {
        check_depth(depth)?;
        for child in element.children().filter(Node::is_element) {
            match xml::name(child) {
                // Properties, deleted text, a second copy for older programs, and the reading above a character.
                "pPr" | "rPr" | "sdtPr" | "del" | "moveFrom" | "Fallback" | "rt" => {}
                "t" => self.push(&child.text().unwrap_or_default().replace('\n', " "), outer),
                "tab" | "ptab" => self.push("\t", outer),
                "br" | "cr" => self.push("\n", outer),
                "noBreakHyphen" => self.push("-", outer),
                "footnoteReference" => self.push_note(NoteKind::Footnote, child),
                "endnoteReference" => self.push_note(NoteKind::Endnote, child),
                "txbxContent" => self.text_boxes.push(child),
                "instrText" => self.instruction += child.text().unwrap_or_default(),
                "fldChar" => self.pass_field_mark(child),
                "r" => {
                    if let Some(style) = self.style_of(child) {
                        self.push_children(child, &Span { style, ..outer.clone() }, depth + 1)?;
                    }
                }
                "hyperlink" | "fldSimple" => {
                    self.push_children(child, &Span { link: self.link_of(child), ..outer.clone() }, depth + 1)?;
                }
                _ => self.push_children(child, outer, depth + 1)?,
            }
        }
        Ok(())
    }

    fn push(&mut self, text: &str, outer: &Span) {
        let link = outer.link.clone().or_else(|| self.field_link.clone());
        self.spans.push(Span { text: text.replace('\u{ad}', ""), style: outer.style, link });
    }

    fn push_note(&mut self, kind: NoteKind, reference: Node) {
        let id = xml::attribute(reference, "id").unwrap_or_default().to_owned();
        let next_number = self.note_numbers.len() + 1;
        let number = self.note_numbers.entry(NoteReference { kind, id }).or_insert(next_number);
        let style = Style { role: Role::NoteNumber, ..Style::default() };
        self.spans.push(Span { text: number.to_string(), style, link: None });
    }

    /// Handles the start of a field, the end of its instruction, or its end.
    fn pass_field_mark(&mut self, mark: Node) {
        let instruction = std::mem::take(&mut self.instruction);
        self.field_link = match xml::attribute(mark, "fldCharType") {
            Some("separate") => self.link_in_instruction(&instruction),
            _ => None,
        };
    }

    /// Returns a run's style, or `None` if it is hidden.
    fn style_of(&self, run: Node) -> Option<Style> {
        let format = self.styles.of_run(run);
        if format.is_hidden == Some(true) {
            return None;
        }
        let role = match xml::child(run, "rPr").and_then(|properties| xml::value(properties, "vertAlign")) {
            Some("superscript") => Role::Superscript,
            Some("subscript") => Role::Subscript,
            _ if format.is_code == Some(true) => Role::Code,
            _ => Role::Text,
        };
        Some(Style {
            is_bold: format.is_bold == Some(true),
            is_italic: format.is_italic == Some(true),
            is_struck: format.is_struck == Some(true),
            role,
        })
    }

    fn link_of(&self, element: Node) -> Option<Rc<str>> {
        if let Some(instruction) = xml::attribute(element, "instr") {
            return self.link_in_instruction(instruction);
        }
        let url = self.links.url(xml::attribute(element, "id")?).filter(|url| url.len() <= MAX_URL_BYTES)?;
        self.resolve(url, xml::attribute(element, "anchor"))
    }

    /// Returns the URL in an instruction such as `HYPERLINK "https://example.com/" \l "anchor"`.
    fn link_in_instruction(&self, instruction: &str) -> Option<Rc<str>> {
        let quoted = instruction.trim_start().strip_prefix("HYPERLINK")?.trim_start().strip_prefix('"')?;
        let (url, switches) = quoted.split_once('"')?;
        let anchor = switches.split_once("\\l ").and_then(|(_, rest)| rest.split('"').nth(1));
        self.resolve(url, anchor)
    }

    fn resolve(&self, url: &str, anchor: Option<&str>) -> Option<Rc<str>> {
        match anchor {
            Some(anchor) => link::resolve(&format!("{url}#{anchor}"), self.base_url),
            None => link::resolve(url, self.base_url),
        }
    }
}
