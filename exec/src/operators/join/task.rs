//! One task of a partitioned join: some probing rows against a table that several tasks may share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};

use parking_lot::Mutex;
use veer_expr::{Physical, Result, SortOrder, true_positions};

use super::probe::Prober;
use super::spec::{JoinSpec, Misses};
use super::state::JoinState;
use super::table::{IndexKind, JoinTable};
use crate::pipeline::{Morsel, in_batches_holding, lazy};
use crate::rows::{Collector, Partition, Rows, order_of, read_pieces};
use crate::runtime::Reservation;

/// What the tasks that build the same side share.
pub(super) struct Method {
    pub spec: Arc<JoinSpec>,
    pub build_types: Vec<Physical>,
    pub probe_types: Vec<Physical>,
    /// Where the keys lie in the probing rows.
    pub probe_keys: Vec<usize>,
    pub misses: Misses,
    pub index: IndexKind,
    pub memory: Reservation,
}

/// Built rows, and the table that the first of their tasks makes of them.
struct SharedTable {
    rows: Partition,
    join: Mutex<Option<Arc<JoinState>>>,
    unfinished_tasks: AtomicUsize,
}

fn sort(rows: &mut Rows, keys: impl Iterator<Item = usize>) {
    rows.reorder(&order_of(&rows.all(), &keys.map(|key| (key, SortOrder::default())).collect::<Vec<_>>()));
}

impl Method {
    pub fn tasks(self: &Arc<Self>, rows: Partition, probes: Vec<Partition>) -> Vec<Morsel> {
        let table = Arc::new(SharedTable { rows, join: Mutex::new(None), unfinished_tasks: probes.len().into() });
        let task = |probe| {
            let (method, table) = (self.clone(), table.clone());
            lazy(move || method.run(table, probe))
        };
        probes.into_iter().map(task).collect()
    }

    /// For a join of first matches whose built rows do not fit. The first matches among all rows are the first among
    /// the latest chunk and the first matches before it, so each pass keeps only those.
    pub fn task_in_passes(self: &Arc<Self>, chunks: Vec<Partition>, probe: Partition) -> Morsel {
        let method = self.clone();
        lazy(move || {
            let mut kept = Collector::new(method.build_types.clone());
            for chunk in chunks {
                for piece in &chunk.0 {
                    piece.append_to(&mut kept)?;
                }
                let join = method.hashed(&mut kept)?;
                let (mut prober, mut matched) = (Prober::new(join.clone()), vec![false; join.table.rows.count]);
                for batch in read_pieces(probe.0.clone()) {
                    prober.mark_matches(batch?, &mut matched)?;
                }
                kept.append(&join.table.rows.all().retain(true_positions(&matched)));
            }
            Ok(Prober::new(method.hashed(&mut kept)?).results(read_pieces(probe.0)))
        })
    }

    /// Takes the rows.
    fn hashed(&self, rows: &mut Collector) -> Result<Arc<JoinState>> {
        let mut memory = self.memory.another();
        memory.claim(rows.bytes())?;
        let table = JoinTable::new(Rows::of(&rows.take(), memory), &self.spec, IndexKind::Hashed)?;
        Ok(JoinState::new(self.spec.clone(), table, self.misses, None))
    }

    fn join(&self, table: &SharedTable) -> Result<Arc<JoinState>> {
        let mut known = table.join.lock();
        if let Some(join) = &*known {
            return Ok(join.clone());
        }
        let mut rows = table.rows.load(&self.build_types, self.memory.another())?;
        if self.index == IndexKind::Sorted {
            sort(&mut rows, self.spec.keys.iter().map(|key| key.column));
        }
        let table = JoinTable::new(rows, &self.spec, self.index)?;
        Ok(known.insert(JoinState::new(self.spec.clone(), table, self.misses, None)).clone())
    }

    fn run(&self, table: Arc<SharedTable>, probe: Partition) -> Result<Morsel> {
        let join = self.join(&table)?;
        let batches = if self.index == IndexKind::Sorted {
            let mut rows = probe.load(&self.probe_types, self.memory.another())?;
            sort(&mut rows, self.probe_keys.iter().copied());
            in_batches_holding(rows.all(), rows.memory)
        } else {
            read_pieces(probe.0)
        };
        let results = Prober::new(join.clone()).results(batches);
        let unpaired = lazy(move || {
            let is_last = table.unfinished_tasks.fetch_sub(1, AcqRel) == 1;
            Ok(Box::new(is_last.then(|| join.unpaired_build_rows().flatten()).into_iter().flatten()))
        });
        Ok(Box::new(results.chain(unpaired)))
    }
}
