//! One test's scratch folder: it holds the config, the engine runs in it, and the results are read from it.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::process::{Process, ProcessOutput};

/// A temporary folder to run the engine in. Dropping it deletes the folder.
///
/// By convention the config is `job.toml` and the records go to `out.jsonl`. File names are relative to the folder.
pub struct Workspace {
    folder: TempDir,
}

impl Workspace {
    /// Creates a folder with no config.
    pub fn empty() -> Self {
        Self { folder: TempDir::new().unwrap() }
    }

    /// Creates a folder with the config that [`Workspace::configure`] writes.
    pub fn new(seed: &str, overrides: Value) -> Self {
        let workspace = Self::empty();
        workspace.configure(seed, overrides);
        workspace
    }

    /// Writes `job.toml` for a crawl that starts at `seed`, or has no seeds if `seed` is empty.
    ///
    /// By default the job has no rate limit and short backoffs, and writes each page's title to `out.jsonl`. A table in
    /// `overrides` is merged into the default table of that name, one level deep. Any other value replaces the default.
    pub fn configure(&self, seed: &str, overrides: Value) {
        self.configure_file("job.toml", seed, overrides);
    }

    /// Does what [`Workspace::configure`] does, for a config with another name.
    pub fn configure_file(&self, file: &str, seed: &str, overrides: Value) {
        let seeds = if seed.is_empty() { vec![] } else { vec![seed] };
        let mut config = json!({
            "crawl": { "seeds": seeds },
            "rate": { "per_host": 0 },
            "retry": { "initial_backoff": "2ms", "max_backoff": "20ms" },
            "plugin": [select(json!({ "title": "title" }))],
            "output": [{ "path": "out.jsonl" }],
        });

        if let Value::Object(sections) = overrides {
            for (name, section) in sections {
                match (&mut config[name], section) {
                    (Value::Object(defaults), Value::Object(keys)) => defaults.extend(keys),
                    (default, replacement) => *default = replacement,
                }
            }
        }

        let mut text = String::new();
        for (name, section) in config.as_object().unwrap() {
            text += &format!("{name} = {}\n", to_inline_toml(section));
        }
        self.write(file, text);
    }

