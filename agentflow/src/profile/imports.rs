//! Finds the relative modules that a JavaScript or TypeScript file imports.

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    Text(&'a str),
    Mark(char),
}

/// The first relative path after `from`, `import`, `import(` or `require(`, outside comments and
/// strings.
pub(super) fn first_local(source: &str) -> Option<&str> {
    use Token::{Mark, Text, Word};

    let mut rest = source;
    let mut before = [Mark(';'); 2];
    while let Some(token) = next(&mut rest, before[1]) {
        if let Text(module) = token
            && matches!(
                before,
                [_, Word("from" | "import")] | [Word("import" | "require"), Mark('(')]
            )
            && matches!(module.split('/').next(), Some("." | ".."))
        {
            return Some(module);
        }
        before = [before[1], token];
    }
    None
}

fn next<'a>(rest: &mut &'a str, previous: Token<'_>) -> Option<Token<'a>> {
    loop {
        *rest = rest.trim_start();
        let end = match rest.get(..2) {
            Some("//") => "\n",
            Some("/*") => "*/",
            _ => break,
        };
        *rest = rest[2..].split_once(end)?.1;
    }
    let is_word = |c: char| c.is_alphanumeric() || "_$".contains(c);
    let first = rest.chars().next()?;
    if is_word(first) {
        let (word, after) = rest.split_at(rest.find(|c| !is_word(c)).unwrap_or(rest.len()));
        *rest = after;
        return Some(Token::Word(word));
    }
    *rest = &rest[first.len_utf8()..];
    // After a value a `/` divides. Anywhere else it opens a regular expression.
    let after_value = match previous {
        Token::Word(word) => word != "return",
        Token::Text(_) => true,
        Token::Mark(mark) => ")]".contains(mark),
    };
    Some(match first {
        '"' | '\'' | '`' => Token::Text(literal(rest, first)),
        '/' if !after_value => Token::Text(literal(rest, first)),
        _ => Token::Mark(first),
    })
}

/// Takes a literal up to its closing `quote`. Only a template goes on past the end of its line.
fn literal<'a>(rest: &mut &'a str, quote: char) -> &'a str {
    let mut escaped = false;
    let closes = |c: char| {
        let is_end = !escaped && (c == quote || c == '\n' && quote != '`');
        escaped = !escaped && c == '\\';
        is_end
    };
    let (content, after) = rest.split_once(closes).unwrap_or((rest, ""));
    *rest = after;
    content
}

#[cfg(test)]
mod tests {
    use super::first_local;

    #[test]
    fn finds_each_form_of_import() {
        for source in [
            "import x from './a.js'",
            "import {\n  x,\n} from\n\"./a.js\";",
            "import './a.js'",
            "export * from './a.js'",
            "const x = await import(/* lazy */ `./a.js`)",
            "const x = require ( './a.js' )",
            "const quote = /['`]/; const half = 1 / 2; require('./a.js')",
        ] {
            assert_eq!(first_local(source), Some("./a.js"), "{source}");
        }
    }

    #[test]
    fn ignores_packages_comments_and_strings() {
        for source in [
            "import { Type } from 'typebox'; import fs from 'node:fs'",
            "// import x from './a.js'\n/* require('./a.js') */",
            r#"const help = "write \" import x from './a.js'""#,
            "const help = `\nimport x from './a.js'\n`",
            "Buffer.from('./a.js'); readFile('./a.js'); ({ from: './a.js' }); 'é",
        ] {
            assert_eq!(first_local(source), None, "{source}");
        }
    }
}
