//! Splits a PostgreSQL URL into connection parameters. Such a URL may list several hosts, so it is not a standard one.

use anyhow::{Context, Result, bail};
use percent_encoding::percent_decode_str;

/// A parameter's name and its decoded value. A password need not be UTF-8.
pub(super) type Pair = (String, Vec<u8>);

/// Returns the parameters in the order in which they are written. `is_parameter` says which names exist.
pub(super) fn parse(url: &str, is_parameter: fn(&str) -> bool) -> Result<Vec<Pair>> {
    let (_scheme, rest) = url.split_once("://").context("it is not a URL")?;
    let (credentials, rest) = split_credentials(rest, is_parameter);
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports) = split_hosts(authority)?;

    let mut pairs = Vec::new();
    for (name, value) in
        [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)]
    {
        if !value.is_empty() {
            pairs.push((name.to_owned(), percent_decode_str(value).collect()));
        }
    }
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').context("a parameter in its query has no `=`")?;
        let name = percent_decode_str(name).decode_utf8_lossy().into_owned();
        pairs.push((name, percent_decode_str(value).collect()));
    }
    Ok(pairs)
}

/// Splits the text after the scheme at the `@` that ends the credentials. A password may hold a `/`, `?` or `@` that is
/// not percent-encoded, and no part of it must then be taken for the host, which messages show.
fn split_credentials(text: &str, is_parameter: fn(&str) -> bool) -> (&str, &str) {
    let starts_query = |&index: &usize| text[index + 1..].split_once('=').is_some_and(|(name, _)| is_parameter(name));
    let query_start = text.match_indices('?').map(|(index, _)| index).find(starts_query).unwrap_or(text.len());
    let Some(first_at) = text[..query_start].find('@') else { return ("", text) };
    let hosts_end = text[first_at..].find(['/', '?']).map_or(text.len(), |length| first_at + length);
    let last_at = text[..hosts_end].rfind('@').unwrap_or(first_at);
    (&text[..last_at], &text[last_at + 1..])
}

/// Turns `a:1,[::1]:2` into the lists `a,::1` and `1,2`.
fn split_hosts(authority: &str) -> Result<(String, String)> {
    let mut hosts = Vec::new();
    let mut ports = Vec::new();
    for entry in authority.split(',') {
        let (host, port) = match entry.strip_prefix('[') {
            Some(bracketed) => match bracketed.split_once(']') {
                Some((address, "")) => (address, ""),
                Some((address, rest)) if rest.starts_with(':') => (address, &rest[1..]),
                _ => bail!("its IPv6 address is not written as in [::1]:5432"),
            },
            None => entry.split_once(':').unwrap_or((entry, "")),
        };
        hosts.push(host);
        ports.push(port);
    }
    Ok((hosts.join(","), ports.join(",")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_split_into_its_parameters() {
        for (url, expected) in [
            ("postgres://", ""),
            ("postgresql://me@db/shop", "user=me host=db dbname=shop"),
            ("postgres://me:p%40ss@db:1", "user=me password=p@ss host=db port=1"),
            ("postgres://me:a/b?c=d@e@db/x?user=y", "user=me password=a/b?c=d@e host=db dbname=x user=y"),
            ("postgres://db/x?user=me@corp", "host=db dbname=x user=me@corp"),
            ("postgres://a,[::1]:2,[::2]/x", "host=a,::1,::2 port=,2, dbname=x"),
            ("postgres://%2Frun%2Fdb?user=", "host=/run/db user="),
        ] {
            let pairs = parse(url, |name| name == "user").unwrap();

            let shown: Vec<String> =
                pairs.iter().map(|(name, value)| format!("{name}={}", String::from_utf8_lossy(value))).collect();
            assert_eq!(shown.join(" "), expected);
        }
    }
}
