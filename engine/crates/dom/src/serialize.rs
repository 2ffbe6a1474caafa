//! Turns a part of a [`Dom`] into text or back into HTML. Nothing here recurses, so a deep tree cannot overflow the
//! stack.

use std::io;
use std::iter::successors;

use html5ever::serialize::{HtmlSerializer, SerializeOpts, Serializer, TraversalScope};

use super::tree::{Dom, Edge, NodeData, NodeId};

/// Returns whether a reader sees a gap at the start and the end of this element, as with a paragraph or a table cell.
fn separates_words(tag: &str) -> bool {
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

/// Returns whether this element's text is code or unparsed markup, which a reader does not see.
fn has_hidden_text(tag: &str) -> bool {
    matches!(tag, "script" | "style" | "iframe" | "noembed" | "noframes")
}

/// Accumulates text with each run of whitespace collapsed to one space, and with none at either end.
#[derive(Default)]
struct CollapsedText {
    text: String,
    /// Whether a space is due before the next word.
    has_pending_space: bool,
}

impl CollapsedText {
    fn push_space(&mut self) {
        self.has_pending_space = true;
    }

    fn push_str(&mut self, text: &str) {
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            if index > 0 {
                self.push_space();
            }
            if !word.is_empty() {
                self.push_word(word);
            }
        }
    }

    fn push_word(&mut self, word: &str) {
        if self.has_pending_space && !self.text.is_empty() {
            self.text.push(' ');
        }
        self.has_pending_space = false;
        self.text.push_str(word);
    }
}

impl Dom {
    /// Returns the text inside `scope` as a reader sees it: without scripts and styles, with whitespace collapsed,
    /// and with a space between blocks.
    pub fn text(&self, scope: NodeId) -> String {
        self.text_up_to(scope, usize::MAX)
    }

    /// Returns the start of [`Dom::text`]. It stops once it has `limit` bytes, or has taken `limit` steps through the
    /// tree. A text node is never cut, so the result can be longer than `limit`.
    pub fn text_up_to(&self, scope: NodeId, limit: usize) -> String {
        let mut output = CollapsedText::default();
        // This counts the open elements whose text is hidden.
        let mut hidden_depth = 0_u32;

        for edge in self.walk(scope).take(limit) {
            if output.text.len() >= limit {
                break;
            }
            match &self.node(edge.node_id()).data {
                NodeData::Element(element) if has_hidden_text(&element.name.local) => match edge {
                    Edge::Open(_) => hidden_depth += 1,
                    Edge::Close(_) => hidden_depth -= 1,
                },
                NodeData::Element(element) if separates_words(&element.name.local) => output.push_space(),
                NodeData::Text(span) if hidden_depth == 0 && matches!(edge, Edge::Open(_)) => {
                    output.push_str(self.string(span));
                }
                _ => {}
            }
        }
        output.text
    }

    /// Returns all the text inside `scope` with its whitespace unchanged, including that of scripts and styles.
    pub fn raw_text(&self, scope: NodeId) -> String {
        self.descendants(scope).filter_map(|id| self.node_text(id)).collect()
    }

    /// Returns the HTML of an element, including its own tags.
    pub fn outer_html(&self, id: NodeId) -> String {
        self.serialize(TraversalScope::IncludeNode, vec![Edge::Open(id)])
    }

    /// Returns the HTML of an element's contents.
    pub fn inner_html(&self, id: NodeId) -> String {
        let mut pending = Vec::new();
        self.push_contents(id, &mut pending);

        // The serializer needs the parent's name to know whether to escape text. In a script, it does not.
        let parent_name = self.element(id).map(|element| element.name.clone());
        self.serialize(TraversalScope::ChildrenOnly(parent_name), pending)
    }

    /// Writes the nodes in `pending` as HTML. `pending` is a stack, so its last edge is written first.
    fn serialize(&self, traversal_scope: TraversalScope, mut pending: Vec<Edge>) -> String {
        let options = SerializeOpts { traversal_scope, scripting_enabled: false, ..SerializeOpts::default() };
        let mut serializer = HtmlSerializer::new(Vec::new(), options);
        while let Some(edge) = pending.pop() {
            self.write_edge(edge, &mut serializer, &mut pending).expect("writing to memory cannot fail");
        }
        String::from_utf8_lossy(&serializer.writer).into_owned()
    }

    /// Writes one tag, text or comment. A start tag also pushes the element's contents and its end tag onto `pending`.
    fn write_edge(&self, edge: Edge, serializer: &mut impl Serializer, pending: &mut Vec<Edge>) -> io::Result<()> {
        let id = edge.node_id();
        match (&self.node(id).data, edge) {
            (NodeData::Element(element), Edge::Open(_)) => {
                pending.push(Edge::Close(id));
                self.push_contents(id, pending);

                let attributes =
                    self.attributes_of(id).iter().map(|attribute| (&attribute.name, self.string(&attribute.value)));
                serializer.start_elem(element.name.clone(), attributes)
            }
            (NodeData::Element(element), Edge::Close(_)) => serializer.end_elem(element.name.clone()),
            (NodeData::Text(span), _) => serializer.write_text(self.string(span)),
            (NodeData::Comment(span), _) => serializer.write_comment(self.string(span)),
            (NodeData::Container, _) => Ok(()),
        }
    }

    /// Pushes an element's children, or a template's contents, in reverse so that they are popped in order.
    fn push_contents(&self, id: NodeId, pending: &mut Vec<Edge>) {
        let parent = self.template_contents(id).unwrap_or(id);
        let reversed_children = successors(self.node(parent).last_child, |&child| self.node(child).previous);
        pending.extend(reversed_children.map(Edge::Open));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(dom: &Dom) -> NodeId {
        dom.children(dom.root()).last().unwrap()
    }

    #[test]
    fn broken_markup_is_repaired_as_the_standard_says() {
        for (html, repaired) in [
            ("<ul><li>a<li>b</ul>", "<ul><li>a</li><li>b</li></ul>"),
            ("<b>1<p>2</b>3", "<b>1</b><p><b>2</b>3</p>"),
            ("<table>x<tr><td>a</td>y</table>", "xy<table><tbody><tr><td>a</td></tr></tbody></table>"),
            ("<p><noscript><a href='a&b'>x</a></noscript>", "<p><noscript><a href=\"a&amp;b\">x</a></noscript></p>"),
            (
                "<br><template><i>t</template><script>1<2</script>",
                "<br><template><i>t</i></template><script>1<2</script>",
            ),
        ] {
            let dom = Dom::parse(html).unwrap();
            assert_eq!(dom.inner_html(body(&dom)), repaired);
        }
    }

    #[test]
    fn text_is_what_a_reader_sees() {
        let html = "<p> Fish\n&amp;&nbsp;<b>ch</b>ips<br>£<i>5</i></p><p>each<script>x()</script><style>p{}</style>";
        let dom = Dom::parse(html).unwrap();
        assert_eq!(dom.text(body(&dom)), "Fish & chips £5 each");
        assert_eq!(dom.raw_text(body(&dom)), " Fish\n&\u{a0}chips£5eachx()p{}");
    }
}
