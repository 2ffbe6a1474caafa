//! Kept links, checked links and the report.

use serde_json::json;

use crate::harness::{Reply, Shop, Site, Trial, assert_has, html, json_lines};

#[test]
fn links_are_kept_and_what_is_not_followed_is_checked_once() {
    let outside = Site::of(&[("/there", &["/further"])]);
    let (there, gone) = (outside.url("/there"), outside.url("/gone"));
    let page = format!(
        "<title>t</title><a href=/b> Next <b>page</b></a><a rel=sponsored href={there}>Ad</a><a href={gone}></a>\
         <img src=/i.png alt=Logo><script src=/s.js></script><link rel=stylesheet href=/c.css>"
    );
    let site = Site::new(move |hit| if hit.path.contains('.') { Reply::status(404) } else { page.clone().into() });
    let crawl = json!({ "keep_links": true, "check_links": true });
    let trial = Trial::new(&site.url("/"), json!({ "crawl": crawl, "http": { "allow_private": true } }));
    trial.run();
    assert_eq!(trial.titles(), ["t", "t"]);
    let checked: Vec<_> =
        outside.hits().into_iter().filter(|hit| hit.path == "/there" || hit.path == "/further").collect();
    assert_eq!(checked.len(), 1);
    for url in [gone, site.url("/i.png"), site.url("/s.js"), site.url("/c.css")] {
        assert_eq!(trial.page(&url)["status"], 404, "{url}");
    }
    let links = json_lines(&trial.engine("export job.toml --links", 0).stdout);
    assert_eq!(
        links[0],
        json!({ "from": site.url("/"), "to": site.url("/b"), "tag": "a", "text": "Next page", "rel": null })
    );
    assert_eq!((links.len(), &links[1]["rel"]), (12, &json!("sponsored")));

    trial.engine("export job.toml --to site.graphml", 0);
    let graph = trial.read("site.graphml");
    assert_eq!(["<node ", "<edge "].map(|tag| graph.matches(tag).count()), [7, 12]);
    assert_has(&graph, &[r#"<data key="status">404</data>"#, r#"<data key="text">Next page</data>"#]);
}

/// The part of a report under a heading.
fn section<'a>(report: &'a str, heading: &str) -> &'a str {
    let mut sections = report.split("<section").filter(|part| part.contains(&format!(">{heading}</h2>")));
    sections.next().unwrap_or_else(|| panic!("no {heading} in {report}"))
}

#[test]
fn the_report_shows_what_is_wrong_with_a_site() {
    let site = Site::new(|hit| {
        let root = format!("http://{}", hit.headers["host"]);
        match &*hit.path {
            "/" => html("Home", &["/old", "/twin", "/dead"]).into(),
            "/old" => Reply::redirect("/older"),
            "/older" => Reply::redirect("/new"),
            "/new" | "/twin" => html("&lt;script&gt;Twin", &["/dead"]).into(),
            "/orphan" => html("Alone", &[]).into(),
            "/sitemap.xml" => Reply::new(200, "text/plain", format!("{root}/orphan\n{root}/twin")),
            _ => Reply::status(404),
        }
    });
    let trial = Trial::new(&site.url("/"), json!({ "crawl": { "keep_links": true, "discover_sitemaps": true } }));
    trial.run();
    trial.engine("report job.toml --to report.html", 0);
    let report = trial.read("report.html");
    assert_has(section(&report, "Broken links"), &["/dead<", "404", "/twin<", "/old<"]);
    assert_has(section(&report, "Redirects"), &["/old<", "/older<", "/new<"]);
    assert_has(section(&report, "Click depth"), &["1 click<", "No way there"]);
    assert_has(section(&report, "Duplicate titles"), &["&lt;script&gt;Twin", "/new<", "/twin<"]);
    let orphans = section(&report, "Orphan pages");
    assert!(orphans.contains("/orphan<") && !orphans.contains("/twin"), "{orphans}");
    assert!(!report.contains("<script") && !report.contains(" src=") && !report.contains("Findings"));

    trial.engine("run job.toml --set plugin=[{path='builtin:seo'}]", 0);
    trial.engine("report job.toml --to report.html", 0);
    assert_has(
        section(&trial.read("report.html"), "Findings"),
        &["description_missing</td><td class=\"\">4<", "/orphan<"],
    );
}

#[test]
fn the_report_shows_changes_and_a_prices_history_and_replaces_only_another_report() {
    let shop = Shop::new();
    let trial = shop.trial(json!({ "key": "sku" }), json!({}));
    trial.write("job-report.html", "mine");
    for price in [10.0, 12.5, 8.0] {
        shop.stock(&[("a", price), ("b", 1.0)]);
        trial.run();
        trial.engine("report job.toml", 0);
    }
    let report = trial.read("job-report.html");
    assert_has(section(&report, "Changes since run 2"), &["price: 12.5 → 8"]);
    assert_has(section(&report, "Price history"), &["Run 1: 10<", "Run 2: 12.5<", "Run 3: 8<"]);
    assert_has(section(&report, "Fill rates"), &["2 item records", "100%"]);
    assert_eq!(trial.shell("cat *kept*"), "mine");
}
