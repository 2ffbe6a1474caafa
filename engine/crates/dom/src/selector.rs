//! Parses CSS selectors: everything that a static page can match, and `:contains("text")`. Anything else is an error
//! with an explanation, never a selector that silently matches nothing.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use cssparser::{CowRcStr, ParseError, ParseErrorKind, ParserInput, SourceLocation, ToCss};
use precomputed_hash::PrecomputedHash;
use selectors::parser::{ParseRelative, SelectorParseErrorKind};
use selectors::{SelectorImpl, SelectorList};

use super::cache::CompileCache;
use super::tag::Tag;

/// The maximum length of a selector.
const MAX_BYTES: usize = 8 << 10;
/// The maximum number of opening brackets in a selector. The parser and the matcher both recurse on them.
const MAX_BRACKETS: usize = 200;

thread_local!(static CACHE: RefCell<CompileCache<Selector>> = RefCell::default());

/// A compiled CSS selector, or several that are separated by commas.
pub struct Selector(pub(super) SelectorList<Css>);

impl Selector {
    /// Compiles a selector, or takes it from this thread's cache. The error is a message for the user.
    pub fn parse(css: &str) -> Result<Rc<Self>, String> {
        let compiled = CACHE.with_borrow_mut(|cache| cache.get_or_compile(css, Self::compile));
        compiled.map_err(|reason| format!("`{css:.200}` is not a valid CSS selector: {reason}"))
    }

    fn compile(css: &str) -> Result<Self, String> {
        if css.len() > MAX_BYTES || css.matches(['(', '[', '{']).count() > MAX_BRACKETS {
            return Err(format!("it passes the limit of 8KB or {MAX_BRACKETS} brackets"));
        }

        // A leading `>` means "a child of the scope". Any other selector means what it does in `querySelectorAll`.
        let relative = if css.trim_start().starts_with('>') { ParseRelative::ForScope } else { ParseRelative::No };
        let mut input = ParserInput::new(css);
        let mut parser = cssparser::Parser::new(&mut input);
        match SelectorList::parse(&Css, &mut parser, relative) {
            Ok(list) => Ok(Self(list)),
            Err(error) => Err(explain_error(css, &error)),
        }
    }
}

/// Says why `css` did not parse, and names the mistake if it is a common one.
fn explain_error(css: &str, error: &ParseError<SelectorParseErrorKind>) -> String {
    use SelectorParseErrorKind::{ClassNeedsIdent, DanglingCombinator, UnsupportedPseudoClassOrElement};

    if css.trim().is_empty() {
        return "it is empty".to_owned();
    }
    if css.starts_with('/') || css.starts_with("./") {
        return "it looks like XPath".to_owned();
    }
    match &error.kind {
        ParseErrorKind::Custom(UnsupportedPseudoClassOrElement(name)) => match &**name {
            "text" => "`::text` is only for the end of a field in builtin:select".to_owned(),
            "attr" => "`::attr()` is only for the end of a field in builtin:select".to_owned(),
            _ => format!("`:{name}` is not supported; if it is part of a class name, write `\\:`"),
        },
        ParseErrorKind::Custom(DanglingCombinator) => "it ends in a combinator".to_owned(),
        ParseErrorKind::Custom(ClassNeedsIdent(_)) => "a `.` is not followed by a class name".to_owned(),
        _ => format!("it goes wrong near character {}; check its brackets, quotes and commas", error.location.column),
    }
}

/// Our dialect of CSS. It tells the `selectors` crate which types to use and which syntax to accept.
#[derive(Clone, Debug)]
pub(super) struct Css;

/// A tag name, attribute name, class, id or namespace in a selector.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Name {
    /// The name as text.
    pub text: String,
    /// The same name as a tag, which is quicker to compare with an element's.
    pub tag: Tag,
}

/// The value in an attribute selector, such as the `next` of `[rel=next]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct AttributeValue(pub String);

