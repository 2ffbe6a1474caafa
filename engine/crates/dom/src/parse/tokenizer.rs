//! The HTML standard's tokenizer. It finds the end of each token by searching, where a streaming tokenizer must step
//! through states.
//!
//! The tree's strings start with a copy of the source, so a name or a text that needs no change is only a pair of
//! offsets. Any other is appended to those strings.

use htmlize::Context;
use memchr::{memchr, memchr2, memmem};

use super::delimiters::{self, CommentExtent, ends_name, starts_with_markup};
use super::limits::Limits;
use super::references;
use super::token::{ElementText, Kind, Token};
use crate::LimitExceeded;
use crate::tag::Tag;
use crate::tree::{Dom, Span, StoredAttribute};

/// The standard puts this in place of a NUL everywhere except in ordinary text.
pub const REPLACEMENT_CHARACTER: &str = "\u{fffd}";

/// For each byte, whether it can be part of a name just as it is written.
static IS_PLAIN_NAME_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < table.len() {
        table[byte] = matches!(byte as u8, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b':');
        byte += 1;
    }
    table
};

/// A cursor over a page. Each `read_*` method starts at `position` and moves it past what it reads.
pub struct Tokenizer<'a> {
    source: &'a str,
    /// The offset of the next byte to read.
    position: usize,
    /// If this is false, the searches for a NUL are skipped.
    has_nul: bool,
}

impl<'a> Tokenizer<'a> {
    /// Returns a tokenizer at the start of `source`, which has no carriage return.
    pub fn new(source: &'a str, has_nul: bool) -> Self {
        Self { source, position: 0, has_nul }
    }

    /// Reads the next token. `allows_cdata` says whether the parser is inside SVG or MathML.
    #[inline]
    pub fn read_token(
        &mut self,
        allows_cdata: bool,
        dom: &mut Dom,
        limits: &mut Limits,
    ) -> Result<Token, LimitExceeded> {
        loop {
            return Ok(match self.remaining() {
                [] => Token::new(Kind::EndOfFile, Span::default()),
                [b'<', first, ..] if first.is_ascii_alphabetic() => self.read_tag(Kind::Start, "<", dom, limits)?,
                [b'<', b'/', first, ..] if first.is_ascii_alphabetic() => {
                    self.read_tag(Kind::End, "</", dom, limits)?
                }
                [b'<', b'/', b'>', ..] => {
                    self.position += "</>".len();
                    continue;
                }
                [b'<', b'!', b'-', b'-', ..] => self.read_comment(dom),
                [b'<', b'!', ..] => self.read_declaration(allows_cdata, dom),
                [b'<', b'/', _, ..] => self.read_until_tag_end(Kind::Comment, "</", dom),
                // The question mark is part of the comment's text.
                [b'<', b'?', ..] => self.read_until_tag_end(Kind::Comment, "<", dom),
                _ => self.read_text(dom),
            });
        }
    }

    /// Reads the contents of an element such as `script`, `style` or `title`, up to its end tag.
    pub fn read_element_text(&mut self, kind: ElementText, dom: &mut Dom) -> Token {
        let input = self.remaining();
        let end = match kind {
            ElementText::Escapable(tag) | ElementText::Raw(tag) => {
                delimiters::find_end_tag(input, tag.name().unwrap_or_default())
            }
            ElementText::Script => delimiters::find_script_end(input),
            ElementText::RestOfPage => None,
        };
        let mut text = self.take(end.unwrap_or(input.len()));
        if matches!(kind, ElementText::Escapable(_)) {
            text = self.decode(text, Context::General, dom);
        }
        Token::new(Kind::Text, self.replace_nuls(text, dom))
    }

