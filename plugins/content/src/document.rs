//! What the plugin finds in a response, whatever its format.

/// The content of one web page or file.
#[derive(Default)]
pub struct Document {
    /// The document's title.
    pub title: Option<String>,
    /// What sort of document it is, such as `article` or `pdf`.
    pub r#type: &'static str,
    /// The names of its authors.
    pub authors: Vec<String>,
    /// When it was published, in ISO 8601 form.
    pub published: Option<String>,
    /// The language tag that it declares.
    pub language: Option<String>,
    /// The content as plain text.
    pub text: String,
    /// The content as Markdown.
    pub markdown: String,
}
