//! Exact exchanges of messages.

use crate::support::{Client, Message, Reply, Server, message};

const ENDLESS: &str = "SELECT a.n, b.n FROM big a, big b, big c";
const BUSY: &str = "SELECT count(*) FROM big a, big b, big c WHERE a.n + b.n < c.n";

pub fn parse(name: &str, sql: &str) -> Message {
    message(b'P', &[name.as_bytes(), b"\0", sql.as_bytes(), b"\0\0\0"])
}

pub fn bind(portal: &str, statement: &str, values: &[&str]) -> Message {
    let fields: Vec<_> =
        values.iter().flat_map(|text| [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat()).collect();
    message(
        b'B',
        &[portal.as_bytes(), b"\0", statement.as_bytes(), &[0, 0, 0, 0, values.len() as u8], &fields, b"\0\0"],
    )
}

pub fn execute(portal: &str, limit: i32) -> Message {
    message(b'E', &[portal.as_bytes(), b"\0", &limit.to_be_bytes()])
}

/// Describe or Close, of a statement (`S…`) or a portal (`P…`).
pub fn about(kind: u8, target: &str) -> Message {
    message(kind, &[target.as_bytes(), b"\0"])
}

pub fn sync() -> Message {
    message(b'S', &[])
}

pub fn cancel(server: &Server, key: &[u8]) {
    let mut request = Client::open(server.address);
    request.send(&message(0, &[&80_877_102_u32.to_be_bytes(), key])[1..]);
    assert!(request.reply().is_none());
}

#[test]
fn startup() {
    let server = Server::with_tables();
    let mut client = Client::open(server.address);
    client.send(&[0, 0, 0, 8, 4, 210, 22, 47]);
    assert_eq!(client.read_byte(), Some(b'N'));
    let options = r"-c statement_timeout=90s --application-name=my\ app";
    let greeting =
        client.start(9, &["user", "ann", "options", options, "timezone", "asia/tokyo", "client_encoding", "'utf-8'"]);
    assert!(greeting.starts_with("Negotiate 2, Authenticated"), "{greeting}");
    for reported in
        ["TimeZone=Asia/Tokyo", "application_name=my app", "client_encoding=UTF8", "session_authorization=ann"]
    {
        assert!(greeting.contains(reported), "{greeting}");
    }
    assert_eq!(client.cancel_key.len(), 36);
    assert_eq!(client.answer("SET statement_timeout = 0; RESET ALL; SHOW statement_timeout"), "90s");

    let refusal = |parameters: &[&str]| Client::open(server.address).start(0, parameters);
    assert_eq!(refusal(&["database", "d"]), "FATAL 28000");
    assert_eq!(refusal(&["user", "u", "colour", "red"]), "FATAL 42704");
    assert_eq!(refusal(&["user", "u", "client_encoding", "LATIN1"]), "FATAL 0A000");
    assert_eq!(Client::open(server.address).exchange(&[b"GET / HTTP/1.1\r\n".to_vec()]), "FATAL 08P01");
}

#[test]
fn simple_queries() {
    let server = Server::with_tables();
    let mut client = server.connect();
    for (sql, replies) in [
        (" ; ", "Empty, Ready I"),
        (
            "SELECT 1 AS a; SELECT '', NULL",
            "Columns(a:23), Row(1), SELECT 1, Columns(?column?:25 ?column?:25), Row((empty) NULL), SELECT 1, Ready I",
        ),
        ("SELECT 'é', nope FROM emp", "ERROR 42703 at 13, Ready I"),
        ("SET application_name = 'x'; SELECT * FROM nope; SELECT 1", "SET, ERROR 42P01 at 43, Ready I"),
        ("COMMIT", "WARNING 25P01, COMMIT, Ready I"),
        ("BEGIN; SET application_name = 'x'", "BEGIN, SET, application_name=x, Ready T"),
        ("SHOW nope", "ERROR 42704, application_name=, Ready E"),
        ("SELECT 1", "ERROR 25P02, Ready E"),
        ("COMMIT", "ROLLBACK, Ready I"),
    ] {
        assert_eq!(client.query(sql), replies, "{sql}");
    }
}

#[test]
fn statements_and_portals() {
    let server = Server::with_tables();
    let mut client = server.connect();
    let mut expect =
        |messages: &[Message], replies: &str| assert_eq!(client.exchange(&[messages.concat(), sync()]), replies);
    let sql = "SELECT x FROM (VALUES (1), (2), (3)) v (x) WHERE x > $1 ORDER BY x";
    expect(&[parse("s", sql), about(b'D', "Ss")], "Parsed, Parameters[23], Columns(x:23), Ready I");
    expect(&[parse("s", sql), bind("", "s", &["0"])], "ERROR 42P05, Ready I");
    expect(&[bind("", "s", &[])], "ERROR 08P01, Ready I");
    expect(&[bind("", "s", &["one"]), execute("", 0)], "ERROR 22P02, Ready I");
    expect(
        &[bind("p", "s", &["2"]), execute("p", i32::MAX), execute("p", 0)],
        "Bound, Row(3), SELECT 1, SELECT 0, Ready I",
    );
    expect(&[execute("p", 0)], "ERROR 34000, Ready I");
    expect(&[parse("", "SELECT 1; SELECT 2")], "ERROR 42601, Ready I");
    expect(
        &[parse("", ""), bind("", "", &[]), about(b'D', "P"), execute("", 0)],
        "Parsed, Bound, NoData, Empty, Ready I",
    );

    expect(&[parse("", "BEGIN")], "Parsed, Ready I");
    expect(&[bind("", "", &[]), execute("", 0)], "Bound, BEGIN, Ready T");
    expect(&[bind("p", "s", &["0"]), execute("p", 2)], "Bound, Row(1), Row(2), Suspended, Ready T");
    expect(&[bind("", "s", &["2"]), execute("", 1)], "Bound, Row(3), Suspended, Ready T");
    expect(&[execute("p", 2), execute("", 1)], "Row(3), SELECT 1, SELECT 0, Ready T");
    expect(&[about(b'C', "Ss"), about(b'C', "Pnone"), bind("", "s", &["0"])], "Closed, Closed, ERROR 26000, Ready E");
    expect(&[execute("p", 0)], "ERROR 25P02, Ready E");
    expect(&[parse("r", "ROLLBACK"), bind("", "r", &[]), execute("", 0)], "Parsed, Bound, ROLLBACK, Ready I");
    assert_eq!(client.query("DEALLOCATE r; DEALLOCATE r"), "DEALLOCATE, ERROR 26000, Ready I");
}

#[test]
fn malformed_messages() {
    let server = Server::with_tables();
    let mut client = server.connect();
    assert_eq!(client.exchange(&[message(b'Q', &[b"SELECT '\xff'\0"])]), "ERROR 22021, Ready I");
    assert_eq!(client.exchange(&[message(b'Q', &[b"SELECT 1"])]), "ERROR 08P01, Ready I");
    for kind in *b"PBDEC" {
        assert_eq!(client.exchange(&[message(kind, &[b"\0"]), sync()]), "ERROR 08P01, Ready I");
    }
    assert_eq!(client.exchange(&[message(b'?', &[])]), "FATAL 08P01");
    assert_eq!(server.connect().exchange(&[b"Q\xff\xff\xff\xff".to_vec()]), "FATAL 08P01");
}

#[test]
fn a_suspended_portal_holds_back_only_its_own_query() {
    let server = Server::with_tables();
    let mut client = server.connect();
    client.query("BEGIN");
    let replies = client.exchange(&[parse("", ENDLESS), bind("p", "", &[]), execute("p", 1), sync()]);
    assert!(replies.ends_with("Suspended, Ready T"), "{replies}");
    assert_eq!(client.answer("SELECT count(*) FROM big WHERE n >= 0"), "20000");
    assert!(client.exchange(&[execute("p", 10_000), sync()]).ends_with("Suspended, Ready T"));
}

#[test]
fn cancel_requests() {
    let server = Server::with_tables();
    let mut client = server.connect();
    cancel(&server, &client.cancel_key);
    assert_eq!(client.answer("SELECT 1"), "1");

    client.send_query(ENDLESS);
    assert!(matches!(client.reply(), Some(Reply::Columns(_))));
    cancel(&server, &[&client.cancel_key[..4], b"nope"].concat());
    assert!((0..500_000).all(|_| matches!(client.reply(), Some(Reply::Row(_)))));
    cancel(&server, &client.cancel_key);
    assert!(client.exchange(&[]).ends_with("ERROR 57014, Ready I"));
    assert_eq!(client.answer("SELECT 2"), "2");
}

#[test]
fn timeouts() {
    let server = Server::with_tables();
    let mut client = server.connect();
    assert_eq!(
        client.answer(&format!("SET statement_timeout = 200; {BUSY}")),
        "57014 canceling statement due to statement timeout"
    );
    client.query("BEGIN; SET idle_in_transaction_session_timeout = 10");
    assert_eq!(client.exchange(&[]), "FATAL 25P03");
}

#[test]
fn termination_tells_the_clients() {
    let mut server = Server::with_tables();
    let mut client = server.connect();
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill {}", server.process.id())])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(client.exchange(&[]), "FATAL 57P01");
    assert!(server.process.wait().unwrap().success());
}

#[test]
fn a_path_may_be_a_parameter() {
    let server = Server::with_tables();
    let (mut client, sql) = (server.connect(), "SELECT id FROM read_parquet($1) WHERE id = $2");
    let messages = [parse("", sql), bind("", "", &["dept.parquet", "20"]), about(b'D', "P"), execute("", 0), sync()];
    let replies = client.exchange(&messages);
    assert!(replies.contains("Columns(id:23)") && replies.contains("Row(20)"), "{replies}");
    assert!(client.exchange(&[about(b'D', "S"), sync()]).contains("0A000"));
    assert_eq!(client.answer(&format!("PREPARE p AS {sql}; EXECUTE p('emp.parquet', 3)")), "3");
    assert!(client.answer("EXECUTE p('/etc', 3)").starts_with("42501"));
}

#[test]
fn a_prepared_statement_keeps_its_result_type() {
    let server = Server::with_tables();
    let mut client = server.connect();
    let define = |value: &str| format!("DROP VIEW IF EXISTS v; CREATE TEMPORARY VIEW v AS SELECT {value} AS x");
    client.query(&format!("{}; PREPARE p AS SELECT * FROM v", define("1")));
    client.query(&define("2"));
    assert_eq!(client.answer("EXECUTE p"), "2");
    client.query(&define("'two'"));
    assert_eq!(client.answer("EXECUTE p"), "0A000 cached plan must not change result type");
    assert_eq!(client.exchange(&[bind("", "p", &[]), sync()]), "ERROR 0A000, Ready I");
}
