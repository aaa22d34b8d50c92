//! COPY, with its options in either syntax.

use sqlparser::tokenizer::Token;
use veer_expr::format::parse_bool;
use veer_expr::{Error, Result, bail, error};

use super::Statement;
use super::names::{TableName, print_columns};
use crate::parse::parser::Parser;
use crate::parse::print::{string, when};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyFormat {
    Text,
    Csv,
    Binary,
    Parquet,
    /// An object on each line.
    Json,
}

#[derive(Clone, Debug, PartialEq)]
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
    /// Parquet's codec.
    pub compression: String,
    pub partition_by: Vec<String>,
    pub overwrites: bool,
}

impl CopyOptions {
    pub fn new(format: CopyFormat) -> CopyOptions {
        let (delimiter, null) = if format == CopyFormat::Csv { (b',', "") } else { (b'\t', "\\N") };
        let [force_quote, force_not_null, force_null, partition_by] = Default::default();
        CopyOptions {
            format,
            delimiter,
            null: null.to_owned(),
            header: false,
            quote: b'"',
            escape: b'"',
            force_quote,
            force_not_null,
            force_null,
            compression: "snappy".to_owned(),
            partition_by,
            overwrites: false,
        }
    }
}

/// Each option's name and values.
type Given = Vec<(String, Vec<String>)>;

#[derive(Clone, Copy, PartialEq)]
enum Way<'a> {
    /// With a path, unless it is STDOUT.
    To(Option<&'a str>),
    From,
}

pub fn parse(parser: &mut Parser) -> Result<Option<Statement>> {
    let start = parser.span();
    if !parser.eat("copy") {
        return Ok(None);
    }
    let given = Given::from_iter(parser.eat("binary").then(|| ("format".into(), vec!["binary".into()])));
    let query = if parser.at(&Token::LParen) {
        parser.parenthesized(Parser::whole_query)?
    } else {
        let table = parser.relation()?;
        let columns = parser.optional_list(Parser::identifier)?;
        if parser.eat("from") {
            let columns = columns.into_iter().map(|column| column.value).collect();
            parser.note_write(Some("COPY FROM"));
            parser.note_written_table(&table);
            if parser.eat_any(&["stdin", "stdout"]).is_none() {
                let error = Error::unsupported("COPY from a file or program on the server");
                return Err(error.with_hint("Use psql's \\copy, or INSERT … SELECT * FROM 'path'."));
            }
            let options = copy_options(parser, given, Way::From)?;
            return Ok(Some(Statement::CopyFrom { table: TableName::of(&table)?, columns, options }));
        }
        parser.implied_query(start, parser.select_from(start, table, columns))
    };
    parser.expect("to")?;
    if parser.word(0) == "program" {
        return Err(Error::unsupported("COPY to a program").with_hint("Use STDOUT, as psql's \\copy does."));
    }
    let path = parser.eat_any(&["stdin", "stdout"]).is_none().then(|| parser.string()).transpose()?;
    let options = copy_options(parser, given, Way::To(path.as_deref()))?;
    Ok(Some(Statement::CopyTo { query, path, options }))
}

fn copy_options(parser: &mut Parser, mut given: Given, way: Way) -> Result<CopyOptions> {
    if parser.eat_any(&["using delimiters", "delimiters"]).is_some() {
        given.push(("delimiter".into(), vec![parser.value()?]));
    }
    parser.eat("with");
    given.extend(parser.optional_list(option)?);
    while !parser.at_end() {
        given.push(old_option(parser)?);
    }
    options(given, way)
}

fn option(parser: &mut Parser) -> Result<(String, Vec<String>)> {
    let name = parser.label()?.value;
    let is_bare = matches!(parser.peek(0), Token::Comma | Token::RParen);
    Ok((name, if is_bare { vec!["on".into()] } else { option_values(parser)? }))
}

fn option_values(parser: &mut Parser) -> Result<Vec<String>> {
    if parser.eat_token(&Token::Mul) {
        Ok(vec!["*".into()])
    } else if parser.at(&Token::LParen) {
        parser.parenthesized_list(Parser::value)
    } else {
        Ok(vec![parser.value()?])
    }
}

fn old_option(parser: &mut Parser) -> Result<(String, Vec<String>)> {
    if let Some(format) = parser.eat_any(&["binary", "csv"]) {
        return Ok(("format".into(), vec![format.into()]));
    } else if let Some(flag) = parser.eat_any(&["header", "freeze"]) {
        return Ok((flag.into(), vec!["on".into()]));
    } else if let Some(name) = parser.eat_any(&["delimiter", "null", "quote", "escape", "encoding"]) {
        parser.eat("as");
        return Ok((name.into(), vec![parser.value()?]));
    } else if parser.eat("where") {
        return Err(Error::unsupported("COPY with WHERE"));
    }
    let name = parser.eat_any(&["force quote", "force not null", "force null"]).ok_or_else(|| parser.unexpected())?;
    let mut columns = option_values(parser)?;
    while parser.eat_token(&Token::Comma) {
        columns.push(parser.name()?);
    }
    Ok((name.replace(' ', "_"), columns))
}

/// The format that a path suggests.
fn implied_format(path: &str, given: &Given) -> Option<&'static str> {
    match path.rsplit('.').next()?.to_ascii_lowercase().as_str() {
        _ if given.iter().any(|(name, _)| name == "partition_by") => Some("parquet"),
        "parquet" | "parq" | "pq" | "pqt" => Some("parquet"),
        "csv" | "tsv" => Some("csv"),
        "json" | "jsonl" | "ndjson" => Some("json"),
        _ => None,
    }
}

