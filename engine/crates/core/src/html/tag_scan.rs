//! Finds the tags with certain names in a page, through lol_html. Each pass has a limit on its time.
//!
//! lol_html's rewriter keeps a stack of the open elements and runs its selectors on each tag, which takes as long as
//! finding the tags does. Only names matter here, so this module drives the parser below the rewriter. lol_html does
//! not promise to keep that interface, which is why its version is pinned.

use std::ops::ControlFlow;

use lol_html::errors::RewritingError;
use lol_html::html_content::DocumentEnd;
use lol_html::{
    AsciiCompatibleEncoding, LocalName, LocalNameHash, Namespace, SharedMemoryLimiter, StartTag,
    StartTagHandlingResult, Token, TokenCaptureFlags, TransformController, TransformStream, TransformStreamSettings,
};
use scrape_dom::budget::ParseBudget;

use super::TooComplex;

/// A body is parsed in chunks of this size, and the time limit is checked before each.
pub const CHUNK_BYTES: usize = 64 << 10;

/// Tag names of at most twelve letters, in lower case. The most frequent should come first.
pub type TagNames = &'static [&'static str];

/// Is told of the tags that it names.
pub trait TagReader {
    /// The names of the wanted tags.
    const NAMES: TagNames;

    /// Reads a start tag, and says whether to go on.
    fn start_tag(&mut self, name: &str, namespace: Namespace, tag: &StartTag) -> Result<ControlFlow<()>, TooComplex>;

    /// Reads an end tag.
    fn end_tag(&mut self, _name: &str) {}

    /// Reads a piece of the markup inside a `noscript` element, if that is one of the names. lol_html treats it as text,
    /// as a browser with scripts does.
    fn noscript_text(&mut self, _text: &str) {}
}

/// Gives `reader` the tags that it wants from a page in the given encoding.
pub fn scan<R: TagReader>(body: &[u8], encoding: AsciiCompatibleEncoding, reader: &mut R) -> Result<(), TooComplex> {
    let mut outcome = Ok(());
    let controller = Controller {
        reader,
        hashes: R::NAMES.iter().map(|&name| LocalNameHash::from(name)).collect(),
        current_tag: ("", Namespace::Html),
        outcome: &mut outcome,
    };
    let mut stream = TransformStream::new(TransformStreamSettings {
        transform_controller: controller,
        output_sink: |_: &[u8]| {},
        preallocated_parsing_buffer_size: 0,
        // The parser holds only the tag that a chunk ends in, which the size of the body bounds.
        memory_limiter: SharedMemoryLimiter::new(usize::MAX),
        encoding,
        next_encoding: Default::default(),
        strict: false,
        graceful_bail_out_on_memory_limit_exceeded: false,
        graceful_bail_out_on_content_handler_error: false,
    });

    let mut budget = ParseBudget::new(body.len());
    let mut parsed = Ok(());
    for chunk in body.chunks(CHUNK_BYTES) {
        budget.check()?;
        parsed = stream.write(chunk);
        if parsed.is_err() {
            break;
        }
    }
    let parsed = parsed.and_then(|()| stream.end());
    drop(stream);

    match parsed {
        Ok(()) | Err(RewritingError::ContentHandlerError(_)) => outcome,
        Err(error) => Err(TooComplex(format!("its HTML could not be read: {error}"))),
    }
}

/// Tells lol_html which tags to read in full, and passes those to the reader.
struct Controller<'a, R> {
    reader: &'a mut R,
    /// lol_html's form of each of the reader's names.
    hashes: Vec<LocalNameHash>,
    /// The name and the namespace of the start tag that has last been asked for.
    current_tag: (&'static str, Namespace),
    /// The reader's error, if it has had one.
    outcome: &'a mut Result<(), TooComplex>,
}

impl<R: TagReader> Controller<'_, R> {
    fn wanted_name(&self, name: &LocalName) -> Option<&'static str> {
        let LocalName::Hash(hash) = name else { return None };
        let index = self.hashes.iter().position(|wanted| wanted == hash)?;
        Some(R::NAMES[index])
    }
}

impl<R: TagReader> TransformController for Controller<'_, R> {
    fn initial_capture_flags(&self) -> TokenCaptureFlags {
        TokenCaptureFlags::empty()
    }

    fn handle_start_tag(&mut self, name: LocalName, namespace: Namespace) -> StartTagHandlingResult<Self> {
        let Some(name) = self.wanted_name(&name) else { return Ok(TokenCaptureFlags::empty()) };
        self.current_tag = (name, namespace);
        if name == "noscript" {
            return Ok(TokenCaptureFlags::NEXT_START_TAG | TokenCaptureFlags::TEXT);
        }
        Ok(TokenCaptureFlags::NEXT_START_TAG)
    }

    fn handle_end_tag(&mut self, name: LocalName) -> TokenCaptureFlags {
        if let Some(name) = self.wanted_name(&name) {
            self.reader.end_tag(name);
        }
        TokenCaptureFlags::empty()
    }

    fn handle_token(&mut self, token: &mut Token) -> Result<(), RewritingError> {
        match token {
            Token::StartTag(tag) => {
                let (name, namespace) = self.current_tag;
                match self.reader.start_tag(name, namespace, tag) {
                    Ok(ControlFlow::Continue(())) => return Ok(()),
                    Ok(ControlFlow::Break(())) => {}
                    Err(error) => *self.outcome = Err(error),
                }
                // An error is the only way to stop lol_html early.
                return Err(RewritingError::ContentHandlerError("the scan has ended".into()));
            }
            Token::TextChunk(chunk) => self.reader.noscript_text(chunk.as_str()),
            _ => {}
        }
        Ok(())
    }

    fn handle_end(&mut self, _: &mut DocumentEnd) -> Result<(), RewritingError> {
        Ok(())
    }

    fn should_emit_content(&self) -> bool {
        true
    }
}
