//! Maps each method and path to its handler. The paths under `/api/` are for the dashboard alone, and are not a public
//! interface.

use anyhow::Result;
use hyper::body::Bytes;
use hyper::{Method, StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::Value;

use super::api::{ApiError, ApiResponse};
use super::page::StoredPage;
use super::playground::Playground;
use super::query::Query;
use super::view::RunView;
use super::{Crawl, assets, commands, drawing, metrics, overview, preview, records};
use crate::job::status::Status;
use crate::store::StoredRun;

/// How many runs' views are cached. Two browser tabs may show different runs.
const MAX_CACHED_VIEWS: usize = 2;

/// A request that has been authorized and read in full.
pub struct ApiRequest {
    /// The request's method.
    pub method: Method,
    /// The request's target.
    pub uri: Uri,
    /// The parsed query string of `uri`.
    pub query: Query,
    /// The whole body.
    pub body: Bytes,
    /// The server's token, if the request came with it.
    pub token: Option<String>,
}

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

    /// Runs the request's handler, which may block.
    pub fn handle(&self, request: &ApiRequest) -> Result<ApiResponse> {
        let _entered = self.crawl.log.span().enter();
        match request.method {
            Method::GET | Method::HEAD => self.get(request),
            Method::POST => Ok(self.post(request)?.into()),
            _ => Err(ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "use GET or POST").into()),
        }
    }

    fn get(&self, request: &ApiRequest) -> Result<ApiResponse> {
        let crawl = &self.crawl;
        let query = &request.query;
        let response = match request.uri.path() {
            "/" => assets::index(request.token.as_deref()),
            "/metrics" => metrics::render(crawl, &self.find_run(query)?)?,
            "/preview" => preview::render(self.find_page(query)?.archived_page()?)?,
            "/status" => Status::read(&self.find_run(query)?)?.to_json(&crawl.name).into(),
            "/api/state" => overview::state(crawl, &self.find_run(query)?, request.token.is_some())?.into(),
            "/api/overview" => {
                let stored = self.find_run(query)?;
                self.with_view(&stored, |view| overview::statistics(crawl, &stored, view))?.into()
            }
            "/api/plugins" => {
                let stored = self.find_run(query)?;
                self.with_view(&stored, |view| Ok(overview::plugins(&stored, view, &crawl.log)))?.into()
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
        match request.uri.path() {
            "/api/try" => {
                let page = self.find_page(&request.query)?.archived_page()?;
                self.playground.run(&self.crawl, page, &request.body)
            }
            path => Ok(commands::apply_command(&self.crawl, path, &request.body)?),
        }
    }

    /// Returns the run that the `run` parameter names, or else the latest run.
    fn find_run(&self, query: &Query) -> Result<StoredRun> {
        let number = query.number("run")?;
        if let Some(number) = number
            && !self.crawl.runs.numbers()?.contains(&number)
        {
            return Err(ApiError::not_found(format_args!("there is no run {number}")).into());
        }
        match StoredRun::find(&self.crawl.runs, number)? {
            Some(stored) => Ok(stored),
            None => Err(ApiError::not_found("there is no run yet").into()),
        }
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
