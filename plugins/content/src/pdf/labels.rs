//! Recognises, by their words, the captions and labels that are set like headings but start no section.

/// Words that label a remark when they stand alone, in lower case.
#[rustfmt::skip]
const REMARKS: &[&str] = &[
    "note", "tip", "hint", "warning", "caution", "important", "danger", "attention", "notice", "remark", "proof",
    "anmerkung", "hinweis", "tipp", "warnung", "achtung", "vorsicht", "wichtig", "remarque", "astuce",
    "avertissement", "nota", "sugerencia", "aviso", "advertencia", "atención", "importante", "suggerimento",
    "avvertimento", "attenzione", "dica", "atenção", "cuidado", "примечание", "замечание", "внимание", "совет",
    "предупреждение", "注", "注意", "注記", "警告", "重要", "ヒント", "ティップ", "提示", "小心",
];
/// Words that start a caption when a number follows them, in lower case.
#[rustfmt::skip]
const CAPTIONS: &[&str] = &[
    "figure", "fig", "table", "tab", "listing", "algorithm", "example", "chart", "diagram", "exhibit", "plate",
    "scheme", "box", "equation", "theorem", "lemma", "corollary", "proposition", "definition", "remark", "abbildung",
    "abb", "tabelle", "beispiel", "tableau", "exemple", "figura", "tabla", "cuadro", "ejemplo", "tabella", "tabela",
    "рисунок", "рис", "таблица", "пример", "図", "图", "圖", "表", "例", "그림", "표",
];
/// Words that come before the number of a chapter, in lower case.
const CHAPTERS: &[&str] = &["chapter", "appendix", "kapitel", "anhang", "chapitre", "annexe", "capítulo", "глава"];
/// The numbers of chapters as words, in lower case.
#[rustfmt::skip]
const NUMBER_WORDS: &[&str] = &[
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve", "thirteen",
    "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty",
];

/// Returns whether a text is a label such as `Note`, or a caption such as `Figure 3: Tides`.
pub fn is_label(text: &str) -> bool {
    let (word, rest) = split_first_word(text);
    let whole = text.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    let is_remark = REMARKS.contains(&whole.as_str()) || (REMARKS.contains(&word.as_str()) && rest.starts_with(':'));
    is_remark || (CAPTIONS.contains(&word.as_str()) && starts_with_number(rest))
}

/// Returns whether a text is only the number of a chapter, such as `Chapter 2` or `TWO`.
pub fn is_chapter_number(text: &str) -> bool {
    let (word, rest) = split_first_word(text);
    if rest.is_empty() {
        return CHAPTERS.contains(&word.as_str()) || NUMBER_WORDS.contains(&word.as_str());
    }
    let is_number = starts_with_number(rest) || NUMBER_WORDS.contains(&rest.to_lowercase().as_str());
    CHAPTERS.contains(&word.as_str()) && is_number && !rest.contains(' ')
}

/// Returns the letters that a text starts with, in lower case, and what comes after any dot and space.
fn split_first_word(text: &str) -> (String, &str) {
    let end = text.find(|c: char| !c.is_alphabetic()).unwrap_or(text.len());
    let (word, rest) = text.split_at(end);
    (word.to_lowercase(), rest.trim_start_matches(['.', ' ']))
}

/// Returns whether a text starts with a number such as `3`, `A.1`, `S2`, `IV` or `B`.
fn starts_with_number(text: &str) -> bool {
    let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
    let word = word.trim_end_matches(['.', ':']);
    let after_letter = word.strip_prefix(|c: char| c.is_ascii_uppercase()).unwrap_or(word);
    if after_letter.trim_start_matches(['.', '-']).starts_with(char::is_numeric) {
        return true;
    }
    let is_letters = !word.is_empty() && (after_letter.is_empty() || word.chars().all(|c| "IVX".contains(c)));
    is_letters && !rest.starts_with(char::is_lowercase)
}
