//! Turns the character codes in a PDF's strings into text and widths.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use hayro_cmap::BfString;
use hayro_font::{CMapResolverFn, CharCode, FontCache, FontGlyph, FontResolverFn, StandardFont, UNITS_PER_EM};
use hayro_syntax::object::{Array, Dict, Name, Stream};
use scrape_plugin_sdk::Result;
use unicode_normalization::char::decompose_compatible;

use super::{bidi, streams};

/// Parts of the names of bold fonts, in lower case.
const BOLD_NAMES: [&str; 11] =
    ["bold", "black", "heavy", "demi", "-medi", "cmbx", "cmb10", "sfbx", "ssbx", "libertinetb", "biolinumtb"];
/// Parts of the names of fonts whose glyphs all have one width, in lower case.
const MONOSPACE_NAMES: [&str; 11] =
    ["mono", "monl", "courier", "consol", "menlo", "cmtt", "cmsltt", "sftt", "txtt", "t1xtt", "cursor"];
/// The lowest weight that counts as bold.
const MIN_BOLD_WEIGHT: f64 = 600.0;
/// The usual width of a letter, in ems.
const TYPICAL_WIDTH: f64 = 0.5;
/// The most characters that one glyph stands for.
const MAX_GLYPH_CHARS: usize = 32;

/// What a character code stands for.
pub struct Glyph {
    /// Its text, in the order of the page. It is empty if the font does not say.
    pub text: String,
    /// How far it moves the pen along the line, at a font size of 1. In vertical writing it is negative.
    pub advance: f64,
}

/// One of a document's fonts.
pub struct Font<'a> {
    inner: hayro_font::Font<'a>,
    glyphs: RefCell<HashMap<CharCode, Rc<Glyph>>>,
    /// Whether its name or its weight says that it is bold.
    pub is_bold: bool,
    /// Whether its name says that its glyphs all have one width.
    pub is_monospace: bool,
    /// The size of its text at a font size of 1. Only fonts that are drawn by the PDF itself differ from 1.
    pub scale: f64,
}

/// Loads each font of a document once.
pub struct Fonts<'a> {
    cache: FontCache<'a>,
    substitute: FontResolverFn,
    character_maps: CMapResolverFn,
    /// The fonts by the source of their dictionaries.
    loaded: HashMap<&'a [u8], Option<Rc<Font<'a>>>>,
}

impl<'a> Fonts<'a> {
    /// Creates an empty set.
    pub fn new() -> Self {
        Self {
            cache: FontCache::new(),
            // No glyph is ever drawn, so one font can stand in for all that a file leaves out.
            substitute: Arc::new(|_| Some(StandardFont::Helvetica.get_font_data())),
            character_maps: Arc::new(hayro_cmap::load_embedded),
            loaded: HashMap::new(),
        }
    }

    /// Returns the font that a dictionary describes, unless it cannot be read. It fails if the font is too large.
    pub fn get(&mut self, dict: &Dict<'a>) -> Result<Option<Rc<Font<'a>>>> {
        if let Some(font) = self.loaded.get(dict.data()) {
            return Ok(font.clone());
        }
        check_streams(dict)?;
        let inner = self.cache.font(dict, &self.substitute, &self.character_maps);
        let font = inner.map(|inner| Rc::new(Font::new(inner, dict)));
        self.loaded.insert(dict.data(), font.clone());
        Ok(font)
    }
}

/// Returns the dictionary that describes a font's glyphs. A composite font has a separate one.
fn glyph_dict<'a>(font: &Dict<'a>) -> Dict<'a> {
    let descendant = font.get::<Array>("DescendantFonts").and_then(|fonts| fonts.iter::<Dict>().next());
    descendant.unwrap_or_else(|| font.clone())
}

/// Fails if any of the streams that loading a font unpacks is too large.
fn check_streams(font: &Dict) -> Result<()> {
    let glyphs = glyph_dict(font);
    let descriptor = glyphs.get::<Dict>("FontDescriptor").unwrap_or_default();
    for dict in [font, &glyphs, &descriptor] {
        for key in ["ToUnicode", "Encoding", "CIDToGIDMap", "FontFile", "FontFile2", "FontFile3"] {
            if let Some(stream) = dict.get::<Stream>(key) {
                streams::check_size(&stream)?;
            }
        }
    }
    Ok(())
}

