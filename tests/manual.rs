//! Checks that the README, the docs, the example configs and the schema describe what the engine really does.
//! Commands and configs are read from the pages themselves, so a page cannot drift away from its test.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Reply, Site, Workspace, assert_contains_all, repository, tools};

/// The mark that stands for output that a page leaves out.
const ELLIPSIS: &str = "…";

/// The webhook in the tutorial's config. The test puts a server of its own in its place.
const TUTORIAL_WEBHOOK: &str = "http://127.0.0.1:8000/";

/// A text file in the repository.
struct Document {
    path: PathBuf,
    text: String,
}

/// A fenced code block in a Markdown page.
struct CodeBlock<'a> {
    language: &'a str,
    text: &'a str,
}

/// A command in a `console` block, and the output that the page shows for it.
struct ShownCommand<'a> {
    command: &'a str,
    output: Vec<&'a str>,
}

/// What a command really printed, with stdout before stderr, and how it exited.
#[derive(Default)]
struct CommandResult {
    printed: String,
    exit_code: i32,
}

/// A config table that has a fixed set of keys, as the schema describes it.
struct SchemaTable {
    /// The table's path as `--set` writes it, with a dot at the end. It is empty for the top level.
    path: String,
    keys: BTreeSet<String>,
}

/// Reads every file in a folder of the repository that has this extension.
fn read_documents(folder: &str, extension: &str) -> Vec<Document> {
    let mut documents = Vec::new();
    for entry in fs::read_dir(repository().join(folder)).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|found| found == extension) {
            let text = fs::read_to_string(&path).unwrap();
            documents.push(Document { path, text });
        }
    }
    documents
}

/// Reads the README and every page of the manual.
fn manual_pages() -> Vec<Document> {
    let mut pages = read_documents("", "md");
    pages.extend(read_documents("docs", "md"));
    pages
}

/// Returns a page's fenced code blocks, in order.
fn code_blocks(page: &str) -> Vec<CodeBlock<'_>> {
    let mut blocks = Vec::new();
    // Splitting at the fences gives prose and code in turn.
    for block in page.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        blocks.push(CodeBlock { language, text });
    }
    blocks
}

/// Replaces each run of white space with one space, so that the widths of columns do not matter.
fn collapse_whitespace(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Removes the prompt and any trailing comment from a line of a shell block.
fn strip_prompt_and_comment(line: &str) -> &str {
    let without_comment = line.split(" #").next().unwrap();
    without_comment.trim_start_matches("$ ").trim_end()
}

#[test]
fn the_readmes_commands_work_and_print_what_it_shows() {
    let workspace = Workspace::empty();
    workspace.shell(&format!("mkdir configs; cp '{}'/configs/*.toml configs", repository().display()));
    let readme = include_str!("../README.md")
        .replace("cargo run --release --", "engine")
        .replace("shop.example", "demo.localhost")
        .replace("shop-example", "demo-localhost");

    let mut commands_run = 0;
    for block in code_blocks(&readme) {
        if !matches!(block.language, "sh" | "console") {
            continue;
        }
        let mut printed = String::new();
        for line in block.text.lines().map(strip_prompt_and_comment) {
            if let Some(arguments) = line.strip_prefix("engine ") {
                let finished = workspace.run_command(arguments, 0);
                printed = finished.stdout + &finished.stderr;
                commands_run += 1;
            } else if !line.starts_with("cargo ") && line != "tests/run.sh" && line.trim() != ELLIPSIS {
                assert_contains_all(&collapse_whitespace(&printed), &[&collapse_whitespace(line)]);
            }
        }
    }
    assert_eq!(commands_run, 5);

    // Of the 50 pages that a new config allows, a few are broken or repeated.
    let record_count = workspace.read("demo-localhost.jsonl").lines().count();
    assert!((45..50).contains(&record_count));
}

/// Splits a `console` block into its commands, which are the lines that start with a prompt.
fn shown_commands(block: &str) -> Vec<ShownCommand<'_>> {
    let mut commands = Vec::new();
    for line in block.lines() {
        match line.strip_prefix("$ ") {
            Some(command) => commands.push(ShownCommand { command, output: Vec::new() }),
            None => commands.last_mut().expect("a console block starts with a command").output.push(line),
        }
    }
    commands
}

