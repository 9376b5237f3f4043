//! The SQLite file: its format, and how rows are read.

use std::{fs::File, path::Path, time::Duration};

use rusqlite::{Connection, Params, Row, TransactionBehavior, types::Type};
use serde::de::DeserializeOwned;

use super::{At, Result, StoreError};

pub(super) const FILE: &str = "store.sqlite";

/// Each script takes a store from the version at its index to the next.
const MIGRATIONS: &[&str] = &[include_str!("v1.sql")];

/// The store format that this release writes. Older ones are migrated when they are opened.
pub const FORMAT_VERSION: u32 = MIGRATIONS.len() as u32;

pub(super) fn connect(root: &Path) -> Result<Connection> {
    let mut connection = Connection::open(root.join(FILE)).at(root)?;
    connection.busy_timeout(Duration::from_secs(30)).at(root)?;
    migrate(&mut connection, root, MIGRATIONS)?;
    set_durable(&connection, false).at(root)?;
    Ok(connection)
}

/// Every commit survives the death of the process. A durable one survives a power cut too.
pub(super) fn set_durable(connection: &Connection, durable: bool) -> rusqlite::Result<()> {
    connection.pragma_update(None, "synchronous", if durable { "FULL" } else { "NORMAL" })
}

fn migrate(connection: &mut Connection, root: &Path, migrations: &[&str]) -> Result<()> {
    let pending = |connection: &Connection| {
        let found: u32 = connection
            .pragma_query_value(None, "user_version", |row| row.get(0))
            .at(root)?;
        migrations
            .get(found as usize..)
            .ok_or_else(|| StoreError::Newer {
                path: root.into(),
                found,
            })
    };
    if pending(connection)?.is_empty() {
        return Ok(());
    }
    // SQLite does not wait for another process when it switches to WAL.
    let directory = File::open(root).at(root)?;
    directory.lock().at(root)?;
    connection
        .pragma_update(None, "journal_mode", "WAL")
        .at(root)?;
    let transaction = connection
        .transaction_with_behavior(TransactionBehavior::Immediate)
        .at(root)?;
    for script in pending(&transaction)? {
        transaction.execute_batch(script).at(root)?;
    }
    transaction
        .pragma_update(None, "user_version", migrations.len() as u32)
        .at(root)?;
    transaction.commit().at(root)
}

/// The first and last key that a run's nodes can have.
pub(super) fn keys(run: i64) -> [i64; 2] {
    [run << 32, run << 32 | i64::from(u32::MAX)]
}

pub(super) fn query<T>(
    connection: &Connection,
    sql: &str,
    parameters: impl Params,
    read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    connection
        .prepare_cached(sql)?
        .query_map(parameters, read)?
        .collect()
}

/// Reads a column of JSON text. SQL's `NULL` is read as JSON's.
pub(super) fn json<T: DeserializeOwned>(column: usize) -> impl Fn(&Row<'_>) -> rusqlite::Result<T> {
    move |row| {
        serde_json::from_str(row.get_ref(column)?.as_str_or_null()?.unwrap_or("null")).map_err(
            |error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()),
        )
    }
}

pub(super) fn to_json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value)
        .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(connection: &Connection) -> u32 {
        connection
            .pragma_query_value(None, "user_version", |row| row.get(0))
            .unwrap()
    }

    #[test]
    fn a_migration_keeps_the_rows_and_a_failed_one_changes_nothing() {
        let root = tempfile::tempdir().unwrap();
        let mut connection = connect(root.path()).unwrap();
        connection
            .execute("INSERT INTO runs (name, record) VALUES ('kept', '{}')", [])
            .unwrap();

        let broken = [MIGRATIONS, &["DELETE FROM runs; not sql"]].concat();
        assert!(migrate(&mut connection, root.path(), &broken).is_err());
        assert_eq!(version(&connection), FORMAT_VERSION);

        let next = [
            MIGRATIONS,
            &["ALTER TABLE runs ADD COLUMN note TEXT DEFAULT 'new'"],
        ]
        .concat();
        migrate(&mut connection, root.path(), &next).unwrap();
        let rows = query(&connection, "SELECT name || note FROM runs", [], |row| {
            row.get::<_, String>(0)
        });
        assert_eq!(rows.unwrap(), ["keptnew"]);
        assert_eq!(version(&connection), FORMAT_VERSION + 1);
    }
}
