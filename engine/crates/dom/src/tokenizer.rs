//! The HTML standard's tokenizer, for a page that is entirely in memory. It finds the end of each token by searching,
//! where a streaming tokenizer must step through states. A differential test checks that it agrees with html5ever's.

use std::borrow::Cow;
use std::cell::Cell;

use html5ever::tendril::StrTendril;
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{self as standard, BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult};
use html5ever::{Attribute, LocalName, QualName, local_name, ns};
use htmlize::Context;
use memchr::{memchr, memchr_iter, memchr2, memchr2_iter, memmem};

use super::LimitExceeded;

const NUL: u8 = 0;
/// The standard puts this in place of a NUL everywhere except in ordinary text.
const REPLACEMENT_CHARACTER: &str = "\u{fffd}";
/// A sink takes a line number with each token, but lines are not counted here.
const LINE_NUMBER: u64 = 1;

/// Passes each token of `html` to `sink`, and returns whether any tag was a `frame` or a `frameset`.
///
/// `check` is called for each tag and each attribute. If it fails, tokenizing stops with its error.
pub fn tokenize(
    html: &str,
    sink: &impl TokenSink,
    check: impl FnMut() -> Result<(), LimitExceeded>,
) -> Result<bool, LimitExceeded> {
    // Most pages have neither byte, and this one search saves all later work on them.
    let has_cr_or_nul = memchr2(b'\r', NUL, html.as_bytes()).is_some();
    let html = if has_cr_or_nul { Cow::Owned(normalize_newlines(html)) } else { Cow::Borrowed(html) };

    let mut tokenizer = Tokenizer {
        html: &html,
        shared_html: StrTendril::from_slice(&html),
        position: 0,
        may_have_nul: has_cr_or_nul,
        has_frames: false,
        sink,
        check,
    };
    tokenizer.run()?;
    tokenizer.emit(Token::EOFToken);
    sink.end();
    Ok(tokenizer.has_frames)
}

fn normalize_newlines(html: &str) -> String {
    html.replace("\r\n", "\n").replace('\r', "\n")
}

/// A cursor over a page. Each `read_*` method starts at `position` and moves it past what it reads.
struct Tokenizer<'a, Sink, Check> {
    html: &'a str,
    /// A reference-counted copy of `html`. Tokens hold slices of it, which saves an allocation for each.
    shared_html: StrTendril,
    /// The offset of the next byte to read.
    position: usize,
    /// If this is false, the page has no NUL and the searches for one are skipped.
    may_have_nul: bool,
    has_frames: bool,
    sink: &'a Sink,
    /// Checks the caller's limits.
    check: Check,
}

impl<'a, Sink: TokenSink, Check: FnMut() -> Result<(), LimitExceeded>> Tokenizer<'a, Sink, Check> {
    /// Reads text and markup in turn, until the page ends.
    fn run(&mut self) -> Result<(), LimitExceeded> {
        loop {
            (self.check)()?;

            let input = self.remaining();
            if !starts_with_markup(input) {
                let next_markup = memchr_iter(b'<', input).find(|&index| starts_with_markup(&input[index..]));
                self.read_text(next_markup.unwrap_or(input.len()), Some(Context::General));
            }

            // Unless the page has ended, the next byte is `<`.
            match self.remaining() {
                [] => return Ok(()),
                [_, b'/', b'>', ..] => self.position += "</>".len(),
                [_, b'/', first, ..] if first.is_ascii_alphabetic() => self.read_tag(TagKind::EndTag)?,
                [_, b'!', b'-', b'-', ..] => self.read_comment(),
                [_, b'!', ..] => self.read_declaration(),
                [_, b'/', ..] => self.read_bogus_comment("</".len()),
                // The question mark is part of the comment's text.
                [_, b'?', ..] => self.read_bogus_comment("<".len()),
                _ => self.read_tag(TagKind::StartTag)?,
            }
        }
    }

