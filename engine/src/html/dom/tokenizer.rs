//! The HTML standard's tokenizer, for a page that is all in memory. It finds each token's end by searching, where a
//! streaming tokenizer must step through states. `html/differential.rs` holds it to html5ever's.

use std::borrow::Cow;
use std::cell::Cell;

use html5ever::tendril::StrTendril;
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{self as standard, BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult};
use html5ever::{Attribute, LocalName, QualName, local_name, ns};
use htmlize::Context;
use memchr::{memchr, memchr_iter, memchr2, memchr2_iter, memmem};

use super::Excess;

/// Gives `sink` each token of `html`. `check` is called for each tag and attribute, and its error ends the work.
/// Returns whether any tag was a frame or a frameset.
pub fn tokenize(html: &str, sink: &impl TokenSink, check: impl FnMut() -> Result<(), Excess>) -> Result<bool, Excess> {
    let is_usual = memchr2(b'\r', 0, html.as_bytes()).is_none();
    let html: Cow<str> = if is_usual { html.into() } else { html.replace("\r\n", "\n").replace('\r', "\n").into() };
    let mut tokenizer = Tokenizer {
        html: &html,
        shared: StrTendril::from_slice(&html),
        at: 0,
        may_have_nul: !is_usual,
        has_frames: false,
        sink,
        check,
    };
    tokenizer.run()?;
    tokenizer.emit(Token::EOFToken);
    sink.end();
    Ok(tokenizer.has_frames)
}

struct Tokenizer<'a, S, C> {
    html: &'a str,
    /// The same text, of which tokens hold parts.
    shared: StrTendril,
    at: usize,
    may_have_nul: bool,
    has_frames: bool,
    sink: &'a S,
    check: C,
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\t' | b'\x0c')
}

fn ends_name(byte: u8) -> bool {
    is_space(byte) || matches!(byte, b'/' | b'>')
}

/// Whether `text` starts with `opening`, and then with the whole of the tag name `name`.
fn starts_with_tag(text: &[u8], opening: &[u8], name: &str) -> bool {
    let split = text.strip_prefix(opening).and_then(|rest| rest.split_at_checked(name.len()));
    split.is_some_and(|(found, after)| {
        found.eq_ignore_ascii_case(name.as_bytes()) && after.first().copied().is_some_and(ends_name)
    })
}

/// Inside `<!--`, a script may hold a whole `<script></script>` of its own.
fn end_of_script(text: &[u8]) -> Option<usize> {
    #[derive(Clone, Copy)]
    enum Within {
        Script,
        Comment,
        InnerScript,
    }
    let mut within = Within::Script;
    for at in memchr2_iter(b'<', b'>', text) {
        let rest = &text[at..];
        within = match within {
            Within::InnerScript if starts_with_tag(rest, b"</", "script") => Within::Comment,
            _ if starts_with_tag(rest, b"</", "script") => return Some(at),
            Within::Script if rest.starts_with(b"<!--") => Within::Comment,
            Within::Comment if starts_with_tag(rest, b"<", "script") => Within::InnerScript,
            _ if text[..=at].ends_with(b"-->") => Within::Script,
            unchanged => unchanged,
        };
    }
    None
}

