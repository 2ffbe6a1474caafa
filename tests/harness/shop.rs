//! A site whose pages a test rewrites between runs.
//!
//! Each page embeds its records as JSON, so the test decides exactly what the crawl extracts.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Reply, Site, Workspace, html};

/// A plugin that emits each `<script>` element of a page as a record. The element's `id` is the record's kind.
const PLUGIN_SOURCE: &str = "function extract(page, out) {
  for (const item of page.select('script')) out.emit(item.attr('id'), JSON.parse(item.text));
}";

/// What the shop serves at one path.
enum Page {
    Html(String),
    ErrorStatus(u16),
}

/// A site with editable pages. A path that has no page gives a 404.
pub struct Shop {
    /// The server, which has the shop's URLs and the requests that it received.
    pub site: Site,
    /// The pages by path, shared with the server's handler.
    pages: Arc<Mutex<HashMap<String, Page>>>,
}

impl Shop {
    /// Starts a shop with no pages.
    pub fn new() -> Self {
        let pages = Arc::new(Mutex::new(HashMap::new()));
        let served_pages = Arc::clone(&pages);
        let site = Site::new(move |request| match served_pages.lock().get(&request.path) {
            Some(Page::Html(markup)) => Reply::from(markup.clone()),
            Some(Page::ErrorStatus(status)) => Reply::status(*status),
            None => Reply::status(404),
        });
        Self { site, pages }
    }

    /// Sets up a job that starts at the shop's front page and emits the records of each page.
    ///
    /// `plugin` holds further keys for the `[[plugin]]` table. `overrides` is as in [`Workspace::configure`].
    pub fn workspace(&self, mut plugin: Value, mut overrides: Value) -> Workspace {
        plugin["path"] = "items.js".into();
        overrides["plugin"] = json!([plugin]);

        let workspace = Workspace::new(&self.site.url("/"), overrides);
        workspace.write("items.js", PLUGIN_SOURCE);
        workspace
    }

    /// Adds or replaces the page at `path`.
    ///
    /// `records` is a JSON array. A record is of kind `item`, unless its field `kind` names another.
    pub fn put(&self, path: &str, links: &[&str], records: Value) {
        let mut markup = html(path, links);
        for record in records.as_array().unwrap() {
            markup += &script_element(record);
        }
        self.pages.lock().insert(path.to_owned(), Page::Html(markup));
    }

    /// Replaces every page with a catalog of `products`, each of which is a SKU and a price.
    ///
    /// Each product has a page at `/SKU`, and the front page links to them all.
    pub fn stock(&self, products: &[(&str, f64)]) {
        self.pages.lock().clear();

        let links: Vec<&str> = products.iter().map(|(sku, _)| *sku).collect();
        self.put("/", &links, json!([]));
        for (sku, price) in products {
            self.put(&format!("/{sku}"), &[], json!([{ "sku": sku, "price": price }]));
        }
    }

    /// Makes `path` answer with `status` and an empty body.
    pub fn fail(&self, path: &str, status: u16) {
        self.pages.lock().insert(path.to_owned(), Page::ErrorStatus(status));
    }
}

/// Returns the element from which [`PLUGIN_SOURCE`] emits `record`.
fn script_element(record: &Value) -> String {
    let mut fields = record.as_object().unwrap().clone();
    let kind = fields.shift_remove("kind").unwrap_or("item".into());
    // `<` is escaped so that markup in a field cannot end the element.
    let json = Value::from(fields).to_string().replace('<', "\\u003c");
    // A JSON string is displayed with its quotes, which serve as the attribute's.
    format!("<script id={kind}>{json}</script>")
}
