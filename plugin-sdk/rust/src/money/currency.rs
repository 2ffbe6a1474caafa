//! Currencies' signs, words and codes.

use super::numeral::Numeral;

/// A currency, with its code unless several are written so.
pub type Sign = Option<&'static str>;

/// ISO 4217, less the funds and metals.
const CODES: &str = "AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD CAD \
    CDF CHF CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG \
    HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT \
    MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF SAR SBD SCR \
    SDG SEK SGD SOS SRD SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD UYU UZS VES VND VUV WST XAF XCD XOF XPF YER \
    ZAR ZMW";

/// Each is a code and a way to write it. `???` is for one that several currencies share.
const SIGNS: &str = "USDUS$ USDUS_$ USDU$S CADCA$ CADC$ CADC_$ CADCDN$ AUDAU$ AUDAU_$ AUDA$ NZDNZ$ HKDHK$ SGDS$ TWDNT$ BRLR$ \
    MXNMX$ EUR€ GBP£ GBP￡ INR₹ KRW₩ KRW원 JPY円 RUB₽ UAH₴ ILS₪ TRY₺ VND₫ THB฿ PHP₱ NGN₦ KZT₸ GEL₾ AZN₼ BDT৳ CRC₡ EUReur EUREur \
    EUREuro EUReuro EUReuros USDusd GBPgbp CHFchf CHFSFr CZKKč PLNzł HUFFt RONlei RONLei TRYTL MYRRM IDRRp HRKkn RSDdin RSDдин BGNлв \
    UAHгрн RUBруб KZTтг VNDđ THBบาท CNYRMB KESKSh PENS/ ILSש\"ח KWDKD BHDBD JODJD KWDد.ك SARر.س SARSR AEDد.إ AEDDhs MADDH \
    EGPج.م ???$ ???＄ ???¥ ???￥ ???¢ ???元 ???₨ ???Rs ???kr ???Kr ???Fr ???р";

pub fn is_symbol(c: char) -> bool {
    matches!(c, '$' | '¢'..='¥' | '฿' | '\u{20a0}'..='\u{20c0}' | '＄' | '￠' | '￡' | '￥')
}

fn signs() -> impl Iterator<Item = (Sign, &'static str)> {
    SIGNS.split(' ').map(|entry| (Some(&entry[..3]).filter(|&code| code != "???"), &entry[3..]))
}

fn code(word: &str) -> Option<Sign> {
    let looks_like_one = word.len() == 3 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    looks_like_one.then(|| CODES.find(word))?.map(|at| Some(&CODES[at..at + 3]))
}

pub fn named(word: &str) -> Option<Sign> {
    code(word).or_else(|| signs().find(|(_, written)| *written == word).map(|(sign, _)| sign))
}

/// Signs in these scripts are not set off from the words around them.
fn may_touch(c: char) -> bool {
    !c.is_alphabetic() || c >= '\u{e00}'
}

pub fn at_start(text: &str) -> Option<Sign> {
    let first = text.chars().next().filter(|&c| c.is_alphabetic() || !c.is_ascii() || c == '$')?;
    if may_touch(first) {
        return signs()
            .find(|(_, written)| text.starts_with(written))
            .map(|(sign, _)| sign)
            .or(is_symbol(first).then_some(None));
    }
    let word = text.split(|c: char| !c.is_alphabetic() && !matches!(c, '.' | '"')).next()?;
    named(word.trim_end_matches(['.', '"']))
}

fn at_end(text: &str) -> Option<Sign> {
    let text = text.trim_end().trim_end_matches(['.', ':']);
    let last = text.chars().next_back().filter(|&c| c.is_alphabetic() || is_symbol(c) || c == '/')?;
    let tail = text[text.ceil_char_boundary(text.len().saturating_sub(16))..].replace([' ', '\u{a0}'], "_");
    let ends_it = |written: &str| {
        let rest = tail.strip_suffix(written);
        rest.is_some_and(|rest| written.starts_with(may_touch) || rest.is_empty() || rest.ends_with(may_touch))
    };
    let word = tail.trim_end_matches(is_symbol).trim_end_matches('_').rsplit(may_touch).next()?;
    code(word)
        .or_else(|| signs().find(|(_, written)| ends_it(written)).map(|(sign, _)| sign))
        .or(is_symbol(last).then_some(None))
}

/// The currency that is written before or after an amount.
pub fn beside(numeral: &Numeral) -> Option<Sign> {
    let after = numeral.after.trim_start_matches([',', '.', '-', '–']).trim_start();
    // In "2 $5.00" the symbol belongs to the second amount.
    let is_the_next_ones = after.len() < numeral.after.len()
        && after.strip_prefix(is_symbol).is_some_and(|rest| rest.starts_with(char::is_numeric));
    let [before, after] = [at_end(numeral.before), at_start(after).filter(|_| !is_the_next_ones)];
    before.flatten().or(after.flatten()).map(Some).or(before).or(after)
}

/// Amounts in these have three decimals.
pub fn usual_decimal_mark(code: &str) -> Option<char> {
    match code {
        "BHD" | "JOD" | "KWD" | "OMR" => Some('.'),
        "TND" => Some(','),
        _ => None,
    }
}
