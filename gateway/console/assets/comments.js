// A click on a line's number puts the page's one comment form below that line.

const form = /** @type {HTMLFormElement} */ (document.getElementById("comment"));

document.addEventListener("click", ({ target }) => {
  const line = target instanceof Element && target.matches("button.number") && target.parentElement;
  if (!line || form.hasAttribute("aria-busy")) return;
  const fields = {
    path: line.closest("[data-path]")?.getAttribute("data-path"),
    line: `${line.matches(".removed") ? "the removed line" : "line"} ${target.textContent}`,
    quote: line.querySelector(".text")?.textContent,
  };
  for (const [name, value] of Object.entries(fields))
    form.querySelector(`[name=${name}]`)?.setAttribute("value", value ?? "");
  form.querySelector("output")?.replaceChildren();
  line.after(form);
  form.hidden = false;
  form.querySelector("textarea")?.focus();
});
