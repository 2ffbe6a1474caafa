//! Queries WHOIS servers (RFC 3912). Their answers have no standard form, so the usual labels are looked for.

use std::time::Duration;

use scrape_core::config::parse_whois_server;
use scrape_core::text::{clip, duration};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::registration::Registration;
use crate::net::fetch::GuardedResolver;

/// The `registration_source` of what is learned by WHOIS.
const SOURCE: &str = "whois";

/// How much of an answer is read.
const MAX_ANSWER_BYTES: u64 = 256 << 10;

/// How much of an answer that cannot be understood is quoted in the error.
const MAX_QUOTE_LENGTH: usize = 200;

/// The labels of the registrar's name. All labels here are in lower case.
const REGISTRAR_LABELS: [&str; 4] = ["registrar", "sponsoring registrar", "registrar name", "registrar organization"];

/// The labels of the date of registration.
const CREATION_LABELS: [&str; 7] = [
    "creation date",
    "created",
    "created on",
    "registered",
    "registered on",
    "registration time",
    "domain record activated",
];

/// The labels of the date of expiry.
const EXPIRY_LABELS: [&str; 9] = [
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

/// The phrases with which servers say that nobody has registered a domain.
const UNREGISTERED_PHRASES: [&str; 7] = [
    "no match",
    "not found",
    "no entries found",
    "no data found",
    "no object found",
    "status: free",
    "status: available",
];

const STATUS_LABELS: [&str; 3] = ["domain status", "status", "state"];
const DOMAIN_LABELS: [&str; 2] = ["domain", "domain name"];
const REFERRAL_LABELS: [&str; 2] = ["refer", "whois"];
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// A WHOIS server's host and port.
pub type WhoisServer = (String, u16);

/// Asks `server` about `domain`, and returns its answer.
pub async fn query(
    resolver: &GuardedResolver,
    server: &WhoisServer,
    domain: &str,
    timeout: Duration,
) -> Result<String, String> {
    match tokio::time::timeout(timeout, send_query(resolver, server, domain)).await {
        Ok(result) => result,
        Err(_) => Err(format!("no whole answer within {}", duration(timeout))),
    }
}

async fn send_query(resolver: &GuardedResolver, server: &WhoisServer, domain: &str) -> Result<String, String> {
    let (host, port) = server;
    let mut stream = resolver.connect(host, *port).await?;
    stream.write_all(format!("{domain}\r\n").as_bytes()).await.map_err(|error| error.to_string())?;

    let mut answer = Vec::new();
    stream.take(MAX_ANSWER_BYTES).read_to_end(&mut answer).await.map_err(|error| error.to_string())?;
    Ok(String::from_utf8_lossy(&answer).into_owned())
}

/// Returns the server that an answer refers to, if it names one.
pub fn find_referral(answer: &str) -> Option<WhoisServer> {
    labelled_values(answer, &REFERRAL_LABELS).find_map(parse_whois_server)
}

/// Reads a server's answer about `domain`. It fails if the answer says nothing about that domain.
pub fn parse_answer(answer: &str, domain: &str) -> Result<Registration, String> {
    let registration = Registration {
        registered: true,
        registrar: labelled_values(answer, &REGISTRAR_LABELS).next().map(str::to_owned),
        registered_on: labelled_values(answer, &CREATION_LABELS).find_map(parse_date),
        expires_on: labelled_values(answer, &EXPIRY_LABELS).find_map(parse_date),
        domain_status: labelled_values(answer, &STATUS_LABELS).map(status_code).collect(),
        registration_source: SOURCE.to_owned(),
    };

    let has_details =
        registration.registrar.is_some() || registration.registered_on.is_some() || registration.expires_on.is_some();
    if !has_details && says_unregistered(answer) {
        return Ok(Registration::unregistered(SOURCE));
    }

    // IANA describes the top-level domain instead, when that has no server to refer to.
    let described_domain = labelled_values(answer, &DOMAIN_LABELS).next();
    let is_about_domain = described_domain.is_none_or(|name| name.to_ascii_lowercase().contains(domain));
    if is_about_domain && (has_details || !registration.domain_status.is_empty()) {
        return Ok(registration);
    }
    Err(format!("its answer says nothing of the domain: {}", clip(answer.trim(), MAX_QUOTE_LENGTH)))
}

/// Returns whether an answer has one of the [`UNREGISTERED_PHRASES`], whatever its case and spacing.
fn says_unregistered(answer: &str) -> bool {
    let words: Vec<&str> = answer.split_whitespace().collect();
    let normalized = words.join(" ").to_ascii_lowercase();
    UNREGISTERED_PHRASES.iter().any(|phrase| normalized.contains(phrase))
}

/// Returns a status without the explanatory URL that often follows it.
fn status_code(value: &str) -> String {
    value.split(" http").next().unwrap_or_default().trim().to_owned()
}

/// Returns the values in an answer that have one of `labels`.
fn labelled_values<'a>(answer: &'a str, labels: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let next_lines = answer.lines().skip(1).chain([""]);
    answer.lines().zip(next_lines).filter_map(|(line, next_line)| labelled_value(line, next_line, labels))
}

