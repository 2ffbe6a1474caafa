//! Finds the character encoding of some bytes.
//!
//! Declarations count in the HTML standard's order. The encoding is guessed only where nothing usable is declared.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, ISO_2022_JP, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252, X_USER_DEFINED};

/// How many bytes the detector is given, counted from the first that is not ASCII.
const DETECT_BYTES: usize = 64 << 10;
/// How far into a document its XML declaration is looked for.
const MAX_XML_DECLARATION_BYTES: usize = 256;
/// The escape sequence with which ISO-2022-JP, an encoding of ASCII bytes alone, switches to Japanese.
const ISO_2022_JP_ESCAPE: &[u8] = b"\x1b$B";
/// The words that may come before the number of a Windows code page. `windows` must be tried before `win`.
const CODE_PAGE_PREFIXES: [&str; 4] = ["windows", "win", "cp", "ms"];
/// In valid UTF-8, each character outside ASCII has exactly one byte that is at least this.
const MIN_UTF_8_LEADING_BYTE: u8 = 0xc0;
/// How many valid characters outside ASCII some text needs for each invalid sequence, to count as UTF-8.
const MIN_VALID_CHARACTERS_PER_ERROR: usize = 3;

/// Returns the encoding that a label names. It knows the standard's labels, and also other spellings that servers send.
pub fn for_label(label: &str) -> Option<&'static Encoding> {
    let label = label.trim_matches(|c: char| !c.is_ascii_alphanumeric()).to_ascii_lowercase();
    let compact_label = label.replace(['-', '_', ' '], "");
    for_standard_label(&label)
        .or_else(|| for_standard_label(&compact_label))
        .or_else(|| for_standard_label(&label.replace('_', "-")))
        .or_else(|| for_alias(&compact_label))
}

fn for_standard_label(label: &str) -> Option<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
}

/// Looks up a label that the standard leaves out. The label is in lower case and has no separators.
fn for_alias(alias: &str) -> Option<&'static Encoding> {
    if let Some(code_page) = CODE_PAGE_PREFIXES.iter().find_map(|prefix| alias.strip_prefix(prefix)) {
        return match code_page {
            "932" => for_standard_label("shift_jis"),
            "936" => for_standard_label("gbk"),
            "950" => for_standard_label("big5"),
            "65001" => for_standard_label("utf-8"),
            _ => for_standard_label(&format!("windows-{code_page}")),
        };
    }
    match alias {
        "utf8mb4" | "utf8sig" | "utf8bom" => for_standard_label("utf-8"),
        "latin9" => for_standard_label("iso-8859-15"),
        "eucjp" => for_standard_label("euc-jp"),
        "euckr" => for_standard_label("euc-kr"),
        "shiftjis" => for_standard_label("shift_jis"),
        _ => None,
    }
}

/// Returns the encoding that a `Content-Type` value names. The value may come from a header or a `<meta>` element.
pub fn in_content_type(value: &str) -> Option<&'static Encoding> {
    let value = value.to_ascii_lowercase();
    let after_equals = value.split("charset").skip(1).find_map(|part| part.trim_start().strip_prefix('='))?;
    let label = after_equals.trim_start_matches([' ', '"', '\'']).split([';', ',', ' ', '"', '\'']).next()?;
    for_label(label)
}

/// Corrects an encoding that a document declares in its own text, as the HTML standard says to.
///
/// A document that could be read as ASCII far enough to find its declaration is not UTF-16, whatever it declares.
pub fn as_declared_inside(encoding: &'static Encoding) -> &'static Encoding {
    if encoding == X_USER_DEFINED { WINDOWS_1252 } else { encoding.output_encoding() }
}

/// Chooses the encoding of `body`.
///
/// `header` is what the `Content-Type` header declared. `meta` finds what a `<meta>` element declared, and is called
/// only if that matters. `host` hints at the language when the encoding has to be guessed.
pub fn choose(
    body: &[u8],
    header: Option<&'static Encoding>,
    meta: impl FnOnce() -> Option<&'static Encoding>,
    host: &str,
) -> &'static Encoding {
    if let Some((encoding, _)) = Encoding::for_bom(body) {
        return encoding;
    }
    if let Some(encoding) = unmarked_utf_16(body) {
        return encoding;
    }
    let declared = header.or_else(meta).or_else(|| in_xml_declaration(body));
    declared.unwrap_or_else(|| detect(body, host))
}

