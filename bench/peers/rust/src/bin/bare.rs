//! The cheapest possible crawl of the shop with reqwest and lol_html: `bare URL`.
//!
//! It fetches each page and streams its links. It resolves no URLs, obeys no rules and stores nothing.

use std::collections::HashSet;

use lol_html::{HtmlRewriter, Settings, element};
use tokio::task::JoinSet;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const MAX_IN_FLIGHT: usize = 64;

/// Fetches a page and returns the `href` of each of its links.
async fn fetch_links(client: reqwest::Client, url: String) -> Vec<String> {
    let response = client.get(url).send().await.unwrap();
    let body = response.bytes().await.unwrap();

    let mut hrefs = Vec::new();
    let on_link = element!("a", |link| {
        if let Some(href) = link.get_attribute("href") {
            hrefs.push(href);
        }
        Ok(())
    });
    let settings = Settings { element_content_handlers: vec![on_link], ..Settings::new() };
    let mut rewriter = HtmlRewriter::new(settings, |_: &[u8]| {});
    rewriter.write(&body).unwrap();
    rewriter.end().unwrap();
    hrefs
}

#[tokio::main]
async fn main() {
    let start_url = std::env::args().nth(1).unwrap();
    let origin = start_url.trim_end_matches('/');
    let client = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build().unwrap();

    let mut queue = vec!["/".to_owned()];
    let mut seen = HashSet::from(["/".to_owned()]);
    let mut in_flight = JoinSet::new();
    loop {
        while in_flight.len() < MAX_IN_FLIGHT
            && let Some(path) = queue.pop()
        {
            in_flight.spawn(fetch_links(client.clone(), format!("{origin}{path}")));
        }

        let Some(hrefs) = in_flight.join_next().await else { break };
        for href in hrefs.unwrap() {
            // Most links are known already, so checking first saves a copy of each.
            if !seen.contains(&href) {
                seen.insert(href.clone());
                queue.push(href);
            }
        }
    }
}
