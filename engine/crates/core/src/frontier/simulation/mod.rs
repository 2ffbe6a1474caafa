//! Runs frontiers against fake servers, in simulated time: an hour of crawling takes a moment, and every time is exact.

mod tests;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use url::Url;

use super::{Frontier, FrontierSettings, HostLimits, RobotsReply, Step, Task, Waker};
use crate::config::{Config, PageLimit, RawConfig, ResolveOptions};
use crate::model::{
    Backlog, Cause, Failure, HostId, HostThrottle, Lease, Priority, Request, RequestId, Source, Timestamp,
};
use crate::policy::retry::AttemptOutcome;
use crate::policy::robots::Robots;

/// A request, as a server sees it.
#[derive(Clone, Debug)]
struct Hit {
    /// The seconds since the simulation began.
    time: f64,
    host: usize,
    path: String,
}

/// How a server answers a request.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Answer {
    /// The seconds that the answer takes.
    latency: f64,
    outcome: AttemptOutcome,
}

/// What one crawl did.
#[derive(Default)]
struct Trace {
    hits: Vec<Hit>,
    fetched: usize,
    failed: usize,
    peak_in_flight: usize,
    /// The seconds that the whole simulation took.
    ended_at: f64,
    released_hosts: usize,
}

impl Trace {
    /// Returns the times of all requests.
    fn all_times(&self) -> Vec<f64> {
        self.hits.iter().map(|hit| hit.time).collect()
    }

    /// Returns the times at which a host's pages were requested.
    fn page_times(&self, host: usize) -> Vec<f64> {
        self.hits.iter().filter(|hit| hit.host == host && hit.path != "/robots.txt").map(|hit| hit.time).collect()
    }

    /// Returns the times at which a path was requested, on any host.
    fn path_times(&self, path: &str) -> Vec<f64> {
        self.hits.iter().filter(|hit| hit.path == path).map(|hit| hit.time).collect()
    }
}

/// A crawl to simulate.
struct CrawlSpec<'a> {
    config: &'a str,
    /// The number of pages that are queued on each of the hosts `h0`, `h1` and so on.
    pages: &'a [usize],
}

/// Runs one crawl to its end. Every host serves `robots` as its robots.txt.
fn simulate(config: &str, pages: &[usize], robots: &str, server: impl FnMut(&Hit) -> Answer) -> Trace {
    let mut traces = simulate_together(&[CrawlSpec { config, pages }], robots, server);
    traces.remove(0)
}

/// Runs crawls that share one [`HostLimits`] until all have ended, and returns their traces in the same order.
fn simulate_together(specs: &[CrawlSpec], robots: &str, mut server: impl FnMut(&Hit) -> Answer) -> Vec<Trace> {
    let start = Instant::now();
    let host_limits = HostLimits::default();
    let is_woken = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_woken);
    let waker: Waker = Arc::new(move || flag.store(true, Ordering::Relaxed));
    let mut crawls: Vec<Crawl> = specs.iter().map(|spec| Crawl::new(spec, &host_limits, &waker, start)).collect();

    let mut now = start;
    loop {
        for crawl in &mut crawls {
            crawl.start_requests(&mut server, now);
        }
        // One crawl has made room for another, which must be asked again before time moves on.
        if is_woken.swap(false, Ordering::Relaxed) {
            continue;
        }

        let Some(next_event) = crawls.iter().filter_map(Crawl::next_event).min() else { break };
        now = next_event;
        for crawl in &mut crawls {
            crawl.deliver_reply(robots, now);
        }
    }
    crawls.into_iter().map(|crawl| crawl.finish(now)).collect()
}

/// A frontier, with stand-ins for the store and the fetcher that a real crawl has.
struct Crawl {
    frontier: Frontier,
    start: Instant,
    concurrency: usize,
    /// The numbers of the pages that the store holds for each host.
    queues: Vec<VecDeque<usize>>,
    /// The page limits that the store has granted, each in full.
    granted: HashSet<PageLimit>,
    /// The requests in flight, by when they end and then by when they started.
    in_flight: BTreeMap<(Instant, usize), InFlight>,
    /// When the frontier wants to be asked again.
    wake_at: Option<Instant>,
    trace: Trace,
}

struct InFlight {
    step: Step,
    outcome: AttemptOutcome,
}

impl Crawl {
    fn new(spec: &CrawlSpec, host_limits: &HostLimits, waker: &Waker, start: Instant) -> Self {
        let config = parse_config(spec.config);
        let rng = fastrand::Rng::with_seed(8);
        let settings = FrontierSettings::from(&config);
        let mut frontier = Frontier::new(settings, host_limits.clone(), Arc::clone(waker), rng, start);

        let queues: Vec<VecDeque<usize>> = spec.pages.iter().map(|&count| (0..count).collect()).collect();
        for (host, queue) in queues.iter().enumerate() {
            let lease = Lease {
                handover: None,
                id: HostId(host as u64),
                name: format!("h{host}"),
                backlog: backlog(queue),
                answered_on: Vec::new(),
                throttle: HostThrottle::default(),
            };
            frontier.add_host(lease, start, Timestamp::default());
        }

        Self {
            frontier,
            start,
            concurrency: config.http.concurrency,
            queues,
            granted: HashSet::new(),
            in_flight: BTreeMap::new(),
            wake_at: None,
            trace: Trace::default(),
        }
    }

