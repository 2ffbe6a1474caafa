//! Decides which files an `import` may mean. A script reaches only scripts, and only in its own folder or below it, so
//! that it cannot read a user's other files.

/// The extensions of the files that can be imported.
const EXTENSIONS: [&str; 4] = [".js", ".mjs", ".ts", ".mts"];

/// Returns the names that `specifier` may stand for in the file `importer`, the likeliest first.
pub fn candidates(importer: &str, specifier: &str) -> Result<Vec<String>, &'static str> {
    let is_relative = specifier.starts_with("./") || specifier.starts_with("../");
    // On Windows, these characters could lead out of the folder.
    if !is_relative || specifier.contains(['\\', ':']) {
        return Err("a script can import only files beside it, by a path such as \"./prices.js\"");
    }

    let mut parts: Vec<&str> = importer.split('/').collect();
    parts.pop();
    for part in specifier.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop().ok_or("that is outside the script's folder")?,
            _ => parts.push(part),
        }
    }

    let name = parts.join("/");
    if !EXTENSIONS.iter().any(|extension| name.ends_with(extension)) {
        let index = [parts.as_slice(), &["index"]].concat().join("/");
        return Ok(vec![format!("{name}.ts"), format!("{name}.js"), format!("{index}.ts"), format!("{index}.js")]);
    }
    // TypeScript lets a file be named by the extension that it would be compiled to.
    let as_typescript = name.strip_suffix("js").map(|stem| format!("{stem}ts"));
    Ok([name].into_iter().chain(as_typescript).collect())
}

#[cfg(test)]
mod tests {
    use super::candidates;

    #[test]
    fn an_import_names_only_scripts_inside_the_folder() {
        assert_eq!(candidates("lib/a.ts", "../b.js").unwrap(), ["b.js", "b.ts"]);
        assert_eq!(candidates("a.js", "./lib").unwrap(), ["lib.ts", "lib.js", "lib/index.ts", "lib/index.js"]);
        assert_eq!(candidates("a.js", "./key.json").unwrap()[..2], ["key.json.ts", "key.json.js"]);
        assert_eq!(candidates("lib/a.js", "../").unwrap()[2..], ["index.ts", "index.js"]);

        for outside in ["../b.js", "./lib/../../b.js", "/b.js", "lodash", "./..\\b.js", "./C:/b.js"] {
            assert!(candidates("a.js", outside).is_err(), "{outside}");
        }
    }
}
