//! XPath 1.0 over a [`Dom`], with Scrapy's `has-class()`. Names match in any case, and namespaces are ignored.

mod axes;
mod evaluate;
mod functions;
mod parse;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use axes::Item;
use evaluate::{Context, Evaluator, Value};

use super::cache::CompileCache;
use super::{Child, DeadlineExceeded, Dom, NodeId};

thread_local!(static CACHE: RefCell<CompileCache<XPath>> = RefCell::default());

/// A compiled XPath expression.
pub struct XPath(parse::Expression);

impl XPath {
    /// Compiles an expression, or takes it from this thread's cache. The error is a message for the user.
    pub fn parse(source: &str) -> Result<Rc<Self>, String> {
        CACHE.with_borrow_mut(|cache| cache.get_or_compile(source, Self::compile))
    }

    fn compile(source: &str) -> Result<Self, String> {
        match parse::parse(source) {
            Ok(expression) => Ok(Self(expression)),
            Err(reason) => Err(format!("`{source:.200}` is not valid XPath 1.0: {reason}")),
        }
    }
}

impl Dom {
    /// Evaluates `path` with `scope`, or else the document, as the context node.
    ///
    /// The document is returned as the `html` element. Any other result that is not an element is returned as text.
    pub fn xpath(
        &self,
        path: &XPath,
        scope: Option<NodeId>,
        deadline: Instant,
    ) -> Result<Vec<Child>, DeadlineExceeded> {
        let evaluator = Evaluator::new(self, deadline);
        let context = Context { item: Item::from_node(scope.unwrap_or(NodeId::DOCUMENT)), position: 1, size: 1 };
        let items = match evaluator.evaluate(&path.0, context)? {
            Value::NodeSet(items) => items,
            scalar => return Ok(vec![Child::Text(evaluator.to_text(scalar)?)]),
        };

        let mut results = Vec::new();
        for item in items {
            let result = match item.as_element(self) {
                Some(id) => Child::Element(id),
                None if item == Item::from_node(NodeId::DOCUMENT) => Child::Element(self.root()),
                None => Child::Text(evaluator.item_text(item)?),
            };
            results.push(result);
        }
        Ok(results)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Evaluates `path` and joins the results with `|`. An element is shown as `#` and its id, or else its tag name.
    fn describe_results(dom: &Dom, path: &str) -> String {
        let path = XPath::parse(path).unwrap();
        let deadline = Instant::now() + Duration::from_secs(3600);

        let mut descriptions = Vec::new();
        for result in dom.xpath(&path, None, deadline).unwrap() {
            descriptions.push(match result {
                Child::Element(id) => format!("#{}", dom.attribute(id, "id").unwrap_or(dom.tag(id))),
                Child::Text(text) => text,
            });
        }
        descriptions.join("|")
    }

    #[test]
    fn expressions_give_what_the_standard_says() {
        let dom = Dom::parse(
            "<div id=top lang=en-GB>\
             <ul class='a b'><li id=1 n=2>one<li id=2 n=3> two <b id=b>2</b>too<!--c--><li id=3 n=x></ul>\
             <table><tr><th id=h>Price<td id=d>5</table><p id=p>é<i></i></x>tail</x>ed",
        )
        .unwrap();

        for (path, expected) in [
            ("/", "#html"),
            ("/html/body/DIV/ul/li[2]/text()", " two |too"),
            ("//li[last()] | //li[1] | //li[@id=1]", "#1|#3"),
            ("(//li | //td)[position() > 2]/@id", "3|d"),
            ("//*[1][self::b or self::td]", "#b"),
            ("//th[.='Price']/following-sibling::td", "#d"),
            ("//b/ancestor::*[2]/@class", "a b"),
            ("//b/ancestor-or-self::*[@id]", "#top|#2|#b"),
            ("//li[3]/preceding-sibling::li[1]", "#2"),
            ("//td/preceding::*[@id][position() < 3]", "#3|#h"),
            ("//b/following::*[@id]", "#3|#h|#d|#p"),
            ("//li[2]/@n/following::*[1]", "#b"),
            ("//@n/../../..", "#top"),
            ("//li[2]/@*", "2|3"),
            ("//li/comment()", "c"),
            ("//li[not(node())]", "#3"),
            ("//ul[has-class('b', 'a')][lang('en')]/li[@n > 2]", "#2"),
            ("//li[@n = //b]", "#1"),
            ("//li[@n != 2]", "#2|#3"),
            ("id('p b')", "#b|#p"),
            ("//table/tbody/tr/*", "#h|#d"),
            ("//p/text()", "é|tailed"),
            ("normalize-space(//li[2])", "two 2too"),
            ("count(//li) * 2 div 4 - -1", "2.5"),
            ("sum(//li[position() < 3]/@n) mod 3", "2"),
            (
                "concat(1 div 0, ' ', number('1e3'), ' ', round(-0.5), ' ', round(2.5), floor(-1.5), ceiling(.1))",
                "Infinity NaN 0 3-21",
            ),
            ("concat(substring('12345', 1.5, 2.6), substring('é2', 0, 2), substring('12', 0 div 0))", "234é"),
            ("concat(substring-before('a=b', '='), substring-after('a=b', ''), string-length(//p))", "aa=b7"),
            ("translate('--aaa--', 'abc-', 'ABC')", "AAA"),
            ("concat(name(//@n), local-name(//li), contains('ab', 'b'), starts-with('ab', 'b'))", "nlitruefalse"),
            ("//nothing = false() and 1 < 2 = true() or div div div", "true"),
        ] {
            assert_eq!(describe_results(&dom, path), expected, "{path}");
        }
    }

    #[test]
    fn translate_replaces_and_removes_characters_by_position() {
        let dom = Dom::parse("").unwrap();

        for (path, expected) in [
            ("translate('bar', 'abc', 'ABC')", "BAr"),
            ("translate('abba', 'ab', 'ba')", "baab"),
            ("translate('1,234 €', ', €', '')", "1234"),
            ("translate('abc', 'aab', 'xyz')", "xzc"),
            ("translate('abc', 'aba', 'x')", "xc"),
            ("translate('abc', 'a', 'xyz')", "xbc"),
            ("translate('é表a', '表éa', 'xy😀')", "yx😀"),
            ("translate('abc', '', 'x')", "abc"),
            ("translate('', 'a', 'b')", ""),
        ] {
            assert_eq!(describe_results(&dom, path), expected, "{path}");
        }
    }

    #[test]
    fn translate_and_id_end_at_the_deadline() {
        let dom = Dom::parse(&"<p>x".repeat(2000)).unwrap();
        let long_text = "a".repeat(1000);

        for source in [
            format!("translate('{long_text}', 'a', 'b')"),
            format!("translate('a', '{long_text}', 'b')"),
            "id('a')".into(),
        ] {
            let path = XPath::parse(&source).unwrap();
            assert!(dom.xpath(&path, None, Instant::now()).is_err(), "{source:.20}");
        }
    }

    #[test]
    fn an_invalid_expression_is_rejected_without_a_page() {
        for (path, reason) in [
            ("//a[", "ends too soon"),
            ("//a[@b='c]", "never closed"),
            ("//a]", "character 4"),
            ("matches(., 'x')", "no function `matches`"),
            ("contains(.)", "number of arguments"),
            ("count('x')", "nodes"),
            ("'x'/a", "nodes"),
            ("sideways::a", "no axis `sideways`"),
            (&format!("{}1{}", "(".repeat(500), ")".repeat(500)), "limit"),
        ] {
            assert!(XPath::parse(path).err().is_some_and(|error| error.contains(reason)), "{path}");
        }
    }

    #[test]
    fn an_evaluation_ends_at_its_deadline() {
        let dom = Dom::parse(&"<p>x".repeat(2000)).unwrap();
        let slow = XPath::parse("//*[//*[//*[//p]]]").unwrap();
        assert!(dom.xpath(&slow, None, Instant::now()).is_err());
    }
}
