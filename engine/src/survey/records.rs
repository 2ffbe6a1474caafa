//! One site's records: a row of kind `site`, and a kind for each of its lists. All have the listed URL as `_url`.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use cookie_store::RawCookie;
use reqwest::header::SET_COOKIE;
use serde::Serialize;
use serde_json::{Map, Value, json};
use url::Url;

use super::dns::registered_domain;
use super::technologies::Evidence;
use super::{FAILURE, NAME, SiteInfo, Survey, findings};
use crate::store::PluginResult;
use scrape_core::compare::normalised;
use scrape_core::model::{Cause, Key, PageEntry, Record};
use scrape_core::page::Page;
use scrape_core::policy::domain::host_of;
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_sandbox::CallMode;

const VERSION: &str = env!("CARGO_PKG_VERSION");

struct Rows<'a> {
    entry: &'a PageEntry,
    site: Map<String, Value>,
    records: Vec<Record>,
    keys: HashSet<(&'static str, String)>,
}

fn object(value: impl Serialize) -> Map<String, Value> {
    if let Value::Object(fields) = json!(value) { fields } else { Map::new() }
}

fn host_in(url: &str) -> String {
    Url::parse(url).map_or(String::new(), |url| host_of(&url).to_owned())
}

impl Rows<'_> {
    /// `key` tells it from the site's others of its kind. A repeat is left out.
    fn add(&mut self, kind: &'static str, key: &str, fields: impl Serialize) {
        let key = Key::shortened(format!("{} {key}", self.entry.url).trim_end().to_owned());
        if self.keys.insert((kind, key.clone())) {
            let mut fields = object(fields);
            fields.extend(object(json!({ "_url": self.entry.url, "_kind": kind, "_plugin": NAME, "_plugin_hash": VERSION, "_fetched_at": self.entry.fetched_at })));
            let (json, place) = (Value::from(fields).to_string(), self.records.len() as u32 + 1);
            self.records.push(Record { kind: kind.to_owned(), json, key: Key::Text(key), place });
        }
    }

    fn set(&mut self, fields: impl Serialize) {
        self.site.extend(object(fields));
    }

    fn fail(&mut self, part: &str, subject: &str, detail: impl ToString) {
        self.add(
            FAILURE,
            &format!("{part} {subject}"),
            json!({ "part": part, "subject": subject, "detail": detail.to_string() }),
        );
    }

    fn http(&mut self, notes: &SiteInfo, cookies: &[RawCookie]) {
        let entry = self.entry;
        let text = |name: &str| {
            let values: Vec<_> =
                notes.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
            (!values.is_empty()).then(|| values.join(", "))
        };
        self.set(json!({
            "response_ms": entry.status.map(|_| entry.elapsed_ms),
            "http_version": notes.version.map(|version| format!("{version:?}").replace("HTTP/", "").replace("2.0", "2")),
            "content_type": entry.content_type,
            "server": text("server"),
            "hsts": text("strict-transport-security"),
        }));
        let targets = entry.redirects.iter().skip(1).map(|hop| &hop.url).chain([&entry.final_url]);
        for ((step, hop), target) in (1..).zip(&entry.redirects).zip(targets) {
            let status = Some(hop.status).filter(|&status| status != 0);
            self.add(
                "redirect",
                &step.to_string(),
                json!({ "step": step, "status": status, "url": hop.url, "location": target }),
            );
        }
        for name in notes.headers.keys().filter(|name| *name != SET_COOKIE).map(|name| name.as_str()) {
            self.add("header", name, json!({ "name": name, "value": text(name) }));
        }
        for cookie in cookies {
            let fields = json!({
                "name": cookie.name(),
                "domain": cookie.domain(),
                "path": cookie.path(),
                "secure": cookie.secure().unwrap_or(false),
                "http_only": cookie.http_only().unwrap_or(false),
                "same_site": cookie.same_site().map(|rule| rule.to_string()),
                "persistent": cookie.max_age().is_some() || cookie.expires_datetime().is_some(),
            });
            self.add("cookie", cookie.name(), fields);
        }
    }

    fn page(&mut self, mut fields: Map<String, Value>) {
        for name in ["title", "description", "keywords", "canonical", "language", "mobile"] {
            self.site.insert(name.to_owned(), fields.remove(name).unwrap_or_default());
        }
        let mut list = |name| if let Some(Value::Array(items)) = fields.remove(name) { items } else { Vec::new() };
        for (place, item) in (1..).zip(list("structured_data")) {
            self.add("structured_data", &place.to_string(), item);
        }
        for (name, kind, key) in [("social_links", "social_link", "url"), ("analytics_ids", "analytics_id", "id")] {
            list(name).iter().for_each(|item| self.add(kind, item[key].as_str().unwrap_or_default(), item));
        }
    }

    fn dns(&mut self, dns: &super::dns::Answers) {
        self.set(json!({ "reverse_dns": dns.values("PTR").next(), "spf": dns.spf(), "dmarc": dns.dmarc() }));
        dns.records
            .iter()
            .for_each(|record| self.add("dns", &format!("{} {} {}", record.name, record.kind, record.value), record));
        dns.failures.iter().for_each(|(question, reason)| self.fail("dns", question, reason));
    }

    fn tls(&mut self, notes: &SiteInfo) {
        let last = notes.handshakes.last().and_then(|(_, handshake)| handshake.as_ref().ok());
        self.set(json!({
            "tls_version": last.map(|last| &last.version),
            "certificate_trusted": last.map(|last| last.trusted),
            "certificate_issuer": last.map(|last| &last.issuer),
            "certificate_expires_at": last.map(|last| last.not_after),
        }));
        for (endpoint, handshake) in &notes.handshakes {
            let Ok(handshake) = handshake.as_ref().inspect_err(|reason| self.fail("tls", endpoint, reason)) else {
                continue;
            };
            let mut fields = object(json!({ "endpoint": endpoint }));
            fields.extend(object(&**handshake));
            self.add("certificate", endpoint, fields);
            for (kind, field, values) in
                [("certificate_name", "name", &handshake.names), ("certificate_policy", "policy", &handshake.policies)]
            {
                values.iter().for_each(|value| {
                    self.add(kind, &format!("{endpoint} {value}"), json!({ "endpoint": endpoint, field: value }))
                });
            }
        }
    }
}

