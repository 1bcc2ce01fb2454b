import assert from "node:assert/strict";
import { test } from "node:test";

import { Visitor } from "../portal/visitor.js";
import { startHookhaul } from "../support/index.js";
import { Page, shell } from "./page.js";

const page = new Page("portal.md");
const hookhaul = await startHookhaul();

test("the sample prints a link that lets a customer in", async () => {
  await hookhaul.api.createApp({ app_slug: "acme" });
  const link = await shell(page.sample("Links for customers"), hookhaul);
  const customer = await Visitor.following(link.trim());
  assert.equal((await customer.get("apps/acme")).status, 200);
});

test("no sample goes untested", () => page.assertEverySampleWasUsed());
