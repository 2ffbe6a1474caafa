//! Renders the content of a paragraph: text, emphasis, links, images and code spans. Only `<br>` writes a line feed.

use super::Markdown;
use super::escape::{code_fence, escape_url, push_escaped};
use crate::tree::{Node, collapse_whitespace};

impl Markdown<'_> {
    /// Renders the element's content as a single line, as a heading or a table's cell requires.
    pub(super) fn render_line(&self, index: usize) -> String {
        let mut line = String::new();
        self.write_children(index, &mut line);
        collapse_whitespace(&line)
    }

    /// Appends the node to `line` as inline content, even if it is a block.
    pub(super) fn write_inline(&self, index: usize, line: &mut String) {
        let node = &self.tree[index];
        match node.tag {
            "" => push_escaped(node.text, line),
            "br" => line.push('\n'),
            "img" => self.write_image(node, line),
            "code" | "kbd" | "samp" => self.write_code_span(index, line),
            "a" => self.write_link(index, line),
            "b" | "strong" => self.write_delimited(index, "**", "**", line),
            "i" | "em" => self.write_delimited(index, "*", "*", line),
            "del" | "s" | "strike" => self.write_delimited(index, "~~", "~~", line),
            _ if node.is_block() => self.write_delimited(index, "", "", line),
            _ => self.write_children(index, line),
        }
    }

    fn write_children(&self, index: usize, line: &mut String) {
        for child in self.included_children(index) {
            self.write_inline(child, line);
        }
    }

    fn write_image(&self, image: &Node, line: &mut String) {
        let is_tracking_pixel = image.attr("width") == Some("1");
        if !self.images || is_tracking_pixel {
            return;
        }
        // A lazily loaded image has its real URL in `data-src`, and a placeholder in `src`.
        let url = ["data-src", "src"].into_iter().find_map(|attribute| self.destination(image.attr(attribute)?));
        let Some(url) = url else { return };

        line.push_str("![");
        push_escaped(image.attr("alt").unwrap_or_default(), line);
        line.extend(["](", &url, ")"]);
    }

    fn write_code_span(&self, index: usize, line: &mut String) {
        let code = self.tree.text(index);
        // A `|` would end a table's cell even inside a code span, so such code is written as escaped text.
        if code.is_empty() || code.contains('|') {
            self.write_children(index, line);
            return;
        }

        // Two spans that touch would be read as one span with a longer fence.
        if line.ends_with('`') {
            line.push(' ');
        }
        let fence = code_fence(&code, 1);
        let padding = if code.contains('`') { " " } else { "" };
        line.extend([&fence, padding, &code, padding, &fence]);
    }

    /// Writes a link, or only its text if links are turned off or it has no usable destination.
    fn write_link(&self, index: usize, line: &mut String) {
        if self.links
            && let Some(href) = self.tree[index].attr("href")
            && let Some(url) = self.destination(href)
        {
            self.write_delimited(index, "[", &format!("]({url})"), line);
        } else {
            self.write_children(index, line);
        }
    }

    /// Writes the element's content between two delimiters, which are omitted if the content is blank. Spaces at either
    /// end move outside the delimiters, because `** bold**` is not emphasis.
    fn write_delimited(&self, index: usize, opening: &str, closing: &str, line: &mut String) {
        let mut content = String::new();
        self.write_children(index, &mut content);
        let is_block = self.tree[index].is_block();
        let has_space_before = is_block || content.starts_with([' ', '\n']);
        let has_space_after = is_block || content.ends_with([' ', '\n']);

        if has_space_before {
            line.push(' ');
        } else if opening == "[" && line.ends_with('!') {
            // A link that follows `!` would be an image.
            line.insert(line.len() - 1, '\\');
        }

        let text = collapse_whitespace(&content);
        if text.is_empty() {
            return;
        }
        line.extend([opening, &text, closing]);
        if has_space_after {
            line.push(' ');
        }
    }

    /// Returns a link as an absolute, escaped URL, if it is a web or mail address.
    fn destination(&self, link: &str) -> Option<String> {
        let url = self.page.resolve(link)?;
        if url.starts_with("http") || url.starts_with("mailto:") { Some(escape_url(url)) } else { None }
    }
}
