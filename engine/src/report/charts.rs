//! Draws the report's bar charts and step charts. They are plain HTML and SVG, and need no script.

use scrape_core::text::grouped;

use super::markup::{Html, element, text};

// The area of a step chart's 290 by 100 canvas in which the line is drawn. Its left edge depends on the labels.
const PLOT_RIGHT: f64 = 282.0;
const PLOT_BOTTOM: f64 = 76.0;
const PLOT_HEIGHT: f64 = 64.0;
/// The width of the widest digit of a label, and the room between the labels and the line.
const DIGIT_WIDTH: f64 = 7.0;
const LABEL_GAP: f64 = 10.0;
/// A longer label is written with an exponent.
const MAX_LABEL_CHARS: usize = 16;

/// The colour of a bar.
#[derive(Clone, Copy)]
pub enum Tone {
    /// The bar shows something that is as it should be.
    Good,
    /// The bar shows failures.
    Bad,
    /// The bar shows something that deserves a look.
    Warn,
    /// The bar carries no judgement.
    Plain,
}

impl Tone {
    fn css_class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Warn => "warn",
            Self::Plain => "plain",
        }
    }
}

/// One bar of a chart of counts.
pub struct Bar {
    /// The text beside the bar.
    pub label: String,
    /// The number that the bar's length stands for.
    pub count: u64,
    /// The bar's colour.
    pub tone: Tone,
}

/// Returns a chart in which the bar with the largest count has the full width.
pub fn bar_chart(bars: &[Bar]) -> Html {
    let max_count = bars.iter().map(|bar| bar.count).max().unwrap_or(0).max(1);
    let mut rows = Html::default();
    for bar in bars {
        rows.push(bar_row(&bar.label, bar.count as f64 / max_count as f64, bar.tone, &grouped(bar.count)));
    }
    element("div", "bars", rows)
}

/// Returns one row for an element of the class `bars`: a label, a bar that fills `share` of the width, and a value.
pub fn bar_row(label: &str, share: f64, tone: Tone, value: &str) -> Html {
    let class = tone.css_class();
    let width = share.clamp(0.0, 1.0) * 100.0;
    let meter = format!("<span class=\"meter\"><i class=\"{class}\" style=\"width:{width:.1}%\"></i></span>");
    Html::from([element("span", "", text(label)), Html::from_markup(meter), element("b", "", text(value))])
}

/// One point of a step chart.
pub struct Point {
    /// The number of the run.
    pub run: u32,
    /// The value in that run.
    pub value: f64,
}

/// Returns a chart of a value over runs. There must be at least two points, in the order of their runs.
pub fn step_chart(points: &[Point]) -> Html {
    let low = points.iter().map(|point| point.value).fold(f64::MAX, f64::min);
    let high = points.iter().map(|point| point.value).fold(f64::MIN, f64::max);
    let first_run = points[0].run;
    let last_run = points[points.len() - 1].run;

    let [low_label, high_label] = [low, high].map(axis_label);
    let labels_end = DIGIT_WIDTH * low_label.len().max(high_label.len()) as f64;
    let left = labels_end + LABEL_GAP;
    let x_of = |run: u32| left + (PLOT_RIGHT - left) * f64::from(run - first_run) / f64::from(last_run - first_run);
    let y_of = |value: f64| {
        if high > low {
            PLOT_BOTTOM - PLOT_HEIGHT * (value - low) / (high - low)
        } else {
            // A value that never changes is drawn across the middle.
            PLOT_BOTTOM - PLOT_HEIGHT / 2.0
        }
    };

    let mut path = format!("M{left} {:.1}", y_of(points[0].value));
    let mut dots = String::new();
    for &Point { run, value } in points {
        let x = x_of(run);
        let y = y_of(value);
        path.push_str(&format!("H{x:.1}V{y:.1}"));
        dots.push_str(&format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="3"><title>Run {run}: {value}</title></circle>"#));
    }

    Html::from_markup(format!(
        "<svg viewBox=\"0 0 290 100\" role=\"img\" aria-label=\"From {low} to {high}\">\
             <path d=\"{path}\"/>\
             {dots}\
             <g text-anchor=\"end\">\
                 <text x=\"{labels_end}\" y=\"16\">{high_label}</text>\
                 <text x=\"{labels_end}\" y=\"80\">{low_label}</text>\
                 <text x=\"286\" y=\"97\">run {last_run}</text>\
             </g>\
             <text x=\"{left}\" y=\"97\">run {first_run}</text>\
         </svg>"
    ))
}

fn axis_label(value: f64) -> String {
    let in_full = value.to_string();
    if in_full.len() <= MAX_LABEL_CHARS { in_full } else { format!("{value:.4e}") }
}
