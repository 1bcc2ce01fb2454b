import assert from "node:assert/strict";

import axe from "axe-core";
import { chromium } from "playwright-core";

import { onCleanup } from "../support/cleanup.js";
import { findProgram } from "../support/programs.js";

export async function startBrowser() {
  const browser = await chromium.launch({
    executablePath: findProgram("chromium"),
    // Whatever the browser itself wants to call, only loopback is there.
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"],
  });
  onCleanup(() => browser.close());
  return browser;
}

/** A tab with cookies of its own, which notes whatever goes wrong in it. */
export async function openTab(browser, options) {
  return new Tab(await (await browser.newContext(options)).newPage());
}

class Tab {
  #faults = [];

  constructor(page) {
    this.page = page;
    page.setDefaultTimeout(60_000);
    page.on("pageerror", (error) => this.#faults.push(error.message));
    page.on("dialog", (dialog) => this.#faults.push(`a dialog: ${dialog.message()}`));
    page.on("console", (message) => {
      // The browser also logs the status of a page that shows a refusal.
      const isRefusal =
        /status of 4\d\d/.test(message.text()) && !message.location().url.includes("/assets/");
      if (message.type() === "error" && !isRefusal) this.#faults.push(message.text());
    });
  }

  /** Another tab of the same browser, with the same cookies. */
  async beside() {
    return new Tab(await this.page.context().newPage());
  }

  async signIn({ url, key }) {
    await this.page.goto(`${url}/portal`);
    await this.fill({ "API key": key });
    await this.press("Sign in");
  }

  async fill(values) {
    for (const [label, value] of Object.entries(values)) {
      await this.field(label).fill(value);
    }
  }

  field(label) {
    return this.page.getByLabel(label, { exact: true }).last();
  }

  /** Follows a link or submits a form, and waits for the next page. */
  async #leaveBy(control) {
    await Promise.all([this.page.waitForEvent("load"), control.first().click()]);
  }

  follow(name) {
    return this.#leaveBy(this.page.getByRole("link", { name, exact: true }));
  }

  press(name) {
    return this.#leaveBy(this.page.getByRole("button", { name, exact: true }));
  }

  /** Presses a button that asks first, and says yes. */
  async confirm(name) {
    await this.page
      .getByRole("button", { name: `${name}…`, exact: true })
      .first()
      .click();
    await this.#leaveBy(this.page.getByRole("dialog").getByRole("button", { name, exact: true }));
  }

  /** Waits for the page to show this text, without reloading it. */
  shows(text) {
    return this.page.locator("main").getByText(text).filter({ visible: true }).first().waitFor();
  }

  /** The words that a field points to, if it is marked as wrong. */
  async problemOf(label) {
    assert.equal(await this.field(label).getAttribute("aria-invalid"), "true");
    const about = await this.field(label).getAttribute("aria-describedby");
    return this.page.locator(`[id="${about}"] [role=alert]`).innerText();
  }

  async assertAccessible() {
    await this.page.evaluate(`void (window.axe || (() => { ${axe.source} })())`);
    const { violations } = await this.page.evaluate(() =>
      window.axe.run({ resultTypes: ["violations"], preload: false }),
    );
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    const found = serious.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
    assert.deepEqual(found, [], this.page.url());
  }

  assertNoFaults() {
    assert.deepEqual(this.#faults, []);
  }
}
