//! Which element holds the article, and what inside it is not part of it.

use reading::tree::{Tree, collapsed};
use reading::words::mentions;

use crate::blocks::{self, Block};
use crate::boilerplate::{COMMENTS, CONTENT, EMBED, FURNITURE, UNREAD};

/// How lines that lead away from the article begin.
const LEADING_AWAY: &str = "read more|read also|also read|read next|related|see also|more on|more from|don't miss|watch|recommended|\
    advertisement|advertising|sponsored|share this|share on|sign up|subscribe|follow us|click here|story continues|article continues|\
    continue reading|scroll down|image credit|photo|image|getty images|tags|filed under|posted in|like this|loading|lesen sie auch|\
    mehr zum thema|anzeige|lire aussi|à lire aussi|publicité|lee también|te puede interesar|publicidad|leia também|leia mais|veja também|\
    publicidade|leggi anche|baca juga|читайте также|реклама";

pub struct Body<'a> {
    tree: &'a Tree,
    pub top: usize,
    pub left_out: Vec<bool>,
    blocks: Vec<Block>,
}

/// For each node, the sum over the blocks inside it.
fn totals(tree: &Tree, blocks: &[Block], value: impl Fn(&Block) -> f64) -> Vec<f64> {
    let mut totals = vec![0.0; tree.len()];
    blocks.iter().for_each(|block| totals[block.owner] += value(block));
    (1..tree.len()).rev().for_each(|at| totals[tree[at].parent] += totals[at]);
    totals
}

fn spread(tree: &Tree, is_marked: impl Fn(usize) -> bool) -> Vec<bool> {
    let mut marked = vec![false; tree.len()];
    (1..tree.len()).for_each(|at| marked[at] = marked[tree[at].parent] || is_marked(at));
    marked
}

/// The element whose prose most outweighs what else it holds. Each piece of furniture around some prose makes it count
/// for less, but wrappers have such names too, so none rules it out.
fn find_top(tree: &Tree, names: &[u32], heading: Option<usize>) -> usize {
    let unread = spread(tree, |at| names[at] & UNREAD != 0);
    let blocks = blocks::of(tree, 0, |at| unread[at]);
    let holds_heading = |at: usize| heading.is_some_and(|heading| tree.span(at).contains(&heading));
    let is_furniture = |at: usize| names[at] & (FURNITURE | COMMENTS) != 0 && names[at] & EMBED == 0;
    let value = |block: &Block| {
        block.prose() as f64 - 0.7 * block.linked as f64 * f64::from(u8::from(block.prose() == 0)) - 4.0
    };
    let (mut scores, lengths) = (vec![0.0; tree.len()], totals(tree, &blocks, |block| block.length as f64));
    blocks.iter().for_each(|block| scores[block.owner] += value(block));
    for at in (1..tree.len()).rev() {
        let is_teaser = tree[at].tag == "article" && !holds_heading(at) && heading.is_some();
        scores[tree[at].parent] += match scores[at] {
            score if is_furniture(at) || is_teaser => score.clamp(-300.0, 0.0) * 0.3 - (0.03 * lengths[at]).min(30.0),
            score => score,
        };
    }
    let mut trust = vec![1.0; tree.len()];
    for at in 1..tree.len() {
        trust[at] = trust[tree[at].parent]
            * match names[at] {
                _ if holds_heading(at) => 1.0,
                names if names & COMMENTS != 0 => 0.15,
                names if names & FURNITURE != 0 && names & CONTENT == 0 => 0.6,
                _ => 1.0,
            };
    }
    // An article starts soon after its heading.
    let nearness = |at: usize| {
        let Some(heading) = heading.filter(|_| !holds_heading(at)) else { return 1.0 };
        let place = |node: usize| blocks.partition_point(|block| block.nodes.start < node);
        let between: usize =
            blocks[place(at.min(heading))..place(at.max(heading))].iter().take(200).map(Block::prose).sum();
        (if at < heading { 0.5 } else { 1.0 }) * (0.3 + 0.7 / (1.0 + (between as f64 / 1500.0).powi(2)))
    };
    let least = (0..tree.len()).map(|at| scores[at] * trust[at]).fold(0.0, f64::max) / 10.0;
    let rank = |at: usize| scores[at] * trust[at] * nearness(at) * if names[at] & CONTENT != 0 { 1.25 } else { 1.0 };
    let candidates = (0..tree.len()).filter(|&at| scores[at] * trust[at] >= least && scores[at] > 0.0);
    candidates.map(|at| (rank(at), at)).max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, at)| at)
}

