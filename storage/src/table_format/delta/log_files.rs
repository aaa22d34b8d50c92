//! The files in a table's log, and which of them make up a version.

use std::collections::BTreeMap;
use std::sync::Arc;

use object_store::ObjectMeta;
use serde::Deserialize;
use veer_expr::{Result, SqlState};

use crate::file::{NamedFile, Reach};
use crate::table_format::format::is_number;

pub const FOLDER: &str = "_delta_log";
const DIGITS: usize = 20;

#[derive(Default)]
pub struct LogFiles {
    pub commits: BTreeMap<i64, ObjectMeta>,
    /// A complete one for each version that has one, in parts.
    pub checkpoints: BTreeMap<i64, Vec<ObjectMeta>>,
    /// By the first and the last of the commits that each stands for.
    compactions: BTreeMap<(i64, i64), ObjectMeta>,
    /// The totals that some writers leave of a version.
    pub checksums: BTreeMap<i64, ObjectMeta>,
}

/// What is read for a version, in this order.
#[derive(Default)]
pub struct LogSegment {
    pub checkpoint: Vec<ObjectMeta>,
    pub commits: Vec<ObjectMeta>,
}

pub fn commit_name(version: i64) -> String {
    format!("{version:0DIGITS$}.json")
}

pub fn checkpoint_name(version: i64) -> String {
    format!("{version:0DIGITS$}.checkpoint.parquet")
}

fn version_of(digits: &str) -> Option<i64> {
    (digits.len() == DIGITS && is_number(digits)).then(|| digits.parse().ok())?
}

impl LogFiles {
    /// Those of `version` and later ones.
    pub async fn list(reach: &Reach, version: i64) -> Result<LogFiles> {
        let folder = reach.path_of(FOLDER);
        reach.check_links(&reach.home, &folder)?;
        let mut files = LogFiles::default();
        let mut parts: BTreeMap<(i64, usize), BTreeMap<usize, ObjectMeta>> = BTreeMap::new();
        for file in reach.home.files_after(&folder, &format!("{version:0DIGITS$}")).await? {
            let name = file.location.filename().unwrap_or_default().to_owned();
            let pieces: Vec<_> = name.split('.').collect();
            let Some(version) = version_of(pieces[0]) else { continue };
            match pieces[1..] {
                ["json"] => drop(files.commits.insert(version, file)),
                ["crc"] => drop(files.checksums.insert(version, file)),
                // A checkpoint is only a shortcut, and a writer may have died before it wrote any of it.
                _ if file.size == 0 => {}
                ["checkpoint", "parquet"] | ["checkpoint", _, "json" | "parquet"] => {
                    files.checkpoints.insert(version, vec![file]);
                }
                ["checkpoint", part, count, "parquet"] if let (Ok(part), Ok(count)) = (part.parse(), count.parse()) => {
                    parts.entry((version, count)).or_default().insert(part, file);
                }
                [last, "compacted", "json"] if let Some(last) = version_of(last).filter(|last| *last >= version) => {
                    files.compactions.insert((version, last), file);
                }
                _ => {}
            }
        }
        for ((version, count), parts) in parts {
            if parts.keys().copied().eq(1..=count) {
                files.checkpoints.entry(version).or_insert_with(|| parts.into_values().collect());
            }
        }
        Ok(files)
    }

    /// Enough for the latest version. In a bucket, that spares listing a long log.
    pub async fn list_recent(reach: &Arc<Reach>) -> Result<(LogFiles, Option<i64>)> {
        let hinted = last_checkpoint(reach).await?;
        if let Some(version) = hinted {
            let files = LogFiles::list(reach, version).await?;
            if !files.checkpoints.is_empty() {
                return Ok((files, hinted));
            }
        }
        Ok((LogFiles::list(reach, 0).await?, hinted))
    }

    pub fn latest(&self) -> Option<i64> {
        let compacted = self.compactions.keys().map(|(_, last)| last).max();
        [self.commits.keys().next_back(), self.checkpoints.keys().next_back(), compacted].into_iter().max()?.copied()
    }

    /// The first that may still be read.
    pub fn earliest(&self) -> Option<i64> {
        if self.commits_between(0, 0).is_ok() { Some(0) } else { self.checkpoints.keys().next().copied() }
    }

    /// A file that no other table with this version at this place would have had.
    pub fn last_file(&self, version: i64) -> Option<&ObjectMeta> {
        self.commits.get(&version).or_else(|| self.checkpoints.get(&version)?.first())
    }

    /// The error is the first commit that is needed and missing.
    pub fn segment(&self, version: i64) -> Result<LogSegment, i64> {
        match self.checkpoints.range(..=version).next_back() {
            Some((&last, parts)) if last == version => {
                Ok(LogSegment { checkpoint: parts.clone(), commits: Vec::new() })
            }
            Some((last, parts)) => {
                Ok(LogSegment { checkpoint: parts.clone(), commits: self.commits_between(last + 1, version)? })
            }
            None => Ok(LogSegment { checkpoint: Vec::new(), commits: self.commits_between(0, version)? }),
        }
    }

    /// A compacted file stands in only for commits that are gone, since not every writer reconciles its actions.
    pub fn commits_between(&self, first: i64, last: i64) -> Result<Vec<ObjectMeta>, i64> {
        let (mut files, mut next) = (Vec::new(), first);
        loop {
            let compacted = self.compactions.range((next, next)..=(next, last)).next_back();
            let is_needed = |end: i64| self.commits.range(next..=end).count() as i64 <= end - next;
            let (end, file) = match compacted {
                Some(((_, end), file)) if is_needed(*end) => (*end, file),
                _ => (next, self.commits.get(&next).ok_or(next)?),
            };
            files.push(file.clone());
            if end >= last {
                return Ok(files);
            }
            next = end + 1;
        }
    }
}

/// Writers replace this hint in place, so one that cannot be parsed is passed over.
async fn last_checkpoint(reach: &Arc<Reach>) -> Result<Option<i64>> {
    #[derive(Deserialize)]
    struct Hint {
        version: u32,
    }
    match NamedFile::new(reach, &format!("{FOLDER}/_last_checkpoint"), None)?.read_if_present().await {
        Ok(bytes) => {
            Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).map(|Hint { version }| version.into()))
        }
        Err(error) if error.state == SqlState::IO_ERROR && reach.home.bucket().is_none() => Ok(None),
        Err(error) => Err(error),
    }
}
