//! `builtin:article`: extracts a page's article without its boilerplate.

use reading::article::boilerplate::Labels;
use reading::article::{Body, Metadata};
use reading::markdown::Markdown;
use reading::options::{self, Options};
use reading::tree::{Tree, flatten};
use scrape_plugin_sdk::prelude::*;

/// The default for the `min_length` option: a body with fewer bytes of text gives no record.
const DEFAULT_MIN_LENGTH: u64 = 100;

/// The record that the plugin emits.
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
    options.allow_keys(&["min_length"]);
    options.integer("min_length").unwrap_or(DEFAULT_MIN_LENGTH)
}

fn check() -> Vec<Problem> {
    options::problems(read_min_length)
}

#[extractor(check = check)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    if !page.media_type().contains("html") {
        return Ok(());
    }

    let flat_tree = flatten(&page.root());
    let tree = Tree::new(&flat_tree);
    let labels = Labels::new(&tree);
    let Metadata { title, heading, authors, published, language, .. } = Metadata::extract(&tree, &labels, page);
    let body = Body::extract(&tree, &labels, heading);

    let text = body.text(&page.url());
    let min_length = options::read(read_min_length)?;
    if text.is_empty() || (text.len() as u64) < min_length {
        return Ok(());
    }

    let is_excluded = |index: usize| body.is_excluded(index);
    let renderer = Markdown { tree: &tree, page, is_excluded: &is_excluded, links: true, images: true };
    let markdown = renderer.render_with_section(body.container, body.notes_section());
    out.emit("article", &Article { title, authors, published, language, text, markdown })
}
