// An ask as a host's dialog shows it.

/** Its text has no control characters. */
export interface Dialog {
  /** The lines of the call. */
  call: string[];
  /** Why it asks, where it would run, and what remembering covers. */
  notes: string[];
  /** Where to see the whole call. */
  show: string;
  options: { label: string; pick: Picked["pick"] }[];
}

export interface Picked {
  pick: "allow" | "run" | "project" | "deny" | "explain";
  reason?: string | undefined;
}

export const REASON_TITLE = "Tell the agent why, or what to do instead";

/** Breaks a line into rows. Any character outside Latin scripts may be two columns wide. */
function wrap(line: string, columns: number, margin: string): string[] {
  const rows: string[] = [];
  let [row, width] = ["", 0];
  for (const word of line.split(/(?<= )/)) {
    const sizes = [...word].map((letter) => [letter, letter > "\u052f" ? 2 : 1] as const);
    let needed = sizes.reduce((sum, [, size]) => sum + size, 0);
    for (const [letter, size] of sizes) {
      if (width > 0 && width + Math.max(needed, size) > columns) {
        rows.push(row);
        [row, width] = ["", 0];
      }
      [row, width, needed] = [row + letter, width + size, 0];
    }
  }
  return [...rows, row].map((text) => margin + text);
}

/** The dialog's text in about this many rows. It says what it leaves out, and where that is. */
export function layOut({ call, notes, show }: Dialog, columns: number, rows: number): string {
  const width = Math.max(columns, 20);
  const above = call.flatMap((line) => wrap(line, width - 2, "│ "));
  const below = notes.flatMap((line) => wrap(line, width, ""));
  let body = [...above, ...below];
  if (body.length >= rows) {
    const room = Math.max(rows - 3, 2);
    const tail = Math.min(below.length, Math.ceil(room / 2));
    const cut = `… ${body.length - room} more rows are NOT SHOWN. ${show}`;
    body = [...body.slice(0, room - tail), ...wrap(cut, width, ""), ...body.slice(-tail)];
  }
  return ["byleave: allow this call?", ...body].join("\n");
}
