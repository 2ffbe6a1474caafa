//! The frontier against pretend servers, in simulated time: an hour of crawling takes a moment, and every time is exact.

use std::collections::VecDeque;
use std::path::Path;

use url::Url;

use super::*;
use crate::config::RawConfig;
use crate::config::ResolveOptions;
use crate::model::{Cause, Request, RequestId, Source};
use crate::policy::robots::Robots;

/// What a server is asked, with the time in seconds.
#[derive(Clone, Debug)]
struct Hit {
    at: f64,
    host: usize,
    path: String,
}

/// How long a server takes, and how it answers.
type Answer = (f64, AttemptOutcome);

const OK: Answer = (0.01, status(200));
const REFUSED: Answer = (0.01, AttemptOutcome::Unreachable { timed_out: false });
const DROPPED: Answer = (0.01, AttemptOutcome::Dropped { timed_out: false });

const fn status(status: u16) -> AttemptOutcome {
    AttemptOutcome::Response { status, retry_after: None }
}

#[derive(Default)]
struct Trace {
    hits: Vec<Hit>,
    fetched: usize,
    failed: usize,
    peak: usize,
    ended_at: f64,
    released: usize,
}

impl Trace {
    /// When a host's pages were asked for.
    fn times(&self, host: usize) -> Vec<f64> {
        self.hits.iter().filter(|hit| hit.host == host && hit.path != "/robots.txt").map(|hit| hit.at).collect()
    }

    fn times_of(&self, path: &str) -> Vec<f64> {
        self.hits.iter().filter(|hit| hit.path == path).map(|hit| hit.at).collect()
    }
}

