//! Transaction state. All that it changes is immutable, so it rolls back by keeping what was there before.

use veer_catalog::settings::{Setting, Settings};
use veer_catalog::{Draft, Temporaries};
use veer_exec::Snapshots;
use veer_expr::temporal::Timestamptz;
use veer_expr::{Result, bail, error};

const MAX_SAVEPOINTS: usize = 100_000;

/// Each of a transaction's modes, and the setting that it starts from.
pub const MODES: [(Setting, Setting); 3] = [
    (Setting::Isolation, Setting::DefaultIsolation),
    (Setting::ReadOnly, Setting::DefaultReadOnly),
    (Setting::Deferrable, Setting::DefaultDeferrable),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Block {
    /// The transaction ends with the statement, or at the next Sync.
    None,
    /// Several statements that came in one message.
    Implicit,
    Explicit,
    Failed,
}

pub struct Transaction {
    pub block: Block,
    pub started: Timestamptz,
    pub scope: Scope,
    /// Whether a query has run, after which the isolation level is fixed.
    pub has_read: bool,
    /// From repeatable read up, the tables as they were first seen.
    pub tables: Option<Snapshots>,
    /// Each with a number that is less than that of any portal made since.
    savepoints: Vec<(String, Scope, u64)>,
}

#[derive(Clone)]
pub struct Scope {
    pub current: Settings,
    /// What a commit leaves: the same, without SET LOCAL.
    pub lasting: Settings,
    pub temporary: Temporaries,
    pub draft: Draft,
}

impl Transaction {
    pub fn new(settings: &Settings, temporary: Temporaries, started: Timestamptz) -> Transaction {
        let mut current = settings.clone();
        MODES.iter().for_each(|&(mode, default)| current.put(mode, settings.get(default)));
        let scope = Scope { current, lasting: settings.clone(), temporary, draft: Draft::default() };
        Transaction { block: Block::None, started, scope, has_read: false, tables: None, savepoints: Vec::new() }
    }

    pub fn is_explicit(&self) -> bool {
        matches!(self.block, Block::Explicit | Block::Failed)
    }

    pub fn require_explicit(&self, command: &str) -> Result<()> {
        if !self.is_explicit() {
            bail!(NO_ACTIVE_SQL_TRANSACTION, "{command} can only be used in transaction blocks");
        }
        Ok(())
    }

    pub fn set(&mut self, name: &str, value: &str, local: bool) -> Result<()> {
        let mut changed = self.scope.current.clone();
        changed.set(name, value)?;
        if changed.get(Setting::Isolation) != self.scope.current.get(Setting::Isolation) {
            if self.has_read {
                bail!(ACTIVE_SQL_TRANSACTION, "SET TRANSACTION ISOLATION LEVEL must be called before any query");
            }
            if !self.savepoints.is_empty() {
                bail!(ACTIVE_SQL_TRANSACTION, "SET TRANSACTION ISOLATION LEVEL must not be called in a subtransaction");
            }
        }
        self.scope.current = changed;
        if local { Ok(()) } else { self.scope.lasting.set(name, value) }
    }

    /// `tables` are those that were exported as `name`, if that transaction goes on.
    pub fn import(&mut self, tables: Option<Snapshots>, name: &str) -> Result<()> {
        if self.has_read || !self.savepoints.is_empty() {
            bail!(ACTIVE_SQL_TRANSACTION, "SET TRANSACTION SNAPSHOT must be called before any query");
        } else if !matches!(self.scope.current.get(Setting::Isolation), "repeatable read" | "serializable") {
            bail!(FEATURE_NOT_SUPPORTED, "only a REPEATABLE READ or SERIALIZABLE transaction can import a snapshot");
        }
        self.tables = Some(tables.ok_or_else(|| error!(UNDEFINED_OBJECT, "snapshot \"{name}\" does not exist"))?);
        self.has_read = true;
        Ok(())
    }

    /// For a value that has been checked.
    pub fn put(&mut self, setting: Setting, value: &str, local: bool) {
        self.scope.current.put(setting, value);
        if !local {
            self.scope.lasting.put(setting, value);
        }
    }

    pub fn reset_all(&mut self, defaults: &Settings) {
        let before = self.scope.current.clone();
        self.scope.current.reset_all(defaults);
        self.scope.lasting.reset_all(defaults);
        self.copy_modes(&before);
    }

    pub fn copy_modes(&mut self, from: &Settings) {
        MODES.iter().for_each(|&(mode, _)| self.scope.current.put(mode, from.get(mode)));
    }

    /// An error at once undoes what was set since the latest savepoint, or else since `before`.
    pub fn fail(&mut self, before: &Settings) {
        let failed = std::mem::replace(&mut self.scope.current, before.clone());
        match self.savepoints.last() {
            Some((_, scope, _)) => self.scope = scope.clone(),
            None => {
                self.copy_modes(&failed);
                self.scope.draft = Draft::default();
            }
        }
        self.block = Block::Failed;
    }

    pub fn savepoint(&mut self, name: &str) -> Result<()> {
        self.require_explicit("SAVEPOINT")?;
        if self.savepoints.len() >= MAX_SAVEPOINTS {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a transaction can have at most {MAX_SAVEPOINTS} savepoints");
        }
        self.savepoints.push((name.to_owned(), self.scope.clone(), veer_expr::next_id()));
        Ok(())
    }

    pub fn release(&mut self, name: &str) -> Result<()> {
        self.require_explicit("RELEASE SAVEPOINT")?;
        self.savepoints.truncate(self.find(name)?);
        Ok(())
    }

    /// Gives the savepoint's number.
    pub fn roll_back_to(&mut self, name: &str) -> Result<u64> {
        self.require_explicit("ROLLBACK TO SAVEPOINT")?;
        let position = self.find(name)?;
        self.savepoints.truncate(position + 1);
        (self.scope, self.block) = (self.savepoints[position].1.clone(), Block::Explicit);
        Ok(self.savepoints[position].2)
    }

    fn find(&self, name: &str) -> Result<usize> {
        let position = self.savepoints.iter().rposition(|(known, ..)| known == name);
        position.ok_or_else(|| error!(INVALID_SAVEPOINT_SPECIFICATION, "savepoint \"{name}\" does not exist"))
    }
}

impl Block {
    /// As `pg_stat_activity` words it.
    pub fn idle_state(self) -> &'static str {
        match self {
            Block::None | Block::Implicit => "idle",
            Block::Explicit => "idle in transaction",
            Block::Failed => "idle in transaction (aborted)",
        }
    }
}
