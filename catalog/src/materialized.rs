//! Materialized views: tables whose definition has a view. The calls block.

use std::sync::Arc;

use veer_expr::{Environment, Result, bail, error};
use veer_planner::parse::{RelationKind, TableName, ViewDefinition};
use veer_planner::{Analyzed, Parameters, Purpose, Table, analyze_for};
use veer_storage::definitions::Name;

use crate::access::Rights;
use crate::activity::Lent;
use crate::draft::Draft;
use crate::inputs::Inputs;
use crate::settings::Setting;
use crate::stored::stored_view;
use crate::tables::shape_of_rows;
use crate::views::bound_settings;
use crate::visible::{Statement, Visible};
use crate::writable::Writable;

/// The counter that is committed with its rows. It has the fingerprint of their inputs, or one of the two values below.
const COUNTER: &str = "veer.refresh";
const UNPOPULATED: i64 = 0;
const UNREPEATABLE: i64 = 1;

/// A refresh that has been analyzed.
pub struct Refresh(Arc<Inputs>);

impl Refresh {
    fn counter(&self) -> Option<i64> {
        self.0.fingerprint().map(|hash| ((hash >> 1) as i64).max(UNREPEATABLE + 1))
    }

    pub fn is_needless(&self, view: &Writable) -> bool {
        self.counter().is_some_and(|counter| view.counter(COUNTER) == Some(counter))
    }

    /// `view` has the new rows.
    pub fn finish(&self, view: &Writable) -> Result<Writable> {
        view.with_counter(COUNTER, self.counter().unwrap_or(UNREPEATABLE))
    }
}

impl Writable {
    pub fn unpopulated(&self) -> Result<Writable> {
        self.emptied()?.with_counter(COUNTER, UNPOPULATED)
    }
}

pub(crate) fn is_populated(table: &Arc<dyn Table>) -> bool {
    veer_exec::scannable(table).stored().and_then(|stored| stored.counter(COUNTER)) != Some(UNPOPULATED)
}

impl Draft {
    /// As [`Draft::create_table`].
    pub fn create_materialized(
        &mut self,
        catalog: &Visible,
        name: TableName,
        definition: &ViewDefinition,
    ) -> Result<Writable> {
        let view = catalog.view_object(catalog.new_view(definition)?.view)?;
        let rows =
            analyze_for(&definition.query, Purpose::Table, catalog, &catalog.environment(), Parameters::NONE)?.plan;
        self.create_table(catalog, name, &shape_of_rows(&rows, &definition.columns)?, Some(view))?.unpopulated()
    }
}

impl Visible {
    /// The query runs as the view's owner, who could else use the rights of an admin who refreshes it.
    pub fn analyze_refresh(&self, writable: &Writable) -> Result<(Analyzed, Refresh)> {
        let Writable { schema, name, .. } = writable;
        let view = stored_view(self.stored.definitions()?, &Name::of_relation(schema, name))?;
        let inputs = Arc::new(Inputs::default());
        // What the query sets ends with it.
        let statement = Statement { changes: Arc::default(), ..Statement::clone(self) };
        let mut acting = Visible { inputs: Some(inputs.clone()), statement: statement.clone().into(), ..self.clone() };
        if let Some(owner) = &view.owner {
            let env = Environment { user: owner[..].into(), ..self.env.clone() };
            let activity =
                if *owner == self.login.name { self.activity.clone() } else { Arc::new(Lent(self.activity.clone())) };
            acting.statement = Statement { env, activity, ..statement }.into();
            (acting.rights, acting.listing) =
                (Arc::new(Rights::of(owner, &self.current_directory()?).into()), Arc::default());
        }
        let (env, printing) = (acting.environment(), [Setting::ExtraFloatDigits, Setting::ByteaOutput]);
        inputs.add((bound_settings(&self.settings), printing.map(|it| self.settings.get(it))));
        inputs.add((&env.user, &env.session_user, &env.database, env.collation.name));
        let view = acting.opened(schema, view.into())?;
        let analyzed =
            analyze_for(&view.query, Purpose::Table, &*view.catalog, &view.environment(&env), Parameters::NONE);
        let analyzed = analyzed.map_err(|error| error.without_position())?;
        if analyzed.plan.is_volatile() {
            inputs.add_unknown();
        }
        let mut pairs = writable.shape().columns.iter().zip(&analyzed.columns);
        if let Some((own, new)) = pairs.find(|(own, new)| own.ty != new.ty) {
            let error = error!(
                DATATYPE_MISMATCH,
                "column \"{}\" is of type {} but its query now gives {}", own.name, own.ty, new.ty
            );
            return Err(error.with_hint("Drop the materialized view, and make it again."));
        }
        Ok((analyzed, Refresh(inputs)))
    }

    pub fn materialized(&self, name: &TableName) -> Result<Writable> {
        let writable = self.writable(name, "REFRESH MATERIALIZED VIEW", &["maintain"])?;
        if writable.kind != RelationKind::MaterializedView {
            bail!(WRONG_OBJECT_TYPE, "\"{}\" is not a materialized view", writable.name);
        }
        Ok(writable)
    }
}
