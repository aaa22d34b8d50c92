//! One client's state, and the life of its statements: describe, bind, start.

mod alterations;
mod blocks;
mod changes;
mod columns;
mod command;
mod constant;
mod cursor;
mod definitions;
mod engine_choice;
mod explain;
mod export;
mod faithful;
mod fetch;
mod fill;
mod functions;
mod identity;
mod maintenance;
mod portal;
mod prepared;
mod query;
mod rows;
mod shown;
mod sifter;
mod tables;
mod temporary;
mod transaction;
mod writes;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use columns::{CHANGED_RESULT, Columns, is_number};
pub use export::CopyOut;
pub use portal::{Portal, PortalState};
pub use prepared::Prepared;
pub use query::Parameters;
pub use rows::{Chunk, Formats, RowStream, framed};
pub use transaction::Block;
use veer_catalog::settings::{Setting, SettingChanges, Settings};
use veer_catalog::{Directory, Login, Temporaries};
use veer_exec::{Engine, Tenant, Usage};
use veer_expr::format::parse_zone;
use veer_expr::temporal::Timestamptz;
use veer_expr::{Collation, Ctype, Environment, Error, Field, Result, SqlType, bail, error};
use veer_planner::RunningPlan;
use veer_planner::parse::{ExplainOptions, Statement};

use crate::accounts::Accounts;
use crate::activity::Registration;
use crate::copy::Loader;
use constant::Constant;
use query::Planned;
use shown::Shown;
use transaction::Transaction;

pub struct Session {
    engine: Engine,
    pub registration: Registration,
    tenant: Arc<Tenant>,
    /// What RESET goes back to.
    defaults: Settings,
    committed: Settings,
    temporary: Temporaries,
    transaction: Option<Transaction>,
    /// Whether nothing follows the running statement before the end of an implicit transaction.
    pub is_last_statement: bool,
    /// When the message that is being answered arrived.
    pub statement_start: Timestamptz,
    /// The last environment, and the settings that it was made of.
    environment: Option<(Settings, Environment)>,
    last_constant: Option<Arc<Constant>>,
    shown: Arc<Shown>,
    changes: Arc<SettingChanges>,
    /// The unnamed portal is under the empty name.
    pub portals: HashMap<String, Portal>,
    /// Warnings that the client has yet to be sent.
    pub notices: Vec<Error>,
}

/// A statement that is ready to run.
pub enum Bound {
    Query(Box<Planned>),
    Constant(Arc<Constant>),
    Explain(Box<Planned>, ExplainOptions),
    Command(Box<Statement>, Parameters, Option<Columns>),
}

pub enum Outcome {
    /// With the command tag.
    Done(String),
    Rows(RowStream),
    CopyOut(CopyOut),
    CopyIn(Box<Loader>),
}

fn text_columns(names: &[&str]) -> Option<Columns> {
    Some(names.iter().map(|&name| Field { name: name.to_owned(), ty: SqlType::Text }).collect::<Vec<_>>().into())
}

impl Bound {
    pub fn plan(&self) -> Option<&RunningPlan> {
        if let Bound::Query(planned) | Bound::Explain(planned, _) = self { Some(&planned.plan) } else { None }
    }

    /// Absent if it gives no rows.
    pub fn columns(&self) -> Option<Columns> {
        match self {
            Bound::Query(planned) => Some(planned.columns.clone()),
            Bound::Constant(row) => Some(row.columns.clone()),
            Bound::Explain(_, options) => Some(explain::columns(options).into()),
            Bound::Command(.., columns) => columns.clone(),
        }
    }
}

impl Session {
    pub fn new(engine: Engine, mut settings: Settings, registration: Registration) -> Session {
        let user = &registration.live.login;
        let directory = directory(&engine, &registration.sessions.accounts, user);
        settings.put(Setting::SessionAuthorization, &user.name);
        settings.put(Setting::IsSuperuser, identity::switch(directory.is_admin(identity::current_user(&settings))));
        Session {
            tenant: engine.tenant(&user.name),
            engine,
            shown: Arc::new(Shown::new(&registration)),
            registration,
            committed: settings.clone(),
            defaults: settings,
            transaction: None,
            is_last_statement: false,
            statement_start: Timestamptz::now(),
            temporary: Temporaries::default(),
            environment: None,
            last_constant: None,
            changes: Arc::default(),
            portals: HashMap::new(),
            notices: Vec::new(),
        }
    }

    /// As it was last read, which takes no time.
    fn directory(&self) -> Directory {
        directory(&self.engine, &self.registration.sessions.accounts, &self.registration.live.login)
    }

    /// For a query that starts now.
    fn usage(&self) -> Arc<Usage> {
        Usage::new(&self.tenant, self.directory().caps(self.settings(), &self.registration.sessions.settings))
    }

