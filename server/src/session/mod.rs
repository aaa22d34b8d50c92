//! One client's state, and the life of its statements: describe, bind, start.

mod command;
mod explain;
mod query;
mod rows;
mod transaction;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub use query::Parameters;
pub use rows::{Formats, RowStream};
pub use transaction::Block;
use veer_exec::Engine;
use veer_expr::temporal::Zone;
use veer_expr::{Environment, Error, Field, Result, SqlType, bail, error};
use veer_planner::parse::{ExplainOptions, Statement};

use crate::activity::Registration;
use crate::settings::{Setting, Settings};
use crate::users::User;
use query::Planned;
use transaction::Transaction;

pub struct Session {
    engine: Engine,
    pub registration: Registration,
    /// What RESET goes back to.
    defaults: Settings,
    committed: Settings,
    transaction: Option<Transaction>,
    /// The unnamed statement and portal are under the empty name.
    pub statements: HashMap<String, Arc<Prepared>>,
    pub portals: HashMap<String, Portal>,
    /// Warnings that the client has yet to be sent.
    pub notices: Vec<Error>,
}

pub struct Prepared {
    pub text: Arc<str>,
    /// Absent for an empty query.
    pub statement: Option<Statement>,
    pub parameters: Vec<SqlType>,
    pub columns: Option<Vec<Field>>,
}

pub struct Portal {
    pub text: Arc<str>,
    pub columns: Option<Vec<Field>>,
    pub formats: Formats,
    pub state: PortalState,
}

pub enum PortalState {
    Empty,
    Ready(Bound),
    Running(RowStream),
    Finished,
}

/// A statement that is ready to run.
pub enum Bound {
    Query(Planned),
    Explain(Planned, ExplainOptions),
    Command(Statement, Option<Vec<Field>>),
}

pub enum Outcome {
    /// With the command tag.
    Done(String),
    Rows(RowStream),
}

fn text_columns(names: &[&str]) -> Option<Vec<Field>> {
    Some(names.iter().map(|&name| Field { name: name.to_owned(), ty: SqlType::Text }).collect())
}

impl Bound {
    /// Absent if it gives no rows.
    pub fn columns(&self) -> Option<Vec<Field>> {
        match self {
            Bound::Query(planned) => Some(planned.columns.clone()),
            Bound::Explain(_, options) => Some(explain::columns(options)),
            Bound::Command(_, columns) => columns.clone(),
        }
    }
}

impl Session {
    pub fn new(engine: Engine, mut settings: Settings, registration: Registration) -> Session {
        let user = &registration.live.user;
        settings.put(Setting::SessionAuthorization, &user.name);
        settings.put(Setting::IsSuperuser, if user.is_admin { "on" } else { "off" });
        Session {
            engine,
            registration,
            committed: settings.clone(),
            defaults: settings,
            transaction: None,
            statements: HashMap::new(),
            portals: HashMap::new(),
            notices: Vec::new(),
        }
    }

    pub fn user(&self) -> &User {
        &self.registration.live.user
    }

    pub fn settings(&self) -> &Settings {
        self.transaction.as_ref().map_or(&self.committed, |transaction| &transaction.scope.current)
    }

    pub fn environment(&mut self) -> Result<Environment> {
        let (now, settings) = (self.transaction().started, self.settings());
        Ok(Environment {
            time_zone: Zone::from_setting(settings.get(Setting::TimeZone))?,
            ansi_mode: settings.is_on(Setting::AnsiMode),
            now,
            extra_float_digits: settings.get(Setting::ExtraFloatDigits).parse().map_err(Error::internal)?,
            user: self.user().name[..].into(),
            database: self.registration.live.database.clone(),
        })
    }

    /// Completes when a statement that starts now has run too long, which may be never.
    pub fn statement_timeout(&self) -> impl Future<Output = Error> + use<> {
        after(self.settings().duration(Setting::StatementTimeout), || {
            error!(QUERY_CANCELED, "canceling statement due to statement timeout")
        })
    }

