//! The statements that concern only the session.

use veer_expr::{Error, Field, Result, bail, error};
use veer_planner::parse::{Statement, TransactionModes};

use super::transaction::MODES;
use super::{Block, Outcome, RowStream, Session, text_columns};
use crate::settings::{ALL, Setting};

impl Session {
    pub(super) fn command_columns(&self, command: &Statement) -> Result<Option<Vec<Field>>> {
        Ok(match command {
            Statement::Show(Some(name)) => text_columns(&[self.settings().show(name)?.0]),
            Statement::Show(None) => text_columns(&["name", "setting", "description"]),
            _ => None,
        })
    }

    pub(super) fn run_command(&mut self, command: Statement) -> Result<Outcome> {
        let tag = match command {
            Statement::Show(name) => return self.show(name.as_deref()).map(Outcome::Rows),
            Statement::Set { name, value, local } => {
                self.warn_outside_block(local, "SET LOCAL");
                self.set(&name, value, local).map(|()| "SET")?
            }
            Statement::Reset(Some(name)) => self.set(&name, None, false).map(|()| "RESET")?,
            Statement::Reset(None) => {
                self.reset_all();
                "RESET"
            }
            Statement::SetTransaction(modes) => {
                self.warn_outside_block(true, "SET TRANSACTION");
                self.set_modes(modes, true).map(|()| "SET")?
            }
            Statement::SetSessionCharacteristics(modes) => self.set_modes(modes, false).map(|()| "SET")?,
            Statement::Begin { modes, tag } => {
                if self.transaction().is_explicit() {
                    self.warn(error!(ACTIVE_SQL_TRANSACTION, "there is already a transaction in progress"));
                }
                self.transaction().block = Block::Explicit;
                self.set_modes(modes, true).map(|()| tag)?
            }
            Statement::Commit { chain } => self.finish(true, chain)?,
            Statement::Rollback { chain } => self.finish(false, chain)?,
            Statement::Savepoint(name) => self.transaction().savepoint(&name).map(|()| "SAVEPOINT")?,
            Statement::Release(name) => self.transaction().release(&name).map(|()| "RELEASE")?,
            Statement::RollbackTo(name) => self.transaction().roll_back_to(&name).map(|()| "ROLLBACK")?,
            Statement::Discard("ALL") => {
                if self.block() != Block::None {
                    bail!(ACTIVE_SQL_TRANSACTION, "DISCARD ALL cannot run inside a transaction block");
                }
                self.reset_all();
                self.statements.retain(|name, _| name.is_empty());
                self.portals.clear();
                "DISCARD ALL"
            }
            // A session has no cached plans, sequences or temporary tables.
            Statement::Discard(what) => return Ok(Outcome::Done(format!("DISCARD {what}"))),
            Statement::Deallocate(Some(name)) => match self.statements.remove(&name) {
                Some(_) => "DEALLOCATE",
                None => bail!(INVALID_SQL_STATEMENT_NAME, "prepared statement \"{name}\" does not exist"),
            },
            Statement::Deallocate(None) => {
                self.statements.retain(|name, _| name.is_empty());
                "DEALLOCATE ALL"
            }
            Statement::Refused(error) => return Err(error),
            Statement::Query(_) | Statement::Explain { .. } => return Err(Error::internal("a query is not a command")),
        };
        Ok(Outcome::Done(tag.to_owned()))
    }

    pub(super) fn warn(&mut self, warning: Error) {
        if self.settings().get(Setting::ClientMinMessages) != "error" {
            self.notices.push(warning);
        }
    }

    pub(super) fn warn_outside_block(&mut self, applies: bool, command: &str) {
        if applies && self.block() == Block::None {
            self.warn(error!(NO_ACTIVE_SQL_TRANSACTION, "{command} can only be used in transaction blocks"));
        }
    }

    fn show(&mut self, name: Option<&str>) -> Result<RowStream> {
        let settings = &self.transaction().scope.current;
        let all = |text: &dyn Fn(Setting) -> String| ALL.iter().copied().map(text).collect();
        let columns = match name {
            Some(name) => vec![vec![settings.show(name)?.1.to_owned()]],
            None => vec![
                all(&|setting| setting.definition().name.to_owned()),
                all(&|setting| settings.get(setting).to_owned()),
                all(&|setting| setting.definition().description.to_owned()),
            ],
        };
        RowStream::of_text(columns, "SHOW")
    }

    /// No value means the default.
    fn set(&mut self, name: &str, value: Option<String>, local: bool) -> Result<()> {
        if matches!(name, "role" | "session_authorization") {
            // There are no other roles, but connection pools go back to the first one before each use.
            let same = value.as_deref().is_none_or(|role| role == self.user().name || (name, role) == ("role", "none"));
            return if same { Ok(()) } else { Err(Error::unsupported("changing the role")) };
        }
        let value = value.unwrap_or_else(|| self.defaults.show(name).map_or("", |(_, default)| default).to_owned());
        self.transaction().set(name, &value, local)
    }

    fn reset_all(&mut self) {
        let defaults = self.defaults.clone();
        self.transaction().reset_all(&defaults);
    }

    /// Those of this transaction, or else the defaults of later ones.
    fn set_modes(&mut self, modes: TransactionModes, current: bool) -> Result<()> {
        let switch = |mode: Option<bool>| mode.map(|on| if on { "on" } else { "off" });
        let values = [modes.isolation, switch(modes.read_only), switch(modes.deferrable)];
        for ((mode, default), value) in MODES.into_iter().zip(values) {
            if let Some(value) = value {
                self.transaction().set(if current { mode } else { default }.definition().name, value, current)?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, commit: bool, chain: bool) -> Result<&'static str> {
        if chain {
            self.transaction().require_explicit(if commit { "COMMIT AND CHAIN" } else { "ROLLBACK AND CHAIN" })?;
        } else if !self.transaction().is_explicit() {
            self.warn(error!(NO_ACTIVE_SQL_TRANSACTION, "there is no transaction in progress"));
        }
        let (commit, before) = (commit && self.block() != Block::Failed, self.settings().clone());
        self.end_transaction(commit);
        if chain {
            self.transaction().block = Block::Explicit;
            self.transaction().copy_modes(&before);
        }
        Ok(if commit { "COMMIT" } else { "ROLLBACK" })
    }
}
