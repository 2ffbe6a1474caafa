//! Tests the templates and the layouts of files, from a config's text to its requests.

use std::io::Write;

use serde_json::{Value, json};

use crate::config::{Config, RawConfig, ResolveOptions};
use crate::model::InputRow;

/// Resolves a config with one `[[input]]`, in a folder that has the file `rows`. The error is the config's report.
fn resolve(input: Value, content: impl AsRef<[u8]>) -> Result<Config, String> {
    resolve_config(json!({ "input": [input] }), content)
}

fn resolve_config(config: Value, content: impl AsRef<[u8]>) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rows"), content).unwrap();
    std::fs::write(folder.path().join("search.js"), "").unwrap();
    let raw = RawConfig::from_json(&folder.path().join("job.toml"), &config, &[]).unwrap();
    let (config, problems) =
        raw.resolve(ResolveOptions { seeds: Some(&[]), ..ResolveOptions::new(|url, _| Ok(url.to_owned())) });
    problems.check().map_err(|error| error.to_string())?;
    Ok(config)
}

fn with_file(url: &str) -> Value {
    json!({ "file": "rows", "url": url })
}

/// Returns the URL and the `_input` of each request.
fn requests(config: &Config) -> Vec<(String, Value)> {
    let mut requests = Vec::new();
    let result = config.start.inputs[0].each_row(|row| {
        requests.extend(row.url().map(|url| (url.into(), serde_json::from_str(&row.to_json()).unwrap())));
        Ok(())
    });
    result.unwrap();
    requests
}

/// Returns the `_input` of each row of a file that has the column `sku`.
fn rows(content: impl AsRef<[u8]>) -> Value {
    let config = resolve(with_file("https://shop.example/?q={sku}"), content).unwrap();
    requests(&config).into_iter().map(|(_, row)| row).collect()
}

/// Returns the URL that `template` makes when the column `v` has `value`, or the report of why it makes none.
fn url_for(template: &str, value: &str) -> Result<String, String> {
    let config = resolve(with_file(template), json!({ "v": value, "w": "x" }).to_string())?;
    Ok(requests(&config).remove(0).0)
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, String>, message: &str) {
    let report = result.unwrap_err();
    assert!(report.contains(message), "{report}");
}

#[test]
fn a_value_is_encoded_for_its_place() {
    for (template, value, expected) in [
        ("https://a.example/p/{v}/x", "a/b?c#d é%", "https://a.example/p/a%2Fb%3Fc%23d%20%C3%A9%25/x"),
        ("https://a.example/{v}", r"..\..\x", "https://a.example/..%5C..%5Cx"),
        ("https://a.example/{v}", "%2e%2e", "https://a.example/%252e%252e"),
        ("a.example?q={ V }&r=1", "a&b=c+d", "https://a.example/?q=a%26b%3Dc%2Bd&r=1"),
        ("https://a.example/#/find/{v}", "a#b", "https://a.example/#/find/a%23b"),
        ("https://a.example/?q={{{v}}}", "1", "https://a.example/?q={1}"),
        ("https://{v}.shop.example/", "bücher", "https://xn--bcher-kva.shop.example/"),
        ("http://{v}/about", "a.example:81", "http://a.example:81/about"),
        ("{v}", "http://a.example/x/?a=1#top", "http://a.example/x/?a=1#top"),
        ("{v}", "a.example", "https://a.example/"),
        ("{v}/reviews?by={w}", "https://a.example/p/?a=1", "https://a.example/p/reviews?a=1&by=x"),
        ("{v}&by={w}", "https://a.example/p", "https://a.example/p?by=x"),
        ("{v}.json", "https://a.example/p", "https://a.example/p.json"),
    ] {
        assert_eq!(url_for(template, value).as_deref(), Ok(expected));
    }
}

#[test]
fn a_value_that_would_change_the_structure_of_its_url_makes_no_request() {
    for (template, value, reason) in [
        ("https://a.example/p/{v}/x", "..", "`..` cannot be"),
        ("https://a.example/p/.{v}", ".", "`..` cannot be"),
        ("https://a.example/{v}/{w}", "", "an empty value"),
        ("https://a.example/?q={v}", " ", "no value for `v`"),
        ("https://{v}.shop.example/", "b.example/", "not a host's name"),
        ("https://{v}.shop.example/", "b.example#", "not a host's name"),
        ("https://{v}/", "a.example@b.example", "not a host's name"),
        ("{v}", "ftp://a.example/", "only http and https"),
        ("https://a.example/{v}", &"é".repeat(2000), "longer than 8KB"),
    ] {
        assert_fails(url_for(template, value), reason);
    }
}