    pub fn settings(&self) -> &Settings {
        self.transaction.as_ref().map_or(&self.committed, |transaction| &transaction.scope.current)
    }

    pub fn environment(&mut self) -> Result<Environment> {
        Ok(self.visible()?.environment())
    }

    /// Without the catalog.
    fn plain_environment(&mut self) -> Result<Environment> {
        let (now, settings) = (self.transaction().started, self.settings().clone());
        let env = match self.environment.take() {
            Some((known, env)) if known == settings => {
                Environment { now, statement_start: self.statement_start, ..env }
            }
            _ => Environment {
                time_zone: parse_zone(settings.get(Setting::TimeZone))?,
                ansi_mode: settings.is_on(Setting::AnsiMode),
                now,
                statement_start: self.statement_start,
                ctype: Ctype::default(),
                collation: Collation::named(settings.get(Setting::Collation)).unwrap_or_default(),
                fixed_settings: None,
                extra_float_digits: settings.get(Setting::ExtraFloatDigits).parse().map_err(Error::internal)?,
                styles: settings.styles(),
                user: identity::current_user(&settings).into(),
                session_user: settings.get(Setting::SessionAuthorization).into(),
                database: self.registration.live.database.clone(),
                host: None,
                origin: None,
            },
        };
        Ok(self.environment.insert((settings, env)).1.clone())
    }

    fn current_text(&self) -> Arc<str> {
        self.registration.live.activity.lock().query.clone()
    }

    /// Follows a statement, and makes the changes that its calls of `set_config` asked for.
    pub fn settle(&mut self) -> Result<()> {
        self.changes
            .take()
            .into_iter()
            .try_for_each(|change| self.set(&change.name, Some(change.value), change.is_local))
    }

    /// Completes when a statement that starts now has run too long, which may be never.
    pub fn statement_timeout(&self) -> impl Future<Output = Error> + use<> {
        /// A cap may be set, or first be read, while the statement runs.
        const CAP_INTERVAL: Duration = Duration::from_millis(100);
        let own = self.settings().duration(Setting::StatementTimeout);
        let Registration { sessions, live } = &self.registration;
        let may_be_capped = !self.directory().is_admin(&live.login.name);
        let source = may_be_capped.then(|| (self.engine.clone(), sessions.accounts.clone(), live.clone()));
        let transaction_left = self.transaction_time_left();
        async move {
            let began = Instant::now();
            loop {
                let cap = source
                    .as_ref()
                    .and_then(|(engine, accounts, live)| directory(engine, accounts, &live.login).longest_statement());
                let left = own.into_iter().chain(cap).min().map(|limit| limit.saturating_sub(began.elapsed()));
                if left == Some(Duration::ZERO) {
                    return error!(QUERY_CANCELED, "canceling statement due to statement timeout");
                }
                let transaction_left = transaction_left.map(|left| left.saturating_sub(began.elapsed()));
                if transaction_left == Some(Duration::ZERO) {
                    return transaction_timed_out();
                }
                sleep(left.into_iter().chain(transaction_left).chain(may_be_capped.then_some(CAP_INTERVAL)).min())
                    .await;
            }
        }
    }

    /// Completes when a client that falls silent now has been so too long, which may be never.
    pub fn idle_timeout(&self) -> impl Future<Output = Error> + use<> {
        let in_transaction = self.transaction.is_some();
        let setting = if in_transaction { Setting::IdleInTransactionTimeout } else { Setting::IdleTimeout };
        let limit = self.settings().duration(setting);
        let transaction_left = self.transaction_time_left().filter(|_| in_transaction);
        async move {
            if let Some(left) = transaction_left.filter(|left| limit.is_none_or(|limit| *left <= limit)) {
                sleep(Some(left)).await;
                return transaction_timed_out();
            }
            sleep(limit).await;
            match in_transaction {
                true => error!(
                    IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
                    "terminating connection due to idle-in-transaction timeout"
                ),
                false => error!(IDLE_SESSION_TIMEOUT, "terminating connection due to idle-session timeout"),
            }
        }
    }

    /// Of the open transaction, or of one that starts now.
    fn transaction_time_left(&self) -> Option<Duration> {
        let limit = self.settings().duration(Setting::TransactionTimeout)?;
        let micros = self.transaction.as_ref().map_or(0, |it| Timestamptz::now().0 - it.started.0);
        Some(limit.saturating_sub(Duration::from_micros(micros.try_into().unwrap_or(0))))
    }

    pub fn block(&self) -> Block {
        self.transaction.as_ref().map_or(Block::None, |transaction| transaction.block)
    }

    /// Starts one if none is open.
    fn transaction(&mut self) -> &mut Transaction {
        self.transaction
            .get_or_insert_with(|| Transaction::new(&self.committed, self.temporary.clone(), self.statement_start))
    }

