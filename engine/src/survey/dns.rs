//! The DNS records of a host, of its registered domain, and of its first address.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use futures_util::future::join_all;
use hickory_resolver::proto::rr::Name;
use serde::Serialize;

use super::memo::Memo;
use crate::net::fetch::GuardedResolver;
use crate::net::fetch::dns::RecordType::{A, AAAA, CAA, CNAME, MX, NS, PTR, SOA, TXT};
use crate::net::fetch::dns::{Dns, LookupError, RData, RecordType};
use scrape_core::config::SurveySettings;
use scrape_core::policy::domain::{is_address, is_localhost, without_www};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct DnsRecord {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub value: String,
    pub priority: Option<u16>,
}

#[derive(Clone, Default)]
pub struct Answers {
    pub records: Vec<DnsRecord>,
    /// The name and type that were asked for, and why there is no answer.
    pub failures: Vec<(String, String)>,
    /// The registered domain, if it is known to exist.
    pub domain: Option<String>,
}

pub struct Names {
    /// A machine with no resolver can still survey addresses.
    dns: Result<Arc<Dns>, String>,
    wants_all: bool,
    memo: Memo<Arc<Answers>>,
}

/// None for an address, a name of this machine, or a public suffix.
pub fn registered_domain(host: &str) -> Option<&str> {
    psl::domain_str(host).filter(|_| !is_address(host) && !is_localhost(host))
}

fn record(name: &str, data: &RData) -> Option<DnsRecord> {
    let bare = |name: &Name| {
        Some(name.to_ascii().trim_end_matches('.').to_ascii_lowercase())
            .filter(|name| !name.is_empty())
            .unwrap_or(".".to_owned())
    };
    let value = match data {
        RData::A(_) | RData::AAAA(_) => data.ip_addr()?.to_string(),
        RData::CNAME(target) => bare(target),
        RData::NS(target) => bare(target),
        RData::PTR(target) => bare(target),
        RData::MX(mx) => bare(&mx.exchange),
        // The serial number would be a change at every edit.
        RData::SOA(soa) => format!("{} {}", bare(&soa.mname), bare(&soa.rname)),
        RData::TXT(txt) => String::from_utf8_lossy(&txt.txt_data.concat()).into_owned(),
        RData::CAA(caa) => {
            format!("{} {} \"{}\"", u8::from(caa.issuer_critical) << 7, caa.tag, String::from_utf8_lossy(&caa.value))
        }
        _ => return None,
    };
    let priority = if let RData::MX(mx) = data { Some(mx.preference) } else { None };
    Some(DnsRecord { name: name.to_owned(), kind: data.record_type().into(), value, priority })
}

impl Answers {
    pub fn values<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a str> {
        self.records.iter().filter(move |record| record.kind == kind).map(|record| &*record.value)
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.values("A").chain(self.values("AAAA")).find_map(|value| value.parse().ok())
    }

    /// The TXT record at `prefix` under the domain that starts with `version`. None if it is not known whether there is one.
    fn policy(&self, prefix: &str, version: &str) -> Option<Option<&str>> {
        let name = format!("{prefix}{}", self.domain.as_ref()?);
        let is_it = |record: &&DnsRecord| {
            let first = record.value.split([' ', ';']).next().unwrap_or_default();
            record.name == name && record.kind == "TXT" && first.eq_ignore_ascii_case(version)
        };
        let has_failed = self.failures.iter().any(|(question, _)| *question == format!("{name} TXT"));
        (!has_failed).then(|| self.records.iter().find(is_it).map(|record| &*record.value))
    }

    pub fn spf(&self) -> Option<Option<&str>> {
        self.policy("", "v=spf1")
    }

    pub fn dmarc(&self) -> Option<Option<&str>> {
        self.policy("_dmarc.", "v=DMARC1")
    }

    fn add(&mut self, other: &Self) {
        self.records.extend_from_slice(&other.records);
        self.failures.extend_from_slice(&other.failures);
    }
}

impl Names {
    pub fn new(settings: &SurveySettings, resolver: &GuardedResolver) -> Self {
        let of_system = || Dns::new(&[], settings.timeout).map(Arc::new).map_err(|error| format!("{error:#}"));
        Self { dns: resolver.dns.clone().map_or_else(of_system, Ok), wants_all: settings.dns, memo: Memo::default() }
    }

    /// Their `domain` is the name, if that exists.
    async fn ask(&self, name: &str, kinds: &[RecordType]) -> Arc<Answers> {
        let ask = |kind| async move {
            self.dns.as_ref().map_err(|reason| LookupError::Failed(reason.clone()))?.ask(name, kind).await
        };
        let work = async {
            let mut answers = Answers::default();
            for (kind, found) in kinds.iter().zip(join_all(kinds.iter().copied().map(ask)).await) {
                match found {
                    Ok(found) => {
                        let own = found.iter().filter(|data| data.record_type() == *kind);
                        answers.records.extend(own.filter_map(|data| record(name, data)));
                        answers.domain = Some(name.to_owned());
                    }
                    Err(LookupError::NoSuchName) => {}
                    Err(LookupError::Failed(reason)) => answers.failures.push((format!("{name} {kind}"), reason)),
                }
            }
            Arc::new(answers)
        };
        self.memo.get(&format!("{name} {kinds:?}"), work).await
    }

    async fn of_host(&self, host: &str) -> Answers {
        let known = host
            .trim_matches(['[', ']'])
            .parse()
            .ok()
            .or(is_localhost(host).then_some(IpAddr::V4(Ipv4Addr::LOCALHOST)));
        let mut answers = Answers::default();
        match known {
            Some(address) => answers.records.extend(record(host, &address.into())),
            None => answers.add(&*self.ask(host, if self.wants_all { &[A, AAAA, CNAME] } else { &[A, AAAA] }).await),
        }
        // Servers give addresses in turns.
        answers.records.sort();
        if let Some(address) = answers.address().filter(|_| self.wants_all && !is_localhost(host)) {
            answers.add(&*self.ask(Name::from(address).to_ascii().trim_end_matches('.'), &[PTR]).await);
        }
        answers
    }

    pub async fn about(&self, host: &str) -> Answers {
        let Some(domain) = registered_domain(host).filter(|_| self.wants_all) else { return self.of_host(host).await };
        let (dmarc, own): (_, &[_]) =
            (format!("_dmarc.{domain}"), if without_www(host) == domain { &[] } else { &[MX, TXT, CAA] });
        let (mut answers, own, of_domain, dmarc) = tokio::join!(
            self.of_host(host),
            self.ask(host, own),
            self.ask(domain, &[NS, SOA, MX, TXT, CAA]),
            self.ask(&dmarc, &[TXT])
        );
        [&own, &of_domain, &dmarc].into_iter().for_each(|other| answers.add(other));
        answers.records.sort();
        answers.records.dedup();
        Answers { domain: of_domain.domain.clone(), ..answers }
    }
}
