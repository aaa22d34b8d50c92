//! Who a client is. The wire and the console differ only in how the password is proved.

use std::net::IpAddr;
use std::sync::Arc;

use veer_catalog::Directory;
use veer_catalog::settings::Settings;
use veer_expr::{Error, Result, bail, error};
use veer_storage::definitions::Definitions;

use crate::accounts::Challenge;
use crate::blocking::blocking;
use crate::scram::Verifier;
use crate::state::Server;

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

/// `prove` gives something if the client knows the password, which is then given back. It isn't called if none is needed.
pub async fn log_in<T, Proof: Future<Output = Result<Option<T>>>>(
    server: &Server,
    name: &str,
    address: IpAddr,
    prove: impl FnOnce(Verifier) -> Proof,
) -> Result<(Directory, Option<T>)> {
    let stored = stored_roles(server, name).await?;
    let (proof, login) = match server.accounts.challenge(name, &stored) {
        Challenge::None(login) => (None, login),
        // An unknown user goes through the same exchange as a known one, and fails as a wrong password does.
        Challenge::Password(login, verifier) => {
            let accepted = prove(verifier).await?.zip(login);
            let delay = server.accounts.count_attempt(address, name);
            if accepted.is_some() {
                server.accounts.forgive(address, name);
            }
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            let (proof, login) = accepted
                .ok_or_else(|| error!(INVALID_PASSWORD, "password authentication failed for user \"{name}\""))?;
            (Some(proof), login)
        }
    };
    let directory = Directory { users: server.accounts.access().users.clone(), stored, login };
    if directory.role(name).is_some_and(|role| !role.can_log_in) {
        bail!(INVALID_AUTHORIZATION_SPECIFICATION, "role \"{name}\" is not permitted to log in");
    }
    Ok((directory, proof))
}

/// The server's, with those of the user's role.
pub fn default_settings(server: &Server, directory: &Directory) -> Result<Settings> {
    let mut settings = server.sessions.settings.clone();
    for (name, value) in directory.settings() {
        settings.configure(name, value)?;
    }
    Ok(settings)
}
