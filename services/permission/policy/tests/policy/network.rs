//! The `network` surface. Nothing here connects or resolves: every address is only a value.

use std::collections::HashMap;

use byleave_policy::*;
use serde_json::{Value, json};

use crate::grants::grant;
use crate::world::{World, compile};

fn policy(permission: Value) -> Policy {
    compile(&[&json!({ "permission": permission }).to_string()])
}

/// Checks lines of a verdict, `host:port`, and perhaps the private address that it resolved to.
#[track_caller]
fn expect(policy: &Policy, granted: &[&str], table: &str) {
    let grants = Grants::compile(&Vec::from_iter(granted.iter().map(|it| grant("network", it))));
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let words = Vec::from_iter(line.split(' '));
        let address = words.get(2).map(|address| address.parse().unwrap());
        let verdict = policy.connection(&Endpoint::of_url(words[1]).unwrap(), address, &grants);
        assert_eq!(verdict.action.as_str(), words[0], "{line}: {}", verdict.reason);
    }
}

fn analyse(policy: &Policy, tool: &str, input: Value) -> Analysis {
    policy.analyse(CallRef { tool, input: &input }, Place { cwd: "/", ..Place::default() }).unwrap()
}

#[test]
fn a_host_has_one_spelling() {
    for (url, spelt) in [
        ("HTTPS://Docs.RS./x", "docs.rs:443"),
        ("docs.rs/x", "docs.rs:443"),
        ("http://docs.rs@other.example/", "other.example:80"),
        ("https://other.example\\@docs.rs/", "other.example:443"),
        ("https://d%6fcs。rs", "docs.rs:443"),
        ("https://bücher.example:8443", "xn--bcher-kva.example:8443"),
        ("http://0x7f.1:81", "localhost:81"),
        ("http://2130706433", "localhost:80"),
        ("http://0", "localhost:80"),
        ("http://[::ffff:127.0.0.2]", "localhost:80"),
        ("app.localhost:3000", "localhost:3000"),
        ("http://012.0.0.1", "10.0.0.1:80"),
        ("http://[FD00:0::1]", "[fd00::1]:80"),
    ] {
        assert_eq!(Endpoint::of_url(url).unwrap().to_string(), spelt, "{url}");
    }
    let long = "a.".repeat(130) + "example";
    for url in ["", "https://*.example", "https://a..b", "docs.rs/,https://b.example", &long] {
        assert_eq!(Endpoint::of_url(url), None, "{url}");
    }
}

