//! Tests that the dashboard follows the address that the user chose, and the crawl's own settings.

use std::net::TcpListener;

use serde_json::json;

use super::Dashboard;
use crate::harness::{Site, Workspace, assert_contains_all};

#[test]
fn only_the_default_address_moves_to_another_port_when_it_is_taken() {
    let Ok(_listener) = TcpListener::bind("127.0.0.1:7700") else {
        eprintln!("skipped, because another program has port 7700");
        return;
    };
    let site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({}));
    workspace.run();

    for arguments in ["run job.toml --ui 7700", "run job.toml --ui 127.0.0.1:7700", "ui job.toml 7700"] {
        assert_contains_all(&workspace.run_command(arguments, 1).stderr, &["cannot listen on 127.0.0.1:7700"]);
    }
    // In the last of these, the config is not taken for the flag's address.
    for arguments in ["ui job.toml", "run job.toml --ui", "run --ui job.toml"] {
        let dashboard = Dashboard::start(&workspace, arguments);
        assert_ne!(dashboard.address, "127.0.0.1:7700");
        assert_eq!(dashboard.get_json("/health")["status"], "ok");
    }
}

#[test]
fn the_graph_merges_the_urls_that_the_crawl_takes_for_one_page_and_no_others() {
    // The config's list replaces the built-in one, so `utm_source` does make a URL different.
    let site = Site::from_pages(&[("/", &["/a", "/a?ref=1", "/a?utm_source=x"]), ("/a", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "ignore_params": ["ref"] } }));
    let expected = ["/", "/a", "/a?utm_source=x"].map(|path| site.url(path));

    for dashboard in [Dashboard::after_run(&workspace), Dashboard::start(&workspace, "ui job.toml 0")] {
        let graph = dashboard.get_json("/api/graph");
        let urls: Vec<&str> = graph["nodes"].as_array().unwrap().iter().map(|node| node[1].as_str().unwrap()).collect();
        assert_eq!(urls, expected);
    }
}
