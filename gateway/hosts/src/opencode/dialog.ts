// Shows byleave's asks in OpenCode's terminal. The host's own permission prompt will not do: it opens
// only where the host's rules ask, cannot say why, and is answered by `--auto`.
import type { TuiPluginApi, TuiPluginModule } from "@opencode-ai/plugin/tui";
import { type Dialog, layOut, type Picked, REASON_TITLE } from "../shared/dialog.ts";
import { type Message, openChannel } from "./channel.ts";

/** The columns of the host's widest dialog, and what its frame and search field take. */
const WIDTH = 116;
const FRAME = { columns: 16, rows: 7 };
const RETRY_MS = 200;

/** Shows one ask, and returns the function that closes it unanswered. */
function show({ ui, renderer }: TuiPluginApi, dialog: Dialog, done: (picked?: Picked) => void) {
  // The host calls a dialog's `onClose` however it goes away, also when we replace it.
  let step: "options" | "reason" | "closed" = "options";
  const dismissed = (from: typeof step) => () => {
    if (step !== from) return;
    step = "closed";
    done({ pick: "deny" });
  };
  const close = (picked?: Picked) => {
    if (step === "closed") return;
    step = "closed";
    ui.dialog.clear();
    done(picked);
  };
  const onSelect = ({ value: pick }: { value: Picked["pick"] }) => {
    if (pick !== "explain") return close({ pick });
    step = "reason";
    const onConfirm = (reason: string) => close({ pick: "deny", reason });
    const prompt = { title: REASON_TITLE, placeholder: "", onConfirm };
    ui.dialog.replace(() => ui.DialogPrompt(prompt), dismissed("reason"));
  };
  const options = dialog.options.map(({ label, pick }) => ({ title: label, value: pick }));
  const columns = Math.min(renderer.width - 2, WIDTH) - FRAME.columns;
  const rows = Math.floor(renderer.height * 0.75) - FRAME.rows - options.length;
  const title = layOut(dialog, columns, rows);
  const select = { title, options, onSelect, placeholder: "Or answer in `byleave inbox`" };
  ui.dialog.replace(() => ui.DialogSelect(select), dismissed("options"));
  ui.dialog.setSize("xlarge");
  return close;
}

async function tui(api: TuiPluginApi): Promise<void> {
  const waiting = new Map<string, Dialog>();
  let shown: { id: string; close: () => void } | undefined;
  let retry: NodeJS.Timeout | undefined;

  function showNext(): void {
    clearTimeout(retry);
    const [next] = waiting;
    if (!next || shown) return;
    // A key that is meant for another dialog must not land in ours.
    if (api.ui.dialog.open) {
      retry = setTimeout(showNext, RETRY_MS);
      return;
    }
    const [id, dialog] = next;
    const close = show(api, dialog, (picked) => {
      waiting.delete(id);
      shown = undefined;
      if (picked) channel.post({ type: "picked", id, picked });
      retry = setTimeout(showNext, RETRY_MS);
    });
    shown = { id, close };
  }

  const channel = openChannel((message: Message) => {
    if (message.type === "hello") channel.post({ type: "ready" });
    if (message.type === "open") waiting.set(message.id, message.dialog);
    if (message.type === "close") waiting.delete(message.id);
    if (message.type === "close" && shown?.id === message.id) shown.close();
    if (message.type === "open") showNext();
  });
  channel.post({ type: "ready" });
  api.lifecycle.onDispose(() => {
    clearTimeout(retry);
    channel.post({ type: "gone" });
    channel.close();
  });
}

export default { id: "byleave", tui } satisfies TuiPluginModule;
