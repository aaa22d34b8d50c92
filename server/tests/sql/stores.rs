//! Object stores that differ from S3, and several of them at once.

use std::collections::HashSet;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use sqllogictest::harness::Failed;

use crate::buckets::file;
use crate::support::Server;
use crate::support::s3::{KEY, S3, SECRET, answer};

fn is_listing(request: &str) -> bool {
    request.contains("list-type=2")
}

fn mount(command: &mut Command, schema: &str, options: &[(&str, &str)]) {
    command.env(format!("VEER_MOUNTS__{schema}__DATA"), "s3://lake/l");
    for (name, value) in options {
        command.env(format!("VEER_MOUNTS__{schema}__STORE__{name}"), value);
    }
}

pub fn mounts() -> Result<(), Failed> {
    let (home, away) = (S3::start(), S3::start());
    home.put(vec![("l/t.parquet".into(), file([1]))]);
    away.put(vec![("l/t.parquet".into(), file([2]))]);
    let requests = Arc::new(Mutex::new(String::new()));
    let seen = requests.clone();
    away.set_quirk(move |request, _| {
        seen.lock().unwrap().push_str(request);
        None
    });
    let endpoint = away.endpoint();
    let serve = |variable: (&str, &str)| {
        let mut command = home.veer("l");
        mount(&mut command, "OWN", &[("ENDPOINT", &endpoint), ("ACCESS_KEY_ID", KEY), ("SECRET_ACCESS_KEY", SECRET)]);
        mount(&mut command, "KEYLESS", &[("ENDPOINT", &endpoint)]);
        Server::start(command.envs([variable]).args(["--catalog", "/nonexistent/catalog"]))
    };
    let server = serve(("AWS_ENDPOINT_URL_S3", &home.endpoint()));
    assert_eq!(server.connect().answer("SELECT a.x, b.x, c.x FROM t a, own.t b, keyless.t c"), "1 2 2");
    assert_eq!(server.connect().answer("SELECT x FROM read_parquet('t.parquet')"), "1");
    assert!(server.connect().answer("SELECT x FROM read_parquet('s3://lake/l/t.parquet')").starts_with("42P09"));

    let server = serve(("AWS_SESSION_TOKEN", "only-for-home"));
    assert_eq!(server.connect().answer("SELECT b.x, c.x FROM own.t b, keyless.t c"), "2 2");
    assert!(!requests.lock().unwrap().contains("only-for-home"));
    Ok(())
}

/// MinIO takes no such keys, so they are added to its listings.
pub fn odd_keys() -> Result<(), Failed> {
    let s3 = S3::start();
    s3.put(["t", "u"].map(|table| (format!("l/{table}/d=1/a.parquet"), file([1]))).into());
    s3.set_quirk(|request, send| {
        let object = |key: &str| {
            format!(
                "<Contents><Key>{key}</Key><Size>11</Size><LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
            )
        };
        let added = match request {
            _ if request.contains("delimiter") => {
                "<CommonPrefixes><Prefix>l//</Prefix></CommonPrefixes>".to_owned() + &object("l/")
            }
            _ if request.contains("prefix=l%2Ft%2F ") => ["l/t/", "l/t/d=1/", "l/t/_temporary//x"].map(object).concat(),
            _ if request.contains("prefix=l%2Fu%2F ") => object("l/u//b.parquet"),
            _ => return None,
        };
        Some(answer(200, &send(request).replace("</ListBucketResult>", &format!("{added}</ListBucketResult>"))))
    });
    let server = Server::start(&mut s3.veer("l"));
    let mut client = server.connect();
    assert_eq!(client.answer("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"), "t|u");
    assert_eq!(client.answer("SELECT x, d FROM t"), "1 1");
    assert!(client.answer("TABLE u").starts_with("58030 could not read file \"u//b.parquet\""));
    Ok(())
}

