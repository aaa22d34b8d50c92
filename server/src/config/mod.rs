//! The configuration, read and checked.

mod access;
mod cgroup;
mod lakes;
mod layers;
mod options;
mod tls;

use std::collections::HashMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};

pub use access::{Access, hash_password};
use bytesize::ByteSize;
use clap::ArgMatches;
pub use lakes::open_lakes;
use layers::Merged;
pub use layers::{Sources, flags};
pub use options::{LogFormat, Options};
use veer_catalog::settings::{Setting, Settings};
use veer_expr::{Result, bail};

const MOST_THREADS: usize = 1024;
const LEAST_MEMORY: ByteSize = ByteSize::mib(1);

/// Reads the file again.
pub type ReadAccess = Box<dyn Fn() -> Result<Access> + Send + Sync>;

/// The options, and what follows from them and from the machine.
pub struct Config {
    pub options: Options,
    pub threads: usize,
    pub memory_limit: usize,
    pub spill_dir: PathBuf,
    pub settings: Settings,
    pub access: Access,
    pub read_access: ReadAccess,
    /// Not an error, because Kubernetes sets variables that are named after a service.
    pub unknown_variables: Vec<String>,
}

impl Config {
    pub fn load(matches: &ArgMatches, sources: Sources) -> Result<Config> {
        let Merged { options, mut settings, unknown_variables } = merged(matches, sources.clone())?;
        let matches = matches.clone();
        let read_access = Box::new(move || Access::new(&merged(&matches, sources.clone())?.options));
        lakes::check_mounts(&options)?;

        let access = Access::new(&options)?;
        settings.put(Setting::MaxConnections, &access.max_connections.to_string());
        if let Some(name) = &options.collation {
            let Some(collation) = veer_expr::Collation::named(name) else {
                bail!(INVALID_PARAMETER_VALUE, "collation \"{name}\" is not one of pg_collation, such as en-US-x-icu");
            };
            settings.put(Setting::Collation, collation.name);
        }
        settings.put(Setting::Ssl, if access.tls.is_some() { "on" } else { "off" });

        let cpus = || std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
        let threads = options.threads.unwrap_or_else(cpus);
        if !(1..=MOST_THREADS).contains(&threads) {
            bail!(INVALID_PARAMETER_VALUE, "threads must be between 1 and {MOST_THREADS}, not {threads}");
        }
        let memory_limit = options.memory_limit.map_or_else(default_memory, Ok)?;
        if memory_limit < LEAST_MEMORY {
            bail!(INVALID_PARAMETER_VALUE, "memory_limit must be at least {LEAST_MEMORY}, not {memory_limit}");
        }
        if let Some(folder) = &options.spill_dir
            && let Err(cause) = tempfile::tempfile_in(folder)
        {
            bail!(IO_ERROR, "cannot write to the spill folder \"{}\": {cause}", folder.display());
        }
        let spill_dir = options.spill_dir.clone().unwrap_or_else(std::env::temp_dir);
        let memory_limit = memory_limit.as_u64() as usize;
        Ok(Config { options, threads, memory_limit, spill_dir, settings, access, read_access, unknown_variables })
    }
}

fn merged(matches: &ArgMatches, sources: Sources) -> Result<Merged> {
    let mut variables = variables();
    let user = access::user_from(&mut variables)?;
    let mut merged = layers::merge(matches, sources, variables)?;
    merged.options.users.extend(user);
    Ok(merged)
}

fn variables() -> HashMap<String, String> {
    std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
        .filter(|(name, _)| name.starts_with("VEER_"))
        .collect()
}

fn default_memory() -> Result<ByteSize> {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    if system.total_memory() == 0 {
        bail!(IO_ERROR, "could not read the machine's memory from /proc: give --memory-limit");
    }
    let limit = cgroup::memory_limit(Path::new("/")).unwrap_or(u64::MAX);
    Ok(ByteSize(limit.min(system.total_memory()) / 10 * 7))
}
