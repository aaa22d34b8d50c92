//! Plans and runs queries.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::block_in_place;
use veer_catalog::Visible;
use veer_catalog::settings::Setting;
use veer_exec::{Chosen, Engine, Usage};
use veer_expr::{ColumnShape, Environment, Error, Result, SqlState, SqlType, Value};
use veer_planner::parse::Query;
use veer_planner::{Analyzed, Optimized, Plan, PlanOptions, Purpose, RunningPlan, analyze_for};

use super::{Chunk, Columns, Formats, RowStream, Session, engine_choice};
use crate::blocking::blocking;

pub type Parameters = Vec<(Value, SqlType)>;

pub struct Planned {
    pub(super) analyzed: Plan,
    pub(super) options: PlanOptions,
    pub(super) plan: RunningPlan,
    pub(super) usage: Arc<Usage>,
    pub columns: Columns,
    pub(super) env: Environment,
    pub(super) planning_time: Duration,
    /// The engine and why it was chosen, if there was a choice.
    pub(super) engine: Option<String>,
}

/// With the values of its parameters.
pub fn analyze_bound(catalog: &Visible, query: &Query, purpose: Purpose, parameters: Parameters) -> Result<Analyzed> {
    let (values, types): (Vec<_>, Vec<_>) = parameters.into_iter().unzip();
    analyze_for(query, purpose, catalog, &catalog.environment(), veer_planner::Parameters::Bound(&types, &values))
}

/// Those of a table that is changed.
pub fn privileges_for(command: &str) -> &'static [&'static str] {
    match command {
        "INSERT" | "COPY FROM" => &["insert"],
        "UPDATE" => &["update"],
        "DELETE" => &["delete"],
        _ => &["insert", "update", "delete"],
    }
}

/// Runs `analyze` with the purpose that a change has, or else with `other`.
pub fn with_purpose<T>(
    catalog: &Visible,
    query: &Query,
    other: Purpose,
    analyze: impl FnOnce(Purpose) -> Result<T>,
) -> Result<T> {
    let Some((command, table)) = query.changed_table() else { return analyze(other) };
    analyze(Purpose::Change(&catalog.target(&catalog.writable(&table, command, privileges_for(command))?)?))
}

/// Leaves a change only the columns of RETURNING.
pub fn as_described(mut analyzed: Analyzed, purpose: Purpose) -> Analyzed {
    if let Purpose::Change(target) = purpose {
        analyzed.columns.drain(..target.shape.columns.len() + veer_planner::CHANGE_COLUMNS);
        analyzed.origins.clear();
    }
    analyzed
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
        let stored = match transaction.scope.current.get(Setting::Isolation) {
            "repeatable read" | "serializable" => transaction.tables.get_or_insert(fresh).successor(),
            _ => fresh,
        };
        let draft = &mut transaction.scope.draft;
        let stored =
            Arc::new(if draft.has_steps() { block_in_place(|| draft.amend(stored)) } else { draft.amend(stored) }?);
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

    /// `targets` are the parameters that it gives values for, if it does.
    pub(super) async fn analyze(
        &mut self,
        query: &Query,
        targets: Option<Vec<ColumnShape>>,
        declared: Vec<SqlType>,
    ) -> Result<Analyzed> {
        let (is_trivial, query, catalog) = (query.is_trivial(), query.clone(), self.catalog()?);
        let analyze = move || {
            let parameters = veer_planner::Parameters::Declared(&declared);
            with_purpose(&catalog, &query, targets.as_deref().map_or(Purpose::Result, Purpose::Columns), |purpose| {
                Ok(as_described(analyze_for(&query, purpose, &catalog, &catalog.environment(), parameters)?, purpose))
            })
        };
        if is_trivial { analyze() } else { blocking(analyze).await }
    }

    pub(super) async fn plan(&mut self, query: &Query, parameters: Parameters) -> Result<Planned> {
        let query = query.clone();
        let analyze = move |catalog: &Visible| {
            with_purpose(catalog, &query, Purpose::Result, |purpose| {
                Ok((analyze_bound(catalog, &query, purpose, parameters)?, ()))
            })
        };
        Ok(self.plan_with(analyze).await?.0)
    }

    /// `analyze` may block, and also gives whatever else it has found.
    pub(super) async fn plan_with<T: Send + 'static>(
        &mut self,
        analyze: impl FnOnce(&Visible) -> Result<(Analyzed, T)> + Send + 'static,
    ) -> Result<(Planned, T)> {
        let (started, catalog) = (Instant::now(), self.catalog()?);
        // Another engine would not see the transaction's own rows.
        let demand = self.settings().remote_demand().filter(|_| !self.transaction().scope.draft.has_tables());
        let (options, remote, usage) = (self.settings().plan_options(), self.engine.remote(), self.usage());
        let (mut planned, found, notices, rules) = blocking(move || {
            let (env, (analyzed, found)) = (catalog.environment(), analyze(&catalog)?);
            // Even a query that names no table must meet the caps that another server has stored.
            catalog.rights();
            let (columns, Analyzed { plan: analyzed, notices, .. }) = (Columns::of(&analyzed), analyzed);
            veer_exec::start_samples(&analyzed);
            let chosen = engine_choice::choose(&analyzed, options, &env, demand, remote.as_deref())?;
            let Chosen { optimized: Optimized { plan, notices: later, rules }, options, reason: engine } = chosen;
            let plan = RunningPlan::new(&plan);
            let planned =
                Planned { analyzed, options, plan, usage, columns, env, planning_time: started.elapsed(), engine };
            Ok((planned, found, [notices, later].concat(), rules))
        })
        .await?;
        // Planning has read the catalog, which may have new caps.
        planned.usage = self.usage();
        self.registration.live.query.planned(&planned.plan, &planned.usage, rules);
        notices.into_iter().for_each(|notice| self.warn(Error::new(SqlState::WARNING, notice)));
        Ok((planned, found))
    }
}

impl Planned {
    pub fn execute(self, engine: &Engine, formats: Formats) -> RowStream {
        let types = self.columns.types();
        RowStream::running(
            engine.execute(&self.plan, &self.usage, move |batch| Chunk::encode(&batch, &types, &formats, &self.env)),
        )
    }
}
