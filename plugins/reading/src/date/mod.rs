//! Dates as pages write them, into ISO 8601. A time and a zone are given only if the text has them.

const DAY: i64 = 86_400;

/// In English, German, French, Spanish, Italian, Portuguese, Dutch, Swedish, Polish, Turkish and Russian.
const MONTHS: [&str; 12] = [
    "january januar jänner janvier enero gennaio janeiro januari stycznia ocak января январь",
    "february februar février febrero febbraio fevereiro februari lutego şubat февраля февраль",
    "march märz mars marzo março maart mrt marca mart марта",
    "april avril abril aprile kwietnia nisan апреля апрель",
    "may mai mayo maggio maio mei maj maja mayıs мая май",
    "june juni juin junio giugno junho czerwca haziran июня июнь",
    "july juli juillet julio luglio julho lipca temmuz июля июль",
    "august août agosto augustus augusti sierpnia ağustos августа",
    "september septembre septiembre settembre setembro września eylül сентября сентябрь",
    "october oktober octobre octubre ottobre outubro października ekim октября октябрь",
    "november novembre noviembre novembro listopada kasım ноября ноябрь",
    "december dezember décembre diciembre dicembre dezembro grudnia aralık декабря декабрь",
];

/// A run of digits or of letters, and what follows it.
struct Token<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Token<'_> {
    fn number(&self, most_digits: usize) -> Option<i64> {
        self.text.parse().ok().filter(|_| self.text.len() <= most_digits)
    }

    fn year(&self) -> Option<i64> {
        self.number(4).filter(|year| (1000..3000).contains(year))
    }

    /// Any start of a name will do, from three letters.
    fn month(&self) -> Option<i64> {
        let names_it =
            |names: &&str| self.text.chars().count() >= 3 && names.split(' ').any(|name| name.starts_with(self.text));
        MONTHS.iter().position(names_it).map(|index| index as i64 + 1)
    }

    fn is_joined(&self) -> bool {
        self.rest.starts_with(['-', '/', '.', '年', '月', '년', '월'])
    }
}

fn tokens(mut text: &str) -> Vec<Token<'_>> {
    const FILLERS: [&str; 10] = ["st", "nd", "rd", "th", "er", "of", "de", "del", "the", "t"];
    let is_letter = |c: char| c.is_alphabetic() && c < '\u{2e80}';
    let mut tokens = Vec::new();
    while let Some(start) = text.find(|c: char| c.is_ascii_digit() || is_letter(c)).filter(|_| tokens.len() < 200) {
        let is_number = text.as_bytes()[start].is_ascii_digit();
        let length = text[start..].find(|c: char| if is_number { !c.is_ascii_digit() } else { !is_letter(c) });
        let (token, rest) = text[start..].split_at(length.unwrap_or(text.len() - start));
        tokens.extend((!FILLERS.contains(&token)).then_some(Token { text: token, rest }));
        text = rest;
    }
    tokens
}

/// `locale` says whether `03/04/2026` starts with its month. `now` is in RFC 3339 form, for "2 days ago".
pub fn parse(text: &str, locale: Option<&str>, now: &str) -> Option<String> {
    let text = text.trim().to_lowercase();
    if let (Ok(number), 10 | 13) = (text.parse::<u64>(), text.len()) {
        return Some(instant(if text.len() == 13 { number / 1000 } else { number } as i64));
    }
    let tokens = tokens(&text);
    let month_first =
        locale.is_some_and(|tag| ["en", "en-us", "en_us"].iter().any(|known| tag.eq_ignore_ascii_case(known)));
    let found = tokens.windows(3).enumerate().find_map(|(at, three)| Some((at, calendar(three, month_first)?)));
    let Some((at, (year, month, day))) = found else { return relative(&tokens, now) };
    let time = clock(&tokens[at + 3..]).or_else(|| clock(&tokens[..at])).unwrap_or_default();
    Some(format!("{year}-{month:02}-{day:02}{time}"))
}

fn calendar(three: &[Token], month_first: bool) -> Option<(i64, i64, i64)> {
    let [a, b, c] = three else { return None };
    let date = match (a.year(), a.number(2), b.number(2)) {
        (Some(year), _, Some(month)) if a.is_joined() && b.is_joined() => (year, month, c.number(2)?),
        (Some(year), ..) => (year, b.month()?, c.number(2)?),
        (_, Some(first), Some(second)) if a.is_joined() && b.is_joined() => {
            let year = c.year().or(c.number(2).filter(|_| c.text.len() == 2).map(|year| 1970 + (year + 30) % 100))?;
            if second > 12 || (month_first && first <= 12) { (year, first, second) } else { (year, second, first) }
        }
        (_, Some(day), _) => (c.year()?, b.month()?, day),
        (.., day) => (c.year()?, a.month()?, day?),
    };
    ((1..=12).contains(&date.1) && civil(days(date)) == date).then_some(date)
}

