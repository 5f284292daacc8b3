//! Many queries in one statement, as when all clusters are asked the same.
//!
//! A statement for each costs more in handing over than in reading, and so does a `UNION` of them in compiling. So SQLite
//! runs one of them in a loop, with the values of each.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use sqlx::types::Json;

use super::{Db, Result, Sql, Value, values};

impl Sql {
    /// The answers in the order of the queries. Each must select one number, or one text of JSON.
    pub(in crate::store) async fn answers<T: DeserializeOwned + 'static>(
        db: &mut Db,
        queries: Vec<Self>,
    ) -> Result<Vec<T>> {
        let all =
            Self::new("SELECT '' || answer FROM (", values![]).join(Self::of_each(queries)).then(") ORDER BY position");
        Ok(all.column::<Json<T>>(db).await?.into_iter().map(|answer| answer.0).collect())
    }

    /// Selects the `position` and the `answer` of each of these queries, which give one value each. Those with the same
    /// text are compiled once.
    pub(in crate::store) fn of_each(queries: Vec<Self>) -> Self {
        let mut alike = BTreeMap::<String, Vec<(usize, Vec<Value>)>>::new();
        for (position, query) in queries.into_iter().enumerate() {
            alike.entry(query.text).or_default().push((position, query.values));
        }
        let loops = alike.iter().map(|(text, runs)| Self::looping(text, runs));
        loops
            .reduce(|all, next| all.then("UNION ALL").join(next))
            .unwrap_or(Self::new("SELECT 0 AS position, 0 AS answer WHERE false", values![]))
    }

    /// The values that differ between the runs come from a table.
    fn looping(text: &str, runs: &[(usize, Vec<Value>)]) -> Self {
        let first = &runs[0].1;
        let differs = |index: &usize| runs.iter().any(|(_, values)| values.get(*index) != first.get(*index));
        let varying: Vec<usize> = (0..first.len()).filter(differs).collect();
        let mut bound = Vec::new();
        let query = replace_marks(text, |index| match varying.contains(&index) {
            true => format!("run.value_{index}"),
            false => {
                bound.extend(first.get(index).cloned());
                "?".to_owned()
            }
        });
        let row = |(position, values): &(usize, Vec<Value>)| {
            let own = varying.iter().map(|index| values.get(*index).map_or(serde_json::Value::Null, Value::to_json));
            [(*position).into()].into_iter().chain(own).collect::<Vec<serde_json::Value>>()
        };
        bound.push(Value::json(&runs.iter().map(row).collect::<Vec<_>>()));
        let column = |(at, index): (usize, &usize)| format!(", value ->> {} AS value_{index}", at + 1);
        let columns: String = varying.iter().enumerate().map(column).collect();
        // The offset keeps SQLite from taking the JSON apart again for each row that it compares.
        let table = format!("SELECT value ->> 0 AS run_number{columns} FROM json_each(?) LIMIT -1 OFFSET 0");
        Self {
            text: format!("SELECT run_number AS position, ({query}) AS answer FROM ({table}) run"),
            values: bound,
            ..Self::default()
        }
    }
}

/// Puts text in the place of each mark, by the index of the value that it takes.
fn replace_marks(text: &str, mut replacement: impl FnMut(usize) -> String) -> String {
    let (mut replaced, mut count) = (Vec::new(), 0);
    for (position, part) in text.split('\'').enumerate() {
        let (before, marks) = part
            .split_once('?')
            .filter(|_| position % 2 == 0)
            .map_or((part, None), |(before, rest)| (before, Some(rest)));
        let mut part = before.to_owned();
        for after_mark in marks.into_iter().flat_map(|rest| rest.split('?')) {
            let (digits, rest) = after_mark.split_at(after_mark.bytes().take_while(u8::is_ascii_digit).count());
            let number: usize = digits.parse().unwrap_or(count + 1);
            count = count.max(number);
            part += &(replacement(number.saturating_sub(1)) + rest);
        }
        replaced.push(part);
    }
    replaced.join("'")
}

#[cfg(test)]
mod tests {
    #[test]
    fn marks_are_numbered_as_sqlite_does() {
        let replaced = super::replace_marks("? '?' ?3 ?1, ?", |index| format!("<{index}>"));
        assert_eq!(replaced, "<0> '?' <2> <0>, <3>");
    }
}
