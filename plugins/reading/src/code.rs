//! Reads a block of code as highlighters mark it up: its lines, without their numbers, and its language.

use crate::tree::{Node, Tree};

/// Class names that highlighters give to a line's number, or to a column of them.
#[rustfmt::skip]
const NUMBER_CLASSES: [&str; 19] = [
    "lineno", "linenos", "linenodiv", "linenum", "linenumber", "line-no", "line-num", "line-number", "line-numbers",
    "line-numbers-rows", "gutter", "rouge-gutter", "hljs-ln-numbers", "blob-num", "crayon-nums", "ln", "lnt", "lnr",
    "react-syntax-highlighter-line-number",
];
/// Class names of inline elements that a style sheet puts on lines of their own.
const LINE_CLASSES: [&str; 5] = ["line", "code-line", "token-line", "cm-line", "ec-line"];
/// What comes before a language's name in a class name. Of two that start alike, the longer is first.
const LANGUAGE_PREFIXES: [&str; 6] =
    ["language-", "lang-", "highlight-source-", "highlight-text-", "mw-highlight-lang-", "highlight-"];
/// Words that stand where a language's name would, but name none.
const NOT_LANGUAGES: [&str; 8] = ["default", "none", "undefined", "line", "lines", "wrap", "container", "wrapper"];
/// The language is looked for on this many nodes from the block's element onward, and on as many ancestors.
const MAX_NODES_SEARCHED_FOR_LANGUAGE: usize = 4;

/// Returns whether the element is a block of code.
pub fn is_block(tree: &Tree, index: usize) -> bool {
    let node = &tree[index];
    let descendants = || tree[index + 1..node.end].iter();
    match node.tag {
        "pre" | "xmp" | "listing" => true,
        "code" => {
            let has_lines = || descendants().any(|inner| inner.tag == "br" || starts_line(inner));
            let keeps_line_feeds = || keeps_line_feeds(node) || keeps_line_feeds(&tree[node.parent]);
            has_lines()
                || (keeps_line_feeds()
                    && descendants().any(|inner| inner.text.trim().contains('\n') || inner.text == "\n"))
        }
        "div" => node.has_style("monospace") && keeps_line_feeds(node),
        "table" => has_column_of_numbers(tree, index),
        _ => false,
    }
}

/// Returns whether the element's own style shows the line feeds in its text.
pub fn keeps_line_feeds(node: &Node) -> bool {
    node.has_style("white-space:pre") || node.has_style("white-space:break-spaces")
}

/// Returns whether the element shows only the numbers of lines of code.
pub fn is_line_numbers(tree: &Tree, index: usize) -> bool {
    let node = &tree[index];
    let is_marked = node.has_class(&NUMBER_CLASSES) || node.has_style("user-select:none");
    let is_part_of_number = |c: char| c.is_ascii_digit() || c.is_whitespace() || matches!(c, '.' | ':' | '|');
    is_marked && tree[tree.span(index)].iter().all(|inner| inner.text.chars().all(is_part_of_number))
}

/// Returns whether a table lays out code, with the numbers of its lines in the first of two cells.
fn has_column_of_numbers(tree: &Tree, table: usize) -> bool {
    let Some(row) = tree.span(table).find(|&index| tree[index].tag == "tr") else { return false };
    let cells: Vec<usize> = tree.children(row).filter(|&cell| tree[cell].tag == "td").take(3).collect();
    let [numbers, code] = cells[..] else { return false };

    let has_pre = |cell: usize| tree[tree.span(cell)].iter().any(|node| node.tag == "pre");
    let is_named_as_code = tree[code].classes().any(|class| class.contains("code"));
    let counts_up = || {
        let numbers: Option<Vec<u32>> = tree.text(numbers).split(' ').map(|word| word.parse().ok()).collect();
        numbers.is_some_and(|numbers| numbers.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1])))
    };
    (is_line_numbers(tree, numbers) && (is_named_as_code || has_pre(code)))
        || (has_pre(numbers) && has_pre(code) && counts_up())
}

fn starts_line(node: &Node) -> bool {
    (node.is_block() && node.tag != "td") || node.has_class(&LINE_CLASSES)
}

/// Returns the code in a block, with no blank lines at its ends.
pub fn text(tree: &Tree, index: usize) -> String {
    let mut writer = Writer { tree, code: String::new(), has_implied_line_feed: false };
    if tree[index].tag == "table" {
        writer.write_table(index);
    } else {
        writer.write_children(index);
    }

    let code = writer.code.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    let blank_start = &code[..code.len() - code.trim_start().len()];
    let first_line = blank_start.rfind('\n').map_or(0, |line_feed| line_feed + 1);
    code[first_line..].trim_end().to_owned()
}

