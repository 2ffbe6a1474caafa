//! Tests of the outputs that hold a part of a run or another form of it: `only = "changed"`, and folders of Markdown.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{EditedSite, Shop, Site, Workspace, assert_contains_all, json_lines, numbered_tree, wait_until};

/// Returns a job that writes the Markdown of every page to `pages/`.
fn markdown_job(seed: &str, mut output: Value) -> Workspace {
    output["path"] = json!("pages/");
    Workspace::new(seed, json!({ "plugin": [{ "path": "builtin:markdown" }], "output": [output] }))
}

/// Returns the paths of the files in `pages/`, without the folder of their host.
fn files(workspace: &Workspace) -> Vec<String> {
    let listing = workspace.shell("cd pages/*/ && find . -type f | cut -c 3- | LC_ALL=C sort");
    listing.lines().map(str::to_owned).collect()
}

#[test]
fn a_folder_holds_the_current_run_and_the_users_files() {
    let site = EditedSite::new();
    let paths = ["/old/gone", "/annotated", "/edited", "/kept"];
    site.page("/", "home", &paths);
    for path in paths {
        site.page(path, "first", &["/"]);
    }
    let workspace = markdown_job(&site.url("/"), json!({}));
    workspace.run();
    let folder = format!("pages/{}_{}", site.site.host, site.site.port);
    assert!(workspace.read(&format!("{folder}/kept.md")).starts_with("---\ntitle: \"first\"\n"));

    for name in ["annotated.md", "edited.md", "notes.md"] {
        workspace.write(&format!("{folder}/{name}"), "mine");
    }
    site.page("/", "home", &["/edited", "/kept"]);
    site.page("/kept", "second", &["/"]);
    workspace.run();

    let expected = ["annotated.md", "edited.md", "edited.md.kept", "index.md", "kept.md", "notes.md"];
    assert_eq!(files(&workspace), expected);
    assert!(!workspace.path(&format!("{folder}/old")).exists());
    assert_contains_all(&workspace.read(&format!("{folder}/kept.md")), &["second"]);

    // A run that fetches nothing removes nothing.
    site.site.set_down(true);
    workspace.run_command("run job.toml --set retry.max_retries=0", 1);
    assert_eq!(files(&workspace), expected);
}

#[test]
fn a_folder_is_right_after_kills() {
    let site = Site::new(|request| {
        let mut reply = numbered_tree(request, 2000);
        reply.body.extend(b"<p>Some text.");
        reply
    });
    let workspace = markdown_job(&site.url("/"), json!({}));
    let mut rng = fastrand::Rng::with_seed(5);

    for _ in 0..2 {
        for _ in 0..3 {
            let kill_at = site.request_count() + rng.usize(200..500);
            let _killed_when_dropped = workspace.start();
            wait_until("some pages are requested", || site.request_count() >= kill_at);
        }
        workspace.run();
        assert_eq!(workspace.shell("find pages -type f").lines().count(), 2000);
    }
}

#[test]
fn each_record_of_a_page_has_its_own_file() {
    let site = Site::from_pages(&[("/", &[])]);
    let workspace =
        Workspace::new(&site.url("/"), json!({ "plugin": [{ "path": "parts.js" }], "output": [{ "path": "pages/" }] }));
    workspace.write(
        "parts.js",
        "function extract(page, out) { for (const markdown of ['a', 'b', null, 'c']) out.emit('part', { markdown }); }",
    );

    workspace.run();

    assert_eq!(workspace.shell("tail -qn 1 pages/*/*.md | sort"), "a\nb\nc\n");
}

#[test]
fn a_folder_of_changes_holds_only_the_last_runs() {
    let site = EditedSite::new();
    site.page("/", "home", &["/1", "/2"]);
    site.page("/1", "one", &["/"]);
    let workspace = markdown_job(&site.url("/"), json!({ "only": "changed" }));
    workspace.run();
    assert_eq!(files(&workspace), ["1.md", "index.md"]);

    site.page("/2", "two", &["/"]);
    workspace.run();

    assert_eq!(files(&workspace), ["2.md"]);
}

#[test]
fn an_output_of_changes_gets_what_it_has_not_had() {
    let shop = Shop::new();
    let outputs = json!([
        { "path": "always.jsonl", "only": "changed" },
        { "path": "passed.jsonl", "only": "changed", "publish": "passed" },
        { "path": "changes.csv", "only": "changed" },
    ]);
    let workspace =
        shop.workspace(json!({ "key": "sku" }), json!({ "output": outputs, "check": [{ "min_records": 3 }] }));
    let skus = |file: &str| -> Vec<String> {
        let mut skus: Vec<_> =
            json_lines(&workspace.read(file)).iter().map(|it| it["sku"].as_str().unwrap().into()).collect();
        skus.sort();
        skus
    };

    shop.stock(&[("a", 1.0), ("b", 0.1 + 0.2), ("c", 3.0)]);
    workspace.run();
    assert_eq!([skus("always.jsonl"), skus("passed.jsonl")], [["a", "b", "c"]; 2]);

    // This run fails its check, and so is held back from one output.
    shop.stock(&[("a", 1.0), ("b", 0.1 + 0.7)]);
    workspace.run_command("run job.toml", 3);
    assert_eq!(skus("always.jsonl"), ["b"]);
    assert_eq!(skus("passed.jsonl"), ["a", "b", "c"]);

    shop.stock(&[("a", 1.0), ("b", 0.1 + 0.7), ("d", 4.0)]);
    workspace.run();
    assert_eq!(skus("always.jsonl"), ["d"]);
    assert_eq!(skus("passed.jsonl"), ["b", "d"]);
    assert_eq!(workspace.read("changes.csv").lines().count(), 2);

    workspace.run();
    assert_eq!(workspace.read("always.jsonl") + &workspace.read("passed.jsonl"), "");
    assert!(
        fs::read_dir(workspace.path("")).unwrap().all(|file| !file.unwrap().path().to_string_lossy().contains("kept"))
    );
}

#[test]
fn an_output_that_cannot_take_changes_or_be_a_folder_is_refused() {
    let outputs =
        json!([{ "path": "a.db", "only": "changed" }, { "path": "b.csv", "only": "new" }, { "path": "job.toml/" }]);
    let workspace = Workspace::new("http://shop.example/", json!({ "output": outputs }));

    let stderr = workspace.run_command("check job.toml", 2).stderr;

    assert_contains_all(&stderr, &["a database takes whole runs", "`only` cannot be `new`", "job.toml is a file"]);
}
