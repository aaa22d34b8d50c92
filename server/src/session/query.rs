//! Plans and runs queries.

use std::sync::Arc;
use std::time::{Duration, Instant};

use veer_exec::Engine;
use veer_expr::{Environment, Error, Field, Result, SqlType, Value};
use veer_planner::parse::{ExplainOptions, Query};
use veer_planner::{Catalog, PhysicalPlan, PlanOptions, Table};

use super::rows::Chunk;
use super::{Formats, RowStream, Session};
use crate::settings::Setting;

pub type Parameters = Vec<(Value, SqlType)>;

/// Each table as it was when first asked for.
pub type Tables = Arc<dyn Catalog + Send + Sync>;

pub struct Planned {
    plan: PhysicalPlan,
    pub columns: Vec<Field>,
    env: Environment,
    planning_time: Duration,
}

/// The tables as the session's `search_path` shows them.
struct Visible {
    tables: Tables,
    public_in_path: bool,
}

impl Catalog for Visible {
    fn table(&self, schema: Option<&str>, name: &str) -> Result<Option<Arc<dyn Table>>> {
        if schema.is_none() && !self.public_in_path { Ok(None) } else { self.tables.table(schema, name) }
    }

    fn table_names(&self) -> Result<Vec<String>> {
        self.tables.table_names()
    }
}

impl Session {
    fn catalog(&mut self) -> Visible {
        let is_public = |schema: &str| schema.eq_ignore_ascii_case("public") || schema == "\"public\"";
        let public_in_path = self.settings().get(Setting::SearchPath).split(',').map(str::trim).any(is_public);
        let fresh: Tables = Arc::new(self.engine.catalog());
        let transaction = self.transaction();
        transaction.has_read = true;
        let tables = match transaction.scope.current.get(Setting::Isolation) {
            "repeatable read" | "serializable" => transaction.tables.get_or_insert(fresh).clone(),
            _ => fresh,
        };
        Visible { tables, public_in_path }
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
        let disabled = self.settings().get(Setting::DisabledRules).split(", ").filter(|rule| !rule.is_empty());
        let options = PlanOptions {
            disabled_rules: disabled.map(str::to_owned).collect(),
            runtime_filters: self.settings().is_on(Setting::Adaptive),
        };
        blocking(move || {
            let analyzed =
                veer_planner::analyze(&query, &catalog, &env, veer_planner::Parameters::Bound(&types, &values))?;
            let plan = veer_planner::optimize(&analyzed.plan, &options);
            Ok(Planned { plan, columns: analyzed.columns, env, planning_time: started.elapsed() })
        })
        .await
    }
}

/// Planning lists files and reads footers, and must not hold up other connections or a cancel request.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}

impl Planned {
    pub fn execute(self, engine: &Engine, formats: Formats) -> RowStream {
        let types: Vec<_> = self.columns.into_iter().map(|column| column.ty).collect();
        RowStream::running(engine.execute(&self.plan, move |batch| Chunk::encode(&batch, &types, &formats, &self.env)))
    }

    pub async fn explain(self, engine: &Engine, options: ExplainOptions) -> Result<RowStream> {
        let started = Instant::now();
        if options.analyze {
            let mut results = engine.execute(&self.plan, |_| Ok(()));
            while results.next().await?.is_some() {}
        }
        let times = [("Planning", Some(self.planning_time)), ("Execution", options.analyze.then(|| started.elapsed()))];
        let mut lines = self.plan.explain(&veer_planner::ExplainOptions {
            analyze: options.analyze,
            verbose: options.verbose,
            hide_costs: !options.costs,
            hide_timing: !options.timing,
        });
        for (phase, time) in times {
            if let Some(time) = time.filter(|_| options.summary) {
                lines.push(format!("{phase} Time: {:.3} ms", time.as_secs_f64() * 1000.0));
            }
        }
        RowStream::of_text(vec![lines], "EXPLAIN")
    }
}
