//! A real driver, which prepares every statement and speaks binary both ways.

use std::time::{Duration, SystemTime};

use tokio_postgres::types::Type;
use tokio_postgres::{Client, NoTls};

use crate::support::Server;

async fn connect(server: &Server) -> Client {
    let settings = format!("host=127.0.0.1 port={} user=ann dbname=anything", server.address.port());
    let (client, connection) = tokio_postgres::connect(&settings, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

#[tokio::test]
async fn binary_values_round_trip() {
    let server = Server::with_tables();
    let client = connect(&server).await;
    let instant = SystemTime::UNIX_EPOCH + Duration::from_micros(1_700_000_000_123_456);
    let sql =
        "SELECT $1::int2, $2::int8, $3::float4, $4::text, $5::bytea, $6::bool, $7::timestamptz, $8::int4[], $9::text";
    let (bytes, list) = (vec![0_u8, 255], vec![Some(1), None]);
    let row = client
        .query_one(sql, &[&-2_i16, &i64::MIN, &0.1_f32, &"it's é", &bytes, &true, &instant, &list, &None::<&str>])
        .await
        .unwrap();
    assert_eq!((row.get(0), row.get(1), row.get(2), row.get(3)), (-2_i16, i64::MIN, 0.1_f32, "it's é"));
    assert_eq!(
        (row.get(4), row.get(5), row.get(6), row.get(7), row.get(8)),
        (bytes, true, instant, list, None::<&str>)
    );
}

#[tokio::test]
async fn parameter_types_come_from_their_use() {
    let server = Server::with_tables();
    let client = connect(&server).await;
    let statement =
        client.prepare("SELECT n::int8 FROM big WHERE n::int8 = ANY($1) ORDER BY 1 LIMIT $2").await.unwrap();
    assert_eq!(statement.params(), [Type::INT8_ARRAY, Type::INT8]);
    for (limit, expected) in [(1_i64, &[7_i64][..]), (5, &[7, 19_000])] {
        let rows = client.query(&statement, &[&vec![19_000_i64, 7], &limit]).await.unwrap();
        assert_eq!(rows.iter().map(|row| row.get(0)).collect::<Vec<i64>>(), expected);
    }
}

#[tokio::test]
async fn a_portal_is_read_in_steps() {
    let server = Server::with_tables();
    let mut client = connect(&server).await;
    let transaction = client.transaction().await.unwrap();
    let portal = transaction.bind("SELECT n::int8 FROM big ORDER BY n", &[]).await.unwrap();
    let mut ids: Vec<i64> = Vec::new();
    for expected in [7000, 7000, 6000, 0] {
        let rows = transaction.query_portal(&portal, 7000).await.unwrap();
        assert_eq!(rows.len(), expected);
        ids.extend(rows.iter().map(|row| row.get::<_, i64>(0)));
    }
    assert!(ids.windows(2).all(|pair| pair[0] + 1 == pair[1]));
}
