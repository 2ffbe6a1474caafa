//! JSON-LD blocks, as sloppy as sites write them. A block that cannot be mended hides no other.

use serde_json::{Deserializer, Value};

use crate::tree::Tree;

/// The values of each block. A block that cannot be read has none.
pub fn blocks(tree: &Tree) -> impl Iterator<Item = Vec<Value>> {
    let scripts = tree.tagged("script").map(|at| &tree[at]);
    let is_json_ld = |kind: &str| kind.to_ascii_lowercase().contains("ld+json");
    let blocks =
        scripts.filter(move |script| script.attr("type").is_some_and(is_json_ld) && !script.text.trim().is_empty());
    blocks.map(|script| parse(&script.text))
}

/// Skips a leading comment or CDATA mark, and ignores whatever follows the last whole value.
fn parse(block: &str) -> Vec<Value> {
    let block =
        block.split_once("<![CDATA[").filter(|(before, _)| !before.contains('{')).map_or(block, |(_, rest)| rest);
    let Some(json) = block.find(['{', '[']).map(|start| &block[start..]) else { return Vec::new() };
    let values = |json: &str| Deserializer::from_str(json).into_iter().map_while(Result::ok).collect();
    match serde_json::from_str(json) {
        Ok(value) => vec![value],
        Err(_) if json.contains('"') => values(&mend(json)),
        Err(_) => values(&mend(&json.replace("&quot;", "\"").replace('\'', "\""))),
    }
}

/// Whether a quote that this follows ends its string, and is not one that should have been escaped.
fn may_follow_a_string(rest: &str) -> bool {
    let after_space = rest.trim_start();
    let starts_a_member = |text: &str| text.trim_start().starts_with(['"', '{', '[', '}', ']', '/', ',']);
    match after_space.chars().next() {
        Some(',') => starts_a_member(&after_space[1..]) || after_space[1..].trim_start().starts_with(char::is_numeric),
        Some('"' | '/') => rest[..rest.len() - after_space.len()].contains('\n') || after_space.starts_with("//"),
        next => matches!(next, None | Some(':' | '}' | ']')),
    }
}

/// Mends raw line breaks, bad escapes and bare quotes inside strings; and comments, missing values, and commas that are
/// missing or spare outside them.
fn mend(json: &str) -> String {
    let (mut mended, mut in_string, mut characters) = (String::with_capacity(json.len()), false, json.chars());
    while let Some(c) = characters.next() {
        let rest = characters.as_str();
        match c {
            '"' if in_string && !may_follow_a_string(rest) => mended.push_str("\\\""),
            '"' => {
                let ends_a_value = |c: char| matches!(c, '"' | '}' | ']') || c.is_ascii_alphanumeric();
                mended.extend((!in_string && mended.ends_with(ends_a_value)).then_some(','));
                in_string = !in_string;
                mended.push(c);
            }
            '\\' if in_string => match characters.next() {
                Some(next @ ('"' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't' | 'u')) => mended.extend([c, next]),
                next => mended.extend(next.filter(|next| !next.is_control())),
            },
            _ if in_string => mended.push(if c.is_control() { ' ' } else { c }),
            '/' if rest.starts_with(['/', '*']) => {
                let closing = if rest.starts_with('/') { "\n" } else { "*/" };
                characters = rest.split_once(closing).unwrap_or_default().1.chars();
            }
            ',' | '}' | ']' => {
                mended.truncate(mended.trim_end_matches(',').len());
                mended.push_str(if mended.ends_with(':') { "null" } else { "" });
                mended.push(c);
            }
            _ => mended.extend(Some(c).filter(|c| !c.is_whitespace())),
        }
    }
    mended
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn common_slips_are_mended() {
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
        let sloppy = "{\"a\": \"27\" wide, \"new\"\",\n\"b\": \"x\"\n\"c\": ,\"d\": 1 \"e\": 2}";
        assert_eq!(parse(sloppy), [json!({"a": "27\" wide, \"new\"", "b": "x", "c": null, "d": 1, "e": 2})]);
        assert!(parse("{broken").is_empty());
    }
}
