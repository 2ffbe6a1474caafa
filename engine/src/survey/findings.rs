//! What is amiss with a site, from what has already been seen of it.

use std::time::Duration;

use serde::Serialize;

use super::SiteInfo;
use scrape_core::model::{PageEntry, Timestamp};

#[derive(Serialize)]
pub struct Finding {
    pub finding: &'static str,
    /// A host and port, a header or a domain.
    pub subject: String,
    detail: Option<String>,
}

pub fn of(entry: &PageEntry, notes: &SiteInfo, warning: Duration) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut add = |finding, subject: &str, detail| found.push(Finding { finding, subject: subject.to_owned(), detail });
    let (now, soon, is_secure) =
        (entry.fetched_at, entry.fetched_at.after(warning), entry.final_url.starts_with("https:"));
    if entry.status.is_some() && !is_secure {
        add("no_https", &entry.final_url, None);
    }
    for (endpoint, handshake) in
        notes.handshakes.iter().filter_map(|(endpoint, result)| Some((endpoint, result.as_ref().ok()?)))
    {
        let end = Some(handshake.not_after.to_string());
        match handshake.not_after {
            at if at < now => add("certificate_expired", endpoint, end),
            at if at < soon => add("certificate_expires_soon", endpoint, end),
            _ => {}
        }
        if !handshake.trusted && handshake.not_after >= now {
            add("certificate_untrusted", endpoint, handshake.problem.clone());
        }
    }
    // An error page or a redirect is often not served by the site itself.
    if matches!(entry.status, Some(200..300)) {
        let policies =
            || notes.headers.get_all("content-security-policy").iter().filter_map(|value| value.to_str().ok());
        for (header, is_needed) in [
            ("strict-transport-security", is_secure),
            ("content-security-policy", true),
            ("x-content-type-options", true),
            ("x-frame-options", !policies().any(|policy| policy.to_ascii_lowercase().contains("frame-ancestors"))),
            ("referrer-policy", true),
        ] {
            if is_needed && !notes.headers.contains_key(header) {
                add("missing_header", header, None);
            }
        }
    }
    if let Some((dns, domain)) = notes.dns.as_ref().and_then(|dns| Some((dns, dns.domain.as_ref()?))) {
        for (finding, _) in
            [("no_spf", dns.spf()), ("no_dmarc", dns.dmarc())].into_iter().filter(|(_, policy)| *policy == Some(None))
        {
            add(finding, domain, None);
        }
    }
    let expiry = notes.registration.as_deref().and_then(|registration| registration.as_ref().ok()?.expires_on.as_ref());
    if expiry.is_some_and(|date| Timestamp::parse(&format!("{date}T00:00:00Z")).is_ok_and(|at| at < soon)) {
        add("domain_expires_soon", scrape_core::policy::domain::site_of(&entry.url), expiry.cloned());
    }
    found
}
