//! The `veer` program: its commands, the PostgreSQL protocol, sessions and settings.
//!
//! The library is internal to Veer: its API may change in any release.

mod accounts;
mod activity;
mod blocking;
mod cli;
mod config;
mod console;
mod copy;
mod demo;
mod diagrams;
mod http;
mod log;
mod login;
mod metrics;
mod protocol;
mod queries;
mod scram;
mod secrets;
mod server;
mod session;
mod state;
mod totals;
mod trim;

pub use cli::run;
