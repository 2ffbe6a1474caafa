//! Turns a part of a [`Dom`] into text or back into HTML. Nothing here recurses, so a deep tree cannot overflow the
//! stack.

use std::iter::successors;

use super::tag::Tag;
use super::tree::{Dom, Edge, Element, NodeData, NodeId};

const ESCAPED_IN_TEXT: [char; 4] = ['&', '<', '>', '\u{a0}'];
const ESCAPED_IN_ATTRIBUTES: [char; 5] = ['&', '<', '>', '\u{a0}', '"'];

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
            match self.node(edge.node_id()).data {
                NodeData::Element(element) if element.tag.has_hidden_text() => match edge {
                    Edge::Open(_) => hidden_depth += 1,
                    Edge::Close(_) => hidden_depth -= 1,
                },
                NodeData::Element(element) if element.tag.separates_words() => output.push_space(),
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
        self.serialize(vec![Edge::Open(id)])
    }

    /// Returns the HTML of an element's contents.
    pub fn inner_html(&self, id: NodeId) -> String {
        let mut pending = Vec::new();
        self.push_contents(id, &mut pending);
        self.serialize(pending)
    }

    /// Writes the nodes in `pending` as HTML. `pending` is a stack, so its last edge is written first.
    fn serialize(&self, mut pending: Vec<Edge>) -> String {
        let mut html = String::new();
        while let Some(edge) = pending.pop() {
            let id = edge.node_id();
            match (&self.node(id).data, edge) {
                (NodeData::Element(element), Edge::Open(_)) => {
                    self.write_start_tag(id, &mut html);
                    // In XML, any element may have children.
                    if !element.html_tag().is_void() || self.node(id).first_child.is_some() {
                        pending.push(Edge::Close(id));
                        self.push_contents(id, &mut pending);
                    }
                }
                (NodeData::Element(_), Edge::Close(_)) => html.extend(["</", self.tag(id), ">"]),
                (&NodeData::Text(span), _) if self.is_raw_text(id) => html.push_str(self.string(span)),
                (&NodeData::Text(span), _) => write_escaped(self.string(span), &ESCAPED_IN_TEXT, &mut html),
                (&NodeData::Comment(span), _) => html.extend(["<!--", self.string(span), "-->"]),
                (NodeData::Container, _) => {}
            }
        }
        html
    }

    fn write_start_tag(&self, id: NodeId, html: &mut String) {
        html.extend(["<", self.tag(id)]);
        for (name, value) in self.attributes(id) {
            html.extend([" ", name, "=\""]);
            write_escaped(value, &ESCAPED_IN_ATTRIBUTES, html);
            html.push('"');
        }
        html.push('>');
    }

    /// Returns whether a text node is in an element such as `script`, where character references mean nothing.
    fn is_raw_text(&self, id: NodeId) -> bool {
        let parent = self.parent(id).and_then(|parent| self.element(parent));
        parent.map(Element::html_tag).is_some_and(Tag::has_raw_text)
    }

    /// Pushes an element's children, or a template's contents, in reverse so that they are popped in order.
    fn push_contents(&self, id: NodeId, pending: &mut Vec<Edge>) {
        let has_own_children = self.node(id).first_child.is_some();
        let parent = if has_own_children { id } else { self.template_contents(id).unwrap_or(id) };
        let reversed_children = successors(self.node(parent).last_child, |&child| self.node(child).previous);
        pending.extend(reversed_children.map(Edge::Open));
    }
}

/// Appends `text` to `html`, with a character reference in place of each of the `escaped` characters.
fn write_escaped(text: &str, escaped: &[char], html: &mut String) {
    let mut written = 0;
    for (index, character) in text.match_indices(escaped) {
        html.push_str(&text[written..index]);
        html.push_str(match character {
            "&" => "&amp;",
            "<" => "&lt;",
            ">" => "&gt;",
            "\"" => "&quot;",
            _ => "&nbsp;",
        });
        written = index + character.len();
    }
    html.push_str(&text[written..]);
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
