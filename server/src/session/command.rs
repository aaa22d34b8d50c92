//! The statements that concern only the session.

use veer_catalog::settings::Setting;
use veer_expr::{Error, Result, SqlState, bail, error};
use veer_planner::parse::{Statement, TransactionModes};

use super::portal::no_cursor;
use super::transaction::MODES;
use super::writes::{Write, is_write};
use super::{Block, Columns, Formats, Outcome, Parameters, RowStream, Session, explain, text_columns};

impl Session {
    pub(super) fn command_columns(&self, command: &Statement) -> Result<Option<Columns>> {
        Ok(match command {
            Statement::Show(Some(name)) => text_columns(&[self.settings().show(name)?.0]),
            Statement::Show(None) => text_columns(&["name", "setting", "description"]),
            Statement::Execute { explain: Some(options), .. } => Some(explain::columns(options).into()),
            Statement::Execute { name, .. } => self.prepared(name)?.columns.clone(),
            Statement::Fetch { name, only_moves: false, .. } => {
                self.portals.get(name).ok_or_else(|| no_cursor(name))?.columns.clone()
            }
            _ => None,
        })
    }

    /// Those that run a query, or must look in the catalog.
    pub(super) async fn run_with_rows(
        &mut self,
        command: Statement,
        parameters: Parameters,
        formats: Formats,
    ) -> Result<Outcome> {
        let tag = match command {
            Statement::Prepare { name, types, statement } => {
                self.prepare(name, types, *statement).await.map(|()| "PREPARE")?
            }
            Statement::Declare { name, options, query } => {
                self.declare(name, options, &query, parameters).await.map(|()| "DECLARE CURSOR")?
            }
            Statement::Fetch { name, direction, only_moves } => {
                return self.fetch(&name, direction, only_moves, formats).await;
            }
            Statement::CopyTo { query, path, options } => return self.copy_to(query, path, options).await,
            Statement::CopyFrom { table, columns, options } => return self.start_copy(table, columns, options).await,
            Statement::RefusedWrite { command, table, cause } => return Err(self.refusal(command, table, cause).await),
            Statement::CreateTemporaryView { name, replace, definition } => {
                self.create_view(name, replace, definition).await.map(|()| "CREATE VIEW")?
            }
            Statement::Do { steps, .. } => self.run_block(&steps).await.map(|()| "DO")?,
            Statement::Lock(tables) => self.lock(&tables).await.map(|()| "LOCK TABLE")?,
            Statement::Refresh(table) => self.refresh(table).await?,
            command if is_write(&command) => {
                return self.write(Write::Statement(command.into(), parameters, formats)).await;
            }
            command => return self.run_command(command),
        };
        Ok(Outcome::Done(tag.to_owned()))
    }

    fn run_command(&mut self, command: Statement) -> Result<Outcome> {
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
            Statement::SetSnapshot(name) => {
                let tables = self.engine.import(&name);
                self.transaction().import(tables, &name).map(|()| "SET")?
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
            Statement::RollbackTo(name) => {
                let savepoint = self.transaction().roll_back_to(&name)?;
                self.portals.retain(|_, portal| portal.number <= savepoint);
                "ROLLBACK"
            }
            Statement::Discard("ALL") => {
                if self.block() != Block::None {
                    bail!(ACTIVE_SQL_TRANSACTION, "DISCARD ALL cannot run inside a transaction block");
                }
                self.set_identity(Setting::SessionAuthorization, None, false)?;
                self.set_identity(Setting::Role, None, false)?;
                self.reset_all();
                self.deallocate_all();
                self.transaction().scope.temporary = Default::default();
                self.portals.clear();
                "DISCARD ALL"
            }
            Statement::Discard("TEMP") => {
                self.transaction().scope.temporary = Default::default();
                "DISCARD TEMP"
            }
            // A session has no cached plans or sequences.
            Statement::Discard(what) => return Ok(Outcome::Done(format!("DISCARD {what}"))),
            Statement::Deallocate(Some(name)) => match self.deallocate(&name) {
                true => "DEALLOCATE",
                false => bail!(INVALID_SQL_STATEMENT_NAME, "prepared statement \"{name}\" does not exist"),
            },
            Statement::Deallocate(None) => {
                self.deallocate_all();
                "DEALLOCATE ALL"
            }
            Statement::Close(Some(name)) => {
                self.portals.remove(&name).map(|_| "CLOSE CURSOR").ok_or_else(|| no_cursor(&name))?
            }
            Statement::Close(None) => {
                self.portals.clear();
                "CLOSE CURSOR ALL"
            }
            Statement::CreateExtension(_) => "CREATE EXTENSION",
            // No session listens.
            Statement::Unlisten => "UNLISTEN",
            Statement::Refused(error) => return Err(error),
            _ => return Err(Error::internal("a query is not a command")),
        };
        Ok(Outcome::Done(tag.to_owned()))
    }

    pub(super) fn warn(&mut self, warning: Error) {
        if self.settings().get(Setting::ClientMinMessages) != "error" {
            self.notices.push(warning);
        }
    }

    pub(super) fn notice(&mut self, message: String) {
        if self.settings().get(Setting::ClientMinMessages) != "warning" {
            self.warn(Error::new(SqlState::SUCCESSFUL_COMPLETION, message));
        }
    }

    pub(super) fn warn_outside_block(&mut self, applies: bool, command: &str) {
        if applies && self.block() == Block::None {
            self.warn(error!(NO_ACTIVE_SQL_TRANSACTION, "{command} can only be used in transaction blocks"));
        }
    }

    fn show(&mut self, name: Option<&str>) -> Result<RowStream> {
        let settings = &self.transaction().scope.current;
        let columns = match name {
            Some(name) => vec![vec![settings.show(name)?.1.to_owned()]],
            None => (0..3).map(|column| settings.all().map(|row| row[column].to_owned()).collect()).collect(),
        };
        RowStream::of_text(columns, "SHOW")
    }

    /// No value means the default.
    pub(super) fn set(&mut self, name: &str, value: Option<String>, local: bool) -> Result<()> {
        let setting = Setting::named(name);
        if let Some(identity @ (Setting::Role | Setting::SessionAuthorization)) = setting {
            return self.set_identity(identity, value, local);
        }
        let value = value.unwrap_or_else(|| self.defaults.show(name).map_or("", |(_, default)| default).to_owned());
        if let Some(setting) = setting.filter(|it| it.is_for_admins() && self.settings().is_on(Setting::IsSuperuser)) {
            let mut changed = self.settings().clone();
            changed.configure(name, &value)?;
            self.transaction().put(setting, changed.get(setting), local);
            return Ok(());
        }
        self.transaction().set(name, &value, local)?;
        if setting == Some(Setting::StatementTimeout)
            && let Some(cap) = self.directory().longest_statement()
            && self.settings().duration(Setting::StatementTimeout).is_none_or(|own| own > cap)
        {
            self.warn(error!(WARNING, "an admin has limited this user's statements to {} ms", cap.as_millis()));
        }
        Ok(())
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
        if commit {
            self.commit()?
        } else {
            self.end_transaction(false)
        }
        if chain {
            self.transaction().block = Block::Explicit;
            self.transaction().copy_modes(&before);
        }
        Ok(if commit { "COMMIT" } else { "ROLLBACK" })
    }
}
