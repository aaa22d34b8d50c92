//! Encryption and the exchange of passwords, before a session starts.

use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use veer_catalog::Directory;
use veer_expr::{Result, bail};

use super::wire::{Input, Output, lost};
use crate::activity::Peer;
use crate::config::Access;
use crate::login;
use crate::scram::{Channel, Exchange, Verifier};
use crate::state::Server;

const TLS_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
const GSS_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 48];
const TLS_HANDSHAKE: u8 = 0x16;
const MECHANISM: &[u8] = b"SCRAM-SHA-256";
const BOUND_MECHANISM: &[u8] = b"SCRAM-SHA-256-PLUS";

/// Also says whether the connection is encrypted. Reads no byte too many, so none sent in the clear can pass for encrypted.
pub async fn negotiate(mut socket: TcpStream, access: &Access) -> Result<(Input, Output, bool)> {
    let mut first = [0];
    socket.peek(&mut first).await.map_err(lost)?;
    let mut starts_tls = first == [TLS_HANDSHAKE];
    loop {
        if let Some(tls) = access.tls.as_ref().filter(|_| starts_tls) {
            let (reader, writer) = tokio::io::split(tls.acceptor.accept(socket).await.map_err(lost)?);
            return Ok((Input::new(Box::new(reader), BytesMut::new()), Output::new(Box::new(writer)), true));
        }
        let mut start = [0; 8];
        socket.read_exact(&mut start[..4]).await.map_err(lost)?;
        let length = if start[..4] == TLS_REQUEST[..4] { 8 } else { 4 };
        socket.read_exact(&mut start[4..length]).await.map_err(lost)?;
        if start != TLS_REQUEST && start != GSS_REQUEST {
            let (reader, writer) = socket.into_split();
            return Ok((Input::new(Box::new(reader), start[..length].into()), Output::new(Box::new(writer)), false));
        }
        starts_tls = start == TLS_REQUEST && access.tls.is_some();
        socket.write_all(if starts_tls { b"S" } else { b"N" }).await.map_err(lost)?;
    }
}

/// `access` is that which the connection was encrypted with.
pub async fn log_in(
    input: &mut Input,
    output: &mut Output,
    name: &str,
    peer: Peer,
    access: &Access,
    server: &Server,
) -> Result<Directory> {
    let hash = access.tls.as_ref().filter(|_| peer.encrypted).and_then(|tls| tls.certificate_hash.as_deref());
    let proving = login::log_in(server, name, peer.address.ip(), |verifier| exchange(input, output, verifier, hash));
    let (directory, signature) = proving.await?;
    if let Some(signature) = signature {
        request(output, 12, signature.as_bytes());
    }
    Ok(directory)
}

fn request(output: &mut Output, code: u32, data: &[u8]) {
    output.put_message(b'R', &[&code.to_be_bytes(), data]);
}

/// The server's last message, if the client knows the password.
async fn exchange(
    input: &mut Input,
    output: &mut Output,
    verifier: Verifier,
    certificate_hash: Option<&[u8]>,
) -> Result<Option<String>> {
    let offered = certificate_hash.map(|_| BOUND_MECHANISM).into_iter().chain([MECHANISM, b"", b""]);
    request(output, 10, &offered.collect::<Vec<_>>().join(&0));
    output.flush().await?;
    let first = input.password_message().await?;
    let (mechanism, first) = super::layout::initial_response(&first)?;
    let channel = match (mechanism, certificate_hash) {
        (BOUND_MECHANISM, Some(hash)) => Channel::Bound(hash),
        (MECHANISM, Some(_)) => Channel::Declined,
        (MECHANISM, None) => Channel::Unbindable,
        _ => bail!(PROTOCOL_VIOLATION, "client selected an invalid SASL authentication mechanism"),
    };
    let exchange = Exchange::start(&verifier, first, channel)?;
    request(output, 11, exchange.challenge.as_bytes());
    output.flush().await?;
    exchange.finish(&input.password_message().await?)
}