/// Returns the value of a `label: value` line, if it has one of `labels`. The value may be on the next line.
fn labelled_value<'a>(line: &'a str, next_line: &'a str, labels: &[&str]) -> Option<&'a str> {
    let (label, value) = line.split_once(':')?;
    // Some servers pad their labels with dots.
    let label = label.trim().trim_end_matches('.').to_ascii_lowercase();
    if !labels.contains(&label.as_str()) {
        return None;
    }

    let mut value = value.trim();
    let next_line_has_label = next_line.contains(": ") || next_line.ends_with(':');
    if value.is_empty() && !next_line_has_label {
        value = next_line.trim();
    }
    if value.is_empty() { None } else { Some(value) }
}

/// Converts a date such as `2026-03-01T…`, `2026.03.01`, `01-Mar-2026` or `01.03.2026` to `YYYY-MM-DD`.
pub fn parse_date(text: &str) -> Option<String> {
    let parts: Vec<&str> = text.split(['-', '.', '/', ' ', ',']).filter(|part| !part.is_empty()).take(3).collect();
    let (year, month, day) = match parts[..] {
        [year, month, day] if year.len() == 4 => (year, month, day),
        [day, month, year] => (year, month, day),
        _ => return None,
    };

    let year = leading_number(year)?;
    let month = parse_month(month)?;
    let day = leading_number(day)?;
    let is_plausible = (1970..=9999).contains(&year) && (1..=12).contains(&month) && (1..=31).contains(&day);
    is_plausible.then(|| format!("{year}-{month:02}-{day:02}"))
}

/// Returns the number of a month that is written in digits or in English.
fn parse_month(text: &str) -> Option<usize> {
    if let Some(number) = leading_number(text) {
        return Some(number);
    }
    let name = text.to_ascii_lowercase();
    let index = MONTHS.iter().position(|abbreviation| name.starts_with(abbreviation))?;
    Some(index + 1)
}

/// Returns the number that `text` starts with.
fn leading_number(text: &str) -> Option<usize> {
    let digits = text.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the main fields that are read from `answer`, or `None` if it is rejected.
    fn summarize(answer: &str) -> Option<String> {
        let registration = parse_answer(answer, "a.test").ok()?;
        Some(format!("{} {:?} {:?}", registration.registered, registration.registrar, registration.expires_on))
    }

    #[test]
    fn the_usual_forms_of_answer_are_read() {
        let full = Some(r#"true Some("R Ltd") Some("2027-03-01")"#);
        for (answer, expected) in [
            ("Domain Name: A.TEST\r\nRegistrar: R Ltd\r\nRegistry Expiry Date: 2027-03-01T04:00:00Z\r\n", full),
            (
                "  Domain name:\n    a.test\n\n  Registrar:\n    R Ltd\n  Relevant dates:\n    \
                 Expiry date:  01-Mar-2027\n",
                full,
            ),
            ("domain....: a.test\nregistrar..: R Ltd\nexpires....: 1.3.2027 10:00:00\n", full),
            ("Domain: a.test\nStatus: connect\n", Some("true None None")),
            ("Domain: a.test\nStatus:   free\n", Some("false None None")),
            ("No match for \"A.TEST\".", Some("false None None")),
            ("domain: TEST\nstatus: ACTIVE\ncreated: 1999-06-01\n", None),
            ("Query rate exceeded.", None),
        ] {
            assert_eq!(summarize(answer).as_deref(), expected, "{answer}");
        }
    }
}
