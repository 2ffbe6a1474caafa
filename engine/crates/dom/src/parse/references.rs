//! Decodes character references such as `&amp;`.

use htmlize::Context;
use memchr::memchr;

/// Returns the value of an attribute that is written as `text`.
pub fn decode_attribute(text: &str) -> String {
    let mut value = String::with_capacity(text.len());
    decode(text, Context::Attribute, &mut value);
    value
}

/// Appends `text` to `output`, with its references decoded by the rules for text or those for attributes.
pub fn decode(text: &str, context: Context, output: &mut String) {
    let mut rest = text;
    while let Some(start) = memchr(b'&', rest.as_bytes()) {
        output.push_str(&rest[..start]);
        rest = &rest[start..];

        // These few are most of the references on real pages, and comparing is much quicker than the full search.
        let common = [("&amp;", '&'), ("&quot;", '"'), ("&nbsp;", '\u{a0}'), ("&lt;", '<'), ("&gt;", '>')];
        if let Some((reference, character)) = common.into_iter().find(|(reference, _)| rest.starts_with(reference)) {
            output.push(character);
            rest = &rest[reference.len()..];
        } else {
            let length = max_reference_length(rest);
            output.push_str(&htmlize::unescape_in(&rest[..length], context));
            rest = &rest[length..];
        }
    }
    output.push_str(rest);
}

/// Returns how much of `text`, which starts with `&`, can affect what that reference means.
fn max_reference_length(text: &str) -> usize {
    let name = text.bytes().skip(1).take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'#');
    let length = "&".len() + name.count();
    // In an attribute, a name that is followed by `=` is no reference.
    if text[length..].starts_with([';', '=']) { length + 1 } else { length }
}
