//! Crawls and batches, across restarts too.

use serde_json::{Value, json};

use super::{OPEN, article, site_with, start_server};
use crate::harness::{Gate, Reply, Site, Workspace, assert_contains_all, wait_until};

/// Returns the sorted paths of a job's documents.
fn paths(job: &Value) -> Vec<String> {
    let path_of = |document: &Value| {
        url::Url::parse(document["metadata"]["sourceURL"].as_str().unwrap()).unwrap().path().to_owned()
    };
    let mut paths: Vec<String> = job["data"].as_array().unwrap().iter().map(path_of).collect();
    paths.sort();
    paths
}

/// Returns a site whose home page links to `/0`, `/1` and so on. The pages from `/first_held` on wait for the gate.
fn gated_site(count: usize, first_held: usize) -> (Site, Gate) {
    let gate = Gate::default();
    let held = gate.clone();
    let links: Vec<String> = (0..count).map(|number| format!("/{number}")).collect();
    let site = Site::new(move |request| match request.path[1..].parse::<usize>() {
        Ok(number) => {
            if number >= first_held {
                held.wait();
            }
            article("Page", &[]).into()
        }
        Err(_) if request.path == "/" => article("Home", &links.iter().map(String::as_str).collect::<Vec<_>>()).into(),
        Err(_) => Reply::status(404),
    });
    (site, gate)
}

#[test]
fn a_crawl_keeps_to_its_path_and_its_patterns() {
    let site = site_with(&["/docs/a", "/docs/b", "/shop"]);
    let docs = article("Docs", &["/docs/a", "/docs/b", "/shop", "/docs/logo.png"]);
    site.serve("/docs/", move |_| docs.clone().into());
    site.serve("/docs/logo.png", |_| Reply::new(200, "image/png", "PNG"));
    let workspace = Workspace::empty();
    let server = start_server(&workspace, OPEN);

    for (mut request, wanted) in [
        (json!({}), &["/docs/", "/docs/a", "/docs/b"][..]),
        (json!({ "maxDiscoveryDepth": 0 }), &["/docs/"]),
        (json!({ "crawlEntireDomain": true, "excludePaths": ["^/docs/.", "^/$"] }), &["/docs/", "/shop"]),
        (json!({ "includePaths": ["/b$"], "limit": 1 }), &["/docs/b"]),
    ] {
        request["url"] = site.url("/docs/").into();
        let job = server.ended_job(&server.start_job("crawl", request));
        assert_eq!(paths(&job), wanted);
        assert_eq!([&job["status"], &job["completed"]], [&json!("completed"), &json!(wanted.len())]);
    }
}

#[test]
fn a_crawl_whose_start_redirects_keeps_to_the_new_path_also_after_a_kill() {
    let site = site_with(&["/docs/a", "/shop"]);
    let gate = Gate::default();
    let held = gate.clone();
    site.serve("/old", |_| Reply::redirect("/docs/"));
    site.serve("/docs/", |_| article("Docs", &["/docs/slow", "/shop"]).into());
    site.serve("/docs/slow", move |_| {
        held.wait();
        article("Slow", &["/docs/a"]).into()
    });
    let workspace = Workspace::empty();
    let server = start_server(&workspace, OPEN);
    let path = server.start_job("crawl", json!({ "url": site.url("/old"), "includePaths": ["^/docs/", "^/shop"] }));
    wait_until("the start page's link is asked for", || gate.arrivals() > 0);
    drop(server);
    gate.open();

    assert_eq!(paths(&start_server(&workspace, OPEN).ended_job(&path)), ["/docs/a", "/docs/slow", "/old"]);
}

#[test]
fn a_batch_lists_what_gave_no_document_and_is_shown_among_the_crawls() {
    let site = site_with(&["/a", "/secret"]);
    site.serve("/robots.txt", |_| Reply::new(200, "text/plain", "User-agent: *\nDisallow: /secret"));
    site.serve("/photo", |_| Reply::new(200, "image/png", "PNG"));
    site.serve("/old", |_| Reply::redirect("/a"));
    let workspace = Workspace::empty();
    let server = start_server(&workspace, OPEN);
    let mut urls = ["/", "/old", "/secret", "/photo", "/a"].map(|path| site.url(path)).to_vec();
    urls.push("file:///etc/passwd".to_owned());

    let started = server.call("POST /v2/batch/scrape", json!({ "urls": urls }), 200);

    assert_eq!(started["invalidURLs"], json!(["file:///etc/passwd"]));
    let id = started["id"].as_str().unwrap();
    let path = format!("/v2/batch/scrape/{id}");
    assert_eq!(paths(&server.ended_job(&path)), ["/", "/a", "/old"]);
    let errors = server.job(&format!("{path}/errors"));
    assert_eq!([&errors["errors"][0]["url"], &errors["robotsBlocked"][0]], [&urls[3], &urls[2]]);
    server.call(&format!("DELETE {path}"), json!({}), 409);

    let name = format!("api-{id}");
    server.wait_until_finished(&name, 1);
    assert_contains_all(&server.get(&format!("/api/crawls/{name}/records")), &["Season a new pan"]);
    assert_eq!(server.request_run(&name), 409);
}

