//! Recognizes the currency that is written beside an amount, as a symbol (`€`), a word (`euro`) or a code (`EUR`).

use Currency::{Ambiguous, Known};

use super::numeral::Numeral;

/// The currency that a sign stands for.
#[derive(Clone, Copy)]
pub enum Currency {
    /// The currency with this ISO 4217 code.
    Known(&'static str),
    /// One of several currencies that share the sign, as with `$` or `kr`.
    Ambiguous,
}

impl Currency {
    /// Returns the ISO 4217 code, unless the sign is ambiguous.
    pub fn code(self) -> Option<&'static str> {
        match self {
            Known(code) => Some(code),
            Ambiguous => None,
        }
    }
}

/// The ISO 4217 codes, without those of funds and metals, separated by spaces.
const CODES: &str = "\
    AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD CAD CDF CHF \
    CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG \
    HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD \
    MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB \
    RWF SAR SBD SCR SDG SEK SGD SOS SRD SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD UYU UZS VES VND VUV \
    WST XAF XCD XOF XPF YER ZAR ZMW";

/// The ways to write each currency other than by its code. `_` stands for a space.
///
/// The first match wins, so a sign such as `CA$` must come before `A$` and `$`.
const SIGNS: &[(Currency, &[&str])] = &[
    (Known("USD"), &["US$", "US_$", "U$S"]),
    (Known("CAD"), &["CA$", "C$", "C_$", "CDN$"]),
    (Known("AUD"), &["AU$", "AU_$", "A$"]),
    (Known("NZD"), &["NZ$"]),
    (Known("HKD"), &["HK$"]),
    (Known("SGD"), &["S$"]),
    (Known("TWD"), &["NT$"]),
    (Known("BRL"), &["R$"]),
    (Known("MXN"), &["MX$"]),
    (Known("EUR"), &["€"]),
    (Known("GBP"), &["£", "￡"]),
    (Known("INR"), &["₹"]),
    (Known("KRW"), &["₩", "원"]),
    (Known("JPY"), &["円"]),
    (Known("RUB"), &["₽"]),
    (Known("UAH"), &["₴"]),
    (Known("ILS"), &["₪"]),
    (Known("TRY"), &["₺"]),
    (Known("VND"), &["₫"]),
    (Known("THB"), &["฿"]),
    (Known("PHP"), &["₱"]),
    (Known("NGN"), &["₦"]),
    (Known("KZT"), &["₸"]),
    (Known("GEL"), &["₾"]),
    (Known("AZN"), &["₼"]),
    (Known("BDT"), &["৳"]),
    (Known("CRC"), &["₡"]),
    (Known("EUR"), &["eur", "Eur", "Euro", "euro", "euros"]),
    (Known("USD"), &["usd"]),
    (Known("GBP"), &["gbp"]),
    (Known("CHF"), &["chf", "SFr"]),
    (Known("CZK"), &["Kč"]),
    (Known("PLN"), &["zł"]),
    (Known("HUF"), &["Ft"]),
    (Known("RON"), &["lei", "Lei"]),
    (Known("TRY"), &["TL"]),
    (Known("MYR"), &["RM"]),
    (Known("IDR"), &["Rp"]),
    (Known("HRK"), &["kn"]),
    (Known("RSD"), &["din", "дин"]),
    (Known("BGN"), &["лв"]),
    (Known("UAH"), &["грн"]),
    (Known("RUB"), &["руб"]),
    (Known("KZT"), &["тг"]),
    (Known("VND"), &["đ"]),
    (Known("THB"), &["บาท"]),
    (Known("CNY"), &["RMB"]),
    (Known("KES"), &["KSh"]),
    (Known("PEN"), &["S/"]),
    (Known("ILS"), &["ש\"ח"]),
    (Known("KWD"), &["KD"]),
    (Known("BHD"), &["BD"]),
    (Known("JOD"), &["JD"]),
    (Known("KWD"), &["د.ك"]),
    (Known("SAR"), &["ر.س", "SR"]),
    (Known("AED"), &["د.إ", "Dhs"]),
    (Known("MAD"), &["DH"]),
    (Known("EGP"), &["ج.م"]),
    (Ambiguous, &["$", "＄", "¥", "￥", "¢", "元", "₨", "Rs", "kr", "Kr", "Fr", "р"]),
];

/// How many bytes before an amount are searched for a sign. Every sign is shorter than this.
const MAX_SIGN_BYTES: usize = 16;

/// The first code point of the Thai script. From here on, scripts need no space between a sign and other words.
const FIRST_UNSPACED_SCRIPT: char = '\u{e00}';

/// Whether `c` is a currency symbol, such as `$` or `€`.
pub fn is_symbol(c: char) -> bool {
    matches!(c, '$' | '¢'..='¥' | '฿' | '\u{20a0}'..='\u{20c0}' | '＄' | '￠' | '￡' | '￥')
}

