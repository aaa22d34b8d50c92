//! The connection to a Spark Connect server, and Veer's one session there.

use std::sync::Arc;
use std::time::Duration;

use spark_connect_core::{ChannelBuilder, RetryPolicy, SparkConnectClient, SparkError};
use spark_connect_proto as proto;
use spark_connect_proto::config_request::{Operation, Set, operation::OpType};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio_util::task::TaskTracker;
use veer_expr::{Result, bail, error};

/// The translations hold under these, whatever the cluster's defaults are.
const SETTINGS: [(&str, &str); 14] = [
    ("spark.sql.ansi.enabled", "true"),
    ("spark.sql.caseSensitive", "true"),
    ("spark.sql.crossJoin.enabled", "true"),
    ("spark.sql.decimalOperations.allowPrecisionLoss", "false"),
    ("spark.sql.execution.arrow.useLargeVarTypes", "false"),
    ("spark.sql.legacy.parquet.nanosAsLong", "true"),
    ("spark.sql.legacy.statisticalAggregate", "false"),
    ("spark.sql.session.timeZone", "UTC"),
    // Otherwise a date in a scan's filter passes through the Julian calendar.
    ("spark.sql.datetime.java8API.enabled", "true"),
    // Regrouping the terms of a sum changes whether it overflows.
    ("spark.sql.optimizer.excludedRules", "org.apache.spark.sql.catalyst.optimizer.ReorderAssociativeOperator"),
    // Each level of lambdas takes a few rounds.
    ("spark.sql.analyzer.maxIterations", "2000"),
    // Otherwise a term that AND would skip may be computed, and raise.
    ("spark.sql.subexpressionElimination.skipForShortcutExpr", "true"),
    // The copies of a shared plan must have the same rows.
    ("spark.sql.exchange.reuse", "true"),
    ("spark.sql.execution.reuseSubquery", "true"),
];

/// Spark Connect's client takes these, but they would have no effect here.
const REFUSED_PARAMETERS: [&str; 5] = [
    "session_id",
    "grpc_keepalive_enabled",
    "grpc_keepalive_time_ms",
    "grpc_keepalive_timeout_ms",
    "grpc_keepalive_without_calls",
];

const MOST_IDLE_CLIENTS: usize = 8;

/// How long a process that exits waits for its jobs to be interrupted.
const FAREWELL: Duration = Duration::from_secs(3);

/// A cheap handle.
#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

pub struct Shared {
    pub(crate) endpoint: String,
    /// For requests with a short answer.
    pub(crate) client: SparkConnectClient,
    channel: ChannelBuilder,
    idle_clients: Mutex<Vec<SparkConnectClient>>,
    pub(crate) runtime: Handle,
    pub(crate) jobs: TaskTracker,
    /// Prefixes of Veer's paths and of Spark's.
    paths: Vec<(String, String)>,
    session: Mutex<Option<Session>>,
}

#[derive(Clone, PartialEq)]
pub struct Session {
    pub id: String,
    /// Each request repeats it. A server that has lost the session then refuses, and does not start a new one without
    /// the settings.
    pub server_id: Option<String>,
    pub user: Option<proto::UserContext>,
}

