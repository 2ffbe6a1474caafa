//! The cookie jar. A cookie never crosses from one registered domain to another.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use cookie_store::{Cookie, CookieDomain, CookieStore};
use parking_lot::Mutex;
use reqwest::header::{HeaderMap, HeaderValue, SET_COOKIE};
use scrape_core::policy::domain::{host_of, registered_domain};
use serde::Deserialize;
use url::Url;

use super::secrets::SecretGuard;

/// A browser's limit on the size of one cookie with its attributes.
const MAX_COOKIE_BYTES: usize = 4096 + 1024;
/// A browser's limit on the number of cookies for one registered domain.
const MAX_COOKIES_PER_DOMAIN: usize = 180;
/// A jar that serializes to more than this is too slow to save with every commit.
const LARGE_JAR_BYTES: usize = 64 << 10;
/// The interval between two saves of a large jar, as a multiple of the time that serializing it took.
const SAVE_INTERVAL_FACTOR: u32 = 50;

/// The cookies of one crawl.
pub struct CookieJar {
    contents: Mutex<Contents>,
    imported: Option<ImportedCookies>,
}

/// The cookies that came from the config's files. They are secrets, and stay so when the site renews their values.
struct ImportedCookies {
    names_by_domain: HashMap<String, HashSet<String>>,
    guard: Arc<SecretGuard>,
}

struct Contents {
    /// Each registered domain has its own store, because a store searches all that it holds for each request.
    domains: HashMap<String, CookieStore>,
    has_unsaved_changes: bool,
    /// The earliest time at which the jar is due to be saved.
    next_save: Instant,
}

/// A cookie that a page's scripts can read, which is one without `HttpOnly`.
#[derive(Clone, PartialEq, Deserialize)]
pub struct ScriptCookie {
    /// The cookie's name.
    pub name: String,
    /// The cookie's value.
    pub value: String,
    /// The path under which the cookie is sent.
    pub path: String,
    /// The host to which it is sent. A leading dot means that it is sent to the subdomains too.
    pub domain: String,
    /// Whether it is sent only over HTTPS.
    pub secure: bool,
    /// When it expires, in seconds since 1970. It is negative for a cookie that lasts for the session.
    pub expires: f64,
}

impl ScriptCookie {
    /// Returns whether the two are versions of one cookie.
    pub fn is_same_cookie(&self, other: &Self) -> bool {
        self.name == other.name && self.path == other.path && self.domain == other.domain
    }

    fn to_header(&self) -> String {
        let mut header = format!("{}={}; Path={}", self.name, self.value, self.path);
        if let Some(domain) = self.domain.strip_prefix('.') {
            header += &format!("; Domain={domain}");
        }
        if self.secure {
            header += "; Secure";
        }
        if let Ok(since_epoch) = Duration::try_from_secs_f64(self.expires) {
            header += &format!("; Expires={}", httpdate::fmt_http_date(UNIX_EPOCH + since_epoch));
        }
        header
    }
}

impl CookieJar {
    /// Restores a jar from what [`Self::take_unsaved`] returned. The jar is empty if that is missing or unreadable.
    pub(super) fn load(saved: Option<&[u8]>) -> Self {
        let domains = saved.map(parse_saved).unwrap_or_default();
        let contents = Contents { domains, has_unsaved_changes: false, next_save: Instant::now() };
        Self { contents: Mutex::new(contents), imported: None }
    }

    /// Stores cookies from the config, each given as a URL and a `Set-Cookie` header from it. Whether or not they are
    /// marked `Secure`, they go only where `guard` permits.
    pub(super) fn import(&mut self, cookies: &[(Url, String)], guard: Arc<SecretGuard>) {
        let mut names_by_domain: HashMap<String, HashSet<String>> = HashMap::new();
        for (url, header) in cookies {
            self.set(url, header);
            let name = header.split('=').next().unwrap_or_default();
            names_by_domain.entry(cookie_domain(url).to_owned()).or_default().insert(name.to_owned());
        }
        self.imported = Some(ImportedCookies { names_by_domain, guard });
    }

    /// Returns false for an imported cookie that must not go to `url`.
    fn may_send(&self, cookie: &Cookie, url: &Url) -> bool {
        let Some(imported) = &self.imported else { return true };
        let names = imported.names_by_domain.get(cookie_domain(url));
        !names.is_some_and(|names| names.contains(cookie.name())) || imported.guard.permits(url)
    }

