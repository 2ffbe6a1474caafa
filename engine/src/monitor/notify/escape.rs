//! Escapes one line for each chat service, so that a site's text never becomes a mention, a disguised link or markup.

/// An invisible character that keeps its neighbours from being read as one token.
const ZERO_WIDTH_SPACE: char = '\u{200b}';
/// The characters that have a meaning in Discord's Markdown or in its mentions.
const DISCORD_SPECIAL_CHARACTERS: &str = "\\*_~`|>#-[]<@";

/// Escapes a line for Slack, and for services such as Mattermost, which take its format but always read Markdown.
pub fn for_slack(line: &str) -> String {
    defuse_markdown(line).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Escapes a line for Google Chat, whose mentions and links are in angle brackets that cannot be escaped.
pub fn for_google_chat(line: &str) -> String {
    defuse_markdown(line).replace('<', "‹").replace('>', "›")
}

/// Escapes a line for a `TextRun` of an Adaptive Card, whose only markup is functions such as `{{DATE(...)}}`.
pub fn for_teams(line: &str) -> String {
    line.replace("{{", &format!("{{{ZERO_WIDTH_SPACE}{{{ZERO_WIDTH_SPACE}"))
}

/// Escapes a line for Discord.
pub fn for_discord(line: &str) -> String {
    let words: Vec<String> = line.split(' ').map(escape_word_for_discord).collect();
    words.join(" ")
}

fn escape_word_for_discord(word: &str) -> String {
    // Backslashes would break a URL. Angle brackets keep it whole, and stop Discord from showing a preview.
    if is_url(word) && !word.contains(['<', '>', '[']) {
        return format!("<{word}>");
    }

    let mut escaped = String::with_capacity(word.len());
    for character in word.chars() {
        if DISCORD_SPECIAL_CHARACTERS.contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Makes mentions and Markdown inert with characters that are invisible or look alike.
///
/// Backslashes would not do: a receiver that reads no Markdown shows them, and Mattermost removes them before it looks
/// for mentions.
fn defuse_markdown(line: &str) -> String {
    let mut words = Vec::new();
    for word in line.split(' ') {
        words.push(if is_url(word) { defuse_url(word) } else { defuse_word(word) });
    }
    let defused = words.join(" ");
    if may_start_block(&defused) { format!("{ZERO_WIDTH_SPACE}{defused}") } else { defused }
}

/// Returns whether a line may be read as a heading, a list's item, a quotation or the like.
fn may_start_block(line: &str) -> bool {
    let after_digits = line.trim_start_matches(|character: char| character.is_ascii_digit());
    if after_digits.len() < line.len() {
        return after_digits.starts_with(". ") || after_digits.starts_with(") ");
    }
    line.starts_with(|character: char| character.is_ascii_punctuation() || character == ' ')
}

/// Percent-encodes a URL's markup, so that the URL still works.
fn defuse_url(url: &str) -> String {
    url.replace('@', "%40").replace('*', "%2A").replace('`', "%60").replace("](", "]%28")
}

fn defuse_word(word: &str) -> String {
    let mut defused = String::with_capacity(word.len());
    for (index, character) in word.char_indices() {
        match character {
            '@' | ']' => defused.extend([character, ZERO_WIDTH_SPACE]),
            '*' => defused.push('∗'),
            '~' => defused.push('∼'),
            '`' => defused.push('ˋ'),
            '_' if !is_inside_word(word, index) => defused.push('＿'),
            _ => defused.push(character),
        }
    }
    defused
}

/// Returns whether the underscore at `index` is between letters or digits, as in `in_stock`, and so is no markup.
fn is_inside_word(word: &str, index: usize) -> bool {
    word[..index].ends_with(char::is_alphanumeric) && word[index + 1..].starts_with(char::is_alphanumeric)
}

fn is_url(word: &str) -> bool {
    word.starts_with("http://") || word.starts_with("https://")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mentions_and_markdown_are_defused_and_ordinary_text_is_left_alone() {
        // In the expected texts, `¦` stands for the zero-width space.
        for (line, expected) in [
            ("3M tape changed. in_stock: 1 → 0 (-100%)", "3M tape changed. in_stock: 1 → 0 (-100%)"),
            ("at http://a.example/~b/c_d_?e[f]=1", "at http://a.example/~b/c_d_?e[f]=1"),
            ("hi @channel <!here> &#64;all", "hi @¦channel &lt;!here&gt; &amp;#64;all"),
            ("a ![b](http://c.example)", "a ![b]¦(http://c.example)"),
            ("a **b** _c_ `d` ~~e~~", "a ∗∗b∗∗ ＿c＿ ˋdˋ ∼∼e∼∼"),
            ("# heading", "¦# heading"),
            ("1. item", "¦1. item"),
            ("http://a.example/@all/[b](c)", "http://a.example/%40all/[b]%28c)"),
        ] {
            assert_eq!(for_slack(line).replace(ZERO_WIDTH_SPACE, "¦"), expected);
        }
    }

    #[test]
    fn each_other_service_has_its_own_markup_defused() {
        assert_eq!(for_google_chat("a <users/all> <https://b.example|c>"), "a ‹users/all› ‹https://b.example|c›");
        assert!(!for_teams("{{{DATE(2030-01-01T00:00:00Z)}}").contains("{{"));
        assert_eq!(for_discord("http**a** http://b.example/c_d"), r"http\*\*a\*\* <http://b.example/c_d>");
    }
}