impl Survey {
    fn read_page(&self, page: Option<&Arc<Page>>, rows: &mut Rows) {
        let Some(plugin) = &self.prepared.page else { return };
        let found = page.map(|page| plugin.extract(page, CallMode::Crawl)).transpose();
        let found = found.unwrap_or_else(|failure| {
            rows.fail("page", &rows.entry.final_url.clone(), failure.detail);
            None
        });
        rows.page(found.and_then(|found| normalised(&found.records.first()?.json).ok()).unwrap_or_default());
    }

    /// This is the CPU's share of a site, and is kept off the I/O threads.
    pub fn read(
        &self,
        entry: &PageEntry,
        notes: &SiteInfo,
        page: Option<&Arc<Page>>,
        fingerprinter: &Fingerprinter,
    ) -> PluginResult {
        let (start, settings, host) = (Instant::now(), self.settings(), host_in(&entry.url));
        let mut rows = Rows { entry, site: Map::new(), records: Vec::new(), keys: HashSet::new() };
        // Another plugin's failure is not the site's.
        let (error, final_host) = (entry.error.filter(|&cause| cause != Cause::Plugin), host_in(&entry.final_url));
        rows.set(json!({
            "host": host,
            "domain": registered_domain(&host),
            "status": entry.status,
            "error": error,
            "final_url": entry.final_url,
            "final_domain": registered_domain(&final_host),
            "redirect_count": entry.redirects.len(),
        }));
        error
            .into_iter()
            .for_each(|_| rows.fail("http", &entry.final_url, entry.detail.as_deref().unwrap_or_default()));
        let set = notes.headers.get_all(SET_COOKIE).iter();
        let cookies: Vec<_> =
            set.filter_map(|value| RawCookie::parse(String::from_utf8_lossy(value.as_bytes())).ok()).collect();
        if settings.http {
            rows.http(notes, &cookies);
        }
        self.read_page(page, &mut rows);
        if let Some(dns) = &notes.dns {
            rows.set(json!({ "ip": dns.address() }));
            if settings.dns {
                rows.dns(dns);
            }
            match self.prepared.maps.locate(dns.address()) {
                Ok(place) => rows.set(place),
                Err(error) => rows.fail("geoip", &host, error),
            }
        }
        if settings.tls {
            rows.tls(notes);
        }
        match notes.registration.as_deref() {
            Some(Ok(registration)) => rows.set(registration),
            Some(Err(reason)) => rows.fail("registration", &host, reason),
            None => {}
        }
        let evidence = Evidence { url: &entry.final_url, notes, cookies: &cookies, page: page.map(|page| &**page) };
        for technology in self.prepared.rules.iter().flat_map(|rules| rules.detect(&evidence)) {
            rows.add("technology", technology.name, &technology);
        }
        for finding in findings::of(entry, notes, settings.expiry_warning).iter().filter(|_| settings.findings) {
            rows.add("finding", &format!("{} {}", finding.finding, finding.subject), finding);
        }
        let site = std::mem::take(&mut rows.site);
        rows.add("site", "", site);
        rows.records.rotate_right(1);
        // A site that works when its failure is tried again gets rows that say so.
        let fingerprint = fingerprinter.href_hasher([NAME, if error.is_some() { "failed" } else { "" }])(&entry.url);
        PluginResult {
            plugin: NAME.to_owned(),
            version: VERSION.to_owned(),
            time: start.elapsed(),
            fingerprint,
            records: rows.records,
            failure: None,
        }
    }
}