fn options(given: Given, way: Way) -> Result<CopyOptions> {
    let named = given.iter().find(|(name, _)| name == "format").map(|(_, values)| values.concat());
    let implied = if let (Way::To(Some(path)), None) = (way, &named) { implied_format(path, &given) } else { None };
    let format = match named.as_deref().or(implied) {
        None | Some("text") => CopyFormat::Text,
        Some("csv") => CopyFormat::Csv,
        Some("binary") => CopyFormat::Binary,
        Some(name @ ("parquet" | "json")) if way == Way::From => {
            return Err(Error::unsupported(format!("COPY FROM with FORMAT {name}")));
        }
        Some("parquet") => CopyFormat::Parquet,
        Some("json") => CopyFormat::Json,
        Some(other) => bail!(INVALID_PARAMETER_VALUE, "COPY format \"{other}\" not recognized"),
    };
    let mut options = CopyOptions { escape: 0, header: implied == Some("csv"), ..CopyOptions::new(format) };
    if implied == Some("csv") && matches!(way, Way::To(Some(path)) if path.to_ascii_lowercase().ends_with(".tsv")) {
        options.delimiter = b'\t';
    }
    let is_for_lake = matches!(way, Way::To(Some(_)));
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
            "header" if parse_bool(&value) == Some(false) => options.header = false,
            "freeze" if parse_bool(&value) == Some(false) => {}
            "delimiter" | "null" | "header" if !matches!(format, CopyFormat::Text | CopyFormat::Csv) => {
                bail!(SYNTAX_ERROR, "cannot specify {shown} in {} mode", format!("{format:?}").to_uppercase())
            }
            "compression" | "partition_by" if format != CopyFormat::Parquet => {
                bail!(FEATURE_NOT_SUPPORTED, "COPY {shown} requires FORMAT parquet")
            }
            "partition_by" | "overwrite" if !is_for_lake => bail!(SYNTAX_ERROR, "COPY {shown} requires a path"),
            "compression" => options.compression = value.to_ascii_lowercase(),
            "partition_by" => options.partition_by = values,
            "overwrite" => {
                let flag = parse_bool(&value);
                options.overwrites = flag.ok_or_else(|| error!(SYNTAX_ERROR, "overwrite requires a Boolean value"))?;
            }
            "quote" | "escape" | "force_quote" | "force_not_null" | "force_null" if format != CopyFormat::Csv => {
                bail!(FEATURE_NOT_SUPPORTED, "COPY {shown} requires CSV mode")
            }
            "delimiter" => options.delimiter = byte()?,
            "quote" => options.quote = byte()?,
            "escape" => options.escape = byte()?,
            "null" => options.null = value,
            "header" if parse_bool(&value).is_some() => options.header = true,
            "force_quote" if way != Way::From => options.force_quote = values,
            "force_not_null" if way == Way::From => options.force_not_null = values,
            "force_null" if way == Way::From => options.force_null = values,
            "encoding" if matches!(value.to_ascii_lowercase().as_str(), "utf8" | "utf-8" | "unicode") => {}
            "header" | "force_quote" | "force_not_null" | "force_null" | "encoding" | "freeze" | "default"
            | "on_error" | "reject_limit" | "log_verbosity" => {
                let direction = if way == Way::From { "FROM" } else { "TO" };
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

pub fn print(statement: &Statement) -> Option<String> {
    Some(match statement {
        Statement::CopyTo { query, path: None, options } => {
            format!("COPY ({query}) TO STDOUT ({})", print_options(options))
        }
        Statement::CopyTo { query, path: Some(path), options } => {
            format!("COPY ({query}) TO {} ({}, OVERWRITE {})", string(path), print_options(options), options.overwrites)
        }
        Statement::CopyFrom { table, columns, options } => {
            format!("COPY {table}{} FROM STDIN ({})", print_columns(columns), print_options(options))
        }
        _ => return None,
    })
}

fn print_options(options: &CopyOptions) -> String {
    let character = |byte: u8| string(&char::from(byte).to_string());
    let format = match options.format {
        CopyFormat::Binary => return "FORMAT binary".to_owned(),
        CopyFormat::Json => return "FORMAT json".to_owned(),
        CopyFormat::Parquet => {
            let partitions = when(!options.partition_by.is_empty(), ", PARTITION_BY");
            let columns = print_columns(&options.partition_by);
            return format!("FORMAT parquet, COMPRESSION {}{partitions}{columns}", string(&options.compression));
        }
        CopyFormat::Text => "FORMAT text".to_owned(),
        CopyFormat::Csv => {
            format!("FORMAT csv, QUOTE {}, ESCAPE {}", character(options.quote), character(options.escape))
        }
    };
    let mut printed = vec![
        format,
        format!("DELIMITER {}", character(options.delimiter)),
        format!("NULL {}", string(&options.null)),
        format!("HEADER {}", options.header),
    ];
    let lists = [("QUOTE", &options.force_quote), ("NOT_NULL", &options.force_not_null), ("NULL", &options.force_null)];
    for (name, columns) in lists {
        if !columns.is_empty() {
            printed.push(format!("FORCE_{name}{}", print_columns(columns)));
        }
    }
    printed.join(", ")
}
