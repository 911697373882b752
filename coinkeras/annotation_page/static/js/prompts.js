// The edits of objects, and of the selected object's prompt on the current frame.

import { editObjects } from "./document.js";
import { findByName, getSelectedObject, isFrameShown, state, update } from "./state.js";

/** Return an object's entries on the current frame, merged into one; undefined if it has none. */
export function getPrompt(object = getSelectedObject()) {
  const entries = object?.prompts.filter((prompt) => prompt.frame === state.frameIndex) ?? [];
  if (!entries.length) return undefined;
  return {
    ...Object.assign({}, ...entries),
    points: entries.flatMap((prompt) => prompt.points ?? []),
    negative_points: entries.flatMap((prompt) => prompt.negative_points ?? []),
  };
}

/** Return an object's tracked result on the current frame, if there is one. */
export function getResult(object = getSelectedObject()) {
  return isFrameShown() ? findByName(state.shownFrame.results, object?.name) : undefined;
}

/** Return the side of the current prompt, or the side that a new one would get. */
export function getSide() {
  const prompt = getPrompt();
  if (prompt && !prompt.absent) return prompt.side ?? "obverse";
  const { name, index, side } = state.chosenSide ?? {};
  const isChosen = index === state.frameIndex && name === getSelectedObject()?.name;
  return isChosen ? side : (getResult()?.side ?? "obverse");
}

export function setSide(side) {
  const prompt = getPrompt();
  if (!prompt || prompt.absent) {
    update({ chosenSide: { name: getSelectedObject()?.name, index: state.frameIndex, side } });
  } else if (side !== getSide()) {
    const prompts = getSelectedObject().prompts.map((x) => (x.frame === state.frameIndex ? { ...x, side } : x));
    editObjects(state.objects.with(state.selectedIndex, { ...getSelectedObject(), prompts }));
  }
}

export function addPoint(point, isPositive) {
  const region = getRegion();
  const isOtherPoint = ([x, y]) => x !== point[0] || y !== point[1];
  region.points = region.points.filter(isOtherPoint);
  region.negative_points = region.negative_points.filter(isOtherPoint);
  region[isPositive ? "points" : "negative_points"].push(point);
  if (!region.box && !region.points.length) {
    // A negative point needs something to subtract from: the mask that is shown.
    const promptMask = getPrompt() && findByName(state.promptMasks?.masks, getSelectedObject().name);
    const { box } = promptMask ?? getResult() ?? {};
    if (!box?.[2]) return update({ error: "There is no mask to exclude a point from. Click the object first." });
    region.box = box;
  }
  setRegion(region);
}

/** Replace the box. Positive points outside it are dropped, since they would extend it. */
export function setBox(box) {
  const [left, top, width, height] = box;
  const isInside = ([x, y]) => x >= left && x < left + width && y >= top && y < top + height;
  const region = getRegion();
  setRegion({ ...region, box, points: region.points.filter(isInside) });
}

/** Set the four corners, which were placed from the top left in either direction. */
export function setCorners([first, ...others]) {
  const [[x0, y0], [x1, y1], [x2, y2]] = [first, ...others];
  const isClockwise = (x1 - x0) * (y2 - y1) > (y1 - y0) * (x2 - x1);
  setRegion({ ...getRegion(), corners: [first, ...(isClockwise ? others : others.toReversed())] });
}

export function toggleAbsent() {
  replacePrompt(getPrompt()?.absent ? [] : [{ frame: state.frameIndex, absent: true }]);
}

export const clearPrompt = () => replacePrompt([]);

export function addObject() {
  editObjects([...state.objects, createObject()], state.objects.length);
}

export function renameObject(index, name) {
  editObjects(state.objects.with(index, { ...state.objects[index], name }));
}

export const removeObject = (index) => editObjects(state.objects.toSpliced(index, 1));

function createObject() {
  let number = state.objects.length + 1;
  while (findByName(state.objects, `object ${number}`)) number += 1;
  return { name: `object ${number}`, prompts: [] };
}

function getRegion() {
  const { box, corners, points = [], negative_points = [] } = getPrompt() ?? {};
  return { box, corners, points, negative_points };
}

function setRegion(region) {
  replacePrompt([{ frame: state.frameIndex, side: getSide(), ...region }]);
}

function replacePrompt(entries) {
  const object = getSelectedObject() ?? createObject();
  const prompts = [...object.prompts.filter((prompt) => prompt.frame !== state.frameIndex), ...entries];
  editObjects(state.objects.toSpliced(state.selectedIndex, 1, { ...object, prompts }));
}
