//! One task of a partitioned join: some probing rows against a table that several tasks may share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};

use parking_lot::Mutex;
use veer_expr::{Physical, Result, SortOrder};

use super::probe::Prober;
use super::table::JoinTable;
use super::{Join, Misses, Spec};
use crate::flow::{Morsel, in_batches_holding, lazy};
use crate::memory::Reservation;
use crate::operators::sort::order_of;
use crate::partition::Partition;
use crate::rows::Rows;
use crate::spill::read_pieces;

/// What the tasks that build the same side share.
pub(super) struct Method {
    pub spec: Arc<Spec>,
    pub build_types: Vec<Physical>,
    pub probe_types: Vec<Physical>,
    /// Where the keys lie in the probing rows.
    pub probe_keys: Vec<usize>,
    pub misses: Misses,
    pub sorts: bool,
    pub memory: Reservation,
}

/// Built rows, and the table that the first of their tasks makes of them.
struct Table {
    rows: Partition,
    join: Mutex<Option<Arc<Join>>>,
    unfinished_tasks: AtomicUsize,
}

fn sort(rows: &mut Rows, keys: impl Iterator<Item = usize>) {
    rows.reorder(&order_of(&rows.all(), &keys.map(|key| (key, SortOrder::default())).collect()));
}

impl Method {
    pub fn tasks(self: &Arc<Self>, rows: Partition, probes: Vec<Partition>) -> Vec<Morsel> {
        let table = Arc::new(Table { rows, join: Mutex::new(None), unfinished_tasks: probes.len().into() });
        let task = |probe| {
            let (method, table) = (self.clone(), table.clone());
            lazy(move || method.run(table, probe))
        };
        probes.into_iter().map(task).collect()
    }

    fn join(&self, table: &Table) -> Result<Arc<Join>> {
        let mut known = table.join.lock();
        if let Some(join) = &*known {
            return Ok(join.clone());
        }
        let mut rows = Rows::load(&table.rows, &self.build_types, self.memory.another())?;
        if self.sorts {
            sort(&mut rows, self.spec.keys.iter().map(|key| key.column));
        }
        let table = JoinTable::new(rows, &self.spec, self.sorts)?;
        Ok(known.insert(Join::new(self.spec.clone(), table, self.misses, None)).clone())
    }

    fn run(&self, table: Arc<Table>, probe: Partition) -> Result<Morsel> {
        let join = self.join(&table)?;
        let batches = if self.sorts {
            let mut rows = Rows::load(&probe, &self.probe_types, self.memory.another())?;
            sort(&mut rows, self.probe_keys.iter().copied());
            in_batches_holding(rows.all(), rows.memory)
        } else {
            read_pieces(probe.0)
        };
        let results = Prober::new(join.clone()).results(batches);
        let lone = lazy(move || {
            let is_last = table.unfinished_tasks.fetch_sub(1, AcqRel) == 1;
            Ok(Box::new(is_last.then(|| join.lone_build_rows().flatten()).into_iter().flatten()))
        });
        Ok(Box::new(results.chain(lone)))
    }
}
