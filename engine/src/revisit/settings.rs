//! Hashes the plugins and settings that a page is read with. A known page is read again if that hash has changed.

use std::hash::Hasher;
use std::sync::Arc;

use http::header::{ACCEPT_LANGUAGE, HeaderValue};
use scrape_core::config::Config;
use scrape_core::model::PageEntry;
use scrape_core::policy::domain::host_of;
use scrape_sandbox::{Chain, Function, Plugin};
use siphasher::sip::SipHasher13;
use url::Url;

/// Returns the plugins that have a say in the records or links of the page at `url`.
pub(super) fn plugins_of<'a>(
    chain: &'a Chain,
    url: &'a Url,
    page: &'a PageEntry,
) -> impl Iterator<Item = &'a Arc<Plugin>> {
    chain.plugins().filter(move |plugin| {
        let reads_page = plugin.accepts(page.status.unwrap_or_default(), page.content_type.as_deref());
        // The `match` of a link filter applies to the links, and not to their page.
        plugin.has(Function::FilterLinks) || ((reads_page || plugin.has(Function::Transform)) && plugin.matches(url))
    })
}

/// Returns a hash of all that decides which records and requests a response gives. It is stored, so the bytes that are
/// hashed must not change.
pub fn settings_hash(config: &Config, chain: &Chain, url: &Url, page: &PageEntry, is_file: bool) -> u64 {
    let mut hasher = SipHasher13::new();
    let mut write = |bytes: &[u8]| {
        hasher.write(&(bytes.len() as u64).to_le_bytes());
        hasher.write(bytes);
    };

    write(&config.revisits.link_settings.to_le_bytes());
    if is_file {
        return hasher.finish();
    }
    for plugin in plugins_of(chain, url, page) {
        let key_fields = plugin.spec().key.iter().map(String::as_str);
        for text in [plugin.name()].into_iter().chain(plugin.identity()).chain(key_fields) {
            write(text.as_bytes());
        }
    }

    let site = config.sites.for_host(host_of(url));
    // Other headers often hold tokens, which change without changing the page.
    write(site.headers.get(ACCEPT_LANGUAGE).map_or(b"", HeaderValue::as_bytes));
    let filters = &site.filters;
    for patterns in [&filters.include, &filters.exclude] {
        write(b"patterns");
        for pattern in patterns {
            write(pattern.as_str().as_bytes());
        }
    }
    write(&filters.max_depth.unwrap_or(u32::MAX).to_le_bytes());
    write(&[config.crawl.follow_links, config.crawl.check_links].map(u8::from));
    if config.rendering.as_ref().is_some_and(|rendering| rendering.spec_for(url).is_some()) {
        write(&config.revisits.render_settings.to_le_bytes());
    }
    hasher.finish()
}
