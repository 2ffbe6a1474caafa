//! Tests of `[[revisit]]`: which pages a later run fetches, and that it still has all that the others gave.

use serde_json::{Value, json};

use crate::harness::{
    EditedSite, Postgres, Reply, Site, Workspace, assert_contains_all, html, json_lines, numbered_tree, numbers,
    repository, select, wait_until,
};

/// Returns `overrides` with a table under which every page at `/a/` is fetched only once.
fn never(mut overrides: Value) -> Value {
    overrides["revisit"] = json!([{ "match": "/a/", "after": "never" }]);
    overrides
}

/// Returns a site whose front page links to these articles.
fn news(articles: &[&str]) -> EditedSite {
    let site = EditedSite::new();
    publish(&site, articles);
    site
}

fn publish(site: &EditedSite, articles: &[&str]) {
    site.page("/", "/", articles);
    for path in articles {
        site.page(path, path, &["/"]);
    }
}

fn changes(workspace: &Workspace) -> Vec<String> {
    let changes = json_lines(&workspace.run_command("changes job.toml --json", 0).stdout);
    let title = |change: &Value| [&change["after"], &change["before"]].iter().find_map(|it| it.get("title").cloned());
    changes.iter().map(|change| format!("{} {}", change["change"], title(change).unwrap()).replace('"', "")).collect()
}

fn assert_later_runs_fetch_only_what_is_new(state: &str) {
    let site = news(&["/a/1", "/a/2"]);
    let overrides = json!({ "state": state, "keep_runs": 1, "crawl": { "keep_links": true } });
    let workspace = Workspace::new(&site.url("/"), never(overrides));
    workspace.run();
    let first_records = workspace.records();
    site.take_fetched();

    publish(&site, &["/a/1", "/a/2", "/a/3"]);
    assert_contains_all(&workspace.run().stderr, &["2 pages fetched, 0 failed, 2 reused, 4 records"]);
    assert_eq!(site.take_fetched(), ["/", "/a/3"]);
    assert_eq!(changes(&workspace), ["added /a/3"]);

    for _ in 0..3 {
        workspace.run();
        assert_eq!(site.take_fetched(), ["/"]);
    }
    assert_eq!(workspace.status("fetched reused records"), json!([1, 3, 4]));
    assert!(first_records[1..].iter().all(|record| workspace.records().contains(record)));
    assert_eq!(workspace.run_command("export job.toml", 0).stdout, workspace.read("out.jsonl"));
    assert_eq!(workspace.page(&site.url("/a/1"))["status"], 200);
    assert_eq!(workspace.run_command("export job.toml --links", 0).stdout.lines().count(), 6);

    // A page that nothing leads to any longer is removed, and is still known if it comes back.
    publish(&site, &["/a/2", "/a/3"]);
    workspace.run();
    assert_eq!(changes(&workspace), ["removed /a/1"]);
    publish(&site, &["/a/1", "/a/2", "/a/3"]);
    workspace.run();
    assert_eq!(site.take_fetched(), ["/", "/"]);
    assert_eq!(changes(&workspace), ["added /a/1"]);
}

#[test]
fn later_runs_fetch_only_what_is_new_in_a_folder() {
    assert_later_runs_fetch_only_what_is_new("state");
}

#[test]
fn later_runs_fetch_only_what_is_new_in_postgresql() {
    let Some(server) = Postgres::new() else { return };
    assert_later_runs_fetch_only_what_is_new(&server.url());
}

#[test]
fn a_known_page_still_leads_to_all_its_links_and_requests() {
    let site = news(&["/a/1", "/shared"]);
    site.page("/a/1", "/a/1", &["/shared", "/a/2"]);
    site.page("/a/2", "/a/2", &["/own"]);
    site.page("/own", "/own", &[]);
    site.serve("/api", |request| html(&request.body, &[]).into());
    let plugins = json!([select(json!({ "title": "title" })), { "path": "ask.js", "match": "/a/2" }]);
    let workspace = Workspace::new(&site.url("/"), never(json!({ "plugin": plugins })));
    workspace.write("ask.js", "function extract(page, out) { out.follow('/api', { body: 'posted' }); }");
    workspace.run();
    let titles = workspace.titles();
    site.take_fetched();

    // In the first run, the front page led to this one before the article did.
    site.page("/", "/", &["/a/1"]);
    workspace.run();

    assert_eq!(site.take_fetched(), ["/", "/api", "/own", "/shared"]);
    assert_eq!(workspace.titles(), titles);
}

