//! Scenarios for the simulated frontier: rates, retries, outages, robots.txt and page limits.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use super::{Answer, CrawlSpec, Hit, simulate, simulate_together};
use crate::policy::retry::AttemptOutcome;

const OK: Answer = response(200, 0.01);
const REFUSED: Answer = Answer { latency: 0.01, outcome: AttemptOutcome::Unreachable { timed_out: false } };
const DROPPED: Answer = Answer { latency: 0.01, outcome: AttemptOutcome::Dropped { timed_out: false } };

/// Returns a response with this status that takes `latency` seconds.
const fn response(status: u16, latency: f64) -> Answer {
    Answer { latency, outcome: AttemptOutcome::Response { status, retry_after: None } }
}

/// Returns the intervals between `times`, rounded to milliseconds.
fn gaps(times: &[f64]) -> Vec<f64> {
    times.windows(2).map(|pair| ((pair[1] - pair[0]) * 1000.0).round() / 1000.0).collect()
}

/// The requests that a server is working on.
#[derive(Clone, Default)]
struct ServerLoad {
    end_times: Vec<f64>,
}

impl ServerLoad {
    /// Records a request, and returns how many are in flight with it.
    fn add(&mut self, hit: &Hit, answer: Answer) -> usize {
        self.end_times.retain(|&end| end > hit.time + 1e-6);
        self.end_times.push(hit.time + answer.latency);
        self.end_times.len()
    }
}

/// Returns a server that answers with `broken` between 10 and 70 seconds.
fn down_for_a_minute(broken: Answer) -> impl FnMut(&Hit) -> Answer {
    move |hit| if (10.0..70.0).contains(&hit.time) { broken } else { OK }
}

#[test]
fn the_default_is_a_burst_of_two_and_then_two_a_second() {
    let trace = simulate("", &[5], "", |_| OK);
    assert_eq!(gaps(&trace.all_times()), [0.01, 0.49, 0.5, 0.5, 0.5]);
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
    assert_eq!(gaps(&trace.page_times(0)), [0.0, 0.0, 0.0, 0.5, 0.5]);
}

#[test]
fn each_host_has_its_own_rate_and_a_slow_one_holds_no_slot() {
    let config = "http.concurrency = 1\nrate = { per_host = 10, burst = 1 }\nsite.h0.rate.per_host = 0.1";
    let trace = simulate(config, &[3, 50, 50], "", |_| OK);
    assert_eq!(gaps(&trace.page_times(0)), [10.0; 2]);
    assert_eq!([gaps(&trace.page_times(1)), gaps(&trace.page_times(2))], [[0.1; 49]; 2]);
}

#[test]
fn the_global_rate_is_shared_in_turn() {
    let trace = simulate("crawl.robots = false\nrate = { per_host = 0, global = 4 }", &[10, 10], "", |_| OK);
    assert_eq!(gaps(&trace.all_times()), [0.25; 19]);
    assert_eq!(gaps(&trace.page_times(1)), [0.5; 9]);
}

#[test]
fn both_concurrency_limits_are_reached_and_not_passed() {
    let slow = |_: &Hit| response(200, 0.2);
    let trace = simulate(
        "crawl.robots = false\nhttp.concurrency = 10\nrate = { per_host = 0, host_concurrency = 50 }",
        &[100],
        "",
        slow,
    );
    assert_eq!((trace.peak_in_flight, trace.ended_at), (10, 2.0));
    assert_eq!(simulate("rate = { per_host = 0, host_concurrency = 3 }", &[30, 30], "", slow).peak_in_flight, 6);
}

