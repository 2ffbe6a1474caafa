//! `builtin:list`: emits a record for each row of a page's main list, and requests the list's next page.

mod fields;
mod links;
mod main_list;
mod outline;
mod pager;

use reading::options::{self, Options};
use reading::tree::{Tree, flatten};
use scrape_plugin_sdk::prelude::*;

use crate::outline::Outline;

/// The plugin's config.
struct Settings {
    /// The kind of the records.
    kind: String,
    /// The language tag that decides ambiguous prices and dates.
    locale: Option<String>,
    /// Whether the next page is requested.
    follows_next: bool,
}

fn read_settings(options: &Options) -> Settings {
    options.allow_keys(&["kind", "locale", "next"]);
    Settings {
        kind: options.kind("item"),
        locale: options.locale().map(str::to_owned),
        follows_next: options.flag("next").unwrap_or(true),
    }
}

fn check() -> Vec<Problem> {
    options::problems(read_settings)
}

#[extractor(check = check)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    let settings = options::read(read_settings)?;
    let flat_tree = flatten(&page.root());
    let tree = Tree::new(&flat_tree);
    let outline = Outline::new(&tree);
    let links = links::find(&outline, &page.url());

    let rows = main_list::find(&outline, &links);
    for record in fields::read(&outline, &rows, page, settings.locale.as_deref()) {
        out.emit(&settings.kind, &record)?;
    }
    if settings.follows_next
        && let Some(url) = pager::next_page(&outline, &links, page)
    {
        out.follow(Request::get(&url));
    }
    Ok(())
}
