//! A benchmark job on the `spider` crate: `spider URL JOB-AS-JSON dom|stream`. Records go to out.jsonl.
//!
//! Pages are read in the crawl's own tasks, which is faster and smaller than subscribing to them.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::{Arc, Mutex};

use lol_html::html_content::TextChunk;
use lol_html::{ElementContentHandlers, HtmlRewriter, Settings};
use serde_json::{Map, Value};
use spider::{page::Page, website::Website};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn from_dom(page: &Page, selectors: &[scraper::Selector]) -> Vec<String> {
    let dom = scraper::Html::parse_document(&page.get_html_cow());
    selectors.iter().map(|css| dom.select(css).next().into_iter().flat_map(|node| node.text()).collect()).collect()
}

/// With no tree, this is right only for markup that needs no mending.
fn from_stream(page: &Page, selectors: &[lol_html::Selector]) -> Vec<String> {
    let found: Vec<(RefCell<String>, Cell<bool>)> = selectors.iter().map(|_| Default::default()).collect();
    let handlers = selectors.iter().zip(&found).map(|(css, (text, is_whole))| {
        let on_text = move |chunk: &mut TextChunk| {
            if !is_whole.get() {
                text.borrow_mut().push_str(chunk.as_str());
                is_whole.set(chunk.last_in_text_node());
            }
            Ok(())
        };
        (Cow::Borrowed(css), ElementContentHandlers::default().text(on_text))
    });
    let settings = Settings { element_content_handlers: handlers.collect(), strict: false, ..Settings::new() };
    let mut rewriter = HtmlRewriter::new(settings, |_: &[u8]| {});
    rewriter.write(page.get_html_bytes_u8()).and_then(|()| rewriter.end()).unwrap();
    found.into_iter().map(|(text, _)| text.into_inner().replace("&amp;", "&")).collect()
}

#[tokio::main]
async fn main() {
    let [_, url, job, way]: [String; 4] = std::env::args().collect::<Vec<_>>().try_into().unwrap();
    let job: Value = serde_json::from_str(&job).unwrap();
    let mut site = Website::new(&url);
    site.with_respect_robots_txt(false).with_delay(0).with_depth(0).with_concurrency_limit(Some(64));
    site.with_danger_accept_invalid_certs(true);
    site.with_whitelist_url(job["include"].as_str().map(|part| vec![part.into(), "/start.html".into()]));

    let out = Arc::new(Mutex::new(BufWriter::new(File::create("out.jsonl").unwrap())));
    let (fields, writer) = (job["fields"].as_object().unwrap().clone(), Arc::clone(&out));
    let css = || fields.values().map(|css| css.as_str().unwrap());
    let for_dom: Vec<_> = css().map(|css| scraper::Selector::parse(css).unwrap()).collect();
    let for_stream: Vec<_> = css().map(|css| css.parse().unwrap()).collect();
    site.with_on_should_crawl_callback_closure(Some(move |page: &Page| {
        if !fields.is_empty() && page.status_code == 200 && page.get_url().contains(job["match"].as_str().unwrap()) {
            let texts = if way == "dom" { from_dom(page, &for_dom) } else { from_stream(page, &for_stream) };
            let mut record: Map<_, _> = fields.keys().cloned().zip(texts.into_iter().map(Value::from)).collect();
            record.insert("_url".to_owned(), page.get_url().into());
            let line = Value::from(record).to_string();
            writeln!(writer.lock().unwrap(), "{line}").unwrap();
        }
        true
    }));
    site.crawl().await;
    out.lock().unwrap().flush().unwrap();
}
