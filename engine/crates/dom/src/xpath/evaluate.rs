//! Evaluates an XPath expression. Every evaluation has a deadline, because the cost of some expressions grows much
//! faster than the size of the page.

use std::cell::Cell;
use std::time::Instant;

use super::super::{DeadlineExceeded, Dom, NodeId};
use super::axes::{Axis, Item};
use super::parse::{Comparison, Expression, Operator, Step};

/// The maximum total size of a list of texts. An expression can produce text so fast that it would fill the memory
/// before its deadline. Exceeding this limit is reported as [`DeadlineExceeded`] too.
const MAX_TEXT_BYTES: usize = 256 << 20;
/// The clock is read after this much work. A unit of work is one subexpression, node, comparison or byte of text.
const WORK_PER_CLOCK_READ: usize = 512;
/// The work that is counted for getting an item's text, in addition to its length.
const WORK_PER_TEXT: usize = 32;

/// The value of an expression, in one of XPath's four types.
pub enum Value {
    /// Distinct nodes, in document order.
    NodeSet(Vec<Item>),
    /// A string.
    Text(String),
    /// A number, which may be infinite or NaN.
    Number(f64),
    /// True or false.
    Boolean(bool),
}

/// The node for which an expression is evaluated, and its place in the list that is being filtered.
#[derive(Clone, Copy)]
pub struct Context {
    /// The context node, which `.` selects.
    pub item: Item,
    /// The value of `position()`, which counts from 1.
    pub position: usize,
    /// The value of `last()`.
    pub size: usize,
}

/// Evaluates expressions against one page, under one deadline.
pub struct Evaluator<'a> {
    /// The page that is searched.
    pub dom: &'a Dom,
    deadline: Instant,
    /// The work done since the clock was last read.
    work: Cell<usize>,
}

/// The result of a part of an evaluation.
pub type EvalResult<T> = Result<T, DeadlineExceeded>;

impl Value {
    /// Converts the value as XPath's `boolean()` does.
    pub fn is_true(&self) -> bool {
        match self {
            Self::NodeSet(items) => !items.is_empty(),
            Self::Text(text) => !text.is_empty(),
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::Boolean(boolean) => *boolean,
        }
    }

    /// Returns the items of a node-set. The parser ensures that no other type occurs where nodes are needed.
    pub fn into_items(self) -> Vec<Item> {
        match self {
            Self::NodeSet(items) => items,
            _ => Vec::new(),
        }
    }
}

/// Converts text as XPath's `number()` does. Anything but a plain decimal, such as `1e3` or `+1`, gives NaN.
pub fn parse_number(text: &str) -> f64 {
    let text = text.trim_ascii();
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    if !unsigned.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return f64::NAN;
    }
    text.parse().unwrap_or(f64::NAN)
}

/// Converts a number as XPath's `string()` does.
fn format_number(number: f64) -> String {
    if number.is_infinite() {
        return number.to_string().replace("inf", "Infinity");
    }
    // Adding zero turns a negative zero into a positive one.
    (number + 0.0).to_string()
}

/// A list of texts whose total size stays within [`MAX_TEXT_BYTES`].
#[derive(Default)]
struct BoundedTexts {
    texts: Vec<String>,
    total_bytes: usize,
}

impl BoundedTexts {
    fn push(&mut self, text: String) -> EvalResult<()> {
        self.total_bytes += text.len();
        if self.total_bytes > MAX_TEXT_BYTES {
            return Err(DeadlineExceeded);
        }
        self.texts.push(text);
        Ok(())
    }
}

impl<'a> Evaluator<'a> {
    /// Creates an evaluator whose methods fail soon after `deadline`.
    pub fn new(dom: &'a Dom, deadline: Instant) -> Self {
        Self { dom, deadline, work: Cell::new(0) }
    }

    /// Returns the value of an expression.
    pub fn evaluate(&self, expression: &Expression, context: Context) -> EvalResult<Value> {
        self.count_work(1)?;
        let value = match expression {
            Expression::Text(text) => Value::Text(text.clone()),
            Expression::Number(number) => Value::Number(*number),
            Expression::Negate(operand) => Value::Number(-self.evaluate_number(operand, context)?),
            Expression::Binary { operator, left, right } => self.evaluate_binary(*operator, left, right, context)?,
            Expression::Call { function, arguments } => self.call(*function, arguments, context)?,
            Expression::Root => Value::NodeSet(vec![Item::from_node(NodeId::DOCUMENT)]),
            Expression::ContextNode => Value::NodeSet(vec![context.item]),
            Expression::Filter { input, predicates } => {
                let items = self.evaluate(input, context)?.into_items();
                Value::NodeSet(self.apply_predicates(items, predicates)?)
            }
            Expression::Path { input, step } => {
                let origins = self.evaluate(input, context)?.into_items();
                Value::NodeSet(self.apply_step(origins, step)?)
            }
        };
        Ok(value)
    }

