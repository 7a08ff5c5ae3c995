use super::check;

#[test]
fn values_keep_their_text() {
    check(&[
        (r#"{"a":12345678901234567890123,"b":1.50,"c":true}"#, "a,b,c", "", &["12345678901234567890123|1.50|true"]),
        (r#"{"\u0061":"x\n\u00e9\ud83d\ude00"}"#, "a", "", &["x\né😀"]),
        (r#"{"u":{"id":7,"t":[1, 2]},"a.b":1,"a":{"b":2}}"#, "u.id,u.t,a.b", "", &["7|[1, 2]|1"]),
        (r#"{"ID":1,"x":null,"o":{"k":2}}"#, "id,*", "", &[r#"1|ID=1|o={"k":2}"#]),
        ("\u{feff}{\"a\":1}\r\n\r\n \u{20}{\"a\":2}\r\u{feff}{\"a\":3}", "a", "data.csv", &["1", "2", "3"]),
        ("{user1}.a,1\n{user2}.a,2\n", "1", "", &["{user1}.a", "{user2}.a"]),
    ]);
}

#[test]
fn bad_records() {
    let deep = format!("{{\"a\":1,\"b\":{}{}}}", "[".repeat(128), "]".repeat(128));
    check(&[
        ("{\"a\":null}\n{\"b\":1}\n{\"a\":1}", "a", "", &["!1: is null", "!2: the record has [\"b\"]", "1"]),
        (
            "{\"a\":\n{\"a\":1}\n[1]\n{\"a\":1} x",
            "a",
            "",
            &["!1: not valid JSON", "1", "!3: not a JSON object", "!4: trailing"],
        ),
        (r#"{"a":1,"a":2}"#, "a", "", &["!1: twice"]),
        (r#"{"a":null}"#, "a.b", "", &["!1: is null"]),
        (r#"{"a":"\ud83d"}"#, "a", "", &["!1: not valid UTF-8"]),
        (&deep, "a", "", &["!1: more than 128 deep"]),
        (&deep.replacen("[]", "", 1), "a", "", &["1"]),
    ]);
}

#[test]
fn only_stored_values_must_be_valid_text() {
    let line = b"{\"a\":1,\"b\":\"\xe9\\n\"}";
    check(&[
        (line, "a", "", &["1"]),
        (line, "b", "", &["!1: --encoding"]),
        (line, "b", "e=binary", &["\\xe9\\n"]),
        (line, "b", "e=latin1", &["é\n"]),
    ]);
}

#[test]
fn other_shapes_are_named() {
    check(&[
        ("[{\"a\":1},{\"a\":2}]", "a", "", &["? a JSON array"]),
        ("[\n  {\"a\": 1}\n]\n", "1", "", &["? a JSON array"]),
        ("[1,2]\n[3,4]\n", "1", "", &["? JSON arrays"]),
        ("{\n  \"a\": 1\n}\n", "a", "", &["? several lines"]),
        ("{\"a\":1}\n", "1", "", &["? name the field"]),
        ("{\"a\":1}\n", "1", "text", &["{\"a\":1}"]),
    ]);
}
