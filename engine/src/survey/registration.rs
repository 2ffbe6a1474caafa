//! Who a domain is registered through, and until when: by RDAP (RFC 9082, 9083 and 9224), or else WHOIS.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use url::{Position, Url};

use super::download::{self, Missing};
use super::memo::Memo;
use super::{cache, dns, whois};
use crate::net::fetch::HttpFetcher;
use scrape_core::config::SurveySettings;
use scrape_core::policy::domain::{host_of, self_and_parents};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Dates are `YYYY-MM-DD`.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub registered: bool,
    pub registrar: Option<String>,
    pub registered_on: Option<String>,
    pub expires_on: Option<String>,
    pub domain_status: Vec<String>,
    pub registration_source: String,
}

pub struct Registries {
    fetcher: Arc<HttpFetcher>,
    rdap: Option<Url>,
    whois: Option<(String, u16)>,
    gap: Duration,
    timeout: Duration,
    /// When each server may next be asked.
    turns: Mutex<HashMap<String, Instant>>,
    /// RDAP servers by the suffix that they serve.
    bootstrap: OnceCell<Result<HashMap<String, Url>, String>>,
    /// WHOIS servers that the first has referred to, by top-level domain.
    referrals: Mutex<HashMap<String, (String, u16)>>,
    memo: Memo<Arc<Result<Registration, String>>>,
}

