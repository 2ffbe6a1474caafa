//! Parsing CSS selectors: everything that a static page can match, and `:contains("text")`.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use cssparser::{CowRcStr, ParseError, ParseErrorKind, ParserInput, SourceLocation, ToCss};
use html5ever::LocalName;
use precomputed_hash::PrecomputedHash;
use selectors::parser::{ParseRelative, SelectorParseErrorKind as Slip};
use selectors::{SelectorImpl, SelectorList};

use super::compiled::Compiled;

/// The parser and the matcher recurse on brackets.
const MAX_BYTES: usize = 8 << 10;
const MAX_BRACKETS: usize = 200;

pub struct Selector(pub(super) SelectorList<Css>);

impl Selector {
    pub fn parse(css: &str) -> Result<Rc<Self>, String> {
        thread_local!(static COMPILED: RefCell<Compiled<Selector>> = RefCell::default());
        let compile =
            || Self::compile(css).map_err(|reason| format!("`{css:.200}` is not a valid CSS selector: {reason}"));
        COMPILED.with_borrow_mut(|compiled| compiled.get(css, compile))
    }

    fn compile(css: &str) -> Result<Self, String> {
        if css.len() > MAX_BYTES || css.matches(['(', '[', '{']).count() > MAX_BRACKETS {
            return Err(format!("it passes the limit of 8KB or {MAX_BRACKETS} brackets"));
        }
        // Any other selector keeps the meaning that `querySelectorAll` gives it.
        let relative = if css.trim_start().starts_with('>') { ParseRelative::ForScope } else { ParseRelative::No };
        let mut input = ParserInput::new(css);
        SelectorList::parse(&Css, &mut cssparser::Parser::new(&mut input), relative)
            .map(Self)
            .map_err(|error| explain(css, &error))
    }
}

fn explain(css: &str, error: &ParseError<Slip>) -> String {
    match &error.kind {
        _ if css.trim().is_empty() => "it is empty".to_owned(),
        _ if css.starts_with('/') || css.starts_with("./") => "it looks like XPath".to_owned(),
        ParseErrorKind::Custom(Slip::UnsupportedPseudoClassOrElement(name)) => match &**name {
            "text" => "`::text` is only for the end of a field in builtin:select".to_owned(),
            "attr" => "`::attr()` is only for the end of a field in builtin:select".to_owned(),
            _ => format!("`:{name}` is not supported; if it is part of a class name, write `\\:`"),
        },
        ParseErrorKind::Custom(Slip::DanglingCombinator) => "it ends in a combinator".to_owned(),
        ParseErrorKind::Custom(Slip::ClassNeedsIdent(_)) => "a `.` is not followed by a class name".to_owned(),
        _ => format!("it goes wrong near character {}; check its brackets, quotes and commas", error.location.column),
    }
}

#[derive(Clone, Debug)]
pub(super) struct Css;

/// A tag, attribute, class or id name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Name(pub LocalName);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Text(pub String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum PseudoClass {
    Contains(String),
    /// `:checked`, `:disabled` and the like, which on a static page mean one of these attributes.
    HasAttribute(&'static [&'static str]),
    Link,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum NoPseudoElement {}

impl SelectorImpl for Css {
    type ExtraMatchingData<'a> = ();
    type AttrValue = Text;
    type Identifier = Name;
    type LocalName = Name;
    type NamespaceUrl = Name;
    type NamespacePrefix = Name;
    type BorrowedNamespaceUrl = Name;
    type BorrowedLocalName = Name;
    type NonTSPseudoClass = PseudoClass;
    type PseudoElement = NoPseudoElement;
}

impl<'i> selectors::Parser<'i> for Css {
    type Impl = Self;
    type Error = Slip<'i>;

    fn parse_nth_child_of(&self) -> bool {
        true
    }

    fn parse_is_and_where(&self) -> bool {
        true
    }

    fn parse_has(&self) -> bool {
        true
    }

    fn allow_forgiving_selectors(&self) -> bool {
        false
    }

    fn parse_non_ts_pseudo_class(
        &self,
        location: SourceLocation,
        name: CowRcStr<'i>,
    ) -> Result<PseudoClass, ParseError<'i, Slip<'i>>> {
        match name.to_ascii_lowercase().as_str() {
            "checked" => Ok(PseudoClass::HasAttribute(&["checked", "selected"])),
            "disabled" => Ok(PseudoClass::HasAttribute(&["disabled"])),
            "required" => Ok(PseudoClass::HasAttribute(&["required"])),
            "link" | "any-link" => Ok(PseudoClass::Link),
            _ => Err(location.new_custom_error(Slip::UnsupportedPseudoClassOrElement(name))),
        }
    }

    fn parse_non_ts_functional_pseudo_class<'t>(
        &self,
        name: CowRcStr<'i>,
        arguments: &mut cssparser::Parser<'i, 't>,
        _after_part: bool,
    ) -> Result<PseudoClass, ParseError<'i, Slip<'i>>> {
        if !name.eq_ignore_ascii_case("contains") {
            return Err(arguments.new_custom_error(Slip::UnsupportedPseudoClassOrElement(name)));
        }
        Ok(PseudoClass::Contains(arguments.expect_ident_or_string()?.to_string()))
    }
}

impl selectors::parser::NonTSPseudoClass for PseudoClass {
    type Impl = Css;

    fn is_active_or_hover(&self) -> bool {
        false
    }

    fn is_user_action_state(&self) -> bool {
        false
    }
}

impl selectors::parser::PseudoElement for NoPseudoElement {
    type Impl = Css;
}

impl From<&str> for Name {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl PrecomputedHash for Name {
    fn precomputed_hash(&self) -> u32 {
        self.0.precomputed_hash()
    }
}

impl ToCss for Name {
    fn to_css<W: fmt::Write>(&self, into: &mut W) -> fmt::Result {
        cssparser::serialize_identifier(&self.0, into)
    }
}

impl ToCss for Text {
    fn to_css<W: fmt::Write>(&self, into: &mut W) -> fmt::Result {
        cssparser::serialize_string(&self.0, into)
    }
}

impl ToCss for PseudoClass {
    fn to_css<W: fmt::Write>(&self, into: &mut W) -> fmt::Result {
        match self {
            Self::Contains(text) => write!(into, ":contains({text:?})"),
            Self::HasAttribute(names) => write!(into, ":{}", names[0]),
            Self::Link => into.write_str(":link"),
        }
    }
}

impl ToCss for NoPseudoElement {
    fn to_css<W: fmt::Write>(&self, _: &mut W) -> fmt::Result {
        match *self {}
    }
}
