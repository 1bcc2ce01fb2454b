// The dashboards' shape. Their queries run in prometheus.test.js.
import assert from "node:assert/strict";
import { test } from "node:test";

import { dashboards } from "./chart.js";

const GRID_WIDTH = 24;

for (const [name, { uid, panels, templating }] of Object.entries(dashboards)) {
  test(`${name} explains its panels, and asks only for the chosen installation`, () => {
    assert.equal(`${uid}.json`, name);
    assert.deepEqual(
      templating.list.map(({ name }) => name),
      ["datasource", "job"],
    );
    assert.equal(new Set(panels.map(({ id }) => id)).size, panels.length);
    for (const { title, description, datasource, fieldConfig, targets } of panels) {
      assert.ok(title && description && fieldConfig.defaults.unit, title);
      assert.equal(datasource.uid, "${datasource}", title);
      assert.equal(new Set(targets.map(({ refId }) => refId)).size, targets.length, title);
      for (const { expr } of targets) {
        assert.doesNotMatch(expr, /(hookhaul|process)_\w+\b(?!\{job="\$job")/);
      }
    }
  });

  test(`${name} fills its grid with no gap or overlap`, () => {
    let next = { x: 0, y: 0 };
    for (const { title, gridPos } of panels) {
      const { x, y, w, h } = gridPos;
      assert.deepEqual({ x, y }, next, title);
      next = x + w === GRID_WIDTH ? { x: 0, y: y + h } : { x: x + w, y };
    }
    assert.equal(next.x, 0);
  });
}
