//! `engine init`: writes a first config for a site. It overwrites no file, and makes requests only with `--detect`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use scrape_core::config::seeds;
use scrape_core::text::quoted;
use scrape_learn::config_text;

use super::detect::{Detection, SiteKind, detect};
use super::errors::usage_error;
use super::new_file;
use crate::learn::starter::{self, Starter};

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
        None => starter::default_path(&url),
    };
    // A file that is in the way is found before any request is made.
    let help = "name another file after the URL, as in: engine init URL other.toml";
    new_file::check_absent(&path, help)?;
    let detection = if arguments.detect { Some(detect(&url)?) } else { None };

    let plugins = detection.as_ref().map_or_else(|| SELECTOR_PLUGIN.to_owned(), detected_plugin);
    let is_list = detection.is_some_and(|detection| matches!(detection.kind, SiteKind::List));
    let output = starter::output_name(&path);
    let config = Starter {
        seeds: vec![url.as_str()],
        sitemap: None,
        follows_links: !is_list,
        plugins: &plugins,
        output: &output,
    };
    new_file::write(&path, &config.to_string())?;
    tracing::info!("Wrote {}. Next: engine run {}", path.display(), quoted(&path.to_string_lossy()));
    Ok(())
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
        table += "\n# The items that were seen are all here. Remove this line to read every page.\n";
        table += &config_text::line("match", &prefix.as_str().into());
    }
    table
}
