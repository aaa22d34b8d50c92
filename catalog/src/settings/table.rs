//! Every setting. This one table serves SET, SHOW, RESET, startup parameters and the configuration.

use super::kind::{self, Kind};

pub struct Definition {
    pub name: &'static str,
    pub default: &'static str,
    pub kind: Kind,
    /// Whether the client is told its value at the start, and of each change.
    pub reported: bool,
    pub description: &'static str,
}

macro_rules! settings {
    ($($id:ident $name:literal = $default:expr, $kind:expr, $reported:expr, $description:literal;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Setting {
            $($id,)*
        }

        pub const ALL: &[Setting] = &[$(Setting::$id,)*];

        static DEFINITIONS: &[Definition] = &[
            $(Definition { name: $name, default: $default, kind: $kind, reported: $reported, description: $description },)*
        ];
    };
}

const REPORTED: bool = true;
const QUIET: bool = false;
const ISOLATION: Kind = Kind::Choice(&["serializable", "repeatable read", "read committed", "read uncommitted"]);
const LEVELS: Kind = Kind::Choice(&[
    "debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "info", "notice", "warning", "error",
]);
const C_LOCALE: Kind = Kind::Only("C", &["POSIX", "C.UTF-8", "en_US.UTF-8"]);
const VERSION: &str = concat!("18.0 (Veer ", env!("CARGO_PKG_VERSION"), ")");

settings! {
    ApplicationName "application_name" = "", Kind::Custom(kind::application_name), REPORTED,
        "The client's name in the log and in pg_stat_activity.";
    ArrayNulls "array_nulls" = "on", Kind::Custom(kind::always_on), QUIET,
        "Whether NULL in the text of an array is a null element.";
    BlockSize "block_size" = "8192", Kind::Fixed, QUIET,
        "PostgreSQL's size of a page, which tools read.";
    ByteaOutput "bytea_output" = "hex", Kind::Choice(&["escape", "hex"]), QUIET,
        "The text form of bytea.";
    ClientEncoding "client_encoding" = "UTF8", Kind::Custom(kind::encoding), REPORTED,
        "The encoding of text on the connection.";
    ClientMinMessages "client_min_messages" = "notice", LEVELS, QUIET,
        "The least severe messages that the client is sent.";
    DateStyle "DateStyle" = "ISO, MDY", Kind::Text, REPORTED,
        "The text form of dates, and the order of ambiguous fields.";
    DefaultAccessMethod "default_table_access_method" = "heap", Kind::Only("heap", &[]), QUIET,
        "The access method that every table is listed with.";
    DefaultTablespace "default_tablespace" = "", Kind::Only("", &["pg_default"]), QUIET,
        "Empty, for the tablespace that every table is listed in.";
    DefaultDeferrable "default_transaction_deferrable" = "off", Kind::Bool, QUIET,
        "The transaction_deferrable of new transactions.";
    DefaultIsolation "default_transaction_isolation" = "read committed", ISOLATION, QUIET,
        "The transaction_isolation of new transactions.";
    DefaultReadOnly "default_transaction_read_only" = "off", Kind::Bool, REPORTED,
        "The transaction_read_only of new transactions.";
    ExtraFloatDigits "extra_float_digits" = "1", Kind::Integer(-15, 3), QUIET,
        "Above 0, floats print in their shortest exact form; otherwise with fewer digits.";
    IdleInTransactionTimeout "idle_in_transaction_session_timeout" = "0", Kind::Milliseconds, QUIET,
        "Closes a connection that is idle this long in a transaction; 0 never does.";
    IdleTimeout "idle_session_timeout" = "0", Kind::Milliseconds, QUIET,
        "Closes a connection that is idle this long outside a transaction; 0 never does.";
    InHotStandby "in_hot_standby" = "off", Kind::Fixed, REPORTED,
        "Whether the server is a replica.";
    IntegerDatetimes "integer_datetimes" = "on", Kind::Fixed, REPORTED,
        "Whether binary timestamps are integers.";
    IntervalStyle "IntervalStyle" = "postgres", Kind::Choice(&["postgres", "postgres_verbose", "sql_standard", "iso_8601"]), REPORTED,
        "The text form of intervals.";
    IsSuperuser "is_superuser" = "off", Kind::Fixed, REPORTED,
        "Whether the user is an admin.";
    Jit "jit" = "off", Kind::Bool, QUIET,
        "Allows queries to be compiled. None is, either way.";
    LcMessages "lc_messages" = "C", C_LOCALE, QUIET,
        "The language of messages.";
    LcMonetary "lc_monetary" = "C", C_LOCALE, QUIET,
        "The locale of currency symbols in templates.";
    LcNumeric "lc_numeric" = "C", C_LOCALE, QUIET,
        "The locale of separators in templates.";
    LcTime "lc_time" = "C", C_LOCALE, QUIET,
        "The locale of the names of days and months in templates.";
    LockTimeout "lock_timeout" = "0", Kind::Milliseconds, QUIET,
        "The longest wait for a lock. No statement takes one.";
    MaxConnections "max_connections" = "500", Kind::Fixed, QUIET,
        "The most sessions at once.";
    MaxIndexKeys "max_index_keys" = "32", Kind::Fixed, QUIET,
        "PostgreSQL's limit, which drivers read before they ask for keys.";
    MaxIdentifierLength "max_identifier_length" = "63", Kind::Fixed, QUIET,
        "The longest name that clients should use.";
    PasswordEncryption "password_encryption" = "scram-sha-256", Kind::Only("scram-sha-256", &["md5"]), QUIET,
        "How passwords are stored.";
    SimilarityThreshold "pg_trgm.similarity_threshold" = "0.3", Kind::Custom(kind::share), QUIET,
        "The least similarity for the operator %.";
    StrictWordSimilarityThreshold "pg_trgm.strict_word_similarity_threshold" = "0.5", Kind::Custom(kind::share), QUIET,
        "The least strict_word_similarity for the operators <<% and %>>.";
    WordSimilarityThreshold "pg_trgm.word_similarity_threshold" = "0.6", Kind::Custom(kind::share), QUIET,
        "The least word_similarity for the operators <% and %>.";
    QuoteAllIdentifiers "quote_all_identifiers" = "off", Kind::Custom(kind::always_off), QUIET,
        "Whether printed names are always quoted.";
    Role "role" = "none", Kind::Text, QUIET,
        "The role whose rights the session has, in place of its user's.";
    RowSecurity "row_security" = "on", Kind::Bool, QUIET,
        "Off, a query that row policies would limit fails instead.";
    SearchPath "search_path" = "\"$user\", public", Kind::Text, REPORTED,
        "The schemas in which a table's name is looked up. The lake's tables are in public.";
    ServerEncoding "server_encoding" = "UTF8", Kind::Fixed, REPORTED,
        "The encoding of text in the server.";
    ServerVersion "server_version" = VERSION, Kind::Fixed, REPORTED,
        "The version of PostgreSQL whose answers Veer gives, then Veer's own.";
    ServerVersionNumber "server_version_num" = "180000", Kind::Fixed, QUIET,
        "That version of PostgreSQL as a number.";
    SessionAuthorization "session_authorization" = "", Kind::Fixed, REPORTED,
        "The session's user.";
    Ssl "ssl" = "off", Kind::Fixed, QUIET,
        "Whether the server offers TLS.";
    StandardConformingStrings "standard_conforming_strings" = "on", Kind::Custom(kind::always_on), REPORTED,
        "Whether a backslash in a plain string is itself.";
    StatementTimeout "statement_timeout" = "0", Kind::Milliseconds, QUIET,
        "Cancels a statement that runs this long; 0 never does.";
    TempFileLimit "temp_file_limit" = "-1", Kind::Custom(kind::kilobytes), QUIET,
        "The most that all of a user's sessions may have spilled at once; -1 is no limit. Only an admin may set it.";
    TimeZone "TimeZone" = "UTC", Kind::Custom(kind::time_zone), REPORTED,
        "The zone in which timestamps with time zone are read and printed.";
    ZoneAbbreviations "timezone_abbreviations" = "Default", Kind::Only("Default", &["Australia", "India"]), QUIET,
        "The set of abbreviations of time zones.";
    Deferrable "transaction_deferrable" = "off", Kind::Bool, QUIET,
        "The current transaction's mode. No transaction has to wait in either.";
    Isolation "transaction_isolation" = "read committed", ISOLATION, QUIET,
        "From repeatable read up, a transaction keeps the list of files that it first saw for each table.";
    ReadOnly "transaction_read_only" = "off", Kind::Bool, QUIET,
        "The current transaction's mode. On, it can change only the rows of temporary tables.";
    TransactionTimeout "transaction_timeout" = "0", Kind::Milliseconds, QUIET,
        "Closes a connection whose transaction lasts this long; 0 never does.";
    TransformNullEquals "transform_null_equals" = "off", Kind::Custom(kind::always_off), QUIET,
        "Whether = NULL means IS NULL.";
    Adaptive "veer.adaptive" = "on", Kind::Bool, QUIET,
        "Whether measurements may change a running plan. Off, the first plan runs unchanged, with no runtime filters.";
    AnsiMode "veer.ansi_mode" = "on", Kind::Bool, QUIET,
        "Off, overflow, division by zero and bad casts give Spark's lenient results instead of errors.";
    BroadcastThreshold "veer.broadcast_threshold" = "auto", Kind::Custom(kind::size_limit), QUIET,
        "The largest side of a join that is built into one shared table, such as '10MB'. auto is any that fits in memory; -1 is none.";
    Cache "veer.cache" = "on", Kind::Bool, QUIET,
        "Whether decoded columns are kept between queries. Footers and statistics are, on or off.";
    CoalescePartitions "veer.coalesce_partitions" = "on", Kind::Bool, QUIET,
        "Whether a shuffle's small partitions are merged.";
    Collation "veer.collation" = "default", Kind::Fixed, QUIET,
        "The collation of text that names no other, as --collation gives it.";
    DisabledRules "veer.disabled_rules" = "", Kind::Custom(kind::rule_names), QUIET,
        "Optimizer rules to skip, separated by commas.";
    DynamicPruning "veer.dynamic_pruning" = "on", Kind::Bool, QUIET,
        "Whether the keys of a join's built side skip the other side's partitions, row groups and rows.";
    Engine "veer.engine" = "auto", Kind::Choice(&["auto", "local", "spark"]), QUIET,
        "What runs a query. auto is Spark if the server has a cluster and the query scans more than veer.spark_threshold.";
    MaxRunningQueries "veer.max_running_queries" = "0", Kind::Integer(0, i32::MAX), QUIET,
        "The most queries of a user that run at once, while others wait; 0 is no limit. Only an admin may set it.";
    PartitionSize "veer.partition_size" = "auto", Kind::Custom(kind::size), QUIET,
        "The size towards which a shuffle's partitions are merged and split.";
    PreferSortMerge "veer.prefer_sort_merge" = "off", Kind::Bool, QUIET,
        "Above the broadcast threshold, join by sorting and merging instead of by a shuffled hash.";
    Replan "veer.replan" = "on", Kind::Bool, QUIET,
        "Whether joins are ordered again when a stage is far from its estimate.";
    ReplanThreshold "veer.replan_threshold" = "10000", Kind::Integer(0, i32::MAX), QUIET,
        "A stage that is off by fewer rows than this is not worth a new plan.";
    ShufflePartitions "veer.shuffle_partitions" = "0", Kind::Integer(0, 10_000), QUIET,
        "The partitions that a shuffle starts with; 0 leaves it to Veer.";
    SkewFactor "veer.skew_factor" = "5", Kind::Custom(kind::factor), QUIET,
        "A skewed partition is more than this many times the median.";
    SkewJoin "veer.skew_join" = "on", Kind::Bool, QUIET,
        "Whether a join's skewed partitions and hot keys are spread over the workers.";
    SkewThreshold "veer.skew_threshold" = "auto", Kind::Custom(kind::size), QUIET,
        "A skewed partition is also larger than this.";
    SparkThreshold "veer.spark_threshold" = "100GB", Kind::Custom(kind::fixed_size), QUIET,
        "The bytes to scan, after pruning, above which veer.engine = auto chooses Spark.";
    WorkMemory "veer.work_memory" = "auto", Kind::Custom(kind::size), QUIET,
        "The size beyond which an operator spills even if memory is free.";
}

impl Setting {
    pub fn named(name: &str) -> Option<Setting> {
        ALL.iter().copied().find(|setting| setting.definition().name.eq_ignore_ascii_case(name))
    }

    /// Whether a value that an admin gives a role is a limit for it, and not only a default.
    pub fn is_cap(self) -> bool {
        self == Setting::StatementTimeout || self.is_for_admins()
    }

    pub fn is_for_admins(self) -> bool {
        matches!(self, Setting::TempFileLimit | Setting::MaxRunningQueries)
    }

    pub fn definition(self) -> &'static Definition {
        &DEFINITIONS[self as usize]
    }
}
