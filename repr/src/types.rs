//! PostgreSQL's view of a type, and the representation that each one has in a batch.

use std::fmt;
use std::sync::Arc;

/// The most digits that a [`SqlType::Decimal`] holds.
pub const MAX_DECIMAL_DIGITS: u8 = 38;
/// The most digits that are sure to fit 64 bits.
pub const NARROW_DECIMAL_DIGITS: u8 = 18;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SqlType {
    /// A quoted literal, NULL or parameter that its context has not typed yet.
    Unknown,
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    /// `numeric` with a scale known at analysis: an integer that counts units of 10^-scale.
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// `numeric` where each value carries its own scale.
    Numeric,
    Text,
    Varchar(Option<u32>),
    /// `char(n)`, stored with its padding.
    Bpchar(Option<u32>),
    Name,
    /// `"char"`, stored as text.
    Char,
    Bytea,
    /// Stored as its text, which sorts as the bits do.
    Bit(Option<u32>),
    Varbit(Option<u32>),
    /// Days since 1970-01-01; the least and greatest `i32` are the infinities.
    Date,
    /// Microseconds since midnight.
    Time,
    /// Stored as the integer of a [`crate::temporal::Timetz`].
    Timetz,
    /// Microseconds since 1970-01-01; the least and greatest `i64` are the infinities.
    Timestamp,
    Timestamptz,
    Interval,
    /// Stored as its 16 bytes.
    Uuid,
    /// Stored as the key of a [`crate::Network`].
    Inet,
    Cidr,
    Range(Subtype),
    /// Stored as its text.
    Json,
    Jsonb,
    /// Stored as its text.
    JsonPath,
    Oid,
    /// Stored as an OID, and printed as the name of what has it.
    Reg(Reg),
    Void,
    Array(Arc<SqlType>),
    Record(Arc<[Field]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reg {
    Class,
    Collation,
    Namespace,
    Oper,
    Operator,
    Proc,
    Procedure,
    Role,
    Type,
    /// A plain `oid`, but an array of these is an `oidvector`.
    VectorItem,
}

/// The type of a range's bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subtype {
    Int4,
    Int8,
    Numeric,
    Date,
    Timestamp,
    Timestamptz,
}

impl Subtype {
    pub const ALL: [Subtype; 6] =
        [Subtype::Int4, Subtype::Int8, Subtype::Numeric, Subtype::Date, Subtype::Timestamp, Subtype::Timestamptz];

    pub fn ty(self) -> &'static SqlType {
        match self {
            Subtype::Int4 => &SqlType::Int4,
            Subtype::Int8 => &SqlType::Int8,
            Subtype::Numeric => &SqlType::Numeric,
            Subtype::Date => &SqlType::Date,
            Subtype::Timestamp => &SqlType::Timestamp,
            Subtype::Timestamptz => &SqlType::Timestamptz,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: String,
    pub ty: SqlType,
}

/// How values lie in a vector. Kernels are instantiated by this, not by SQL type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Physical {
    Bool,
    I32,
    I64,
    /// A wide decimal. A vector whose values all fit may hold them as `I64`.
    I128,
    F64,
    Bytes,
    /// One [`crate::Value`] per row, for types that are nested or have several forms of one value.
    Boxed,
}

/// Each scalar type with its OID, its array's OID and its name in `pg_type`.
const CATALOG: &[(SqlType, u32, u32, &str)] = &[
    (SqlType::Bool, 16, 1000, "bool"),
    (SqlType::Bytea, 17, 1001, "bytea"),
    (SqlType::Char, 18, 1002, "char"),
    (SqlType::Name, 19, 1003, "name"),
    (SqlType::Int8, 20, 1016, "int8"),
    (SqlType::Int2, 21, 1005, "int2"),
    (SqlType::Int4, 23, 1007, "int4"),
    (SqlType::Text, 25, 1009, "text"),
    (SqlType::Oid, 26, 1028, "oid"),
    (SqlType::Json, 114, 199, "json"),
    (SqlType::Cidr, 650, 651, "cidr"),
    (SqlType::Float4, 700, 1021, "float4"),
    (SqlType::Float8, 701, 1022, "float8"),
    (SqlType::Unknown, 705, 0, "unknown"),
    (SqlType::Inet, 869, 1041, "inet"),
    (SqlType::Bpchar(None), 1042, 1014, "bpchar"),
    (SqlType::Varchar(None), 1043, 1015, "varchar"),
    (SqlType::Date, 1082, 1182, "date"),
    (SqlType::Time, 1083, 1183, "time"),
    (SqlType::Timestamp, 1114, 1115, "timestamp"),
    (SqlType::Timestamptz, 1184, 1185, "timestamptz"),
    (SqlType::Interval, 1186, 1187, "interval"),
    (SqlType::Timetz, 1266, 1270, "timetz"),
    (SqlType::Bit(None), 1560, 1561, "bit"),
    (SqlType::Varbit(None), 1562, 1563, "varbit"),
    (SqlType::Numeric, 1700, 1231, "numeric"),
    (SqlType::Reg(Reg::VectorItem), 26, 30, "oid"),
    (SqlType::Reg(Reg::Proc), 24, 1008, "regproc"),
    (SqlType::Reg(Reg::Procedure), 2202, 2207, "regprocedure"),
    (SqlType::Reg(Reg::Oper), 2203, 2208, "regoper"),
    (SqlType::Reg(Reg::Operator), 2204, 2209, "regoperator"),
    (SqlType::Reg(Reg::Class), 2205, 2210, "regclass"),
    (SqlType::REGTYPE, 2206, 2211, "regtype"),
    (SqlType::Reg(Reg::Namespace), 4089, 4090, "regnamespace"),
    (SqlType::Reg(Reg::Role), 4096, 4097, "regrole"),
    (SqlType::Reg(Reg::Collation), 4191, 4192, "regcollation"),
    (SqlType::Void, 2278, 0, "void"),
    (SqlType::Uuid, 2950, 2951, "uuid"),
    (SqlType::Jsonb, 3802, 3807, "jsonb"),
    (SqlType::Range(Subtype::Int4), 3904, 3905, "int4range"),
    (SqlType::Range(Subtype::Numeric), 3906, 3907, "numrange"),
    (SqlType::Range(Subtype::Timestamp), 3908, 3909, "tsrange"),
    (SqlType::Range(Subtype::Timestamptz), 3910, 3911, "tstzrange"),
    (SqlType::Range(Subtype::Date), 3912, 3913, "daterange"),
    (SqlType::Range(Subtype::Int8), 3926, 3927, "int8range"),
    (SqlType::JsonPath, 4072, 4073, "jsonpath"),
];
const RECORD: (u32, u32, &str) = (2249, 2287, "record");

impl SqlType {
    pub const REGTYPE: SqlType = SqlType::Reg(Reg::Type);

    /// What stands in for a type that only PostgreSQL's catalogs use, and for the domains of `information_schema`.
    pub fn substitute(name: &str) -> Option<SqlType> {
        Some(match name {
            "oidvector" => SqlType::array(SqlType::Reg(Reg::VectorItem)),
            "int2vector" => SqlType::array(SqlType::Int2),
            "_aclitem" | "anyarray" => SqlType::array(SqlType::Text),
            "aclitem" | "pg_node_tree" => SqlType::Text,
            "xid" | "cid" => SqlType::Oid,
            "sql_identifier" => SqlType::Name,
            "character_data" | "yes_or_no" => SqlType::Varchar(None),
            "cardinal_number" => SqlType::Int4,
            "time_stamp" => SqlType::Timestamptz,
            _ => return None,
        })
    }

    pub fn array(element: SqlType) -> SqlType {
        SqlType::Array(Arc::new(element))
    }

    pub fn element(&self) -> Option<&SqlType> {
        match self {
            SqlType::Array(element) => Some(element),
            _ => None,
        }
    }

    pub fn subtype(&self) -> Option<Subtype> {
        if let SqlType::Range(subtype) = self { Some(*subtype) } else { None }
    }

    /// The fields of a record. Other types have none.
    pub fn fields(&self) -> &[Field] {
        if let SqlType::Record(fields) = self { fields } else { &[] }
    }

    /// The values that an integer type or `oid` holds.
    pub fn integer_range(&self) -> Option<std::ops::RangeInclusive<i128>> {
        Some(match self {
            SqlType::Int2 => i16::MIN.into()..=i16::MAX.into(),
            SqlType::Int4 => i32::MIN.into()..=i32::MAX.into(),
            SqlType::Int8 => i64::MIN.into()..=i64::MAX.into(),
            SqlType::Oid | SqlType::Reg(_) => 0..=u32::MAX.into(),
            _ => return None,
        })
    }

    pub fn physical(&self) -> Physical {
        use SqlType::*;
        match self {
            Bool => Physical::Bool,
            Int2 | Int4 | Date => Physical::I32,
            Int8 | Time | Timetz | Timestamp | Timestamptz | Oid | Reg(_) => Physical::I64,
            Decimal { precision, .. } if *precision <= NARROW_DECIMAL_DIGITS => Physical::I64,
            Decimal { .. } => Physical::I128,
            Float4 | Float8 => Physical::F64,
            Unknown | Text | Varchar(_) | Bpchar(_) | Name | Char | Bytea | Uuid | Json | Void => Physical::Bytes,
            JsonPath | Bit(_) | Varbit(_) | Inet | Cidr => Physical::Bytes,
            Numeric | Interval | Jsonb | Range(_) | Array(_) | Record(_) => Physical::Boxed,
        }
    }

    /// The type without its length, precision or scale.
    pub fn unmodified(&self) -> SqlType {
        match self {
            SqlType::Decimal { .. } => SqlType::Numeric,
            SqlType::Varchar(_) => SqlType::Varchar(None),
            SqlType::Bpchar(_) => SqlType::Bpchar(None),
            SqlType::Bit(_) => SqlType::Bit(None),
            SqlType::Varbit(_) => SqlType::Varbit(None),
            SqlType::Array(element) => SqlType::array(element.unmodified()),
            other => other.clone(),
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, SqlType::Int2 | SqlType::Int4 | SqlType::Int8)
    }

    pub fn is_string(&self) -> bool {
        matches!(self, SqlType::Text | SqlType::Varchar(_) | SqlType::Bpchar(_) | SqlType::Name)
    }

    pub fn is_bit_string(&self) -> bool {
        matches!(self, SqlType::Bit(_) | SqlType::Varbit(_))
    }

    /// The `n` of `varchar(n)`, `bit(n)` and their like.
    pub fn length(&self) -> Option<u32> {
        match self {
            SqlType::Varchar(length) | SqlType::Bpchar(length) | SqlType::Bit(length) | SqlType::Varbit(length) => {
                *length
            }
            _ => None,
        }
    }

    /// A type that takes no length stays as it is.
    pub fn with_length(self, length: Option<u32>) -> SqlType {
        match self {
            SqlType::Varchar(_) => SqlType::Varchar(length),
            SqlType::Bpchar(_) => SqlType::Bpchar(length),
            SqlType::Bit(_) => SqlType::Bit(length),
            SqlType::Varbit(_) => SqlType::Varbit(length),
            other => other,
        }
    }

    /// Whether equal values are indistinguishable, unlike `0` and `-0`, or `1 day` and `24 hours`.
    pub fn equal_means_identical(&self) -> bool {
        !matches!(self.physical(), Physical::F64 | Physical::Boxed) && !matches!(self, SqlType::Bpchar(_))
    }

    fn catalog_entry(&self) -> (u32, u32, &'static str) {
        let plain = self.unmodified();
        CATALOG.iter().find(|entry| entry.0 == plain).map_or(RECORD, |entry| (entry.1, entry.2, entry.3))
    }

    pub fn oid(&self) -> u32 {
        match self {
            SqlType::Array(element) => element.catalog_entry().1,
            scalar => scalar.catalog_entry().0,
        }
    }

    pub fn from_oid(oid: u32) -> Option<SqlType> {
        CATALOG.iter().filter(|_| oid != 0).find_map(|(ty, scalar, array, _)| {
            (oid == *scalar).then(|| ty.clone()).or_else(|| (oid == *array).then(|| SqlType::array(ty.clone())))
        })
    }

    /// The name in `pg_type`, such as `int4`. An array gives its element's.
    pub fn catalog_name(&self) -> &'static str {
        self.element().unwrap_or(self).catalog_entry().2
    }

    pub fn from_catalog_name(name: &str) -> Option<SqlType> {
        CATALOG.iter().find(|entry| entry.3 == name).map(|entry| entry.0.clone())
    }

    /// By its name in `pg_type` or any of SQL's, in lower case.
    pub fn from_sql_name(name: &str) -> Option<SqlType> {
        Some(match name {
            "int" => SqlType::Int4,
            "float" => SqlType::Float8,
            "decimal" | "dec" => SqlType::Numeric,
            "char" | "nchar" => SqlType::Bpchar(None),
            "char varying" => SqlType::Varchar(None),
            _ => CATALOG.iter().find(|entry| entry.3 == name || entry.0.to_string() == name)?.0.clone(),
        })
    }

    /// The modifier in PostgreSQL's encoding, or -1.
    pub fn modifier(&self) -> i32 {
        const HEADER: i32 = 4;
        match self {
            SqlType::Decimal { precision, scale } => (i32::from(*precision) << 16 | i32::from(*scale)) + HEADER,
            SqlType::Varchar(Some(length)) | SqlType::Bpchar(Some(length)) => *length as i32 + HEADER,
            SqlType::Bit(Some(length)) | SqlType::Varbit(Some(length)) => *length as i32,
            SqlType::Array(element) => element.modifier(),
            _ => -1,
        }
    }

    /// PostgreSQL's `typlen`: the size in bytes, or negative where it varies.
    pub fn catalog_length(&self) -> i16 {
        use SqlType::*;
        match self {
            Bool | Char => 1,
            Int2 => 2,
            Int4 | Float4 | Date | Oid | Reg(_) | Void => 4,
            Int8 | Float8 | Time | Timestamp | Timestamptz => 8,
            Timetz => 12,
            Interval | Uuid => 16,
            Name => 64,
            Unknown => -2,
            _ => -1,
        }
    }
}

/// The name that PostgreSQL's messages use, without modifiers.
impl fmt::Display for SqlType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            SqlType::Bool => "boolean",
            SqlType::Int2 => "smallint",
            SqlType::Int4 => "integer",
            SqlType::Int8 => "bigint",
            SqlType::Float4 => "real",
            SqlType::Float8 => "double precision",
            SqlType::Varchar(_) => "character varying",
            SqlType::Bpchar(_) => "character",
            SqlType::Char => "\"char\"",
            SqlType::Time => "time without time zone",
            SqlType::Varbit(_) => "bit varying",
            SqlType::Timetz => "time with time zone",
            SqlType::Timestamp => "timestamp without time zone",
            SqlType::Timestamptz => "timestamp with time zone",
            SqlType::Array(element) if **element == SqlType::Reg(Reg::VectorItem) => "oidvector",
            SqlType::Array(element) => return write!(f, "{element}[]"),
            other => other.catalog_name(),
        })
    }
}
