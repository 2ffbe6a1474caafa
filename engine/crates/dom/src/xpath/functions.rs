//! XPath's core functions, and `has-class()`. A call is checked when it is parsed, so a function may index its
//! arguments without checking how many there are.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::super::NodeId;
use super::axes::{Axis, Item};
use super::evaluate::{Context, EvalResult, Evaluator, Value, parse_number};
use super::parse::Expression;

/// A function that an expression can call. Those that need only their converted arguments are grouped by that type.
#[derive(Clone, Copy)]
pub enum Function {
    /// `position()`
    Position,
    /// `last()`
    Last,
    /// `count(nodes)`
    Count,
    /// `sum(nodes)`
    Sum,
    /// `name(nodes)`.
    Name,
    /// `local-name(nodes)`, which differs from `name` only in an XML document.
    LocalName,
    /// `namespace-uri(nodes)`
    NamespaceUri,
    /// `id(ids)`
    Id,
    /// `lang(language)`
    Lang,
    /// `has-class(class, ...)`
    HasClass,
    /// `substring(text, start, length)`
    Substring,
    /// `translate(text, from, to)`
    Translate,
    /// `true()` and `false()`.
    Constant(bool),
    /// A function of one argument, which is converted to a boolean.
    Boolean(fn(bool) -> bool),
    /// A function of one argument, which is converted to a number.
    Numeric(fn(f64) -> f64),
    /// A function whose arguments are all converted to text.
    Textual(fn(&[String]) -> Value),
}

/// A function, and the numbers of arguments that it accepts.
struct Signature {
    function: Function,
    arity: RangeInclusive<usize>,
}

impl Signature {
    fn new(function: Function, arity: RangeInclusive<usize>) -> Self {
        Self { function, arity }
    }

    fn from_name(name: &str) -> Option<Self> {
        let signature = match name {
            "position" => Self::new(Function::Position, 0..=0),
            "last" => Self::new(Function::Last, 0..=0),
            "true" => Self::new(Function::Constant(true), 0..=0),
            "false" => Self::new(Function::Constant(false), 0..=0),
            "count" => Self::new(Function::Count, 1..=1),
            "sum" => Self::new(Function::Sum, 1..=1),
            "name" => Self::new(Function::Name, 0..=1),
            "local-name" => Self::new(Function::LocalName, 0..=1),
            "namespace-uri" => Self::new(Function::NamespaceUri, 0..=1),
            "id" => Self::new(Function::Id, 1..=1),
            "lang" => Self::new(Function::Lang, 1..=1),
            "has-class" => Self::new(Function::HasClass, 1..=usize::MAX),
            "substring" => Self::new(Function::Substring, 2..=3),
            "boolean" => Self::new(Function::Boolean(|boolean| boolean), 1..=1),
            "not" => Self::new(Function::Boolean(|boolean| !boolean), 1..=1),
            "number" => Self::new(Function::Numeric(|number| number), 0..=1),
            "floor" => Self::new(Function::Numeric(f64::floor), 1..=1),
            "ceiling" => Self::new(Function::Numeric(f64::ceil), 1..=1),
            "round" => Self::new(Function::Numeric(round), 1..=1),
            "string" => Self::new(Function::Textual(concat), 0..=1),
            "concat" => Self::new(Function::Textual(concat), 2..=usize::MAX),
            "starts-with" => Self::new(Function::Textual(starts_with), 2..=2),
            "contains" => Self::new(Function::Textual(contains), 2..=2),
            "substring-before" => Self::new(Function::Textual(substring_before), 2..=2),
            "substring-after" => Self::new(Function::Textual(substring_after), 2..=2),
            "string-length" => Self::new(Function::Textual(string_length), 0..=1),
            "normalize-space" => Self::new(Function::Textual(normalize_space), 0..=1),
            "translate" => Self::new(Function::Translate, 3..=3),
            _ => return None,
        };
        Some(signature)
    }
}

/// Checks a call's name and arguments, and returns its expression. The expression always has at least one argument.
pub fn build_call(name: &str, mut arguments: Vec<Expression>) -> Result<Expression, String> {
    let Some(Signature { function, arity }) = Signature::from_name(name) else {
        return Err(format!("there is no function `{name}`"));
    };
    if !arity.contains(&arguments.len()) {
        return Err(format!("`{name}` has the wrong number of arguments"));
    }

    // An omitted argument defaults to the context node. A function that takes no arguments ignores it.
    if arguments.is_empty() {
        arguments.push(Expression::ContextNode);
    }
    if matches!(
        function,
        Function::Count | Function::Sum | Function::Name | Function::LocalName | Function::NamespaceUri
    ) {
        arguments[0].require_node_set()?;
    }
    Ok(Expression::Call { function, arguments })
}

