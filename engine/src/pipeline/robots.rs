//! One attempt at a robots.txt.

use std::time::Instant;

use url::Url;

use super::visit::TimeLimit;
use crate::net::fetch::{Fetcher, HttpRequest, Response};
use scrape_core::charset;
use scrape_core::config::Site;
use scrape_core::frontier::RobotsReply;
use scrape_core::model::Cause;
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::policy::robots::{self, Robots};
use scrape_core::response::{BodyLimit, FetchError};

/// `url` is `site`'s robots.txt, or where that has redirected.
pub async fn fetch(
    site: &Site,
    fetcher: &impl Fetcher,
    url: &Url,
    deadline: Option<Instant>,
) -> (AttemptOutcome, RobotsReply) {
    let attempt = async {
        let mut response = fetcher.fetch(HttpRequest::get(url)).await?;
        let outcome = response.outcome();
        let reply = match response.redirect(url) {
            Some(Ok(target)) => RobotsReply::Redirect(target),
            _ if outcome.is_transient() => RobotsReply::Failed(response.status_failure()),
            _ if (200..300).contains(&response.status) => {
                return Ok((outcome, RobotsReply::Rules(read_robots(&mut response, &site.user_agent).await?)));
            }
            _ => RobotsReply::Rules(Robots::default()),
        };
        response.body.discard().await;
        Ok((outcome, reply))
    };
    TimeLimit::new(site.timeout, deadline)
        .bound(attempt)
        .await
        .unwrap_or_else(|fault| (fault.outcome, RobotsReply::Failed(fault.failure)))
}

async fn read_robots(response: &mut Response, user_agent: &str) -> Result<Robots, FetchError> {
    let mut file = Vec::new();
    match response.body.read_to_end(&mut file, BodyLimit(robots::MAX_BYTES + 1, "the limit for robots.txt")).await {
        Err(fault) if fault.failure.cause != Cause::TooLarge => return Err(fault),
        Ok(()) | Err(_) => {}
    }
    let is_utf_16 = !charset::choose(&file, None, || None, "").is_ascii_compatible();
    let file = if is_utf_16 { charset::decode_unlabelled(&file).into_owned().into_bytes() } else { file };
    Ok(Robots::parse(&file, user_agent))
}
