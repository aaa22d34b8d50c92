//! The `veer` program: its commands, the PostgreSQL protocol, sessions and settings.
//!
//! The library is internal to Veer: its API may change in any release.

mod cli;
mod config;
mod demo;
mod print;
mod protocol;
mod server;
mod session;
mod settings;
mod views;

pub use cli::run;
