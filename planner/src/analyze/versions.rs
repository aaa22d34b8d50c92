//! `VERSION AS OF` and `TIMESTAMP AS OF`. The version is found during analysis, since it decides the table's columns.

use veer_expr::{AsOf, Error, Evaluator, Result, SqlType, Value, bail};

use super::Analyzer;
use crate::parse::ast::Version;
use crate::plan::withheld;
use crate::{Body, Found};

const CLAUSE: &str = "AS OF";

impl<'a> Analyzer<'a> {
    /// `current` at that version. It has a name of its own, under which a stored view remembers its columns.
    pub fn at_version(&mut self, current: &Found, version: &'a Version) -> Result<Found> {
        let Body::Table(table) = &current.body else {
            return Err(Error::unsupported(format!("{CLAUSE} on the view \"{}\"", current.name)));
        };
        // A view depends on the table, whichever version it reads.
        self.read_relation(current, &current.name)?;
        let table = match self.as_of(version)?.map(|as_of| self.catalog.table_as_of(&**table, &as_of)) {
            Some(Err(cause)) if self.catalog.is_hidden(&current.schema, &current.name) => {
                return Err(withheld(cause, "a table of the view"));
            }
            Some(earlier) => earlier?,
            None => table.clone(),
        };
        let (schema, name) = (current.schema.clone(), format!("{}/{version}", current.name));
        let (shape, restriction) = (current.shape.clone(), current.restriction.clone());
        Ok(Found { schema, name, oid: 0, body: Body::Table(table), shape, restriction })
    }

    /// `None` while it awaits a parameter. The statement is then described by the current version's columns.
    fn as_of(&mut self, version: &'a Version) -> Result<Option<AsOf>> {
        let (Version::Named(written) | Version::Timestamp(written)) = version;
        let given = self.row_independent(written, CLAUSE)?;
        let ty = match (version, given.ty()) {
            (Version::Timestamp(_), _) => SqlType::Timestamptz,
            (_, ty) if ty.is_integer() => SqlType::Int8,
            _ => SqlType::Text,
        };
        let given = self.assigned(given, &ty, CLAUSE).map_err(|error| error.at(written.position()))?;
        if self.reads_unbound_parameter(&given) {
            self.unbound_versions.push(given);
            return Ok(None);
        } else if !given.is_constant() {
            return Err(Error::unsupported(format!("{CLAUSE} a value that is not a constant")).at(written.position()));
        }
        Ok(Some(match (Evaluator::constant(&given)?, ty) {
            (Value::Int(time), SqlType::Timestamptz) => AsOf::Time(time as i64),
            (Value::Int(number), _) => AsOf::Number(number as i64),
            (ref name, _) if let Some(name) = name.as_text() => AsOf::Name(name.to_owned()),
            _ => bail!(NULL_VALUE_NOT_ALLOWED, "the value of {CLAUSE} must not be NULL"),
        }))
    }
}
