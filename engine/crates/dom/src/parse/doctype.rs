//! Decides from a doctype whether a page is in quirks mode. The lists of identifiers are the standard's.

/// A public identifier that starts with one of these selects quirks mode.
#[rustfmt::skip]
const OLD_PUBLIC_PREFIXES: &[&str] = &[
    "+//silmaril//dtd html pro v0r11 19970101//", "-//advasoft ltd//dtd html 3.0 aswedit + extensions//",
    "-//as//dtd html 3.0 aswedit + extensions//", "-//ietf//dtd html 2.0 level 1//", "-//ietf//dtd html 2.0 level 2//",
    "-//ietf//dtd html 2.0 strict level 1//", "-//ietf//dtd html 2.0 strict level 2//",
    "-//ietf//dtd html 2.0 strict//", "-//ietf//dtd html 2.0//", "-//ietf//dtd html 2.1e//", "-//ietf//dtd html 3.0//",
    "-//ietf//dtd html 3.2 final//", "-//ietf//dtd html 3.2//", "-//ietf//dtd html 3//", "-//ietf//dtd html level 0//",
    "-//ietf//dtd html level 1//", "-//ietf//dtd html level 2//", "-//ietf//dtd html level 3//",
    "-//ietf//dtd html strict level 0//", "-//ietf//dtd html strict level 1//", "-//ietf//dtd html strict level 2//",
    "-//ietf//dtd html strict level 3//", "-//ietf//dtd html strict//", "-//ietf//dtd html//",
    "-//metrius//dtd metrius presentational//", "-//microsoft//dtd internet explorer 2.0 html strict//",
    "-//microsoft//dtd internet explorer 2.0 html//", "-//microsoft//dtd internet explorer 2.0 tables//",
    "-//microsoft//dtd internet explorer 3.0 html strict//", "-//microsoft//dtd internet explorer 3.0 html//",
    "-//microsoft//dtd internet explorer 3.0 tables//", "-//netscape comm. corp.//dtd html//",
    "-//netscape comm. corp.//dtd strict html//", "-//o'reilly and associates//dtd html 2.0//",
    "-//o'reilly and associates//dtd html extended 1.0//",
    "-//o'reilly and associates//dtd html extended relaxed 1.0//",
    "-//softquad software//dtd hotmetal pro 6.0::19990601::extensions to html 4.0//",
    "-//softquad//dtd hotmetal pro 4.0::19971010::extensions to html 4.0//", "-//spyglass//dtd html 2.0 extended//",
    "-//sq//dtd html 2.0 hotmetal + extensions//", "-//sun microsystems corp.//dtd hotjava html//",
    "-//sun microsystems corp.//dtd hotjava strict html//", "-//w3c//dtd html 3 1995-03-24//",
    "-//w3c//dtd html 3.2 draft//", "-//w3c//dtd html 3.2 final//", "-//w3c//dtd html 3.2//",
    "-//w3c//dtd html 3.2s draft//", "-//w3c//dtd html 4.0 frameset//", "-//w3c//dtd html 4.0 transitional//",
    "-//w3c//dtd html experimental 19960712//", "-//w3c//dtd html experimental 970421//", "-//w3c//dtd w3 html//",
    "-//w3o//dtd w3 html 3.0//", "-//webtechs//dtd mozilla html 2.0//", "-//webtechs//dtd mozilla html//",
];
const OLD_PUBLIC_IDS: &[&str] = &["-//w3o//dtd w3 html strict 3.0//en//", "-/w3c/dtd html 4.0 transitional/en", "html"];
const OLD_SYSTEM_ID: &str = "http://www.ibm.com/data/dtd/v11/ibmxhtml1-transitional.dtd";
/// These select quirks mode only if no system identifier follows.
const HTML_4_PUBLIC_PREFIXES: &[&str] = &["-//w3c//dtd html 4.01 frameset//", "-//w3c//dtd html 4.01 transitional//"];

/// The two identifiers that a doctype may have, in lower case.
struct Identifiers<'a> {
    public: Option<&'a str>,
    system: Option<&'a str>,
}

/// Returns whether a doctype selects quirks mode. `contents` is what lies between its `<!doctype` and its `>`.
pub fn selects_quirks_mode(contents: &str) -> bool {
    let contents = contents.to_ascii_lowercase();
    let Some(Identifiers { public, system }) = parse(&contents) else { return true };
    let public = public.unwrap_or_default();
    let public_starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| public.starts_with(prefix));

    OLD_PUBLIC_IDS.contains(&public)
        || public_starts_with(OLD_PUBLIC_PREFIXES)
        || system == Some(OLD_SYSTEM_ID)
        || (system.is_none() && public_starts_with(HTML_4_PUBLIC_PREFIXES))
}

/// Returns the identifiers, or `None` if the doctype is malformed or its name is not `html`.
fn parse(contents: &str) -> Option<Identifiers<'_>> {
    let contents = contents.trim_ascii();
    let (name, rest) = contents.split_once(|c: char| c.is_ascii_whitespace()).unwrap_or((contents, ""));
    if name != "html" {
        return None;
    }

    let mut identifiers = Identifiers { public: None, system: None };
    let mut rest = rest.trim_ascii_start();
    if let Some(after_keyword) = rest.strip_prefix("public") {
        rest = after_keyword;
        identifiers.public = Some(take_quoted(&mut rest)?);
        if !rest.is_empty() {
            identifiers.system = Some(take_quoted(&mut rest)?);
        }
    } else if !rest.is_empty() {
        rest = rest.strip_prefix("system")?;
        identifiers.system = Some(take_quoted(&mut rest)?);
    }
    Some(identifiers)
}

/// Removes the quoted text that starts `input`, after any white space, and returns it without its quotes.
fn take_quoted<'a>(input: &mut &'a str) -> Option<&'a str> {
    let mut characters = input.trim_ascii_start().chars();
    let quote = characters.next().filter(|first| matches!(first, '"' | '\''))?;
    let (text, rest) = characters.as_str().split_once(quote)?;
    *input = rest;
    Some(text)
}
