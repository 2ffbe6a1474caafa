//! The report's building blocks. Only they make markup, and all text that they are given is escaped.

use htmlize::escape_all_quotes;
use scrape_core::text::{clip, grouped};

#[derive(Clone, Default)]
pub struct Html(pub String);

impl<const N: usize> From<[Html; N]> for Html {
    fn from(parts: [Html; N]) -> Self {
        parts.into_iter().collect()
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

pub fn text(text: impl AsRef<str>) -> Html {
    Html(escape_all_quotes(clip(text.as_ref(), 400)).into_owned())
}

pub fn element(tag: &'static str, class: &'static str, inside: impl Into<Html>) -> Html {
    Html(format!("<{tag} class=\"{class}\">{}</{tag}>", inside.into().0))
}

pub fn note(words: impl AsRef<str>) -> Html {
    element("p", "note", text(words))
}

pub fn link(url: &str) -> Html {
    named_link(url, url.split_once("://").map_or(url, |(_, rest)| rest))
}

pub fn named_link(url: &str, name: &str) -> Html {
    match url.starts_with("http://") || url.starts_with("https://") {
        true => {
            Html(format!("<a rel=\"noreferrer\" href=\"{}\">{}</a>", escape_all_quotes(url), text(clip(name, 110)).0))
        }
        false => text(name),
    }
}

pub fn lines(all: impl IntoIterator<Item = Html>) -> Html {
    all.into_iter().map(|line| element("div", "line", line)).collect()
}

/// How many pages one cell of a table lists.
pub const PAGES_SHOWN: usize = 5;

/// A line for each of `first`, and one for the rest of `total`.
pub fn first_of(total: u64, first: impl ExactSizeIterator<Item = Html>) -> Html {
    let more = total - first.len() as u64;
    lines(first.chain((more > 0).then(|| text(format!("and {} more", grouped(more))))))
}

pub fn section(title: &str, about: &str, inside: impl Into<Html>) -> Html {
    element(
        "section",
        "",
        [element("h2", "", text(title)), if about.is_empty() { Html::default() } else { note(about) }, inside.into()],
    )
}

/// `total` counts the rows that are not shown too. With none at all, it says `if_none`.
pub fn table(heads: &[&str], rows: Vec<Vec<Html>>, total: u64, if_none: &str) -> Html {
    const OPEN_ROWS: usize = 12;
    let more = total.saturating_sub(rows.len() as u64);
    let grid = |rows: &[Vec<Html>]| {
        let row = |tag, cells: Vec<Html>| {
            element("tr", "", cells.into_iter().map(|cell| element(tag, "", cell)).collect::<Html>())
        };
        let body = rows.iter().map(|cells| row("td", cells.clone()));
        element(
            "div",
            "scroll",
            element(
                "table",
                "",
                [row("th", heads.iter().map(text).collect())].into_iter().chain(body).collect::<Html>(),
            ),
        )
    };
    let rest = if more > 0 { note(format!("And {} more.", grouped(more))) } else { Html::default() };
    match rows.split_at_checked(OPEN_ROWS).filter(|(_, others)| others.len() > 3) {
        _ if rows.is_empty() => element("p", "fine", text(if_none)),
        None => [grid(&rows), rest].into(),
        Some((first, others)) => {
            let label = element("summary", "", text(format!("Show {} more", grouped(others.len() as u64))));
            [grid(first), element("details", "", [label, grid(others), rest])].into()
        }
    }
}

/// `tone` is `good`, `bad`, `warn` or `plain`.
pub fn meter(share: f64, tone: &'static str) -> Html {
    Html(format!(
        "<span class=\"meter\"><i class=\"{tone}\" style=\"width:{:.1}%\"></i></span>",
        share.clamp(0.0, 1.0) * 100.0
    ))
}

/// Each bar has a label, a count and a tone.
pub fn bars(all: &[(String, u64, &'static str)]) -> Html {
    let most = all.iter().map(|(_, count, _)| *count).max().unwrap_or(0).max(1);
    let bar = |(label, count, tone): &(String, u64, &'static str)| {
        Html::from([
            element("span", "", text(label)),
            meter(*count as f64 / most as f64, tone),
            element("b", "", text(grouped(*count))),
        ])
    };
    element("div", "bars", all.iter().map(bar).collect::<Html>())
}

/// A value by run, as steps. There are at least two points.
pub fn steps(points: &[(u32, f64)]) -> Html {
    let (low, high) =
        points.iter().fold((f64::MAX, f64::MIN), |(low, high), &(_, value)| (low.min(value), high.max(value)));
    let (first, last) = (points[0].0, points[points.len() - 1].0);
    let x = |run: u32| 56.0 + 226.0 * f64::from(run - first) / f64::from(last - first);
    let y = |value: f64| if high > low { 76.0 - 64.0 * (value - low) / (high - low) } else { 44.0 };
    let path: String = points.iter().map(|&(run, value)| format!("H{:.1}V{:.1}", x(run), y(value))).collect();
    let dot = |&(run, value): &(u32, f64)| {
        format!(
            "<circle cx=\"{:.1}\" cy=\"{:.1}\" r=\"3\"><title>Run {run}: {value}</title></circle>",
            x(run),
            y(value)
        )
    };
    Html(format!(
        "<svg viewBox=\"0 0 290 100\" role=\"img\" aria-label=\"From {low} to {high}\"><path d=\"M56 {:.1}{path}\"/>{}\
         <g text-anchor=\"end\"><text x=\"46\" y=\"16\">{high}</text><text x=\"46\" y=\"80\">{low}</text><text x=\"286\" y=\"97\">run {last}</text></g>\
         <text x=\"52\" y=\"97\">run {first}</text></svg>",
        y(points[0].1),
        points.iter().map(dot).collect::<String>()
    ))
}
