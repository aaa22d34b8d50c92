//! The options of `read_csv`, `read_json` and external tables. What is not given is found from the file.

use encoding_rs::Encoding;
use veer_expr::format::parse_bool;
use veer_expr::{Error, Field, Result, StoredAs, bail, error};

use super::name::Syntax;
use super::numbers::Style;

pub struct TextOptions {
    pub syntax: Syntax,
    /// In place of UTF-8, for a file without a byte order mark.
    pub encoding: Option<&'static Encoding>,
    /// All of them: by position in CSV, and by name in JSON.
    pub columns: Vec<Field>,
    /// Of some columns, by name.
    pub types: Vec<Field>,
    pub all_text: bool,
    /// As for `strftime`.
    pub moment_formats: Vec<String>,
    pub delimiter: Option<u8>,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    /// The lines above the header.
    pub skip: Option<usize>,
    /// The first of them has the names.
    pub header_rows: Option<usize>,
    pub footer_rows: Option<usize>,
    pub null: Option<String>,
    pub number_style: Option<Style>,
    pub trim: Option<bool>,
    /// A short row has NULLs at its end.
    pub pads_rows: bool,
}

const OF_BOTH: &str = "encoding, columns, types, dateformat, timestampformat, all_varchar";
const OF_CSV: &str = "header, header_rows, footer_rows, skip, delim, quote, escape, comment, nullstr, decimal_separator, trim_spaces, null_padding";

fn invalid(name: &str, value: &str, wanted: &str) -> Error {
    error!(INVALID_PARAMETER_VALUE, "invalid value \"{value}\" for option \"{name}\"")
        .with_hint(format!("It takes {wanted}."))
}

impl TextOptions {
    pub fn automatic(syntax: Syntax) -> TextOptions {
        TextOptions {
            syntax,
            encoding: None,
            columns: Vec::new(),
            types: Vec::new(),
            all_text: false,
            moment_formats: Vec::new(),
            delimiter: None,
            quote: Some(b'"'),
            escape: None,
            comment: None,
            skip: None,
            header_rows: None,
            footer_rows: None,
            null: None,
            number_style: None,
            trim: None,
            pads_rows: false,
        }
    }

    pub fn new(syntax: Syntax, given: &StoredAs) -> Result<TextOptions> {
        let (columns, types) = (given.columns.clone(), given.types.clone());
        let mut options = TextOptions { columns, types, ..TextOptions::automatic(syntax) };
        for (name, value) in &given.options {
            options.set(name.strip_prefix("format.").unwrap_or(name), value)?;
        }
        if options.delimiter.is_some() && [options.quote, options.comment].contains(&options.delimiter) {
            bail!(INVALID_PARAMETER_VALUE, "the delimiter must differ from the quote and from the start of a comment");
        }
        Ok(options)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let flag = || parse_bool(value).ok_or_else(|| invalid(name, value, "true or false"));
        let count = || value.parse::<u16>().map(usize::from).map_err(|_| invalid(name, value, "a number up to 65535"));
        let character = || match value.as_bytes() {
            [] => Ok(None),
            br"\t" => Ok(Some(b'\t')),
            [byte] if !b"\r\n".contains(byte) => Ok(Some(*byte)),
            _ => Err(invalid(name, value, "one ASCII character")),
        };
        let is_csv = self.syntax == Syntax::Csv;
        match name {
            "encoding" => {
                let label = if value.eq_ignore_ascii_case("latin-1") { "latin1" } else { value };
                let encoding = Encoding::for_label_no_replacement(label.as_bytes());
                self.encoding = Some(encoding.ok_or_else(|| invalid(name, value, "a name such as 'windows-1252'"))?);
            }
            "dateformat" | "date_format" | "timestampformat" | "timestamp_format" if !value.contains('%') => {
                return Err(invalid(name, value, "a format such as '%d/%m/%Y'"));
            }
            "dateformat" | "date_format" | "timestampformat" | "timestamp_format" => {
                self.moment_formats.push(super::moments::translated_format(value));
            }
            "all_varchar" => self.all_text = flag()?,
            // Each of these asks for what is done anyway.
            "sample_size" => {}
            "auto_detect" | "union_by_name" | "hive_partitioning" if flag()? => {}
            "ignore_errors" | "filename" if !flag()? => {}
            "compression" if ["auto", "gzip", "zstd", "none"].contains(&&*value.to_lowercase()) => {}
            "format" if !is_csv && ["auto", "array", "newline_delimited", "nd", "unstructured"].contains(&value) => {}

            "header" | "has_header" if is_csv => self.header_rows = Some(flag()?.into()),
            "header_rows" if is_csv => self.header_rows = Some(count()?),
            "footer_rows" if is_csv => self.footer_rows = Some(count()?),
            "skip" if is_csv => self.skip = Some(count()?),
            "delim" | "sep" | "delimiter" if is_csv => self.delimiter = character()?,
            "quote" if is_csv => self.quote = character()?,
            "escape" if is_csv => self.escape = character()?,
            "comment" if is_csv => self.comment = character()?,
            "nullstr" | "null" if is_csv => self.null = Some(value.to_owned()),
            "decimal_separator" if is_csv && value == "." => self.number_style = Some(Style::Point),
            "decimal_separator" if is_csv && value == "," => self.number_style = Some(Style::Comma),
            "decimal_separator" if is_csv => return Err(invalid(name, value, "'.' or ','")),
            "trim_spaces" if is_csv => self.trim = Some(flag()?),
            "null_padding" if is_csv => self.pads_rows = flag()?,
            _ => {
                let known = if is_csv { format!("{OF_CSV}, {OF_BOTH}") } else { OF_BOTH.to_owned() };
                // The value may be a secret, meant for another program.
                let error = Error::unsupported(format!(
                    "the option {name}, as it is given for {},",
                    self.syntax.name().to_uppercase()
                ));
                return Err(error.with_hint(format!("The options are {known}.")));
            }
        }
        Ok(())
    }
}
