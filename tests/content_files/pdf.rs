//! PDFs that the tests draw themselves. `owner-password.pdf` has one line, and was encrypted with pypdf.

use serde_json::json;

use super::{assert_fails, try_file};

/// Returns the instructions that draw a line. The fonts are `R` (regular), `B` (bold) and `M` (monospace).
fn line(font: &str, size: u32, x: u32, y: u32, text: &str) -> String {
    format!("BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET\n")
}

/// Returns a PDF with a page for each of these instructions. `trailer` has more entries for its trailer.
fn build(pages: &[String], trailer: &str) -> Vec<u8> {
    let font = |name| format!("<< /Type /Font /Subtype /Type1 /BaseFont /{name} >>");
    let fonts = format!("/R {} /B {} /M {}", font("Helvetica"), font("Helvetica-Bold"), font("Courier"));
    let kids: Vec<String> = (0..pages.len()).map(|index| format!("{} 0 R", 4 + 2 * index)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R /Lang (en-GB) >>".to_owned(),
        format!("<< /Type /Pages /Count {} /Kids [{}] >>", pages.len(), kids.join(" ")),
        "<< /Title (Tides) /Author (Ann Lee; Bo Chen) /CreationDate (D:20240305101500Z) >>".to_owned(),
    ];
    for page in pages {
        let entries = format!("/MediaBox [0 0 612 792] /Resources << /Font << {fonts} >> >>");
        objects.push(format!("<< /Type /Page /Parent 2 0 R {entries} /Contents {} 0 R >>", objects.len() + 2));
        objects.push(format!("<< /Length {} >>\nstream\n{page}\nendstream", page.len()));
    }

    let size = objects.len() + 1;
    let mut file = "%PDF-1.4\n".to_owned();
    let mut offsets = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (index, object) in objects.iter().enumerate() {
        offsets += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", index + 1);
    }
    let trailer = format!("trailer\n<< /Size {size} /Root 1 0 R /Info 3 0 R {trailer} >>");
    format!("{file}{offsets}{trailer}\nstartxref\n{}\n%%EOF\n", file.len()).into_bytes()
}

/// Returns a PDF that has only this text.
pub fn one_line(text: &str) -> Vec<u8> {
    build(&[line("R", 10, 72, 600, text)], "")
}

#[test]
fn a_pdf_gives_its_properties_headings_paragraphs_lists_and_code() {
    let page = [
        line("B", 20, 72, 700, "Tides"),
        line("R", 10, 72, 670, "The \\256rst well-known tables were made by careful obser-"),
        line("R", 10, 72, 658, "vation over many years, and they soon became well-"),
        line("R", 10, 72, 646, "known at sea."),
        line("B", 14, 72, 610, "Causes"),
        line("R", 10, 72, 590, "\\267 The moon"),
        line("R", 10, 90, 578, "\\267 Its phase"),
        line("R", 10, 72, 550, "# Not *markup*."),
        line("M", 10, 72, 520, "if high:"),
        line("M", 10, 96, 508, "sail"),
    ];

    let record = &try_file("a.pdf", build(&[page.concat()], ""), "")[0];

    let expected = "# Tides\n\nThe first well-known tables were made by careful observation over many years, and they \
                    soon became well-known at sea.\n\n## Causes\n\n- The moon\n  - Its phase\n\n\
                    \\# Not \\*markup\\*.\n\n```\nif high:\n    sail\n```";
    assert_eq!(record["markdown"], expected);
    assert_eq!(record["title"], "Tides");
    assert_eq!(record["authors"], json!(["Ann Lee", "Bo Chen"]));
    assert_eq!(record["language"], "en-GB");
    assert!(record["published"].as_str().unwrap().starts_with("2024-03-05T10:15:00"));
}

#[test]
fn columns_are_read_in_order_across_pages_without_headers_and_page_numbers() {
    let mut pages = Vec::new();
    let mut expected = Vec::new();
    for number in 1..=3 {
        let text = |side, row| format!("words on page {number} in column {side} and row {row}");
        let mut page = line("R", 9, 72, 760, "Journal of Tides") + &line("R", 9, 300, 30, &number.to_string());
        for row in 0..6 {
            page += &line("R", 10, 72, 600 - 12 * row, &text(1, row));
            page += &line("R", 10, 320, 600 - 12 * row, &text(2, row));
        }
        pages.push(page);
        expected.extend((0..12).map(|index| text(1 + index / 6, index % 6)));
    }

    assert_eq!(try_file("a.pdf", build(&pages, ""), "")[0]["text"], expected.join(" "));
}

#[test]
fn a_pdf_with_only_an_owner_password_is_read() {
    assert_eq!(try_file("a.pdf", include_bytes!("owner-password.pdf"), "")[0]["text"], "Anyone may read this.");
}

#[test]
fn a_scanned_locked_or_damaged_pdf_fails_with_the_reason() {
    let scan = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q".to_owned();
    assert_fails("a.pdf", build(&[scan], ""), "if it is a scan, it needs OCR");

    let hash = "ab".repeat(32);
    let lock = format!("/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{hash}> /U <{hash}> >>");
    assert_fails("a.pdf", build(&[line("R", 10, 72, 600, "Secret")], &lock), "locked with a password");

    assert_fails("a.pdf", &one_line("Cut short")[..40], "the PDF is damaged");
}
