//! What each path gives. Those under `/api/` are the dashboard's own, and are no public interface.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use hyper::Method;
use serde_json::Value;

use super::http::{Answer, Query, Rejection};
use super::page::StoredPage;
use super::playground::Playground;
use super::view::View;
use super::{Crawl, assets, commands, metrics, overview, preview, records};
use crate::job::status;
use crate::store::StoredRun;

/// Two tabs may show two runs.
const VIEWS_KEPT: usize = 2;

pub struct Routes {
    crawl: Crawl,
    /// The last one used is last.
    views: Mutex<Vec<View>>,
    playground: Playground,
}

impl Routes {
    pub fn new(crawl: Crawl) -> Self {
        Self { crawl, views: Mutex::default(), playground: Playground::default() }
    }

    pub fn answer(
        &self,
        method: &Method,
        path: &str,
        query: &Query,
        body: &[u8],
        token: Option<&str>,
    ) -> Result<Answer> {
        let crawl = &self.crawl;
        let _entered = crawl.log.span().enter();
        let stored = || -> Result<StoredRun> {
            let number = query.number("run")?;
            if let Some(number) = number
                && !crawl.runs.numbers()?.contains(&number)
            {
                return Err(Rejection::missing(format_args!("there is no run {number}")).into());
            }
            Ok(StoredRun::find(&crawl.runs, number)?.ok_or_else(|| Rejection::missing("there is no run yet"))?)
        };
        let page = || {
            let (stored, url) = (stored()?, query.get("url").unwrap_or_default());
            self.with_view(&stored, |view| StoredPage::find(view, url))
        };
        let value: Value = match (method.as_str(), path) {
            ("POST", "/api/try") => self.playground.run(crawl, page()?.response()?, body)?,
            ("POST", _) => commands::apply_command(crawl, path, body)?,
            ("GET" | "HEAD", _) => match path {
                "/" => return Ok(assets::index(token)),
                "/metrics" => return Ok(metrics::of(crawl, &stored()?)),
                "/preview" => return preview::of(page()?.response()?),
                "/status" => status::describe(&crawl.name, &stored()?)?,
                "/api/state" => overview::state(crawl, &stored()?, token.is_some())?,
                "/api/overview" => stored()
                    .and_then(|stored| self.with_view(&stored, |view| overview::figures(crawl, &stored, view)))?,
                "/api/plugins" => stored().and_then(|stored| {
                    self.with_view(&stored, |view| Ok(overview::plugins(&stored, view, &crawl.log)))
                })?,
                "/api/log" => self.with_view(&stored()?, |view| Ok(view.feed.latest(query, &crawl.log)?))?,
                "/api/graph" => self.with_view(&stored()?, |view| view.draw(query))?,
                "/api/page" => page()?.describe()?,
                "/api/records" => records::table(&stored()?, query)?,
                "/api/changes" => records::changes(&stored()?, &crawl.change_fields, query)?,
                "/api/history" => records::history(&stored()?, query)?,
                _ => return Ok(assets::file(path).ok_or_else(|| Rejection::missing("there is no such page"))?),
            },
            _ => return Err(Rejection::new(hyper::StatusCode::METHOD_NOT_ALLOWED, "use GET or POST").into()),
        };
        Ok(value.into())
    }

    fn with_view<T>(&self, stored: &StoredRun, read: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        let mut views = self.views.lock().unwrap_or_else(PoisonError::into_inner);
        let known = views.iter().position(|view| view.id == stored.run().id());
        let mut view = known.map_or_else(|| View::new(stored), |at| views.remove(at));
        view.catch_up()?;
        let result = read(&view);
        if views.len() == VIEWS_KEPT {
            views.remove(0);
        }
        views.push(view);
        result
    }
}
