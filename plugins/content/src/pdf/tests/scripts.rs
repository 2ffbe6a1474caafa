//! Scripts other than Latin, and the directions in which they run.

use super::sample::{Sample, stream};

/// Returns a page with the font `U`, whose codes are the characters in `alphabet` and are all one em wide.
fn page_in(alphabet: &str, instructions: &[String]) -> Sample {
    let mut map = "1 begincodespacerange <0000> <FFFF> endcodespacerange\n".to_owned();
    for c in alphabet.chars() {
        map += &format!("1 beginbfchar <{0:04X}> <{0:04X}> endbfchar\n", u32::from(c));
    }
    let glyphs = "<< /Type /Font /Subtype /CIDFontType2 /BaseFont /U /DW 1000 /FontDescriptor << /FontName /U >> >>";
    let entries = format!("/Encoding /Identity-H /ToUnicode 4 0 R /DescendantFonts [{glyphs}]");
    Sample {
        fonts: format!("/U << /Type /Font /Subtype /Type0 /BaseFont /U {entries} >>"),
        objects: vec![stream("", map.as_bytes())],
        ..Sample::page(instructions)
    }
}

/// Draws text from left to right in the font `U`.
fn draw(x: usize, y: usize, text: &str) -> String {
    let codes: Vec<String> = text.chars().map(|c| format!("{:04X}", u32::from(c))).collect();
    format!("BT /U 10 Tf {x} {y} Td <{}> Tj ET\n", codes.concat())
}

/// Draws a line that reads from right to left and starts at `right`.
fn draw_leftwards(right: usize, y: usize, text: &str) -> String {
    let reversed: String = text.chars().rev().collect();
    draw(right - 10 * text.chars().count(), y, &reversed)
}

const HEBREW: &str = "אבגדהוזחטיכלמנסעפצקרשתםןךףץ .";

#[test]
fn right_to_left_columns_are_read_from_the_right() {
    let lines = ["הגאות היא עלייה של", "פני הים והיא נגרמת", "על ידי הירח וגם על", "ידי השמש."];
    let instructions = [
        draw_leftwards(540, 600, lines[0]),
        draw_leftwards(540, 588, lines[1]),
        draw_leftwards(300, 600, lines[2]),
        draw_leftwards(300, 588, lines[3]),
    ];

    assert_eq!(page_in(HEBREW, &instructions).markdown(), lines.join(" "));
}

#[test]
fn a_right_to_left_table_starts_with_its_rightmost_column() {
    let mut instructions = Vec::new();
    for (y, port, state) in [(600, "נמל", "מצב"), (580, "חיפה", "גאות"), (560, "אילת", "שפל")] {
        instructions.extend([draw_leftwards(540, y, port), draw_leftwards(440, y, state)]);
    }

    assert_eq!(page_in(HEBREW, &instructions).read().unwrap().text, "נמל\tמצב\nחיפה\tגאות\nאילת\tשפל");
}

#[test]
fn the_letters_of_an_arabic_ligature_keep_their_order() {
    let word = "س\u{fefc}م";

    assert_eq!(page_in(word, &[draw_leftwards(540, 600, word)]).markdown(), "سلام");
}

const JAPANESE: [&str; 2] = ["潮の満ち引きは月と太陽の", "引力によって起こる。"];

#[test]
fn justified_japanese_gains_no_spaces() {
    let instructions = ["2 Tc\n".to_owned(), draw(72, 600, JAPANESE[0]), draw(72, 588, JAPANESE[1])];

    assert_eq!(page_in(&JAPANESE.concat(), &instructions).markdown(), JAPANESE.concat());
}

#[test]
fn upright_glyphs_under_each_other_are_read_downwards_and_from_the_right() {
    let mut instructions = Vec::new();
    for (column, text) in JAPANESE.iter().enumerate() {
        for (row, c) in text.chars().enumerate() {
            instructions.push(draw(400 - 12 * column, 600 - 10 * row, &c.to_string()));
        }
    }

    assert_eq!(page_in(&JAPANESE.concat(), &instructions).markdown(), JAPANESE.concat());
}
