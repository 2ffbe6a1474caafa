//! Part of a page as CommonMark, with GitHub's tables. Its text is escaped, so it never becomes markup.

use scrape_plugin_sdk::prelude::*;

use crate::tree::{Tree, collapsed};

/// Each level of a list or a quote indents all that it holds, so deeper ones are written flat.
const MAX_INDENTS: usize = 12;

pub struct Markdown<'a> {
    pub tree: &'a Tree,
    pub page: &'a Page,
    pub is_left_out: &'a dyn Fn(usize) -> bool,
    pub links: bool,
    pub images: bool,
}

fn escape(text: &str, into: &mut String) {
    let mut characters = text.chars().peekable();
    while let Some(c) = characters.next() {
        let next_is_word = characters.peek().is_some_and(|next| next.is_alphanumeric());
        let is_special = match c {
            '\\' | '*' | '`' | '[' | ']' | '<' | '|' | '~' => true,
            '_' => !(next_is_word && into.ends_with(char::is_alphanumeric)),
            '&' => next_is_word || characters.peek() == Some(&'#'),
            _ => false,
        };
        into.extend(is_special.then_some('\\'));
        into.push(if c.is_whitespace() { ' ' } else { c });
    }
}

/// A line of text must not start as a heading, a quote, a list or a rule does.
fn guard(line: &str) -> String {
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    let (number, rest) = line.split_at(digits);
    let is_numbered = rest.starts_with(['.', ')']) && !rest[1..].starts_with(|c| c != ' ');
    let is_special = if digits > 0 { is_numbered } else { rest.starts_with(['#', '>', '-', '+', '=']) };
    [number, if is_special { "\\" } else { "" }, rest].concat()
}

