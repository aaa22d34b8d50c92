//! Deletes the files that no version within the retention period needs.

use std::collections::BTreeMap;
use std::time::Duration;

use object_store::ObjectMeta;
use uuid::Uuid;
use veer_expr::{Result, SqlType, Value, error};

use super::commit::{VACUUM, info, lines, read_commits, write_version};
use super::draft::TableDraft;
use crate::file::below;
use crate::table_format::delta::actions::{Actions, now_millis};
use crate::table_format::delta::checkpoint;
use crate::table_format::delta::log_files::{FOLDER, LogFiles};
use crate::table_format::delta::replay::address;
use crate::table_format::delta::table::DeltaTable;
use crate::table_format::is_hidden;
use crate::table_format::values::parse;

const DAY: Duration = Duration::from_secs(24 * 3600);
pub const RETENTION: Duration = DAY.saturating_mul(7);

/// One that cannot be parsed keeps everything.
pub fn own_retention(table: &DeltaTable) -> Duration {
    let Some(text) = table.metadata.property("delta.deletedFileRetentionDuration") else { return RETENTION };
    match parse(text.to_lowercase().trim_start_matches("interval"), &SqlType::Interval) {
        Ok(Value::Interval(it)) if it.months == 0 && it.days >= 0 && it.micros >= 0 => {
            DAY.saturating_mul(it.days as u32).saturating_add(Duration::from_micros(it.micros as u64))
        }
        _ => Duration::MAX,
    }
}

fn cutoff(retention: Duration) -> i64 {
    now_millis().saturating_sub(retention.as_millis().try_into().unwrap_or(i64::MAX))
}

/// The files that were removed within the period, by their addresses, each with its URI and its time. The last checkpoint has
/// those of the table's own period, and only the commits have any before.
pub async fn tombstones(
    table: &DeltaTable,
    retention: Duration,
    reads_all: bool,
) -> Result<BTreeMap<String, (String, i64)>> {
    let (reach, cutoff) = (&table.place.reach, cutoff(retention));
    let log = LogFiles::list(reach, 0).await?;
    let segment =
        log.segment(table.version).map_err(|it| error!(SERIALIZATION_FAILURE, "the commit {it} is missing"))?;
    let earlier = log.commits.range(..=table.version).map(|(_, file)| file);
    let earlier = earlier.filter(|file| reads_all && file.last_modified.timestamp_millis() >= cutoff).cloned();
    let commits = BTreeMap::from_iter(earlier.chain(segment.commits).map(|file| (file.location.clone(), file)));
    let commits = Vec::from_iter(commits.into_values());

    let mut removes =
        Vec::from_iter(checkpoint::tombstones(reach, &segment.checkpoint).await?.into_iter().map(|it| (it, 0)));
    for files in commits.chunks(reach.home.concurrent_reads()) {
        for (file, bytes) in files.iter().zip(read_commits(&reach.home, files).await?) {
            removes.extend(
                Actions::parse(&bytes)?.removes.into_iter().map(|it| (it, file.last_modified.timestamp_millis())),
            );
        }
    }
    // A writer may note the time long before it commits.
    let timed = removes
        .into_iter()
        .map(|(remove, committed)| (remove.path, committed.max(remove.deletion_timestamp.unwrap_or(0))));
    let recent = timed.filter(|(_, time)| *time >= cutoff).map(|(uri, time)| (address(reach, &uri), (uri, time)));
    Ok(recent.filter(|(address, _)| !table.state.files.contains_key(&address[..])).collect())
}

impl TableDraft {
    /// Without a `retention`, it takes the table's. Gives the number of files.
    ///
    /// A transaction that is still open may have written some of them. So a commit first says what is about to happen, on which that
    /// transaction's own commit fails.
    pub fn vacuum(&self, retention: Option<Duration>) -> Result<usize> {
        let (reach, runtime) = (&self.current.place.reach, &self.current.place.reach.home.io.runtime);
        let retention = retention.unwrap_or_else(|| own_retention(&self.current));
        let (cutoff, listed) = (cutoff(retention), reach.home.files_below(&reach.folder)?);
        let names = || listed.iter().filter_map(|file| Some((name_within(&reach.folder, file)?, file)));
        let inner_tables: Vec<_> = names().filter_map(|(name, _)| name.split_once(&format!("/{FOLDER}/"))).collect();
        let is_data = |name: &str| {
            name.ends_with(".parquet")
                && !name.split('/').any(is_hidden)
                && inner_tables.iter().all(|(folder, _)| below(folder, name).is_none())
        };
        let old: Vec<_> =
            names().filter(|(name, file)| is_data(name) && file.last_modified.timestamp_millis() <= cutoff).collect();
        loop {
            let Some(table) = runtime.block_on(self.current.latest())? else { return Ok(0) };
            let needed = runtime.block_on(tombstones(&table, retention, true))?;
            let is_stray = |name: &str| !table.state.files.contains_key(name) && !needed.contains_key(name);
            let stray: Vec<_> =
                old.iter().filter(|(name, _)| is_stray(name)).map(|(_, file)| file.location.clone()).collect();
            let (count, mut info) = (stray.len(), info(VACUUM, &Uuid::new_v4().to_string()));
            info["operationParameters"]["specifiedRetentionMillis"] = retention.as_millis().to_string().into();
            if count == 0 || write_version(reach, table.version + 1, &lines([("commitInfo", info)]))? {
                return runtime.block_on(reach.home.delete(stray)).map(|()| count);
            }
        }
    }
}

fn name_within<'a>(folder: &str, file: &'a ObjectMeta) -> Option<&'a str> {
    if folder.is_empty() { Some(file.location.as_ref()) } else { below(folder, file.location.as_ref()) }
}
