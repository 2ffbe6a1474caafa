//! Reads the formatting that matters to a document's structure, from named styles and from paragraphs and runs.

use std::collections::HashMap;

use super::xml::{self, Node};

/// A style inherits from at most this many others. The limit also ends a cycle.
const MAX_ANCESTORS: usize = 20;
/// The outline level that stands for body text. Those below it are headings.
const BODY_OUTLINE_LEVEL: u32 = 9;
/// Fonts in which text is taken for code.
const CODE_FONTS: [&str; 6] = ["Consolas", "Courier", "Courier New", "Menlo", "Monaco", "Lucida Console"];

/// What a paragraph is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Ordinary text.
    Body,
    /// The document's title.
    Title,
    /// A heading, with its level from 1.
    Heading(usize),
    /// A quotation.
    Quote,
    /// Code.
    Code,
    /// A line of a generated table of contents.
    Contents,
}

/// Formatting in which each property is `None` if it is left to a style further up.
#[derive(Clone, Copy, Default)]
pub struct Format {
    /// What the paragraph is for.
    pub purpose: Option<Purpose>,
    /// The id of the paragraph's list. Zero means that it is in none.
    pub list: Option<u32>,
    /// The paragraph's level in its list, from 0.
    pub list_level: Option<u32>,
    /// Whether the text is bold.
    pub is_bold: Option<bool>,
    /// Whether the text is italic.
    pub is_italic: Option<bool>,
    /// Whether the text is struck out.
    pub is_struck: Option<bool>,
    /// Whether the text is hidden.
    pub is_hidden: Option<bool>,
    /// Whether the text is in a font for code.
    pub is_code: Option<bool>,
}

impl Format {
    /// Reads the formatting that a style, a paragraph or a run sets itself.
    fn read(element: Node) -> Self {
        let mut format = Self::default();
        if let Some(paragraph) = xml::child(element, "pPr") {
            format.purpose = xml::number(paragraph, "outlineLvl").map(|level| match level {
                0..BODY_OUTLINE_LEVEL => Purpose::Heading(level as usize + 1),
                _ => Purpose::Body,
            });
            let list = xml::child(paragraph, "numPr");
            format.list = list.and_then(|list| xml::number(list, "numId"));
            format.list_level = list.and_then(|list| xml::number(list, "ilvl"));
        }
        if let Some(run) = xml::child(element, "rPr") {
            format.is_bold = xml::switch(run, "b");
            format.is_italic = xml::switch(run, "i");
            format.is_struck = xml::switch(run, "strike");
            format.is_hidden = xml::switch(run, "vanish");
            let font = xml::child(run, "rFonts").and_then(|fonts| xml::attribute(fonts, "ascii"));
            format.is_code = font.map(|font| CODE_FONTS.contains(&font) || font.ends_with(" Mono"));
        }
        format
    }

    /// Fills the properties that are not set from `base`.
    fn or(self, base: Self) -> Self {
        Self {
            purpose: self.purpose.or(base.purpose),
            list: self.list.or(base.list),
            list_level: self.list_level.or(base.list_level),
            is_bold: self.is_bold.or(base.is_bold),
            is_italic: self.is_italic.or(base.is_italic),
            is_struck: self.is_struck.or(base.is_struck),
            is_hidden: self.is_hidden.or(base.is_hidden),
            is_code: self.is_code.or(base.is_code),
        }
    }
}

/// A document's named styles.
#[derive(Default)]
pub struct Styles {
    /// Each style's formatting, with what it inherits, by the style's id.
    formats: HashMap<String, Format>,
    /// The default language of the text.
    pub language: Option<String>,
}

impl Styles {
    /// Reads the part that defines the styles.
    pub fn read(root: Node) -> Self {
        let mut definitions = HashMap::new();
        for style in xml::children(root, "style") {
            let Some(id) = xml::attribute(style, "styleId") else { continue };
            let mut format = Format::read(style);
            format.purpose = purpose_of_name(xml::value(style, "name").unwrap_or(id)).or(format.purpose);
            definitions.insert(id, (format, xml::value(style, "basedOn")));
        }

        let mut formats = HashMap::new();
        for (id, definition) in &definitions {
            let lineage = std::iter::successors(Some(definition), |(_, parent)| definitions.get((*parent)?));
            let format = lineage.take(MAX_ANCESTORS).fold(Format::default(), |format, (base, _)| format.or(*base));
            formats.insert((*id).to_owned(), format);
        }

        let defaults = xml::child(root, "docDefaults");
        let language = defaults.and_then(|defaults| defaults.descendants().find_map(|node| xml::value(node, "lang")));
        Self { formats, language: language.map(str::to_owned) }
    }

    /// Returns a paragraph's formatting, with that of its style.
    pub fn of_paragraph(&self, paragraph: Node) -> Format {
        let id = xml::child(paragraph, "pPr").and_then(|properties| xml::value(properties, "pStyle"));
        Format::read(paragraph).or(self.by_id(id))
    }

    /// Returns a run's formatting, with that of its style.
    pub fn of_run(&self, run: Node) -> Format {
        let id = xml::child(run, "rPr").and_then(|properties| xml::value(properties, "rStyle"));
        Format::read(run).or(self.by_id(id))
    }

    /// Returns a style's formatting. A style that is not defined is judged by its id.
    fn by_id(&self, id: Option<&str>) -> Format {
        let Some(id) = id else { return Format::default() };
        self.formats.get(id).copied().unwrap_or_else(|| Format { purpose: purpose_of_name(id), ..Format::default() })
    }
}

/// Recognises the usual names of styles. Word stores those of its own in English, whatever its language.
fn purpose_of_name(name: &str) -> Option<Purpose> {
    let name = name.to_ascii_lowercase().replace(' ', "");
    let level_after = |prefix| name.strip_prefix(prefix)?.parse::<usize>().ok();
    match name.as_str() {
        "title" => Some(Purpose::Title),
        "subtitle" | "author" | "date" => Some(Purpose::Body),
        "quote" | "intensequote" | "blocktext" | "quotations" => Some(Purpose::Quote),
        "code" | "sourcecode" | "htmlpreformatted" | "preformattedtext" | "macro" => Some(Purpose::Code),
        "tocheading" => Some(Purpose::Contents),
        _ if level_after("toc").is_some() => Some(Purpose::Contents),
        _ => level_after("heading").map(Purpose::Heading),
    }
}
