//! Prepares one file of a script for the interpreter, which can evaluate neither types nor `import` and `export`.
//!
//! The engine gives this plugin the file as a page. It is a plugin, and not part of the engine, for two reasons: a file
//! that overflows the parser's stack harms only the sandbox, and users need not compile the parser.

mod module;
mod typescript;

use oxc_allocator::Allocator;
use oxc_diagnostics::Diagnostics;
use oxc_parser::{Parser, ParserReturn};
use oxc_span::SourceType;
use serde::Serialize;

use self::exports::scrape::plugin::extractor::{Guest, Output, Page};

wit_bindgen::generate!({ path: "../../wit", world: "plugin" });

/// The first mistake in a file. Lines and columns count from 1.
#[derive(Serialize)]
struct SyntaxError {
    message: String,
    line: usize,
    column: usize,
}

struct Compiler;

export!(Compiler);

impl Guest for Compiler {
    /// Emits one record: a `module`, or an `error`.
    fn extract(page: Page, out: Output) -> Result<(), String> {
        let source = String::from_utf8(page.bytes()).map_err(|error| error.to_string())?;
        let (kind, json) = match compile(&source, page.media_type() == "text/typescript") {
            Ok(module) => ("module", serde_json::to_string(&module)),
            Err(error) => ("error", serde_json::to_string(&error)),
        };
        out.emit(kind, &json.map_err(|error| error.to_string())?);
        Ok(())
    }
}

fn compile(source: &str, is_typescript: bool) -> Result<module::Module, SyntaxError> {
    if !is_typescript {
        return module::read(source);
    }
    let javascript = typescript::to_javascript(source)?;
    let mut module = module::read(&javascript.code)?;
    module.positions = javascript.positions;
    Ok(module)
}

fn parse<'a>(allocator: &'a Allocator, source: &'a str, language: SourceType) -> Result<ParserReturn<'a>, SyntaxError> {
    let parsed = Parser::new(allocator, source, language).parse();
    check(&parsed.diagnostics, source)?;
    Ok(parsed)
}

/// Fails with the first error among the diagnostics for `source`.
fn check(diagnostics: &Diagnostics, source: &str) -> Result<(), SyntaxError> {
    let Some(error) = diagnostics.errors().next() else { return Ok(()) };
    let offset = error.labels.iter().map(|label| label.offset() as usize).max().unwrap_or(0);
    let before = source.get(..offset).unwrap_or(source);
    let start_of_line = before.rsplit('\n').next().unwrap_or_default();
    Err(SyntaxError {
        message: error.message.to_string(),
        line: before.matches('\n').count() + 1,
        column: start_of_line.chars().count() + 1,
    })
}
