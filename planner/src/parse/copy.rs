//! COPY, with its options in either syntax.

use sqlparser::tokenizer::Token;
use veer_expr::format::parse_bool;
use veer_expr::{Error, Result, bail, error};

use super::Statement;
use super::statement::{StatementParser, read_only};
use super::syntax::word;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyFormat {
    Text,
    Csv,
    Binary,
}

#[derive(Clone, Debug)]
pub struct CopyOptions {
    pub format: CopyFormat,
    pub delimiter: u8,
    pub null: String,
    pub header: bool,
    pub quote: u8,
    pub escape: u8,
    /// Lists of columns, in which `*` is all.
    pub force_quote: Vec<String>,
    pub force_not_null: Vec<String>,
    pub force_null: Vec<String>,
}

/// Each option's name and values.
type Given = Vec<(String, Vec<String>)>;

impl StatementParser<'_> {
    pub(super) fn copy(&mut self) -> Result<Statement> {
        let given = Given::from_iter(self.eat("binary").then(|| ("format".into(), vec!["binary".into()])));
        let query = if self.at(&Token::LParen) {
            let inner = self.enclosed()?;
            self.expect("to")?;
            if let command @ ("insert" | "update" | "delete" | "merge") = word(&inner[0]) {
                return Err(read_only(&command.to_uppercase()));
            }
            self.query_of(inner)?
        } else {
            let start = self.parser.index();
            let table = self.table_name()?;
            let middle = self.parser.index();
            let columns = self.names_in_parentheses()?;
            let list = &self.tokens[middle..self.parser.index()];
            if self.eat("from") {
                let options = self.copy_options(given, false);
                self.take_rest();
                return Ok(Statement::CopyFrom { table, columns, options });
            }
            self.expect("to")?;
            let list = if let [_, names @ .., _] = list { names.to_vec() } else { vec![self.made(Token::Mul)] };
            let (select, from) = (vec![self.keyword("select")], vec![self.keyword("from")]);
            self.query_of(&[select, list, from, self.tokens[start..middle].to_vec()].concat())?
        };
        Ok(Statement::CopyTo { query, options: self.copy_options(given, true)? })
    }

    fn copy_options(&mut self, mut given: Given, outward: bool) -> Result<CopyOptions> {
        if self.eat_any(&["stdin", "stdout"]).is_none() {
            return Err(Error::unsupported("COPY with a file or program on the server")
                .with_hint("Use STDOUT or STDIN, as psql's \\copy does."));
        }
        if self.eat_any(&["using delimiters", "delimiters"]).is_some() {
            given.push(("delimiter".into(), vec![self.value()?]));
        }
        self.eat("with");
        if self.parser.consume_token(&Token::LParen) {
            loop {
                let name = self.name()?;
                let is_bare = self.at(&Token::Comma) || self.at(&Token::RParen);
                given.push((name, if is_bare { vec!["on".into()] } else { self.option_values()? }));
                if self.parser.consume_token(&Token::RParen) {
                    break;
                } else if !self.parser.consume_token(&Token::Comma) {
                    return Err(self.unexpected());
                }
            }
        }
        while !self.at_end() {
            given.push(self.old_option()?);
        }
        options(given, outward)
    }

    fn option_values(&mut self) -> Result<Vec<String>> {
        if self.parser.consume_token(&Token::Mul) {
            Ok(vec!["*".into()])
        } else if self.at(&Token::LParen) {
            self.names_in_parentheses()
        } else {
            Ok(vec![self.value()?])
        }
    }

    fn old_option(&mut self) -> Result<(String, Vec<String>)> {
        if let Some(format) = self.eat_any(&["binary", "csv"]) {
            return Ok(("format".into(), vec![format.into()]));
        } else if let Some(flag) = self.eat_any(&["header", "freeze"]) {
            return Ok((flag.into(), vec!["on".into()]));
        } else if let Some(name) = self.eat_any(&["delimiter", "null", "quote", "escape", "encoding"]) {
            self.eat("as");
            return Ok((name.into(), vec![self.value()?]));
        } else if self.eat("where") {
            return Err(Error::unsupported("COPY with WHERE"));
        }
        let name = self.eat_any(&["force quote", "force not null", "force null"]).ok_or_else(|| self.unexpected())?;
        let mut columns = self.option_values()?;
        while self.parser.consume_token(&Token::Comma) {
            columns.push(self.name()?);
        }
        Ok((name.replace(' ', "_"), columns))
    }
}

