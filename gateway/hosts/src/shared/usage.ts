// Running totals of each conversation's tokens by model, which go with every event.

export interface ModelTotal {
  model: string;
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  /** What the host says that they cost. Zero if it does not know. */
  usd: number;
}

interface Totals {
  /** New for each process, whose totals start at zero also in a conversation that is resumed. */
  counter: string;
  models: ModelTotal[];
}

const usageTotals = new Map<string, Totals>();

export function usageOf(conversation: string): Totals | undefined {
  return usageTotals.get(conversation);
}

export function addUsage(conversation: string, reply: ModelTotal): void {
  const totals = usageTotals.get(conversation) ?? { counter: crypto.randomUUID(), models: [] };
  usageTotals.set(conversation, totals);
  const total = totals.models.find(({ model }) => model === reply.model);
  if (!total) totals.models.push(reply);
  else
    for (const key of ["input", "output", "cacheRead", "cacheWrite", "usd"] as const)
      total[key] += reply[key];
}
