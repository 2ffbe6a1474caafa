//! The least that a crawl of the shop can cost with reqwest and lol_html: `bare URL`. It fetches each page and streams its
//! links. It resolves no URL, obeys no rule and keeps no state.

use std::collections::HashSet;

use lol_html::{HtmlRewriter, Settings, element};
use tokio::task::JoinSet;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

async fn links(client: reqwest::Client, url: String) -> Vec<String> {
    let (body, mut hrefs) = (client.get(url).send().await.unwrap().bytes().await.unwrap(), Vec::new());
    let on_link = element!("a", |link| {
        hrefs.extend(link.get_attribute("href"));
        Ok(())
    });
    let settings = Settings { element_content_handlers: vec![on_link], ..Settings::new() };
    let mut rewriter = HtmlRewriter::new(settings, |_: &[u8]| {});
    rewriter.write(&body).and_then(|()| rewriter.end()).unwrap();
    hrefs
}

#[tokio::main]
async fn main() {
    let root = std::env::args().nth(1).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build().unwrap();
    let mut queue = vec!["/".to_owned()];
    let (mut seen, mut running) = (HashSet::<String>::from_iter(queue.clone()), JoinSet::new());
    loop {
        while running.len() < 64
            && let Some(path) = queue.pop()
        {
            running.spawn(links(client.clone(), format!("{}{path}", root.trim_end_matches('/'))));
        }
        let Some(hrefs) = running.join_next().await else { break };
        queue.extend(hrefs.unwrap().into_iter().filter(|href| !seen.contains(href) && seen.insert(href.clone())));
    }
}
