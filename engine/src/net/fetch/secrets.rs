//! Decides whether a request may carry the config's secrets. They go without TLS only where the user has asked for
//! `http://`, because otherwise one link or redirect could give them away.

use std::collections::HashMap;
use std::sync::{Arc, Once};

use parking_lot::Mutex;
use scrape_core::config::{Config, IntendedScheme};
use scrape_core::policy::domain::{host_of, without_www};
use url::{Position, Url};

/// Keeps one crawl's configured headers, seeds' passwords and imported cookies from being sent in clear.
pub(super) struct SecretGuard {
    config: Arc<Config>,
    /// For each host whose scheme the config does not give, whether its first request with a secret used TLS.
    began_with_tls: Mutex<HashMap<String, bool>>,
    warning: Once,
}

impl SecretGuard {
    /// Returns the guard of a crawl that has made no request yet.
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, began_with_tls: Mutex::default(), warning: Once::new() }
    }

    /// Returns whether a request for `url` may carry a secret that is meant for its host. The first refusal is logged.
    pub fn permits(&self, url: &Url) -> bool {
        let uses_tls = url.scheme() == "https";
        let needs_tls = match self.config.start.schemes.intended_for(url) {
            IntendedScheme::Http => false,
            IntendedScheme::Https => true,
            IntendedScheme::Unknown => {
                let host = without_www(host_of(url)).to_owned();
                *self.began_with_tls.lock().entry(host).or_insert(uses_tls)
            }
        };
        if uses_tls || !needs_tls {
            return true;
        }

        self.warning.call_once(|| {
            let origin = &url[..Position::BeforePath];
            tracing::warn!(
                "requests to {origin} go without the config's headers, passwords and cookies, since anyone on the way \
                 could read them; to send them anyway, add a seed that starts with {origin}"
            );
        });
        false
    }
}
