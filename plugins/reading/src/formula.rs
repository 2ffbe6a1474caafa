//! Recognises formulas. A page often has each one several times: as TeX, as MathML, and drawn with spans or a picture.

use crate::mathml;
use crate::tree::{Node, Tree, collapse_whitespace};
use crate::words::has_part;

/// Class names of the elements that hold every version of one formula.
const CONTAINER_CLASSES: [&str; 6] = ["katex", "katex-display", "mwe-math-element", "math", "arithmatex", "ltx_Math"];
/// The pairs of marks around TeX that a script is still to draw, and whether they set it on a line of its own.
const DELIMITERS: [(&str, &str, bool); 4] =
    [("\\(", "\\)", false), ("\\[", "\\]", true), ("$$", "$$", true), ("$", "$", false)];
/// MathJax's script comes within this many nodes after the end of what it has drawn.
const MAX_NODES_TO_SCRIPT: usize = 3;

/// A formula, as TeX.
pub struct Formula {
    /// The source on one line, with no delimiters.
    pub tex: String,
    /// Whether the formula stands on a line of its own.
    pub is_display: bool,
}

/// Returns whether the element is a script whose text is a formula.
pub fn is_script(node: &Node) -> bool {
    node.tag == "script" && node.attr("type").is_some_and(|kind| kind.starts_with("math/tex"))
}

/// Returns whether the element only repeats a formula that is given beside it.
pub fn is_repetition(tree: &Tree, index: usize) -> bool {
    let node = &tree[index];
    let is_before_script = || tree[node.end..].iter().take(MAX_NODES_TO_SCRIPT).any(is_script);
    match node.tag {
        "annotation" | "annotation-xml" => true,
        "span" | "div" => node.classes().any(|class| {
            let follows_mathml = || tree[node.parent + 1].has_class(&["katex-mathml"]);
            class == "MathJax_Preview"
                || (class == "katex-html" && follows_mathml())
                || (class.starts_with("MathJax") && is_before_script())
        }),
        _ => false,
    }
}

/// Returns whether the page loads a script that draws the TeX in its text.
pub fn has_typesetter(tree: &Tree) -> bool {
    let sources = tree.elements_by_tag("script").filter_map(|script| tree[script].attr("src"));
    sources.map(str::to_ascii_lowercase).any(|src| has_part(&src, "mathjax") || has_part(&src, "katex"))
}

/// Splits text around its first formula. A single `$` does not count as a delimiter, since it is usually money.
pub fn split_text(text: &str) -> Option<(&str, Formula, &str)> {
    let starts_formula = |(position, _)| {
        let delimiters =
            DELIMITERS.into_iter().find(|(opening, ..)| opening.len() > 1 && text[position..].starts_with(opening))?;
        Some((position, delimiters))
    };
    let (position, (opening, closing, is_display)) = text.match_indices(['\\', '$']).find_map(starts_formula)?;
    let (tex, following) = text[position + opening.len()..].split_once(closing)?;
    Some((&text[..position], Formula { tex: on_one_line(tex), is_display }, following))
}

/// Returns the formula that the element is, if it is one.
pub fn read(tree: &Tree, index: usize) -> Option<Formula> {
    let node = &tree[index];
    let mut formula = match node.tag {
        "script" if is_script(node) => {
            Formula { tex: node.text.to_owned(), is_display: node.attr("type")?.contains("display") }
        }
        "math" => from_mathml(tree, index),
        "img" if node.has_class(&["latex", "tex", "math"]) => {
            Formula { tex: node.attr("alt")?.to_owned(), is_display: false }
        }
        "mjx-container" | "math-renderer" => from_container(tree, index)?,
        "span" | "div" if is_container(node) => from_container(tree, index)?,
        _ => return None,
    };

    formula.tex = on_one_line(&formula.tex);
    if let Some(inner) = formula.tex.strip_prefix("{\\displaystyle ").and_then(|tex| tex.strip_suffix('}')) {
        formula.tex = inner.trim().to_owned();
    }
    (!formula.tex.is_empty()).then_some(formula)
}

fn is_container(node: &Node) -> bool {
    node.classes().any(|class| CONTAINER_CLASSES.contains(&class) || class.starts_with("MathJax"))
}

fn from_mathml(tree: &Tree, math: usize) -> Formula {
    let is_tex = |&index: &usize| {
        tree[index].tag == "annotation"
            && tree[index].attr("encoding").is_some_and(|kind| kind.to_lowercase().ends_with("tex"))
    };
    let tex = match (tree.span(math).find(is_tex), tree[math].attr("alttext")) {
        (Some(annotation), _) => tree[tree.span(annotation)].iter().map(|node| node.text).collect(),
        (None, Some(alternative)) => alternative.to_owned(),
        (None, None) => mathml::to_tex(tree, math),
    };
    Formula { tex, is_display: tree[math].attr("display") == Some("block") }
}

/// Reads the best version that an element has of its formula. One that holds several, or prose, gives `None`.
fn from_container(tree: &Tree, container: usize) -> Option<Formula> {
    let node = &tree[container];
    let is_display =
        node.is_block() || node.has_class(&["katex-display", "display"]) || node.attr("display") == Some("true");
    if let Some(tex) = ["data-tex", "data-latex"].into_iter().find_map(|name| node.attr(name)) {
        return Some(Formula { tex: tex.to_owned(), is_display });
    }

    // The class `math` is also given to whole sections, so it must be borne out by TeX's delimiters.
    if node.has_class(&["math", "arithmatex"]) || node.tag == "math-renderer" {
        let text: String =
            tree[tree.span(container)].iter().filter(|node| node.is_text()).map(|node| node.text).collect();
        return DELIMITERS.into_iter().find_map(|(opening, closing, is_display)| {
            let tex = text.trim().strip_prefix(opening)?.strip_suffix(closing)?;
            (!tex.contains(closing)).then(|| Formula { tex: tex.to_owned(), is_display })
        });
    }

    let mut maths = tree.span(container).filter(|&index| tree[index].tag == "math");
    let (Some(math), None) = (maths.next(), maths.next()) else { return None };
    let formula = from_mathml(tree, math);
    Some(Formula { is_display: is_display || formula.is_display, ..formula })
}

/// Joins the lines of some TeX. Its comments are dropped, since one would now swallow all that follows it.
fn on_one_line(tex: &str) -> String {
    let lines: Vec<&str> = tex.lines().map(without_comment).collect();
    collapse_whitespace(&lines.join(" "))
}

fn without_comment(line: &str) -> &str {
    let start = line.match_indices('%').find(|(position, _)| !line[..*position].ends_with('\\'));
    start.map_or(line, |(position, _)| &line[..position])
}
