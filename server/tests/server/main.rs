//! What SQL in data files cannot test: the protocol, the command line, and files that change.

mod adaptive;
mod commands;
mod copy;
mod definitions;
mod driver;
mod files;
#[cfg(target_os = "linux")]
mod interrupts;
mod limits;
#[cfg(target_os = "linux")]
mod load;
mod malformed;
#[cfg(target_os = "linux")]
mod memory;
mod operations;
mod paths;
mod protocol;
mod rights;
mod sharing;
mod spilling;
#[path = "../support/mod.rs"]
mod support;
