//! Two servers on one lake and one catalog, in a real S3 server.

use std::net::TcpStream;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sqllogictest::harness::Failed;

use crate::support::s3::S3;
use crate::support::users::PASSWORD;
use crate::support::{Client, Reply, Server, message, signal, sql_tests, wait_until};

const RACES: usize = 12;
const LOADING_CLIENTS: usize = 4;

fn replicas(s3: &S3) -> [Server; 2] {
    s3.upload(&sql_tests().join("queries/data/big.parquet"), "l/big.parquet");
    let flags = ["--catalog", "s3://lake/catalog", "--refresh-interval", "1", "--http", "127.0.0.1:0"];
    [(); 2].map(|()| Server::start(s3.veer("l").args(flags).args(["--shutdown-delay", "2", "--shutdown-grace", "100"])))
}

pub fn racing_definitions() -> Result<(), Failed> {
    let s3 = S3::start();
    let (servers, together) = (replicas(&s3), Barrier::new(2));
    // So that both have read the catalog before either writes.
    s3.faults.delay_ms.store(15, Relaxed);
    let race = |number: usize| {
        let mut client = servers[number].connect();
        let create = |view| {
            together.wait();
            client.answer(&format!("CREATE VIEW v{view} AS SELECT {number}"))
        };
        (0..RACES).map(create).collect::<Vec<_>>()
    };
    let outcomes =
        std::thread::scope(|scope| [0, 1].map(|number| scope.spawn(move || race(number))).map(|it| it.join().unwrap()));
    let mut clients = servers.each_ref().map(Server::connect);
    for (view, outcomes) in outcomes[0].iter().zip(&outcomes[1]).map(<[_; 2]>::from).enumerate() {
        let winner = outcomes.iter().position(|outcome| outcome.is_empty()).expect("one wins");
        assert_eq!(*outcomes[1 - winner], format!("42P07 relation \"v{view}\" already exists"));
        clients.iter_mut().for_each(|client| assert_eq!(client.answer(&format!("TABLE v{view}")), winner.to_string()));
    }

    assert_eq!(clients[0].answer("CREATE VIEW late AS SELECT 7; DROP VIEW v0"), "");
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(clients[1].answer("TABLE late"), "7");
    assert!(clients[1].answer("TABLE v0").starts_with("42P01"));
    Ok(())
}

pub fn revoking() -> Result<(), Failed> {
    let s3 = S3::start();
    s3.upload(&sql_tests().join("queries/data/big.parquet"), "l/big.parquet");
    let admin = [("ana", "role = 'admin'")];
    let [first, second] =
        [(); 2].map(|()| Server::with_users(s3.veer("l").args(["--refresh-interval", "600"]), &admin));
    let mut admin = first.log_in("ana");
    assert_eq!(admin.answer(&format!("CREATE USER bob PASSWORD '{PASSWORD}'; GRANT SELECT ON big TO bob")), "");
    let mut reader = second.log_in("bob");
    assert_eq!(reader.answer("SELECT count(*) FROM big"), "20000");
    assert_eq!(admin.answer("REVOKE SELECT ON big FROM bob"), "");
    assert!(reader.answer("SELECT count(*) FROM big").starts_with("42501"));
    Ok(())
}

/// The rows of a query, or `None` if the server closed the connection in place of starting it.
fn count_rows(client: &mut Client) -> Option<usize> {
    client.try_send(&message(b'Q', &[b"SELECT n, s FROM big\0"])).ok()?;
    let replies = client.replies();
    if !matches!(replies.first(), Some(Reply::Columns(_))) {
        assert!(replies.iter().all(|reply| reply.to_string() == "FATAL 57P01"), "{replies:?}");
        return None;
    }
    assert_eq!(replies.last().unwrap().to_string(), "Ready I");
    Some(replies.iter().filter(|reply| matches!(reply, Reply::Row(_))).count())
}

pub fn stopping_under_load() -> Result<(), Failed> {
    let s3 = S3::start();
    let [mut leaving, staying] = replicas(&s3);
    let mut stalled = leaving.connect();
    // It cannot end before its rows are read.
    stalled.send_query("SELECT repeat(s, 500) FROM big");
    assert!(matches!(stalled.reply(), Some(Reply::Columns(_))));
    // A cancel request that reaches the other replica does nothing.
    Client::open(staying.address).send(&message(0, &[&[4, 210, 22, 46], &stalled.cancel_key])[1..]);

    let answered = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for mut client in [(); LOADING_CLIENTS].map(|()| leaving.connect()) {
            let (answered, staying) = (&answered, &staying);
            scope.spawn(move || {
                while let Some(rows) = count_rows(&mut client) {
                    assert_eq!(rows, 20_000);
                    answered.fetch_add(1, Relaxed);
                }
                assert_eq!(count_rows(&mut staying.connect()), Some(20_000));
            });
        }
        wait_until("the load runs", || answered.load(Relaxed) > LOADING_CLIENTS);
        signal("TERM", leaving.process.id().into());
        wait_until("the readiness check fails", || leaving.get("/readyz").starts_with("503"));
        wait_until("it refuses connections", || TcpStream::connect(leaving.address).is_err());
    });
    assert!(staying.get("/readyz").starts_with("200"));
    assert!(stalled.exchange(&[]).ends_with("SELECT 20000, Ready I"));
    assert!(leaving.process.wait()?.success());
    Ok(())
}
