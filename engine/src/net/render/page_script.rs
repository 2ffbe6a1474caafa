//! Runs the code in `scripts/` inside a page.
//!
//! It runs in an isolated world, which shares the page's elements but not its variables. So a page that has a `Map` or
//! a `Text` of its own does not disturb it.

use parking_lot::Mutex;
use scrape_core::model::Cause;
use scrape_core::response::FetchError;
use scrape_core::text::clip;
use serde_json::{Value, json};

use super::permanent_error;
use super::tab::TabSession;

const SOURCE: &str = concat!(
    include_str!("scripts/tree.js"),
    include_str!("scripts/lists.js"),
    include_str!("scripts/controls.js"),
    include_str!("scripts/page.js"),
    "const renderedPage = new RenderedPage();",
);
/// Calls a method by its name. The arguments reach it as values, and are never part of any code.
const CALL_METHOD: &str = "(method, ...values) => renderedPage[method](...values)";
/// The exception of a call in a world that lacks the script. A new page may have one with the id of the old page's.
const NOT_LOADED: &str = "ReferenceError: renderedPage is not defined";
/// The length to which a message shortens a JavaScript exception.
const MAX_EXCEPTION_LENGTH: usize = 200;
/// How many times one call loads the script. A page may go on to another as soon as it is shown.
const MAX_LOADS_PER_CALL: u32 = 5;

/// The engine's script in a tab. It is loaded on first use, and again whenever the tab has gone to another page.
pub(super) struct PageScript<'a> {
    session: &'a TabSession,
    /// The world in which the script was last loaded.
    context_id: Mutex<Option<Value>>,
}

impl<'a> PageScript<'a> {
    /// Returns the script for whichever page the tab shows.
    pub fn new(session: &'a TabSession) -> Self {
        Self { session, context_id: Mutex::default() }
    }

    /// Calls a method of `scripts/page.js`, and returns its value. An exception is an error.
    pub async fn call(&self, method: &str, arguments: &[Value]) -> Result<Value, FetchError> {
        let mut values = vec![json!({ "value": method })];
        values.extend(arguments.iter().map(|value| json!({ "value": value })));

        // The browser refuses a command for a world whose page has gone.
        let mut response = self.send(&values).await;
        for _ in 0..MAX_LOADS_PER_CALL {
            if response.as_ref().is_ok_and(has_script) {
                break;
            }
            *self.context_id.lock() = None;
            response = self.send(&values).await;
        }

        let mut response = response?;
        if let Some(exception) = exception_in(&response) {
            let detail = format!("the browser cannot go on with it: {}", clip(exception, MAX_EXCEPTION_LENGTH));
            return Err(permanent_error(Cause::Body, detail));
        }
        Ok(response["result"]["value"].take())
    }

    async fn send(&self, arguments: &[Value]) -> Result<Value, FetchError> {
        let loaded = self.context_id.lock().clone();
        let context_id = match loaded {
            Some(context_id) => context_id,
            None => self.load().await?,
        };
        let parameters = json!({
            "functionDeclaration": CALL_METHOD,
            "arguments": arguments,
            "executionContextId": context_id,
            "returnByValue": true,
        });
        self.session.call("Runtime.callFunctionOn", parameters).await
    }

    /// Loads the script into a new world of the page that the tab now shows, and returns the world's id.
    async fn load(&self) -> Result<Value, FetchError> {
        let frame = json!({ "frameId": self.session.main_frame_id });
        let context_id = self.session.call("Page.createIsolatedWorld", frame).await?["executionContextId"].take();
        self.session.call("Runtime.evaluate", json!({ "expression": SOURCE, "contextId": context_id })).await?;
        *self.context_id.lock() = Some(context_id.clone());
        Ok(context_id)
    }
}

fn exception_in(response: &Value) -> Option<&str> {
    response["exceptionDetails"]["exception"]["description"].as_str()
}

/// Returns whether the world that gave this response has the script.
fn has_script(response: &Value) -> bool {
    exception_in(response).is_none_or(|exception| !exception.starts_with(NOT_LOADED))
}
