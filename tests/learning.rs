//! Tests of `engine learn` with values on the command line. The picker is tested with the dashboard.

use serde_json::{Value, json};

use crate::harness::{EditedSite, ProcessOutput, Workspace, assert_contains_all, json_lines, plugin_fields};

/// Saves the pages as `0.html`, `1.html` and so on, and returns the folder and the files' names.
fn save(pages: &[&str]) -> (Workspace, String) {
    let workspace = Workspace::empty();
    let mut names = Vec::new();
    for (number, page) in pages.iter().enumerate() {
        names.push(format!("{number}.html"));
        workspace.write(&names[number], format!("<meta charset=utf-8>{page}"));
    }
    (workspace, names.join(" "))
}

/// Runs the engine with arguments that the shell splits, so that they can be quoted.
#[track_caller]
fn run_quoted(workspace: &Workspace, arguments: &str, status: i32) -> ProcessOutput {
    workspace.start_with_setup(&format!("set -- {arguments}"), "").expect(status)
}

/// Returns the records that `job.toml` reads from a page, without the engine's fields.
fn records_of(workspace: &Workspace, page: &str) -> Vec<Value> {
    json_lines(&workspace.run_command(&format!("try job.toml {page}"), 0).stdout).iter().map(plugin_fields).collect()
}

/// Learns the field `x` from the pages. Asserts that the config has `x = {rule}`, and reads `last` from the last page.
#[track_caller]
fn assert_learns(pages: &[&str], flags: &str, rule: &str, last: Value) {
    let (workspace, files) = save(pages);
    run_quoted(&workspace, &format!("learn {files} {flags} --to job.toml"), 0);
    assert_contains_all(&workspace.read("job.toml"), &[&format!("\nx = {rule}\n")]);
    assert_eq!(records_of(&workspace, &format!("{}.html", pages.len() - 1)), [json!({ "x": last })]);
}

