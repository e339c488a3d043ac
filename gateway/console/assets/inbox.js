// The inbox. Cards are only ever added at the end and never change their size by themselves, and
// only a person's own key or click moves the focus. So nothing moves under a click or takes a key.
import { get, post, showLocalTimes, showOffline } from "./console.js";

const MOST_CARDS = 100;
/** A card that has just come or moved takes no click or key for this long. */
const STEADY_MS = 400;

const list = /** @type {HTMLElement} */ (document.getElementById("cards"));
/** @type {Set<string>} The open gates, as the server last told. */
const waiting = new Set();
let filling = false;
/** @type {EventSource | undefined} */
let stream;

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
const all = (selector, within = list) =>
  /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
const openCards = () => all(".card:not(.settled)");
const picked = () => all(".card:not(.settled):has(.pick:checked)");
/** @param {EventTarget | null} target */
const cardOf = (target) =>
  target instanceof Element ? all(".card").find((card) => card.contains(target)) : undefined;

/** @param {HTMLElement} card */
function steady(card) {
  card.classList.add("arriving");
  setTimeout(() => card.classList.remove("arriving"), STEADY_MS);
}

/**
 * @param {string} id
 * @param {string} page
 */
async function fetchCard(id, page = "1") {
  const fetched = await get(`/console/gates/${encodeURIComponent(id)}/card?page=${page}`);
  showLocalTimes(fetched);
  return /** @type {HTMLElement} */ (fetched.body.firstElementChild);
}

/**
 * @param {HTMLElement} card
 * @param {string} text
 */
function say(card, text) {
  for (const state of all(".state", card)) state.textContent = text;
}

/**
 * @param {HTMLElement} card
 * @param {string} how
 */
function settle(card, how) {
  // Someone who is typing stays in their field, where the next letters are no shortcuts.
  const [typing] = all("input:focus:not([type=checkbox])", card);
  if (!typing && card.contains(document.activeElement)) card.focus({ preventScroll: true });
  card.classList.add("settled");
  for (const control of all("form :is(button, input), .pick", card))
    control.setAttribute(control === typing ? "readonly" : "disabled", "");
  say(card, how);
  count();
}

function count() {
  const counter = document.getElementById("waiting");
  if (!counter) return;
  counter.textContent = String(waiting.size);
  document.title = `${waiting.size > 0 ? `(${waiting.size}) ` : ""}Inbox · byleave`;
  for (const button of all("#allow-picked, #deny-picked", document)) {
    button.toggleAttribute("disabled", picked().length === 0);
  }
  document.getElementById("clear")?.toggleAttribute("disabled", all(".settled").length === 0);
}

async function fill() {
  if (filling || !list.hasAttribute("data-grows")) return;
  filling = true;
  try {
    for (const id of waiting) {
      if (document.getElementById(id) || openCards().length >= MOST_CARDS) continue;
      const card = await fetchCard(id);
      if (!waiting.has(id)) continue;
      steady(card);
      list.append(card);
    }
  } finally {
    filling = false;
  }
}

/** Finds out what became of the cards that were settled while no stream was open. */
async function catchUp() {
  for (const card of openCards().filter((card) => !waiting.has(card.id))) {
    const now = await fetchCard(card.id);
    if (now.classList.contains("settled"))
      settle(card, now.querySelector(".state")?.textContent ?? "");
  }
}

/** A browser has six plain connections to a server, so a tab that nobody sees keeps none. */
function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource(list.dataset.stream ?? "");
  stream.onopen = () => {
    waiting.clear();
    showOffline(false);
  };
  stream.onmessage = ({ data }) => {
    /** @type {{gates: {id: string, settled: string | null, heldBy: string}[], endsSnapshot: boolean}} */
    const { gates, endsSnapshot } = JSON.parse(data);
    for (const { id, settled, heldBy } of gates) {
      const card = document.getElementById(id);
      if (settled === null) waiting.add(id);
      else waiting.delete(id);
      if (card && settled !== null) settle(card, settled);
      else if (card && heldBy) hold(card, heldBy);
    }
    count();
    void fill();
    if (endsSnapshot) void catchUp();
  };
  stream.onerror = () => {
    stream?.close();
    // A stream also ends in the ordinary way, so only a page that fails to load means trouble.
    setTimeout(
      () =>
        get("/console/projects")
          .catch(() => showOffline(true))
          .then(listen),
      500,
    );
  };
}

