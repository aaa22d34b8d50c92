//! Random tables. All have the same columns, and differ in size, NULLs, duplicates, skew, extremes and order.

use rand::prelude::*;

use super::types::Type;

pub struct TableColumn {
    pub name: &'static str,
    pub ty: Type,
    pub declared: &'static str,
    /// In place of those of its type.
    extremes: Option<&'static [&'static str]>,
}

const fn column(name: &'static str, ty: Type, declared: &'static str) -> TableColumn {
    TableColumn { name, ty, declared, extremes: None }
}

/// `id` is a key, and `p` may name a folder.
pub const COLUMNS: [TableColumn; 18] = [
    column("id", Type::Int, "int"),
    column("k", Type::Int, "int"),
    column("v", Type::Int, "smallint"),
    column("p", Type::Int, "bigint"),
    column("b", Type::Big, "bigint"),
    column("c", Type::Big, "bigint"),
    column("d", Type::Num, "numeric(9,2)"),
    TableColumn {
        extremes: Some(&["999999999999999999.9999", "-922337203685477.5808", "922337203685477.5808", "0.0001"]),
        ..column("w", Type::Num, "numeric(22,4)")
    },
    column("f", Type::Float, "float8"),
    column("g", Type::Float, "float8"),
    column("s", Type::Text, "text"),
    column("t", Type::Text, "text"),
    column("flag", Type::Bool, "boolean"),
    column("dt", Type::Date, "date"),
    column("ts", Type::Time, "timestamp"),
    column("tz", Type::Zoned, "timestamptz"),
    column("list", Type::Ints, "int[]"),
    column("doc", Type::Json, "jsonb"),
];
pub const PARTITION_COLUMN: usize = 3;

/// Columns of the types that files lack: each with its name, and the expression that gives it.
pub const COMPUTED_COLUMNS: [(&str, Type, &str); 10] = [
    ("host", Type::Net, "set_masklen('10.0.0.1'::inet + k, 32 - abs(k + 1) % 3)"),
    (
        "net",
        Type::Net,
        "CASE WHEN flag THEN '::1'::inet + abs(v) ELSE network(set_masklen('10.0.0.1'::inet + v, 30)) END",
    ),
    ("mask", Type::Bits, "(k + 1)::bit(3)::varbit"),
    ("digits", Type::Bits, "substring((v + 1)::int::bit(4) FROM 1 + id % 3)::varbit"),
    ("slot", Type::Range, "int4range(k, k + 1 + abs(k + 1) % 3)"),
    ("between_keys", Type::Range, "int4range(least(k, v), CASE WHEN k IS NOT NULL THEN greatest(k, v) END)"),
    ("local_time", Type::Clock, "tz::timetz"),
    ("shifted", Type::Clock, "ts::time::timetz AT TIME ZONE make_interval(hours => v % 2)"),
    ("word", Type::Collated, "s COLLATE \"de-x-icu\""),
    ("title", Type::Collated, "initcap(t) COLLATE \"de-x-icu\""),
];

pub const SMALL_TABLES: [&str; 4] = ["r0", "r1", "r2", "r3"];
/// Several batches long.
pub const LARGE_TABLE: &str = "large";

/// Values in their text form.
pub type Row = Vec<Option<String>>;

#[derive(Clone)]
pub struct Table {
    pub name: &'static str,
    pub rows: Vec<Row>,
    /// Decides how its files are written.
    pub layout: u64,
}

pub fn random_tables(seed: u64) -> Vec<Table> {
    let random = &mut StdRng::seed_from_u64(seed);
    let sizes = [4..13, 4..13, 1..17, 0..3, 4200..9000].map(|sizes| random.random_range(sizes));
    SMALL_TABLES.into_iter().chain([LARGE_TABLE]).zip(sizes).map(|(name, size)| table(name, size, random)).collect()
}