/// Crawls hosts `h0`, `h1` and so on, each with this many pages queued.
fn simulate(config: &str, pages: &[usize], robots: &str, mut server: impl FnMut(&Hit) -> Answer) -> Trace {
    let (config, problems) = RawConfig::parse(Path::new("job.toml"), config, &[]).unwrap().resolve(ResolveOptions {
        seeds: Some(&["http://h0/".to_owned()]),
        ..ResolveOptions::new(|_, _| Err("no database is used".to_owned()))
    });
    problems.into_result().unwrap();
    let (concurrency, start) = (config.http.concurrency, Instant::now());
    let mut frontier = Frontier::new(
        FrontierSettings::from(&config),
        HostLimits::default(),
        Arc::new(|| ()),
        fastrand::Rng::with_seed(8),
        start,
    );
    let backlog =
        |queue: &VecDeque<usize>| Backlog { count: queue.len() as u64, best: queue.front().map(|_| Priority::Normal) };
    let mut queues: Vec<VecDeque<usize>> = pages.iter().map(|&count| (0..count).collect()).collect();
    for (host, queue) in queues.iter().enumerate() {
        let lease = Lease {
            handover: None,
            id: HostId(host as u64),
            name: format!("h{host}"),
            backlog: backlog(queue),
            answered_on: Vec::new(),
            throttle: HostThrottle::default(),
        };
        frontier.hold(lease, start, Timestamp::default());
    }

    let (mut now, mut trace, mut in_flight, mut reserved) = (start, Trace::default(), BTreeMap::new(), HashSet::new());
    loop {
        let wake = loop {
            if in_flight.len() == concurrency {
                break None;
            }
            let step = frontier.next(now);
            let (host, url) = match &step {
                Step::Fetch(task) => (task.host, &task.url),
                Step::Robots(task) => (task.host, &task.url),
                Step::HealthProbe(host, url) => (*host, url),
                &Step::Refill { host, count, .. } => {
                    let queue = &mut queues[host.0 as usize];
                    let task = |page| {
                        let url = format!("http://h{}/{page}", host.0);
                        Task::new(
                            host,
                            RequestId(page as u64),
                            Url::parse(&url).unwrap(),
                            Request::new(url, Source::Link),
                        )
                    };
                    let tasks = queue.drain(..count.min(queue.len())).map(task).collect();
                    frontier.supply(host, tasks, backlog(queue), now);
                    continue;
                }
                Step::Reserve(limit) => {
                    frontier.grant(limit.clone(), if reserved.insert(limit.clone()) { limit.pages } else { 0 });
                    continue;
                }
                Step::Refuse(..) => {
                    trace.failed += 1;
                    continue;
                }
                Step::Release(..) => {
                    trace.released += 1;
                    continue;
                }
                &Step::NoHostReady { until } => break until,
                &Step::Throttled { until } => break Some(until),
            };
            let hit = Hit { at: (now - start).as_secs_f64(), host: host.0 as usize, path: url.path().to_owned() };
            let (latency, outcome) = server(&hit);
            trace.hits.push(hit);
            in_flight.insert((now + Duration::from_secs_f64(latency), trace.hits.len()), (step, outcome));
            trace.peak = trace.peak.max(in_flight.len());
        };
        let next_reply = in_flight.first_key_value().map(|((at, _), _)| *at);
        let Some(next) = next_reply.into_iter().chain(wake).min() else { break };
        now = next;
        let Some((step, outcome)) =
            in_flight.first_entry().filter(|entry| entry.key().0 == now).map(|entry| entry.remove())
        else {
            continue;
        };
        let failure = (outcome.status() != Some(200)).then(|| Failure::new(Cause::Http, "no"));
        match step {
            Step::Fetch(task) => {
                if let Some(task) = frontier.visited(task, outcome, failure.as_ref(), now) {
                    *(if failure.is_some() { &mut trace.failed } else { &mut trace.fetched }) += 1;
                    frontier.mark_committed(task.host, 0, now);
                }
            }
            Step::Robots(task) => {
                let reply = failure.map_or_else(
                    || RobotsReply::Rules(Robots::parse(robots.as_bytes(), "engine")),
                    RobotsReply::Failed,
                );
                frontier.robots_replied(task, outcome, reply, now);
            }
            Step::HealthProbe(host, url) => frontier.health_probe_finished(host, &url, outcome, failure.as_ref(), now),
            _ => unreachable!(),
        }
    }
    assert!(frontier.is_drained());
    Trace { ended_at: (now - start).as_secs_f64(), ..trace }
}

fn gaps(times: &[f64]) -> Vec<f64> {
    times.windows(2).map(|pair| ((pair[1] - pair[0]) * 1000.0).round() / 1000.0).collect()
}

/// Answers as `broken` between 10 and 70 seconds.
fn down_for_a_minute(broken: Answer) -> impl FnMut(&Hit) -> Answer {
    move |hit| if (10.0..70.0).contains(&hit.at) { broken } else { OK }
}

#[test]
fn the_default_is_a_burst_of_two_and_then_two_a_second() {
    let trace = simulate("", &[5], "", |_| OK);
    assert_eq!(gaps(&trace.hits.iter().map(|hit| hit.at).collect::<Vec<_>>()), [0.01, 0.49, 0.5, 0.5, 0.5]);
}

#[test]
fn a_hosts_first_page_does_not_wait_for_the_robots_txt_of_all_the_others() {
    let trace = simulate("http.concurrency = 1", &[1; 50], "", |_| OK);
    let hosts: Vec<usize> = trace.hits.iter().map(|hit| hit.host).take(4).collect();
    assert_eq!(hosts, [0, 0, 1, 1]);
}

#[test]
fn a_burst_is_spent_first() {
    let trace = simulate("crawl.robots = false\nrate = { burst = 4, host_concurrency = 9 }", &[6], "", |_| OK);
    assert_eq!(gaps(&trace.times(0)), [0.0, 0.0, 0.0, 0.5, 0.5]);
}

