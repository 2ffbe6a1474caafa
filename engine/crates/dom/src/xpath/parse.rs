//! A recursive-descent parser for XPath. It checks types too, so an expression that parses cannot fail on a page
//! except by running out of time.

use super::axes::{Axis, NodeTest};
use super::functions::{self, Function};

/// The maximum length of an expression.
const MAX_BYTES: usize = 8 << 10;
/// The maximum nesting of parentheses, arguments and predicates, on which the parser recurses.
const MAX_NESTING: usize = 64;

/// The syntax tree of an XPath expression.
pub enum Expression {
    /// A string literal.
    Text(String),
    /// A number literal.
    Number(f64),
    /// A unary minus and its operand.
    Negate(Box<Self>),
    /// An operator between two operands.
    Binary { operator: Operator, left: Box<Self>, right: Box<Self> },
    /// A function call.
    Call { function: Function, arguments: Vec<Self> },
    /// The document, where an absolute path starts.
    Root,
    /// The context node, where a relative path starts.
    ContextNode,
    /// The nodes of `input` that satisfy every predicate, as in `(//a)[1]`.
    Filter { input: Box<Self>, predicates: Vec<Self> },
    /// A step that is taken from each node of `input`.
    Path { input: Box<Self>, step: Step },
}

/// One step of a path, such as `following-sibling::td[1]`.
pub struct Step {
    /// The direction in which to look.
    pub axis: Axis,
    /// The name or kind of node to look for.
    pub test: NodeTest,
    /// The conditions in square brackets, which apply in order.
    pub predicates: Vec<Expression>,
}

/// A binary operator.
#[derive(Clone, Copy)]
pub enum Operator {
    /// `or`
    Or,
    /// `and`
    And,
    /// `=`, `<` and the other comparisons.
    Compare(Comparison),
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `div`
    Divide,
    /// `mod`
    Remainder,
    /// `|`
    Union,
}

/// An operator that compares two values.
#[derive(Clone, Copy)]
pub enum Comparison {
    /// `=`
    Equal,
    /// `!=`
    NotEqual,
    /// `<=`
    LessOrEqual,
    /// `<`
    Less,
    /// `>=`
    GreaterOrEqual,
    /// `>`
    Greater,
}

/// The operators and their tokens, from the lowest precedence to the highest. Within a level, `<=` must come before its
/// prefix `<`. The union operator is parsed separately, because it binds more tightly than a unary minus.
const PRECEDENCE_LEVELS: [&[(&str, Operator)]; 6] = [
    &[("or", Operator::Or)],
    &[("and", Operator::And)],
    &[("=", Operator::Compare(Comparison::Equal)), ("!=", Operator::Compare(Comparison::NotEqual))],
    &[
        ("<=", Operator::Compare(Comparison::LessOrEqual)),
        ("<", Operator::Compare(Comparison::Less)),
        (">=", Operator::Compare(Comparison::GreaterOrEqual)),
        (">", Operator::Compare(Comparison::Greater)),
    ],
    &[("+", Operator::Add), ("-", Operator::Subtract)],
    &[("*", Operator::Multiply), ("div", Operator::Divide), ("mod", Operator::Remainder)],
];

/// The error is the reason why the expression is invalid, worded for the user.
type ParseResult<T> = Result<T, String>;

impl Expression {
    /// Fails unless the expression's value is a node-set.
    pub fn require_node_set(&self) -> ParseResult<()> {
        match self {
            Self::Root
            | Self::ContextNode
            | Self::Filter { .. }
            | Self::Path { .. }
            | Self::Binary { operator: Operator::Union, .. }
            | Self::Call { function: Function::Id, .. } => Ok(()),
            _ => Err("text, a number or a boolean is used where nodes are needed".to_owned()),
        }
    }

    fn binary(operator: Operator, left: Self, right: Self) -> Self {
        Self::Binary { operator, left: Box::new(left), right: Box::new(right) }
    }

    /// Appends the step that `//` abbreviates, which is `descendant-or-self::node()`.
    fn with_descendants(self) -> ParseResult<Self> {
        self.require_node_set()?;
        let step = Step { axis: Axis::DescendantOrSelf, test: NodeTest::Node, predicates: Vec::new() };
        Ok(Self::Path { input: Box::new(self), step })
    }
}

/// Parses the whole of `source` as one expression.
pub fn parse(source: &str) -> ParseResult<Expression> {
    if source.len() > MAX_BYTES {
        return Err("it passes the limit of 8KB".to_owned());
    }

    let mut parser = Parser { source, remaining: source.trim_start(), nesting: 0 };
    let expression = parser.parse_expression()?;
    if !parser.remaining.is_empty() {
        return Err(parser.unexpected_input());
    }
    Ok(expression)
}

