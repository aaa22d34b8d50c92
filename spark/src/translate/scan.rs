//! Reads the files that pruning left, to the values that Veer would decode.

use std::collections::BTreeMap;

use serde_json::json;
use veer_expr::temporal::MICROS_PER_DAY;
use veer_expr::{Attribute, Expr, SqlType, Value};
use veer_planner::Plan;
use veer_planner::plan::Scan;
use veer_storage::{Layout, ScannedColumn, ScannedFile};

use super::relation::Relation;
use super::term::{Term, call, case, spark_type};
use super::{Obstacle, Translated, Translator, fresh_name, temporal};
use crate::connect::messages::{self as proto, JoinType, RelType};
use crate::failure::Fault;

/// A table in Veer's memory is sent along with the plan if it has at most this many values.
const MOST_SENT_VALUES: usize = 20_000;

/// For each column that a file stores: its name there, and Spark's type for it.
type Schema<'a> = Vec<Option<(&'a str, String)>>;

impl Translator<'_> {
    pub fn scan(&mut self, plan: &Plan, scan: &Scan) -> Translated<Relation> {
        let Some(files) = self.survey.files(plan) else { return self.memory_table(scan, plan.columns()) };
        if files.iter().any(|file| file.has_deleted_rows) {
            return Err(Obstacle(format!("a scan of {}, whose files hold deleted rows", scan.table.name())));
        }
        // The same type on Spark may stand for several units of time.
        let mut alike = Vec::<(_, Vec<&ScannedFile>)>::new();
        for file in files {
            let leaves = file.columns.iter().map(|column| match column {
                ScannedColumn::Flat { ty, layout, .. } => Some((ty.oid(), *layout)),
                _ => None,
            });
            let kind = (schema(file, scan)?, leaves.collect::<Vec<_>>());
            match alike.iter_mut().rfind(|(known, _)| *known == kind) {
                Some((_, files)) => files.push(file),
                None => alike.push((kind, vec![file])),
            }
        }
        if alike.is_empty() {
            return self.values(plan.columns(), &[]);
        }
        let reads = alike.into_iter().map(|((schema, _), files)| self.read(scan, &schema, &files));
        Ok(Relation::union(reads.collect::<Translated<_>>()?))
    }

    fn memory_table(&mut self, scan: &Scan, columns: &[Attribute]) -> Translated<Relation> {
        let table = veer_exec::scannable(&scan.table);
        if table.files().is_some() {
            return Err(Obstacle(format!("the table {}, which is CSV or JSON", scan.table.name())));
        }
        let rows = table.rows_at_hand();
        let rows = rows.filter(|rows| rows.rows * columns.len().max(1) <= MOST_SENT_VALUES);
        let rows =
            rows.ok_or_else(|| Obstacle(format!("the table {}, which is in Veer's memory", scan.table.name())))?;
        let row = |row| {
            let value = |(position, column): &(usize, Attribute)| {
                Expr::literal(rows.columns[*position].get(row), column.ty().clone())
            };
            scan.columns.iter().map(value).collect()
        };
        self.values(columns, &(0..rows.rows).map(row).collect::<Vec<_>>())
    }

    pub fn values(&mut self, columns: &[Attribute], rows: &[Vec<Expr>]) -> Translated<Relation> {
        let names = self.names(columns);
        if rows.is_empty() || columns.is_empty() {
            let nulls: Vec<_> = columns.iter().map(|column| Expr::null(column.ty().clone())).collect();
            let outputs = self.exprs(&nulls)?.into_iter().zip(&names).map(|(null, name)| null.named(name));
            return Ok(Relation::range(rows.len() as i64).project(outputs.collect()));
        }
        Ok(Relation::values(&names, rows.iter().map(|row| self.exprs(row)).collect::<Translated<_>>()?))
    }

    /// The files have one schema.
    fn read(&mut self, scan: &Scan, schema: &Schema, files: &[&ScannedFile]) -> Translated<Relation> {
        let fields = schema.iter().flatten();
        let fields = fields.map(|(name, ty)| json!({"name": name, "type": ty, "nullable": true, "metadata": {}}));
        // Spark's filters take a name with a dot for a path.
        let is_misleading = files.iter().any(|file| file.has_false_statistics)
            || schema.iter().flatten().any(|(name, _)| name.contains('.'));
        let may_skip = if is_misleading { "false" } else { "true" };
        let options = [
            // Keeps Spark from making columns of folders' names.
            ("recursiveFileLookup", "true"),
            ("ignoreMissingFiles", "false"),
            ("ignoreCorruptFiles", "false"),
            ("datetimeRebaseMode", "CORRECTED"),
            ("int96RebaseMode", "CORRECTED"),
            ("parquet.page.verify-checksum.enabled", "true"),
            ("parquet.filter.stats.enabled", may_skip),
            ("parquet.filter.columnindex.enabled", may_skip),
            ("parquet.filter.dictionary.enabled", may_skip),
            ("parquet.filter.bloom.enabled", may_skip),
        ];
        let source = proto::DataSource {
            format: Some("parquet".to_owned()),
            schema: Some(json!({"type": "struct", "fields": fields.collect::<Vec<_>>()}).to_string()),
            options: options.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
            paths: files.iter().map(|file| self.survey.path(file)).collect::<Translated<_>>()?,
        };
        let read = proto::Read { data_source: Some(source) };
        let mut rows = Relation::new(RelType::Read(read), []);

        let (mut outputs, mut stored, mut by_file) = (Vec::new(), Vec::new(), Vec::new());
        for (slot, (position, column)) in scan.columns.iter().enumerate() {
            let name = fresh_name();
            let constants = files.iter().map(|file| match &file.columns[slot] {
                ScannedColumn::Constant(value) => value,
                _ => &Value::Null,
            });
            let constants: Vec<_> = constants.collect();
            let literal = |value: &&Value| Term::value(value, column.ty()).ok_or_else(|| unreadable(scan, column));
            let value = match &files[0].columns[slot] {
                ScannedColumn::Flat { ty, layout, .. } => {
                    let value = decoded(Term::column(&name), *layout, may_be_extreme(scan, *position));
                    stored.push(name);
                    widened(value, ty, column.ty()).ok_or_else(|| unreadable(scan, column))?
                }
                _ if constants.iter().all(|value| value.is_identical(constants[0])) => literal(&constants[0])?,
                _ => {
                    by_file.push((name.clone(), constants.iter().map(literal).collect::<Translated<Vec<_>>>()?));
                    Term::column(&name)
                }
            };
            outputs.push(value.named(&self.name(column)));
        }
        if by_file.is_empty() {
            return Ok(rows.renamed(stored).project(outputs));
        }
        let (path, (own_path, partitions, known_path)) = (fresh_name(), partitions(files, by_file));
        rows = rows.project(vec![Term::every_column(), own_path.named(&path)]);
        stored.push(path.clone());
        let matches = Term::column(&path).op("==", &known_path);
        let joined = rows.renamed(stored).join(JoinType::LeftOuter, partitions.hint("BROADCAST", Vec::new()), matches);
        // A path that Spark spells in some other way must not lose its rows.
        let is_known = case([(known_path.to("isnull"), Term::raise(Fault::UnknownFile))], true.into());
        Ok(joined.filter(is_known.pinned()).project(outputs))
    }
}

