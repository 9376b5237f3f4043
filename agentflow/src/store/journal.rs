//! Writes one start of a run.

use std::{collections::HashMap, fs, path::PathBuf};

use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use super::{
    At, Json, NodeRecord, NodeState, Owner, Result, RunRecord, RunStatus, RunWorkspace, Store,
    StoreError, StoredRun, Tally,
    database::{self, json, keys, to_json},
    run::{RunRow, read_row, tally},
};
use crate::{GraphSpec, NodeId, RunName, graph::NodeKind, trace::now_ms};

/// Room that is held back, and given up when the disk is full so that results can still be written.
const BALLAST: usize = 1 << 20;

/// The place of a node's record in the store.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Row(i64);

/// What earlier starts of the run say about a node.
pub(crate) struct Earlier {
    pub(crate) latest: NodeRecord,
    /// Whether readers see `latest` as part of the run.
    pub(crate) is_current: bool,
    /// The last record of a success, if `latest` is not one.
    pub(crate) shelved: Option<NodeRecord>,
}

/// The only writer of a run. Changes are staged, and [`commit`](Self::commit) writes them together.
pub(crate) struct Journal {
    store: Store,
    connection: Connection,
    run: RunRow,
    /// The nodes of earlier starts that this one has not reached.
    unvisited: HashMap<Box<str>, Row>,
    next_key: i64,
    revision: i64,
    staged: Vec<Staged>,
    durable: bool,
}

struct Staged {
    row: Row,
    id: NodeId,
    kind: NodeKind,
    state: NodeState,
    record: String,
}

impl Journal {
    /// Takes ownership of the run with this name, making it if it is new.
    pub(crate) fn claim(
        store: &Store,
        owner: &Owner,
        name: RunName,
        graph: &GraphSpec,
        workspace: RunWorkspace,
    ) -> Result<Self> {
        let root = store.path();
        let mut connection = database::connect(root)?;
        let transaction = connection
            .transaction_with_behavior(TransactionBehavior::Immediate)
            .at(root)?;
        let sql = "SELECT id, owner, record FROM runs WHERE name = ?";
        let stored = transaction
            .query_row(sql, [name.as_str()], read_row)
            .optional()
            .at(root)?;
        if let Some(stored) = &stored {
            stored.refuse_if_owned(store)?;
            if stored.record.name != name {
                return Err(StoreError::NameCase {
                    given: name,
                    stored: stored.record.name.clone(),
                });
            }
        }
        let (earlier, now) = (stored.map(|stored| stored.record), now_ms());
        let mut record = RunRecord {
            name,
            graph: graph.name.clone(),
            status: RunStatus::Running,
            starts: earlier.as_ref().map_or(1, |earlier| earlier.starts + 1),
            last_complete_start: earlier
                .as_ref()
                .map_or(0, |earlier| earlier.last_complete_start),
            pid: std::process::id(),
            created_ms: earlier.as_ref().map_or(now, |earlier| earlier.created_ms),
            started_ms: now,
            finished_ms: None,
            failure: None,
            tally: Tally::default(),
            workspace,
        };
        let (mut unvisited, mut revision) = (HashMap::new(), 0);
        let claim = || {
            let sql = "INSERT INTO runs (name, owner, record) VALUES (?1, ?2, ?3)
                       ON CONFLICT (name) DO UPDATE SET owner = ?2, record = ?3 RETURNING id";
            let id = transaction.query_row(
                sql,
                (record.name.as_str(), &owner.token, to_json(&record)?),
                |row| row.get(0),
            )?;
            transaction.execute(
                "INSERT OR REPLACE INTO details VALUES (?, NULL, ?)",
                (id, to_json(graph)?),
            )?;
            let sql =
                "UPDATE nodes SET current = 0 WHERE key BETWEEN ? AND ? AND state != 'succeeded'";
            transaction.execute(sql, keys(id))?;
            let sql = "SELECT id, key, revision FROM nodes WHERE key BETWEEN ? AND ?";
            database::query(&transaction, sql, keys(id), |row| {
                unvisited.insert(row.get(0)?, Row(row.get(1)?));
                revision = revision.max(row.get(2)?);
                Ok(())
            })?;
            record.tally = tally(&transaction, id)?;
            transaction.commit().map(|()| id)
        };
        let id = claim().at(root)?;
        let journal = Self {
            store: store.clone(),
            connection,
            run: RunRow {
                id,
                owner: Some(owner.token.clone()),
                record,
            },
            next_key: unvisited
                .values()
                .map(|row| row.0 + 1)
                .max()
                .unwrap_or(keys(id)[0]),
            unvisited,
            revision,
            staged: Vec::new(),
            durable: false,
        };
        if !journal.ballast().exists() {
            // A run may still fit on a disk that has no room for this.
            let _ = fs::write(journal.ballast(), vec![0xff; BALLAST])
                .inspect_err(|_| drop(fs::remove_file(journal.ballast())));
        }
        Ok(journal)
    }

    pub(crate) fn record(&self) -> &RunRecord {
        &self.run.record
    }

