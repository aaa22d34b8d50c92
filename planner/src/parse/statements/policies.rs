//! The statements of row security.

use veer_expr::{Error, Result};

use super::names::TableName;
use super::roles::RoleName;
use super::{Define, Statement};
use crate::parse::parser::Parser;
use crate::parse::print::{commas, quoted, when};

#[derive(Clone, Debug, PartialEq)]
pub struct PolicyChange {
    pub table: TableName,
    pub action: PolicyAction,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PolicyAction {
    Switch {
        switches: Vec<SecuritySwitch>,
        if_exists: bool,
    },
    /// The command is in lower case.
    Create {
        name: String,
        is_permissive: bool,
        command: &'static str,
        clauses: PolicyClauses,
    },
    Alter {
        name: String,
        clauses: PolicyClauses,
    },
    Rename {
        name: String,
        to: String,
    },
    Drop {
        name: String,
        if_exists: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SecuritySwitch {
    Enable(bool),
    Force(bool),
}

/// The conditions are SQL.
#[derive(Clone, Debug, PartialEq)]
pub struct PolicyClauses {
    pub roles: Vec<RoleName>,
    pub using: Option<String>,
    pub with_check: Option<String>,
}

const SWITCHES: [(&str, SecuritySwitch); 4] = [
    ("enable row level security", SecuritySwitch::Enable(true)),
    ("disable row level security", SecuritySwitch::Enable(false)),
    ("force row level security", SecuritySwitch::Force(true)),
    ("no force row level security", SecuritySwitch::Force(false)),
];

impl PolicyChange {
    pub fn tag(&self) -> &'static str {
        match self.action {
            PolicyAction::Switch { .. } => "ALTER TABLE",
            PolicyAction::Create { .. } => "CREATE POLICY",
            PolicyAction::Alter { .. } | PolicyAction::Rename { .. } => "ALTER POLICY",
            PolicyAction::Drop { .. } => "DROP POLICY",
        }
    }
}

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    /// As many as `ALTER TABLE IF EXISTS ONLY database.schema.table` has.
    const MOST_TOKENS: usize = 10;
    let switches = |distance| SWITCHES.iter().any(|(words, _)| parser.has_words(distance, words));
    let change = if parser.has_words(0, "alter table") && (3..=MOST_TOKENS).any(switches) {
        parser.expect("alter table")?;
        let if_exists = parser.eat("if exists");
        parser.eat("only");
        let table = parser.table_name()?;
        let other = || Error::unsupported("ALTER TABLE that changes more than row security");
        let switches = parser.list(|parser| parser.eat_meaning(&SWITCHES).ok_or_else(other))?;
        PolicyChange { table, action: PolicyAction::Switch { switches, if_exists } }
    } else if let Some(start) = parser.eat_any(&["create policy", "alter policy", "drop policy"]) {
        policy(parser, start)?
    } else {
        return Ok(None);
    };
    Ok(Some(Statement::Define(Define::Policy(change))))
}

fn policy(parser: &mut Parser, start: &str) -> Result<PolicyChange> {
    let if_exists = start == "drop policy" && parser.eat("if exists");
    let name = parser.name()?;
    parser.expect("on")?;
    let table = parser.table_name()?;
    let action = match start {
        "create policy" => {
            let is_permissive = parser.eat_any(&["as permissive", "as restrictive"]) != Some("as restrictive");
            let commands = ["all", "select", "insert", "update", "delete"];
            let command = parser.after("for", |parser| parser.eat_any(&commands).ok_or_else(|| parser.unexpected()))?;
            PolicyAction::Create { name, is_permissive, command: command.unwrap_or("all"), clauses: clauses(parser)? }
        }
        "alter policy" if parser.eat("rename to") => PolicyAction::Rename { name, to: parser.name()? },
        "alter policy" => PolicyAction::Alter { name, clauses: clauses(parser)? },
        _ => {
            parser.cascade();
            PolicyAction::Drop { name, if_exists }
        }
    };
    Ok(PolicyChange { table, action })
}

fn clauses(parser: &mut Parser) -> Result<PolicyClauses> {
    let condition = |parser: &mut Parser| Ok(parser.parenthesized(Parser::expression)?.to_string());
    Ok(PolicyClauses {
        roles: parser.list_after("to", Parser::role_name)?,
        using: parser.after("using", condition)?,
        with_check: parser.after("with check", condition)?,
    })
}

pub fn print(statement: &Statement) -> Option<String> {
    let Statement::Define(Define::Policy(PolicyChange { table, action })) = statement else { return None };
    Some(match action {
        PolicyAction::Switch { switches, if_exists } => {
            let words = switches.iter().filter_map(|switch| SWITCHES.iter().find(|(_, known)| known == switch));
            let words = commas(words.map(|(words, _)| words.to_uppercase()));
            format!("ALTER TABLE {}{table} {words}", when(*if_exists, "IF EXISTS "))
        }
        PolicyAction::Create { name, is_permissive, command, clauses } => {
            let (kind, command) = (when(!is_permissive, " AS RESTRICTIVE"), command.to_uppercase());
            format!("CREATE POLICY {} ON {table}{kind} FOR {command}{}", quoted(name), print_clauses(clauses))
        }
        PolicyAction::Alter { name, clauses } => {
            format!("ALTER POLICY {} ON {table}{}", quoted(name), print_clauses(clauses))
        }
        PolicyAction::Rename { name, to } => {
            format!("ALTER POLICY {} ON {table} RENAME TO {}", quoted(name), quoted(to))
        }
        PolicyAction::Drop { name, if_exists } => {
            format!("DROP POLICY {}{} ON {table}", when(*if_exists, "IF EXISTS "), quoted(name))
        }
    })
}

fn print_clauses(PolicyClauses { roles, using, with_check }: &PolicyClauses) -> String {
    let condition =
        |words, text: &Option<String>| text.as_ref().map_or(String::new(), |text| format!(" {words} ({text})"));
    let to = when(!roles.is_empty(), " TO ");
    format!("{to}{}{}{}", commas(roles), condition("USING", using), condition("WITH CHECK", with_check))
}
