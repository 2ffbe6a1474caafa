//! Builds one site's records: one of kind `site`, and a kind for each of the site's lists.
//!
//! All of them have the listed URL as `_url`. The order in which fields are set here is their order in the output.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use cookie_store::RawCookie;
use http::header::SET_COOKIE;
use http::{HeaderMap, Version};
use scrape_core::compare::parse_normalised;
use scrape_core::config::SURVEY_PLUGIN;
use scrape_core::model::{Cause, Key, PageEntry, Record};
use scrape_core::page::Page;
use scrape_core::policy::domain::host_of;
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_sandbox::{CallMode, Plugin};
use serde::Serialize;
use serde_json::{Map, Value, json};
use url::Url;

use super::certificate::Handshake;
use super::dns::{DnsAnswers, registered_domain};
use super::lookup::{FALLBACK_STATUS, SiteInfo, TlsProbe};
use super::technologies::Evidence;
use super::{FAILURE_KIND, Survey, findings};
use crate::store::PluginResult;

/// The engine's version, which the survey's records have as `_plugin_hash`.
const ENGINE_VERSION: &str = env!("CARGO_PKG_VERSION");

/// The fields of `builtin:page` that are copied to the `site` record.
const PAGE_FIELDS: [&str; 6] = ["title", "description", "keywords", "canonical", "language", "mobile"];

impl Survey {
    /// Turns a site's page and look-ups into records. This is CPU-bound work, which is kept off the I/O threads.
    pub(super) fn build_records(
        &self,
        entry: &PageEntry,
        info: &SiteInfo,
        page: Option<&Arc<Page>>,
        fingerprinter: &Fingerprinter,
    ) -> PluginResult {
        let start = Instant::now();
        // Another plugin's failure is not the site's.
        let error = entry.error.filter(|&cause| cause != Cause::Plugin);

        let mut builder = RecordBuilder::new(entry);
        builder.add_outcome(error);
        self.add_parts(&mut builder, info, page);
        let records = builder.finish();

        // A failure has its own fingerprint, so a site that works when it is retried gets records that say so.
        let outcome = if error.is_some() { "failed" } else { "" };
        let hash_url = fingerprinter.href_hasher([SURVEY_PLUGIN, outcome]);
        PluginResult {
            label: SURVEY_PLUGIN.to_owned(),
            plugin: SURVEY_PLUGIN.to_owned(),
            version: ENGINE_VERSION.to_owned(),
            time: start.elapsed(),
            fingerprint: hash_url(&entry.url),
            records,
            failure: None,
        }
    }

    /// Adds the fields and records of each part of the survey that is turned on.
    fn add_parts(&self, builder: &mut RecordBuilder, info: &SiteInfo, page: Option<&Arc<Page>>) {
        let settings = self.settings();
        let entry = builder.entry;
        let cookies = parse_cookies(&info.headers);

        if settings.http {
            builder.add_http(info, &cookies);
        }
        if let Some(plugin) = &self.resources.page_plugin {
            builder.add_page(plugin, page);
        }
        if let Some(dns) = &info.dns {
            builder.set_site_fields(json!({ "ip": dns.address() }));
            if settings.dns {
                builder.add_dns(dns);
            }
            match self.resources.geo_databases.locate(dns.address()) {
                Ok(location) => builder.set_site_fields(location),
                Err(error) => builder.add_failure("geoip", &parse_host(&entry.url), &error.to_string()),
            }
        }
        if settings.tls {
            builder.add_tls(&info.tls_probes);
        }
        match info.registration.as_deref() {
            Some(Ok(registration)) => builder.set_site_fields(registration),
            Some(Err(reason)) => builder.add_failure("registration", &parse_host(&entry.url), reason),
            None => {}
        }
        if let Some(rules) = &self.resources.rules {
            let evidence = Evidence { url: &entry.final_url, info, cookies: &cookies, page: page.map(Arc::as_ref) };
            for technology in rules.detect(&evidence) {
                builder.add_record("technology", technology.name, &technology);
            }
        }
        if settings.findings {
            for finding in findings::check_site(entry, info, settings.expiry_warning) {
                builder.add_record("finding", &format!("{} {}", finding.finding, finding.subject), &finding);
            }
        }
    }
}

/// Collects the records of one site.
struct RecordBuilder<'a> {
    entry: &'a PageEntry,
    /// The fields of the `site` record so far.
    site_fields: Map<String, Value>,
    records: Vec<Record>,
    /// The kind and key of each record so far.
    seen_keys: HashSet<(&'static str, String)>,
}