/// As in `T14:30:00+01:00`.
fn clock(tokens: &[Token]) -> Option<String> {
    let at = tokens.iter().take(4).position(|token| token.number(2).is_some() && token.rest.starts_with(':'))?;
    let (hour, minute) = (tokens[at].number(2)?, tokens.get(at + 1)?);
    let second = tokens.get(at + 2).filter(|_| minute.rest.starts_with(':'));
    let rest =
        second.map_or(minute.rest, |second| second.rest.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit()));
    let rest = rest.trim_start().replace(".m.", "m");
    let (hour, rest) = match rest.split_at_checked(2).filter(|(_, after)| !after.starts_with(char::is_alphabetic)) {
        Some(("am", rest)) if hour <= 12 => (hour % 12, rest),
        Some(("pm", rest)) if hour <= 12 => (hour % 12 + 12, rest),
        _ => (hour, &*rest),
    };
    let (minute, second) = (minute.number(2)?, second.map_or(Some(0), |second| second.number(2))?);
    (hour < 24 && minute < 60 && second < 60)
        .then(|| format!("T{hour:02}:{minute:02}:{second:02}{}", zone(rest.trim_start())))
}

fn zone(text: &str) -> String {
    let name = text.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let offset = &text[name.len()..];
    let digits: String =
        offset.chars().skip(1).take_while(|c| c.is_ascii_digit() || *c == ':').filter(|c| *c != ':').collect();
    match (name, digits.len()) {
        ("" | "gmt" | "utc", 1..=4) if offset.starts_with(['+', '-']) => {
            let (hours, minutes) = digits.split_at(if digits.len() > 2 { digits.len() - 2 } else { digits.len() });
            format!("{}{hours:0>2}:{minutes:0>2}", &offset[..1])
        }
        ("z" | "gmt" | "utc", _) => "Z".to_owned(),
        _ => {
            let known = "est-05 edt-04 cdt-05 mst-07 mdt-06 pst-08 pdt-07 cet+01 cest+02 jst+09".split(' ');
            let mut offsets = known.filter_map(|entry| entry.strip_prefix(name).filter(|offset| offset.len() == 3));
            offsets.next().map_or(String::new(), |offset| format!("{offset}:00"))
        }
    }
}

fn relative(words: &[Token], now: &str) -> Option<String> {
    let now: Vec<i64> = tokens(now).iter().filter_map(|token| token.number(4)).collect();
    let [year, month, day, hour, minute, second, ..] = now[..] else { return None };
    let now = days((year, month, day)) * DAY + hour * 3600 + minute * 60 + second;
    let ago = words.windows(3).filter(|three| three[2].text == "ago").find_map(|three| {
        let units =
            [("sec", 1), ("min", 60), ("h", 3600), ("d", DAY), ("w", 7 * DAY), ("mo", 30 * DAY), ("y", 365 * DAY)];
        let (_, unit) = units.into_iter().find(|(start, _)| three[1].text.starts_with(start))?;
        Some((three[0].number(3).or(matches!(three[0].text, "a" | "an").then_some(1))?, unit))
    });
    let named = || {
        words
            .iter()
            .find_map(|word| Some((["today", "yesterday"].iter().position(|day| *day == word.text)? as i64, DAY)))
    };
    let (count, unit) = ago.or_else(named)?;
    let then = instant(now - count * unit);
    Some(if unit >= DAY { then[..10].to_owned() } else { then })
}

fn instant(seconds: i64) -> String {
    let ((year, month, day), time) = (civil(seconds.div_euclid(DAY)), seconds.rem_euclid(DAY));
    format!("{year:04}-{month:02}-{day:02}T{:02}:{:02}:{:02}Z", time / 3600, time / 60 % 60, time % 60)
}

/// Since 1970. Years are counted from March, so that a leap day is the last of its year.
fn days((year, month, day): (i64, i64, i64)) -> i64 {
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 719_469
}

fn civil(since_1970: i64) -> (i64, i64, i64) {
    let latest = 1971 + (since_1970 * 400).div_euclid(146_097);
    let months = (latest - 2..=latest).rev().flat_map(|year| (1..=12).rev().map(move |month| (year, month)));
    let mut dates = months.map(|(year, month)| (year, month, since_1970 - days((year, month, 0))));
    dates.find(|&(.., day)| day >= 1).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn dates_are_read_as_pages_write_them() {
        let read = |text, locale| parse(text, locale, "2024-03-01T00:30:00.000Z").unwrap_or_default();
        for (text, wanted) in [
            ("2026-03-04T05:06:07.890+0100", "2026-03-04T05:06:07+01:00"),
            ("Wed, 04 Mar 2026 05:06:07 GMT", "2026-03-04T05:06:07Z"),
            ("Posted March 4th, 2026 at 12:05 a.m. EST", "2026-03-04T00:05:00-05:00"),
            ("3:15 PM, Sept. 30, 2026", "2026-09-30T15:15:00"),
            ("4 de marzo de 2026", "2026-03-04"),
            ("1er juil. 2026", "2026-07-01"),
            ("4 марта 2026, 09:10", "2026-03-04T09:10:00"),
            ("2026年3月4日", "2026-03-04"),
            ("04.03.26", "2026-03-04"),
            ("3/24/2026", "2026-03-24"),
            ("1709253000", "2024-03-01T00:30:00Z"),
            ("Yesterday", "2024-02-29"),
            ("an hour ago", "2024-02-29T23:30:00Z"),
            ("2 weeks ago", "2024-02-16"),
            ("30 February 2026", ""),
            ("version 1.2.3", ""),
        ] {
            assert_eq!(read(text, None), wanted, "{text}");
        }
        assert_eq!([read("03/04/2026", None), read("03/04/2026", Some("en-US"))], ["2026-04-03", "2026-03-04"]);
    }
}
