//! An attempt with all that a page may need around it: a session before, and a browser after.

use anyhow::Result;

use super::context::Context;
use super::visit::{self, Content, Visit};
use crate::net::fetch::Fetcher;
use crate::net::login::{LoginError, Session};
use crate::net::render::{self, Rendered};
use scrape_core::frontier::Task;
use scrape_core::model::{Cause, Failure, Priority, Source};
use scrape_core::response::FetchError;

fn failed(trouble: LoginError) -> Result<Visit> {
    match trouble {
        LoginError::Transient(FetchError { failure, outcome }) => Ok(Visit { outcome, ..Visit::none(Some(failure)) }),
        LoginError::Rejected(rejected) => Err(rejected.into()),
    }
}

async fn rendered(context: &Context, fetcher: &impl Fetcher, mut visit: Visit) -> Result<Visit> {
    visit.content = match std::mem::replace(&mut visit.content, Content::Nothing) {
        Content::Page(download) => match context.renderer.render(fetcher, download).await {
            Ok(Rendered::Page(download)) => {
                visit.bytes = download.body.len() as u64;
                Content::Page(download)
            }
            Ok(Rendered::Redirect(target)) => Content::Redirect(target),
            Err(render::RenderError::Page(FetchError { failure, outcome })) => {
                let outcome = if outcome.is_transient() { outcome } else { visit.outcome };
                return Ok(Visit { failure: Some(failure), outcome, ..visit });
            }
            Err(render::RenderError::Browser(error)) => return Err(error),
        },
        other => other,
    };
    Ok(visit)
}

fn ends(session: &Session, visit: &Visit) -> bool {
    // It may build a DOM, which must not hold up other requests.
    tokio::task::block_in_place(|| match &visit.content {
        Content::Redirect(target) => session.is_ended_by(visit.status, Some(target), None),
        Content::Page(download) => session.is_ended_by(visit.status, None, Some(download)),
        _ => session.is_ended_by(visit.status, None, None),
    })
}

async fn with_access(context: &Context, fetcher: &impl Fetcher, task: &Task) -> Result<Visit> {
    let (mut session, mut is_renewed) = (context.sessions.session_for(fetcher, &task.url).await, false);
    let may_have_worked =
        context.has_history && (task.request.depth > 0 || task.request.priority == Priority::Continuation);
    loop {
        let current = match session {
            Ok(current) => current.filter(|_| task.request.source != Source::Check),
            Err(trouble) => return failed(trouble),
        };
        let mut visit = visit::visit(context, fetcher, task).await;
        context.sessions.check_credentials(&task.url, visit.status, may_have_worked)?;
        let mut ended = current.filter(|current| ends(current, &visit));
        if ended.is_none() && context.renderer.spec_for(&task.url).is_some() {
            visit = rendered(context, fetcher, visit).await?;
            ended = current.filter(|current| ends(current, &visit));
        }
        let Some(ended) = ended else { return Ok(visit) };
        if std::mem::replace(&mut is_renewed, true) {
            let failure = Some(Failure::new(Cause::Http, "it asks for a login, even in a new session"));
            return Ok(Visit { failure, content: Content::Nothing, unread: None, ..visit });
        }
        session = context.sessions.renew(fetcher, ended).await.map(Some);
    }
}

/// An error is one that no page can get past, and stops the run.
pub async fn visit(context: &Context, fetcher: &impl Fetcher, task: &Task) -> Result<Visit> {
    // A crawl with no login and no browser keeps its tasks small.
    if context.config.logins.hosts().next().is_none() && context.config.rendering.is_none() {
        return Ok(visit::visit(context, fetcher, task).await);
    }
    Box::pin(with_access(context, fetcher, task)).await
}
