//! The registry through its generated client, on both databases.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "tests")]

use std::{fs, os::unix::fs::symlink};

use byleave_db::Db;
use byleave_disk::Disk;
use byleave_domain::prelude::*;
use byleave_domain::{Caller, error::reason};
use byleave_proto::v1::{registry_service_client::RegistryServiceClient, *};
use byleave_rpc::Transport;

byleave_db::on_both_databases!(
    a_directory_is_one_project_by_any_spelling,
    racing_registrations_make_one_project,
    a_bad_path_is_declined_with_its_reason,
    another_machine_sends_facts_and_nothing_is_recorded_before,
    the_innermost_checkout_holds_a_path,
    lists_page_by_recent_use,
    checkouts_move_attach_and_go_without_leaving_rows_behind,
);

type Client = RegistryServiceClient<Transport>;

async fn registry(db: Db) -> Client {
    transport(db).await.acting_for(&Caller::member("ann")).registry()
}

async fn transport(db: Db) -> Transport {
    let disk = Disk::Local(Machine { id: "here".into(), ..Default::default() });
    let routes = byleave_registry::start(db, disk).await.unwrap();
    Transport::in_process(routes)
}

fn tree(dirs: &[&str]) -> (tempfile::TempDir, String) {
    let dir = tempfile::tempdir().unwrap();
    dirs.iter().for_each(|name| fs::create_dir_all(dir.path().join(name)).unwrap());
    let root = dir.path().canonicalize().unwrap().to_str().unwrap().to_owned();
    (dir, root)
}

fn at(path: &str) -> RegisterProjectRequest {
    RegisterProjectRequest { path: path.into(), ..Default::default() }
}

async fn register(client: &mut Client, request: RegisterProjectRequest) -> (Project, bool) {
    let reply = client.register_project(request).await.unwrap().into_inner();
    (reply.project.unwrap(), reply.already_existed)
}

async fn a_directory_is_one_project_by_any_spelling(db: Db) {
    let (mut client, (_dir, root)) = (registry(db).await, tree(&["My App"]));
    symlink("My App", format!("{root}/link")).unwrap();
    let first = RegisterProjectRequest { request_id: "r".into(), ..at(&format!("{root}/link")) };
    let (project, existed) = register(&mut client, first.clone()).await;
    assert!(!existed && project.id.starts_with("my-app-"));
    assert_eq!(project.path_on("here").unwrap(), format!("{root}/My App"));

    assert_eq!(register(&mut client, first).await, (project.clone(), false), "a retry");
    for spelling in ["My App", "My App/", "link/../link/."] {
        let again = register(&mut client, at(&format!("{root}/{spelling}"))).await;
        assert_eq!(again, (project.clone(), true));
    }
    let exact = RegisterProjectRequest { must_be_canonical: true, ..at(&format!("{root}/link")) };
    assert_eq!(reason(&client.register_project(exact).await.unwrap_err()).unwrap(), "BAD_PATH");
}

async fn racing_registrations_make_one_project(db: Db) {
    let (mut client, (_dir, root)) = (registry(db).await, tree(&[]));
    let mut racers = tokio::task::JoinSet::new();
    for _ in 0..20 {
        let (mut client, request) = (client.clone(), at(&root));
        racers.spawn(async move { register(&mut client, request).await });
    }
    let replies = racers.join_all().await;
    assert_eq!(replies.iter().filter(|(_, existed)| !existed).count(), 1);
    assert!(replies.iter().all(|(project, _)| *project == replies[0].0));
    assert_eq!(
        client.list_projects(ListProjectsRequest::default()).await.unwrap().get_ref().total,
        1
    );
}

async fn a_bad_path_is_declined_with_its_reason(db: Db) {
    let (mut client, (_dir, root)) = (registry(db).await, tree(&[]));
    fs::write(format!("{root}/file"), "").unwrap();
    symlink("loop", format!("{root}/loop")).unwrap();
    for (path, why) in [
        (" ".to_owned(), "empty"),
        ("code/app".to_owned(), "relative"),
        (format!("{root}/gone"), "does not exist"),
        (format!("{root}/file"), "not a directory"),
        (format!("{root}/loop"), "could not be resolved"),
        (format!("{root}/a\0b"), "NUL"),
        ("/a".repeat(3000), "longer than"),
    ] {
        let status = client.register_project(at(&path)).await.unwrap_err();
        assert_eq!(reason(&status).unwrap(), "BAD_PATH");
        assert!(status.message().contains(why), "{status}");
    }
}

