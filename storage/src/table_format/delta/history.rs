//! When each commit was made, and what its writer noted.
//!
//! A commit's time is that of its file, unless the table keeps *in-commit timestamps*, which survive copying.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use serde::Deserialize;
use serde_json::Value as Json;
use veer_expr::Result;

use super::actions::Metadata;
use super::log_files::LogFiles;
use crate::error::corrupt;
use crate::file::{NamedFile, Reach};
use crate::table_format::stored::{Commit, CommitDetail};

pub struct History<'a> {
    reach: &'a Arc<Reach>,
    /// Each version, with the time of its file in microseconds.
    commits: Vec<(i64, i64, &'a ObjectMeta)>,
    /// The first version with an in-commit timestamp.
    first_stamped: Option<i64>,
}

impl<'a> History<'a> {
    pub fn new(reach: &'a Arc<Reach>, files: &'a LogFiles, metadata: &Metadata) -> History<'a> {
        let is_stamped = metadata.enables("delta.enableInCommitTimestamps");
        let since = metadata.property("delta.inCommitTimestampEnablementVersion").and_then(|it| it.parse().ok());
        let mut millis = i64::MIN;
        let commits = files.commits.iter().map(|(&version, file)| {
            // Writers' clocks differ, and a later version must not seem older.
            millis = file.last_modified.timestamp_millis().max(millis + 1);
            (version, millis * 1000, file)
        });
        History { reach, commits: commits.collect(), first_stamped: is_stamped.then(|| since.unwrap_or(0)) }
    }

    fn is_stamped(&self, version: i64) -> bool {
        self.first_stamped.is_some_and(|first| version >= first)
    }

    pub async fn commits(&self, last: i64, detail: CommitDetail) -> Result<Vec<Commit>> {
        let count = self.commits.partition_point(|(version, ..)| *version <= last);
        let commits = stream::iter(0..count).map(|position| self.commit(position, detail));
        commits.buffered(self.reach.home.concurrent_reads()).try_collect().await
    }

    /// The last version that was committed by then.
    pub async fn version_at(&self, time: i64) -> Result<Option<i64>> {
        let unstamped = self.commits.partition_point(|(version, ..)| !self.is_stamped(*version));
        let (mut low, mut high) = (unstamped, self.commits.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.commit(middle, CommitDetail::Times).await?.committed <= time {
                low = middle + 1
            } else {
                high = middle
            }
        }
        if low == unstamped {
            low = self.commits[..unstamped].partition_point(|(_, committed, _)| *committed <= time);
        }
        Ok(low.checked_sub(1).map(|position| self.commits[position].0))
    }

    async fn commit(&self, position: usize, detail: CommitDetail) -> Result<Commit> {
        let (version, mut committed, file) = self.commits[position];
        let file = NamedFile::listed(self.reach, file);
        let is_read = detail == CommitDetail::Notes || self.is_stamped(version);
        let info = if is_read { file.parsed(commit_info).await? } else { None };
        if self.is_stamped(version) {
            let millis = info.as_ref().and_then(|info| info["inCommitTimestamp"].as_i64());
            committed = millis.ok_or_else(|| file.in_file(&corrupt("it has no timestamp")))?.saturating_mul(1000);
        }
        Ok(Commit {
            version,
            parent: (version > 0).then(|| version - 1),
            committed,
            operation: info.as_ref().and_then(|info| Some(info["operation"].as_str()?.to_owned())),
            names: Vec::new(),
            details: info.map(|info| info.to_string()),
        })
    }
}

pub fn commit_info(commit: &[u8]) -> Result<Option<Json>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Line {
        commit_info: Option<Json>,
    }
    let mut lines = serde_json::Deserializer::from_slice(commit).into_iter::<Line>();
    lines.find_map(|line| line.map(|line| line.commit_info).transpose()).transpose().map_err(corrupt)
}
