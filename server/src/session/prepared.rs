//! Prepared statements, which SQL and the protocol share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use veer_catalog::Visible;
use veer_expr::temporal::Timestamptz;
use veer_expr::{ColumnShape, Error, Field, Result, SqlType, Value, bail, error};
use veer_planner::Purpose;
use veer_planner::parse::{Query, Statement};

use super::query::analyze_bound;
use super::{Columns, Parameters, Session, explain};

const MAX_STATEMENTS: usize = 100_000;

pub struct Prepared {
    pub text: Arc<str>,
    /// Absent for an empty query.
    pub statement: Option<Statement>,
    pub parameters: Vec<SqlType>,
    pub columns: Option<Columns>,
    /// Why its columns are not known before it is bound. Its untyped parameters are then read as literals are.
    pub undescribed: Option<Error>,
    /// Its columns are a guess, which binds it only once a client has been told them.
    pub is_provisional: AtomicBool,
    pub time: Timestamptz,
    pub from_sql: bool,
}

impl Prepared {
    /// Before a client is told them, without having bound it.
    pub fn announce_columns(&self) -> Result<()> {
        self.is_provisional.store(false, Relaxed);
        self.undescribed.clone().map_or(Ok(()), Err)
    }

    /// `columns` are those that it has now that it is bound.
    pub fn check_result(&self, columns: Option<&Columns>) -> Result<()> {
        let may_vary = matches!(self.statement, Some(Statement::Fetch { .. }))
            || self.undescribed.is_some()
            || self.is_provisional.load(Relaxed);
        if may_vary { Ok(()) } else { Columns::check_unchanged(self.columns.as_ref(), columns) }
    }

    fn targets(&self) -> Vec<ColumnShape> {
        let typed = |ty: &SqlType| if *ty == SqlType::Unknown { SqlType::Text } else { ty.clone() };
        let field = |(index, ty)| Field { name: format!("${}", index + 1), ty: typed(ty) };
        self.parameters.iter().enumerate().map(field).map(ColumnShape::from).collect()
    }
}

impl Session {
    /// The unnamed one is under the empty name.
    pub fn prepared(&self, name: &str) -> Result<Arc<Prepared>> {
        self.shown.statements.lock().get(name).cloned().ok_or_else(|| match name {
            "" => error!(INVALID_SQL_STATEMENT_NAME, "unnamed prepared statement does not exist"),
            _ => error!(INVALID_SQL_STATEMENT_NAME, "prepared statement \"{name}\" does not exist"),
        })
    }

    /// Whether there was one.
    pub fn deallocate(&self, name: &str) -> bool {
        self.shown.statements.lock().remove(name).is_some()
    }

    pub(super) fn deallocate_all(&self) {
        self.shown.statements.lock().retain(|name, _| name.is_empty());
    }

    pub fn keep(&self, name: String, prepared: Prepared) -> Result<()> {
        let mut statements = self.shown.statements.lock();
        if !name.is_empty() && statements.contains_key(&name) {
            bail!(DUPLICATE_PREPARED_STATEMENT, "prepared statement \"{name}\" already exists");
        } else if !name.is_empty() && statements.len() - usize::from(statements.contains_key("")) >= MAX_STATEMENTS {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a session can have at most {MAX_STATEMENTS} prepared statements");
        }
        statements.insert(name, Arc::new(prepared));
        Ok(())
    }

