//! Reads plain text and Markdown, which are passed on with nothing changed but the ends of their lines.

use reading::tree::non_blank_text;

use crate::chunks;
use crate::document::Document;

/// Returns a text as a document. A Markdown heading of level 1 at its start is the title.
pub fn read(source: &str) -> Document {
    let text = source.replace("\r\n", "\n").replace('\r', "\n");
    let title = chunks::opening_heading(&text).as_deref().and_then(non_blank_text);
    Document { title, r#type: "text", markdown: text.clone(), text, ..Document::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_ends_in_a_line_feed() {
        assert_eq!(read("a\r\nb\rc\nd").markdown, "a\nb\nc\nd");
    }

    #[test]
    fn the_title_is_the_opening_heading_however_it_is_written() {
        for source in ["# Tides\rText", "\n# *Tides* #", "Tides\n=====", "---\ndraft: no\n---\n# Tides"] {
            assert_eq!(read(source).title.as_deref(), Some("Tides"), "{source}");
        }
        assert_eq!(read("Text\n\n# Tides").title, None);
    }

    #[test]
    fn front_matter_is_not_the_heading_of_a_chunk() {
        let chunks = chunks::split(&read("---\r\ndraft: no\r\n---\r\nText").markdown, 100);

        assert_eq!(chunks[0].text, "---\ndraft: no\n---\n\nText");
        assert!(chunks[0].headings.is_empty());
    }
}
