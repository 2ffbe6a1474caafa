//! XPath 1.0 over a [`Dom`], with Scrapy's `has-class()`. Names are matched in any case and with no namespaces.

mod axes;
mod evaluate;
mod functions;
mod parse;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use axes::Item;
use evaluate::{Evaluation, Focus, Value};

use super::compiled::Compiled;
use super::{Child, Dom, NodeId, OutOfTime};

pub struct XPath(parse::Expression);

impl XPath {
    pub fn parse(text: &str) -> Result<Rc<Self>, String> {
        thread_local!(static COMPILED: RefCell<Compiled<XPath>> = RefCell::default());
        let compile =
            || parse::parse(text).map(Self).map_err(|reason| format!("`{text:.200}` is not valid XPath 1.0: {reason}"));
        COMPILED.with_borrow_mut(|compiled| compiled.get(text, compile))
    }
}

impl Dom {
    /// From `scope`, or from the document. Whatever is not an element is given as its text.
    pub fn xpath(&self, path: &XPath, scope: Option<NodeId>, deadline: Instant) -> Result<Vec<Child>, OutOfTime> {
        let evaluation = Evaluation::new(self, deadline);
        let focus = Focus { item: Item::node(scope.unwrap_or(NodeId::DOCUMENT)), position: 1, size: 1 };
        let child = |item: Item| match item.element(self) {
            Some(id) => Ok(Child::Element(id)),
            None if item == Item::node(NodeId::DOCUMENT) => Ok(Child::Element(self.root())),
            None => evaluation.text_of(item).map(Child::Text),
        };
        match evaluation.value(&path.0, focus)? {
            Value::Items(items) => items.into_iter().map(child).collect(),
            scalar => Ok(vec![Child::Text(evaluation.to_text(scalar)?)]),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn expressions_give_what_the_standard_says() {
        let dom = Dom::parse(
            "<div id=top lang=en-GB><ul class='a b'><li id=1 n=2>one<li id=2 n=3> two <b id=b>2</b>too<!--c--><li id=3 n=x></ul>\
             <table><tr><th id=h>Price<td id=d>5</table><p id=p>é<i></i></x>tail</x>ed",
        )
        .unwrap();
        let show = |child| match child {
            Child::Element(id) => format!("#{}", dom.attribute(id, "id").unwrap_or(dom.tag(id))),
            Child::Text(text) => text,
        };
        let deadline = Instant::now() + Duration::from_secs(3600);
        for (path, wanted) in [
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
            let found = dom.xpath(&XPath::parse(path).unwrap(), None, deadline).unwrap();
            assert_eq!(found.into_iter().map(show).collect::<Vec<_>>().join("|"), wanted, "{path}");
        }
    }

    #[test]
    fn a_mistake_is_found_without_a_page() {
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
        assert!(dom.xpath(&XPath::parse("//*[//*[//*[//p]]]").unwrap(), None, Instant::now()).is_err());
    }
}
