//! The server's options. A field here is a flag, a `VEER_` variable and a key of the file, all of the same name.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bytesize::ByteSize;
use serde::Deserialize;
use veer_storage::CatalogOptions;

#[derive(clap::Args, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// The folder of tables, one file, or an s3://, gs:// or az:// URL
    #[arg(long, value_name = "DIR|URL")]
    pub data: Option<PathBuf>,
    /// An address and a port. Any but a loopback address needs users
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:5433")]
    pub listen: String,
    /// An address and a port for the console in the browser, on the same terms [default: none]
    #[arg(long, value_name = "ADDRESS")]
    pub console: Option<String>,
    /// The collation of text that names no other, such as en-US-x-icu [default: by bytes]
    #[arg(long, value_name = "NAME")]
    pub collation: Option<String>,
    /// Threads that run queries [default: one per CPU]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// Memory for all queries together, such as 4GiB [default: 70% of the machine's]
    #[arg(long, value_name = "SIZE")]
    pub memory_limit: Option<ByteSize>,
    /// Where queries write what does not fit in memory [default: the system's temporary folder]
    #[arg(long, value_name = "DIR")]
    pub spill_dir: Option<PathBuf>,

    /// Allow tables to be made and changed, and files to be exported, in the data folder
    #[arg(long)]
    pub writable: bool,
    /// The folder or URL that keeps views and other definitions [default: _veer in the data folder]
    #[arg(long, value_name = "DIR|URL")]
    pub catalog: Option<String>,
    /// How long the file list of a remote or large table is trusted
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    pub refresh_interval: u32,
    /// Read an Iceberg table that has no version hint by its newest metadata file, which may not be committed
    #[arg(long)]
    pub newest_metadata: bool,
    /// Keep what is fetched from object storage in this folder, across restarts [default: none]
    #[arg(long, value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
    /// The most that the cache folder holds
    #[arg(long, value_name = "SIZE", default_value = "10GiB")]
    pub cache_size: ByteSize,

    /// A PEM file with the server's certificate and any intermediate ones
    #[arg(long, value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// A PEM file with its private key
    #[arg(long, value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// Refuse connections without TLS
    #[arg(long)]
    pub require_tls: bool,
    /// Listen beyond loopback without users, so that anyone who reaches the port is an admin
    #[arg(long)]
    pub allow_anonymous: bool,
    /// Sessions at once
    #[arg(long, value_name = "N", default_value_t = 500)]
    pub max_connections: u32,
    /// How many of those only admins get [default: 3, or half if that is less]
    #[arg(long, value_name = "N")]
    pub reserved_connections: Option<u32>,
    /// The time that a client has to log in
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    pub login_timeout: u32,

    /// What to log, such as warn or debug
    #[arg(long, value_name = "FILTER", default_value = "info")]
    pub log: String,
    /// The form of the log's lines
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    /// An address and a port for /healthz, /readyz and /metrics [default: none]
    #[arg(long, value_name = "ADDRESS")]
    pub http: Option<String>,
    /// How long after SIGTERM only /readyz changes, so that a load balancer notices
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    pub shutdown_delay: u32,
    /// How long running queries may take after SIGTERM
    #[arg(long, value_name = "SECONDS", default_value_t = 25)]
    pub shutdown_grace: u32,

    /// A Spark Connect server for large queries, as sc://host:port/;use_ssl=true;token=... [default: none]
    #[arg(long, value_name = "URL")]
    pub spark: Option<String>,
    /// Where Spark finds the files, if not where Veer does
    #[arg(long, value_name = "FROM=TO,...")]
    pub spark_paths: Option<String>,

    /// For the first lake and the catalog.
    #[arg(skip)]
    #[serde(default)]
    pub store: BTreeMap<String, String>,
    #[arg(skip)]
    #[serde(default)]
    pub mounts: BTreeMap<String, Mount>,
    /// REST catalogs.
    #[arg(skip)]
    #[serde(default)]
    pub iceberg: BTreeMap<String, CatalogOptions>,
    #[arg(skip)]
    #[serde(default)]
    pub users: Vec<UserEntry>,
    #[arg(skip)]
    #[serde(default)]
    pub(super) settings: BTreeMap<String, config::Value>,
}

impl Options {
    /// An empty value turns off what a lower layer has turned on.
    pub fn http(&self) -> Option<&str> {
        self.http.as_deref().filter(|address| !address.is_empty())
    }

    pub fn console(&self) -> Option<&str> {
        self.console.as_deref().filter(|address| !address.is_empty())
    }

    pub fn spark(&self) -> Option<&str> {
        self.spark.as_deref().filter(|url| !url.is_empty())
    }
}

#[derive(Clone, Copy, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mount {
    pub data: String,
    pub store: BTreeMap<String, String>,
    pub newest_metadata: bool,
    pub writable: bool,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UserEntry {
    pub name: String,
    pub password: String,
    #[serde(default)]
    pub role: Role,
    pub schemas: Option<Vec<String>>,
    pub tables: Option<Vec<String>>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Reader,
    Admin,
}
