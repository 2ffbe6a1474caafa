//! Which of the amounts that a page shows is the product's price, and which was its price before.

use reading::words::mentions;
use scrape_plugin_sdk::Price;

use crate::layout::{CURRENT, EXTRA, Layout, OLD, PRICE};
use crate::product::{Product, is_same_amount};

const OLD_WORDS: &str = "was|rrp|msrp|list price|regular price|original price|compare at|previously|uvp|statt|vorher|prix conseillé|\
    ancien prix|antes|precio normal|prezzo consigliato|listino|adviesprijs|старая цена|原价|原價|定価|정가";
const EXTRA_WORDS: &str = "save|saving|savings|off|shipping|delivery|postage|orders|over|month|mo|monthly|instalments|installments|\
    payments|approx|approximately|used|coupon|voucher|deposit|versand|versandkosten|sparen|monat|gebraucht|livraison|économisez|mois|\
    d'occasion|envío|ahorra|ahorras|cuotas|spedizione|risparmi|usato|circa|frete|verzending|dostawa|доставка|kargo|/ kg|/kg|/ l|/100|/ 100|\
    送料|运费|運費|배송비";

/// Below this, an amount is not taken for the price.
const PLAUSIBLE: f64 = -1.0;
/// From this, it is believed over markup that the page does not bear out.
const CONVINCING: f64 = 2.0;

struct Amount {
    at: usize,
    price: Price,
    is_old: bool,
    score: f64,
}

pub struct Shown(Vec<Amount>);

/// The element, and those around it that hold little more than it does.
fn surroundings<'a>(layout: &'a Layout, at: usize, others: &'a [usize]) -> impl Iterator<Item = usize> {
    let is_its_own = move |up: usize| {
        let inside = &others
            [others.partition_point(|&other| other < up)..others.partition_point(|&other| other < layout.tree[up].end)];
        up == at || (inside.len() <= 1 && layout.length(up) <= layout.length(at) + 40)
    };
    layout.tree.upward(at).take_while(move |&up| is_its_own(up))
}

fn judge(layout: &Layout, at: usize, price: &Price, others: &[usize]) -> Amount {
    let tree = layout.tree;
    let own: Vec<usize> = surroundings(layout, at, others).collect();
    let names = own.iter().fold(0, |names, &up| names | layout.names[up]);
    let wider =
        tree.upward(at).take(5).filter(|&up| layout.length(up) < 150).fold(names, |names, up| names | layout.names[up]);
    let text = tree.text(own.last().copied().unwrap_or(at)).to_lowercase();
    let is_struck =
        |&up: &usize| matches!(&*tree[up].tag, "del" | "s" | "strike") || tree[up].has_style("line-through");
    let is_old = own.iter().any(is_struck) || names & OLD != 0 || mentions(&text, OLD_WORDS);
    // "£20 & free delivery" is still the price.
    let around = own.iter().take(if layout.names[at] & PRICE != 0 { 1 } else { 3 }).next_back();
    let said = around.map(|&up| tree.text(up).to_lowercase()).unwrap_or_default();
    let is_link = tree.upward(at).take(4).any(|up| tree[up].tag == "a");
    let signs = [
        (price.has_currency, 1.0),
        (names & PRICE != 0, 1.5),
        (wider & PRICE != 0, 0.7),
        (names & CURRENT != 0, 0.8),
        (tree[at].attr("itemprop") == Some("price"), 1.0),
        (layout.length(at) > 20, -0.7),
        (is_link, -1.0),
        (layout.is_hidden(at), -2.0),
        (names & EXTRA != 0, -2.5),
        (wider & EXTRA != 0, -1.0),
        (mentions(&said, EXTRA_WORDS) || said.starts_with(['+', '-']), -3.0),
    ];
    let score =
        signs.into_iter().filter_map(|(holds, weight)| holds.then_some(weight)).sum::<f64>() - layout.remoteness(at);
    Amount { at, price: price.clone(), is_old, score }
}

