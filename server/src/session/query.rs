//! Plans and runs queries.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use veer_exec::Engine;
use veer_expr::{Environment, Error, Field, Result, SqlState, SqlType, Value};
use veer_planner::parse::Query;
use veer_planner::{Analyzed, Optimized, PhysicalPlan, Plan, PlanOptions};

use super::rows::Chunk;
use super::{Formats, RowStream, Session};
use crate::catalog::{self, Source, Visible};
use crate::settings::{Setting, Settings};

pub type Parameters = Vec<(Value, SqlType)>;

pub struct Planned {
    pub(super) analyzed: Plan,
    pub(super) options: PlanOptions,
    pub(super) plan: PhysicalPlan,
    pub columns: Vec<Field>,
    env: Environment,
    pub(super) planning_time: Duration,
}

impl Session {
    /// The catalog for one statement.
    pub(super) fn catalog(&mut self) -> Visible {
        let fresh: Arc<dyn Source> = Arc::new(self.engine.catalog());
        let transaction = self.transaction();
        transaction.has_read = true;
        let stored = match transaction.scope.current.get(Setting::Isolation) {
            "repeatable read" | "serializable" => transaction.tables.get_or_insert(fresh).clone(),
            _ => fresh,
        };
        Visible::new(catalog::Statement {
            stored,
            settings: self.settings().clone(),
            live: self.registration.live.clone(),
            sessions: self.registration.sessions.clone(),
        })
    }

    /// The types of the parameters, and the result's columns.
    pub(super) async fn analyze(
        &mut self,
        query: &Query,
        declared: Vec<SqlType>,
    ) -> Result<(Vec<SqlType>, Vec<Field>)> {
        let (query, catalog, env) = (query.clone(), self.catalog(), self.environment()?);
        blocking(move || {
            let analyzed =
                veer_planner::analyze(&query, &catalog, &env, veer_planner::Parameters::Declared(&declared))?;
            Ok((analyzed.parameters, analyzed.columns))
        })
        .await
    }

    pub(super) async fn plan(&mut self, query: &Query, parameters: Parameters) -> Result<Planned> {
        let (started, query, catalog, env) = (Instant::now(), query.clone(), self.catalog(), self.environment()?);
        let (values, types): (Vec<_>, Vec<_>) = parameters.into_iter().unzip();
        let options = plan_options(self.settings());
        let (planned, notices) = blocking(move || {
            let Analyzed { plan: analyzed, columns, notices, .. } =
                veer_planner::analyze(&query, &catalog, &env, veer_planner::Parameters::Bound(&types, &values))?;
            let Optimized { plan, notices: later } = veer_planner::optimize(&analyzed, &options);
            let planned = Planned { analyzed, options, plan, columns, env, planning_time: started.elapsed() };
            Ok((planned, [notices, later].concat()))
        })
        .await?;
        notices.into_iter().for_each(|notice| self.warn(Error::new(SqlState::WARNING, notice)));
        Ok(planned)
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
        let types: Vec<_> = self.columns.into_iter().map(|column| column.ty).collect();
        RowStream::running(engine.execute(&self.plan, move |batch| Chunk::encode(&batch, &types, &formats, &self.env)))
    }
}
