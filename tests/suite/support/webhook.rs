//! An admission webhook on loopback, which the API server reaches through a Service's cluster IP.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

/// The message of a refusal, which shows that the call got through.
pub const ANSWER: &str = "the webhook answered";

pub struct Webhook {
    pub address: SocketAddr,
    stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Webhook {
    /// `host` is the last number of its cluster IP. With no `config`, nothing listens there.
    pub fn start(host: usize, config: Option<Arc<ServerConfig>>, allows: bool) -> Self {
        let listener = TcpListener::bind((format!("127.0.100.{host}"), 0)).unwrap();
        let (address, stopped) = (listener.local_addr().unwrap(), Arc::new(AtomicBool::new(false)));
        let is_stopped = stopped.clone();
        let serve = move |config: Arc<ServerConfig>| {
            for stream in listener.incoming().take_while(|_| !is_stopped.load(Ordering::SeqCst)).flatten() {
                // A handshake that fails is the outcome that many cases expect.
                let _ = answer(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream), allows);
            }
        };
        Self { address, stopped, thread: config.map(|config| std::thread::spawn(move || serve(config))) }
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        if let Some(thread) = self.thread.take() {
            drop(TcpStream::connect(self.address));
            let _ = thread.join();
        }
    }
}

fn answer(stream: StreamOwned<ServerConnection, TcpStream>, allows: bool) -> std::io::Result<()> {
    let (mut stream, mut length) = (BufReader::new(stream), 0);
    for line in stream.by_ref().lines() {
        match line?.to_lowercase().as_str() {
            "" => break,
            header => length = header.strip_prefix("content-length: ").map_or(length, |it| it.parse().unwrap()),
        }
    }
    let review: Value = serde_json::from_reader(stream.by_ref().take(length))?;
    let response = json!({"uid": review["request"]["uid"], "allowed": allows, "status": {"message": ANSWER}});
    let body = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}).to_string();
    let headers = format!("content-type: application/json\r\nconnection: close\r\ncontent-length: {}", body.len());
    write!(stream.get_mut(), "HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{body}")?;
    stream.get_mut().flush()
}
