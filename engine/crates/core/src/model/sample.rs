//! A few pages of a crawl, on which a new version of a plugin is judged before it takes over.

use super::Record;

/// What a set of plugins has made of one page of a sample.
pub struct SamplePage<'a> {
    /// The page's URL.
    pub url: &'a str,
    /// Whether any plugin failed on the page.
    pub has_failed: bool,
    /// The records of all the plugins.
    pub records: Vec<&'a Record>,
}

/// Judges a change of plugins by the same pages before it and after it. The error says why the change is refused.
pub type SampleCheck = Box<dyn Fn(&[SamplePage], &[SamplePage]) -> anyhow::Result<()> + Send>;