impl<'a> Font<'a> {
    fn new(inner: hayro_font::Font<'a>, dict: &Dict<'a>) -> Self {
        let descriptor = glyph_dict(dict).get::<Dict>("FontDescriptor").unwrap_or_default();
        let name = dict.get::<Name>("BaseFont").or_else(|| descriptor.get("FontName"));
        let name = name.map(|name| name.as_str().to_ascii_lowercase()).unwrap_or_default();
        // A font that has only some of its glyphs has a random prefix.
        let name = name.rsplit('+').next().unwrap_or_default();

        let is_heavy = descriptor.get::<f64>("FontWeight").is_some_and(|weight| weight >= MIN_BOLD_WEIGHT);
        Self {
            inner,
            glyphs: RefCell::default(),
            is_bold: is_heavy || BOLD_NAMES.iter().any(|part| name.contains(part)),
            is_monospace: MONOSPACE_NAMES.iter().any(|part| name.contains(part)) && !name.contains("monotype"),
            scale: scale_of(dict).unwrap_or(1.0),
        }
    }

    /// Returns whether the font's text runs from top to bottom.
    pub fn is_vertical(&self) -> bool {
        !self.inner.is_horizontal()
    }

    /// Returns the character code at an offset in a string.
    pub fn read_code(&self, string: &[u8], offset: usize) -> CharCode {
        self.inner.read_code(string, offset)
    }

    /// Returns what a character code stands for.
    pub fn glyph(&self, code: CharCode) -> Rc<Glyph> {
        Rc::clone(self.glyphs.borrow_mut().entry(code).or_insert_with(|| Rc::new(self.look_up(code))))
    }

    fn look_up(&self, code: CharCode) -> Glyph {
        let unicode = match self.inner.glyph(self.inner.map_code(code), code) {
            FontGlyph::Outline(glyph) => glyph.as_unicode(),
            FontGlyph::Type3(glyph) => glyph.as_unicode(),
        };
        let text = match unicode {
            Some(BfString::Char(c)) => c.to_string(),
            Some(BfString::String(text)) => text,
            // Bitmap fonts from TeX name no characters, but their letters have their usual codes.
            None if code.len == 1 && (0x20..0x7f).contains(&code.value) => char::from(code.value as u8).to_string(),
            None => String::new(),
        };
        let advance = self.inner.code_advance(code);
        let advance = if self.is_vertical() { advance.y } else { advance.x };
        let text: String = text.chars().take(MAX_GLYPH_CHARS).collect();
        Glyph { text: bidi::to_page_order(normalise(&text)), advance: advance / f64::from(UNITS_PER_EM) }
    }
}

/// Estimates the scale of a Type 3 font from its widths, if they are far from those of ordinary text.
fn scale_of(dict: &Dict) -> Option<f64> {
    let [unit, ..] = dict.get::<[f64; 6]>("FontMatrix")?;
    let widths: Vec<f64> = dict.get::<Array>("Widths")?.iter::<f64>().filter(|&width| width > 0.0).collect();
    let mean_width = unit.abs() * widths.iter().sum::<f64>() / widths.len() as f64;
    (mean_width.is_normal() && !(0.2..1.5).contains(&mean_width)).then_some(mean_width / TYPICAL_WIDTH)
}

/// Replaces ligatures and other forms that exist only for display with ordinary letters, and drops control characters.
pub fn normalise(text: &str) -> String {
    let mut normal = String::new();
    for c in text.chars() {
        match c {
            _ if c.is_whitespace() => normal.push(' '),
            _ if c.is_control() => {}
            '\u{feff}' | '\u{fffd}'..='\u{ffff}' | '\u{200b}' => {}
            // Kangxi radicals, ligatures, and the joined forms of Arabic letters.
            '\u{2f00}'..='\u{2fdf}' | '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' => {
                decompose_compatible(c, |part| normal.push(part));
            }
            // Word's bullets, which are private characters of the fonts Symbol and Wingdings.
            '\u{f0b7}' | '\u{f0a7}' | '\u{f0d8}' | '\u{f076}' | '\u{f0fc}' => normal.push('•'),
            _ => normal.push(c),
        }
    }
    normal
}
