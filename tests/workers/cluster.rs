//! The set-up for a crawl with several workers: a database, sites and a config. Each worker sends its name as its
//! `User-Agent`, so the sites know which worker made each request.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::harness::{Postgres, Process, ReceivedRequest, Reply, Site, Workspace, html, json_lines, wait_until};

/// Everything that the workers of one crawl share.
pub struct Cluster {
    /// The database that holds the crawl's state.
    pub server: Postgres,
    /// The sites to crawl. Each is a separate host, and a seed.
    pub sites: Vec<Site>,
    /// The folder in which the workers run.
    pub workspace: Workspace,
}

impl Cluster {
    /// Starts a database and `site_count` sites that all answer with `handler`, and adds them to `config`. Returns
    /// `None` if PostgreSQL is unavailable.
    pub fn new(
        site_count: usize,
        handler: impl Fn(&ReceivedRequest) -> Reply + Clone + Send + Sync + 'static,
        mut config: Value,
    ) -> Option<Self> {
        let server = Postgres::new()?;
        let sites: Vec<Site> = (0..site_count).map(|_| Site::new(handler.clone())).collect();
        config["state"] = server.url().into();
        config["crawl"]["seeds"] = sites.iter().map(|site| site.url("/")).collect();
        Some(Self { server, sites, workspace: Workspace::new("", config) })
    }

    /// Starts a worker for each name, and returns once every one has requested a page.
    pub fn start_workers<const N: usize>(&self, names: [&str; N]) -> [Process; N] {
        let mut workers = names.map(|name| self.start_worker(name));
        wait_until("all are at work", || {
            for worker in &mut workers {
                assert!(!worker.has_ended(), "{}", worker.stderr());
            }
            names.iter().all(|name| self.pages_fetched_by(name) > 0)
        });
        workers
    }

    fn start_worker(&self, name: &str) -> Process {
        self.workspace.start_with_setup("", &format!("run job.toml --set http.user_agent={name}"))
    }

    /// Counts the requests that the named worker has made, apart from those for robots.txt.
    pub fn pages_fetched_by(&self, name: &str) -> usize {
        let requests = self.sites.iter().flat_map(Site::requests);
        requests.filter(|request| request.header("user-agent") == Some(name) && request.path != "/robots.txt").count()
    }

    /// Counts the pages that have been requested, each once however often it was requested.
    pub fn distinct_pages(&self) -> usize {
        let mut count = 0;
        for site in &self.sites {
            let paths: HashSet<String> = site.fetched().into_iter().collect();
            count += paths.len();
        }
        count
    }

    /// Returns a list of how many hosts each worker holds, in the order in which `engine status` lists the workers.
    pub fn hosts_per_worker(&self) -> Value {
        let status = self.workspace.status("workers");
        let workers = status[0].as_array().unwrap();
        workers.iter().map(|worker| worker["hosts"].clone()).collect()
    }

    /// Asserts that the first run and the output file each hold `count` records, no two of them for the same URL.
    #[track_caller]
    pub fn assert_each_record_once(&self, count: usize) {
        let stored = json_lines(&self.workspace.run_command("export job.toml --run 1", 0).stdout);
        let written = self.workspace.records();
        for records in [stored, written] {
            let urls: HashSet<&Value> = records.iter().map(|record| &record["_url"]).collect();
            assert_eq!(records.len(), count);
            assert_eq!(urls.len(), count);
        }
    }
}

/// Numbered pages that each link to the next two, so that a crawl lasts until the test lets it end.
#[derive(Clone, Default)]
pub struct EndlessPages {
    omit_links: Arc<AtomicBool>,
}

impl EndlessPages {
    /// Returns a site's handler that serves these pages.
    pub fn handler(&self) -> impl Fn(&ReceivedRequest) -> Reply + Clone + Send + Sync + use<> {
        let pages = self.clone();
        move |request: &ReceivedRequest| pages.reply(request)
    }

    /// Serves further pages without links, so that the crawl runs out of work.
    pub fn stop_linking(&self) {
        self.omit_links.store(true, Ordering::SeqCst);
    }

    /// Serves further pages with their links again.
    pub fn resume_linking(&self) {
        self.omit_links.store(false, Ordering::SeqCst);
    }

    fn reply(&self, request: &ReceivedRequest) -> Reply {
        // The leading zero makes `/` page 0.
        let Ok(number) = format!("0{}", &request.path[1..]).parse::<usize>() else { return Reply::status(404) };
        // Pages that differ only in numbers are taken for a trap, so the titles differ in length. A page's title is
        // also different in the next run.
        let title = "x".repeat(1 + number + request.earlier_requests);

        if self.omit_links.load(Ordering::SeqCst) {
            return html(&title, &[]).into();
        }
        html(&title, &[&format!("/{}", number + 1), &format!("/{}", number + 2)]).into()
    }
}

/// Returns once every worker has printed `text` to its stderr.
#[track_caller]
pub fn wait_for_all_to_say(workers: &mut [Process], text: &str) {
    for worker in workers {
        worker.wait_for_stderr(text, 1);
    }
}

/// Waits for every worker to exit, and asserts that each one succeeded.
#[track_caller]
pub fn expect_success(workers: impl IntoIterator<Item = Process>) {
    for worker in workers {
        worker.expect(0);
    }
}
