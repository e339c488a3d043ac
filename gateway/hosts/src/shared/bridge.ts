// Calls `byleave hook` from inside a host. Whatever goes wrong, the reply is a deny.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

interface Hook {
  words: [string, ...string[]];
  hungSeconds: number;
  execLine: string;
}

declare const HOOK: Hook;

/** The environment as of now, before a project's own modules can change it. */
const START_ENV = { ...process.env };

export interface Reply {
  kind: "nothing" | "context" | "allow" | "deny" | "reprompt" | "notice";
  text: string;
  /** What the shell must run in place of the command, which starts it in the sandbox. */
  command?: string | undefined;
}

export interface Surroundings {
  interactive: boolean;
  /** Shows the person a line of the hook's, such as where to answer an ask. */
  notify: (line: string) => void;
  signal?: AbortSignal | undefined;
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
        const { kind, text, command }: Reply = JSON.parse(Buffer.concat(output).toString());
        resolve({ kind, text, command });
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