    /// The row of a node that this start has reached, and what is in it.
    pub(crate) fn visit(&mut self, id: &NodeId) -> Result<(Row, Option<Earlier>)> {
        let Some(row) = self.unvisited.remove(id.as_str()) else {
            self.next_key += 1;
            return Ok((Row(self.next_key - 1), None));
        };
        let read = |row: &rusqlite::Row<'_>| {
            Ok(Earlier {
                latest: json(0)(row)?,
                is_current: row.get(1)?,
                shelved: json(2)(row)?,
            })
        };
        let sql = "SELECT record, current, shelved FROM nodes WHERE key = ?";
        Ok((
            row,
            database::query(&self.connection, sql, [row.0], read)
                .at(self.store.path())?
                .pop(),
        ))
    }

    pub(crate) fn stage(&mut self, row: Row, node: &NodeRecord) -> Result<()> {
        let record = to_json(node).at(self.store.path())?;
        self.staged.pop_if(|last| last.row == row);
        self.staged.push(Staged {
            row,
            id: node.id.clone(),
            kind: node.kind,
            state: node.state,
            record,
        });
        // An agent's work is worth waiting for the disk. That of an `async` node may cost far less.
        self.durable |= node.kind == NodeKind::Actor && node.state == NodeState::Succeeded;
        Ok(())
    }

    /// Writes what is staged. On a full disk it is written if at all possible, and the error is
    /// still returned.
    pub(crate) fn commit(&mut self) -> Result<()> {
        if self.staged.is_empty() {
            return Ok(());
        }
        self.write(|_| Ok(())).inspect_err(|error| {
            if self.make_room(error) {
                // What stays staged is tried again when the run ends.
                let _ = self.write(|_| Ok(()));
            }
        })
    }

    /// Records how the run ended, and gives it up. `complete` says that every node of the graph as
    /// it is now was reached, so that the rest are left from an earlier shape of it.
    pub(crate) fn finish(
        &mut self,
        end: impl FnOnce(&mut RunRecord),
        output: Option<&Json>,
        complete: bool,
    ) -> Result<StoredRun> {
        let mut run = RunRow {
            owner: None,
            ..self.run.clone()
        };
        end(&mut run.record);
        run.record.finished_ms = Some(now_ms());
        if complete {
            run.record.last_complete_start = run.record.starts;
        }
        let unreached = Vec::from_iter(self.unvisited.values().filter(|_| complete).copied());
        let mut finish = |connection: &Connection| {
            for row in &unreached {
                connection
                    .prepare_cached("UPDATE nodes SET current = 0 WHERE key = ? AND current")?
                    .execute([row.0])?;
            }
            run.record.tally = tally(connection, run.id)?;
            connection.execute(
                "UPDATE details SET output = ? WHERE run = ?",
                (output.map(Json::as_str), run.id),
            )?;
            connection.execute(
                "UPDATE runs SET owner = NULL, record = ? WHERE id = ?",
                (to_json(&run.record)?, run.id),
            )?;
            Ok(())
        };
        match self.write(&mut finish) {
            Err(error) if self.make_room(&error) => self.write(&mut finish)?,
            written => written?,
        }
        StoredRun::new(&self.store, run)
    }

    fn ballast(&self) -> PathBuf {
        self.store.path().join("ballast")
    }

    fn make_room(&self, error: &StoreError) -> bool {
        matches!(error, StoreError::DiskFull(_)) && fs::remove_file(self.ballast()).is_ok()
    }

    fn write(&mut self, more: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<()> {
        let connection = &self.connection;
        let run = |sql| connection.prepare_cached(sql)?.execute([]).map(drop);
        let write = || {
            if self.durable {
                database::set_durable(connection, true)?;
            }
            run("BEGIN IMMEDIATE")?;
            let mut upsert = connection.prepare_cached(
                "INSERT INTO nodes VALUES (?1, ?2, ?3, ?4, ?5, 1, ?6, NULL) ON CONFLICT (key) DO UPDATE SET
                 kind = ?3, state = ?4, revision = ?5, current = 1, record = ?6,
                 shelved = CASE WHEN ?4 = 'succeeded' THEN NULL WHEN state = 'succeeded' THEN record ELSE shelved END",
            )?;
            for node in &self.staged {
                upsert.execute((
                    node.row.0,
                    node.id.as_str(),
                    kind_word(node.kind),
                    node.state.as_str(),
                    self.revision + 1,
                    &node.record,
                ))?;
            }
            more(connection)?;
            run("COMMIT")?;
            if self.durable {
                database::set_durable(connection, false)
            } else {
                Ok(())
            }
        };
        let written = write();
        if !connection.is_autocommit() {
            run("ROLLBACK").at(self.store.path())?;
        }
        written.at(self.store.path())?;
        self.staged.clear();
        self.durable = false;
        self.revision += 1;
        Ok(())
    }
}

/// Queries tell only the kinds that do work apart from the rest.
fn kind_word(kind: NodeKind) -> &'static str {
    match kind {
        NodeKind::Actor => "actor",
        NodeKind::Command => "command",
        NodeKind::Task => "task",
        _ => "control",
    }
}