/// The table with further rows among its own, which have negative ids. A seed may give none.
pub fn with_hidden_rows(visible: &Table, seed: u64) -> Table {
    let random = &mut StdRng::seed_from_u64(seed);
    let size = *[0, 1, 20, 20, 300, 5000].choose(random).unwrap();
    let mut hidden = table(visible.name, size, random).rows;
    for (row, number) in hidden.iter_mut().zip(1..) {
        row[0] = Some(format!("-{number}"));
        // The type of a partition column follows from its values.
        row[PARTITION_COLUMN] = visible.rows.choose(random).and_then(|other| other[PARTITION_COLUMN].clone());
    }
    let mut places = Vec::from_iter(hidden.iter().map(|_| random.random_range(0..=visible.rows.len())));
    places.sort();
    let mut rows = Vec::new();
    let mut copied = 0;
    for (place, row) in places.into_iter().zip(hidden) {
        rows.extend_from_slice(&visible.rows[copied..place]);
        rows.push(row);
        copied = place;
    }
    rows.extend_from_slice(&visible.rows[copied..]);
    Table { rows, ..visible.clone() }
}

fn table(name: &'static str, size: usize, random: &mut StdRng) -> Table {
    let mut columns: Vec<Row> = COLUMNS.iter().map(|column| values(column, size, random)).collect();
    let mut ids = Vec::from_iter(0..size);
    if random.random_bool(0.4) {
        ids.shuffle(random);
    }
    columns[0] = ids.iter().map(|id| Some(id.to_string())).collect();
    let rows = (0..size).map(|row| columns.iter().map(|column| column[row].clone()).collect()).collect();
    Table { name, rows, layout: random.random() }
}

fn values(column: &TableColumn, size: usize, random: &mut StdRng) -> Row {
    let domains: &[usize] =
        if size < 100 || column.name == "p" { &[1, 3, 4, 6, 6, 12] } else { &[2, 8, 50, 700, 9000] };
    let (domain, skew) = (*domains.choose(random).unwrap(), *[1, 1, 5].choose(random).unwrap());
    let null_share = *[0.0, 0.0, 0.0, 0.0, 0.02, 0.2, 0.2, 0.2, 0.6, 1.0].choose(random).unwrap();
    let extreme_share = *[0.0, 0.0, 0.001, 0.3].choose(random).unwrap();
    let mut numbers: Vec<usize> =
        (0..size).map(|_| (random.random::<f64>().powi(skew) * domain as f64) as usize).collect();
    if random.random_bool(0.3) {
        numbers.sort();
    }
    let extremes = column.extremes.unwrap_or(column.ty.extremes());
    let value = |number: usize| match extremes.choose(random).filter(|_| random.random_bool(extreme_share)) {
        _ if random.random_bool(null_share) => None,
        Some(extreme) => Some(extreme.to_string()),
        None if column.ty == Type::Json => Some(super::nested::document(number)),
        None => Some(column.ty.value(number)),
    };
    numbers.into_iter().map(value).collect()
}

impl Table {
    /// The statements that make it a temporary table, with the columns that `keeps`.
    pub fn statements(&self, keeps: impl Fn(&TableColumn) -> bool) -> String {
        let kept = || COLUMNS.iter().enumerate().filter(|(_, column)| keeps(column));
        let columns = Vec::from_iter(kept().map(|(_, column)| format!("{} {}", column.name, column.declared)));
        let literal = |value: &Option<String>| value.as_ref().map_or("NULL".to_owned(), |text| format!("'{text}'"));
        let row = |row: &Row| format!("({})", Vec::from_iter(kept().map(|(at, _)| literal(&row[at]))).join(", "));
        let create = format!("CREATE TEMPORARY TABLE {} ({});", self.name, columns.join(", "));
        match Vec::from_iter(self.rows.iter().map(row)).join(", ") {
            rows if rows.is_empty() => create,
            rows => format!("{create} INSERT INTO {} VALUES {rows};", self.name),
        }
    }
}
