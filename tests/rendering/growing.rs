//! Tests pages whose content arrives gradually. `net/render/settling.rs` tests the time limits.

use serde_json::{Value, json};

use super::{scripted_page, workspace_with_rendering};
use crate::harness::{Site, Workspace, assert_contains_all, select};

/// Returns a site whose page adds this many paragraphs on a timer, with no request. The first has the id `first`.
fn site_with_list(length: &'static str) -> Site {
    Site::new(move |_| {
        scripted_page(&format!(
            "document.body.innerHTML = '<p id=first>item';
            for (let count = 1; count < {length}; count++) {{
                await new Promise(resolve => setTimeout(resolve, 5));
                document.body.insertAdjacentHTML('beforeend', '<p>item');
            }}"
        ))
    })
}

fn workspace_reading_paragraphs(site: &Site, table: Value) -> Option<Workspace> {
    let config = json!({ "plugin": [select(json!({ "all": { "css": "p", "all": true } }))] });
    workspace_with_rendering(site, json!([table]), config)
}

#[test]
fn a_list_that_fills_with_no_request_is_read_whole() {
    let site = site_with_list("400");
    for table in [
        json!({ "quiet": "1s", "timeout": "2m" }),
        json!({ "wait_for": "#first", "quiet": "1s", "timeout": "2m" }),
        json!({ "steps": [{ "wait_for": "#first" }], "quiet": "1s", "timeout": "2m" }),
    ] {
        let Some(workspace) = workspace_reading_paragraphs(&site, table.clone()) else { return };

        let stderr = workspace.run().stderr;

        assert_eq!(workspace.records()[0]["all"].as_array().unwrap().len(), 400, "{table}");
        assert!(!stderr.contains("still gaining"), "{stderr}");
    }
}

#[test]
fn a_list_that_never_ends_is_read_at_the_timeout_with_a_warning() {
    let site = site_with_list("Infinity");
    let Some(workspace) = workspace_reading_paragraphs(&site, json!({ "quiet": "2s", "timeout": "12s" })) else {
        return;
    };

    let stderr = workspace.run().stderr;

    assert_eq!(workspace.records().len(), 1);
    assert_contains_all(&stderr, &["was still gaining content when it was read"]);
}
