//! Makes a tab's cookies and the crawl's jar behave as one store, in which the latest write wins.
//!
//! The jar is the store from which requests get their cookies. The tab has a copy for its scripts, and what they change
//! there is copied to the jar before each request and when the page is finished.

use reqwest::header::{HeaderMap, SET_COOKIE};
use scrape_core::response::FetchError;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;
use url::Url;

use super::tab::TabSession;
use crate::net::fetch::{CookieJar, ScriptCookie};

/// The cookies of one page while it is rendered.
pub(super) struct PageCookies<'a> {
    jar: &'a CookieJar,
    session: &'a TabSession,
    /// The URL of the page that the tab shows.
    url: parking_lot::Mutex<Url>,
    /// What the tab held when it was last asked. The lock is held while it is asked, so that answers apply in order.
    last_seen: Mutex<Vec<ScriptCookie>>,
}

impl<'a> PageCookies<'a> {
    /// Replaces the tab's cookies with those of the jar that the page at `url` may read.
    pub async fn copy_to_tab(jar: &'a CookieJar, session: &'a TabSession, url: &Url) -> Result<Self, FetchError> {
        let cookies = Self { jar, session, url: url.clone().into(), last_seen: Mutex::default() };
        cookies.replace_in_tab().await?;
        Ok(cookies)
    }

    /// Prepares the tab to show the page at `url`, whose host may have other cookies than the last page's.
    pub async fn move_to(&self, url: &Url) -> Result<(), FetchError> {
        if url.origin() == self.url().origin() {
            return Ok(());
        }
        self.copy_changes_to_jar().await?;
        self.url.lock().clone_from(url);
        self.replace_in_tab().await
    }

    fn url(&self) -> Url {
        self.url.lock().clone()
    }

    async fn replace_in_tab(&self) -> Result<(), FetchError> {
        let mut last_seen = self.last_seen.lock().await;
        self.session.call("Network.clearBrowserCookies", json!({})).await?;
        last_seen.clear();
        if self.set_in_tab(|_| true).await {
            *last_seen = read_tab(self.session).await?;
        }
        Ok(())
    }

    /// Moves a response's `Set-Cookie` headers, which the jar has had already, into the tab.
    ///
    /// If the browser stored them itself, that could not be told from what a script does straight afterwards.
    pub async fn take_from_response(&self, headers: &mut HeaderMap) -> Result<(), FetchError> {
        let name_in =
            |header: &[u8]| String::from_utf8_lossy(header).split('=').next().unwrap_or_default().trim().to_owned();
        let names: Vec<String> = headers.get_all(SET_COOKIE).iter().map(|header| name_in(header.as_bytes())).collect();
        if headers.remove(SET_COOKIE).is_none() {
            return Ok(());
        }
        let is_named = |cookie: &ScriptCookie| names.contains(&cookie.name);

        let mut last_seen = self.last_seen.lock().await;
        let in_jar = self.jar.script_cookies(&self.url());
        for cookie in read_tab(self.session).await?.iter().filter(|cookie| is_named(cookie)) {
            if !in_jar.iter().any(|stored| stored.is_same_cookie(cookie)) {
                let identity = json!({ "name": cookie.name, "domain": cookie.domain, "path": cookie.path });
                self.session.call("Network.deleteCookies", identity).await?;
            }
        }
        self.set_in_tab(is_named).await;
        last_seen.retain(|cookie| !is_named(cookie));
        last_seen.extend(read_tab(self.session).await?.into_iter().filter(is_named));
        Ok(())
    }

    /// Gives the tab those of the jar's cookies that `is_wanted` accepts, and returns whether there were any.
    async fn set_in_tab(&self, is_wanted: impl Fn(&ScriptCookie) -> bool) -> bool {
        let page_url = self.url();
        let mut cookies = self.jar.script_cookies(&page_url);
        cookies.retain(is_wanted);
        for ScriptCookie { name, value, path, domain, secure, .. } in &cookies {
            let url = page_url.as_str();
            let mut cookie = json!({ "name": name, "value": value, "path": path, "secure": secure, "url": url });
            if domain.starts_with('.') {
                cookie["domain"] = json!(domain);
            }
            // A cookie that the browser refuses is only hidden from scripts.
            _ = self.session.call("Network.setCookie", cookie).await;
        }
        !cookies.is_empty()
    }

    /// Copies to the jar what the page's scripts have set, changed and deleted since the last call.
    pub async fn copy_changes_to_jar(&self) -> Result<(), FetchError> {
        let mut last_seen = self.last_seen.lock().await;
        let current = read_tab(self.session).await?;
        for old in last_seen.iter().filter(|old| !current.iter().any(|cookie| cookie.is_same_cookie(old))) {
            self.jar.set_from_script(&self.url(), &ScriptCookie { expires: 0.0, ..old.clone() });
        }
        for cookie in current.iter().filter(|cookie| !last_seen.contains(cookie)) {
            self.jar.set_from_script(&self.url(), cookie);
        }
        *last_seen = current;
        Ok(())
    }
}

/// Returns the tab's cookies that scripts can write.
async fn read_tab(session: &TabSession) -> Result<Vec<ScriptCookie>, FetchError> {
    let cookies = session.cookies().await?;
    let writable = cookies.as_array().into_iter().flatten().filter(|cookie| cookie["httpOnly"] != true);
    Ok(writable.filter_map(|cookie| ScriptCookie::deserialize(cookie).ok()).collect())
}
