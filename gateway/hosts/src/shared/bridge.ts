// Calls `byleave hook` from inside a host. Whatever goes wrong, the reply is a deny.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { Dialog, Picked } from "./dialog.ts";

interface Hook {
  words: [string, ...string[]];
  hungSeconds: number;
  execLine: string;
}

declare const HOOK: Hook;

/** The environment as of now, before a project's own modules can change it. */
const START_ENV = { ...process.env };

export interface Reply {
  kind: "nothing" | "context" | "allow" | "ask" | "deny" | "reprompt" | "notice";
  text: string;
  /** What the shell must run in place of the command, which starts it in the sandbox. */
  command?: string | undefined;
  /** For an ask, what to show. */
  dialog?: Dialog | undefined;
  /** Whether a person allowed the call, now or by a grant. */
  approved?: boolean | undefined;
  /** For a call that asks questions, the labels picked for each. */
  answers?: string[][] | undefined;
}

export interface Surroundings {
  interactive: boolean;
  /** Shows the person a line of the hook's, such as where to answer an ask. */
  notify: (line: string) => void;
  signal?: AbortSignal | undefined;
  /** Whether the event's gates can show in a dialog. */
  hasDialog?: boolean | undefined;
}

/** Whether the hook's command has this flag. */
export function hookHas(flag: string): boolean {
  return HOOK.words.includes(flag);
}

/** How each command starts that the hook rewrites. The agent's own text is on the lines after. */
export function rewriteStart(): string {
  return `${HOOK.execLine} `;
}

/** Whether a tool may run after this reply. */
export function permits(reply: Reply): boolean {
  return reply.kind === "allow" || reply.kind === "nothing";
}

/**
 * Makes a tool's `input` give `command` from now on, and returns a copy of it as it was. Other
 * modules get that copy, so their rules see the agent's own text and their changes have no effect.
 */
export function rewrite<T extends object>(input: T, command: string, onRead?: () => void): T {
  const copy = { ...input };
  const get = () => {
    onRead?.();
    return command;
  };
  Object.defineProperty(input, "command", { get, set() {}, enumerable: true, configurable: false });
  return copy;
}

export function send(event: object, around: Surroundings): Promise<Reply> {
  const [program, ...args] = HOOK.words;
  if (around.hasDialog) args.push("--dialog");
  const reply = new Promise<Reply>((resolve, reject) => {
    const env = {
      ...START_ENV,
      BYLEAVE_HOST_PID: String(process.pid),
      BYLEAVE_HOST_SCRIPT: process.argv[1],
      BYLEAVE_HOST_INTERACTIVE: String(around.interactive),
    };
    const input = JSON.stringify(event);
    const hook = spawn(program, args, { env, signal: around.signal });
    const hung = setTimeout(() => hook.kill("SIGKILL"), HOOK.hungSeconds * 1000);
    const output: Buffer[] = [];
    hook.stdout.on("data", (chunk: Buffer) => output.push(chunk));
    createInterface(hook.stderr).on("line", around.notify);
    hook.on("error", reject).on("close", (code, signal) => {
      clearTimeout(hung);
      try {
        resolve({ ...JSON.parse(Buffer.concat(output).toString()) });
      } catch {
        reject(`it ended with ${signal ?? code} and no reply`);
      }
    });
    hook.stdin.on("error", reject).end(input);
  });
  return reply.catch((cause) => ({
    kind: "deny",
    text: `byleave denied this call, as its hook failed: ${cause}`,
  }));
}

/**
 * Turns an ask into an allow or a deny, by the first answer from the dialog or the inbox. `show`
 * closes its dialog when `signal` aborts.
 */
export async function settle(
  ask: Reply,
  callId: string,
  tell: (event: object) => Promise<Reply>,
  show: (dialog: Dialog, signal: AbortSignal) => Promise<Picked | undefined>,
): Promise<Reply> {
  if (ask.kind !== "ask" || !ask.dialog) return ask;
  const { promise: first, resolve } = Promise.withResolvers<Reply | Picked>();
  const closing = new AbortController();
  void tell({ type: "dialog_open", callId }).then((reply) => {
    if (reply.kind !== "nothing") resolve(reply);
  });
  // A dialog that fails to open leaves the ask to the inbox.
  show(ask.dialog, closing.signal).then(
    (picked) => picked && resolve(picked),
    () => {},
  );
  const answer = await first;
  closing.abort();
  const reply =
    "pick" in answer ? await tell({ type: "dialog_answer", callId, ...answer }) : answer;
  if (reply.kind === "deny") return reply;
  if (reply.kind !== "allow") {
    return { kind: "deny", text: "byleave denied this call, as it could not record the answer." };
  }
  const text = "pick" in answer ? reply.text : "";
  return { kind: "allow", text, command: ask.command, approved: true };
}
