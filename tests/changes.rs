//! Tests of `engine changes`: what it reports, and above all that it reports no false change.

use serde_json::{Value, json};

use crate::harness::{Reply, Shop, Site, Workspace, assert_contains_all, html, json_lines};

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
fn a_notice_in_place_of_an_apis_page_removes_nothing() {
    let site = Site::new(|request| {
        let (ids, next) = match (request.path.as_str(), request.earlier_requests) {
            ("/", _) => (vec!["a", "b", "c"], Some("/2")),
            ("/2", 0) => (vec!["d"], Some("/3")),
            ("/2", 1 | 2) => return html("Down for maintenance", &[]).into(),
            ("/2", _) => (vec!["d"], None),
            _ => (vec!["e"], None),
        };
        let items: Vec<Value> = ids.iter().map(|id| json!({ "id": id })).collect();
        Reply::new(200, "application/json", json!({ "items": items, "next": next }).to_string())
    });
    let plugin = json!({ "path": "builtin:json", "key": "id", "config": { "each": "items", "next": "next" } });
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": [plugin] }));
    workspace.run();

    assert_eq!(run_and_list_changes(&workspace), NO_CHANGES);
    assert_eq!(run_and_list_changes(&workspace), NO_CHANGES);
    assert_eq!(run_and_list_changes(&workspace), ["removed e null null"]);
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

#[test]
fn records_that_a_limited_crawl_no_longer_reaches_are_forgotten_after_30_runs() {
    let shop = Shop::new();
    let workspace = shop.workspace(json!({ "key": "sku" }), json!({ "keep_runs": 1, "crawl": { "max_pages": 2 } }));
    // Each run finds new links, and has the budget for only the first.
    let run_with_product = |number: u32| {
        shop.stock(&[(&format!("p{number}"), 1.0), ("beyond", 1.0)]);
        workspace.run().stderr
    };

    for number in 1..=31 {
        assert!(!run_with_product(number).contains("forgotten"));
    }
    for number in 32..=33 {
        let stderr = run_with_product(number);
        assert_contains_all(&stderr, &["0 removed", "30 records not seen", "1 record forgotten"]);
    }

    // The oldest record that is remembered is no change when it returns, and a forgotten one is new.
    run_with_product(3);
    assert_eq!(list_changes(&workspace, ""), NO_CHANGES);
    run_with_product(1);
    assert_eq!(list_changes(&workspace, ""), ["added p1 null 1"]);
}

#[test]
fn a_site_that_is_down_for_many_runs_keeps_its_records_and_one_that_has_left_the_crawl_does_not() {
    let [steady_shop, failing_shop, dropped_shop] = [Shop::new(), Shop::new(), Shop::new()];
    steady_shop.stock(&[("a", 1.0)]);
    failing_shop.stock(&[("b", 2.0)]);
    dropped_shop.stock(&[("c", 3.0)]);
    let with_seeds = |shops: &[&Shop]| {
        let seeds: Vec<String> = shops.iter().map(|shop| shop.site.url("/")).collect();
        format!("run job.toml --set crawl.seeds={}", json!(seeds))
    };
    let workspace = steady_shop.workspace(json!({ "key": "sku" }), json!({ "keep_runs": 1 }));
    let with_all_shops = with_seeds(&[&steady_shop, &failing_shop, &dropped_shop]);
    workspace.run_command(&with_all_shops, 0);

    failing_shop.fail("/", 403);
    for _ in 0..32 {
        workspace.run_command(&with_seeds(&[&steady_shop, &failing_shop]), 0);
    }
    failing_shop.stock(&[("b", 1.0)]);
    workspace.run_command(&with_all_shops, 0);

    let mut changes = list_changes(&workspace, "");
    changes.sort();
    assert_eq!(changes, ["added c null 3", "changed b 2 1"]);
}

#[test]
fn a_missing_record_is_kept_from_the_first_release_and_forgotten_after_a_year() {
    let (shop, workspace) = shop_after_first_run();
    shop.fail("/a", 500);
    shop.fail("/b", 500);
    workspace.run();

    // Record `a` is stored as the first release stored it, and `b` has been missing for years.
    let path = ".engine/job/runs/2/carried.jsonl";
    let [mut a, mut b] = json_lines(&workspace.read(path)).try_into().unwrap();
    a.as_object_mut()
        .unwrap()
        .retain(|name, _| ["key", "spot", "record", "route", "collapsed_from"].contains(&&**name));
    b["missing_since"] = "2020-01-01T00:00:00Z".into();
    workspace.write(path, format!("{a}\n{b}\n"));
    workspace.shell("rm .engine/job/runs/2/last_values.jsonl");

    assert_contains_all(&workspace.run().stderr, &["0 removed", "1 record not seen", "1 record forgotten"]);
    shop.stock(&[("a", 9.0), ("b", 20.0), ("c", 30.0), ("d", 40.0)]);
    assert_eq!(run_and_list_changes(&workspace), ["changed a 10 9", "added b null 20"]);
}

#[test]
fn a_url_that_several_requests_share_is_down_while_any_of_them_fails() {
    // The second request fails in runs 2 and 3. Each run makes two requests.
    let site = Site::new(|request| {
        let is_down = request.body == "2" && (2..6).contains(&request.earlier_requests);
        if is_down { Reply::status(400) } else { html("page", &[]).into() }
    });
    let hook = Site::new(|_| Reply::status(204));
    let notify = json!([{ "webhook": hook.url("/"), "on": "pages" }]);
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": [{ "path": "api.js" }], "notify": notify }));
    let plugin = "function extract(page, out) {
      for (const body of ['1', '2']) out.follow('/api', { method: 'POST', body });
    }";
    workspace.write("api.js", plugin);

    for _ in 0..4 {
        workspace.run();
    }

    let mut events = Vec::new();
    for request in hook.requests() {
        let message: Value = serde_json::from_str(&request.body).unwrap();
        for event in message["events"].as_array().unwrap() {
            events.push(json!([message["run"], event["event"]]));
        }
    }
    assert_eq!(events, [json!([2, "down"]), json!([4, "up"])]);
}

