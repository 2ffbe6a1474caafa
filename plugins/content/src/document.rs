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

/// Splits a file's one property for its authors into their names. A comma separates names only if each side of it has
/// several words, so `Lovelace, Ada` is one name.
pub fn split_authors(property: &str) -> Vec<String> {
    let mut names = Vec::new();
    for group in property.split(';') {
        let separated = group.replace(", and ", ",").replace(" and ", ",");
        let parts: Vec<&str> = separated.split(',').map(str::trim).collect();
        if parts.iter().all(|part| part.contains(' ')) {
            names.extend(parts.into_iter().map(str::to_owned));
        } else if !group.trim().is_empty() {
            names.push(group.trim().to_owned());
        }
    }
    names
}
