//! `engine init`: writes a first config for a site. It overwrites no file, and makes requests only with `--detect`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use scrape_core::config::seeds;
use scrape_core::policy::domain::{host_of, without_www};
use scrape_core::text::quoted;
use url::Url;

use super::detect::{Detection, SiteKind, detect};
use super::errors::usage_error;

/// The plugin of a config for a site that has not been looked at.
const SELECTOR_PLUGIN: &str = r#"# One record for each page, from CSS selectors.
[[plugin]]
path = "builtin:select"
# match = "/products/"          # only pages with this regex in their URL
[plugin.config]
kind = "page"
# each = ".card"                # one record for each match, in place of one for the page
[plugin.config.fields]
title = "title"
heading = "h1"
# price = { css = ".price", type = "price" }
# image = { css = "main img", attr = "src", type = "url" }

# For a shop: name, price, SKU and stock from the markup that most shops have, with no selectors.
# [[plugin]]
# path = "builtin:product""#;

#[derive(Args)]
pub struct Arguments {
    /// Where the crawl starts: a URL or a domain
    url: String,
    /// The file to write [default: the site's name, with .toml]
    file: Option<PathBuf>,
    /// Look at a few of the site's pages, and choose the built-in plugin that suits them
    #[arg(long)]
    detect: bool,
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<()> {
    let url = seeds::parse_url(&arguments.url).map_err(|reason| {
        let help = "give a whole URL, as in: engine init https://shop.example/";
        usage_error(format_args!("`{}` cannot be crawled: {reason}", arguments.url), help)
    })?;
    if arguments.url.ends_with(".toml") && !arguments.url.contains("://") {
        return Err(usage_error("the URL comes first", "write: engine init URL FILE"));
    }

    let path = match &arguments.file {
        Some(path) => path.clone(),
        None => default_path(&url),
    };
    let output = format!("{}.jsonl", path.file_stem().unwrap_or_default().to_string_lossy());
    // A file that is in the way is found before any request is made.
    let detection = if arguments.detect && !path.exists() { Some(detect(&url)?) } else { None };
    write_new_file(&path, &starter_config(&url, &output, detection.as_ref()))?;
    tracing::info!("Wrote {}. Next: engine run {}", path.display(), quoted(&path.to_string_lossy()));
    Ok(())
}

/// Names a config after its site, as in `shop-example.toml`.
fn default_path(url: &Url) -> PathBuf {
    let site = without_www(host_of(url)).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    PathBuf::from(format!("{}.toml", site.trim_matches('-')))
}

/// Returns the text of a config that crawls from `seed` and writes records to the file `output`.
fn starter_config(seed: &Url, output: &str, detection: Option<&Detection>) -> String {
    let plugins = detection.map_or_else(|| SELECTOR_PLUGIN.to_owned(), detected_plugin);
    let is_list = detection.is_some_and(|detection| matches!(detection.kind, SiteKind::List));
    let follow_links =
        if is_list { "follow_links = false            # only the list's own next pages are fetched\n" } else { "" };
    let seed = toml_string(seed.as_str());
    let output = toml_string(output);
    format!(
        r#"[crawl]
seeds = [{seed}]
{follow_links}max_pages = 50                  # enough for a first look; remove it to crawl the whole site
# exclude = ['\?sort=', '/cart']  # links with these regexes in their URL are not followed

[rate]
per_host = 2                    # requests a second; raise it only for a site that can take it

{plugins}

[[output]]
path = {output}
publish = "passed"              # only a finished run that is not failing replaces the file
"#
    )
}

/// Returns the `[[plugin]]` table that suits a site.
fn detected_plugin(detection: &Detection) -> String {
    let (builtin, comment) = match detection.kind {
        SiteKind::Shop => {
            ("product", "The site is a shop. Each product's page gives its name, price, stock and variants.")
        }
        SiteKind::Texts => {
            ("content", "Each page gives its title, authors, date, and main content as text and Markdown.")
        }
        SiteKind::List => ("list", "The page is a list. Each row gives a record, and the next page is followed."),
    };
    let mut table = format!("# {comment}\n[[plugin]]\npath = \"builtin:{builtin}\"");
    if let Some(prefix) = &detection.path_prefix {
        table += &format!(
            "\n# The items that were seen are all here. Remove this line to read every page.\nmatch = {}",
            toml_string(prefix)
        );
    }
    table
}

/// Quotes text for a config, so that no `${...}` in it is taken for an environment variable.
fn toml_string(text: &str) -> String {
    let escaped = text.replace("${", "$${");
    // A JSON string is a TOML string too.
    serde_json::Value::from(escaped).to_string()
}

/// Writes a file, unless it exists already.
fn write_new_file(path: &Path, contents: &str) -> Result<()> {
    let cannot_write = || format!("cannot write {}", path.display());
    let mut file = match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let help = "name another file after the URL, as in: engine init URL other.toml";
            return Err(usage_error(format_args!("{} already exists", path.display()), help));
        }
        result => result.with_context(cannot_write)?,
    };
    file.write_all(contents.as_bytes()).with_context(cannot_write)
}
