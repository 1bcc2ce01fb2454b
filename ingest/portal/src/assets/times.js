// The server writes and reads times in UTC. This shows them, and lets them be typed, in the viewer's zone.

/** @type {Intl.DateTimeFormatOptions} */
const MINUTE = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
/** @type {Intl.DateTimeFormatOptions} */
const FULL = { ...MINUTE, month: "short", day: "numeric", second: "2-digit" };
/** @type {Record<string, Intl.DateTimeFormat>} */
const FORMATS = {
  minute: new Intl.DateTimeFormat("en", MINUTE),
  hour: new Intl.DateTimeFormat("en", { ...MINUTE, weekday: "short" }),
  full: new Intl.DateTimeFormat("en", FULL),
  year: new Intl.DateTimeFormat("en", { ...FULL, year: "numeric" }),
};

/** @param {ParentNode} part */
function showLocally(part) {
  for (const time of part.querySelectorAll("[data-as]")) {
    const format = FORMATS[time.getAttribute("data-as") ?? ""];
    const local = format.format(new Date(time.getAttribute("datetime") ?? ""));
    time.textContent = (time.textContent ?? "").replace(/.*/, local);
  }
}

/** @param {Date} time */
const asTyped = (time) => time.toISOString().slice(0, 16);

/** @param {HTMLInputElement} input */
function typeLocally(input) {
  const given = input.defaultValue;
  const time = new Date(given.endsWith("Z") ? given : `${given}Z`);
  if (!isNaN(+time))
    input.defaultValue = asTyped(new Date(+time - time.getTimezoneOffset() * 60_000));
  input.form?.addEventListener("formdata", ({ formData }) => {
    // One hour a year has two meanings, so a time that was left alone goes back as it came.
    if (input.value === input.defaultValue) formData.set(input.name, given);
    else if (!isNaN(Date.parse(input.value)))
      formData.set(input.name, asTyped(new Date(input.value)));
  });
}

showLocally(document);
document.addEventListener(
  "redrawn",
  ({ target }) => target instanceof Element && showLocally(target),
);
for (const input of document.querySelectorAll("input")) {
  if (input.type === "datetime-local") typeLocally(input);
}
for (const label of document.querySelectorAll("[data-utc]")) label.remove();
for (const zone of document.querySelectorAll("[data-zone]")) {
  zone.textContent = FORMATS.full.resolvedOptions().timeZone.replaceAll("_", " ");
}
