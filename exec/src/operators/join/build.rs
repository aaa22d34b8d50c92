//! The stage that ends with a join's build side, and what is decided from its measured size.

use std::sync::Arc;
use std::time::Instant;

use bytesize::ByteSize;
use veer_expr::{Batch, Buffer, Column, KeyFilter, Result, parallel, true_positions};
use veer_planner::RunningPlan;
use veer_planner::physical::PhysicalJoin;
use veer_planner::plan::JoinAlgorithm;

use super::output::Unpaired;
use super::region::Region;
use super::spec::{JoinSpec, Misses, operator};
use super::state::JoinState;
use super::table::{JoinTable, TABLE_BYTES_PER_ROW};
use crate::pipeline::{Flow, Sink};
use crate::rows::{Collector, Layout, Partition, Partitioner, ReservedRows, Rows, batch_bytes, concatenate};
use crate::runtime::{Need, Workers, charge};

/// A Bloom filter of more keys misses the cache as often as the table does.
const MAX_BLOOM_KEYS: usize = 1 << 22;

pub(super) struct Built {
    pub form: Form,
    pub rows: usize,
    pub misses: Misses,
    /// For each key, its runtime filter if one is wanted and likely to pay.
    pub filters: Vec<Option<Arc<KeyFilter>>>,
}

pub(super) enum Form {
    Shared(Arc<JoinState>),
    Large(Large, JoinAlgorithm),
}

/// Rows that are not to be one table.
pub(super) enum Large {
    Whole(Arc<Rows>),
    Divided(Vec<Partition>),
}

/// Collects rows for one table while memory lasts, and then shuffles them.
struct BuildSink {
    held: ReservedRows,
    overflow: Partitioner,
    overflowed: bool,
    first_key: Option<usize>,
    has_null_key: bool,
    /// The keys in which a NULL makes a row useless.
    required_keys: Vec<usize>,
}

impl BuildSink {
    fn overflow(&mut self) -> Result<()> {
        self.overflowed = true;
        let all = self.held.rows.take();
        crate::pipeline::in_batches(all).try_for_each(|batch| self.overflow.push(batch?))?;
        self.held.memory.claim(0)
    }
}

/// Which rows are not NULL. A column that cannot hold one is not flattened to find out.
fn validity(column: &Column) -> Option<Buffer<bool>> {
    column.vector().valid.as_ref().and_then(|_| column.flatten().valid)
}

impl Sink for BuildSink {
    fn push(&mut self, mut batch: Batch) -> Result<()> {
        for &key in &self.required_keys {
            if let Some(valid) = validity(&batch.columns[key]) {
                batch = batch.retain(true_positions(&valid));
            }
        }
        self.has_null_key |=
            self.first_key.is_some_and(|key| validity(&batch.columns[key]).is_some_and(|v| v.contains(&false)));
        if self.overflowed {
            return self.overflow.push(batch);
        }
        let ReservedRows { rows, memory } = &mut self.held;
        rows.append(&batch);
        if memory.ask(rows.bytes() + rows.count * TABLE_BYTES_PER_ROW, Need::Working) {
            Ok(())
        } else {
            self.overflow()
        }
    }
}