    /// Completes when a client that falls silent now has been so too long, which may be never.
    pub fn idle_timeout(&self) -> impl Future<Output = Error> + use<> {
        let in_transaction = self.transaction.is_some();
        let setting = if in_transaction { Setting::IdleInTransactionTimeout } else { Setting::IdleTimeout };
        after(self.settings().duration(setting), move || match in_transaction {
            true => {
                error!(IDLE_IN_TRANSACTION_SESSION_TIMEOUT, "terminating connection due to idle-in-transaction timeout")
            }
            false => error!(IDLE_SESSION_TIMEOUT, "terminating connection due to idle-session timeout"),
        })
    }

    pub fn block(&self) -> Block {
        self.transaction.as_ref().map_or(Block::None, |transaction| transaction.block)
    }

    /// Starts one if none is open.
    fn transaction(&mut self) -> &mut Transaction {
        self.transaction.get_or_insert_with(|| Transaction::new(&self.committed))
    }

    fn end_transaction(&mut self, commit: bool) {
        if let Some(transaction) = self.transaction.take().filter(|_| commit) {
            self.committed = transaction.scope.lasting;
        }
        self.portals.clear();
    }

    /// Precedes each statement of a simple query.
    pub fn begin_statement(&mut self, one_of_several: bool) {
        if one_of_several && self.block() == Block::None {
            self.transaction().block = Block::Implicit;
        }
    }

    /// Follows a simple query, or a Sync.
    pub fn commit_implicit(&mut self) {
        if matches!(self.block(), Block::None | Block::Implicit) {
            self.end_transaction(true);
        }
    }

    /// Follows any error.
    pub fn fail(&mut self) {
        match &mut self.transaction {
            Some(transaction) if transaction.is_explicit() => transaction.fail(&self.committed),
            _ => self.end_transaction(false),
        }
    }

    /// A failed transaction takes only the statements that end the failure.
    pub fn check_runnable(&self, statement: Option<&Statement>) -> Result<()> {
        let ends =
            matches!(statement, Some(Statement::Commit { .. } | Statement::Rollback { .. } | Statement::RollbackTo(_)));
        if self.block() == Block::Failed && !ends {
            bail!(
                IN_FAILED_SQL_TRANSACTION,
                "current transaction is aborted, commands ignored until end of transaction block"
            );
        }
        Ok(())
    }

    /// Finds the types of the parameters that are `Unknown` or missing in `declared`, and of the result.
    pub async fn describe(
        &mut self,
        text: Arc<str>,
        statement: Option<Statement>,
        declared: Vec<SqlType>,
    ) -> Result<Prepared> {
        if statement.is_some() {
            self.check_runnable(statement.as_ref())?;
        }
        let (parameters, columns) = match &statement {
            Some(Statement::Query(query)) => {
                self.analyze(query, declared).await.map(|(types, columns)| (types, Some(columns)))?
            }
            Some(Statement::Explain { query, options }) => {
                (self.analyze(query, declared).await?.0, Some(explain::columns(options)))
            }
            Some(command) => (declared, self.command_columns(command)?),
            None => (declared, None),
        };
        Ok(Prepared { text, statement, parameters, columns })
    }

    /// Plans a query, with its parameters as constants so that they prune.
    pub async fn bind(&mut self, statement: &Statement, parameters: Parameters) -> Result<Bound> {
        self.check_runnable(Some(statement))?;
        Ok(match statement {
            Statement::Query(query) => Bound::Query(self.plan(query, parameters).await?),
            Statement::Explain { query, options } => Bound::Explain(self.plan(query, parameters).await?, *options),
            command => Bound::Command(command.clone(), self.command_columns(command)?),
        })
    }

    pub async fn start(&mut self, bound: Bound, formats: Formats) -> Result<Outcome> {
        self.check_runnable(if let Bound::Command(command, _) = &bound { Some(command) } else { None })?;
        match bound {
            Bound::Query(planned) => Ok(Outcome::Rows(planned.execute(&self.engine, formats))),
            Bound::Explain(planned, options) => Ok(Outcome::Rows(planned.explain(&self.engine, options).await?)),
            Bound::Command(command, _) => self.run_command(command),
        }
    }
}

async fn after(time: Option<Duration>, error: impl FnOnce() -> Error) -> Error {
    match time {
        Some(time) => tokio::time::sleep(time).await,
        None => std::future::pending().await,
    }
    error()
}
