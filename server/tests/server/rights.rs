//! What roles and policies mean for the things that only Veer has. `sql-tests/rights` has the rest.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::support::users::{PASSWORD, Team};
use crate::support::{Client, Server, sql_tests, veer};

fn team(suite: &str) -> Team {
    Team::new(veer().args(["serve", "--data"]).arg(sql_tests().join(suite).join("data")), &["bob"])
}

#[track_caller]
fn assert_fails(client: &mut Client, sql: &str, state: &str) {
    let answer = client.answer(sql);
    assert!(answer.starts_with(state), "{sql}: {answer}");
}

#[test]
fn files_are_read_only_by_those_who_may_read_all_of_their_table() {
    let mut team = team("queries");
    let [mut bob, mut unlisted] = ["bob", "unlisted"].map(|user| team.server.log_in(user));
    let count = |path: &str| format!("SELECT count(*) FROM read_parquet('{path}')");
    assert_fails(&mut bob, &count("emp.parquet"), "42501");
    team.define("GRANT SELECT (id) ON emp TO bob");
    assert_fails(&mut bob, &count("emp.parquet"), "42501");
    team.define("GRANT SELECT ON emp TO bob");
    assert_eq!(bob.answer(&count("emp.parquet")), "12");
    assert_fails(&mut bob, &count("e*.parquet"), "42501");
    assert_eq!(unlisted.answer(&count("em*.parquet")), "12");

    team.define("ALTER TABLE emp ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON emp USING (id < 3)");
    for client in [&mut bob, &mut unlisted] {
        assert_eq!(client.answer("SELECT count(*) FROM emp"), "2");
        for path in ["emp.parquet", "./emp.parquet", "em*.parquet", "em?.parquet", "*", "dept.parquet/../emp.parquet"] {
            let answer = client.answer(&count(path));
            assert!(answer.starts_with("42501") || answer.starts_with("22023"), "{path}: {answer}");
        }
    }
    assert_eq!(unlisted.answer("SELECT count(*) = (SELECT count(*) FROM dept) FROM read_parquet('dept.parquet')"), "t");
    team.define("CREATE EXTERNAL TABLE places STORED AS PARQUET LOCATION 'dept.parquet'");
    team.define("ALTER TABLE places ENABLE ROW LEVEL SECURITY");
    assert_fails(&mut unlisted, &count("dept.parquet"), "42501");
}

#[test]
fn a_revoke_holds_within_a_transaction() {
    let mut team = team("queries");
    team.define("GRANT SELECT ON emp TO bob");
    let mut bob = team.server.log_in("bob");
    assert_eq!(bob.answer("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM emp"), "12");
    team.define("REVOKE SELECT ON emp FROM bob");
    assert_fails(&mut bob, "SELECT count(*) FROM emp", "42501");
}

#[test]
fn a_new_grant_never_opens_what_a_view_was_before() {
    let mut team = team("queries");
    team.define("CREATE VIEW v AS SELECT 'secret' AS word; GRANT SELECT ON dept TO bob");
    let mut bob = team.server.log_in("bob");
    bob.answer("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM dept");
    team.define("CREATE OR REPLACE VIEW v AS SELECT 'masked' AS word; GRANT SELECT ON v TO bob");
    assert_eq!(bob.answer("SELECT word FROM v"), "masked");
}

#[test]
fn a_hint_needs_its_columns() {
    let mut team = team("queries");
    team.define("GRANT SELECT (id) ON emp TO bob");
    let sql = "SELECT /*+ REPARTITION_BY_RANGE(100, salary) */ id FROM emp";
    assert_fails(&mut team.server.log_in("bob"), sql, "42501");
}

#[test]
fn rights_outlast_their_files() {
    let lake = tempfile::tempdir().unwrap();
    let path = |name: &str| lake.path().join(format!("{name}.parquet"));
    std::fs::copy(sql_tests().join("queries/data/emp.parquet"), path("emp")).unwrap();
    let mut team = Team::new(veer().args(["serve", "--data"]).arg(lake.path()), &["bob"]);
    team.define("GRANT SELECT ON emp TO bob; ALTER TABLE emp ENABLE ROW LEVEL SECURITY");
    team.define("CREATE POLICY few ON emp USING (id < 3)");
    std::fs::rename(path("emp"), path("EMP")).unwrap();
    assert_eq!(team.server.log_in("unlisted").answer("SELECT count(*) FROM emp"), "2");
    std::fs::rename(path("EMP"), path("away")).unwrap();
    team.define("REVOKE SELECT ON emp FROM bob");
    std::fs::rename(path("away"), path("emp")).unwrap();
    assert_fails(&mut team.server.log_in("bob"), "SELECT count(*) FROM emp", "42501");
}

