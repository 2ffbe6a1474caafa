//! Finds the product's SKU: the code that a shop shows its customers, rather than a database key or the maker's number.

use reading::tree::Node;
use reading::words::Phrases;

use crate::layout::{Layout, hints, url_path};

/// The labels that introduce the shop's own code, in the form that [`normalize`] gives.
static LABELS: Phrases = Phrases::new(
    "sku|skucode|skunumber|asin|productcode|productnumber|productno|productid|itemcode|itemnumber|\
    itemno|itemid|item#|articlenumber|articleno|articlecode|artno|stockcode|stocknumber|catalognumber|cataloguenumber|\
    catno|ordercode|webcode|webid|stylecode|stylenumber|style#|reference|ref|listingid|adid|artikelnummer|artikelnr|\
    artnr|bestellnummer|bestellnr|produktnummer|référence|réf|codeproduit|codearticle|numérodelobjet|numérodarticle|\
    referencia|código|cód|códigodeproducto|códigodelproducto|códigodoproduto|referência|codice|codicearticolo|\
    codiceprodotto|numerooggetto|productnummer|artikelcode|varenummer|varenr|tuotenumero|tuotekoodi|tootekood|\
    produktakods|preceskods|prekėskodas|kodproduktu|kódproduktu|kódzboží|indeks|cikkszám|codprodus|šifra|\
    šifraproizvoda|ürünkodu|stokkodu|артикул|кодтовара|кодтовару|κωδικός|κωδικόςπροϊόντος|מקט|קודמוצר|商品番号|\
    商品コード|品番|商品编号|商品編號|货号|貨號|상품번호|상품코드|mãsảnphẩm|รหัสสินค้า",
);
/// Parts of labels that introduce the maker's or the supplier's code instead.
const MAKER_WORDS: [&str; 7] = ["manuf", "herstell", "fabric", "mfr", "supplier", "vendor", "model"];
/// The names of form fields and `data-` attributes that hold a code, in the form that [`normalize`] gives.
static FIELD_NAMES: Phrases = Phrases::new("sku|productsku|productcode|productid|itemid|itemnumber|articleid|asin|pid");

/// Chooses the SKU. A code that is shown comes first, because markup often holds a database key that no customer could
/// quote. Form fields, attributes and the URL are the last resorts.
pub fn choose(marked_up: Option<String>, shown: Option<String>, layout: &Layout) -> Option<String> {
    match (marked_up, shown) {
        (Some(marked_up), Some(shown)) if is_start_of(&shown, &marked_up) => Some(marked_up),
        (_, Some(shown)) => Some(shown),
        (Some(marked_up), None) => Some(marked_up),
        (None, None) => code_in_attributes(layout).or_else(|| code_in_path(layout)),
    }
}

/// Returns whether `shown` is the start of a marked-up code of several words. Only the first word of a code is read
/// from the visible text.
fn is_start_of(shown: &str, marked_up: &str) -> bool {
    let simplify = |code: &str| code.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
    marked_up.contains(' ') && simplify(marked_up).starts_with(&simplify(shown))
}

/// Returns whether one of the page's URLs contains the code. A short code does not count, since it may match by chance.
pub fn is_in_url(code: &str, layout: &Layout) -> bool {
    const MIN_LENGTH: usize = 5;
    code.len() >= MIN_LENGTH && layout.urls.iter().any(|url| url.contains(code))
}

/// A code in the visible text.
struct ShownCode {
    code: String,
    /// The distance from the heading, adjusted for other evidence. The lowest wins.
    cost: f64,
}

impl ShownCode {
    fn new(code: String, distance: f64, layout: &Layout) -> Self {
        const IN_URL_BONUS: f64 = 2.0;
        let bonus = if is_in_url(&code, layout) { IN_URL_BONUS } else { 0.0 };
        Self { code, cost: distance - bonus }
    }
}

/// Returns the best code that the page shows, either after a label or in an element that is named as a code.
pub fn shown(layout: &Layout) -> Option<String> {
    const LABELLED_TEXT_LENGTHS: std::ops::Range<usize> = 2..70;
    const MAX_UNLABELLED_LENGTH: usize = 40;
    const UNLABELLED_PENALTY: f64 = 3.0;

    let mut candidates = Vec::new();
    for (index, node) in layout.tree.iter().enumerate() {
        if node.is_text()
            && !layout.is_aside(index)
            && LABELLED_TEXT_LENGTHS.contains(&layout.text_length(index))
            && let Some(code) = code_after_label(layout, index)
        {
            candidates.push(ShownCode::new(code, layout.distance(index), layout));
        }
    }
    for element in layout.short_elements(MAX_UNLABELLED_LENGTH) {
        if layout.has_hint(element, hints::CODE)
            && !layout.is_hidden(element)
            && let Some(code) = code_at_end(&layout.tree.text(element))
        {
            candidates.push(ShownCode::new(code, layout.distance(element) + UNLABELLED_PENALTY, layout));
        }
    }

    let best = candidates.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost))?;
    Some(best.code)
}

/// If a text node starts with a label, returns the code that follows it in the same text or a later one.
fn code_after_label(layout: &Layout, text_node: usize) -> Option<String> {
    const MAX_LATER_NODES: usize = 12;
    /// The invisible left-to-right and right-to-left marks.
    const DIRECTION_MARKS: [char; 2] = ['\u{200e}', '\u{200f}'];

    let tree = layout.tree;
    let text = tree[text_node].text.replace(DIRECTION_MARKS, "");
    // The label ends where the first word with a digit starts.
    let label_end = match text.find(|c: char| c.is_ascii_digit()) {
        Some(digit) => text[..digit].trim_end_matches(|c: char| c.is_ascii_alphabetic() || "-_".contains(c)).len(),
        None => text.len(),
    };
    let (label, after_label) = text.split_at(label_end);
    if !is_label(label) {
        return None;
    }

    let later_nodes = tree[text_node + 1..].iter().take(MAX_LATER_NODES);
    let later_words = later_nodes.filter(|node| node.is_text()).flat_map(|node| node.text.split_whitespace());
    let word = after_label.split_whitespace().chain(later_words).find(|word| word.contains(char::is_alphanumeric))?;
    let word = word.trim_matches(|c: char| !c.is_alphanumeric());
    is_code(word).then(|| word.to_owned())
}

