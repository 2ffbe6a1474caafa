//! Looks up the DNS records of a host, of its registered domain, and of its first address.
//!
//! Answers are cached, so sites that share a domain or an address share the queries about it.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use futures_util::future::join_all;
use hickory_resolver::proto::rr::Name;
use scrape_core::config::SurveySettings;
use scrape_core::policy::domain::{domain_under_public_suffix, is_address, is_localhost, without_www};
use serde::Serialize;

use crate::net::fetch::GuardedResolver;
use crate::net::fetch::dns::RecordType::{A, AAAA, CAA, CNAME, MX, NS, PTR, SOA, TXT};
use crate::net::fetch::dns::{Dns, LookupError, RData, RecordType};
use crate::pipeline::once_cache::OnceCache;

/// The "issuer critical" bit in the flags of a CAA record.
const CAA_CRITICAL_FLAG: u8 = 128;

/// Returns the registered domain of `host`. An IP address, a localhost name and a public suffix have none.
pub fn registered_domain(host: &str) -> Option<&str> {
    if is_address(host) || is_localhost(host) {
        return None;
    }
    domain_under_public_suffix(host)
}

/// One DNS record: the fields of a `dns` record in the output.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct DnsRecord {
    /// The name that was queried.
    pub name: String,
    /// The record's type, such as `MX`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// The record's data, as text.
    pub value: String,
    /// The preference of an MX record.
    pub priority: Option<u16>,
}

impl DnsRecord {
    /// Converts an answer about `name`. Returns `None` for a type that the survey does not report.
    fn from_data(name: &str, data: &RData) -> Option<Self> {
        let value = match data {
            RData::A(_) | RData::AAAA(_) => data.ip_addr()?.to_string(),
            RData::CNAME(target) => name_text(target),
            RData::NS(target) => name_text(target),
            RData::PTR(target) => name_text(target),
            RData::MX(mx) => name_text(&mx.exchange),
            // The serial number is left out, since it would count as a change at every edit of the zone.
            RData::SOA(soa) => format!("{} {}", name_text(&soa.mname), name_text(&soa.rname)),
            RData::TXT(txt) => String::from_utf8_lossy(&txt.txt_data.concat()).into_owned(),
            RData::CAA(caa) => {
                let flags = if caa.issuer_critical { CAA_CRITICAL_FLAG } else { 0 };
                format!("{flags} {} \"{}\"", caa.tag, String::from_utf8_lossy(&caa.value))
            }
            _ => return None,
        };
        let priority = match data {
            RData::MX(mx) => Some(mx.preference),
            _ => None,
        };
        Some(Self { name: name.to_owned(), kind: data.record_type().into(), value, priority })
    }
}

/// Returns a name in lower case and without its final dot. The root is `.`.
fn name_text(name: &Name) -> String {
    let text = name.to_ascii().trim_end_matches('.').to_ascii_lowercase();
    if text.is_empty() { ".".to_owned() } else { text }
}

/// A query that got no answer.
#[derive(Clone)]
pub struct DnsFailure {
    /// The name and type that were queried, such as `example.com TXT`.
    pub question: String,
    /// Why there is no answer.
    pub reason: String,
}

/// What is known about a domain's SPF or DMARC record.
#[derive(Clone, Copy, PartialEq)]
pub enum MailPolicy<'a> {
    /// The query failed, or the domain is not known to exist.
    Unknown,
    /// The domain has no such record.
    Absent,
    /// The domain has a record with this text.
    Present(&'a str),
}

impl<'a> MailPolicy<'a> {
    /// Returns the record's text, if one was found.
    pub fn text(self) -> Option<&'a str> {
        match self {
            Self::Present(text) => Some(text),
            Self::Unknown | Self::Absent => None,
        }
    }
}

/// The results of several DNS queries.
#[derive(Clone, Default)]
pub struct DnsAnswers {
    /// The records that were found.
    pub records: Vec<DnsRecord>,
    /// The queries that failed.
    pub failures: Vec<DnsFailure>,
    /// The registered domain, if it is known to exist.
    pub domain: Option<String>,
}

impl DnsAnswers {
    /// Returns the values of the records of one type.
    pub fn values<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a str> {
        self.records.iter().filter(move |record| record.kind == kind).map(|record| record.value.as_str())
    }

    /// Returns the first IPv4 address, or else the first IPv6 address.
    pub fn address(&self) -> Option<IpAddr> {
        self.values("A").chain(self.values("AAAA")).find_map(|value| value.parse().ok())
    }

    /// Returns the domain's SPF record.
    pub fn spf(&self) -> MailPolicy<'_> {
        self.mail_policy("", "v=spf1")
    }

    /// Returns the domain's DMARC record.
    pub fn dmarc(&self) -> MailPolicy<'_> {
        self.mail_policy("_dmarc.", "v=DMARC1")
    }

    /// Finds the TXT record that starts with `version_tag`, at the name made of `prefix` and the domain.
    fn mail_policy(&self, prefix: &str, version_tag: &str) -> MailPolicy<'_> {
        let Some(domain) = &self.domain else { return MailPolicy::Unknown };
        let name = format!("{prefix}{domain}");

        let question = format!("{name} TXT");
        if self.failures.iter().any(|failure| failure.question == question) {
            return MailPolicy::Unknown;
        }

        for record in &self.records {
            let first_term = record.value.split([' ', ';']).next().unwrap_or_default();
            if record.name == name && record.kind == "TXT" && first_term.eq_ignore_ascii_case(version_tag) {
                return MailPolicy::Present(&record.value);
            }
        }
        MailPolicy::Absent
    }

    /// Appends the records and failures of `other`, but not its domain.
    fn merge(&mut self, other: &Self) {
        self.records.extend_from_slice(&other.records);
        self.failures.extend_from_slice(&other.failures);
    }
}

