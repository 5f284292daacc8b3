//! SQLite checks every statement against the migrations. The statements are read from the source, so a new one is
//! checked without being listed anywhere.

use std::{collections::BTreeMap, path::PathBuf};

use podledger::store::{
    Db, Error,
    sql::{Sql, Value},
};
use sqlx::{AssertSqlSafe, Executor, SqlSafeStr};

use super::tour;
use crate::support::{
    tokens::{Token, Token::*},
    *,
};

const VERBS: [&str; 8] = ["SELECT", "INSERT", "REPLACE", "UPDATE", "DELETE", "WITH", "PRAGMA", "VACUUM"];
const KEYWORDS: [&str; 14] =
    ["AND", "AS", "BY", "CONFLICT", "DESC", "FROM", "IN", "IS", "JOIN", "LIMIT", "OR", "SET", "UNION", "WHERE"];
/// The functions whose first argument is SQL, even if it is only a column's name.
const TAKERS: [&str; 9] = ["Sql", "Batch", "then", "with", "when", "one_of", "scanned", "period", "group_by"];
/// A longer row is declared with `table!`.
const MOST_BY_POSITION: usize = 4;
/// These only put together the statements of the others.
const MACHINERY: [&str; 3] = ["store/sql/mod.rs", "store/sql/each.rs", "store/table.rs"];

fn store_files() -> Vec<(PathBuf, Vec<Token>)> {
    let mut files = tokens::of_files_under(&repository().join("src/store"));
    files.retain(|(path, _)| !MACHINERY.iter().any(|name| path.ends_with(name)));
    files
}