#[test]
fn a_later_role_of_one_name_is_another_user() {
    let mut team = team("queries");
    team.server.log_in("bob").answer("SELECT 'first'");
    team.define(&format!("DROP USER bob; CREATE USER bob PASSWORD '{PASSWORD}'"));
    assert_eq!(team.server.log_in("bob").answer("SELECT count(*) FROM veer.queries"), "1");
}

#[test]
fn the_last_admin_cannot_open_the_server_again() {
    let lake = tempfile::tempdir().unwrap();
    let server = Server::serve(lake.path());
    server.connect().answer(&format!("CREATE USER boss SUPERUSER PASSWORD '{PASSWORD}'"));
    for change in ["NOLOGIN", "NOSUPERUSER", "PASSWORD NULL"] {
        assert_fails(&mut server.log_in("boss"), &format!("ALTER ROLE boss {change}"), "55000");
    }
    assert_eq!(lake.path().join("_veer").metadata().unwrap().mode() & 0o007, 0);
}

#[test]
fn earlier_versions_have_the_rights_of_today() {
    let mut team = team("lakes");
    let (mut bob, old) = (team.server.log_in("bob"), "FROM delta_orders VERSION AS OF 0");
    assert_fails(&mut bob, &format!("SELECT id {old}"), "42501");
    team.define("GRANT SELECT (id) ON delta_orders TO bob");
    assert_eq!(bob.answer(&format!("SELECT count(id) {old}")), team.admin.answer(&format!("SELECT count(*) {old}")));
    assert_fails(&mut bob, &format!("SELECT * {old}"), "42501");
    team.define("ALTER TABLE delta_orders ENABLE ROW LEVEL SECURITY");
    team.define("CREATE POLICY first ON delta_orders USING (delta_orders.id = 1)");
    assert_eq!(bob.answer(&format!("SELECT id {old}")), "1");
}

#[test]
fn nothing_tells_of_the_rows_that_a_policy_hides() {
    let mut team = team("queries");
    team.define("GRANT SELECT ON big, dept TO bob; ALTER TABLE big ENABLE ROW LEVEL SECURITY");
    team.define("CREATE POLICY few ON big USING (n < 4)");
    let mut bob = team.server.log_in("bob");
    assert_eq!(bob.answer("SELECT count(*), max(n) FROM big"), "3 3");
    for view in ["veer.tables", "veer.files"] {
        assert_eq!(bob.answer(&format!("SELECT DISTINCT table_name FROM {view}")), "dept");
    }
    let sizes = "SELECT reltuples, relpages, pg_table_size(oid), pg_stat_get_live_tuples(oid) FROM pg_class";
    assert_eq!(bob.answer(&format!("{sizes} WHERE relname IN ('big', 'emp')")), "-1 0 0 0|-1 0 0 0");
    let plan = bob.answer("EXPLAIN ANALYZE SELECT * FROM big WHERE h > 0");
    assert!(plan.contains("Barrier") && !plan.contains("Scan") && !plan.contains("20000"), "{plan}");
    let measured =
        "SELECT rows_scanned, bytes_read, peak_memory FROM veer.queries WHERE query LIKE 'SELECT count(*), max%'";
    assert_eq!(bob.answer(measured), "NULL NULL NULL");
    assert_eq!(bob.answer("SELECT DISTINCT userid::regrole::text FROM pg_stat_statements"), "bob");
    team.define("CREATE VIEW secret AS SELECT 'hush'");
    assert_eq!(bob.answer("SELECT pg_get_viewdef('secret')"), "NULL");
}

#[test]
fn users_of_the_configuration_can_be_given_more() {
    let mut team = team("queries");
    let mut listed = team.server.log_in("listed");
    assert_fails(&mut listed, "TABLE emp", "42P01");
    team.define("CREATE ROLE staff; GRANT SELECT ON emp TO staff; GRANT staff TO listed");
    assert_eq!(listed.answer("SELECT count(*) FROM emp"), "12");
    assert_eq!(listed.answer("SELECT rolname FROM pg_roles ORDER BY 1"), "listed|staff|veer");
    for change in ["ALTER USER listed PASSWORD 'x'", "ALTER USER listed SUPERUSER", "DROP USER listed"] {
        assert_fails(&mut team.admin, change, "0A000");
    }
    team.define("REVOKE staff FROM listed");
    assert_fails(&mut listed, "TABLE emp", "42P01");
}