#[test]
fn the_first_matching_table_decides_and_a_seed_is_always_fetched() {
    let site = news(&["/a/daily", "/a/live", "/about"]);
    let tables = json!([{ "match": "live", "after": "0s" }, { "after": "1d" }]);
    let workspace = Workspace::new(&site.url("/"), json!({ "revisit": tables }));
    workspace.run();
    site.take_fetched();

    workspace.run();

    assert_eq!(site.take_fetched(), ["/", "/a/live"]);
}

#[test]
fn a_redirect_to_a_known_page_is_known_too_and_gives_its_records_once() {
    let site = news(&["/a/new"]);
    site.page("/", "/", &["/a/old", "/a/older", "/a/new", "/a/lost"]);
    for path in ["/a/old", "/a/older"] {
        site.serve(path, |_| Reply::redirect("/a/new"));
    }
    site.serve("/a/lost", |_| Reply::redirect("/missing"));
    let workspace = Workspace::new(&site.url("/"), never(json!({})));

    for _ in 0..3 {
        site.take_fetched();
        workspace.run();
        assert_eq!(workspace.titles(), ["/", "/a/new"]);
    }

    assert_eq!(site.take_fetched(), ["/", "/a/lost", "/missing"]);
    assert_eq!(workspace.page(&site.url("/a/old"))["final_url"], site.url("/a/new"));
}

#[test]
fn a_known_row_of_an_input_is_reused_through_its_redirect_and_is_not_repeated_by_a_link() {
    let site = EditedSite::new();
    for number in 1..=3 {
        let path = format!("/p/{number}");
        site.page(&path, &path, &[&path]);
        site.serve(&format!("/find?q={number}"), move |_| Reply::redirect(&path));
    }
    let input = json!([{ "file": "rows.csv", "url": site.url("/find?q={sku}") }]);
    let overrides =
        json!({ "input": input, "crawl": { "max_pages": 2 }, "revisit": [{ "match": "find", "after": "never" }] });
    let workspace = Workspace::new("", overrides);
    workspace.write("rows.csv", "sku\n1\n");
    workspace.run();
    assert_eq!(site.take_fetched(), ["/find?q=1", "/p/1"]);

    workspace.write("rows.csv", "sku\n3\n2\n1\n");
    workspace.run();

    assert_eq!(site.take_fetched(), ["/find?q=2", "/find?q=3", "/p/2", "/p/3"]);
    assert_eq!(workspace.titles(), ["/p/1", "/p/2", "/p/3"]);
    assert!(workspace.records().iter().all(|record| record["_input"]["sku"] == record["title"].as_str().unwrap()[3..]));
}

#[test]
fn a_page_is_read_again_only_if_its_own_plugins_or_link_rules_have_changed() {
    let site = news(&["/a/1", "/b"]);
    let workspace = Workspace::empty();
    let fetched_with = |plugins: Value, crawl: Value| {
        workspace.configure(&site.url("/"), never(json!({ "plugin": plugins, "crawl": crawl })));
        workspace.run();
        site.take_fetched().contains(&"/a/1".to_owned())
    };
    let script = json!({ "path": "own.js", "match": "/a/" });
    let elsewhere = json!({ "path": "builtin:page", "match": "/b" });
    workspace.write("own.js", "function extract(page, out) { out.emit('row', { version: 1 }); }");

    assert!(fetched_with(json!([script]), json!({})));
    assert!(!fetched_with(json!([script, elsewhere]), json!({ "max_pages": 100 })));
    workspace.write("own.js", "function extract(page, out) { out.emit('row', { version: 2 }); }");
    assert!(fetched_with(json!([script]), json!({})));
    assert_eq!(workspace.records()[0]["version"], 2);
    assert!(!fetched_with(json!([script]), json!({})));
    assert!(fetched_with(json!([script]), json!({ "exclude": ["/private"] })));
    assert!(fetched_with(json!([elsewhere]), json!({ "exclude": ["/private"] })));
}

