//! The command line.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Builder;
use veer_catalog::{Directory, Login};
use veer_exec::{Engine, EngineOptions, RemoteEngine};
use veer_expr::{Error, Result, bail, error};

use crate::accounts::Accounts;
use crate::activity::Sessions;
use crate::config::{self, Config, Options, Sources};
use crate::server::Signals;
use crate::session::Session;
use crate::{demo, http, log, print, server, trim};

const SPARE_BLOCKING_THREADS: usize = 1024;

/// A SQL server for lakes of Parquet, Delta and Iceberg that speaks PostgreSQL's protocol.
#[derive(Parser)]
#[command(name = "veer", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Subcommand)]
enum Command {
    /// Serve a folder of Parquet files
    Serve,
    /// Generate a small TPC-H lake in a temporary folder, and serve it
    Demo {
        /// The TPC-H scale factor: 1 is six million line items
        #[arg(long, value_name = "FACTOR", default_value_t = 0.1)]
        scale: f64,
    },
    /// Run SQL without a client, and print the result
    Query {
        #[arg(allow_hyphen_values = true)]
        sql: String,
    },
    /// Read a password, and print its verifier for the configuration file
    HashPassword,
    /// Exit with 0 if the server at the address of --http is alive
    Health,
}

pub fn run() -> ExitCode {
    let outcome = std::panic::catch_unwind(|| execute(&Arguments::command().args(config::flags()).get_matches()));
    log::finish();
    let Err(error) = outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("veer: {error}");
    error.detail.iter().chain(&error.hint).for_each(|line| eprintln!("{line}"));
    ExitCode::FAILURE
}

fn execute(matches: &ArgMatches) -> Result<()> {
    let Arguments { command, sources } = Arguments::from_arg_matches(matches).map_err(Error::internal)?;
    if matches!(command, Command::Demo { .. }) && matches.value_source("data") == Some(ValueSource::CommandLine) {
        bail!(INVALID_PARAMETER_VALUE, "demo makes its own data: use serve with --data");
    }
    if matches!(command, Command::HashPassword) {
        return config::hash_password().map(|verifier| println!("{verifier}"));
    }
    let config = Config::load(matches, sources)?;
    log::start(&config.options.log, config.options.log_format)?;
    veer_expr::heap::set_memory_limit(config.memory_limit);
    // Each connection, open data file and spilled cursor takes a handle, and the usual soft limit is 1,024.
    let most_files = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: most_files, maximum: most_files });
    for variable in &config.unknown_variables {
        tracing::warn!("ignoring the unknown variable {variable}");
    }

    // These threads only move bytes between sockets and the engine's workers, so one serves for four of those.
    let runtime = Builder::new_multi_thread()
        .worker_threads(config.threads.min(4).max(config.threads / 4))
        // Each session may block one while it plans, and looking up a host's name needs one too.
        .max_blocking_threads(config.access.max_connections as usize + SPARE_BLOCKING_THREADS)
        .thread_stack_size(8 << 20)
        .on_thread_stop(veer_expr::heap::leave_thread)
        .enable_all()
        .build();
    let runtime = runtime.map_err(Error::internal)?;
    let outcome = runtime.block_on(async {
        let remote = config.options.spark().map(|url| spark(url, &config.options)).transpose()?;
        let outcome = dispatch(command, config, remote.clone()).await;
        if let Some(remote) = remote {
            remote.close().await;
        }
        outcome
    });
    // A listing may still be under way, and would panic if its timers stopped before the process does.
    std::mem::forget(runtime);
    outcome
}

#[cfg(feature = "spark")]
fn spark(url: &str, options: &Options) -> Result<Arc<dyn RemoteEngine>> {
    Ok(Arc::new(veer_spark::Cluster::new(url, options.spark_paths.as_deref().unwrap_or_default())?))
}

#[cfg(not(feature = "spark"))]
fn spark(_url: &str, options: &Options) -> Result<Arc<dyn RemoteEngine>> {
    let given = if options.spark_paths.is_some() { "spark and spark_paths need" } else { "spark needs" };
    bail!(FEATURE_NOT_SUPPORTED, "{given} a build of Veer with the feature \"spark\"")
}

async fn dispatch(command: Command, config: Config, remote: Option<Arc<dyn RemoteEngine>>) -> Result<()> {
    let Config { ref options, threads, memory_limit, .. } = config;
    let data =
        || options.data.as_deref().ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "no data folder: give --data DIR"));
    let mut io = None;
    let open = async |folder: &Path| -> Result<Engine> {
        let lakes = config::open_lakes(options, folder, memory_limit).await?;
        io = Some(lakes.io.clone());
        let engine =
            Engine::new(lakes, EngineOptions { threads, memory_limit, spill_dir: config.spill_dir.clone(), remote });
        trim::start(memory_limit, engine.threads());
        if engine.threads() < threads {
            tracing::info!(
                "using {} of {threads} threads, since the memory limit has room for no more",
                engine.threads()
            );
        }
        Ok(engine)
    };
    match command {
        Command::Serve => {
            let engine = open(data()?).await?;
            let listener = server::bind(&options.listen, &config.access, Some(&engine)).await?;
            let stop = Signals::listen()?;
            let http = http::bind(options.http()).await?;
            server::announce(&engine, &listener).await?;
            server::serve(listener, http, engine, config, stop).await;
        }
        Command::Demo { scale } => {
            let listener = server::bind(&options.listen, &config.access, None).await?;
            let folder = tempfile::Builder::new().prefix("veer-demo-").tempdir();
            let folder = folder.map_err(|cause| error!(IO_ERROR, "could not create a temporary folder: {cause}"))?;
            let mut stop = Signals::listen()?;
            let http = http::bind(options.http()).await?;
            tokio::select! {
                generated = demo::generate(folder.path(), scale) => generated?,
                _ = stop.next(None) => return Ok(()),
            }
            let engine = open(folder.path()).await?;
            let psql = server::announce(&engine, &listener).await?;
            println!("\nIn another terminal, connect:\n\n    {psql}\n\nand try:\n\n{}\n", demo::EXAMPLE_QUERY);
            server::serve(listener, http, engine, config, stop).await;
        }
        Command::Health => {
            let address = options.http().ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "health needs --http"))?;
            http::check_health(address).await?;
        }
        Command::HashPassword => unreachable!("it needs no configuration, and has been handled"),
        Command::Query { sql } => {
            let engine = open(data()?).await?;
            let sessions = Sessions::new(Accounts::new(config.access, config.read_access, true), &config.settings);
            let admin =
                Directory { users: Default::default(), stored: Arc::default(), login: Login::anonymous("veer") };
            let session = Session::new(engine, config.settings, sessions.register(&admin, "veer", None, 0)?);
            print::run(session, &sql).await?;
        }
    }
    if let Some(io) = io {
        io.close_disk_cache().await;
    }
    Ok(())
}
