//! The command line.

mod arguments;
mod formats;
mod output;
mod query;
mod report;
mod table;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::parser::ValueSource;
use clap::{ArgMatches, FromArgMatches};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Builder;
use veer_catalog::{Directory, Login};
use veer_exec::{Engine, EngineOptions, RemoteEngine};
use veer_expr::{Error, Result, bail, error};

use self::arguments::{Arguments, Command};
use crate::accounts::Accounts;
use crate::activity::Sessions;
use crate::config::{self, Config, Options, Sources};
use crate::server::{Listeners, Signals};
use crate::session::Session;
use crate::{demo, http, log, server, trim};

const SPARE_BLOCKING_THREADS: usize = 1024;
/// Where `veer demo` has its console unless it is told otherwise: on any free port.
const DEMO_CONSOLE: &str = "127.0.0.1:0";

pub fn run() -> ExitCode {
    let outcome = std::panic::catch_unwind(|| execute(&arguments::accepted().get_matches()));
    log::finish();
    let Err(error) = outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("veer: {error}");
    error.detail.iter().chain(&error.hint).for_each(|line| eprintln!("{line}"));
    ExitCode::FAILURE
}

fn execute(matches: &ArgMatches) -> Result<()> {
    let Arguments { mut command } = Arguments::from_arg_matches(matches).map_err(Error::internal)?;
    let sources = Sources::from_arg_matches(matches).map_err(Error::internal)?;
    if matches!(command, Command::Demo { .. }) && matches.value_source("data") == Some(ValueSource::CommandLine) {
        bail!(INVALID_PARAMETER_VALUE, "demo makes its own data: use serve with --data");
    }
    match &mut command {
        Command::HashPassword => return config::hash_password().map(|verifier| println!("{verifier}")),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut arguments::documented(), "veer", &mut script);
            return query::print(&script).map(drop);
        }
        Command::Query { sql: sql @ None, file, .. } => *sql = Some(query::read(file.as_deref())?),
        _ => {}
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
    let open = async |folder: Option<&Path>| -> Result<Engine> {
        let lakes = config::open_lakes(options, folder, memory_limit, &config.spill_dir).await?;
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
            let engine = open(Some(data()?)).await?;
            let listeners = Listeners::bind(&config, options.console(), Some(&engine)).await?;
            let stop = Signals::listen()?;
            server::announce(&engine, &listeners, &config.access).await?;
            server::serve(listeners, engine, config, stop).await;
        }
        Command::Demo { scale } => {
            let console = if options.console.is_none() { Some(DEMO_CONSOLE) } else { options.console() };
            let listeners = Listeners::bind(&config, console, None).await?;
            let folder = tempfile::Builder::new().prefix("veer-demo-").tempdir();
            let folder = folder.map_err(|cause| error!(IO_ERROR, "could not create a temporary folder: {cause}"))?;
            let mut stop = Signals::listen()?;
            tokio::select! {
                generated = demo::generate(folder.path(), scale) => generated?,
                _ = stop.next(None) => return Ok(()),
            }
            let engine = open(Some(folder.path())).await?;
            let psql = server::announce(&engine, &listeners, &config.access).await?;
            if let Some(link) = listeners.console_link(&config.access) {
                println!("\nIn a browser, open the console:\n\n    {link}");
            }
            println!("\nIn another terminal, connect:\n\n    {psql}\n\nand try:\n\n{}\n", demo::EXAMPLE_QUERY);
            server::serve(listeners, engine, config, stop).await;
        }
        Command::Health => {
            let address = options.http().ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "health needs --http"))?;
            http::check_health(address).await?;
        }
        Command::HashPassword | Command::Completions { .. } => {
            unreachable!("they need no configuration, and have been handled")
        }
        Command::Query { sql, output, .. } => {
            let engine = open(options.data.as_deref()).await?;
            let sessions = Sessions::new(Accounts::new(config.access, config.read_access, true), &config.settings);
            let admin =
                Directory { users: Default::default(), stored: Arc::default(), login: Login::anonymous("veer") };
            let session = Session::new(engine, config.settings, sessions.register(&admin, "veer", None, 0)?);
            query::run(session, &sql.unwrap_or_default(), output).await?;
        }
    }
    if let Some(io) = io {
        io.close_disk_cache().await;
    }
    Ok(())
}
