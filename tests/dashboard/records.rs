//! The Records view, and the report's charts of the same records.

use serde_json::{Value, json};

use super::{Dashboard, run_in_report};
use crate::harness::{Shop, Workspace, assert_contains_all, repository, tools};

fn item(name: &str, price: Value, stock: u32) -> Value {
    let sku = if name.starts_with("Twin") { "twin".to_owned() } else { name.to_lowercase() };
    let availability = if stock > 0 { "InStock" } else { "OutOfStock" };
    json!({ "name": name, "sku": sku, "price": price, "availability": availability, "stock": stock })
}

/// Makes three runs of a shop of 127 products. The two twins have one SKU, and are on different pages.
fn priced_shop() -> (Shop, Workspace) {
    let shop = Shop::new();
    let config = json!({ "crawl": { "archive": true, "keep_links": true }, "rate": { "host_concurrency": 1 } });
    let workspace = shop.workspace(json!({ "key": "sku" }), config);
    for run in 0..3 {
        let products = json!([
            item("Monitor 27\" 4K", json!([300, 280, null])[run].clone(), [5, 4, 0][run]),
            item("Crème pot", json!([12, 12, 9][run]), 1),
            item("Screw", json!([0.008, 0.006, 0.002][run]), 1),
            item("Yacht", json!([1_250_000.5, 1_250_000.5, 1_249_000.0][run]), 1),
            item(["Old", "Old", "New"][run], json!(50), 1),
        ]);
        let fillers = (0..120).map(|number| item(&format!("Filler {number}"), json!(100 + number), 1));
        // Each page leads to the next, so that the fillers are committed last and push nothing off the first page.
        shop.put("/", &["/twin-a"], products);
        shop.put("/twin-a", &["/twin-b"], json!([item("Twin A", json!([5, 3, 3][run]), 1)]));
        shop.put("/twin-b", &["/fillers"], json!([item("Twin B", json!([20, 30, 40][run]), 1)]));
        shop.put("/fillers", &[], fillers.collect());
        workspace.run();
    }
    (shop, workspace)
}

/// Runs a scenario on [`priced_shop`], and returns the workspace unless the test is skipped.
fn run_on_priced_shop(scenario: &str) -> Option<Workspace> {
    let (shop, workspace) = priced_shop();
    Dashboard::start(&workspace, "ui job.toml 0").run_in_browser(&workspace, scenario, &shop.site).then_some(workspace)
}

#[test]
fn in_a_browser_records_are_sorted_and_filtered_and_downloaded_as_they_are_shown() {
    let Some(workspace) = run_on_priced_shop("records.are_sorted_filtered_and_downloaded") else { return };

    let expected = "\u{feff}\"name\",\"price\"\r\n\"Crème pot\",9\r\n\"Twin A\",3\r\n\"Screw\",0.002\r\n";
    assert_eq!(workspace.read("job-run-3-item.csv"), expected);
    let Some(rows) = workspace.workbook("job-run-3-item.xlsx") else { return };
    assert_eq!(rows, json!([["name", "price"], ["Crème pot", 9], ["Twin A", 3], ["Screw", 0.002]]));
}

#[test]
fn in_a_browser_a_search_finds_words_in_values() {
    run_on_priced_shop("records.are_searched_by_their_values");
}

#[test]
fn in_a_browser_changes_are_narrowed_and_sorted_by_size() {
    run_on_priced_shop("records.changes_are_narrowed_and_sorted");
}

#[test]
fn in_a_browser_a_history_is_that_of_the_chosen_record_and_run() {
    run_on_priced_shop("records.history_follows_the_chosen_record_and_run");
}

#[test]
fn in_a_browser_reload_and_back_keep_the_place() {
    run_on_priced_shop("records.place_is_kept_in_the_url");
}

#[test]
fn records_that_share_a_key_have_a_history_each_in_the_report_and_in_the_command() {
    let (shop, workspace) = priced_shop();

    let history = workspace.run_command("changes job.toml --key twin", 0).stdout;
    assert_contains_all(&history, &["/twin-a\n", "price: 5 → 3", "/twin-b\n", "price: 30 → 40"]);
    run_in_report(&workspace, "records.report_charts_each_record_with_whole_labels", &shop.site);
}

#[test]
fn the_main_views_work_in_firefox() {
    let Some(tools) = tools("firefox") else { return };
    let (_shop, workspace) = priced_shop();
    let dashboard = Dashboard::start(&workspace, "ui job.toml 0");

    let script = repository().join("tests/browser/firefox.py");
    workspace.shell(&format!("{tools}; python3 '{}' '{}'", script.display(), dashboard.url()));
}

#[test]
fn any_page_of_many_sorted_records_is_right() {
    let shop = Shop::new();
    let workspace = shop.workspace(json!({}), json!({}));
    let paths: Vec<String> = (0..12).map(|page| format!("/{page}")).collect();
    shop.put("/", &Vec::from_iter(paths.iter().map(String::as_str)), json!([]));
    for (page, path) in paths.iter().enumerate() {
        shop.put(path, &[], (0..1000).map(|number| json!({ "n": number * 12 + page })).collect());
    }
    workspace.run();
    let dashboard = Dashboard::start(&workspace, "ui job.toml 0");

    // The last page is past the end, and gives the last that there is.
    for (page, first) in [(1, 11_999), (2, 11_949), (200, 2049), (6, 11_749), (999, 49)] {
        let table = dashboard.get_json(&format!("/api/records?sort=n&descending=1&page={page}"));
        let numbers: Vec<&Value> = table["rows"].as_array().unwrap().iter().map(|row| &row["record"]["n"]).collect();
        assert_eq!(json!(numbers), json!(Vec::from_iter((first - 49..=first).rev())), "page {page}");
        assert_eq!(table["total"], 12_000);
    }
}
