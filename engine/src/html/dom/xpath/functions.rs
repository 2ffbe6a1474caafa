//! XPath's core functions.

use super::axes::{Axis, Item};
use super::evaluate::{Evaluation, Focus, Timed, Value, number_in};
use super::parse::Expression;

#[derive(Clone, Copy)]
pub enum Function {
    Position,
    Last,
    Count,
    Sum,
    Name,
    NamespaceUri,
    Id,
    Lang,
    HasClass,
    Substring,
    Constant(bool),
    OfTruth(fn(bool) -> bool),
    OfNumber(fn(f64) -> f64),
    OfTexts(fn(&[String]) -> Value),
}

fn round(number: f64) -> f64 {
    (number + 0.5).floor()
}

fn translate(texts: &[String]) -> Value {
    let replacement = |c| texts[1].chars().position(|from| from == c).map_or(Some(c), |at| texts[2].chars().nth(at));
    Value::Text(texts[0].chars().filter_map(replacement).collect())
}

fn halves(texts: &[String]) -> (&str, &str) {
    texts[0].split_once(&texts[1]).unwrap_or_default()
}

/// Checks a call, and fills in the argument that may be left out.
pub fn call(name: &str, mut arguments: Vec<Expression>) -> Result<Expression, String> {
    use Function::{OfNumber, OfTexts, OfTruth};
    let (function, counts) = match name {
        "position" => (Function::Position, 0..=0),
        "last" => (Function::Last, 0..=0),
        "true" | "false" => (Function::Constant(name == "true"), 0..=0),
        "count" => (Function::Count, 1..=1),
        "sum" => (Function::Sum, 1..=1),
        "name" | "local-name" => (Function::Name, 0..=1),
        "namespace-uri" => (Function::NamespaceUri, 0..=1),
        "id" => (Function::Id, 1..=1),
        "lang" => (Function::Lang, 1..=1),
        "has-class" => (Function::HasClass, 1..=usize::MAX),
        "substring" => (Function::Substring, 2..=3),
        "boolean" => (OfTruth(|truth| truth), 1..=1),
        "not" => (OfTruth(|truth| !truth), 1..=1),
        "number" => (OfNumber(|number| number), 0..=1),
        "floor" => (OfNumber(f64::floor), 1..=1),
        "ceiling" => (OfNumber(f64::ceil), 1..=1),
        "round" => (OfNumber(round), 1..=1),
        "string" => (OfTexts(|texts| Value::Text(texts.concat())), 0..=1),
        "concat" => (OfTexts(|texts| Value::Text(texts.concat())), 2..=usize::MAX),
        "starts-with" => (OfTexts(|texts| Value::Truth(texts[0].starts_with(&texts[1]))), 2..=2),
        "contains" => (OfTexts(|texts| Value::Truth(texts[0].contains(&texts[1]))), 2..=2),
        "substring-before" => (OfTexts(|texts| Value::Text(halves(texts).0.to_owned())), 2..=2),
        "substring-after" => (OfTexts(|texts| Value::Text(halves(texts).1.to_owned())), 2..=2),
        "string-length" => (OfTexts(|texts| Value::Number(texts[0].chars().count() as f64)), 0..=1),
        "normalize-space" => {
            (OfTexts(|texts| Value::Text(texts[0].split_ascii_whitespace().collect::<Vec<_>>().join(" "))), 0..=1)
        }
        "translate" => (OfTexts(translate), 3..=3),
        _ => return Err(format!("there is no function `{name}`")),
    };
    if !counts.contains(&arguments.len()) {
        return Err(format!("`{name}` has the wrong number of arguments"));
    }
    if arguments.is_empty() {
        arguments.push(Expression::Here);
    }
    if matches!(function, Function::Count | Function::Sum | Function::Name | Function::NamespaceUri) {
        arguments = vec![*arguments.remove(0).giving_nodes()?];
    }
    Ok(Expression::Call(function, arguments))
}

impl Evaluation<'_> {
    /// There is at least one argument.
    pub fn call(&self, function: Function, arguments: &[Expression], focus: Focus) -> Timed<Value> {
        let (dom, first) = (self.dom, || self.value(&arguments[0], focus));
        let texts = || self.texts(arguments.iter().map(|argument| self.value(argument, focus)));
        let each_text = || match first()? {
            Value::Items(items) => self.texts(items.into_iter().map(|item| Ok(Value::Items(vec![item])))),
            scalar => self.to_text(scalar).map(|text| vec![text]),
        };
        Ok(match function {
            Function::Position => Value::Number(focus.position as f64),
            Function::Last => Value::Number(focus.size as f64),
            Function::Constant(truth) => Value::Truth(truth),
            Function::OfTruth(apply) => Value::Truth(apply(first()?.is_true())),
            Function::OfNumber(apply) => Value::Number(apply(self.number(&arguments[0], focus)?)),
            Function::OfTexts(apply) => apply(&texts()?),
            Function::Count => Value::Number(first()?.into_items().len() as f64),
            Function::Sum => Value::Number(each_text()?.iter().map(|text| number_in(text)).sum()),
            Function::Name => Value::Text(first()?.into_items().first().map_or("", |item| item.name(dom)).to_owned()),
            Function::NamespaceUri => {
                let element = first()?.into_items().first().and_then(|item| dom.element(item.element(dom)?));
                Value::Text(element.map_or(String::new(), |element| element.name.ns.to_string()))
            }
            Function::Id => {
                let texts = each_text()?;
                let ids: std::collections::HashSet<_> =
                    texts.iter().flat_map(|text| text.split_ascii_whitespace()).collect();
                let is_named = |&id: &_| dom.attribute(id, "id").is_some_and(|id| ids.contains(id));
                Value::Items(dom.elements(None).filter(is_named).map(Item::node).collect())
            }
            Function::Lang => {
                let language =
                    Axis::AncestorOrSelf.from(focus.item, dom).find_map(|item| dom.attribute(item.id, "lang"));
                let wanted = texts()?[0].to_ascii_lowercase() + "-";
                Value::Truth(
                    language.is_some_and(|language| (language.to_ascii_lowercase() + "-").starts_with(&wanted)),
                )
            }
            Function::HasClass => {
                let classes = dom.attribute(focus.item.id, "class").unwrap_or_default();
                Value::Truth(
                    texts()?.iter().all(|wanted| classes.split_ascii_whitespace().any(|class| class == wanted)),
                )
            }
            Function::Substring => {
                let start = round(self.number(&arguments[1], focus)?);
                let end = arguments
                    .get(2)
                    .map_or(Ok(f64::INFINITY), |length| Ok(start + round(self.number(length, focus)?)))?;
                let text = self.to_text(first()?)?;
                let kept = text.chars().zip(1..).filter(|&(_, position)| (start..end).contains(&f64::from(position)));
                Value::Text(kept.map(|(c, _)| c).collect())
            }
        })
    }
}