    /// Finds the types of the parameters that are `Unknown` or missing in `declared`, and of the result.
    pub async fn describe(
        &mut self,
        text: Arc<str>,
        statement: Option<Statement>,
        declared: Vec<SqlType>,
    ) -> Result<Prepared> {
        let (mut parameters, mut columns, mut undescribed) = (declared, None, None);
        let is_provisional = AtomicBool::new(false);
        if let Some(statement) = &statement {
            self.check_runnable(Some(statement))?;
            let inner = match statement {
                Statement::Query(query)
                | Statement::Change(query)
                | Statement::Explain { query, .. }
                | Statement::Declare { query, .. } => Some((query, None)),
                Statement::CreateTable(table) => table.query.as_ref().map(|query| (query, None)),
                Statement::Execute { name, arguments: Some(query), .. } => {
                    Some((query, Some(self.prepared(name)?.targets())))
                }
                _ => None,
            };
            if let Some((query, targets)) = inner {
                match self.analyze(query, targets, parameters.clone()).await {
                    Ok(analyzed) => {
                        (parameters, columns) = (analyzed.parameters.clone(), Some(Columns::of(&analyzed)));
                        is_provisional.store(!analyzed.unbound_versions.is_empty(), Relaxed);
                    }
                    Err(error) if veer_planner::awaits_parameters(&error) => {
                        parameters.resize(parameters.len().max(query.parameter_count()), SqlType::Unknown);
                        undescribed = Some(error);
                    }
                    Err(error) => return Err(error),
                }
            }
            if let Statement::Execute { name, explain: None, .. } = statement
                && let Ok(executed) = self.prepared(name)
            {
                undescribed = executed.undescribed.clone();
                is_provisional.store(executed.is_provisional.load(Relaxed), Relaxed);
            }
            columns = match statement {
                Statement::Query(_) => columns,
                Statement::Change(query) => columns.filter(|_| query.has_returning()),
                Statement::Explain { options, .. } => Some(explain::columns(options).into()),
                // Its cursor may be declared later.
                Statement::Fetch { .. } => self.command_columns(statement).unwrap_or(None),
                command => self.command_columns(command)?,
            };
        }
        Ok(Prepared {
            text,
            statement,
            parameters,
            columns,
            undescribed,
            is_provisional,
            time: Timestamptz::now(),
            from_sql: false,
        })
    }

    pub(super) async fn prepare(&mut self, name: String, types: Option<Query>, statement: Statement) -> Result<()> {
        let declared = match types {
            Some(types) => self.analyze(&types, None, Vec::new()).await?.columns,
            None => Vec::new(),
        };
        let declared = declared.iter().map(|column| column.ty.unmodified()).collect();
        let prepared = self.describe(self.current_text(), Some(statement), declared).await?;
        self.keep(name, Prepared { from_sql: true, ..prepared })
    }

    /// Those of a small query, row after row, cast to `targets`.
    pub(super) async fn values(
        &mut self,
        query: &Query,
        targets: Vec<ColumnShape>,
        outer: Parameters,
    ) -> Result<Vec<Value>> {
        let (query, mut values) = (query.clone(), Vec::new());
        let analyze =
            move |catalog: &Visible| Ok((analyze_bound(catalog, &query, Purpose::Columns(&targets), outer)?, ()));
        let (planned, ()) = self.plan_with(analyze).await?;
        let mut results = self.engine.execute(&planned.plan, &planned.usage, Ok);
        while let Some(batch) = results.next().await? {
            values.extend((0..batch.rows).flat_map(|row| batch.columns.iter().map(move |column| column.get(row))));
        }
        Ok(values)
    }

    /// The values that EXECUTE gives a statement.
    pub(super) async fn arguments(
        &mut self,
        name: &str,
        arguments: Option<&Query>,
        outer: Parameters,
    ) -> Result<Parameters> {
        let prepared = self.prepared(name)?;
        let values = match arguments {
            Some(arguments) => self.values(arguments, prepared.targets(), outer).await?,
            None => Vec::new(),
        };
        let (wanted, given) = (prepared.parameters.len(), values.len());
        if wanted != given {
            return Err(error!(SYNTAX_ERROR, "wrong number of parameters for prepared statement \"{name}\"")
                .with_detail(format!("Expected {wanted} parameters but got {given}.")));
        }
        Ok(values.into_iter().zip(prepared.parameters.clone()).collect())
    }
}
