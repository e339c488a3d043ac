//! A valid call of each RPC that people may make.

use std::fmt::Debug;

use byleave_proto::v1::*;
use byleave_tests::{Client, HostSession, within};
use serde_json::json;
use tonic::Status;

use super::work::Work;
use crate::team::person::rpc;

/// Calls `name` on `work`, and says whether the call reached it. A list is not filtered by owner,
/// so that the server has to leave out what the caller may not see.
pub async fn call(client: &Client, name: &str, work: &Work) -> Result<bool, Status> {
    let Work { owner, person, agent, gate_id, .. } = work;
    let (run_id, session_id, project) = (&agent.run.id, &agent.session_id, &work.project.id);
    let (machine, facts, dir) = (person.machine_id(), work.facts.clone(), &agent.run.dir);
    let scope = Scope { project_id: project.clone(), ..Default::default() };
    let input_json = json!({"query": "kites"}).to_string();
    let call = Call { tool: "search".into(), input_json, cwd: dir.clone(), ..Default::default() };
    let stamp = Stamp {
        run_id: run_id.clone(),
        session_id: session_id.clone(),
        owner: owner.clone(),
        ..Default::default()
    };
    let place =
        Place { machine: agent.run.machine.clone(), run_dir: dir.clone(), ..Default::default() };

    let change = Change { id: "one".into(), files: 1, target: "main".into(), ..Change::default() };
    let record = RecordChangeRequest {
        run_id: run_id.clone(),
        change: Some(change.clone()),
        skip: 0,
        files: vec![ChangedFile { path: "kite.rs".into(), ..ChangedFile::default() }],
    };

    let budget = SetBudgetRequest {
        owner: owner.clone(),
        unit: BudgetUnit::Tokens.into(),
        limit: 1_000_000,
        ..Default::default()
    };

    macro_rules! done {
        ($($call:tt)*) => { rpc!(client, $($call)*).map(|_| true) };
    }
    macro_rules! shows {
        ($text:expr, $($call:tt)*) => { rpc!(client, $($call)*).map(|reply| mentions(&reply, $text)) };
    }
    match name {
        "GetServerInfo" => done!(gateway.get_server_info(GetServerInfoRequest {})),
        "StartSession" => {
            shows!(run_id, gateway.start_session(StartSessionRequest { run_id: run_id }))
        }
        "GetContext" => done!(gateway.get_context(GetContextRequest { session_id: session_id })),
        "DecideToolCall" => done!(
            gateway.decide_tool_call(DecideToolCallRequest { session_id: session_id, call: call })
        ),
        "Wait" => done!(gateway.wait(WaitRequest { gate_id: gate_id, timeout_seconds: 1_u32 })),
        "Withdraw" => done!(gateway.withdraw(WithdrawRequest { gate_id: gate_id })),
        "ReportDialog" => {
            // Only a gate that shows in a dialog takes a report, so the work's owner opens one.
            let search = json!({"tool_name": "WebSearch", "tool_input": {"query": "strings"}});
            let opened = rpc!(
                person,
                gateway.handle_host_event(HandleHostEventRequest {
                    host: "claude-code",
                    payload: HostSession::new(&person.laptop, dir)
                        .payload("PreToolUse-Bash", search),
                    machine: agent.run.machine.clone(),
                    facts: facts,
                    dialog: Dialog::TellsAtOnce
                })
            );
            let (gate_id, options) = (opened.unwrap().dialog_gate.unwrap().id, ["deny".to_owned()]);
            done!(gateway.report_dialog(ReportDialogRequest { gate_id: gate_id, options: options }))
        }
        "StartTurn" => {
            done!(gateway.start_turn(StartTurnRequest { session_id: session_id, prompt: "Go on" }))
        }
        "EndTurn" => {
            done!(gateway.end_turn(EndTurnRequest { session_id: session_id, message: "Done." }))
        }
        "ReportUsage" => done!(gateway.report_usage(ReportUsageRequest { session_id: session_id })),
        "Heartbeat" => done!(gateway.heartbeat(HeartbeatRequest { session_id: session_id })),
        "EndSession" => done!(gateway.end_session(EndSessionRequest { session_id: session_id })),
        "RecordMove" => done!(
            gateway.record_move(RecordMoveRequest { session_id: session_id, failure: "No room" })
        ),
        "ReportSetUp" => done!(gateway.report_set_up(ReportSetUpRequest {
            session_id: session_id,
            set_up: SetUp::default()
        })),
        "RecordChange" => client.gateway().record_change(record).await.map(|_| true),
        "ListChangedFiles" => {
            person.gateway().record_change(record).await.unwrap();
            shows!(
                "kite.rs",
                session.list_changed_files(ListChangedFilesRequest {
                    run_id: run_id,
                    change_id: &change.id
                })
            )
        }
        "RecordReview" => {
            person.gateway().record_change(record).await.unwrap();
            let review = Review { change: Some(change), ..Review::default() };
            done!(gateway.record_review(RecordReviewRequest { run_id: run_id, review: review }))
        }
        "ReportMerge" => {
            person.gateway().record_change(record).await.unwrap();
            let ready = "```ready-for-merge\n```";
            let ended = rpc!(
                person,
                gateway.end_turn(EndTurnRequest {
                    session_id: session_id,
                    message: ready,
                    can_merge: true
                })
            );
            let gate_id = ended.unwrap().gate.unwrap().id;
            person.answer(&gate_id, "merge").await.unwrap();
            let result = report_merge_request::Result::Commit("a".repeat(40));
            done!(gateway.report_merge(ReportMergeRequest { gate_id: gate_id, result: result }))
        }
        "ReportDenial" => {
            // One for someone else's session is kept, but as the reporter's own and in no run.
            let reported = rpc!(
                client,
                gateway.report_denial(ReportDenialRequest {
                    request_id: "denied",
                    session_id: session_id,
                    call: call,
                    reason: "No server"
                })
            )?;
            let in_run =
                rpc!(person, permission.list_decisions(ListDecisionsRequest { run_id: run_id }));
            Ok(mentions(&in_run.unwrap(), &reported.decision_id))
        }
        "HandleHostEvent" => {
            let tool = json!({"tool_name": "WebSearch", "tool_input": {"query": "kites"}});
            let payload = HostSession::new(&person.laptop, dir).payload("PreToolUse-Bash", tool);
            let handled = rpc!(
                client,
                gateway.handle_host_event(HandleHostEventRequest {
                    request_id: "event",
                    host: "claude-code",
                    payload: payload,
                    session_id: session_id,
                    machine: agent.run.machine.clone(),
                    facts: facts
                })
            );
            handled.map(|reply| !reply.gate_id.is_empty())
        }

        "GetRun" => shows!(run_id, session.get_run(GetRunRequest { run_id: run_id })),
        "ListRuns" => shows!(run_id, session.list_runs(ListRunsRequest {})),
        "ListEvents" => {
            shows!(session_id, session.list_events(ListEventsRequest { run_id: run_id }))
        }
        "ListControlEntries" => {
            done!(session.list_control_entries(ListControlEntriesRequest { run_id: run_id }))
        }
        "ListUsage" => shows!(owner, session.list_usage(ListUsageRequest {})),
        "ListPrices" => shows!("gpt-5", session.list_prices(ListPricesRequest {})),
        "SetPrices" => done!(session.set_prices(SetPricesRequest {})),
        "GetGate" => shows!(gate_id, gate.get_gate(GetGateRequest { gate_id: gate_id })),
        "ListGates" => shows!(gate_id, gate.list_gates(ListGatesRequest {})),
        "WatchGates" => {
            let mut gates = rpc!(client, gate.watch_gates(WatchGatesRequest {}))?;
            Ok(mentions(&within("the first gates", gates.message()).await?, gate_id))
        }
        "WatchAudit" => {
            let mut trail = rpc!(client, gateway.watch_audit(WatchAuditRequest {}))?;
            let mut is_there = false;
            while let Some(page) = within("the next entries", trail.message()).await? {
                is_there |= mentions(&page, project);
            }
            Ok(is_there)
        }
        "ListAudit" => shows!(project, gateway.list_audit(ListAuditRequest { text: project })),
        "ListDecisions" => shows!(run_id, permission.list_decisions(ListDecisionsRequest {})),
        "SummarizeDecisions" => shows!(
            "make",
            permission.summarize_decisions(SummarizeDecisionsRequest { owner: owner })
        ),
        "ListGrants" => shows!(&work.grant_id, permission.list_grants(ListGrantsRequest {})),
        "Check" => done!(permission.check(CheckRequest { call: call, stamp: stamp, place: place })),
        "ReplayPolicy" => {
            let text = json!({"permission": {"bash": "deny"}}).to_string();
            let made =
                rpc!(person, permission.list_decisions(ListDecisionsRequest { text: "make all" }))
                    .unwrap();
            shows!(
                &made.decisions[0].id,
                permission.replay_policy(ReplayPolicyRequest { scope: scope, text: text })
            )
        }

        "AnswerGate" => client.answer(gate_id, "allow").await.map(|_| true),
        "HoldGate" => done!(gate.hold_gate(HoldGateRequest { gate_id: gate_id })),
        "RevokeGrant" => {
            done!(permission.revoke_grant(RevokeGrantRequest { grant_id: &work.grant_id }))
        }
        "SetBudget" => client.session().set_budget(budget).await.map(|_| true),
        "ListBudgets" => {
            person.session().set_budget(budget).await.unwrap();
            shows!(owner, session.list_budgets(ListBudgetsRequest {}))
        }
        "RemoveBudget" => {
            let set = person.session().set_budget(budget).await.unwrap().into_inner();
            done!(session.remove_budget(RemoveBudgetRequest { budget_id: set.budget.unwrap().id }))
        }
        "StopRun" => done!(gateway.stop_run(StopRunRequest { run_id: run_id })),
        "SendMessage" => {
            done!(gateway.send_message(SendMessageRequest { run_id: run_id, text: "Push it" }))
        }
        "BindRun" => shows!(
            &work.spare.id,
            gateway.bind_run(BindRunRequest { run_id: run_id, project: &work.spare.id })
        ),

        "GetProject" => {
            shows!(project, registry.get_project(GetProjectRequest { project: project }))
        }
        "ListProjects" => shows!(project, registry.list_projects(ListProjectsRequest {})),
        "LocatePath" => shows!(
            project,
            registry.locate_path(LocatePathRequest { path: dir, machine: machine, facts: facts })
        ),
        "GetPolicy" => shows!("make", permission.get_policy(GetPolicyRequest { scope: scope })),
        "ListPolicies" => shows!(project, permission.list_policies(ListPoliciesRequest {})),
        "ListRules" => shows!("make", permission.list_rules(ListRulesRequest { scope: scope })),
        "RegisterProject" => shows!(
            "Checkout {",
            registry.register_project(RegisterProjectRequest {
                path: &work.unregistered,
                machine: machine,
                facts: facts
            })
        ),
        "AttachCheckout" => shows!(
            "Checkout {",
            registry.attach_checkout(AttachCheckoutRequest {
                project: project,
                path: &work.clone,
                machine: machine,
                facts: facts
            })
        ),
        "MoveCheckout" => shows!(
            "Checkout {",
            registry.move_checkout(MoveCheckoutRequest {
                project: project,
                path: &work.clone,
                machine: machine,
                facts: facts
            })
        ),
        "RemoveProject" => {
            done!(registry.remove_project(RemoveProjectRequest { project: &work.spare.id }))
        }

        "CreateToken" => {
            done!(gateway.create_token(CreateTokenRequest { role: Role::Agent, owner: owner }))
        }
        "ListTokens" => {
            shows!(&work.token_id, gateway.list_tokens(ListTokensRequest { page_size: 1000_u32 }))
        }
        "RevokeToken" => shows!(
            &work.token_id,
            gateway.revoke_token(RevokeTokenRequest { token_id: &work.token_id })
        ),
        "CreateSignIn" => done!(gateway.create_sign_in(CreateSignInRequest {})),

        "SetPolicy" => done!(permission.set_policy(SetPolicyRequest { scope: scope, text: "{}" })),
        "SetRemotes" => done!(registry.set_remotes(SetRemotesRequest { project: &work.spare.id })),
        "SetAccounts" => done!(registry.set_accounts(SetAccountsRequest { project: project })),
        "ReleaseMachines" => {
            done!(registry.release_machines(ReleaseMachinesRequest { machine: machine }))
        }
        "Decide" => {
            done!(permission.decide(DecideRequest { call: call, stamp: stamp, place: place }))
        }
        "Prune" => done!(gateway.prune(PruneRequest {})),
        "Shutdown" => done!(gateway.shutdown(ShutdownRequest {})),
        name => panic!("add a call of {name} here"),
    }
}

fn mentions(reply: &impl Debug, text: &str) -> bool {
    format!("{reply:?}").contains(text)
}