impl<'a> RecordBuilder<'a> {
    fn new(entry: &'a PageEntry) -> Self {
        Self { entry, site_fields: Map::new(), records: Vec::new(), seen_keys: HashSet::new() }
    }

    /// Returns the records, with the `site` record first.
    fn finish(mut self) -> Vec<Record> {
        let site_fields = std::mem::take(&mut self.site_fields);
        self.add_record("site", "", site_fields);
        self.records.rotate_right(1);
        self.records
    }

    /// Adds a record. `key` distinguishes it from the site's other records of its kind; a duplicate is dropped.
    fn add_record(&mut self, kind: &'static str, key: &str, fields: impl Serialize) {
        let full_key = format!("{} {key}", self.entry.url);
        let key = Key::shortened(full_key.trim_end().to_owned());
        if !self.seen_keys.insert((kind, key.clone())) {
            return;
        }

        let mut fields = to_object(fields);
        fields.extend(to_object(json!({
            "_url": self.entry.url,
            "_kind": kind,
            "_plugin": SURVEY_PLUGIN,
            "_plugin_hash": ENGINE_VERSION,
            "_fetched_at": self.entry.fetched_at,
        })));

        let json = Value::from(fields).to_string();
        let position = self.records.len() as u32 + 1;
        self.records.push(Record { kind: kind.to_owned(), json, key: Key::Text(key), position });
    }

    /// Appends fields to the `site` record.
    fn set_site_fields(&mut self, fields: impl Serialize) {
        self.site_fields.extend(to_object(fields));
    }

    /// Records that a part of the survey failed for `subject`.
    fn add_failure(&mut self, part: &str, subject: &str, detail: &str) {
        let fields = json!({ "part": part, "subject": subject, "detail": detail });
        self.add_record(FAILURE_KIND, &format!("{part} {subject}"), fields);
    }

    /// Adds how the site's request ended, which every survey reports.
    fn add_outcome(&mut self, error: Option<Cause>) {
        let entry = self.entry;
        let host = parse_host(&entry.url);
        let final_host = parse_host(&entry.final_url);
        self.set_site_fields(json!({
            "host": host,
            "domain": registered_domain(&host),
            "status": entry.status,
            "error": error,
            "final_url": entry.final_url,
            "final_domain": registered_domain(&final_host),
            "redirect_count": entry.redirects.len(),
        }));
        if error.is_some() {
            self.add_failure("http", &entry.final_url, entry.detail.as_deref().unwrap_or_default());
        }
    }

    /// Adds the response's timing, redirects, headers and cookies.
    fn add_http(&mut self, info: &SiteInfo, cookies: &[RawCookie]) {
        let entry = self.entry;
        let response_ms = if entry.status.is_some() { Some(entry.elapsed_ms) } else { None };
        self.set_site_fields(json!({
            "response_ms": response_ms,
            "http_version": info.http_version.map(http_version_number),
            "content_type": entry.content_type,
            "server": header_text(&info.headers, "server"),
            "hsts": header_text(&info.headers, "strict-transport-security"),
        }));

        self.add_redirects();
        for name in info.headers.keys() {
            if name != SET_COOKIE {
                let name = name.as_str();
                self.add_record("header", name, json!({ "name": name, "value": header_text(&info.headers, name) }));
            }
        }
        for cookie in cookies {
            self.add_cookie(cookie);
        }
    }

    fn add_redirects(&mut self) {
        let entry = self.entry;
        for (index, hop) in entry.redirects.iter().enumerate() {
            let step = index + 1;
            let status = if hop.status == FALLBACK_STATUS { None } else { Some(hop.status) };
            let location = match entry.redirects.get(index + 1) {
                Some(next_hop) => &next_hop.url,
                None => &entry.final_url,
            };
            let fields = json!({ "step": step, "status": status, "url": hop.url, "location": location });
            self.add_record("redirect", &step.to_string(), fields);
        }
    }

    /// Adds a cookie's name and attributes, but not its value.
    fn add_cookie(&mut self, cookie: &RawCookie) {
        let fields = json!({
            "name": cookie.name(),
            "domain": cookie.domain(),
            "path": cookie.path(),
            "secure": cookie.secure().unwrap_or(false),
            "http_only": cookie.http_only().unwrap_or(false),
            "same_site": cookie.same_site().map(|rule| rule.to_string()),
            "persistent": cookie.max_age().is_some() || cookie.expires_datetime().is_some(),
        });
        self.add_record("cookie", cookie.name(), fields);
    }

