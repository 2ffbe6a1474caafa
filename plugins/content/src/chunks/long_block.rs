//! Cuts a block that is longer than a chunk into pieces that fit, each of which is Markdown in its own right.

use super::outline::{self, Block, Kind};
use super::{length, prose};

/// Lists and quotes that are nested deeper than this are cut as prose, because each level is parsed again.
const MAX_DEPTH: usize = 16;
/// The indentation of a footnote's lines after the first.
const NOTE_INDENT: usize = 4;

/// A block, or a part of one.
pub struct Piece {
    /// What comes between this piece and the one before, if they are in the same chunk. It is one or two line breaks.
    pub separator: &'static str,
    /// The piece, as Markdown.
    pub text: String,
}

/// Returns the block whole if it has at most `limit` characters, and otherwise in pieces that do. If the block is cut,
/// the first piece has at most `first_limit` characters where that is possible.
pub fn cut(block: &Block, first_limit: usize, limit: usize) -> Vec<Piece> {
    let mut cutter = Cutter { pieces: Vec::new(), first_limit, limit };
    cutter.push_block(block, 0);
    cutter.pieces
}

struct Cutter {
    pieces: Vec<Piece>,
    first_limit: usize,
    limit: usize,
}

impl Cutter {
    fn push(&mut self, text: String) {
        self.pieces.push(Piece { separator: "\n\n", text });
    }

    /// Returns the most characters that the next piece should have.
    fn next_limit(&self) -> usize {
        if self.pieces.is_empty() { self.first_limit } else { self.limit }
    }

    fn push_block(&mut self, block: &Block, depth: usize) {
        let source = block.source;
        if length(source) <= self.limit {
            return self.push(source.to_owned());
        }
        match &block.kind {
            Kind::FencedCode => self.push_code(source),
            Kind::Table => self.push_table(source),
            Kind::List { item_starts } if depth < MAX_DEPTH => self.push_list(source, item_starts, depth),
            Kind::Quote if depth < MAX_DEPTH => self.push_quote(source, depth),
            Kind::Note if depth < MAX_DEPTH => {
                let label_end = source.find("]:").map_or(0, |position| position + 2);
                self.push_marked_blocks(source, label_end, NOTE_INDENT, depth);
            }
            _ => self.push_prose(source),
        }
    }

    fn push_prose(&mut self, source: &str) {
        for part in prose::cut(source, self.next_limit(), self.limit) {
            self.push(part.to_owned());
        }
    }

    /// Cuts code between lines, and puts each piece between fences.
    fn push_code(&mut self, source: &str) {
        let Some((opening, rest)) = source.split_once('\n') else { return self.push_prose(source) };
        let mark = if opening.trim_start().starts_with('~') { '~' } else { '`' };
        let fence: String = opening.trim_start().chars().take_while(|&c| c == mark).collect();
        let is_closing = |line: &str| line.trim().starts_with(&fence) && line.trim().chars().all(|c| c == mark);
        let code = match rest.rsplit_once('\n') {
            Some((code, last_line)) if is_closing(last_line) => code,
            _ => rest,
        };

        let Some(room) = self.limit.checked_sub(length(opening) + fence.len() + 2).filter(|&room| room > 0) else {
            return self.push_prose(source);
        };
        let lines = code.split('\n').flat_map(|line| prose::cut_anywhere(line, room));
        self.push_framed_lines(&format!("{opening}\n"), lines, &format!("\n{fence}"));
    }

    /// Cuts a table between rows, and starts each piece with the header. A row that does not fit beside the header
    /// goes without it.
    fn push_table(&mut self, source: &str) {
        let header_end = source.match_indices('\n').nth(1).map_or(source.len(), |(position, _)| position + 1);
        let (header, body) = source.split_at(header_end);
        let room = self.limit.saturating_sub(length(header));
        let rows: Vec<&str> = body.lines().collect();

        if rows.first().is_none_or(|row| length(row) > room) {
            self.push_whole_lines(header);
        }
        for run in rows.chunk_by(|row, next| length(row) <= room && length(next) <= room) {
            if length(run[0]) <= room {
                self.push_framed_lines(header, run.iter().copied(), "");
            } else {
                self.push_prose(run[0]);
            }
        }
    }

