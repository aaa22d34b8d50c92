//! A slow client, a cancelled query and a dying cluster: the right answer or a clear error, and no job left running.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use sqllogictest::harness::Failed;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::answer::Answer;
use crate::support::spark::{Spark, TOKEN, on_spark};
use crate::support::{Client, Reply, Server, message, signal, sql_tests, wait_until};

/// Takes minutes.
const ENDLESS: &str = "SELECT count(*) FROM big a, big b WHERE upper(a.s || b.n || a.n || b.s) LIKE '%1_2%x'";
/// Takes some seconds.
const SLOW: &str = "SELECT count(*) FROM big a, big b WHERE (a.n + b.n) % 7 = 0 AND a.n <= 7000";
const SLOW_COUNT: &str = "20000000";
/// More than the buffers between Spark and a client hold.
const MANY_ROWS: &str = "SELECT a.n, b.s FROM big a, big b WHERE b.n <= 150";
const QUICK: &str = "SELECT sum(id) FROM dept";

fn serve(spark: &Spark) -> Server {
    spark.serve(&sql_tests().join("queries/data"))
}

/// Returns when the job that follows the query's one broadcast runs.
fn start(sql: &str, spark: &Spark, client: &mut Client) {
    let before = spark.events("JobStart");
    client.send_query(sql);
    wait_until("the job runs", || spark.events("JobStart") > before + 1);
}

/// Both executors are then free for another query.
fn wait_until_idle(spark: &Spark, client: &mut Client) {
    wait_until("no job runs", || spark.events("JobStart") == spark.events("JobEnd"));
    wait_until("no task runs", || {
        // Spark flushes its event log at the end of a job, but not of a task.
        assert_eq!(client.answer(QUICK), "150");
        spark.events("TaskStart") == spark.events("TaskEnd")
    });
}

pub fn interrupts(spark: &mut Spark) -> Result<(), Failed> {
    let mut server = serve(spark);
    let (mut client, mut other) = (server.connect(), server.connect());
    start(ENDLESS, spark, &mut client);
    let running = "SELECT count(*) FROM veer.queries WHERE state = 'running' AND progress > 0 AND progress < 1";
    wait_until("progress shows", || other.answer(running) == "1");
    Client::open(server.address).send(&message(0, &[&[4, 210, 22, 46], &client.cancel_key])[1..]);
    assert!(client.exchange(&[]).ends_with("ERROR 57014, Ready I"));
    wait_until_idle(spark, &mut client);

    // The first ends while Spark still plans.
    for milliseconds in [30, 2000] {
        let timed = format!("SET LOCAL statement_timeout = {milliseconds}; {ENDLESS}");
        assert!(client.answer(&timed).starts_with("57014"));
        wait_until_idle(spark, &mut client);
    }

    start(ENDLESS, spark, &mut client);
    drop(client);
    wait_until_idle(spark, &mut other);

    start(ENDLESS, spark, &mut other);
    signal("INT", server.process.id().into());
    assert!(server.process.wait()?.success());
    wait_until_idle(spark, &mut serve(spark).connect());
    Ok(())
}

/// Reads to the end of a result, and gives its number of rows and its error.
fn count_rows(client: &mut Client) -> (usize, Option<String>) {
    let (mut rows, mut error) = (0, None);
    loop {
        match client.reply().expect("the session goes on") {
            Reply::Row(_) => rows += 1,
            Reply::Report { state, message, .. } => error = Some(format!("{state} {message}")),
            Reply::Other(text) if text.starts_with("Ready") => return (rows, error),
            _ => {}
        }
    }
}

/// Returns when Spark has computed all rows, of which the client has read one.
fn stall(spark: &Spark, client: &mut Client) {
    client.send_query(MANY_ROWS);
    let first = [(); 2].map(|()| client.reply().unwrap());
    assert!(matches!(first, [Reply::Columns(_), Reply::Row(_)]), "{first:?}");
    wait_until("no job runs", || spark.events("JobStart") == spark.events("JobEnd"));
}