    /// Adds what `builtin:page` extracts. Its fields of the `site` record are null if it extracts nothing.
    fn add_page(&mut self, plugin: &Plugin, page: Option<&Arc<Page>>) {
        let mut fields = self.run_page_plugin(plugin, page).unwrap_or_default();
        for name in PAGE_FIELDS {
            self.site_fields.insert(name.to_owned(), fields.remove(name).unwrap_or_default());
        }

        for (index, item) in take_array(&mut fields, "structured_data").iter().enumerate() {
            self.add_record("structured_data", &(index + 1).to_string(), item);
        }
        for link in take_array(&mut fields, "social_links") {
            self.add_record("social_link", link["url"].as_str().unwrap_or_default(), &link);
        }
        for tracker in take_array(&mut fields, "analytics_ids") {
            self.add_record("analytics_id", tracker["id"].as_str().unwrap_or_default(), &tracker);
        }
    }

    /// Returns the fields of the plugin's one record. If the plugin fails, that is recorded.
    fn run_page_plugin(&mut self, plugin: &Plugin, page: Option<&Arc<Page>>) -> Option<Map<String, Value>> {
        let entry = self.entry;
        match plugin.extract(page?, CallMode::Crawl) {
            Ok(output) => parse_normalised(&output.records.first()?.json).ok(),
            Err(failure) => {
                self.add_failure("page", &entry.final_url, &failure.detail);
                None
            }
        }
    }

    fn add_dns(&mut self, dns: &DnsAnswers) {
        self.set_site_fields(json!({
            "reverse_dns": dns.values("PTR").next(),
            "spf": dns.spf().text(),
            "dmarc": dns.dmarc().text(),
        }));
        for record in &dns.records {
            self.add_record("dns", &format!("{} {} {}", record.name, record.kind, record.value), record);
        }
        for failure in &dns.failures {
            self.add_failure("dns", &failure.question, &failure.reason);
        }
    }

    /// Adds every certificate, and summarizes the last handshake in the `site` record.
    fn add_tls(&mut self, probes: &[TlsProbe]) {
        let last = probes.last().and_then(|probe| probe.handshake.as_ref().ok());
        self.set_site_fields(json!({
            "tls_version": last.map(|handshake| &handshake.version),
            "certificate_trusted": last.map(|handshake| handshake.trusted),
            "certificate_issuer": last.map(|handshake| &handshake.issuer),
            "certificate_expires_at": last.map(|handshake| handshake.not_after),
        }));
        for probe in probes {
            match &probe.handshake {
                Ok(handshake) => self.add_certificate(&probe.endpoint, handshake),
                Err(reason) => self.add_failure("tls", &probe.endpoint, reason),
            }
        }
    }

    fn add_certificate(&mut self, endpoint: &str, handshake: &Handshake) {
        let mut fields = to_object(json!({ "endpoint": endpoint }));
        fields.extend(to_object(handshake));
        self.add_record("certificate", endpoint, fields);

        for name in &handshake.names {
            let fields = json!({ "endpoint": endpoint, "name": name });
            self.add_record("certificate_name", &format!("{endpoint} {name}"), fields);
        }
        for policy in &handshake.policies {
            let fields = json!({ "endpoint": endpoint, "policy": policy });
            self.add_record("certificate_policy", &format!("{endpoint} {policy}"), fields);
        }
    }
}

/// Returns the fields of `value` as JSON. A value that is not an object has none.
fn to_object(value: impl Serialize) -> Map<String, Value> {
    match json!(value) {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

/// Removes the field `name`, and returns its items if it is an array.
fn take_array(fields: &mut Map<String, Value>, name: &str) -> Vec<Value> {
    match fields.remove(name) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

/// Returns the host of `url`, or an empty string if the URL is invalid.
fn parse_host(url: &str) -> String {
    match Url::parse(url) {
        Ok(url) => host_of(&url).to_owned(),
        Err(_) => String::new(),
    }
}

/// Returns the valid cookies that a response sets.
fn parse_cookies(headers: &HeaderMap) -> Vec<RawCookie<'_>> {
    let values = headers.get_all(SET_COOKIE).iter();
    values.filter_map(|value| RawCookie::parse(String::from_utf8_lossy(value.as_bytes())).ok()).collect()
}

/// Returns all the values of a header, joined by commas, or `None` if the header is absent.
fn header_text(headers: &HeaderMap, name: &str) -> Option<String> {
    let values: Vec<_> = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
    if values.is_empty() { None } else { Some(values.join(", ")) }
}

/// Returns a version of HTTP in the form `1.1` or `2`.
fn http_version_number(version: Version) -> String {
    format!("{version:?}").replace("HTTP/", "").replace("2.0", "2")
}