#[test]
fn each_host_has_its_own_rate_and_a_slow_one_holds_no_slot() {
    let config = "http.concurrency = 1\nrate = { per_host = 10, burst = 1 }\nsite.h0.rate.per_host = 0.1";
    let trace = simulate(config, &[3, 50, 50], "", |_| OK);
    assert_eq!(gaps(&trace.times(0)), [10.0; 2]);
    assert_eq!([gaps(&trace.times(1)), gaps(&trace.times(2))], [[0.1; 49]; 2]);
}

#[test]
fn the_global_rate_is_shared_in_turn() {
    let trace = simulate("crawl.robots = false\nrate = { per_host = 0, global = 4 }", &[10, 10], "", |_| OK);
    assert_eq!(gaps(&trace.hits.iter().map(|hit| hit.at).collect::<Vec<_>>()), [0.25; 19]);
    assert_eq!(gaps(&trace.times(1)), [0.5; 9]);
}

#[test]
fn both_concurrency_limits_are_reached_and_not_passed() {
    let slow = |_: &Hit| (0.2, status(200));
    let trace = simulate(
        "crawl.robots = false\nhttp.concurrency = 10\nrate = { per_host = 0, host_concurrency = 50 }",
        &[100],
        "",
        slow,
    );
    assert_eq!((trace.peak, trace.ended_at), (10, 2.0));
    assert_eq!(simulate("rate = { per_host = 0, host_concurrency = 3 }", &[30, 30], "", slow).peak, 6);
}

#[test]
fn no_mix_of_hosts_faults_and_delays_makes_a_host_exceed_its_limits() {
    let mut rng = fastrand::Rng::with_seed(9);
    for _ in 0..30 {
        let (rate, burst, slots) = (rng.u32(1..30), rng.usize(1..5), rng.usize(1..6));
        let config = format!(
            "http.concurrency = {}\nrate = {{ per_host = {rate}, burst = {burst}, host_concurrency = {slots} }}",
            rng.u32(1..20)
        );
        let pages: Vec<usize> = (0..rng.usize(1..8)).map(|_| rng.usize(1..80)).collect();
        let mut busy_until = vec![Vec::new(); pages.len()];
        let trace = simulate(&config, &pages, "", |hit| {
            let answer = (
                rng.f64(),
                [status(429), status(503), DROPPED.1, REFUSED.1].get(rng.usize(..25)).copied().unwrap_or(status(200)),
            );
            busy_until[hit.host].retain(|&end| end > hit.at + 1e-6);
            busy_until[hit.host].push(hit.at + answer.0);
            assert!(busy_until[hit.host].len() <= slots);
            answer
        });
        assert_eq!(trace.fetched + trace.failed, pages.iter().sum::<usize>());
        for host in 0..pages.len() {
            let times: Vec<f64> = trace.hits.iter().filter(|hit| hit.host == host).map(|hit| hit.at).collect();
            for count in burst + 1..=times.len() {
                assert!(
                    times
                        .windows(count)
                        .all(|span| span[count - 1] - span[0] > (count - burst) as f64 / f64::from(rate) - 1e-5)
                );
            }
        }
    }
}

#[test]
fn crawl_delay_allows_no_burst_and_counts_from_robots_txt() {
    let trace = simulate("rate.burst = 9", &[3], "User-agent: *\nCrawl-delay: 1.5", |_| OK);
    assert_eq!(gaps(&trace.hits.iter().map(|hit| hit.at).collect::<Vec<_>>()), [1.5; 3]);
}

#[test]
fn a_retry_waits_twice_as_long_each_time_and_holds_no_slot() {
    let trace = simulate("http.concurrency = 1\nrate.per_host = 0", &[9], "", |hit| {
        if hit.path == "/0" { (0.0, status(500)) } else { OK }
    });
    let waits = gaps(&trace.times_of("/0"));
    assert!(
        waits.len() == 3 && waits.iter().zip([1.0, 2.0, 4.0]).all(|(wait, full)| (full / 2.0..=full).contains(wait)),
        "{waits:?}"
    );
    assert!(trace.times_of("/8")[0] < 0.1);
    assert_eq!((trace.fetched, trace.failed), (8, 1));
}

