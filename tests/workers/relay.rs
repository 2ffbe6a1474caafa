//! A TCP relay that simulates a network partition. While it is paused, connections stay open but carry no bytes.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::harness::wait_until;

/// A listener that forwards each connection to another port on loopback.
pub struct Relay {
    /// The port on which the relay listens.
    pub port: u16,
    is_paused: Arc<AtomicBool>,
}

impl Relay {
    /// Starts a relay to `target_port`.
    pub fn start(target_port: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), is_paused: Arc::default() };

        let is_paused = Arc::clone(&relay.is_paused);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect((Ipv4Addr::LOCALHOST, target_port)).unwrap();
                forward_in_background(client.try_clone().unwrap(), server.try_clone().unwrap(), Arc::clone(&is_paused));
                forward_in_background(server, client, Arc::clone(&is_paused));
            }
        });
        relay
    }

    /// Holds back all bytes, in both directions.
    pub fn pause(&self) {
        self.is_paused.store(true, Ordering::SeqCst);
    }

    /// Delivers the bytes that were held back, and those that follow.
    pub fn resume(&self) {
        self.is_paused.store(false, Ordering::SeqCst);
    }
}

/// Copies one direction of a connection until its sender closes it, and then closes the other side.
fn forward_in_background(mut from: TcpStream, mut to: TcpStream, is_paused: Arc<AtomicBool>) {
    thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            wait_until("the relay is resumed", || !is_paused.load(Ordering::SeqCst));
            // The receiver may have given up on the connection during a pause, so errors are expected.
            let _ = to.write_all(&buffer[..length]);
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