    fn remaining(&self) -> &'a [u8] {
        &self.html.as_bytes()[self.position..]
    }

    /// Sends a token other than a tag. The sink's reply is ignored, because it matters only for a start tag.
    fn emit(&self, token: Token) {
        let _ = self.sink.process_token(token, LINE_NUMBER);
    }

    /// Counts the bytes before the first one that satisfies `is_end`, or before the end of the page.
    fn length_until(&self, is_end: impl Fn(u8) -> bool) -> usize {
        let input = self.remaining();
        input.iter().position(|&byte| is_end(byte)).unwrap_or(input.len())
    }

    fn skip_spaces(&mut self) {
        self.position += self.length_until(|byte| !is_space(byte));
    }

    /// Consumes `length` bytes and returns them with each NUL replaced. Character references such as `&amp;` are
    /// decoded only if `references` gives a context, which selects the rules for text or those for attributes.
    fn take(&mut self, length: usize, references: Option<Context>) -> StrTendril {
        let start = self.position;
        self.position += length;
        let source = &self.html[start..self.position];

        let decoded = match references {
            Some(context) if memchr(b'&', source.as_bytes()).is_some() => htmlize::unescape_in(source, context),
            _ => Cow::Borrowed(source),
        };
        if self.may_have_nul && decoded.contains('\0') {
            return decoded.replace('\0', REPLACEMENT_CHARACTER).into();
        }
        match decoded {
            Cow::Owned(text) => text.into(),
            Cow::Borrowed(_) => self.shared_html.subtendril(start as u32, length as u32),
        }
    }

    /// Reads `length` bytes of text. Each NUL is a token of its own, so that the tree builder decides what it becomes.
    fn read_text(&mut self, length: usize, references: Option<Context>) {
        let end = self.position + length;
        while self.may_have_nul
            && let Some(length_before_nul) = memchr(NUL, &self.html.as_bytes()[self.position..end])
        {
            self.read_characters(length_before_nul, references);
            self.emit(Token::NullCharacterToken);
            self.position += 1;
        }
        self.read_characters(end - self.position, references);
    }

    /// Reads `length` bytes as a single text token, if there are any.
    fn read_characters(&mut self, length: usize, references: Option<Context>) {
        if length > 0 {
            let text = self.take(length, references);
            self.emit(Token::CharacterTokens(text));
        }
    }

    /// Reads the name of a tag or an attribute, in lower case. The first byte belongs to the name, whatever it is.
    fn read_name(&mut self, is_end: impl Fn(u8) -> bool) -> LocalName {
        let start = self.position;
        self.position += 1;
        self.position += self.length_until(is_end);

        let name = &self.html[start..self.position];
        if name.bytes().any(|byte| byte.is_ascii_uppercase() || byte == NUL) {
            name.to_ascii_lowercase().replace('\0', REPLACEMENT_CHARACTER).into()
        } else {
            name.into()
        }
    }

    /// Reads a start tag or an end tag. If the page ends inside the tag, the tag is dropped.
    fn read_tag(&mut self, kind: TagKind) -> Result<(), LimitExceeded> {
        self.position += match kind {
            TagKind::StartTag => "<".len(),
            TagKind::EndTag => "</".len(),
        };
        let name = self.read_name(ends_name);
        let mut tag = Tag { kind, name, self_closing: false, attrs: Vec::new(), had_duplicate_attributes: false };

        loop {
            match self.remaining() {
                [] => return Ok(()),
                [b'>', ..] => break,
                [separator, after @ ..] if ends_name(*separator) => {
                    tag.self_closing = *separator == b'/' && after.starts_with(b">");
                    self.position += 1;
                }
                _ => {
                    (self.check)()?;
                    let attribute = self.read_attribute();
                    if tag.attrs.iter().any(|earlier| earlier.name.local == attribute.name.local) {
                        tag.had_duplicate_attributes = true;
                    } else {
                        tag.attrs.push(attribute);
                    }
                }
            }
        }
        self.position += ">".len();

        self.emit_tag(tag);
        Ok(())
    }

    /// Sends a tag. If the sink replies that the element holds text rather than markup, this reads that text too.
    fn emit_tag(&mut self, tag: Tag) {
        let name = tag.name.clone();
        if matches!(name, local_name!("frame") | local_name!("frameset")) {
            self.has_frames = true;
        }
        match self.sink.process_token(Token::TagToken(tag), LINE_NUMBER) {
            TokenSinkResult::Plaintext => self.read_characters(self.remaining().len(), None),
            TokenSinkResult::RawData(kind) => self.read_raw_contents(&name, kind),
            _ => {}
        }
    }

    fn read_attribute(&mut self) -> Attribute {
        let local_name = self.read_name(|byte| ends_name(byte) || byte == b'=');
        let name = QualName::new(None, ns!(), local_name);

        self.skip_spaces();
        if !self.remaining().starts_with(b"=") {
            return Attribute { name, value: StrTendril::new() };
        }
        self.position += "=".len();
        self.skip_spaces();
        Attribute { name, value: self.read_attribute_value() }
    }

    /// Reads a quoted or an unquoted value. A quote that is never closed runs to the end of the page.
    fn read_attribute_value(&mut self) -> StrTendril {
        let [quote @ (b'"' | b'\''), after_quote @ ..] = self.remaining() else {
            let length = self.length_until(|byte| is_space(byte) || byte == b'>');
            return self.take(length, Some(Context::Attribute));
        };
        self.position += 1;

        let closing_quote = memchr(*quote, after_quote);
        let value = self.take(closing_quote.unwrap_or(after_quote.len()), Some(Context::Attribute));
        if closing_quote.is_some() {
            self.position += 1;
        }
        value
    }

    /// Reads the contents of an element such as `script`, `style` or `title`, which only its own end tag ends.
    fn read_raw_contents(&mut self, tag_name: &str, kind: RawKind) {
        let input = self.remaining();
        let end = match kind {
            RawKind::ScriptData | RawKind::ScriptDataEscaped(_) => find_script_end(input),
            _ => memchr_iter(b'<', input).find(|&index| starts_with_tag(&input[index..], b"</", tag_name)),
        };
        let references = if kind == RawKind::Rcdata { Some(Context::General) } else { None };
        self.read_characters(end.unwrap_or(input.len()), references);
    }

    fn read_comment(&mut self) {
        self.position += "<!--".len();
        self.read_comment_text(measure_comment(self.remaining()));
    }

    /// Reads malformed markup such as `<?xml ...>`, which the standard treats as a comment that ends at the next `>`.
    fn read_bogus_comment(&mut self, opening_length: usize) {
        self.position += opening_length;
        let input = self.remaining();
        let extent = match memchr(b'>', input) {
            Some(index) => CommentExtent { text_length: index, closing_length: ">".len() },
            None => CommentExtent { text_length: input.len(), closing_length: 0 },
        };
        self.read_comment_text(extent);
    }

    /// Emits the text of a comment, and skips its closing delimiter.
    fn read_comment_text(&mut self, extent: CommentExtent) {
        let text = self.take(extent.text_length, None);
        self.position += extent.closing_length;
        self.emit(Token::CommentToken(text));
    }

    /// Reads markup that starts with `<!` but not with `<!--`. A CDATA section counts only inside SVG or MathML.
    fn read_declaration(&mut self) {
        const DOCTYPE: &[u8] = b"<!doctype";
        const CDATA: &[u8] = b"<![CDATA[";

        let input = self.remaining();
        if input.get(..DOCTYPE.len()).is_some_and(|start| start.eq_ignore_ascii_case(DOCTYPE)) {
            self.read_doctype();
        } else if input.starts_with(CDATA) && self.sink.adjusted_current_node_present_but_not_in_html_namespace() {
            self.position += CDATA.len();
            self.read_cdata_contents();
        } else {
            self.read_bogus_comment("<!".len());
        }
    }

    fn read_doctype(&mut self) {
        let input = self.remaining();
        let length = memchr(b'>', input).map_or(input.len(), |index| index + 1);
        let source = self.take(length, None);
        if let Some(token) = parse_doctype(source) {
            self.emit(token);
        }
    }

    fn read_cdata_contents(&mut self) {
        const CLOSING: &[u8] = b"]]>";

        let input = self.remaining();
        let closing = memmem::find(input, CLOSING);
        self.read_text(closing.unwrap_or(input.len()), None);
        if closing.is_some() {
            self.position += CLOSING.len();
        }
    }
}

