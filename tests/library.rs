//! The engine as a library: jobs, their handles and schedules, and single pages, all in the test's own process.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use scrape_engine::{ConfigSource, Engine, EngineOptions, Error, Job, RunReport, ScrapeRequest, StartMode};
use serde_json::json;
use tracing::Subscriber;
use tracing::field::{Field, Visit};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::harness::{
    Gate, Reply, Site, Workspace, assert_contains_all, html, numbered_tree, numbers, select, wait_until,
};

fn engine() -> Engine {
    Engine::new(EngineOptions::default()).unwrap()
}

fn job(engine: &Engine, workspace: &Workspace) -> Job {
    engine.job(ConfigSource::file(workspace.path("job.toml"))).unwrap()
}

async fn run(job: &Job, mode: StartMode) -> RunReport {
    job.start(mode).unwrap().wait().await.unwrap()
}

fn stored_titles(job: &Job, run: u32) -> Vec<String> {
    let records = job.history().unwrap().records(run).unwrap();
    let mut titles: Vec<String> = records.map(|record| record.unwrap()["title"].as_str().unwrap().to_owned()).collect();
    titles.sort();
    titles
}

/// Returns a site of 30 pages that holds every page but its first until `gate` opens.
fn gated_site(gate: &Gate) -> Site {
    let gate = gate.clone();
    Site::new(move |request| {
        if request.path != "/" && request.path != "/robots.txt" {
            gate.wait();
        }
        numbered_tree(request, 30)
    })
}

fn scrape_config(overrides: &[&str]) -> ConfigSource {
    let config = json!({ "rate": { "per_host": 0 }, "plugin": [select(json!({ "title": "title" }))] });
    overrides.iter().fold(ConfigSource::json("scrape.json", config), |source, assignment| source.set(*assignment))
}

#[tokio::test]
async fn two_jobs_run_at_once_and_stopping_one_leaves_the_other_alone() {
    let engine = engine();
    let gates = [Gate::default(), Gate::default()];
    let stopped_workspace = Workspace::new(&gated_site(&gates[0]).url("/"), json!({}));
    let other_workspace = Workspace::new(&gated_site(&gates[1]).url("/"), json!({}));
    let stopped_job = job(&engine, &stopped_workspace);
    let other_job = job(&engine, &other_workspace);

    let stopped_run = stopped_job.start(StartMode::Resume).unwrap();
    let other_run = other_job.start(StartMode::Resume).unwrap();
    wait_until("both have a request in flight", || gates.iter().all(|gate| gate.arrivals() > 0));
    assert!(matches!(stopped_job.start(StartMode::Fresh), Err(Error::AlreadyRunning)));
    stopped_run.stop();
    for gate in &gates {
        gate.open();
    }

    let stopped = stopped_run.wait().await.unwrap();
    assert!(!stopped.is_finished() && stopped.counts().queued > 0, "{stopped:?}");
    assert!(other_run.wait().await.unwrap().is_finished());
    assert_eq!(other_workspace.titles(), numbers(30));

    let resumed = run(&stopped_job, StartMode::Resume).await;
    assert_eq!((resumed.run(), resumed.is_finished()), (1, true));
    assert_eq!(stored_titles(&stopped_job, 1), numbers(30));
}

