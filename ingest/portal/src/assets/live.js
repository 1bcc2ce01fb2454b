// Keeps the parts of a page current for as long as the server marks them live, and says so when it cannot.

const REFRESH_MS = 1500;
const TYPING_PAUSE_MS = 300;
const FOCUSABLE = "a, button, summary, input, select, textarea, [tabindex]";

/** As the server last drew each part. */
const drawn = new Map();
const state = Object.assign(document.createElement("p"), {
  className: "live-state",
  role: "status",
});

/** Each form is drawn with names of its own, which is no reason to draw it again. */
const look = (/** @type {Element} */ part) =>
  part.outerHTML.replaceAll(/name="(once|from_page)" value="[^"]*"/g, "");

/** What tells a control from the others when it is drawn again. */
const nameOf = (/** @type {Element} */ control) =>
  [control.tagName, control.id, control.getAttribute("href") ?? control.textContent].join(" ");

/** @param {Element} part */
function isInUse(part) {
  const selection = getSelection();
  const isSelected = !selection?.isCollapsed && part.contains(selection?.anchorNode ?? null);
  return isSelected || part.querySelector("dialog[open]") !== null;
}

/**
 * Keeps the focus, and the sections that were opened.
 * @param {Element} part
 * @param {Element} fresh
 */
function redraw(part, fresh) {
  drawn.set(part.id, look(fresh));
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const opened = [...part.querySelectorAll("details")].map((details) => details.open);
  const same = fresh.querySelectorAll("details");
  if (same.length === opened.length) same.forEach((details, at) => (details.open = opened[at]));
  part.replaceWith(fresh);
  fresh.dispatchEvent(new Event("redrawn", { bubbles: true }));
  if (!focused) return;
  const heir = [...fresh.querySelectorAll(FOCUSABLE)].find(
    (one) => nameOf(one) === nameOf(focused),
  );
  if (!heir) fresh.setAttribute("tabindex", "-1");
  /** @type {HTMLElement} */ (heir ?? fresh).focus({ preventScroll: true });
}

/**
 * @param {string} address
 * @param {RequestInit} [options]
 */
async function fetchPage(address, options) {
  const answer = await fetch(address, options).catch(() => null);
  const text = answer && answer.status < 500 ? await answer.text().catch(() => null) : null;
  return text === null ? null : new DOMParser().parseFromString(text, "text/html");
}

/** @param {string} words */
function say(words) {
  if (state.textContent !== words) state.textContent = words;
}

async function follow() {
  let pause = REFRESH_MS;
  let parts;
  while ((parts = [...document.querySelectorAll("[data-live]")]).length > 0) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden) continue;
    const asked = performance.now();
    const page = await fetchPage(parts[0].getAttribute("data-live") ?? "");
    // A page that is costly to make is asked for less often.
    pause = Math.min(Math.max(REFRESH_MS, 20 * (performance.now() - asked)), 10 * REFRESH_MS);
    let words = page ? "" : "This page is not updating, because the server cannot be reached.";
    for (const part of page ? parts : []) {
      const fresh = page?.getElementById(part.id);
      if (!fresh)
        return say(
          `This page has stopped updating. ${page?.querySelector("h1")?.textContent ?? "Reload it"}.`,
        );
      if (look(fresh) === drawn.get(part.id)) continue;
      if (isInUse(part)) words = "Updates wait while a question is open or text is selected.";
      else redraw(part, fresh);
    }
    say(words);
  }
}

/**
 * The page for what a form holds now. A script is too long for an address, and so is posted.
 * @param {HTMLFormElement} form
 * @param {boolean} isPosted
 */
function pageFor(form, isPosted) {
  const fields = new URLSearchParams([...new FormData(form)].map(([at, it]) => [at, String(it)]));
  for (const name of ["once", "from_page"]) fields.delete(name);
  if (isPosted) {
    fields.set("only_preview", "yes");
    return fetchPage(form.action, { method: "POST", body: fields });
  }
  fields.delete("csrf");
  return fetchPage(`${form.action}?${fields}`);
}

/**
 * Parts of a form that are drawn anew when a field has changed, or while it is typed in.
 * @param {Element[]} parts
 * @param {HTMLFormElement} form
 */
function preview(parts, form) {
  const whileTyping = parts[0].getAttribute("data-preview") === "typing";
  let latest = 0;
  form.addEventListener(whileTyping ? "input" : "change", async () => {
    const turn = ++latest;
    if (whileTyping) await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
    const page = turn === latest ? await pageFor(form, whileTyping) : null;
    if (turn !== latest) return;
    for (const part of parts)
      part.replaceChildren(...(page?.getElementById(part.id)?.childNodes ?? []));
    if (!page?.getElementById(parts[0].id)) {
      const why = page?.querySelector("h1")?.textContent ?? "The server cannot be reached";
      parts[0].textContent = `This has stopped updating. ${why}.`;
    }
    form.dispatchEvent(new Event("redrawn", { bubbles: true }));
  });
}

for (const form of document.forms) {
  const parts = [...form.querySelectorAll("[data-preview]")];
  if (parts.length > 0) preview(parts, form);
}
for (const part of document.querySelectorAll("[data-live]")) drawn.set(part.id, look(part));
if (drawn.size > 0) document.querySelector("footer")?.append(state);
follow();
