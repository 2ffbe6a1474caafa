//! Finds a crawler's own name in its `User-Agent` header, which may also imitate a browser's.

/// The products that browsers list in their own headers, in lower case.
const BROWSER_PRODUCTS: &str = "mozilla applewebkit gecko khtml like chrome chromium headlesschrome crios safari \
    version mobile firefox fxios edg edga edge edgios opera opr presto msie trident samsungbrowser vivaldi yabrowser \
    ubuntu build";

/// Returns the name by which robots.txt knows a user agent: `Bot` for each of `Bot/1.0`,
/// `Mozilla/5.0 (compatible; Bot/1.0)` and `Mozilla/5.0 (X11; Linux) Firefox/140.0 Bot/1.0`.
pub fn product_token(user_agent: &str) -> &str {
    let is_crawler = |token: &&str| {
        token.starts_with(|c: char| c.is_ascii_alphanumeric())
            && !BROWSER_PRODUCTS.split(' ').any(|product| token.eq_ignore_ascii_case(product))
    };
    let after_compatible = user_agent.split_once("compatible;").map(|(_, product)| leading_token(product));
    let first = leading_token(user_agent);
    if let Some(token) = after_compatible.into_iter().chain([first]).find(is_crawler) {
        return token;
    }

    // The parts alternate between the products and the comments in brackets, which mostly describe the platform.
    let parts = || user_agent.split(['(', ')']);
    let products = parts().step_by(2).flat_map(str::split_whitespace);
    let comments = parts().skip(1).step_by(2).flat_map(|comment| comment.split([';', ',', ' ']));
    let named_in_comments = comments.filter(|word| has_version(word) || word.to_ascii_lowercase().ends_with("bot"));
    let words = products.chain(named_in_comments).filter(|word| !word.contains([':', '@']));
    let names: Vec<&str> = words.map(leading_token).filter(is_crawler).collect();
    // No list has every browser's products, so a name that sounds like a crawler's comes first.
    let sounds_like_crawler =
        |name: &&&str| ["bot", "crawler", "spider"].iter().any(|word| name.to_ascii_lowercase().contains(word));
    names.iter().find(sounds_like_crawler).or(names.first()).unwrap_or(&first)
}

fn leading_token(text: &str) -> &str {
    let ends_token = |c: char| !(c.is_ascii_alphanumeric() || c == '-' || c == '_');
    text.trim_start().split(ends_token).next().unwrap_or_default()
}

fn has_version(word: &str) -> bool {
    word.split_once('/').is_some_and(|(_, version)| version.starts_with(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::product_token;

    #[test]
    fn a_browsers_products_and_platform_are_not_the_crawlers_name() {
        const CHROME: &str = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0 Mobile Safari/537.36";
        for (user_agent, expected) in [
            ("PriceBot/2.1 (+https://a.example/bot) curl/8", "PriceBot"),
            ("Mozilla/5.0 (compatible; PriceBot/2.1; +https://a.example)", "PriceBot"),
            (&format!("Mozilla/5.0 (X11; Linux x86_64) {CHROME} Electron/30.0 Price-Bot/2.1"), "Price-Bot"),
            (&format!("Mozilla/5.0 (Linux; Android 6; Nexus Build/2B) {CHROME} (PriceBot; me@a.example)"), "PriceBot"),
            ("Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; Watcher/2.1) Safari/537.36", "Watcher"),
            ("Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1; Trident/4.0) Watcher", "Watcher"),
            (&format!("Mozilla/5.0 (Windows NT 10.0; Win64; x64) {CHROME} Edg/140.0 +https://a.example"), "Mozilla"),
            ("", ""),
        ] {
            assert_eq!(product_token(user_agent), expected, "{user_agent}");
        }
    }
}
