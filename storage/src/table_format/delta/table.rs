//! One version of a Delta table, from which the next ones are reached by reading only their commits.

use std::sync::Arc;

use foldhash::HashMap;
use object_store::ObjectMeta;
use veer_expr::{AsOf, Error, Result, error};

use super::actions::{Add, Metadata};
use super::deletes::Vector;
use super::history::History;
use super::log_files::{FOLDER, LogFiles, LogSegment, commit_name};
use super::replay::State;
use super::{schema, statistics};
use crate::data_file::LazyFiles;
use crate::error::{corrupt, in_context};
use crate::file::NamedFile;
use crate::snapshot::{Deletes, FileEntry, LoggedFile, Segment, Snapshot};
use crate::table_format::format::TablePlace;
use crate::table_format::stored::{Commit, CommitDetail, EarlierVersions, Log, StoredTable, no_such_version};

/// With more new commits than this, a checkpoint is likely to be quicker.
const MOST_COMMITS_FOLLOWED: i64 = 500;

pub struct DeltaTable {
    pub place: TablePlace,
    pub version: i64,
    /// If it has changed, the table was dropped and made again.
    pub last_file: Option<ObjectMeta>,
    pub state: State,
    /// By the address of each file's action in `state`.
    entries: HashMap<usize, FileEntry>,
    pub metadata: Arc<Metadata>,
    files: Arc<LazyFiles>,
    partition_columns: Vec<usize>,
    pub snapshot: Arc<Snapshot>,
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
    let segment = log.segment(latest).map_err(|missing| gap(place, missing))?;
    DeltaTable::load(place, &log, latest, State::default(), segment, known).await.map(Some)
}

fn gap(place: &TablePlace, missing: i64) -> Error {
    // A listing may miss a commit that is made while it runs.
    place.reach.home.outdate();
    let path = place.reach.path_of(&format!("{FOLDER}/{}", commit_name(missing)));
    corrupt(format!("could not read file \"{path}\": the log has a gap, since version {missing} is missing"))
}

impl DeltaTable {
    /// Follows `segment` from `start`. What is unchanged from `known` stays open.
    async fn load(
        place: &TablePlace,
        log: &LogFiles,
        version: i64,
        start: State,
        segment: LogSegment,
        known: Option<&DeltaTable>,
    ) -> Result<Arc<DeltaTable>> {
        let state = start.follow(&place.reach, segment).await?;
        let table = DeltaTable::new(place, version, log.last_file(version).cloned(), state, known);
        let context = || format!("could not read the Delta table \"{}\"", place.name);
        let table = table.map_err(|cause| in_context(&context(), &cause))?;
        if let Some(checksum) = log.checksums.get(&version) {
            table.state.check_against(&place.reach, checksum).await.map_err(|cause| in_context(&context(), &cause))?;
        }
        Ok(Arc::new(table))
    }

    pub fn new(
        place: &TablePlace,
        version: i64,
        last_file: Option<ObjectMeta>,
        state: State,
        known: Option<&DeltaTable>,
    ) -> Result<DeltaTable> {
        let protocol = state.protocol.as_ref().ok_or_else(|| corrupt("its log has no protocol"))?;
        protocol.check_supported()?;
        let metadata = state.metadata.clone().ok_or_else(|| corrupt("its log has no metadata"))?;
        let (fields, partition_columns) = schema::columns(&metadata, protocol)?;
        let files = LazyFiles::reusing(known.map(|known| &known.files), fields);

        let alike = known.filter(|it| Arc::ptr_eq(&it.files, &files) && it.partition_columns == partition_columns);
        let (mut in_order, mut entries) = (Vec::new(), HashMap::default());
        for (address, add) in &state.files {
            let key = Arc::as_ptr(add).addr();
            let entry = match alike.and_then(|known| known.entries.get(&key)) {
                Some(unchanged) => unchanged.clone(),
                None => entry(place, &metadata, &files, &partition_columns, address, add)?,
            };
            in_order.push(entry.clone());
            entries.insert(key, entry);
        }
        let segments = vec![Segment::of(in_order)];
        let snapshot =
            Snapshot::of_log(&place.name, &place.reach.home, &files.declared, partition_columns.clone(), segments);
        Ok(DeltaTable {
            place: place.clone(),
            version,
            last_file,
            state,
            entries,
            metadata,
            files,
            partition_columns,
            snapshot: snapshot.into(),
            earlier: known.map(|known| known.earlier.clone()).unwrap_or_default(),
        })
    }