/// Returns the last word of a text, if it is a code.
fn code_at_end(text: &str) -> Option<String> {
    let word = text.rsplit([' ', ':', '#']).next()?;
    is_code(word).then(|| word.to_owned())
}

/// Returns whether a text introduces the shop's own code. A long label may have one more word at either end, such as
/// the shop's name.
pub fn is_label(text: &str) -> bool {
    const MIN_LENGTH: usize = 3;
    const MIN_LENGTH_WITH_EXTRA_WORD: usize = 10;

    // Each word is normalized once. A label with or without an extra word is then a part of the joined words.
    let mut normalized = String::with_capacity(text.len());
    let mut first_word_end = 0;
    let mut last_word_start = 0;
    for word in text.split_whitespace() {
        let start = normalized.len();
        push_normalized(word, &mut normalized);
        if normalized.len() > start {
            last_word_start = start;
        }
        if start == 0 {
            first_word_end = normalized.len();
        }
    }

    let is_known = is_known_label(&normalized, MIN_LENGTH)
        || is_known_label(&normalized[first_word_end..], MIN_LENGTH_WITH_EXTRA_WORD)
        || is_known_label(&normalized[..last_word_start], MIN_LENGTH_WITH_EXTRA_WORD);
    is_known && !MAKER_WORDS.iter().any(|word| normalized.contains(word))
}

/// Returns whether a normalized text is one of the [`LABELS`], with at least `min_length` bytes.
fn is_known_label(normalized: &str, min_length: usize) -> bool {
    /// Up to this length, a final `#` is part of the label: `item#` and `style#` are labels, but `item` is not.
    const MAX_LENGTH_WITH_HASH: usize = 6;

    let ignores_hash = normalized.len() > MAX_LENGTH_WITH_HASH || normalized.starts_with("sku");
    let label = if ignores_hash { normalized.trim_end_matches('#') } else { normalized };
    label.len() >= min_length && LABELS.contains(label)
}

/// A code in a form field or a `data-` attribute.
struct AttributeCode<'a> {
    code: &'a str,
    is_in_url: bool,
    distance: f64,
}

/// Returns a code from a form field or a `data-` attribute. One that the page's URL confirms comes first, and then the
/// one nearest to the heading.
fn code_in_attributes(layout: &Layout) -> Option<String> {
    /// From this distance on, a code counts only if the URL confirms it.
    const DISTANCE_LIMIT: f64 = 3.0;

    let mut candidates = Vec::new();
    for (index, node) in layout.tree.iter().enumerate() {
        if layout.is_aside(index) {
            continue;
        }
        for code in code_field_values(node).filter(|value| is_code(value)) {
            let candidate =
                AttributeCode { code, is_in_url: is_in_url(code, layout), distance: layout.distance(index) };
            if candidate.is_in_url || candidate.distance < DISTANCE_LIMIT {
                candidates.push(candidate);
            }
        }
    }

    let best =
        candidates.iter().min_by(|a, b| b.is_in_url.cmp(&a.is_in_url).then(a.distance.total_cmp(&b.distance)))?;
    Some(best.code.to_owned())
}

/// Returns the value of an `<input>` that is named as a code, and then those of the `data-` attributes that are.
fn code_field_values<'a>(node: &Node<'a>) -> impl Iterator<Item = &'a str> {
    let is_code_input = node.tag == "input" && node.attr("name").is_some_and(is_code_field);
    let input_value = if is_code_input { node.attr("value") } else { None };
    let data_attributes = node.attributes().filter(|(name, _)| name.starts_with("data-") && is_code_field(name));
    input_value.into_iter().chain(data_attributes.map(|(_, value)| value))
}

fn is_code_field(name: &str) -> bool {
    const LENGTH_LIMIT: usize = 24;
    if name.len() >= LENGTH_LIMIT {
        return false;
    }
    let normalized = normalize(name.trim_start_matches("data-"));
    FIELD_NAMES.contains(&normalized)
}

/// Returns the last long number in the page's path.
fn code_in_path(layout: &Layout) -> Option<String> {
    const LENGTHS: std::ops::RangeInclusive<usize> = 7..=14;
    let mut numbers = url_path(&layout.urls[0]).rsplit(|c: char| !c.is_ascii_digit());
    numbers.find(|number| LENGTHS.contains(&number.len())).map(str::to_owned)
}

/// Returns whether a word has the form of a code: ASCII letters, digits and separators, with at least one digit.
pub fn is_code(word: &str) -> bool {
    const LENGTHS: std::ops::RangeInclusive<usize> = 3..=40;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    LENGTHS.contains(&word.len()) && word.chars().all(is_allowed) && word.contains(|c: char| c.is_ascii_digit())
}

/// Keeps only the letters and `#` signs of a text, in lower case.
pub fn normalize(text: &str) -> String {
    let mut normalized = String::with_capacity(text.len());
    push_normalized(text, &mut normalized);
    normalized
}

fn push_normalized(text: &str, normalized: &mut String) {
    for character in text.chars() {
        if character.is_ascii_alphabetic() || character == '#' {
            normalized.push(character.to_ascii_lowercase());
        } else if character.is_alphabetic() {
            normalized.extend(character.to_lowercase());
        }
    }
}
