//! Follows the drawing instructions of a page as far as they place text. Paths, colours and images are skipped.

use std::rc::Rc;

use hayro_font::kurbo::{Affine, Point, Vec2};
use hayro_syntax::content::{Instruction, UntypedIter};
use hayro_syntax::object::{Array, Dict, Name, Object, Stream};
use hayro_syntax::page::{Page, Resources};
use scrape_plugin_sdk::{Error, Result};

use super::bidi;
use super::fonts::{self, Font, Fonts};
use super::fragments::{Collector, PageText, PlacedGlyph};
use super::links::Links;
use super::metadata::decode_string;
use super::streams;
use super::text::Look;

/// The most bytes of instructions in one document. A form, which is a reusable drawing, counts each time it is drawn.
const MAX_INSTRUCTION_BYTES: usize = 256 << 20;
/// What drawing a form counts as at least, in bytes.
const MIN_FORM_BYTES: usize = 256;
/// The deepest that forms are followed inside each other.
const MAX_FORM_DEPTH: usize = 16;
/// The most graphics states that are saved and not yet restored.
const MAX_SAVED_STATES: usize = 100_000;
/// The most bytes of text in one document. The record has the text twice, and must stay within the engine's limit.
const MAX_TEXT_BYTES: usize = 24 << 20;
/// How many ems above the baseline the middle of a small letter is.
const MIDDLE_HEIGHT: f64 = 0.25;

/// The part of the graphics state that affects where text goes.
#[derive(Clone, Default)]
struct State<'a> {
    /// Maps the current coordinates to those of the page, where `y` grows downwards.
    transform: Affine,
    font: Option<Rc<Font<'a>>>,
    font_size: f64,
    character_spacing: f64,
    word_spacing: f64,
    horizontal_scale: f64,
    leading: f64,
    rise: f64,
}

/// The state within one stream of instructions.
#[derive(Default)]
struct Pen<'a> {
    state: State<'a>,
    saved_states: Vec<State<'a>>,
    /// Where the next glyph goes.
    text_matrix: Affine,
    /// Where the current line started.
    line_matrix: Affine,
    /// How many marked sections are open.
    mark_depth: usize,
    /// The text that stands for all the glyphs of an open marked section, and the depth of that section.
    replacement: Option<(String, usize)>,
}

/// Reads the pages of one document.
pub struct Interpreter<'a> {
    fonts: Fonts<'a>,
    collector: Collector,
    /// The links of the current page.
    links: Links,
    instruction_bytes: usize,
    text_bytes: usize,
    has_unknown_glyphs: bool,
    has_content: bool,
}

impl<'a> Interpreter<'a> {
    /// Creates an interpreter that has read nothing.
    pub fn new() -> Self {
        Self {
            fonts: Fonts::new(),
            collector: Collector::default(),
            links: Links::default(),
            instruction_bytes: 0,
            text_bytes: 0,
            has_unknown_glyphs: false,
            has_content: false,
        }
    }

    /// Returns the text on a page that has these links.
    pub fn read_page(&mut self, page: &Page<'a>, links: Links) -> Result<PageText> {
        // `Page::page_stream` would keep every page's instructions in memory until the end.
        let streams: Vec<Stream> = match page.raw().get::<Array>("Contents") {
            Some(array) => array.filter_iter().collect(),
            None => page.raw().get("Contents").into_iter().collect(),
        };
        let mut instructions = Vec::new();
        for stream in streams {
            let Some(data) = streams::unpack(&stream)? else { continue };
            self.count_instructions(data.len())?;
            instructions.extend_from_slice(&data);
            instructions.push(b' ');
        }

        let (width, height) = page.render_dimensions();
        self.collector = Collector::new(width.into(), height.into());
        self.links = links;
        let transform = Affine::new(page.initial_transform(true).as_coeffs());
        let state = State { transform, horizontal_scale: 1.0, ..State::default() };
        self.run(&instructions, page.resources(), state, 0)?;
        Ok(std::mem::take(&mut self.collector).finish())
    }

