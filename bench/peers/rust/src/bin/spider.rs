//! A benchmark job on the `spider` crate: `spider URL JOB-AS-JSON dom|stream`. Records go to out.jsonl.
//!
//! Records are extracted in the crawl's own tasks, which takes less time and memory than subscribing to its pages.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::{Arc, Mutex};

use lol_html::html_content::TextChunk;
use lol_html::{ElementContentHandlers, HtmlRewriter, Settings};
use serde_json::{Map, Value};
use spider::{page::Page, website::Website};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const MAX_IN_FLIGHT: usize = 64;

/// Turns pages into records. Its three lists have one entry for each field, in the same order.
struct Extractor {
    field_names: Vec<String>,
    dom_selectors: Vec<scraper::Selector>,
    stream_selectors: Vec<lol_html::Selector>,
    /// Only a page whose URL contains this text gives a record.
    url_part: String,
    uses_dom: bool,
}

impl Extractor {
    /// Compiles the selectors of a job, which is a `Task` of `bench/peer_commands.py`.
    fn new(job: &Value, uses_dom: bool) -> Self {
        let mut field_names = Vec::new();
        let mut dom_selectors = Vec::new();
        let mut stream_selectors = Vec::new();
        for (name, css) in job["fields"].as_object().unwrap() {
            let css = css.as_str().unwrap();
            field_names.push(name.clone());
            dom_selectors.push(scraper::Selector::parse(css).unwrap());
            stream_selectors.push(css.parse().unwrap());
        }

        let url_part = job["match"].as_str().unwrap().to_owned();
        Self { field_names, dom_selectors, stream_selectors, url_part, uses_dom }
    }

    /// Returns a page's record, or `None` if the job wants no record from that page.
    fn extract(&self, page: &Page) -> Option<Value> {
        if self.field_names.is_empty() || page.status_code != 200 || !page.get_url().contains(&self.url_part) {
            return None;
        }

        let texts = if self.uses_dom {
            texts_from_dom(page, &self.dom_selectors)
        } else {
            texts_from_stream(page, &self.stream_selectors)
        };
        let mut record = Map::new();
        for (name, text) in self.field_names.iter().zip(texts) {
            record.insert(name.clone(), text.into());
        }
        record.insert("_url".to_owned(), page.get_url().into());
        Some(record.into())
    }
}

/// Parses a page into a tree, and returns the text of the first match of each selector.
fn texts_from_dom(page: &Page, selectors: &[scraper::Selector]) -> Vec<String> {
    let dom = scraper::Html::parse_document(&page.get_html_cow());
    let first_text = |selector| match dom.select(selector).next() {
        Some(element) => element.text().collect(),
        None => String::new(),
    };
    selectors.iter().map(first_text).collect()
}

/// Streams a page, and returns the first text node that each selector matches.
///
/// It builds no tree, so it is correct only for markup that a parser does not have to repair.
fn texts_from_stream(page: &Page, selectors: &[lol_html::Selector]) -> Vec<String> {
    let mut texts = vec![String::new(); selectors.len()];
    let mut handlers = Vec::with_capacity(selectors.len());
    for (selector, text) in selectors.iter().zip(&mut texts) {
        let mut is_complete = false;
        let on_text = move |chunk: &mut TextChunk| {
            if !is_complete {
                text.push_str(chunk.as_str());
                is_complete = chunk.last_in_text_node();
            }
            Ok(())
        };
        handlers.push((Cow::Borrowed(selector), ElementContentHandlers::default().text(on_text)));
    }

    let settings = Settings { element_content_handlers: handlers, strict: false, ..Settings::new() };
    let mut rewriter = HtmlRewriter::new(settings, |_: &[u8]| {});
    rewriter.write(page.get_html_bytes_u8()).unwrap();
    rewriter.end().unwrap();

    // lol_html does not decode entities, and this is the only one in the shop's fields.
    texts.into_iter().map(|text| text.replace("&amp;", "&")).collect()
}

#[tokio::main]
async fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, url, job, parser]: [String; 4] = arguments.try_into().unwrap();
    let job: Value = serde_json::from_str(&job).unwrap();

    let mut site = Website::new(&url);
    site.with_respect_robots_txt(false).with_delay(0).with_depth(0).with_concurrency_limit(Some(MAX_IN_FLIGHT));
    site.with_danger_accept_invalid_certs(true);
    site.with_whitelist_url(job["include"].as_str().map(|part| vec![part.into(), "/start.html".into()]));

    let extractor = Extractor::new(&job, parser == "dom");
    let output = Arc::new(Mutex::new(BufWriter::new(File::create("out.jsonl").unwrap())));
    let callback_output = Arc::clone(&output);
    site.with_on_should_crawl_callback_closure(Some(move |page: &Page| {
        if let Some(record) = extractor.extract(page) {
            // The record is serialized before the lock is taken.
            let line = record.to_string();
            writeln!(callback_output.lock().unwrap(), "{line}").unwrap();
        }
        true
    }));

    site.crawl().await;
    output.lock().unwrap().flush().unwrap();
}