#[test]
fn no_mix_of_hosts_faults_and_delays_makes_a_host_exceed_its_limits() {
    let faults = [response(429, 0.0), response(503, 0.0), DROPPED, REFUSED];
    let mut rng = fastrand::Rng::with_seed(9);
    for _ in 0..30 {
        let rate = rng.u32(1..30);
        let burst = rng.usize(1..5);
        let slots = rng.usize(1..6);
        let config = format!(
            "http.concurrency = {}\nrate = {{ per_host = {rate}, burst = {burst}, host_concurrency = {slots} }}",
            rng.u32(1..20)
        );
        let pages: Vec<usize> = (0..rng.usize(1..8)).map(|_| rng.usize(1..80)).collect();
        let mut loads = vec![ServerLoad::default(); pages.len()];

        let trace = simulate(&config, &pages, "", |hit| {
            let latency = rng.f64();
            let outcome = faults.get(rng.usize(..25)).unwrap_or(&OK).outcome;
            let answer = Answer { latency, outcome };
            assert!(loads[hit.host].add(hit, answer) <= slots);
            answer
        });

        assert_eq!(trace.fetched + trace.failed, pages.iter().sum::<usize>());
        for host in 0..pages.len() {
            let times: Vec<f64> = trace.hits.iter().filter(|hit| hit.host == host).map(|hit| hit.time).collect();
            for count in burst + 1..=times.len() {
                let min_span = (count - burst) as f64 / f64::from(rate) - 1e-5;
                assert!(times.windows(count).all(|span| span[count - 1] - span[0] > min_span));
            }
        }
    }
}

#[test]
fn two_crawls_of_one_host_keep_to_the_stricter_limits_until_one_has_finished() {
    // One crawl has the stricter rate, and the other the stricter concurrency.
    let slow = CrawlSpec {
        config: "crawl.robots = false\nrate = { per_host = 4, burst = 1, host_concurrency = 8 }",
        pages: &[20],
    };
    let fast = CrawlSpec {
        config: "crawl.robots = false\nrate = { per_host = 20, burst = 1, host_concurrency = 2 }",
        pages: &[100],
    };
    let mut load = ServerLoad::default();
    let mut peak_in_flight = 0;
    let mut times = Vec::new();

    // Concurrency is the limit while responses are slow, and the rate afterwards.
    let traces = simulate_together(&[slow, fast], "", |hit| {
        let answer = if hit.time < 5.0 { response(200, 1.0) } else { OK };
        peak_in_flight = peak_in_flight.max(load.add(hit, answer));
        times.push(hit.time);
        answer
    });

    assert_eq!(traces[0].fetched, 20);
    assert_eq!(traces[1].fetched, 100);
    assert_eq!(peak_in_flight, 2);

    let slow_crawl_end = *traces[0].all_times().last().unwrap();
    let (together, alone) = times.split_at(times.partition_point(|&time| time <= slow_crawl_end));
    let shortest_gap = gaps(together).into_iter().fold(f64::INFINITY, f64::min);
    assert_eq!(shortest_gap, 0.25);

    // The crawls take turns, so each has made about half of the requests by then.
    let fast_crawl_pages = together.len() - 20;
    assert!((18..=22).contains(&fast_crawl_pages), "{fast_crawl_pages}");

    assert!(gaps(alone).iter().all(|&gap| gap == 0.05), "{:?}", gaps(alone));
}

#[test]
fn crawl_delay_allows_no_burst_and_counts_from_robots_txt() {
    let trace = simulate("rate.burst = 9", &[3], "User-agent: *\nCrawl-delay: 1.5", |_| OK);
    assert_eq!(gaps(&trace.all_times()), [1.5; 3]);
}

#[test]
fn a_retry_waits_twice_as_long_each_time_and_holds_no_slot() {
    let trace = simulate("http.concurrency = 1\nrate.per_host = 0", &[9], "", |hit| {
        if hit.path == "/0" { response(500, 0.0) } else { OK }
    });
    let waits = gaps(&trace.path_times("/0"));
    assert_eq!(waits.len(), 3, "{waits:?}");
    for (wait, full) in waits.iter().zip([1.0, 2.0, 4.0]) {
        assert!((full / 2.0..=full).contains(wait), "{waits:?}");
    }
    assert!(trace.path_times("/8")[0] < 0.1);
    assert_eq!((trace.fetched, trace.failed), (8, 1));
}

