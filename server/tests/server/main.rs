//! What SQL in data files cannot test: the protocol, the command line, and files that change.

mod adaptive;
mod commands;
mod definitions;
mod driver;
mod files;
mod operations;
mod paths;
mod protocol;
mod spilling;
#[path = "../support/mod.rs"]
mod support;