pub fn odd_listings() -> Result<(), Failed> {
    let s3 = S3::start();
    s3.put((0..1200).map(|n| (format!("l/t/a={}/{n}.parquet", n % 40), file([n]))).collect());
    let server = Server::start(&mut s3.veer("l"));
    let count = || server.connect().answer("REFRESH; SELECT count(*) FROM t");

    // It ignores the offset, and starts again from the first page.
    let first_page = Mutex::new(String::new());
    s3.set_quirk(move |request, send| {
        if request.contains("?list-type=2&prefix=l%2Ft%2F ") {
            *first_page.lock().unwrap() = send(request);
        } else if request.contains("continuation-token") || !request.contains("start-after=l%2Ft") {
            return None;
        }
        Some(answer(200, &first_page.lock().unwrap()))
    });
    assert_eq!(count(), "1200");

    // The first answer to each listing breaks off: short of its length, or with no length given.
    for has_length in [true, false] {
        let asked = Mutex::new(HashSet::new());
        s3.set_quirk(move |request, send| {
            if !is_listing(request) || !asked.lock().unwrap().insert(request.lines().next()?.to_owned()) {
                return None;
            }
            let page = send(request);
            let whole = if has_length { answer(200, &page) } else { format!("HTTP/1.1 200 OK\r\n\r\n{page}") };
            Some(whole[..whole.len() - page.len() / 2].to_owned())
        });
        assert_eq!(count(), "1200");
    }

    s3.set_quirk(|request, send| {
        is_listing(request).then(|| answer(200, &send(request).replace("NextContinuationToken", "NextMarker")))
    });
    assert!(count().ends_with("does not support ListObjectsV2"), "{}", count());
    s3.set_quirk(|request, _| is_listing(request).then(|| answer(200, "<html><p>Please log in</p></html>")));
    assert!(count().ends_with("its answer is not a listing"), "{}", count());
    Ok(())
}

pub fn refusals() -> Result<(), Failed> {
    let s3 = S3::start();
    s3.put(vec![("l/t.parquet".into(), file([1]))]);
    for (status, refused, sql) in [
        (400, "list-type=2", "SELECT x FROM t, u, v"),
        (403, "\r\nrange:", "TABLE t"),
        (404, "list-type=2", "TABLE t"),
        (403, "PUT ", "CREATE VIEW v AS SELECT 1"),
        (400, "PUT ", "CREATE VIEW v AS SELECT 1"),
    ] {
        s3.set_quirk(move |request, _| {
            let body = "<Error><Code>ExpiredToken</Code><Token-0>hush</Token-0></Error>";
            request.contains(refused).then(|| answer(status, body))
        });
        let output = s3.command("query", "l").arg(sql).env("VEER_LOG", "debug").output()?;
        let log = String::from_utf8(output.stderr)?;
        assert!(!output.status.success() && log.contains("ExpiredToken"), "{status}, {sql}: {log}");
        assert!(!log.contains("hush") && !log.contains("panic"), "{status}, {sql}: {log}");
    }
    Ok(())
}

pub fn conditional_writes() -> Result<(), Failed> {
    let s3 = S3::start();
    let server = Server::start(&mut s3.veer("l"));
    let mut client = server.connect();
    s3.set_quirk(|request, _| {
        request.starts_with("PUT").then(|| answer(200, "").replace("connection", "etag: 1\r\nconnection"))
    });
    let refused = client.answer("CREATE VIEW v AS SELECT 1");
    assert!(refused.starts_with("0A000") && refused.contains("ignores If-None-Match"), "{refused}");

    for status in [409, 412] {
        let puts = Arc::new(AtomicUsize::new(0));
        let counted = puts.clone();
        s3.set_quirk(move |request, _| {
            counted.fetch_add(request.starts_with("PUT").into(), Relaxed);
            request.starts_with("PUT").then(|| answer(status, ""))
        });
        let mut impatient = server.connect();
        impatient.answer("SET statement_timeout = '200ms'");
        // A commit cannot be cancelled, so its client hears the true outcome.
        let failed = impatient.answer("CREATE VIEW v AS SELECT 1");
        assert!(failed.starts_with("58030") && failed.contains("as a conflict"), "{failed}");
        assert!(puts.load(Relaxed) < 40, "{puts:?} writes");
    }
    s3.set_quirk(|_, _| None);
    assert_eq!(client.answer("CREATE VIEW v AS SELECT 1"), "");
    assert_eq!(client.answer("SELECT viewname FROM pg_views WHERE schemaname = 'public'"), "v");
    Ok(())
}

pub fn lake_in_a_partition() -> Result<(), Failed> {
    let s3 = S3::start();
    s3.put(vec![("d/_delta_log/0.json".into(), "{}".into()), ("d/day=1/a.parquet".into(), file([1]))]);
    let server = Server::start(&mut s3.veer("d/day=1"));
    assert!(server.connect().answer("TABLE a").starts_with("0A000"));
    Ok(())
}
