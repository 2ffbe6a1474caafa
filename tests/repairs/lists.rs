//! Repairs of `each`, `next`, detail pages and nested fields.

use serde_json::{Value, json};

use crate::harness::{EditedSite, Workspace, assert_contains_all, plugin_fields};

/// The markup of one design. `#` stands for an item's number, `ROWS` for the rows and `NEXT` for the next page's URL.
struct Design {
    list: &'static str,
    row: &'static str,
    next: &'static str,
    detail: &'static str,
}

const OLD: Design = Design {
    list: "<ul>ROWS</ul>",
    row: "<li class=card><a href=/item/#>Enamel jug #</a><b>£#.50</b></li>",
    next: "<a rel=next href=NEXT>More</a>",
    detail: "<p id=maker>Maker #</p>\
             <p class=review><i>Reader #</i> <q>Good #</q><p class=review><i>Buyer #</i> <q>Fine #</q>",
};
const NEW: Design = Design {
    list: "<aside><div class=tile><h4>Gift card</h4></div></aside><main>ROWS</main>",
    row: "<div class=tile><span class=cost>£#.50</span><h4>Enamel jug #</h4><p><a href=/item/#>See</a></p></div>",
    next: "<nav><a href=/list/1>1</a> <a href=NEXT>Onward</a></nav>",
    detail: "<dl><dt>Made by<dd>Maker #</dl>\
             <section><div><h5>Reader #</h5><em>Good #</em></div><div><h5>Buyer #</h5><em>Fine #</em></div></section>",
};

/// Serves three pages of four items.
fn serve(site: &EditedSite, design: &Design, is_reversed: bool) {
    for page in 1..=3 {
        let mut rows: Vec<String> = (1..=4).map(|row| design.row.replace('#', &format!("{page}{row}"))).collect();
        if is_reversed {
            rows.reverse();
        }
        let next = if page < 3 { design.next.replace("NEXT", &format!("/list/{}", page + 1)) } else { String::new() };
        let body = format!("<meta charset=utf-8>{}{next}", design.list.replace("ROWS", &rows.concat()));
        site.serve(&format!("/list/{page}"), move |_| body.clone().into());
        for number in (1..=4).map(|row| format!("{page}{row}")) {
            let detail = design.detail.replace('#', &number);
            site.serve(&format!("/item/{number}"), move |_| detail.clone().into());
        }
    }
}

fn sorted_records(workspace: &Workspace) -> Vec<Value> {
    let mut records: Vec<Value> = workspace.records().iter().map(plugin_fields).collect();
    records.sort_by_key(Value::to_string);
    records
}

/// Asserts that a config gives the same records after a redesign and a repair as before, and returns what was shown.
#[track_caller]
fn assert_repaired(config: Value) -> String {
    let site = EditedSite::new();
    serve(&site, &OLD, false);
    let plugin = json!({ "path": "builtin:select", "config": config });
    let overrides = json!({ "crawl": { "follow_links": false }, "plugin": [plugin] });
    let workspace = Workspace::new(&site.url("/list/1"), overrides);
    workspace.run();
    let before = sorted_records(&workspace);
    assert_eq!(before.len(), 12);
    serve(&site, &NEW, true);
    assert_contains_all(&workspace.run().stderr, &["engine repair"]);

    let shown = workspace.run_command("repair job.toml --write", 0).stdout;

    workspace.run();
    assert_eq!(sorted_records(&workspace), before, "{shown}");
    shown
}

#[test]
fn rows_their_fields_and_the_next_page_are_found_again_for_css_and_for_xpath() {
    let css = json!({ "name": "a", "price": { "css": "b", "type": "price" }, "link": "li > a::attr(href)" });
    let shown = assert_repaired(json!({ "each": ".card", "next": "a[rel=next]", "fields": css }));
    assert_contains_all(&shown, &["12 of 12 rows", "2 of 2 next pages", "+ next = \"nav a:contains('Onward')\""]);

    let xpath = json!({ "name": "./a", "price": { "xpath": "./b", "regex": "£(.+)", "type": "number" } });
    assert_repaired(json!({ "each": "//li[@class='card']", "next": "//a[@rel='next']/@href", "fields": xpath }));
}

#[test]
fn the_link_to_a_detail_page_and_its_nested_fields_are_found_again() {
    let reviews = json!({ "css": ".review", "all": true, "fields": { "by": "i", "text": "q" } });
    let detail = json!({ "link": "> a", "fields": { "maker": "#maker", "reviews": reviews } });
    let config = json!({ "each": ".card", "next": "a[rel=next]", "fields": { "name": "> a" }, "detail": detail });

    let shown = assert_repaired(config);

    assert_contains_all(&shown, &["`detail.link`", "`detail.fields.maker`", "`detail.fields.reviews`"]);
}

#[test]
fn advertisements_in_the_markup_of_the_rows_are_left_out() {
    let site = EditedSite::new();
    serve(&site, &OLD, false);
    let plugin = json!({ "path": "builtin:select", "config": { "each": ".card", "fields": { "name": "a" } } });
    let workspace = Workspace::new(&site.url("/list/1"), json!({ "crawl": { "max_depth": 0 }, "plugin": [plugin] }));
    workspace.run();
    let before = sorted_records(&workspace);
    let row = "<li class=tile><a href=/item/#>Enamel jug #</a></li><li class='tile ad'><a href=/x#>Loans #</a></li>";
    serve(&site, &Design { row, ..OLD }, false);

    workspace.run_command("repair job.toml --write", 0);

    workspace.run();
    assert_eq!(sorted_records(&workspace), before);
}