#[test]
fn a_full_temporary_folder_is_named_by_every_command_that_needs_it() {
    // The first run has 20 MB of records and 16 MB of links, which is more than SQLite holds in memory.
    let long_url = format!("http://elsewhere.test/{}", "x".repeat(4000));
    let site = Site::new(move |request| {
        let links: Vec<String> = (0..4000).map(|number| format!("{long_url}{number}")).collect();
        let links: Vec<&str> = links.iter().map(String::as_str).collect();
        if request.earlier_requests == 0 && request.path == "/" { html("large", &links) } else { html("small", &[]) }
            .into()
    });
    let config = json!({
        "crawl": { "keep_links": true },
        "http": { "max_body": "50MB" },
        "plugin": [{ "path": "large.js", "timeout": "1m" }],
        "output": [{ "path": "out.jsonl", "kind": "none" }],
    });
    let workspace = Workspace::new(&site.url("/"), config);
    let plugin = "function extract(page, out) {
      if (page.select('title')[0].text != 'large') return;
      for (let number = 0; number < 200; number++) out.emit('item', { text: 'x'.repeat(100000) });
    }";
    workspace.write("large.js", plugin);
    workspace.run();

    // A limit on file size stands in for a full disk. SQLite passes over a folder that does not exist.
    workspace.shell("mkdir small");
    let setup = "trap '' XFSZ; ulimit -f 3000; export SQLITE_TMPDIR=nowhere TMPDIR=$PWD/small";
    for arguments in [
        "run job.toml",
        "changes job.toml --run 2 --from 1",
        "report job.toml --run 1",
        "export job.toml --run 1 --to site.graphml",
    ] {
        let stderr = workspace.start_with_setup(setup, arguments).expect(1).stderr;
        assert_contains_all(
            &stderr,
            &["error: cannot use the temporary folder", "/small ", "SQLITE_TMPDIR", "too large"],
        );
    }

    assert_contains_all(&workspace.run().stderr, &["Resuming run 2"]);
}
