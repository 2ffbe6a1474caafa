//! Tests of `heartbeat`.

use serde_json::json;

use crate::harness::{Reply, Shop, Site, Workspace, assert_contains_all};

#[test]
fn the_heartbeat_is_requested_only_after_a_good_crawl() {
    let service = Site::new(|_| Reply::status(200));
    let shop = Shop::new();
    shop.stock(&[("a", 1.0)]);
    let overrides = json!({
        "heartbeat": service.url("/private-token"),
        "crawl": { "archive": true },
        "http": { "headers": { "X-Key": "k" } },
    });
    let workspace = shop.workspace(json!({}), overrides);

    workspace.run();
    workspace.run_command("replay job.toml", 0);
    let config = workspace.read("job.toml");
    workspace.write("job.toml", format!("{config}check = [{{ min_records = 5 }}]"));
    workspace.run_command("run job.toml", 3);
    workspace.write("job.toml", config);
    shop.fail("/", 403);
    workspace.run_command("run job.toml", 1);

    let [request] = service.requests().try_into().unwrap();
    assert_eq!(request.method, "GET");
    assert_eq!(request.path, "/private-token");
    assert_eq!(request.header("x-key"), None);
    assert!(!workspace.state_as_text().contains("private-token"));
}

#[test]
fn a_heartbeat_is_retried_and_its_failure_is_a_warning_that_names_only_its_host() {
    let service = Site::new(|_| Reply::status(503));
    let site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({ "heartbeat": service.url("/private-token") }));

    let stderr = workspace.run().stderr;

    assert_eq!(service.request_count(), 6);
    assert_contains_all(&stderr, &[&format!("warning: the heartbeat was not delivered to {}", service.host), "503"]);
    assert!(!stderr.contains("private-token"));
}

#[test]
fn a_heartbeat_can_name_a_proxy() {
    let proxy = Site::new(|_| Reply::status(200));
    let site = Site::from_pages(&[("/", &[])]);
    let heartbeat = json!({ "url": site.url("/ping"), "proxy": proxy.url("") });

    Workspace::new(&site.url("/"), json!({ "heartbeat": heartbeat })).run();

    assert_eq!(proxy.fetched(), [site.url("/ping")]);
    assert_eq!(site.fetched(), ["/"]);
}

#[test]
fn a_mistake_in_the_heartbeat_is_explained_without_its_url() {
    let workspace = Workspace::empty();
    for (line, expected) in [
        ("heartbeat = 'localhost/private-token'", "must be a whole http or https URL"),
        ("heartbeat = { uri = 'http://localhost/private-token' }", "has no `url`"),
        ("hartbeat = 'http://localhost/private-token'", "did you mean `heartbeat`?"),
        ("[http]\nheartbeat = 'http://localhost/private-token'", "at the top of the file"),
    ] {
        workspace.write("job.toml", format!("crawl.seeds = 'demo.localhost'\n{line}"));
        let stderr = workspace.run_command("check job.toml", 2).stderr;
        assert_contains_all(&stderr, &[expected]);
        assert!(!stderr.contains("private-token"), "{stderr}");
    }
}
