// What every page does: sends its forms, keeps its live parts fresh, and shows local times.
import { get, KEY, messageOf, parse, post } from "./requests.js";

const COUNT_SECONDS = 3;
const TITLE = document.title;

/** @param {boolean} lost */
export function showOffline(lost) {
  document.getElementById("offline")?.toggleAttribute("hidden", !lost);
}

/**
 * Shows how many gates wait, in the tab's title and beside "Inbox".
 * @param {string} count
 */
export function showWaiting(count) {
  document.title = count === "0" ? TITLE : `(${count}) ${TITLE}`;
  document.getElementById("inbox-count")?.replaceChildren(count === "0" ? "" : count);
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

/** @param {Element} part */
function isInUse(part) {
  const selection = getSelection();
  return (
    part.querySelector(":is(a, button):focus-visible, a:active, button:hover, [aria-busy]") ||
    (selection && !selection.isCollapsed && selection.containsNode(part, true))
  );
}

/** @param {boolean} now Whether to replace even a part that the reader is using. */
async function refresh(now) {
  const fresh = await get(location.href);
  showLocalTimes(fresh);
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (next && (now || !isInUse(part)) && next.innerHTML !== part.innerHTML)
      part.replaceWith(next);
  }
}

/**
 * Gives a form a new request id, so that sending the same thing again has one effect.
 * @param {Element} form
 */
function renewRequestId(form) {
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  form.querySelector("[name=request_id]")?.setAttribute("value", id);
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
  } else {
    const shown = parse(reply);
    showLocalTimes(shown);
    output.replaceChildren(...shown.body.childNodes);
    if (form.dataset.then === "show") return;
    form.reset();
    renewRequestId(form);
    // The change is made, whether or not the page can show it yet.
    await refresh(true).catch(() => showOffline(true));
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post" || event.defaultPrevented)
    return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy")) return;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const output = form.querySelector("output") ?? document.getElementById("notice");
  if (!output) return;
  output.classList.remove("failed");
  output.replaceChildren("Sending…");
  try {
    await follow(form, await post(form, event.submitter), output);
  } catch (error) {
    output.classList.add("failed");
    output.replaceChildren(messageOf(error));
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

/**
 * Runs `work` every so often, and whenever the tab is shown or hidden.
 * @param {number} seconds
 * @param {() => Promise<unknown>} work
 */
async function every(seconds, work) {
  for (;;) {
    const waited = new AbortController();
    await new Promise((resolve) => {
      setTimeout(resolve, seconds * 1000);
      document.addEventListener("visibilitychange", resolve, { signal: waited.signal });
    });
    waited.abort();
    await work();
  }
}

async function stayFresh() {
  if (document.hidden) return;
  await refresh(false).then(
    () => showOffline(false),
    () => showOffline(true),
  );
}

/** An inbox that someone sees has a stream, and counts for itself. */
async function countWaiting() {
  const inbox = document.querySelector("[data-grows]");
  if (inbox && !document.hidden) return;
  const counted = await get(`/console/inbox/count${inbox ? location.search : ""}`).catch(() => {});
  if (counted) showWaiting(counted.body.textContent ?? "0");
}

showLocalTimes(document);
signInByLink();
addEventListener("hashchange", signInByLink);
for (const form of document.querySelectorAll("form:has([name=request_id])")) {
  renewRequestId(form);
  form.addEventListener("input", () => renewRequestId(form));
}
const notice = document.getElementById("notice");
notice?.addEventListener("click", () => notice.replaceChildren());
const live = document.querySelector("[data-live]");
if (live) void every(Number(live.getAttribute("data-live")) || 2, stayFresh);
if (document.getElementById("inbox-count"))
  void countWaiting().then(() => every(COUNT_SECONDS, countWaiting));
