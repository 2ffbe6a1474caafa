//! Speaks the Model Context Protocol for a set of tools, over stdin and stdout or over HTTP. It is the only user of rmcp.
//!
//! rmcp is large and generic, so its code is compiled in the crate that uses it. No function here is generic or `async`,
//! which keeps that code in this crate, where it need not be optimised.

use std::pin::Pin;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Map, Value};

/// A future whose type is hidden.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// What a tool gives.
pub enum Reply {
    /// Pieces of text.
    Texts(Vec<String>),
    /// A JSON object.
    Structured(Value),
    /// Why the tool has failed.
    Failure(String),
}

/// The tools that a server offers.
pub trait ToolSet: Send + Sync {
    /// Calls a tool. It returns `None` if there is none with this name. Dropping the future cancels the call.
    fn call<'a>(&'a self, name: &'a str, arguments: Map<String, Value>) -> BoxFuture<'a, Option<Reply>>;
}

/// A server, whatever its transport. Its clones share the tools.
#[derive(Clone)]
pub struct Server {
    instructions: &'static str,
    descriptions: Arc<[Tool]>,
    tools: Arc<dyn ToolSet>,
}

impl Server {
    /// Creates a server. `descriptions` is the JSON list that describes the tools to clients.
    pub fn new(instructions: &'static str, descriptions: &str, tools: Arc<dyn ToolSet>) -> Result<Self> {
        let descriptions: Vec<Tool> = serde_json::from_str(descriptions)?;
        Ok(Self { instructions, descriptions: descriptions.into(), tools })
    }

    /// Serves one client over stdin and stdout, until it has gone.
    pub fn serve_stdio(self) -> BoxFuture<'static, Result<()>> {
        Box::pin(async {
            match Handler(self).serve(rmcp::transport::stdio()).await {
                Ok(session) => _ = session.waiting().await?,
                Err(ServerInitializeError::ConnectionClosed(_)) => {}
                Err(error) => return Err(error.into()),
            }
            Ok(())
        })
    }

    /// Returns a router that serves clients at any path. The caller must check the `Host` and `Origin` headers.
    ///
    /// It keeps no sessions, so a restart or a client that never says goodbye costs nothing.
    pub fn into_router(self) -> Router {
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_legacy_session_mode(false)
            .with_json_response(true);
        let sessions = Arc::new(NeverSessionManager::default());
        Router::new().fallback_service(StreamableHttpService::new(move || Ok(Handler(self.clone())), sessions, config))
    }
}

struct Handler(Server);

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("engine", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.0.instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.0.descriptions.to_vec()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = self.0.tools.call(&request.name, request.arguments.unwrap_or_default());
        let Some(reply) = context.ct.run_until_cancelled(call).await else {
            return Err(ErrorData::internal_error("the call has been cancelled", None));
        };
        let result = match reply {
            Some(Reply::Texts(texts)) => CallToolResult::success(texts.into_iter().map(ContentBlock::text).collect()),
            Some(Reply::Structured(object)) => CallToolResult::structured(object),
            // An assistant sees a failure only if it is a result.
            Some(Reply::Failure(reason)) => CallToolResult::error(vec![ContentBlock::text(reason)]),
            None => return Err(ErrorData::invalid_params(format!("there is no tool named `{}`", request.name), None)),
        };
        Ok(result.into())
    }
}