#[test]
fn give_up_after_bounds_all_of_a_urls_attempts() {
    let trace = simulate("crawl.robots = false\nretry = { max_retries = 99, give_up_after = '20s' }", &[1], "", |_| {
        (0.1, status(500))
    });
    assert!(trace.failed == 1 && trace.hits.len() > 3 && trace.ended_at <= 20.1);
}

#[test]
fn retry_after_pauses_its_host_and_no_other() {
    let pause = AttemptOutcome::Response { status: 429, retry_after: Some(Duration::from_secs(86_400)) };
    let trace = simulate("", &[20, 20], "", |hit| if hit.host == 0 && hit.at == 1.0 { (0.0, pause) } else { OK });
    assert_eq!(trace.hits.iter().find(|hit| hit.host == 0 && hit.at > 1.0).map(|hit| hit.at), Some(3601.0));
    assert_eq!((trace.fetched, trace.times(1).last().copied()), (40, Some(9.5)));
}

#[test]
fn the_rate_settles_near_what_a_server_can_take() {
    let mut served: VecDeque<f64> = VecDeque::new();
    let trace = simulate("rate = { per_host = 100, host_concurrency = 4 }", &[3000], "", |hit| {
        served.retain(|&at| at > hit.at - 1.0);
        if served.len() >= 10 {
            return (0.01, status(429));
        }
        served.push_back(hit.at);
        OK
    });
    assert_eq!(trace.fetched, 3000);
    assert!(trace.hits.len() < 3600 && trace.ended_at < 450.0, "{} requests in {}s", trace.hits.len(), trace.ended_at);
}

#[test]
fn the_global_rate_adapts_too() {
    let trace =
        simulate("crawl.robots = false\nretry.max_retries = 0\nrate.global = 10", &[1; 60], "", |_| (0.0, status(503)));
    let gaps = gaps(&trace.hits.iter().map(|hit| hit.at).collect::<Vec<_>>());
    assert_eq!([gaps[10], gaps[30], gaps[50]], [0.1, 0.2, 0.4]);
}

#[test]
fn a_site_that_is_down_for_a_minute_loses_no_page_and_is_probed_gently() {
    for broken in [
        REFUSED,
        DROPPED,
        (30.0, AttemptOutcome::Dropped { timed_out: true }),
        (0.01, status(502)),
        (0.01, status(503)),
    ] {
        let trace = simulate("", &[200], "", down_for_a_minute(broken));
        assert_eq!(trace.fetched, 200, "{broken:?}");
        assert!(trace.hits.iter().filter(|hit| (10.0..70.0).contains(&hit.at)).count() < 20, "{broken:?}");
    }
}

#[test]
fn a_slow_crawl_and_the_last_url_in_the_queue_also_outlast_an_outage() {
    assert_eq!(simulate("", &[9], "User-agent: *\nCrawl-delay: 9", down_for_a_minute(DROPPED)).fetched, 9);
    for broken in [REFUSED, DROPPED, (0.01, status(502))] {
        assert_eq!(simulate("", &[21], "", down_for_a_minute(broken)).fetched, 21, "{broken:?}");
    }
}

#[test]
fn an_outage_behind_a_gateway_is_noticed_by_whichever_witness_the_site_allows() {
    let serves_robots =
        |hit: &Hit| if hit.path == "/robots.txt" { OK } else { down_for_a_minute((0.01, status(502)))(hit) };
    for config in ["", "crawl.robots = false"] {
        assert_eq!(simulate(config, &[200], "", serves_robots).fetched, 200);
    }
    let mut served = HashSet::new();
    let trace = simulate("", &[200], "", |hit| match down_for_a_minute((0.01, status(502)))(hit) {
        // Only a witness asks again for a page that was served.
        _ if served.contains(&hit.path) && hit.path != "/robots.txt" => (0.01, status(501)),
        OK => (served.insert(hit.path.clone()), OK).1,
        broken => broken,
    });
    assert_eq!(trace.fetched, 200);
}

