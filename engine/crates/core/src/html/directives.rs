//! Parses the two instructions that may come in either a `<meta>` or a header: robots rules and refreshes.

/// Returns whether a robots `<meta>` or an `X-Robots-Tag` value forbids `agent` to follow links. The value may be
/// addressed to one crawler, as in `somebot: nofollow`.
pub fn says_nofollow(value: &str, agent: &str) -> bool {
    let value = value.to_ascii_lowercase();
    let mut rules = value.as_str();
    if let Some((prefix, after_colon)) = value.split_once(':')
        && is_crawler_name(prefix.trim())
    {
        if !prefix.trim().eq_ignore_ascii_case(agent) {
            return false;
        }
        rules = after_colon;
    }

    // Rules that have a value are skipped, since `max-image-preview: none` is not the rule `none`.
    rules
        .split([',', ';'])
        .filter(|rule| !rule.contains(':'))
        .flat_map(str::split_whitespace)
        .any(|rule| matches!(rule, "nofollow" | "none"))
}

/// Returns whether the text before the first colon names a crawler, and not a list of rules or a rule with a value.
fn is_crawler_name(prefix: &str) -> bool {
    !prefix.contains(',') && !prefix.starts_with("max-") && prefix != "unavailable_after"
}

/// Returns the URL in a refresh instruction such as `5; url='next.html'`.
pub fn refresh_target(content: &str) -> Option<&str> {
    let target = skip_delay(content)?;
    let target = strip_url_label(target).unwrap_or(target).trim_ascii_start();

    match target.chars().next()? {
        quote @ ('"' | '\'') => target[1..].split(quote).next(),
        _ => Some(target),
    }
}

/// Returns what follows a refresh instruction's delay and separator, or `None` if either is missing.
fn skip_delay(content: &str) -> Option<&str> {
    let content = content.trim_ascii_start();
    let after_delay = content.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let has_delay = after_delay.len() < content.len();
    let has_separator = after_delay.starts_with(|c: char| matches!(c, ';' | ',') || c.is_ascii_whitespace());
    if !has_delay || !has_separator {
        return None;
    }

    let after_spaces = after_delay.trim_ascii_start();
    let after_separator = after_spaces.strip_prefix([';', ',']).unwrap_or(after_spaces);
    Some(after_separator.trim_ascii_start())
}

/// Returns what follows `url=`, if the text starts with that in any case.
fn strip_url_label(text: &str) -> Option<&str> {
    let (label, after_label) = text.split_at_checked("url".len())?;
    if !label.eq_ignore_ascii_case("url") {
        return None;
    }
    after_label.trim_ascii_start().strip_prefix('=')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refresh_instructions_are_read_as_the_standard_says() {
        for (content, url) in [
            ("0;url=/a", Some("/a")),
            (" 1.5 , URL = \"/a b\" junk", Some("/a b")),
            ("3 /a", Some("/a")),
            ("0; urlish.html", Some("urlish.html")),
            ("30", None),
            ("url=/a", None),
        ] {
            assert_eq!(refresh_target(content), url, "{content}");
        }
    }

    #[test]
    fn nofollow_counts_only_when_it_is_meant_for_this_crawler() {
        for value in ["nofollow", "NOINDEX,NOFOLLOW", "none", "bot: nofollow", "max-snippet: 5, nofollow"] {
            assert!(says_nofollow(value, "Bot"), "{value}");
        }
        for value in
            ["noindex, follow", "otherbot: nofollow", "max-image-preview: none", "index, max-image-preview:none"]
        {
            assert!(!says_nofollow(value, "Bot"), "{value}");
        }
    }
}
