//! One page on its own, for `engine try`: the crawl's headers, limits and robots rules, with no queue and no retries.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use url::{Position, Url};

use super::robots_file;
use super::visit::TimeLimit;
use crate::net::fetch::{Fetcher, HttpRequest, Response};
use crate::net::login::{self, Sessions};
use crate::net::render::{self, Rendered, Renderer};
use scrape_core::config::Config;
use scrape_core::frontier::{MAX_ROBOTS_REDIRECTS, RobotsReply};
use scrape_core::model::{Failure, Request};
use scrape_core::page::Download;
use scrape_core::policy::domain::host_of;
use scrape_core::policy::robots::Robots;

pub async fn download(
    config: &Arc<Config>,
    fetcher: &impl Fetcher,
    mut url: Url,
    request: &Request,
) -> Result<Download> {
    let (sessions, renderer) = (Sessions::new(config), Renderer::new(config, &Default::default()));
    let mut known: Option<(url::Origin, Robots)> = None;
    for _ in 0..=config.http.max_redirects {
        let failed = |failure: Failure| anyhow!("cannot fetch {url}: {}", failure.detail);
        if config.crawl.robots && known.as_ref().is_none_or(|(origin, _)| *origin != url.origin()) {
            known = Some((url.origin(), robots(config, fetcher, &url).await.map_err(failed)?));
        }
        if known.as_ref().is_some_and(|(_, rules)| !rules.allows(&url[Position::BeforePath..Position::AfterQuery])) {
            bail!("robots.txt disallows {url}; if the site is yours, add --set crawl.robots=false");
        }
        match sessions.session_for(fetcher, &url).await {
            Err(login::LoginError::Transient(fault)) => return Err(failed(fault.failure)),
            Err(login::LoginError::Rejected(rejected)) => return Err(rejected.into()),
            Ok(_) => {}
        }
        let time = TimeLimit::new(config.sites.for_host(host_of(&url)).timeout, None);
        let response =
            time.bound(fetcher.fetch(HttpRequest::get(&url))).await.map_err(|fault| failed(fault.failure))?;
        if let Some(target) = response.redirect(&url) {
            url = target.map_err(failed)?;
            continue;
        }
        let Response { status, headers, mut body, .. } = response;
        let body = time.bound(body.whole(config)).await.map_err(|fault| failed(fault.failure))?;
        match renderer.render(fetcher, Box::new(Download::new(url.clone(), request, status, headers, body))).await {
            Ok(Rendered::Page(download)) => return Ok(*download),
            Ok(Rendered::Redirect(target)) => url = target,
            Err(render::RenderError::Page(fault)) => return Err(failed(fault.failure)),
            Err(render::RenderError::Browser(error)) => return Err(error),
        }
    }
    bail!("{} redirects more than http.max_redirects ({}) times", request.url, config.http.max_redirects)
}

async fn robots(config: &Config, fetcher: &impl Fetcher, page: &Url) -> Result<Robots, Failure> {
    let mut url = page.clone();
    url.set_path("/robots.txt");
    url.set_query(None);
    for _ in 0..=MAX_ROBOTS_REDIRECTS {
        match robots_file::fetch(config.sites.for_host(host_of(page)), fetcher, &url, None).await.1 {
            RobotsReply::Rules(rules) => return Ok(rules),
            RobotsReply::Redirect(target) => url = target,
            RobotsReply::Failed(failure) => {
                return Err(Failure::new(failure.cause, format_args!("{} (asking for robots.txt)", failure.detail)));
            }
        }
    }
    Ok(Robots::default())
}
