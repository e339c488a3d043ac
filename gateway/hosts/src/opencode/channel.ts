// Joins `plugin.ts` and `dialog.ts`, which OpenCode runs in two threads of one process.
import type { Dialog, Picked } from "../shared/dialog.ts";

export type Message =
  | { type: "hello" | "ready" | "gone" }
  | { type: "open"; id: string; dialog: Dialog }
  | { type: "close"; id: string }
  | { type: "picked"; id: string; picked: Picked };

export function openChannel(onMessage: (message: Message) => void) {
  const channel = new BroadcastChannel("byleave");
  channel.onmessage = ({ data }) => onMessage(data);
  return { post: (message: Message) => channel.postMessage(message), close: () => channel.close() };
}
