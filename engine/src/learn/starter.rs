//! The text of a first config, around its plugins.

use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};

use scrape_core::policy::domain::{host_of, without_www};
use scrape_learn::config_text::line;
use url::Url;

/// A first config. `Display` gives its text.
pub struct Starter<'a> {
    /// The URLs to start from.
    pub seeds: Vec<&'a str>,
    /// A sitemap to start from too.
    pub sitemap: Option<&'a Url>,
    /// Whether the crawl follows links, and not just its plugins' requests.
    pub follows_links: bool,
    /// The text of the `[[plugin]]` tables.
    pub plugins: &'a str,
    /// The file that the records go to.
    pub output: &'a str,
}

impl Display for Starter<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut seeds = line("seeds", &self.seeds.as_slice().into());
        if let Some(sitemap) = self.sitemap {
            seeds = format!("{seeds}\n{}", line("sitemaps", &[sitemap.as_str()].into()));
        }
        let follow_links = if self.follows_links {
            ""
        } else {
            "follow_links = false            # only the list's own next pages are fetched\n"
        };
        let plugins = self.plugins;
        let output = line("path", &self.output.into());
        write!(
            f,
            r#"[crawl]
{seeds}
{follow_links}max_pages = 50                  # enough for a first look; remove it to crawl the whole site
# exclude = ['\?sort=', '/cart']  # links with these regexes in their URL are not followed

[rate]
per_host = 2                    # requests a second; raise it only for a site that can take it

{plugins}

[[output]]
{output}
publish = "passed"              # only a finished run that is not failing replaces the file
"#
        )
    }
}

/// Names a config after its site, as in `shop-example.toml`.
pub fn default_path(url: &Url) -> PathBuf {
    let site = without_www(host_of(url)).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    PathBuf::from(format!("{}.toml", site.trim_matches('-')))
}

/// Names an output after its config, as in `shop-example.jsonl`.
pub fn output_name(config: &Path) -> String {
    format!("{}.jsonl", config.file_stem().unwrap_or_default().to_string_lossy())
}