/// The last names in a row's path, a table of the partitions' values, and its column with those names.
fn partitions(files: &[&ScannedFile], columns: Vec<(String, Vec<Term>)>) -> (Term, Relation, Term) {
    let paths: Vec<Vec<&str>> = files.iter().map(|file| file.address.split('/').collect()).collect();
    let common = paths.iter().map(|path| path.iter().zip(&paths[0]).take_while(|(a, b)| a == b).count()).min();
    let depth = paths.iter().map(Vec::len).max().unwrap_or(0) - common.unwrap_or(0);
    let keys = |skipped: usize| {
        paths.iter().map(move |path| path[path.len().saturating_sub(depth)..path.len() - skipped].join("/"))
    };
    let mut folders: BTreeMap<String, usize> = keys(1).zip(0..).collect();
    let parts = |path: Term, count: i32| call("substring_index", [path, "/".into(), count.into()]);
    let mut own = parts(Term::column("_metadata.file_path"), -(depth as i32));
    // A table's log may put files of several partitions in one folder.
    if keys(1).zip(files).all(|(folder, file)| has_same_constants(file, files[folders[&folder]])) {
        own = parts(own, depth as i32 - 1);
    } else {
        folders = keys(0).zip(0..).collect();
    }
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/=._-".contains(&byte);
    if !folders.keys().flat_map(|folder| folder.bytes()).all(is_plain) {
        own = call("replace", [own, "+".into(), "%2B".into()]).to("url_decode");
    }
    let key = fresh_name();
    let names: Vec<_> = columns.iter().map(|(name, _)| name.clone()).chain([key.clone()]).collect();
    let row = |(folder, &file): (&String, &usize)| {
        columns.iter().map(|(_, values)| values[file].clone()).chain([(&**folder).into()]).collect()
    };
    (own, Relation::values(&names, folders.iter().map(row).collect()), Term::column(&key))
}