    /// One of its `state`.
    pub fn entry_of(&self, add: &Arc<Add>) -> &FileEntry {
        &self.entries[&Arc::as_ptr(add).addr()]
    }

    /// Its columns, with other files.
    pub fn snapshot_of(&self, entries: Vec<FileEntry>) -> Arc<Snapshot> {
        let (TablePlace { name, reach, .. }, segments) = (&self.place, vec![Segment::of(entries)]);
        Snapshot::of_log(name, &reach.home, &self.files.declared, self.partition_columns.clone(), segments).into()
    }

    pub fn stored(self: Arc<Self>) -> StoredTable {
        let (snapshot, location) = (self.snapshot.clone(), self.place.reach.location().into());
        StoredTable { snapshot, format: "delta", location, version: Some(self.version), log: Some(self) }
    }

    pub async fn latest(self: &Arc<Self>) -> Result<Option<Arc<DeltaTable>>> {
        let log = LogFiles::list(&self.place.reach, self.version).await?;
        if self.last_file.is_none() || log.last_file(self.version) != self.last_file.as_ref() {
            return load_latest(&self.place, None).await;
        }
        let latest = log.latest().unwrap_or(self.version);
        if latest == self.version {
            return Ok(Some(self.clone()));
        }
        match log.commits_between(self.version + 1, latest) {
            Ok(commits) if latest - self.version <= MOST_COMMITS_FOLLOWED => {
                let segment = LogSegment { commits, ..LogSegment::default() };
                DeltaTable::load(&self.place, &log, latest, self.state.clone(), segment, Some(self)).await.map(Some)
            }
            _ => load_latest(&self.place, Some(self)).await,
        }
    }

    /// The version that `as_of` stands for, and the way to it.
    async fn find(&self, log: &LogFiles, as_of: &AsOf) -> Result<(i64, LogSegment)> {
        let refused = |why: &str| no_such_version(&self.place.name, as_of, why);
        let version = match as_of {
            AsOf::Number(number) => *number,
            AsOf::Name(name) => name.parse().map_err(|_| refused("a Delta table has no branches or tags"))?,
            AsOf::Time(time) => {
                let found = History::new(&self.place.reach, log, &self.metadata).version_at(*time).await?;
                let found = found.ok_or_else(|| refused("its log begins later"))?;
                // Only the next commit's time shows that this was the version then.
                if Some(found) != log.latest() && !log.commits.contains_key(&(found + 1)) {
                    return Err(gap(&self.place, found + 1));
                }
                found
            }
        };
        let latest = log.latest().unwrap_or(self.version);
        if !(0..=latest).contains(&version) {
            return Err(refused(&format!("its latest is {latest}")));
        }
        match (log.segment(version), log.earliest()) {
            (Ok(segment), _) => Ok((version, segment)),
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
        if let AsOf::Number(version) = as_of
            && let Some(known) = self.earlier.known(*version)
        {
            return Ok(known);
        }
        let log = runtime.block_on(LogFiles::list(&self.place.reach, 0))?;
        let (version, segment) = runtime.block_on(self.find(&log, as_of))?;
        if version == self.version {
            return Ok(self.stored());
        }
        self.earlier.get(version, || {
            let loading = DeltaTable::load(&self.place, &log, version, State::default(), segment, Some(&self));
            Ok(runtime.block_on(loading)?.stored())
        })
    }

    fn history(&self, detail: CommitDetail) -> Result<Vec<Commit>> {
        let reach = &self.place.reach;
        reach.home.io.runtime.block_on(async {
            History::new(reach, &LogFiles::list(reach, 0).await?, &self.metadata).commits(self.version, detail).await
        })
    }
}