#[test]
fn give_up_after_bounds_all_of_a_urls_attempts() {
    let trace = simulate("crawl.robots = false\nretry = { max_retries = 99, give_up_after = '20s' }", &[1], "", |_| {
        response(500, 0.1)
    });
    assert_eq!(trace.failed, 1);
    assert!(trace.hits.len() > 3);
    assert!(trace.ended_at <= 20.1);
}

#[test]
fn retry_after_pauses_its_host_and_no_other() {
    let pause = AttemptOutcome::Response { status: 429, retry_after: Some(Duration::from_secs(86_400)) };
    let trace = simulate("", &[20, 20], "", |hit| {
        if hit.host == 0 && hit.time == 1.0 { Answer { latency: 0.0, outcome: pause } } else { OK }
    });
    assert_eq!(trace.hits.iter().find(|hit| hit.host == 0 && hit.time > 1.0).map(|hit| hit.time), Some(3601.0));
    assert_eq!((trace.fetched, trace.page_times(1).last().copied()), (40, Some(9.5)));
}

#[test]
fn the_rate_settles_near_what_a_server_can_take() {
    let mut served: VecDeque<f64> = VecDeque::new();
    let trace = simulate("rate = { per_host = 100, host_concurrency = 4 }", &[3000], "", |hit| {
        served.retain(|&time| time > hit.time - 1.0);
        if served.len() >= 10 {
            return response(429, 0.01);
        }
        served.push_back(hit.time);
        OK
    });
    assert_eq!(trace.fetched, 3000);
    assert!(trace.hits.len() < 3600 && trace.ended_at < 450.0, "{} requests in {}s", trace.hits.len(), trace.ended_at);
}

#[test]
fn the_global_rate_adapts_too() {
    let trace =
        simulate("crawl.robots = false\nretry.max_retries = 0\nrate.global = 10", &[1; 60], "", |_| response(503, 0.0));
    let gaps = gaps(&trace.all_times());
    assert_eq!([gaps[10], gaps[30], gaps[50]], [0.1, 0.2, 0.4]);
}

#[test]
fn a_site_that_is_down_for_a_minute_loses_no_page_and_is_probed_gently() {
    for broken in [
        REFUSED,
        DROPPED,
        Answer { latency: 30.0, outcome: AttemptOutcome::Dropped { timed_out: true } },
        response(502, 0.01),
        response(503, 0.01),
    ] {
        let trace = simulate("", &[200], "", down_for_a_minute(broken));
        assert_eq!(trace.fetched, 200, "{broken:?}");
        assert!(trace.hits.iter().filter(|hit| (10.0..70.0).contains(&hit.time)).count() < 20, "{broken:?}");
    }
}

#[test]
fn a_slow_crawl_and_the_last_url_in_the_queue_also_outlast_an_outage() {
    assert_eq!(simulate("", &[9], "User-agent: *\nCrawl-delay: 9", down_for_a_minute(DROPPED)).fetched, 9);
    for broken in [REFUSED, DROPPED, response(502, 0.01)] {
        assert_eq!(simulate("", &[21], "", down_for_a_minute(broken)).fetched, 21, "{broken:?}");
    }
}

#[test]
fn an_outage_behind_a_gateway_is_noticed_by_whichever_health_probe_the_site_allows() {
    let serves_robots =
        |hit: &Hit| if hit.path == "/robots.txt" { OK } else { down_for_a_minute(response(502, 0.01))(hit) };
    for config in ["", "crawl.robots = false"] {
        assert_eq!(simulate(config, &[200], "", serves_robots).fetched, 200);
    }

    let mut served = HashSet::new();
    let trace = simulate("", &[200], "", |hit| {
        // Only a health probe requests a page that was already served, and this server does not support HEAD.
        if served.contains(&hit.path) && hit.path != "/robots.txt" {
            return response(501, 0.01);
        }
        let answer = down_for_a_minute(response(502, 0.01))(hit);
        if answer == OK {
            served.insert(hit.path.clone());
        }
        answer
    });
    assert_eq!(trace.fetched, 200);
}

