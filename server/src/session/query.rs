//! Plans and runs queries.

use std::sync::Arc;
use std::time::{Duration, Instant};

use veer_catalog::Visible;
use veer_catalog::settings::Setting;
use veer_exec::{Chosen, Engine, Usage};
use veer_expr::{Environment, Error, Field, Result, SqlState, SqlType, Value};
use veer_planner::parse::{CopyFormat, CopyOptions, Query};
use veer_planner::{Analyzed, Optimized, Plan, PlanOptions, RunningPlan, analyze_for};

use super::{Chunk, Columns, Formats, RowStream, Session, engine_choice};
use crate::blocking::blocking;
use crate::copy::Encoder;

pub type Parameters = Vec<(Value, SqlType)>;

pub struct Planned {
    pub(super) analyzed: Plan,
    pub(super) options: PlanOptions,
    pub(super) plan: RunningPlan,
    pub(super) usage: Arc<Usage>,
    pub columns: Columns,
    env: Environment,
    pub(super) planning_time: Duration,
    /// The engine and why it was chosen, if there was a choice.
    pub(super) engine: Option<String>,
}

pub struct CopyOut {
    pub rows: RowStream,
    /// The messages before the rows and after them.
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
    pub binary: bool,
    pub columns: usize,
}

impl Session {
    /// The catalog for a statement that reads.
    pub(super) fn catalog(&mut self) -> Result<Visible> {
        self.transaction().has_read = true;
        self.visible()
    }

    pub(super) fn visible(&mut self) -> Result<Visible> {
        let fresh = self.engine.catalog();
        let transaction = self.transaction();
        let stored = Arc::new(match transaction.scope.current.get(Setting::Isolation) {
            "repeatable read" | "serializable" => transaction.tables.get_or_insert(fresh).successor(),
            _ => fresh,
        });
        Ok(Visible::new(veer_catalog::Statement {
            stored,
            temporary: transaction.scope.temporary.clone(),
            env: self.plain_environment()?,
            settings: self.settings().clone(),
            defaults: self.defaults.clone(),
            changes: self.changes.clone(),
            login: self.registration.live.login.clone(),
            users: self.registration.sessions.accounts.access().users.clone(),
            process_id: self.registration.live.process_id,
            activity: self.shown.clone(),
            late_bindings: self.registration.sessions.late_bindings.clone(),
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

    pub(super) async fn plan(
        &mut self,
        query: &Query,
        targets: Option<Vec<Field>>,
        parameters: Parameters,
    ) -> Result<Planned> {
        let (started, query, catalog) = (Instant::now(), query.clone(), self.catalog()?);
        let (values, types): (Vec<_>, Vec<_>) = parameters.into_iter().unzip();
        let (options, demand, remote) =
            (self.settings().plan_options(), self.settings().remote_demand(), self.engine.remote());
        let usage = self.usage();
        let (mut planned, notices, rules) = blocking(move || {
            let (env, parameters) = (catalog.environment(), veer_planner::Parameters::Bound(&types, &values));
            let analyzed = analyze_for(&query, targets.as_deref(), &catalog, &env, parameters)?;
            // Even a query that names no table must meet the caps that another server has stored.
            catalog.rights();
            let (columns, Analyzed { plan: analyzed, notices, .. }) = (Columns::of(&analyzed), analyzed);
            veer_exec::start_samples(&analyzed);
            let chosen = engine_choice::choose(&analyzed, options, &env, demand, remote.as_deref())?;
            let Chosen { optimized: Optimized { plan, notices: later, rules }, options, reason: engine } = chosen;
            let plan = RunningPlan::new(&plan);
            let planned =
                Planned { analyzed, options, plan, usage, columns, env, planning_time: started.elapsed(), engine };
            Ok((planned, [notices, later].concat(), rules))
        })
        .await?;
        // Planning has read the catalog, which may have new caps.
        planned.usage = self.usage();
        self.registration.live.query.planned(&planned.plan, &planned.usage, rules);
        notices.into_iter().for_each(|notice| self.warn(Error::new(SqlState::WARNING, notice)));
        Ok(planned)
    }
}

impl Planned {
    pub fn execute(self, engine: &Engine, formats: Formats) -> RowStream {
        let types = self.columns.types();
        RowStream::running(
            engine.execute(&self.plan, &self.usage, move |batch| Chunk::encode(&batch, &types, &formats, &self.env)),
        )
    }

    pub fn copy(self, engine: &Engine, options: CopyOptions) -> Result<CopyOut> {
        let (binary, columns) = (options.format == CopyFormat::Binary, self.columns.fields.len());
        let encoder = Encoder::new(options, self.columns.fields, self.env)?;
        let (head, tail) = encoder.frame()?;
        let rows = RowStream::running(engine.execute(&self.plan, &self.usage, move |batch| encoder.encode(&batch)));
        Ok(CopyOut { rows, head, tail, binary, columns })
    }
}
