//! Tests of the picker, on its own and in a crawl's dashboard.

use serde_json::json;

use super::{Dashboard, hostile_markup};
use crate::harness::{EditedSite, Reply, Site, Workspace, assert_contains_all, json_lines};

const GOODS: [(&str, &str); 3] = [("Copper Kettle", "41.50"), ("Stone Mortar", "18.25"), ("Tin Mug", "4.75")];

/// Starts a shop whose products' pages have a style sheet, an image, a banner over them, and markup that would have
/// the browser load files from `other_site`.
fn shop(other_site: &Site) -> EditedSite {
    let site = EditedSite::new();
    let hostile = hostile_markup(&other_site.url("").replace("http://", ""));
    let mut cards = String::new();
    for (number, (name, price)) in GOODS.into_iter().enumerate() {
        cards += &format!("<li class=card><a href=/p/{number}>{name}</a> <b>${price}</b>");
        let page = format!(
            "<link rel=stylesheet href=/shop.css><a href=/>Home</a><h1>{name}</h1><img src=/logo.svg alt=Logo>\
             <p class=delivery>$41.50</p><p class=cost>${price}</p><p class=note>&lt;img src=/x onerror=alert(1)></p>\
             <div style='position:fixed;inset:0'>Cookies</div>{hostile}"
        );
        site.serve(&format!("/p/{number}"), move |_| page.clone().into());
    }
    site.serve("/", move |_| format!("<ul>{cards}</ul>").into());
    let css = format!("@import '{0}'; h1 {{ color: rgb(1, 2, 3); background: url({0}) }}", other_site.url("/y"));
    site.serve("/shop.css", move |_| Reply::new(200, "text/css", css.clone()));
    let svg = "<svg xmlns='http://www.w3.org/2000/svg' width='33' height='9'><script>alert(1)</script></svg>";
    site.serve("/logo.svg", move |_| Reply::new(200, "image/svg+xml", svg));
    site
}

#[test]
fn in_a_browser_clicked_values_become_a_config_and_the_browser_reaches_no_site() {
    let other_site = Site::new(|_| Reply::status(404));
    let site = shop(&other_site);
    let workspace = Workspace::empty();
    let arguments = format!("learn {} --to job.toml --listen 0 --set rate.per_host=0", site.url("/p/0"));
    let picker = Dashboard::start(&workspace, &arguments);

    if !picker.run_in_browser(&workspace, "picker.clicked_values_become_a_config", &site.site) {
        return;
    }

    assert_contains_all(&picker.engine.expect(0).stderr, &["Wrote job.toml"]);
    for request in site.site.requests().into_iter().chain(other_site.requests()) {
        assert!(!request.header("user-agent").unwrap().contains("Chrome"), "{}", request.path);
    }
    workspace.run_command("run job.toml --set rate.per_host=0", 0);
    let records = json_lines(&workspace.read("job.jsonl"));
    let mut prices: Vec<String> = records.iter().map(|record| record["price"].to_string()).collect();
    prices.sort();
    assert_eq!(prices, ["18.25", "4.75", "41.5"]);
}

#[test]
fn in_a_browser_a_crawls_dashboard_learns_rows_and_downloads_the_config() {
    let other_site = Site::new(|_| Reply::status(404));
    let site = shop(&other_site);
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": { "max_pages": 1 } }));
    let dashboard = Dashboard::after_run(&workspace);

    dashboard.run_in_browser(&workspace, "picker.rows_are_learnt_in_a_crawls_dashboard", &site.site);
}

#[test]
fn the_picker_needs_the_token_and_opens_only_the_crawls_own_sites() {
    let site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({}));
    let dashboard = Dashboard::after_run(&workspace);
    let headers = dashboard.authorized_headers();
    let open = |url: &str| dashboard.send("POST /api/picker/open", &headers, &json!({ "url": url }).to_string());

    assert_eq!(open(&site.url("/")).status, 200);

    let requests_before = site.request_count();
    let other_site = Site::from_pages(&[("/", &[])]);
    let refused = open(&other_site.url("/"));
    assert_contains_all(&refused.body, &["not on one of this crawl's sites"]);
    assert_eq!(dashboard.send("GET /api/picker/page", "Host: localhost", "").status, 403);
    assert_eq!([site.request_count(), other_site.request_count()], [requests_before, 0]);
}
