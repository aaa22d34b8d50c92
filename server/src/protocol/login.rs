//! Encryption and the exchange of passwords, before a session starts.

use std::sync::Arc;

use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use veer_catalog::Directory;
use veer_expr::{Error, Result, bail, error};
use veer_storage::definitions::Definitions;

use super::wire::{Input, Output, lost};
use crate::accounts::Challenge;
use crate::activity::Peer;
use crate::blocking::blocking;
use crate::config::Access;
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

/// The catalog that a login goes by. One that is down keeps out only its own roles.
async fn stored_roles(server: &Server, name: &str) -> Result<Arc<Definitions>> {
    let log = server.engine.lakes().definitions.clone();
    let known = log.latest();
    let may_do_without =
        server.accounts.is_configured(name) || server.accounts.is_open(&known) && known.role(name).is_none();
    if may_do_without && log.is_remote() {
        return Ok(known);
    }
    log.refresh();
    match blocking(move || log.current()).await {
        Err(_) if may_do_without => Ok(known),
        Err(cause) => {
            tracing::error!("could not read the roles for a login: {}", cause.message.escape_debug());
            Err(Error::new(cause.state, "could not read the catalog of roles"))
        }
        current => current,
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
    let stored = stored_roles(server, name).await?;
    let login = match server.accounts.challenge(name, &stored) {
        Challenge::None(login) => login,
        // An unknown user goes through the same exchange as a known one, and fails as a wrong password does.
        Challenge::Password(login, verifier) => {
            let hash = access.tls.as_ref().filter(|_| peer.encrypted).and_then(|tls| tls.certificate_hash.as_deref());
            let accepted = exchange(input, output, &verifier, hash).await?.zip(login);
            let delay = server.accounts.count_attempt(peer.address.ip(), name);
            if accepted.is_some() {
                server.accounts.forgive(peer.address.ip(), name);
            }
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            let (signature, login) = accepted
                .ok_or_else(|| error!(INVALID_PASSWORD, "password authentication failed for user \"{name}\""))?;
            request(output, 12, signature.as_bytes());
            login
        }
    };
    let directory = Directory { users: server.accounts.access().users.clone(), stored, login };
    if directory.role(name).is_some_and(|role| !role.can_log_in) {
        bail!(INVALID_AUTHORIZATION_SPECIFICATION, "role \"{name}\" is not permitted to log in");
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
    verifier: &Verifier,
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
    let exchange = Exchange::start(verifier, first, channel)?;
    request(output, 11, exchange.challenge.as_bytes());
    output.flush().await?;
    exchange.finish(&input.password_message().await?)
}
