//! Tests of site audits: `crawl.keep_links`, `crawl.check_links` and `engine report`.

use serde_json::json;

use crate::harness::{Reply, Shop, Site, Workspace, assert_contains_all, html, json_lines};

/// Returns the section of an HTML report that has this heading.
pub fn section<'a>(report: &'a str, heading: &str) -> &'a str {
    let heading_markup = format!(">{heading}</h2>");
    match report.split("<section").find(|section| section.contains(&heading_markup)) {
        Some(section) => section,
        None => panic!("no {heading} in {report}"),
    }
}

#[test]
fn links_are_kept_and_those_that_are_not_followed_are_checked_once() {
    // The two pages of the site, `/` and `/b`, have the same six links. Its image, script and style sheet are missing.
    let external_site = Site::from_pages(&[("/there", &["/further"])]);
    let working_url = external_site.url("/there");
    let broken_url = external_site.url("/gone");
    let page = format!(
        "<title>t</title><a href=/b> Next <b>page</b></a><a rel=sponsored href={working_url}>Ad</a>\
         <a href={broken_url}></a><img src=/i.png alt=Logo><script src=/s.js></script><link rel=stylesheet href=/c.css>"
    );
    let site =
        Site::new(move |request| if request.path.contains('.') { Reply::status(404) } else { page.clone().into() });
    let crawl = json!({ "keep_links": true, "check_links": true });
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": crawl, "http": { "allow_private": true } }));

    workspace.run();

    // The external page is requested once. It gives no record, and its link is not followed.
    assert_eq!(workspace.titles(), ["t", "t"]);
    let checks = external_site
        .requests()
        .iter()
        .filter(|request| request.path == "/there" || request.path == "/further")
        .count();
    assert_eq!(checks, 1);
    for url in [broken_url, site.url("/i.png"), site.url("/s.js"), site.url("/c.css")] {
        assert_eq!(workspace.page(&url)["status"], 404, "{url}");
    }

    let links = json_lines(&workspace.run_command("export job.toml --links", 0).stdout);
    assert_eq!(links.len(), 12);
    assert_eq!(
        links[0],
        json!({ "from": site.url("/"), "to": site.url("/b"), "tag": "a", "text": "Next page", "rel": null })
    );
    assert_eq!(links[1]["rel"], "sponsored");

    workspace.run_command("export job.toml --to site.graphml", 0);
    let graph = workspace.read("site.graphml");
    assert_eq!(graph.matches("<node ").count(), 7);
    assert_eq!(graph.matches("<edge ").count(), 12);
    assert_contains_all(&graph, &[r#"<data key="status">404</data>"#, r#"<data key="text">Next page</data>"#]);
}

#[test]
fn a_crawl_from_a_sitemap_alone_counts_clicks_from_the_home_page() {
    let site = Site::new(|request| {
        let origin = format!("http://{}", request.headers["host"]);
        match request.path.as_str() {
            "/sitemap.xml" => Reply::new(200, "text/plain", format!("{origin}/\n{origin}/a/")),
            "/" => html("Home", &["/a/"]).into(),
            _ => html("A", &[]).into(),
        }
    });
    let crawl = json!({ "seeds": [], "sitemaps": [site.url("/sitemap.xml")], "keep_links": true });
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": crawl }));
    workspace.run();

    workspace.run_command("report job.toml --to report.html", 0);

    let report = workspace.read("report.html");
    assert_contains_all(section(&report, "Click depth"), &["0 clicks", "1 click"]);
    assert_contains_all(section(&report, "Orphan pages"), &["Every listed page has a link to it."]);
}

#[test]
fn the_title_of_an_item_in_a_list_is_not_taken_for_that_of_its_page() {
    let site = Site::new(|request| {
        let cards = if request.path.starts_with("/twin") { "<p><b>Twin</b>" } else { "<p><b>Card</b><p><b>Other</b>" };
        format!("{}{cards}", html("", &["/list", "/twin-1", "/twin-2"])).into()
    });
    let plugin = json!({ "path": "builtin:select", "config": { "each": "p", "fields": { "title": "b" } } });
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": [plugin] }));
    workspace.run();

    workspace.run_command("report job.toml --to report.html", 0);

    let report = workspace.read("report.html");
    let duplicates = section(&report, "Duplicate titles");
    assert!(duplicates.contains("Twin") && !duplicates.contains("Card"), "{duplicates}");
}

#[test]
fn the_report_shows_what_is_wrong_with_a_site() {
    let site = Site::new(|request| {
        let origin = format!("http://{}", request.headers["host"]);
        match request.path.as_str() {
            "/" => html("Home", &["/old", "/twin", "/dead"]).into(),
            "/old" => Reply::redirect("/older"),
            "/older" => Reply::redirect("/new"),
            "/new" | "/twin" => html("&lt;script&gt;Twin", &["/dead"]).into(),
            "/orphan" => html("Alone", &[]).into(),
            "/sitemap.xml" => Reply::new(200, "text/plain", format!("{origin}/orphan\n{origin}/twin")),
            _ => Reply::status(404),
        }
    });
    let workspace =
        Workspace::new(&site.url("/"), json!({ "crawl": { "keep_links": true, "discover_sitemaps": true } }));

    workspace.run();
    workspace.run_command("report job.toml --to report.html", 0);

    let report = workspace.read("report.html");
    assert_contains_all(section(&report, "Broken links"), &["/dead<", "404", "/twin<", "/new<"]);
    assert_contains_all(section(&report, "Redirects"), &["/old<", "/older<", "/new<"]);
    assert_contains_all(section(&report, "Click depth"), &["1 click<", "No way there"]);
    assert_contains_all(section(&report, "Duplicate titles"), &["&lt;script&gt;Twin", "/new<", "/twin<"]);
    let orphans = section(&report, "Orphan pages");
    assert_contains_all(orphans, &["/orphan<"]);
    assert!(!orphans.contains("/twin"), "{orphans}");

    // The report runs no script and loads no other file.
    assert!(!report.contains("<script"));
    assert!(!report.contains(" src="));

    // Findings appear only after a run with the SEO plugin.
    assert!(!report.contains("Findings"));
    workspace.run_command("run job.toml --set plugin=[{path='builtin:seo'}]", 0);
    workspace.run_command("report job.toml --to report.html", 0);
    let report = workspace.read("report.html");
    assert_contains_all(
        section(&report, "Findings"),
        &["description_missing</td><td data-label=\"Pages\">4<", "/orphan<"],
    );
}

#[test]
fn a_price_that_was_only_missing_for_a_run_gets_no_chart() {
    let shop = Shop::new();
    let workspace = shop.workspace(json!({ "key": "sku" }), json!({}));
    for price in [json!(10), json!(null), json!(10)] {
        shop.put("/", &[], json!([{ "sku": "a", "price": price }]));
        workspace.run();
    }

    workspace.run_command("report job.toml", 0);

    let report = workspace.read("job-report.html");
    assert!(report.contains("Changes since run 2") && !report.contains("Price history"));
}

#[test]
fn the_report_shows_changes_and_price_history_and_overwrites_only_another_report() {
    let shop = Shop::new();
    let workspace = shop.workspace(json!({ "key": "sku" }), json!({}));
    // A file of the user's has the report's default name.
    workspace.write("job-report.html", "mine");

    for price in [10.0, 12.5, 8.0] {
        shop.stock(&[("a", price), ("b", 1.0)]);
        workspace.run();
        workspace.run_command("report job.toml", 0);
    }

    let report = workspace.read("job-report.html");
    assert_contains_all(section(&report, "Changes since run 2"), &["price: 12.5 → 8"]);
    assert_contains_all(section(&report, "Price history"), &["Run 1: 10<", "Run 2: 12.5<", "Run 3: 8<"]);
    assert_contains_all(section(&report, "Fill rates"), &["2 item records", "100%"]);
    // The user's file was kept under another name, and the two earlier reports were not.
    assert_eq!(workspace.shell("cat *kept*"), "mine");
}

#[test]
fn the_report_counts_a_link_that_differs_from_its_pages_url_only_by_an_ignored_parameter() {
    let site = Site::new(|request| {
        let origin = format!("http://{}", request.headers["host"]);
        match request.path.as_str() {
            "/" => html("Home", &[]).into(),
            // Only the sitemap leads to these three, so each is logged under its plain URL.
            "/sitemap.xml" => Reply::new(200, "text/plain", format!("{origin}/alone\n{origin}/linked\n{origin}/dead")),
            "/alone" => html("Alone", &["/alone?ref=1", "/linked?ref=1", "/dead?ref=1"]).into(),
            "/linked" => html("Linked", &[]).into(),
            _ => Reply::status(404),
        }
    });
    let crawl = json!({ "keep_links": true, "discover_sitemaps": true, "ignore_params": ["ref"] });
    let workspace = Workspace::new(&site.url("/"), json!({ "crawl": crawl }));

    workspace.run();
    let report = workspace.run_command("report job.toml --to -", 0).stdout;

    assert_contains_all(section(&report, "Broken links"), &["/dead<", "/alone<"]);
    let orphans = section(&report, "Orphan pages");
    assert_contains_all(orphans, &["/alone<"]);
    assert!(!orphans.contains("/linked"), "{orphans}");
}