pub fn streaming(spark: &mut Spark) -> Result<(), Failed> {
    let server = serve(spark);
    // Three unread results fill the window of one HTTP/2 connection.
    let mut clients = [(); 3].map(|()| server.connect());
    clients.iter_mut().for_each(|client| stall(spark, client));
    assert_eq!(server.connect().answer(QUICK), "150");
    assert_eq!(count_rows(&mut clients[0]), (3_000_000 - 1, None));
    Ok(())
}

pub fn unread_result(spark: &mut Spark) -> Result<(), Failed> {
    let (server, frozen) = (serve(spark), serve(spark));
    let (mut client, mut witness) = (server.connect(), frozen.connect());
    stall(spark, &mut client);
    // Once Spark has dropped the later result of a server that cannot act, the first has waited long enough.
    let mut loses_result = || {
        stall(spark, &mut witness);
        let closed = spark.connect_events("OperationClosed");
        signal("STOP", frozen.process.id().into());
        wait_until("Spark drops a result", || spark.connect_events("OperationClosed") > closed);
        signal("CONT", frozen.process.id().into());
        count_rows(&mut witness).1.is_some_and(|error| error.contains("has lost the query"))
    };
    // What Spark drops first may be a result that an earlier test left behind.
    assert!((0..3).any(|_| loses_result()));
    assert_eq!(count_rows(&mut client), (3_000_000 - 1, None));
    Ok(())
}

pub fn replaced_file(spark: &mut Spark) -> Result<(), Failed> {
    let lake = tempfile::tempdir()?;
    let replace = || {
        std::fs::copy(sql_tests().join("queries/data/dept.parquet"), lake.path().join("_new"))?;
        std::fs::rename(lake.path().join("_new"), lake.path().join("dept.parquet"))
    };
    replace()?;
    let server = spark.serve(lake.path());
    let mut client = server.connect();
    assert_eq!(client.answer(&format!("BEGIN ISOLATION LEVEL REPEATABLE READ; {QUICK}")), "150");
    replace()?;
    assert!(client.answer(QUICK).ends_with("it changed during the query"));
    assert_eq!(client.answer(&format!("ROLLBACK; {QUICK}")), "150");
    Ok(())
}

pub fn released_session(spark: &mut Spark) -> Result<(), Failed> {
    let mut server = serve(spark);
    assert_eq!(server.connect().answer(QUICK), "150");
    let closed = spark.connect_events("SessionClosed");
    signal("INT", server.process.id().into());
    assert!(server.process.wait()?.success());
    wait_until("the session is closed", || spark.connect_events("SessionClosed") > closed);
    Ok(())
}

pub fn forgotten_connections(spark: &mut Spark) -> Result<(), Failed> {
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let pings = "grpc_keepalive_time_ms=10000;grpc_keepalive_timeout_ms=2000";
    let url = format!("sc://{}/;token={TOKEN};{pings}", listener.local_addr()?);
    let (forget, forgotten) = watch::channel(());
    runtime.spawn(firewall(listener, spark.address, forgotten));
    let server = Server::start(on_spark(&url).arg("--data").arg(sql_tests().join("queries/data")));
    let mut client = server.connect();
    assert_eq!(client.answer(QUICK), "150");
    forget.send(())?;
    // The firewall itself keeps one receiver, and each open connection another.
    wait_until("Veer closes its dead connections", || forget.receiver_count() == 1);
    assert_eq!(client.answer(QUICK), "150");
    Ok(())
}

/// At a signal, it starts to drop all that the open connections carry, and tells neither end.
async fn firewall(listener: TcpListener, spark: SocketAddr, forgotten: watch::Receiver<()>) {
    while let Ok((mut client, _)) = listener.accept().await {
        let mut forgotten = forgotten.clone();
        forgotten.mark_unchanged();
        tokio::spawn(async move {
            let mut server = TcpStream::connect(spark).await?;
            tokio::select! {
                outcome = tokio::io::copy_bidirectional(&mut client, &mut server) => return outcome.map(drop),
                _ = forgotten.changed() => {}
            }
            tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)
        });
    }
}