async fn another_machine_sends_facts_and_nothing_is_recorded_before(db: Db) {
    let mut client = registry(db).await;
    let request = RegisterProjectRequest { machine: "there".into(), ..at("/srv/link") };
    let need = client.register_project(request.clone()).await.unwrap().into_inner().need_facts;
    assert_eq!(need.unwrap().paths, ["/srv/link"]);
    assert_eq!(
        client.list_projects(ListProjectsRequest::default()).await.unwrap().get_ref().total,
        0
    );

    let kind = PathKind::Directory.into();
    let paths = vec![PathFact { path: "/srv/link".into(), resolved: "/srv/app".into(), kind }];
    let facts = Some(Facts { paths, ..Default::default() });
    let (project, _) =
        register(&mut client, RegisterProjectRequest { facts: facts.clone(), ..request }).await;
    assert_eq!(project.path_on("there"), Some("/srv/app"));

    let about_our_disk = RegisterProjectRequest { facts, ..at("/srv/link") };
    assert!(client.register_project(about_our_disk).await.is_err(), "sent facts beat our own eyes");
}

async fn the_innermost_checkout_holds_a_path(db: Db) {
    let (mut client, (_dir, root)) = (registry(db).await, tree(&["a/b/c", "a/bb", "ab"]));
    for name in ["a", "a/b"] {
        register(&mut client, at(&format!("{root}/{name}"))).await;
    }
    for (path, holder) in [("a/b/c", Some("b")), ("a/bb", Some("a")), ("ab", None)] {
        let request = LocatePathRequest { path: format!("{root}/{path}"), ..Default::default() };
        let found = client.locate_path(request).await.unwrap().into_inner();
        assert_eq!(found.project.map(|project| project.name).as_deref(), holder);
    }
}

async fn lists_page_by_recent_use(db: Db) {
    let (mut client, (_dir, root)) = (registry(db).await, tree(&["a", "b", "c"]));
    for name in ["a", "b", "c"] {
        register(&mut client, at(&format!("{root}/{name}"))).await;
    }
    let a =
        client.get_project(GetProjectRequest { project: "a".into() }).await.unwrap().into_inner();
    client.touch_project(TouchProjectRequest { project_id: a.project.unwrap().id }).await.unwrap();

    let mut request =
        ListProjectsRequest { page_size: 2, machine: "here".into(), ..Default::default() };
    let first = client.list_projects(request.clone()).await.unwrap().into_inner();
    request.page_token = first.next_page_token;
    let second = client.list_projects(request).await.unwrap().into_inner();
    let names: Vec<_> = first.projects.iter().chain(&second.projects).map(|p| &p.name).collect();
    assert_eq!(names, ["a", "c", "b"]);
    assert_eq!((second.total, second.next_page_token.as_str()), (3, ""));

    let elsewhere = ListProjectsRequest { machine: "there".into(), ..Default::default() };
    assert_eq!(client.list_projects(elsewhere).await.unwrap().get_ref().total, 0);
}

async fn checkouts_move_attach_and_go_without_leaving_rows_behind(db: Db) {
    let (registry, (_dir, root)) = (transport(db).await, tree(&["a", "b", "c"]));
    let mut client = registry.clone().acting_for(&Caller::member("ann")).registry();
    let mut admin =
        registry.acting_for(&Caller { role: Role::Admin, ..Caller::member("ann") }).registry();
    let [a, b, c] = ["a", "b", "c"].map(|name| format!("{root}/{name}"));
    let project = register(&mut client, at(&a)).await.0.id;
    let moving = MoveCheckoutRequest {
        project: project.clone(),
        from_path: a.clone(),
        path: b.clone(),
        ..Default::default()
    };
    let refused = client.move_checkout(moving.clone()).await.unwrap_err();
    assert_eq!(reason(&refused).unwrap(), "FORBIDDEN", "the old folder is still there");
    fs::remove_dir(&a).unwrap();
    for _retry in 0..2 {
        client.move_checkout(moving.clone()).await.unwrap();
    }
    fs::create_dir(&a).unwrap();
    assert!(!register(&mut client, at(&a)).await.1, "the old path is free");
    let attach = |path: &str| AttachCheckoutRequest {
        project: project.clone(),
        path: path.into(),
        ..Default::default()
    };
    assert_eq!(reason(&admin.attach_checkout(attach(&a)).await.unwrap_err()).unwrap(), "CONFLICT");
    assert_eq!(
        reason(&client.attach_checkout(attach(&c)).await.unwrap_err()).unwrap(),
        "FORBIDDEN"
    );
    admin.attach_checkout(attach(&c)).await.unwrap();
    assert_eq!(register(&mut client, at(&c)).await.0.id, project);

    client
        .remove_project(RemoveProjectRequest { project: project.clone(), checkout: None })
        .await
        .unwrap();
    assert_eq!(
        client.list_projects(ListProjectsRequest::default()).await.unwrap().get_ref().total,
        1
    );
    assert!(!register(&mut client, at(&b)).await.1);
    assert_eq!(reason(&admin.attach_checkout(attach(&c)).await.unwrap_err()).unwrap(), "CONFLICT");
}
