//! Reads the time zone that is written after a time. The input is in lower case.

/// No zone is further from UTC than this many hours.
const MAX_OFFSET_HOURS: u32 = 14;

/// Common time zone abbreviations and their offsets from UTC.
const ZONE_OFFSETS: [(&str, &str); 10] = [
    ("est", "-05:00"),
    ("edt", "-04:00"),
    ("cdt", "-05:00"),
    ("mst", "-07:00"),
    ("mdt", "-06:00"),
    ("pst", "-08:00"),
    ("pdt", "-07:00"),
    ("cet", "+01:00"),
    ("cest", "+02:00"),
    ("jst", "+09:00"),
];

/// Returns the zone at the start of `text` as `Z` or as in `+01:00`, unless it is missing, unknown or impossible.
pub fn parse(text: &str) -> Option<String> {
    let text = text.trim_start().trim_start_matches('(');
    let name = text.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let after_name = text[name.len()..].trim_start();
    let has_offset =
        after_name.strip_prefix(['+', '-']).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    match name {
        "" | "gmt" | "utc" if has_offset => parse_offset(after_name),
        "z" | "gmt" | "utc" => Some("Z".to_owned()),
        _ => {
            ZONE_OFFSETS.iter().find(|(abbreviation, _)| *abbreviation == name).map(|(_, offset)| (*offset).to_owned())
        }
    }
}

/// Reads an offset such as `+1`, `+0100` or `+01:00`, and returns it in the last of these forms.
fn parse_offset(text: &str) -> Option<String> {
    let (sign, unsigned) = text.split_at(1);
    let digits: String =
        unsigned.chars().take_while(|c| c.is_ascii_digit() || *c == ':').filter(|c| *c != ':').collect();
    let number: u32 = digits.parse().ok()?;
    let (hours, minutes) = match digits.len() {
        1 | 2 => (number, 0),
        3 | 4 => (number / 100, number % 100),
        _ => return None,
    };
    (hours <= MAX_OFFSET_HOURS && minutes < 60).then(|| format!("{sign}{hours:02}:{minutes:02}"))
}