impl<'a> Body<'a> {
    pub fn of(tree: &'a Tree, names: &[u32], heading: Option<usize>) -> Self {
        let top = find_top(tree, names, heading);
        let unread = spread(tree, |at| names[at] & UNREAD != 0);
        let prose = totals(tree, &blocks::of(tree, top, |at| unread[at]), |block| block.prose() as f64);
        let is_quoted = spread(tree, |at| {
            at > top && (tree[at].tag == "pre" || (tree[at].tag == "blockquote" && names[at] & EMBED != 0))
        });
        let is_furniture = |at: usize| {
            let holds_a_post =
                || tree.span(at).any(|inner| is_quoted[inner]) && names[at] & COMMENTS == 0 && !tree[at].is_hidden();
            let is_in_a_sentence = !tree[at].is_block() && tree[tree[at].parent].tag == "p" && tree[at].tag == "a";
            names[at] & (FURNITURE | COMMENTS) != 0
                && prose[at] < 0.5 * prose[top].max(1.0)
                && !is_in_a_sentence
                && !holds_a_post()
        };
        let left_out = spread(tree, |at| at > top && (unread[at] || Some(at) == heading || is_furniture(at)));
        let mut body = Self { tree, top, blocks: blocks::of(tree, top, |at| left_out[at]), left_out };
        body.drop_stray_blocks(heading, &is_quoted);
        body
    }

    fn drop_stray_blocks(&mut self, heading: Option<usize>, is_quoted: &[bool]) {
        let (tree, blocks) = (self.tree, std::mem::take(&mut self.blocks));
        let [lengths, linked, prose] = [|block: &Block| block.length, |block: &Block| block.linked, Block::prose]
            .map(|value| totals(tree, &blocks, |block| value(block) as f64));
        let is_link_box = |at: usize| {
            at > self.top && tree[at].tag != "p" && linked[at] > 0.6 * lengths[at] && prose[at] < 0.3 * lengths[at]
        };
        let in_link_box = spread(tree, is_link_box);
        let is_caption = |block: &Block| {
            let figure = tree.upward(block.owner).take_while(|&up| up > self.top).find(|&up| tree[up].tag == "figure");
            figure.is_some_and(|figure| {
                !tree.span(figure).any(|at| matches!(&*tree[at].tag, "table" | "blockquote" | "pre"))
            })
        };
        let leads_away = |block: &Block| {
            let text = self.text_of(block).to_lowercase();
            let start = text.split([':', '|', '–', '—']).next().unwrap_or_default();
            let is_label = start.len() < 30 && (start.len() < text.len() || block.length < 30);
            (is_label || block.linked * 2 > block.length)
                && mentions(&start[..start.floor_char_boundary(24)], LEADING_AWAY)
        };
        let is_headline = |block: &Block| {
            let text = || self.text_of(block);
            block.is_mostly_links()
                && !block.is_data
                && block.length > 25
                && text().contains(' ')
                && (!block.ends_a_sentence || block.linked == block.length)
                && tree[block.owner].heading_level().is_none()
        };
        let is_stray = |block: &Block| {
            !is_quoted[block.owner]
                && (in_link_box[block.owner]
                    || is_caption(block)
                    || is_headline(block)
                    || (block.length < 200 && leads_away(block)))
        };
        let mut is_kept: Vec<bool> = blocks.iter().map(|block| !is_stray(block)).collect();
        // What comes before the heading, and short lines at either end, are labels.
        let is_solid = |index: &usize| {
            let block = &blocks[*index];
            let is_listed = tree
                .upward(block.owner)
                .take(2)
                .any(|up| up > self.top && matches!(&*tree[up].tag, "li" | "tr" | "pre" | "dd"));
            is_kept[*index]
                && (block.prose() > 0
                    || is_quoted[block.owner]
                    || is_listed
                    || (tree[block.owner].tag == "p" && !block.is_mostly_links()))
        };
        let heading = heading.filter(|heading| tree.span(self.top).contains(heading));
        let before: usize = blocks.iter().filter(|block| Some(block.owner) < heading).map(Block::prose).sum();
        let start = heading.filter(|_| (before as f64) < 0.3 * prose[self.top]).unwrap_or(0);
        let first = (0..blocks.len()).filter(|&index| blocks[index].nodes.start > start).find(is_solid).unwrap_or(0);
        let last = (0..blocks.len()).rfind(is_solid).unwrap_or(0);
        is_kept.iter_mut().enumerate().for_each(|(index, is_kept)| *is_kept &= (first..=last).contains(&index));
        for (block, is_kept) in blocks.into_iter().zip(is_kept) {
            match is_kept {
                true => self.blocks.push(block),
                false => block.nodes.filter(|&at| tree[at].is_text()).for_each(|at| self.left_out[at] = true),
            }
        }
    }

    fn text_of(&self, block: &Block) -> String {
        let is_code = self.tree[block.owner].tag == "pre";
        let mut text = String::new();
        for node in block.nodes.clone().filter(|&at| !self.left_out[at]).map(|at| &self.tree[at]) {
            match &*node.tag {
                "" if is_code => text.push_str(&node.text),
                "" => text.push_str(&node.text.replace('\n', " ")),
                "br" => text.push('\n'),
                _ => text.extend(node.is_block().then_some(' ')),
            }
        }
        if is_code { text.trim_end().to_owned() } else { text.lines().map(collapsed).collect::<Vec<_>>().join("\n") }
    }

    /// Paragraphs are parted by a blank line.
    pub fn text(&self) -> String {
        self.blocks.iter().map(|block| self.text_of(block)).collect::<Vec<_>>().join("\n\n")
    }
}