struct Parser<'a> {
    source: &'a str,
    /// The part of `source` that is not parsed yet. It never starts with whitespace.
    remaining: &'a str,
    /// The number of expressions that are open.
    nesting: usize,
}

impl<'a> Parser<'a> {
    /// Returns the error message for whatever comes next.
    fn unexpected_input(&self) -> String {
        let Some(character) = self.remaining.chars().next() else {
            return "it ends too soon".to_owned();
        };
        let position = self.source.chars().count() - self.remaining.chars().count() + 1;
        format!("`{character}` at character {position} is out of place")
    }

    /// Consumes and returns `length` bytes, and skips the whitespace after them.
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, remaining) = self.remaining.split_at(length);
        self.remaining = remaining.trim_start();
        taken
    }

    /// Consumes `token` if it comes next, and returns whether it did. A keyword must be a whole name, so that `or`
    /// does not match the start of `order`.
    fn eat(&mut self, token: &str) -> bool {
        let is_keyword = token.starts_with(char::is_alphabetic);
        let is_next = if is_keyword { self.peek_name() == token } else { self.remaining.starts_with(token) };
        if is_next {
            self.take(token.len());
        }
        is_next
    }

    /// Consumes `token`, or fails if something else comes next.
    fn expect(&mut self, token: &str) -> ParseResult<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected_input()) }
    }

    /// Returns the name that comes next, including its prefix, or an empty string if there is none.
    fn peek_name(&self) -> &'a str {
        let input = self.remaining;
        for (index, character) in input.char_indices() {
            let is_part_of_name = match character {
                '0'..='9' | '-' | '.' => index > 0,
                // A single colon follows a prefix, but `::` follows an axis.
                ':' => index > 0 && input[index + 1..].starts_with(char::is_alphabetic),
                _ => character.is_alphabetic() || character == '_',
            };
            if !is_part_of_name {
                return &input[..index];
            }
        }
        input
    }

    /// Returns the name that comes next, provided that `token` follows it.
    fn peek_name_before(&self, token: &str) -> Option<&'a str> {
        let name = self.peek_name();
        let after_name = self.remaining[name.len()..].trim_start();
        if !name.is_empty() && after_name.starts_with(token) { Some(name) } else { None }
    }

    fn parse_expression(&mut self) -> ParseResult<Expression> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(format!("it nests past the limit of {MAX_NESTING}"));
        }
        let expression = self.parse_binary(0)?;
        self.nesting -= 1;
        Ok(expression)
    }

    /// Parses a left-associative chain of the operators at `level` in [`PRECEDENCE_LEVELS`].
    fn parse_binary(&mut self, level: usize) -> ParseResult<Expression> {
        let Some(operators) = PRECEDENCE_LEVELS.get(level) else { return self.parse_unary() };

        let mut left = self.parse_binary(level + 1)?;
        while let Some(operator) = self.eat_operator(operators) {
            let right = self.parse_binary(level + 1)?;
            left = Expression::binary(operator, left, right);
        }
        Ok(left)
    }

    /// Consumes one of `operators`, if one comes next.
    fn eat_operator(&mut self, operators: &[(&str, Operator)]) -> Option<Operator> {
        for &(token, operator) in operators {
            if self.eat(token) {
                return Some(operator);
            }
        }
        None
    }

    /// Parses any number of minus signs, and their operand.
    fn parse_unary(&mut self) -> ParseResult<Expression> {
        let mut minus_signs = 0;
        while self.eat("-") {
            minus_signs += 1;
        }

        let mut expression = self.parse_union()?;
        for _ in 0..minus_signs {
            expression = Expression::Negate(Box::new(expression));
        }
        Ok(expression)
    }

    fn parse_union(&mut self) -> ParseResult<Expression> {
        let mut left = self.parse_path()?;
        while self.eat("|") {
            left.require_node_set()?;
            let right = self.parse_path()?;
            right.require_node_set()?;
            left = Expression::binary(Operator::Union, left, right);
        }
        Ok(left)
    }

    /// Parses a location path, or a primary expression with any predicates and steps that follow it.
    fn parse_path(&mut self) -> ParseResult<Expression> {
        let mut path = if let Some(primary) = self.parse_primary()? {
            self.parse_filter(primary)?
        } else if self.remaining.starts_with("//") {
            // The loop below consumes the slashes.
            Expression::Root
        } else if self.eat("/") {
            if !self.is_at_step() {
                return Ok(Expression::Root);
            }
            self.parse_step(Expression::Root)?
        } else {
            self.parse_step(Expression::ContextNode)?
        };

        loop {
            if self.eat("//") {
                path = self.parse_step(path.with_descendants()?)?;
            } else if self.eat("/") {
                path = self.parse_step(path)?;
            } else {
                return Ok(path);
            }
        }
    }

    fn is_at_step(&self) -> bool {
        !self.peek_name().is_empty() || self.remaining.starts_with(['.', '@', '*'])
    }

    /// Parses the predicates after a primary expression, if there are any.
    fn parse_filter(&mut self, primary: Expression) -> ParseResult<Expression> {
        if !self.remaining.starts_with('[') {
            return Ok(primary);
        }
        primary.require_node_set()?;
        let predicates = self.parse_predicates()?;
        Ok(Expression::Filter { input: Box::new(primary), predicates })
    }

    /// Parses an expression in parentheses, a literal or a function call. It returns `None` if none comes next.
    fn parse_primary(&mut self) -> ParseResult<Option<Expression>> {
        if self.eat("(") {
            let inner = self.parse_expression()?;
            self.expect(")")?;
            return Ok(Some(inner));
        }
        if let Some(quote @ ('"' | '\'')) = self.remaining.chars().next() {
            return self.parse_string(quote).map(Some);
        }
        if let Some(number) = self.eat_number() {
            return Ok(Some(Expression::Number(number)));
        }
        // A node test such as `text()` looks like a call, but belongs to a step.
        if let Some(name) = self.peek_name_before("(")
            && NodeTest::from_node_type(name).is_none()
        {
            return self.parse_call(name).map(Some);
        }
        Ok(None)
    }

    /// Parses the string literal that starts with `quote`. XPath has no escape sequences.
    fn parse_string(&mut self, quote: char) -> ParseResult<Expression> {
        let length = self.remaining[1..].find(quote).ok_or("a quote is never closed")?;
        let with_quotes = self.take(length + 2);
        Ok(Expression::Text(with_quotes[1..=length].to_owned()))
    }

    /// Consumes a number, if one comes next. The steps `.` and `..` are not numbers.
    fn eat_number(&mut self) -> Option<f64> {
        let end = self.remaining.find(|character: char| !character.is_ascii_digit() && character != '.');
        let length = end.unwrap_or(self.remaining.len());
        let number = self.remaining[..length].parse().ok()?;
        self.take(length);
        Some(number)
    }

    /// Parses a call to the function whose `name` comes next.
    fn parse_call(&mut self, name: &str) -> ParseResult<Expression> {
        self.take(name.len());
        self.expect("(")?;

        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(self.parse_expression()?);
        }
        functions::build_call(name, arguments)
    }

    /// Parses one step, and appends it to `input`.
    fn parse_step(&mut self, input: Expression) -> ParseResult<Expression> {
        input.require_node_set()?;

        let mut step = if self.eat("..") {
            Step { axis: Axis::Parent, test: NodeTest::Node, predicates: Vec::new() }
        } else if self.eat(".") {
            Step { axis: Axis::SelfNode, test: NodeTest::Node, predicates: Vec::new() }
        } else {
            let axis = self.parse_axis()?;
            let test = self.parse_node_test()?;
            Step { axis, test, predicates: Vec::new() }
        };
        step.predicates = self.parse_predicates()?;
        Ok(Expression::Path { input: Box::new(input), step })
    }

    /// Parses `name::` or `@`. A step that has neither is on the child axis.
    fn parse_axis(&mut self) -> ParseResult<Axis> {
        if let Some(name) = self.peek_name_before("::") {
            self.take(name.len());
            self.expect("::")?;
            return Axis::from_name(name).ok_or_else(|| format!("there is no axis `{name}`"));
        }
        if self.eat("@") { Ok(Axis::Attribute) } else { Ok(Axis::Child) }
    }

    fn parse_node_test(&mut self) -> ParseResult<NodeTest> {
        if let Some(name) = self.peek_name_before("(")
            && let Some(test) = NodeTest::from_node_type(name)
        {
            self.take(name.len());
            self.expect("(")?;
            self.expect(")")?;
            return Ok(test);
        }
        if self.eat("*") {
            return Ok(NodeTest::Wildcard);
        }

        let name = self.peek_name();
        if name.is_empty() {
            return Err(self.unexpected_input());
        }
        self.take(name.len());
        Ok(NodeTest::Name(name.to_owned()))
    }

    fn parse_predicates(&mut self) -> ParseResult<Vec<Expression>> {
        let mut predicates = Vec::new();
        while self.eat("[") {
            predicates.push(self.parse_expression()?);
            self.expect("]")?;
        }
        Ok(predicates)
    }
}
