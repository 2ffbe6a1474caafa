//! The README, the docs, the examples and the schema say what the engine does.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::harness::{Trial, assert_has, repository, tools};

fn files_in(folder: &str, ending: &str) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(repository().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let wanted = paths.filter(|path| path.extension().is_some_and(|own| own == ending));
    wanted.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    [files_in("", "md"), files_in("docs", "md")].concat()
}

/// Each fenced block's language and text.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

#[test]
fn the_readmes_commands_work_and_print_what_it_shows() {
    let (trial, mut ran) = (Trial::empty(), 0);
    trial.shell(&format!("mkdir configs; cp '{}'/configs/*.toml configs", repository().display()));
    let readme = include_str!("../README.md")
        .replace("cargo run --release --", "engine")
        .replace("shop.example", "demo.localhost")
        .replace("shop-example", "demo-localhost");
    for (_, block) in blocks(&readme).filter(|(language, _)| ["sh", "console"].contains(language)) {
        let mut printed = String::new();
        for line in block.lines().map(|line| line.split(" #").next().unwrap().trim_start_matches("$ ").trim_end()) {
            if let Some(arguments) = line.strip_prefix("engine ") {
                let said = trial.engine(arguments, 0);
                (printed, ran) = (said.stdout + &said.stderr, ran + 1);
            } else if !line.starts_with("cargo ") && line.trim() != "…" {
                assert_has(&squeezed(&printed), &[&squeezed(line)]);
            }
        }
    }
    assert_eq!(ran, 5);
    // Of the 50 pages that a new config allows, a few are broken or repeated.
    assert!((45..50).contains(&trial.read("demo-localhost.jsonl").lines().count()));
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn every_config_in_the_examples_and_the_docs_is_valid_for_the_engine_and_the_schema() {
    let (Some(tools), trial) = (tools("chromium check-jsonschema"), Trial::empty()) else { return };
    let mut configs: Vec<String> = files_in("configs", "toml").into_iter().map(|(_, text)| text).collect();
    for (path, page) in pages() {
        configs.extend(blocks(&page).filter(|block| block.0 == "toml").map(|block| block.1.to_owned()));
        let script = blocks(&page).find(|block| block.0 == "js" && path.ends_with("plugins.md"));
        script.into_iter().for_each(|(_, script)| trial.write("cards.js", script));
    }
    for (number, config) in configs.iter().enumerate() {
        trial.write(&format!("{number}.toml"), config);
        let command = format!("check {number}.toml --set crawl.seeds=demo.localhost");
        trial.start_after(&format!("{tools} SHOP_TOKEN=x"), &command).expect(0);
    }
    trial.write("schema.json", trial.engine("schema", 0).stdout);
    trial.write("wrong", "rate.per_host = 'fast'");
    let validate = "check-jsonschema --schemafile schema.json --default-filetype toml";
    assert_has(&trial.shell(&format!("{tools}; {validate} *.toml; ! {validate} wrong")), &["rate.per_host"]);
}

/// Each table that the schema closes to other keys, as a path for `--set`, and its keys.
fn tables(schema: &Value, path: &str, found: &mut Vec<(String, BTreeSet<String>)>) {
    if let Some(keys) = schema["properties"].as_object() {
        found.push((path.to_owned(), keys.keys().cloned().collect()));
        keys.iter().for_each(|(key, inner)| tables(inner, &format!("{path}{key}."), found));
    }
    for (keyword, step) in [("items", "0"), ("additionalProperties", "localhost")] {
        schema.get(keyword).into_iter().for_each(|inner| tables(inner, &format!("{path}{step}."), found));
    }
}

#[test]
fn the_schema_and_the_docs_have_exactly_the_keys_that_the_engine_reads() {
    let (trial, mut found) = (Trial::empty(), Vec::new());
    tables(&serde_json::from_str(&trial.engine("schema", 0).stdout).unwrap(), "", &mut found);
    assert_eq!(found.len(), 18);
    let docs: String = pages().into_iter().map(|(_, page)| page).collect();
    for (path, keys) in found {
        let config = path.strip_suffix(".0.").map_or(path.clone(), |list| format!("[[{list}]]\n"));
        trial.write("job.toml", format!("{config}zzzz = 1"));
        let said = trial.engine("check job.toml", 2).stderr;
        let listed = said.split_once("the keys here are ").unwrap().1.lines().next().unwrap();
        assert_eq!(listed.split(", ").map(str::to_owned).collect::<BTreeSet<_>>(), keys, "{path}");
        for key in keys {
            assert!([format!("`{key}`"), format!("[{key}")].iter().any(|name| docs.contains(name)), "{path}{key}");
        }
    }
}

#[test]
fn every_link_in_the_docs_leads_somewhere() {
    let anchor = |heading: &str| {
        heading.trim().to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for (path, page) in pages() {
        for link in page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line.trim_start_matches('#')) == fragment)
            };
            let is_good = link.contains("://") || (target.exists() && (fragment.is_empty() || has_heading()));
            assert!(is_good, "{link} in {}", path.display());
        }
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let trial = Trial::empty();
    trial.write("completions", trial.engine("completions bash", 0).stdout);
    let complete = "COMP_WORDS=(engine run --ret); COMP_CWORD=2; _engine engine --ret run; echo $COMPREPLY";
    assert_eq!(trial.shell(&format!("bash -c '. ./completions; {complete}'")), "--retry-failed\n");
}
