//! Finds a site's problems in what has already been learned about it. Nothing here makes a request.

use std::time::Duration;

use http::HeaderMap;
use scrape_core::model::{PageEntry, Timestamp};
use scrape_core::policy::domain::site_of;
use serde::Serialize;

use super::certificate::Handshake;
use super::dns::{DnsAnswers, MailPolicy};
use super::lookup::SiteInfo;

/// One problem with a site: the fields of a `finding` record.
#[derive(Serialize)]
pub struct Finding {
    /// The name of the problem, such as `no_https`.
    pub finding: &'static str,
    /// What has the problem: a URL, a host and port, a header or a domain.
    pub subject: String,
    detail: Option<String>,
}

impl Finding {
    fn new(finding: &'static str, subject: &str, detail: Option<String>) -> Self {
        Self { finding, subject: subject.to_owned(), detail }
    }
}

/// Returns a site's problems. A certificate or a domain that expires within `expiry_warning` is one.
pub fn check_site(entry: &PageEntry, info: &SiteInfo, expiry_warning: Duration) -> Vec<Finding> {
    let now = entry.fetched_at;
    let soon = now.after(expiry_warning);
    let is_https = entry.final_url.starts_with("https:");
    let mut findings = Vec::new();

    if entry.status.is_some() && !is_https {
        findings.push(Finding::new("no_https", &entry.final_url, None));
    }
    for probe in &info.tls_probes {
        if let Ok(handshake) = &probe.handshake {
            check_certificate(&probe.endpoint, handshake, now, soon, &mut findings);
        }
    }
    // An error page or a redirect is often not served by the site itself.
    if matches!(entry.status, Some(200..300)) {
        check_security_headers(&info.headers, is_https, &mut findings);
    }
    if let Some(dns) = &info.dns {
        check_mail_policies(dns, &mut findings);
    }
    if let Some(Ok(registration)) = info.registration.as_deref()
        && let Some(date) = &registration.expires_on
        && let Ok(expiry) = Timestamp::parse(&format!("{date}T00:00:00Z"))
        && expiry < soon
    {
        findings.push(Finding::new("domain_expires_soon", site_of(&entry.url), Some(date.clone())));
    }
    findings
}

/// Reports a certificate that has expired by `now`, that expires before `soon`, or that is not trusted.
fn check_certificate(
    endpoint: &str,
    handshake: &Handshake,
    now: Timestamp,
    soon: Timestamp,
    findings: &mut Vec<Finding>,
) {
    let expiry = handshake.not_after;
    if expiry < now {
        // An expired certificate is also untrusted, which is not worth a second finding.
        findings.push(Finding::new("certificate_expired", endpoint, Some(expiry.to_string())));
        return;
    }
    if expiry < soon {
        findings.push(Finding::new("certificate_expires_soon", endpoint, Some(expiry.to_string())));
    }
    if !handshake.trusted {
        findings.push(Finding::new("certificate_untrusted", endpoint, handshake.problem.clone()));
    }
}

/// Reports each security header that the response should have and lacks.
fn check_security_headers(headers: &HeaderMap, is_https: bool, findings: &mut Vec<Finding>) {
    let mut require = |name: &str| {
        if !headers.contains_key(name) {
            findings.push(Finding::new("missing_header", name, None));
        }
    };

    if is_https {
        require("strict-transport-security");
    }
    require("content-security-policy");
    require("x-content-type-options");
    if !has_frame_ancestors(headers) {
        require("x-frame-options");
    }
    require("referrer-policy");
}

/// Returns whether a content security policy has `frame-ancestors`, which supersedes `X-Frame-Options`.
fn has_frame_ancestors(headers: &HeaderMap) -> bool {
    let mut policies = headers.get_all("content-security-policy").iter().filter_map(|value| value.to_str().ok());
    policies.any(|policy| policy.to_ascii_lowercase().contains("frame-ancestors"))
}

/// Reports a domain that is known to have no SPF record or no DMARC record.
fn check_mail_policies(dns: &DnsAnswers, findings: &mut Vec<Finding>) {
    let Some(domain) = &dns.domain else { return };
    if dns.spf() == MailPolicy::Absent {
        findings.push(Finding::new("no_spf", domain, None));
    }
    if dns.dmarc() == MailPolicy::Absent {
        findings.push(Finding::new("no_dmarc", domain, None));
    }
}
