// The inbox: keeps its cards in step with the server. Cards are only ever added at the end.
import {
  all,
  answer,
  answerPicked,
  cardOf,
  clearAnswered,
  enableTools,
  fail,
  list,
  openCards,
  settle,
  steady,
} from "./cards.js";
import { showLocalTimes, showOffline, showWaiting } from "./console.js";
import { listenToKeys } from "./keys.js";
import { get, parse } from "./requests.js";

const MOST_CARDS = 100;
const RETRY_MS = 1000;

const grows = list.hasAttribute("data-grows");
/** @type {Set<string>} The open gates, as the server last told. */
const waiting = new Set();
/** Whether `waiting` is whole, which it is not while a stream sends its snapshot. */
let isWhole = false;
let isSyncing = false;
let isStale = false;
/** @type {EventSource | undefined} */
let stream;

/**
 * @param {string} id
 * @param {string} page
 */
async function fetchCard(id, page = "1") {
  const fetched = await get(`/console/gates/${encodeURIComponent(id)}/card?page=${page}`);
  showLocalTimes(fetched);
  return /** @type {HTMLElement} */ (fetched.body.firstElementChild);
}

function count() {
  if (!grows || !isWhole) return;
  document.getElementById("waiting")?.replaceChildren(String(waiting.size));
  document.getElementById("none")?.toggleAttribute("hidden", waiting.size > 0);
  showWaiting(String(waiting.size));
}

/** @param {string} id */
async function add(id) {
  if (document.getElementById(id) || openCards().length >= MOST_CARDS) return;
  const card = await fetchCard(id);
  if (!waiting.has(id)) return;
  steady(card);
  list.append(card);
}

/**
 * Finds out what became of a card that was settled while no stream was open.
 * @param {HTMLElement} card
 */
async function catchUp(card) {
  const outcome = (await fetchCard(card.id)).querySelector(".outcome");
  if (outcome) settle(card, outcome);
}

/** Fetches the cards that are missing or out of date. One that fails holds up no other. */
async function sync() {
  isStale = true;
  if (isSyncing) return;
  isSyncing = true;
  while (isStale) {
    isStale = false;
    let hasFailed = false;
    const failed = () => {
      hasFailed = true;
    };
    if (grows) for (const id of waiting) await add(id).catch(failed);
    for (const card of openCards())
      if (isWhole && !waiting.has(card.id)) await catchUp(card).catch(failed);
    document.getElementById("unloaded")?.toggleAttribute("hidden", !hasFailed);
    if (!hasFailed) continue;
    isStale = true;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
  isSyncing = false;
}

/** A browser has six plain connections to a server, so a tab that nobody sees keeps none. */
function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource(list.dataset.stream ?? "");
  stream.onopen = () => {
    waiting.clear();
    isWhole = false;
    showOffline(false);
  };
  stream.onmessage = ({ data }) => {
    /** @type {{gates: {id: string, outcome: string | null, heldBy: string}[], endsSnapshot: boolean}} */
    const { gates, endsSnapshot } = JSON.parse(data);
    for (const { id, outcome, heldBy } of gates) {
      const card = document.getElementById(id);
      if (outcome === null) waiting.add(id);
      else waiting.delete(id);
      if (card && outcome !== null) settle(card, parse(outcome).body.firstElementChild);
      else if (card && heldBy) hold(card, heldBy);
    }
    isWhole ||= endsSnapshot;
    count();
    void sync();
  };
  stream.onerror = () => {
    stream?.close();
    // A stream also ends in the ordinary way, so only a request that fails means trouble.
    const probe = () => get("/console/inbox/count").catch(() => showOffline(true));
    setTimeout(() => probe().then(listen), 500);
  };
}

/**
 * @param {HTMLElement} card
 * @param {string} by
 */
function hold(card, by) {
  for (const countdown of all(".countdown", card)) {
    countdown.removeAttribute("data-seconds");
    countdown.querySelector("button")?.classList.add("spent");
    countdown.firstElementChild?.replaceChildren(`Autopilot is held by ${by}`);
  }
}

function countDown() {
  for (const countdown of all(".card:not(.settled) [data-seconds]")) {
    countdown.dataset.ends ??= String(Date.now() + Number(countdown.dataset.seconds) * 1000);
    const left = Math.max(0, Math.round((Number(countdown.dataset.ends) - Date.now()) / 1000));
    countdown.firstElementChild?.replaceChildren(`Autopilot answers in ${left} s`);
  }
}

list.addEventListener("submit", (event) => {
  const card = cardOf(event.target);
  if (!card || event.target !== card.querySelector(".answers")) return;
  event.preventDefault();
  void answer(card, event.submitter);
});

list.addEventListener("click", async ({ target }) => {
  const card = cardOf(target);
  if (!card || !(target instanceof HTMLElement) || !target.dataset.page) return;
  card.focus({ preventScroll: true });
  try {
    const turned = (await fetchCard(card.id, target.dataset.page)).querySelector(".evidence");
    if (turned) card.querySelector(".evidence")?.replaceWith(turned);
  } catch (error) {
    fail(card, error);
  }
});

list.addEventListener("change", enableTools);
document.addEventListener("visibilitychange", listen);
document.getElementById("allow-picked")?.addEventListener("click", () => answerPicked("allow"));
document.getElementById("deny-picked")?.addEventListener("click", () => answerPicked("deny"));
document.getElementById("clear")?.addEventListener("click", clearAnswered);

openCards()[0]?.focus({ preventScroll: true });
listenToKeys();
listen();
countDown();
setInterval(countDown, 250);
