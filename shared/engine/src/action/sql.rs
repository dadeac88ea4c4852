//! What SQL does, from its parse.

use sqlparser::ast::{BinaryOperator, Expr, Statement};
use sqlparser::dialect::{Dialect, GenericDialect, MsSqlDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::class::Naming;
use super::{Argument, Class, Effects};
use crate::text::Tag;

const OPENERS: &str =
    "select with insert update delete drop truncate alter create grant revoke merge replace begin copy call exec";
/// Functions that reach outside the database from inside a query.
const ESCAPES: &str = "pg_read_file pg_write_file lo_import lo_export load_file xp_cmdshell dblink load_extension";

/// Returns whether the call holds SQL.
pub(super) fn read_arguments(naming: &Naming, arguments: &[Argument], effects: &mut Effects) -> bool {
    let is_database = naming.tags.contains(Tag::Database) || naming.tags.contains(Tag::Query);
    let mut any = false;
    for argument in arguments.iter().filter(|argument| argument.tags.contains(Tag::Query)) {
        let Some(text) = argument.text() else { continue };
        let is_sql = argument.path.ends_with("sql") || naming.objects.iter().any(|word| word.ends_with("sql"));
        if is_sql || (is_database && opens_like_sql(text)) {
            read(text, effects);
            any = true;
        }
    }
    any
}

pub(super) fn opens_like_sql(text: &str) -> bool {
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '(' || c == ';');
    let first = text.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    text.starts_with("--") || text.starts_with("/*") || OPENERS.split(' ').any(|word| word.eq_ignore_ascii_case(first))
}

pub(super) fn read(text: &str, effects: &mut Effects) {
    let dialects: [&dyn Dialect; 5] =
        [&PostgreSqlDialect {}, &MySqlDialect {}, &SQLiteDialect {}, &MsSqlDialect {}, &GenericDialect];
    let parse = |dialect: &&dyn Dialect| {
        let tokens = Tokenizer::new(*dialect, text).tokenize().ok()?;
        // The parser backtracks over brackets, which takes exponential time on deep ones.
        let depths = tokens.iter().scan(0_i32, |depth, token| {
            *depth += i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen);
            Some(*depth)
        });
        let shallow = depths.max().unwrap_or(0) <= 10;
        let parser = Parser::new(*dialect).with_recursion_limit(32);
        shallow.then(|| parser.with_tokens(tokens).parse_statements().ok())?
    };
    // MySQL runs what stands in `/*! … */`; the others skip it.
    let readable = effects.affords(text) && !text.contains("/*!");
    // Dialects disagree on where a string with a backslash ends, so then each one's reading counts.
    let readings = if text.contains('\\') { dialects.len() } else { 1 };
    let parsed: Vec<_> = dialects.iter().filter(|_| readable).filter_map(parse).take(readings).collect();
    if parsed.is_empty() {
        effects.classes |= Class::DatabaseWrite;
        effects.unparsed("its SQL does not parse, or has more than 10 levels of brackets");
    }
    parsed.iter().flatten().for_each(|statement| judge(statement, effects));
}

fn judge(statement: &Statement, effects: &mut Effects) {
    let text = statement.to_string();
    let tokens = Tokenizer::new(&GenericDialect, &text).tokenize().unwrap_or_default();
    let words = || tokens.iter().filter_map(|token| if let Token::Word(word) = token { Some(word) } else { None });
    let has = |wanted: &[Keyword]| words().any(|word| wanted.contains(&word.keyword));
    let opens = |wanted: &[Keyword]| words().next().is_some_and(|word| wanted.contains(&word.keyword));
    let second_is = |wanted: &[Keyword]| words().nth(1).is_some_and(|word| wanted.contains(&word.keyword));

    if words().any(|word| ESCAPES.split(' ').any(|name| name.eq_ignore_ascii_case(&word.value)))
        || (opens(&[Keyword::COPY]) && has(&[Keyword::PROGRAM]))
        || opens(&[Keyword::GRANT, Keyword::REVOKE])
        || (opens(&[Keyword::CREATE, Keyword::ALTER]) && second_is(&[Keyword::USER, Keyword::ROLE]))
    {
        effects.changes_system(&text);
    }
    let writes = has(&[Keyword::INSERT, Keyword::UPDATE, Keyword::DELETE, Keyword::INTO, Keyword::MERGE]);
    let reads = opens(&[Keyword::SELECT, Keyword::WITH, Keyword::SHOW, Keyword::EXPLAIN, Keyword::DESCRIBE]);
    if writes || !reads {
        effects.classes |= Class::DatabaseWrite;
    }
    let destroys = match statement {
        Statement::Delete(delete) => delete.selection.as_ref().is_none_or(always_holds),
        Statement::Update(update) => update.selection.as_ref().is_none_or(always_holds),
        _ if reads => has(&[Keyword::DELETE]) && !has(&[Keyword::WHERE]),
        _ => opens(&[Keyword::DROP, Keyword::TRUNCATE]) || (opens(&[Keyword::ALTER]) && has(&[Keyword::DROP])),
    };
    if destroys {
        effects.destroys(&text);
    }
}

/// Whether a condition selects every row whatever the data: `1 = 1`, `x OR true`.
fn always_holds(condition: &Expr) -> bool {
    let mut alternatives = vec![condition];
    while let Some(expr) = alternatives.pop() {
        match expr {
            Expr::Value(_) => return true,
            Expr::Nested(inner) => alternatives.push(inner),
            Expr::BinaryOp { left, op: BinaryOperator::Or, right } => alternatives.extend([&**left, &**right]),
            Expr::BinaryOp { left, right, .. } => {
                let constants = matches!((&**left, &**right), (Expr::Value(_), Expr::Value(_)));
                if constants || (matches!(**left, Expr::Identifier(_)) && left == right) {
                    return true;
                }
            }
            _ => {}
        }
    }
    false
}
