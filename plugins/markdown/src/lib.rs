//! `builtin:markdown`: a whole page as Markdown.

use reading::markdown::Markdown;
use reading::meta::Meta;
use reading::options::{self, Options};
use reading::tree::Tree;
use scrape_plugin_sdk::prelude::*;

fn read_flags(options: &Options) -> [bool; 3] {
    const KEYS: [&str; 3] = ["links", "images", "navigation"];
    options.allow(&KEYS);
    KEYS.map(|key| options.flag(key).unwrap_or(true))
}

fn check() -> Vec<Problem> {
    options::problems(read_flags)
}

#[extractor(check = check)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    if !page.media_type().contains("html") {
        return Ok(());
    }
    let ([links, images, navigation], tree) = (options::read(read_flags)?, Tree::of(&page.root()));
    let is_left_out = |at: usize| {
        let node = &tree[at];
        let is_in_content = || tree.upward(at).any(|at| matches!(&*tree[at].tag, "main" | "article"));
        let is_navigation =
            matches!(node.attr("role"), Some("navigation" | "banner" | "contentinfo" | "complementary"))
                || node.tag == "nav"
                || (matches!(&*node.tag, "header" | "footer" | "aside") && !is_in_content());
        node.is_hidden() || matches!(&*node.tag, "select" | "textarea") || (is_navigation && !navigation)
    };
    let (meta, markdown) =
        (Meta::of(&tree), Markdown { tree: &tree, page, is_left_out: &is_left_out, links, images }.of(0));
    if markdown.is_empty() {
        return Ok(());
    }
    out.emit("document", &json!({ "title": meta.title(), "language": meta.language(), "markdown": markdown }))
}
