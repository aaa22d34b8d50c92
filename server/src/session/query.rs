//! Plans and runs queries.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use veer_exec::Engine;
use veer_expr::{Batch, Column, Environment, Error, Field, Result, SqlState, SqlType, Value};
use veer_planner::parse::{CopyFormat, CopyOptions, Query};
use veer_planner::plan::Node;
use veer_planner::{Analyzed, Optimized, Origin, PhysicalPlan, Plan, PlanOptions, analyze_for};
use veer_spark::{Chosen, Preference};

use super::rows::{Chunk, Tag};
use super::{Formats, RowStream, Session};
use crate::catalog::{self, Source, Visible};
use crate::copy::Encoder;
use crate::settings::{Setting, Settings};

pub type Parameters = Vec<(Value, SqlType)>;

/// The columns of a result.
#[derive(Clone)]
pub struct Columns {
    pub fields: Vec<Field>,
    /// Empty if no column is a stored one.
    pub origins: Vec<Origin>,
}

pub struct Planned {
    pub(super) analyzed: Plan,
    pub(super) options: PlanOptions,
    pub(super) plan: PhysicalPlan,
    pub columns: Columns,
    env: Environment,
    pub(super) planning_time: Duration,
    /// The engine and why it was chosen, if there was a choice.
    pub(super) engine: Option<String>,
}

/// The one row of a query such as `SELECT 1`, with which pools test their connections. It needs no other thread.
pub struct Constant {
    pub columns: Columns,
    query: Query,
    settings: Settings,
    row: Batch,
    env: Environment,
}

pub struct CopyOut {
    pub rows: RowStream,
    /// The messages before the rows and after them.
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
    pub binary: bool,
    pub columns: usize,
}

impl Columns {
    pub fn of(analyzed: &Analyzed) -> Columns {
        Columns { fields: analyzed.columns.clone(), origins: analyzed.origins.clone() }
    }

    pub fn types(&self) -> Vec<SqlType> {
        self.fields.iter().map(|field| field.ty.clone()).collect()
    }
}

impl From<Vec<Field>> for Columns {
    fn from(fields: Vec<Field>) -> Columns {
        Columns { fields, origins: Vec::new() }
    }
}

impl Session {
    /// The catalog for a statement that reads.
    pub(super) fn catalog(&mut self) -> Result<Visible> {
        self.transaction().has_read = true;
        self.visible()
    }

    pub(super) fn visible(&mut self) -> Result<Visible> {
        let fresh: Arc<dyn Source> = Arc::new(self.engine.catalog());
        let transaction = self.transaction();
        let stored = match transaction.scope.current.get(Setting::Isolation) {
            "repeatable read" | "serializable" => transaction.tables.get_or_insert(fresh).clone(),
            _ => fresh,
        };
        Ok(Visible::new(catalog::Statement {
            stored,
            temporary: transaction.scope.temporary.clone(),
            env: self.plain_environment()?,
            settings: self.settings().clone(),
            defaults: self.defaults.clone(),
            shared: self.shared.clone(),
            live: self.registration.live.clone(),
            sessions: self.registration.sessions.clone(),
            engine: self.engine.clone(),
            runtime: tokio::runtime::Handle::current(),
        }))
    }

    /// `targets` are the columns that the rows are for, if they are to be stored.
    pub(super) async fn analyze(
        &mut self,
        query: &Query,
        targets: Option<Vec<Field>>,
        declared: Vec<SqlType>,
    ) -> Result<Analyzed> {
        let (is_trivial, query, catalog) = (query.is_trivial(), query.clone(), self.catalog()?);
        let analyze = move || {
            let parameters = veer_planner::Parameters::Declared(&declared);
            analyze_for(&query, targets.as_deref(), &catalog, &catalog.environment(), parameters)
        };
        if is_trivial { analyze() } else { blocking(analyze).await }
    }

    pub(super) fn constant(&mut self, query: &Query, parameters: &Parameters) -> Result<Option<Arc<Constant>>> {
        if !query.is_trivial() {
            return Ok(None);
        }
        self.transaction().has_read = true;
        if let Some(last) = &self.last_constant
            && last.query.repeats(query)
            && last.settings == *self.settings()
        {
            return Ok(Some(last.clone()));
        }
        let (catalog, (values, types)): (_, (Vec<_>, Vec<_>)) = (self.catalog()?, parameters.iter().cloned().unzip());
        let env = catalog.environment();
        let analyzed = veer_planner::analyze(query, &catalog, &env, veer_planner::Parameters::Bound(&types, &values))?;
        let Node::Project { outputs, input } = analyzed.plan.node() else { return Ok(None) };
        let row = outputs.iter().map(|(_, expr)| Some(Column::constant(expr.as_literal()?, expr.ty().physical(), 1)));
        let is_one_row = matches!(input.node(), Node::Values { rows, .. } if rows.len() == 1);
        let row = row.collect::<Option<_>>().filter(|_| is_one_row && analyzed.notices.is_empty());
        let Some(row) = row.map(|row| Batch::new(row, 1)) else { return Ok(None) };
        let (columns, settings) = (analyzed.columns.into(), self.settings().clone());
        // One that is kept must not hold on to the catalog, and with it to temporary tables.
        let is_kept = query.repeats(query);
        let env = if is_kept { catalog.env.clone() } else { env };
        let constant = Arc::new(Constant { columns, query: query.clone(), settings, row, env });
        self.last_constant = is_kept.then(|| constant.clone());
        Ok(Some(constant))
    }

