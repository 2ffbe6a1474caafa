//! `demo.localhost`: a shop inside the binary. It is served over real HTTP on loopback, from the moment that a crawl
//! first requests it.

mod api;
mod catalogue;
mod gated;
mod news;
mod notices;
mod product_page;
mod response;
mod search;
mod shop;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use scrape_core::policy::domain::DEMO_HOST;
use tokio::net::TcpListener;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

use crate::net::fetch::HostOverride;
use shop::Shop;

/// A request's body that is larger than this is treated as empty.
const MAX_REQUEST_BODY_BYTES: usize = 64 << 10;

/// The demo shop, as a host that a fetcher can reach. Dropping it stops its server.
pub struct Demo {
    shop: Arc<Shop>,
    server: OnceCell<Server>,
}

struct Server {
    address: SocketAddr,
    /// Holds the task that accepts connections, and aborts it when dropped.
    _accept_task: JoinSet<()>,
}

impl Demo {
    /// Returns the shop as it is during one run. Some prices depend on the run's number, so that there are changes to
    /// find.
    pub fn for_run(run: u32) -> Self {
        Self { shop: Arc::new(Shop::new(run)), server: OnceCell::new() }
    }

    async fn start_server(&self) -> io::Result<Server> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let mut accept_task = JoinSet::new();
        accept_task.spawn(accept_connections(listener, Arc::clone(&self.shop)));
        Ok(Server { address, _accept_task: accept_task })
    }
}

impl HostOverride for Demo {
    fn host(&self) -> &str {
        DEMO_HOST
    }

    fn address(&self) -> BoxFuture<'_, io::Result<SocketAddr>> {
        Box::pin(async {
            let server = self.server.get_or_try_init(|| self.start_server()).await?;
            Ok(server.address)
        })
    }
}

async fn accept_connections(listener: TcpListener, shop: Arc<Shop>) {
    while let Ok((stream, _)) = listener.accept().await {
        let shop = Arc::clone(&shop);
        let service = service_fn(move |request| handle_request(Arc::clone(&shop), request));
        // The task's result is not needed, because the crawler reports a connection that fails.
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn handle_request(shop: Arc<Shop>, request: Request<Incoming>) -> Result<Response<String>, Infallible> {
    let (head, body) = request.into_parts();
    let body = match Limited::new(body, MAX_REQUEST_BODY_BYTES).collect().await {
        Ok(collected) => collected.to_bytes(),
        Err(_) => Bytes::new(),
    };
    let response = gated::respond(&head, &body, shop.run)
        .or_else(|| search::respond(&head, &body, shop.run))
        .or_else(|| notices::respond(&head, shop.run));
    Ok(response.unwrap_or_else(|| shop.respond(&head.uri)))
}
