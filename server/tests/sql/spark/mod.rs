//! Queries on a real Spark. It takes long to start, so one trial runs all the checks that share it.

mod answers;
mod failures;

use std::panic::{AssertUnwindSafe, catch_unwind};

use sqllogictest::harness::{Failed, Trial};

use crate::support::spark::{Spark, on_spark, spark_home};
use crate::support::users::Team;
use crate::support::{Server, sql_tests, veer};

type Check = fn(&mut Spark) -> Result<(), Failed>;

/// The last ones kill it.
const CHECKS: [(&str, Check); 16] = [
    ("translations", answers::translations),
    ("quotients", answers::quotients),
    ("division_of_plans", answers::division_of_plans),
    ("lakes", answers::lakes),
    ("generated", answers::generated),
    ("all_cases", answers::all_cases),
    ("rights", rights),
    ("token_and_tls", failures::token_and_tls),
    ("streaming", failures::streaming),
    ("unread_result", failures::unread_result),
    ("forgotten_connections", failures::forgotten_connections),
    ("replaced_file", failures::replaced_file),
    ("released_session", failures::released_session),
    ("interrupts", failures::interrupts),
    ("lost_executor", failures::lost_executor),
    ("lost_server", failures::lost_server),
];

pub fn trials() -> Vec<Trial> {
    let lacks_spark = spark_home().is_none() && std::env::var_os("SQL_TESTS_REQUIRE_ALL").is_none();
    vec![Trial::test("spark/cluster", cluster).with_ignored_flag(lacks_spark), Trial::test("spark/choice", choice)]
}

fn cluster() -> Result<(), Failed> {
    let wanted = std::env::var("SQL_TESTS_SPARK").ok();
    let is_wanted =
        |name: &str| wanted.as_ref().map_or(name != "all_cases", |list| list.split(',').any(|it| it == name));
    let mut spark = Spark::start();
    let failures = CHECKS.iter().filter(|(name, _)| is_wanted(name)).filter_map(|(name, check)| {
        let started = std::time::Instant::now();
        let outcome =
            catch_unwind(AssertUnwindSafe(|| check(&mut spark))).unwrap_or_else(|_| Err("it panicked".into()));
        eprintln!("spark/cluster: {name} took {:.0?}", started.elapsed());
        Some(format!("{name}: {}", outcome.err()?.message().unwrap_or_default()))
    });
    crate::verdict(failures.collect())
}

/// Spark reads the files with rights of its own, so it must be sent nothing that the user may not see.
fn rights(spark: &mut Spark) -> Result<(), Failed> {
    let mut team = Team::new(on_spark(&spark.url()).arg("--data").arg(sql_tests().join("queries/data")), &["bob"]);
    let (mut bob, sum) = (team.server.log_in("bob"), "SELECT sum(n) FROM big WHERE n < 100");
    assert!(bob.answer(sum).starts_with("42501"));
    team.define("GRANT SELECT (n) ON big TO bob");
    assert!(bob.answer(&format!("EXPLAIN {sum}")).contains("Engine: Spark"));
    assert_eq!(bob.answer(sum), "4950");
    assert!(bob.answer("SELECT sum(h) FROM big").starts_with("42501"));
    team.define("ALTER TABLE big ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON big USING (n < 4)");
    assert!(bob.answer(&format!("EXPLAIN {sum}")).contains("Engine: local"));
    assert_eq!(bob.answer(sum), "6");
    Ok(())
}

/// Planning needs no cluster, so this one is a port that nobody listens on.
fn choice() -> Result<(), Failed> {
    let closed = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let server = Server::start(on_spark(&format!("sc://{closed}")).arg("--data").arg(sql_tests().join("queries/data")));
    let mut client = server.connect();
    let mut engine = |settings: &str, sql: &str| {
        let plan = client.answer(&format!("{settings}; EXPLAIN {sql}"));
        plan.split_once("Engine: ").map_or(plan.clone(), |(_, reason)| reason.to_owned())
    };
    let (auto, sum) = ("SET veer.engine = auto", "SELECT sum(h) FROM big WHERE n > 0");
    assert_eq!(engine("", sum), "Spark, because veer.engine is spark");
    assert_eq!(engine("", "SELECT relname FROM pg_class"), "local, because it scans no files");
    assert_eq!(engine("SET veer.engine = local", sum), "local, because veer.engine is local");
    assert!(engine(auto, sum).starts_with("local, because it scans at most "));
    assert!(engine("SET veer.spark_threshold = '50kB'", sum).starts_with("Spark, because it scans "));
    assert!(engine("", "SELECT sum(h) FROM big WHERE n < 10").contains("within veer.spark_threshold"));
    let regex_join = "SELECT a.h FROM big a LEFT JOIN big b ON a.s ~ b.s";
    assert!(engine("", regex_join).starts_with("local, because Spark cannot run the expression s ~ s, although"));
    assert_eq!(engine("SET veer.engine = spark", regex_join), "0A000 Spark cannot run the expression s ~ s");

    let lake = tempfile::tempdir()?;
    std::fs::copy(sql_tests().join("queries/data/dept.parquet"), lake.path().join("d*.parquet"))?;
    let starred = Server::start(on_spark(&format!("sc://{closed}")).arg("--data").arg(lake.path()));
    assert!(starred.connect().answer("TABLE \"d*\"").starts_with("0A000 Spark cannot run a scan of the file"));

    assert!(client.answer(sum).starts_with(&format!("58030 Spark at {closed} is unreachable")));
    assert_eq!(client.answer("SET veer.engine = local; SELECT max(n) FROM big"), "20000");
    assert!(Server::with_tables().connect().answer(&format!("SET veer.engine = spark; {sum}")).starts_with("55000"));
    for url in [
        "http://host",
        "sc://host/;token=se=cret",
        "sc://host/;use_ssl=yes",
        "sc://host/;token=secret",
        "sc://host;token=secret",
    ] {
        let refusal = veer().args(["query", "--data", ".", "--spark", url, "SELECT 1"]).output()?;
        let message = String::from_utf8(refusal.stderr)?;
        assert!(!refusal.status.success() && message.contains("spark") && !message.contains("cret"), "{message}");
    }
    Ok(())
}
