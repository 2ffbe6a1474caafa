//! Character references inside JSON-LD strings, which an HTML parser leaves alone but shops' templates write.

/// Decodes references that end in a semicolon. Others, as in `?a=1&copy=2`, are text.
pub fn decode(text: &str) -> String {
    let mut pieces = text.split('&');
    let mut decoded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once(';').and_then(|(name, rest)| Some((character(name)?, rest))) {
            Some((character, rest)) => {
                decoded.push(character);
                decoded.push_str(rest);
            }
            None => {
                decoded.push('&');
                decoded.push_str(piece);
            }
        }
    }
    decoded
}

/// The names of U+00A0 to U+00FF, in order.
const LATIN_1: &str = "nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg macr deg plusmn sup2 \
    sup3 acute micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 iquest Agrave Aacute Acirc Atilde Auml Aring \
    AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml ETH Ntilde Ograve Oacute Ocirc Otilde Ouml times Oslash \
    Ugrave Uacute Ucirc Uuml Yacute THORN szlig agrave aacute acirc atilde auml aring aelig ccedil egrave eacute ecirc euml \
    igrave iacute icirc iuml eth ntilde ograve oacute ocirc otilde ouml divide oslash ugrave uacute ucirc uuml yacute thorn \
    yuml";

/// The full list of names would triple the plugin's size; these are the ones that escaping functions write.
const OTHERS: &str = "&amp <lt >gt \"quot 'apos –ndash —mdash ‘lsquo ’rsquo “ldquo ”rdquo „bdquo …hellip •bull ™trade \
    €euro ′prime ″Prime ŒOElig œoelig ŠScaron šscaron";

fn character(name: &str) -> Option<char> {
    if let Some(number) = name.strip_prefix('#') {
        let code = number.strip_prefix(['x', 'X']).map_or_else(|| number.parse(), |hex| u32::from_str_radix(hex, 16));
        return char::from_u32(code.ok()?);
    }
    let other = OTHERS.split(' ').find_map(|entry| {
        let mut letters = entry.chars();
        letters.next().filter(|_| letters.as_str() == name)
    });
    other.or_else(|| LATIN_1.split(' ').zip('\u{a0}'..).find_map(|(known, c)| (known == name).then_some(c)))
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn references_are_decoded_and_bare_ampersands_kept() {
        assert_eq!(decode("Cr&egrave;me &amp; caf&#233; &#x2122;&rsquo;&yuml;"), "Crème & café ™’ÿ");
        assert_eq!(decode("R&D; ?a=1&copy=2 &"), "R&D; ?a=1&copy=2 &");
    }
}