/// Hides the timestamps and durations in a line, because they differ between two correct runs.
fn mask_times(line: &str) -> String {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        let timestamp = r"\d{4}-\d\d-\d\dT[\d:.]+Z?";
        let duration = r"\b[\d.]+(ms|s|m|h)( \d+[sm])?\b";
        Regex::new(&format!("{timestamp}|{duration}")).unwrap()
    });
    TIME.replace_all(&collapse_whitespace(line), "*").into_owned()
}

/// Asserts that the real output has each line that a page shows. A line that ends in an ellipsis is only a beginning.
#[track_caller]
fn assert_prints(printed: &str, shown_lines: &[&str]) {
    let printed_lines: Vec<String> = printed.lines().map(mask_times).collect();
    for line in shown_lines {
        let shown = mask_times(line);
        let is_printed = match shown.strip_suffix(ELLIPSIS) {
            Some(beginning) => printed_lines.iter().any(|printed_line| printed_line.starts_with(beginning)),
            None => printed_lines.contains(&shown),
        };
        assert!(is_printed, "no line {line:?} in:\n{printed}");
    }
}

/// Runs one of the tutorial's commands. A command that keeps running is stopped with Ctrl-C after its first run.
fn run_tutorial_command(workspace: &Workspace, command: &str) -> CommandResult {
    let Some(arguments) = command.strip_prefix("engine ") else {
        return CommandResult { printed: workspace.shell(command), exit_code: 0 };
    };

    // The shell splits the arguments, since some are quoted.
    let mut process = workspace.start_with_setup(&format!("set -- {arguments}"), "");
    if arguments.contains("--every") {
        process.wait_for_stderr("The next run starts in", 1);
        process.signal(Signal::INT);
        let stopped = process.expect(130);
        // The test sent the signal itself, so the stop counts as a success.
        return CommandResult { printed: stopped.stdout + &stopped.stderr, exit_code: 0 };
    }

    let finished = process.wait();
    CommandResult { printed: finished.stdout + &finished.stderr, exit_code: finished.code.unwrap() }
}

/// Runs the commands of a `console` block, and checks their output. Returns how many commands there were.
///
/// A command must succeed unless the page goes on to show its exit status with `echo $?`.
fn check_console_block(workspace: &Workspace, block: &str) -> usize {
    let commands = shown_commands(block);
    let mut previous = CommandResult::default();
    for shown in &commands {
        if shown.command == "echo $?" {
            assert_eq!(shown.output, [previous.exit_code.to_string()], "{}", previous.printed);
            previous = CommandResult::default();
            continue;
        }
        assert_eq!(previous.exit_code, 0, "{}", previous.printed);
        previous = run_tutorial_command(workspace, shown.command);
        assert_prints(&previous.printed, &shown.output);
    }
    assert_eq!(previous.exit_code, 0, "{}", previous.printed);
    commands.len()
}

/// Returns the bodies of the messages that a webhook has received, in order.
fn received_alerts(webhook: &Site) -> Vec<Value> {
    webhook.requests().iter().map(|request| serde_json::from_str(&request.body).unwrap()).collect()
}

