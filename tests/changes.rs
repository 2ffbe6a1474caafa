//! Tests of `engine changes`: what it reports, and above all that it reports no false change.

use serde_json::{Value, json};

use crate::harness::{Reply, Shop, Site, Workspace, assert_contains_all, json_lines};

/// The SKUs and prices that most of the shops start with.
const PRODUCTS: [(&str, f64); 4] = [("a", 10.0), ("b", 20.0), ("c", 30.0), ("d", 40.0)];

const NO_CHANGES: [&str; 0] = [];

/// Runs `engine changes` with `flags`, and summarises each change.
///
/// A summary has the type of change, the key, the old price and the new price, such as `"changed a 10 8"`.
fn list_changes(workspace: &Workspace, flags: &str) -> Vec<String> {
    let arguments = format!("changes job.toml --json {flags}");
    let stdout = workspace.run_command(arguments.trim_end(), 0).stdout;

    let mut summaries = Vec::new();
    for change in json_lines(&stdout) {
        let old_price = &change["before"]["price"];
        let new_price = &change["after"]["price"];
        let summary = format!("{} {} {old_price} {new_price}", change["change"], change["key"]);
        summaries.push(summary.replace('"', ""));
    }
    summaries
}

/// Runs the job, and summarises the changes that the run found.
fn run_and_list_changes(workspace: &Workspace) -> Vec<String> {
    workspace.run();
    list_changes(workspace, "")
}

/// Sets up a shop with [`PRODUCTS`] and a job that identifies them by SKU, and does the first run.
fn shop_after_first_run() -> (Shop, Workspace) {
    let shop = Shop::new();
    shop.stock(&PRODUCTS);
    let workspace = shop.workspace(json!({ "key": "sku" }), json!({}));
    assert_eq!(run_and_list_changes(&workspace), NO_CHANGES);
    (shop, workspace)
}

#[test]
fn records_are_added_changed_and_removed_between_any_two_runs() {
    let (shop, workspace) = shop_after_first_run();

    // Run 2 has one change of each type.
    shop.stock(&[("a", 8.0), ("b", 20.0), ("c", 30.0), ("e", 50.0)]);
    assert_eq!(run_and_list_changes(&workspace), ["changed a 10 8", "removed d 40 null", "added e null 50"]);
    assert_contains_all(
        &workspace.run_command("changes job.toml", 0).stdout,
        &[&shop.site.host, "price: 10 → 8 (-20%)"],
    );

    // Run 3 has the products of run 1 again, with one other price.
    shop.stock(&[("a", 7.0), ("b", 20.0), ("c", 30.0), ("d", 40.0)]);
    workspace.run();
    assert_eq!(list_changes(&workspace, "--from 1"), ["changed a 10 7"]);
    assert_eq!(list_changes(&workspace, "--run 2").len(), 3);

    // `--key` gives the history of one record.
    let history = json_lines(&workspace.run_command("changes job.toml --key a --json", 0).stdout);
    let prices: Vec<&Value> = history.iter().map(|version| &version["record"]["price"]).collect();
    assert_eq!(prices, [10, 8, 7]);
    assert_contains_all(&workspace.run_command("changes job.toml --key z", 1).stderr, &["no kept run has"]);

    assert_eq!(run_and_list_changes(&workspace), NO_CHANGES);
}

#[test]
fn a_price_that_changes_while_its_page_is_down_or_unreachable_is_reported_later() {
    let (shop, workspace) = shop_after_first_run();

    // First the product's page is down, and then the page that links to it.
    shop.fail("/a", 500);
    assert_eq!(run_and_list_changes(&workspace), NO_CHANGES);
    shop.fail("/", 503);
    workspace.run_command("run job.toml", 1);
    assert_eq!(list_changes(&workspace, ""), NO_CHANGES);

    // Unlike a server error, a 410 does remove the page's record.
    shop.stock(&[("a", 9.0), ("b", 20.0), ("c", 30.0), ("d", 40.0)]);
    shop.fail("/d", 410);
    assert_eq!(run_and_list_changes(&workspace), ["changed a 10 9", "removed d 40 null"]);
}

#[test]
fn a_failed_listing_prevents_the_removal_of_only_the_records_that_it_led_to() {
    let (shop, workspace) = shop_after_first_run();
    shop.put("/", &["a", "b", "c", "more"], json!([]));
    shop.put("/more", &["d"], json!([]));
    assert_eq!(run_and_list_changes(&workspace), NO_CHANGES);

    // The link to `c` is really gone, whereas `d` is only behind a page that is down.
    shop.put("/", &["a", "b", "more"], json!([]));
    shop.fail("/more", 500);

    assert_eq!(run_and_list_changes(&workspace), ["removed c 30 null"]);
}

