use base64::{Engine, prelude::BASE64_STANDARD};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use super::*;

fn in_pieces(mask: &Mask, text: &str, lengths: &[usize]) -> String {
    let (mut stream, mut rest, mut masked) = (mask.stream(), text.as_bytes(), Vec::new());
    for length in lengths.iter().cycle() {
        let Some(piece) = rest.split_off(..*length) else {
            break;
        };
        masked.extend_from_slice(stream.push(piece));
    }
    masked.extend_from_slice(stream.push(rest));
    masked.extend_from_slice(stream.finish());
    String::from_utf8(masked).unwrap()
}

#[test]
fn escaped_and_encoded_forms_are_hidden() {
    let mask = Mask::new([r#"pa"ss/w<é's $x"#]);
    for form in [
        r#"pa\"ss/w<é's $x"#,
        r#"pa\\\"ss/w<é's $x"#,
        r#"pa\"ss/w<\u00e9's $x"#,
        r#"pa\\\"ss/w<\\u00e9's $x"#,
        r#"pa\"ss/w\u003cé's $x"#,
        r#"pa\"ss\/w<\u00e9's $x"#,
        r#"pa\"ss/w<é's \$x"#,
        r#"pa\"ss/w<é'\\''s $x"#,
        "pa%22ss%2Fw%3C%C3%A9%27s%20%24x",
        "pa%22ss%2Fw%3C%C3%A9%27s+%24x",
        "70612273732f773cc3a92773202478",
    ] {
        assert_eq!(mask.text(&format!("<{form}>")), "<[masked]>", "{form}");
    }
}

#[test]
fn base64_is_hidden_at_any_offset_and_when_wrapped() {
    let secret = "sk-0123456789abcdefghijklmnopqrstuvwxyz".repeat(3);
    let mask = Mask::new([&secret]);
    for user in ["", "a:", "ab:", "abc:"] {
        let masked = mask
            .text(&BASE64_STANDARD.encode(format!("{user}{secret}\n")))
            .into_owned();
        assert!(masked.len() <= 20, "{masked}");
    }
    let mut wrapped = BASE64_STANDARD.encode(&secret);
    wrapped.insert(76, '\n');
    assert!(mask.text(&wrapped).starts_with("[masked]\n[masked]"));
}

#[test]
fn each_line_of_a_long_secret_is_hidden() {
    let key = "-----BEGIN KEY-----\r\nfirst+line+of+it\r\nsecond+line+of+it\r\n-----END KEY-----";
    let mask = Mask::new([key]);
    assert_eq!(mask.text(key), "[masked]");
    assert_eq!(mask.text(&json!(key).to_string()), r#""[masked]""#);
    assert_eq!(mask.text("3\tsecond+line+of+it"), "3\t[masked]");
    assert!(!mask.finds(&b"-----BEGIN KEY-----"[..]).unwrap());
}

#[test]
fn the_tokens_of_a_login_are_hidden_alone() {
    let login = json!({
        "auth_mode": "subscription",
        "token_uri": "https://login.example/token",
        "accounts": [{ "accessToken": "first-of-two-tokens", "refresh": "second-of-two-tokens" }],
    });
    for file in [format!("{login}"), format!("{login:#}")] {
        let mask = Mask::new([file]);
        let header = mask.text("Bearer first-of-two-tokens; second-of-two-tokens");
        assert_eq!(header, "Bearer [masked]; [masked]");
        let ordinary = r#"{"auth_mode": "subscription"} at https://login.example/token"#;
        assert_eq!(mask.text(ordinary), ordinary);
    }
    let mask = Mask::new([format!(
        "{:#}",
        json!({ "key": "", "cookie": "chocolate-chip" })
    )]);
    assert!(
        !mask
            .text(r#"2  "cookie": "chocolate-chip","#)
            .contains("chip")
    );
}

#[test]
fn placeholders_are_passed_over() {
    assert!(Mask::new(["", "x", "none", "ollama", "  dummy  \n"]).is_empty());
    assert!(!Mask::new(["12345678"]).is_empty());
}

#[test]
fn json_stays_json_where_a_secret_meets_its_syntax() {
    for (secret, line, expected) in [
        (r#""quoted-key""#, r#"["quoted-key"]"#, r#"["[masked]"]"#),
        (r"trailing\", r#"["trailing\""]"#, r#"["[masked]\""]"#),
        ("next-key", r#"["\next-key"]"#, r#"["\f[masked]"]"#),
        ("e9abcdef", r#"["\u00e9abcdef"]"#, r#"["\u00ff[masked]"]"#),
        ("12345678", "[123456780]", "[999999990]"),
        (
            r#"{"pin":1234,"key":"abc"}"#,
            r#"{"pin":1234,"key":"abc"}"#,
            r#"{"[masked]":9999,"[masked]":"[masked]"}"#,
        ),
    ] {
        let mask = Mask::new([secret]);
        assert_eq!(mask.text(line), expected);
        assert_eq!(in_pieces(&mask, line, &[1]), expected);
    }
}

#[test]
fn a_clean_piece_is_neither_copied_nor_delayed() {
    let mut stream = Mask::new(["sk-example-key"]).stream();
    let line = b"{\"type\":\"turn.started\"}\n";
    assert!(std::ptr::eq(stream.push(line), &line[..]));
    assert_eq!(stream.push(b"ask-ex"), b"a");
    assert_eq!(stream.finish(), b"sk-ex");
}

#[test]
fn a_secret_is_found_across_reads() {
    let mask = Mask::new(["sk-example-key"]);
    let padding = " ".repeat((1 << 16) - 5);
    let finds = |end| mask.finds(format!("{padding}{end}").as_bytes()).unwrap();
    assert!(finds("sk-example-key"));
    assert!(!finds("sk-example-kez"));
}

#[test]
fn debug_shows_no_secret() {
    let mask = Mask::new(["sk-example-key"]);
    let mut stream = mask.stream();
    stream.push(b"sk-example");
    assert_eq!(
        format!("{mask:?} {stream:?}"),
        "Mask { .. } MaskStream { .. }"
    );
}

proptest! {
    #![proptest_config(Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn the_split_points_make_no_difference(
        secret in "[a-c]{4,9}",
        text in "[a-c ]{0,40}",
        lengths in prop::collection::vec(1..12_usize, 1..6),
    ) {
        // Secrets that repeat themselves, overlap and contain each other.
        let (short, long) = (secret.repeat(2), secret.repeat(3) + "b");
        let mask = Mask::new([&short, &long]);
        let text = format!("{text}{long}{secret}{text}{short}{secret}");
        let masked = in_pieces(&mask, &text, &lengths);
        prop_assert_eq!(&masked, &mask.text(&text));
        prop_assert!(!masked.contains(&short));
    }

    #[test]
    fn masked_json_parses_and_holds_no_secret(
        secret in r#"["\\nt]{0,2}[A-Z]{4}["\\/\n\té:,a-f0-9]{0,8}[A-Z]{4}["\\]{0,2}"#,
        around in r#"["\\\n a]{0,3}"#,
        lengths in prop::collection::vec(1..24_usize, 1..6),
    ) {
        let text = format!("{around}{secret}{around}");
        let line = json!({ "text": text, "arguments": json!([text]).to_string() }).to_string();
        let masked = in_pieces(&Mask::new([&secret]), &line, &lengths);
        prop_assert!(!masked.contains(|c: char| c.is_ascii_uppercase()), "{}", masked);
        let event: Value = serde_json::from_str(&masked)?;
        serde_json::from_str::<Value>(event["arguments"].as_str().unwrap())?;
    }
}
