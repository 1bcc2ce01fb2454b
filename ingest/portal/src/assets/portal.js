// Conveniences only: every page works without this script.

const REFRESH_MS = 1500;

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

/**
 * Keeps a part of the page current, for as long as the server marks it live.
 * @param {HTMLElement} part
 */
async function follow(part) {
  let drawn = look(part);
  let pause = REFRESH_MS;
  while (part.dataset.live) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden) continue;
    const asked = performance.now();
    const answer = await fetch(part.dataset.live).catch(() => null);
    // A page that is costly to make is asked for less often.
    pause = Math.min(Math.max(REFRESH_MS, 20 * (performance.now() - asked)), 10 * REFRESH_MS);
    if (!answer || answer.status >= 500) continue;
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const fresh = page.getElementById(part.id);
    if (!fresh) return;
    if (look(fresh) === drawn || isInUse(part)) continue;
    drawn = look(fresh);
    const opened = [...part.querySelectorAll("details")].reverse().map((details) => details.open);
    const same = [...fresh.querySelectorAll("details")].reverse();
    if (same.length === opened.length) same.forEach((details, at) => (details.open = opened[at]));
    part.replaceWith(fresh);
    part = fresh;
  }
}

/**
 * Each form is drawn with a name of its own, which is no reason to draw it again.
 * @param {HTMLElement} part
 */
function look(part) {
  return part.outerHTML.replaceAll(/name="once" value="\w+"/g, "");
}

/** @param {HTMLElement} part */
function isInUse(part) {
  const selection = getSelection();
  const isSelected = !selection?.isCollapsed && part.contains(selection?.anchorNode ?? null);
  return isSelected || part.querySelector(":popover-open, :focus-visible") !== null;
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-add-row]")) addRow(target);
});

for (const part of document.querySelectorAll("div")) {
  if (part.dataset.live) follow(part);
}

// Not `scrollIntoView`, which would also scroll away from an error, and scroll the page around a frame.
const tab = document.querySelector(".tabs [aria-current]");
if (tab instanceof HTMLElement && tab.parentElement) {
  tab.parentElement.scrollLeft =
    tab.offsetLeft - (tab.parentElement.clientWidth - tab.offsetWidth) / 2;
}