fn fence_for(code: &str, least: usize) -> String {
    "`".repeat(code.split(|c| c != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(least))
}

fn indent(text: &str, first: &str, others: &str) -> String {
    let line =
        |(index, line)| format!("{}{line}", if index == 0 { first } else { others }).trim_end_matches(' ').to_owned();
    text.lines().enumerate().map(line).collect::<Vec<_>>().join("\n")
}

impl Markdown<'_> {
    pub fn of(&self, top: usize) -> String {
        let mut blocks = Vec::new();
        self.block(top, 0, &mut blocks);
        blocks.join("\n\n")
    }

    fn children(&self, at: usize) -> impl Iterator<Item = usize> {
        self.tree.children(at).filter(|&child| !self.tree[child].is_unread() && !(self.is_left_out)(child))
    }

    fn holds_blocks(&self, at: usize) -> bool {
        self.tree[self.tree.span(at)].iter().any(|node| node.is_block())
    }

    fn contents(&self, at: usize, indents: usize) -> Vec<String> {
        let (mut blocks, mut line) = (Vec::new(), String::new());
        let end_paragraph = |line: &mut String, blocks: &mut Vec<String>| {
            let lines: Vec<String> = std::mem::take(line).split('\n').map(|line| guard(&collapsed(line))).collect();
            blocks.extend(
                lines.split(String::is_empty).filter(|lines| !lines.is_empty()).map(|lines| lines.join("\\\n")),
            );
        };
        for child in self.children(at) {
            if self.tree[child].is_block() || (self.tree[child].tag != "a" && self.holds_blocks(child)) {
                end_paragraph(&mut line, &mut blocks);
                self.block(child, indents, &mut blocks);
            } else {
                self.inline(child, &mut line);
            }
        }
        end_paragraph(&mut line, &mut blocks);
        blocks
    }

    fn block(&self, at: usize, indents: usize, blocks: &mut Vec<String>) {
        let node = &self.tree[at];
        let block = match &*node.tag {
            _ if let Some(level) = node.heading_level() => Some(self.line(at))
                .filter(|text| !text.is_empty())
                .map_or(String::new(), |text| "#".repeat(level) + " " + &text),
            "hr" => "---".to_owned(),
            "pre" => self.code_block(at),
            "table" if let Some(table) = self.table(at) => table,
            "blockquote" if indents < MAX_INDENTS => indent(&self.contents(at, indents + 1).join("\n\n"), "> ", "> "),
            "ul" | "ol" if indents < MAX_INDENTS => self.list(at, indents + 1),
            _ => return blocks.append(&mut self.contents(at, indents)),
        };
        blocks.extend(Some(block).filter(|block| !block.is_empty()));
    }

    fn list(&self, at: usize, indents: usize) -> String {
        let first = self.tree[at].attr("start").and_then(|start| start.parse::<u16>().ok()).map_or(1, u32::from);
        let item = |child: usize| {
            let (mut blocks, mut text) = (Vec::new(), String::new());
            match self.tree[child].is_block() {
                true => self.block(child, indents, &mut blocks),
                false => self.inline(child, &mut text),
            }
            let gap = |block: &String| if block.starts_with("- ") || block.starts_with("1. ") { "\n" } else { "\n\n" };
            let text = blocks.iter().fold(guard(&collapsed(&text)), |text, block| text + gap(block) + block);
            Some(text.trim_start().to_owned()).filter(|text| !text.is_empty())
        };
        let marked = |(number, text): (u32, String)| {
            let mark = if self.tree[at].tag == "ol" { format!("{number}. ") } else { "- ".to_owned() };
            indent(&text, &mark, &" ".repeat(mark.len()))
        };
        (first..).zip(self.children(at).filter_map(item)).map(marked).collect::<Vec<_>>().join("\n")
    }

    fn code_block(&self, at: usize) -> String {
        let nodes = &self.tree[self.tree.span(at)];
        let pieces = nodes.iter().map(|node| match &*node.tag {
            "" => &node.text,
            "br" => "\n",
            _ => "",
        });
        let code: String = pieces.collect();
        let mut classes = nodes.iter().take(3).filter_map(|node| node.attr("class")).flat_map(str::split_whitespace);
        let language = classes.find_map(|class| class.strip_prefix("language-")).filter(|name| !name.contains('`'));
        let fence = fence_for(&code, 3);
        if code.trim().is_empty() {
            String::new()
        } else {
            format!("{fence}{}\n{}\n{fence}", language.unwrap_or(""), code.trim_end())
        }
    }

    /// None for a table that only lays the page out.
    fn table(&self, at: usize) -> Option<String> {
        const MAX_COLUMNS: usize = 100;
        let tree = self.tree;
        if tree[at + 1..tree[at].end]
            .iter()
            .any(|node| matches!(&*node.tag, "table" | "pre" | "h1" | "h2" | "blockquote"))
        {
            return None;
        }
        let cell = |cell: usize| {
            let span = tree[cell].attr("colspan").and_then(|span| span.parse().ok()).unwrap_or(1_usize);
            [self.line(cell)].into_iter().chain(std::iter::repeat_n(String::new(), span.clamp(1, MAX_COLUMNS) - 1))
        };
        let rows = self.children(at).flat_map(|section| self.children(section)).filter(|&row| tree[row].tag == "tr");
        let mut rows: Vec<Vec<String>> =
            rows.map(|row| self.children(row).filter(|&at| tree[at].is_block()).flat_map(cell).collect()).collect();
        let width = rows.iter().map(Vec::len).max().filter(|&width| width > 1 && rows.len() > 1)?;
        rows[0].resize(width, String::new());
        rows.insert(1, vec!["---".to_owned(); width]);
        let caption =
            self.children(at).find(|&child| tree[child].tag == "caption").map(|at| guard(&self.line(at)) + "\n\n");
        Some(
            caption.unwrap_or_default()
                + &rows.iter().map(|cells| format!("| {} |", cells.join(" | "))).collect::<Vec<_>>().join("\n"),
        )
    }

    fn line(&self, at: usize) -> String {
        let mut line = String::new();
        self.children(at).for_each(|child| self.inline(child, &mut line));
        collapsed(&line)
    }

    fn address(&self, link: &str) -> Option<String> {
        let url = self.page.resolve(link).filter(|url| url.starts_with("http") || url.starts_with("mailto:"))?;
        let encoded = [("(", "%28"), (")", "%29"), (" ", "%20"), ("|", "%7C"), ("\\", "%5C"), ("<", "%3C")];
        Some(encoded.into_iter().fold(url, |url, (c, code)| url.replace(c, code)))
    }

    /// A line break is written as a line feed.
    fn inline(&self, at: usize, line: &mut String) {
        let node = &self.tree[at];
        let (open, close) = match &*node.tag {
            "" => return escape(&node.text, line),
            "br" => return line.push('\n'),
            "img" => {
                let mut sources = ["data-src", "src"].into_iter().filter_map(|name| self.address(node.attr(name)?));
                if let Some(url) = sources.next().filter(|_| self.images && node.attr("width") != Some("1")) {
                    line.push_str("![");
                    escape(node.attr("alt").unwrap_or_default(), line);
                    line.extend(["](", &url, ")"]);
                }
                return;
            }
            "code" | "kbd" | "samp"
                if let code = self.tree.text(at)
                    && !code.is_empty()
                    && !code.contains('|') =>
            {
                let (fence, pad) = (fence_for(&code, 1), if code.contains('`') { " " } else { "" });
                // Two spans that touch would be read as one with another fence.
                let gap = if line.ends_with('`') { " " } else { "" };
                return line.extend([gap, &fence, pad, &code, pad, &fence]);
            }
            "a" if let Some(url) = node.attr("href").filter(|_| self.links).and_then(|href| self.address(href)) => {
                ("[", format!("]({url})"))
            }
            "b" | "strong" => ("**", "**".to_owned()),
            "i" | "em" => ("*", "*".to_owned()),
            "del" | "s" | "strike" => ("~~", "~~".to_owned()),
            _ if node.is_block() => ("", String::new()),
            _ => return self.children(at).for_each(|child| self.inline(child, line)),
        };
        let mut inner = String::new();
        self.children(at).for_each(|child| self.inline(child, &mut inner));
        let gap = |has_space: bool| if has_space || node.is_block() { " " } else { "" };
        let [before, after] = [inner.starts_with([' ', '\n']), inner.ends_with([' ', '\n'])].map(gap);
        // A link that follows `!` would be an image.
        if open == "[" && before.is_empty() && line.ends_with('!') {
            line.insert(line.len() - 1, '\\');
        }
        match collapsed(&inner) {
            text if text.is_empty() => line.push_str(before),
            text => line.extend([before, open, &text, &close, after]),
        }
    }
}
