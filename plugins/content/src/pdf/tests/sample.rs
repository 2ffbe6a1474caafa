//! Builds small PDFs. Their fonts are `R` (regular), `B` (bold) and `M` (monospace).

use scrape_plugin_sdk::Result;

use crate::document::Document;

/// A PDF that is being put together.
#[derive(Default)]
pub struct Sample {
    /// The drawing instructions of each page.
    pub pages: Vec<String>,
    /// More entries for the dictionary of each page. They replace those with the same keys.
    pub page_entries: String,
    /// More fonts for the resources of each page.
    pub fonts: String,
    /// More entries for the catalog.
    pub catalog_entries: String,
    /// The title in the properties.
    pub title: &'static str,
    /// More objects, which are numbered from 4.
    pub objects: Vec<Vec<u8>>,
}

/// Returns the instructions that draw a line.
pub fn line(font: &str, size: u32, x: u32, y: u32, text: &str) -> String {
    format!("BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET\n")
}

/// Returns a stream object.
pub fn stream(entries: &str, data: &[u8]) -> Vec<u8> {
    let start = format!("<< {entries} /Length {} >>\nstream\n", data.len());
    [start.as_bytes(), data, b"\nendstream"].concat()
}

impl Sample {
    /// Returns a PDF with one page that has these instructions.
    pub fn page(instructions: &[String]) -> Self {
        Self { pages: vec![instructions.concat()], ..Self::default() }
    }

    /// Reads the PDF.
    pub fn read(&self) -> Result<Document> {
        crate::pdf::read(self.to_bytes(), "https://a.example/docs/a.pdf")
    }

    /// Reads the PDF as Markdown.
    pub fn markdown(&self) -> String {
        self.read().unwrap().markdown
    }

    fn to_bytes(&self) -> Vec<u8> {
        let objects = self.all_objects();
        let size = objects.len() + 1;
        let mut file = b"%PDF-1.4\n".to_vec();
        let mut offsets = format!("xref\n0 {size}\n0000000000 65535 f \n");
        for (index, object) in objects.iter().enumerate() {
            offsets += &format!("{:010} 00000 n \n", file.len());
            file.extend(format!("{} 0 obj\n", index + 1).bytes());
            file.extend(object);
            file.extend(b"\nendobj\n");
        }
        let trailer = format!("trailer\n<< /Size {size} /Root 1 0 R /Info 3 0 R >>\nstartxref\n{}\n%%EOF", file.len());
        [file, offsets.into_bytes(), trailer.into_bytes()].concat()
    }

    fn all_objects(&self) -> Vec<Vec<u8>> {
        let first_page = 4 + self.objects.len();
        let kids: Vec<String> = (0..self.pages.len()).map(|index| format!("{} 0 R", first_page + 2 * index)).collect();
        let mut objects = vec![
            format!("<< /Type /Catalog /Pages 2 0 R {} >>", self.catalog_entries).into_bytes(),
            format!("<< /Type /Pages /Count {} /Kids [{}] >>", kids.len(), kids.join(" ")).into_bytes(),
            format!("<< /Title ({}) >>", self.title).into_bytes(),
        ];
        objects.extend(self.objects.clone());

        let mut fonts = self.fonts.clone();
        for (name, font) in [("R", "Helvetica"), ("B", "Helvetica-Bold"), ("M", "Courier")] {
            fonts += &format!(" /{name} << /Type /Font /Subtype /Type1 /BaseFont /{font} >>");
        }
        let entries = format!("/MediaBox [0 0 612 792] /Resources << /Font << {fonts} >> >> {}", self.page_entries);
        for page in &self.pages {
            let contents = objects.len() + 2;
            objects.push(format!("<< /Type /Page /Parent 2 0 R {entries} /Contents {contents} 0 R >>").into_bytes());
            objects.push(stream("", page.as_bytes()));
        }
        objects
    }
}
