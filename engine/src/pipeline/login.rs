//! Stages 3 and 6: beginning the session that a URL needs, and noticing from a response that it is over.

use anyhow::Result;
use scrape_core::model::{Cause, Failure, Priority, Source};

use super::context::Context;
use super::fetch_result::{Content, FetchResult};
use super::request::PageRequest;
use crate::net::fetch::Fetcher;
use crate::net::login::{LoginError, Session};

/// Logs in if a form covers the request's URL, and returns the session that the response is to be checked against.
pub async fn log_in<'a>(
    context: &'a Context,
    fetcher: &impl Fetcher,
    request: PageRequest<'_>,
) -> Result<Option<Session<'a>>, LoginError> {
    let session = context.sessions.session_for(fetcher, &context.renderer, request.url).await?;
    // A link check only asks whether something is there, so its answer says nothing about the session.
    if request.queued.source == Source::Check {
        return Ok(None);
    }
    Ok(session)
}

/// Turns a login that did not work into the result of the page's attempt. A rejected login stops the run.
pub fn failed(error: LoginError) -> Result<FetchResult> {
    match error {
        LoginError::Transient(error) => {
            let mut result = FetchResult::failed(error.failure);
            result.outcome = error.outcome;
            Ok(result)
        }
        LoginError::Rejected(rejected) => Err(rejected.into()),
    }
}

/// Stops the run if the host refuses Basic or Bearer credentials that have never worked.
pub fn check_credentials(context: &Context, request: PageRequest<'_>, result: &FetchResult) -> Result<()> {
    // In a resumed run, a request that another page led to shows that they worked in an earlier process.
    let follows_a_response = request.queued.depth > 0 || request.queued.priority == Priority::Continuation;
    let may_have_worked = request.is_standalone || (context.has_history && follows_a_response);
    Ok(context.sessions.check_credentials(request.url, result.status, may_have_worked)?)
}

/// Returns the session if the response shows that it is over.
pub fn expired_session<'a>(session: Option<Session<'a>>, result: &FetchResult) -> Option<Session<'a>> {
    let session = session?;
    // The check may build a DOM, which must not hold up other requests.
    let is_over = tokio::task::block_in_place(|| match &result.content {
        Content::Redirect(target) => session.is_expired_by(result.status, Some(target), None),
        Content::Page(download) => session.is_expired_by(result.status, None, Some(download)),
        _ => session.is_expired_by(result.status, None, None),
    });
    is_over.then_some(session)
}

/// Fails a page that asks for a login even after a new one. Its content is the login page, and is dropped.
pub fn still_asks_for_login(mut result: FetchResult) -> FetchResult {
    result.failure = Some(Failure::new(Cause::Http, "it asks for a login, even in a new session"));
    result.content = Content::Nothing;
    result.archive_only = None;
    result
}