    /// Follows the frontier's steps until it says to wait, or every slot is taken.
    fn start_requests(&mut self, server: &mut impl FnMut(&Hit) -> Answer, now: Instant) {
        self.wake_at = None;
        while self.in_flight.len() < self.concurrency {
            match self.frontier.next(now) {
                step @ (Step::Fetch(_) | Step::Robots(_) | Step::HealthProbe(..)) => self.send(step, server, now),
                Step::Refill { host, count, .. } => self.refill(host, count, now),
                Step::Reserve(limit) => {
                    let is_first_grant = self.granted.insert(limit.clone());
                    let pages = if is_first_grant { limit.pages } else { 0 };
                    self.frontier.grant(limit, pages);
                }
                Step::Reuse(_) => unreachable!("the simulation has no known pages"),
                Step::Refuse(..) => self.trace.failed += 1,
                Step::Release(..) => self.trace.released_hosts += 1,
                Step::NoHostReady { until } => {
                    self.wake_at = until;
                    return;
                }
                Step::Throttled { until } => {
                    self.wake_at = Some(until);
                    return;
                }
            }
        }
    }

    fn refill(&mut self, host: HostId, count: usize, now: Instant) {
        let queue = &mut self.queues[host.0 as usize];
        let tasks = queue.drain(..count.min(queue.len())).map(|page| new_task(host, page)).collect();
        self.frontier.supply(host, tasks, backlog(queue), now);
    }

    fn send(&mut self, step: Step, server: &mut impl FnMut(&Hit) -> Answer, now: Instant) {
        let (host, url) = match &step {
            Step::Fetch(task) => (task.host, &task.url),
            Step::Robots(task) => (task.host, &task.url),
            Step::HealthProbe(host, url) => (*host, url),
            _ => unreachable!("only requests are sent"),
        };
        let hit = Hit { time: (now - self.start).as_secs_f64(), host: host.0 as usize, path: url.path().to_owned() };
        let answer = server(&hit);
        self.trace.hits.push(hit);

        let ends_at = now + Duration::from_secs_f64(answer.latency);
        self.in_flight.insert((ends_at, self.trace.hits.len()), InFlight { step, outcome: answer.outcome });
        self.trace.peak_in_flight = self.trace.peak_in_flight.max(self.in_flight.len());
    }

    fn next_reply_at(&self) -> Option<Instant> {
        self.in_flight.keys().next().map(|&(ends_at, _)| ends_at)
    }

    /// Returns when the crawl next has something to do, or `None` if it has ended.
    fn next_event(&self) -> Option<Instant> {
        self.next_reply_at().into_iter().chain(self.wake_at).min()
    }

    /// Gives the frontier one reply, if one is due. A finished page is committed at once.
    fn deliver_reply(&mut self, robots: &str, now: Instant) {
        if self.next_reply_at() != Some(now) {
            return;
        }
        let (_, InFlight { step, outcome }) = self.in_flight.pop_first().unwrap();
        let failure = if outcome.status() == Some(200) { None } else { Some(Failure::new(Cause::Http, "no")) };

        match step {
            Step::Fetch(task) => {
                let Some(task) = self.frontier.fetch_finished(task, outcome, failure.as_ref(), now) else { return };
                if failure.is_some() {
                    self.trace.failed += 1;
                } else {
                    self.trace.fetched += 1;
                }
                self.frontier.mark_committed(task.host, task.level(), now);
            }
            Step::Robots(task) => {
                let reply = match failure {
                    Some(failure) => RobotsReply::Failed(failure),
                    None => RobotsReply::Rules(Robots::parse(robots.as_bytes(), "engine")),
                };
                self.frontier.robots_finished(task, outcome, reply, now);
            }
            Step::HealthProbe(host, url) => {
                self.frontier.health_probe_finished(host, &url, outcome, failure.as_ref(), now);
            }
            _ => unreachable!("only requests are sent"),
        }
    }

    fn finish(self, now: Instant) -> Trace {
        assert!(self.frontier.is_drained());
        Trace { ended_at: (now - self.start).as_secs_f64(), ..self.trace }
    }
}

fn parse_config(text: &str) -> Config {
    let raw = RawConfig::parse(Path::new("job.toml"), text, &[]).unwrap();
    let (config, problems) = raw.resolve(ResolveOptions {
        seeds: Some(&["http://h0/".to_owned()]),
        ..ResolveOptions::new(|_, _| Err("no database is used".to_owned()))
    });
    problems.check().unwrap();
    config
}

fn backlog(queue: &VecDeque<usize>) -> Backlog {
    let best = if queue.is_empty() { None } else { Some(Priority::Normal) };
    Backlog { count: queue.len() as u64, top_priority: best }
}

fn new_task(host: HostId, page: usize) -> Task {
    let url = format!("http://h{}/{page}", host.0);
    Task::new(host, RequestId(page as u64), Url::parse(&url).unwrap(), Request::new(url, Source::Link))
}
