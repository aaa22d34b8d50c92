//! DO blocks.

use veer_expr::{Error, Field, Result, SqlType, Value, bail};
use veer_planner::parse::{Query, Statement, Step};

use super::{Block, Formats, Outcome, Parameters, Session};

impl Session {
    /// Its statements commit or fail together.
    pub(super) async fn run_block(&mut self, steps: &[Step]) -> Result<()> {
        if self.block() == Block::None {
            self.transaction().block = Block::Implicit;
        }
        self.is_last_statement = false;
        let mut pending: Vec<_> = steps.iter().rev().collect();
        while let Some(step) = pending.pop() {
            match step {
                // The statement's positions are those of the block's text, which the client doesn't have.
                Step::Run(statement) => self.run_step(statement).await.map_err(Error::without_position)?,
                Step::If { branches, otherwise } => {
                    let mut chosen = otherwise;
                    for (condition, steps) in branches {
                        if self.holds(condition).await.map_err(Error::without_position)? {
                            chosen = steps;
                            break;
                        }
                    }
                    pending.extend(chosen.iter().rev());
                }
            }
        }
        Ok(())
    }

    async fn run_step(&mut self, statement: &Statement) -> Result<()> {
        if matches!(
            statement,
            Statement::Begin { .. }
                | Statement::Commit { .. }
                | Statement::Rollback { .. }
                | Statement::Savepoint(_)
                | Statement::Release(_)
                | Statement::RollbackTo(_)
                | Statement::CopyFrom { .. }
                | Statement::CopyTo { path: None, .. }
        ) {
            return Err(Error::unsupported("transaction control or a client's COPY in a DO block"));
        }
        let bound = Box::pin(self.bind(statement, Parameters::default())).await?;
        if bound.columns().is_some() {
            bail!(SYNTAX_ERROR, "query has no destination for result data");
        }
        let _: Outcome = Box::pin(self.start(bound, Formats::default())).await?;
        self.settle()
    }

    async fn holds(&mut self, condition: &Query) -> Result<bool> {
        let target = Field { name: "condition".to_owned(), ty: SqlType::Bool };
        Ok(self.values(condition, vec![target.into()], Parameters::default()).await? == [Value::Bool(true)])
    }
}