/// Whether a sign may be directly beside `c`. It may not be beside a letter of a script that spaces its words.
fn is_word_boundary(c: char) -> bool {
    c >= FIRST_UNSPACED_SCRIPT || !c.is_alphabetic()
}

/// Returns the currency of the first sign in [`SIGNS`] for which `is_match` is true.
fn find_sign(is_match: impl Fn(&str) -> bool) -> Option<Currency> {
    for &(currency, signs) in SIGNS {
        if signs.iter().any(|sign| is_match(sign)) {
            return Some(currency);
        }
    }
    None
}

/// Returns the currency whose ISO 4217 code is `word`. The code must be in upper case, so "try" is not one.
fn from_code(word: &str) -> Option<Currency> {
    if word.len() != 3 || !word.bytes().all(|byte| byte.is_ascii_uppercase()) {
        return None;
    }
    let start = CODES.find(word)?;
    Some(Known(&CODES[start..start + word.len()]))
}

/// Returns the currency whose code or sign is exactly `word`.
pub fn from_word(word: &str) -> Option<Currency> {
    from_code(word).or_else(|| find_sign(|sign| sign == word))
}

/// Returns the currency that `text` starts with.
pub fn at_start(text: &str) -> Option<Currency> {
    let first = text.chars().next()?;
    if first.is_ascii() && !first.is_alphabetic() && first != '$' {
        return None;
    }

    if !is_word_boundary(first) {
        // The sign must be the whole word. Abbreviations in Arabic and Hebrew have a point or a quote inside.
        let word = text.split(|c: char| !c.is_alphabetic() && !matches!(c, '.' | '"')).next()?;
        return from_word(word.trim_end_matches(['.', '"']));
    }

    if let Some(currency) = find_sign(|sign| text.starts_with(sign)) {
        return Some(currency);
    }
    if is_symbol(first) { Some(Ambiguous) } else { None }
}

/// Returns the currency that `text` ends with, ignoring a final point or colon as in "Rs." or "EUR:".
fn at_end(text: &str) -> Option<Currency> {
    let text = text.trim_end().trim_end_matches(['.', ':']);
    let last = text.chars().next_back()?;
    if !last.is_alphabetic() && !is_symbol(last) && last != '/' {
        return None;
    }

    let tail_start = text.ceil_char_boundary(text.len().saturating_sub(MAX_SIGN_BYTES));
    let tail = text[tail_start..].replace([' ', '\u{a0}'], "_");

    // A code comes first, even with a symbol after it, as in "CAD $".
    let without_symbol = tail.trim_end_matches(is_symbol).trim_end_matches('_');
    let last_word = without_symbol.rsplit(is_word_boundary).next()?;
    if let Some(currency) = from_code(last_word) {
        return Some(currency);
    }

    if let Some(currency) = find_sign(|sign| ends_with_sign(&tail, sign)) {
        return Some(currency);
    }
    if is_symbol(last) { Some(Ambiguous) } else { None }
}

/// Whether `text` ends with `sign`, and the sign is not merely the end of a longer word.
fn ends_with_sign(text: &str, sign: &str) -> bool {
    // This is tried for every sign, and one byte rules out nearly all of them.
    if text.as_bytes().last() != sign.as_bytes().last() {
        return false;
    }
    let Some(before_sign) = text.strip_suffix(sign) else {
        return false;
    };
    sign.starts_with(is_word_boundary) || before_sign.is_empty() || before_sign.ends_with(is_word_boundary)
}

/// Returns the currency that is written after an amount.
fn after_amount(numeral: &Numeral) -> Option<Currency> {
    // The punctuation that stands for no cents, as in "49,- €", is skipped.
    let following = numeral.after.trim_start_matches([',', '.', '-', '–']).trim_start();

    // In "2 $5.00" the symbol belongs to the second amount.
    let is_separated = following.len() < numeral.after.len();
    if is_separated
        && let Some(after_symbol) = following.strip_prefix(is_symbol)
        && after_symbol.starts_with(char::is_numeric)
    {
        return None;
    }
    at_start(following)
}

/// Returns the currency that is written before or after an amount.
///
/// A known currency wins over an ambiguous one, as in "$5 CAD". Otherwise the one before the amount wins.
pub fn beside(numeral: &Numeral) -> Option<Currency> {
    let before = at_end(numeral.before);
    let after = after_amount(numeral);
    match (before, after) {
        (Some(Known(_)), _) => before,
        (_, Some(Known(_))) => after,
        _ => before.or(after),
    }
}

/// Returns the usual decimal mark of a currency whose amounts have three decimals, and `None` for any other.
///
/// Without this, the decimals of "12.500 KD" would be taken for a group of thousands.
pub fn usual_decimal_mark(code: &str) -> Option<char> {
    match code {
        "BHD" | "JOD" | "KWD" | "OMR" => Some('.'),
        "TND" => Some(','),
        _ => None,
    }
}
