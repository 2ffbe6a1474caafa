//! `builtin:content`: emits the main content of any page, PDF or DOCX, as one record or in chunks.

mod api_document;
mod blocks;
mod chunks;
mod document;
mod docx;
mod file;
mod pdf;
mod text_file;
mod web_page;

use reading::options::{self, Options};
use scrape_plugin_sdk::check_selector;
use scrape_plugin_sdk::prelude::*;
use serde_json::json;

use document::Document;

/// The plugin's config.
struct Settings {
    /// The kind of the records.
    kind: String,
    /// Selectors for the parts of a web page that are content, whatever they look like.
    keep: Vec<String>,
    /// Selectors for the parts of a web page that are not content.
    drop: Vec<String>,
    /// The most characters in a chunk, if the document is to be split.
    chunk: Option<usize>,
    /// With this, the record is a document of the HTTP API.
    api: Option<api_document::Settings>,
}

fn read_settings(options: &Options) -> Settings {
    options.allow_keys(&["kind", "keep", "drop", "chunk", "api"]);
    let chunk = options.integer("chunk").map(|limit| usize::try_from(limit).unwrap_or(usize::MAX));
    if chunk == Some(0) {
        options.report("chunk", "`chunk` must be at least 1", "write the most characters, as in chunk = 2000");
    }
    Settings {
        kind: options.kind(if chunk.is_some() { "chunk" } else { "document" }),
        keep: read_selectors(options, "keep"),
        drop: read_selectors(options, "drop"),
        chunk,
        api: options.subtable("api").map(|table| api_document::Settings::read(&table)),
    }
}

fn read_selectors(options: &Options, key: &str) -> Vec<String> {
    let selectors = options.strings(key);
    for selector in &selectors {
        options.verify(key, || check_selector(selector));
    }
    selectors.into_iter().map(str::to_owned).collect()
}

fn check() -> Vec<Problem> {
    options::problems(read_settings)
}

#[extractor(check = check)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    let settings = options::read(read_settings)?;
    if let Some(api) = &settings.api {
        return api_document::read(page, api)?.map_or(Ok(()), |record| out.emit(&settings.kind, &record));
    }
    let Some(document) = read_document(page, &settings)? else { return Ok(()) };
    match settings.chunk {
        Some(limit) => emit_chunks(&document, limit, &settings.kind, out),
        None => emit_document(&document, &settings.kind, out),
    }
}

/// Reads the response with the reader for its format. It returns `None` if there is no such reader.
fn read_document(page: &Page, settings: &Settings) -> Result<Option<Document>> {
    if web_page::is_html(page) {
        web_page::read(page, &settings.keep, &settings.drop).map(Some)
    } else {
        file::read(page)
    }
}

fn emit_document(document: &Document, kind: &str, out: &Output) -> Result<()> {
    let record = json!({
        "title": document.title,
        "type": document.r#type,
        "authors": document.authors,
        "published": document.published,
        "language": document.language,
        "text": document.text,
        "markdown": document.markdown,
    });
    out.emit(kind, &record)
}

fn emit_chunks(document: &Document, limit: usize, kind: &str, out: &Output) -> Result<()> {
    for (index, chunk) in chunks::split(&document.markdown, limit).into_iter().enumerate() {
        let record = json!({
            "title": document.title,
            "position": index + 1,
            "headings": *chunk.headings,
            "text": chunk.text,
        });
        out.emit(kind, &record)?;
    }
    Ok(())
}