/// Returns whether `byte` is HTML whitespace. Carriage returns are replaced before tokenizing.
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\t' | b'\x0c')
}

fn ends_name(byte: u8) -> bool {
    is_space(byte) || matches!(byte, b'/' | b'>')
}

/// Returns whether `input` starts with a tag, a comment or a declaration. Any other `<` is text.
fn starts_with_markup(input: &[u8]) -> bool {
    matches!(input, [b'<', b'a'..=b'z' | b'A'..=b'Z' | b'!' | b'?', ..] | [b'<', b'/', _, ..])
}

/// Returns whether `input` starts with `opening` (`<` or `</`) and then a tag name that is exactly `name`, in any case.
fn starts_with_tag(input: &[u8], opening: &[u8], name: &str) -> bool {
    let Some(after_opening) = input.strip_prefix(opening) else { return false };
    let Some((candidate, after_name)) = after_opening.split_at_checked(name.len()) else { return false };
    candidate.eq_ignore_ascii_case(name.as_bytes()) && after_name.first().is_some_and(|&byte| ends_name(byte))
}

/// Finds the end tag of the script whose contents start `input`. After `<!--`, a script may contain a whole
/// `<script></script>` pair, whose end tag does not end the outer script.
fn find_script_end(input: &[u8]) -> Option<usize> {
    #[derive(Clone, Copy)]
    enum State {
        Script,
        Comment,
        NestedScript,
    }

    let mut state = State::Script;
    for index in memchr2_iter(b'<', b'>', input) {
        let ahead = &input[index..];
        state = match state {
            State::NestedScript if starts_with_tag(ahead, b"</", "script") => State::Comment,
            _ if starts_with_tag(ahead, b"</", "script") => return Some(index),
            State::Script if ahead.starts_with(b"<!--") => State::Comment,
            State::Comment if starts_with_tag(ahead, b"<", "script") => State::NestedScript,
            _ if input[..=index].ends_with(b"-->") => State::Script,
            unchanged => unchanged,
        };
    }
    None
}

