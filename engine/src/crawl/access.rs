//! An attempt with all that a page may need around it: a session before, and a browser after.

use anyhow::Result;

use super::context::Context;
use super::visit::{self, Content, Visit};
use crate::fetch::{Fault, Fetcher};
use crate::frontier::Job;
use crate::login::Trouble;
use crate::model::{Cause, Failure, Source};
use crate::render::{self, Rendered};

fn failed(trouble: Trouble) -> Result<Visit> {
    match trouble {
        Trouble::Passing(Fault { failure, signal }) => Ok(Visit { signal, ..Visit::none(Some(failure)) }),
        Trouble::Rejected(rejected) => Err(rejected.into()),
    }
}

async fn logged_in(context: &Context, fetcher: &impl Fetcher, job: &Job) -> Result<Visit> {
    let (mut session, mut is_renewed) = (context.sessions.of(fetcher, &job.url).await, false);
    loop {
        let current = match session {
            Ok(current) => current,
            Err(trouble) => return failed(trouble),
        };
        let visit = visit::visit(context, fetcher, job).await;
        context.sessions.judge_credential(&job.url, visit.status)?;
        let (redirect, page) = match &visit.content {
            Content::Redirect(target) => (Some(target), None),
            Content::Page(download) => (None, Some(&**download)),
            _ => (None, None),
        };
        let Some(ended) = current
            .filter(|current| job.request.source != Source::Check && current.is_ended_by(visit.status, redirect, page))
        else {
            return Ok(visit);
        };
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
    let mut visit = Box::pin(logged_in(context, fetcher, job)).await?;
    visit.content = match std::mem::replace(&mut visit.content, Content::Nothing) {
        Content::Page(download) => match Box::pin(context.renderer.render(fetcher, download)).await {
            Ok(Rendered::Page(download)) => {
                visit.bytes = download.body.len() as u64;
                Content::Page(download)
            }
            Ok(Rendered::Redirect(target)) => Content::Redirect(target),
            Err(render::Trouble::Page(fault)) => return Ok(Visit { failure: Some(fault.failure), ..visit }),
            Err(render::Trouble::Browser(error)) => return Err(error),
        },
        other => other,
    };
    Ok(visit)
}
