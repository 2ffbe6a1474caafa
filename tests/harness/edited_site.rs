//! A site whose pages a test changes between runs.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{ReceivedRequest, Reply, Site, html};

type Handler = Arc<dyn Fn(&ReceivedRequest) -> Reply + Send + Sync>;

/// A site that answers each path as it was last told to, and any other with a 404.
pub struct EditedSite {
    /// The server.
    pub site: Site,
    handlers: Arc<Mutex<HashMap<String, Handler>>>,
    /// How many requests [`Self::take_fetched`] has dealt with.
    taken_count: Mutex<usize>,
}

impl EditedSite {
    /// Starts a site with no pages.
    pub fn new() -> Self {
        let handlers = Arc::new(Mutex::new(HashMap::<String, Handler>::new()));
        let served = Arc::clone(&handlers);
        let site = Site::new(move |request| {
            let handler = served.lock().get(&request.path).cloned();
            handler.map_or(Reply::status(404), |handler| handler(request))
        });
        Self { site, handlers, taken_count: Mutex::default() }
    }

    /// Returns the absolute URL of `path`.
    pub fn url(&self, path: &str) -> String {
        self.site.url(path)
    }

    /// Answers `path` with `handler` from now on.
    pub fn serve(&self, path: &str, handler: impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static) {
        self.handlers.lock().insert(path.to_owned(), Arc::new(handler));
    }

    /// Answers `path` with an HTML page from now on.
    pub fn page(&self, path: &str, title: &str, links: &[&str]) {
        let page = html(title, links);
        self.serve(path, move |_| page.clone().into());
    }

    /// Returns the paths that have been requested since the last call, sorted and without robots.txt.
    pub fn take_fetched(&self) -> Vec<String> {
        let requests = self.site.requests();
        let start = std::mem::replace(&mut *self.taken_count.lock(), requests.len());
        let mut paths: Vec<String> = requests.into_iter().skip(start).map(|request| request.path).collect();
        paths.retain(|path| path != "/robots.txt");
        paths.sort();
        paths
    }
}
