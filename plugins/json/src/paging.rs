//! Asking for an API's next page.

use reading::options::Options;
use scrape_plugin_sdk::prelude::*;
use scrape_plugin_sdk::{Level, log};
use serde_json::Value;
use serde_json_path::JsonPath;

use crate::path;

pub struct Paging {
    way: Way,
    more: Vec<JsonPath>,
}

enum Way {
    Link(Vec<JsonPath>),
    Header,
    Cursor(Vec<JsonPath>, String),
    /// A page number, or with `by_items` an offset.
    Count {
        parameter: String,
        by_items: bool,
        start: u64,
        last: Vec<JsonPath>,
    },
}

impl Paging {
    pub fn read(config: &Options) -> Option<Self> {
        if !config.table.get("next")?.is_object() {
            return Some(Self { way: Way::Link(path::read(config, "next")), more: Vec::new() });
        }
        let options = config.inner("next")?;
        let (keys, way): (&[&str], _) = if options.table.contains_key("link") {
            (&["link"], Way::Link(path::read(&options, "link")))
        } else if options.flag("header") == Some(true) {
            (&["header"], Way::Header)
        } else if options.table.contains_key("cursor") {
            (
                &["cursor", "param"],
                Way::Cursor(path::read(&options, "cursor"), options.string("param").unwrap_or("cursor").to_owned()),
            )
        } else if let Some(name) = options.string("page") {
            let (start, last) = (options.whole("start").unwrap_or(1), path::read(&options, "last"));
            (&["page", "start", "last"], Way::Count { parameter: name.to_owned(), by_items: false, start, last })
        } else if let Some(name) = options.string("offset") {
            (&["offset"], Way::Count { parameter: name.to_owned(), by_items: true, start: 0, last: Vec::new() })
        } else {
            config.report(
                "next",
                "`next` does not say how to page",
                "give it one of link, header, cursor, page and offset",
            );
            return None;
        };
        options.allow(&[keys, &["more"]].concat());
        Some(Self { way, more: path::read(&options, "more") })
    }

    /// `items` are this page's.
    pub fn follow(&self, page: &Page, body: &Value, items: &[&Value], out: &Output) -> Result<()> {
        let text = |paths| {
            path::items(paths, body)
                .first()
                .and_then(|value| path::text(value))
                .filter(|text| !text.is_empty() && text != "false")
        };
        let leads = if let Way::Link(paths) | Way::Cursor(paths, _) = &self.way { &paths[..] } else { &[] };
        // A last page may leave these out, so only their absence from the first is suspect.
        let is_absent = |paths: &&[JsonPath]| !paths.is_empty() && paths.iter().all(|path| path.query(body).is_empty());
        if let Some(paths) = [&self.more[..], leads].into_iter().filter(|_| page.depth() == 0).find(is_absent) {
            log(Level::Info, format_args!("`next` asks for no further page, as this first one has no {}", paths[0]));
        }
        if !self.more.is_empty() && text(&self.more).is_none_or(|more| more == "0") {
            return Ok(());
        }
        let url = page.url().replace("%5B", "[").replace("%5D", "]");
        match &self.way {
            Way::Link(paths) => text(paths).into_iter().for_each(|link| out.follow(link)),
            Way::Header => next_in_headers(page).into_iter().for_each(|link| out.follow(link)),
            Way::Cursor(paths, name) => {
                text(paths).into_iter().for_each(|cursor| out.follow(with_parameter(&url, name, &cursor)))
            }
            Way::Count { parameter, by_items, start, last } => {
                let written =
                    pairs(&url).find_map(|pair| pair.strip_prefix(&encode(parameter))?.strip_prefix('=')?.parse().ok());
                let current: u64 = written.unwrap_or(*start);
                let is_last = text(last).and_then(|last| last.parse().ok()).is_some_and(|last: u64| current >= last);
                if !items.is_empty() && !is_last {
                    let next = current.saturating_add(if *by_items { items.len() as u64 } else { 1 });
                    out.follow(
                        Request::get(&with_parameter(&url, parameter, &next.to_string()))
                            .context(&After::items(items))?,
                    );
                }
            }
        }
        Ok(())
    }
}

/// Past its end, or asked with a parameter that it ignores, an API may give the same page for ever.
#[derive(Serialize, Deserialize, PartialEq)]
pub struct After {
    items_before: u32,
}

impl After {
    pub fn items(items: &[&Value]) -> Self {
        let text: String = items.iter().map(|item| item.to_string()).collect();
        Self {
            items_before: text
                .bytes()
                .fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)),
        }
    }
}

fn next_in_headers(page: &Page) -> Option<String> {
    page.headers().into_iter().filter(|(name, _)| name == "link").find_map(|(_, value)| {
        let is_next = |parameter: &str| {
            let rels = parameter.trim().strip_prefix("rel=").unwrap_or_default();
            rels.split(['"', ' ', ',']).any(|rel| rel == "next")
        };
        let mut links = value.split('<').filter_map(|link| link.split_once('>'));
        links.find(|(_, parameters)| parameters.split(';').any(is_next)).map(|(url, _)| url.to_owned())
    })
}

fn pairs(url: &str) -> impl Iterator<Item = &str> {
    url.split_once('?').into_iter().flat_map(|(_, query)| query.split('&')).filter(|pair| !pair.is_empty())
}

/// Brackets are left as people write them in names such as `page[number]`.
fn encode(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~[]".contains(&byte);
    text.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
        .collect()
}

fn with_parameter(url: &str, name: &str, value: &str) -> String {
    let name = encode(name);
    let others = pairs(url).filter(|pair| pair.split('=').next() != Some(&name));
    format!("?{}{name}={}", others.flat_map(|pair| [pair, "&"]).collect::<String>(), encode(value))
}