/// A registry knows `github.io`, and not the names under it.
fn registrable(host: &str) -> Option<&str> {
    let is_registrys = |name: &str| {
        psl::suffix(name.as_bytes()).is_some_and(|suffix| suffix == name && suffix.typ() != Some(psl::Type::Private))
    };
    self_and_parents(dns::registered_domain(host)?)
        .find(|name| name.split_once('.').is_some_and(|(_, parent)| is_registrys(parent)))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn from_rdap(domain: &Value) -> Registration {
    let date = |action: &str| {
        whois::date(list(&domain["events"]).iter().find(|event| event["eventAction"] == action)?["eventDate"].as_str()?)
    };
    let registrar =
        list(&domain["entities"]).iter().find(|entity| list(&entity["roles"]).iter().any(|role| role == "registrar"));
    let name =
        registrar.and_then(|entity| list(&entity["vcardArray"][1]).iter().find(|line| line[0] == "fn")?[3].as_str());
    Registration {
        registered: true,
        registrar: name.map(str::to_owned),
        registered_on: date("registration"),
        expires_on: date("expiration"),
        domain_status: list(&domain["status"]).iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        registration_source: "rdap".to_owned(),
    }
}

impl Registries {
    pub fn new(settings: &SurveySettings, fetcher: Arc<HttpFetcher>) -> Self {
        Self {
            fetcher,
            rdap: settings.rdap.clone(),
            whois: settings.whois.clone(),
            gap: settings.registration_gap,
            timeout: settings.timeout,
            turns: Mutex::default(),
            bootstrap: OnceCell::new(),
            referrals: Mutex::default(),
            memo: Memo::default(),
        }
    }

    /// None for a host that nobody registers.
    pub async fn about(&self, host: &str) -> Option<Arc<Result<Registration, String>>> {
        let domain = registrable(host)?;
        Some(self.memo.get(domain, async { Arc::new(self.look_up(domain).await) }).await)
    }

    async fn look_up(&self, domain: &str) -> Result<Registration, String> {
        let key = format!("registration {domain} {:?} {:?}", self.rdap.as_ref().map(Url::as_str), self.whois);
        if let Some(known) = cache::get(&key, cache::FRESH) {
            return Ok(known);
        }
        let mut found = match self.by_rdap(domain).await {
            Ok(found) => found,
            Err(first) => self.by_whois(domain).await.map_err(|second| format!("RDAP: {first}; WHOIS: {second}"))?,
        };
        found.domain_status.sort();
        cache::put(&key, &found);
        Ok(found)
    }

    /// Returns when this request may go, and puts the next one a `gap` after.
    fn take_turn(&self, server: &str, gap: Duration) -> Instant {
        let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        let turn = turns.get(server).map_or(Instant::now(), |next| Instant::now().max(*next));
        turns.insert(server.to_owned(), turn + gap);
        turn
    }

    async fn read_bootstrap(&self, url: &Url) -> Result<HashMap<String, Url>, String> {
        let text = download::json(&self.fetcher, url.clone(), self.timeout)
            .await
            .map_err(|missing| format!("{}: {missing}", host_of(url)))?;
        let file: Value =
            serde_json::from_str(&text).map_err(|error| format!("its list of servers cannot be read: {error}"))?;
        let mut servers = HashMap::new();
        for service in list(&file["services"]) {
            let urls = list(&service[1]).iter().filter_map(|url| Url::parse(url.as_str()?).ok());
            let Some(best) = urls.min_by_key(|url| url.scheme() != "https") else { continue };
            servers.extend(
                list(&service[0])
                    .iter()
                    .filter_map(|suffix| Some((suffix.as_str()?.to_ascii_lowercase(), best.clone()))),
            );
        }
        Ok(servers)
    }

    async fn by_rdap(&self, domain: &str) -> Result<Registration, String> {
        let mut server = self.rdap.as_ref().ok_or("it is off")?;
        if server.path().ends_with(".json") {
            let servers = self.bootstrap.get_or_init(|| self.read_bootstrap(server)).await.as_ref()?;
            server =
                self_and_parents(domain).find_map(|suffix| servers.get(suffix)).ok_or("its registry has no server")?;
        }
        let url = Url::parse(&format!("{}/domain/{domain}", server.as_str().trim_end_matches('/')))
            .map_err(|error| error.to_string())?;
        let (origin, mut has_waited) = (&url[..Position::BeforePath], false);
        loop {
            tokio::time::sleep_until(self.take_turn(origin, self.gap)).await;
            match download::json(&self.fetcher, url.clone(), self.timeout).await {
                Ok(text) => {
                    let answer =
                        serde_json::from_str(&text).ok().filter(|answer: &Value| answer["objectClassName"] == "domain");
                    return answer.as_ref().map(from_rdap).ok_or("its answer describes no domain".to_owned());
                }
                Err(Missing::NotFound) => {
                    return Ok(Registration { registration_source: "rdap".to_owned(), ..Registration::default() });
                }
                Err(Missing::Busy(pause)) if !has_waited && pause <= LONGEST_PAUSE => {
                    has_waited = true;
                    let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
                    turns.entry(origin.to_owned()).and_modify(|next| *next = (Instant::now() + pause).max(*next));
                }
                Err(missing) => return Err(missing.to_string()),
            }
        }
    }

    async fn by_whois(&self, domain: &str) -> Result<Registration, String> {
        let (first, top) = (self.whois.as_ref().ok_or("it is off")?, domain.rsplit('.').next().unwrap_or_default());
        let referrals = || self.referrals.lock().unwrap_or_else(PoisonError::into_inner);
        let ask = async |(host, port): &(String, u16)| {
            tokio::time::sleep_until(self.take_turn(&format!("{host}:{port}"), self.gap)).await;
            whois::ask(&self.fetcher.resolver, host, *port, domain, self.timeout)
                .await
                .map_err(|reason| format!("{host}: {reason}"))
        };
        let known = referrals().get(top).cloned();
        let mut answer = ask(known.as_ref().unwrap_or(first)).await?;
        if let Some(registry) = whois::referral(&answer).filter(|_| known.is_none()) {
            answer = ask(&registry).await?;
            referrals().insert(top.to_owned(), registry);
        }
        whois::parse(&answer, domain)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_registry_is_asked_for_the_name_that_it_has_registered() {
        let hosts = ["www.shop.co.uk", "me.github.io", "a.b.blogspot.com", "shop.test", "x.localhost", "192.0.2.1"];
        assert_eq!(
            hosts.map(super::registrable),
            [Some("shop.co.uk"), Some("github.io"), Some("blogspot.com"), Some("shop.test"), None, None]
        );
    }
}
