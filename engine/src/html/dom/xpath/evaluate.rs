//! The value of an expression, by a deadline: some take far longer than the page is long.

use std::cell::Cell;
use std::time::Instant;

use super::super::{Dom, NodeId, OutOfTime};
use super::axes::{Axis, Item, Test};
use super::parse::{Expression, Operator};

/// An expression can make text far faster than the deadline would stop it from filling the memory.
const MAX_TEXT_BYTES: usize = 256 << 20;

pub enum Value {
    /// In document order.
    Items(Vec<Item>),
    Text(String),
    Number(f64),
    Truth(bool),
}

#[derive(Clone, Copy)]
pub struct Focus {
    pub item: Item,
    pub position: usize,
    pub size: usize,
}

pub struct Evaluation<'a> {
    pub dom: &'a Dom,
    deadline: Instant,
    work: Cell<usize>,
}

pub type Timed<T> = Result<T, OutOfTime>;

impl Value {
    pub fn is_true(&self) -> bool {
        match self {
            Self::Items(items) => !items.is_empty(),
            Self::Text(text) => !text.is_empty(),
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::Truth(truth) => *truth,
        }
    }

    pub fn into_items(self) -> Vec<Item> {
        if let Self::Items(items) = self { items } else { Vec::new() }
    }
}

pub fn number_in(text: &str) -> f64 {
    let text = text.trim_ascii();
    let is_plain = text.strip_prefix('-').unwrap_or(text).bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    text.parse().ok().filter(|_| is_plain).unwrap_or(f64::NAN)
}

impl<'a> Evaluation<'a> {
    pub fn new(dom: &'a Dom, deadline: Instant) -> Self {
        Self { dom, deadline, work: Cell::new(0) }
    }

    fn spend(&self, work: usize) -> Timed<()> {
        self.work.set(self.work.get() + work);
        if self.work.get() >= 512 {
            self.work.set(0);
            return if Instant::now() < self.deadline { Ok(()) } else { Err(OutOfTime) };
        }
        Ok(())
    }

    pub fn text_of(&self, item: Item) -> Timed<String> {
        let text = item.text(self.dom);
        self.spend(32 + text.len()).map(|()| text)
    }

    /// Each value as text.
    pub fn texts(&self, values: impl Iterator<Item = Timed<Value>>) -> Timed<Vec<String>> {
        let mut bytes = 0;
        let text = |value: Timed<Value>| {
            let text = self.to_text(value?)?;
            bytes += text.len();
            if bytes <= MAX_TEXT_BYTES { Ok(text) } else { Err(OutOfTime) }
        };
        values.map(text).collect()
    }

    pub fn to_text(&self, value: Value) -> Timed<String> {
        Ok(match value {
            Value::Items(items) => items.first().map_or(Ok(String::new()), |&first| self.text_of(first))?,
            Value::Text(text) => text,
            Value::Number(number) if number.is_infinite() => number.to_string().replace("inf", "Infinity"),
            // Adding zero takes the sign off a negative one.
            Value::Number(number) => (number + 0.0).to_string(),
            Value::Truth(truth) => truth.to_string(),
        })
    }

    pub fn number(&self, expression: &Expression, focus: Focus) -> Timed<f64> {
        Ok(match self.value(expression, focus)? {
            Value::Number(number) => number,
            Value::Truth(truth) => truth.into(),
            other => number_in(&self.to_text(other)?),
        })
    }

    pub fn in_order(&self, mut items: Vec<Item>) -> Vec<Item> {
        if items.len() > 1 {
            let places = self.dom.places();
            items.sort_by_key(|item| (places[item.id.index()], item.attribute));
            items.dedup();
        }
        items
    }

    pub fn value(&self, expression: &Expression, focus: Focus) -> Timed<Value> {
        self.spend(1)?;
        Ok(match expression {
            Expression::Text(text) => Value::Text(text.clone()),
            Expression::Number(number) => Value::Number(*number),
            Expression::Negative(inner) => Value::Number(-self.number(inner, focus)?),
            Expression::Binary(operator, sides) => self.binary(*operator, sides, focus)?,
            Expression::Call(function, arguments) => self.call(*function, arguments, focus)?,
            Expression::Root => Value::Items(vec![Item::node(NodeId::DOCUMENT)]),
            Expression::Here => Value::Items(vec![focus.item]),
            Expression::Filter(from, predicates) => {
                Value::Items(self.filter(self.value(from, focus)?.into_items(), predicates)?)
            }
            Expression::Step(from, axis, test, predicates) => {
                Value::Items(self.step(self.value(from, focus)?.into_items(), *axis, test, predicates)?)
            }
        })
    }

