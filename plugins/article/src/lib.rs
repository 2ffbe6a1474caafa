//! `builtin:article`: a page's article without its boilerplate.

mod metadata;
mod blocks;
mod body;
mod boilerplate;

use metadata::About;
use body::Body;
use reading::markdown::Markdown;
use reading::options::{self, Options};
use reading::tree::Tree;
use scrape_plugin_sdk::prelude::*;

#[derive(Serialize)]
struct Article {
    title: Option<String>,
    authors: Vec<String>,
    published: Option<String>,
    language: Option<String>,
    text: String,
    markdown: String,
}

fn read_min_length(options: &Options) -> u64 {
    options.allow(&["min_length"]);
    options.whole("min_length").unwrap_or(100)
}

fn check() -> Vec<Problem> {
    options::problems(read_min_length)
}

#[extractor(check = check)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    if !page.media_type().contains("html") {
        return Ok(());
    }
    let tree = Tree::of(&page.root());
    let names = boilerplate::names(&tree);
    let About { title, heading, authors, published, language } = About::of(&tree, &names, page);
    let body = Body::of(&tree, &names, heading);
    let text = body.text();
    if (text.len() as u64) < options::read(read_min_length)?.max(1) {
        return Ok(());
    }
    let markdown =
        Markdown { tree: &tree, page, is_left_out: &|at| body.left_out[at], links: true, images: true }.of(body.top);
    out.emit("article", &Article { title, authors, published, language, text, markdown })
}
