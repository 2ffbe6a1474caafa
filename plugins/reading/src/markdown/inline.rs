//! Turns the content of a paragraph into pieces: text, emphasis, links, images, code spans, formulas and footnotes.

use std::rc::Rc;

use super::escape::{escape_tex, escape_url, push_escaped};
use super::pieces::{Content, Mark, Pieces};
use super::spans::{self, Place};
use super::{Context, Renderer};
use crate::formula::{self, Formula};
use crate::tree::Node;
use crate::{code, image};

/// Superscripts and subscripts that are nested deeper than this are written on the level around them.
const MAX_SCRIPT_DEPTH: usize = 3;

impl Renderer<'_> {
    /// Renders the element's content on a single line, as a heading or a table's cell requires.
    pub(super) fn render_line(&self, index: usize, context: &Context, place: Place) -> String {
        let mut pieces = Pieces::default();
        for child in self.included_children(index, context) {
            self.push_inline(child, &Context { place, ..context.clone() }, &mut pieces);
        }
        pieces.0.dedup_by(|next, previous| next.is_blank() && previous.is_blank());
        spans::write(&pieces.0, place)
    }

    /// Appends the node to `pieces` as inline content, even if it is a block.
    pub(super) fn push_inline(&self, index: usize, context: &Context, pieces: &mut Pieces) {
        let node = &self.tree[index];
        let marks = &context.marks;
        if node.is_text() {
            let mut text = node.text;
            while self.has_typesetter
                && !marks.contains(&Mark::Code)
                && let Some((before, formula, after)) = formula::split_text(text)
            {
                push_text(before, context, pieces);
                pieces.push(Content::Markup(write_formula(&formula)), marks);
                text = after;
            }
            return push_text(text, context, pieces);
        }
        if let Some(formula) = formula::read(self.tree, index) {
            return pieces.push(Content::Markup(write_formula(&formula)), marks);
        }
        if node.tag == "a"
            && let Some(label) = self.footnotes.label_for(index)
        {
            let is_kept = |mark: &&Mark| !matches!(mark, Mark::Superscript(_) | Mark::Link(_));
            let marks: Vec<Mark> = marks.iter().filter(is_kept).cloned().collect();
            return pieces.push(Content::Footnote(label.to_owned()), &marks);
        }

        match node.tag {
            "br" => pieces.push_break(marks),
            "img" => self.push_image(index, marks, pieces),
            "amp-img" if !self.tree[self.tree.span(index)].iter().any(|inner| inner.tag == "img") => {
                self.push_image(index, marks, pieces);
            }
            _ => {
                let inner = self.context_inside(node, context);
                separate_if_block(node, context, pieces);
                for child in self.included_children(index, context) {
                    self.push_inline(child, &inner, pieces);
                }
                separate_if_block(node, context, pieces);
            }
        }
    }

    /// Returns the context for an element's content, which has the element's own formatting too.
    pub(super) fn context_inside(&self, element: &Node, outer: &Context) -> Context {
        let mut inner = outer.clone();
        inner.keeps_line_feeds |= element.tag == "pre" || code::keeps_line_feeds(element);
        let Some(mark) = self.mark_of(element, &outer.marks) else { return inner };

        let is_link = |mark: &Mark| matches!(mark, Mark::Link(_));
        if is_link(&mark) {
            inner.marks.retain(|other| !is_link(other));
            // Code cannot hold a link, but a link can hold code.
            let position = inner.marks.iter().position(|other| *other == Mark::Code).unwrap_or(inner.marks.len());
            inner.marks.insert(position, mark);
        } else if !inner.marks.contains(&mark) && !inner.marks.contains(&Mark::Code) {
            inner.marks.push(mark);
        }
        inner
    }

    fn mark_of(&self, element: &Node, outer_marks: &[Mark]) -> Option<Mark> {
        let script_depth = || {
            let depth =
                outer_marks.iter().filter(|mark| matches!(mark, Mark::Superscript(_) | Mark::Subscript(_))).count();
            (depth < MAX_SCRIPT_DEPTH).then_some(depth)
        };
        match element.tag {
            // Text that is pasted from some editors is inside a `<b>` that is styled not to be bold.
            "b" | "strong" if !element.has_style("font-weight:normal") => Some(Mark::Strong),
            "i" | "em" => Some(Mark::Emphasis),
            "del" | "s" | "strike" => Some(Mark::Deleted),
            "sup" => script_depth().map(Mark::Superscript),
            "sub" => script_depth().map(Mark::Subscript),
            "code" | "kbd" | "samp" | "tt" | "pre" => Some(Mark::Code),
            "a" if self.options.links => self.destination(element.attr("href")?).map(|url| Mark::Link(Rc::from(url))),
            _ => None,
        }
    }

    fn push_image(&self, index: usize, marks: &[Mark], pieces: &mut Pieces) {
        if !self.options.images || image::has_noscript_copy(self.tree, index) {
            return;
        }
        let Some(url) = image::source(self.tree, index).and_then(|link| self.destination(&link)) else { return };

        let alt = self.tree[index].attr("alt").unwrap_or_default().trim();
        let mut markup = String::from(if alt.starts_with('^') { "![\\" } else { "![" });
        push_escaped(alt, &mut markup);
        markup.extend(["](", &url, ")"]);
        pieces.push(Content::Markup(markup), marks);
    }

    /// Returns a link as an absolute, escaped URL, if it is a web or mail address.
    fn destination(&self, link: &str) -> Option<String> {
        let url = self.options.page.resolve(link)?;
        if url.starts_with("http") || url.starts_with("mailto:") { Some(escape_url(&url)) } else { None }
    }
}

fn push_text(text: &str, context: &Context, pieces: &mut Pieces) {
    if !context.keeps_line_feeds {
        return pieces.push_text(text, &context.marks);
    }
    for (number, line) in text.split('\n').enumerate() {
        if number > 0 {
            pieces.push_break(&context.marks);
        }
        pieces.push_text(line, &context.marks);
    }
}

/// Keeps a block's text apart from what is around it: on a line of its own in a cell, and by a space elsewhere.
fn separate_if_block(node: &Node, context: &Context, pieces: &mut Pieces) {
    if !node.is_block() {
        return;
    }
    if context.place == Place::Cell {
        pieces.push_break(&context.marks);
    } else {
        pieces.push_space(&context.marks);
    }
}

fn write_formula(formula: &Formula) -> String {
    let delimiter = if formula.is_display { "$$" } else { "$" };
    [delimiter, &escape_tex(&formula.tex), delimiter].concat()
}