#[test]
fn a_page_on_which_a_plugin_has_failed_is_fetched_again() {
    let site = news(&["/a/1"]);
    let plugins = json!([select(json!({ "title": "title" })), { "path": "fussy.js" }]);
    let workspace = Workspace::new(&site.url("/"), never(json!({ "plugin": plugins })));
    workspace.write("fussy.js", "function extract(page) { if (page.text.includes('>/a/1<')) throw new Error('no'); }");
    workspace.run();
    site.page("/a/1", "mended", &[]);

    // The retry stores no record of the first plugin, so it does not show all that the page gives.
    workspace.run_command("run job.toml --retry-failed", 0);
    workspace.run();

    assert_eq!(workspace.titles(), ["/", "mended"]);
}

#[test]
fn a_later_lastmod_counts_even_if_a_link_leads_to_the_page_first() {
    let site = news(&["/a/edited", "/a/same"]);
    let serve_sitemaps = |edited: &'static str| {
        site.serve("/index.xml", |_| {
            Reply::new(200, "text/xml", "<sitemapindex><sitemap><loc>/map.xml</loc></sitemap></sitemapindex>")
        });
        site.serve("/map.xml", move |_| {
            let entry = |path, date| format!("<url><lastmod>{date}</lastmod><loc>{path}</loc></url>");
            let entries = entry("/a/edited", edited) + &entry("/a/same", "2020-01-01T00:00:00+01:00");
            Reply::new(200, "text/xml", format!("<urlset>{entries}</urlset>"))
        });
    };
    let workspace = Workspace::new(&site.url("/"), never(json!({ "crawl": { "sitemaps": [site.url("/index.xml")] } })));
    serve_sitemaps("2020-01-01");
    workspace.run();
    site.take_fetched();

    site.page("/a/edited", "new text", &[]);
    serve_sitemaps("2099-01-01T00:00Z");
    workspace.run();

    assert_eq!(site.take_fetched(), ["/", "/a/edited", "/index.xml", "/map.xml"]);
    assert_eq!(workspace.titles(), ["/", "/a/same", "new text"]);
}

#[test]
fn known_pages_do_not_count_against_max_pages() {
    let site = Site::new(|request| numbered_tree(request, 31));
    let overrides = json!({ "crawl": { "max_pages": 11 }, "revisit": [{ "after": "never" }] });
    let workspace = Workspace::new(&site.url("/"), overrides);

    for run in 0..3 {
        workspace.run();
        assert_eq!(workspace.status("fetched reused"), json!([11, 10 * run]));
    }

    assert_eq!(workspace.titles(), numbers(31));
}

#[test]
fn a_page_at_max_depth_is_fetched_again_when_it_is_found_nearer_to_a_seed() {
    let site = news(&["/a/1"]);
    site.page("/a/1", "/a/1", &["/a/2"]);
    site.page("/a/2", "/a/2", &["/a/3"]);
    site.page("/a/3", "/a/3", &["/a/4"]);
    let workspace = Workspace::new(&site.url("/"), never(json!({ "crawl": { "max_depth": 2 } })));
    workspace.run();
    workspace.run();
    assert_eq!(workspace.titles(), ["/", "/a/1", "/a/2"]);
    site.take_fetched();

    site.page("/", "/", &["/a/1", "/a/2"]);
    workspace.run();

    assert_eq!(site.take_fetched(), ["/", "/a/2", "/a/3"]);
}

#[test]
fn known_records_are_not_stored_again_and_replaced_ones_go_with_the_last_run_that_has_them() {
    let site = news(&["/a/1"]);
    site.page("/a/1", "first-edition", &[]);
    let workspace = Workspace::new(&site.url("/"), never(json!({ "keep_runs": 2 })));
    workspace.run();
    workspace.run();
    assert!(
        !String::from_utf8_lossy(&std::fs::read(workspace.path(".engine/job/runs/2/log")).unwrap()).contains("edition")
    );
    let stored_versions = || workspace.sqlite(".engine/job/tables.db", "SELECT count(*) FROM records");

    site.page("/a/1", "second-edition", &[]);
    workspace.run_command("run job.toml --set revisit.0.after=0s", 0);
    assert_contains_all(&workspace.run_command("export job.toml --run 2", 0).stdout, &["first-edition"]);
    assert_eq!(stored_versions(), [json!([2])]);

    workspace.run();
    assert_eq!(stored_versions(), [json!([1])]);
    assert_eq!(workspace.titles(), ["/", "second-edition"]);
}

