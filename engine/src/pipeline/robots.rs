//! One attempt at a robots.txt, which stage 2 needs before it schedules an origin's first page.

use std::time::Instant;

use scrape_core::charset;
use scrape_core::config::Site;
use scrape_core::frontier::RobotsReply;
use scrape_core::model::Cause;
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::policy::robots::{self, Robots};
use scrape_core::response::{BodyLimit, FetchError};
use url::Url;

use super::time_limit::TimeLimit;
use crate::net::fetch::{Fetcher, HttpRequest, Response};

/// Fetches `url`, which is the robots.txt of `site` or where that has redirected.
pub async fn fetch(
    site: &Site,
    fetcher: &impl Fetcher,
    url: &Url,
    deadline: Option<Instant>,
) -> (AttemptOutcome, RobotsReply) {
    let time_limit = TimeLimit::new(site.timeout, deadline);
    match time_limit.run(send_and_read(site, fetcher, url)).await {
        Ok(answer) => answer,
        Err(error) => (error.outcome, RobotsReply::Failed(error.failure)),
    }
}

async fn send_and_read(
    site: &Site,
    fetcher: &impl Fetcher,
    url: &Url,
) -> Result<(AttemptOutcome, RobotsReply), FetchError> {
    let mut response = fetcher.fetch(HttpRequest::get(url)).await?;
    let outcome = response.outcome();
    if (200..300).contains(&response.status) {
        let rules = read_rules(&mut response, &site.user_agent).await?;
        return Ok((outcome, RobotsReply::Rules(rules)));
    }

    let reply = if let Some(Ok(target)) = response.redirect(url) {
        RobotsReply::Redirect(target)
    } else if outcome.is_transient() {
        RobotsReply::Failed(response.status_failure())
    } else {
        // The site has no robots.txt, so everything is allowed.
        RobotsReply::Rules(Robots::default())
    };
    response.body.discard().await;
    Ok((outcome, reply))
}

async fn read_rules(response: &mut Response, user_agent: &str) -> Result<Robots, FetchError> {
    let mut file = Vec::new();
    let limit = BodyLimit { max_bytes: robots::MAX_BYTES + 1, name: "the limit for robots.txt" };
    // A file that is too long is read as far as the limit.
    if let Err(error) = response.body.read_to_end(&mut file, limit).await
        && error.failure.cause != Cause::TooLarge
    {
        return Err(error);
    }

    let is_utf_16 = !charset::choose(&file, None, || None, "").is_ascii_compatible();
    if is_utf_16 {
        file = charset::decode_unlabelled(&file).into_owned().into_bytes();
    }
    Ok(Robots::parse(&file, user_agent))
}
