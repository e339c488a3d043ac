// Puts OpenCode's events to byleave.
import type { Plugin } from "@opencode-ai/plugin";
import type { Reply } from "../shared/bridge.ts";
import { hookHas, permits, rewrite, rewriteStart, send, settle } from "../shared/bridge.ts";
import { addUsage, usageOf } from "../shared/usage.ts";
import { connectDialogs, type OwnEvent, ownPrompts } from "./prompts.ts";

const TOAST_MS = 4000;
/** The rule by which a runner denies every tool until its plugin has loaded. */
const GUARD = "****";

/**
 * The host loads a copy of this plugin from each of its config directories. Returns a test of
 * whether this is the one to act: a runner's, or else an administrator's, or else the first.
 */
function elect(client: object): () => boolean {
  type Leaders = WeakMap<object, { rank: number }>;
  const shared = globalThis as { byleaveLeaders?: Leaders };
  shared.byleaveLeaders ??= new WeakMap();
  const leaders = shared.byleaveLeaders;
  const copy = { rank: hookHas("--session") ? 2 : hookHas("--home") ? 0 : 1 };
  if (copy.rank > (leaders.get(client)?.rank ?? -1)) leaders.set(client, copy);
  return () => leaders.get(client) === copy;
}

/** A session of the person's own, as opposed to a subagent's. */
interface Conversation {
  context: string;
  model: string;
  /** The agent's latest text, until it is reported. */
  text: string;
  /** By step, until they are reported. */
  tokens: Map<string, object>;
  /** The end of the last turn, which the host does not wait for. */
  ending?: Promise<unknown>;
}

