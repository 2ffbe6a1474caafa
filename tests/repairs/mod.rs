//! Tests of `engine repair`, on a shop that is redesigned between two runs.

mod automatic;
mod lists;

use serde_json::{Value, json};

use crate::harness::{EditedSite, Workspace, assert_contains_all, select};

const NAMES: [&str; 6] = ["Copper Kettle", "Stone Mortar", "Oak Board", "Tin Mug", "Linen Cloth", "Glass Jar"];
const PRICES: [f64; 6] = [41.5, 18.25, 230.0, 4.75, 9.1, 12.0];
/// The layouts of a product's page. `NAME` and `PRICE` stand for its values, and `FIRST` for its first price.
const OLD: &str = "<h1>NAME</h1><p class=price>$PRICE</p>";
const NEW: &str = "<aside><b>$7.00</b></aside><h1>NAME</h1><div data-role=now>$PRICE</div>";

struct RedesignedShop {
    site: EditedSite,
    workspace: Workspace,
}

fn price_plugin() -> Value {
    select(json!({ "name": "h1", "price": { "css": ".price", "type": "price" } }))
}

impl RedesignedShop {
    /// Does a first run on the old layout. `overrides` are as in [`Workspace::configure`].
    fn after_first_run(mut overrides: Value) -> Self {
        if overrides.get("plugin").is_none() {
            overrides["plugin"] = json!([price_plugin()]);
        }
        overrides["plugin"][0]["match"] = "/p/".into();
        let site = EditedSite::new();
        let shop = Self { workspace: Workspace::new(&site.url("/"), overrides), site };
        shop.redesign(OLD, &PRICES);
        shop.workspace.run();
        shop
    }

    fn redesign(&self, layout: &str, prices: &[f64]) {
        let paths: Vec<String> = (0..NAMES.len()).map(|number| format!("/p/{number}")).collect();
        self.site.page("/", "Shop", &paths.iter().map(String::as_str).collect::<Vec<_>>());
        for (number, path) in paths.iter().enumerate() {
            let page = layout.replace("NAME", NAMES[number]).replace("PRICE", &format!("{:.2}", prices[number]));
            let page = page.replace("FIRST", &format!("{:.2}", PRICES[number]));
            self.site.serve(path, move |_| page.clone().into());
        }
    }

    /// Returns the prices in the output, in the order of [`NAMES`].
    fn prices(&self) -> Vec<Option<f64>> {
        let mut records = self.workspace.records();
        records.sort_by_key(|record| record["_url"].to_string());
        records.iter().map(|record| record["price"].as_f64()).collect()
    }
}

/// Returns the first prices, with those of the first `count` products cut by a tenth.
fn prices_after_cuts(count: usize) -> Vec<f64> {
    let cut = |(number, price): (usize, f64)| if number < count { (price * 90.0).round() / 100.0 } else { price };
    PRICES.into_iter().enumerate().map(cut).collect()
}

