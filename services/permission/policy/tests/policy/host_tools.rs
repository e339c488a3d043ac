//! Tools that hosts name or run in their own ways.

use crate::world::{ALLOW_ALL, World, compile};

#[test]
fn an_mcp_deny_or_ask_holds_however_a_host_spells_the_names() {
    let policy = r#"{"permission": {"*": "allow", "mcp__billing-eu__*": "deny", "mcp": {
        "prod-db:*": "deny", "prod-db:list-tables": "allow", "prod-db:run.query": "ask",
        "my.files": "deny", "plugin:ops:pager": "ask", "a--b:*": "deny", "ci:drop-cache": "deny",
        "mail-eu_send*": "deny", "github-*": "deny", "ci:_*": "deny",
        "ci:remove_every_artifact_of_every_workflow_run_in_the_repository": "deny"
    }}}"#;
    World::new().expect(
        &compile(&[policy]),
        r#"
        deny @mcp {"server": "prod-db", "tool": "drop"}
        deny @mcp {"server": "prod_db", "tool": "drop"}
        deny @mcp__prod_db__drop {}
        deny @mcp {"tool": "prod_db_drop"}
        deny @mcp {"server": "prod_db", "tool": "read_mcp_resource"}
        deny @mcp {"server": "prod_db_0123456789ab", "tool": "drop"}
        allow @mcp__prod_db__list_tables {}
        ask @mcp__prod_db__run_query {}
        deny @mcp__my_files__read {}
        deny @mcp {"connect": "my_files"}
        ask @mcp__plugin_ops_pager__page {}
        deny @mcp__a__b__run {}
        deny @mcp__ci__drop_cache {}
        deny @mcp__ci__drop_cache_0a1b2c3d {}
        deny @mcp__ci__remove_every_artifact_of_every_workflow_run_in_0a1b2c3d {}
        deny @mcp__mail_eu__send_now {}
        deny @mcp__billing_eu__refund {}
        deny @mcp__github_corp__search {}
        deny @mcp {"server": "", "tool": "read_mcp_resource"}
        allow @mcp {"server": "docs", "tool": "read_mcp_resource"}
        allow @mcp__github__search {}
        allow @mcp__prod__db_status {}
        allow @mcp__prod_db2__drop {}
        allow @mcp__billing__eu_refund {}
        allow @mcp__ci__drop_cache_entry {}
    "#,
    );
}

#[test]
fn an_mcp_allow_covers_only_the_spelling_that_it_has() {
    let policy =
        r#"{"permission": {"*": "ask", "mcp": {"docs-eu:*": "allow", "wiki?eu:*": "allow"}}}"#;
    World::new().expect(
        &compile(&[policy]),
        r#"
        allow @mcp__docs-eu__find {}
        ask @mcp__docs_eu__find {}
        allow @mcp__wiki_eu__find {}
    "#,
    );
}

#[test]
fn powershell_gets_the_denies_of_bash_and_none_of_its_allows() {
    let policy = r#"{"permission": {"*": "allow", "path": {"secrets/*": "deny"}, "bash": {"git push *": "deny"}}}"#;
    let world = World::new();
    world.expect(
        &compile(&[policy]),
        r#"
        ask @bash {"command": "ls", "powershell": true}
        deny @bash {"command": "git push", "powershell": true}
        deny @bash {"command": "git pu`sh", "powershell": true}
        deny @bash {"command": "Get-Content secrets\\token.txt", "powershell": true}
    "#,
    );
    let by_name = r#"{"permission": {"PowerShell": "deny"}}"#;
    world.expect(
        &compile(&[ALLOW_ALL, by_name]),
        r#"deny @bash {"command": "ls", "powershell": true}"#,
    );
}

#[test]
fn a_socket_is_held_by_the_rule_on_fetching() {
    let (world, socket) = (World::new(), r#"@Monitor {"ws": {"url": "wss://example.com"}}"#);
    for (fallback, web_fetch, expected) in
        [("allow", "deny", "deny"), ("allow", "ask", "ask"), ("ask", "allow", "ask")]
    {
        let policy =
            format!(r#"{{"permission": {{"*": "{fallback}", "web_fetch": "{web_fetch}"}}}}"#);
        world.expect(&compile(&[&policy]), &format!("{expected} {socket}"));
    }
}