fn serve(lake: &Path) -> Server {
    Server::start(veer().args(["serve", "--data"]).arg(lake))
}

#[test]
fn the_first_stored_admin_closes_an_open_server_for_good() {
    let lake = tempfile::tempdir().unwrap();
    std::fs::copy(sql_tests().join("queries/data/emp.parquet"), lake.path().join("emp.parquet")).unwrap();
    let (first, second) = (serve(lake.path()), serve(lake.path()));
    let mut anyone = first.connect();
    assert!(
        anyone.answer(&format!("CREATE USER bob PASSWORD '{PASSWORD}'")).starts_with("01000 anyone can still log in")
    );
    assert_fails(&mut second.log_in("bob"), "TABLE emp", "42501");
    assert_eq!(anyone.answer(&format!("CREATE USER boss SUPERUSER PASSWORD '{PASSWORD}'")), "");
    for server in [&first, &second, &serve(lake.path())] {
        assert_eq!(Client::try_log_in(server.address, "postgres", "").err().unwrap(), "FATAL 28P01");
        assert_eq!(server.log_in("boss").answer("SELECT count(*) FROM emp"), "12");
    }

    let stored = std::fs::read_to_string(lake.path().join("_veer/0000000001.json")).unwrap();
    assert!(stored.contains("SCRAM-SHA-256$") && !stored.contains(PASSWORD));
    let mut boss = first.log_in("boss");
    for path in ["_veer", "_veer/0000000001.json", "_veer/*.json"] {
        assert_fails(&mut boss, &format!("SELECT * FROM read_parquet('{path}')"), "42501");
        assert_fails(&mut boss, &format!("CREATE EXTERNAL TABLE t STORED AS ICEBERG LOCATION '{path}'"), "42501");
    }
    for sql in ["TABLE _veer", "SELECT * FROM read_parquet('*/*.json')", "TABLE pg_authid", "TABLE veer.queries"] {
        assert!(!boss.answer(sql).contains("SCRAM-SHA-256$"), "{sql}");
    }
}

#[test]
fn a_function_has_its_callers_rights_and_its_makers_meaning() {
    let mut team = team("queries");
    team.define("CREATE FUNCTION payroll() RETURNS numeric LANGUAGE sql RETURN (SELECT sum(salary) FROM emp)");
    team.define("CREATE FUNCTION is_open(n int) RETURNS bool LANGUAGE sql RETURN n < (SELECT count(*) FROM dept)");
    team.define("GRANT SELECT ON dept TO bob; GRANT SELECT (id) ON emp TO bob");
    team.define("ALTER TABLE emp ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON emp USING (is_open(id))");
    let mut bob = team.server.log_in("bob");
    assert_fails(&mut bob, "SELECT payroll()", "42501");
    assert_fails(&mut bob, "CREATE OR REPLACE FUNCTION is_open(n int) RETURNS bool LANGUAGE sql RETURN true", "42501");
    assert_fails(&mut bob, "DROP FUNCTION payroll", "42501");
    bob.answer("CREATE TEMPORARY FUNCTION is_open(n int) RETURNS bool LANGUAGE sql RETURN true");
    bob.answer("CREATE TEMPORARY TABLE dept AS SELECT generate_series(1, 100)");
    assert_eq!(bob.answer("SELECT count(id) FROM emp"), "4");
    assert_fails(&mut team.admin, "DROP FUNCTION is_open", "2BP01");
}

#[test]
fn a_folder_is_no_way_around_the_rights_of_its_tables() {
    let mut team = team("text");
    team.define("GRANT USAGE ON SCHEMA sales TO bob; GRANT SELECT ON sales.orders TO bob");
    let [mut bob, mut unlisted] = ["bob", "unlisted"].map(|user| team.server.log_in(user));
    assert_eq!(bob.answer("SELECT count(*) FROM sales.orders"), "2");
    for from in ["sales.customers", "sales", "'sales/customers'", "read_json('sales/*/*.jsonl')", "'clean.csv'"] {
        assert_fails(&mut bob, &format!("SELECT count(*) FROM {from}"), "42501");
    }
    team.define("ALTER TABLE sales.orders ENABLE ROW LEVEL SECURITY");
    assert_eq!(unlisted.answer("SELECT count(*) FROM sales.orders"), "0");
    for from in ["sales", "'sales/orders'", "read_csv('sales/*/*/*.csv')", "read_csv('**/part-0.csv')"] {
        assert_fails(&mut unlisted, &format!("SELECT count(*) FROM {from}"), "42501");
    }
}