struct Writer<'a> {
    tree: &'a Tree<'a>,
    code: String,
    /// Whether the code ends with a line feed that only the end of an element has implied.
    has_implied_line_feed: bool,
}

impl Writer<'_> {
    /// Writes the last cell of each row, since the first holds the numbers.
    fn write_table(&mut self, table: usize) {
        let tree = self.tree;
        let sections = std::iter::once(table).chain(tree.children(table));
        for row in sections.flat_map(|section| tree.children(section)).filter(|&row| tree[row].tag == "tr") {
            if let Some(cell) = tree.children(row).filter(|&cell| tree[cell].tag == "td").last() {
                self.write_line(cell);
            }
        }
    }

    fn write_children(&mut self, index: usize) {
        let tree = self.tree;
        for child in tree.children(index) {
            let node = &tree[child];
            if node.is_text() {
                self.write_text(node.text);
            } else if node.is_non_content()
                || matches!(node.tag, "button" | "select" | "textarea")
                || node.is_hidden()
                || is_line_numbers(tree, child)
            {
                continue;
            } else if node.tag == "br" {
                self.write_text("\n");
            } else if node.tag == "table" && has_column_of_numbers(tree, child) {
                self.write_table(child);
            } else if starts_line(node) {
                self.write_line(child);
            } else {
                self.write_children(child);
            }
        }
    }

    /// Writes an element that has a line to itself. An empty one is a blank line.
    fn write_line(&mut self, index: usize) {
        if !self.code.is_empty() && !self.code.ends_with('\n') {
            self.code.push('\n');
        }
        self.has_implied_line_feed = false;
        let start = self.code.len();
        self.write_children(index);
        if !self.code[start..].ends_with('\n') {
            self.code.push('\n');
            self.has_implied_line_feed = true;
        }
    }

    fn write_text(&mut self, mut text: &str) {
        // Most highlighters write a line feed after each line's element as well.
        if std::mem::take(&mut self.has_implied_line_feed) {
            text = text.strip_prefix('\n').unwrap_or(text);
        }
        self.code.push_str(text);
    }
}

/// Returns the language that a block, the elements that it starts with, or its wrappers are marked with.
pub fn language<'a>(tree: &Tree<'a>, index: usize) -> Option<&'a str> {
    let own = tree.span(index).take(MAX_NODES_SEARCHED_FOR_LANGUAGE);
    let inner_code = tree.span(index).filter(|&inner| tree[inner].tag == "code").take(2);
    // An ancestor with other content, such as `<body class="lang-en">`, is marked with the language of the prose.
    let is_wrapper = |&ancestor: &usize| {
        tree[ancestor].tag != "body" && !tree.children(ancestor).take(20).any(|child| tree[child].tag == "p")
    };
    let wrappers = tree.self_and_ancestors(index).skip(1).take(MAX_NODES_SEARCHED_FOR_LANGUAGE).take_while(is_wrapper);
    own.chain(inner_code).chain(wrappers).find_map(|index| marked_language(&tree[index]))
}

fn marked_language<'a>(node: &Node<'a>) -> Option<&'a str> {
    let class_list = node.attr("class").unwrap_or_default();
    let in_attributes =
        ["data-lang", "data-language", "data-code-language"].into_iter().filter_map(|name| node.attr(name));
    let after_prefix =
        node.classes().filter_map(|class| LANGUAGE_PREFIXES.iter().find_map(|prefix| class.strip_prefix(prefix)));
    // These write the name as a class of its own, as in `brush: js;`, `sourceCode python` and `hljs ruby`.
    let after_marker = ["brush:", "sourceCode ", "hljs "]
        .into_iter()
        .filter_map(|marker| class_list.split_once(marker)?.1.trim_start().split([' ', ';']).next());
    // GitHub names the code's language in `lang`, where other sites say that the code is in English.
    let in_lang = node.attr("lang").filter(|lang| node.tag == "pre" && !lang.contains('-') && *lang != "en");

    let is_name = |name: &&str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "+#._-".contains(c);
        !name.is_empty() && name.chars().all(is_allowed) && !NOT_LANGUAGES.contains(name)
    };
    in_attributes.chain(after_prefix).chain(after_marker).chain(in_lang).find(is_name)
}
