//! Loads rule sets: the built-in one, and those in the user's folders, files and URLs.
//!
//! A later definition of a technology replaces an earlier one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use scrape_core::config::RuleSource;
use scrape_core::text::counted;
use scrape_core::user_file::read_text;
use serde_json::{Map, Value};
use url::Url;

use super::rules::{self, Compilation, Definition, Rules, one_or_many};
use crate::net::fetch::HttpFetcher;
use crate::survey::disk_cache;
use crate::survey::download::{DownloadError, download_json};

const BUILTIN_RULES: &str = include_str!("../../../assets/technologies.json");

/// How many levels of subfolders are searched for rule files.
const MAX_FOLDER_DEPTH: usize = 3;

/// One file of a rule set.
pub struct RuleFile {
    /// The file's path, on disk or in its URL.
    name: String,
    text: String,
}

/// Compiles the built-in rules together with those of `sources`. It calls `download` for each source that is a URL.
pub fn load_rules(sources: &[RuleSource], download: impl Fn(&Url) -> Result<Vec<RuleFile>>) -> Result<Rules> {
    let mut definitions = builtin_definitions()?;
    for source in sources {
        definitions.extend(load_source(source, &download)?);
    }

    let Compilation { rules, problems } = rules::compile(&definitions)?;
    if let Some(first) = problems.first() {
        tracing::warn!("{} of the rules cannot be used, such as {first}", counted(problems.len() as u64, "pattern"));
    }
    Ok(rules)
}

fn builtin_definitions() -> Result<BTreeMap<String, Definition>> {
    parse_definitions(&[RuleFile { name: "technologies.json".to_owned(), text: BUILTIN_RULES.to_owned() }])
}

/// Returns the technologies that one source defines. It fails if there are none.
fn load_source(
    source: &RuleSource,
    download: impl Fn(&Url) -> Result<Vec<RuleFile>>,
) -> Result<BTreeMap<String, Definition>> {
    match source {
        RuleSource::Path(path) => {
            let files = read_files(path, 0)?;
            parse_nonempty(&files, &path.display().to_string())
        }
        RuleSource::Url(url) => {
            let files = download(url)?;
            match files.first() {
                Some(first) => parse_nonempty(&files, &first.name),
                // The download was skipped, as it is when a config is only being checked.
                None => Ok(BTreeMap::new()),
            }
        }
    }
}

fn parse_nonempty(files: &[RuleFile], source_name: &str) -> Result<BTreeMap<String, Definition>> {
    let definitions = parse_definitions(files)?;
    if definitions.is_empty() {
        bail!("{source_name} holds no technology; each needs `cats`");
    }
    Ok(definitions)
}

/// Reads the file at `path`, or the rule files in the folder there. `depth` is how far it is below the user's path.
fn read_files(path: &Path, depth: usize) -> Result<Vec<RuleFile>> {
    let context = || format!("cannot read {}", path.display());
    if !path.is_dir() {
        let bytes = fs::read(path).with_context(context)?;
        return Ok(vec![RuleFile { name: path.display().to_string(), text: read_text(&bytes) }]);
    }

    let mut files = Vec::new();
    for child in sorted_children(path).with_context(context)? {
        if may_hold_rules(&child, depth) {
            files.extend(read_files(&child, depth + 1)?);
        }
    }
    Ok(files)
}

fn sorted_children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        paths.push(entry?.path());
    }
    paths.sort();
    Ok(paths)
}

/// Returns whether an entry of a folder at `depth` is a JSON file, or a subfolder that should be searched.
fn may_hold_rules(path: &Path, depth: usize) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    if name.starts_with('.') || name == "node_modules" {
        return false;
    }
    if path.is_dir() { depth < MAX_FOLDER_DEPTH } else { name.ends_with(".json") }
}

/// Returns the files of the rule set at `url`, from the disk cache if it has a recent copy.
///
/// If the download fails, a cached copy of any age is used.
pub async fn download_rules(fetcher: &HttpFetcher, url: &Url, timeout: Duration) -> Result<Vec<RuleFile>> {
    let cache_key = format!("rules {url}");
    if let Some(files) = read_cache(&cache_key, disk_cache::MAX_AGE) {
        return Ok(files);
    }

    let problem = match download_files(fetcher, url, timeout).await {
        Ok(files) => {
            write_cache(&cache_key, &files);
            return Ok(files);
        }
        Err(problem) => problem,
    };

    // Messages leave out the URL's credentials and query, which may be secret.
    let public_url = format!("{}{}", url.origin().ascii_serialization(), url.path());
    let Some(stale_files) = read_cache(&cache_key, Duration::MAX) else {
        bail!("cannot download the rules at {public_url}: {problem}");
    };
    tracing::warn!("cannot download the rules at {public_url}, so an earlier copy is used: {problem}");
    Ok(stale_files)
}

