//! A site whose pages a test rewrites between runs, and whose pages spell out their own records.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{Reply, Site, Trial, html};

const SCRIPT: &str = "function extract(page, out) {
  for (const item of page.select('script')) out.emit(item.attr('id'), JSON.parse(item.text));
}";

type Pages = HashMap<String, Result<String, u16>>;

pub struct Shop {
    pub site: Site,
    pages: Arc<Mutex<Pages>>,
}

impl Shop {
    pub fn new() -> Self {
        let pages = Arc::<Mutex<Pages>>::default();
        let served = Arc::clone(&pages);
        let page = move |path: &str| served.lock().unwrap().get(path).cloned().unwrap_or(Err(404));
        Self { site: Site::new(move |hit| page(&hit.path).map_or_else(Reply::status, Reply::from)), pages }
    }

    /// A config that starts here, with a plugin that emits what each page holds and has these further keys.
    pub fn trial(&self, mut plugin: Value, mut changes: Value) -> Trial {
        plugin["path"] = "items.js".into();
        changes["plugin"] = json!([plugin]);
        let trial = Trial::new(&self.site.url("/"), changes);
        trial.write("items.js", SCRIPT);
        trial
    }

    /// `records` is a list. Each is of kind `item`, unless it has a field `kind`.
    pub fn put(&self, path: &str, links: &[&str], records: Value) {
        let script = |record: &Value| {
            let mut record = record.as_object().unwrap().clone();
            let kind = record.shift_remove("kind").unwrap_or("item".into());
            format!("<script id={kind}>{}</script>", Value::from(record).to_string().replace('<', "\\u003c"))
        };
        let scripts: String = records.as_array().unwrap().iter().map(script).collect();
        self.pages.lock().unwrap().insert(path.to_owned(), Ok(html(path, links) + &scripts));
    }

    /// A front page that links to `/SKU` for each product, which has that SKU and price.
    pub fn stock(&self, products: &[(&str, f64)]) {
        self.pages.lock().unwrap().clear();
        self.put("/", &products.iter().map(|(sku, _)| *sku).collect::<Vec<_>>(), json!([]));
        for (sku, price) in products {
            self.put(&format!("/{sku}"), &[], json!([{ "sku": sku, "price": price }]));
        }
    }

    pub fn fail(&self, path: &str, status: u16) {
        self.pages.lock().unwrap().insert(path.to_owned(), Err(status));
    }
}