    /// Returns the likely reason why the pages had no text.
    pub fn explain_missing_text(&self) -> Error {
        Error::new(if self.has_unknown_glyphs {
            "the PDF's fonts do not say which characters they draw, so its text needs OCR"
        } else if self.has_content {
            "the PDF has no text; if it is a scan, it needs OCR"
        } else {
            "the PDF is damaged or blank: its pages have no content that can be read"
        })
    }

    fn count_instructions(&mut self, bytes: usize) -> Result<()> {
        self.instruction_bytes += bytes;
        if self.instruction_bytes > MAX_INSTRUCTION_BYTES {
            return Err(Error::new("the PDF is too large: its pages unpack to more than 256 MB"));
        }
        Ok(())
    }

    fn run(&mut self, instructions: &[u8], resources: &Resources<'a>, state: State<'a>, depth: usize) -> Result<()> {
        let mut pen = Pen { state, ..Pen::default() };
        let mut instructions = UntypedIter::new(instructions);
        while let Some(instruction) = instructions.next() {
            self.has_content = true;
            match (&**instruction.operator, instruction.operands().last()) {
                (b"Tj" | b"TJ", Some(text)) => self.show(text, &mut pen)?,
                (b"'" | b"\"", Some(text)) => {
                    pen.apply(&instruction);
                    self.show(text, &mut pen)?;
                }
                (b"Tf", Some(Object::Number(size))) => {
                    let Some(Object::Name(name)) = instruction.operands().next() else { continue };
                    pen.state.font = match resources.get_font(name) {
                        Some(dict) => self.fonts.get(&dict)?,
                        None => None,
                    };
                    pen.state.font_size = size.as_f64();
                }
                (b"Do", Some(Object::Name(name))) if depth < MAX_FORM_DEPTH => {
                    self.draw_form(name, resources, &pen.state, depth)?;
                }
                (b"q", _) if pen.saved_states.len() == MAX_SAVED_STATES => {
                    return Err(Error::new("the PDF is too large: a page nests more than 100,000 graphics states"));
                }
                (b"BMC" | b"BDC", properties) => pen.open_mark(properties),
                _ => pen.apply(&instruction),
            }
        }
        Ok(())
    }

    fn draw_form(&mut self, name: &Name, resources: &Resources<'a>, state: &State<'a>, depth: usize) -> Result<()> {
        let Some(form) = resources.get_x_object(name) else { return Ok(()) };
        if form.dict().get::<Name>("Subtype").is_none_or(|subtype| subtype.as_str() != "Form") {
            return Ok(());
        }
        let Some(instructions) = streams::unpack(&form)? else { return Ok(()) };
        self.count_instructions(instructions.len().max(MIN_FORM_BYTES))?;

        let mut state = state.clone();
        state.transform *= form.dict().get("Matrix").map_or(Affine::IDENTITY, Affine::new);
        let own_resources = form.dict().get::<Dict>("Resources").map(Resources::new);
        self.run(&instructions, own_resources.as_ref().unwrap_or(resources), state, depth + 1)
    }

