//! `engine init`: a first config for a site. It makes no request.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use super::usage_error;
use scrape_core::config::seeds;
use scrape_core::policy::domain::{host_of, without_www};
use scrape_core::text::quoted;

#[derive(Args)]
pub struct Arguments {
    /// Where the crawl starts: a URL or a domain
    url: String,
    /// The file to write [default: the site's name, with .toml]
    file: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let url = seeds::parse_url(&arguments.url).map_err(|reason| {
        let help = "give a whole URL, as in: engine init https://shop.example/";
        usage_error(format_args!("`{}` cannot be crawled: {reason}", arguments.url), help)
    })?;
    if arguments.url.ends_with(".toml") && !arguments.url.contains("://") {
        return Err(usage_error("the URL comes first", "write: engine init URL FILE"));
    }
    let site = without_www(host_of(&url)).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let path = arguments.file.clone().unwrap_or_else(|| format!("{}.toml", site.trim_matches('-')).into());
    let output = format!("{}.jsonl", path.file_stem().unwrap_or_default().to_string_lossy());
    // A JSON string is a TOML string too.
    let string = |text: &str| serde_json::Value::from(text.replace("${", "$${")).to_string();
    let (seed, output) = (string(url.as_str()), string(&output));
    let config = format!(
        r#"[crawl]
seeds = [{seed}]
max_pages = 50                  # enough for a first look; remove it to crawl the whole site
# exclude = ['\?sort=', '/cart']  # links with these regexes in their URL are not followed

[rate]
per_host = 2                    # requests a second; raise it only for a site that can take it

# One record for each page, from CSS selectors.
[[plugin]]
path = "builtin:select"
# match = "/products/"          # only pages with this regex in their URL
[plugin.config]
kind = "page"
# each = ".card"                # one record for each match, in place of one for the page
[plugin.config.fields]
title = "title"
heading = "h1"
# price = {{ css = ".price", type = "price" }}
# image = {{ css = "main img", attr = "src", type = "url" }}

# For a shop: name, price, SKU and stock from the markup that most shops have, with no selectors.
# [[plugin]]
# path = "builtin:product"

[[output]]
path = {output}
"#
    );
    let mut file = match File::create_new(&path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let help = "name another file after the URL, as in: engine init URL other.toml";
            return Err(usage_error(format_args!("{} already exists", path.display()), help));
        }
        file => file.with_context(|| format!("cannot write {}", path.display()))?,
    };
    file.write_all(config.as_bytes()).with_context(|| format!("cannot write {}", path.display()))?;
    tracing::info!("Wrote {}. Next: engine run {}", path.display(), quoted(&path.to_string_lossy()));
    Ok(())
}
