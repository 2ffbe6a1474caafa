//! WHOIS (RFC 3912). Its answers have no standard form, so the usual labels are looked for.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::registration::Registration;
use crate::net::fetch::GuardedResolver;
use scrape_core::config::whois_server;
use scrape_core::text::{clip, duration};

const MAX_BYTES: u64 = 256 << 10;
const REGISTRAR: [&str; 4] = ["registrar", "sponsoring registrar", "registrar name", "registrar organization"];
const CREATED: [&str; 7] = [
    "creation date",
    "created",
    "created on",
    "registered",
    "registered on",
    "registration time",
    "domain record activated",
];
const EXPIRES: [&str; 9] = [
    "registry expiry date",
    "registrar registration expiration date",
    "expiry date",
    "expiration date",
    "expiration time",
    "expires",
    "expires on",
    "expire",
    "paid-till",
];
const UNREGISTERED: [&str; 7] = [
    "no match",
    "not found",
    "no entries found",
    "no data found",
    "no object found",
    "status: free",
    "status: available",
];

pub async fn ask(
    resolver: &GuardedResolver,
    host: &str,
    port: u16,
    domain: &str,
    timeout: Duration,
) -> Result<String, String> {
    let exchange = async {
        let (mut stream, mut answer) = (resolver.connect(host, port).await?, Vec::new());
        stream.write_all(format!("{domain}\r\n").as_bytes()).await.map_err(|error| error.to_string())?;
        stream.take(MAX_BYTES).read_to_end(&mut answer).await.map_err(|error| error.to_string())?;
        Ok(String::from_utf8_lossy(&answer).into_owned())
    };
    tokio::time::timeout(timeout, exchange)
        .await
        .unwrap_or_else(|_| Err(format!("no whole answer within {}", duration(timeout))))
}

/// A value may be on the line after its label.
fn values<'a>(answer: &'a str, labels: &'a [&str]) -> impl Iterator<Item = &'a str> {
    answer.lines().zip(answer.lines().skip(1).chain([""])).filter_map(|(line, next)| {
        let (label, value) = line.split_once(':')?;
        let value =
            if value.trim().is_empty() && !next.contains(": ") && !next.ends_with(':') { next } else { value }.trim();
        (labels.contains(&&*label.trim().trim_end_matches('.').to_ascii_lowercase()) && !value.is_empty())
            .then_some(value)
    })
}

pub fn referral(answer: &str) -> Option<(String, u16)> {
    values(answer, &["refer", "whois"]).find_map(whois_server)
}

/// From `2026-03-01T…`, `2026.03.01`, `01-Mar-2026` or `01.03.2026`.
pub fn date(text: &str) -> Option<String> {
    let parts: Vec<&str> = text.split(['-', '.', '/', ' ', ',']).filter(|part| !part.is_empty()).take(3).collect();
    let number = |part: &str| part.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok();
    let (year, month, day) = match parts[..] {
        [year, month, day] if year.len() == 4 => (year, month, day),
        [day, month, year] => (year, month, day),
        _ => return None,
    };
    let named = || {
        "jan feb mar apr may jun jul aug sep oct nov dec"
            .split(' ')
            .position(|name| month.to_ascii_lowercase().starts_with(name))
    };
    let (year, month, day) = (number(year)?, number(month).or_else(|| Some(named()? + 1))?, number(day)?);
    matches!((year, month, day), (1970..=9999, 1..=12, 1..=31)).then(|| format!("{year}-{month:02}-{day:02}"))
}

pub fn parse(answer: &str, domain: &str) -> Result<Registration, String> {
    let words = answer.split_whitespace().collect::<Vec<_>>().join(" ").to_ascii_lowercase();
    let status = |value: &str| value.split(" http").next().unwrap_or_default().trim().to_owned();
    let found = Registration {
        registered: true,
        registrar: values(answer, &REGISTRAR).next().map(str::to_owned),
        registered_on: values(answer, &CREATED).find_map(date),
        expires_on: values(answer, &EXPIRES).find_map(date),
        domain_status: values(answer, &["domain status", "status", "state"]).map(status).collect(),
        registration_source: "whois".to_owned(),
    };
    let has_details = found.registrar.is_some() || found.registered_on.is_some() || found.expires_on.is_some();
    // IANA describes the top-level domain when that has no server to refer to.
    let is_about_it =
        values(answer, &["domain", "domain name"]).next().is_none_or(|name| name.to_ascii_lowercase().contains(domain));
    match () {
        () if !has_details && UNREGISTERED.iter().any(|sign| words.contains(sign)) => {
            Ok(Registration { registration_source: found.registration_source, ..Registration::default() })
        }
        () if is_about_it && (has_details || !found.domain_status.is_empty()) => Ok(found),
        () => Err(format!("its answer says nothing of the domain: {}", clip(answer.trim(), 200))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_forms_of_answer_are_read() {
        let brief = |answer| {
            parse(answer, "a.test")
                .map(|found| format!("{} {:?} {:?}", found.registered, found.registrar, found.expires_on))
                .ok()
        };
        let full = Some(r#"true Some("R Ltd") Some("2027-03-01")"#);
        for (answer, wanted) in [
            ("Domain Name: A.TEST\r\nRegistrar: R Ltd\r\nRegistry Expiry Date: 2027-03-01T04:00:00Z\r\n", full),
            (
                "  Domain name:\n    a.test\n\n  Registrar:\n    R Ltd\n  Relevant dates:\n    Expiry date:  01-Mar-2027\n",
                full,
            ),
            ("domain....: a.test\nregistrar..: R Ltd\nexpires....: 1.3.2027 10:00:00\n", full),
            ("Domain: a.test\nStatus: connect\n", Some("true None None")),
            ("Domain: a.test\nStatus:   free\n", Some("false None None")),
            ("No match for \"A.TEST\".", Some("false None None")),
            ("domain: TEST\nstatus: ACTIVE\ncreated: 1999-06-01\n", None),
            ("Query rate exceeded.", None),
        ] {
            assert_eq!(brief(answer).as_deref(), wanted, "{answer}");
        }
    }
}
