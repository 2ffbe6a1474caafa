//! `demo.localhost`: a shop inside the binary, served over real HTTP on loopback when the crawl first asks for it.

mod api;
mod catalogue;
mod gated;
mod news;
mod shop;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use crate::net::fetch::HostOverride;
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use scrape_core::policy::domain::DEMO_HOST;
use shop::Shop;
use tokio::net::TcpListener;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

pub struct Demo {
    shop: Arc<Shop>,
    /// The server ends when this is dropped.
    server: OnceCell<(SocketAddr, JoinSet<()>)>,
}

impl Demo {
    /// Some prices depend on the number of the run, so that there are changes to find.
    pub fn for_run(run: u32) -> Self {
        Self { shop: Arc::new(Shop::new(run)), server: OnceCell::new() }
    }

    async fn start_once(&self) -> io::Result<SocketAddr> {
        let start = || async {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            let address = listener.local_addr()?;
            Ok((address, JoinSet::from_iter([serve(listener, Arc::clone(&self.shop))])))
        };
        self.server.get_or_try_init(start).await.map(|(address, _)| *address)
    }
}

impl HostOverride for Demo {
    fn host(&self) -> &str {
        DEMO_HOST
    }

    fn address(&self) -> BoxFuture<'_, io::Result<SocketAddr>> {
        Box::pin(self.start_once())
    }
}

async fn answer(shop: Arc<Shop>, request: Request<Incoming>) -> Result<Response<String>, Infallible> {
    let (request, body) = request.into_parts();
    let body = Limited::new(body, 1 << 16).collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    Ok(gated::answer(&request, &body, shop.run).unwrap_or_else(|| shop.answer(&request.uri)))
}

async fn serve(listener: TcpListener, shop: Arc<Shop>) {
    while let Ok((stream, _)) = listener.accept().await {
        let shop = Arc::clone(&shop);
        let service = service_fn(move |request| answer(Arc::clone(&shop), request));
        // A connection that fails is the crawler's to report.
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}
