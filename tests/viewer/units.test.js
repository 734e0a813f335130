// The viewer's pure parts. `npm test` runs this.

import assert from "node:assert/strict";
import { test } from "node:test";

import { withRevealed } from "../../fxdraw/viewer/page/revealing.js";
import { heatLegend, shadesFor } from "../../fxdraw/viewer/page/heat.js";
import { ancestorsOf, descendantsOf } from "../../fxdraw/viewer/page/lineage.js";
import { isOpen, showing, withOpen } from "../../fxdraw/viewer/page/opening.js";
import { ranked } from "../../fxdraw/viewer/page/ranking.js";
import { FIRST_STATE, fromAddress, toAddress } from "../../fxdraw/viewer/page/state.js";
import { Tree } from "../../fxdraw/viewer/page/tree.js";
import * as framing from "../../fxdraw/display/framing.js";

const CANVAS = { width: 800, height: 600 };

test("an address holds the whole state, whatever the names", () => {
  const state = {
    ...FIRST_STATE,
    page: 2,
    node: "a&b=c/d +%#é",
    whole: true,
    opened: ["x,y", "layers.0@1"],
    camera: { x: -1.25, y: 3000, scale: 0.00123 },
  };
  assert.deepEqual(fromAddress(toAddress(state)), { state, unknown: [] });
  assert.equal(toAddress(FIRST_STATE), "");
});

test("what an address cannot mean is listed", () => {
  const address = "camera=1,2,0&page=-1&__proto__=1";
  assert.deepEqual(fromAddress(address), { state: FIRST_STATE, unknown: address.split("&") });
});

test("a zoom leaves the point under the pointer where it is", () => {
  const camera = { x: 100, y: 50, scale: 1 };
  const closer = framing.zoomed(camera, CANVAS, 2, [40, 500]);
  assert.deepEqual(framing.pointAt(closer, CANVAS, [40, 500]), [-260, 250]);
  assert.equal(closer.scale, 2);
});

test("an area comes into view by the least move, and a large one by its corner", () => {
  const camera = { x: 400, y: 300, scale: 1 };
  const moved = (area) => framing.areaSeen(framing.including(camera, area, CANVAS), CANVAS);
  assert.equal(moved({ x: 50, y: 50, width: 10, height: 10 }).x, 0);
  assert.equal(moved({ x: 900, y: 50, width: 100, height: 10 }).x, 204);
  assert.equal(moved({ x: 900, y: 50, width: 5000, height: 10 }).x, 896);
});

test("a wide picture opens on its first box, and cannot be pushed away", () => {
  const whole = { x: 0, y: 0, width: 3000, height: 12000 };
  const first = { x: 2500, y: 10, width: 100, height: 40 };
  const camera = framing.atBeginning(whole, first, CANVAS, false);
  assert.equal(camera.x, 2550);
  assert.ok(framing.covers(framing.areaSeen(camera, CANVAS), first));
  const far = framing.confined(framing.panned(camera, 0, -1e6), whole, CANVAS);
  assert.ok(framing.overlaps(framing.areaSeen(far, CANVAS), whole));
});

test("shades follow a linear, a logarithmic or a fixed scale", () => {
  const shades = (numbers, scale) => numbers.map(shadesFor(numbers, scale, 6));
  assert.deepEqual(shades([10, 12, 15], "linear"), [0, 2, 5]);
  assert.deepEqual(shades([0, 1e-6, 1e-4, 1e-2], "log"), [0, 1, 3, 5]);
  assert.deepEqual(shades([-5, 40, 150], [0, 50]), [0, 4, 5]);
  const values = [3, 1, 9].map((number) => ({ number, text: `${number} s` }));
  assert.deepEqual(
    heatLegend(values, (number) => Number(number > 5)),
    [
      ["1 s … 3 s", 0],
      ["9 s", 1],
    ],
  );
});

test("a search puts exact names first, and whole words next", () => {
  const all = ["conv2d", "a.conv2", "conv2"].map((name) => ({ name, text: name }));
  const names = ranked(all, "Conv2", false).map(({ name }) => name);
  assert.deepEqual(names, ["conv2", "a.conv2", "conv2d"]);
});

test("only a later copy unfolds its repeat", () => {
  const tree = new Tree([
    { id: "", children: [1] },
    { id: "repeat", children: [2], copies: [[3], [4]] },
    { id: "relu" },
    { id: "first", children: [2] },
    { id: "second", children: [5] },
    { id: "relu_1" },
  ]);
  assert.deepEqual(showing(FIRST_STATE, tree, 2).unfolded, []);
  const opening = showing(FIRST_STATE, tree, 5);
  assert.deepEqual(opening, { opened: ["repeat", "second"], closed: [], unfolded: ["repeat"] });
  assert.ok(!isOpen(withOpen(opening, tree.entries[4], false), tree.entries[4]));
});

// add(x, cast(clone(x)), weight), with the cast and the clone hidden.
const NODES = [[], [0], [1], [], [0, 2, 3]].map((inputs, at) => ({ key: `n${at}`, inputs }));
const COMPACT = new Tree([
  { id: "", children: [1, 2] },
  { id: "x", members: [0] },
  { id: "add", members: [4, 3], sources: [[1]] },
]);

test("a revealed node has dashed edges past other hidden ones, and true edges stay", () => {
  const whole = new Tree([
    { id: "", children: [1] },
    { id: "clone", members: [1] },
  ]);
  const { entries } = withRevealed(COMPACT, whole, NODES, [1]);
  assert.deepEqual(entries[3].sources, [[1, { dashed: false }]]);
  assert.deepEqual(entries[2].sources, [[1], [3, { dashed: true }]]);
});

test("a weight has no ancestors, though its box has", () => {
  assert.deepEqual([...ancestorsOf(COMPACT, NODES, 2, 3)], [2]);
  assert.deepEqual([...ancestorsOf(COMPACT, NODES, 2, 4)], [2, 1]);
  assert.deepEqual([...descendantsOf(COMPACT, NODES, 1, 0)], [1, 2]);
});