    fn step(&self, from: Vec<Item>, axis: Axis, test: &Test, predicates: &[Expression]) -> Timed<Vec<Item>> {
        // `following::td[1]` need not go on to the end of the page.
        let most =
            if let Some(Expression::Number(position)) = predicates.first() { *position as usize } else { usize::MAX };
        let (mut found, mut tidy_at) = (Vec::new(), self.dom.nodes.len());
        for item in from {
            let mut passed = 1;
            let on_axis = axis.from(item, self.dom).inspect(|_| passed += 1);
            let candidates = on_axis.filter(|&item| test.admits(item, axis, self.dom)).take(most).collect();
            self.spend(passed)?;
            found.extend(self.filter(candidates, predicates)?);
            // Many starting points may each find the same nodes.
            if found.len() > tidy_at {
                found = self.in_order(found);
                tidy_at = found.len() + self.dom.nodes.len();
            }
        }
        Ok(self.in_order(found))
    }

    fn filter(&self, mut items: Vec<Item>, predicates: &[Expression]) -> Timed<Vec<Item>> {
        for predicate in predicates {
            let size = items.len();
            for (position, item) in (1..).zip(std::mem::take(&mut items)) {
                let holds = match self.value(predicate, Focus { item, position, size })? {
                    Value::Number(number) => number == position as f64,
                    other => other.is_true(),
                };
                items.extend(holds.then_some(item));
            }
        }
        Ok(items)
    }

    fn binary(&self, operator: Operator, [left, right]: &[Expression; 2], focus: Focus) -> Timed<Value> {
        let (value, number) = (|side| self.value(side, focus), |side| self.number(side, focus));
        Ok(match operator {
            Operator::Or => Value::Truth(value(left)?.is_true() || value(right)?.is_true()),
            Operator::And => Value::Truth(value(left)?.is_true() && value(right)?.is_true()),
            Operator::Add => Value::Number(number(left)? + number(right)?),
            Operator::Subtract => Value::Number(number(left)? - number(right)?),
            Operator::Multiply => Value::Number(number(left)? * number(right)?),
            Operator::Divide => Value::Number(number(left)? / number(right)?),
            Operator::Remainder => Value::Number(number(left)? % number(right)?),
            Operator::Union => {
                Value::Items(self.in_order([value(left)?.into_items(), value(right)?.into_items()].concat()))
            }
            _ => Value::Truth(self.compare(operator, [value(left)?, value(right)?])?),
        })
    }

    /// A set of nodes compares as any one of them does, except with a truth.
    fn compare(&self, operator: Operator, sides: [Value; 2]) -> Timed<bool> {
        let is_equality = matches!(operator, Operator::Equal | Operator::Unequal);
        let has_truth = sides.iter().any(|side| matches!(side, Value::Truth(_)));
        let [left, right] = sides.map(|side| match side {
            Value::Items(_) | Value::Truth(_) if has_truth => Ok(vec![Value::Number(side.is_true().into())]),
            _ if has_truth && is_equality => Ok(vec![Value::Number(side.is_true().into())]),
            Value::Items(items) => {
                let texts = self.texts(items.into_iter().map(|item| Ok(Value::Items(vec![item]))))?;
                Ok(texts.into_iter().map(Value::Text).collect())
            }
            scalar => Ok(vec![scalar]),
        });
        let number = |value: &Value| match value {
            Value::Text(text) => number_in(text),
            Value::Number(number) => *number,
            Value::Items(_) | Value::Truth(_) => f64::NAN,
        };
        let holds = |left: &Value, right: &Value| match (operator, left, right) {
            (_, Value::Text(left), Value::Text(right)) if is_equality => {
                (left == right) == (operator == Operator::Equal)
            }
            (Operator::Equal, ..) => number(left) == number(right),
            (Operator::AtMost, ..) => number(left) <= number(right),
            (Operator::Less, ..) => number(left) < number(right),
            (Operator::AtLeast, ..) => number(left) >= number(right),
            (Operator::Greater, ..) => number(left) > number(right),
            _ => number(left) != number(right),
        };
        let right = right?;
        for left in left? {
            self.spend(right.len())?;
            if right.iter().any(|right| holds(&left, right)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
