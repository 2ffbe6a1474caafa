//! `builtin:markdown`: converts a whole page to Markdown. A page with no content gives no record.

use reading::markdown::Markdown;
use reading::meta::Meta;
use reading::options::{self, Options};
use reading::tree::{ROOT, Tree, flatten};
use scrape_plugin_sdk::prelude::*;

/// The plugin's config, which says what to keep. Everything is kept by default.
struct Settings {
    links: bool,
    images: bool,
    navigation: bool,
}

fn read_settings(options: &Options) -> Settings {
    options.allow_keys(&["links", "images", "navigation"]);
    Settings {
        links: options.flag("links").unwrap_or(true),
        images: options.flag("images").unwrap_or(true),
        navigation: options.flag("navigation").unwrap_or(true),
    }
}

fn check() -> Vec<Problem> {
    options::problems(read_settings)
}

#[extractor(check = check)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    if !page.media_type().contains("html") {
        return Ok(());
    }

    let settings = options::read(read_settings)?;
    let flat_tree = flatten(&page.root());
    let tree = Tree::new(&flat_tree);
    let is_excluded = |index: usize| {
        let node = &tree[index];
        node.is_hidden()
            || matches!(node.tag, "select" | "textarea")
            || (!settings.navigation && is_navigation(&tree, index))
    };
    let renderer =
        Markdown { tree: &tree, page, is_excluded: &is_excluded, links: settings.links, images: settings.images };
    let markdown = renderer.render(ROOT);
    if markdown.is_empty() {
        return Ok(());
    }

    let meta = Meta::new(&tree);
    out.emit("document", &json!({ "title": meta.title(), "language": meta.language(), "markdown": markdown }))
}

/// Returns whether the element is one of the site's menus, or its header, footer or sidebar.
fn is_navigation(tree: &Tree, index: usize) -> bool {
    let node = &tree[index];
    if matches!(node.attr("role"), Some("navigation" | "banner" | "contentinfo" | "complementary")) {
        return true;
    }
    match node.tag {
        "nav" => true,
        // Inside the main content, these belong to that content and not to the site.
        "header" | "footer" | "aside" => {
            !tree.self_and_ancestors(index).any(|ancestor| matches!(tree[ancestor].tag, "main" | "article"))
        }
        _ => false,
    }
}
