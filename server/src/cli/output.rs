//! Where the rows of `veer query` go, and in what form.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use veer_expr::{Error, Result, bail, error};
use veer_planner::parse::{CopyFormat, CopyOptions, Statement};
use veer_storage::StagedFile;

use super::formats::OutputFormat;

#[derive(Args)]
pub struct Output {
    /// How rows are printed [default: table, or by the name of --output]
    #[arg(long)]
    format: Option<OutputFormat>,
    /// Save the result as FILE: .parquet, .csv, .json, .jsonl or .md
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    overwrite: bool,
}

pub enum Form {
    Printed(OutputFormat),
    Copied(CopyFormat),
}

impl Output {
    pub fn form(&self) -> Result<Form> {
        let Some(path) = self.output.as_ref().filter(|_| self.format.is_none()) else {
            return Ok(Form::Printed(self.format.unwrap_or(OutputFormat::Table)));
        };
        Ok(match path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase().as_str() {
            "parquet" => Form::Copied(CopyFormat::Parquet),
            "jsonl" | "ndjson" => Form::Copied(CopyFormat::Json),
            "md" => Form::Printed(OutputFormat::Markdown),
            suffix => Form::Printed(OutputFormat::from_str(suffix, false).map_err(|_| {
                error!(INVALID_PARAMETER_VALUE, "the name \"{}\" tells no format", path.display())
                    .with_hint("End it in .parquet, .csv, .json, .jsonl or .md, or give --format.")
            })?),
        })
    }

    pub fn file(&self) -> Result<Option<StagedFile>> {
        let hinted = |error: Error| {
            if error.hint.is_some() { error.with_hint("Name another, or give --overwrite.") } else { error }
        };
        self.output.clone().map(|path| StagedFile::new(path, self.overwrite).map_err(hinted)).transpose()
    }
}

impl Form {
    /// The one that gives its rows in this form.
    pub fn statement_for(&self, statement: &Statement) -> Result<Statement> {
        Ok(match (self, statement) {
            (Form::Copied(format), Statement::Query(query)) => {
                Statement::CopyTo { query: query.clone(), path: None, options: CopyOptions::new(*format) }
            }
            (Form::Copied(_), Statement::CopyTo { path: None, .. }) => {
                bail!(FEATURE_NOT_SUPPORTED, "this file takes a query, not COPY")
            }
            _ => statement.clone(),
        })
    }
}
