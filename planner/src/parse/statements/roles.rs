//! CREATE, ALTER and DROP of roles and users.

use std::fmt;

use veer_expr::{Error, Result, bail, error};

use super::{Define, Statement, settings};
use crate::parse::parser::Parser;
use crate::parse::print::{commas, quoted, string, when};

#[derive(Clone, Debug, PartialEq)]
pub enum RoleName {
    Named(String),
    Public,
    CurrentUser,
    SessionUser,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RoleChange {
    Create {
        name: String,
        options: Vec<RoleOption>,
    },
    Alter {
        role: RoleName,
        options: Vec<RoleOption>,
    },
    Rename {
        from: String,
        to: String,
    },
    /// No role means `ALL`, and so does no name. No value resets it.
    Set {
        role: Option<RoleName>,
        name: Option<String>,
        value: Option<String>,
    },
    Drop {
        names: Vec<String>,
        if_exists: bool,
    },
    /// It also takes their privileges.
    DropOwned(Vec<RoleName>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum RoleOption {
    Flag(RoleFlag, bool),
    /// -1 is none.
    ConnectionLimit(i32),
    Password(Option<Password>),
    ValidUntil(String),
    InRoles(Vec<RoleName>),
    Members(Vec<RoleName>),
    Admins(Vec<RoleName>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RoleFlag {
    Superuser,
    Login,
    Inherit,
    BypassRls,
    CreateDb,
    CreateRole,
    Replication,
}

const FLAGS: [(&str, RoleFlag); 7] = [
    ("superuser", RoleFlag::Superuser),
    ("login", RoleFlag::Login),
    ("inherit", RoleFlag::Inherit),
    ("bypassrls", RoleFlag::BypassRls),
    ("createdb", RoleFlag::CreateDb),
    ("createrole", RoleFlag::CreateRole),
    ("replication", RoleFlag::Replication),
];

/// Or its verifier.
#[derive(Clone, PartialEq)]
pub struct Password(pub String);

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password")
    }
}

impl RoleChange {
    pub fn tag(&self) -> &'static str {
        match self {
            RoleChange::Create { .. } => "CREATE ROLE",
            RoleChange::Drop { .. } => "DROP ROLE",
            RoleChange::DropOwned(_) => "DROP OWNED",
            _ => "ALTER ROLE",
        }
    }
}

impl Parser<'_> {
    pub fn role_name(&mut self) -> Result<RoleName> {
        let current = [
            ("current_user", RoleName::CurrentUser),
            ("current_role", RoleName::CurrentUser),
            ("session_user", RoleName::SessionUser),
        ];
        if let Some((_, role)) = current.into_iter().find(|(word, _)| self.eat(word)) {
            return Ok(role);
        } else if !self.at_identifier() && !self.at_type_or_function_name() {
            return Err(self.unexpected());
        }
        match self.label()?.value {
            name if name == "public" => Ok(RoleName::Public),
            name if name == "none" => Err(reserved(&name)),
            name => Ok(RoleName::Named(name)),
        }
    }

    fn plain_role_name(&mut self) -> Result<String> {
        match self.role_name()? {
            RoleName::Named(name) => Ok(name),
            RoleName::Public => Err(reserved("public")),
            other => bail!(RESERVED_NAME, "{other} cannot be used as a role name here"),
        }
    }
}

fn reserved(name: &str) -> Error {
    error!(RESERVED_NAME, "role name \"{name}\" is reserved")
}

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    if parser.eat("reassign owned") {
        return Err(Error::unsupported("REASSIGN OWNED").with_hint("Use ALTER … OWNER TO for each table and view."));
    } else if parser.eat("drop owned by") {
        let roles = parser.list(Parser::role_name)?;
        parser.cascade();
        return Ok(Some(Statement::Define(Define::Role(RoleChange::DropOwned(roles)))));
    }
    let is_mapping = parser.has_words(1, "user mapping for") || parser.has_words(1, "user mapping if");
    if !matches!(parser.word(1), "role" | "user" | "group") || is_mapping {
        return Ok(None);
    }
    let is_user = parser.word(1) == "user";
    let Some(verb) = parser.eat_any(&["create", "alter", "drop"]) else { return Ok(None) };
    parser.advance();
    let change = match verb {
        "create" => {
            let (name, mut options) = (parser.plain_role_name()?, options(parser)?);
            if is_user && !options.iter().any(|option| matches!(option, RoleOption::Flag(RoleFlag::Login, _))) {
                options.push(RoleOption::Flag(RoleFlag::Login, true));
            }
            RoleChange::Create { name, options }
        }
        "alter" => alter(parser)?,
        _ => RoleChange::Drop { if_exists: parser.eat("if exists"), names: parser.list(dropped_name)? },
    };
    Ok(Some(Statement::Define(Define::Role(change))))
}

