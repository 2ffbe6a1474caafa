//! Reads what a link says about where it leads, in words or with an arrow.

use reading::words::Phrases;

use crate::outline::Outline;

/// A link with more text than this is a title, and not a control.
const MAX_LABEL_CHARS: u32 = 32;
/// A label that has a word for "next" among more words than this is a title, as "The next big thing" is.
const MAX_LABEL_WORDS: usize = 3;
/// The longest file name of an image that is read as a label, such as `button_next_page.gif`.
const MAX_BUTTON_NAME_BYTES: usize = 24;

static NEXT: Phrases = Phrases::new(
    "next|older|weiter|nächste|nächster|vorwärts|ältere|suivant|suivante|suivants|suiv|anciens|siguiente|siguientes|\
     próxima|próximo|proxima|seguinte|antiguas|successiva|successivo|successivi|avanti|prossima|volgende|oudere|nästa|\
     neste|næste|seuraava|następna|następny|następne|dalej|další|ďalšia|ďalej|následující|következő|următoarea|înainte|\
     sonraki|ileri|следующая|следующие|след|далее|дальше|вперед|вперёд|наступна|далі|следваща|sljedeća|sledeća|naprej|\
     επόμενη|επόμενο|berikutnya|selanjutnya|tiếp|trang sau|التالي|التالية|بعدی|הבא|अगला|ถัดไป|次へ|次の|次ページ|\
     下一页|下一頁|下页|下頁|后页|다음",
);
static ELSEWHERE: Phrases = Phrases::new(
    "prev|previous|newer|back|first|last|end|zurück|vorherige|erste|letzte|ende|précédent|précédente|dernier|dernière|\
     fin|anterior|última|último|ultima|precedente|vorige|laatste|föregående|sista|forrige|poprzednia|ostatnia|\
     poslední|önceki|son|назад|предыдущая|последняя|конец|السابق|الأخير|前へ|前の|最後|上一页|上一頁|尾页|末页|이전|마지막",
);
static MORE: Phrases = Phrases::new(
    "load more|show more|more results|more posts|view more|see more|continued|mehr laden|mehr anzeigen|voir plus|\
     ver más|cargar más|показать еще|показать ещё|もっと見る|加载更多",
);
/// What a list is made of. Beside any other word, "next" may be part of a name.
static PAGE_OR_ROWS: Phrases = Phrases::new(
    "page|pg|results|entries|posts|articles|stories|items|products|news|comments|seite|beiträge|einträge|página|pagina|\
     entradas|sida|side|sivu|strona|strana|stránka|oldal|sayfa|страница|сторінка|σελίδα|halaman|trang|الصفحة",
);
static OTHER_ITEM: Phrases = Phrases::new(
    "post|article|story|thread|topic|product|item|photo|image|video|day|week|month|year|step|steps|beitrag|artikel|\
     thema|sujet|artículo|tema|articolo|тема|статья|記事",
);

/// What a link's text, title or image says.
#[derive(PartialEq)]
pub enum Label {
    /// It says "next", or the like.
    Next,
    /// It is a single arrow, offers more, or has "next" in what may be a name.
    Hint,
    /// It is a double arrow.
    DoubleArrow,
    /// It says "next article", or the like.
    OtherItem,
    /// It names the previous, the first or the last page.
    Elsewhere,
    /// It says none of these.
    Unknown,
}

/// Returns the label of the link at `index`. Words count for more than an arrow, wherever they are written.
pub fn of_link(outline: &Outline, index: usize) -> Label {
    let tree = outline.tree;
    let text_length = outline.text_length(index);
    if text_length > MAX_LABEL_CHARS {
        return Label::Unknown;
    }
    let of_text = classify(&tree.text(index));
    let is_worded = |label: &Label| matches!(label, Label::Next | Label::OtherItem | Label::Elsewhere);
    // A link with a text of its own, such as a title, is not explained by its tooltip.
    if is_worded(&of_text) || (of_text == Label::Unknown && text_length > 4) {
        return of_text;
    }

    let elements = tree.span(index).take(4).map(|element| &tree[element]);
    let tooltips = elements.flat_map(|node| ["aria-label", "title", "alt"].map(|name| node.attr(name))).flatten();
    let file_name = tree.span(index).take(4).find_map(|element| tree[element].attr("src")?.rsplit('/').next());
    // A tooltip may go on to say what the page holds, as in "Next Page - Results 21 to 40".
    let texts = tooltips.filter_map(|tooltip| tooltip.split(" - ").next());
    // A long file name is that of a picture, and not of a button.
    let texts = texts.chain(file_name.filter(|name| name.len() <= MAX_BUTTON_NAME_BYTES));
    let texts = texts.map(|text| text.trim_start_matches("Go to the ").trim_start_matches("Go to "));
    texts.filter(|text| text.len() <= 2 * MAX_LABEL_CHARS as usize).map(classify).find(is_worded).unwrap_or(of_text)
}

fn classify(text: &str) -> Label {
    let text = text.to_lowercase();
    match text.trim_matches([' ', '[', ']', '(', ')']) {
        ">" | "›" | "→" | "❯" | "▶" | "►" | "▸" | "⟩" | "〉" | "＞" | "->" => return Label::Hint,
        ">>" | "»" | "››" | "≫" | "⇒" => return Label::DoubleArrow,
        "<" | "‹" | "←" | "<<" | "«" | ">|" | "»|" | ">>|" => return Label::Elsewhere,
        _ => {}
    }

    let word_count = text.split_whitespace().filter(|word| word.contains(char::is_alphabetic)).count();
    if !(1..=MAX_LABEL_WORDS).contains(&word_count) {
        Label::Unknown
    } else if NEXT.occur_in(&text) {
        classify_next(&text, word_count)
    } else if ELSEWHERE.occur_in(&text) {
        Label::Elsewhere
    } else if MORE.occur_in(&text) {
        Label::Hint
    } else {
        Label::Unknown
    }
}

/// Returns the label of a text that has a word for "next".
fn classify_next(text: &str, word_count: usize) -> Label {
    if OTHER_ITEM.occur_in(text) {
        Label::OtherItem
    } else if word_count == 1 || PAGE_OR_ROWS.occur_in(text) {
        Label::Next
    } else {
        Label::Hint
    }
}
