//! Makes a tab's cookies and the crawl's jar behave as one store, in which the latest write wins.
//!
//! The jar is the store from which requests get their cookies. The tab has a copy for its scripts, and what they change
//! there is copied to the jar before each request and when the page is finished.

use std::collections::HashSet;

use parking_lot::Mutex;
use reqwest::header::{HeaderMap, SET_COOKIE};
use scrape_core::response::FetchError;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::tab::TabSession;
use crate::net::fetch::{CookieJar, ScriptCookie};

/// The cookies of one page while it is rendered.
pub(super) struct PageCookies<'a> {
    jar: &'a CookieJar,
    session: &'a TabSession,
    url: &'a Url,
    /// What the tab held when it was last asked. The lock is held while it is asked, so that answers apply in order.
    last_seen: tokio::sync::Mutex<Vec<ScriptCookie>>,
    /// The names and values that responses have set since. The jar has had those already, and may have newer ones.
    set_by_responses: Mutex<HashSet<(String, String)>>,
}

impl<'a> PageCookies<'a> {
    /// Replaces the tab's cookies with those of the jar that the page at `url` may read.
    pub async fn copy_to_tab(jar: &'a CookieJar, session: &'a TabSession, url: &'a Url) -> Result<Self, FetchError> {
        session.call("Network.clearBrowserCookies", json!({})).await?;
        let cookies = jar.script_cookies(url);
        for ScriptCookie { name, value, path, domain, secure, .. } in &cookies {
            let mut cookie =
                json!({ "name": name, "value": value, "path": path, "secure": secure, "url": url.as_str() });
            if domain.starts_with('.') {
                cookie["domain"] = json!(domain);
            }
            // A cookie that the browser refuses is only hidden from scripts.
            _ = session.call("Network.setCookie", cookie).await;
        }

        let in_tab = if cookies.is_empty() { Vec::new() } else { read_tab(session).await? };
        Ok(Self { jar, session, url, last_seen: in_tab.into(), set_by_responses: Mutex::default() })
    }

    /// Notes the cookies of a response that the tab is about to be given.
    pub fn note_response(&self, headers: &HeaderMap) {
        for header in headers.get_all(SET_COOKIE) {
            let header = String::from_utf8_lossy(header.as_bytes());
            if let Some((name, value)) = header.split(';').next().and_then(|pair| pair.split_once('=')) {
                self.set_by_responses.lock().insert((name.trim().to_owned(), value.trim().to_owned()));
            }
        }
    }

    /// Copies to the jar what the page's scripts have set, changed and deleted since the last call.
    pub async fn copy_changes_to_jar(&self) -> Result<(), FetchError> {
        let mut last_seen = self.last_seen.lock().await;
        let current = read_tab(self.session).await?;
        if current == *last_seen {
            return Ok(());
        }

        for old in last_seen.iter().filter(|old| !current.iter().any(|cookie| cookie.is_same_cookie(old))) {
            self.jar.set_from_script(self.url, &ScriptCookie { expires: 0.0, ..old.clone() });
        }
        for cookie in current.iter().filter(|cookie| !last_seen.contains(cookie)) {
            let is_from_response = self.set_by_responses.lock().remove(&(cookie.name.clone(), cookie.value.clone()));
            if !is_from_response {
                self.jar.set_from_script(self.url, cookie);
            }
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