#[test]
fn a_crawl_limit_or_a_sharp_drop_in_records_removes_nothing() {
    let (shop, workspace) = shop_after_first_run();

    // A limited run removes nothing, and the full run after it adds nothing.
    for limit in ["max_pages=4", "max_depth=0"] {
        workspace.run_command(&format!("run job.toml --set crawl.{limit}"), 0);
        assert_eq!(list_changes(&workspace, ""), NO_CHANGES, "{limit}");
        assert_eq!(run_and_list_changes(&workspace), NO_CHANGES);
    }

    // Most pages give no record for two runs, as if a selector had broken, and then recover.
    for path in ["/b", "/c", "/d"] {
        shop.put(path, &[], json!([]));
    }
    assert_contains_all(&workspace.run().stderr, &["item records fell from 4 in run 5 to 1"]);
    assert_eq!(run_and_list_changes(&workspace), NO_CHANGES);
    shop.stock(&PRODUCTS);
    assert_eq!(run_and_list_changes(&workspace), NO_CHANGES);
}

#[test]
fn two_shops_may_share_a_key_and_a_record_may_move_to_another_page() {
    let shop = Shop::new();
    let other_shop = Shop::new();
    shop.stock(&[("a", 1.0)]);
    other_shop.stock(&[("a", 2.0)]);
    let seeds = [shop.site.url("/"), other_shop.site.url("/")];
    let workspace = shop.workspace(json!({ "key": "sku" }), json!({ "crawl": { "seeds": seeds } }));
    workspace.run();

    // One shop moves its record to the front page, and the other changes its price.
    shop.put("/", &[], json!([{ "price": 1, "sku": "a" }]));
    other_shop.stock(&[("a", 3.0)]);

    assert_eq!(run_and_list_changes(&workspace), ["changed a 2 3"]);
}

#[test]
fn only_the_chosen_fields_count() {
    let shop = Shop::new();
    let workspace = shop.workspace(json!({}), json!({ "changes": { "ignore": ["views"] } }));

    for (views, note) in [(1, "x"), (2, "y")] {
        shop.put("/", &[], json!([{ "price": 1, "views": views }, { "price": 2, "note": note }]));
        workspace.run();
    }

    // The plugin has no key, so a record is identified by its URL and its position on the page.
    let url = shop.site.url("/");
    assert_eq!(list_changes(&workspace, ""), [format!("changed {url}#2 2 2")]);
    assert_eq!(list_changes(&workspace, "--fields views"), [format!("changed {url}#1 1 1")]);
    assert_eq!(list_changes(&workspace, "--fields price"), NO_CHANGES);
}

#[test]
fn a_run_from_other_seeds_is_not_a_baseline() {
    let (shop, workspace) = shop_after_first_run();

    workspace.run_command(&format!("run job.toml --seed {}", shop.site.url("/a")), 0);

    assert_eq!(list_changes(&workspace, ""), NO_CHANGES);
    assert_eq!(run_and_list_changes(&workspace), NO_CHANGES);
}

#[test]
fn a_record_keeps_its_identity_when_a_key_is_added_or_is_missing_for_a_run() {
    let shop = Shop::new();
    shop.stock(&PRODUCTS);
    let workspace = shop.workspace(json!({}), json!({ "changes": { "fields": ["price"] } }));
    workspace.run();

    // The plugin gets a key only in the second run.
    shop.put("/a", &[], json!([{ "sku": "a", "price": 9 }]));
    workspace.run_command("run job.toml --set plugin.0.key=sku", 0);
    assert_eq!(list_changes(&workspace, ""), ["changed a 10 9"]);

    // In the third, one record has no value for the key.
    shop.put("/b", &[], json!([{ "sku": null, "price": 20 }]));
    workspace.run_command("run job.toml --set plugin.0.key=sku", 0);
    assert_eq!(list_changes(&workspace, ""), NO_CHANGES);
}

#[test]
fn a_truncated_sitemap_removes_nothing() {
    let shop = Shop::new();
    shop.stock(&PRODUCTS);
    let mut entries = Vec::new();
    for (sku, _) in PRODUCTS {
        let url = shop.site.url(&format!("/{sku}"));
        entries.push(format!("<url><loc>{url}</loc></url>"));
    }
    // The sitemap is complete only the first time. After that it lacks its last entry and its end tag.
    let sitemap_site = Site::new(move |request| {
        let status = if request.path == "/map" { 200 } else { 404 };
        let content =
            if request.earlier_requests == 0 { entries.concat() + "</urlset>" } else { entries[..3].concat() };
        Reply::new(status, "text/xml", format!("<urlset>{content}"))
    });
    let crawl = json!({ "seeds": [], "sitemaps": [sitemap_site.url("/map")], "allowed_domains": [shop.site.host] });
    let workspace = shop.workspace(json!({ "key": "sku" }), json!({ "crawl": crawl }));
    workspace.run();

    let stderr = workspace.run().stderr;

    assert_contains_all(&stderr, &["its XML ends before it is closed", "3 records"]);
    assert_eq!(list_changes(&workspace, ""), NO_CHANGES);
}