#[test]
fn runs_that_are_killed_have_each_record_once() {
    const PAGES: usize = 3000;
    let site = Site::new(|request| numbered_tree(request, PAGES));
    // Every page whose number ends in 0 is fetched in each run.
    let overrides = json!({ "revisit": [{ "match": "[1-9]$", "after": "never" }] });
    let workspace = Workspace::new(&site.url("/"), overrides);
    let mut rng = fastrand::Rng::with_seed(21);

    for run in 1..=2 {
        for _ in 0..3 {
            let kill_at = site.request_count() + rng.usize(10..70);
            let _killed_when_dropped = workspace.start();
            wait_until("some pages are requested", || site.request_count() >= kill_at);
        }
        workspace.run();
        assert_eq!(workspace.titles(), numbers(PAGES));
        assert_eq!(workspace.status("run reused"), json!([run, (run - 1) * PAGES * 9 / 10]));
    }
}

#[test]
fn workers_share_the_known_pages() {
    let Some(server) = Postgres::new() else { return };
    let sites = [(); 4].map(|()| Site::new(|request| numbered_tree(request, 200)));
    let seeds: Vec<String> = sites.iter().map(|site| site.url("/")).collect();
    let overrides = json!({ "state": server.url(), "crawl": { "seeds": seeds }, "revisit": [{ "after": "1d" }] });
    let workspace = Workspace::new("", overrides);
    workspace.run();

    for worker in [workspace.start(), workspace.start()] {
        worker.expect(0);
    }

    assert_eq!(workspace.status("fetched reused records"), json!([4, 796, 800]));
    assert_eq!(workspace.records().len(), 800);
}

/// Asserts that a crawl which gains a table fetches none of the products that the first release has read.
fn assert_builds_on_first_release(archive: &str, state: &str, restore: impl FnOnce(&Workspace)) {
    let workspace = Workspace::empty();
    workspace.shell(&format!("tar -xzf '{}'", repository().join("tests/frozen/format-1").join(archive).display()));
    restore(&workspace);
    workspace.write("job.toml", workspace.read("job.toml") + "revisit = [{ match = '/p/', after = 'never' }]\n");

    let environment = format!("export STATE={state} DATABASE=new.db");
    let stderr = workspace.start_with_setup(&environment, "run job.toml --fresh").expect(0).stderr;

    assert_contains_all(&stderr, &["40 reused, 40 records"]);
    let earlier_records = json_lines(&(workspace.read("2.expected") + &workspace.read("3.expected")));
    assert!(workspace.records().iter().all(|record| earlier_records.contains(record)));
}

#[test]
fn the_runs_of_the_first_release_are_built_on_in_a_folder() {
    assert_builds_on_first_release("folder.tar.gz", "state", |_| {});
}

#[test]
fn the_runs_of_the_first_release_are_built_on_in_postgresql() {
    let Some(server) = Postgres::new() else { return };
    assert_builds_on_first_release("postgres.tar.gz", &server.url(), |workspace| {
        server.execute(&format!("\\include {}", workspace.path("dump.sql").display()));
    });
}

#[test]
fn a_run_from_before_the_table_is_not_built_on_if_its_plugin_was_another() {
    let site = news(&["/a/1"]);
    let workspace = Workspace::new(&site.url("/"), json!({}));
    workspace.run();

    workspace.configure(&site.url("/"), never(json!({ "plugin": [select(json!({ "name": "title" }))] })));
    workspace.run();

    assert_eq!(workspace.status("fetched reused"), json!([2, 0]));
}

#[test]
fn a_run_that_has_reused_pages_is_not_replayed_and_mistakes_are_named() {
    let site = news(&["/a/1"]);
    let workspace = Workspace::new(&site.url("/"), never(json!({ "crawl": { "archive": true } })));
    workspace.run();
    workspace.run();
    assert_contains_all(&workspace.run_command("replay job.toml", 2).stderr, &["run 2 reused pages"]);

    workspace.configure(&site.url("/"), json!({ "revisit": [{ "match": "/a/" }, { "after": "weekly" }] }));
    let stderr = workspace.run_command("check job.toml", 2).stderr;
    assert_contains_all(&stderr, &["has no `after`", "`after` must be a length of time", "\"auto\""]);
}

