//! Rule sets in Wappalyzer's format.

use serde_json::json;

use super::{configure, rows};
use crate::harness::{Reply, Site, Trial, assert_has, tools};

fn site() -> Site {
    Site::new(|_| {
        let page = "<meta name=Generator content='Base 2.1'><script src=/lib/theme-3.0.js></script><p class=badge data-v=7>Made with Love\
            <script src=/jquery-3.7.1.min.js></script><link rel='stylesheet' href='/wp-content/themes/a/style.css'>";
        Reply::from(page.to_owned()).header("X-Half", "1").header("Set-Cookie", "half_9=x")
    })
}

#[test]
fn rules_from_a_folder_or_a_url_are_matched_and_resolved() {
    let rules = json!({
        "Base": { "cats": [1], "meta": { "generator": r"^Base ([\d.]+)\;version:\1" }, "implies": r"Lang\;confidence:50", "excludes": "Rival" },
        "Lang": { "cats": [2], "implies": "Base" },
        "Rival": { "cats": [1], "text": "made with", "implies": "Rival's Lang" },
        "Rival's Lang": { "cats": [2] },
        "Theme": { "cats": [2], "scriptSrc": r"theme-([\d.]+)\.js\;version:\1", "requires": "Base" },
        "Skin": { "cats": [2], "dom": { "p.badge": { "attributes": { "data-v": r"(\d)\;version:\1" } } }, "requiresCategory": 1 },
        "Orphan": { "cats": [2], "html": "badge", "requires": "Absent" },
        "Halves": { "cats": [2], "headers": { "X-Half": r"\;confidence:30" }, "cookies": { "half_*": r"\;confidence:40" } },
        "Broken": { "cats": [2], "html": "(", "js": { "Broken.version": "" } },
        "WordPress": { "cats": [1] },
        "jQuery": { "cats": [2] },
    });
    let categories = json!({ "1": { "name": "Platforms" }, "2": { "name": "Parts" } });
    let (trial, site) = (Trial::empty(), site());
    trial.shell("mkdir -p rules/technologies");
    trial.write("rules/technologies/b.json", format!("\u{feff}{rules}"));
    trial.write("rules/categories.json", categories.to_string());
    let host = Site::new(move |hit| match &*hit.path {
        "/set/technologies/b.json" => Reply::new(200, "text/plain", rules.to_string()),
        "/set/categories.json" => Reply::new(200, "text/plain", categories.to_string()),
        _ => Reply::status(404),
    });
    for (run, source) in (1..).zip(["rules".to_owned(), host.url("/set"), host.url("/set")]) {
        configure(&trial, &[site.url("/")], json!({ "rules": source, "page": false }), json!({}));
        let said = trial.start_after("export XDG_CACHE_HOME=$PWD/cache", "run job.toml").expect(0).stderr;
        assert_has(&said, &["1 pattern of the rules cannot be used, such as `(` of Broken"]);
        let found = rows(
            &trial,
            &format!("SELECT name, version, category, confidence FROM technology WHERE _run = {run} ORDER BY 1"),
        );
        let wanted = json!([
            ["Base", "2.1", "Platforms", 100],
            ["Halves", null, "Parts", 70],
            ["Lang", null, "Parts", 50],
            ["Skin", "7", "Parts", 100],
            ["Theme", "3.0", "Parts", 100],
        ]);
        assert_eq!(found, wanted);
    }
    assert_eq!(host.hit_count(), 28);
    trial.write("rules/technologies/c.json", "{\n\"C\": }");
    assert_has(
        &trial.engine("check job.toml --set survey.rules=rules", 2).stderr,
        &["c.json is not valid JSON", "line 2"],
    );
    assert_has(
        &trial.engine(&format!("run job.toml --set survey.rules={}", host.url("/none.json")), 2).stderr,
        &["404"],
    );
}

#[test]
fn the_whole_of_the_last_mit_set_loads() {
    let Some(tools) = tools("wappalyzer") else { return };
    let (trial, site) = (Trial::empty(), site());
    let folder = trial.shell(&format!("{tools}; dirname \"${{PATH%%:*}}\""));
    configure(&trial, &[site.url("/")], json!({ "rules": folder.trim() }), json!({}));
    let said = trial.run().stderr;
    assert!(!said.contains("warning"), "{said}");
    let found =
        rows(&trial, "SELECT name, version, category FROM technology WHERE name IN ('jQuery', 'WordPress') ORDER BY 1");
    assert_eq!(found, json!([["WordPress", null, "CMS"], ["jQuery", "3.7.1", "JavaScript libraries"]]));
}
