//! Turns a script and the files that it imports into the input of the interpreter, which is QuickJS as a plugin.
//!
//! Nothing here parses the script's code. That is done inside the sandbox, by the plugin in `plugins/compiler`.

mod compiler;
mod imports;
mod locations;
mod pack;

use scrape_core::text;
use serde::Serialize;
use serde_json::Value;

use self::compiler::{Compiled, Compiler};
pub use self::locations::Locations;
pub use self::pack::unpack;
use crate::Sandbox;

/// The limit on a script with all that it imports. It is low because a script is parsed again for each call.
pub const MAX_BYTES: usize = 4 << 20;
const MAX_FILES: usize = 200;

/// One file of a script.
#[derive(Clone, Serialize, serde::Deserialize)]
pub struct File {
    /// Its path inside the main file's folder, with `/` between the parts.
    pub name: String,
    /// Its text.
    pub text: String,
}

/// Returns the text of the file with this name, or `None` if there is no such file. The error is a message for the
/// user.
pub type ReadFile<'a> = &'a mut dyn FnMut(&str) -> Result<Option<String>, String>;

/// A script that is ready for the interpreter.
pub struct Script {
    /// The main file, and then those that it imports.
    files: Vec<File>,
    modules: Vec<Module>,
    /// Where the interpreter's line numbers are in the files.
    pub locations: Locations,
}

/// One file as the interpreter takes it. `plugins/script/modules.js` describes the fields.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Module {
    name: String,
    code: String,
    lines_before: u32,
    imported: Vec<(String, usize)>,
    links: Value,
}

impl Script {
    /// Compiles `main` and every file that it leads to. The error is a message for the user.
    pub fn load(main: File, read_file: ReadFile, sandbox: &Sandbox) -> Result<Self, String> {
        let mut script = Self { files: vec![main], modules: Vec::new(), locations: Locations::default() };
        let mut compiler = Compiler::new(sandbox);

        while let Some(file) = script.files.get(script.modules.len()) {
            let name = file.name.clone();
            let Compiled { code, specifiers, links, positions } = compiler.compile(file)?;
            let mut imported = Vec::new();
            for specifier in specifiers {
                let index = script.find_or_add(&name, &specifier, read_file)?;
                imported.push((specifier, index));
            }

            let runs_alone = script.modules.is_empty() && imported.is_empty();
            let lines_before = script.locations.add(name.clone(), &code, positions, runs_alone);
            script.modules.push(Module { name, code, lines_before, imported, links });
        }
        Ok(script)
    }

    /// Returns the index of the file that `importer` means by `specifier`, and reads that file if it is new.
    fn find_or_add(&mut self, importer: &str, specifier: &str, read_file: ReadFile) -> Result<usize, String> {
        let cannot_import =
            |reason: &str| format!("{importer} cannot import `{}`: {reason}", text::clip(specifier, 200));
        for name in imports::candidates(importer, specifier).map_err(cannot_import)? {
            if let Some(index) = self.files.iter().position(|file| file.name == name) {
                return Ok(index);
            }
            let Some(text) = read_file(&name)? else { continue };
            self.files.push(File { name, text });
            if self.files.len() > MAX_FILES || self.size_bytes() > MAX_BYTES {
                let limits = format!("{MAX_FILES} files and {}", text::size(MAX_BYTES));
                return Err(cannot_import(&format!("the script would pass the limit of {limits}")));
            }
            return Ok(self.files.len() - 1);
        }
        Err(cannot_import("there is no such .js or .ts file"))
    }

    /// Returns the length of all the script's files.
    pub fn size_bytes(&self) -> usize {
        self.files.iter().map(|file| file.text.len()).sum()
    }

    /// Returns the interpreter's config, which holds the script and `plugin_config`.
    pub fn interpreter_config(&self, plugin_config: &str) -> String {
        let modules = serde_json::to_string(&self.modules).expect("a module holds only text and numbers");
        format!(r#"{{"modules":{modules},"config":{plugin_config}}}"#)
    }

    /// Returns the script as one file: its own text if it imports nothing, or else its packed form.
    pub fn to_bytes(&self) -> Vec<u8> {
        match self.files.as_slice() {
            [only] => only.text.clone().into_bytes(),
            _ => self.pack(),
        }
    }

    /// Returns a `.wasm` file that holds the script's files, and that the engine runs as the script.
    pub fn pack(&self) -> Vec<u8> {
        pack::pack(&self.files)
    }
}
