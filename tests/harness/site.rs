//! An HTTP/1.1 server that records its requests.
//!
//! It writes exactly the bytes that the test's handler gives it, so it can be as sloppy as a real server.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use parking_lot::Mutex;

/// How many pages each inner page of a [`numbered_tree`] links to.
const CHILDREN_PER_PAGE: usize = 5;

/// A request that a [`Site`] received.
#[derive(Clone, Debug)]
pub struct ReceivedRequest {
    /// The method, such as `GET`.
    pub method: String,
    /// The request target as it was sent, including any query.
    pub path: String,
    /// The headers by lower-case name. A repeated header has its last value.
    pub headers: HashMap<String, String>,
    /// The body, which is empty unless the request has a `Content-Length`.
    pub body: String,
    /// How many earlier requests had this path.
    pub earlier_requests: usize,
}

impl ReceivedRequest {
    /// Returns the value of a header. `name` must be in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }
}

/// The response that a [`Site`] sends.
pub struct Reply {
    /// The status code.
    pub status: u16,
    /// The names and values of the headers, which are sent in this order and are not validated.
    pub headers: Vec<(String, Vec<u8>)>,
    /// The body, which is sent as it is.
    pub body: Vec<u8>,
    /// If set, the server hangs up after this many bytes of the body. `Content-Length` still gives the full length.
    pub cut: Option<usize>,
    /// If true, the server repeats the body until the client hangs up.
    pub endless: bool,
}

impl Reply {
    /// Creates a response. If `content_type` is empty, the response has no `Content-Type` header.
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let reply = Self { status, headers: Vec::new(), body: body.into(), cut: None, endless: false };
        if content_type.is_empty() { reply } else { reply.header("Content-Type", content_type) }
    }

    /// Creates a response with an empty body.
    pub fn status(status: u16) -> Self {
        Self::new(status, "text/plain", "")
    }

    /// Creates a 302 redirect.
    pub fn redirect(location: &str) -> Self {
        Self::status(302).header("Location", location)
    }

    /// Appends a header.
    pub fn header(mut self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name.to_owned(), value.into()));
        self
    }

    /// Returns the response as it goes on the wire. An endless body appears once.
    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = format!("HTTP/1.1 {} -\r\n", self.status).into_bytes();
        for (name, value) in &self.headers {
            bytes.extend_from_slice(name.as_bytes());
            bytes.extend_from_slice(b": ");
            bytes.extend_from_slice(value);
            bytes.extend_from_slice(b"\r\n");
        }

        if self.endless {
            bytes.extend_from_slice(b"Connection: close\r\n");
        } else {
            bytes.extend_from_slice(format!("Content-Length: {}\r\n", self.body.len()).as_bytes());
        }
        bytes.extend_from_slice(b"\r\n");

        let sent_length = self.cut.unwrap_or(self.body.len());
        bytes.extend_from_slice(&self.body[..sent_length]);
        bytes
    }
}

/// A string becomes an HTML page with status 200.
impl From<String> for Reply {
    fn from(page: String) -> Self {
        Self::new(200, "text/html; charset=utf-8", page)
    }
}

/// Returns an HTML page with this title and these links. Nothing is escaped.
pub fn html(title: &str, links: &[&str]) -> String {
    let mut page = format!("<!doctype html><title>{title}</title>");
    for link in links {
        page += &format!("<a href=\"{link}\">link</a>");
    }
    page
}

/// Answers for a site of `count` pages that form a tree, in which each page is the only way to its children.
///
/// The page at `/N` has the title `N`, and `/` is page 0. A path that is not a number gives a 404.
pub fn numbered_tree(request: &ReceivedRequest, count: usize) -> Reply {
    // The leading zero makes `/` parse as 0.
    let digits = format!("0{}", &request.path[1..]);
    let Ok(number) = digits.parse::<usize>() else { return Reply::status(404) };

    let first_child = CHILDREN_PER_PAGE * number + 1;
    let end = count.min(first_child + CHILDREN_PER_PAGE);
    let children: Vec<String> = (first_child..end).map(|child| format!("/{child}")).collect();
    let links: Vec<&str> = children.iter().map(String::as_str).collect();
    html(&number.to_string(), &links).into()
}

/// A running server. It serves each connection on a separate thread, until the test process exits.
pub struct Site {
    /// A name under `localhost` that no other site has, so the engine treats each site as a separate host.
    pub host: String,
    /// The loopback port that the site listens on.
    pub port: u16,
    server: Arc<Server>,
}

impl Site {
    /// Starts a site that answers every request with `handler`. The handler may block.
    pub fn new(handler: impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let server =
            Arc::new(Server { handler: Box::new(handler), log: Mutex::default(), is_down: AtomicBool::new(false) });

        let listening_server = Arc::clone(&server);
        thread::spawn(move || listening_server.accept_connections(&listener));
        Self { host: format!("site{port}.localhost"), port, server }
    }

