//! An attempt with all that a page may need around it: a session before, and a browser after.

use anyhow::Result;

use super::context::Context;
use super::visit::{self, Content, Visit};
use crate::fetch::{Fault, Fetcher};
use crate::frontier::Job;
use crate::login::{Session, Trouble};
use crate::model::{Cause, Failure, Priority, Source};
use crate::render::{self, Rendered};

fn failed(trouble: Trouble) -> Result<Visit> {
    match trouble {
        Trouble::Passing(Fault { failure, signal }) => Ok(Visit { signal, ..Visit::none(Some(failure)) }),
        Trouble::Rejected(rejected) => Err(rejected.into()),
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
            Err(render::Trouble::Page(Fault { failure, signal })) => {
                let signal = if signal.is_transient() { signal } else { visit.signal };
                return Ok(Visit { failure: Some(failure), signal, ..visit });
            }
            Err(render::Trouble::Browser(error)) => return Err(error),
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

async fn with_access(context: &Context, fetcher: &impl Fetcher, job: &Job) -> Result<Visit> {
    let (mut session, mut is_renewed) = (context.sessions.of(fetcher, &job.url).await, false);
    let may_have_worked = context.has_history && (job.request.depth > 0 || job.request.priority == Priority::Begun);
    loop {
        let current = match session {
            Ok(current) => current.filter(|_| job.request.source != Source::Check),
            Err(trouble) => return failed(trouble),
        };
        let mut visit = visit::visit(context, fetcher, job).await;
        context.sessions.judge_credential(&job.url, visit.status, may_have_worked)?;
        let mut ended = current.filter(|current| ends(current, &visit));
        if ended.is_none() && context.renderer.spec_for(&job.url).is_some() {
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
pub async fn visit(context: &Context, fetcher: &impl Fetcher, job: &Job) -> Result<Visit> {
    // A crawl with no login and no browser keeps its tasks small.
    if context.config.logins.hosts().next().is_none() && context.config.rendering.is_none() {
        return Ok(visit::visit(context, fetcher, job).await);
    }
    Box::pin(with_access(context, fetcher, job)).await
}
