//! The shuffled hash join and the sort-merge join: both sides are partitioned by key, and each pair of partitions
//! is joined by one worker.

use std::sync::Arc;

use veer_expr::{Batch, Result, SortOrder};
use veer_planner::{PhysicalPlan, PlanOptions};

use super::probe::Prober;
use super::table::JoinTable;
use super::{Join, Spec, job};
use crate::context::Context;
use crate::flow::{Flow, Morsel, Transform, in_batches, lazy};
use crate::operators::sort::{SortColumn, sort_rows};
use crate::rows::{Layout, Rows};
use crate::shuffle::{Shuffle, default_partitions};

pub(super) struct Sides {
    pub spec: Arc<Spec>,
    pub built: Arc<Rows>,
    pub probe: Flow,
    pub sorts: bool,
}

struct Side {
    rows: Arc<Rows>,
    keys: Vec<SortColumn>,
    shuffle: Shuffle,
}

impl Side {
    async fn new(rows: Arc<Rows>, keys: Vec<usize>, partitions: usize, context: &Context) -> Result<Side> {
        let values: Vec<_> = keys.into_iter().map(|key| rows.vector(key)).collect();
        let shuffle = Shuffle::new(&rows, values.clone(), partitions, context).await?;
        let keys = values.into_iter().map(|values| SortColumn { values, order: SortOrder::default() }).collect();
        Ok(Side { rows, keys, shuffle })
    }

    fn partition(&self, number: usize, sorted: bool) -> Vec<u32> {
        let mut rows = self.shuffle.rows_of(number);
        if sorted {
            sort_rows(&self.keys, &mut rows);
        }
        rows
    }
}

pub(super) async fn open(plan: &PhysicalPlan, sides: Sides, options: &PlanOptions, context: &Context) -> Result<Flow> {
    let Sides { spec, built, probe, sorts } = sides;
    let mut layout = Layout::of(&plan.inputs[0]);
    let probe_keys = spec.probe_keys.iter().map(|key| layout.place(key)).collect();
    let probe = Arc::new(layout.collect(layout.arrange(probe, &plan.inputs[0]), context, job(plan)).await?);
    let (rows, misses) = (built.count + probe.count, spec.misses(&built));
    let partitions = options.shuffle_partitions.map_or(default_partitions(rows), |count| count as usize);
    let built = Side::new(built, spec.keys.iter().map(|key| key.column).collect(), partitions, context).await?;
    let sides = Arc::new((built, Side::new(probe, probe_keys, partitions, context).await?));
    let morsel = |number: usize| {
        let (spec, sides) = (spec.clone(), sides.clone());
        lazy(move || {
            let (built, probe) = &*sides;
            let table = JoinTable::new(built.rows.gather(&built.partition(number, sorts))?, &spec.keys, sorts)?;
            let input = probe.rows.batch(0..spec.probe_layout.len()).select(&probe.partition(number, sorts).into());
            Ok(joined(Join::new(spec, table, misses), input))
        })
    };
    Ok(Flow::of_morsels((0..partitions).map(morsel), rows, &plan.metrics))
}

fn joined(join: Arc<Join>, input: Batch) -> Morsel {
    let (mut prober, mut batches) = (Prober::new(join.clone()), in_batches(input));
    let probed = std::iter::from_fn(move || {
        prober.resume().transpose().or_else(|| Some(batches.next()?.and_then(|batch| prober.start(batch))))
    });
    Box::new(probed.chain(join.lone_build_rows().flatten()))
}
