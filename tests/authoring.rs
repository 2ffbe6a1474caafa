//! Tests the commands for plugin authors that need no toolchain: `engine try`, fixtures and `engine plugin new`.

use serde_json::json;

use crate::harness::{Reply, Site, Workspace, assert_contains_all, json_lines, wait_until};

/// Returns a script that emits the text of the element that `css` selects, and follows the link `next`.
fn script_extracting(css: &str) -> String {
    format!("function extract(page, out) {{ out.emit('page', {{ text: page.textOf('{css}') }}); out.follow('next') }}")
}

/// Starts a site with one Latin-1 page that sets a cookie, a redirect to that page, and a disallowed path.
fn shop() -> Site {
    Site::new(|request| match request.path.as_str() {
        "/robots.txt" => Reply::new(200, "text/plain", "User-agent: *\nDisallow: /private"),
        "/old" => Reply::redirect("/p/1"),
        "/p/1" => Reply::new(200, "text/html; charset=latin1", &b"<title>caf\xe9</title><h1 id=top>Tea</h1>"[..])
            .header("Set-Cookie", "login=hunter2"),
        _ => Reply::status(404),
    })
}

#[test]
fn try_reads_one_page_by_the_crawls_rules_and_keeps_no_state() {
    let site = shop();
    let workspace = Workspace::new("", json!({}));
    workspace.write("s.js", script_extracting("h1"));

    let with_script = workspace.run_command(&format!("try s.js {}", site.url("/old")), 0);
    let record = &json_lines(&with_script.stdout)[0];
    assert_eq!(record["text"], "Tea");
    assert_eq!(record["_url"], site.url("/p/1"));
    assert_contains_all(&with_script.stderr, &["would request", &site.url("/p/next"), "1 record and 1 request"]);

    let with_config = workspace.run_command(&format!("try job.toml {}", site.url("/p/1")), 0);
    assert_eq!(json_lines(&with_config.stdout)[0]["title"], "café");

    let with_selector = workspace.run_command(&format!("try --css h1 {}", site.url("/p/1")), 0);
    let matches = json_lines(&with_selector.stdout);
    assert_eq!(matches, [json!({ "text": "Tea", "tag": "h1", "attributes": { "id": "top" } })]);

    let disallowed = workspace.run_command(&format!("try s.js {}", site.url("/private")), 1);
    assert_contains_all(&disallowed.stderr, &["robots.txt"]);

    let missing_page = workspace.run_command(&format!("try s.js {}", site.url("/gone")), 1);
    assert_contains_all(&missing_page.stderr, &["404", "`statuses`"]);

    let missing_file = workspace.run_command("try s.js saved.html", 2);
    assert_contains_all(&missing_file.stderr, &["there is no file saved.html"]);

    // No link was followed, and no state or output was written.
    assert_eq!(site.fetched(), ["/gone", "/old", "/p/1", "/p/1", "/p/1"]);
    assert_eq!(workspace.shell("ls -A"), "job.toml\ns.js\n");
}

#[test]
fn try_with_watch_reads_the_page_again_after_each_edit_and_fetches_it_once() {
    let site = shop();
    let workspace = Workspace::empty();
    workspace.write("s.js", script_extracting("h1"));
    let mut process = workspace.start_with_setup("", &format!("try s.js {} --watch", site.url("/p/1")));
    process.wait_for_stderr("Waiting for a change", 1);

    workspace.write("s.js", "function (");
    process.wait_for_stderr("SyntaxError", 1);

    workspace.write("s.js", script_extracting("title"));
    wait_until("the new version has run", || process.stdout().contains("café"));

    assert_eq!(site.fetched(), ["/p/1"]);
}

#[test]
fn try_with_watch_and_no_page_calls_start_again_after_each_edit() {
    let script = |path: &str| format!("export function start(out) {{ out.follow('http://a.example/{path}'); }}");
    let workspace = Workspace::empty();
    workspace.write("s.js", script("first"));
    let mut process = workspace.start_with_setup("", "try s.js --watch");
    process.wait_for_stderr("Waiting for a change", 1);

    workspace.write("s.js", script("the-second"));

    process.wait_for_stderr("a.example/the-second", 1);
    assert_contains_all(&workspace.run_command("try s.js --save", 2).stderr, &["none to save"]);
}

#[test]
fn a_saved_page_is_a_fixture_whose_differences_are_shown_and_can_be_accepted() {
    const EXPECTED_FILE: &str = "fixtures/s/p-1.expected.json";
    let site = shop();
    let workspace = Workspace::empty();
    workspace.write("s.js", script_extracting("title"));
    assert_contains_all(&workspace.run_command("plugin test s.js", 2).stderr, &["no fixture", "--save"]);

    // The page is saved without its cookie, and passes at once.
    workspace.run_command(&format!("try s.js {} --save", site.url("/p/1")), 0);
    assert!(!workspace.read(EXPECTED_FILE).contains("hunter2"));
    assert_contains_all(&workspace.run_command("plugin test s.js", 0).stdout, &["ok      fixtures/s/p-1.html"]);

    // A different record and a different request both fail, until `--update` accepts them.
    workspace.write("s.js", script_extracting("h1").replace("next", "more"));
    let report = workspace.run_command("plugin test s.js", 1);
    assert_contains_all(&report.stdout, &["DIFFERS", "~ page.text: \"café\" -> \"Tea\"", "~ (request).url:"]);
    assert_contains_all(&report.stderr, &["0 of 1 fixture passed", "--update"]);
    workspace.run_command("plugin test s.js --update", 0);
    workspace.run_command("plugin test s.js", 0);

    // `--update` does not accept a plugin's failure.
    let expected = workspace.read(EXPECTED_FILE);
    workspace.write("s.js", "function extract() { throw 'broken' }");
    assert_contains_all(&workspace.run_command("plugin test s.js --update", 1).stdout, &["FAILED", "broken"]);
    assert_eq!(workspace.read(EXPECTED_FILE), expected);

    // A misspelt key in the fixture is reported with its line.
    workspace.write(EXPECTED_FILE, "{\n\"recods\": []}");
    assert_contains_all(
        &workspace.run_command("plugin test s.js", 1).stderr,
        &["p-1.expected.json", "`recods`", "line 2"],
    );

    assert_eq!(site.fetched().len(), 1);
}

#[test]
fn a_missing_toolchain_is_named_with_the_command_that_installs_it() {
    let workspace = Workspace::empty();
    for (language, install_command) in [
        ("rust", "https://sh.rustup.rs"),
        ("python", "pip install componentize-py==0.25.1"),
        ("js", "--save-dev componentize-qjs@0.5.0"),
        ("c", "apt-get install clang lld wasi-libc"),
    ] {
        workspace.run_command(&format!("plugin new {language} --lang {language}"), 0);

        let build = workspace
            .start_with_setup("export PATH=/nowhere; unset WASI_SDK_PATH", &format!("plugin build {language}"));

        assert_contains_all(&build.expect(1).stderr, &[install_command]);
    }

    // The folder `c` already holds the C scaffold.
    assert_contains_all(&workspace.run_command("plugin new c --lang js", 2).stderr, &["not an empty folder"]);
}
