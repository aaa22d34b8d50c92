//! What follows the name in CREATE VIEW, for stored and temporary views alike.

use std::fmt;

use veer_expr::format::parse_bool;
use veer_expr::{Error, Result, bail};

use super::names::print_columns;
use crate::parse::parser::Parser;
use crate::parse::print::{clause, string};
use crate::parse::tree::Query;

#[derive(Clone, Debug)]
pub struct ViewDefinition {
    /// Names for its first columns, in place of the query's own.
    pub columns: Vec<String>,
    /// Each is `name=value`, as in `pg_class.reloptions`.
    pub options: Vec<String>,
    pub query: Query,
    pub text: String,
}

/// Takes the [options](ViewDefinition::options) of a view.
pub fn is_security_barrier(options: &[String]) -> bool {
    options.iter().any(|option| option.strip_prefix("security_barrier=").and_then(parse_bool) == Some(true))
}

/// The text is only a spelling of the query.
impl PartialEq for ViewDefinition {
    fn eq(&self, other: &ViewDefinition) -> bool {
        self.columns == other.columns && self.options == other.options && self.query == other.query
    }
}

impl fmt::Display for ViewDefinition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.options.iter().filter_map(|option| option.split_once('='));
        let options: Vec<_> = pairs.map(|(name, value)| format!("{name} = {}", string(value))).collect();
        write!(f, "{}{} AS {}", print_columns(&self.columns), clause(" WITH (", &options, ")"), self.query)
    }
}

pub fn view_definition(parser: &mut Parser) -> Result<ViewDefinition> {
    let columns = parser.optional_list(Parser::name)?;
    // A dump of PostgreSQL may name its only way to store rows.
    parser.eat("using heap");
    let options = parser.after("with", view_options)?.unwrap_or_default();
    if let Some(clause) = parser.eat_any(&["using", "tablespace"]) {
        return Err(Error::unsupported(format!("a materialized view with {}", clause.to_uppercase())));
    }
    parser.expect("as")?;
    let query = parser.whole_query()?;
    if parser.eat_any(&["with check option", "with local check option", "with cascaded check option"]).is_some() {
        return Err(Error::unsupported("WITH CHECK OPTION"));
    }
    Ok(ViewDefinition { columns, options, text: parser.written(query.root().span), query })
}

fn view_options(parser: &mut Parser) -> Result<Vec<String>> {
    let mut names = Vec::new();
    parser.parenthesized_list(|parser| {
        let name = parser.label()?.value;
        let value = if parser.eat_symbol("=") { parser.value()? } else { "true".to_owned() };
        check_option(&name, &value)?;
        if names.contains(&name) {
            bail!(INVALID_PARAMETER_VALUE, "parameter \"{name}\" specified more than once");
        }
        names.push(name.clone());
        Ok(format!("{name}={value}"))
    })
}

fn check_option(name: &str, value: &str) -> Result<()> {
    match (name, parse_bool(value)) {
        ("security_barrier", Some(_)) | ("security_invoker", Some(false)) => Ok(()),
        ("security_barrier" | "security_invoker", None) => {
            bail!(INVALID_PARAMETER_VALUE, "invalid value for boolean option \"{name}\": {value}")
        }
        ("security_invoker" | "check_option", _) => Err(Error::unsupported(format_args!("the view option {name}"))),
        _ => bail!(INVALID_PARAMETER_VALUE, "unrecognized parameter \"{name}\""),
    }
}
