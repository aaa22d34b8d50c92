//! The `veer` program: its commands, the PostgreSQL protocol, sessions and settings.
//!
//! The library is internal to Veer: its API may change in any release.

#[allow(dead_code)]
mod activity;
mod catalog;
mod cli;
mod config;
mod demo;
mod print;
mod protocol;
mod server;
mod session;
mod settings;
mod users;
mod views;

pub use cli::run;
