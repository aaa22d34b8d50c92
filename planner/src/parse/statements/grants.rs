//! GRANT and REVOKE, of privileges and of membership in roles.

use veer_expr::{Error, Result, bail};

use super::names::{TableName, print_columns};
use super::roles::RoleName;
use super::{Define, Statement};
use crate::parse::parser::Parser;
use crate::parse::print::{commas, quoted, when};

#[derive(Clone, Debug, PartialEq)]
pub struct PrivilegeChange {
    pub is_revoke: bool,
    /// Each name is in lower case, and may be `all`.
    pub privileges: Vec<Privilege>,
    pub objects: Objects,
    pub grantees: Vec<RoleName>,
    /// It grants that too, or revokes only that.
    pub grant_option: bool,
    pub cascade: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Privilege {
    pub name: String,
    /// None means the whole object.
    pub columns: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Objects {
    Relations(Vec<TableName>),
    AllRelationsIn(Vec<String>),
    Schemas(Vec<String>),
    Databases(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct MembershipChange {
    pub is_revoke: bool,
    pub roles: Vec<String>,
    pub members: Vec<RoleName>,
    /// A REVOKE with one turns that off, and leaves the membership.
    pub options: Vec<(MemberOption, bool)>,
    pub cascade: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MemberOption {
    Admin,
    Inherit,
    Set,
}

const MEMBER_OPTIONS: [(&str, MemberOption); 3] =
    [("admin", MemberOption::Admin), ("inherit", MemberOption::Inherit), ("set", MemberOption::Set)];

#[rustfmt::skip]
const OTHER_OBJECTS: [&str; 15] = [
    "all sequences", "all functions", "all procedures", "all routines", "sequence", "function", "procedure", "routine",
    "domain", "foreign", "language", "large object", "parameter", "tablespace", "type",
];

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    if parser.eat("alter default privileges") {
        let hint = "Grant the role pg_read_all_data, or repeat GRANT ... ON ALL TABLES IN SCHEMA.";
        return Err(Error::unsupported("ALTER DEFAULT PRIVILEGES").with_hint(hint));
    }
    if parser.has_words(0, "alter group") && matches!(parser.word(3), "add" | "drop") {
        parser.expect("alter group")?;
        let (roles, is_revoke) = (vec![parser.name()?], parser.eat_any(&["add", "drop"]) == Some("drop"));
        parser.expect("user")?;
        let members = parser.list(Parser::role_name)?;
        let change = MembershipChange { is_revoke, roles, members, options: Vec::new(), cascade: false };
        return Ok(Some(Statement::Define(Define::Membership(change))));
    }
    let Some(is_revoke) = parser.eat_meaning(&[("grant", false), ("revoke", true)]) else { return Ok(None) };
    let revokes_grant_option = is_revoke && parser.eat("grant option for");
    let mut options = Vec::new();
    if is_revoke && parser.has_words(1, "option for") {
        options.push((parser.eat_meaning(&MEMBER_OPTIONS).ok_or_else(|| parser.unexpected())?, false));
        parser.expect("option for")?;
    }
    let privileges = parser.list(privilege)?;
    let objects = if options.is_empty() { parser.after("on", objects)? } else { None };
    parser.expect(if is_revoke { "from" } else { "to" })?;
    let grantees = parser.list(|parser| {
        parser.eat("group");
        parser.role_name()
    })?;
    let define = match objects {
        Some(objects) => {
            let grant_option = revokes_grant_option || !is_revoke && parser.eat("with grant option");
            refuse_grantor(parser)?;
            let cascade = is_revoke && parser.cascade();
            Define::Privileges(PrivilegeChange { is_revoke, privileges, objects, grantees, grant_option, cascade })
        }
        None if revokes_grant_option || privileges.iter().any(|role| !role.columns.is_empty()) => {
            bail!(SYNTAX_ERROR, "a role has neither columns nor a grant option")
        }
        None => {
            if !is_revoke {
                options = parser.list_after("with", member_option)?;
            }
            refuse_grantor(parser)?;
            let cascade = is_revoke && parser.cascade();
            let roles = privileges.into_iter().map(|role| role.name).collect();
            Define::Membership(MembershipChange { is_revoke, roles, members: grantees, options, cascade })
        }
    };
    Ok(Some(Statement::Define(define)))
}

fn refuse_grantor(parser: &mut Parser) -> Result<()> {
    match parser.after("granted by", Parser::role_name)? {
        None | Some(RoleName::CurrentUser) => Ok(()),
        Some(_) => Err(Error::unsupported("GRANTED BY anyone but CURRENT_USER")),
    }
}

fn privilege(parser: &mut Parser) -> Result<Privilege> {
    let name = match parser.eat_any(&["all privileges", "all", "select", "references", "create"]) {
        Some(keyword) => keyword.trim_end_matches(" privileges").to_owned(),
        None => parser.name()?,
    };
    Ok(Privilege { name, columns: parser.optional_list(Parser::name)? })
}

fn objects(parser: &mut Parser) -> Result<Objects> {
    // A table may be called `type` or `schema`.
    let is_name = matches!(parser.word(1), "to" | "from") || parser.category(1).is_none();
    if !is_name && let Some(kind) = parser.eat_any(&OTHER_OBJECTS) {
        return Err(Error::unsupported(format!("a privilege on {}", kind.to_uppercase())));
    }
    let kind = if is_name { None } else { parser.eat_any(&["all tables in schema", "schema", "database", "table"]) };
    Ok(match kind {
        Some("all tables in schema") => Objects::AllRelationsIn(parser.list(Parser::name)?),
        Some("schema") => Objects::Schemas(parser.list(Parser::name)?),
        Some("database") => Objects::Databases(parser.list(Parser::name)?),
        _ => Objects::Relations(parser.list(Parser::table_name)?),
    })
}

fn member_option(parser: &mut Parser) -> Result<(MemberOption, bool)> {
    let option = parser.eat_meaning(&MEMBER_OPTIONS).ok_or_else(|| parser.unexpected())?;
    let value = parser.eat_meaning(&[("option", true), ("true", true), ("false", false)]);
    Ok((option, value.ok_or_else(|| parser.unexpected())?))
}

pub fn print(statement: &Statement) -> Option<String> {
    match statement {
        Statement::Define(Define::Privileges(change)) => Some(print_privileges(change)),
        Statement::Define(Define::Membership(change)) => Some(print_membership(change)),
        _ => None,
    }
}

fn names(names: &[String]) -> String {
    commas(names.iter().map(|name| quoted(name))).to_string()
}

fn print_privileges(change: &PrivilegeChange) -> String {
    let PrivilegeChange { is_revoke, privileges, objects, grantees, grant_option, cascade } = change;
    let privileges = commas(privileges.iter().map(|it| format!("{}{}", quoted(&it.name), print_columns(&it.columns))));
    let objects = match objects {
        Objects::Relations(tables) => format!("TABLE {}", commas(tables)),
        Objects::AllRelationsIn(schemas) => format!("ALL TABLES IN SCHEMA {}", names(schemas)),
        Objects::Schemas(schemas) => format!("SCHEMA {}", names(schemas)),
        Objects::Databases(databases) => format!("DATABASE {}", names(databases)),
    };
    let (what, grantees) = (format!("{privileges} ON {objects}"), commas(grantees));
    match is_revoke {
        true => format!(
            "REVOKE {}{what} FROM {grantees}{}",
            when(*grant_option, "GRANT OPTION FOR "),
            when(*cascade, " CASCADE")
        ),
        false => format!("GRANT {what} TO {grantees}{}", when(*grant_option, " WITH GRANT OPTION")),
    }
}

fn print_membership(MembershipChange { is_revoke, roles, members, options, cascade }: &MembershipChange) -> String {
    let word =
        |option| MEMBER_OPTIONS.iter().find(|(_, known)| *known == option).map_or("", |(word, _)| word).to_uppercase();
    let (roles, members) = (names(roles), commas(members));
    if *is_revoke {
        let option: String = options.iter().map(|&(option, _)| format!("{} OPTION FOR ", word(option))).collect();
        return format!("REVOKE {option}{roles} FROM {members}{}", when(*cascade, " CASCADE"));
    }
    let with = when(!options.is_empty(), " WITH ");
    format!(
        "GRANT {roles} TO {members}{with}{}",
        commas(options.iter().map(|&(option, on)| format!("{} {on}", word(option))))
    )
}
