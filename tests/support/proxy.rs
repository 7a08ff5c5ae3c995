//! A loopback proxy that breaks connections where a test says.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

/// What happens to some bytes on their way to the server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Delivered,
    /// The connection breaks before they arrive.
    Dropped,
    /// They arrive, and the connection breaks before the reply.
    Unanswered,
}

/// Runs until the test's process ends.
pub struct Proxy {
    pub url: String,
    pub port: u16,
}

impl Proxy {
    /// `decide` is given each piece that a client sends to the server on `port`.
    pub fn start(port: u16, decide: impl FnMut(&[u8]) -> Fate + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let decide = Arc::new(Mutex::new(decide));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { continue };
                let (decide, is_broken) = (decide.clone(), Arc::new(AtomicBool::new(false)));
                let (from, to, is_muted) =
                    (server.try_clone().unwrap(), client.try_clone().unwrap(), is_broken.clone());
                std::thread::spawn(move || {
                    relay(&from, &to, |_| if is_muted.load(SeqCst) { Fate::Dropped } else { Fate::Delivered });
                    let _ = to.shutdown(Shutdown::Both);
                });
                std::thread::spawn(move || {
                    relay(&client, &server, |piece| {
                        let fate = decide.lock().unwrap()(piece);
                        is_broken.store(fate != Fate::Delivered, SeqCst);
                        fate
                    });
                    let _ = server.shutdown(Shutdown::Write);
                });
            }
        });
        Self { url: format!("redis://{address}"), port: address.port() }
    }
}

/// Whether `piece` contains `text`.
pub fn holds(piece: &[u8], text: &str) -> bool {
    memchr::memmem::find(piece, text.as_bytes()).is_some()
}

/// Whether `piece` restores a key, and does not only ask whether that is allowed.
pub fn is_restoring(piece: &[u8]) -> bool {
    holds(piece, "RESTORE") && !holds(piece, "DISCARD")
}

fn relay(mut from: &TcpStream, mut to: &TcpStream, mut decide: impl FnMut(&[u8]) -> Fate) {
    let mut buffer = vec![0; 1 << 20];
    to.set_nodelay(true).unwrap();
    while let Ok(len @ 1..) = from.read(&mut buffer) {
        let fate = decide(&buffer[..len]);
        if fate == Fate::Dropped || to.write_all(&buffer[..len]).is_err() || fate == Fate::Unanswered {
            return;
        }
    }
}
