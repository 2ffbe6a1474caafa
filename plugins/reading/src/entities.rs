//! Decodes HTML character references in JSON-LD strings. Shops' templates write them there, but an HTML parser does not
//! decode the content of a script.

/// The names of U+00A0 to U+00FF, in order, separated by single spaces.
const LATIN_1_NAMES: &str = "nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg macr deg \
    plusmn sup2 sup3 acute micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 iquest Agrave Aacute Acirc \
    Atilde Auml Aring AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml ETH Ntilde Ograve Oacute Ocirc \
    Otilde Ouml times Oslash Ugrave Uacute Ucirc Uuml Yacute THORN szlig agrave aacute acirc atilde auml aring aelig \
    ccedil egrave eacute ecirc euml igrave iacute icirc iuml eth ntilde ograve oacute ocirc otilde ouml divide oslash \
    ugrave uacute ucirc uuml yacute thorn yuml";

/// The other names that common escaping functions write. Each entry is a character followed by its name. The standard's
/// full list would triple a plugin's size.
const OTHER_ENTITIES: &str = "&amp <lt >gt \"quot 'apos –ndash —mdash ‘lsquo ’rsquo “ldquo ”rdquo „bdquo …hellip \
    •bull ™trade €euro ′prime ″Prime ŒOElig œoelig ŠScaron šscaron";

/// Decodes the references that end in a semicolon. Any other ampersand, as in `?a=1&copy=2`, is kept as text.
pub fn decode(text: &str) -> String {
    let mut pieces = text.split('&');
    let mut decoded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if let Some((name, following_text)) = piece.split_once(';')
            && let Some(character) = look_up(name)
        {
            decoded.push(character);
            decoded.push_str(following_text);
        } else {
            decoded.push('&');
            decoded.push_str(piece);
        }
    }
    decoded
}

/// Returns the character for the text between `&` and `;`, such as `eacute`, `#233` or `#xE9`.
fn look_up(name: &str) -> Option<char> {
    if let Some(number) = name.strip_prefix('#') {
        let code_point = match number.strip_prefix(['x', 'X']) {
            Some(hex) => u32::from_str_radix(hex, 16),
            None => number.parse(),
        };
        return char::from_u32(code_point.ok()?);
    }

    for entry in OTHER_ENTITIES.split(' ') {
        let mut characters = entry.chars();
        let character = characters.next();
        if characters.as_str() == name {
            return character;
        }
    }
    for (known_name, character) in LATIN_1_NAMES.split(' ').zip('\u{a0}'..) {
        if known_name == name {
            return Some(character);
        }
    }
    None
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
