//! A number that a person types means what the notice showed.

use byleave_tests::{Execute, HostSession, Sandbox, Server, bind_block};
use serde_json::json;

#[tokio::test]
async fn a_number_picks_the_project_that_the_notice_showed() {
    let sandbox = Sandbox::new();
    let (_server, admin) = Server::local(&sandbox).await;
    admin.register(&sandbox.dir("second")).await;
    admin.register(&sandbox.dir("first")).await;
    let third = sandbox.dir("third");
    let (add_third, remove_second) = (["project", "add", &third], ["project", "remove", "second"]);
    for (shown, change, typed, bound) in [
        (r#"1) "first""#, None, "1", Some("first")),
        (r#"2) "second""#, Some(add_third), "2: this one", Some("second")),
        (r#"1) "second""#, Some(remove_second), "1", None),
    ] {
        let host = HostSession::new(&sandbox, &sandbox.path("work"));
        let at_terminal = async |payload: String| {
            host.hook()
                .env("CLAUDE_CODE_ENTRYPOINT", "cli")
                .start_with(payload)
                .finish()
                .await
                .json()
        };
        let notice = at_terminal(host.stop(&bind_block())).await;
        assert!(notice["systemMessage"].as_str().unwrap().contains(shown), "{notice}");
        let run = admin.runs().await.remove(0);
        if let Some(command) = change {
            sandbox.json(&command).await;
        } else {
            let other = HostSession::new(&sandbox, &sandbox.path("second"));
            other.reply(other.payload("SessionStart", json!({}))).await;
        }
        at_terminal(host.payload("UserPromptSubmit", json!({"prompt": typed}))).await;
        let id = admin.get_run(&run.id).await.unwrap().bound_project_id;
        let project = admin.projects().await.into_iter().find(|project| project.id == id);
        assert_eq!((project.map(|it| it.name).as_deref(), id.is_empty()), (bound, bound.is_none()));
    }
}
