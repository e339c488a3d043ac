// The policy editor. Save appears only in a review, and a review only of the text as it stands.
import { showLocalTimes } from "./console.js";
import { messageOf, parse, post } from "./requests.js";

const form = /** @type {HTMLFormElement} */ (document.getElementById("editor"));
const text = /** @type {HTMLTextAreaElement} */ (form.querySelector("textarea"));
const review = /** @type {HTMLElement} */ (document.getElementById("review"));

/** @param {HTMLElement | null} button */
async function send(button) {
  if (form.hasAttribute("aria-busy")) return;
  const isSaving = button?.id === "save";
  text.readOnly = true;
  review.classList.remove("failed");
  if (!isSaving) review.replaceChildren("Checking…");
  try {
    const reply = await post(form, button);
    if (isSaving) {
      form.removeAttribute("data-unsaved");
      location.assign(reply);
      return;
    }
    const shown = parse(reply);
    showLocalTimes(shown);
    review.replaceChildren(...shown.body.childNodes);
  } catch (error) {
    review.classList.add("failed");
    review.replaceChildren(messageOf(error));
  } finally {
    text.readOnly = false;
  }
  review.scrollIntoView({ block: "nearest" });
}

/** @param {number} line From 1. */
function select(line) {
  const lines = text.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
  text.focus();
  text.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  text.scrollTop = ((line - 1) / lines.length) * text.scrollHeight - text.clientHeight / 2;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  void send(event.submitter);
});

text.addEventListener("input", () => {
  form.toggleAttribute("data-unsaved", text.value !== text.defaultValue);
  review.replaceChildren();
});

review.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLElement && target.dataset.line) select(Number(target.dataset.line));
});

addEventListener("beforeunload", (event) => {
  if (form.hasAttribute("data-unsaved")) event.preventDefault();
});

if (form.hasAttribute("data-check")) void send(null);