fn dropped_name(parser: &mut Parser) -> Result<String> {
    let RoleName::Named(name) = parser.role_name()? else {
        bail!(INVALID_PARAMETER_VALUE, "cannot use special role specifier in DROP ROLE");
    };
    Ok(name)
}

fn alter(parser: &mut Parser) -> Result<RoleChange> {
    if parser.word(1) == "rename" {
        let from = parser.plain_role_name()?;
        parser.expect("rename to")?;
        return Ok(RoleChange::Rename { from, to: parser.plain_role_name()? });
    }
    let role = if parser.eat("all") { None } else { Some(parser.role_name()?) };
    if parser.eat("in database") {
        return Err(Error::unsupported("ALTER ROLE with IN DATABASE"));
    } else if parser.word(0) == "set" && [2, 4].iter().any(|&distance| parser.has_words(distance, "from current")) {
        return Err(Error::unsupported("ALTER ROLE with FROM CURRENT"));
    }
    if matches!(parser.word(0), "set" | "reset") {
        return match settings::parse(parser)? {
            Some(Statement::Set { name, value, local: false }) => Ok(RoleChange::Set { role, name: Some(name), value }),
            Some(Statement::Reset(name)) => Ok(RoleChange::Set { role, name, value: None }),
            _ => bail!(SYNTAX_ERROR, "syntax error at or near \"LOCAL\""),
        };
    }
    let (role, options) = (role.ok_or_else(|| parser.unexpected())?, options(parser)?);
    if options.iter().any(|it| matches!(it, RoleOption::InRoles(_) | RoleOption::Members(_) | RoleOption::Admins(_))) {
        return Err(error!(SYNTAX_ERROR, "ALTER ROLE cannot change memberships").with_hint("Use GRANT and REVOKE."));
    }
    Ok(RoleChange::Alter { role, options })
}

fn options(parser: &mut Parser) -> Result<Vec<RoleOption>> {
    parser.eat("with");
    let mut options: Vec<RoleOption> = Vec::new();
    while !parser.at_end() {
        // PostgreSQL ignores it too.
        if parser.after("sysid", Parser::value)?.is_some() {
            continue;
        }
        let (start, option) = (parser.span().start, option(parser)?);
        let is_same = |known: &RoleOption| match (known, &option) {
            (RoleOption::Flag(known, _), RoleOption::Flag(flag, _)) => known == flag,
            _ => std::mem::discriminant(known) == std::mem::discriminant(&option),
        };
        if options.iter().any(is_same) {
            return Err(error!(SYNTAX_ERROR, "conflicting or redundant options").at(start));
        }
        options.push(option);
    }
    Ok(options)
}