    /// One that cannot be committed is rolled back.
    fn commit(&mut self) -> Result<()> {
        let outcome = self.commit_draft();
        self.end_transaction(outcome.is_ok());
        outcome
    }

    fn end_transaction(&mut self, commit: bool) {
        if let Some(transaction) = self.transaction.take().filter(|_| commit) {
            self.committed = transaction.scope.lasting;
            self.temporary = temporary::committed(transaction.scope.temporary);
        }
        self.portals.retain(|_, portal| portal.holds && (commit || portal.number == 0));
        self.portals.values_mut().for_each(|portal| portal.number = 0);
    }

    /// Precedes each statement of a simple query.
    pub fn begin_statement(&mut self, one_of_several: bool) {
        self.is_last_statement = !one_of_several;
        if one_of_several && self.block() == Block::None {
            self.transaction().block = Block::Implicit;
        }
    }

    /// Follows a simple query, or a Sync.
    pub fn commit_implicit(&mut self) -> Result<()> {
        if matches!(self.block(), Block::None | Block::Implicit) { self.commit() } else { Ok(()) }
    }

    /// Follows any error.
    pub fn fail(&mut self) {
        self.changes.take();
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

    /// Plans a query, with its parameters as constants so that they prune.
    pub async fn bind(&mut self, statement: &Statement, mut parameters: Parameters) -> Result<Bound> {
        self.check_runnable(Some(statement))?;
        let (mut statement, prepared) = (
            statement,
            if let Statement::Execute { name, .. } = statement { Some(self.prepared(name)?) } else { None },
        );
        if let (Statement::Execute { name, arguments, explain }, Some(prepared)) = (statement, &prepared) {
            parameters = Box::pin(self.arguments(name, arguments.as_ref(), parameters)).await?;
            let inner = prepared.statement.as_ref().filter(|inner| !matches!(inner, Statement::Execute { .. }));
            statement = inner.ok_or_else(|| Error::unsupported("EXECUTE of this statement"))?;
            if let Some(options) = explain {
                return match statement {
                    Statement::Change(_) if options.analyze => Err(Error::unsupported("EXPLAIN ANALYZE of a change")),
                    Statement::Query(query) | Statement::Change(query) => {
                        Ok(Bound::Explain(Box::pin(self.plan(query, parameters)).await?.into(), *options))
                    }
                    _ => Err(Error::unsupported("EXPLAIN of this statement")),
                };
            }
        }
        let bound = match statement {
            Statement::Query(query) => match self.constant(query, &parameters)? {
                Some(row) => Bound::Constant(row),
                None => Bound::Query(Box::pin(self.plan(query, parameters)).await?.into()),
            },
            Statement::Explain { query, options } => {
                Bound::Explain(Box::pin(self.plan(query, parameters)).await?.into(), *options)
            }
            Statement::Change(query) if query.has_returning() => {
                let columns = Box::pin(self.returned_columns(query, parameters.clone())).await?;
                Bound::Command(statement.clone().into(), parameters, Some(columns))
            }
            command => Bound::Command(command.clone().into(), parameters, self.command_columns(command)?),
        };
        prepared.map_or(Ok(()), |prepared| prepared.check_result(bound.columns().as_ref()))?;
        Ok(bound)
    }

    /// In a simple query, only FETCH from a binary cursor gives anything but text.
    pub fn simple_formats(&self, statement: &Statement) -> Formats {
        let cursor = if let Statement::Fetch { name, .. } = statement { self.portals.get(name) } else { None };
        cursor.map(|cursor| cursor.formats.clone()).unwrap_or_default()
    }

    pub async fn start(&mut self, bound: Bound, formats: Formats) -> Result<Outcome> {
        self.check_runnable(if let Bound::Command(command, ..) = &bound { Some(command) } else { None })?;
        match bound {
            Bound::Query(planned) => Ok(Outcome::Rows(planned.execute(&self.engine, formats))),
            Bound::Constant(row) => row.encode(&formats).map(Outcome::Rows),
            Bound::Explain(planned, options) => {
                Ok(Outcome::Rows(Box::pin(planned.explain(&self.engine, options)).await?))
            }
            Bound::Command(command, parameters, _) => Box::pin(self.run_with_rows(*command, parameters, formats)).await,
        }
    }
}

fn directory(engine: &Engine, accounts: &Accounts, login: &Login) -> Directory {
    Directory {
        users: accounts.access().users.clone(),
        stored: engine.lakes().definitions.latest(),
        login: login.clone(),
    }
}

fn transaction_timed_out() -> Error {
    error!(TRANSACTION_TIMEOUT, "terminating connection due to transaction timeout")
}

/// No time means for ever.
async fn sleep(time: Option<Duration>) {
    match time {
        Some(time) => tokio::time::sleep(time).await,
        None => std::future::pending().await,
    }
}