#[test]
fn a_crawl_resumes_after_a_kill_gives_each_page_once_and_expires() {
    let (site, gate) = gated_site(250, 120);
    let workspace = Workspace::empty();
    let server = start_server(&workspace, OPEN);
    let path = server.start_job("crawl", json!({ "url": site.url("/") }));
    wait_until("documents come while the crawl runs", || server.job(&path)["next"].is_string());
    drop(server);
    gate.open();

    let server = start_server(&workspace, OPEN);

    let job = server.ended_job(&path);
    let mut found = paths(&job);
    found.dedup();
    assert_eq!([&job["status"], &job["completed"]], [&json!("completed"), &json!(251)]);
    assert_eq!([found.len(), job["data"].as_array().unwrap().len()], [251, 251]);

    drop(server);
    let file = format!(".engine/api-jobs/{}/job.json", path.rsplit('/').next().unwrap());
    let mut stored: Value = serde_json::from_str(&workspace.read(&file)).unwrap();
    stored["ended_at"] = "2020-01-01T00:00:00Z".into();
    workspace.write(&file, stored.to_string());
    start_server(&workspace, OPEN).call(&format!("GET {path}"), json!({}), 404);
    assert!(!workspace.path(&file).exists());
}

#[test]
fn after_a_restart_a_job_with_headers_has_failed_and_a_cancelled_one_stays_so() {
    let (site, gate) = gated_site(5, 0);
    let workspace = Workspace::empty();
    let server = start_server(&workspace, &format!("{OPEN} --set rate.host_concurrency=50"));
    let options = json!({ "headers": { "X-Key": "hush-word" } });
    let with_headers = server.start_job("crawl", json!({ "url": site.url("/"), "scrapeOptions": options }));
    wait_until("the home page is stored", || server.job(&with_headers)["completed"] == 1);
    let cancelled = server.start_job("crawl", json!({ "url": site.url("/") }));
    server.call(&format!("DELETE {cancelled}"), json!({}), 200);
    drop(server);
    gate.open();

    let server = start_server(&workspace, OPEN);

    let failed = server.job(&with_headers);
    assert_eq!((&failed["status"], paths(&failed)), (&json!("failed"), vec!["/".to_owned()]));
    assert_contains_all(failed["error"].as_str().unwrap(), &["`headers`"]);
    assert_eq!(server.job(&cancelled)["status"], "cancelled");
    assert_eq!(site.requests()[0].header("x-key"), Some("hush-word"));
    assert_eq!(workspace.shell("grep -rl hush-word .engine || true"), "");
}

#[test]
fn past_the_limits_a_call_is_refused_at_once_and_another_site_is_still_read() {
    let (slow_site, gate) = gated_site(1, 0);
    let other_site = site_with(&[]);
    let workspace = Workspace::empty();
    let server = start_server(&workspace, OPEN);
    let slow = json!({ "url": slow_site.url("/0"), "timeout": 300_000 });

    server.refusal("scrape", json!({ "url": slow_site.url("/0"), "timeout": 50 }), 408);
    for _ in 0..16 {
        server.start_job("batch/scrape", json!({ "urls": [slow_site.url("/0")] }));
    }
    assert_contains_all(&server.refusal("crawl", json!({ "url": slow_site.url("/") }), 429), &["16 jobs"]);

    let mut statuses: Vec<u16> = std::thread::scope(|scope| {
        let callers: Vec<_> =
            (0..97).map(|_| scope.spawn(|| server.send("POST /v2/scrape", &slow.to_string()))).collect();
        wait_until("one caller is refused", || callers.iter().any(|caller| caller.is_finished()));
        server.scrape(json!({ "url": other_site.url("/") }));
        gate.open();
        callers.into_iter().map(|caller| caller.join().unwrap().status).collect()
    });
    statuses.sort_unstable();
    assert_eq!(statuses[95..], [200, 429]);
}
