//! One version of a Delta table, from which the next ones are reached by reading only their commits.

use std::sync::Arc;

use foldhash::HashMap;
use object_store::ObjectMeta;
use veer_expr::{AsOf, Error, Result, error};

use super::actions::{Add, Metadata};
use super::deletes::Vector;
use super::history::History;
use super::log_files::{FOLDER, LogFiles, Route, commit_name};
use super::replay::State;
use super::{schema, statistics};
use crate::data_file::LazyFiles;
use crate::error::{corrupt, in_context};
use crate::file::NamedFile;
use crate::snapshot::{Deletes, FileEntry, LoggedFile, Segment, Snapshot};
use crate::table_format::format::TablePlace;
use crate::table_format::stored::{Commit, EarlierVersions, Log, StoredTable, no_such_version};

/// With more new commits than this, a checkpoint is likely to be quicker.
const MOST_COMMITS_FOLLOWED: i64 = 500;

struct DeltaTable {
    place: TablePlace,
    version: i64,
    /// If it has changed, the table was dropped and made again.
    witness: Option<ObjectMeta>,
    state: State,
    metadata: Arc<Metadata>,
    files: Arc<LazyFiles>,
    partition_columns: Vec<usize>,
    snapshot: Arc<Snapshot>,
    earlier: Arc<EarlierVersions>,
}

pub fn open(place: &TablePlace) -> Result<StoredTable> {
    let loaded = place.reach.home.io.runtime.block_on(load_latest(place, None))?;
    let none = || error!(UNDEFINED_FILE, "\"{}\" is no Delta table: it has no commit in {FOLDER}", place.reach.folder);
    Ok(loaded.ok_or_else(none)?.stored())
}

/// `known` is an earlier version of the same table.
async fn load_latest(place: &TablePlace, known: Option<&DeltaTable>) -> Result<Option<Arc<DeltaTable>>> {
    let (log, hinted) = LogFiles::list_recent(&place.reach).await?;
    let Some(latest) = log.latest().max(hinted) else { return Ok(None) };
    let route = log.route(latest).map_err(|missing| gap(place, missing))?;
    DeltaTable::load(place, &log, latest, State::default(), route, known).await.map(Some)
}

fn gap(place: &TablePlace, missing: i64) -> Error {
    // A listing may miss a commit that is made while it runs.
    place.reach.home.outdate();
    let path = place.reach.path_of(&format!("{FOLDER}/{}", commit_name(missing)));
    corrupt(format!("could not read file \"{path}\": the log has a gap, since version {missing} is missing"))
}

impl DeltaTable {
    /// Follows `route` from `start`. What is unchanged from `known` stays open.
    async fn load(
        place: &TablePlace,
        log: &LogFiles,
        version: i64,
        start: State,
        route: Route,
        known: Option<&DeltaTable>,
    ) -> Result<Arc<DeltaTable>> {
        let state = start.follow(&place.reach, route).await?;
        let table = DeltaTable::new(place, version, log.witness(version).cloned(), state, known);
        let context = || format!("could not read the Delta table \"{}\"", place.name);
        let table = table.map_err(|cause| in_context(&context(), &cause))?;
        if let Some(checksum) = log.checksums.get(&version) {
            table.state.check_against(&place.reach, checksum).await.map_err(|cause| in_context(&context(), &cause))?;
        }
        Ok(Arc::new(table))
    }

    fn new(
        place: &TablePlace,
        version: i64,
        witness: Option<ObjectMeta>,
        state: State,
        known: Option<&DeltaTable>,
    ) -> Result<DeltaTable> {
        state.protocol.as_ref().ok_or_else(|| corrupt("its log has no protocol"))?.check_supported()?;
        let metadata = state.metadata.clone().ok_or_else(|| corrupt("its log has no metadata"))?;
        let (fields, partition_columns) = schema::columns(&metadata)?;
        let files = LazyFiles::reusing(known.map(|known| &known.files), fields);

        let alike = known.filter(|it| Arc::ptr_eq(&it.files, &files) && it.partition_columns == partition_columns);
        let unchanged = alike.iter().flat_map(|known| known.state.files.values().zip(known.snapshot.loaded_entries()));
        let unchanged: HashMap<_, _> = unchanged.map(|(add, entry)| (Arc::as_ptr(add), entry)).collect();
        let entries = state.files.iter().map(|(address, add)| match unchanged.get(&Arc::as_ptr(add)) {
            Some(&entry) => Ok(entry.clone()),
            None => entry(place, &metadata, &files, &partition_columns, address, add),
        });
        let segments = vec![Segment::of(entries.collect::<Result<_>>()?)];
        let snapshot =
            Snapshot::of_log(&place.name, &place.reach.home, &files.declared, partition_columns.clone(), segments);
        Ok(DeltaTable {
            place: place.clone(),
            version,
            witness,
            state,
            metadata,
            files,
            partition_columns,
            snapshot: snapshot.into(),
            earlier: known.map(|known| known.earlier.clone()).unwrap_or_default(),
        })
    }