#[test]
fn a_mistake_in_a_table_is_explained() {
    for (input, message) in [
        (json!({ "file": "rows" }), "has no `url`"),
        (with_file("https://a.example/{v"), "write {{ or }}"),
        (with_file("https://a.example{v}"), "put a `/` between"),
        (with_file("https://{v}@a.example/"), "cannot come from a row"),
        (with_file("https://a.example/"), "uses no column"),
        (with_file("https://a.example/{nmae}"), "no column `nmae`; line 2 names the columns `v`, `Name`"),
        (with_file("https://a.example/{xyz}"), "no column `xyz`; line 2 names the columns `v`, `Name`"),
        (json!({ "url": "https://a.example/{v}" }), "has no `file`"),
        (json!({ "url": "https://a.example/{1..}" }), "not a range"),
        (json!({ "url": "https://a.example/{1..9999}/{1..9999}" }), "more than 10,000,000"),
        (json!({ "url": "https://a.example/", "form": {}, "json": {} }), "both `form` and `json`"),
        (json!({ "url": "https://a.example/", "form": { "a": { "b": "c" } } }), "must be text"),
        (json!({ "url": "https://a.example/{v}", "file": "rows", "sheet": "A" }), "not a workbook"),
    ] {
        assert_fails(resolve(input, "Stock\nv;Name\n1;a\n2;b\n"), message);
    }
}

#[test]
fn ranges_count_up_or_down_and_multiply() {
    let config = resolve(with_file("https://a.example/{n}/{09..10}/{2..1}"), "n\nx\n").unwrap();

    let (urls, inputs): (Vec<String>, Vec<Value>) = requests(&config).into_iter().unzip();

    assert_eq!(urls, ["09/2", "09/1", "10/2", "10/1"].map(|path| format!("https://a.example/x/{path}")));
    assert_eq!(inputs[0], json!({ "n": "x", "n_2": "09", "n_3": "2" }));
    assert_eq!(config.start.input_row_count, 4);
}

#[test]
fn a_table_is_read_however_it_was_saved() {
    let expected = json!([{ "sku": "#007", "name": "Thé" }, { "sku": "8", "name": "" }]);
    for text in [
        "sku,name\n#007,Thé\n8,\n",
        "\u{feff}sku;name\r\n#007;Thé\r\n;\r\n\r\n8",
        "sku\tname\r#007\tThé\r8\t\r",
        " sku | name \n #007 | Thé \n8|\n",
        "sep=^\nsku^name\n#007^Thé\n8^\n",
        "SKU\nPrices, as of today; net\n\nsku;name;;\n#007;Thé;;\n8;;;\n",
        "\"sku\",\"name\"\n=\"#007\",\"Thé\"\nsku,name\n8,\"\"\n",
        "{\"sku\": \"#007\", \"name\": \"Th\\u00e9\"}\n\n{\"sku\": 8, \"name\": null}",
    ] {
        let utf_16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let (windows_1252, ..) = encoding_rs::WINDOWS_1252.encode(text.trim_start_matches('\u{feff}'));
        for bytes in [text.as_bytes(), &utf_16, &windows_1252] {
            assert_eq!(rows(bytes), expected, "{text}");
        }
    }
}

#[test]
fn every_column_has_a_name_of_its_own() {
    let expected = json!([{ "column_1": "a", "SKU": "1", "our price": "2", "our price_2": "x\ny" }]);
    assert_eq!(rows(",SKU,\"our\nprice\",our price,\na,1,2,\"x\ny\",\n"), expected);
}

#[test]
fn the_padding_of_a_fixed_width_export_is_removed() {
    assert_eq!(rows("sku,name\n1  ,a long enough name\0\n"), json!([{ "sku": "1", "name": "a long enough name" }]));
}

#[test]
fn a_single_column_keeps_its_commas() {
    let expected = json!([{ "sku": "a, b" }, { "sku": "c,d;e" }, { "sku": "sku" }]);
    assert_eq!(rows("sku\na, b\n\"c,d;e\"\n;;\nsku\n"), expected);
    assert_eq!(rows("sku;;\na, b;;\n"), json!([{ "sku": "a, b" }]));
}

#[test]
fn numbers_in_json_lines_keep_their_digits() {
    let expected = json!([{ "sku": "123456789012345678901234", "price": "1.50", "tags": "[1, true]" }]);
    assert_eq!(rows("{\"a\": 1}\n{\"sku\": 123456789012345678901234, \"price\": 1.50, \"tags\": [1, true]}"), expected);
}

#[test]
fn doubtful_rows_are_named_with_their_lines() {
    let text = "sku,name\n\"1\n1\",a\n,b\n2,Tea, large\n4.00638E+12,c\n";
    let warnings = resolve(with_file("https://a.example/{sku}"), text).unwrap().warnings;

    let expected = ["rows:4: skipped `b`: it has no value", "rows:5: skipped `2,Tea,large`: it has 3", "on line 6"];
    assert_eq!(warnings.len(), expected.len());
    for (warning, part) in warnings.iter().zip(expected) {
        assert!(warning.contains(part), "{warning}");
    }
}

#[test]
fn a_password_in_a_column_of_urls_is_kept_out_of_the_row() {
    let config = resolve(with_file("{url}"), "url\nhttps://me:secret@a.example/\n").unwrap();
    assert_eq!(requests(&config), [("https://a.example/".to_owned(), json!({ "url": "https://a.example/" }))]);
    assert_eq!(config.start.logins["a.example"].password, "secret");
}

fn zip_with(name: &str, content: &[u8]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    writer.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    writer.write_all(content).unwrap();
    writer.finish().unwrap().into_inner()
}

