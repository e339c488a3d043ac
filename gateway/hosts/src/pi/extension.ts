// Puts pi's events to byleave.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { permits, type Reply, rewrite, send, settle } from "../shared/bridge.ts";
import { type Dialog, layOut, type Picked, REASON_TITLE } from "../shared/dialog.ts";
import { addUsage, usageOf } from "../shared/usage.ts";

const PURPOSE = "_permissionPurpose";
const PURPOSE_SCHEMA = {
  type: "string",
  description: "One short sentence on why you make this call, for a person who may be asked.",
};
/** Comes first for a person who is writing a prompt, whose Enter would otherwise allow the call. */
const WAS_TYPING = "(You were typing, so Enter here does nothing)";
/** What pi's dialog and footer take of the terminal, besides the options. */
const FRAME = { columns: 4, rows: 12 };

function tell(event: object, pi: ExtensionContext): Promise<Reply> {
  const ctx = {
    sessionId: pi.sessionManager.getSessionId(),
    sessionFile: pi.sessionManager.getSessionFile(),
    cwd: pi.cwd,
    model: pi.model?.id,
    usage: usageOf(pi.sessionManager.getSessionId()),
  };
  const notify = (line: string) => (pi.hasUI ? pi.ui.notify(line, "warning") : console.error(line));
  // Over RPC, a program may answer a dialog by itself.
  const hasDialog = pi.mode === "tui";
  return send({ ...event, ctx }, { interactive: pi.hasUI, notify, signal: pi.signal, hasDialog });
}

async function showDialog({ ui }: ExtensionContext, dialog: Dialog, signal: AbortSignal) {
  const { columns = 80, rows = 24 } = process.stdout;
  const labels = dialog.options.map(({ label }) => label);
  const title = layOut(dialog, columns - FRAME.columns, rows - FRAME.rows - labels.length);
  if (ui.getEditorText()) labels.unshift(WAS_TYPING);
  let label: string | undefined = WAS_TYPING;
  while (label === WAS_TYPING && !signal.aborted)
    label = await ui.select(title, labels, { signal });
  if (signal.aborted) return undefined;
  const pick = dialog.options.find((option) => option.label === label)?.pick ?? "deny";
  if (pick !== "explain") return { pick } satisfies Picked;
  return { pick: "deny", reason: await ui.input(REASON_TITLE, "", { signal }) } satisfies Picked;
}

export default function byleave(pi: ExtensionAPI): void {
  let context = "";
  let replies: object[] = [];
  /** Each shell call's command as the model wrote it, until the call has ended. */
  const commands = new Map<string, unknown>();
  /** The host has room for one dialog, and a script's calls can ask at the same time. */
  let lastDialog: Promise<unknown> = Promise.resolve();

  function showInTurn(ctx: ExtensionContext, dialog: Dialog, signal: AbortSignal) {
    const picked = lastDialog.then(() => showDialog(ctx, dialog, signal));
    lastDialog = picked.catch(() => {});
    return picked;
  }

  pi.on("session_start", async (event, ctx) => {
    const reply = await tell(event, ctx);
    context = reply.kind === "context" ? reply.text : "";
  });

  pi.on("before_agent_start", async (event, ctx) => {
    for (const { parameters } of pi.getAllTools()) {
      const { properties } = parameters as { properties?: Record<string, object> };
      if (properties) properties[PURPOSE] = PURPOSE_SCHEMA;
    }
    const news: string[] = [];
    if (context && event.systemPromptOptions.customPrompt) {
      // A system prompt of the person's own stays as it is, so this comes once, as a message.
      news.push(context);
      context = "";
    } else if (context) {
      event.systemPromptOptions.sections.byleave = context;
    }
    if (event.messageType === "user") {
      const reply = await tell({ type: event.type, prompt: event.prompt }, ctx);
      if (reply.kind === "context") news.push(reply.text);
    }
    const message = { customType: "byleave", content: news.join("\n\n"), display: false };
    return news.length > 0 ? { message } : undefined;
  });

  pi.on("tool_execution_start", ({ toolCallId, toolName, args }) => {
    if (toolName === "bash") commands.set(toolCallId, args?.command);
  });

  pi.on("tool_execution_end", ({ toolCallId }) => void commands.delete(toolCallId));

  pi.on("tool_call", async (event, ctx) => {
    // After an earlier extension's change, `input` may be a copy that the tool never reads. And
    // another extension's `bash` may run on another machine, or in a sandbox of its own.
    const canRewrite =
      event.toolName === "bash" &&
      event.input.command === commands.get(event.toolCallId) &&
      pi.getAllTools().some((tool) => tool.name === "bash" && tool.sourceInfo.source === "builtin");
    const first = await tell({ ...event, canRewrite }, ctx);
    const reply = await settle(
      first,
      event.toolCallId,
      (step) => tell(step, ctx),
      (dialog, signal) => showInTurn(ctx, dialog, signal),
    );
    if (first.dialog && permits(reply) && reply.text) ctx.ui.notify(reply.text, "warning");
    Reflect.deleteProperty(event.input, PURPOSE);
    if (reply.command) event.input = rewrite(event.input, reply.command);
    return permits(reply) ? undefined : { block: true, reason: reply.text };
  });

  pi.on("message_end", ({ message }, ctx) => {
    if (message.role !== "assistant") return;
    const content = message.content.filter((block) => block.type === "text");
    replies.push({ content, usage: message.usage });
    const { input, output, cacheRead, cacheWrite, cost } = message.usage;
    const used = { model: message.model, input, output, cacheRead, cacheWrite, usd: cost.total };
    addUsage(ctx.sessionManager.getSessionId(), used);
  });

  pi.on("agent_before_settle", async (event, ctx) => {
    if (event.outcome !== "completed") return undefined;
    const messages = replies;
    replies = [];
    const reply = await tell({ type: event.type, messages }, ctx);
    if (reply.kind === "notice" && ctx.hasUI) ctx.ui.notify(reply.text, "info");
    if (reply.kind !== "reprompt") return undefined;
    const answer = { customType: "byleave", content: reply.text, display: true };
    return { entries: [...event.entries, { type: "custom_message", ...answer }], continue: true };
  });

  pi.on("session_shutdown", async (event, ctx) => {
    if (event.reason !== "reload") await tell({ ...event, messages: replies }, ctx);
  });
}
