//! Commits a draft under the first free version, unless another writer's commit conflicts with it.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use object_store::path::Path;
use serde_json::{Value as Json, json};
use uuid::Uuid;
use veer_expr::{Error, Fill, Result, SqlState, bail, error};

use super::added::add_json;
use super::checkpoint;
use super::draft::{Operation, TableDraft};
use crate::backoff::Backoff;
use crate::error::corrupt;
use crate::file::Reach;
use crate::new_files::Provisional;
use crate::store::{Creation, Store};
use crate::table_format::delta::actions::{Actions, Add, Transaction, now_millis};
use crate::table_format::delta::history::commit_info;
use crate::table_format::delta::log_files::{FOLDER, LogFiles, commit_name};
use crate::table_format::delta::replay::{State, address};

/// Less than any usual retention, so that no VACUUM has taken a transaction's files for strays.
const LONGEST_TRANSACTION_MILLIS: i64 = 6 * 24 * 3600 * 1000;
const PROBE_FILE: &str = "_veer_conditional_write_check";
pub const VACUUM: &str = "VACUUM START";

pub struct PendingCommit {
    draft: TableDraft,
    /// The one that it tries for.
    version: i64,
    id: String,
    is_serializable: bool,
}

pub fn info(operation: &str, id: &str) -> Json {
    json!({
        "timestamp": now_millis(), "operation": operation, "operationParameters": {}, "txnId": id,
        "engineInfo": concat!("Veer/", env!("CARGO_PKG_VERSION")),
    })
}

