// A question is a popover without this script. With it, the rest of the page waits for the answer.

/**
 * @param {HTMLDialogElement} dialog
 * @param {HTMLElement} opener
 */
function ask(dialog, opener) {
  // The middle of a tall frame may be out of sight, and the button is not.
  if (window !== top) {
    dialog.style.marginTop = `${Math.max(16, Math.min(opener.getBoundingClientRect().top, innerHeight - 320))}px`;
  }
  dialog.showModal();
  // Not `autofocus`, of which a frame would complain on every page.
  const back = dialog.querySelector("[popovertargetaction=hide]");
  if (back instanceof HTMLElement) back.focus();
}

document.addEventListener("click", (event) => {
  const button = event.target;
  if (!(button instanceof HTMLButtonElement)) return;
  const dialog = button.popoverTargetElement;
  if (!(dialog instanceof HTMLDialogElement)) return;
  event.preventDefault();
  if (dialog.open) dialog.close();
  else ask(dialog, button);
});

document.addEventListener("keydown", (event) => {
  const controls = [
    ...document.querySelectorAll(
      "dialog[open] :is(a, button, select, textarea, input:not([type=hidden]))",
    ),
  ];
  if (event.shiftKey) controls.reverse();
  if (event.key !== "Tab" || document.activeElement !== controls.at(-1)) return;
  event.preventDefault();
  if (controls[0] instanceof HTMLElement) controls[0].focus();
});