    /// Evaluates an expression, and converts its value as XPath's `number()` does.
    pub fn evaluate_number(&self, expression: &Expression, context: Context) -> EvalResult<f64> {
        match self.evaluate(expression, context)? {
            Value::Number(number) => Ok(number),
            Value::Boolean(boolean) => Ok(f64::from(boolean)),
            other => Ok(parse_number(&self.to_text(other)?)),
        }
    }

    /// Evaluates each expression, and converts its value to text.
    pub fn evaluate_texts(&self, expressions: &[Expression], context: Context) -> EvalResult<Vec<String>> {
        let mut list = BoundedTexts::default();
        for expression in expressions {
            let value = self.evaluate(expression, context)?;
            list.push(self.to_text(value)?)?;
        }
        Ok(list.texts)
    }

    /// Converts a value as XPath's `string()` does. A node-set gives the text of its first item.
    pub fn to_text(&self, value: Value) -> EvalResult<String> {
        match value {
            Value::NodeSet(items) => match items.first() {
                Some(&first) => self.item_text(first),
                None => Ok(String::new()),
            },
            Value::Text(text) => Ok(text),
            Value::Number(number) => Ok(format_number(number)),
            Value::Boolean(boolean) => Ok(boolean.to_string()),
        }
    }

    /// Returns the text of an item, and counts the work of collecting it.
    pub fn item_text(&self, item: Item) -> EvalResult<String> {
        let text = item.text(self.dom);
        self.count_work(WORK_PER_TEXT + text.len())?;
        Ok(text)
    }

    /// Returns the text of each item.
    pub fn item_texts(&self, items: &[Item]) -> EvalResult<Vec<String>> {
        let mut list = BoundedTexts::default();
        for &item in items {
            list.push(self.item_text(item)?)?;
        }
        Ok(list.texts)
    }

    /// Records some work, and checks the deadline whenever enough of it has accumulated.
    pub fn count_work(&self, amount: usize) -> EvalResult<()> {
        let work = self.work.get() + amount;
        if work < WORK_PER_CLOCK_READ {
            self.work.set(work);
            return Ok(());
        }

        self.work.set(0);
        if Instant::now() < self.deadline { Ok(()) } else { Err(DeadlineExceeded) }
    }

    /// Sorts `items` into document order, and removes duplicates.
    fn sort_and_dedup(&self, items: &mut Vec<Item>) {
        if items.len() > 1 {
            let positions = self.dom.document_order();
            items.sort_by_key(|item| (positions[item.id.index()], item.attribute_index));
            items.dedup();
        }
    }

    /// Takes `step` from each of `origins`, and returns the union of the results.
    fn apply_step(&self, mut origins: Vec<Item>, step: &Step) -> EvalResult<Vec<Item>> {
        // An XML document's root counts as a child of the document, although the tree has it inside a `body`.
        if step.axis == Axis::Child
            && origins.first().is_some_and(|origin| origin.id == NodeId::DOCUMENT)
            && let Some(body) = self.dom.xml_root.and_then(|root| self.dom.parent(root))
        {
            origins.push(Item::from_node(body));
        }

        // A step such as `following::td[1]` need not search on to the end of the page.
        let max_candidates = match step.predicates.first() {
            Some(Expression::Number(position)) => *position as usize,
            _ => usize::MAX,
        };

        let mut results = Vec::new();
        let mut dedup_threshold = self.dom.nodes.len();
        for origin in origins {
            let candidates = self.find_candidates(origin, step, max_candidates)?;
            results.extend(self.apply_predicates(candidates, &step.predicates)?);

            // Many origins may each find the same nodes, so duplicates are removed along the way to bound the memory.
            if results.len() > dedup_threshold {
                self.sort_and_dedup(&mut results);
                dedup_threshold = results.len() + self.dom.nodes.len();
            }
        }
        self.sort_and_dedup(&mut results);
        Ok(results)
    }

    /// Returns the nearest `max_candidates` items on the step's axis that pass its node test.
    fn find_candidates(&self, origin: Item, step: &Step, max_candidates: usize) -> EvalResult<Vec<Item>> {
        let mut items = step.axis.items(origin, self.dom);
        let mut candidates = Vec::new();
        // Even an empty axis counts as work.
        let mut work = 1;

        while candidates.len() < max_candidates
            && let Some(item) = items.next()
        {
            work += 1;
            if step.test.matches(item, step.axis, self.dom) {
                candidates.push(item);
            }
        }
        self.count_work(work)?;
        Ok(candidates)
    }