/**
 * @param {HTMLElement} card
 * @param {string} by
 */
function hold(card, by) {
  for (const countdown of all(".countdown", card)) {
    countdown.removeAttribute("data-seconds");
    countdown.querySelector("button")?.setAttribute("disabled", "");
    countdown.firstElementChild?.replaceChildren(`Autopilot is held by ${by}`);
  }
}

function countDown() {
  for (const countdown of all(":not(.settled) > form > [data-seconds]")) {
    countdown.dataset.ends ??= String(Date.now() + Number(countdown.dataset.seconds) * 1000);
    const left = Math.max(0, Math.round((Number(countdown.dataset.ends) - Date.now()) / 1000));
    countdown.firstElementChild?.replaceChildren(`Autopilot answers in ${left} s`);
  }
}

/**
 * @param {HTMLElement} card
 * @param {HTMLElement | null} button
 */
async function answer(card, button) {
  const form = card.querySelector("form");
  if (!form || card.matches(".arriving, .settled")) return;
  // Only a card that was there when the key was pressed can be next.
  const open = openCards();
  const next = open[open.indexOf(card) + 1];
  try {
    const how = await post(form, button);
    if (!how) return;
    settle(card, how);
    showWhole(card);
    if (next && card.matches(":focus-visible")) {
      steady(next);
      focus(next);
    }
  } catch (error) {
    say(card, error instanceof Error ? error.message : String(error));
    showWhole(card);
  }
}

/**
 * Makes room for a long reply to the person's own answer, such as a refusal or a warning.
 * @param {HTMLElement} card
 */
function showWhole(card) {
  for (const state of all(".state", card)) {
    if (state.scrollWidth <= state.clientWidth) continue;
    state.classList.add("whole");
    for (const other of openCards()) if (other !== card) steady(other);
  }
}

/** @param {HTMLElement | undefined} card */
function focus(card) {
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
}

/** @param {string} option */
function answerPicked(option) {
  for (const card of picked()) void answer(card, card.querySelector(`button[value=${option}]`));
}

function clear() {
  for (const card of all(".settled")) card.remove();
  openCards().forEach(steady);
  count();
}

list.addEventListener("submit", (event) => {
  event.preventDefault();
  const card = cardOf(event.target);
  if (card) void answer(card, event.submitter);
});

list.addEventListener("change", count);
document.addEventListener("visibilitychange", listen);

list.addEventListener("click", async ({ target }) => {
  const card = cardOf(target);
  if (!card || !(target instanceof HTMLElement) || !target.dataset.page) return;
  const turned = (await fetchCard(card.id, target.dataset.page)).querySelector(".evidence");
  if (turned) card.querySelector(".evidence")?.replaceWith(turned);
  card.focus({ preventScroll: true });
});

document.getElementById("allow-picked")?.addEventListener("click", () => answerPicked("allow"));
document.getElementById("deny-picked")?.addEventListener("click", () => answerPicked("deny"));
document.getElementById("clear")?.addEventListener("click", clear);

/** @type {Record<string, string>} The controls that keys press, besides those that name their key. */
const CONTROLS = { x: ".pick", "[": "[name=Previous]", "]": "[name=Next]" };
/** @type {Record<string, string>} */
const TOOLS = { A: "allow-picked", D: "deny-picked", c: "clear" };

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const card = cardOf(target);
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target instanceof HTMLInputElement && target.type === "text") {
    if (key === "Escape" || key === "Enter") card?.focus();
    return;
  }
  if (key === "j" || key === "k") {
    const cards = all(".card");
    focus(card ? cards[cards.indexOf(card) + (key === "j" ? 1 : -1)] : openCards()[0]);
  } else if (key.length === 1 && !event.repeat) {
    const selector = CONTROLS[key] ?? `[data-key="${CSS.escape(key)}"]`;
    const control = TOOLS[key]
      ? document.getElementById(TOOLS[key])
      : card?.querySelector(selector);
    if (!(control instanceof HTMLElement)) return;
    event.preventDefault();
    if (control instanceof HTMLInputElement && control.type === "text") control.focus();
    else control.click();
  }
});

openCards()[0]?.focus({ preventScroll: true });
listen();
countDown();
setInterval(countDown, 250);
