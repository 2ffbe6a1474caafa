//! Parses a page's JSON-LD blocks, and repairs the syntax errors that sites commonly make. A block that cannot be
//! repaired does not affect the others.

use serde_json::{Deserializer, Value};

use crate::tree::{Node, Tree};

/// Returns the JSON values of each block that is not blank. The list is empty for a block that cannot be parsed.
pub fn blocks(tree: &Tree) -> impl Iterator<Item = Vec<Value>> {
    let scripts = tree.elements_by_tag("script").map(|index| &tree[index]);
    scripts.filter(|script| holds_json_ld(script)).map(|script| parse(script.text))
}

fn holds_json_ld(script: &Node) -> bool {
    let Some(media_type) = script.attr("type") else { return false };
    media_type.to_ascii_lowercase().contains("ld+json") && !script.text.trim().is_empty()
}

/// Parses one block. It skips a leading comment or CDATA marker, and ignores whatever follows the last complete value.
fn parse(mut block: &str) -> Vec<Value> {
    // The marker's own brackets must not be taken for the start of an array.
    if let Some((before_marker, after_marker)) = block.split_once("<![CDATA[")
        && !before_marker.contains('{')
    {
        block = after_marker;
    }
    let Some(start) = block.find(['{', '[']) else { return Vec::new() };
    let json = &block[start..];
    if let Ok(value) = serde_json::from_str(json) {
        return vec![value];
    }

    let repaired = if json.contains('"') {
        repair(json)
    } else {
        // The block's quotes are either HTML-escaped or single.
        repair(&json.replace("&quot;", "\"").replace('\'', "\""))
    };
    Deserializer::from_str(&repaired).into_iter().map_while(Result::ok).collect()
}

/// Rewrites almost valid JSON as valid JSON.
///
/// Inside strings, it fixes raw line breaks, invalid escapes and unescaped quotes. Outside them, it removes comments,
/// whitespace and extra commas, and adds missing commas and values.
fn repair(json: &str) -> String {
    let mut repaired = String::with_capacity(json.len());
    let mut in_string = false;
    let mut characters = json.chars();
    while let Some(c) = characters.next() {
        let following = characters.as_str();
        if in_string {
            match c {
                '"' if is_closing_quote(following) => {
                    repaired.push('"');
                    in_string = false;
                }
                '"' => repaired.push_str("\\\""),
                '\\' => push_escape(&mut repaired, characters.next()),
                _ if c.is_control() => repaired.push(' '),
                _ => repaired.push(c),
            }
        } else {
            match c {
                '"' => {
                    push_opening_quote(&mut repaired);
                    in_string = true;
                }
                '/' if following.starts_with(['/', '*']) => characters = skip_comment(following).chars(),
                ',' | '}' | ']' => push_delimiter(&mut repaired, c),
                _ if c.is_whitespace() => {}
                _ => repaired.push(c),
            }
        }
    }
    repaired
}

/// Guesses from the `following` text whether a quote ends its string, or is one that should have been escaped.
fn is_closing_quote(following: &str) -> bool {
    let trimmed = following.trim_start();
    match trimmed.chars().next() {
        None | Some(':' | '}' | ']') => true,
        // Prose has commas too, so what follows the comma must look like JSON.
        Some(',') => {
            let after_comma = trimmed[1..].trim_start();
            after_comma.starts_with(['"', '{', '[', '}', ']', '/', ',']) || after_comma.starts_with(char::is_numeric)
        }
        // This may be the next key after a missing comma, or a comment.
        Some('"' | '/') => {
            let whitespace = &following[..following.len() - trimmed.len()];
            whitespace.contains('\n') || trimmed.starts_with("//")
        }
        Some(_) => false,
    }
}

/// Writes the escape sequence for the character after a backslash. If JSON has no such escape, the backslash is
/// dropped, and so is a control character.
fn push_escape(repaired: &mut String, escaped: Option<char>) {
    let Some(c) = escaped else { return };
    if matches!(c, '"' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't' | 'u') {
        repaired.push('\\');
        repaired.push(c);
    } else if !c.is_control() {
        repaired.push(c);
    }
}

/// Starts a string, and first adds the missing comma if the string directly follows a value.
fn push_opening_quote(repaired: &mut String) {
    let follows_value = repaired.ends_with(|c: char| matches!(c, '"' | '}' | ']') || c.is_ascii_alphanumeric());
    if follows_value {
        repaired.push(',');
    }
    repaired.push('"');
}

/// Writes a comma or a closing bracket. Extra commas before it are removed, and a missing value becomes `null`.
fn push_delimiter(repaired: &mut String, delimiter: char) {
    repaired.truncate(repaired.trim_end_matches(',').len());
    if repaired.ends_with(':') {
        repaired.push_str("null");
    }
    repaired.push(delimiter);
}

/// Returns the text after a comment, given the text after the comment's first slash.
fn skip_comment(after_slash: &str) -> &str {
    let terminator = if after_slash.starts_with('/') { "\n" } else { "*/" };
    match after_slash.split_once(terminator) {
        Some((_, after_comment)) => after_comment,
        None => "",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn common_syntax_errors_are_repaired() {
        for block in [
            r#"{"name": "a b"}"#,
            "/*<![CDATA[*/ {\"name\": \"a b\"}; /*]]>*/",
            "<!-- {\"name\": \"a\nb\",\n} -->",
            r#"{"name": "a\ b"}}"#,
            "{'name': 'a b'}",
            "{&quot;name&quot;: &quot;a b&quot;}",
            "{\"name\": \"a b\", // the name\n /* more */}",
        ] {
            assert_eq!(parse(block), [json!({"name": "a b"})], "{block}");
        }
        assert_eq!(parse(r#"{"a": ",}"}{"b": [1,]}"#), [json!({"a": ",}"}), json!({"b": [1]})]);
        let malformed = "{\"a\": \"27\" wide, \"new\"\",\n\"b\": \"x\"\n\"c\": ,\"d\": 1 \"e\": 2}";
        assert_eq!(parse(malformed), [json!({"a": "27\" wide, \"new\"", "b": "x", "c": null, "d": 1, "e": 2})]);
        assert!(parse("{broken").is_empty());
    }
}