#[test]
fn the_tutorial_leads_to_a_price_alert_and_prints_what_it_shows() {
    let workspace = Workspace::empty();
    let webhook = Site::new(|_| Reply::status(204));
    let mut config = String::new();
    let mut commands_run = 0;
    let mut alerts_shown = 0;

    for block in code_blocks(include_str!("../docs/tutorial.md")) {
        match block.language {
            // The first block starts the config, and the reader adds each later one to its end.
            "toml" => {
                config += &block.text.replace(TUTORIAL_WEBHOOK, &webhook.url("/"));
                workspace.write("shop.toml", &config);
            }
            "console" => commands_run += check_console_block(&workspace, block.text),
            // A `text` block shows what the receiver prints, which is the text of the latest alert.
            "text" => {
                let alert = received_alerts(&webhook).pop().expect("an alert has arrived");
                let shown_lines: Vec<&str> = block.text.lines().collect();
                assert_prints(alert["text"].as_str().unwrap(), &shown_lines);
                alerts_shown += 1;
            }
            // The other blocks install the engine and start the receiver, which `webhook` stands in for.
            _ => {}
        }
    }
    assert_eq!(commands_run, 15);
    assert_eq!(alerts_shown, 1);

    // One alert about prices comes from the run that follows the new webhook, and one from the run under `--every`.
    let mut alerts = received_alerts(&webhook);
    assert_eq!(alerts.remove(0)["events"][0]["event"], "recovered");
    assert_eq!(alerts.len(), 2);
    for alert in &alerts {
        let events = alert["events"].as_array().unwrap();
        assert_eq!(events.len(), 20);
        for event in events {
            let old_price = event["before"]["price"].as_f64().unwrap();
            let new_price = event["after"]["price"].as_f64().unwrap();
            assert!(new_price <= old_price * 0.9, "{event}");
        }
    }
}

#[test]
fn every_config_in_the_examples_and_the_docs_is_valid_for_the_engine_and_the_schema() {
    let Some(tool_setup) = tools("chromium check-jsonschema") else { return };
    let workspace = Workspace::empty();

    let mut configs: Vec<String> = read_documents("configs", "toml").into_iter().map(|config| config.text).collect();
    for page in manual_pages() {
        let blocks = code_blocks(&page.text);
        for block in &blocks {
            if block.language == "toml" {
                configs.push(block.text.to_owned());
            }
        }
        // A config on the page about plugins names the first script on that page.
        if page.path.ends_with("plugins.md")
            && let Some(script) = blocks.iter().find(|block| block.language == "js")
        {
            workspace.write("cards.js", script.text);
        }
    }

    workspace.write("form.js", include_str!("../configs/form.js"));
    workspace.write("parts.csv", include_str!("../configs/parts.csv"));
    workspace.write("tidy.js", code_blocks(include_str!("../docs/hooks.md"))[0].text);
    workspace.write("skus.csv", code_blocks(include_str!("../docs/inputs.md"))[0].text);
    let input_blocks = code_blocks(include_str!("../docs/inputs.md"));
    workspace.write("search.js", input_blocks.iter().find(|block| block.language == "js").unwrap().text);
    // Some configs extend this one.
    workspace.write("common.toml", include_str!("../configs/served/common.toml"));
    configs.extend(read_documents("configs/served", "toml").into_iter().map(|config| config.text));
    for (number, config) in configs.iter().enumerate() {
        workspace.write(&format!("{number}.toml"), config);
        let command = format!("check {number}.toml --set crawl.seeds=demo.localhost");
        workspace.start_with_setup(&format!("{tool_setup} SHOP_TOKEN=x AWS_ACCESS_KEY_ID=x"), &command).expect(0);
    }

    // The validator must accept every config, and reject one that is wrong.
    workspace.write("schema.json", workspace.run_command("schema", 0).stdout);
    workspace.write("wrong", "rate.per_host = 'fast'");
    let validate = "check-jsonschema --schemafile schema.json --default-filetype toml";
    let printed = workspace.shell(&format!("{tool_setup}; {validate} *.toml; ! {validate} wrong"));
    assert_contains_all(&printed, &["rate.per_host"]);
}

/// Adds to `tables` every table at or below `schema` that has a fixed set of keys.
fn collect_tables(schema: &Value, path: &str, tables: &mut Vec<SchemaTable>) {
    if let Some(properties) = schema["properties"].as_object() {
        tables.push(SchemaTable { path: path.to_owned(), keys: properties.keys().cloned().collect() });
        for (key, property) in properties {
            collect_tables(property, &format!("{path}{key}."), tables);
        }
    }
    // The first item stands for any item of a list, and `localhost` for any name that the user chooses.
    if let Some(item) = schema.get("items") {
        collect_tables(item, &format!("{path}0."), tables);
    }
    if let Some(entry) = schema.get("additionalProperties") {
        collect_tables(entry, &format!("{path}localhost."), tables);
    }
}

