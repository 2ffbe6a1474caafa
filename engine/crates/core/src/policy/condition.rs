//! The changes that a user asks to hear of, such as "price fell by 10%".

use serde_json::{Map, Value};

type Fields = Map<String, Value>;

#[derive(Debug, PartialEq)]
pub enum Condition {
    Added,
    Removed,
    InStock(bool),
    Changed(String),
    /// `sign` is -1 for a fall. It must be by at least `by`, or that many percent.
    Moved {
        field: String,
        sign: f64,
        by: f64,
        is_percent: bool,
    },
    Crossed {
        field: String,
        sign: f64,
        limit: f64,
    },
}

fn is_in_stock(fields: &Fields) -> Option<bool> {
    match ["availability", "in_stock", "stock"].into_iter().find_map(|name| fields.get(name))? {
        Value::Bool(truth) => Some(*truth),
        Value::Number(count) => Some(count.as_f64()? > 0.0),
        Value::String(text) => {
            Some(text.replace(|c: char| !c.is_alphabetic(), "").to_lowercase().starts_with("instock"))
        }
        _ => None,
    }
}

impl Condition {
    pub fn parse(text: &str) -> Option<Self> {
        let sign = |word| match word {
            "fell" | "dropped" | "below" => Some(-1.0),
            "rose" | "above" => Some(1.0),
            _ => None,
        };
        let number = |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite());
        Some(match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["added"] => Self::Added,
            ["removed"] => Self::Removed,
            ["back", "in", "stock"] => Self::InStock(true),
            ["out", "of", "stock"] => Self::InStock(false),
            [field, "changed"] => Self::Changed(field.to_owned()),
            [field, side @ ("below" | "above"), limit] => {
                Self::Crossed { field: field.to_owned(), sign: sign(side)?, limit: number(limit)? }
            }
            [_, "below" | "above", ..] => return None,
            [field, verb] => Self::Moved { field: field.to_owned(), sign: sign(verb)?, by: 0.0, is_percent: false },
            [field, verb, "by", amount] => {
                let by = number(amount.strip_suffix('%').unwrap_or(amount))?;
                Self::Moved { field: field.to_owned(), sign: sign(verb)?, by, is_percent: amount.ends_with('%') }
            }
            _ => return None,
        })
    }

    pub fn field(&self) -> Option<&str> {
        match self {
            Self::Changed(field) | Self::Moved { field, .. } | Self::Crossed { field, .. } => Some(field),
            Self::Added | Self::Removed | Self::InStock(_) => None,
        }
    }

    pub fn needs_numbers(&self) -> bool {
        matches!(self, Self::Moved { .. } | Self::Crossed { .. })
    }

    pub fn holds(&self, before: Option<&Fields>, after: Option<&Fields>) -> bool {
        /// 9.99 less a tenth is not quite 8.991 in binary.
        const ROUNDING: f64 = 1e-9;
        let numbers = |field: &str| [before, after].map(|fields| fields?.get(field)?.as_f64());
        match self {
            Self::Added => before.is_none(),
            Self::Removed => after.is_none(),
            Self::InStock(wanted) => {
                [before, after].map(|fields| is_in_stock(fields?)) == [Some(!wanted), Some(*wanted)]
            }
            Self::Changed(field) => before.zip(after).is_some_and(|(before, after)| {
                before.get(field).unwrap_or(&Value::Null) != after.get(field).unwrap_or(&Value::Null)
            }),
            Self::Moved { field, sign, by, is_percent } => {
                let [Some(before), Some(after)] = numbers(field) else { return false };
                let (moved, least) =
                    (sign * (after - before), if *is_percent { before.abs() * by / 100.0 } else { *by });
                moved > 0.0 && moved + ROUNDING >= least
            }
            Self::Crossed { field, sign, limit } => {
                numbers(field).map(|number| number.is_some_and(|number| sign * (number - limit) > 0.0)) == [false, true]
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_condition_holds_only_for_the_change_that_it_names() {
        let records = [
            json!(null),
            json!({ "price": 9.9, "availability": "OutOfStock" }),
            json!({ "price": 8.91, "availability": "InStock" }),
            json!({ "price": 8.5, "availability": "InStock" }),
            json!({ "price": null, "availability": null }),
            json!({ "price": 20, "availability": "InStock" }),
            json!(null),
        ];
        for (text, steps) in [
            ("added", &[0][..]),
            ("removed", &[5]),
            ("price fell", &[1, 2]),
            ("price fell by 10%", &[1]),
            ("price dropped by 1", &[]),
            ("price rose", &[]),
            ("price below 9", &[1]),
            ("price above 9", &[0, 4]),
            ("back in stock", &[1]),
            ("out of stock", &[]),
            ("availability changed", &[1, 3, 4]),
        ] {
            let condition = Condition::parse(text).unwrap();
            let holds = |&at: &usize| condition.holds(records[at].as_object(), records[at + 1].as_object());
            assert_eq!((0..6).filter(holds).collect::<Vec<_>>(), steps, "{text}");
        }
        assert_eq!(
            ["price", "price below", "price fell by much", "price soared"].map(Condition::parse),
            [None, None, None, None]
        );
    }
}
