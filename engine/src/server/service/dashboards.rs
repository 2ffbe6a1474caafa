//! Serves each crawl's dashboard under `/crawls/NAME/`.
//!
//! A dashboard caches what it has read of a run, so only those that were used last are kept.

use std::sync::{Arc, Weak};

use axum::extract::{Request, State};
use axum::response::Response;
use parking_lot::Mutex;
use scrape_core::config::{Config, PluginLabels};

use super::{NamedCrawl, Shared};
use crate::job::PageFetcher;
use crate::server::api::{ApiError, blocking};
use crate::server::routes::Routes;
use crate::server::{Crawl, Picker, RunningJob};
use crate::service::ServedCrawl;

const MAX_KEPT: usize = 2;

/// The dashboards that are kept, from the least recently used to the most. Each is for one reading of a config.
#[derive(Default)]
pub struct Dashboards(Mutex<Vec<(Weak<Config>, Arc<Routes>)>>);

/// Passes a request on to the crawl's dashboard.
pub async fn respond(
    State(shared): State<Arc<Shared>>,
    NamedCrawl(crawl): NamedCrawl,
    request: Request,
) -> Result<Response, ApiError> {
    // The parts are what comes before the first slash, `crawls`, the name, and the rest.
    let path = format!("/{}", request.uri().path().splitn(4, '/').nth(3).unwrap_or_default());
    let routes = blocking(move || dashboard_of(&shared, &crawl)).await?;
    routes.respond(path, request).await
}

fn dashboard_of(shared: &Shared, crawl: &ServedCrawl) -> anyhow::Result<Arc<Routes>> {
    let config = crawl.config();
    let key = Arc::downgrade(&config);
    let mut kept = shared.dashboards.0.lock();
    let routes = match kept.iter().position(|(other, _)| other.ptr_eq(&key)) {
        Some(index) => kept.remove(index).1,
        None => {
            let controls = crawl.controls.clone();
            let engine = shared.service.engine().clone();
            let picker_config = Arc::clone(&config);
            Arc::new(Routes::new(Crawl {
                name: crawl.name().to_owned(),
                runs: crawl.open_runs()?.ok_or_else(|| ApiError::not_found("there is no run yet"))?,
                change_fields: config.change_fields.clone(),
                ignore_params: config.crawl.ignore_params.clone(),
                plugin_labels: PluginLabels::new(&config.plugins),
                job: Some(RunningJob { controls: controls.clone(), stop: Arc::new(move || controls.stop()) }),
                sandbox: shared.service.engine().sandbox().clone(),
                log: crawl.log.clone(),
                picker: Picker::for_crawl(Box::new(move || PageFetcher::new(&engine, Arc::clone(&picker_config)))),
            }))
        }
    };

    if kept.len() == MAX_KEPT {
        kept.remove(0);
    }
    kept.push((key, Arc::clone(&routes)));
    Ok(routes)
}