impl Evaluator<'_> {
    /// Evaluates a call that [`build_call`] has checked.
    pub fn call(&self, function: Function, arguments: &[Expression], context: Context) -> EvalResult<Value> {
        let first = &arguments[0];
        let value = match function {
            Function::Position => Value::Number(context.position as f64),
            Function::Last => Value::Number(context.size as f64),
            Function::Constant(boolean) => Value::Boolean(boolean),
            Function::Boolean(apply) => Value::Boolean(apply(self.evaluate(first, context)?.is_true())),
            Function::Numeric(apply) => Value::Number(apply(self.evaluate_number(first, context)?)),
            Function::Textual(apply) => apply(&self.evaluate_texts(arguments, context)?),
            Function::Count => Value::Number(self.evaluate(first, context)?.into_items().len() as f64),
            Function::Sum => self.sum(first, context)?,
            Function::LocalName if self.dom.is_xml() => Value::Text(without_prefix(self.name(first, context)?).into()),
            Function::Name | Function::LocalName => Value::Text(self.name(first, context)?.into()),
            Function::NamespaceUri => self.namespace_uri(first, context)?,
            Function::Id => self.id(first, context)?,
            Function::Lang => self.lang(arguments, context)?,
            Function::HasClass => self.has_class(arguments, context)?,
            Function::Substring => self.substring(arguments, context)?,
            Function::Translate => self.translate(arguments, context)?,
        };
        Ok(value)
    }

    /// Evaluates an argument to the text of each of its nodes, or to a single text if it is not a node-set.
    fn evaluate_node_texts(&self, argument: &Expression, context: Context) -> EvalResult<Vec<String>> {
        match self.evaluate(argument, context)? {
            Value::NodeSet(items) => self.item_texts(&items),
            scalar => Ok(vec![self.to_text(scalar)?]),
        }
    }

    fn sum(&self, argument: &Expression, context: Context) -> EvalResult<Value> {
        let texts = self.evaluate_node_texts(argument, context)?;
        Ok(Value::Number(texts.iter().map(|text| parse_number(text)).sum()))
    }

    /// Returns the name of the argument's first node.
    fn name(&self, argument: &Expression, context: Context) -> EvalResult<&str> {
        let items = self.evaluate(argument, context)?.into_items();
        Ok(items.first().map_or("", |item| item.name(self.dom)))
    }

    /// Returns whether a call to `name()` or `local-name()` equals a literal, if those are the operands and the page is
    /// XML. The tree has its names in lower case, so case does not count.
    pub fn compare_xml_name(
        &self,
        left: &Expression,
        right: &Expression,
        context: Context,
    ) -> EvalResult<Option<bool>> {
        let ((Expression::Call { function, arguments }, Expression::Text(wanted))
        | (Expression::Text(wanted), Expression::Call { function, arguments })) = (left, right)
        else {
            return Ok(None);
        };
        if !self.dom.is_xml() || !matches!(function, Function::Name | Function::LocalName) {
            return Ok(None);
        }

        let name = self.name(&arguments[0], context)?;
        let is_local_name =
            matches!(function, Function::LocalName) && without_prefix(name).eq_ignore_ascii_case(wanted);
        Ok(Some(is_local_name || name.eq_ignore_ascii_case(wanted)))
    }

    /// Returns the namespace of the argument's first node, or an empty string unless that is an element.
    fn namespace_uri(&self, argument: &Expression, context: Context) -> EvalResult<Value> {
        let items = self.evaluate(argument, context)?.into_items();
        if let Some(item) = items.first()
            && let Some(id) = item.as_element(self.dom)
            && let Some(element) = self.dom.element(id)
        {
            return Ok(Value::Text(element.namespace.url().to_owned()));
        }
        Ok(Value::Text(String::new()))
    }

    /// Returns the elements whose `id` is one of the words in the argument.
    fn id(&self, argument: &Expression, context: Context) -> EvalResult<Value> {
        let texts = self.evaluate_node_texts(argument, context)?;
        let wanted_ids: HashSet<&str> = texts.iter().flat_map(|text| text.split_ascii_whitespace()).collect();

        let mut items = Vec::new();
        for node in self.dom.descendants(NodeId::DOCUMENT) {
            self.count_work(1)?;
            if self.dom.attribute(node, "id").is_some_and(|id| wanted_ids.contains(id)) {
                items.push(Item::from_node(node));
            }
        }
        Ok(Value::NodeSet(items))
    }

    /// Returns whether the nearest `lang` attribute names the given language or a variant of it, in any case.
    fn lang(&self, arguments: &[Expression], context: Context) -> EvalResult<Value> {
        let texts = self.evaluate_texts(arguments, context)?;
        let mut ancestors = Axis::AncestorOrSelf.items(context.item, self.dom);
        let Some(language) = ancestors.find_map(|item| self.dom.attribute(item.id, "lang")) else {
            return Ok(Value::Boolean(false));
        };

        // The added hyphens make `en` match `en` and `en-GB`, but not `eng`.
        let wanted = texts[0].to_ascii_lowercase() + "-";
        let actual = language.to_ascii_lowercase() + "-";
        Ok(Value::Boolean(actual.starts_with(&wanted)))
    }

    /// Returns whether the context node has every one of the given classes.
    fn has_class(&self, arguments: &[Expression], context: Context) -> EvalResult<Value> {
        let classes = self.dom.attribute(context.item.id, "class").unwrap_or_default();
        for wanted in self.evaluate_texts(arguments, context)? {
            if !classes.split_ascii_whitespace().any(|class| class == wanted) {
                return Ok(Value::Boolean(false));
            }
        }
        Ok(Value::Boolean(true))
    }

    /// Returns the characters in a range of positions, which count from 1. The bounds stay floating-point numbers,
    /// because the standard defines the result for infinite and NaN bounds too.
    fn substring(&self, arguments: &[Expression], context: Context) -> EvalResult<Value> {
        let start = round(self.evaluate_number(&arguments[1], context)?);
        let end = match arguments.get(2) {
            Some(length) => start + round(self.evaluate_number(length, context)?),
            None => f64::INFINITY,
        };
        let text = self.to_text(self.evaluate(&arguments[0], context)?)?;

        let mut substring = String::new();
        for (character, position) in text.chars().zip(1..) {
            if (start..end).contains(&f64::from(position)) {
                substring.push(character);
            }
        }
        Ok(Value::Text(substring))
    }

    /// Implements `translate(text, from, to)`. Each character that occurs in `from` is replaced by the character at the
    /// same position in `to`, or is removed if `to` is too short.
    fn translate(&self, arguments: &[Expression], context: Context) -> EvalResult<Value> {
        let texts = self.evaluate_texts(arguments, context)?;
        let text = &texts[0];
        let from = &texts[1];
        let mut to = texts[2].chars();

        let mut replacements: HashMap<char, Option<char>> = HashMap::new();
        for character in from.chars() {
            self.count_work(1)?;
            let replacement = to.next();
            // If a character is repeated in `from`, its first position counts.
            replacements.entry(character).or_insert(replacement);
        }

        let mut translated = String::with_capacity(text.len());
        for character in text.chars() {
            self.count_work(1)?;
            match replacements.get(&character) {
                Some(&Some(replacement)) => translated.push(replacement),
                Some(None) => {}
                None => translated.push(character),
            }
        }
        Ok(Value::Text(translated))
    }
}