/// Returns the keys that the engine reads in a table. It lists them in its error message for an unknown key.
fn keys_read_by_engine(workspace: &Workspace, table_path: &str) -> BTreeSet<String> {
    let prefix = match table_path.strip_suffix(".0.") {
        Some(list_name) => format!("[[{list_name}]]\n"),
        None => table_path.to_owned(),
    };
    workspace.write("job.toml", format!("{prefix}zzzz = 1"));

    let stderr = workspace.run_command("check job.toml", 2).stderr;
    let (_, after_phrase) = stderr.split_once("the keys here are ").unwrap();
    let key_list = after_phrase.lines().next().unwrap();
    key_list.split(", ").map(str::to_owned).collect()
}

#[test]
fn the_schema_and_the_docs_have_exactly_the_keys_that_the_engine_reads() {
    let workspace = Workspace::empty();
    let schema: Value = serde_json::from_str(&workspace.run_command("schema", 0).stdout).unwrap();
    let mut tables = Vec::new();
    collect_tables(&schema, "", &mut tables);
    assert_eq!(tables.len(), 21);

    let manual: String = manual_pages().into_iter().map(|page| page.text).collect();
    for SchemaTable { path, keys } in tables {
        assert_eq!(keys_read_by_engine(&workspace, &path), keys, "{path}");
        for key in keys {
            let is_documented = manual.contains(&format!("`{key}`")) || manual.contains(&format!("[{key}"));
            assert!(is_documented, "{path}{key}");
        }
    }
}

/// Returns the anchor that GitHub gives a heading.
fn heading_anchor(heading: &str) -> String {
    let hyphenated = heading.trim().to_lowercase().replace(' ', "-");
    hyphenated.replace(|character: char| !character.is_alphanumeric() && character != '-', "")
}

/// Returns whether the page at `path` has a heading with this anchor.
fn has_anchor(path: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(path).unwrap();
    text.lines().any(|line| line.starts_with('#') && heading_anchor(line.trim_start_matches('#')) == anchor)
}

/// Returns whether a link on the page at `page_path` has a target. Links to other sites are not followed.
fn link_resolves(page_path: &Path, link: &str) -> bool {
    if link.contains("://") {
        return true;
    }
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page_path.to_owned() } else { page_path.with_file_name(file) };
    target.exists() && (anchor.is_empty() || has_anchor(&target, anchor))
}

#[test]
fn every_link_in_the_docs_leads_somewhere() {
    for page in manual_pages() {
        for after_label in page.text.split("](").skip(1) {
            let link = after_label.split(')').next().unwrap();
            assert!(link_resolves(&page.path, link), "{link} in {}", page.path.display());
        }
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let workspace = Workspace::empty();
    workspace.write("completions", workspace.run_command("completions bash", 0).stdout);

    let complete = "COMP_WORDS=(engine run --ret); COMP_CWORD=2; _engine engine --ret run; echo $COMPREPLY";
    let completed = workspace.shell(&format!("bash -c '. ./completions; {complete}'"));
    assert_eq!(completed, "--retry-failed\n");
}

#[test]
fn the_scripts_on_the_page_about_hooks_work() {
    let blocks = code_blocks(include_str!("../docs/hooks.md"));
    let text_in = |language| blocks.iter().find(|block| block.language == language).unwrap().text;
    let workspace = Workspace::empty();
    workspace.write("tidy.js", text_in("js"));
    workspace.write("tidy.toml", text_in("toml"));
    let finished = workspace.run_command(text_in("sh").trim().strip_prefix("engine ").unwrap(), 0);
    assert_contains_all(&finished.stdout, &["CLASSIC KETTLE"]);

    for block in blocks.iter().filter(|block| block.language == "js") {
        workspace.write("hook.js", block.text);
        workspace.run_command("try hook.js demo.localhost/c/kitchen --set config.secret=s", 0);
    }
}