/// The supported pseudo-classes, apart from the structural ones that the `selectors` crate implements itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum PseudoClass {
    /// `:contains("text")` matches an element whose visible text includes the given text.
    Contains(String),
    /// On a static page, `:checked`, `:disabled` and `:required` match an element that has one of these attributes.
    HasAttribute(&'static [&'static str]),
    /// `:link` and `:any-link` match an `a` or an `area` that has an `href`.
    Link,
}

/// The type of pseudo-elements. It has no values, because none is supported.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum NoPseudoElement {}

impl SelectorImpl for Css {
    type ExtraMatchingData<'a> = ();
    type AttrValue = AttributeValue;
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
    type Error = SelectorParseErrorKind<'i>;

    fn parse_nth_child_of(&self) -> bool {
        true
    }

    fn parse_is_and_where(&self) -> bool {
        true
    }

    fn parse_has(&self) -> bool {
        true
    }

    /// A mistake inside `:is()` or `:where()` is reported, where a browser would ignore that part.
    fn allow_forgiving_selectors(&self) -> bool {
        false
    }

    /// Parses a pseudo-class that takes no argument. "Non-TS" stands for "not tree-structural".
    fn parse_non_ts_pseudo_class(
        &self,
        location: SourceLocation,
        name: CowRcStr<'i>,
    ) -> Result<PseudoClass, ParseError<'i, SelectorParseErrorKind<'i>>> {
        match name.to_ascii_lowercase().as_str() {
            "checked" => Ok(PseudoClass::HasAttribute(&["checked", "selected"])),
            "disabled" => Ok(PseudoClass::HasAttribute(&["disabled"])),
            "required" => Ok(PseudoClass::HasAttribute(&["required"])),
            "link" | "any-link" => Ok(PseudoClass::Link),
            _ => Err(location.new_custom_error(SelectorParseErrorKind::UnsupportedPseudoClassOrElement(name))),
        }
    }

    fn parse_non_ts_functional_pseudo_class<'t>(
        &self,
        name: CowRcStr<'i>,
        arguments: &mut cssparser::Parser<'i, 't>,
        _after_part: bool,
    ) -> Result<PseudoClass, ParseError<'i, SelectorParseErrorKind<'i>>> {
        if !name.eq_ignore_ascii_case("contains") {
            return Err(arguments.new_custom_error(SelectorParseErrorKind::UnsupportedPseudoClassOrElement(name)));
        }
        let text = arguments.expect_ident_or_string()?;
        Ok(PseudoClass::Contains(text.to_string()))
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

// The `selectors` crate requires the conversions below of the types in a `SelectorImpl`.

impl From<&str> for Name {
    fn from(name: &str) -> Self {
        Self { text: name.to_owned(), tag: Tag::from_name(name) }
    }
}

impl From<&str> for AttributeValue {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl AsRef<str> for AttributeValue {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl PrecomputedHash for Name {
    /// Hashes serve only a Bloom filter of ancestors, which matching here does not use.
    fn precomputed_hash(&self) -> u32 {
        0
    }
}

impl ToCss for Name {
    fn to_css<W: fmt::Write>(&self, output: &mut W) -> fmt::Result {
        cssparser::serialize_identifier(&self.text, output)
    }
}

impl ToCss for AttributeValue {
    fn to_css<W: fmt::Write>(&self, output: &mut W) -> fmt::Result {
        cssparser::serialize_string(&self.0, output)
    }
}

impl ToCss for PseudoClass {
    fn to_css<W: fmt::Write>(&self, output: &mut W) -> fmt::Result {
        match self {
            Self::Contains(text) => write!(output, ":contains({text:?})"),
            Self::HasAttribute(names) => write!(output, ":{}", names[0]),
            Self::Link => output.write_str(":link"),
        }
    }
}

impl ToCss for NoPseudoElement {
    fn to_css<W: fmt::Write>(&self, _: &mut W) -> fmt::Result {
        match *self {}
    }
}