    /// Returns the absolute path of a file in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Creates or replaces a file.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// Reads a text file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Builds the command that runs the engine in the folder. `arguments` is split at spaces, with no quoting.
    ///
    /// `shell_setup` runs first, in the shell that then becomes the engine. So it can export variables, set limits and
    /// redirect output.
    pub fn command(&self, shell_setup: &str, arguments: &str) -> Command {
        let script = format!("{shell_setup}\nexec \"$0\" \"$@\"");
        let mut command = Command::new("sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_engine")]);
        command.args(arguments.split(' '));
        command.current_dir(&self.folder);
        // All tests share one cache, so that each plugin is compiled once and the user's cache is left alone.
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command.stdin(Stdio::null());
        command
    }

    /// Starts the engine in the background. The parameters are those of [`Workspace::command`].
    pub fn start_with_setup(&self, shell_setup: &str, arguments: &str) -> Process {
        Process::spawn(self.command(shell_setup, arguments))
    }

    /// Starts `engine run job.toml` in the background.
    pub fn start(&self) -> Process {
        self.start_with_setup("", "run job.toml")
    }

    /// Runs the engine to its end, and asserts that it exits with `code`.
    #[track_caller]
    pub fn run_command(&self, arguments: &str, code: i32) -> ProcessOutput {
        self.start_with_setup("", arguments).expect(code)
    }

    /// Runs `engine run job.toml` to its end, and asserts that it succeeds.
    #[track_caller]
    pub fn run(&self) -> ProcessOutput {
        self.run_command("run job.toml", 0)
    }

    /// Runs a shell script in the folder, asserts that it succeeds, and returns its stdout.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).current_dir(&self.folder).output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(output.status.success(), "{script}\n{stdout}{}", String::from_utf8_lossy(&output.stderr));
        stdout
    }

    /// Returns the records in `out.jsonl`, in the file's order.
    pub fn records(&self) -> Vec<Value> {
        json_lines(&self.read("out.jsonl"))
    }

    /// Returns the sorted titles of the records in `out.jsonl`. A record with no title is skipped.
    pub fn titles(&self) -> Vec<String> {
        let mut titles = Vec::new();
        for record in self.records() {
            if let Some(title) = record["title"].as_str() {
                titles.push(title.to_owned());
            }
        }
        titles.sort();
        titles
    }

    /// Returns the page log of the latest run.
    pub fn pages(&self) -> Vec<Value> {
        json_lines(&self.run_command("export job.toml --pages", 0).stdout)
    }

    /// Returns the entry for `url` in the page log, and asserts that there is exactly one.
    #[track_caller]
    pub fn page(&self, url: &str) -> Value {
        let mut entries = self.pages();
        entries.retain(|entry| entry["url"] == url);
        assert_eq!(entries.len(), 1, "entries for {url}");
        entries.remove(0)
    }

    /// Returns an array of the values that `engine status --json` gives for `keys`, which are separated by spaces.
    pub fn status(&self, keys: &str) -> Value {
        let stdout = self.run_command("status job.toml --json", 0).stdout;
        let status: Value = serde_json::from_str(&stdout).unwrap();
        keys.split(' ').map(|key| status[key].clone()).collect()
    }

    /// Runs a query on the SQLite database `file`, and returns each row as a JSON array.
    #[track_caller]
    pub fn sqlite(&self, file: &str, sql: &str) -> Vec<Value> {
        let connection = Connection::open(self.path(file)).unwrap();
        let mut statement = connection.prepare(sql).unwrap();
        let rows = statement.query_map([], |row| Ok(row_to_json(row))).unwrap();
        rows.map(Result::unwrap).collect()
    }

    /// Returns the rows of a workbook's first sheet, as openpyxl reads them. A formula becomes `null`, and a time an
    /// object. Returns `None` if openpyxl is not available, in which case the test is skipped.
    #[track_caller]
    pub fn workbook(&self, file: &str) -> Option<Value> {
        let script = format!(
            "import json, openpyxl; rows = openpyxl.load_workbook('{file}', data_only=True).active.values; \
             print(json.dumps(list(rows), default=lambda time: dict(year=time.year)))"
        );
        let rows = self.shell(&format!("{}; python3 -c \"{script}\"", super::tools("openpyxl")?));
        Some(serde_json::from_str(&rows).unwrap())
    }

    /// Returns the contents of every file in the state folder, joined as text. Invalid UTF-8 is replaced.
    pub fn state_as_text(&self) -> String {
        let mut text = String::new();
        let mut pending = vec![self.path(".engine")];
        while let Some(path) = pending.pop() {
            if let Ok(entries) = fs::read_dir(&path) {
                pending.extend(entries.map(|entry| entry.unwrap().path()));
            } else {
                text += &String::from_utf8_lossy(&fs::read(path).unwrap());
            }
        }
        text
    }
}

/// Returns a `[[plugin]]` table in which `builtin:select` extracts `fields`.
pub fn select(fields: Value) -> Value {
    json!({ "path": "builtin:select", "config": { "fields": fields } })
}

/// Parses each line of `text` as JSON.
pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Returns `record` without the fields that the engine adds, whose names start with an underscore.
pub fn plugin_fields(record: &Value) -> Value {
    let mut record = record.clone();
    record.as_object_mut().unwrap().retain(|name, _| !name.starts_with('_'));
    record
}

/// Writes a JSON value as TOML on one line.
fn to_inline_toml(value: &Value) -> String {
    match value {
        Value::Object(table) => {
            let mut entries = Vec::new();
            for (key, value) in table {
                let quoted_key = json!(key);
                entries.push(format!("{quoted_key} = {}", to_inline_toml(value)));
            }
            format!("{{ {} }}", entries.join(", "))
        }
        Value::Array(items) => {
            let items: Vec<String> = items.iter().map(to_inline_toml).collect();
            format!("[{}]", items.join(", "))
        }
        // JSON's strings, numbers and booleans are valid TOML.
        scalar => scalar.to_string(),
    }
}

/// Converts a SQLite row to a JSON array. A cell that is neither a number nor text becomes null.
fn row_to_json(row: &Row) -> Value {
    let column_count = row.as_ref().column_count();
    let mut cells = Vec::new();
    for index in 0..column_count {
        let cell = match row.get_ref_unwrap(index) {
            ValueRef::Integer(number) => json!(number),
            ValueRef::Real(number) => json!(number),
            other => json!(other.as_str().ok()),
        };
        cells.push(cell);
    }
    Value::Array(cells)
}