#[test]
fn a_file_that_cannot_be_read_as_a_table_is_refused() {
    for (content, message) in [
        (b"".to_vec(), "has no row that makes a request"),
        (b"sku,name\n1,a\n2,\"b\n3,c\n".to_vec(), "rows:3: a quote is opened"),
        (b"\xd0\xcf\x11\xe0".to_vec(), "neither text nor an .xlsx"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".to_vec(), "neither text nor an .xlsx"),
        (zip_with("content.xml", b"<a/>"), "not an .xlsx workbook"),
        (zip_with("xl/sharedStrings.xml", &vec![b' '; 65 << 20]), "unpacks to more than 64"),
    ] {
        assert_fails(resolve(with_file("https://a.example/{sku}"), content), message);
    }
}

/// Resolves a config whose input names no column, and whose plugin may read the rows.
fn resolve_for_plugin(content: &str) -> Config {
    let config = json!({ "input": [with_file("https://a.example/")], "plugin": [{ "path": "search.js" }] });
    resolve_config(config, content).unwrap()
}

#[test]
fn the_header_is_found_though_no_column_is_named() {
    for (text, expected) in [
        ("sku\n1\n2\n", json!({ "sku": "1" })),
        ("sku,name\n1,\n2,\n", json!({ "sku": "1", "name": "" })),
        ("sku;name\n1;a, b, c\n2;d, e, f\n", json!({ "sku": "1", "name": "a, b, c" })),
        ("Prices, net\n\nsku\tname\n1\ta\n2\tb\n", json!({ "sku": "1", "name": "a" })),
        ("{\"sku\": 1}\n{\"sku\": 2}", json!({ "sku": "1" })),
    ] {
        let config = resolve_for_plugin(text);
        assert_eq!((&requests(&config)[0].1, config.start.input_row_count), (&expected, 2), "{text}");
        let has_warning = config.warnings.iter().any(|warning| warning.contains("rows:3: taken as the header"));
        assert_eq!(has_warning, text.starts_with("Prices"), "{text}");
    }
}

/// Resolves a config that has this input, and a step that types `with`.
fn resolve_with_step(input: Value, with: &str) -> Result<Config, String> {
    let render = json!([{ "steps": [{ "fill": "input", "with": with }] }]);
    let config = json!({ "input": [input], "render": render, "browser": { "path": "rows" } });
    resolve_config(config, "Our stock,today\nUPC code,note\n007,{x}\n")
}

/// Returns what the step types for the first row.
fn typed(input: Value, with: &str) -> String {
    let config = resolve_with_step(input, with).unwrap();
    let (url, row) = requests(&config).remove(0);
    let spec = config.rendering.as_ref().unwrap().spec_for(&url.parse().unwrap()).unwrap();
    spec.steps[0].action.text().unwrap().for_row(Some(&InputRow { id: 0, json: row.to_string() })).unwrap()
}

#[test]
fn a_step_names_columns_only_beside_an_input_that_has_a_file() {
    assert_eq!(typed(with_file("https://a.example/"), "{upccode} {{{note}}} ${"), "007 {{x}} ${");
    assert_eq!(typed(with_file("https://a.example/{4..5}"), "{note}{n}"), "{x}4");
    assert_eq!(typed(json!({ "url": "https://a.example/{4..5}" }), "{note}}"), "{note}}");
}

#[test]
fn a_mistake_in_the_text_of_a_step_is_explained() {
    for (with, message) in [
        ("{ntoe}", "no [[input]] has a column `ntoe`; the columns are `UPC code`, `note`"),
        ("{note", "write {{ or }}"),
        ("{1..3}", "cannot count"),
    ] {
        assert_fails(resolve_with_step(with_file("https://a.example/{note}"), with), message);
    }
}

/// Returns a workbook whose column `sku` has the number 1, and then this cell.
fn workbook_with(cell: &str) -> Vec<u8> {
    const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let relation = |kind: &str, target: &str| {
        format!(r#"<Relationships><Relationship Id="a" Type="{RELATIONS}/{kind}" Target="{target}"/></Relationships>"#)
    };
    let sheets = format!(r#"<workbook xmlns:r="{RELATIONS}"><sheets><sheet name="A" r:id="a"/></sheets></workbook>"#);
    let rows = format!(r#"<row><c t="str"><v>sku</v></c></row><row><c><v>1</v></c></row><row>{cell}</row>"#);

    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in [
        ("_rels/.rels", relation("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", relation("worksheet", "worksheets/a.xml")),
        ("xl/workbook.xml", sheets),
        ("xl/worksheets/a.xml", format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ] {
        writer.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(content.as_bytes()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn a_formula_with_no_saved_result_gets_a_warning_and_one_whose_result_is_empty_does_not() {
    let warnings = |cell| resolve(with_file("https://a.example/{sku}"), workbook_with(cell)).unwrap().warnings.concat();

    assert!(warnings("<c><f>A2+1</f><v/></c>").contains("rows:3: a formula has no saved result"));
    assert_eq!(warnings(r#"<c t="str"><f>""</f><v></v></c>"#), "");
}
