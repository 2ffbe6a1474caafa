//! Which encoding some bytes are in: the HTML standard's order, with detection where nothing usable is declared.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, ISO_2022_JP, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252, X_USER_DEFINED};

/// How much is given to the detector, from the first byte that is not ASCII.
const DETECT_BYTES: usize = 64 << 10;

/// Knows the standard's labels, and also those that servers send and it leaves out.
pub fn for_label(label: &str) -> Option<&'static Encoding> {
    let known = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    let label = label.trim_matches(|c: char| !c.is_ascii_alphanumeric()).to_ascii_lowercase();
    let squashed = label.replace(['-', '_', ' '], "");
    let number = |prefixes: &[&str]| prefixes.iter().find_map(|prefix| squashed.strip_prefix(prefix));
    known(&label).or_else(|| known(&squashed)).or_else(|| known(&label.replace('_', "-"))).or_else(|| {
        match number(&["windows", "win", "cp", "ms"]) {
            Some("932") => known("shift_jis"),
            Some("936") => known("gbk"),
            Some("950") => known("big5"),
            Some("65001") => known("utf-8"),
            Some(page) => known(&format!("windows-{page}")),
            None => match squashed.as_str() {
                "utf8mb4" | "utf8sig" | "utf8bom" => known("utf-8"),
                "latin9" => known("iso-8859-15"),
                "eucjp" => known("euc-jp"),
                "euckr" => known("euc-kr"),
                "shiftjis" => known("shift_jis"),
                _ => None,
            },
        }
    })
}

/// The encoding that a `Content-Type` value names, from a header or a `<meta>`.
pub fn in_content_type(value: &str) -> Option<&'static Encoding> {
    let value = value.to_ascii_lowercase();
    let label = value.split("charset").skip(1).find_map(|rest| rest.trim_start().strip_prefix('='))?;
    for_label(label.trim_start_matches([' ', '"', '\'']).split([';', ',', ' ', '"', '\'']).next()?)
}

/// A document that could be read far enough to find its declaration is not UTF-16, whatever it says.
pub fn as_declared_inside(encoding: &'static Encoding) -> &'static Encoding {
    if encoding == X_USER_DEFINED { WINDOWS_1252 } else { encoding.output_encoding() }
}

/// `meta` finds what a `<meta>` element declared, and `host` hints at the language.
pub fn choose(
    body: &[u8],
    header: Option<&'static Encoding>,
    meta: impl FnOnce() -> Option<&'static Encoding>,
    host: &str,
) -> &'static Encoding {
    let in_first_bytes = Encoding::for_bom(body).map(|(encoding, _)| encoding).or_else(|| unmarked_utf_16(body));
    in_first_bytes.or(header).or_else(meta).or_else(|| in_xml_declaration(body)).unwrap_or_else(|| detect(body, host))
}

/// Decodes text that comes with no header to name its encoding.
pub fn decode_unlabelled(bytes: &[u8]) -> Cow<'_, str> {
    choose(bytes, None, || None, "").decode(bytes).0
}

fn unmarked_utf_16(body: &[u8]) -> Option<&'static Encoding> {
    match body {
        [1..0x80, 0, 1..0x80, 0, ..] => Some(UTF_16LE),
        [0, 1..0x80, 0, 1..0x80, ..] => Some(UTF_16BE),
        _ => None,
    }
}

fn in_xml_declaration(body: &[u8]) -> Option<&'static Encoding> {
    let declaration =
        body[..body.len().min(256)].trim_ascii_start().strip_prefix(b"<?xml")?.split(|&byte| byte == b'>').next()?;
    let (_, rest) = std::str::from_utf8(declaration).ok()?.split_once("encoding")?;
    for_label(rest.split(['"', '\'']).nth(1)?).map(as_declared_inside)
}

fn detect(body: &[u8], host: &str) -> &'static Encoding {
    let first_foreign = Encoding::ascii_valid_up_to(body);
    if first_foreign == body.len() {
        return if memchr::memmem::find(body, b"\x1b$B").is_some() { ISO_2022_JP } else { UTF_8 };
    }
    if is_mostly_utf_8(&body[first_foreign..]) {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let end = body.len().min(first_foreign + DETECT_BYTES);
    detector.feed(&body[..end], end == body.len());
    let top_level_domain =
        host.rsplit('.').next().filter(|name| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase()));
    detector.guess(top_level_domain.map(str::as_bytes), Utf8Detection::Deny)
}

/// A UTF-8 page with a few stray bytes, or cut in the middle of a character, is still UTF-8.
fn is_mostly_utf_8(bytes: &[u8]) -> bool {
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return true;
    }
    let (mut good, mut bad) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        good += chunk.valid().bytes().filter(|&byte| byte >= 0xc0).count();
        bad += usize::from(!chunk.invalid().is_empty());
    }
    good >= 3 * bad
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
            assert_eq!(decode_unlabelled(&for_label(label).unwrap().encode(text).0), text);
        }
        assert_eq!(decode_unlabelled(b"caf\xc3\xa9 cr\xc3\xa8me d\xc3\xa9j\xc3\xa0 \xff"), "café crème déjà \u{fffd}");
        assert_eq!(decode_unlabelled(b"a\0b\0\xe9\0"), "abé");
        assert_eq!(
            decode_unlabelled(b"<?xml version='1.0' encoding='koi8-r'?>\xe4\xc1"),
            "<?xml version='1.0' encoding='koi8-r'?>Да"
        );
    }
}