export const byleave: Plugin = async ({ client, directory }) => {
  const isLeader = elect(client);
  const interactive = !process.argv.includes("run");
  const conversations = new Map<string, Conversation>();
  const parents = new Map<string, string | undefined>();
  const agents = new Map<string, string>();
  /** The model of each session's latest reply, which its steps do not name. */
  const models = new Map<string, string>();
  const countedSteps = new Set<string>();
  /** The host goes on with a call after the person has interrupted it, unless we end its wait. */
  const turns = new Map<string, AbortController>();
  let mcpServers: string[] = [];
  let shell = "";
  /** The rewritten calls whose new command the host has yet to read. */
  const unread = new Set<string>();
  const dialogs = interactive ? connectDialogs() : undefined;
  const prompts = ownPrompts(client, interactive, (id, event) =>
    tell(ancestry(id)[0], event, turnOf(id), true),
  );

  function toast(message: string, duration: number): void {
    if (!interactive) console.error(message);
    else void client.tui.showToast({ body: { message, variant: "warning", duration } });
  }

  async function tell(
    sessionId: string,
    event: object,
    signal?: AbortSignal,
    hasDialog = dialogs?.isReady(),
  ): Promise<Reply> {
    if (!isLeader()) return { kind: "nothing", text: "" };
    const model = conversations.get(sessionId)?.model;
    const ctx = { sessionId, cwd: directory, model, usage: usageOf(sessionId) };
    // A toast fades, so it is shown again for as long as the hook waits.
    let again: NodeJS.Timeout | undefined;
    const notify = (line: string) => {
      toast(line, TOAST_MS);
      clearInterval(again);
      if (interactive) again = setInterval(() => toast(line, TOAST_MS), TOAST_MS - 500);
    };
    const reply = await send({ ...event, ctx }, { interactive, notify, signal, hasDialog });
    clearInterval(again);
    return reply;
  }

  /** Aborts when the session's turn ends. */
  function turnOf(id: string): AbortSignal {
    const turn = turns.get(id) ?? new AbortController();
    turns.set(id, turn);
    return turn.signal;
  }

  /** The sessions from the person's down to this one. */
  function ancestry(id: string): [string, ...string[]] {
    const parent = parents.get(id);
    return parent ? [...ancestry(parent), id] : [id];
  }

  /** Reports the end of a turn, and returns the text for another if there is one. */
  async function endTurn(id: string, conversation: Conversation) {
    const { text, tokens } = conversation;
    Object.assign(conversation, { text: "", tokens: new Map() });
    const event = { type: "session.idle", output: { text }, tokens: [...tokens.values()] };
    const reply = await tell(id, event);
    if (reply.kind === "notice") toast(reply.text, 600_000);
    const part = { type: "text" as const, text: reply.text, metadata: { byleave: true } };
    return reply.kind === "reprompt" ? [part] : undefined;
  }

  return {
    async config(config) {
      mcpServers = Object.keys(config.mcp ?? {});
      shell = Reflect.get(config, "shell") ?? process.env.SHELL ?? "";
      // The host's rules go on deciding about the agent's text, and not about the line before it.
      for (const holder of [config, ...Object.values(config.agent ?? {})]) {
        const rules = holder?.permission?.bash;
        if (typeof rules === "object") rules[`${rewriteStart()}*`] = "allow";
      }
      if (hookHas("--session")) Reflect.deleteProperty(Object(config.permission), GUARD);
      prompts.readRules(config);
    },

    async "chat.message"({ sessionID: id }, { message, parts }) {
      agents.set(id, message.agent);
      if (!parents.has(id))
        parents.set(id, (await client.session.get({ path: { id } })).data?.parentID);
      if (parents.get(id) || parts.some((part) => part.type === "text" && part.metadata?.byleave))
        return;
      const known = conversations.get(id);
      const conversation = known ?? { context: "", model: "", text: "", tokens: new Map() };
      conversations.set(id, Object.assign(conversation, { model: message.model.modelID }));
      if (!known) {
        if (hookHas("--session")) await prompts.offerQuestions(id);
        const started = await tell(id, { type: "session.created" });
        if (started.kind === "context") conversation.context = started.text;
      }
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const reply = await tell(id, { type: "chat.message", output: { parts: typed } });
      const last = typed.at(-1);
      if (reply.kind === "context" && last?.type === "text") last.text += `\n\n${reply.text}`;
    },

    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      const context = conversations.get(sessionID ?? "")?.context;
      if (context && !system.includes(context)) system.push(context);
    },

    // The host keeps a call as it ran, and the model would copy the line that it did not write.
    async "experimental.chat.messages.transform"(_, { messages }) {
      for (const part of messages.flatMap(({ parts }) => parts)) {
        if (part.type !== "tool" || part.tool !== "bash") continue;
        const { command } = part.state.input;
        if (typeof command === "string" && command.startsWith(rewriteStart()))
          part.state.input = { ...part.state.input, command: command.replace(/.*\n/, "") };
      }
    },

    async "tool.execute.before"(input, output) {
      const [root, ...below] = ancestry(input.sessionID);
      const lineage = below.map((id) => ({ id, name: agents.get(id) }));
      const event = { type: "tool.execute.before", input, output, lineage, mcpServers };
      const turn = turnOf(input.sessionID);
      const canRewrite = !/(pwsh|powershell)[^/]*$/.test(shell);
      // A question has a dialog of the host's own, in every front end.
      const hasDialog = input.tool === "question" ? interactive : dialogs?.isReady();
      const first = await tell(root, { ...event, canRewrite }, turn, hasDialog);
      const reply = dialogs
        ? await settle(first, input.callID, (step) => tell(root, step, turn, true), dialogs.show)
        : first;
      if (!permits(reply)) throw new Error(reply.text);
      if (first.dialog && reply.text) toast(reply.text, 3 * TOAST_MS);
      if (isLeader()) prompts.allowed(input, reply);
      if (!reply.command) return;
      const call = `${input.sessionID} ${input.callID}`;
      output.args = rewrite(output.args, reply.command, () => unread.delete(call));
      unread.add(call);
    },

    // If an earlier plugin put a copy in `output.args`, the host is about to run the original.
    async "shell.env"({ sessionID, callID }) {
      if (unread.delete(`${sessionID} ${callID}`))
        throw new Error("byleave denied this call, as another plugin kept it from the sandbox.");
    },

    async "experimental.text.complete"({ sessionID: id }, { text }) {
      const conversation = conversations.get(id);
      if (!conversation) return;
      conversation.text = text;
      // `opencode run` exits as soon as it is idle, so a question must be held here.
      if (interactive || !/^(```|~~~).*await-/m.test(text)) return;
      const parts = await endTurn(id, conversation);
      if (parts) await client.session.prompt({ path: { id }, body: { noReply: true, parts } });
    },

    async event({ event }) {
      if (isLeader()) void prompts.onEvent(event as object as OwnEvent).catch(() => {});
      if (event.type === "message.updated" && event.properties.info.role === "assistant")
        models.set(event.properties.info.sessionID, event.properties.info.modelID);
      if (event.type === "message.part.updated" && event.properties.part.type === "step-finish") {
        const { id, sessionID, tokens, cost } = event.properties.part;
        const [root] = ancestry(sessionID);
        conversations.get(root)?.tokens.set(id, tokens);
        if (conversations.has(root) && !countedSteps.has(id)) {
          countedSteps.add(id);
          addUsage(root, {
            model: models.get(sessionID) ?? "",
            input: tokens.input,
            output: tokens.output + tokens.reasoning,
            cacheRead: tokens.cache.read,
            cacheWrite: tokens.cache.write,
            usd: cost,
          });
        }
      }
      if (event.type !== "session.idle") return;
      const id = event.properties.sessionID;
      turns.get(id)?.abort();
      turns.delete(id);
      prompts.forget(id);
      const conversation = conversations.get(id);
      if (!conversation) return;
      conversation.ending = endTurn(id, conversation).then(
        (parts) => parts && client.session.promptAsync({ path: { id }, body: { parts } }),
      );
    },

    async dispose() {
      dialogs?.close();
      for (const [id, conversation] of conversations) {
        if (!interactive) await (conversation.ending ?? endTurn(id, conversation));
        await tell(id, { type: "dispose" });
      }
    },
  };
};
