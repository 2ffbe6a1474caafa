//! Decides whether a URL keeps its fragment.
//!
//! A server never sees a fragment, so usually it is dropped. But the scripts of a rendered page do see it, and many
//! applications show a different view for each.

use url::Url;

use super::Config;
use crate::policy::traps::{self, InvalidUrl, MAX_URL_BYTES, is_route};

impl Config {
    /// Returns a URL from a site or a plugin as it would be requested. It keeps its fragment if that is a route and
    /// the page is rendered.
    pub fn requestable(&self, url: Url) -> Result<Url, InvalidUrl> {
        let route = url.fragment().filter(|fragment| is_route(fragment)).map(str::to_owned);
        let url = traps::requestable(url)?;
        Ok(self.with_fragment_if_rendered(url, route.as_deref()))
    }

    /// Returns a URL that the user has written as it would be requested. It keeps any fragment if the page is rendered.
    pub fn seed_url(&self, mut url: Url) -> Url {
        let fragment = url.fragment().filter(|fragment| !matches!(*fragment, "" | "/" | "!" | "!/")).map(str::to_owned);
        url.set_fragment(None);
        self.with_fragment_if_rendered(url, fragment.as_deref())
    }

    /// Adds `fragment` to a URL that has none, if the page is rendered.
    pub fn with_fragment_if_rendered(&self, url: Url, fragment: Option<&str>) -> Url {
        let (Some(rendering), Some(_)) = (&self.rendering, fragment) else { return url };
        let mut whole = url.clone();
        whole.set_fragment(fragment);
        if whole.as_str().len() <= MAX_URL_BYTES && rendering.spec_for(&whole).is_some() { whole } else { url }
    }
}
