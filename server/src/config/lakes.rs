//! Opens the lakes and the catalog that the options name.

use std::path::Path;
use std::time::Duration;

use tokio::runtime::Handle;
use veer_expr::{Result, SqlState, bail, error};
use veer_storage::{FIRST_SCHEMA, Io, Lakes, Location, Locations};

use super::options::{Mount, Options};

fn is_url(address: &str) -> bool {
    address.contains("://")
}

pub fn check_mounts(options: &Options) -> Result<()> {
    for (schema, Mount { data, store, .. }) in &options.mounts {
        if [FIRST_SCHEMA, "information_schema", "veer"].contains(&schema.as_str()) || schema.starts_with("pg_") {
            bail!(INVALID_PARAMETER_VALUE, "a lake cannot be mounted as \"{schema}\": that schema is reserved");
        } else if data.is_empty() {
            bail!(INVALID_PARAMETER_VALUE, "the mount \"{schema}\" needs data: a folder or a URL");
        } else if !store.is_empty() && !is_url(data) {
            bail!(INVALID_PARAMETER_VALUE, "the mount \"{schema}\" is a folder, so it takes no store options");
        }
    }
    Ok(())
}

/// Refuses a catalog that is damaged or too new. A store that is down may come back, so that only gets a warning.
/// Without `data`, the lake is the working folder, and a path may lead anywhere.
pub async fn open_lakes(
    options: &Options,
    data: Option<&Path>,
    memory_limit: usize,
    spill_dir: &Path,
) -> Result<Lakes> {
    let (has_no_bounds, data) = (data.is_none(), data.unwrap_or(Path::new(".")));
    let location = |address: &str| Location {
        address: address.to_owned(),
        options: options.store.clone(),
        takes_newest_metadata: options.newest_metadata,
        is_writable: options.writable,
    };
    let (first, definitions) = (location(&data.to_string_lossy()), options.catalog.as_deref().map(location));
    if !options.store.is_empty()
        && !has_no_bounds
        && !is_url(&first.address)
        && !options.catalog.as_deref().is_some_and(is_url)
    {
        let error = error!(INVALID_PARAMETER_VALUE, "data and catalog are folders, so they take no store options");
        return Err(error.with_hint("A mount takes its own, under [mounts.NAME.store]."));
    }
    let mounted = |(schema, Mount { data, store, newest_metadata, writable })| {
        (
            schema,
            Location { address: data, options: store, takes_newest_metadata: newest_metadata, is_writable: writable },
        )
    };
    let mounts = options.mounts.clone().into_iter().map(mounted).collect();

    let io = Io::new(
        Handle::current(),
        Duration::from_secs(options.refresh_interval.into()),
        memory_limit,
        spill_dir.into(),
    );
    if let Some(folder) = options.cache_dir.as_deref().filter(|folder| !folder.as_os_str().is_empty()) {
        io.open_disk_cache(folder, options.cache_size.as_u64()).await?;
    }
    let locations = Locations { first, mounts, iceberg_catalogs: options.iceberg.clone(), definitions, has_no_bounds };
    let lakes = tokio::task::block_in_place(|| Lakes::open(&locations, io))?;
    // A catalog that fails is logged.
    tokio::task::block_in_place(|| lakes.mounted_schemas());
    match tokio::task::block_in_place(|| lakes.definitions.current()) {
        Err(error) if error.state == SqlState::IO_ERROR => tracing::warn!("{}", error.message.escape_debug()),
        outcome => drop(outcome?),
    }
    Ok(lakes)
}