    /// Returns the `Cookie` header for `url`, or `None` if the jar has nothing to add. The cookies in `configured` are
    /// included, except where the site has set one of the same name.
    pub(super) fn request_header(&self, url: &Url, configured: Option<&HeaderValue>) -> Option<HeaderValue> {
        let contents = self.contents.lock();
        let mut stored = contents.domains.get(cookie_domain(url))?.matches(url);
        stored.retain(|cookie| self.may_send(cookie, url));
        // Browsers send the cookies with the longest paths first.
        stored.sort_by_key(|cookie| (Reverse(cookie.path.len()), cookie.name()));

        let configured = configured.map(|value| String::from_utf8_lossy(value.as_bytes())).unwrap_or_default();
        let mut pairs = Vec::new();
        for pair in configured.split(';').map(str::trim) {
            let name = pair.split('=').next().unwrap_or_default();
            if !pair.is_empty() && stored.iter().all(|cookie| cookie.name() != name) {
                pairs.push(pair.to_owned());
            }
        }
        for cookie in &stored {
            pairs.push(format!("{}={}", cookie.name(), cookie.value()));
        }

        if pairs.is_empty() {
            return None;
        }
        HeaderValue::from_bytes(pairs.join("; ").as_bytes()).ok()
    }

    /// Stores the cookies that a response from `url` sets.
    pub(super) fn store_from_response(&self, url: &Url, headers: &HeaderMap) {
        for value in headers.get_all(SET_COOKIE) {
            self.set(url, &String::from_utf8_lossy(value.as_bytes()));
        }
    }

    /// Stores the cookie in one `Set-Cookie` header from `url`. Like a browser, the jar ignores a cookie that is
    /// malformed, too large or meant for another site.
    fn set(&self, url: &Url, header: &str) {
        let Ok(cookie) = Cookie::parse(header, url).map(Cookie::into_owned) else { return };
        let domain = cookie_domain(url);
        let is_for_public_suffix =
            matches!(&cookie.domain, CookieDomain::Suffix(suffix) if suffix.len() < domain.len());
        if header.len() > MAX_COOKIE_BYTES || is_for_public_suffix {
            return;
        }

        let mut contents = self.contents.lock();
        let store = contents.domains.entry(domain.to_owned()).or_default();
        let was_stored = store.insert(cookie, url).is_ok();
        if store.iter_any().count() > MAX_COOKIES_PER_DOMAIN {
            evict_one(store);
        }
        if was_stored {
            contents.has_unsaved_changes = true;
        }
    }

    /// Returns the cookies that a script on the page at `url` could read or change. They may have any path.
    pub fn script_cookies(&self, url: &Url) -> Vec<ScriptCookie> {
        let contents = self.contents.lock();
        let Some(store) = contents.domains.get(cookie_domain(url)) else { return Vec::new() };
        let is_visible = |cookie: &&Cookie| {
            cookie.domain.matches(url) && cookie.http_only() != Some(true) && self.may_send(cookie, url)
        };
        let describe = |cookie: &Cookie| ScriptCookie {
            name: cookie.name().to_owned(),
            value: cookie.value().to_owned(),
            path: String::from(&cookie.path),
            domain: match &cookie.domain {
                CookieDomain::Suffix(suffix) => format!(".{suffix}"),
                _ => host_of(url).to_owned(),
            },
            secure: cookie.secure() == Some(true),
            expires: -1.0,
        };
        store.iter_unexpired().filter(is_visible).map(describe).collect()
    }

    /// Stores a cookie that a script on the page at `page_url` has written, or removes it if it has expired. It does
    /// nothing if the cookie is another site's, or would replace one that is `HttpOnly`.
    pub fn set_from_script(&self, page_url: &Url, cookie: &ScriptCookie) {
        let host = cookie.domain.trim_start_matches('.');
        let mut url = page_url.clone();
        if url.set_host(Some(host)).is_err() || cookie_domain(&url) != cookie_domain(page_url) {
            return;
        }

        let is_http_only = |store: &CookieStore| {
            store.get(host, &cookie.path, &cookie.name).is_some_and(|stored| stored.http_only() == Some(true))
        };
        let is_protected = self.contents.lock().domains.get(cookie_domain(&url)).is_some_and(is_http_only);
        if !is_protected {
            self.set(&url, &cookie.to_header());
        }
    }

