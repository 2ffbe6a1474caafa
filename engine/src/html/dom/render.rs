//! An element as text or as HTML.

use std::io;

use html5ever::serialize::{HtmlSerializer, SerializeOpts, Serializer, TraversalScope};

use super::tree::{Data, Dom, Edge, NodeId};

/// Elements whose edges a reader sees as a gap.
fn separates(tag: &str) -> bool {
    matches!(
        tag,
        "address"
            | "article"
            | "aside"
            | "blockquote"
            | "body"
            | "br"
            | "caption"
            | "center"
            | "dd"
            | "details"
            | "dialog"
            | "div"
            | "dl"
            | "dt"
            | "fieldset"
            | "figcaption"
            | "figure"
            | "footer"
            | "form"
            | "h1"
            | "h2"
            | "h3"
            | "h4"
            | "h5"
            | "h6"
            | "header"
            | "hgroup"
            | "hr"
            | "legend"
            | "li"
            | "main"
            | "menu"
            | "nav"
            | "ol"
            | "optgroup"
            | "option"
            | "p"
            | "pre"
            | "section"
            | "summary"
            | "table"
            | "td"
            | "th"
            | "tr"
            | "ul"
    )
}

/// Elements whose text is code or unparsed markup.
fn is_unread(tag: &str) -> bool {
    matches!(tag, "script" | "style" | "iframe" | "noembed" | "noframes")
}

impl Dom {
    pub fn text(&self, top: NodeId) -> String {
        self.text_up_to(top, usize::MAX)
    }

    /// Reads no further once it has this many bytes, or has passed as many nodes.
    pub fn text_up_to(&self, top: NodeId, most: usize) -> String {
        let (mut text, mut gap, mut unread) = (String::new(), false, 0_u32);
        for edge in self.walk(top).take(most) {
            if text.len() >= most {
                break;
            }
            let (Edge::Open(id) | Edge::Close(id)) = edge;
            match (&self.node(id).data, edge) {
                (Data::Element(element), Edge::Open(_)) if is_unread(&element.name.local) => unread += 1,
                (Data::Element(element), Edge::Close(_)) if is_unread(&element.name.local) => unread -= 1,
                (Data::Element(element), _) => gap |= separates(&element.name.local),
                (Data::Text(span), Edge::Open(_)) if unread == 0 => {
                    for (index, word) in self.string(span).split(char::is_whitespace).enumerate() {
                        gap |= index > 0;
                        if !word.is_empty() {
                            text.extend((std::mem::take(&mut gap) && !text.is_empty()).then_some(' '));
                            text.push_str(word);
                        }
                    }
                }
                _ => {}
            }
        }
        text
    }

    pub fn raw_text(&self, top: NodeId) -> String {
        let text = |edge| match edge {
            Edge::Open(id) if let Data::Text(span) = &self.node(id).data => Some(self.string(span)),
            _ => None,
        };
        self.walk(top).filter_map(text).collect()
    }

    pub fn outer_html(&self, id: NodeId) -> String {
        self.serialize(TraversalScope::IncludeNode, vec![Edge::Open(id)])
    }

    pub fn inner_html(&self, id: NodeId) -> String {
        let mut pending = Vec::new();
        self.push_contents(id, &mut pending);
        self.serialize(TraversalScope::ChildrenOnly(self.element(id).map(|element| element.name.clone())), pending)
    }

    /// `pending` is a stack: the last edge is written first.
    fn serialize(&self, traversal_scope: TraversalScope, mut pending: Vec<Edge>) -> String {
        let options = SerializeOpts { traversal_scope, scripting_enabled: false, ..SerializeOpts::default() };
        let mut serializer = HtmlSerializer::new(Vec::new(), options);
        while let Some(edge) = pending.pop() {
            self.write_edge(edge, &mut serializer, &mut pending).expect("writing to memory cannot fail");
        }
        String::from_utf8_lossy(&serializer.writer).into_owned()
    }

    fn write_edge(&self, edge: Edge, serializer: &mut impl Serializer, pending: &mut Vec<Edge>) -> io::Result<()> {
        let (Edge::Open(id) | Edge::Close(id)) = edge;
        match (&self.node(id).data, edge) {
            (Data::Element(element), Edge::Open(_)) => {
                pending.push(Edge::Close(id));
                self.push_contents(id, pending);
                serializer.start_elem(
                    element.name.clone(),
                    self.attributes_of(id).iter().map(|(name, value)| (name, self.string(value))),
                )
            }
            (Data::Element(element), Edge::Close(_)) => serializer.end_elem(element.name.clone()),
            (Data::Text(span), _) => serializer.write_text(self.string(span)),
            (Data::Comment(span), _) => serializer.write_comment(self.string(span)),
            (Data::Container, _) => Ok(()),
        }
    }

    fn push_contents(&self, id: NodeId, pending: &mut Vec<Edge>) {
        let holder = self.template_contents(id).unwrap_or(id);
        pending.extend(
            std::iter::successors(self.node(holder).last_child, |&child| self.node(child).previous).map(Edge::Open),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(html: &str) -> (Dom, NodeId) {
        let dom = Dom::parse(html).unwrap();
        let body = dom.children(dom.root()).last().unwrap();
        (dom, body)
    }

    #[test]
    fn broken_markup_is_mended_as_the_standard_says() {
        for (html, mended) in [
            ("<ul><li>a<li>b</ul>", "<ul><li>a</li><li>b</li></ul>"),
            ("<b>1<p>2</b>3", "<b>1</b><p><b>2</b>3</p>"),
            ("<table>x<tr><td>a</td>y</table>", "xy<table><tbody><tr><td>a</td></tr></tbody></table>"),
            ("<p><noscript><a href='a&b'>x</a></noscript>", "<p><noscript><a href=\"a&amp;b\">x</a></noscript></p>"),
            (
                "<br><template><i>t</template><script>1<2</script>",
                "<br><template><i>t</i></template><script>1<2</script>",
            ),
        ] {
            let (dom, body) = body(html);
            assert_eq!(dom.inner_html(body), mended);
        }
    }

    #[test]
    fn text_is_what_a_reader_sees() {
        let (dom, body) =
            body("<p> Fish\n&amp;&nbsp;<b>ch</b>ips<br>£<i>5</i></p><p>each<script>x()</script><style>p{}</style>");
        assert_eq!(dom.text(body), "Fish & chips £5 each");
        assert_eq!(dom.raw_text(body), " Fish\n&\u{a0}chips£5eachx()p{}");
    }
}
