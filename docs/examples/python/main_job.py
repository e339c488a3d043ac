"""Plays an agent and the person who answers it, through byleave's gRPC API.

From the root of the repository, in a virtual environment:

    python -m pip install grpcio-tools
    export PYTHONPATH="$(mktemp -d)"
    python -m grpc_tools.protoc -I proto proto/byleave/v1/*.proto --python_out="$PYTHONPATH"
    python -m grpc_tools.protoc -I proto proto/byleave/v1/*.proto --grpc_python_out="$PYTHONPATH"
    token=$(byleave token create --role admin --expires 10m)
    BYLEAVE_TOKEN=$token python docs/examples/python/main_job.py "$(mktemp -d)"

It talks to BYLEAVE_URL, or else to the local server's default port. It expects the starter policy,
and registers the directory that it is given as a project.
"""

import json
import os
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc
from byleave.v1 import common_pb2 as common
from byleave.v1 import decision_pb2 as decision
from byleave.v1 import gate_pb2, gate_pb2_grpc, gateway_pb2_grpc
from byleave.v1 import gateway_pb2 as gateway


def connect(url: str) -> grpc.Channel:
    parts = urlsplit(url)
    if parts.scheme == "https":
        return grpc.secure_channel(parts.netloc, grpc.ssl_channel_credentials())
    return grpc.insecure_channel(parts.netloc)


def path_fact(path: str) -> common.PathFact:
    resolved = Path(path).resolve()
    kind = common.PATH_KIND_MISSING
    if resolved.exists():
        kind = common.PATH_KIND_DIRECTORY if resolved.is_dir() else common.PATH_KIND_FILE
    return common.PathFact(path=path, resolved=str(resolved), kind=kind)


def call(rpc: Callable[..., Any], request: Any, token: str) -> Any:
    """Calls an RPC, and repeats it for as long as the server needs facts about this disk."""
    while True:
        reply = rpc(request, metadata=[("authorization", f"Bearer {token}")], timeout=90)
        if not (hasattr(reply, "need_facts") and reply.HasField("need_facts")):
            return reply
        need = reply.need_facts
        request.facts.paths.extend(map(path_fact, need.paths))
        # A glob that is left incomplete makes its call ask.
        request.facts.globs.extend(
            common.GlobFact(pattern=pattern, incomplete=True) for pattern in need.globs
        )


class Agent:
    """One session of a topic run."""

    def __init__(self, channel: grpc.Channel, token: str) -> None:
        self.gateway = gateway_pb2_grpc.GatewayServiceStub(channel)
        self.token = token
        start = gateway.StartSessionRequest(
            request_id=uuid.uuid4().hex,
            topic=True,
            adapter=common.Adapter(name="python-example", model="none"),
            machine=common.Machine(id="python-example", home=str(Path.home())),
        )
        self.session_id: str = call(self.gateway.StartSession, start, token).session_id

    def end_turn(self, message: str) -> gateway.EndTurnResponse:
        request = gateway.EndTurnRequest(session_id=self.session_id, message=message)
        reply: gateway.EndTurnResponse = call(self.gateway.EndTurn, request, self.token)
        return reply

    def decide(self, command: str, cwd: str) -> gateway.DecideToolCallResponse:
        request = gateway.DecideToolCallRequest(
            request_id=uuid.uuid4().hex,
            session_id=self.session_id,
            call=decision.Call(tool="bash", cwd=cwd, input_json=json.dumps({"command": command})),
        )
        reply: gateway.DecideToolCallResponse = call(
            self.gateway.DecideToolCall, request, self.token
        )
        return reply

    def wait(self, gate_id: str) -> gateway.WaitResponse:
        while True:
            request = gateway.WaitRequest(gate_id=gate_id)
            reply: gateway.WaitResponse = call(self.gateway.Wait, request, self.token)
            if reply.HasField("outcome"):
                return reply

    def end(self) -> gateway.EndSessionResponse:
        request = gateway.EndSessionRequest(session_id=self.session_id)
        reply: gateway.EndSessionResponse = call(self.gateway.EndSession, request, self.token)
        return reply


def main(directory: str) -> None:
    channel = connect(os.environ.get("BYLEAVE_URL", "http://127.0.0.1:7420"))
    person = os.environ["BYLEAVE_TOKEN"]

    def answer(gate_id: str, option: str) -> None:
        request = gate_pb2.AnswerGateRequest(gate_id=gate_id, options=[option])
        call(gate_pb2_grpc.GateServiceStub(channel).AnswerGate, request, person)

    # An agent gets a token of its own, with which it cannot answer.
    wish = gateway.CreateTokenRequest(role=common.ROLE_AGENT, ttl_seconds=600)
    issued = call(gateway_pb2_grpc.GatewayServiceStub(channel).CreateToken, wish, person)
    agent = Agent(channel, issued.secret)

    question = json.dumps({"title": "Work here?", "path": directory})
    ended = agent.end_turn(f"```await-create-project\n{question}\n```")
    if not ended.HasField("gate"):
        sys.exit(ended.outcome.message)
    answer(ended.gate.id, "approve")
    print(common.OutcomeKind.Name(agent.wait(ended.gate.id).outcome.kind))

    for command in ["git status", "cat .env", "cargo publish"]:
        decided = agent.decide(command, directory)
        verdict = decided.verdict
        if verdict == common.VERDICT_ASK:
            answer(decided.gate_id, "allow")
            verdict = agent.wait(decided.gate_id).verdict
        print(f"{command}: {common.Verdict.Name(verdict)}")
    print(f"bound to {agent.end().run.bound_project_id}")


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).resolve()))
