//! Where a plugin's WebAssembly comes from, and what to say when it cannot be used.

use std::borrow::Cow;

use crate::config::{Code, nearest};

/// Built by `plugins/build.sh`.
const BUILTINS: &[(&str, &[u8])] =
    &[("product", include_bytes!("../../assets/product.wasm")), ("select", include_bytes!("../../assets/select.wasm"))];

pub struct Unusable {
    pub message: String,
    pub help: String,
}

pub fn read(code: &Code) -> Result<Cow<'static, [u8]>, Unusable> {
    let names = || BUILTINS.iter().map(|(name, _)| *name);
    let suggest = |written: &str| nearest(written, names()).map(|name| format!("did you mean \"builtin:{name}\"?"));
    match code {
        Code::Builtin(wanted) => BUILTINS
            .iter()
            .find(|(name, _)| name == wanted)
            .map(|(_, wasm)| Cow::Borrowed(*wasm))
            .ok_or_else(|| Unusable {
                message: format!("there is no built-in plugin named `{wanted}`"),
                help: suggest(wanted)
                    .unwrap_or_else(|| format!("the built-in plugins are {}", names().collect::<Vec<_>>().join(", "))),
            }),
        Code::File(path) => match std::fs::read(path) {
            Ok(wasm) if wasm.starts_with(b"\0asm") => Ok(wasm.into()),
            Ok(_) => Err(Unusable {
                message: format!("{} is not WebAssembly", path.display()),
                help: "name the .wasm file that the plugin's build writes".to_owned(),
            }),
            Err(error) => Err(Unusable {
                message: format!("cannot read the plugin {}: {error}", path.display()),
                help: suggest(&path.file_name().unwrap_or_default().to_string_lossy())
                    .unwrap_or_else(|| "a path is relative to the config file; has the plugin been built?".to_owned()),
            }),
        },
    }
}

pub fn explain(code: &Code, error: &wasmtime::Error) -> Unusable {
    let name = match code {
        Code::Builtin(name) => format!("builtin:{name}"),
        Code::File(path) => path.display().to_string(),
    };
    Unusable {
        message: format!(
            "{name} is not a plugin that this engine can run: {}",
            crate::console::clip(&format!("{error:#}"), 500)
        ),
        help: "build it against the `plugin` world of scrape:plugin@1.0.0, as the Rust SDK does".to_owned(),
    }
}
