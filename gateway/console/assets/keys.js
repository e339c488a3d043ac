// The inbox's keys. Typing must never answer, so a key only chooses an answer and Enter sends it.
// Anything else that is typed is taken for words, and goes to the card's reason.
import { all, cardOf, focus, hint, openCards } from "./cards.js";

/** @type {Record<string, string>} The controls that keys press, besides those that name their key. */
const CONTROLS = { x: ".pick", "[": "[name=Previous]", "]": "[name=Next]" };
/** @type {Record<string, string>} */
const TOOLS = { A: "#allow-picked", D: "#deny-picked", c: "#clear" };
const ANSWERS = ".answers button:not([formaction]), #allow-picked, #deny-picked";
const FIELDS = "textarea, select, input:not([type=checkbox])";
const MODIFIERS = ["Shift", "Control", "Alt", "Meta", "CapsLock"];

/** @type {{key: string, control: HTMLElement, card: HTMLElement | undefined} | undefined} */
let chosen;
/** Set by words that had no field to go to. Keys then do nothing until Escape or a click. */
let isLocked = false;

function unchoose() {
  chosen?.control.classList.remove("chosen");
  hint(chosen?.card, "");
  chosen = undefined;
}

/** @param {boolean} locked */
function lock(locked) {
  isLocked = locked;
  document.getElementById("locked")?.toggleAttribute("hidden", !locked);
}

/**
 * @param {HTMLElement | undefined} card
 * @param {string} text
 */
function typeReason(card, text) {
  const reason = card?.querySelector("textarea:read-write");
  if (!(reason instanceof HTMLTextAreaElement)) return lock(text !== "");
  reason.focus();
  reason.setRangeText(text, reason.value.length, reason.value.length, "end");
}

/**
 * @param {HTMLElement | undefined} card
 * @param {string} key
 */
function shortcut(card, key) {
  const selector = CONTROLS[key] ?? `[data-key="${CSS.escape(key)}"]`;
  const control = TOOLS[key] ? document.querySelector(TOOLS[key]) : card?.querySelector(selector);
  if (!(control instanceof HTMLElement) || control.matches(":disabled")) {
    if (!CONTROLS[key]) typeReason(card, key);
  } else if (control.matches(ANSWERS)) {
    chosen = { key, control, card };
    control.classList.add("chosen");
    hint(card, "Enter sends it. Escape does not.");
  } else {
    control.click();
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { key, target } = event;
  if (MODIFIERS.includes(key) || !(target instanceof Element)) return;
  const card = cardOf(target);
  const before = chosen;
  unchoose();
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (key === "Escape") {
    lock(false);
    card?.focus({ preventScroll: true });
    return;
  }
  if (target.matches(FIELDS)) return;
  // Space and Enter keep their usual meaning, except on the way from a key to its answer.
  const isUsual = key === " " || (key === "Enter" && target !== card);
  if ((key.length !== 1 && key !== "Enter") || (isUsual && !before && !isLocked)) return;
  event.preventDefault();
  if (isLocked) return;
  if (key === "Enter") {
    if (event.repeat) return;
    if (before) before.control.click();
    else typeReason(card, "");
  } else if (before) {
    typeReason(card, before.key + key);
  } else if (key === "j" || key === "k") {
    const cards = all(".card");
    focus(card ? cards[cards.indexOf(card) + (key === "j" ? 1 : -1)] : openCards()[0]);
  } else if (!event.repeat) {
    shortcut(card, key);
  }
}

export function listenToKeys() {
  document.addEventListener("keydown", onKey);
  document.addEventListener("focusout", unchoose);
  document.addEventListener("pointerdown", () => {
    unchoose();
    lock(false);
  });
}
