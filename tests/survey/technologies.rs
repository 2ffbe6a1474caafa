//! Tests of technology detection, with rule sets in Wappalyzer's format.

use serde_json::{Value, json};

use super::{USE_PRIVATE_CACHE, configure_survey, rows};
use crate::harness::{Reply, Site, Workspace, assert_contains_all, tools};

/// Starts a site whose markup, headers and cookies show signs of several technologies.
fn site_with_technologies() -> Site {
    Site::new(|_| {
        let page = "<meta name=Generator content='Base 2.1'><script src=/lib/theme-3.0.js></script>\
            <p class=badge data-v=7>Made with Love\
            <script src=/jquery-3.7.1.min.js></script><link rel='stylesheet' href='/wp-content/themes/a/style.css'>";
        Reply::from(page.to_owned()).header("X-Half", "1").header("Set-Cookie", "half_9=x")
    })
}

/// Returns rules for [`site_with_technologies`] that imply, exclude and require one another.
fn rules() -> Value {
    json!({
        "Base": {
            "cats": [1],
            "meta": { "generator": r"^Base ([\d.]+)\;version:\1" },
            "implies": r"Lang\;confidence:50",
            "excludes": "Rival",
        },
        "Lang": { "cats": [2], "implies": "Base" },
        // This matches the page, but Base excludes it, and so also what it implies.
        "Rival": { "cats": [1], "text": "made with", "implies": "Rival's Lang" },
        "Rival's Lang": { "cats": [2] },
        "Theme": { "cats": [2], "scriptSrc": r"theme-([\d.]+)\.js\;version:\1", "requires": "Base" },
        "Skin": {
            "cats": [2],
            "dom": { "p.badge": { "attributes": { "data-v": r"(\d)\;version:\1" } } },
            "requiresCategory": 1,
        },
        "Orphan": { "cats": [2], "html": "badge", "requires": "Absent" },
        // The confidences of two matches add up.
        "Halves": {
            "cats": [2],
            "headers": { "X-Half": r"\;confidence:30" },
            "cookies": { "half_*": r"\;confidence:40" },
        },
        "Broken": { "cats": [2], "html": "(", "js": { "Broken.version": "" } },
        // These have no patterns, and replace the built-in rules that would match the page.
        "WordPress": { "cats": [1] },
        "jQuery": { "cats": [2] },
    })
}

#[test]
fn rules_from_a_folder_or_a_url_are_matched_and_resolved() {
    let rules = rules();
    let categories = json!({ "1": { "name": "Platforms" }, "2": { "name": "Parts" } });
    let workspace = Workspace::empty();
    let site = site_with_technologies();

    // The same rules are in a folder, where the file starts with a byte order mark, and on a server.
    workspace.shell("mkdir -p rules/technologies");
    workspace.write("rules/technologies/b.json", format!("\u{feff}{rules}"));
    workspace.write("rules/categories.json", categories.to_string());
    let rule_server = Site::new(move |request| match request.path.as_str() {
        "/set/technologies/b.json" => Reply::new(200, "text/plain", rules.to_string()),
        "/set/categories.json" => Reply::new(200, "text/plain", categories.to_string()),
        _ => Reply::status(404),
    });

    for (run, source) in [(1, "rules".to_owned()), (2, rule_server.url("/set")), (3, rule_server.url("/set"))] {
        configure_survey(&workspace, &[site.url("/")], json!({ "rules": source, "page": false }), json!({}));

        let stderr = workspace.start_with_setup(USE_PRIVATE_CACHE, "run job.toml").expect(0).stderr;

        assert_contains_all(&stderr, &["1 pattern of the rules cannot be used, such as `(` of Broken"]);
        let sql = format!("SELECT name, version, category, confidence FROM technology WHERE _run = {run} ORDER BY 1");
        let expected = json!([
            ["Base", "2.1", "Platforms", 100],
            ["Halves", null, "Parts", 70],
            ["Lang", null, "Parts", 50],
            ["Skin", "7", "Parts", 100],
            ["Theme", "3.0", "Parts", 100],
        ]);
        assert_eq!(rows(&workspace, &sql), expected);
    }
    // Run 2 asks for the categories and for the files `_` and `a` to `z`. Run 3 reads the cache.
    assert_eq!(rule_server.request_count(), 28);

    // Rules that cannot be loaded are config errors.
    workspace.write("rules/technologies/c.json", "{\n\"C\": }");
    let stderr = workspace.run_command("check job.toml --set survey.rules=rules", 2).stderr;
    assert_contains_all(&stderr, &["c.json is not valid JSON", "line 2"]);

    let missing_url = rule_server.url("/none.json");
    let stderr = workspace.run_command(&format!("run job.toml --set survey.rules={missing_url}"), 2).stderr;
    assert_contains_all(&stderr, &["404"]);
}

#[test]
fn the_last_mit_licensed_wappalyzer_rules_load_with_no_warning() {
    let Some(tools) = tools("wappalyzer") else { return };
    let workspace = Workspace::empty();
    let site = site_with_technologies();
    // The rules are in the parent of the folder that `tools` puts first on the PATH.
    let folder = workspace.shell(&format!("{tools}; dirname \"${{PATH%%:*}}\""));
    configure_survey(&workspace, &[site.url("/")], json!({ "rules": folder.trim() }), json!({}));

    let stderr = workspace.run().stderr;

    assert!(!stderr.contains("warning"), "{stderr}");
    let sql = "SELECT name, version, category FROM technology WHERE name IN ('jQuery', 'WordPress') ORDER BY 1";
    assert_eq!(rows(&workspace, sql), json!([["WordPress", null, "CMS"], ["jQuery", "3.7.1", "JavaScript libraries"]]));
}