    /// Filters `items` by each predicate in turn. Positions are counted again for each predicate.
    fn apply_predicates(&self, mut items: Vec<Item>, predicates: &[Expression]) -> EvalResult<Vec<Item>> {
        for predicate in predicates {
            let size = items.len();
            let mut kept = Vec::new();
            for (position, item) in (1..).zip(items) {
                let is_match = match self.evaluate(predicate, Context { item, position, size })? {
                    // `[2]` is short for `[position() = 2]`.
                    Value::Number(number) => number == position as f64,
                    other => other.is_true(),
                };
                if is_match {
                    kept.push(item);
                }
            }
            items = kept;
        }
        Ok(items)
    }

    fn evaluate_binary(
        &self,
        operator: Operator,
        left: &Expression,
        right: &Expression,
        context: Context,
    ) -> EvalResult<Value> {
        if let Operator::Compare(comparison @ (Comparison::Equal | Comparison::NotEqual)) = operator
            && let Some(is_equal) = self.compare_xml_name(left, right, context)?
        {
            return Ok(Value::Boolean(is_equal == matches!(comparison, Comparison::Equal)));
        }

        let value = |operand| self.evaluate(operand, context);
        let number = |operand| self.evaluate_number(operand, context);

        let result = match operator {
            Operator::Or => Value::Boolean(value(left)?.is_true() || value(right)?.is_true()),
            Operator::And => Value::Boolean(value(left)?.is_true() && value(right)?.is_true()),
            Operator::Compare(comparison) => Value::Boolean(self.compare(comparison, value(left)?, value(right)?)?),
            Operator::Add => Value::Number(number(left)? + number(right)?),
            Operator::Subtract => Value::Number(number(left)? - number(right)?),
            Operator::Multiply => Value::Number(number(left)? * number(right)?),
            Operator::Divide => Value::Number(number(left)? / number(right)?),
            Operator::Remainder => Value::Number(number(left)? % number(right)?),
            Operator::Union => self.union(value(left)?, value(right)?),
        };
        Ok(result)
    }

    fn union(&self, left: Value, right: Value) -> Value {
        let mut items = left.into_items();
        items.extend(right.into_items());
        self.sort_and_dedup(&mut items);
        Value::NodeSet(items)
    }

    /// Compares two values. A comparison with a node-set is true if it is true for any one of the nodes, except that a
    /// node-set which is compared with a boolean is converted to a boolean as a whole.
    fn compare(&self, comparison: Comparison, left: Value, right: Value) -> EvalResult<bool> {
        let has_boolean = matches!(left, Value::Boolean(_)) || matches!(right, Value::Boolean(_));
        let left_scalars = self.to_scalars(left, comparison, has_boolean)?;
        let right_scalars = self.to_scalars(right, comparison, has_boolean)?;

        for left in left_scalars {
            self.count_work(right_scalars.len())?;
            if right_scalars.iter().any(|right| compare_scalars(comparison, &left, right)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Converts one side of a comparison into the scalars to compare. `has_boolean` says whether either side is a
    /// boolean.
    fn to_scalars(&self, value: Value, comparison: Comparison, has_boolean: bool) -> EvalResult<Vec<Scalar>> {
        let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        let scalar = match value {
            Value::NodeSet(items) if !has_boolean => {
                let texts = self.item_texts(&items)?;
                return Ok(texts.into_iter().map(Scalar::Text).collect());
            }
            Value::NodeSet(_) | Value::Boolean(_) => Scalar::from_boolean(value.is_true()),
            // Beside a boolean, text and numbers are converted only for `=` and `!=`.
            _ if has_boolean && is_equality => Scalar::from_boolean(value.is_true()),
            Value::Text(text) => Scalar::Text(text),
            Value::Number(number) => Scalar::Number(number),
        };
        Ok(vec![scalar])
    }
}

/// A single operand of a comparison.
enum Scalar {
    Text(String),
    Number(f64),
}

impl Scalar {
    /// Booleans compare as the numbers 0 and 1.
    fn from_boolean(boolean: bool) -> Self {
        Self::Number(f64::from(boolean))
    }

    fn to_number(&self) -> f64 {
        match self {
            Self::Text(text) => parse_number(text),
            Self::Number(number) => *number,
        }
    }
}

/// Compares two scalars as numbers, except that `=` and `!=` compare two texts as text.
fn compare_scalars(comparison: Comparison, left: &Scalar, right: &Scalar) -> bool {
    match comparison {
        Comparison::Equal => are_equal(left, right),
        Comparison::NotEqual => !are_equal(left, right),
        Comparison::LessOrEqual => left.to_number() <= right.to_number(),
        Comparison::Less => left.to_number() < right.to_number(),
        Comparison::GreaterOrEqual => left.to_number() >= right.to_number(),
        Comparison::Greater => left.to_number() > right.to_number(),
    }
}

fn are_equal(left: &Scalar, right: &Scalar) -> bool {
    match (left, right) {
        (Scalar::Text(left), Scalar::Text(right)) => left == right,
        _ => left.to_number() == right.to_number(),
    }
}