    fn remaining(&self) -> &'a [u8] {
        &self.source.as_bytes()[self.position..]
    }

    /// Consumes `length` bytes.
    fn take(&mut self, length: usize) -> Span {
        let start = self.position;
        self.position += length;
        Span::new(start, self.position)
    }

    /// Counts the bytes before the first one that satisfies `is_end`, or before the end of the page.
    fn length_until(&self, is_end: impl Fn(u8) -> bool) -> usize {
        let input = self.remaining();
        input.iter().position(|&byte| is_end(byte)).unwrap_or(input.len())
    }

    fn skip_spaces(&mut self) {
        self.position += self.length_until(|byte| !byte.is_ascii_whitespace());
    }

    /// Stores a part of the source with its character references decoded.
    fn decode(&self, text: Span, context: Context, dom: &mut Dom) -> Span {
        let start = dom.strings.len();
        references::decode(&self.source[text.range()], context, &mut dom.strings);
        Span::new(start, dom.strings.len())
    }

    fn replace_nuls(&self, text: Span, dom: &mut Dom) -> Span {
        if self.has_nul { dom.replace_nuls(text, REPLACEMENT_CHARACTER) } else { text }
    }

    /// Reads text up to the next tag, comment or declaration.
    fn read_text(&mut self, dom: &mut Dom) -> Token {
        let input = self.remaining();
        let mut has_references = false;
        let mut length = 0;
        loop {
            length += memchr2(b'<', b'&', &input[length..]).unwrap_or(input.len() - length);
            if length == input.len() || starts_with_markup(&input[length..]) {
                break;
            }
            has_references |= input[length] == b'&';
            length += 1;
        }

        let text = self.take(length);
        Token::new(Kind::Text, if has_references { self.decode(text, Context::General, dom) } else { text })
    }

    /// Reads the name of a tag or an attribute, in lower case. The first byte belongs to the name, whatever it is.
    #[inline]
    fn read_name(&mut self, is_end: impl Fn(u8) -> bool, dom: &mut Dom) -> Span {
        let input = self.remaining();
        let plain_length = self.length_until(|byte| !IS_PLAIN_NAME_BYTE[usize::from(byte)]);
        if plain_length > 0 && input.get(plain_length).is_none_or(|&byte| is_end(byte)) {
            return self.take(plain_length);
        }

        let length = 1 + input[1..].iter().take_while(|&&byte| !is_end(byte)).count();
        let written = self.take(length);
        let name = dom.add_string(&self.source[written.range()]);
        dom.strings[name.range()].make_ascii_lowercase();
        self.replace_nuls(name, dom)
    }

    /// Reads a start tag or an end tag. If the page ends inside the tag, the tag is dropped.
    #[inline]
    fn read_tag(
        &mut self,
        kind: Kind,
        opening: &str,
        dom: &mut Dom,
        limits: &mut Limits,
    ) -> Result<Token, LimitExceeded> {
        self.position += opening.len();
        let name = self.read_name(ends_name, dom);
        let tag = Tag::from_name(dom.string(name));
        let first_attribute = dom.attributes.len();
        let mut is_self_closing = false;

        loop {
            match self.remaining() {
                [] => return Ok(Token::new(Kind::EndOfFile, Span::default())),
                [b'>', ..] => break,
                [separator, after @ ..] if ends_name(*separator) => {
                    is_self_closing = *separator == b'/' && after.starts_with(b">");
                    self.position += 1;
                }
                _ => {
                    limits.check_time()?;
                    self.read_attribute(first_attribute, dom);
                }
            }
        }
        self.position += ">".len();

        dom.has_frames |= matches!(tag, Tag::Frame | Tag::Frameset);
        let attributes = Span::new(first_attribute, dom.attributes.len());
        Ok(Token { kind, tag, text: name, attributes, is_self_closing })
    }

    /// Reads an attribute and stores it, unless its tag already has one of that name. The tag's attributes are those
    /// from the index `first_attribute` on.
    #[inline]
    fn read_attribute(&mut self, first_attribute: usize, dom: &mut Dom) {
        let name = self.read_name(|byte| byte == b'=' || ends_name(byte), dom);
        let mut value = Span::default();
        self.skip_spaces();
        if self.remaining().starts_with(b"=") {
            self.position += "=".len();
            self.skip_spaces();
            value = self.read_attribute_value(dom);
        }

        // Names such as `data-1` and `data-2` differ at the end, so that is where the comparison starts.
        let has_same_name = |other: &StoredAttribute| {
            other.name.len() == name.len() && dom.bytes(other.name).iter().rev().eq(dom.bytes(name).iter().rev())
        };
        if !dom.attributes[first_attribute..].iter().any(has_same_name) {
            let value = self.replace_nuls(value, dom);
            dom.attributes.push(StoredAttribute { name, value, has_namespace: false });
        }
    }

    /// Reads a quoted or an unquoted value. A quote that is never closed runs to the end of the page.
    #[inline]
    fn read_attribute_value(&mut self, dom: &mut Dom) -> Span {
        let [quote @ (b'"' | b'\''), input @ ..] = self.remaining() else {
            let length = self.length_until(|byte| byte.is_ascii_whitespace() || byte == b'>');
            let value = self.take(length);
            return self.decode(value, Context::Attribute, dom);
        };
        self.position += 1;

        let value = match memchr2(*quote, b'&', input) {
            Some(index) if input[index] == b'&' => {
                let value = self.take(memchr(*quote, input).unwrap_or(input.len()));
                self.decode(value, Context::Attribute, dom)
            }
            closing_quote => self.take(closing_quote.unwrap_or(input.len())),
        };
        self.position = self.source.len().min(self.position + 1);
        value
    }

    fn read_comment(&mut self, dom: &mut Dom) -> Token {
        self.position += "<!--".len();
        let CommentExtent { text_length, closing_length } = delimiters::measure_comment(self.remaining());
        let text = self.take(text_length);
        self.position += closing_length;
        Token::new(Kind::Comment, self.replace_nuls(text, dom))
    }

    /// Reads markup that starts with `<!` but not with `<!--`.
    fn read_declaration(&mut self, allows_cdata: bool, dom: &mut Dom) -> Token {
        const DOCTYPE: &str = "<!doctype";
        const CDATA: &str = "<![CDATA[";

        let input = self.remaining();
        if input.get(..DOCTYPE.len()).is_some_and(|start| start.eq_ignore_ascii_case(DOCTYPE.as_bytes())) {
            self.read_until_tag_end(Kind::Doctype, DOCTYPE, dom)
        } else if allows_cdata && input.starts_with(CDATA.as_bytes()) {
            Token::new(Kind::Text, self.read_between(CDATA, "]]>"))
        } else {
            self.read_until_tag_end(Kind::Comment, "<!", dom)
        }
    }

    /// Reads a doctype, or malformed markup such as `<?xml ...>` that counts as a comment. Both end at the next `>`.
    fn read_until_tag_end(&mut self, kind: Kind, opening: &str, dom: &mut Dom) -> Token {
        let text = self.read_between(opening, ">");
        Token::new(kind, self.replace_nuls(text, dom))
    }

    /// Skips `opening`, and returns what comes before the next `closing` or the end of the page.
    fn read_between(&mut self, opening: &str, closing: &str) -> Span {
        self.position += opening.len();
        let input = self.remaining();
        let Some(length) = memmem::find(input, closing.as_bytes()) else { return self.take(input.len()) };
        let text = self.take(length);
        self.position += closing.len();
        text
    }
}