/// Decodes text that comes with no header to name its encoding.
pub fn decode_unlabelled(bytes: &[u8]) -> Cow<'_, str> {
    let encoding = choose(bytes, None, || None, "");
    let (text, _, _) = encoding.decode(bytes);
    text
}

/// Recognises UTF-16 that has no byte order mark, if it starts with two ASCII characters.
fn unmarked_utf_16(body: &[u8]) -> Option<&'static Encoding> {
    match body {
        [1..0x80, 0, 1..0x80, 0, ..] => Some(UTF_16LE),
        [0, 1..0x80, 0, 1..0x80, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// Returns the encoding that a leading `<?xml ... encoding="..."?>` names.
fn in_xml_declaration(body: &[u8]) -> Option<&'static Encoding> {
    let head = &body[..body.len().min(MAX_XML_DECLARATION_BYTES)];
    let after_opening = head.trim_ascii_start().strip_prefix(b"<?xml")?;
    let declaration = after_opening.split(|&byte| byte == b'>').next()?;
    let (_, after_name) = std::str::from_utf8(declaration).ok()?.split_once("encoding")?;
    let label = after_name.split(['"', '\'']).nth(1)?;
    for_label(label).map(as_declared_inside)
}

/// Guesses the encoding from the bytes and from the host's top-level domain.
fn detect(body: &[u8], host: &str) -> &'static Encoding {
    let first_non_ascii = Encoding::ascii_valid_up_to(body);
    if first_non_ascii == body.len() {
        let has_escape = memchr::memmem::find(body, ISO_2022_JP_ESCAPE).is_some();
        return if has_escape { ISO_2022_JP } else { UTF_8 };
    }
    if is_mostly_utf_8(&body[first_non_ascii..]) {
        return UTF_8;
    }

    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let end = body.len().min(first_non_ascii + DETECT_BYTES);
    detector.feed(&body[..end], end == body.len());
    detector.guess(top_level_domain(host).map(str::as_bytes), Utf8Detection::Deny)
}

/// Returns the host's last label, if it is made of lower-case letters, which the detector always accepts.
fn top_level_domain(host: &str) -> Option<&str> {
    let label = host.rsplit('.').next()?;
    let is_usable = !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_lowercase());
    is_usable.then_some(label)
}

/// Returns whether `bytes` are UTF-8, apart from a few stray bytes or a last character that is cut short.
fn is_mostly_utf_8(bytes: &[u8]) -> bool {
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return true;
    }

    let mut valid_characters = 0;
    let mut errors = 0;
    for chunk in bytes.utf8_chunks() {
        valid_characters += chunk.valid().bytes().filter(|&byte| byte >= MIN_UTF_8_LEADING_BYTE).count();
        if !chunk.invalid().is_empty() {
            errors += 1;
        }
    }
    valid_characters >= MIN_VALID_CHARACTERS_PER_ERROR * errors
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_read_as_servers_write_them() {
        for (value, name) in [
            ("text/html; charset=cp932", Some("Shift_JIS")),
            ("text/html;CHARSET = 'Latin-1'", Some("windows-1252")),
            ("text/html; charset=\"utf_8\"; x=y", Some("UTF-8")),
            ("text/html; charset=win-1251", Some("windows-1251")),
            ("text/html; charset=cp949", Some("EUC-KR")),
            ("text/html; charset=utf-8, text/html", Some("UTF-8")),
            ("text/html; charset=iso-2022-kr", None),
            ("text/html; charset=", None),
        ] {
            assert_eq!(in_content_type(value).map(Encoding::name), name, "{value}");
        }
    }

    #[test]
    fn undeclared_text_is_detected() {
        for (text, label) in [
            ("Цена указана с учётом доставки по городу", "windows-1251"),
            ("価格は税込みで表示されています", "shift_jis"),
            ("価格", "iso-2022-jp"),
        ] {
            let (bytes, _, _) = for_label(label).unwrap().encode(text);
            assert_eq!(decode_unlabelled(&bytes), text);
        }
        assert_eq!(decode_unlabelled(b"caf\xc3\xa9 cr\xc3\xa8me d\xc3\xa9j\xc3\xa0 \xff"), "café crème déjà \u{fffd}");
        assert_eq!(decode_unlabelled(b"a\0b\0\xe9\0"), "abé");
        assert_eq!(
            decode_unlabelled(b"<?xml version='1.0' encoding='koi8-r'?>\xe4\xc1"),
            "<?xml version='1.0' encoding='koi8-r'?>Да"
        );
    }
}