pub fn lost_executor(spark: &mut Spark) -> Result<(), Failed> {
    let server = serve(spark);
    let (mut client, executors) = (server.connect(), spark.executors());
    assert_eq!(executors.len(), 2);
    start(SLOW, spark, &mut client);
    executors.into_iter().for_each(|id| signal("KILL", id.into()));
    assert_eq!(Answer::read(&mut client).lines(), [SLOW_COUNT]);
    assert!(spark.events("ExecutorRemoved") > 0);
    wait_until_idle(spark, &mut client);
    Ok(())
}

pub fn lost_server(spark: &mut Spark) -> Result<(), Failed> {
    let server = serve(spark);
    let (mut reading, mut waiting) = (server.connect(), server.connect());
    stall(spark, &mut reading);
    start(ENDLESS, spark, &mut waiting);
    let executors = spark.executors();
    spark.process.kill()?;
    for client in [&mut reading, &mut waiting] {
        let error = count_rows(client).1.expect("the result is not taken for complete");
        assert!(error.starts_with(&format!("58030 Spark at {} is unreachable", spark.address)), "{error}");
        assert_eq!(client.answer(&format!("SET LOCAL veer.engine = local; {QUICK}")), "150");
    }
    let runs = |id: &u32| std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    wait_until("the executors have ended", || !executors.iter().any(runs));

    // Without its session's settings, this would give NULL.
    *spark = Spark::start_at(spark.address.port(), "local[1]");
    assert_eq!(waiting.answer("SELECT 1 / v FROM ta"), "22012 division by zero");
    Ok(())
}

pub fn token_and_tls(spark: &mut Spark) -> Result<(), Failed> {
    let (folder, runtime) = (tempfile::tempdir()?, tokio::runtime::Runtime::new()?);
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let secure = format!("sc://{}/;use_ssl=true;token={TOKEN}", listener.local_addr()?);
    runtime.spawn(end_tls(listener, acceptor(folder.path(), "own"), spark.address));
    acceptor(folder.path(), "other");
    let answer = |url: &str, trusted: &str| {
        let mut command = on_spark(url);
        command.env("SSL_CERT_FILE", folder.path().join(trusted)).env_remove("SSL_CERT_DIR");
        Server::start(command.arg("--data").arg(sql_tests().join("queries/data"))).connect().answer(QUICK)
    };
    assert_eq!(answer(&secure, "own.crt"), "150");
    let untrusted = answer(&secure, "other.crt");
    assert!(untrusted.starts_with("58030") && untrusted.contains("certificate"), "{untrusted}");
    assert!(answer(&format!("sc://{}/;token=wrong", spark.address), "own.crt").ends_with("refused the token"));
    Ok(())
}

/// Also writes its certificate to `name.crt`.
fn acceptor(folder: &Path, name: &str) -> TlsAcceptor {
    let [certificate, key] = ["crt", "key"].map(|extension| folder.join(name).with_extension(extension));
    let request = "req -x509 -nodes -newkey rsa:2048 -subj /CN=spark -addext subjectAltName=IP:127.0.0.1 \
        -addext basicConstraints=critical,CA:FALSE";
    let mut openssl = Command::new("openssl");
    assert!(
        openssl
            .args(request.split(' '))
            .arg("-keyout")
            .arg(&key)
            .arg("-out")
            .arg(&certificate)
            .output()
            .unwrap()
            .status
            .success()
    );
    let config = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let (certificate, key) =
        (CertificateDer::from_pem_file(certificate).unwrap(), PrivateKeyDer::from_pem_file(key).unwrap());
    let mut config = config.with_single_cert(vec![certificate], key).unwrap();
    config.alpn_protocols.push(b"h2".to_vec());
    Arc::new(config).into()
}

/// Spark Connect has no TLS of its own, and stands behind such a proxy.
async fn end_tls(listener: TcpListener, acceptor: TlsAcceptor, spark: SocketAddr) {
    while let Ok((socket, _)) = listener.accept().await {
        if let Ok(mut client) = acceptor.accept(socket).await {
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(spark).await?).await
            });
        }
    }
}
