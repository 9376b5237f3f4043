//! Takes typed values out of TOML tables, and notes every key that is wrong or left over.

use std::cell::RefCell;

use serde::de::DeserializeOwned;
use toml::Value;

use crate::{Problem, Problems, problem::did_you_mean};

/// What was found in one file.
#[derive(Default)]
pub(super) struct Notes(RefCell<Found>);

#[derive(Default)]
struct Found {
    problems: Vec<Problem>,
    /// The keys that were asked for, each with the path of its table.
    known: Vec<(String, &'static str)>,
    unknown: Vec<(String, String)>,
}

impl Notes {
    /// Reads a whole document with `read`.
    pub(super) fn read<T>(
        entries: toml::Table,
        read: impl FnOnce(&mut Table<'_>) -> T,
    ) -> Result<T, Problems> {
        let notes = Self::default();
        let value = notes.within(String::new(), entries, read);
        let found = notes.0.into_inner();
        let unknown = found.unknown.iter().map(|(table, key)| {
            let reason = format!("unknown key; {}", found.advice(table, key));
            Problem::new(dotted(table, key), reason)
        });
        Problems::check(unknown.chain(found.problems.iter().cloned())).map(|()| value)
    }

    fn within<T>(
        &self,
        path: String,
        entries: toml::Table,
        read: impl FnOnce(&mut Table<'_>) -> T,
    ) -> T {
        let mut table = Table {
            notes: self,
            path,
            entries,
        };
        let value = read(&mut table);
        let left_over = table
            .entries
            .into_iter()
            .map(|(key, _)| (table.path.clone(), key));
        self.0.borrow_mut().unknown.extend(left_over);
        value
    }
}

impl Found {
    fn advice(&self, table: &str, key: &str) -> String {
        let siblings = self.known.iter().filter(|(path, _)| path == table);
        let siblings = Vec::from_iter(siblings.map(|(_, key)| *key));
        match self.known.iter().find(|(_, known)| *known == key) {
            Some((home, _)) if home.is_empty() => {
                "move it to the top of the file, above every table".into()
            }
            Some((home, _)) if home == "model_settings" => "move it under [model_settings]".into(),
            _ => did_you_mean(key, &siblings)
                .unwrap_or_else(|| format!("the keys here are {}", siblings.join(", "))),
        }
    }
}

fn dotted(table: &str, key: &str) -> String {
    let dot = if table.is_empty() { "" } else { "." };
    format!("{table}{dot}{}", key.escape_debug())
}

/// The keys of a table that have not been taken yet.
///
/// A message names a wrong value's type and never the value, which might be a misplaced secret.
pub(super) struct Table<'a> {
    notes: &'a Notes,
    path: String,
    entries: toml::Table,
}

impl Table<'_> {
    fn refuse(&self, key: &str, reason: impl std::fmt::Display) {
        let problem = Problem::new(dotted(&self.path, key), reason);
        self.notes.0.borrow_mut().problems.push(problem);
    }

    fn take(&mut self, key: &'static str) -> Option<Value> {
        self.notes
            .0
            .borrow_mut()
            .known
            .push((self.path.clone(), key));
        self.entries.remove(key)
    }

    fn convert<T: DeserializeOwned>(&self, key: &str, value: Value, expected: &str) -> Option<T> {
        let found = value.type_str();
        let refuse = |_| self.refuse(key, format_args!("expected {expected}, found this {found}"));
        value.try_into().map_err(refuse).ok()
    }

    /// The value of `key`, which is described to the user as `expected`.
    pub(super) fn get<T: DeserializeOwned>(
        &mut self,
        key: &'static str,
        expected: &str,
    ) -> Option<T> {
        let value = self.take(key)?;
        self.convert(key, value, expected)
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    /// Notes each of `keys` that is absent.
    pub(super) fn require(&self, keys: &[&str]) {
        for key in keys.iter().filter(|key| !self.has(key)) {
            self.refuse(key, "this key is missing; add it");
        }
    }

    pub(super) fn text(&mut self, key: &'static str) -> Option<String> {
        self.get(key, "a string in quotes")
    }

    pub(super) fn texts(&mut self, key: &'static str) -> Vec<String> {
        self.get(key, r#"a list of strings, such as ["a", "b"]"#)
            .unwrap_or_default()
    }

    pub(super) fn count<T: DeserializeOwned>(&mut self, key: &'static str) -> Option<T> {
        self.get(key, "a positive whole number with no quotes")
    }

    pub(super) fn number(&mut self, key: &'static str) -> Option<f64> {
        self.get(key, "a number with no quotes")
    }

    /// One of an enum's variants.
    pub(super) fn choice<T: DeserializeOwned>(&mut self, key: &'static str) -> Option<T> {
        let word = self.text(key)?.escape_debug().to_string();
        let refuse = |error: toml::de::Error| {
            self.refuse(key, error.message().replacen("variant", "value", 1));
        };
        Value::from(word).try_into().map_err(refuse).ok()
    }

    /// A table whose keys the user chooses and whose values are each `expected`.
    pub(super) fn map<T: DeserializeOwned>(
        &mut self,
        key: &'static str,
        expected: &str,
    ) -> Vec<(String, T)> {
        let entries: toml::Table = self.get(key, "a table").unwrap_or_default();
        let convert = |(name, value): (String, Value)| {
            let value = self.convert(&format!("{key}.{name}"), value, expected)?;
            Some((name, value))
        };
        entries.into_iter().filter_map(convert).collect()
    }

    pub(super) fn text_map(&mut self, key: &'static str) -> Vec<(String, String)> {
        self.map(key, "a string in quotes")
    }

    /// Reads a table with fixed keys, or an empty one if it is absent.
    pub(super) fn table<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&mut Table<'_>) -> T,
    ) -> Option<T> {
        let value = self.take(key).unwrap_or(Value::Table(toml::Table::new()));
        let entries = self.convert(key, value, &format!("a table under [{key}]"))?;
        Some(self.notes.within(dotted(&self.path, key), entries, read))
    }

    /// Reads each table of a list.
    pub(super) fn tables<T>(
        &mut self,
        key: &'static str,
        read: impl Fn(&mut Table<'_>) -> T,
    ) -> Vec<T> {
        let expected = format!("a list of tables, each under [[{key}]]");
        let tables: Vec<toml::Table> = self.get(key, &expected).unwrap_or_default();
        let read = |(index, entries)| self.notes.within(format!("{key}[{index}]"), entries, &read);
        tables.into_iter().enumerate().map(read).collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Gives up on the remaining keys, when an earlier mistake leaves open which are right.
    pub(super) fn abandon(&mut self) {
        self.entries.clear();
    }
}
