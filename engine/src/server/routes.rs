//! The routes of one crawl's dashboard. The paths under `/api/` are for the dashboard alone, and are not a public
//! interface.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::Request;
use hyper::{Method, StatusCode};
use parking_lot::Mutex;
use serde_json::Value;

use super::api::{ApiError, ApiRequest, ApiResponse, blocking};
use super::metrics::CrawlMetrics;
use super::page::StoredPage;
use super::playground::Playground;
use super::query::Query;
use super::view::RunView;
use super::{Crawl, assets, commands, drawing, metrics, overview, picker, preview, records};
use crate::job::status::Status;
use crate::store::StoredRun;

/// How many runs' views are cached. Two browser tabs may show different runs.
const MAX_CACHED_VIEWS: usize = 2;

/// The state that the handlers share.
pub struct Routes {
    crawl: Crawl,
    /// The cached views, from the least recently used to the most.
    views: Mutex<Vec<RunView>>,
    playground: Playground,
}

impl Routes {
    /// Returns the routes for a crawl. Nothing is read until a client asks.
    pub fn new(crawl: Crawl) -> Self {
        Self { crawl, views: Mutex::default(), playground: Playground::default() }
    }

    /// Answers a request for `path`, which is the part of its path below the dashboard's own.
    pub async fn respond(self: Arc<Self>, path: String, request: Request) -> Result<ApiResponse, ApiError> {
        let request = ApiRequest::read(path, request).await?;
        blocking(move || self.handle(&request)).await
    }

    fn handle(&self, request: &ApiRequest) -> Result<ApiResponse> {
        let _entered = self.crawl.log.span().enter();
        match request.method {
            _ if request.path.starts_with(picker::PATH_PREFIX) => self.crawl.picker.handle(request),
            Method::GET | Method::HEAD => self.get(request),
            Method::POST => Ok(self.post(request)?.into()),
            _ => Err(ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "use GET or POST").into()),
        }
    }

    fn get(&self, request: &ApiRequest) -> Result<ApiResponse> {
        let crawl = &self.crawl;
        let query = &request.query;
        let response = match request.path.as_str() {
            "/" => assets::page("app.js", &request.access),
            "/metrics" => {
                let status = Status::read(&self.find_run(query)?)?;
                let snapshot = status.run.as_ref().and_then(|run| crawl.snapshot(run.number));
                let in_flight = snapshot.map_or(0, |snapshot| snapshot.in_flight);
                metrics::render([CrawlMetrics {
                    name: &crawl.name,
                    status: &status,
                    is_paused: crawl.is_paused(),
                    in_flight,
                    next_run_at: None,
                }])
            }
            "/preview" => preview::render(&self.find_page(query)?.archived_page()?)?,
            "/status" => Status::read(&self.find_run(query)?)?.to_json(&crawl.name).into(),
            "/api/state" => overview::state(crawl, &self.find_run(query)?, request.access.may_command)?.into(),
            "/api/overview" => {
                let stored = self.find_run(query)?;
                self.with_view(&stored, |view| overview::statistics(crawl, &stored, view))?.into()
            }
            "/api/plugins" => {
                let stored = self.find_run(query)?;
                self.with_view(&stored, |view| Ok(overview::plugins(crawl, &stored, view)))?.into()
            }
            "/api/log" => {
                let stored = self.find_run(query)?;
                self.with_view(&stored, |view| Ok(view.feed.latest(query, &crawl.log)?))?.into()
            }
            "/api/graph" => {
                let stored = self.find_run(query)?;
                self.with_view(&stored, |view| drawing::graph_response(view, query))?.into()
            }
            "/api/page" => self.find_page(query)?.describe()?.into(),
            "/api/records" => records::table(&self.find_run(query)?, query)?.into(),
            "/api/changes" => records::changes(&self.find_run(query)?, &crawl.change_fields, query)?.into(),
            "/api/history" => records::history(&self.find_run(query)?, query)?.into(),
            path => assets::file(path).ok_or_else(|| ApiError::not_found("there is no such page"))?,
        };
        Ok(response)
    }

    fn post(&self, request: &ApiRequest) -> Result<Value> {
        match request.path.as_str() {
            "/api/try" => {
                let page = self.find_page(&request.query)?.archived_page()?;
                self.playground.run(&self.crawl, page, &request.body)
            }
            path => Ok(commands::apply_command(&self.crawl, path, &request.body)?),
        }
    }

    /// Returns the run that the `run` parameter names, or else the latest run.
    fn find_run(&self, query: &Query) -> Result<StoredRun> {
        query.run(&self.crawl.runs)
    }

    /// Returns the page that the `run` and `url` parameters name.
    fn find_page(&self, query: &Query) -> Result<StoredPage> {
        let stored = self.find_run(query)?;
        let url = query.get("url").unwrap_or_default();
        self.with_view(&stored, |view| StoredPage::find(view, url))
    }

    /// Updates the run's view and calls `read` with it, holding the cache's lock throughout. A view is out of the cache
    /// meanwhile, so one that an error or a panic leaves half updated is discarded.
    fn with_view<T>(&self, stored: &StoredRun, read: impl FnOnce(&RunView) -> Result<T>) -> Result<T> {
        let mut views = self.views.lock();
        let mut view = match views.iter().position(|view| view.run_id == stored.run().id()) {
            Some(index) => views.remove(index),
            None => RunView::new(stored, &self.crawl.ignore_params),
        };
        view.catch_up()?;
        let result = read(&view);

        if views.len() == MAX_CACHED_VIEWS {
            views.remove(0);
        }
        views.push(view);
        result
    }
}