#[test]
fn a_pause_longer_than_give_up_after_does_not_hold_up_the_run() {
    let pause = AttemptOutcome::Response { status: 429, retry_after: Some(Duration::from_secs(3000)) };
    let trace = simulate("retry.give_up_after = '5m'", &[50], "", |hit| if hit.at < 5.0 { OK } else { (0.01, pause) });
    assert!(trace.fetched + trace.failed == 50 && trace.ended_at < 6.0);
}

#[test]
fn a_network_that_is_down_for_a_minute_costs_no_host_that_was_yet_to_be_tried() {
    let mut pages = vec![1; 300];
    pages[0] = 60;
    let trace =
        simulate("http.concurrency = 4\nrate.per_host = 0", &pages, "", |hit| (0.3, down_for_a_minute(REFUSED)(hit).1));
    assert_eq!((trace.fetched, trace.failed), (359, 0));
}

#[test]
fn a_host_that_stays_down_is_given_up_after_ten_minutes() {
    let trace = simulate("", &[1000], "", |hit| if hit.at < 10.0 { OK } else { REFUSED });
    assert_eq!((trace.fetched, trace.failed), (20, 980));
    assert!((610.0..621.0).contains(&trace.ended_at) && trace.hits.len() < 120);
}

#[test]
fn a_host_that_never_answered_gets_only_the_usual_retries() {
    let trace = simulate("", &[50, 5], "", |hit| if hit.host == 0 { REFUSED } else { OK });
    assert_eq!((trace.times(0).len(), trace.times_of("/robots.txt").len(), trace.failed), (0, 4 + 1, 50));
    assert_eq!(simulate("crawl.robots = false", &[5], "", |_| REFUSED).hits.len(), 5 * 4);
}

#[test]
fn bad_pages_on_a_healthy_site_are_no_outage() {
    for broken in [DROPPED, (0.01, status(503))] {
        let trace = simulate("", &[40], "", |hit| if hit.path.ends_with('9') { broken } else { OK });
        assert_eq!((trace.fetched, trace.times_of("/39").len()), (36, 4), "{broken:?}");
    }
    let trace = simulate("", &[9], "", |hit| if hit.path == "/robots.txt" { OK } else { (0.01, status(503)) });
    assert_eq!(trace.times(0).len(), 9 * 4);
}

#[test]
fn robots_txt_is_read_again_each_hour_and_its_rules_outlast_a_failed_refresh() {
    let is_late_robots = |hit: &Hit| hit.path == "/robots.txt" && hit.at > 7000.0;
    let rules = "User-agent: *\nCrawl-delay: 60\nDisallow: /129";
    let trace = simulate("", &[130], rules, |hit| if is_late_robots(hit) { (0.01, status(500)) } else { OK });
    assert_eq!(
        trace.times_of("/robots.txt").iter().take(3).map(|at| (at / 3600.0) as u32).collect::<Vec<_>>(),
        [0, 1, 2]
    );
    assert_eq!((trace.fetched, trace.failed), (129, 1));
}

#[test]
fn page_limits_are_exact_and_spare_what_robots_txt_bars() {
    let config = "crawl.max_pages = 30\nsite.h0.crawl.max_pages = 5\nrate = { per_host = 0, host_concurrency = 16 }";
    let trace = simulate(config, &[100, 100], "User-agent: *\nDisallow: /1", |_| OK);
    assert_eq!([trace.times(0).len(), trace.times(1).len()], [5, 25]);
}

#[test]
fn a_host_with_nothing_to_do_is_forgotten() {
    assert_eq!(simulate("", &[1, 1, 200], "", |_| OK).released, 2);
}
