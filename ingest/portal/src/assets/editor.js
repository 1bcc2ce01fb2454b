// Numbers the lines of a script, marks the one that its preview failed at, and leads there.

/** @param {HTMLTextAreaElement} script */
function edit(script) {
  const numbers = Object.assign(document.createElement("div"), { ariaHidden: "true" });
  script.before(numbers);

  function number() {
    const failed = Number(document.querySelector("[data-line]")?.getAttribute("data-line"));
    const lines = script.value.split("\n").map((_, index) =>
      Object.assign(document.createElement("div"), {
        textContent: index + 1,
        className: index + 1 === failed ? "bad" : "",
      }),
    );
    numbers.replaceChildren(...lines);
    // It never scrolls up or down by itself, so the numbers stay beside their lines.
    script.rows = Math.max(12, lines.length + 1);
  }

  number();
  script.addEventListener("input", number);
  document.addEventListener("redrawn", number);
  // Why it was not saved is no longer true of what is typed, and the preview tells what is.
  script.addEventListener("input", () => {
    script.removeAttribute("aria-invalid");
    script.closest(".field")?.querySelector(".problem")?.remove();
  });
  document.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLElement) || !target.dataset.line) return;
    const lines = script.value.split("\n").slice(0, Number(target.dataset.line));
    const end = lines.join("\n").length;
    script.setSelectionRange(end - (lines.at(-1)?.length ?? 0), end);
    script.focus();
  });
}

const script = document.querySelector(".editor textarea");
if (script instanceof HTMLTextAreaElement) edit(script);
