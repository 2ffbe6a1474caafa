//! Text with placeholders: `{column}` for a row's value, and `{1..50}` for a number that counts.

/// A part of a template.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    /// Text that is the same for every row.
    Literal(String),
    /// A value from the row, by its index in [`Placeholders::columns`].
    Column(usize),
    /// A range's number, by the range's position among those of its input.
    Number(usize),
}

/// What one request puts in place of its input's placeholders.
pub struct Values<'a> {
    /// The value of each of [`Placeholders::columns`].
    pub cells: Vec<&'a str>,
    /// The number that each range has reached.
    pub numbers: Vec<String>,
}

impl Piece {
    /// Returns the text that stands for this piece, not yet encoded.
    pub fn text<'a>(&'a self, values: &'a Values) -> &'a str {
        match self {
            Self::Literal(text) => text,
            Self::Column(index) => values.cells[*index],
            Self::Number(index) => &values.numbers[*index],
        }
    }

    /// Returns the text of a piece that is no placeholder.
    pub fn literal(&self) -> Option<&str> {
        match self {
            Self::Literal(text) => Some(text),
            Self::Column(_) | Self::Number(_) => None,
        }
    }
}

/// Fills in a template, with no encoding.
pub fn fill(pieces: &[Piece], values: &Values) -> String {
    pieces.iter().map(|piece| piece.text(values)).collect()
}

/// The placeholders in all of one input's templates.
#[derive(Debug, Default)]
pub struct Placeholders {
    /// The columns that are named, each once.
    pub columns: Vec<String>,
    ranges: Vec<Range>,
}

impl Placeholders {
    /// Parses a template, and adds its placeholders to these. The error says what is wrong.
    pub fn parse(&mut self, template: &str) -> Result<Vec<Piece>, String> {
        let mut pieces = Vec::new();
        let mut literal = String::new();
        let mut remaining = template;
        while let Some(position) = remaining.find(['{', '}']) {
            let (before, from_brace) = remaining.split_at(position);
            literal.push_str(before);
            if from_brace.starts_with("{{") || from_brace.starts_with("}}") {
                literal.push_str(&from_brace[..1]);
                remaining = &from_brace[2..];
                continue;
            }

            let enclosed = from_brace.strip_prefix('{').and_then(|inside| inside.split_once('}'));
            let Some((name, after)) = enclosed.filter(|(name, _)| !name.trim().is_empty() && !name.contains('{'))
            else {
                return Err("a brace encloses no column's name; write {{ or }} for a plain brace".to_owned());
            };
            if !literal.is_empty() {
                pieces.push(Piece::Literal(std::mem::take(&mut literal)));
            }
            pieces.push(self.add(name.trim())?);
            remaining = after;
        }

        literal.push_str(remaining);
        if !literal.is_empty() {
            pieces.push(Piece::Literal(literal));
        }
        Ok(pieces)
    }

    fn add(&mut self, name: &str) -> Result<Piece, String> {
        if let Some(range) = Range::parse(name)? {
            self.ranges.push(range);
            return Ok(Piece::Number(self.ranges.len() - 1));
        }
        if let Some(index) = self.columns.iter().position(|column| column == name) {
            return Ok(Piece::Column(index));
        }
        self.columns.push(name.to_owned());
        Ok(Piece::Column(self.columns.len() - 1))
    }

    /// Returns how many combinations of numbers the ranges give. With no range, there is one.
    pub fn combinations(&self) -> u64 {
        self.ranges.iter().map(Range::count).fold(1, u64::saturating_mul)
    }

    /// Returns each range's number in the combination with this index. The last range counts fastest.
    pub fn numbers(&self, mut combination: u64) -> Vec<String> {
        let mut numbers = Vec::new();
        for range in self.ranges.iter().rev() {
            numbers.push(range.number(combination % range.count()));
            combination /= range.count();
        }
        numbers.reverse();
        numbers
    }
}

/// The whole numbers from `first` to `last`, both included. They may count down.
#[derive(Debug)]
struct Range {
    first: u64,
    last: u64,
    /// Each number is padded with zeros to this many digits.
    width: usize,
}

impl Range {
    /// Parses a range such as `01..12`. It returns `None` for text that does not look like one.
    fn parse(text: &str) -> Result<Option<Self>, String> {
        let Some((first, last)) = text.split_once("..") else { return Ok(None) };
        let first = first.trim();
        let last = last.trim();
        if first.is_empty() || !first.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(None);
        }

        let parse = |bound: &str| {
            bound.parse().map_err(|_| format!("`{{{text}}}` is not a range of two whole numbers, such as {{1..50}}"))
        };
        let is_padded = [first, last].iter().any(|bound| bound.len() > 1 && bound.starts_with('0'));
        let width = if is_padded { first.len().max(last.len()) } else { 0 };
        Ok(Some(Self { first: parse(first)?, last: parse(last)?, width }))
    }

    fn count(&self) -> u64 {
        self.first.abs_diff(self.last).saturating_add(1)
    }

    fn number(&self, index: u64) -> String {
        let number = if self.first <= self.last { self.first + index } else { self.first - index };
        let digits = number.to_string();
        "0".repeat(self.width.saturating_sub(digits.len())) + &digits
    }
}
