//! Tests of `builtin:content` on responses that are not web pages, and of its chunks.

mod chunks;
mod docx;
mod pdf;

use serde_json::{Value, json};

use crate::harness::{Reply, Site, Workspace, html, json_lines};

/// Returns the records that `engine try` gives for a file. `options` are more arguments, each after a space.
#[track_caller]
fn try_file(name: &str, content: impl AsRef<[u8]>, options: &str) -> Vec<Value> {
    let workspace = Workspace::empty();
    workspace.write(name, content);
    json_lines(&workspace.run_command(&format!("try builtin:content {name}{options}"), 0).stdout)
}

/// Asserts that the plugin fails on a file, with a message that contains `reason`.
#[track_caller]
fn assert_fails(name: &str, content: impl AsRef<[u8]>, reason: &str) {
    let workspace = Workspace::empty();
    workspace.write(name, content);
    let stderr = workspace.run_command(&format!("try builtin:content {name}"), 1).stderr;
    assert!(stderr.contains(reason), "{stderr}");
}

#[test]
fn a_crawl_reads_files_by_their_bytes_with_no_types_key_and_skips_other_data() {
    let site = Site::new(|request| match request.path.as_str() {
        "/a" => Reply::new(200, "application/pdf", pdf::one_line("Typed.")),
        "/b" => Reply::new(200, "application/octet-stream", pdf::one_line("Untyped.")),
        "/c" => Reply::new(200, "application/zip", docx::build("<w:p><w:r><w:t>Zipped.</w:t></w:r></w:p>")),
        "/d" => Reply::new(200, "text/plain", "As *it* is."),
        "/e" => Reply::new(200, "application/json", "{}"),
        "/f" => Reply::new(200, "application/zip", docx::zip(&[("notes.txt", "Not a document.")])),
        _ => Reply::new(200, "text/html", html("Files", &["/a", "/b", "/c", "/d", "/e", "/f"])),
    });
    let plugin = json!({ "path": "builtin:content", "match": "/[a-f]$" });
    let workspace = Workspace::new(&site.url("/"), json!({ "plugin": [plugin] }));

    workspace.run();

    let mut found: Vec<Value> = workspace.records().iter().map(|it| json!([it["type"], it["markdown"]])).collect();
    found.sort_by_key(Value::to_string);
    let expected = json!([["docx", "Zipped."], ["pdf", "Typed."], ["pdf", "Untyped."], ["text", "As *it* is."]]);
    assert_eq!(Value::from(found), expected);
    assert!(workspace.pages().iter().all(|page| page["error"].is_null()));
}
