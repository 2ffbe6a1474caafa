//! A copy of part of a page inside the plugin, for code that reads every node.

use crate::host;

/// A copy of an element and of the elements and text inside it. [`Element::flatten`](crate::Element::flatten) makes it.
#[derive(Debug)]
pub struct FlatTree(pub(crate) host::FlatTree);

/// An element or some text in a [`FlatTree`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FlatNode<'a> {
    /// The tag name of an element. It is empty for text.
    pub tag: &'a str,
    /// The text, with its white space unchanged. It is empty for an element.
    pub text: &'a str,
    /// The attributes of an element.
    pub attributes: Attributes<'a>,
    /// The index after that of the node's last descendant. The nodes from this one up to there are inside it.
    pub end: usize,
}

/// An iterator over the names and values of an element's attributes, in source order.
#[derive(Clone, Debug, Default)]
pub struct Attributes<'a> {
    /// Where each remaining name and value starts in `strings`, and then where the last value ends.
    offsets: &'a [u32],
    strings: &'a str,
}

impl FlatTree {
    /// Returns the nodes in document order. The first, with the index 0, is the element that was flattened.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = FlatNode<'_>> {
        let host::FlatTree { strings, offsets, first_strings, ends } = &self.0;
        first_strings.windows(2).zip(ends).map(|(bounds, &end)| {
            let offsets = &offsets[bounds[0] as usize..=bounds[1] as usize];
            let tag = part(strings, offsets[0], offsets[1]);
            let end = end as usize;
            if tag.is_empty() {
                FlatNode { tag, text: part(strings, offsets[1], offsets[2]), attributes: Attributes::default(), end }
            } else {
                FlatNode { tag, text: "", attributes: Attributes { offsets: &offsets[1..], strings }, end }
            }
        })
    }
}

impl<'a> Attributes<'a> {
    /// Returns the value of the attribute with exactly this name.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&'a str> {
        let mut offsets = self.offsets;
        while let &[name_start, value_start, value_end, ..] = offsets {
            if (value_start - name_start) as usize == name.len() && part(self.strings, name_start, value_start) == name
            {
                return Some(part(self.strings, value_start, value_end));
            }
            offsets = &offsets[2..];
        }
        None
    }
}

impl<'a> Iterator for Attributes<'a> {
    type Item = (&'a str, &'a str);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let &[name_start, value_start, value_end, ..] = self.offsets else { return None };
        self.offsets = &self.offsets[2..];
        Some((part(self.strings, name_start, value_start), part(self.strings, value_start, value_end)))
    }
}

#[inline]
fn part(strings: &str, start: u32, end: u32) -> &str {
    &strings[start as usize..end as usize]
}
