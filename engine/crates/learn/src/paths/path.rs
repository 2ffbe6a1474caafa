//! A way through a page to an element, which can be written as XPath and mostly as CSS too.

use crate::rule::Query;

/// The node test of a step that leads to text nodes.
pub const TEXT_NODE: &str = "text()";

/// How a step relates to the one before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    Descendant,
    Child,
    /// The next sibling.
    Next,
    /// Any later sibling.
    Later,
    /// The first node after the last step, anywhere in the page.
    Following,
    /// The nearest ancestor.
    Ancestor,
}

/// A condition on a node.
#[derive(Clone, PartialEq)]
pub enum Test {
    Id(String),
    Class(String),
    /// An attribute has this value.
    Equals(String, String),
    /// An attribute has this text as a part.
    Includes(String, String),
    /// It has this attribute.
    HasAttribute(String),
    /// Its text has this text as a part.
    Says(String),
    /// Its whole text is this.
    SaysExactly(String),
    /// Its first own text node is this.
    OwnTextIs(String),
    /// Its first own text node has this text as a part.
    OwnTextSays(String),
    /// It has text other than white space.
    IsNotBlank,
    /// It has a descendant like this.
    Has(Box<Step>),
    /// It is at this position, from 1, among the siblings that have its tag.
    Position(usize),
    /// It has this tag. Unlike a step's own tag, that is tested after any position before it.
    HasTag(String),
    /// It is the last of the siblings that have its tag.
    Last,
}

/// One step of a path.
#[derive(Clone, PartialEq)]
pub struct Step {
    pub axis: Axis,
    /// The tag, or [`TEXT_NODE`]. With `None`, any element will do.
    pub tag: Option<String>,
    pub tests: Vec<Test>,
    /// How likely the step is to fail on another page, and how hard it is to read.
    pub cost: f32,
}

impl Step {
    /// Returns a step to the descendants with a tag.
    pub fn tag(tag: &str, cost: f32) -> Self {
        Self { axis: Axis::Descendant, tag: Some(tag.to_owned()), tests: Vec::new(), cost }
    }

    /// Returns a step to the descendants that pass a test.
    pub fn test(test: Test, cost: f32) -> Self {
        Self { axis: Axis::Descendant, tag: None, tests: vec![test], cost }
    }

    /// Returns the step with another axis.
    pub fn along(&self, axis: Axis) -> Self {
        Self { axis, ..self.clone() }
    }

    /// Returns the step with one more test.
    pub fn and(&self, test: Test, cost: f32) -> Self {
        let mut step = self.clone();
        step.tests.push(test);
        step.cost += cost;
        step
    }

    fn to_css(&self) -> Option<String> {
        let mut css = self.tag.as_deref().unwrap_or_default().replace(':', r"\:");
        for test in &self.tests {
            css += &match test {
                Test::Id(id) if is_identifier(id) => format!("#{id}"),
                Test::Id(id) => format!("[id={}]", css_value(id)),
                Test::Class(class) if is_identifier(class) => format!(".{class}"),
                Test::Class(class) => format!("[class~={}]", css_value(class)),
                Test::Equals(name, value) => format!("[{name}={}]", css_value(value)),
                Test::Includes(name, part) => format!("[{name}*={}]", css_value(part)),
                Test::HasAttribute(name) => format!("[{name}]"),
                Test::Says(text) => format!(":contains('{text}')"),
                Test::Has(step) => format!(":has({})", step.to_css()?),
                Test::Position(1) => ":first-of-type".to_owned(),
                Test::Position(position) => format!(":nth-of-type({position})"),
                Test::Last => ":last-of-type".to_owned(),
                Test::SaysExactly(_)
                | Test::OwnTextIs(_)
                | Test::OwnTextSays(_)
                | Test::IsNotBlank
                | Test::HasTag(_) => return None,
            };
        }
        Some(css)
    }