#[tokio::test]
async fn jobs_that_meet_on_a_host_share_its_strictest_concurrency_but_no_cookie() {
    let in_flight = Arc::new(AtomicUsize::new(0));
    let peak = Arc::new(AtomicUsize::new(0));
    let strict_job_is_at_work = Gate::default();
    let site = Site::new({
        let peak = Arc::clone(&peak);
        let gate = strict_job_is_at_work.clone();
        move |request| {
            peak.fetch_max(in_flight.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            gate.wait();
            // Requests that could overlap are given the time to.
            std::thread::sleep(Duration::from_millis(2));
            in_flight.fetch_sub(1, Ordering::SeqCst);
            // The strict job's site never ends, so that job is at work for as long as the other is.
            let agent = request.header("user-agent").unwrap();
            let page_count = if agent == "strict" { 1_000_000 } else { 40 };
            numbered_tree(request, page_count).header("set-cookie", format!("visitor={agent}"))
        }
    });
    let settings = |agent, limit| json!({ "http": { "user_agent": agent }, "rate": { "host_concurrency": limit } });
    let strict_workspace = Workspace::new(&site.url("/"), settings("strict", 1));
    let lax_workspace = Workspace::new(&site.url("/"), settings("lax", 8));
    let engine = engine();

    let strict_run = job(&engine, &strict_workspace).start(StartMode::Resume).unwrap();
    wait_until("the strict job has asked", || strict_job_is_at_work.arrivals() > 0);
    let lax_run = job(&engine, &lax_workspace).start(StartMode::Resume).unwrap();
    strict_job_is_at_work.open();
    assert_eq!(lax_run.wait().await.unwrap().counts().records, 40);
    strict_run.stop();
    assert!(strict_run.wait().await.unwrap().counts().records > 0);

    assert_eq!(peak.load(Ordering::SeqCst), 1);
    for request in site.requests().iter().filter(|request| request.path != "/robots.txt") {
        let own_cookie = format!("visitor={}", request.header("user-agent").unwrap());
        assert_eq!(request.header("cookie"), Some(own_cookie.as_str()), "{}", request.path);
    }
}

#[tokio::test]
async fn more_jobs_than_the_sandbox_has_room_for_wait_their_turn() {
    let mut options = EngineOptions::default();
    options.extraction_threads = Some(NonZeroUsize::MIN);
    let engine = Engine::new(options).unwrap();
    let site = Site::new(|request| numbered_tree(request, 5));
    let workspaces: Vec<Workspace> = (0..12).map(|_| Workspace::new(&site.url("/"), json!({}))).collect();

    // Each job calls its plugin while it loads, on a thread of its own, beside those that are already crawling.
    let runs: Vec<_> = std::thread::scope(|scope| {
        let start = |workspace| job(&engine, workspace).start(StartMode::Resume).unwrap();
        let threads: Vec<_> = workspaces.iter().map(|workspace| scope.spawn(move || start(workspace))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    for run in runs {
        assert_eq!(run.wait().await.unwrap().counts().records, 5);
    }
}

#[tokio::test]
async fn a_schedule_reads_the_config_again_and_reports_changes_and_failed_checks() {
    let site = Site::new(|request| html(if request.earlier_requests == 0 { "Old" } else { "New" }, &[]).into());
    let workspace = Workspace::new(&site.url("/"), json!({}));
    let job = job(&engine(), &workspace);
    let mut schedule = job.schedule(Duration::from_millis(1));
    let mut next_result = async || schedule.next_run().await.unwrap().unwrap().wait().await;

    let first = next_result().await.unwrap();
    assert_eq!((first.run(), first.changes(), first.failed_checks().len()), (1, None, 0));

    // A mistake that is made later does not end the schedule.
    workspace.write("job.toml", "not toml");
    assert!(matches!(next_result().await, Err(Error::Config(_))));

    workspace.configure(&site.url("/"), json!({ "check": [{ "min_records": 2 }] }));
    let second = next_result().await.unwrap();
    let changes = second.changes().unwrap();
    assert_eq!((changes.since_run, changes.added, changes.changed, changes.removed), (1, 0, 1, 0));
    assert_eq!(second.failed_checks().len(), 1);
    assert_eq!(job.history().unwrap().runs().unwrap(), [1, 2]);
}

#[tokio::test]
async fn a_stop_ends_a_schedule_that_is_waiting_and_the_job_can_start_again() {
    let workspace = Workspace::new(&Site::from_pages(&[("/", &[])]).url("/"), json!({}));
    let job = job(&engine(), &workspace);
    let mut schedule = job.schedule(Duration::from_secs(3600));
    schedule.next_run().await.unwrap().unwrap().wait().await.unwrap();

    let (next_run, ()) = tokio::join!(schedule.next_run(), async { job.controls().stop() });
    assert!(next_run.unwrap().is_none());
    assert!(run(&job, StartMode::Resume).await.is_finished());
}

#[tokio::test]
async fn a_paused_job_does_not_hold_another_to_its_rate() {
    let site = Site::new(|request| numbered_tree(request, 30));
    let engine = engine();
    let slow_workspace = Workspace::new(&site.url("/"), json!({ "rate": { "per_host": 0.001, "burst": 2 } }));
    let slow_job = job(&engine, &slow_workspace);
    let slow_run = slow_job.start(StartMode::Resume).unwrap();
    slow_run.progress().wait_for(|progress| progress.counts().fetched == 1).await.unwrap();
    slow_job.controls().pause();

    // At the paused job's rate, this would take hours.
    let fast_workspace = Workspace::new(&site.url("/"), json!({}));
    let fast_run = job(&engine, &fast_workspace).start(StartMode::Resume).unwrap();
    let progress = fast_run.progress();
    wait_until("the other job has every page", || progress.borrow().counts().records == 30);
    fast_run.wait().await.unwrap();
    slow_run.stop();
    assert_eq!(slow_run.wait().await.unwrap().counts().fetched, 1);
}

#[test]
fn a_failure_to_remove_old_runs_still_leaves_the_summary() {
    let workspace = Workspace::new(&Site::from_pages(&[("/", &[])]).url("/"), json!({ "keep_runs": 1 }));
    workspace.run();
    // An old run is moved to this path before it is removed.
    workspace.write(".engine/job/runs/removing", "");

    let stderr = workspace.run_command("run job.toml", 1).stderr;
    assert_contains_all(&stderr, &["Run 2 finished", "error: cannot remove"]);
}

#[tokio::test]
async fn a_refused_login_ends_a_schedule() {
    let site = Site::new(|request| Reply::status(if request.path == "/robots.txt" { 404 } else { 401 }));
    let workspace = Workspace::new(&site.url("/"), json!({ "login": [{ "host": site.url("/"), "bearer": "wrong" }] }));
    let mut schedule = job(&engine(), &workspace).schedule(Duration::from_millis(1));

    let result = schedule.next_run().await.unwrap().unwrap().wait().await;
    assert!(matches!(result, Err(Error::LoginRejected(_))), "{result:?}");
    assert!(schedule.has_ended());
    assert!(schedule.next_run().await.unwrap().is_none());
}

#[tokio::test]
async fn a_paused_job_asks_for_nothing_and_a_page_by_hand_joins_the_finished_run() {
    let site = Site::from_pages(&[("/", &[]), ("/unlinked", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({}));
    let job = job(&engine(), &workspace);
    let controls = job.controls();

    controls.pause();
    let paused_run = job.start(StartMode::Resume).unwrap();
    paused_run.progress().wait_for(|progress| progress.counts().queued == 1).await.unwrap();
    assert_eq!(site.request_count(), 0);
    controls.resume();
    paused_run.wait().await.unwrap();

    controls.request_page(&site.url("/unlinked"), 0).unwrap();
    assert_eq!(run(&job, StartMode::Reopen).await.run(), 1);
    assert_eq!(stored_titles(&job, 1), ["/", "/unlinked"]);

    assert!(matches!(controls.request_page("ftp://shop.example/", 0), Err(Error::InvalidArgument(_))));
    assert!(matches!(controls.set_rate(&site.host, Some(f64::NAN)), Err(Error::InvalidArgument(_))));
    assert!(matches!(job.history().unwrap().records(2), Err(Error::InvalidArgument(_))));
}

#[tokio::test]
async fn a_replay_makes_a_new_run_with_no_request() {
    let site = Site::new(|request| numbered_tree(request, 5));
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "archive": true } }));
    let job = job(&engine(), &workspace);
    run(&job, StartMode::Resume).await;
    let requests = site.request_count();

    assert_eq!(run(&job, StartMode::Replay(Vec::new())).await.run(), 2);
    assert_eq!(stored_titles(&job, 2), numbers(5));
    assert_eq!(site.request_count(), requests);
}

#[tokio::test]
async fn errors_say_whether_the_config_or_the_state_is_at_fault() {
    let engine = engine();
    let Err(Error::Config(error)) = engine.job(ConfigSource::toml("shop.toml", "[crawl]\nseds = []")) else { panic!() };
    assert_contains_all(&error.to_string(), &["shop.toml:2", "did you mean `seeds`?"]);

    let gate = Gate::default();
    let workspace = Workspace::new(&gated_site(&gate).url("/"), json!({}));
    let first_run = job(&engine, &workspace).start(StartMode::Resume).unwrap();
    wait_until("the first job has its state open", || gate.arrivals() > 0);
    let second_result = job(&engine, &workspace).start(StartMode::Resume).unwrap().wait().await;
    assert!(matches!(second_result, Err(Error::CannotOpen(_))), "{second_result:?}");
    gate.open();
    first_run.wait().await.unwrap();
}

#[tokio::test]
async fn a_scrape_follows_redirects_and_obeys_the_address_guard_and_robots_txt() {
    let site = Site::new(|request| match request.path.as_str() {
        "/robots.txt" => Reply::new(200, "text/plain", "User-agent: *\nDisallow: /private"),
        "/old" => Reply::redirect("/new"),
        "/new" => html("Moved here", &["/other"]).into(),
        _ => Reply::status(404),
    });
    let engine = engine();
    let scrape = |path, overrides| engine.scrape(ScrapeRequest::new(site.url(path), scrape_config(overrides)));

    let guarded = scrape("/old", &[]).await.unwrap_err();
    assert!(matches!(guarded, Error::NotFetched { kind: "blocked", .. }), "{guarded:?}");
    assert_eq!(site.request_count(), 0);

    let allowed = &["http.allow_private=true"];
    let page = scrape("/old", allowed).await.unwrap();
    assert_eq!((page.url, page.status, page.media_type.as_str()), (site.url("/new"), 200, "text/html"));
    assert_eq!(page.records[0]["title"], "Moved here");

    let missing = scrape("/missing", allowed).await.unwrap();
    assert_eq!((missing.status, missing.records.len()), (404, 0));
    assert!(matches!(scrape("/private", allowed).await, Err(Error::NotFetched { kind: "robots", .. })));
    assert_eq!(site.fetched(), ["/missing", "/new", "/old"]);
}

#[tokio::test]
async fn a_scrape_fails_at_once_while_its_host_wants_a_long_pause() {
    let site = Site::new(|_| Reply::status(429).header("retry-after", "600"));
    let engine = engine();
    let config = scrape_config(&["http.allow_private=true", "crawl.robots=false"]);
    let scrape = || engine.scrape(ScrapeRequest::new(site.url("/"), config.clone()));

    assert_eq!(scrape().await.unwrap().status, 429);
    assert!(matches!(scrape().await, Err(Error::NotFetched { kind: "timeout", .. })));
    assert_eq!(site.request_count(), 1);
}

/// The `name` or the `message` of a span or an event.
#[derive(Clone, Default)]
struct Text(String);

impl Visit for Text {
    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        if ["name", "message"].contains(&field.name()) {
            self.0 = format!("{value:?}");
        }
    }
}

/// Keeps each of the engine's messages, after the name of the job whose span it is in.
#[derive(Clone, Default)]
struct MessagesByJob(Arc<Mutex<Vec<String>>>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for MessagesByJob {
    fn on_record(&self, id: &tracing::Id, values: &tracing::span::Record<'_>, context: Context<'_, S>) {
        let mut name = Text::default();
        values.record(&mut name);
        context.span(id).unwrap().extensions_mut().replace(name);
    }

    fn on_event(&self, event: &tracing::Event<'_>, context: Context<'_, S>) {
        let job_span = context.event_scope(event).and_then(|mut spans| spans.find(|span| span.name() == "job"));
        let Some(Text(job)) = job_span.and_then(|span| span.extensions().get::<Text>().cloned()) else { return };
        let mut message = Text::default();
        event.record(&mut message);
        self.0.lock().push(format!("{job}: {}", message.0));
    }
}

#[tokio::test]
async fn each_message_is_in_the_span_of_its_own_job_on_whichever_thread() {
    let messages = MessagesByJob::default();
    let own_events = tracing_subscriber::filter::Targets::new().with_target("scrape_", tracing::Level::INFO);
    let subscriber = tracing_subscriber::registry().with(own_events).with(messages.clone());
    tracing::subscriber::set_global_default(subscriber).unwrap();
    let site = Site::from_pages(&[("/", &[])]);
    let engine = engine();

    let mut runs = Vec::new();
    for name in ["left", "right"] {
        let workspace = Workspace::new(&site.url("/"), json!({ "name": name, "plugin": [{ "path": "say.js" }] }));
        workspace.write("say.js", format!("function extract() {{ console.log('from {name}'); }}"));
        runs.push((job(&engine, &workspace).start(StartMode::Resume).unwrap(), workspace));
    }
    for (run, _workspace) in runs {
        run.wait().await.unwrap();
    }

    let messages = messages.0.lock().join("\n");
    for name in ["left", "right"] {
        let started = format!("{name:?}: Starting run 1 of {name}.");
        let logged = format!("{name:?}: plugin `say` at {}: from {name}", site.url("/"));
        assert_contains_all(&messages, &[&started, &logged]);
    }
}
