//! Formats numbers, sizes, durations and untrusted text for messages.

use std::time::Duration;

/// The units above a byte, largest first, each with its number of bytes.
const SIZE_UNITS: [(&str, usize); 3] = [("GB", 1 << 30), ("MB", 1 << 20), ("KB", 1 << 10)];

/// Replaces every control character but the line feed, so that text from a site cannot control a terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// Puts `text` on one line. If it has more than `width` characters, an ellipsis replaces the excess.
pub fn clip(text: &str, width: usize) -> String {
    // Most text is short and plain, and can be copied as a whole.
    if text.len() <= width && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_owned();
    }
    let mut characters = text.chars().map(|c| if c.is_whitespace() { ' ' } else { c });
    let mut line: String = characters.by_ref().take(width).collect();
    if characters.next().is_some() {
        line.push('…');
    }
    line
}

/// Quotes a word for this system's shell, if it needs quotes.
pub fn quoted(word: &str) -> String {
    let plain_symbols = if cfg!(windows) { r"-_./=\:" } else { "-_./=" };
    if word.chars().all(|c| c.is_alphanumeric() || plain_symbols.contains(c)) {
        return word.to_owned();
    }
    if !cfg!(windows) {
        return format!("'{}'", word.replace('\'', r"'\''"));
    }
    // Both cmd and PowerShell read double quotes, but each expands something inside them. PowerShell's single quotes
    // keep everything as text.
    if word.contains(['$', '`', '%', '"']) { format!("'{}'", word.replace('\'', "''")) } else { format!("\"{word}\"") }
}

/// Formats bytes as lower-case hexadecimal digits.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Formats a number with commas between its thousands, as in `12,345`.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let mut grouped = String::new();
    for (index, digit) in digits.chars().enumerate() {
        let digits_left = digits.len() - index;
        if index > 0 && digits_left.is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// Formats a number with a noun that agrees with it, as in `1 page` or `2,000 pages`.
pub fn counted(number: u64, noun: &str) -> String {
    let plural_suffix = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural_suffix}", grouped(number))
}

/// Returns the noun for a record of some kind, as in `product record`. For the default kind it is just `record`.
pub fn record_noun(kind: &str) -> String {
    if kind == "record" { kind.to_owned() } else { format!("{kind} record") }
}

/// Formats a size in the units that the config uses, as in `10MB`.
pub fn size(bytes: usize) -> String {
    for (unit, unit_bytes) in SIZE_UNITS {
        if bytes >= unit_bytes {
            return format!("{}{unit}", round_to_tenths(bytes as f64 / unit_bytes as f64));
        }
    }
    format!("{bytes}B")
}

/// Formats a duration, as in `250ms`, `4.2s`, `3m 20s` or `5h 12m`.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{}s", round_to_tenths(duration.as_secs_f64())),
        seconds @ 60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}

fn round_to_tenths(number: f64) -> f64 {
    (number * 10.0).round() / 10.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_grouped_in_threes_from_the_right() {
        for (number, expected) in [
            (0, "0"),
            (999, "999"),
            (1_000, "1,000"),
            (12_345, "12,345"),
            (100_000, "100,000"),
            (1_000_001, "1,000,001"),
            (u64::MAX, "18,446,744,073,709,551,615"),
        ] {
            assert_eq!(grouped(number), expected);
        }
    }
}
