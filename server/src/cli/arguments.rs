//! The commands and their flags.

use std::path::PathBuf;

use clap::{Arg, CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use super::output::Output;
use crate::config::{self, Sources};

#[rustfmt::skip]
const FOR_QUERY: &[&str] = &[
    "data", "threads", "memory_limit", "spill_dir", "writable", "catalog", "newest_metadata", "cache_dir", "cache_size", "log", "log_format",
    "spark", "spark_paths", "set", "config", "collation",
];
const NOT_FOR_DEMO: &[&str] = &["data", "refresh_interval", "newest_metadata", "cache_dir", "cache_size"];

/// A SQL server for lakes of Parquet, Delta, Iceberg, CSV and JSON that speaks PostgreSQL's protocol.
#[derive(Parser)]
#[command(name = "veer", version, after_help = "veer help COMMAND lists a command's flags.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve a lake: a folder, a file or a bucket
    Serve,
    /// Generate a small TPC-H lake in a temporary folder, and serve it with the console
    Demo {
        /// The TPC-H scale factor: 1 is six million line items
        #[arg(long, value_name = "FACTOR", default_value_t = 0.1)]
        scale: f64,
    },
    /// Run SQL without a client, and print the result
    Query {
        /// The statements [default: those of standard input]
        #[arg(allow_hyphen_values = true)]
        sql: Option<String>,
        /// Read the statements from a file
        #[arg(short, long, value_name = "FILE", conflicts_with = "sql")]
        file: Option<PathBuf>,
        #[command(flatten)]
        output: Output,
    },
    /// Read a password, and print its verifier for the configuration file
    HashPassword,
    /// Exit with 0 if the server at the address of --http is alive
    Health,
    /// Print a script that completes commands and flags in a shell
    Completions { shell: Shell },
}

fn concerns(command: &str, flag: &Arg) -> bool {
    let name = flag.get_id().as_str();
    match command {
        "serve" => true,
        "demo" => !NOT_FOR_DEMO.contains(&name),
        "query" => FOR_QUERY.contains(&name),
        "health" => ["http", "config"].contains(&name),
        _ => false,
    }
}

fn all_flags() -> Vec<Arg> {
    [config::flags(), Sources::flags()].concat()
}

/// Each command with its own flags.
pub fn documented() -> clap::Command {
    Arguments::command().mut_subcommands(|command| {
        let own: Vec<_> = all_flags().into_iter().filter(|flag| concerns(command.get_name(), flag)).collect();
        command.args(own)
    })
}

/// Any flag may stand before or after any command, so that one set of them serves all.
pub fn accepted() -> clap::Command {
    documented().args(all_flags().into_iter().map(|flag| flag.hide(true)))
}