fn sql_in(tokens: &[Token]) -> Vec<&str> {
    let is_taken = |index: usize| match &tokens[..index] {
        [.., Word(name), Sign(':'), Sign(':'), Word(new), Sign('(')] if new == "new" => TAKERS.contains(&name.as_str()),
        [.., Word(name), Sign('(')] => TAKERS.contains(&name.as_str()),
        _ => false,
    };
    let has_keyword = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric()).any(|word| VERBS.contains(&word) || KEYWORDS.contains(&word))
    };
    let texts = tokens.iter().enumerate().filter_map(|(index, token)| match token {
        Text(text) if is_taken(index) || has_keyword(text) || text.contains('?') => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

/// Has SQLite compile a whole statement, or one that lacks only its last condition.
async fn compile(db: &mut Db, text: &str) -> Result<(), String> {
    let ending = if text.ends_with(" AND") || text.ends_with(" WHERE") { " true" } else { "" };
    let mut refusal = String::new();
    for width in 1..=MOST_BY_POSITION {
        let whole =
            text.replace("{APPLICATION_ID}", "0").replace("{rows}", &format!("({})", vec!["?"; width].join(",")))
                + ending;
        match db.prepare(AssertSqlSafe(whole).into_sql_str()).await {
            Ok(_) => return Ok(()),
            Err(error) => refusal = error.to_string(),
        }
    }
    Err(refusal)
}

#[tokio::test]
async fn every_statement_compiles_by_itself_or_is_run_on_the_tour() {
    let (ledger, run) = (Ledger::new().await, tour::statements_run().await);
    let mut db = ledger.store.read().await.unwrap();
    let (mut checked, mut unchecked) = (0, Vec::new());
    for (path, tokens) in store_files() {
        for text in sql_in(&tokens) {
            checked += 1;
            if !run.iter().any(|statement| statement.contains(text))
                && let Err(refusal) = compile(&mut db, text).await
            {
                unchecked.push(format!("{}: {text}\n    {refusal}", path.display()));
            }
        }
    }
    assert!(checked > 200, "only {checked} pieces of SQL were found");
    let advice = "Mend these, write each as a whole statement, or have tests/it/store/tour.rs run it";
    assert!(unchecked.is_empty(), "{advice}:\n{}", unchecked.join("\n"));
}

#[tokio::test]
async fn the_check_finds_a_statement_that_has_drifted() {
    let source = r#"
        // Not "SELECT a comment".
        let query = "SELECT name FROM clusters \
            WHERE nmae = ? AND";
        Sql::new(query, values!['"', "a value"]).group_by("origin")
    "#;
    let tokens = tokens::of(source);
    let found = sql_in(&tokens);
    assert_eq!(found, ["SELECT name FROM clusters WHERE nmae = ? AND", "origin"]);
    let ledger = Ledger::new().await;
    let mut db = ledger.store.read().await.unwrap();
    assert!(compile(&mut db, found[0]).await.unwrap_err().contains("no such column: nmae"));
    assert_eq!(compile(&mut db, &found[0].replace("nmae", "name")).await, Ok(()));
}

#[test]
fn an_insert_names_its_columns_and_binds_few_by_position() {
    let is_sound = |insert: &str| {
        let rest = insert.split_once(' ').map_or("", |(_, rest)| rest);
        let Some(names) = rest.strip_prefix('(') else { return false };
        let (names, source) = names.split_once(')').unwrap_or((names, ""));
        !source.trim_start().starts_with("VALUES") || names.split(',').count() <= MOST_BY_POSITION
    };
    let mut unsound = Vec::new();
    for (path, tokens) in store_files() {
        let inserts = sql_in(&tokens).into_iter().filter(|text| !text.starts_with("VACUUM"));
        let inserts = inserts.filter_map(|text| Some(text.split_once(" INTO ")?.1));
        unsound.extend(inserts.filter(|insert| !is_sound(insert)).map(|text| format!("{}: {text}", path.display())));
    }
    assert!(unsound.is_empty(), "Declare these rows with `table!`:\n{}", unsound.join("\n"));
}

#[tokio::test]
async fn each_declared_row_has_the_columns_that_its_table_requires_and_no_others() {
    let ledger = Ledger::new().await;
    let mut db = ledger.store.read().await.unwrap();
    let declared: Vec<_> = store_files().iter().flat_map(|(_, tokens)| declarations(tokens)).collect();
    assert!(declared.len() > 15, "{declared:?}");
    for (table, fields) in declared {
        let query = "SELECT name, \"notnull\" AND dflt_value IS NULL FROM pragma_table_info(?)";
        let columns: Vec<(String, bool)> = sqlx::query_as(query).bind(&table).fetch_all(&mut *db).await.unwrap();
        for field in &fields {
            assert!(columns.iter().any(|(name, _)| name == field), "{table} has no column {field}");
        }
        for (name, is_required) in &columns {
            assert!(!is_required || fields.contains(name), "a row of {table} lacks {name}");
        }
    }
}

/// The table and the fields of each `table! { struct … in TABLE { … } }`.
fn declarations(tokens: &[Token]) -> Vec<(String, Vec<String>)> {
    let opening = [Word("table".to_owned()), Sign('!'), Sign('{')];
    let declaration = |start: usize| {
        let body: Vec<_> = tokens[start..].iter().take_while(|token| **token != Sign('}')).collect();
        let table = body.windows(2).find_map(|pair| match pair {
            [Word(keyword), Word(table)] if keyword == "in" => Some(table.clone()),
            _ => None,
        });
        let fields = body.windows(3).filter_map(|three| match three {
            [Word(field), Sign(':'), next] if **next != Sign(':') => Some(field.clone()),
            _ => None,
        });
        (table.unwrap(), fields.collect())
    };
    (0..tokens.len()).filter(|start| tokens[*start..].starts_with(&opening)).map(declaration).collect()
}

#[test]
fn statements_are_written_only_under_store() {
    for (path, tokens) in tokens::of_files_under(&repository().join("src")) {
        let makes_one = tokens.windows(4).any(|four| match four {
            [Word(owner), Sign(':'), Sign(':'), Word(function)] => {
                (owner == "sqlx" && (function.starts_with("query") || function == "raw_sql"))
                    || (owner == "Sql" && function == "new")
            }
            _ => false,
        });
        assert!(!makes_one || path.starts_with(repository().join("src/store")), "{}", path.display());
    }
}

#[tokio::test]
async fn a_missing_value_or_one_that_cannot_be_encoded_is_an_error_and_not_null() {
    let ledger = Ledger::new().await;
    let mut db = ledger.store.read().await.unwrap();
    let mut ask = async |text, values| Sql::new(text, values).scalar::<Option<i64>>(&mut db).await;
    // The keys of a JSON object cannot be pairs.
    let unencodable = Value::json(&BTreeMap::from([((1, 2), 3)]));
    assert!(matches!(ask("SELECT ?", vec![unencodable]).await, Err(Error::Encoding(_))));
    let short = ask("SELECT ? + ?", vec![1.into()]).await.unwrap_err();
    assert!(short.to_string().contains("takes 2 values and was given 1"), "{short}");
    assert_eq!(ask("SELECT ?1 + ?1 + length('?')", vec![2.into()]).await.unwrap(), Some(5));
}
