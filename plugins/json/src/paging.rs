//! Requests an API's next page, in the way that the config's `next` describes. Each page requests at most one more.

use reading::options::Options;
use scrape_plugin_sdk::prelude::*;
use scrape_plugin_sdk::{Level, log};
use serde_json::Value;
use serde_json_path::JsonPath;

use crate::{path, query_string};

/// The config's `next`.
pub struct Paging {
    strategy: Strategy,
    /// The paths to a flag that says whether more pages follow. Without any, no flag is checked.
    more: Vec<JsonPath>,
}

/// How the URL of the next page is found.
enum Strategy {
    /// The body holds the URL at one of these paths.
    Link(Vec<JsonPath>),
    /// The `Link` header holds the URL.
    Header,
    /// The body holds a cursor at one of the paths, which is sent back in a query parameter.
    Cursor { paths: Vec<JsonPath>, parameter: String },
    /// A query parameter counts pages or items.
    Counter(Counter),
}

/// A query parameter that holds a page number or an offset.
struct Counter {
    parameter: String,
    unit: CounterUnit,
    /// The value that is assumed when the URL does not have the parameter.
    start: u64,
    /// The paths to the number of the last page.
    last: Vec<JsonPath>,
}

enum CounterUnit {
    Pages,
    Items,
}

impl Paging {
    /// Reads `next`, which is a table or the paths to a link. Returns `None` if it is absent or names no strategy.
    pub fn read(config: &Options) -> Option<Self> {
        if !config.table.get("next")?.is_object() {
            return Some(Self { strategy: Strategy::Link(path::read(config, "next")), more: Vec::new() });
        }

        let options = config.subtable("next")?;
        let Some(strategy) = Strategy::read(&options) else {
            let help = "give it one of link, header, cursor, page and offset";
            config.report("next", "`next` does not say how to page", help);
            return None;
        };
        options.allow_keys(&[strategy.config_keys(), &["more"]].concat());
        Some(Self { strategy, more: path::read(&options, "more") })
    }

    /// Requests the page after this one, if there is one. `items` are this page's items.
    pub fn follow(&self, page: &Page, body: &Value, items: &[&Value], out: &Output) -> Result<()> {
        // A last page may leave out the paging fields, so only their absence from the first page is suspect.
        if page.depth() == 0
            && let Some(path) = self.missing_path(body)
        {
            log(Level::Info, format_args!("`next` asks for no further page, as this first one has no {path}"));
        }
        if !self.has_more(body) {
            return Ok(());
        }

        // Parameter names are compared with their brackets unescaped.
        let url = page.url().replace("%5B", "[").replace("%5D", "]");
        match &self.strategy {
            Strategy::Link(paths) => {
                if let Some(link) = paging_value(paths, body) {
                    out.follow(link);
                }
            }
            Strategy::Header => {
                if let Some(link) = next_link_in_headers(page) {
                    out.follow(link);
                }
            }
            Strategy::Cursor { paths, parameter } => {
                if let Some(cursor) = paging_value(paths, body) {
                    out.follow(query_string::with_parameter(&url, parameter, &cursor));
                }
            }
            Strategy::Counter(counter) => {
                if let Some(next) = counter.next_value(&url, body, items.len()) {
                    let link = query_string::with_parameter(&url, &counter.parameter, &next.to_string());
                    out.follow(Request::get(&link).context(&PageDigest::new(items))?);
                }
            }
        }
        Ok(())
    }

    /// Returns whether a page is known to have been requested as a next page. One that a link has led to cannot be told
    /// from any other page, since a context on its request would keep the engine from seeing that it is a duplicate.
    pub fn has_requested(&self, page: &Page) -> bool {
        match &self.strategy {
            Strategy::Link(_) | Strategy::Header => false,
            Strategy::Cursor { parameter, .. } => {
                page.depth() > 0 && query_string::has(&page.requested_url(), parameter)
            }
            Strategy::Counter(_) => matches!(page.context::<PageDigest>(), Ok(Some(_))),
        }
    }

    /// Returns whether a page may be requested though the API has not said that it exists.
    pub fn may_pass_the_end(&self) -> bool {
        self.more.is_empty() && matches!(&self.strategy, Strategy::Counter(counter) if counter.last.is_empty())
    }

    /// Returns whether the `more` flag allows another page.
    fn has_more(&self, body: &Value) -> bool {
        self.more.is_empty() || paging_value(&self.more, body).is_some_and(|flag| flag != "0")
    }

