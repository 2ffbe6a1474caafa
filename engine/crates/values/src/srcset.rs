//! Reads a `srcset` attribute, which lists an image in several sizes, as the HTML standard does.

/// One image of a `srcset`.
#[derive(Debug, PartialEq)]
pub struct Candidate<'a> {
    /// The URL, as it is written. It may contain commas.
    pub url: &'a str,
    /// The width or the pixel density, if one is given.
    pub size: Option<f64>,
}

/// Returns the images in the order in which they are written. One whose descriptors are invalid is left out.
pub fn candidates(srcset: &str) -> impl Iterator<Item = Candidate<'_>> {
    let mut remaining = srcset;
    std::iter::from_fn(move || {
        loop {
            let text = remaining.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == ',');
            let url = text.split_ascii_whitespace().next()?;
            remaining = &text[url.len()..];
            if url.ends_with(',') {
                return Some(Candidate { url: url.trim_end_matches(','), size: None });
            }

            let (descriptors, following) = remaining.split_once(',').unwrap_or((remaining, ""));
            remaining = following;
            if let Some(candidate) = with_descriptors(url, descriptors) {
                return Some(candidate);
            }
        }
    })
}

/// Returns the URL of the largest image. Of several that are equally large, it is the first. One that is written out
/// as a `data:` URL does not count.
pub fn largest(srcset: &str) -> Option<&str> {
    let size = |candidate: &Candidate| candidate.size.unwrap_or(1.0);
    let files = candidates(srcset).filter(|candidate| !candidate.url.starts_with("data:"));
    let largest = files.reduce(|best, other| if size(&other) > size(&best) { other } else { best })?;
    Some(largest.url)
}

fn with_descriptors<'a>(url: &'a str, descriptors: &str) -> Option<Candidate<'a>> {
    let mut size = None;
    for descriptor in descriptors.split_ascii_whitespace() {
        let number: f64 = descriptor.strip_suffix(['w', 'x', 'h'])?.parse().ok()?;
        if !descriptor.ends_with('h') {
            size = Some(number);
        }
    }
    Some(Candidate { url, size })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_separates_images_only_after_a_descriptor_or_before_white_space() {
        for (srcset, urls, expected_largest) in [
            ("a.jpg", "a.jpg", Some("a.jpg")),
            ("/w=1,h=2/a 1x,/b 1.5x", "/w=1,h=2/a /b", Some("/b")),
            (" ,a,, b 2x ,\n c 0.5x,", "a b c", Some("b")),
            ("a 1200w 800h, b 300w", "a b", Some("a")),
            ("my photo.jpg 2x, b 1x", "b", Some("b")),
            ("data:image/gif;base64,AAAA 9w, b 1w", "data:image/gif;base64,AAAA b", Some("b")),
            (" , ", "", None),
        ] {
            let found: Vec<&str> = candidates(srcset).map(|candidate| candidate.url).collect();
            assert_eq!(found.join(" "), urls, "{srcset}");
            assert_eq!(largest(srcset), expected_largest, "{srcset}");
        }
    }
}
