//! The code that a shop shows its customers for a product.

use crate::layout::{CODE, Layout, path_of};

/// Labels that mean the shop's own code, less white space and punctuation.
const LABELS: &str = "sku skucode skunumber asin productcode productnumber productno productid itemcode itemnumber itemno itemid item# \
    articlenumber articleno articlecode artno stockcode stocknumber catalognumber cataloguenumber catno ordercode webcode webid \
    stylecode stylenumber style# reference ref listingid adid artikelnummer artikelnr artnr bestellnummer bestellnr produktnummer \
    référence réf codeproduit codearticle numérodelobjet numérodarticle referencia código cód códigodeproducto códigodelproducto \
    códigodoproduto referência codice codicearticolo codiceprodotto numerooggetto productnummer artikelcode varenummer varenr \
    tuotenumero tuotekoodi tootekood produktakods preceskods prekėskodas kodproduktu kódproduktu kódzboží indeks cikkszám codprodus \
    šifra šifraproizvoda ürünkodu stokkodu артикул кодтовара кодтовару κωδικός κωδικόςπροϊόντος מקט קודמוצר 商品番号 商品コード 品番 \
    商品编号 商品編號 货号 貨號 상품번호 상품코드 mãsảnphẩm รหัสสินค้า";
/// The names of form fields and attributes that hold one.
const FIELDS: &str = "sku productsku productcode productid itemid itemnumber articleid asin pid";

fn is_code(word: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    (3..=40).contains(&word.len()) && word.chars().all(is_plain) && word.contains(|c: char| c.is_ascii_digit())
}

fn squashed(text: &str) -> String {
    text.chars().filter(|c| c.is_alphabetic() || *c == '#').flat_map(char::to_lowercase).collect()
}

/// A label may have one word more at either end, such as the shop's name.
fn is_label(label: &str) -> bool {
    let words: Vec<&str> = label.split_whitespace().filter(|word| !squashed(word).is_empty()).collect();
    let is_known = |words: &[&str], least: usize| {
        let label = squashed(&words.concat());
        let label = if label.len() > 6 || label.starts_with("sku") { label.trim_end_matches('#') } else { &label };
        label.len() >= least && LABELS.contains(label) && LABELS.split_whitespace().any(|known| known == label)
    };
    let is_makers = ["manuf", "herstell", "fabric", "mfr", "supplier", "vendor", "model"]
        .iter()
        .any(|word| squashed(label).contains(word));
    !words.is_empty()
        && !is_makers
        && (is_known(&words, 3) || is_known(&words[1..], 10) || is_known(&words[..words.len() - 1], 10))
}

/// The code that follows a label, in the same text or the next.
fn labelled(layout: &Layout, at: usize) -> Option<String> {
    let tree = layout.tree;
    let text = tree[at].text.replace(['\u{200e}', '\u{200f}'], "");
    let first_digit = text.find(|c: char| c.is_ascii_digit());
    let label_end = first_digit.map_or(text.len(), |digit| {
        text[..digit].trim_end_matches(|c: char| c.is_ascii_alphabetic() || "-_".contains(c)).len()
    });
    let (label, rest) = text.split_at(label_end);
    is_label(label).then_some(())?;
    let later = (at + 1..tree.len()).take(12).filter(|&next| tree[next].is_text()).map(|next| &*tree[next].text);
    let mut words = [rest].into_iter().chain(later).flat_map(str::split_whitespace);
    let word = words.find(|word| word.contains(char::is_alphanumeric))?.trim_matches(|c: char| !c.is_alphanumeric());
    is_code(word).then(|| word.to_owned())
}

/// The code that is shown with a label, or in an element that is named for one.
pub fn shown(layout: &Layout) -> Option<String> {
    let tree = layout.tree;
    let texts = (0..tree.len())
        .filter(|&at| tree[at].is_text() && !layout.is_aside(at) && (2..70).contains(&layout.length(at)));
    let with_label = texts.filter_map(|at| Some((layout.remoteness(at), labelled(layout, at)?)));
    let last_word =
        |at: usize| tree.text(at).rsplit([' ', ':', '#']).next().filter(|word| is_code(word)).map(str::to_owned);
    let named = layout.short_elements(40).filter(|&at| layout.names[at] & CODE != 0 && !layout.is_hidden(at));
    let named = named.filter_map(|at| Some((layout.remoteness(at) + 3.0, last_word(at)?)));
    let doubt = |(remoteness, code): &(f64, String)| remoteness - if is_in_address(code, layout) { 2.0 } else { 0.0 };
    with_label.chain(named).min_by(|a, b| doubt(a).total_cmp(&doubt(b))).map(|(_, code)| code)
}

/// A code in a form's field or an attribute: one that the page's address bears out, or else the nearest field.
fn unseen(layout: &Layout) -> Option<String> {
    let tree = layout.tree;
    let is_field = |name: &str| {
        name.len() < 24 && FIELDS.split(' ').any(|known| known == squashed(name.trim_start_matches("data-")))
    };
    let mut found = Vec::new();
    for (at, node) in tree.iter().enumerate().filter(|(at, _)| !layout.is_aside(*at)) {
        let field = node.attr("name").zip(node.attr("value")).filter(|(name, _)| node.tag == "input" && is_field(name));
        let attributes = node.attributes.iter().filter(|(name, _)| name.starts_with("data-") && is_field(name));
        let values = field.map(|(_, value)| value).into_iter().chain(attributes.map(|(_, value)| &**value));
        found.extend(
            values
                .filter(|value| is_code(value))
                .map(|value| (!is_in_address(value, layout), layout.remoteness(at), value)),
        );
    }
    let best = found.into_iter().filter(|(is_doubtful, remoteness, _)| !is_doubtful || *remoteness < 3.0);
    best.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|(.., value)| value.to_owned())
}

pub fn is_in_address(code: &str, layout: &Layout) -> bool {
    code.len() >= 5 && layout.addresses.iter().any(|address| address.contains(code))
}

/// The last long number in the page's path.
fn in_address(layout: &Layout) -> Option<String> {
    let mut words = path_of(&layout.addresses[0]).rsplit(|c: char| !c.is_ascii_digit());
    words.find(|word| (7..=14).contains(&word.len())).map(str::to_owned)
}

/// Markup often holds a database's key, which no customer could quote. So a code that is shown comes first.
pub fn choose(marked_up: Option<String>, shown: Option<String>, layout: &Layout) -> Option<String> {
    let plain = |code: &str| code.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
    match (marked_up, shown) {
        // Only its first word was read.
        (Some(marked_up), Some(shown)) if marked_up.contains(' ') && plain(&marked_up).starts_with(&plain(&shown)) => {
            Some(marked_up)
        }
        (marked_up, shown) => shown.or(marked_up).or_else(|| unseen(layout)).or_else(|| in_address(layout)),
    }
}