fn option(parser: &mut Parser) -> Result<RoleOption> {
    let word = parser.word(0);
    if let Some(&(name, flag)) = FLAGS.iter().find(|(name, _)| word.strip_prefix("no").unwrap_or(word) == *name) {
        let is_on = word == name;
        if is_on && matches!(flag, RoleFlag::CreateRole | RoleFlag::Replication) {
            return Err(Error::unsupported(format!("a role with {}", name.to_uppercase())));
        }
        parser.advance();
        return Ok(RoleOption::Flag(flag, is_on));
    }
    let starts = [
        "connection limit",
        "password",
        "encrypted password",
        "valid until",
        "in role",
        "in group",
        "role",
        "user",
        "admin",
    ];
    Ok(match parser.eat_any(&starts).ok_or_else(|| parser.unexpected())? {
        "connection limit" => {
            let limit = parser.value()?;
            let valid = limit.parse().ok().filter(|limit| *limit >= -1);
            RoleOption::ConnectionLimit(
                valid.ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "invalid connection limit: {limit}"))?,
            )
        }
        "password" if parser.eat("null") => RoleOption::Password(None),
        "password" | "encrypted password" => RoleOption::Password(Some(Password(parser.string()?))),
        "valid until" => RoleOption::ValidUntil(parser.string()?),
        "in role" | "in group" => RoleOption::InRoles(parser.list(Parser::role_name)?),
        "admin" => RoleOption::Admins(parser.list(Parser::role_name)?),
        _ => RoleOption::Members(parser.list(Parser::role_name)?),
    })
}

pub fn print(statement: &Statement) -> Option<String> {
    let Statement::Define(Define::Role(change)) = statement else { return None };
    let spaced = |options: &[RoleOption]| options.iter().map(|option| format!(" {option}")).collect::<String>();
    Some(match change {
        RoleChange::Create { name, options } => format!("CREATE ROLE {}{}", quoted(name), spaced(options)),
        RoleChange::Alter { role, options } => format!("ALTER ROLE {role}{}", spaced(options)),
        RoleChange::Rename { from, to } => format!("ALTER ROLE {} RENAME TO {}", quoted(from), quoted(to)),
        RoleChange::Set { role, name, value } => {
            let change = match name.clone().filter(|_| value.is_some()) {
                Some(name) => Statement::Set { name, value: value.clone(), local: false },
                None => Statement::Reset(name.clone()),
            };
            format!(
                "ALTER ROLE {} {}",
                role.as_ref().map_or("ALL".into(), RoleName::to_string),
                settings::print(&change)?
            )
        }
        RoleChange::Drop { names, if_exists } => {
            format!("DROP ROLE {}{}", when(*if_exists, "IF EXISTS "), commas(names.iter().map(|name| quoted(name))))
        }
        RoleChange::DropOwned(roles) => format!("DROP OWNED BY {}", commas(roles)),
    })
}

impl fmt::Display for RoleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            RoleName::Named(name) => f.write_str(&quoted(name)),
            RoleName::Public => f.write_str("PUBLIC"),
            RoleName::CurrentUser => f.write_str("CURRENT_USER"),
            RoleName::SessionUser => f.write_str("SESSION_USER"),
        }
    }
}

impl fmt::Display for RoleOption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            RoleOption::Flag(flag, is_on) => {
                let (name, _) = FLAGS.iter().find(|(_, known)| known == flag).expect("each flag has a name");
                write!(f, "{}{}", when(!is_on, "NO"), name.to_uppercase())
            }
            RoleOption::ConnectionLimit(limit) => write!(f, "CONNECTION LIMIT {limit}"),
            RoleOption::Password(None) => f.write_str("PASSWORD NULL"),
            RoleOption::Password(Some(password)) => write!(f, "PASSWORD {}", string(&password.0)),
            RoleOption::ValidUntil(time) => write!(f, "VALID UNTIL {}", string(time)),
            RoleOption::InRoles(roles) => write!(f, "IN ROLE {}", commas(roles)),
            RoleOption::Members(roles) => write!(f, "ROLE {}", commas(roles)),
            RoleOption::Admins(roles) => write!(f, "ADMIN {}", commas(roles)),
        }
    }
}