/// The lengths in bytes of a comment's text, and of the closing delimiter that follows it.
struct CommentExtent {
    text_length: usize,
    closing_length: usize,
}

impl CommentExtent {
    /// Splits `comment` at the first of `closings` that it ends with, if there is one.
    fn from_closings(comment: &[u8], closings: &[&str]) -> Option<Self> {
        let closing = closings.iter().find(|closing| comment.ends_with(closing.as_bytes()))?;
        Some(Self { text_length: comment.len() - closing.len(), closing_length: closing.len() })
    }
}

/// Measures the comment whose `<!--` comes just before `input`.
fn measure_comment(input: &[u8]) -> CommentExtent {
    // `<!-->` and `<!--->` are complete, empty comments.
    for closing in [">", "->"] {
        if input.starts_with(closing.as_bytes()) {
            return CommentExtent { text_length: 0, closing_length: closing.len() };
        }
    }

    for index in memchr_iter(b'>', input) {
        if let Some(extent) = CommentExtent::from_closings(&input[..=index], &["-->", "--!>"]) {
            return extent;
        }
    }

    // The page ends inside the comment. An unfinished closing delimiter is not part of the text.
    CommentExtent::from_closings(input, &["--!", "--", "-"])
        .unwrap_or(CommentExtent { text_length: input.len(), closing_length: 0 })
}

/// Tokenizes a doctype with html5ever. A doctype takes sixteen states and comes once a page, so speed does not matter.
fn parse_doctype(source: StrTendril) -> Option<Token> {
    let input = BufferQueue::default();
    input.push_back(source);

    let tokenizer = standard::Tokenizer::new(TokenCapture::default(), Default::default());
    // Feeding pauses only if the sink asks for that, and this sink never does.
    let _ = tokenizer.feed(&input);
    tokenizer.end();
    tokenizer.sink.doctype.take()
}

/// A sink that keeps the doctype token and ignores all others.
#[derive(Default)]
struct TokenCapture {
    doctype: Cell<Option<Token>>,
}

impl TokenSink for TokenCapture {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        if let Token::DoctypeToken(_) = token {
            self.doctype.set(Some(token));
        }
        TokenSinkResult::Continue
    }
}