fn has_same_constants(a: &ScannedFile, b: &ScannedFile) -> bool {
    a.columns.iter().zip(&b.columns).all(|pair| match pair {
        (ScannedColumn::Constant(a), ScannedColumn::Constant(b)) => a.is_identical(b),
        _ => true,
    })
}

fn unreadable(scan: &Scan, column: &Attribute) -> Obstacle {
    Obstacle(format!("the column {}.{} of type {}", scan.table.name(), column.name(), column.ty()))
}

fn schema<'a>(file: &'a ScannedFile, scan: &Scan) -> Translated<Schema<'a>> {
    let field = |(stored, (_, column)): (&'a ScannedColumn, &(usize, Attribute))| match stored {
        ScannedColumn::Constant(_) => Ok(None),
        ScannedColumn::Flat { name, ty, layout } => {
            let ty = match layout {
                // This name would hide the column that Spark gives a row's path in.
                _ if name == "_metadata" => None,
                Layout::Float16 | Layout::Millis32 | Layout::FixedDecimal(17..) => None,
                Layout::Int96 => Some("timestamp".to_owned()),
                _ => spark_type(ty),
            };
            Ok(Some((name.as_str(), ty.ok_or_else(|| unreadable(scan, column))?)))
        }
        ScannedColumn::Unusual => Err(unreadable(scan, column)),
    };
    file.columns.iter().zip(&scan.columns).map(field).collect()
}

/// Whether a column of dates or times may hold an infinity. Otherwise it is read as it is, and Spark can skip row
/// groups by its statistics.
fn may_be_extreme(scan: &Scan, position: usize) -> bool {
    let limit = match scan.table.columns()[position].ty {
        SqlType::Date => i64::from(i32::MAX),
        SqlType::Timestamp | SqlType::Timestamptz => i64::MAX - MICROS_PER_DAY,
        _ => return false,
    };
    let range = veer_exec::scannable(&scan.table).files().and_then(|table| table.statistics(position).range.clone());
    !range.is_some_and(|(low, high)| {
        [low, high].iter().all(|end| end.as_int().is_some_and(|end| end.abs() < limit.into()))
    })
}

/// Some writers store negative infinity as the negation of the positive one.
fn decoded(stored: Term, layout: Layout, may_be_extreme: bool) -> Term {
    let instant = |finite: Term, limit: i64| match may_be_extreme {
        true => case([(stored.op(">=", limit), i64::MAX.into()), (stored.op("<=", -limit), i64::MIN.into())], finite),
        false => finite,
    };
    match layout {
        // Spark would skip row groups by statistics that leave out NaN.
        Layout::Float32 | Layout::Float64 => stored.op("nanvl", &stored),
        Layout::Date if may_be_extreme => {
            case([(stored.op("==", temporal::date(-i32::MAX)), temporal::date(i32::MIN))], stored.clone())
        }
        Layout::Millis => instant(stored.clone() * 1000_i64, i64::MAX),
        Layout::Micros => instant(stored.clone(), i64::MAX),
        Layout::Nanos => instant(temporal::floor_div(&stored, 1000), i64::MAX),
        Layout::Int96 => stored.to("unix_micros"),
        Layout::Text => call("replace", [stored, "\0".into(), "\u{fffd}".into()]),
        _ => stored,
    }
}

/// From a file's type to its table's.
fn widened(value: Term, from: &SqlType, to: &SqlType) -> Option<Term> {
    let is_number = |ty: &SqlType| ty.decimal_shape().is_some() || matches!(ty, SqlType::Float4 | SqlType::Float8);
    match spark_type(to)? {
        _ if from == to => Some(value),
        name if is_number(from) && is_number(to) => Some(value.cast(&name)),
        _ => None,
    }
}
