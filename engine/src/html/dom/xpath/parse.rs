//! XPath's grammar. Types are checked here too, so that an expression which parses cannot fail on a page.

use super::axes::{Axis, Test};
use super::functions::{self, Function};

const MAX_BYTES: usize = 8 << 10;
const MAX_NESTING: usize = 64;

pub enum Expression {
    Text(String),
    Number(f64),
    Negative(Box<Self>),
    Binary(Operator, Box<[Self; 2]>),
    Call(Function, Vec<Self>),
    Root,
    Here,
    Filter(Box<Self>, Vec<Self>),
    Step(Box<Self>, Axis, Test, Vec<Self>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Or,
    And,
    Equal,
    Unequal,
    AtMost,
    Less,
    AtLeast,
    Greater,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Union,
}

/// From the loosest to the tightest.
const LEVELS: [&[(&str, Operator)]; 6] = [
    &[("or", Operator::Or)],
    &[("and", Operator::And)],
    &[("=", Operator::Equal), ("!=", Operator::Unequal)],
    &[("<=", Operator::AtMost), ("<", Operator::Less), (">=", Operator::AtLeast), (">", Operator::Greater)],
    &[("+", Operator::Add), ("-", Operator::Subtract)],
    &[("*", Operator::Multiply), ("div", Operator::Divide), ("mod", Operator::Remainder)],
];

type Parsed<T = Expression> = Result<T, String>;

impl Expression {
    /// Itself, if its value is a set of nodes.
    pub fn giving_nodes(self) -> Parsed<Box<Self>> {
        match self {
            Self::Root | Self::Here | Self::Filter(..) | Self::Step(..) => Ok(Box::new(self)),
            Self::Binary(Operator::Union, _) | Self::Call(Function::Id, _) => Ok(Box::new(self)),
            _ => Err("text, a number or a truth stands where nodes are needed".to_owned()),
        }
    }