#[test]
fn a_repair_is_offered_shown_with_its_evidence_and_written_only_on_request() {
    let shop = RedesignedShop::after_first_run(json!({}));
    let workspace = &shop.workspace;
    let config = format!("# Our supplier.\r\n{}", workspace.read("job.toml").replace('\n', "\r\n"));
    workspace.write("job.toml", &config);
    assert_contains_all(&workspace.run_command("repair job.toml", 0).stderr, &["Nothing needs a repair"]);

    let today = prices_after_cuts(1);
    shop.redesign(NEW, &today);
    assert_contains_all(&workspace.run().stderr, &["`price`, run: engine repair job.toml"]);
    assert_contains_all(&workspace.status("problems").to_string(), &[r#""cause":"repair""#]);
    // The values are taken from the last run that had them, however many have not.
    workspace.run();

    let shown = workspace.run_command("repair job.toml", 0).stdout;
    let evidence = ["5 of 6 values that run 1", "had 41.5, and now has 37.35"];
    assert_contains_all(&shown, &[r#"+ price = { css = "[data-role=now]""#, evidence[0], evidence[1]]);
    assert_eq!(workspace.read("job.toml"), config);

    workspace.run_command("repair job.toml --write", 0);
    assert_eq!(workspace.read("job.toml"), config.replace("\".price\"", "\"[data-role=now]\""));
    workspace.run();
    assert_eq!(shop.prices(), today.into_iter().map(Some).collect::<Vec<_>>());
}

#[test]
fn with_an_archive_a_repair_makes_no_request() {
    let shop = RedesignedShop::after_first_run(json!({ "crawl": { "archive": true } }));
    shop.redesign(NEW, &PRICES);
    shop.workspace.run();
    let requests_before = shop.site.site.request_count();

    assert_contains_all(&shop.workspace.run_command("repair job.toml", 0).stdout, &["6 of 6"]);

    assert_eq!(shop.site.site.request_count(), requests_before);
}

#[test]
fn a_selector_that_could_be_wrong_is_never_written() {
    let shop = RedesignedShop::after_first_run(json!({}));
    let config = shop.workspace.read("job.toml");
    for (layout, cut_count, reason) in [
        ("<h1>NAME</h1><p>Delivery $4.75</p>", 0, "only 1 of 6"),
        ("<h1>NAME</h1><s>$FIRST</s><b>$PRICE</b>", 6, "not on today's pages"),
        ("<h1>NAME</h1><p>Was: <i>$FIRST</i></p><b>$PRICE</b>", 3, "only 3 of 6"),
        ("<h1>NAME</h1><i class=a>$FIRST</i><b class=b>$PRICE</b>", 6, "a former price"),
        ("<h1>NAME</h1><i class=a>$FIRST</i><b class=b>$PRICE</b>", 1, "both 41.5 and 37.35"),
    ] {
        shop.redesign(layout, &prices_after_cuts(cut_count));

        let refused = shop.workspace.run_command("repair job.toml --write", 1);

        assert_contains_all(&refused.stderr, &["`fields.price`", reason]);
        assert_eq!(shop.workspace.read("job.toml"), config);
    }
}

#[test]
fn a_sure_field_is_repaired_beside_one_that_is_gone_in_the_file_that_has_the_plugin() {
    let fields = json!({ "name": "//h1", "price": { "css": ".price", "type": "price", "default": 0 } });
    let shop = RedesignedShop::after_first_run(json!({ "plugin": [select(fields)] }));
    let workspace = &shop.workspace;
    workspace.write("base.toml", workspace.read("job.toml"));
    workspace.write("job.toml", "extends = 'base.toml'");
    shop.redesign("<h2>Shop</h2><h2 class=name>NAME</h2>", &PRICES);

    let partly = workspace.run_command("repair job.toml --write", 1);

    assert_contains_all(&partly.stderr, &["`fields.price`", "Wrote 1 repair to base.toml"]);
    assert_contains_all(&workspace.read("base.toml"), &["= \".name\"", "= \".price\""]);
}

#[test]
fn the_old_selector_stays_while_some_pages_still_need_it() {
    let shop = RedesignedShop::after_first_run(json!({}));
    shop.redesign(NEW, &PRICES);
    shop.site.serve("/p/0", |_| "<h1>Copper Kettle</h1><p class=price>$41.50</p>".to_owned().into());

    shop.workspace.run_command("repair job.toml --write", 0);
    shop.workspace.run();

    assert_eq!(shop.prices(), PRICES.map(Some));
}

#[test]
fn there_is_a_clear_error_if_nothing_is_known_or_the_site_is_down() {
    let shop = RedesignedShop::after_first_run(json!({}));
    shop.site.site.set_down(true);
    assert_contains_all(&shop.workspace.run_command("repair job.toml", 1).stderr, &["none of the known pages"]);

    let other = Workspace::new(&shop.site.url("/"), json!({}));
    assert_contains_all(&other.run_command("repair job.toml", 1).stderr, &["no run"]);
    other.configure(&shop.site.url("/"), json!({ "plugin": [{ "path": "builtin:product" }] }));
    assert_contains_all(&other.run_command("repair job.toml", 2).stderr, &["no builtin:select"]);
    let refused = other.run_command("check job.toml --set plugin.0.repair=auto", 2);
    assert_contains_all(&refused.stderr, &["only builtin:select"]);
}

#[test]
fn a_former_price_is_never_taken_after_a_sale_on_every_page() {
    let shop = RedesignedShop::after_first_run(json!({}));
    let deep_cuts = PRICES.map(|price| price / 5.0).to_vec();
    for (layout, prices) in [
        ("<i class=regular>$FIRST</i><b class=sale>$PRICE incl. VAT</b>", prices_after_cuts(6)),
        ("<i class=a>$FIRST</i><b class=b>$PRICE (10% off)</b>", prices_after_cuts(6)),
        ("<i class=compare-at>$FIRST</i><u>Save big</u><b class=b>$PRICE</b>", prices_after_cuts(6)),
        ("<i class=a>$FIRST</i><b class=b><span>$</span>PRICE</b>", prices_after_cuts(6)),
        ("<b class=preis>$PRICE inkl. MwSt.</b><i class=a>statt $FIRST</i>", prices_after_cuts(6)),
        ("<i class=a>$FIRST</i><p>Good<p>Light<p>Strong<p>New<p class=sale-price>$PRICE", prices_after_cuts(6)),
        ("<i class=a>$FIRST</i><b class=b>$PRICE</b>", deep_cuts),
    ] {
        shop.redesign(&format!("<h1>NAME</h1>{layout}"), &prices);

        let refused = shop.workspace.run_command("repair job.toml", 1);

        assert_contains_all(&refused.stderr, &["`fields.price` of plugin `select` is not repaired"]);
    }
}

#[test]
fn a_saving_or_a_fee_beside_the_price_does_not_prevent_its_repair() {
    let shop = RedesignedShop::after_first_run(json!({}));
    for other in ["<s>$PRICE</s>", "You save: $PRICE", "<u>Shipping</u> <i>$PRICE</i>", "$PRICE per month", "$PRICE/kg"]
    {
        shop.redesign(&format!("<h1>NAME</h1><b class=cost>$FIRST</b><p>{other}"), &PRICES.map(|price| price / 3.0));

        assert_contains_all(&shop.workspace.run_command("repair job.toml", 0).stdout, &[".cost"]);
    }
}

#[test]
fn a_redesign_that_reaches_the_pages_by_degrees_is_repaired() {
    let shop = RedesignedShop::after_first_run(json!({}));
    shop.redesign(NEW, &PRICES);
    for number in 0..4 {
        let page = OLD.replace("NAME", NAMES[number]).replace("PRICE", &PRICES[number].to_string());
        shop.site.serve(&format!("/p/{number}"), move |_| page.clone().into());
    }
    shop.workspace.run();
    shop.redesign(NEW, &PRICES);
    shop.workspace.run();

    shop.workspace.run_command("repair job.toml --write", 0);
    shop.workspace.run();

    assert_eq!(shop.prices(), PRICES.map(Some));
}

#[test]
fn a_selector_that_has_begun_to_read_a_fixed_text_is_repaired_after_runs_have_stored_that() {
    let shop = RedesignedShop::after_first_run(json!({}));
    shop.redesign(&format!("{NEW}<p>Thanks<p>Delivery <span class=price>$1.00</span>"), &PRICES);
    shop.workspace.run();
    shop.workspace.run();

    shop.workspace.run_command("repair job.toml --write", 0);
    shop.workspace.run();

    assert_eq!(shop.prices(), PRICES.map(Some));
}

#[test]
fn a_repair_for_one_site_is_refused_if_it_would_fill_a_gap_on_another() {
    let other = EditedSite::new();
    other.page("/", "Other", &["/p/mug", "/p/jug"]);
    other.serve("/p/mug", |_| "<h1>Mug</h1><p class=price>$3.00</p>".to_owned().into());
    other.serve("/p/jug", |_| "<h1>Jug</h1><p>Sold out. Postage: <b data-role=now>$4.95</b>".to_owned().into());
    let shop = RedesignedShop::after_first_run(json!({}));
    let seeds = [shop.site.url("/"), other.url("/").replace("127.0.0.1", "localhost")];
    let mut plugin = price_plugin();
    plugin["match"] = "/p/".into();
    shop.workspace.configure(&seeds[0], json!({ "crawl": { "seeds": seeds }, "plugin": [plugin] }));
    shop.workspace.run();
    shop.redesign(NEW, &PRICES);

    let refused = shop.workspace.run_command("repair job.toml", 1);

    assert_contains_all(&refused.stderr, &["would also find a value on", "/p/jug"]);
}

#[test]
fn a_config_with_a_byte_order_mark_and_a_no_break_space_is_edited() {
    let shop = RedesignedShop::after_first_run(json!({}));
    let config = shop.workspace.read("job.toml");
    shop.workspace.write("job.toml", format!("\u{feff}{}", config.replacen(" =", "\u{a0}=", 1)));
    shop.redesign(NEW, &PRICES);

    shop.workspace.run_command("repair job.toml --write", 0);

    assert_contains_all(&shop.workspace.read("job.toml"), &["\u{feff}", "[data-role=now]"]);
}

#[test]
fn the_value_of_another_item_is_not_taken_for_a_change() {
    let shop = RedesignedShop::after_first_run(json!({}));
    let mut swapped = PRICES;
    swapped[0] = PRICES[1];
    for (layout, prices) in
        [(NEW, &swapped[..]), ("<h1>NAME</h1><p>Others liked: <b>$PRICE</b>", &prices_after_cuts(1))]
    {
        shop.redesign(layout, prices);

        assert_contains_all(&shop.workspace.run_command("repair job.toml", 1).stderr, &["another item's value"]);
    }
}
