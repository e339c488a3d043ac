// The main job under k6: each iteration is a run that binds, makes twelve tool calls and ends.
//
//   BYLEAVE_URL=https://byleave.example BYLEAVE_TOKEN=… k6 run --vus 20 --duration 1m main_job.js
//
// It needs a member's token, and the starter policy or one that agrees with CALLS. It leaves its
// runs behind, and one project for each virtual user, on the machine "k6".

import { check, fail } from "k6";
import grpc from "k6/net/grpc";

export const options = { thresholds: { checks: ["rate==1"] } };

const [scheme, host] = __ENV.BYLEAVE_URL.replace(/\/$/, "").split("://");
const address = /:\d+$/.test(host) ? host : `${host}:${scheme === "https" ? 443 : 80}`;
const client = new grpc.Client();
const CALLS = [
  ...Array.from({ length: 5 }, (_, n) => [`git log --oneline -${n + 1}`, "VERDICT_ALLOW"]),
  ...Array.from({ length: 5 }, (_, n) => [`cat src/part${n}.rs`, "VERDICT_ALLOW"]),
  ["cat .env", "VERDICT_DENY"],
  ["cargo publish", "VERDICT_ASK"],
];

function connect() {
  client.connect(address, { plaintext: scheme === "http", reflect: true });
}

// The disk is made up: whatever has a dot in its name is a file.
function pathFact(path) {
  const kind = /\.[^/]*$/.test(path) ? "PATH_KIND_FILE" : "PATH_KIND_DIRECTORY";
  return { path, resolved: path, kind };
}

function call(rpc, request, token) {
  const metadata = { authorization: `Bearer ${token}` };
  const reply = client.invoke(`byleave.v1.${rpc}`, request, { metadata });
  if (!check(reply, { "the call succeeds": () => reply.status === grpc.StatusOK })) {
    fail(`${rpc}: ${reply.error.message}`);
  }
  const need = reply.message.needFacts;
  if (!need) return reply.message;
  const paths = [...(request.facts?.paths ?? []), ...need.paths.map(pathFact)];
  return call(rpc, { ...request, facts: { paths } }, token);
}

export function setup() {
  connect();
  const wish = { role: "ROLE_AGENT", name: "k6", ttlSeconds: 86400 };
  return call("GatewayService/CreateToken", wish, __ENV.BYLEAVE_TOKEN);
}

export default function ({ secret }) {
  if (__ITER === 0) connect();
  const agent = (rpc, request) => call(`GatewayService/${rpc}`, request, secret);
  const settle = (gateId, option) => {
    call("GateService/AnswerGate", { gateId, options: [option] }, __ENV.BYLEAVE_TOKEN);
    return agent("Wait", { gateId });
  };

  const { sessionId } = agent("StartSession", {
    topic: true,
    adapter: { name: "k6" },
    machine: { id: "k6", home: "/home/k6" },
  });
  const cwd = `/home/k6/project-${__VU}`;
  const question = JSON.stringify({ title: "Work here?", path: cwd });
  const message = `~~~await-create-project\n${question}\n~~~`;
  const { outcome } = settle(agent("EndTurn", { sessionId, message }).gate.id, "approve");
  check(outcome, { "the run binds": () => outcome.kind.endsWith("_AND_BOUND") });

  for (const [command, expected] of CALLS) {
    const tool = { tool: "bash", cwd, inputJson: JSON.stringify({ command }) };
    const { verdict, gateId } = agent("DecideToolCall", { sessionId, call: tool });
    check(verdict, { "the verdict is right": () => verdict === expected });
    if (gateId) {
      check(settle(gateId, "allow"), {
        "an approval allows": (it) => it.verdict === "VERDICT_ALLOW",
      });
    }
  }
  agent("EndSession", { sessionId });
}

export function teardown({ token }) {
  connect();
  call("GatewayService/RevokeToken", { tokenId: token.id }, __ENV.BYLEAVE_TOKEN);
}
