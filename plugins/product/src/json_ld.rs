//! JSON-LD blocks, as sloppy as shops write them. A block that cannot be mended hides no other.

use scrape_plugin_sdk::prelude::*;
use serde_json::{Deserializer, Value};

pub fn read(page: &Page) -> Result<Vec<Value>> {
    let blocks = page.select("script[type*='ld+json' i]")?;
    Ok(blocks.iter().flat_map(|block| parse(&block.raw_text())).collect())
}

/// Skips a leading comment or CDATA mark, and ignores whatever follows the last whole value.
fn parse(block: &str) -> Vec<Value> {
    let block =
        block.split_once("<![CDATA[").filter(|(before, _)| !before.contains('{')).map_or(block, |(_, rest)| rest);
    let Some(start) = block.find(['{', '[']) else { return Vec::new() };
    Deserializer::from_str(&mend(&block[start..])).into_iter().map_while(Result::ok).collect()
}

/// Mends raw line breaks and bad escapes inside strings, and trailing commas outside them.
fn mend(json: &str) -> String {
    let mut mended = String::with_capacity(json.len());
    let mut in_string = false;
    let mut characters = json.chars();
    while let Some(c) = characters.next() {
        match c {
            '"' => {
                in_string = !in_string;
                mended.push(c);
            }
            '\\' if in_string => match characters.next() {
                Some(next @ ('"' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't' | 'u')) => mended.extend([c, next]),
                next => mended.extend(next.filter(|next| !next.is_control())),
            },
            ',' if !in_string && characters.as_str().trim_start().starts_with(['}', ']']) => {}
            c if c.is_control() => mended.push(' '),
            c => mended.push(c),
        }
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_slips_are_mended() {
        for block in [
            r#"{"name": "a b"}"#,
            "/*<![CDATA[*/ {\"name\": \"a b\"}; /*]]>*/",
            "<!-- {\"name\": \"a\nb\",\n} -->",
            r#"{"name": "a\ b"}}"#,
        ] {
            assert_eq!(parse(block), [json!({"name": "a b"})], "{block}");
        }
        assert_eq!(parse(r#"{"a": ",}"}{"b": [1,]}"#), [json!({"a": ",}"}), json!({"b": [1]})]);
        assert!(parse("{broken").is_empty());
    }
}
