// What every page does: sends its forms, keeps its live parts fresh, and shows local times.

const KEY = "byleave-key";

/** @param {string} html */
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

/** @param {boolean} lost */
export function showOffline(lost) {
  document.getElementById("offline")?.toggleAttribute("hidden", !lost);
}

/** @param {ParentNode} within */
export function showLocalTimes(within) {
  for (const time of within.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const today = at.toDateString() === new Date().toDateString();
    time.textContent = today
      ? at.toLocaleTimeString()
      : at.toLocaleString([], {
          month: "short",
          day: "numeric",
          hour: "numeric",
          minute: "2-digit",
        });
  }
}

/**
 * Sends a form as `button` would, and resolves to the reply or rejects with the reason.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
export async function post(form, button) {
  const fields = [...new FormData(form, button)].map(([name, value]) => [name, String(value)]);
  const response = await fetch(button?.getAttribute("formaction") ?? form.action, {
    method: "POST",
    headers: { "x-byleave-key": localStorage.getItem(KEY) ?? "none" },
    body: new URLSearchParams(fields),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(parse(text).getElementById("failure")?.textContent ?? text);
  return text;
}

/**
 * Fetches a part of the console. A sign-in that has ended leads to the sign-in page.
 * @param {string} url
 */
export async function get(url) {
  const response = await fetch(url);
  if (response.redirected) location.reload();
  if (!response.ok || response.redirected) throw new Error(response.statusText);
  return parse(await response.text());
}

/** @param {boolean} now Whether to replace even a part that the reader is using. */
async function refresh(now) {
  const fresh = await get(location.href);
  showLocalTimes(fresh);
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    const inUse =
      part.querySelector(":focus, a:hover, button:hover") || !getSelection()?.isCollapsed;
    if (next && (now || !inUse) && next.innerHTML !== part.innerHTML) part.replaceWith(next);
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {string} reply
 * @param {Element} output
 */
async function follow(form, reply, output) {
  if (form.id === "sign-in") {
    localStorage.setItem(KEY, reply);
    const next = new URLSearchParams(location.search).get("next") ?? "";
    location.replace(next.startsWith("/console/") ? next : "/console/inbox");
  } else if (form.dataset.then === "reload") {
    location.reload();
  } else if (form.dataset.then === "show") {
    output.replaceChildren(...parse(reply).body.childNodes);
  } else {
    if (form.dataset.then === "reset") form.reset();
    output.textContent = reply;
    await refresh(true);
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post" || event.defaultPrevented)
    return;
  event.preventDefault();
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const output = form.querySelector("output") ?? document.createElement("output");
  try {
    output.classList.remove("failed");
    await follow(form, await post(form, event.submitter), output);
  } catch (error) {
    output.classList.add("failed");
    output.textContent = error instanceof Error ? error.message : String(error);
  }
});

function signInByLink() {
  const proof = document.querySelector("#sign-in input");
  if (!(proof instanceof HTMLInputElement) || !location.hash) return;
  proof.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  proof.form?.requestSubmit();
  proof.value = "";
}

/** @param {number} seconds */
async function stayFresh(seconds) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (document.hidden) continue;
    showOffline(
      await refresh(false).then(
        () => false,
        () => true,
      ),
    );
  }
}

showLocalTimes(document);
signInByLink();
addEventListener("hashchange", signInByLink);
document
  .querySelector(".top [aria-current]")
  ?.scrollIntoView({ block: "nearest", inline: "nearest" });
const live = document.querySelector("[data-live]");
if (live) void stayFresh(Number(live.getAttribute("data-live")) || 2);