impl Shown {
    /// `claims` are the prices in the page's markup.
    pub fn on(layout: &Layout, claims: [Option<f64>; 2]) -> Self {
        const MOST: usize = 300;
        let mut places: Vec<usize> = layout.amounts.iter().map(|(at, _)| *at).collect();
        places.sort_unstable();
        let own = layout.amounts.iter().filter(|(at, _)| !layout.is_aside(*at)).take(MOST);
        let mut amounts: Vec<Amount> = own.map(|(at, price)| judge(layout, *at, price, &places)).collect();
        for index in 1..amounts.len() {
            let [one, other] = &mut amounts[index - 1..=index] else { continue };
            let (low, high) = if one.price.amount < other.price.amount { (one, other) } else { (other, one) };
            high.is_old |= is_discounted(layout, high, low);
        }
        let values: Vec<f64> = amounts.iter().map(|amount| amount.price.amount).collect();
        for amount in &mut amounts {
            let count = |values: &mut dyn Iterator<Item = &f64>| {
                values.filter(|&&value| is_same_amount(value, amount.price.amount)).count()
            };
            amount.score +=
                0.3 * (count(&mut values.iter()) - 1).min(3) as f64 + 0.8 * count(&mut claims.iter().flatten()) as f64;
        }
        Self(amounts)
    }

    fn best_amount(&self) -> Option<&Amount> {
        let current = self.0.iter().rev().filter(|amount| !amount.is_old && amount.score >= PLAUSIBLE);
        current.max_by(|a, b| a.score.total_cmp(&b.score))
    }

    pub fn best(&self) -> Option<&Price> {
        self.best_amount().map(|amount| &amount.price)
    }

    fn of_value(&self, value: f64) -> impl Iterator<Item = &Amount> {
        self.0.iter().filter(move |amount| is_same_amount(amount.price.amount, value))
    }

    pub fn shows(&self, value: f64) -> bool {
        self.of_value(value).next().is_some()
    }

    /// The price to give in place of the product's: if it has none, or the page shows that one only as an old price, or
    /// does not bear it out and is clear about another.
    pub fn correction_of(&self, product: &Product) -> Option<&Price> {
        let best = self.best_amount()?;
        let Some(claimed) = product.price else {
            return Some(&best.price)
                .filter(|_| product.availability != Some("OutOfStock") || best.score >= CONVINCING);
        };
        // Some shops mark up a price with a point between its thousands.
        if !self.shows(claimed)
            && let Some(amount) =
                self.of_value((claimed * 1000.0).round()).find(|amount| !amount.is_old && claimed.fract() != 0.0)
        {
            return Some(&amount.price);
        }
        let is_comparable = (0.2..5.0).contains(&(best.price.amount / claimed))
            && best.price.currency.zip(product.currency.as_deref()).is_none_or(|(ours, theirs)| ours == theirs);
        let is_borne_out = self.of_value(claimed).any(|amount| !amount.is_old && amount.score > best.score - 1.5);
        let is_old = self.of_value(claimed).any(|amount| amount.is_old) && best.price.amount < claimed;
        (is_comparable && !is_borne_out && (is_old || best.score >= CONVINCING)).then_some(&best.price)
    }

    pub fn old_price(&self, price: f64) -> Option<f64> {
        let at = self.of_value(price).max_by(|a, b| a.score.total_cmp(&b.score))?.at;
        let old =
            self.0.iter().filter(|amount| amount.is_old && amount.price.amount > price && amount.at.abs_diff(at) < 60);
        old.min_by_key(|amount| amount.at.abs_diff(at)).map(|amount| amount.price.amount)
    }

    pub fn currency_of(&self, price: f64) -> Option<&'static str> {
        self.of_value(price).find_map(|amount| amount.price.currency)
    }
}

/// Whether two amounts stand together with the percentage that leads from one to the other.
fn is_discounted(layout: &Layout, high: &Amount, low: &Amount) -> bool {
    let tree = layout.tree;
    let Some(both) =
        tree.upward(high.at).find(|&up| tree.span(up).contains(&low.at)).filter(|&both| layout.length(both) < 100)
    else {
        return false;
    };
    let (text, percent) = (tree.text(both), 100.0 * (1.0 - low.price.amount / high.price.amount));
    let numbers = text
        .rmatch_indices('%')
        .filter_map(|(at, _)| text[..at].trim_end().rsplit(|c: char| !c.is_ascii_digit()).next());
    percent > 1.0
        && numbers.filter_map(|digits| digits.parse::<f64>().ok()).any(|written| (written - percent).abs() < 1.0)
}
