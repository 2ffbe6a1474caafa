//! Reads XML through selectors, as a plugin does.

use std::time::{Duration, Instant};

use crate::{Child, Dom, LimitExceeded, Selector, XPath};

const FEED: &str = r#"<?xml version="1.0"?><!DOCTYPE rss [<!ENTITY town "Ost&#252;n"><!ENTITY port "Port &town;">]>
<rss xmlns:dc="urn:dc"><channel><image><url>logo</url></image>
<item Id="A&amp;B&#10;1
2"><title><![CDATA[<b>Fish</b> &]]> &port;&nbsp;&#146;</title><link>one</link><pubDate>May</pubDate>
<dc:creator>Ann</dc:creator><source url="s"/><template>T</template><table><tr>R</tr></table></item>
</channel></rss>"#;

/// Returns the text of each match of a selector, which is XPath if it starts with `/`.
fn find(dom: &Dom, selector: &str) -> String {
    let deadline = Instant::now() + Duration::from_secs(3600);
    let matches = if selector.starts_with('/') {
        dom.xpath(&XPath::parse(selector).unwrap(), None, deadline).unwrap()
    } else {
        let ids = dom.select(&Selector::parse(selector).unwrap(), None, usize::MAX, deadline).unwrap();
        ids.into_iter().map(Child::Element).collect()
    };
    let text = |child| match child {
        Child::Element(id) => dom.raw_text(id),
        Child::Text(text) => text,
    };
    matches.into_iter().map(text).collect::<Vec<_>>().join("|")
}

#[test]
fn a_feed_is_read_by_the_rules_of_xml() {
    let dom = Dom::parse_as(FEED, "application/rss+xml").unwrap();

    for (selector, expected) in [
        ("item > title", "<b>Fish</b> & Port Ostün\u{a0}’"),
        ("item > link", "one"),
        ("image > url", "logo"),
        ("source + template", "T"),
        ("table > tr", "R"),
        (":root > channel > item > link", "one"),
        ("/rss/channel/item/link", "one"),
        ("/*/channel/item/@Id", "A&B\n1 2"),
        ("//*[local-name() = 'creator']", "Ann"),
        ("//*[name() = 'creator']", ""),
        ("//item/*['pubDate' = name()]", "May"),
        ("//item/*[local-name() != 'pubDate'][3]", "Ann"),
    ] {
        assert_eq!(find(&dom, selector), expected, "{selector}");
    }
    let link = dom.elements(None).find(|&id| dom.tag(id) == "link").unwrap();
    assert_eq!(dom.outer_html(link), "<link>one</link>");
}

#[test]
fn a_selector_that_works_on_the_html_reading_of_a_document_works_on_its_xml_reading() {
    let xhtml = "<html><head></head><body><table class='Big'>\n<tr><td>1</td></tr>\n<tr><td>2</td></tr></table>\
                 <template><p>no</p></template><svg viewBox='0'><foreignObject><P>3</P></foreignObject></svg></body></html>";
    for (document, selectors) in [
        (FEED, &["pubDate", "PUBDATE", "//pubdate", "dc\\:creator", "//DC:Creator", "item[id] pubDate"][..]),
        (FEED, &["body > rss pubdate", "/html/body/rss//pubDate", "//*[local-name() = 'dc:creator']"]),
        ("<feed><div xmlns='http://www.w3.org/1999/xhtml'><table><tr><td>1</td></tr></table></div></feed>", &["tbody"]),
        (xhtml, &[".big > tbody > tr:nth-child(2)", "p", "[viewBox] foreignObject"]),
    ] {
        let as_xml = Dom::parse_as(document, "text/xml").unwrap();
        let as_html = Dom::parse(document).unwrap();
        assert!(as_xml.is_xml());

        for selector in selectors {
            assert_ne!(find(&as_html, selector), "", "{selector}");
            assert_eq!(find(&as_xml, selector), find(&as_html, selector), "{selector}");
        }
    }
}

#[test]
fn a_document_that_is_malformed_or_not_served_as_xml_is_read_as_html() {
    assert!(!Dom::parse_as("<a>x</a>", "text/html").unwrap().is_xml());
    for document in [
        "",
        "<a>x",
        "<a><b>x</a></b>",
        "<a>x</a><a/>",
        "Warning<a>x</a>",
        "<a>x & y</a>",
        "<a>&unknown;</a>",
        "<a>&notanentity;</a>",
        "<a b=c>x</a>",
        "<a b='?c&d'>x</a>",
        "<a>1 <2/></a>",
        "<!DOCTYPE a [<!ENTITY x SYSTEM 'secret.txt'>]><a>&x;</a>",
    ] {
        assert!(!Dom::parse_as(document, "text/xml").unwrap().is_xml(), "{document}");
    }
}

#[test]
fn entities_and_nesting_cannot_pass_the_limits() {
    let doubling: String = (1..60).map(|n| format!("<!ENTITY e{n} '&e{0};&e{0};'>", n - 1)).collect();
    let parse = |body: &str| Dom::parse_as(&format!("<!DOCTYPE a [<!ENTITY e0 'x'>{doubling}]>{body}"), "text/xml");

    assert!(!parse("<a>&e59;</a>").unwrap().is_xml());
    let many = "&e12;".repeat(1000);
    assert!(matches!(parse(&format!("<a>{many}</a>")), Err(LimitExceeded::ContentBytes(_))));
    assert!(matches!(parse(&format!("<a b='{many}'/>")), Err(LimitExceeded::ContentBytes(_))));
    assert!(matches!(parse(&("<a>".repeat(20_000) + &"</a>".repeat(20_000))), Err(LimitExceeded::Depth(_))));
}