    fn to_xpath(&self) -> String {
        let axis = match self.axis {
            Axis::Descendant => "//",
            Axis::Child => "/",
            Axis::Next | Axis::Later => "/following-sibling::",
            Axis::Following => "/following::",
            Axis::Ancestor => "/ancestor::",
        };
        let mut xpath = format!("{axis}{}", self.tag.as_deref().unwrap_or("*"));
        for test in &self.tests {
            let predicate = match test {
                Test::Id(id) => format!("@id='{id}'"),
                Test::Class(class) => format!("has-class('{class}')"),
                Test::Equals(name, value) => format!("@{name}='{value}'"),
                Test::Includes(name, part) => format!("contains(@{name}, '{part}')"),
                Test::HasAttribute(name) => format!("@{name}"),
                Test::Says(text) => format!("contains(., '{text}')"),
                Test::SaysExactly(text) => format!("normalize-space()='{text}'"),
                Test::OwnTextIs(text) => format!("normalize-space(text())='{text}'"),
                Test::OwnTextSays(text) => format!("contains(text(), '{text}')"),
                Test::IsNotBlank => "normalize-space()".to_owned(),
                Test::Has(step) => format!(".{}", step.to_xpath()),
                Test::Position(position) => position.to_string(),
                Test::HasTag(tag) => format!("self::{tag}"),
                Test::Last => "last()".to_owned(),
            };
            xpath.extend(["[", &predicate, "]"]);
        }
        if matches!(self.axis, Axis::Next | Axis::Following | Axis::Ancestor) {
            xpath.push_str("[1]");
        }
        xpath
    }
}

/// The steps from a page or a row to a node. With none, it is the page or the row itself.
#[derive(Clone, Default)]
pub struct Path(pub Vec<Step>);

impl Path {
    /// Returns the path with more steps.
    pub fn then(&self, steps: impl IntoIterator<Item = Step>) -> Self {
        Self(self.0.iter().cloned().chain(steps).collect())
    }

    /// Returns the sum of its steps' costs.
    pub fn cost(&self) -> f32 {
        self.0.iter().map(|step| step.cost).sum()
    }

    /// Returns whether it counts siblings, and so breaks when one is added.
    pub fn is_positional(&self) -> bool {
        self.0.iter().flat_map(|step| &step.tests).any(|test| matches!(test, Test::Position(_) | Test::Last))
    }

    /// Returns the highest position among siblings that it goes by, or 0 if it goes by none.
    pub fn highest_position(&self) -> usize {
        let position_in = |test: &Test| if let Test::Position(position) = test { *position } else { 0 };
        self.0.iter().flat_map(|step| &step.tests).map(position_in).max().unwrap_or(0)
    }

    /// Returns the path as CSS if that can say it, and otherwise as XPath.
    pub fn to_query(&self, is_in_row: bool) -> Query {
        self.to_css().map_or_else(|| Query::XPath(self.to_xpath(is_in_row)), Query::Css)
    }

    /// Returns the path as XPath.
    pub fn to_xpath(&self, is_in_row: bool) -> String {
        let start = if is_in_row || self.0.is_empty() { "." } else { "" };
        start.to_owned() + &self.0.iter().map(Step::to_xpath).collect::<String>()
    }

    fn to_css(&self) -> Option<String> {
        let mut css = String::new();
        for step in &self.0 {
            if step.tag.as_deref() == Some(TEXT_NODE) {
                let is_own_text = step.axis == Axis::Child && step.tests.is_empty() && !css.is_empty();
                return is_own_text.then(|| css.trim_start().to_owned() + "::text");
            }
            css += match step.axis {
                Axis::Descendant => " ",
                Axis::Child => " > ",
                Axis::Next if !css.is_empty() => " + ",
                Axis::Later if !css.is_empty() => " ~ ",
                _ => return None,
            };
            css += &step.to_css()?;
        }
        Some(css.trim_start().to_owned()).filter(|css| !css.is_empty())
    }
}

/// Returns whether a text can stand between single quotes in CSS and in XPath. No other text is put in a [`Test`].
pub fn is_quotable(text: &str) -> bool {
    !text.is_empty() && !text.contains(['\'', '\\']) && !text.contains(char::is_control)
}

/// Returns whether a name needs no quotes or escapes in CSS.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'))
}

fn css_value(value: &str) -> String {
    if is_identifier(value) { value.to_owned() } else { format!("'{value}'") }
}