    /// Starts a site of fixed pages, each given as a path and its links.
    ///
    /// A page's title is its path. Any other path gives a 404.
    pub fn from_pages(pages: &[(&str, &[&str])]) -> Self {
        let pages: HashMap<String, String> =
            pages.iter().map(|(path, links)| (path.to_string(), html(path, links))).collect();
        Self::new(move |request| match pages.get(&request.path) {
            Some(page) => Reply::from(page.clone()),
            None => Reply::status(404),
        })
    }

    /// Returns the absolute URL of `path` on this site.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}:{}{path}", self.host, self.port)
    }

    /// Takes the site down or brings it back. While it is down, it records each request and then hangs up.
    pub fn set_down(&self, is_down: bool) {
        self.server.is_down.store(is_down, Ordering::SeqCst);
    }

    /// Returns every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<ReceivedRequest> {
        self.server.log.lock().requests.clone()
    }

    /// Returns how many requests have arrived, including those for robots.txt.
    pub fn request_count(&self) -> usize {
        self.server.log.lock().requests.len()
    }

    /// Returns the requested paths, sorted and with repeats. It leaves out robots.txt and `HEAD` requests.
    pub fn fetched(&self) -> Vec<String> {
        let mut paths = Vec::new();
        for request in self.requests() {
            if request.method != "HEAD" && request.path != "/robots.txt" {
                paths.push(request.path);
            }
        }
        paths.sort();
        paths
    }
}

/// The state that a [`Site`] shares with the threads that serve it.
struct Server {
    handler: Box<dyn Fn(&ReceivedRequest) -> Reply + Send + Sync>,
    log: Mutex<RequestLog>,
    is_down: AtomicBool,
}

impl Server {
    fn accept_connections(self: Arc<Self>, listener: &TcpListener) {
        for stream in listener.incoming().flatten() {
            let server = Arc::clone(&self);
            thread::spawn(move || {
                // An I/O error is no failure, because a crawler may hang up at any time.
                let _ = server.serve_connection(&stream);
            });
        }
    }

    /// Answers the requests on one connection, until either side ends it.
    fn serve_connection(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);

        while let Some(mut request) = read_request(&mut reader)? {
            self.log.lock().record(&mut request);
            if self.is_down.load(Ordering::SeqCst) {
                break;
            }

            let mut reply = (self.handler)(&request);
            if request.method == "HEAD" {
                reply = Reply::status(reply.status);
            }
            stream.write_all(&reply.to_bytes())?;

            if reply.endless {
                // The write fails once the client hangs up.
                loop {
                    stream.write_all(&reply.body)?;
                }
            }
            if reply.cut.is_some() {
                break;
            }
        }
        stream.shutdown(Shutdown::Both)
    }
}

/// The requests that a site has received.
#[derive(Default)]
struct RequestLog {
    requests: Vec<ReceivedRequest>,
    count_by_path: HashMap<String, usize>,
}

impl RequestLog {
    /// Sets [`ReceivedRequest::earlier_requests`], and appends a copy of the request.
    fn record(&mut self, request: &mut ReceivedRequest) {
        let count = self.count_by_path.entry(request.path.clone()).or_default();
        request.earlier_requests = *count;
        *count += 1;
        self.requests.push(request.clone());
    }
}

/// Reads the next request. Returns `None` if the client has finished, or does not speak HTTP.
fn read_request(reader: &mut BufReader<&TcpStream>) -> io::Result<Option<ReceivedRequest>> {
    let starts_with_method = reader.fill_buf()?.first().is_some_and(u8::is_ascii_uppercase);
    if !starts_with_method {
        // If the client sent anything, it is most likely a TLS handshake.
        reader.get_mut().write_all(b"HTTP/1.1 400 -\r\n\r\n")?;
        return Ok(None);
    }

    let head: Vec<String> = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some((request_line, header_lines)) = head.split_first() else { return Ok(None) };
    let mut words = request_line.split(' ');
    let Some(method) = words.next() else { return Ok(None) };
    let Some(path) = words.next() else { return Ok(None) };

    let mut headers = HashMap::new();
    for line in header_lines {
        if let Some((name, value)) = line.split_once(": ") {
            headers.insert(name.to_lowercase(), value.to_owned());
        }
    }

    let body_length = match headers.get("content-length") {
        Some(length) => length.parse().unwrap(),
        None => 0,
    };
    let mut body = String::new();
    reader.take(body_length).read_to_string(&mut body)?;

    Ok(Some(ReceivedRequest { method: method.to_owned(), path: path.to_owned(), headers, body, earlier_requests: 0 }))
}