#[test]
fn only_addresses_of_the_public_internet_are_not_private() {
    let private = "127.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.1.1 169.254.7.7 100.64.0.1 \
        198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 \
        ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1:: 2001::1";
    let public = "93.184.215.14 172.32.0.1 100.128.0.1 2606:2800::1 64:ff9b::5db8:d70e";
    for (addresses, expected) in [(private, true), (public, false)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_private(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[test]
fn the_last_match_of_host_and_port_wins() {
    let policy = policy(json!({"network": {
        "Docs.rs.": "allow", "*.example.com": "allow", "admin.example.com:*": "deny", "*:22": "deny",
        "*.bücher.example:443": "allow", "93.184.*": "allow", "https://url.example.com/a": "deny",
        "https://url.example.org/a": "allow",
    }}));
    let table = "
        allow docs.rs:8080
        deny docs.rs:22
        ask www.docs.rs
        allow a.b.example.com
        ask example.com
        ask badexample.com
        deny ADMIN.example.com.
        allow www.xn--bcher-kva.example
        ask www.bücher.example:80
        allow 93.184.215.14
        ask 93.184.example.org
        deny url.example.com
        ask url.example.org";
    expect(&policy, &[], table);
    expect(&policy, &["*.org", "docs.rs"], "allow example.org\ndeny docs.rs:22");
}

#[test]
fn a_private_address_needs_a_rule_or_grant_without_a_wildcard() {
    let rules = json!({"localhost:5432": "allow", "listen:3000": "allow", "10.0.0.7": "allow",
        "wiki.corp": "allow", "169.254.*": "deny", "localhost:25": "deny", "*.corp": "allow"});
    let mut permission = json!({"*": "allow", "network": rules});
    let table = "
        allow example.com
        allow 127.0.0.1:5432
        allow [::1]:5432
        ask localhost:5433
        ask 10.0.0.1
        allow 10.0.0.7
        ask db.corp 10.0.0.5
        allow db.corp 10.0.0.7
        allow wiki.corp 10.0.0.5
        deny db.corp 169.254.7.7
        deny db.corp:25 127.0.0.2
        allow listen:3000
        ask listen:3001";
    expect(&policy(permission.clone()), &["*", "*.corp:443"], table);
    expect(&policy(permission.clone()), &["db.corp:443"], "allow db.corp 10.0.0.5");
    let yolo = compile(&[&json!({"yoloMode": true, "permission": permission}).to_string()]);
    expect(&yolo, &[], table);
    permission["network"] = json!({"*": "deny"});
    expect(&policy(permission), &["localhost:80"], "deny localhost:80");
}

#[test]
fn without_rules_the_network_is_open_and_a_managed_policy_can_still_close_it() {
    let open = policy(json!({"*": "deny", "n*": "deny"}));
    assert!(!open.limits_network());
    expect(&open, &[], "allow example.com\nallow localhost:80");

    let text = br#"{"permission": {"network": {"*": "allow", "*.org": "deny", "*.net": "ask"}}}"#;
    let managed =
        Layer { scope: "managed".into(), version: 1, file: PolicyFile::parse(text).unwrap() };
    let limited = open.with_managed(&managed);
    assert!(limited.limits_network());
    let table = "allow a.com\nallow localhost:80\ndeny a.org\nask a.net\nask b.net 10.0.0.1";
    expect(&limited, &["a.net", "b.net"], table);
}

#[test]
fn it_decides_the_urls_of_web_fetch() {
    let world = World::new();
    let urls =
        ["https://docs.rs/url", "https://example.com", "http://localhost:3000", "https://a b"];
    let only_docs = json!({"*": "deny", "docs.rs": "allow"});
    for (permission, expected) in [
        (json!({}), "ask ask ask ask"),
        (json!({"web_fetch": "allow"}), "allow allow allow allow"),
        (json!({"network": {"docs.rs": "allow"}}), "allow ask ask ask"),
        (json!({"network": only_docs}), "allow deny deny ask"),
        (json!({"web_fetch": "allow", "network": only_docs}), "allow deny deny ask"),
        (json!({"web_fetch": "allow", "network": {"docs.rs": "deny"}}), "deny allow ask ask"),
        (json!({"web_fetch": "deny", "network": only_docs}), "deny deny deny deny"),
    ] {
        let policy = policy(permission.clone());
        let verdicts = urls.map(|url| world.call(&policy, "web_fetch", &json!({ "url": url })));
        assert_eq!(verdicts.map(|it| it.action.as_str()).join(" "), expected, "{permission}");
    }
    let table = r#"
        deny @web_fetch {"url": "https://docs.rs", "urls": ["https://docs.rs", "https://a.example"]}
        deny @Monitor {"ws": {"url": "wss://a.example"}}
        deny @network {"host": "docs.rs", "port": 70000}
        deny @network {"host": "docs.rs", "port": 443, "script": "x"}
        allow @network {"host": "docs.rs", "port": 443, "command": "rm -rf /"}"#;
    world.expect(&policy(json!({"Monitor": "allow", "network": only_docs})), table);
}

#[test]
fn an_ask_offers_and_advises_its_own_host_and_port() {
    let policy = policy(json!({"network": {"*": "ask", "a.org": "deny", "*.org": "ask"}}));
    let exactly =
        |pattern: &str| vec![GrantPattern { surface: "network".into(), pattern: pattern.into() }];
    let (facts, files) = (Facts::default(), HashMap::new());
    for (tool, input, pattern) in [
        ("web_fetch", json!({"url": "https://Docs.rs/url"}), "docs.rs:443"),
        (
            "network",
            json!({"host": "db.corp", "port": 5432, "address": "10.0.0.5"}),
            "db.corp:5432",
        ),
        ("network", json!({"host": "127.0.0.1", "port": 80}), "localhost:80"),
    ] {
        let analysis = analyse(&policy, tool, input);
        assert_eq!(policy.suggest(&analysis, &facts, &Grants::default()), exactly(pattern));
        assert_eq!(policy.advise(&analysis, &facts, &files), exactly(pattern));
        let grants = Grants::compile(&[grant("network", pattern)]);
        assert_eq!(policy.evaluate_with(&analysis, &facts, &grants).unwrap().action, Action::Allow);
    }
    let denied = analyse(&policy, "network", json!({"host": "a.org", "port": 443}));
    assert_eq!(policy.advise(&denied, &facts, &files), []);
}