    pub(super) async fn plan(
        &mut self,
        query: &Query,
        targets: Option<Vec<Field>>,
        parameters: Parameters,
    ) -> Result<Planned> {
        let (started, query, catalog) = (Instant::now(), query.clone(), self.catalog()?);
        let (values, types): (Vec<_>, Vec<_>) = parameters.into_iter().unzip();
        let (options, preference, spark) =
            (plan_options(self.settings()), preference(self.settings()), self.spark.clone());
        let (planned, notices) = blocking(move || {
            let (env, parameters) = (catalog.environment(), veer_planner::Parameters::Bound(&types, &values));
            let analyzed = analyze_for(&query, targets.as_deref(), &catalog, &env, parameters)?;
            let (columns, Analyzed { plan: analyzed, notices, .. }) = (Columns::of(&analyzed), analyzed);
            veer_exec::start_samples(&analyzed);
            let chosen = veer_spark::choose(&analyzed, options, &env, preference, spark.as_ref())?;
            let Chosen { optimized: Optimized { plan, notices: later }, options, reason: engine } = chosen;
            let planned = Planned { analyzed, options, plan, columns, env, planning_time: started.elapsed(), engine };
            Ok((planned, [notices, later].concat()))
        })
        .await?;
        self.registration.live.planned(&planned.plan);
        notices.into_iter().for_each(|notice| self.warn(Error::new(SqlState::WARNING, notice)));
        Ok(planned)
    }
}

fn preference(settings: &Settings) -> Preference {
    let threshold = || settings.get(Setting::SparkThreshold).parse::<ByteSize>().expect("the setting was checked");
    match settings.get(Setting::Engine) {
        "local" => Preference::Local,
        "spark" => Preference::Spark,
        _ => Preference::Above(threshold().0),
    }
}

fn plan_options(settings: &Settings) -> PlanOptions {
    let disabled = settings.get(Setting::DisabledRules).split(", ").filter(|rule| !rule.is_empty());
    let adapts = |setting| settings.is_on(Setting::Adaptive) && settings.is_on(setting);
    let size = |setting| settings.get(setting).parse().ok().map(|ByteSize(bytes)| bytes);
    PlanOptions {
        disabled_rules: disabled.map(str::to_owned).collect(),
        broadcast_threshold: match settings.get(Setting::BroadcastThreshold) {
            "auto" => Some(u64::MAX),
            _ => size(Setting::BroadcastThreshold),
        },
        prefer_sort_merge: settings.is_on(Setting::PreferSortMerge),
        shuffle_partitions: settings.get(Setting::ShufflePartitions).parse().ok().filter(|&count| count > 0),
        partition_size: size(Setting::PartitionSize),
        skew_factor: settings.get(Setting::SkewFactor).parse().expect("the setting was checked"),
        skew_threshold: size(Setting::SkewThreshold),
        replan_threshold: settings.get(Setting::ReplanThreshold).parse().expect("the setting was checked"),
        work_memory: size(Setting::WorkMemory),
        cache: settings.is_on(Setting::Cache),
        switch_joins: adapts(Setting::Adaptive),
        coalesce_partitions: adapts(Setting::CoalescePartitions),
        skew_join: adapts(Setting::SkewJoin),
        dynamic_pruning: adapts(Setting::DynamicPruning),
        replan: adapts(Setting::Replan),
    }
}

/// Planning lists files and reads footers, and must not hold up other connections or a cancel request.
pub(super) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}

impl Planned {
    pub fn execute(self, engine: &Engine, formats: Formats) -> RowStream {
        let types = self.columns.types();
        RowStream::running(engine.execute(&self.plan, move |batch| Chunk::encode(&batch, &types, &formats, &self.env)))
    }

    pub fn copy(self, engine: &Engine, options: CopyOptions) -> Result<CopyOut> {
        let (binary, columns) = (options.format == CopyFormat::Binary, self.columns.fields.len());
        let encoder = Encoder::new(options, self.columns.fields, self.env)?;
        let (head, tail) = encoder.frame()?;
        let rows = RowStream::running(engine.execute(&self.plan, move |batch| encoder.encode(&batch)));
        Ok(CopyOut { rows, head, tail, binary, columns })
    }
}

impl Constant {
    pub fn encode(&self, formats: &Formats) -> Result<RowStream> {
        let chunk = Chunk::encode(&self.row, &self.columns.types(), formats, &self.env)?;
        Ok(RowStream::of_chunk(chunk, Tag::Counted("SELECT")))
    }
}
