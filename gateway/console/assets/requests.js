// Requests to the console's server, and failures in words that a person can act on.

export const KEY = "byleave-key";
const PATIENCE_MS = 60_000;

/** @param {string} html */
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {string} url
 * @param {RequestInit} options
 */
async function send(url, options) {
  let response;
  let text;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });
    text = await response.text();
  } catch {
    throw new Error("The server cannot be reached. Try again.");
  }
  if (response.redirected) {
    // The sign-in has ended. Reloading leads to the sign-in page, and would lose an edit.
    if (!document.querySelector("[data-unsaved]")) location.reload();
    throw new Error("You are signed out. Sign in again in another tab.");
  }
  if (response.ok) return text;
  const reason = parse(text).getElementById("failure")?.textContent;
  throw new Error(reason ?? `The server failed with status ${response.status}. Try again.`);
}

/**
 * Fetches a part of the console.
 * @param {string} url
 */
export const get = async (url) => parse(await send(url, {}));

/**
 * Sends a form as `button` would, and resolves to the reply. Until then its buttons are off.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
export async function post(form, button) {
  const fields = [...new FormData(form, button)].map(([name, value]) => [name, String(value)]);
  const buttons = form.querySelectorAll("button:enabled");
  const pressed = button ?? buttons[0];
  form.setAttribute("aria-busy", "true");
  pressed?.classList.add("sending");
  for (const each of buttons) each.setAttribute("disabled", "");
  try {
    return await send(button?.getAttribute("formaction") ?? form.action, {
      method: "POST",
      headers: { "x-byleave-key": localStorage.getItem(KEY) ?? "none" },
      body: new URLSearchParams(fields),
    });
  } finally {
    form.removeAttribute("aria-busy");
    pressed?.classList.remove("sending");
    for (const each of buttons) each.removeAttribute("disabled");
  }
}
