//! An HTTP/1.1 server that writes exactly the bytes that it is told to, so it can be as sloppy as a real one.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

#[derive(Clone, Debug)]
pub struct Hit {
    pub method: String,
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: String,
    /// How many earlier requests had this path.
    pub turn: usize,
}

impl Hit {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, Vec<u8>)>,
    pub body: Vec<u8>,
    /// Hang up after this much of the body.
    pub cut: Option<usize>,
    /// Send the body over and over, until the client hangs up.
    pub endless: bool,
}

impl Reply {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let reply = Self { status, headers: Vec::new(), body: body.into(), cut: None, endless: false };
        if content_type.is_empty() { reply } else { reply.header("Content-Type", content_type) }
    }

    pub fn status(status: u16) -> Self {
        Self::new(status, "text/plain", "")
    }

    pub fn redirect(to: &str) -> Self {
        Self::status(302).header("Location", to)
    }

    pub fn header(mut self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name.to_owned(), value.into()));
        self
    }
}

impl From<String> for Reply {
    fn from(page: String) -> Self {
        Self::new(200, "text/html; charset=utf-8", page)
    }
}

pub fn html(title: &str, links: &[&str]) -> String {
    format!("<!doctype html><title>{title}</title>")
        + &links.iter().map(|link| format!("<a href=\"{link}\">link</a>")).collect::<String>()
}

/// The page at `/N` of a site with `count` pages, each of which is the only way to its children. `/` is `/0`.
pub fn numbered_tree(hit: &Hit, count: usize) -> Reply {
    let Ok(number) = format!("0{}", &hit.path[1..]).parse::<usize>() else { return Reply::status(404) };
    let children: Vec<String> = (5 * number + 1..count.min(5 * number + 6)).map(|child| format!("/{child}")).collect();
    html(&number.to_string(), &children.iter().map(String::as_str).collect::<Vec<_>>()).into()
}

/// Holds requests until the test lets them go.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar, AtomicUsize)>);

impl Gate {
    pub fn wait(&self) {
        let (is_open, changed, arrivals) = &*self.0;
        arrivals.fetch_add(1, Ordering::SeqCst);
        drop(changed.wait_while(is_open.lock().unwrap(), |is_open| !*is_open));
    }

    pub fn arrivals(&self) -> usize {
        self.0.2.load(Ordering::SeqCst)
    }

    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }
}

pub struct Site {
    /// Each site has a name of its own under `localhost`, so it is a host of its own.
    pub host: String,
    pub port: u16,
    shared: Arc<Shared>,
}

struct Shared {
    handler: Box<dyn Fn(&Hit) -> Reply + Send + Sync>,
    hits: Mutex<(Vec<Hit>, HashMap<String, usize>)>,
    is_down: AtomicBool,
}

impl Site {
    pub fn new(handler: impl Fn(&Hit) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let shared = Shared { handler: Box::new(handler), hits: Mutex::default(), is_down: false.into() };
        let site = Self { host: format!("site{port}.localhost"), port, shared: Arc::new(shared) };
        let shared = Arc::clone(&site.shared);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = Arc::clone(&shared);
                // A crawler may hang up at any time.
                thread::spawn(move || _ = shared.serve(&stream));
            }
        });
        site
    }

    /// Pages with these paths and links, each titled with its path. Anything else is a 404.
    pub fn of(pages: &[(&str, &[&str])]) -> Self {
        let pages: HashMap<String, String> =
            pages.iter().map(|(path, links)| (path.to_string(), html(path, links))).collect();
        Self::new(move |hit| pages.get(&hit.path).map_or_else(|| Reply::status(404), |page| page.clone().into()))
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}:{}{path}", self.host, self.port)
    }

    /// While it is down, the site hangs up on every request.
    pub fn set_down(&self, is_down: bool) {
        self.shared.is_down.store(is_down, Ordering::SeqCst);
    }

    pub fn hits(&self) -> Vec<Hit> {
        self.shared.hits.lock().unwrap().0.clone()
    }

    pub fn hit_count(&self) -> usize {
        self.shared.hits.lock().unwrap().0.len()
    }

    /// Every path asked for but robots.txt and with HEAD, sorted, with repeats.
    pub fn fetched(&self) -> Vec<String> {
        let mut paths: Vec<String> = self
            .hits()
            .into_iter()
            .filter(|hit| hit.method != "HEAD")
            .map(|hit| hit.path)
            .filter(|path| path != "/robots.txt")
            .collect();
        paths.sort();
        paths
    }
}

impl Shared {
    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        while let Some(mut hit) = read_request(&mut reader)? {
            {
                let (hits, turns) = &mut *self.hits.lock().unwrap();
                hit.turn = *turns.entry(hit.path.clone()).and_modify(|turn| *turn += 1).or_default();
                hits.push(hit.clone());
            }
            if self.is_down.load(Ordering::SeqCst) {
                break;
            }
            let mut reply = (self.handler)(&hit);
            if hit.method == "HEAD" {
                reply = Reply::status(reply.status);
            }
            let mut bytes = format!("HTTP/1.1 {} -\r\n", reply.status).into_bytes();
            reply
                .headers
                .iter()
                .for_each(|(name, value)| bytes.extend([name.as_bytes(), b": ", value, b"\r\n"].concat()));
            let framing = if reply.endless {
                "Connection: close".to_owned()
            } else {
                format!("Content-Length: {}", reply.body.len())
            };
            bytes.extend(
                [framing.as_bytes(), b"\r\n\r\n", &reply.body[..reply.cut.unwrap_or(reply.body.len())]].concat(),
            );
            stream.write_all(&bytes)?;
            if reply.endless {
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

fn read_request(reader: &mut BufReader<&TcpStream>) -> io::Result<Option<Hit>> {
    if !reader.fill_buf()?.first().is_some_and(u8::is_ascii_uppercase) {
        // Not HTTP: most likely a TLS greeting.
        reader.get_mut().write_all(b"HTTP/1.1 400 -\r\n\r\n")?;
        return Ok(None);
    }
    let lines: Vec<String> = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut words = lines.first().into_iter().flat_map(|line| line.split(' ')).map(str::to_owned);
    let (Some(method), Some(path)) = (words.next(), words.next()) else { return Ok(None) };
    let headers: HashMap<_, _> = lines[1..]
        .iter()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    let mut body = String::new();
    reader.take(headers.get("content-length").map_or(0, |length| length.parse().unwrap())).read_to_string(&mut body)?;
    Ok(Some(Hit { method, path, headers, body, turn: 0 }))
}
