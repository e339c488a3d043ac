// The cards on the page, and answering them. Only a person's own key or click moves the focus,
// and a card that has just moved takes no answer. So nothing moves under a click.
import { messageOf, parse, post } from "./requests.js";

/** A card that has just come or moved takes no click or key for this long. */
const STEADY_MS = 400;

export const list = /** @type {HTMLElement} */ (document.getElementById("cards"));

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
export const all = (selector, within = list) =>
  /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
export const openCards = () => all(".card:not(.settled)");
const picked = () => all(".card:not(.settled):has(.pick:checked)");
/** @param {EventTarget | null} target */
export const cardOf = (target) =>
  target instanceof Element ? all(".card").find((card) => card.contains(target)) : undefined;

/** @param {HTMLElement} card */
export function steady(card) {
  card.classList.add("arriving");
  setTimeout(() => card.classList.remove("arriving"), STEADY_MS);
}

/**
 * Changes a card, and steadies those below it if that moves them.
 * @param {HTMLElement} card
 * @param {() => void} change
 */
function resize(card, change) {
  const height = card.offsetHeight;
  change();
  const cards = all(".card");
  if (card.offsetHeight !== height) cards.slice(cards.indexOf(card) + 1).forEach(steady);
}

/**
 * Shows a short line that moves nothing.
 * @param {HTMLElement | undefined} card
 * @param {string} text
 */
export function hint(card, text) {
  card?.querySelector(".prompt")?.replaceChildren(text);
}

/**
 * @param {HTMLElement} card
 * @param {unknown} error
 */
export function fail(card, error) {
  if (card.matches(".settled")) return;
  resize(card, () => card.querySelector(".state")?.replaceChildren(messageOf(error)));
}

/**
 * Covers a card's controls with what settled it.
 * @param {HTMLElement} card
 * @param {Element | null} outcome
 */
export function settle(card, outcome) {
  // Someone who is typing stays in their field, where the next letters are no shortcuts.
  const [typing] = all(":is(textarea, input:not([type=checkbox])):focus", card);
  if (!typing && card.contains(document.activeElement)) card.focus({ preventScroll: true });
  for (const control of all(".answers :is(button, input, textarea), .pick", card))
    control.setAttribute(control === typing ? "readonly" : "disabled", "");
  const state = card.querySelector(".state");
  // The stream may repeat what the reply to a late answer has said more fully.
  const isKnown = outcome?.textContent && state?.textContent?.endsWith(outcome.textContent);
  resize(card, () => {
    card.classList.add("settled");
    if (outcome && !isKnown) state?.replaceChildren(outcome);
  });
  hint(card, "");
  enableTools();
}

export function enableTools() {
  for (const button of all("#allow-picked, #deny-picked", document))
    button.toggleAttribute("disabled", picked().length === 0);
  document.getElementById("clear")?.toggleAttribute("disabled", all(".settled").length === 0);
}

/**
 * @param {HTMLElement} card
 * @param {HTMLElement | null} button
 */
export async function answer(card, button) {
  const form = card.querySelector("form");
  if (!form || form.hasAttribute("aria-busy") || card.matches(".arriving, .settled")) return;
  // Only a card that was there when the key was pressed can be next.
  const open = openCards();
  const next = open[open.indexOf(card) + 1];
  const isByKey = card.matches(":focus-visible");
  if (document.activeElement === button) card.focus({ preventScroll: true });
  hint(card, "Sending…");
  try {
    const outcome = parse(await post(form, button)).body.firstElementChild;
    if (!outcome) return;
    settle(card, outcome);
    if (next && isByKey && card.matches(":focus")) {
      steady(next);
      focus(next);
    }
  } catch (error) {
    if (card.matches(".settled")) settle(card, null);
    else fail(card, error);
  } finally {
    hint(card, "");
  }
}

/** @param {HTMLElement | undefined} card */
export function focus(card) {
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
}

/** @param {string} option */
export function answerPicked(option) {
  for (const card of picked()) void answer(card, card.querySelector(`button[value=${option}]`));
}

export function clearAnswered() {
  for (const card of all(".settled")) card.remove();
  openCards().forEach(steady);
  enableTools();
}