    /// Returns the first path of the `more` flag, the link or the cursor, if the body has none of its alternatives.
    fn missing_path(&self, body: &Value) -> Option<&JsonPath> {
        let is_missing = |paths: &[JsonPath]| !paths.is_empty() && paths.iter().all(|path| path.query(body).is_empty());
        if is_missing(&self.more) {
            return self.more.first();
        }
        match &self.strategy {
            Strategy::Link(paths) | Strategy::Cursor { paths, .. } if is_missing(paths) => paths.first(),
            _ => None,
        }
    }
}

impl Strategy {
    /// Reads the first strategy that the `next` table names.
    fn read(options: &Options) -> Option<Self> {
        if options.table.contains_key("link") {
            return Some(Self::Link(path::read(options, "link")));
        }
        if options.flag("header") == Some(true) {
            return Some(Self::Header);
        }
        if options.table.contains_key("cursor") {
            let paths = path::read(options, "cursor");
            let parameter = options.string("param").unwrap_or("cursor").to_owned();
            return Some(Self::Cursor { paths, parameter });
        }
        if let Some(parameter) = options.string("page") {
            return Some(Self::Counter(Counter {
                parameter: parameter.to_owned(),
                unit: CounterUnit::Pages,
                start: options.integer("start").unwrap_or(1),
                last: path::read(options, "last"),
            }));
        }
        let parameter = options.string("offset")?.to_owned();
        Some(Self::Counter(Counter { parameter, unit: CounterUnit::Items, start: 0, last: Vec::new() }))
    }

    /// Returns the keys of the `next` table that belong to this strategy.
    fn config_keys(&self) -> &'static [&'static str] {
        match self {
            Self::Link(_) => &["link"],
            Self::Header => &["header"],
            Self::Cursor { .. } => &["cursor", "param"],
            Self::Counter(Counter { unit: CounterUnit::Pages, .. }) => &["page", "start", "last"],
            Self::Counter(Counter { unit: CounterUnit::Items, .. }) => &["offset"],
        }
    }
}

impl Counter {
    /// Returns the parameter's value for the next page, unless this page is empty or is the last.
    fn next_value(&self, url: &str, body: &Value, item_count: usize) -> Option<u64> {
        let current = query_string::number(url, &self.parameter).unwrap_or(self.start);
        let last: Option<u64> = paging_value(&self.last, body).and_then(|text| text.parse().ok());
        if item_count == 0 || last.is_some_and(|last| current >= last) {
            return None;
        }

        let step = match self.unit {
            CounterUnit::Pages => 1,
            CounterUnit::Items => item_count as u64,
        };
        Some(current.saturating_add(step))
    }
}

/// A hash of a page's items, which travels as the context of the request for the next page.
#[derive(Serialize, Deserialize, PartialEq)]
struct PageDigest {
    #[serde(rename = "items_before")]
    hash: u32,
}

impl PageDigest {
    /// Hashes the items' JSON with 32-bit FNV-1a.
    fn new(items: &[&Value]) -> Self {
        const FNV_OFFSET_BASIS: u32 = 0x811c_9dc5;
        const FNV_PRIME: u32 = 0x0100_0193;

        let mut hash = FNV_OFFSET_BASIS;
        for item in items {
            for byte in item.to_string().bytes() {
                hash = (hash ^ u32::from(byte)).wrapping_mul(FNV_PRIME);
            }
        }
        Self { hash }
    }
}

/// Returns whether a page has the same items as the page that requested it. An API may give the same page for ever when
/// it is asked past its end, or with a parameter that it ignores.
pub fn repeats_previous_page(page: &Page, items: &[&Value]) -> bool {
    match page.context::<PageDigest>() {
        Ok(Some(previous)) => previous == PageDigest::new(items),
        // A context of another form belongs to another plugin.
        Ok(None) | Err(_) => false,
    }
}

/// Returns the first value at the paths as text. Null, `false` and an empty string all mean that there is none.
fn paging_value(paths: &[JsonPath], body: &Value) -> Option<String> {
    let values = path::items(paths, body);
    path::text(values.first()?).filter(|text| !text.is_empty() && text != "false")
}

/// Returns the target of the first `rel="next"` link in the response's `Link` headers.
fn next_link_in_headers(page: &Page) -> Option<String> {
    for (name, value) in page.headers() {
        if name != "link" {
            continue;
        }
        for (url, parameters) in value.split('<').filter_map(|link| link.split_once('>')) {
            if parameters.split(';').any(is_rel_next) {
                return Some(url.to_owned());
            }
        }
    }
    None
}

fn is_rel_next(parameter: &str) -> bool {
    let Some(relations) = parameter.trim().strip_prefix("rel=") else { return false };
    relations.split(['"', ' ', ',']).any(|relation| relation == "next")
}
