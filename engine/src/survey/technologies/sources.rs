//! Finding rule sets: the engine's own, and those in the user's folders, files and URLs. A later rule replaces an earlier.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Map, Value};
use url::Url;

use super::rules::{Definition, Rules};
use crate::net::fetch::HttpFetcher;
use crate::survey::cache;
use crate::survey::download::{self, Missing};
use scrape_core::config::RuleSource;
use scrape_core::text;
use scrape_core::user_file::read_text;

const OWN: &str = include_str!("../../../assets/technologies.json");
const MAX_FOLDER_DEPTH: usize = 3;

/// Each file's name and text.
type Files = Vec<(String, String)>;

fn read(path: &Path, depth: usize) -> Result<Files> {
    let context = || format!("cannot read {}", path.display());
    if !path.is_dir() {
        return Ok(vec![(path.display().to_string(), read_text(&fs::read(path).with_context(context)?))]);
    }
    let mut paths = fs::read_dir(path)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>())
        .with_context(context)?;
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        !name.starts_with('.')
            && name != "node_modules"
            && if path.is_dir() { depth < MAX_FOLDER_DEPTH } else { name.ends_with(".json") }
    });
    paths.sort();
    Ok(paths.iter().map(|path| read(path, depth + 1)).collect::<Result<Vec<_>>>()?.concat())
}

/// One `.json` file, or a folder with `categories.json` and a file in `technologies/` for each letter.
pub async fn download(fetcher: &HttpFetcher, url: &Url, timeout: Duration) -> Result<Files> {
    let key = format!("rules {url}");
    if let Some(files) = cache::get(&key, cache::FRESH) {
        return Ok(files);
    }
    let (mut urls, shown) = (vec![url.clone()], format!("{}{}", url.origin().ascii_serialization(), url.path()));
    if !url.path().ends_with(".json") {
        let letters = ['_'].into_iter().chain('a'..='z').map(|letter| format!("technologies/{letter}.json"));
        let below = |name: String| {
            let mut file = url.clone();
            file.set_path(&format!("{}/{name}", url.path().trim_end_matches('/')));
            file
        };
        urls = letters.chain(["categories.json".to_owned()]).map(below).collect();
    }
    let (mut files, mut problem) = (Files::new(), None);
    for url in urls {
        match download::json(fetcher, url.clone(), timeout).await {
            Ok(text) if serde_json::from_str::<Value>(&text).is_ok() => files.push((url.path().to_owned(), text)),
            Ok(_) => problem = Some(format!("{} is not JSON", url.path())),
            Err(Missing::NotFound) => {}
            Err(missing) => problem = Some(missing.to_string()),
        }
        if problem.is_some() {
            break;
        }
    }
    let Some(problem) = problem.or(files.is_empty().then(|| Missing::NotFound.to_string())) else {
        cache::put(&key, &files);
        return Ok(files);
    };
    let stale =
        cache::get(&key, Duration::MAX).ok_or_else(|| anyhow!("cannot download the rules at {shown}: {problem}"))?;
    tracing::warn!("cannot download the rules at {shown}, so an earlier copy is used: {problem}");
    Ok(stale)
}

/// A set's categories are its own, so they are named here. Files that hold neither, such as `package.json`, add nothing.
fn definitions(files: Files) -> Result<Vec<(String, Definition)>> {
    let (mut rules, mut categories) = (Map::new(), Map::new());
    for (name, text) in files {
        let mut file: Value = serde_json::from_str(&text).with_context(|| format!("{name} is not valid JSON"))?;
        let mut take =
            |key| file.get_mut(key).map(Value::take).and_then(|part| serde_json::from_value::<Map<_, _>>(part).ok());
        categories.extend(take("categories").unwrap_or_default());
        let inner = take("technologies").or_else(|| take("apps"));
        let entries = inner.or_else(|| serde_json::from_value(file).ok()).unwrap_or_default();
        if name.ends_with("categories.json") {
            categories.extend(entries);
        } else {
            rules.extend(entries.into_iter().filter(|(_, rule)| rule.get("cats").is_some()));
        }
    }
    let category = |id: &Value| {
        let id = id.as_str().map_or_else(|| id.to_string(), str::to_owned);
        categories.get(&id).and_then(|entry| entry["name"].as_str().or(entry.as_str())).map_or(id, str::to_owned)
    };
    let define = |(name, rule): (String, Value)| {
        let [categories, required_categories] =
            ["cats", "requiresCategory"].map(|key| super::rules::each(&rule[key]).map(category).collect());
        (name, Definition { rule, categories, required_categories })
    };
    Ok(rules.into_iter().map(define).collect())
}

pub fn load(sources: &[RuleSource], download: impl Fn(&Url) -> Result<Files>) -> Result<Rules> {
    let mut all = BTreeMap::from_iter(definitions(vec![("technologies.json".to_owned(), OWN.to_owned())])?);
    for source in sources {
        let files = match source {
            RuleSource::Path(path) => read(path, 0)?,
            RuleSource::Url(url) => download(url)?,
        };
        let name = match (source, files.first()) {
            (RuleSource::Path(path), _) => Some(path.display().to_string()),
            (_, first) => first.map(|(name, _)| name.clone()),
        };
        let found = definitions(files)?;
        ensure!(
            !found.is_empty() || name.is_none(),
            "{} holds no technology; each needs `cats`",
            name.unwrap_or_default()
        );
        all.extend(found);
    }
    let (rules, unusable) = Rules::compile(all)?;
    if let Some(first) = unusable.first() {
        tracing::warn!(
            "{} of the rules cannot be used, such as {first}",
            text::counted(unusable.len() as u64, "pattern")
        );
    }
    Ok(rules)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_engines_own_rules_all_compile_and_refer_only_to_each_other() {
        let all = BTreeMap::from_iter(definitions(vec![(String::new(), OWN.to_owned())]).unwrap());
        for (name, Definition { rule, categories, .. }) in &all {
            assert!(categories.iter().all(|category| category.parse::<u32>().is_err()), "{name}");
            let others =
                ["implies", "requires", "excludes"].into_iter().flat_map(|key| super::super::rules::each(&rule[key]));
            others.for_each(|other| assert!(all.contains_key(other.as_str().unwrap()), "{name}: {other}"));
        }
        assert!(all.len() >= 150);
        assert_eq!(Rules::compile(all).unwrap().1, [""; 0]);
    }
}
