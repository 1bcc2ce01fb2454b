// Conveniences only: every page works without its scripts.

/** @param {HTMLElement} button */
async function copy(button) {
  const shown = button.previousElementSibling;
  if (!shown) return;
  try {
    await navigator.clipboard.writeText(button.dataset.copy || (shown.textContent ?? ""));
    button.textContent = "Copied";
  } catch {
    // Plain HTTP and most frames have no clipboard.
    getSelection()?.selectAllChildren(shown);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

/** @param {HTMLElement} button */
function addRow(button) {
  const row = button.parentElement?.querySelector(".row")?.cloneNode(true);
  if (!(row instanceof HTMLElement)) return;
  for (const input of row.querySelectorAll("input")) {
    input.value = "";
    input.removeAttribute("aria-invalid");
  }
  button.before(row);
  row.querySelector("input")?.focus();
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-add-row]")) addRow(target);
});

// A frame of another site gets no autofocus. Not `scrollIntoView`, which would scroll the page around it too.
const wrong = document.querySelector("[aria-invalid], .problem[tabindex]");
if (wrong instanceof HTMLElement) {
  wrong.focus({ preventScroll: true });
  scrollBy(0, wrong.getBoundingClientRect().top - innerHeight / 3);
}
