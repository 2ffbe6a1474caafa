//! One test's scratch folder, with a config in it, and the engine's processes.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::wait_until;

pub struct Trial {
    folder: TempDir,
}

/// A running engine. It is killed when this is dropped.
pub struct Process {
    child: Child,
    streams: TempDir,
}

pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A `[[plugin]]` table for `builtin:select`.
pub fn select(fields: Value) -> Value {
    json!({ "path": "builtin:select", "config": { "fields": fields } })
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A record less the engine's fields.
pub fn own_fields(record: &Value) -> Value {
    let mut record = record.clone();
    record.as_object_mut().unwrap().retain(|name, _| !name.starts_with('_'));
    record
}

fn toml(value: &Value) -> String {
    match value {
        Value::Object(table) => {
            format!(
                "{{ {} }}",
                table
                    .iter()
                    .map(|(key, value)| format!("{} = {}", json!(key), toml(value)))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        Value::Array(items) => format!("[{}]", items.iter().map(toml).collect::<Vec<_>>().join(", ")),
        scalar => scalar.to_string(),
    }
}

impl Trial {
    pub fn empty() -> Self {
        Self { folder: TempDir::new().unwrap() }
    }

    pub fn new(seed: &str, changes: Value) -> Self {
        let trial = Self::empty();
        trial.configure(seed, changes);
        trial
    }

    /// Writes job.toml. Unless changed, it has no rate limit and short backoffs, and puts titles in out.jsonl.
    pub fn configure(&self, seed: &str, changes: Value) {
        let mut config = json!({
            "crawl": { "seeds": if seed.is_empty() { vec![] } else { vec![seed] } },
            "rate": { "per_host": 0 },
            "retry": { "initial_backoff": "2ms", "max_backoff": "20ms" },
            "plugin": [select(json!({ "title": "title" }))],
            "output": [{ "path": "out.jsonl" }],
        });
        for (name, section) in changes.as_object().into_iter().flatten() {
            match (config[name].as_object_mut(), section.as_object()) {
                (Some(table), Some(changes)) => table.extend(changes.clone()),
                _ => config[name] = section.clone(),
            }
        }
        let lines = config.as_object().unwrap().iter().map(|(name, section)| format!("{name} = {}\n", toml(section)));
        self.write("job.toml", lines.collect::<String>());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `arguments` are split at spaces. `shell` is run first, in the process that becomes the engine.
    pub fn command(&self, shell: &str, arguments: &str) -> Command {
        let mut command = Command::new("sh");
        command
            .args(["-c", &format!("{shell}\nexec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_engine")])
            .args(arguments.split(' '));
        command.current_dir(&self.folder).env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).stdin(Stdio::null());
        command
    }

    pub fn start_after(&self, shell: &str, arguments: &str) -> Process {
        let streams = TempDir::new().unwrap();
        let file = |name| File::create(streams.path().join(name)).unwrap();
        let child = self.command(shell, arguments).stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap();
        Process { child, streams }
    }

    /// Runs a script that must succeed, and returns its stdout.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let done = Command::new("sh").args(["-ec", script]).current_dir(&self.folder).output().unwrap();
        let stdout = String::from_utf8_lossy(&done.stdout).into_owned();
        assert!(done.status.success(), "{script}\n{stdout}{}", String::from_utf8_lossy(&done.stderr));
        stdout
    }

    pub fn start(&self) -> Process {
        self.start_after("", "run job.toml")
    }

    #[track_caller]
    pub fn engine(&self, arguments: &str, code: i32) -> Finished {
        self.start_after("", arguments).expect(code)
    }

    #[track_caller]
    pub fn run(&self) -> Finished {
        self.engine("run job.toml", 0)
    }

    pub fn records(&self) -> Vec<Value> {
        json_lines(&self.read("out.jsonl"))
    }

    pub fn titles(&self) -> Vec<String> {
        let mut titles: Vec<String> =
            self.records().iter().filter_map(|record| Some(record["title"].as_str()?.to_owned())).collect();
        titles.sort();
        titles
    }

    pub fn pages(&self) -> Vec<Value> {
        json_lines(&self.engine("export job.toml --pages", 0).stdout)
    }

    /// The one entry for `url` in the page log.
    #[track_caller]
    pub fn page(&self, url: &str) -> Value {
        let mut entries = self.pages();
        entries.retain(|entry| entry["url"] == url);
        assert_eq!(entries.len(), 1, "entries for {url}");
        entries.remove(0)
    }

    /// These keys of `status --json`.
    pub fn status(&self, keys: &str) -> Value {
        let status: Value = serde_json::from_str(&self.engine("status job.toml --json", 0).stdout).unwrap();
        keys.split(' ').map(|key| status[key].clone()).collect()
    }

    /// Each row as a list.
    #[track_caller]
    pub fn sqlite(&self, file: &str, sql: &str) -> Vec<Value> {
        let connection = Connection::open(self.path(file)).unwrap();
        let mut statement = connection.prepare(sql).unwrap();
        let cell = |cell: ValueRef| match cell {
            ValueRef::Integer(number) => json!(number),
            ValueRef::Real(number) => json!(number),
            other => json!(other.as_str().ok()),
        };
        let row =
            |row: &rusqlite::Row| Ok((0..row.as_ref().column_count()).map(|at| cell(row.get_ref_unwrap(at))).collect());
        statement.query_map([], row).unwrap().map(Result::unwrap).collect()
    }

    /// Everything in the state folder, as text.
    pub fn state_as_text(&self) -> String {
        let (mut pending, mut text) = (vec![self.path(".engine")], String::new());
        while let Some(path) = pending.pop() {
            match fs::read_dir(&path) {
                Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => text += &String::from_utf8_lossy(&fs::read(path).unwrap()),
            }
        }
        text
    }
}

impl Process {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.streams.path().join("stderr")).unwrap()
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(self.streams.path().join("stdout")).unwrap()
    }

    /// Returns once stderr holds `text` this many times.
    #[track_caller]
    pub fn wait_to_say(&mut self, text: &str, times: usize) {
        wait_until(&format!("the engine says {text:?}"), || {
            let has_ended = self.has_ended();
            let has_said = self.stderr().matches(text).count() >= times;
            assert!(has_said || !has_ended, "no {text:?} in:\n{}", self.stderr());
            has_said
        });
    }

    /// Signals it, and returns once it has stopped starting requests.
    pub fn ask_to_stop(&self, signal: Signal) {
        self.signal(signal);
        wait_until("the engine is stopping", || self.stderr().contains("Stopping"));
    }

    #[track_caller]
    pub fn wait(mut self) -> Finished {
        wait_until("the engine ends", || self.has_ended());
        let stderr = self.stderr();
        assert!(!stderr.contains("thread '"), "{stderr}");
        Finished { code: self.child.wait().unwrap().code(), stdout: self.stdout(), stderr }
    }

    #[track_caller]
    pub fn expect(self, code: i32) -> Finished {
        let finished = self.wait();
        assert_eq!(finished.code, Some(code), "{}", finished.stderr);
        finished
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}
