//! crdpack takes the same route to a cluster as kubectl, and trusts the same certificates.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};

use serde_json::json;

use super::stub::{REACHED, Stub, crdpack, kubectl, self_signed};

/// An HTTP and SOCKS5 proxy that leads only to `port`. It sends the protocol and login of each connection.
fn start_proxy(port: u16) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let sender = sender.clone();
            std::thread::spawn(move || relay(client, port, &sender));
        }
    });
    (address, receiver)
}

fn relay(mut client: TcpStream, port: u16, seen: &Sender<String>) -> io::Result<()> {
    let greeting = if take(&mut client, 1)? == [5] { greet_socks(&mut client)? } else { greet_http(&mut client)? };
    seen.send(greeting).unwrap();
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
    std::thread::spawn(move || io::copy(&mut from, &mut to));
    io::copy(&mut server, &mut client)?;
    client.shutdown(Shutdown::Write)
}

fn take(client: &mut TcpStream, count: u8) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count.into()];
    client.read_exact(&mut bytes).map(|()| bytes)
}

fn take_counted(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let count = take(client, 1)?[0];
    take(client, count)
}

fn greet_http(client: &mut TcpStream) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(take(client, 1)?[0].into());
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    Ok(format!("http {}", head.lines().find_map(|line| line.split_once(": Basic ")).map_or("", |(_, login)| login)))
}

fn greet_socks(client: &mut TcpStream) -> io::Result<String> {
    const BY_PASSWORD: u8 = 2;
    let mut login = Vec::new();
    if take_counted(client)?.contains(&BY_PASSWORD) {
        client.write_all(&[5, BY_PASSWORD])?;
        take(client, 1)?;
        login = [take_counted(client)?, take_counted(client)?].join(&b':');
        client.write_all(&[1, 0])?;
    } else {
        client.write_all(&[5, 0])?;
    }
    // A request for an IPv4 address, and the reply that grants it.
    take(client, 10)?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(format!("socks {}", String::from_utf8_lossy(&login)))
}

#[test]
fn the_proxy_is_the_one_that_kubectl_uses() {
    // This address leads to loopback, and Go does not count it as loopback.
    const REMOTE: &str = "0.0.0.0";
    let stub = Stub::start();
    let (proxy, seen) = start_proxy(stub.port);
    for (host, proxy_url, variables, expected) in [
        (REMOTE, "", "HTTPS_PROXY=PROXY NO_PROXY=example.com,", Some("http ")),
        (REMOTE, "", "https_proxy=http://PROXY no_proxy=10.0.0.0/8,,0.0.0.0:PORT,", None),
        (REMOTE, "", "HTTP_PROXY=PROXY ALL_PROXY=PROXY", None),
        (REMOTE, "", "HTTPS_PROXY=socks5://PROXY NO_PROXY=0.0.0.0:1", Some("socks ")),
        ("127.0.0.1", "", "HTTPS_PROXY=http://PROXY", None),
        ("127.0.0.1", "http://me:p%40ss@PROXY", "NO_PROXY=*", Some("http bWU6cEBzcw==")),
        ("127.0.0.1", "socks5://me:p%40ss@PROXY", "NO_PROXY=127.0.0.1", Some("socks me:p@ss")),
    ] {
        let filled = |text: &str| text.replace("PORT", &stub.port.to_string()).replace("PROXY", &proxy);
        let server = format!("https://{host}:{}", stub.port);
        let cluster = json!({"server": server, "tls-server-name": "127.0.0.1", "proxy-url": filled(proxy_url)});
        let mut project = need!(stub.project(&cluster, &json!({"token": "t"})));
        for (name, value) in variables.split(' ').filter_map(|variable| variable.split_once('=')) {
            project = project.env(name, filled(value));
        }
        kubectl(&project).ok();
        assert_eq!(seen.try_iter().last().as_deref(), expected, "kubectl: {proxy_url} {variables}");
        crdpack(&project).says(REACHED);
        assert_eq!(seen.try_iter().last().as_deref(), expected, "{proxy_url} {variables}");
    }
}

#[test]
fn a_proxy_that_fails_is_named_without_its_password() {
    let stub = Stub::start();
    let refusing = crate::support::server::Server::start();
    let through = |url: String| stub.project(&json!({"proxy-url": url}), &json!({"token": "t"}));
    let project = need!(through(format!("http://me:hunter2@{}", refusing.host())));
    crdpack(&project).says(&format!("through the proxy {}", refusing.host())).never_says("hunter2");
    let project = need!(through(format!("ftp://me:hunter2@{}", refusing.host())));
    crdpack(&project).says("proxy-url is not a proxy's URL").never_says("hunter2");
}

#[test]
fn a_self_signed_certificate_must_be_the_kubeconfigs_and_have_the_servers_name() {
    let (stub, user) = (Stub::start(), json!({"token": "t"}));
    let project = need!(stub.project(&json!({}), &user));
    kubectl(&project).ok();
    crdpack(&project).says(REACHED);
    stub.callers();

    project.write("../home/.kube/ca.pem", self_signed().0.pem());
    for project in [project, need!(stub.project(&json!({"tls-server-name": "other.example.com"}), &user))] {
        kubectl(&project).exits(1).says("x509");
        crdpack(&project).says("invalid peer certificate");
    }
    assert_eq!(stub.callers(), [""; 0]);
}