    /// Shows a string, or an array of strings and of the distances between them.
    fn show(&mut self, text: &Object, pen: &mut Pen<'a>) -> Result<()> {
        let Some(font) = pen.state.font.clone() else { return Ok(()) };
        match text {
            Object::String(string) => self.show_string(string.as_bytes(), &font, pen),
            Object::Array(array) => {
                for item in array.iter::<Object>() {
                    match item {
                        Object::String(string) => self.show_string(string.as_bytes(), &font, pen),
                        Object::Number(gap) => pen.advance(-gap.as_f64() / 1000.0 * pen.state.font_size, &font),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
        if self.text_bytes > MAX_TEXT_BYTES {
            return Err(Error::new("the PDF is too large: it has more than 24 MB of text"));
        }
        Ok(())
    }

    fn show_string(&mut self, string: &[u8], font: &Font, pen: &mut Pen) {
        let mut offset = 0;
        while offset < string.len() && self.text_bytes <= MAX_TEXT_BYTES {
            let code = font.read_code(string, offset);
            offset += usize::from(code.len.max(1));
            let glyph = font.glyph(code);
            let replacement = pen.replacement.as_mut().map(|(text, _)| std::mem::take(text));
            let text = replacement.as_deref().unwrap_or(&glyph.text);
            self.has_unknown_glyphs |= glyph.text.is_empty();
            self.text_bytes += text.len().max(1);

            let state = &pen.state;
            let matrix = state.transform * pen.text_matrix;
            let [a, b, c, d, ..] = matrix.as_coeffs();
            let across = Vec2::new(a, b) * state.font_size * state.horizontal_scale;
            let up = Vec2::new(c, d) * state.font_size;
            let direction = if font.is_vertical() { -up } else { across };
            let word_spacing = if code.len == 1 && code.value == u32::from(b' ') { state.word_spacing } else { 0.0 };
            let origin = matrix * Point::new(0.0, state.rise);
            let middle = origin + direction * glyph.advance.abs() / 2.0 + up * MIDDLE_HEIGHT;
            let look = Look { link: self.links.at(middle).cloned(), is_monospace: font.is_monospace };
            self.collector.push(&PlacedGlyph {
                text,
                origin,
                direction,
                width: glyph.advance.abs(),
                size: up.length() * font.scale,
                is_bold: font.is_bold,
                look,
            });
            pen.advance(glyph.advance * state.font_size + state.character_spacing + word_spacing, font);
        }
    }
}

impl Pen<'_> {
    /// Applies an instruction that changes only the state.
    fn apply(&mut self, instruction: &Instruction) {
        let mut numbers = [0.0; 6];
        for (number, operand) in numbers.iter_mut().zip(instruction.operands()) {
            if let Object::Number(operand) = operand {
                *number = operand.as_f64();
            }
        }
        let [first, second, ..] = numbers;
        match &**instruction.operator {
            b"q" => self.saved_states.push(self.state.clone()),
            b"Q" => self.state = self.saved_states.pop().unwrap_or_else(|| self.state.clone()),
            b"cm" => self.state.transform *= Affine::new(numbers),
            b"BT" => self.start_line(Affine::IDENTITY),
            b"Tm" => self.start_line(Affine::new(numbers)),
            b"Td" => self.move_line(first, second),
            b"TD" => {
                self.state.leading = -second;
                self.move_line(first, second);
            }
            b"T*" | b"'" => self.move_line(0.0, -self.state.leading),
            b"\"" => {
                self.state.word_spacing = first;
                self.state.character_spacing = second;
                self.move_line(0.0, -self.state.leading);
            }
            b"Tc" => self.state.character_spacing = first,
            b"Tw" => self.state.word_spacing = first,
            b"Tz" => self.state.horizontal_scale = first / 100.0,
            b"TL" => self.state.leading = first,
            b"Ts" => self.state.rise = first,
            b"EMC" => {
                self.replacement.take_if(|(_, depth)| *depth == self.mark_depth);
                self.mark_depth = self.mark_depth.saturating_sub(1);
            }
            _ => {}
        }
    }

    /// Opens a marked section. It may give the text that its glyphs stand for, or say that they are a running header.
    fn open_mark(&mut self, properties: Option<&Object>) {
        self.mark_depth += 1;
        let Some(Object::Dict(properties)) = properties.filter(|_| self.replacement.is_none()) else { return };
        if properties.get::<Name>("Type").is_some_and(|kind| kind.as_str() == "Pagination") {
            self.replacement = Some((String::new(), self.mark_depth));
        } else if let Some(text) = properties.get::<hayro_syntax::object::String>("ActualText") {
            let text = fonts::normalise(&decode_string(text.as_bytes()));
            self.replacement = Some((bidi::to_page_order(text), self.mark_depth));
        }
    }

    fn start_line(&mut self, matrix: Affine) {
        self.line_matrix = matrix;
        self.text_matrix = matrix;
    }

    fn move_line(&mut self, x: f64, y: f64) {
        self.start_line(self.line_matrix.pre_translate(Vec2::new(x, y)));
    }

    fn advance(&mut self, distance: f64, font: &Font) {
        let step = if font.is_vertical() { (0.0, distance) } else { (distance * self.state.horizontal_scale, 0.0) };
        self.text_matrix = self.text_matrix.pre_translate(step.into());
    }
}