impl<'a, S: TokenSink, C: FnMut() -> Result<(), Excess>> Tokenizer<'a, S, C> {
    fn rest(&self) -> &'a [u8] {
        &self.html.as_bytes()[self.at..]
    }

    fn emit(&self, token: Token) {
        // Only a start tag has an answer that matters.
        _ = self.sink.process_token(token, 1);
    }

    fn run(&mut self) -> Result<(), Excess> {
        loop {
            (self.check)()?;
            let rest = self.rest();
            let opens_markup =
                |&at: &usize| matches!(rest[at + 1..], [b'a'..=b'z' | b'A'..=b'Z' | b'!' | b'?', ..] | [b'/', _, ..]);
            if rest.first() != Some(&b'<') || !opens_markup(&0) {
                let length = memchr_iter(b'<', rest).find(opens_markup).unwrap_or(rest.len());
                self.text(length, Some(Context::General));
            }
            match self.rest() {
                [] => return Ok(()),
                [_, b'/', b'>', ..] => self.at += 3,
                [_, b'/', first, ..] if first.is_ascii_alphabetic() => self.tag(TagKind::EndTag)?,
                [_, b'!', b'-', b'-', ..] => self.comment(),
                [_, b'!', ..] => self.declaration(),
                [_, b'/', ..] => self.bogus_comment(2),
                [_, b'?', ..] => self.bogus_comment(1),
                _ => self.tag(TagKind::StartTag)?,
            }
        }
    }

    /// The next `length` bytes, with each NUL replaced, and with character references read if there is a context.
    fn take(&mut self, length: usize, references: Option<Context>) -> StrTendril {
        let start = self.at;
        self.at += length;
        let written = &self.html[start..self.at];
        let references = references.filter(|_| memchr(b'&', written.as_bytes()).is_some());
        match references.map_or(written.into(), |context| htmlize::unescape_in(written, context)) {
            text if self.may_have_nul && text.contains('\0') => text.replace('\0', "\u{fffd}").into(),
            Cow::Owned(text) => text.into(),
            Cow::Borrowed(_) => self.shared.subtendril(start as u32, length as u32),
        }
    }

    /// Text in which the tree builder decides what becomes of a NUL.
    fn text(&mut self, length: usize, references: Option<Context>) {
        let end = self.at + length;
        while self.may_have_nul
            && let Some(before) = memchr(0, &self.rest()[..end - self.at])
        {
            self.raw_text(before, references);
            self.emit(Token::NullCharacterToken);
            self.at += 1;
        }
        self.raw_text(end - self.at, references);
    }

    fn raw_text(&mut self, length: usize, references: Option<Context>) {
        if length > 0 {
            let text = self.take(length, references);
            self.emit(Token::CharacterTokens(text));
        }
    }

    fn length_while(&self, goes_on: impl Fn(u8) -> bool) -> usize {
        self.rest().iter().position(|&byte| !goes_on(byte)).unwrap_or(self.rest().len())
    }

    /// The first byte belongs to the name, whatever it is.
    fn name(&mut self, ends: impl Fn(u8) -> bool) -> LocalName {
        let start = self.at;
        self.at += 1;
        self.at += self.length_while(|byte| !ends(byte));
        match &self.html[start..self.at] {
            name if name.bytes().any(|byte| byte.is_ascii_uppercase() || byte == 0) => {
                name.to_ascii_lowercase().replace('\0', "\u{fffd}").into()
            }
            name => name.into(),
        }
    }

    /// A tag that the page ends in is dropped.
    fn tag(&mut self, kind: TagKind) -> Result<(), Excess> {
        self.at += if kind == TagKind::EndTag { 2 } else { 1 };
        let name = self.name(ends_name);
        let mut tag = Tag { kind, name, self_closing: false, attrs: Vec::new(), had_duplicate_attributes: false };
        loop {
            match self.rest() {
                [] => return Ok(()),
                [b'>', ..] => break,
                [byte, after @ ..] if ends_name(*byte) => {
                    tag.self_closing = *byte == b'/' && after.starts_with(b">");
                    self.at += 1;
                }
                _ => {
                    (self.check)()?;
                    let attribute = self.attribute();
                    match tag.attrs.iter().any(|earlier| earlier.name.local == attribute.name.local) {
                        true => tag.had_duplicate_attributes = true,
                        false => tag.attrs.push(attribute),
                    }
                }
            }
        }
        self.at += 1;
        let name = tag.name.clone();
        self.has_frames |= matches!(name, local_name!("frame") | local_name!("frameset"));
        match self.sink.process_token(Token::TagToken(tag), 1) {
            TokenSinkResult::Plaintext => self.raw_text(self.rest().len(), None),
            TokenSinkResult::RawData(kind) => self.contents_of(&name, kind),
            _ => {}
        }
        Ok(())
    }

    fn attribute(&mut self) -> Attribute {
        let name = QualName::new(None, ns!(), self.name(|byte| ends_name(byte) || byte == b'='));
        self.at += self.length_while(is_space);
        if !self.rest().starts_with(b"=") {
            return Attribute { name, value: StrTendril::new() };
        }
        self.at += 1;
        self.at += self.length_while(is_space);
        let value = match self.rest() {
            [quote @ (b'"' | b'\''), inside @ ..] => {
                let closing = memchr(*quote, inside);
                self.at += 1;
                let value = self.take(closing.unwrap_or(inside.len()), Some(Context::Attribute));
                self.at += usize::from(closing.is_some());
                value
            }
            _ => self.take(self.length_while(|byte| !is_space(byte) && byte != b'>'), Some(Context::Attribute)),
        };
        Attribute { name, value }
    }

    /// What is inside a script, a style, a title or the like, which only its own end tag ends.
    fn contents_of(&mut self, name: &str, kind: RawKind) {
        let rest = self.rest();
        let end = match kind {
            RawKind::ScriptData | RawKind::ScriptDataEscaped(_) => end_of_script(rest),
            _ => memchr_iter(b'<', rest).find(|&at| starts_with_tag(&rest[at..], b"</", name)),
        };
        self.raw_text(end.unwrap_or(rest.len()), (kind == RawKind::Rcdata).then_some(Context::General));
    }

    /// Emits what comes before the `closing` at the end of the next `length` bytes.
    fn comment_of(&mut self, length: usize, closing: usize) {
        let text = self.take(length - closing, None);
        self.at += closing;
        self.emit(Token::CommentToken(text));
    }

    fn comment(&mut self) {
        self.at += "<!--".len();
        let rest = self.rest();
        let ending = |length: usize, closings: &[&str]| {
            let closing = closings.iter().find(|closing| rest[..length].ends_with(closing.as_bytes()))?;
            Some((length, closing.len()))
        };
        let (length, closing) = match rest {
            [b'>', ..] => (1, 1),
            [b'-', b'>', ..] => (2, 2),
            _ => memchr_iter(b'>', rest)
                .find_map(|at| ending(at + 1, &["-->", "--!>"]))
                .or_else(|| ending(rest.len(), &["--!", "--", "-"]))
                .unwrap_or((rest.len(), 0)),
        };
        self.comment_of(length, closing);
    }

    fn bogus_comment(&mut self, opening: usize) {
        self.at += opening;
        let (length, closing) = memchr(b'>', self.rest()).map_or((self.rest().len(), 0), |at| (at + 1, 1));
        self.comment_of(length, closing);
    }

    fn declaration(&mut self) {
        let rest = self.rest();
        if rest.get(..9).is_some_and(|start| start.eq_ignore_ascii_case(b"<!doctype")) {
            let written = self.take(memchr(b'>', rest).map_or(rest.len(), |at| at + 1), None);
            doctype(written).into_iter().for_each(|token| self.emit(token));
        } else if let Some(inside) = rest.strip_prefix(b"<![CDATA[")
            && self.sink.adjusted_current_node_present_but_not_in_html_namespace()
        {
            let closing = memmem::find(inside, b"]]>");
            self.at += rest.len() - inside.len();
            self.text(closing.unwrap_or(inside.len()), None);
            self.at += closing.map_or(0, |_| "]]>".len());
        } else {
            self.bogus_comment(2);
        }
    }
}

/// A doctype has sixteen states and comes once a page, so it is left to html5ever.
fn doctype(written: StrTendril) -> Option<Token> {
    struct Keeper(Cell<Option<Token>>);
    impl TokenSink for Keeper {
        type Handle = ();

        fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
            if let Token::DoctypeToken(_) = token {
                self.0.set(Some(token));
            }
            TokenSinkResult::Continue
        }
    }
    let (tokenizer, input) =
        (standard::Tokenizer::new(Keeper(Cell::new(None)), Default::default()), BufferQueue::default());
    input.push_back(written);
    _ = tokenizer.feed(&input);
    tokenizer.end();
    tokenizer.sink.0.take()
}