#[test]
fn meaning_is_preferred_to_position_and_to_generated_names() {
    let microdata = "<p>Soon<p class=css-1x9k2q itemprop=brand>Oakline<p>More";
    assert_learns(&[microdata], "--field x=Oakline", r#""[itemprop=brand]""#, json!("Oakline"));

    let modules = "<b>New</b><b class=Card_maker__x7Qp2>Oakline</b>";
    assert_learns(&[modules], "--field x=Oakline", r#""[class*=Card_maker]""#, json!("Oakline"));

    let first = "<table><tr><th>Colour<td>Red<tr><th>Material<td>Oak</table>";
    let second = "<table><tr><th>Material<td>Tin<tr><th>Size<td>Large</table>";
    assert_learns(&[first, second], "--field x=Oak", r#""th:contains('Material') + td""#, json!("Tin"));
}

#[test]
fn a_value_may_be_part_of_a_text_a_text_node_an_attribute_or_in_a_script() {
    let [first, second] = ["A-17", "BQ-204"].map(|code| format!("<p class=code>Item code: {code}</p>"));
    let rule = r#"{ css = ".code", regex = "Item code: (.+)" }"#;
    assert_learns(&[&first, &second], "--field x=A-17", rule, json!("BQ-204"));

    let pages = ["<p><b>Born:</b> Leeds<br><b>Lives:</b> York</p>", "<p><b>Lives:</b> Hull</p>"];
    let rule = r#""//b[contains(., 'Lives')]/following-sibling::text()[1]""#;
    assert_learns(&pages, "--field x=York", rule, json!("Hull"));

    let [first, second] = ["Three", "One"].map(|stars| format!("<p class='rating {stars}'></p>"));
    let rule = r#"{ css = ".rating", attr = "class", regex = "rating (.+)" }"#;
    assert_learns(&[&first, &second], "--field x=Three", rule, json!("One"));

    let [first, second] = ["K-1", "K-22"].map(|sku| format!(r#"<script>var item = {{"sku": "{sku}"}}</script>"#));
    let rule = r#"{ css = "script::text", regex = '"sku" ?: ?"([^"]*)"' }"#;
    assert_learns(&[&first, &second], "--field x=K-1", rule, json!("K-22"));
}

#[test]
fn a_field_gives_back_what_was_typed_and_so_gets_its_type() {
    let page = "<html lang=de><p class=cost>1.299,50 €<p class=day>4. März 2026<p class=size>3 rooms, 71 m²\
                <p class=zip>01067<p class=raised>$19<sup>99</sup><p><a class=shop href=https://a.example/x>Shop</a>";
    for (text, rule, value) in [
        ("1299.50", r#"{ css = ".cost", type = "price" }"#, json!(1299.5)),
        ("1.299,50 €", r#"".cost""#, json!("1.299,50 €")),
        ("2026-03-04", r#"{ css = ".day", type = "date" }"#, json!("2026-03-04")),
        ("3", r#"{ css = ".size", type = "number" }"#, json!(3)),
        ("71", r#"{ css = ".size", regex = '\d+ rooms, (.+?) m²', type = "number" }"#, json!(71)),
        ("01067", r#"".zip""#, json!("01067")),
        ("19.99", r#"{ css = ".raised", type = "price" }"#, json!(19.99)),
        ("https://a.example/x", r#"{ css = ".shop", type = "url" }"#, json!("https://a.example/x")),
        ("SHOP", r#"".shop""#, json!("Shop")),
    ] {
        assert_learns(&[page], &format!("--field 'x={text}'"), rule, value);
    }
    assert_learns(&["<p class=model>300", "<p class=model>A4"], "--field x=300", r#"".model""#, json!("A4"));
}

#[test]
fn a_repeated_name_is_a_list_and_so_is_a_value_that_other_pages_repeat() {
    let page = "<ul class=menu><li>Home<li>Oak</ul><ul class=tags><li>Oak<li>Kitchen<li>Gifts</ul>";
    let rule = r#"{ css = ".tags li", all = true }"#;
    assert_learns(&[page], "--field x=Oak --field x=Kitchen", rule, json!(["Oak", "Kitchen", "Gifts"]));

    let pages = ["<a>Home</a><p class=names><a>Ann Roe</a>", "<a>Home</a><p class=names><a>Bo Li</a>, <a>Cy Poe</a>"];
    assert_learns(&pages, "--field 'x=Ann Roe'", r#"{ css = ".names a", all = true }"#, json!(["Bo Li", "Cy Poe"]));
}

#[test]
fn other_pages_show_that_a_menu_only_happens_to_have_the_value() {
    let page = |kind| format!("<a id=top href=/>Thai</a><a href=/>Greek</a><div><p>Open late</p><p>{kind}</p></div>");
    let (workspace, files) = save(&[&page("Thai"), &page("Peruvian"), &page("Korean")]);

    run_quoted(&workspace, &format!("learn {files} --field food=Thai --to job.toml"), 0);

    assert_eq!(records_of(&workspace, "2.html"), [json!({ "food": "Korean" })]);
}

#[test]
fn a_doubt_is_stated_and_a_second_example_settles_it() {
    let page = |gross, net| format!("<p class=gross>${gross}</p><p class=net>${net}</p>");
    let (workspace, files) = save(&[&page(20, 20), &page(35, 31)]);
    let learn = format!("learn {files} --field amount=20");

    let unsure = run_quoted(&workspace, &learn, 0);
    assert_contains_all(&unsure.stderr, &["`amount` may be wrong on 1.html", "35", "31", "--second"]);

    for (value, selector) in [(35, ".gross"), (31, ".net")] {
        let sure = run_quoted(&workspace, &format!("{learn} --second amount={value}"), 0);
        assert_contains_all(&sure.stdout, &[selector]);
        assert!(!sure.stderr.contains("may be wrong"), "{}", sure.stderr);
    }
}

#[test]
fn examples_with_different_layouts_give_a_list_of_selectors() {
    let pages = ["<p>Hello<p class=maker>Oakline", "<b>Hello</b><b id=brand>Tinware</b>"];
    assert_learns(&pages, "--field x=Oakline --second x=Tinware", r##"["#brand", ".maker"]"##, json!("Tinware"));
}

#[test]
fn one_row_gives_them_all_in_a_table_and_in_a_definition_list() {
    let table = "<table><tr><th>Town<th>People<tr><td>Ely<td>20,574<tr><td>Rye<td>4,255<tr><td>Wells<td>11,145</table>";
    let terms = "<dl><dt>Ely<dd>20,574<dt>Rye<dd>4,255<dt>Wells<dd>11,145</dl>";
    let towns = [("Ely", 20574), ("Rye", 4255), ("Wells", 11145)];
    for page in [table, terms] {
        let (workspace, file) = save(&[page]);

        run_quoted(&workspace, &format!("learn {file} --rows --field town=Rye --field people=4255 --to job.toml"), 0);

        assert_eq!(records_of(&workspace, &file), towns.map(|(town, count)| json!({ "town": town, "people": count })));
        assert_contains_all(&workspace.read("job.toml"), &["key = \"town\""]);
    }
}

#[test]
fn a_list_on_a_site_is_followed_to_its_last_page() {
    let site = EditedSite::new();
    for page in 1..=4 {
        let card = |row| format!("<div class=card><h3>Jug {page}{row}</h3><i>£{row}</i></div>");
        let cards: String = (1..=3).map(card).collect();
        let next = if page < 4 { format!("<a href='/jugs?p={}'>Next ›</a>", page + 1) } else { String::new() };
        let body = format!("<main>{cards}</main><div class=pager><a href='/jugs?p=1'>1</a> {next}</div>");
        site.serve(&format!("/jugs?p={page}"), move |_| format!("<meta charset=utf-8>{body}").into());
    }
    let workspace = Workspace::empty();
    let learn = format!("learn '{}' --rows --field 'name=Jug 12' --to job.toml", site.url("/jugs?p=1"));

    run_quoted(&workspace, &format!("{learn} --set rate.per_host=0"), 0);
    workspace.run_command("run job.toml --set rate.per_host=0", 0);

    assert_contains_all(&workspace.read("job.toml"), &["each = \".card\"", "next = \".pager a:contains('Next')\""]);
    assert_eq!(json_lines(&workspace.read("job.jsonl")).len(), 12);
}

#[test]
fn similar_pages_are_found_through_the_sitemap_with_robots_txt_obeyed() {
    let site = EditedSite::new();
    let mut urls = String::new();
    for name in ["mug", "jug", "pan", "secret"] {
        let path = format!("/item/{name}");
        site.serve(&path, move |_| format!("<main><h1>The {name}</h1></main>").into());
        urls += &format!("<url><loc>{}</loc></url>", site.url(&path));
    }
    site.serve("/map.xml", move |_| format!("<urlset>{urls}</urlset>").into());
    let robots = format!("User-agent: *\nDisallow: /item/secret\nSitemap: {}", site.url("/map.xml"));
    site.serve("/robots.txt", move |_| robots.clone().into());
    let workspace = Workspace::empty();
    let learn = format!("learn {} --field 'name=The mug' --to job.toml --set rate.per_host=0", site.url("/item/mug"));

    let shown = run_quoted(&workspace, &learn, 0).stderr;

    assert_contains_all(&shown, &[r#"{"name":"The jug"}"#, r#"{"name":"The pan"}"#]);
    assert_contains_all(&workspace.read("job.toml"), &["match = \"/item/\""]);
    assert_eq!(site.take_fetched(), ["/", "/item/jug", "/item/mug", "/item/pan", "/map.xml"]);
    // The example links to no other item, so the crawl must use the sitemap too.
    workspace.run_command("run job.toml --set rate.per_host=0", 0);
    assert_eq!(json_lines(&workspace.read("job.jsonl")).len(), 3);
}

#[test]
fn mistakes_are_named_and_nothing_is_written() {
    let (workspace, file) = save(&["<h1>Copper Kettle</h1><p>Alone</p>"]);
    for (flags, status, message) in [
        ("--field 'name=Coper Kettle'", 1, "the nearest text is \"Copper Kettle\""),
        ("--field name=", 1, "`name` has no value"),
        ("--field name=Alone --rows", 1, "without --rows"),
        ("--field name", 2, "the field's name and the text"),
        ("--field _url=Alone", 2, "the engine's own"),
        ("--field name=Alone --second name=x", 2, "second page"),
    ] {
        let refused = run_quoted(&workspace, &format!("learn {file} {flags} --to job.toml"), status);
        assert_contains_all(&refused.stderr, &[message]);
        assert!(!workspace.path("job.toml").exists());
    }

    workspace.write("job.toml", "mine");
    assert_contains_all(&workspace.run_command("learn 0.html --field a=Alone --to job.toml", 2).stderr, &["exists"]);
    assert_eq!(workspace.read("job.toml"), "mine");
}

#[test]
fn a_pages_text_cannot_break_out_of_the_config_or_read_the_environment() {
    let page = |value| format!(r#"<dl><dt>A<dd>Other<dt>Cost "${{HOME}}" now<dd>\ ''' "${{HOME}}" {value}</dl>"#);
    let (workspace, files) = save(&[&page("low"), &page("high")]);

    run_quoted(&workspace, &format!("learn {files} --field 'a \"b\"=low' --to job.toml"), 0);

    assert_eq!(records_of(&workspace, "1.html"), [json!({ "a \"b\"": "high" })]);
}

#[test]
fn a_value_is_found_however_its_quotes_accents_and_digits_are_written() {
    assert_learns(&["<h1>Das „Beste“</h1>"], "--field 'x=Das \"Beste\"'", r#""h1""#, json!("Das „Beste“"));
    assert_learns(&["<h1>Cafe\u{301}</h1>"], "--field x=Café", r#""h1""#, json!("Cafe\u{301}"));

    let rule = r#"{ css = ".weight", type = "number", locale = "de" }"#;
    assert_learns(&["<p class=weight>2,5 kg", "<p class=weight>1,250 kg"], "--field x=2.5", rule, json!(1.25));
}

#[test]
fn a_row_that_lacks_a_value_does_not_get_that_of_the_next_row() {
    let (workspace, file) = save(&["<dl><dt>Ely<dd>20<dt>Rye<dt>Wells<dd>11<dt>Bath<dd>94</dl>"]);

    let shown = run_quoted(&workspace, &format!("learn {file} --rows --field a=Ely --field b=20 --to job.toml"), 0);

    assert_eq!(records_of(&workspace, &file)[1], json!({ "a": "Rye", "b": null }));
    assert_contains_all(&shown.stderr, &["1 of 4 rows lack values"]);
}

#[test]
fn the_example_may_be_a_late_row_with_a_value_that_all_rows_have() {
    let card = |number| format!("<div class=card><h3>Jug {number}x</h3><b class=stock>In stock</b></div>");
    let (workspace, file) = save(&[&(0..80).map(card).collect::<String>()]);

    run_quoted(&workspace, &format!("learn {file} --rows --field 'a=Jug 70x' --field 'b=In stock' --to job.toml"), 0);

    assert_eq!(records_of(&workspace, &file)[79], json!({ "a": "Jug 79x", "b": "In stock" }));
}

#[test]
fn a_config_that_is_learnt_from_one_layout_of_the_demo_shop_reads_the_others_too() {
    let workspace = Workspace::empty();
    let learn = "learn demo.localhost/p/2 --field 'name=Compact Kettle' --field 'stock=in stock' --to job.toml";

    run_quoted(&workspace, &format!("{learn} --set rate.per_host=0"), 0);
    workspace.run_command("run job.toml --set rate.per_host=0", 0);

    let records = json_lines(&workspace.read("job.jsonl"));
    assert!(records.len() > 20 && records.iter().all(|record| record["name"].is_string()), "{records:?}");
}
