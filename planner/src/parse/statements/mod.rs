//! The list of statements. Each file named in it has a `parse` and a `print` for its own.

mod alterations;
mod blocks;
mod columns;
mod copy;
mod cursors;
mod definitions;
mod explain;
mod extensions;
mod external_tables;
pub(super) mod functions;
mod grants;
mod locks;
mod maintenance;
mod names;
mod policies;
mod prepared;
mod queries;
mod refused;
mod roles;
mod settings;
mod tables;
mod temporary;
mod transactions;
mod view;

pub use alterations::{Addition, Alteration};
pub use blocks::Step;
pub use columns::{ColumnDefinition, KeyDefinition};
pub use copy::{CopyFormat, CopyOptions};
pub use cursors::{CursorOptions, Direction};
pub use definitions::{Commented, Define};
pub use explain::{ExplainForm, ExplainOptions};
pub use functions::FunctionDefinition;
pub(crate) use functions::{Parameter, Returned};
pub use grants::{MemberOption, MembershipChange, Objects, Privilege, PrivilegeChange};
pub use maintenance::Maintenance;
pub use names::{RelationKind, TableName};
pub use policies::{PolicyAction, PolicyChange, PolicyClauses, SecuritySwitch};
pub use refused::read_only;
pub use roles::{Password, RoleChange, RoleFlag, RoleName, RoleOption};
pub use tables::{CreateTable, OnCommit};
pub use transactions::TransactionModes;
use veer_expr::{Error, Result, SqlState};
pub use view::{ViewDefinition, is_security_barrier};

use super::parser::Parser;
use super::tree::Query;

/// Both give `None` for a statement of another file, and `parse` then takes no token.
struct Syntax {
    parse: fn(&mut Parser) -> Result<Option<Statement>>,
    print: fn(&Statement) -> Option<String>,
}

macro_rules! statements {
    ($($file:ident { $($variants:tt)* })*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Statement {
            $($($variants)*)*
            /// Something that Veer lacks. Raise the error when the statement's turn comes.
            Refused(Error),
            /// The same for a write, unless nothing may be written there anyway.
            RefusedWrite { command: String, table: Option<TableName>, cause: Error },
        }

        const SYNTAXES: &[Syntax] = &[$(Syntax { parse: $file::parse, print: $file::print }),*];
    };
}

// The files are tried in this order.
statements! {
    queries {
        Query(Query),
        /// INSERT, UPDATE, DELETE or MERGE.
        Change(Query),
    }
    explain {
        Explain { options: ExplainOptions, query: Query },
    }
    transactions {
        /// `tag` is `BEGIN` or `START TRANSACTION`.
        Begin { modes: TransactionModes, tag: &'static str },
        Commit { chain: bool },
        Rollback { chain: bool },
        Savepoint(String),
        Release(String),
        RollbackTo(String),
        SetTransaction(TransactionModes),
        SetSnapshot(String),
        SetSessionCharacteristics(TransactionModes),
    }
    settings {
        /// Names are in lower case, so `SET TIME ZONE` sets `timezone`. A list of values is joined by `, `.
        /// No value means `DEFAULT`.
        Set { name: String, value: Option<String>, local: bool },
        /// No name means `ALL`, here and in `Reset`, `Deallocate` and `Close`.
        Show(Option<String>),
        Reset(Option<String>),
        /// `ALL`, `PLANS`, `SEQUENCES` or `TEMP`.
        Discard(&'static str),
        Unlisten,
    }
    prepared {
        /// `types` has a column for each declared parameter.
        Prepare { name: String, types: Option<Query>, statement: Box<Statement> },
        /// `arguments` gives one row.
        Execute { name: String, arguments: Option<Query>, explain: Option<ExplainOptions> },
        Deallocate(Option<String>),
    }
    blocks {
        Do { text: String, steps: Vec<Step> },
    }
    locks {
        /// In ACCESS SHARE mode.
        Lock(Vec<TableName>),
    }
    cursors {
        Declare { name: String, options: CursorOptions, query: Query },
        Fetch { name: String, direction: Direction, only_moves: bool },
        Close(Option<String>),
    }
    copy {
        /// No path means STDOUT.
        CopyTo { query: Query, path: Option<String>, options: CopyOptions },
        CopyFrom { table: TableName, columns: Vec<String>, options: CopyOptions },
    }
    temporary {
        CreateTemporaryView { name: String, replace: bool, definition: ViewDefinition },
        Drop { kind: RelationKind, if_exists: bool, tables: Vec<TableName>, cascade: bool },
    }
    tables {
        CreateTable(CreateTable),
        CreateMaterializedView { name: TableName, if_not_exists: bool, definition: ViewDefinition, with_data: bool },
        RefreshView { name: TableName, with_data: bool },
        Truncate { tables: Vec<TableName>, restarts_serials: bool },
    }
    maintenance {
        /// No tables mean all.
        Maintain(Maintenance, Vec<TableName>),
    }
    definitions {
        Define(Define),
        /// No name means everything.
        Refresh(Option<TableName>),
    }
    external_tables {}
    functions {}
    extensions {
        CreateExtension(&'static str),
    }
    grants {}
    roles {}
    policies {}
    alterations {
        AddToTable { table: TableName, if_exists: bool, additions: Vec<Addition> },
        /// Only a unique index has a `key`.
        CreateIndex { table: TableName, key: Option<KeyDefinition>, if_not_exists: bool },
        DropIndexes(Vec<TableName>),
    }
}

impl Statement {
    /// SQL that parses to an equal statement. One that holds an error has none.
    pub fn to_sql(&self) -> Option<String> {
        SYNTAXES.iter().find_map(|syntax| (syntax.print)(self))
    }
}

impl Parser<'_> {
    /// Reads all up to the next semicolon.
    pub fn statement(&mut self) -> Result<Statement> {
        match self.known_statement() {
            Err(cause) if cause.state == SqlState::FEATURE_NOT_SUPPORTED => {
                self.skip_to_end();
                let Some((command, table)) = self.write.take() else { return Ok(Statement::Refused(cause)) };
                Ok(Statement::RefusedWrite { command, table: table.as_ref().map(TableName::of).transpose()?, cause })
            }
            other => other,
        }
    }

    fn known_statement(&mut self) -> Result<Statement> {
        for syntax in SYNTAXES {
            if let Some(statement) = (syntax.parse)(self)? {
                self.expect_end()?;
                return Ok(statement);
            }
        }
        Err(refused::refusal(self))
    }
}