#[test]
fn a_pause_longer_than_give_up_after_does_not_hold_up_the_run() {
    let pause = AttemptOutcome::Response { status: 429, retry_after: Some(Duration::from_secs(3000)) };
    let trace = simulate("retry.give_up_after = '5m'", &[50], "", |hit| {
        if hit.time < 5.0 { OK } else { Answer { latency: 0.01, outcome: pause } }
    });
    assert_eq!(trace.fetched + trace.failed, 50);
    assert!(trace.ended_at < 6.0);
}

#[test]
fn a_network_that_is_down_for_a_minute_costs_no_host_that_was_yet_to_be_tried() {
    let mut pages = vec![1; 300];
    pages[0] = 60;
    let trace = simulate("http.concurrency = 4\nrate.per_host = 0", &pages, "", |hit| Answer {
        latency: 0.3,
        ..down_for_a_minute(REFUSED)(hit)
    });
    assert_eq!((trace.fetched, trace.failed), (359, 0));
}

#[test]
fn a_host_that_stays_down_is_given_up_after_ten_minutes() {
    let trace = simulate("", &[1000], "", |hit| if hit.time < 10.0 { OK } else { REFUSED });
    assert_eq!((trace.fetched, trace.failed), (20, 980));
    assert!((610.0..621.0).contains(&trace.ended_at) && trace.hits.len() < 120);
}

#[test]
fn a_host_that_never_answered_gets_only_the_usual_retries() {
    let trace = simulate("", &[50, 5], "", |hit| if hit.host == 0 { REFUSED } else { OK });
    assert_eq!((trace.page_times(0).len(), trace.path_times("/robots.txt").len(), trace.failed), (0, 4 + 1, 50));
    assert_eq!(simulate("crawl.robots = false", &[5], "", |_| REFUSED).hits.len(), 5 * 4);
}

#[test]
fn bad_pages_on_a_healthy_site_are_no_outage() {
    for broken in [DROPPED, response(503, 0.01)] {
        let trace = simulate("", &[40], "", |hit| if hit.path.ends_with('9') { broken } else { OK });
        assert_eq!((trace.fetched, trace.path_times("/39").len()), (36, 4), "{broken:?}");
    }
    let trace = simulate("", &[9], "", |hit| if hit.path == "/robots.txt" { OK } else { response(503, 0.01) });
    assert_eq!(trace.page_times(0).len(), 9 * 4);
}

#[test]
fn robots_txt_is_read_again_each_hour_and_its_rules_outlast_a_failed_refresh() {
    let is_late_robots = |hit: &Hit| hit.path == "/robots.txt" && hit.time > 7000.0;
    let rules = "User-agent: *\nCrawl-delay: 60\nDisallow: /129";
    let trace = simulate("", &[130], rules, |hit| if is_late_robots(hit) { response(500, 0.01) } else { OK });
    let hours: Vec<u32> = trace.path_times("/robots.txt").iter().take(3).map(|time| (time / 3600.0) as u32).collect();
    assert_eq!(hours, [0, 1, 2]);
    assert_eq!((trace.fetched, trace.failed), (129, 1));
}

#[test]
fn page_limits_are_exact_and_spare_what_robots_txt_disallows() {
    let config = "crawl.max_pages = 30\nsite.h0.crawl.max_pages = 5\nrate = { per_host = 0, host_concurrency = 16 }";
    let trace = simulate(config, &[100, 100], "User-agent: *\nDisallow: /1", |_| OK);
    assert_eq!([trace.page_times(0).len(), trace.page_times(1).len()], [5, 25]);
}

#[test]
fn a_host_with_nothing_to_do_is_released() {
    assert_eq!(simulate("", &[1, 1, 200], "", |_| OK).released_hosts, 2);
}
