//! Tests of what a new user runs first: `engine --help`, `engine demo` and `engine doctor`.

use crate::harness::{Workspace, assert_contains_all, tools};

#[test]
fn the_help_groups_the_commands_as_the_manual_groups_its_pages() {
    let help = Workspace::empty().run_command("--help", 0).stdout;
    let is_heading = |line: &&str| line.ends_with(':') && *line != "Options:";
    let in_help: Vec<&str> = help.lines().filter(is_heading).map(|line| line.trim_end_matches(':')).collect();

    let in_manual: Vec<&str> =
        include_str!("../docs/README.md").lines().filter_map(|line| line.strip_prefix("## ")).collect();
    assert_eq!(in_manual, [in_help, vec!["Reference"]].concat());
    assert_contains_all(&help, &["Get started:\n  demo ", "--log-format"]);
}

#[test]
fn the_demo_needs_no_checkout_and_keeps_a_config_that_was_edited() {
    let workspace = Workspace::empty();

    let printed = workspace.run_command("demo", 0).stderr;
    assert_contains_all(&printed, &["engine changes engine-demo/prices.toml"]);
    assert_eq!(workspace.read("engine-demo/prices.jsonl").lines().count(), 240);

    let edited = workspace.read("engine-demo/prices.toml").replace("prices.jsonl", "mine.jsonl");
    workspace.write("engine-demo/prices.toml", &edited);
    workspace.run_command("demo", 0);
    assert_eq!(workspace.read("engine-demo/prices.toml"), edited);
    assert_contains_all(&workspace.run_command("changes engine-demo/prices.toml", 0).stderr, &["20 changed"]);
}

#[test]
fn the_doctor_says_how_to_get_each_missing_tool() {
    let printed = Workspace::empty().start_with_setup("export PATH=/nowhere", "doctor").expect(0).stdout;

    assert_contains_all(
        &printed,
        &["missing  Pages that need a browser", "apt-get install chromium", "sh.rustup.rs", "pip install", "wasi-libc"],
    );
}

#[test]
fn the_doctor_finds_each_tool_that_is_installed() {
    let Some(tool_setup) = tools("chromium rust-wasm componentize-py componentize-qjs go clang-wasi") else { return };

    let printed = Workspace::empty().start_with_setup(&tool_setup, "doctor").expect(0).stdout;

    assert_eq!(printed.lines().filter(|line| line.starts_with("found")).count(), 6, "{printed}");
}