/// Rounds a half towards positive infinity, as XPath does. [`f64::round`] would round it away from zero.
fn round(number: f64) -> f64 {
    (number + 0.5).floor()
}

fn concat(arguments: &[String]) -> Value {
    Value::Text(arguments.concat())
}

fn starts_with(arguments: &[String]) -> Value {
    Value::Boolean(arguments[0].starts_with(&arguments[1]))
}

fn contains(arguments: &[String]) -> Value {
    Value::Boolean(arguments[0].contains(&arguments[1]))
}

fn substring_before(arguments: &[String]) -> Value {
    let (before, _) = arguments[0].split_once(&arguments[1]).unwrap_or_default();
    Value::Text(before.to_owned())
}

fn substring_after(arguments: &[String]) -> Value {
    let (_, after) = arguments[0].split_once(&arguments[1]).unwrap_or_default();
    Value::Text(after.to_owned())
}

fn string_length(arguments: &[String]) -> Value {
    Value::Number(arguments[0].chars().count() as f64)
}

fn normalize_space(arguments: &[String]) -> Value {
    let words: Vec<&str> = arguments[0].split_ascii_whitespace().collect();
    Value::Text(words.join(" "))
}

fn without_prefix(name: &str) -> &str {
    name.split_once(':').map_or(name, |(_, local_name)| local_name)
}