/// Makes the survey's DNS queries.
pub struct DnsClient {
    /// The resolver, or why there is none. A computer without one can still survey IP addresses.
    resolver: Result<Arc<Dns>, String>,
    /// Whether all records are wanted. If not, only addresses are looked up, for GeoIP.
    wants_all_records: bool,
    /// Answers by the name and types that were queried.
    cache: OnceCache<Arc<DnsAnswers>>,
}

impl DnsClient {
    /// Creates a client that uses the fetcher's DNS servers, or the system's if the fetcher has none of its own.
    pub fn new(settings: &SurveySettings, fetcher_resolver: &GuardedResolver) -> Self {
        let resolver = match &fetcher_resolver.dns {
            Some(dns) => Ok(Arc::clone(dns)),
            None => Dns::new(&[], settings.timeout).map(Arc::new).map_err(|error| format!("{error:#}")),
        };
        Self { resolver, wants_all_records: settings.dns, cache: OnceCache::new(super::MAX_CACHED_LOOKUPS) }
    }

    /// Looks up the records of `host` and of its registered domain.
    pub async fn look_up(&self, host: &str) -> DnsAnswers {
        let domain = match registered_domain(host) {
            Some(domain) if self.wants_all_records => domain,
            _ => return self.look_up_addresses(host).await,
        };

        let dmarc_name = format!("_dmarc.{domain}");
        // A subdomain other than `www` may have mail and certificate records of its own.
        let subdomain_types: &[RecordType] = if without_www(host) == domain { &[] } else { &[MX, TXT, CAA] };
        let (mut answers, subdomain_answers, domain_answers, dmarc_answers) = tokio::join!(
            self.look_up_addresses(host),
            self.query_cached(host, subdomain_types),
            self.query_cached(domain, &[NS, SOA, MX, TXT, CAA]),
            self.query_cached(&dmarc_name, &[TXT])
        );

        answers.merge(&subdomain_answers);
        answers.merge(&domain_answers);
        answers.merge(&dmarc_answers);
        answers.records.sort();
        answers.records.dedup();
        answers.domain = domain_answers.domain.clone();
        answers
    }

    /// Looks up the addresses of `host` and, if all records are wanted, its alias and its reverse DNS.
    async fn look_up_addresses(&self, host: &str) -> DnsAnswers {
        let mut answers = DnsAnswers::default();
        if let Some(address) = fixed_address(host) {
            answers.records.extend(DnsRecord::from_data(host, &address.into()));
        } else {
            let types: &[RecordType] = if self.wants_all_records { &[A, AAAA, CNAME] } else { &[A, AAAA] };
            let host_answers = self.query_cached(host, types).await;
            answers.merge(&host_answers);
        }
        // Servers rotate their addresses, and sorting makes the first one the same on every run.
        answers.records.sort();

        if self.wants_all_records
            && !is_localhost(host)
            && let Some(address) = answers.address()
        {
            let reverse_name = Name::from(address).to_ascii();
            let reverse_answers = self.query_cached(reverse_name.trim_end_matches('.'), &[PTR]).await;
            answers.merge(&reverse_answers);
        }
        answers
    }

    async fn query_cached(&self, name: &str, types: &[RecordType]) -> Arc<DnsAnswers> {
        let key = format!("{name} {types:?}");
        self.cache.get_or_init(&key, async { Arc::new(self.query_all(name, types).await) }).await
    }

    /// Queries `name` for all of `types` at once. The answers' `domain` is `name`, if that name exists.
    async fn query_all(&self, name: &str, types: &[RecordType]) -> DnsAnswers {
        let results = join_all(types.iter().map(|&kind| self.query(name, kind))).await;

        let mut answers = DnsAnswers::default();
        for (&kind, result) in types.iter().zip(results) {
            match result {
                Ok(found) => {
                    // An answer also holds the CNAME records that led to it.
                    let requested = found.iter().filter(|data| data.record_type() == kind);
                    answers.records.extend(requested.filter_map(|data| DnsRecord::from_data(name, data)));
                    answers.domain = Some(name.to_owned());
                }
                Err(LookupError::NoSuchName) => {}
                Err(LookupError::Failed(reason)) => {
                    answers.failures.push(DnsFailure { question: format!("{name} {kind}"), reason });
                }
            }
        }
        answers
    }

    async fn query(&self, name: &str, kind: RecordType) -> Result<Vec<RData>, LookupError> {
        match &self.resolver {
            Ok(resolver) => resolver.query(name, kind).await,
            Err(reason) => Err(LookupError::Failed(reason.clone())),
        }
    }
}

/// Returns the address of a host that needs no query: an IP address or a localhost name.
fn fixed_address(host: &str) -> Option<IpAddr> {
    if let Ok(address) = host.trim_matches(['[', ']']).parse() {
        return Some(address);
    }
    is_localhost(host).then_some(IpAddr::V4(Ipv4Addr::LOCALHOST))
}
