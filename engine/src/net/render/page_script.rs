//! Runs the code in `scripts/` inside a page.
//!
//! It runs in an isolated world, which shares the page's elements but not its variables. So a page that has a `Map` or
//! a `Text` of its own does not disturb it.

use scrape_core::model::Cause;
use scrape_core::response::FetchError;
use scrape_core::text::clip;
use serde_json::{Value, json};

use super::permanent_error;
use super::tab::TabSession;

const SOURCE: &str = concat!(
    include_str!("scripts/tree.js"),
    include_str!("scripts/lists.js"),
    include_str!("scripts/page.js"),
    "const renderedPage = new RenderedPage();",
);
/// The length to which a message shortens a JavaScript exception.
const MAX_EXCEPTION_LENGTH: usize = 200;

/// The engine's script in one page.
pub(super) struct PageScript<'a> {
    session: &'a TabSession,
    context_id: Value,
}

impl<'a> PageScript<'a> {
    /// Loads the script into the page that the tab now shows.
    pub async fn load(session: &'a TabSession) -> Result<Self, FetchError> {
        let mut world = session.call("Page.createIsolatedWorld", json!({ "frameId": session.main_frame_id })).await?;
        let script = Self { session, context_id: world["executionContextId"].take() };
        script.evaluate(SOURCE).await?;
        Ok(script)
    }

    /// Calls a method of `scripts/page.js`, and returns its value. An exception is an error.
    pub async fn call(&self, method: &str, arguments: &[Value]) -> Result<Value, FetchError> {
        self.evaluate(&format!("renderedPage.{method}(...{})", json!(arguments))).await
    }

    async fn evaluate(&self, expression: &str) -> Result<Value, FetchError> {
        let parameters = json!({ "expression": expression, "contextId": self.context_id, "returnByValue": true });
        let mut response = self.session.call("Runtime.evaluate", parameters).await?;
        if let Some(exception) = response["exceptionDetails"]["exception"]["description"].as_str() {
            let detail = format!("the browser cannot go on with it: {}", clip(exception, MAX_EXCEPTION_LENGTH));
            return Err(permanent_error(Cause::Body, detail));
        }
        Ok(response["result"]["value"].take())
    }
}