    /// Adds lines, and cuts only those that are too long by themselves.
    fn push_whole_lines(&mut self, source: &str) {
        let separators = std::iter::once("\n\n").chain(std::iter::repeat("\n"));
        let parts = source.lines().flat_map(|line| prose::cut(line, self.limit, self.limit));
        let pieces = separators.zip(parts).map(|(separator, part)| Piece { separator, text: part.to_owned() });
        self.pieces.extend(pieces);
    }

    /// Adds pieces that have as many lines as fit between `before` and `after`. Each line must fit there by itself.
    fn push_framed_lines<'a>(&mut self, before: &str, lines: impl Iterator<Item = &'a str>, after: &str) {
        let frame_length = length(before) + length(after);
        let mut group: Vec<&str> = Vec::new();
        let mut group_length = 0;
        for line in lines {
            if !group.is_empty() && frame_length + group_length + length(line) > self.next_limit() {
                self.push([before, &group.join("\n"), after].concat());
                group.clear();
                group_length = 0;
            }
            group.push(line);
            group_length += length(line) + 1;
        }
        self.push([before, &group.join("\n"), after].concat());
    }

    /// Cuts a list between its items, and an item that is too long between its blocks.
    fn push_list(&mut self, source: &str, item_starts: &[usize], depth: usize) {
        let ends = item_starts.iter().skip(1).map(|&next| next.min(source.len())).chain([source.len()]);
        let mut start = 0;
        let mut separator = "\n\n";
        for end in ends {
            let item = source[start..end].trim_end();
            start = end;
            if length(item) <= self.limit {
                self.pieces.push(Piece { separator, text: item.to_owned() });
                separator = "\n";
                continue;
            }
            let after_marker = item.trim_start().trim_start_matches(|c: char| !c.is_whitespace());
            let marker_end = item.len() - after_marker.len();
            self.push_marked_blocks(item, marker_end, marker_end + 1, depth);
            separator = "\n\n";
        }
    }

    /// Cuts a list's item or a footnote, which has a marker up to `marker_end` and then indented blocks. The marker
    /// stays with the first block if that is a paragraph. The others are no longer indented.
    fn push_marked_blocks(&mut self, source: &str, marker_end: usize, indent: usize, depth: usize) {
        let (marker, content) = source.split_at(marker_end);
        let lines: Vec<&str> = content.lines().map(|line| remove_indent(line, indent)).collect();
        let content = lines.join("\n");

        let mut blocks = outline::blocks(&content).into_iter().peekable();
        match blocks.next_if(|first| matches!(first.kind, Kind::Prose)) {
            Some(first) => {
                let source = format!("{marker} {}", first.source);
                self.push_block(&Block { kind: Kind::Prose, source: &source }, depth + 1);
            }
            None => self.push_prose(marker),
        }
        for block in blocks {
            self.push_block(&block, depth + 1);
        }
    }

    /// Cuts a quote as its content would be cut, and quotes each piece that has room for the marks.
    fn push_quote(&mut self, source: &str, depth: usize) {
        let unquoted = source.lines().map(|line| line.trim_start().strip_prefix('>').unwrap_or(line));
        let lines: Vec<&str> = unquoted.map(|line| remove_indent(line, 1)).collect();
        let content = lines.join("\n");

        for block in outline::blocks(&content) {
            let first_piece = self.pieces.len();
            let limit = self.limit;
            // Prose can be cut a little shorter, so that the mark fits.
            if matches!(block.kind, Kind::Prose) {
                for part in prose::cut(block.source, limit.saturating_sub(2).max(1), limit.saturating_sub(2).max(1)) {
                    self.push(part.to_owned());
                }
            } else {
                self.push_block(&block, depth + 1);
            }
            for piece in &mut self.pieces[first_piece..] {
                let quoted = format!("> {}", piece.text.replace('\n', "\n> "));
                if length(&quoted) <= limit {
                    piece.text = quoted;
                }
            }
        }
    }
}

/// Removes up to `indent` spaces from the start of a line.
fn remove_indent(line: &str, indent: usize) -> &str {
    let space_count = line.bytes().take(indent).take_while(|&byte| byte == b' ').count();
    &line[space_count..]
}