    fn stored(self: Arc<Self>) -> StoredTable {
        let (snapshot, location) = (self.snapshot.clone(), self.place.reach.location().into());
        StoredTable { snapshot, format: "delta", location, version: Some(self.version), log: Some(self) }
    }

    async fn latest(self: &Arc<Self>) -> Result<Option<Arc<DeltaTable>>> {
        let log = LogFiles::list(&self.place.reach, self.version).await?;
        if self.witness.is_none() || log.witness(self.version) != self.witness.as_ref() {
            return load_latest(&self.place, None).await;
        }
        let latest = log.latest().unwrap_or(self.version);
        if latest == self.version {
            return Ok(Some(self.clone()));
        }
        match log.commits_between(self.version + 1, latest) {
            Ok(commits) if latest - self.version <= MOST_COMMITS_FOLLOWED => {
                let route = Route { commits, ..Route::default() };
                DeltaTable::load(&self.place, &log, latest, self.state.clone(), route, Some(self)).await.map(Some)
            }
            _ => load_latest(&self.place, Some(self)).await,
        }
    }

    /// The version that `as_of` stands for, and the way to it.
    async fn find(&self, log: &LogFiles, as_of: &AsOf) -> Result<(i64, Route)> {
        let refused = |why: &str| no_such_version(&self.place.name, as_of, why);
        let version = match as_of {
            AsOf::Number(number) => *number,
            AsOf::Name(name) => name.parse().map_err(|_| refused("a Delta table has no branches or tags"))?,
            AsOf::Time(time) => {
                let found = History::new(&self.place.reach, log, &self.metadata).version_at(*time).await?;
                found.ok_or_else(|| refused("its log begins later"))?
            }
        };
        let latest = log.latest().unwrap_or(self.version);
        if !(0..=latest).contains(&version) {
            return Err(refused(&format!("its latest is {latest}")));
        }
        match (log.route(version), log.earliest()) {
            (Ok(route), _) => Ok((version, route)),
            (Err(_), Some(earliest)) if version < earliest => {
                Err(refused(&format!("it has expired, and the earliest is {earliest}")))
            }
            (Err(missing), _) => Err(gap(&self.place, missing)),
        }
    }
}

fn entry(
    place: &TablePlace,
    metadata: &Metadata,
    files: &Arc<LazyFiles>,
    partition_columns: &[usize],
    address: &str,
    add: &Add,
) -> Result<FileEntry> {
    let stamp = metadata.id.as_ref().zip(add.modification_time).map(|(id, time)| format!("{id} {time} {}", add.size));
    let named = NamedFile::new(&place.reach, address, stamp.map(Into::into))?;
    let vector = add.deletion_vector.as_ref().map(|vector| Vector::new(&place.reach, vector, &named)).transpose()?;
    let summary = statistics::summary(add, &files.declared, partition_columns)?;
    let deletes = vector.map(|vector| Box::new(vector) as Box<dyn Deletes>);
    Ok(LoggedFile::entry(files.get(named, add.size), summary.into(), deletes))
}

impl Log for DeltaTable {
    fn refreshed(self: Arc<Self>) -> Result<Option<StoredTable>> {
        Ok(self.place.reach.home.io.runtime.block_on(self.latest())?.map(DeltaTable::stored))
    }

    fn as_of(self: Arc<Self>, as_of: &AsOf) -> Result<StoredTable> {
        let runtime = &self.place.reach.home.io.runtime;
        if *as_of == AsOf::Number(self.version) {
            return Ok(self.stored());
        }
        let log = runtime.block_on(LogFiles::list(&self.place.reach, 0))?;
        let (version, route) = runtime.block_on(self.find(&log, as_of))?;
        if version == self.version {
            return Ok(self.stored());
        }
        self.earlier.get(version, || {
            let loading = DeltaTable::load(&self.place, &log, version, State::default(), route, Some(&self));
            Ok(runtime.block_on(loading)?.stored())
        })
    }

    fn history(&self) -> Result<Vec<Commit>> {
        let reach = &self.place.reach;
        reach.home.io.runtime.block_on(async {
            History::new(reach, &LogFiles::list(reach, 0).await?, &self.metadata).commits(self.version).await
        })
    }
}
