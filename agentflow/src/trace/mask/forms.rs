//! The ways in which programs print a secret.

use std::iter;

use base64::{
    Engine,
    prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::Value;

use super::Mask;

/// Every byte string that gives `secret` away. If it is a login in JSON, so do the tokens in it,
/// which programs take out and print alone.
pub(super) fn of(secret: &[u8]) -> Vec<Vec<u8>> {
    let login = serde_json::from_slice(secret).unwrap_or_default();
    let tokens = tokens(&login).into_iter().map(str::as_bytes);
    tokens.chain([secret]).flat_map(of_value).collect()
}

/// The strings whose keys name a credential. The rest, such as a URL or a scope, is ordinary text.
fn tokens(login: &Value) -> Vec<&str> {
    const ENDINGS: &[&str] = &[
        "token",
        "key",
        "secret",
        "password",
        "passphrase",
        "access",
        "refresh",
    ];
    let is_credential = |key: &str| ENDINGS.iter().any(|end| key.to_lowercase().ends_with(end));
    match login {
        Value::Array(items) => items.iter().flat_map(tokens).collect(),
        Value::Object(fields) => (fields.iter())
            .flat_map(|(key, value)| match value {
                Value::String(token) if is_credential(key) => vec![token.as_str()],
                _ => tokens(value),
            })
            .collect(),
        _ => Vec::new(),
    }
}

fn of_value(secret: &[u8]) -> Vec<Vec<u8>> {
    let secret = secret.trim_ascii();
    if secret.len() < Mask::SHORTEST {
        return Vec::new();
    }
    // Tools number and filter lines, so each is a secret of its own.
    let lines = secret
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii)
        .filter(|line| !is_frame(line));
    let texts = iter::once(secret)
        .chain(lines)
        .filter(|text| text.len() >= Mask::SHORTEST)
        .map(core);

    let mut forms = encoded(secret);
    for text in texts {
        forms.push(text.to_vec());
        if let Ok(text) = str::from_utf8(text) {
            let once = escaped(text);
            let twice = once.iter().flat_map(|text| json_escaped(text));
            forms.extend(twice.chain(once.iter().cloned()).map(String::into_bytes));
        }
    }
    forms
}

/// Whether a line is the same in everyone's PEM file or login, and so occurs in ordinary text too.
fn is_frame(line: &[u8]) -> bool {
    let line = line.strip_suffix(b",").unwrap_or(line);
    let starts = ["-----", r#""type":"#, r#""auth_mode":"#, r#""user:"#];
    let ends = [" {", " [", r#"": null"#, r#"": true"#, r#"": false"#];
    starts
        .iter()
        .any(|start| line.starts_with(start.as_bytes()))
        || ends.iter().any(|end| line.ends_with(end.as_bytes()))
}

/// `text` without the punctuation at its ends, which could as well belong to the JSON around it.
fn core(text: &[u8]) -> &[u8] {
    let is_content = |byte: &u8| !br#""\{}[],:"#.contains(byte) && !byte.is_ascii_whitespace();
    let start = text.iter().position(is_content).unwrap_or(0);
    let end = text.iter().rposition(is_content).map_or(0, |last| last + 1);
    // What is left of a secret that is mostly punctuation would match ordinary text.
    if end - start >= Mask::SHORTEST / 2 {
        &text[start..end]
    } else {
        text
    }
}

/// `text` inside a JSON string, and as `export -p` and `set` quote it in sh and bash.
fn escaped(text: &str) -> Vec<String> {
    let in_double_quotes = ['\\', '"', '$', '`']
        .iter()
        .fold(text.to_owned(), |text, c| {
            text.replace(*c, &format!(r"\{c}"))
        });
    let mut forms = vec![
        in_double_quotes,
        text.replace('\'', r"'\''"),
        text.replace('\'', r#"'"'"'"#),
    ];
    forms.extend(json_escaped(text));
    forms.dedup();
    forms
}

/// `text` inside a JSON string as JavaScript and Rust, Python, Go and PHP write it.
fn json_escaped(text: &str) -> [String; 4] {
    let quoted = Value::from(text).to_string();
    let minimal = &quoted[1..quoted.len() - 1];
    let with_unicode_escapes = |needs_one: fn(char) -> bool| -> String {
        let escape = |c: char| -> String {
            let units = c.encode_utf16(&mut [0; 2]).to_vec();
            units.iter().map(|unit| format!(r"\u{unit:04x}")).collect()
        };
        minimal
            .chars()
            .map(|c| if needs_one(c) { escape(c) } else { c.into() })
            .collect()
    };
    let python = with_unicode_escapes(|c| c > '~');
    let go = with_unicode_escapes(|c| "<>&\u{2028}\u{2029}".contains(c));
    let php = python.replace('/', r"\/");
    [minimal.into(), python, go, php]
}

/// `secret` in a URL, in hex and in base64.
fn encoded(secret: &[u8]) -> Vec<Vec<u8>> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    /// Where the `base64` command wraps its lines.
    const COLUMNS: usize = 76;

    let mut forms = vec![hex::encode(secret).into_bytes()];
    let in_urls: [String; 2] = [
        percent_encode(secret, RESERVED).collect(),
        url::form_urlencoded::byte_serialize(secret).collect(),
    ];
    forms.extend(in_urls.map(String::into_bytes));
    // What comes first, such as `user:`, shifts the secret by up to two bytes. Only the digits
    // that depend on the secret alone are kept.
    for shift in 0..3 {
        let shifted = [&[0; 2][..shift], secret].concat();
        let own = (shift * 8).div_ceil(6)..shifted.len() * 8 / 6;
        for alphabet in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
            let digits = alphabet.encode(&shifted).into_bytes();
            let digits = &digits[own.clone()];
            forms.push(digits.to_vec());
            if shift == 0 {
                let lines = digits.chunks(COLUMNS);
                forms.extend(
                    lines
                        .filter(|line| line.len() >= Mask::SHORTEST)
                        .map(Vec::from),
                );
            }
        }
    }
    forms
}
