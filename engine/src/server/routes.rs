//! The routes of one crawl's dashboard. The paths under `/api/` are for the dashboard alone, and are not a public
//! interface.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use hyper::{Method, StatusCode};
use serde_json::Value;

use super::api::{ApiError, ApiRequest, ApiResponse, blocking};
use super::closing::Closing;
use super::commands::{self, Shown};
use super::events::Events;
use super::graph::page::StoredPage;
use super::metrics::CrawlMetrics;
use super::query::Query;
use super::recently_used::RecentlyUsed;
use super::records::RecordTables;
use super::view::RunView;
use super::{Crawl, assets, graph, metrics, overview, picker, playground, plugins, preview, records};
use crate::job::status::Status;
use crate::store::StoredRun;

/// The state that the handlers share.
pub struct Routes {
    crawl: Crawl,
    views: RecentlyUsed<RunView>,
    record_tables: RecordTables,
    events: Events,
    /// Tells browsers that the process is about to end.
    pub closing: Closing,
}

impl Routes {
    /// Returns the routes for a crawl. Nothing is read until a client asks.
    pub fn new(crawl: Crawl) -> Self {
        Self {
            crawl,
            views: RecentlyUsed::default(),
            record_tables: RecordTables::default(),
            events: Events::default(),
            closing: Closing::default(),
        }
    }

    /// Answers a request for `path`, which is the part of its path below the dashboard's own.
    pub async fn respond(self: Arc<Self>, path: String, request: Request) -> Result<Response, ApiError> {
        let request = ApiRequest::read(path, request).await?;
        blocking(move || self.handle(&request)).await
    }

    fn handle(&self, request: &ApiRequest) -> Result<Response> {
        let _entered = self.crawl.log.span().enter();
        let _open_request = self.closing.open_request();
        let response = match request.method {
            _ if request.path.starts_with(picker::PATH_PREFIX) => self.crawl.picker.handle(request)?,
            Method::GET if request.path == "/api/download" => {
                return records::download::respond(&self.crawl.name, &self.find_run(&request.query)?, &request.query);
            }
            Method::GET | Method::HEAD => self.get(request)?,
            Method::POST => self.post(request)?.into(),
            _ => return Err(ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "use GET or POST").into()),
        };
        Ok(response.into_response())
    }

    fn get(&self, request: &ApiRequest) -> Result<ApiResponse> {
        let crawl = &self.crawl;
        let query = &request.query;
        let response = match request.path.as_str() {
            "/" => assets::page("app.js", &request.access),
            "/metrics" => self.metrics(query)?,
            "/preview" => preview::render(&self.find_page(query)?.archived_page()?)?,
            "/status" => Status::read(&self.find_run(query)?)?.to_json(&crawl.name).into(),
            "/api/state" => {
                let is_closing = self.closing.note_poll();
                let mut state = overview::state(crawl, &self.find_run(query)?, request.access.may_command)?;
                state["is_closing"] = is_closing.into();
                state.into()
            }
            "/api/overview" => self.with_view(query, |stored, view| overview::statistics(crawl, stored, view))?.into(),
            "/api/plugins" => self.with_view(query, |stored, view| plugins::respond(crawl, stored, view))?.into(),
            "/api/graph" => self.with_view(query, |_, view| Ok(graph::drawing::respond(view, query)))?.into(),
            "/api/links" => self.with_view(query, |_, view| graph::lists::respond(view, query))?.into(),
            "/api/page" => self.find_page(query)?.describe()?.into(),
            "/api/log" => {
                let stored = self.find_run(query)?;
                self.events.page(&stored, crawl.messages_of(&stored)?, query)?.into()
            }
            "/api/records" => self.record_tables.table(&self.find_run(query)?, query)?.into(),
            "/api/changes" => records::changes::respond(&self.find_run(query)?, &crawl.change_fields, query)?.into(),
            "/api/history" => records::history::respond(&self.find_run(query)?, query)?.into(),
            path => assets::file(path).ok_or_else(|| ApiError::not_found("there is no such page"))?,
        };
        Ok(response)
    }

    fn post(&self, request: &ApiRequest) -> Result<Value> {
        let query = &request.query;
        if request.path == "/api/try" {
            return playground::respond(&self.crawl.sandbox, self.find_page(query)?.archived_page()?, &request.body);
        }
        let look_up = |url: &str| {
            let shown = self.with_view(query, |stored, view| {
                let state = view.graph.find_typed(url).map(|id| view.graph.node(id).state);
                Ok(Shown { stored: stored.clone(), url: view.graph.with_known_scheme(url), state })
            });
            Ok(shown?)
        };
        Ok(commands::apply_command(&self.crawl, &request.path, &request.body, look_up)?)
    }

    fn metrics(&self, query: &Query) -> Result<ApiResponse> {
        let crawl = &self.crawl;
        let status = Status::read(&self.find_run(query)?)?;
        let snapshot = status.run.as_ref().and_then(|run| crawl.snapshot(run.number));
        Ok(metrics::render([CrawlMetrics {
            name: &crawl.name,
            status: &status,
            is_paused: crawl.is_paused(),
            in_flight: snapshot.map_or(0, |snapshot| snapshot.in_flight),
            next_run_at: None,
        }]))
    }

    /// Returns the run that the `run` parameter names, or else the latest run.
    fn find_run(&self, query: &Query) -> Result<StoredRun> {
        query.run(&self.crawl.runs)
    }

    /// Returns the page that the `run` and `url` parameters name. A page that has not been read yet is waited for.
    fn find_page(&self, query: &Query) -> Result<StoredPage> {
        loop {
            let found =
                self.with_view(query, |_, view| Ok((!view.is_behind).then(|| StoredPage::find(view, query))))?;
            if let Some(page) = found {
                return Ok(page?);
            }
        }
    }

    /// Updates the view of the run that the query names, and calls `read` with both.
    fn with_view<T>(&self, query: &Query, read: impl FnOnce(&StoredRun, &RunView) -> Result<T>) -> Result<T> {
        let stored = self.find_run(query)?;
        let new = || RunView::new(&stored, &self.crawl.ignore_params);
        // A view is still of use after `read` has failed.
        self.views.with(
            |view| view.run_id == stored.run().id(),
            new,
            |view| view.catch_up().map(|()| read(&stored, view)),
        )?
    }
}
