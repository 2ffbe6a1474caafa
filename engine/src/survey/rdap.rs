//! Reads the JSON documents of RDAP: a domain (RFC 9083) and the list of servers (RFC 9224).
//!
//! A part of a document that is missing or malformed is skipped.

use std::collections::HashMap;

use serde_json::Value;
use url::Url;

use super::registration::Registration;
use super::whois;

/// The `registration_source` of what is learned by RDAP.
pub const SOURCE: &str = "rdap";

/// RDAP servers, by the domain suffix that each serves.
pub type ServersBySuffix = HashMap<String, Url>;

/// Reads a bootstrap file, which lists the registries' servers.
pub fn parse_bootstrap(text: &str) -> Result<ServersBySuffix, String> {
    let file: Value =
        serde_json::from_str(text).map_err(|error| format!("its list of servers cannot be read: {error}"))?;

    let mut servers = HashMap::new();
    for service in items(&file["services"]) {
        // A service is a pair of lists: its suffixes, and its URLs. The first HTTPS URL is preferred.
        let suffixes = items(&service[0]).iter().filter_map(Value::as_str);
        let urls = items(&service[1]).iter().filter_map(|url| Url::parse(url.as_str()?).ok());
        let Some(server) = urls.min_by_key(|url| url.scheme() != "https") else { continue };
        for suffix in suffixes {
            servers.insert(suffix.to_ascii_lowercase(), server.clone());
        }
    }
    Ok(servers)
}

/// Reads a server's answer about a registered domain.
pub fn parse_domain(text: &str) -> Result<Registration, String> {
    let domain = match serde_json::from_str::<Value>(text) {
        Ok(answer) if answer["objectClassName"] == "domain" => answer,
        _ => return Err("its answer describes no domain".to_owned()),
    };
    Ok(Registration {
        registered: true,
        registrar: registrar_name(&domain).map(str::to_owned),
        registered_on: event_date(&domain, "registration"),
        expires_on: event_date(&domain, "expiration"),
        domain_status: items(&domain["status"]).iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        registration_source: SOURCE.to_owned(),
    })
}

/// Returns the full name (`fn`) in the vCard of the domain's registrar.
fn registrar_name(domain: &Value) -> Option<&str> {
    let is_registrar = |entity: &&Value| items(&entity["roles"]).iter().any(|role| role == "registrar");
    let registrar = items(&domain["entities"]).iter().find(is_registrar)?;

    // A vCard property is a list of its name, parameters, type and value.
    let properties = items(&registrar["vcardArray"][1]);
    let full_name = properties.iter().find(|property| property[0] == "fn")?;
    full_name[3].as_str()
}

/// Returns the date of the domain's first event with this action.
fn event_date(domain: &Value, action: &str) -> Option<String> {
    let event = items(&domain["events"]).iter().find(|event| event["eventAction"] == action)?;
    whois::parse_date(event["eventDate"].as_str()?)
}

/// Returns the items of an array. Any other value has none.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ => &[],
    }
}
