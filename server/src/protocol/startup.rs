//! The start of a connection.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use bytes::{Buf, Bytes};
use pgwire::messages::startup::{Authentication, BackendKeyData, NegotiateProtocolVersion, SecretKey, Startup};
use pgwire::messages::{DecodeContext, Message};
use veer_catalog::Directory;
use veer_catalog::settings::{Setting, Settings};
use veer_expr::{Error, Result, bail, error};

use super::login::log_in;
use super::wire::{Input, Output};
use crate::activity::Peer;
use crate::config::Access;
use crate::session::Session;
use crate::state::Server;

const CANCEL_REQUEST: (u16, u16) = (1234, 5678);
const NEWEST_MINOR_VERSION: u16 = 2;

/// Gives `None` for a connection that only brought a cancel request.
pub async fn start(
    input: &mut Input,
    output: &mut Output,
    peer: Peer,
    access: &Access,
    server: &Server,
) -> Result<Option<Session>> {
    let mut packet = input.startup_packet().await?;
    let startup = match ((&packet[4..]).get_u16(), (&packet[6..]).get_u16()) {
        CANCEL_REQUEST => {
            let named = packet[8..].split_first_chunk().and_then(|(process_id, secret)| {
                let live = server.sessions.get(i32::from_be_bytes(*process_id));
                live.filter(|live| verify_slices_are_equal(&live.secret, secret).is_ok())
            });
            named.inspect(|live| live.cancel.send_replace(()));
            return Ok(None);
        }
        (3, _) => {
            super::layout::check_parameters(&packet[8..])?;
            match Startup::decode(&mut packet, &DecodeContext::default()) {
                Ok(Some(startup)) => startup,
                _ => bail!(PROTOCOL_VIOLATION, "invalid startup packet layout"),
            }
        }
        (major, minor) => return Err(Error::unsupported(format_args!("frontend protocol {major}.{minor}"))),
    };
    if access.requires_tls && !peer.encrypted {
        return Err(error!(INVALID_AUTHORIZATION_SPECIFICATION, "this server accepts only connections with TLS")
            .with_hint("Connect with sslmode=require or stricter."));
    }

    let minor = startup.protocol_number_minor.min(NEWEST_MINOR_VERSION);
    let extensions: Vec<_> = startup.parameters.keys().filter(|name| name.starts_with("_pq_.")).cloned().collect();
    if minor < startup.protocol_number_minor || !extensions.is_empty() {
        output.put(NegotiateProtocolVersion::new(3 << 16 | i32::from(minor), extensions));
    }
    let given = |name: &str| startup.parameters.get(name).filter(|value| !value.is_empty());
    let user = given("user")
        .ok_or_else(|| error!(INVALID_AUTHORIZATION_SPECIFICATION, "no user name specified in startup packet"))?;
    let (database, secret_bytes) = (given("database").unwrap_or(user), if minor >= 2 { 32 } else { 4 });
    let directory = log_in(input, output, user, peer, access, server).await?;
    // Only after the login, so that strangers cannot fill the places.
    let registration = server.sessions.register(&directory, database, Some(peer), secret_bytes)?;
    let live = registration.live.clone();
    let session = Session::new(server.engine.clone(), settings(&startup, &directory, server)?, registration);
    output.put(Authentication::Ok);
    output.put(BackendKeyData::new(live.process_id, SecretKey::Bytes(Bytes::copy_from_slice(&live.secret))));
    Ok(Some(session))
}

fn settings(startup: &Startup, directory: &Directory, server: &Server) -> Result<Settings> {
    let mut settings = crate::login::default_settings(server, directory)?;
    let set = if directory.is_admin(&directory.login.name) { Settings::configure } else { Settings::set };
    let mut words = split_options(startup.parameters.get("options").map_or("", String::as_str)).into_iter();
    while let Some(word) = words.next() {
        let assignment = if word == "-c" {
            words.next()
        } else {
            word.strip_prefix("-c").or(word.strip_prefix("--")).map(str::to_owned)
        };
        let Some((name, value)) = assignment.as_deref().and_then(|assignment| assignment.split_once('=')) else {
            bail!(SYNTAX_ERROR, "invalid startup option \"{}\": expected -c name=value", assignment.unwrap_or(word));
        };
        set(&mut settings, &name.replace('-', "_"), value)?;
    }
    for (name, value) in &startup.parameters {
        match name.as_str() {
            "user" | "database" | "options" => {}
            "replication" if veer_expr::format::parse_bool(value) == Some(false) => {}
            "replication" => return Err(Error::unsupported("replication")),
            _ if name.starts_with("_pq_.") => {}
            _ => set(&mut settings, name, value)?,
        }
    }
    if settings.get(Setting::Role) != "none" {
        directory.check_role(&directory.login.name, settings.get(Setting::Role))?;
    }
    Ok(settings)
}

/// Splits at spaces. A backslash keeps the next character.
fn split_options(options: &str) -> Vec<String> {
    let (mut words, mut word, mut characters) = (Vec::new(), String::new(), options.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            _ if character.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}
