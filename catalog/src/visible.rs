//! The catalog as one statement of one user sees it.

use std::sync::{Arc, OnceLock};

use tokio::runtime::Handle;
use veer_exec::Engine;
use veer_expr::{Environment, Result};

use crate::access::Rights;
use crate::activity::Activity;
use crate::inputs::Inputs;
use crate::late_bindings::LateBindings;
use crate::settings::{SettingChanges, Settings};
use crate::source::{Listing, Source, View};
use crate::temporary::Temporaries;
use crate::users::{Login, Users};

/// A cheap handle.
#[derive(Clone)]
pub struct Visible {
    pub(crate) statement: Arc<Statement>,
    pub(crate) listing: Arc<OnceLock<Result<Listing>>>,
    pub(crate) rights: Arc<OnceLock<Rights>>,
    /// The view whose text is being analyzed.
    pub(crate) view: Option<Arc<View>>,
    /// Within a stored view, which reads with the rights of the admin who made it.
    pub(crate) unlimited: bool,
    /// Within a stored view that has another owner, the rights that it reads with.
    pub(crate) definer: Option<Arc<Rights>>,
    /// Notes what is read, for the refresh of a materialized view.
    pub(crate) inputs: Option<Arc<Inputs>>,
    /// Whether a view is being analyzed only for its columns.
    pub(crate) describes: bool,
}

/// What a statement takes from its session.
#[derive(Clone)]
pub struct Statement {
    pub stored: Arc<dyn Source>,
    pub temporary: Temporaries,
    pub settings: Settings,
    pub defaults: Settings,
    /// Without a host.
    pub env: Environment,
    pub changes: Arc<SettingChanges>,
    pub login: Login,
    /// Those of the configuration.
    pub users: Users,
    pub process_id: i32,
    pub activity: Arc<dyn Activity>,
    pub late_bindings: Arc<LateBindings>,
    pub engine: Engine,
    pub runtime: Handle,
}

impl std::ops::Deref for Visible {
    type Target = Statement;

    fn deref(&self) -> &Statement {
        &self.statement
    }
}

impl Visible {
    pub fn new(statement: Statement) -> Visible {
        let (statement, listing, rights) = (Arc::new(statement), Arc::default(), Arc::default());
        let visible = Visible {
            statement,
            listing,
            rights,
            view: None,
            unlimited: false,
            definer: None,
            inputs: None,
            describes: false,
        };
        visible.distrust_known_rights();
        visible
    }

    /// As the statement sees it, outside any view.
    pub(crate) fn outermost(&self) -> Visible {
        Visible { view: None, unlimited: false, definer: None, ..self.clone() }
    }

    /// For a look at one of many tables, which must not all stay in memory until the statement ends.
    pub(crate) fn passing(&self) -> Visible {
        Visible { statement: Statement { stored: self.stored.fork(), ..Statement::clone(self) }.into(), ..self.clone() }
    }

    pub fn environment(&self) -> Environment {
        Environment { host: Some(Arc::new(self.outermost())), ..self.env.clone() }
    }
}
