//! The cookie jar. A cookie never crosses from one registered domain to another.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use cookie_store::{Cookie, CookieDomain, CookieStore};
use reqwest::header::{HeaderMap, HeaderValue, SET_COOKIE};
use url::Url;

use scrape_core::policy::domain::{host_of, owner_of};

/// A browser's limits.
const MAX_COOKIE_BYTES: usize = 4096 + 1024;
const MAX_COOKIES_A_DOMAIN: usize = 180;

pub struct Jar(Mutex<Contents>);

struct Contents {
    /// One store for each registered domain, since a store looks through all that it holds for each request.
    domains: HashMap<String, CookieStore>,
    changed: bool,
    next_save: Instant,
}

impl Jar {
    pub fn load(saved: Option<&[u8]>) -> Self {
        let saved: HashMap<String, Vec<Cookie<'static>>> =
            saved.map_or(Ok(HashMap::new()), serde_json::from_slice).unwrap_or_else(|error| {
                tracing::warn!("the saved cookies cannot be read ({error}); the crawl goes on without them");
                HashMap::new()
            });
        let store = |cookies: Vec<_>| {
            CookieStore::from_cookies(cookies.into_iter().map(Ok::<_, ()>), false).unwrap_or_default()
        };
        let domains = saved.into_iter().map(|(domain, cookies)| (domain, store(cookies))).collect();
        Self(Mutex::new(Contents { domains, changed: false, next_save: Instant::now() }))
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The `Cookie` header for `url`. A cookie that the site has set replaces one of the same name in `configured`.
    pub fn header(&self, url: &Url, configured: Option<&HeaderValue>) -> Option<HeaderValue> {
        let contents = self.contents();
        let mut cookies = contents.domains.get(owner_of(host_of(url)))?.matches(url);
        cookies.sort_by_key(|cookie| (std::cmp::Reverse(cookie.path.len()), cookie.name()));
        let configured = configured.map(|value| String::from_utf8_lossy(value.as_bytes())).unwrap_or_default();
        let is_kept = |pair: &&str| {
            !pair.is_empty() && cookies.iter().all(|cookie| pair.split('=').next() != Some(cookie.name()))
        };
        let kept = configured.split(';').map(str::trim).filter(is_kept).map(str::to_owned);
        let pairs: Vec<String> =
            kept.chain(cookies.iter().map(|cookie| format!("{}={}", cookie.name(), cookie.value()))).collect();
        HeaderValue::from_bytes(pairs.join("; ").as_bytes()).ok().filter(|value| !value.is_empty())
    }

    pub fn store(&self, url: &Url, headers: &HeaderMap) {
        headers.get_all(SET_COOKIE).iter().for_each(|value| self.set(url, &String::from_utf8_lossy(value.as_bytes())));
    }

    /// Like a browser, it ignores a cookie that is malformed, too large or for another site.
    pub fn set(&self, url: &Url, header: &str) {
        let Ok(cookie) = Cookie::parse(header, url).map(Cookie::into_owned) else { return };
        let domain = owner_of(host_of(url));
        if header.len() > MAX_COOKIE_BYTES
            || matches!(&cookie.domain, CookieDomain::Suffix(suffix) if suffix.len() < domain.len())
        {
            return;
        }
        let mut contents = self.contents();
        let store = contents.domains.entry(domain.to_owned()).or_default();
        let stored = store.insert(cookie, url).is_ok();
        if store.iter_any().count() > MAX_COOKIES_A_DOMAIN {
            evict_one(store);
        }
        contents.changed |= stored;
    }

    /// The name, value and path of each cookie that a script on this page could read.
    pub fn visible_at(&self, url: &Url) -> Vec<[String; 3]> {
        let contents = self.contents();
        let cookies = contents.domains.get(owner_of(host_of(url))).map(|store| store.matches(url)).unwrap_or_default();
        let visible = cookies.into_iter().filter(|cookie| cookie.http_only() != Some(true));
        visible
            .map(|cookie| [cookie.name().to_owned(), cookie.value().to_owned(), String::from(&cookie.path)])
            .collect()
    }

    /// Saving a large jar at every commit would slow the crawl, so it is given a fiftieth of the time at most.
    pub fn unsaved(&self, last: bool) -> Option<Vec<u8>> {
        let mut contents = self.contents();
        let start = Instant::now();
        if !contents.changed || (start < contents.next_save && !last) {
            return None;
        }
        let all: HashMap<_, Vec<_>> =
            contents.domains.iter().map(|(domain, store)| (domain, store.iter_unexpired().collect())).collect();
        let json = serde_json::to_vec(&all).ok()?;
        let is_large = json.len() > 64 << 10;
        (contents.changed, contents.next_save) = (false, if is_large { start + start.elapsed() * 50 } else { start });
        Some(json)
    }
}

/// Drops an expired cookie, or else one with the narrowest path, which is the least likely to be the session.
fn evict_one(store: &mut CookieStore) {
    let victim = store.iter_any().max_by_key(|cookie| (cookie.is_expired(), cookie.path.len(), cookie.is_persistent()));
    if let Some((domain, path, name)) =
        victim.map(|cookie| (String::from(&cookie.domain), String::from(&cookie.path), cookie.name().to_owned()))
    {
        store.remove(&domain, &path, &name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(jar: &Jar, url: &str, cookie: &str) {
        jar.store(&Url::parse(url).unwrap(), &HeaderMap::from_iter([(SET_COOKIE, cookie.parse().unwrap())]));
    }

    fn sent(jar: &Jar, url: &str) -> String {
        jar.header(&Url::parse(url).unwrap(), None).map(|value| value.to_str().unwrap().to_owned()).unwrap_or_default()
    }

    #[test]
    fn a_cookie_reaches_its_own_domain_and_never_a_whole_suffix() {
        let jar = Jar::load(None);
        for cookie in [
            "a=host",
            "b=domain; Domain=shop.co.uk",
            "c=suffix; Domain=co.uk",
            "d=theirs; Domain=other.co.uk",
            "e=1; Secure",
        ] {
            set(&jar, "https://www.shop.co.uk/", cookie);
        }
        let jar = Jar::load(jar.unsaved(true).as_deref());
        assert_eq!(sent(&jar, "https://www.shop.co.uk/x"), "a=host; b=domain; e=1");
        assert_eq!(sent(&jar, "http://img.shop.co.uk/"), "b=domain");
        assert_eq!(sent(&jar, "https://other.co.uk/"), "");
    }

    #[test]
    fn a_site_cannot_fill_the_jar_or_push_out_its_session() {
        let jar = Jar::load(None);
        set(&jar, "http://a.example/", "session=1");
        (0..400).for_each(|n| set(&jar, "http://a.example/", &format!("seen{n}=1; Max-Age=999")));
        let header = sent(&jar, "http://a.example/");
        assert!(header.split("; ").count() == MAX_COOKIES_A_DOMAIN && header.contains("session=1"));
    }
}
