//! `engine try`, fixtures, and what `engine plugin` does without a toolchain.

use serde_json::json;

use crate::harness::{Reply, Site, Trial, assert_has, json_lines, wait_until};

fn reading(css: &str) -> String {
    format!("function extract(page, out) {{ out.emit('page', {{ text: page.textOf('{css}') }}); out.follow('next') }}")
}

fn shop() -> Site {
    Site::new(|hit| match hit.path.as_str() {
        "/robots.txt" => Reply::new(200, "text/plain", "User-agent: *\nDisallow: /private"),
        "/old" => Reply::redirect("/p/1"),
        "/p/1" => Reply::new(200, "text/html; charset=latin1", &b"<title>caf\xe9</title><h1 id=top>Tea</h1>"[..])
            .header("Set-Cookie", "login=hunter2"),
        _ => Reply::status(404),
    })
}

#[test]
fn try_reads_one_page_by_the_crawls_rules_and_keeps_no_state() {
    let (site, trial) = (shop(), Trial::new("", json!({})));
    trial.write("s.js", reading("h1"));
    let done = trial.engine(&format!("try s.js {}", site.url("/old")), 0);
    let record = &json_lines(&done.stdout)[0];
    assert_eq!([&record["text"], &record["_url"]], ["Tea", &site.url("/p/1")]);
    assert_has(&done.stderr, &["would request", &site.url("/p/next"), "1 record and 1 request"]);

    assert_eq!(json_lines(&trial.engine(&format!("try job.toml {}", site.url("/p/1")), 0).stdout)[0]["title"], "café");
    let matches = json_lines(&trial.engine(&format!("try --css h1 {}", site.url("/p/1")), 0).stdout);
    assert_eq!(matches, [json!({ "text": "Tea", "tag": "h1", "attributes": { "id": "top" } })]);

    assert_has(&trial.engine(&format!("try s.js {}", site.url("/private")), 1).stderr, &["robots.txt"]);
    assert_has(&trial.engine(&format!("try s.js {}", site.url("/gone")), 1).stderr, &["404", "`statuses`"]);
    assert_has(&trial.engine("try s.js saved.html", 2).stderr, &["there is no file saved.html"]);
    assert_eq!(site.fetched(), ["/gone", "/old", "/p/1", "/p/1", "/p/1"]);
    assert_eq!(trial.shell("ls -A"), "job.toml\ns.js\n");
}

#[test]
fn try_with_watch_reads_the_page_again_after_each_edit_and_fetches_it_once() {
    let (site, trial) = (shop(), Trial::empty());
    trial.write("s.js", reading("h1"));
    let mut process = trial.start_after("", &format!("try s.js {} --watch", site.url("/p/1")));
    process.wait_to_say("Waiting for a change", 1);
    trial.write("s.js", "function (");
    process.wait_to_say("SyntaxError", 1);
    trial.write("s.js", reading("title"));
    wait_until("the new version has run", || process.stdout().contains("café"));
    assert_eq!(site.fetched(), ["/p/1"]);
}

#[test]
fn a_saved_page_is_a_fixture_whose_differences_are_shown_and_can_be_accepted() {
    let (site, trial) = (shop(), Trial::empty());
    trial.write("s.js", reading("title"));
    assert_has(&trial.engine("plugin test s.js", 2).stderr, &["no fixture", "--save"]);
    trial.engine(&format!("try s.js {} --save", site.url("/p/1")), 0);
    assert!(!trial.read("fixtures/s/p-1.expected.json").contains("hunter2"));
    assert_has(&trial.engine("plugin test s.js", 0).stdout, &["ok      fixtures/s/p-1.html"]);

    trial.write("s.js", reading("h1").replace("next", "more"));
    let report = trial.engine("plugin test s.js", 1);
    assert_has(&report.stdout, &["DIFFERS", "~ page.text: \"café\" -> \"Tea\"", "~ (request).url:"]);
    assert_has(&report.stderr, &["0 of 1 fixture passed", "--update"]);
    trial.engine("plugin test s.js --update", 0);
    trial.engine("plugin test s.js", 0);

    let expected = trial.read("fixtures/s/p-1.expected.json");
    trial.write("s.js", "function extract() { throw 'broken' }");
    assert_has(&trial.engine("plugin test s.js --update", 1).stdout, &["FAILED", "broken"]);
    assert_eq!(trial.read("fixtures/s/p-1.expected.json"), expected);
    trial.write("fixtures/s/p-1.expected.json", "{\n\"recods\": []}");
    assert_has(&trial.engine("plugin test s.js", 1).stderr, &["p-1.expected.json", "`recods`", "line 2"]);
    assert_eq!(site.fetched().len(), 1);
}

#[test]
fn a_missing_toolchain_is_named_with_the_command_that_installs_it() {
    let trial = Trial::empty();
    for (language, command) in [
        ("rust", "https://sh.rustup.rs"),
        ("python", "pip install componentize-py==0.25.1"),
        ("js", "--save-dev componentize-qjs@0.5.0"),
        ("c", "apt-get install clang lld wasi-libc"),
    ] {
        trial.engine(&format!("plugin new {language} --lang {language}"), 0);
        let build = trial.start_after("export PATH=/nowhere; unset WASI_SDK_PATH", &format!("plugin build {language}"));
        assert_has(&build.expect(1).stderr, &[command]);
    }
    assert_has(&trial.engine("plugin new c --lang js", 2).stderr, &["not an empty folder"]);
}