pub fn lines(actions: impl IntoIterator<Item = (&'static str, Json)>) -> Bytes {
    actions.into_iter().map(|(kind, action)| format!("{{\"{kind}\":{action}}}\n")).collect::<String>().into()
}

/// It changes nothing, but takes a version.
pub fn empty_commit() -> Bytes {
    lines([("commitInfo", info("ABORT", &Uuid::new_v4().to_string()))])
}

pub fn log_path(reach: &Reach, name: &str) -> Result<Path> {
    Path::parse(reach.path_of(&format!("{FOLDER}/{name}"))).map_err(corrupt)
}

/// False if another writer has taken the version.
pub fn write_version(reach: &Reach, version: i64, bytes: &Bytes) -> Result<bool> {
    let (store, path, mut backoff) = (&reach.home, log_path(reach, &commit_name(version))?, Backoff::default());
    let probe = Path::parse(reach.path_of(PROBE_FILE)).map_err(corrupt)?;
    if !store
        .io
        .runtime
        .block_on(store.has_conditional_writes(&probe))
        .map_err(|it| store.write_failure(&probe, &it))?
    {
        bail!(
            FEATURE_NOT_SUPPORTED,
            "the store of {} ignores If-None-Match, so commits could be lost",
            store.address()
        );
    }
    let cause = loop {
        match store.io.runtime.block_on(store.create(&path, bytes.clone())) {
            Ok(Creation::Contested) if backoff.wait() => {}
            Ok(Creation::Contested) => {
                break error!(IO_ERROR, "the store refuses it as a conflict, but does not show it");
            }
            Ok(outcome) => return Ok(outcome == Creation::Done),
            Err(cause) => break cause,
        }
    };
    let failure = store.write_failure(&path, &cause);
    if store.bucket().is_none() {
        return Err(failure);
    }
    // A request that failed here may still arrive there.
    let unknown =
        Error::new(SqlState::TRANSACTION_RESOLUTION_UNKNOWN, format!("the commit may or may not be made: {failure}"));
    Err(unknown.with_hint(format!("The view veer.history shows whether the table gets the version {version}.")))
}

pub async fn read_commits(store: &Store, files: &[ObjectMeta]) -> Result<Vec<Bytes>> {
    let read = async |file: &ObjectMeta| {
        store.read(&file.location).await?.ok_or_else(|| error!(SERIALIZATION_FAILURE, "\"{}\" is gone", file.location))
    };
    let reads: Vec<_> = files.iter().map(read).collect();
    stream::iter(reads).buffered(store.concurrent_reads()).try_collect().await
}

impl PendingCommit {
    /// Makes the draft's files durable. Blocks, as all its calls do.
    pub fn new(draft: &TableDraft, is_serializable: bool) -> Result<PendingCommit> {
        let version = draft.base.as_ref().map_or(0, |base| base.version + 1);
        let mut commit =
            PendingCommit { draft: draft.clone(), version, id: Uuid::new_v4().to_string(), is_serializable };
        if now_millis() - draft.began > LONGEST_TRANSACTION_MILLIS {
            return Err(commit.conflict("it was first changed over six days ago"));
        }
        // A conflict saves the work, and explains files that VACUUM has taken.
        commit.catch_up()?;
        Provisional::sync_all(&Vec::from_iter(commit.files()))?;
        Ok(commit)
    }

    fn reach(&self) -> &Arc<Reach> {
        &self.draft.current.place.reach
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.reach().home
    }

    pub(crate) fn path(&self) -> Result<Path> {
        log_path(self.reach(), &commit_name(self.version))
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    fn files(&self) -> impl Iterator<Item = &Provisional> {
        self.draft.own_files.values().chain(&self.draft.home).map(Arc::as_ref)
    }

    /// They must be kept from before an attempt until it is known to have failed.
    pub fn keep_files(&self, are_kept: bool) {
        self.files().for_each(|file| file.keep(are_kept));
    }

    fn removed(&self) -> impl Iterator<Item = (&Arc<str>, &Arc<Add>)> {
        let earlier = self.draft.base.iter().flat_map(|base| &base.state.files);
        earlier.filter(|(address, _)| !self.draft.current.state.files.contains_key(*address))
    }

    fn changed_counters(&self) -> impl Iterator<Item = &Transaction> {
        let before = |name: &String| self.draft.base.as_ref()?.state.transactions.get(name);
        self.draft.current.state.transactions.values().filter(move |it| before(&it.app_id) != Some(it))
    }

    fn does(&self, operation: Operation) -> bool {
        self.draft.operations.contains(&operation)
    }

    fn operation_name(&self) -> &'static str {
        match Vec::from_iter(&self.draft.operations)[..] {
            [Operation::Create, ..] => "CREATE TABLE",
            [Operation::Insert] | [Operation::Insert, Operation::Replace] => "WRITE",
            [Operation::Update] => "UPDATE",
            [Operation::Delete] => "DELETE",
            [Operation::Merge] => "MERGE",
            [Operation::Replace] => "TRUNCATE",
            [Operation::Alter] => "ALTER TABLE",
            [Operation::Optimize] => "OPTIMIZE",
            _ => "TRANSACTION",
        }
    }

    fn contents(&self) -> Bytes {
        let (TableDraft { base, current, own_files, operations, .. }, empty) = (&self.draft, State::default());
        let (before, after) = (base.as_ref().map_or(&empty, |base| &base.state), &current.state);
        let (mut info, changes_data) = (info(self.operation_name(), &self.id), !self.does(Operation::Optimize));
        info["isBlindAppend"] = operations.iter().eq([&Operation::Insert]).into();
        base.iter().for_each(|base| info["readVersion"] = base.version.into());

        fn if_new<'a, T>(before: &Option<Arc<T>>, after: &'a Option<Arc<T>>) -> Option<&'a T> {
            after.as_deref().filter(|after| before.as_deref().is_none_or(|before| !std::ptr::eq(before, *after)))
        }
        let mut actions = vec![("commitInfo", info)];
        actions.extend(if_new(&before.protocol, &after.protocol).map(|protocol| ("protocol", json!(protocol))));
        actions.extend(if_new(&before.metadata, &after.metadata).map(|metadata| ("metaData", json!(metadata))));
        actions.extend(self.changed_counters().map(|counter| ("txn", json!(counter))));
        for (_, Add { path, partition_values, size, deletion_vector, .. }) in
            self.removed().map(|(at, add)| (at, &**add))
        {
            let mut remove = json!({
                "path": path, "deletionTimestamp": now_millis(), "dataChange": changes_data, "extendedFileMetadata": true,
                "partitionValues": partition_values.clone().unwrap_or_default(), "size": size,
            });
            deletion_vector.iter().for_each(|vector| remove["deletionVector"] = json!(vector));
            actions.push(("remove", remove));
        }
        actions.extend(own_files.keys().map(|address| ("add", add_json(&after.files[address], changes_data))));
        lines(actions)
    }

    /// False if another writer has taken the version.
    pub fn attempt(&self) -> Result<bool> {
        write_version(self.reach(), self.version, &self.contents())
    }

    fn conflict(&self, why: &str) -> Error {
        let name = &self.draft.current.place.name;
        error!(SERIALIZATION_FAILURE, "could not serialize access to table \"{name}\": {why}")
            .with_hint("Run the transaction again.")
    }

    /// Moves past the commits that others have made, unless one conflicts. It follows a failed attempt.
    pub fn catch_up(&mut self) -> Result<()> {
        let Some(base) = &self.draft.base else { return Ok(()) };
        let runtime = &self.store().io.runtime;
        let log = runtime.block_on(LogFiles::list(self.reach(), base.version))?;
        let identity = |file: &ObjectMeta| (file.size, file.last_modified.timestamp());
        if log.last_file(base.version).map(identity) != base.last_file.as_ref().map(identity) {
            return Err(self.conflict("its log was replaced"));
        }
        // A listing may miss a commit that is made while it runs. The attempt then fails, and the next listing has it.
        let versions = (self.version..).map_while(|version| log.commits.get(&version).cloned());
        let commits = runtime.block_on(read_commits(self.store(), &Vec::from_iter(versions)))?;
        let removed: BTreeSet<&str> = self.removed().map(|(address, _)| &**address).collect();
        for commit in &commits {
            if let Some(why) =
                self.conflict_with(&Actions::parse(commit)?, &commit_info(commit)?.unwrap_or_default(), &removed)
            {
                return Err(self.conflict(why));
            }
        }
        self.version += commits.len() as i64;
        Ok(())
    }

    fn conflict_with(&self, other: &Actions, info: &Json, removed: &BTreeSet<&str>) -> Option<&'static str> {
        let TableDraft { shape, own_files, .. } = &self.draft;
        let adds_rows = other.adds.iter().any(|add| add.data_change != Some(false));
        let is_blind_append =
            other.removes.is_empty() && info["isBlindAppend"] != false && info["operation"] != "MERGE";
        let has_keys = !shape.keys.is_empty() || shape.columns.iter().any(|column| column.fill == Fill::Serial);
        let needs_all_rows = self.is_serializable || self.does(Operation::Replace) || self.does(Operation::Alter);
        let retention = &info["operationParameters"]["specifiedRetentionMillis"];
        let retention = retention.as_i64().or_else(|| retention.as_str()?.parse().ok());

        if other.metadata.is_some() || other.protocol.is_some() {
            Some("another transaction has changed its definition")
        } else if other.removes.iter().any(|remove| removed.contains(&*address(self.reach(), &remove.path))) {
            Some("another transaction has changed rows in the same file")
        } else if needs_all_rows && (adds_rows || !other.removes.is_empty() || !other.transactions.is_empty()) {
            Some("another transaction has changed its rows")
        } else if self.does(Operation::Merge) && adds_rows && !is_blind_append {
            Some("another transaction has written rows that MERGE may have matched")
        } else if has_keys && adds_rows && !own_files.is_empty() && !self.does(Operation::Optimize) {
            Some("another transaction has written rows that may have the same keys")
        } else if self.changed_counters().any(|own| other.transactions.iter().any(|it| it.app_id == own.app_id)) {
            Some("another transaction has taken numbers of the same serial column")
        } else if info["operation"] == VACUUM && !own_files.is_empty() {
            retention
                .is_some_and(|it| it < LONGEST_TRANSACTION_MILLIS)
                .then_some("VACUUM may have deleted the new files")
        } else {
            None
        }
    }

    /// Follows a successful attempt. The commit stands even if this fails.
    pub fn finish(&self) {
        if let Some(base) = &self.draft.base
            && let Err(cause) = checkpoint::write_if_due(base, self.version)
        {
            tracing::warn!(table = base.place.name, reason = cause.message, "could not write a checkpoint");
        }
    }
}
