//! Applies actions, oldest first, to the set of live files.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use veer_expr::Result;

use super::actions::{Actions, Add, DeletionVector, Metadata, Protocol, Transaction};
use super::checkpoint;
use super::log_files::LogSegment;
use crate::error::corrupt;
use crate::file::{NamedFile, Reach};

/// The table after some commit.
#[derive(Clone, Default)]
pub struct State {
    pub protocol: Option<Arc<Protocol>>,
    pub metadata: Option<Arc<Metadata>>,
    /// By their [shortest](Reach::shortest) addresses.
    pub files: BTreeMap<Arc<str>, Arc<Add>>,
    /// By their programs.
    pub transactions: BTreeMap<String, Transaction>,
}

/// The key of a file in [`State::files`].
pub fn address(reach: &Reach, uri: &str) -> String {
    reach.shortest(&percent_decode_str(uri).decode_utf8_lossy())
}

impl State {
    pub async fn follow(mut self, reach: &Arc<Reach>, segment: LogSegment) -> Result<State> {
        let read = async |commit: ObjectMeta| {
            let is_compacted = commit.location.as_ref().ends_with(".compacted.json");
            let parse = if is_compacted { Actions::parse_compacted } else { Actions::parse };
            NamedFile::listed(reach, &commit).parsed(parse).await
        };
        let commits = stream::iter(segment.commits).map(read).buffered(reach.home.concurrent_reads());
        let (checkpoint, commits) =
            futures::future::try_join(checkpoint::read(reach, &segment.checkpoint), commits.try_collect::<Vec<_>>())
                .await?;
        for actions in checkpoint.into_iter().chain(commits) {
            self.apply(reach, actions);
        }
        Ok(self)
    }

    /// A commit changes a file's deletion vector by removing it with the old one and adding it with the new.
    fn apply(&mut self, reach: &Reach, actions: Actions) {
        let address = |uri: &str| address(reach, uri);
        for remove in actions.removes {
            let (address, removed) = (address(&remove.path), remove.deletion_vector.as_ref().map(DeletionVector::id));
            let live = self.files.get(address.as_str());
            if live.is_some_and(|add| add.deletion_vector.as_ref().map(DeletionVector::id) == removed) {
                self.files.remove(address.as_str());
            }
        }
        self.files.extend(actions.adds.into_iter().map(|add| (address(&add.path).into(), Arc::new(add))));
        self.transactions.extend(actions.transactions.into_iter().map(|it| (it.app_id.clone(), it)));
        self.metadata = actions.metadata.map(Arc::new).or(self.metadata.take());
        self.protocol = actions.protocol.map(Arc::new).or(self.protocol.take());
    }

    /// Nothing else shows that a commit has lost whole lines.
    pub async fn check_against(&self, reach: &Arc<Reach>, checksum: &ObjectMeta) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Totals {
            num_files: usize,
        }
        let file = NamedFile::listed(reach, checksum);
        // It is written after its commit, and not at once.
        let totals = file.parsed(|bytes: &[u8]| serde_json::from_slice(bytes).map_err(corrupt)).await.ok();
        match totals {
            Some(Totals { num_files }) if num_files != self.files.len() => {
                let (path, found) = (&file.path, self.files.len());
                Err(corrupt(format!("the log is damaged: it gives {found} files, but \"{path}\" counts {num_files}")))
            }
            _ => Ok(()),
        }
    }
}