impl std::ops::Deref for Cluster {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Cluster {
    /// Sends no request. `paths` is `FROM=TO,…`, for files that Spark finds elsewhere than Veer does.
    pub async fn new(url: &str, paths: &str) -> Result<Cluster> {
        // The parser's own messages would repeat the token.
        let invalid = || error!(INVALID_PARAMETER_VALUE, "spark must look like sc://host:port/;use_ssl=true;token=...");
        let channel = ChannelBuilder::parse(url).map_err(|_| invalid())?;
        if let Some(name) = REFUSED_PARAMETERS.iter().find(|name| channel.get(name).is_some()) {
            bail!(FEATURE_NOT_SUPPORTED, "the parameter {name} of spark is not supported");
        } else if channel.host().contains([';', '=', '@'])
            || channel.get("use_ssl").is_some_and(|value| !channel.use_ssl() && !value.eq_ignore_ascii_case("false"))
        {
            return Err(invalid());
        }
        let client = new_client(&channel).await?;
        let paths = paths.split(',').filter(|pair| !pair.is_empty()).map(|pair| {
            let (own, remote) = pair
                .split_once('=')
                .ok_or_else(|| error!(INVALID_PARAMETER_VALUE, "spark_paths must be FROM=TO,..."))?;
            Ok([own, remote].map(|prefix| format!("{}/", prefix.trim().trim_end_matches('/'))).into())
        });
        let defaults =
            [("/", "/"), ("s3://", "s3a://"), ("s3a://", "s3a://"), ("gs://", "gs://"), ("abfss://", "abfss://")];
        let paths = paths
            .chain(defaults.map(|(own, remote)| Ok((own.to_owned(), remote.to_owned()))))
            .collect::<Result<_>>()?;
        let (endpoint, runtime, jobs) = (channel.endpoint(), Handle::current(), TaskTracker::new());
        let (idle_clients, session) = Default::default();
        Ok(Cluster(Arc::new(Shared { endpoint, client, channel, idle_clients, runtime, jobs, paths, session })))
    }

    /// A connection for one result. On a shared one, a few unread results would use up HTTP/2's window for all.
    pub(crate) async fn take_client(&self) -> Result<SparkConnectClient> {
        let idle = self.idle_clients.lock().await.pop();
        match idle {
            Some(client) => Ok(client),
            None => new_client(&self.channel).await,
        }
    }

    pub(crate) async fn give_back(&self, client: SparkConnectClient) {
        let mut idle = self.idle_clients.lock().await;
        idle.push(client);
        idle.truncate(MOST_IDLE_CLIENTS);
    }

    /// Waits a moment for the jobs of dropped queries to be interrupted.
    pub async fn close(&self) {
        self.jobs.close();
        let _ = tokio::time::timeout(FAREWELL, self.jobs.wait()).await;
    }

    pub(crate) fn path(&self, address: &str) -> Option<String> {
        let path =
            self.paths.iter().find_map(|(own, remote)| Some(format!("{remote}{}", address.strip_prefix(own)?)))?;
        Some(if path.starts_with('/') { format!("file://{path}") } else { path })
    }

    /// The current session, or a new one in place of `lost`.
    pub(crate) async fn session(&self, lost: Option<&Session>) -> Result<Session, SparkError> {
        let mut current = self.session.lock().await;
        if let Some(session) = current.as_ref().filter(|session| Some(*session) != lost) {
            return Ok(session.clone());
        }
        let user =
            proto::UserContext { user_id: self.client.user_id().unwrap_or("veer").to_owned(), ..Default::default() };
        let mut session = Session { id: uuid::Uuid::new_v4().to_string(), server_id: None, user: Some(user) };
        session.server_id = Some(self.configure(&session).await?);
        Ok(current.insert(session).clone())
    }

    /// Gives the server's id for the session.
    async fn configure(&self, session: &Session) -> Result<String, SparkError> {
        let pairs = SETTINGS.map(|(key, value)| proto::KeyValue { key: key.to_owned(), value: Some(value.to_owned()) });
        let request = proto::ConfigRequest {
            session_id: session.id.clone(),
            user_context: session.user.clone(),
            operation: Some(Operation { op_type: Some(OpType::Set(Set { pairs: pairs.into(), silent: None })) }),
            ..Default::default()
        };
        Ok(self.client.config(request).await?.server_side_session_id)
    }
}

/// It connects at its first request.
async fn new_client(channel: &ChannelBuilder) -> Result<SparkConnectClient> {
    let client = SparkConnectClient::connect(channel).await;
    let mut client = client.map_err(|cause| error!(INVALID_PARAMETER_VALUE, "invalid spark: {}", cause.message()))?;
    client.set_retry_policy(RetryPolicy::no_retries());
    Ok(client)
}