/// Downloads the files of the rule set at `url`. Some of them may be missing, but not all.
async fn download_files(fetcher: &HttpFetcher, url: &Url, timeout: Duration) -> Result<Vec<RuleFile>, DownloadError> {
    let mut files = Vec::new();
    for file_url in file_urls(url) {
        let name = file_url.path().to_owned();
        let text = match download_json(fetcher, file_url, timeout).await {
            Ok(text) => text,
            Err(DownloadError::NotFound) => continue,
            Err(error) => return Err(error),
        };
        if serde_json::from_str::<Value>(&text).is_err() {
            return Err(DownloadError::Failed(format!("{name} is not JSON")));
        }
        files.push(RuleFile { name, text });
    }
    if files.is_empty() { Err(DownloadError::NotFound) } else { Ok(files) }
}

/// Returns the URLs of a rule set's files.
///
/// `url` is one `.json` file, or a folder with `categories.json` and a file in `technologies/` for each letter.
fn file_urls(url: &Url) -> Vec<Url> {
    if url.path().ends_with(".json") {
        return vec![url.clone()];
    }

    let folder = url.path().trim_end_matches('/');
    let url_in_folder = |name: &str| {
        let mut file_url = url.clone();
        file_url.set_path(&format!("{folder}/{name}"));
        file_url
    };

    let mut urls = vec![url_in_folder("technologies/_.json")];
    for letter in 'a'..='z' {
        urls.push(url_in_folder(&format!("technologies/{letter}.json")));
    }
    urls.push(url_in_folder("categories.json"));
    urls
}

/// Reads a rule set from the disk cache, which holds each file as a pair of its name and its text.
fn read_cache(key: &str, max_age: Duration) -> Option<Vec<RuleFile>> {
    let pairs: Vec<(String, String)> = disk_cache::get(key, max_age)?;
    Some(pairs.into_iter().map(|(name, text)| RuleFile { name, text }).collect())
}

fn write_cache(key: &str, files: &[RuleFile]) {
    let pairs: Vec<_> = files.iter().map(|file| (&file.name, &file.text)).collect();
    disk_cache::put(key, &pairs);
}

/// Returns the technologies that the files of one rule set define, by name.
///
/// Each set numbers its categories in its own way, so their ids are replaced by names here. Files that hold neither
/// technologies nor categories, such as `package.json`, add nothing.
fn parse_definitions(files: &[RuleFile]) -> Result<BTreeMap<String, Definition>> {
    let mut rules = Map::new();
    let mut categories = Map::new();
    for file in files {
        let mut document: Value =
            serde_json::from_str(&file.text).with_context(|| format!("{} is not valid JSON", file.name))?;
        if let Some(file_categories) = take_object(&mut document, "categories") {
            categories.extend(file_categories);
        }

        let entries = main_entries(document);
        if file.name.ends_with("categories.json") {
            categories.extend(entries);
        } else {
            rules.extend(entries.into_iter().filter(|(_, rule)| rule.get("cats").is_some()));
        }
    }

    let mut definitions = BTreeMap::new();
    for (name, rule) in rules {
        let definition = Definition {
            categories: category_names(&rule["cats"], &categories),
            required_categories: category_names(&rule["requiresCategory"], &categories),
            rule,
        };
        definitions.insert(name, definition);
    }
    Ok(definitions)
}

/// Returns the entries of a file, which are under `technologies`, under `apps`, or at its top level.
fn main_entries(mut document: Value) -> Map<String, Value> {
    for key in ["technologies", "apps"] {
        if let Some(entries) = take_object(&mut document, key) {
            return entries;
        }
    }
    serde_json::from_value(document).unwrap_or_default()
}

/// Takes the value of `key` out of `document`, and returns it if it is an object.
fn take_object(document: &mut Value, key: &str) -> Option<Map<String, Value>> {
    let value = document.get_mut(key)?.take();
    serde_json::from_value(value).ok()
}

fn category_names(ids: &Value, categories: &Map<String, Value>) -> Vec<String> {
    one_or_many(ids).map(|id| category_name(id, categories)).collect()
}

/// Returns the name of a category, or its id if the rule set does not name it.
fn category_name(id: &Value, categories: &Map<String, Value>) -> String {
    let id = match id {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let Some(entry) = categories.get(&id) else { return id };
    // An entry is an object with a name, or just the name.
    match entry["name"].as_str().or(entry.as_str()) {
        Some(name) => name.to_owned(),
        None => id,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_builtin_rules_all_compile_and_refer_only_to_each_other() {
        let definitions = builtin_definitions().unwrap();
        for (name, definition) in &definitions {
            assert!(definition.categories.iter().all(|category| category.parse::<u32>().is_err()), "{name}");
            for key in ["implies", "requires", "excludes"] {
                for other in one_or_many(&definition.rule[key]) {
                    assert!(definitions.contains_key(other.as_str().unwrap()), "{name}: {other}");
                }
            }
        }
        assert!(definitions.len() >= 150);
        assert_eq!(rules::compile(&definitions).unwrap().problems, Vec::<String>::new());
    }
}