    fn and_all_below(self) -> Parsed {
        Ok(Self::Step(self.giving_nodes()?, Axis::DescendantOrSelf, Test::Node, Vec::new()))
    }
}

pub fn parse(text: &str) -> Parsed {
    if text.len() > MAX_BYTES {
        return Err("it passes the limit of 8KB".to_owned());
    }
    let mut parser = Parser { text, rest: text.trim_start(), nesting: 0 };
    let expression = parser.expression()?;
    if parser.rest.is_empty() { Ok(expression) } else { Err(parser.unexpected()) }
}

/// `rest` never starts with white space.
struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn unexpected(&self) -> String {
        match self.rest.chars().next() {
            Some(c) => format!(
                "`{c}` at character {} is out of place",
                self.text.chars().count() - self.rest.chars().count() + 1
            ),
            None => "it ends too soon".to_owned(),
        }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_next =
            if token.starts_with(char::is_alphabetic) { self.name() == token } else { self.rest.starts_with(token) };
        is_next && !self.take(token.len()).is_empty()
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// The name that comes next, with its prefix. Empty if there is none.
    fn name(&self) -> &'a str {
        let rest = self.rest;
        let ends = |&(at, c): &(usize, char)| match c {
            '0'..='9' | '-' | '.' => at == 0,
            ':' => at == 0 || !rest[at + 1..].starts_with(char::is_alphabetic),
            _ => !c.is_alphabetic() && c != '_',
        };
        &rest[..rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at)]
    }

    fn name_before(&self, token: &str) -> Option<&'a str> {
        Some(self.name()).filter(|name| !name.is_empty() && self.rest[name.len()..].trim_start().starts_with(token))
    }

    fn expression(&mut self) -> Parsed {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(format!("it nests past the limit of {MAX_NESTING}"));
        }
        self.binary(0).inspect(|_| self.nesting -= 1)
    }

    fn binary(&mut self, level: usize) -> Parsed {
        let Some(operators) = LEVELS.get(level) else { return self.signed_union() };
        let mut left = self.binary(level + 1)?;
        while let Some(&(_, operator)) = operators.iter().find(|(token, _)| self.eat(token)) {
            left = Expression::Binary(operator, Box::new([left, self.binary(level + 1)?]));
        }
        Ok(left)
    }

    fn signed_union(&mut self) -> Parsed {
        let signs = std::iter::from_fn(|| self.eat("-").then_some(())).count();
        let mut left = self.path()?;
        while self.eat("|") {
            left =
                Expression::Binary(Operator::Union, Box::new([*left.giving_nodes()?, *self.path()?.giving_nodes()?]));
        }
        Ok((0..signs).fold(left, |inner, _| Expression::Negative(Box::new(inner))))
    }

    fn path(&mut self) -> Parsed {
        let mut path = match self.primary()? {
            Some(primary) if self.rest.starts_with('[') => {
                Expression::Filter(primary.giving_nodes()?, self.predicates()?)
            }
            Some(primary) => primary,
            None if self.rest.starts_with("//") => Expression::Root,
            None if !self.eat("/") => self.step(Expression::Here)?,
            None if self.name().is_empty() && !self.rest.starts_with(['.', '@', '*']) => return Ok(Expression::Root),
            None => self.step(Expression::Root)?,
        };
        loop {
            path = match () {
                () if self.eat("//") => self.step(path.and_all_below()?)?,
                () if self.eat("/") => self.step(path)?,
                () => return Ok(path),
            };
        }
    }

    fn primary(&mut self) -> Parsed<Option<Expression>> {
        let digits = self.rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(self.rest.len());
        Ok(Some(if self.eat("(") {
            let inner = self.expression()?;
            self.expect(")").map(|()| inner)?
        } else if let Some(quote @ ('"' | '\'')) = self.rest.chars().next() {
            let length = self.rest[1..].find(quote).ok_or("a quote is never closed")?;
            Expression::Text(self.take(length + 2)[1..=length].to_owned())
        } else if let Ok(number) = self.rest[..digits].parse() {
            self.take(digits);
            Expression::Number(number)
        } else if let Some(name) = self.name_before("(").filter(|name| Test::of_kind(name).is_none()) {
            self.take(name.len());
            self.expect("(")?;
            let mut arguments = Vec::new();
            while !self.eat(")") {
                if !arguments.is_empty() {
                    self.expect(",")?;
                }
                arguments.push(self.expression()?);
            }
            functions::call(name, arguments)?
        } else {
            return Ok(None);
        }))
    }

    fn step(&mut self, from: Expression) -> Parsed {
        let from = from.giving_nodes()?;
        let axis = match self.name_before("::") {
            Some(name) => {
                self.take(name.len());
                self.expect("::")?;
                Axis::named(name).ok_or_else(|| format!("there is no axis `{name}`"))?
            }
            None if self.eat("..") => return Ok(Expression::Step(from, Axis::Parent, Test::Node, self.predicates()?)),
            None if self.eat(".") => return Ok(Expression::Step(from, Axis::Itself, Test::Node, self.predicates()?)),
            None if self.eat("@") => Axis::Attribute,
            None => Axis::Child,
        };
        let test = match self.name_before("(").and_then(Test::of_kind) {
            Some(test) => {
                self.take(self.name().len());
                self.expect("(").and_then(|()| self.expect(")")).map(|()| test)?
            }
            None if self.eat("*") => Test::Any,
            None if self.name().is_empty() => return Err(self.unexpected()),
            None => Test::Name(self.take(self.name().len()).to_owned()),
        };
        Ok(Expression::Step(from, axis, test, self.predicates()?))
    }

    fn predicates(&mut self) -> Parsed<Vec<Expression>> {
        let mut predicates = Vec::new();
        while self.eat("[") {
            predicates.push(self.expression()?);
            self.expect("]")?;
        }
        Ok(predicates)
    }
}