/// `input` has the columns of `layout`.
pub(super) async fn build(
    plan: &RunningPlan,
    input: Flow,
    layout: &Layout,
    spec: Arc<JoinSpec>,
    region: Option<&Region>,
    workers: &Workers,
) -> Result<Arc<Built>> {
    let join = operator(plan);
    let memory = workers.reservation("a join", plan);
    let shuffle = spec.shuffle(plan, &memory);
    let drops_unmatched = spec.unpaired_builds == Unpaired::None && !spec.null_aware;
    let sink = || BuildSink {
        held: ReservedRows { rows: Collector::new(layout.types()), memory: memory.another() },
        overflow: shuffle.partitioner(layout.types()),
        overflowed: false,
        first_key: spec.keys.first().filter(|_| spec.null_aware).map(|key| key.column),
        has_null_key: false,
        required_keys: spec.keys.iter().filter(|key| drops_unmatched && !key.null_safe).map(|key| key.column).collect(),
    };
    let parts = input.drain(workers, &plan.metrics, sink).await?;
    let has_null_key = parts.iter().any(|part| part.has_null_key);

    if parts.iter().any(|part| part.overflowed) {
        let rest = |mut part: BuildSink| {
            part.overflow().and_then(|()| part.overflow.finish()).map(|()| part.overflow.into_divided())
        };
        let partitions = shuffle.partitions(workers.map(parts, rest).await?);
        let mut algorithm = join.algorithm;
        if algorithm == JoinAlgorithm::BroadcastHash {
            algorithm = JoinAlgorithm::ShuffledHash;
            report_switch(
                plan,
                [join.algorithm, algorithm],
                join.estimated_build_bytes,
                partitions.iter().map(Partition::bytes).sum(),
            );
        }
        let rows = partitions.iter().map(Partition::rows).sum();
        let (form, filters) = (Form::Large(Large::Divided(partitions), algorithm), vec![None; join.keys.len()]);
        return Ok(Arc::new(Built { form, rows, misses: spec.misses(rows, has_null_key), filters }));
    }

    let rows = concatenate(parts.into_iter().map(|part| part.held).collect(), memory)?;
    if let Some(region) = region {
        region.stage_finished(plan, &rows).await;
    }
    let (count, misses) = (rows.count, spec.misses(rows.count, has_null_key));
    let algorithm = measured_algorithm(plan, join, &rows);
    if matches!(algorithm, JoinAlgorithm::ShuffledHash | JoinAlgorithm::SortMerge) {
        let filters = filters(join, &spec, &rows, None);
        let form = Form::Large(Large::Whole(Arc::new(rows)), algorithm);
        return Ok(Arc::new(Built { form, rows: count, misses, filters }));
    }
    let mut clock = Instant::now();
    let shared = JoinState::shared(spec, rows, misses, &plan.options)?;
    let filters = filters(join, &shared.spec, &shared.table.rows, Some(&shared.table));
    charge(&plan.metrics, &mut clock);
    if !shared.table.ranges.is_empty() && !join.keys.is_empty() && shared.spec.first.is_none() {
        plan.metrics.decided("sorted the built rows of each key, to search them by the inequality".into());
    }
    let form = Form::Shared(shared);
    Ok(Arc::new(Built { form, rows: count, misses, filters }))
}

fn filters(
    join: &PhysicalJoin,
    spec: &JoinSpec,
    rows: &Rows,
    table: Option<&JoinTable>,
) -> Vec<Option<Arc<KeyFilter>>> {
    let filter = |column: usize| match table.and_then(JoinTable::bitmap) {
        Some(bitmap) => Some(Arc::new(bitmap.clone().into())),
        None => (rows.count <= MAX_BLOOM_KEYS).then(|| Arc::new(KeyFilter::new(&rows.columns[column]))),
    };
    join.keys.iter().zip(&spec.keys).map(|(key, place)| key.filter.and_then(|_| filter(place.column))).collect()
}

fn measured_algorithm(plan: &RunningPlan, join: &PhysicalJoin, built: &Rows) -> JoinAlgorithm {
    if join.hinted || join.keys.is_empty() || !plan.options.adaptive {
        return join.algorithm;
    }
    let measured = parallel::map_ranges(built.count, |rows| batch_bytes(&built.all().slice(rows))).into_iter().sum();
    let algorithm = plan.options.algorithm_for(measured as f64);
    if algorithm != join.algorithm {
        report_switch(plan, [join.algorithm, algorithm], join.estimated_build_bytes, measured);
    }
    algorithm
}

pub(super) fn report_switch(plan: &RunningPlan, change: [JoinAlgorithm; 2], estimated: f64, measured: usize) {
    let [from, to] = change.map(JoinAlgorithm::operator_name);
    let [estimated, measured] = [estimated as u64, measured as u64].map(|bytes| ByteSize(bytes).display().si());
    plan.metrics.decided(format!("switched {from} to {to} (estimated {estimated:.0}, measured {measured:.0})"));
}