#[test]
fn a_known_page_that_redirects_to_a_list_does_not_keep_the_list_from_being_fetched() {
    let site = EditedSite::new();
    site.page("/", "/", &["/a/deleted"]);
    site.serve("/a/deleted", |_| Reply::redirect("/list"));
    site.page("/list", "old list", &[]);
    let workspace = Workspace::new(&site.url("/"), never(json!({})));
    workspace.run();

    site.page("/list", "new list", &["/a/1"]);
    site.page("/a/1", "/a/1", &[]);
    workspace.run();

    assert_eq!(workspace.titles(), ["/", "/a/1", "new list"]);
}

#[test]
fn a_known_page_is_fetched_again_when_a_host_that_it_leads_to_joins_the_scope() {
    let site = news(&["/a/links", "/a/asks", "/a/neither"]);
    let other = news(&[]);
    for path in ["/linked", "/asked"] {
        other.page(path, path, &[]);
    }
    site.page("/a/links", "/a/links", &[&other.url("/linked")]);
    let plugins = json!([select(json!({ "title": "title" })), { "path": "ask.js", "match": "asks" }]);
    let crawl = json!({ "seeds": [site.url("/"), other.url("/")] });
    let workspace = Workspace::new("", never(json!({ "plugin": plugins, "crawl": crawl })));
    workspace.write("ask.js", format!("function extract(page, out) {{ out.follow('{}'); }}", other.url("/asked")));
    workspace.run_command(&format!("run job.toml --seed {}", site.url("/")), 0);
    site.take_fetched();

    workspace.run();

    assert_eq!(site.take_fetched(), ["/", "/a/asks", "/a/links"]);
    assert_eq!(other.take_fetched(), ["/", "/asked", "/linked"]);
}

#[test]
fn a_row_is_fetched_again_after_a_later_lastmod_and_after_a_failure() {
    let site = news(&["/a/1", "/a/2"]);
    let serve_sitemap = |date: &'static str| {
        let entries = format!("<urlset><url><loc>/a/1</loc><lastmod>{date}</lastmod></url></urlset>");
        site.serve("/map.xml", move |_| Reply::new(200, "text/xml", entries.clone()));
    };
    let crawl = json!({ "sitemaps": [site.url("/map.xml")], "follow_links": false });
    let workspace = Workspace::new("", never(json!({ "input": [{ "url": site.url("/a/{1..2}") }], "crawl": crawl })));
    serve_sitemap("2020-01-01");
    workspace.run();

    serve_sitemap("2099-01-01T00:00Z");
    site.page("/a/1", "edited", &[]);
    workspace.run();
    assert_eq!(workspace.titles(), ["/a/2", "edited"]);

    site.serve("/a/2", |_| Reply::status(404));
    workspace.run_command("run job.toml --set revisit.0.after=0s", 0);
    workspace.run();
    assert_eq!(workspace.titles(), ["edited"]);
}

#[test]
fn a_page_that_has_been_fetched_as_a_seed_does_not_go_back_to_its_earlier_version() {
    let site = news(&["/a/1"]);
    let workspace = Workspace::new(&site.url("/"), never(json!({})));
    workspace.run();

    site.page("/a/1", "edited", &[]);
    workspace.run_command(&format!("run job.toml --seed {}", site.url("/a/1")), 0);
    workspace.run();

    assert_eq!(workspace.titles(), ["/", "edited"]);
}

#[test]
fn a_page_is_fetched_again_in_another_language_but_not_with_another_token() {
    let site = news(&["/a/1"]);
    let workspace = Workspace::empty();
    let reused_with = |language: &str, token: &str| {
        let headers = json!({ "Accept-Language": language, "X-Token": token });
        workspace.configure(&site.url("/"), never(json!({ "http": { "headers": headers } })));
        workspace.run();
        workspace.status("reused")
    };

    let counts = [reused_with("en", "1"), reused_with("en", "2"), reused_with("fr", "2")];

    assert_eq!(json!(counts), json!([[0], [1], [0]]));
}

#[test]
fn a_run_from_before_the_table_is_not_built_on_if_a_plugin_that_changed_its_records_has_gone() {
    let site = news(&["/a/1"]);
    let plugins = json!([select(json!({ "title": "title" })), { "path": "upper.js" }]);
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": plugins }));
    workspace.write("upper.js", "export function transform(record) { return { title: record.title.toUpperCase() }; }");
    workspace.run();
    assert_eq!(workspace.titles(), ["/", "/A/1"]);

    workspace.configure(&site.url("/"), never(json!({})));
    workspace.run();

    assert_eq!(workspace.titles(), ["/", "/a/1"]);
}
