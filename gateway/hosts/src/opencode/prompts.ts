// What OpenCode puts to the person: byleave's dialog, its own permission prompts and its questions.
import type { Config } from "@opencode-ai/plugin";
import type { Reply } from "../shared/bridge.ts";
import type { Dialog, Picked } from "../shared/dialog.ts";
import { openChannel } from "./channel.ts";

/** The plugin's end of `dialog.ts`, which only a terminal in this process loads. */
export function connectDialogs() {
  let isReady = false;
  const open = new Map<string, (picked?: Picked) => void>();
  const channel = openChannel((message) => {
    if (message.type === "ready" || message.type === "gone") isReady = message.type === "ready";
    if (message.type === "picked") open.get(message.id)?.(message.picked);
  });
  channel.post({ type: "hello" });
  const show = (dialog: Dialog, signal: AbortSignal) =>
    new Promise<Picked | undefined>((resolve) => {
      const id = crypto.randomUUID();
      open.set(id, resolve);
      channel.post({ type: "open", id, dialog });
      signal.addEventListener("abort", () => {
        open.delete(id);
        resolve(undefined);
        channel.post({ type: "close", id });
      });
    });
  return { isReady: () => isReady, show, close: channel.close };
}

interface Request {
  id: string;
  sessionID: string;
  tool?: { callID: string };
}

/** Events that the host's plugin types leave out. */
export type OwnEvent =
  | { type: "permission.asked"; properties: Request & { permission: string } }
  | { type: "question.asked"; properties: Request & { questions: object[] } }
  | {
      type: "question.replied" | "question.rejected";
      properties: { requestID: string; sessionID: string; answers?: string[][] };
    }
  | { type: "" };

/** Answers the host's own prompts, where byleave already has the answer or gets it first. */
export function ownPrompts(
  client: object,
  interactive: boolean,
  tell: (sessionId: string, event: object) => Promise<Reply>,
) {
  /** By session and call, until the session's turn ends. */
  const calls = new Map<string, Map<string, Reply & { tool: string }>>();
  const questions = new Map<string, { callId: string; questions: object[] }>();
  let rules: [string, unknown][] = [];

  /** The plugin's client has no method for these. A request that has been answered is not found. */
  const request = (method: "post" | "patch", url: string, body?: object): Promise<unknown> =>
    Reflect.get(client, "_client")[method]({ url, body });

  /** Whether the person has a rule in the host that may ask about a permission, or deny it. */
  const restricts = (permission: string) =>
    rules.some(([name, rule]) => rule !== "allow" && (name === permission || /[*?]/.test(name)));

  async function question(asked: Request & { questions: object[] }): Promise<void> {
    const { id, sessionID, tool } = asked;
    const answer = ({ answers }: Reply) =>
      request("post", `/question/${id}/${answers ? "reply" : "reject"}`, answers && { answers });
    let call: Reply | undefined = calls.get(sessionID)?.get(tool?.callID ?? "");
    if (!tool || !call) return;
    if (!interactive) return void (await answer(call));
    const open = { callId: tool.callID, questions: asked.questions };
    questions.set(id, open);
    // Other tools, such as `plan_exit`, word their question only once they run.
    if (Reflect.get(call, "tool") !== "question") {
      open.callId = id;
      const input = { tool: "question", sessionID, callID: id };
      const output = { args: { questions: asked.questions } };
      call = await tell(sessionID, { type: "tool.execute.before", input, output });
      if (call.kind !== "allow") return;
    }
    const reply = await tell(sessionID, { type: "dialog_open", ...open });
    // When nobody answers on the card in time, the host goes on waiting as it would alone.
    if (reply.answers && questions.delete(id)) await answer(reply);
  }

  return {
    readRules(config: Config): void {
      rules = [config, ...Object.values(config.agent ?? {})].flatMap((holder) => {
        const own: unknown = holder?.permission ?? {};
        return typeof own === "string" ? [["*", own]] : Object.entries(Object(own));
      });
    },

    /** `opencode run` hides the question tool, since it cannot show a question. */
    async offerQuestions(sessionId: string): Promise<void> {
      const permission = [{ permission: "question", pattern: "*", action: "allow" }];
      if (!restricts("question")) await request("patch", `/session/${sessionId}`, { permission });
    },

    allowed(call: { tool: string; sessionID: string; callID: string }, reply: Reply): void {
      const known = calls.get(call.sessionID) ?? new Map();
      calls.set(call.sessionID, known.set(call.callID, { ...reply, tool: call.tool }));
    },

    forget: (sessionId: string) => void calls.delete(sessionId),

    async onEvent(event: OwnEvent): Promise<void> {
      if (event.type === "permission.asked" && interactive) {
        const { id, sessionID, tool, permission } = event.properties;
        const call = calls.get(sessionID)?.get(tool?.callID ?? "");
        // The policy has a surface of this name, which stands in for the host's default.
        const isReplaced = permission === "external_directory" && !restricts(permission);
        if (call?.approved || (call?.kind === "allow" && isReplaced))
          await request("post", `/permission/${id}/reply`, { reply: "once" });
      }
      if (event.type === "question.asked") await question(event.properties);
      if (event.type === "question.replied" || event.type === "question.rejected") {
        const { requestID, sessionID, answers } = event.properties;
        const open = questions.get(requestID);
        questions.delete(requestID);
        if (open) await tell(sessionID, { type: "question_answer", ...open, answers });
      }
    },
  };
}