    /// Serializes the jar if it has changed and is due to be saved, and marks it as saved. Saving a large jar with
    /// every commit would slow the crawl, so that gets a fiftieth of the time at most, unless `is_last_chance` is set.
    pub(super) fn take_unsaved(&self, is_last_chance: bool) -> Option<Vec<u8>> {
        let mut contents = self.contents.lock();
        let start = Instant::now();
        let is_due = is_last_chance || start >= contents.next_save;
        if !contents.has_unsaved_changes || !is_due {
            return None;
        }

        let unexpired: HashMap<_, Vec<_>> =
            contents.domains.iter().map(|(domain, store)| (domain, store.iter_unexpired().collect())).collect();
        let json = serde_json::to_vec(&unexpired).ok()?;

        contents.has_unsaved_changes = false;
        contents.next_save = start;
        if json.len() > LARGE_JAR_BYTES {
            contents.next_save += start.elapsed() * SAVE_INTERVAL_FACTOR;
        }
        Some(json)
    }
}

fn cookie_domain(url: &Url) -> &str {
    registered_domain(host_of(url))
}

/// Reads a saved jar into a store for each domain, leaving out the cookies that have expired since.
fn parse_saved(json: &[u8]) -> HashMap<String, CookieStore> {
    let saved: HashMap<String, Vec<Cookie<'static>>> = match serde_json::from_slice(json) {
        Ok(saved) => saved,
        Err(error) => {
            tracing::warn!("the saved cookies cannot be read ({error}); the crawl goes on without them");
            return HashMap::new();
        }
    };

    let mut domains = HashMap::new();
    for (domain, cookies) in saved {
        let include_expired = false;
        let Ok(store) = CookieStore::from_cookies(cookies.into_iter().map(Ok::<_, Infallible>), include_expired);
        domains.insert(domain, store);
    }
    domains
}

/// Removes an expired cookie, or else one with the longest path, which is the least likely to be the session cookie.
fn evict_one(store: &mut CookieStore) {
    let evicted =
        store.iter_any().max_by_key(|cookie| (cookie.is_expired(), cookie.path.len(), cookie.is_persistent()));
    let Some(cookie) = evicted else { return };
    let domain = String::from(&cookie.domain);
    let path = String::from(&cookie.path);
    let name = cookie.name().to_owned();
    store.remove(&domain, &path, &name);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn receive_cookie(jar: &CookieJar, url: &str, cookie: &str) {
        let headers = HeaderMap::from_iter([(SET_COOKIE, cookie.parse().unwrap())]);
        jar.store_from_response(&Url::parse(url).unwrap(), &headers);
    }

    fn cookies_sent_to(jar: &CookieJar, url: &str) -> String {
        match jar.request_header(&Url::parse(url).unwrap(), None) {
            Some(header) => header.to_str().unwrap().to_owned(),
            None => String::new(),
        }
    }

    #[test]
    fn a_cookie_reaches_its_own_domain_and_never_a_whole_suffix() {
        let jar = CookieJar::load(None);
        for cookie in [
            "a=host",
            "b=domain; Domain=shop.co.uk",
            "c=suffix; Domain=co.uk",
            "d=theirs; Domain=other.co.uk",
            "e=1; Secure",
        ] {
            receive_cookie(&jar, "https://www.shop.co.uk/", cookie);
        }

        let restored = CookieJar::load(jar.take_unsaved(true).as_deref());

        assert_eq!(cookies_sent_to(&restored, "https://www.shop.co.uk/x"), "a=host; b=domain; e=1");
        assert_eq!(cookies_sent_to(&restored, "http://img.shop.co.uk/"), "b=domain");
        assert_eq!(cookies_sent_to(&restored, "https://other.co.uk/"), "");
    }

    #[test]
    fn a_site_cannot_fill_the_jar_or_push_out_its_session() {
        let jar = CookieJar::load(None);
        receive_cookie(&jar, "http://a.example/", "session=1");
        for number in 0..400 {
            receive_cookie(&jar, "http://a.example/", &format!("seen{number}=1; Max-Age=999"));
        }

        let header = cookies_sent_to(&jar, "http://a.example/");

        assert_eq!(header.split("; ").count(), MAX_COOKIES_PER_DOMAIN);
        assert!(header.contains("session=1"));
    }
}