fn options(given: Given, outward: bool) -> Result<CopyOptions> {
    let format = match given.iter().find(|(name, _)| name == "format").map(|(_, values)| values.concat()).as_deref() {
        None | Some("text") => CopyFormat::Text,
        Some("csv") => CopyFormat::Csv,
        Some("binary") => CopyFormat::Binary,
        Some(other) => bail!(INVALID_PARAMETER_VALUE, "COPY format \"{other}\" not recognized"),
    };
    let (delimiter, null) = if format == CopyFormat::Csv { (b',', String::new()) } else { (b'\t', "\\N".to_owned()) };
    let [force_quote, force_not_null, force_null] = Default::default();
    let mut options = CopyOptions {
        format,
        delimiter,
        null,
        header: false,
        quote: b'"',
        escape: 0,
        force_quote,
        force_not_null,
        force_null,
    };
    let mut seen = Vec::new();
    for (name, values) in given {
        let (value, shown) = (values.concat(), name.to_uppercase());
        let byte = || match *value.as_bytes() {
            [b'\n' | b'\r'] => bail!(INVALID_PARAMETER_VALUE, "COPY {name} cannot be newline or carriage return"),
            [byte] => Ok(byte),
            _ => bail!(FEATURE_NOT_SUPPORTED, "COPY {name} must be a single one-byte character"),
        };
        match name.as_str() {
            _ if seen.contains(&name) => bail!(SYNTAX_ERROR, "conflicting or redundant options"),
            "format" => {}
            "header" | "freeze" if parse_bool(&value) == Some(false) => {}
            "delimiter" | "null" | "header" if format == CopyFormat::Binary => {
                bail!(SYNTAX_ERROR, "cannot specify {shown} in BINARY mode")
            }
            "quote" | "escape" | "force_quote" | "force_not_null" | "force_null" if format != CopyFormat::Csv => {
                bail!(FEATURE_NOT_SUPPORTED, "COPY {shown} requires CSV mode")
            }
            "delimiter" => options.delimiter = byte()?,
            "quote" => options.quote = byte()?,
            "escape" => options.escape = byte()?,
            "null" => options.null = value,
            "header" if parse_bool(&value).is_some() => options.header = true,
            "force_quote" if outward => options.force_quote = values,
            "force_not_null" if !outward => options.force_not_null = values,
            "force_null" if !outward => options.force_null = values,
            "encoding" if matches!(value.to_ascii_lowercase().as_str(), "utf8" | "utf-8" | "unicode") => {}
            "header" | "force_quote" | "force_not_null" | "force_null" | "encoding" | "freeze" | "default"
            | "on_error" | "reject_limit" | "log_verbosity" => {
                let direction = if outward { "TO" } else { "FROM" };
                return Err(Error::unsupported(format_args!("COPY {direction} with {shown} {value}")));
            }
            _ => bail!(SYNTAX_ERROR, "option \"{name}\" not recognized"),
        }
        seen.push(name);
    }
    options.escape = if options.escape == 0 { options.quote } else { options.escape };
    let problem = match (format, options.delimiter) {
        (CopyFormat::Text, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9') => {
            "COPY delimiter cannot be a letter, digit, period or backslash"
        }
        (CopyFormat::Csv, delimiter) if delimiter == options.quote => "COPY delimiter and quote must be different",
        (_, delimiter) if options.null.bytes().any(|byte| [delimiter, b'\n', b'\r'].contains(&byte)) => {
            "COPY null representation cannot hold the delimiter or a line break"
        }
        _ => return Ok(options),
    };
    Err(error!(INVALID_PARAMETER_VALUE, "{problem}"))
}
