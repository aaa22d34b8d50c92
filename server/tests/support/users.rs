//! A server that has users.

use std::io::Write;
use std::process::Command;

use super::{Client, Server};

pub const PASSWORD: &str = "open sesame";
/// Of that password.
const VERIFIER: &str = "SCRAM-SHA-256$4096:zHSsIfT281J6MfkIPNcloQ==\
    $D4jahlvhjxwfhyZt6P5nEtl4yytmhdWN+CSuu4XJipA=:09wN//5AVTDPQbo9jdtJ/lExgRwX8rrypwU3gs0d66k=";

impl Server {
    /// Each user is a name and the further keys of its entry, in TOML.
    pub fn with_users(command: &mut Command, users: &[(&str, &str)]) -> Server {
        let mut config = tempfile::Builder::new().suffix(".toml").tempfile().unwrap();
        for (name, keys) in users {
            writeln!(config, "[[users]]\nname = '{name}'\npassword = '{VERIFIER}'\n{keys}").unwrap();
        }
        Server::start(command.arg("--config").arg(config.path()))
    }

    pub fn log_in(&self, user: &str) -> Client {
        Client::log_in(self.address, user, PASSWORD)
    }
}

/// With the admin `ana`, and a catalog that no other test sees.
pub struct Team {
    pub server: Server,
    pub admin: Client,
    pub catalog: tempfile::TempDir,
}

impl Team {
    /// `command` serves a lake. The `readers` are made in SQL, with no rights.
    pub fn new(command: &mut Command, readers: &[&str]) -> Team {
        let catalog = tempfile::tempdir().unwrap();
        let users = [("ana", "role = 'admin'"), ("listed", "tables = ['dept']"), ("unlisted", "")];
        let server = Server::with_users(command.arg("--catalog").arg(catalog.path()), &users);
        let mut team = Team { admin: server.log_in("ana"), server, catalog };
        for reader in readers {
            team.define(&format!("CREATE USER {reader} PASSWORD '{VERIFIER}'"));
        }
        team
    }

    #[track_caller]
    pub fn define(&mut self, sql: &str) {
        assert_eq!(self.admin.answer(sql), "", "{sql}");
    }
}
