// The list of objects: their names, prompts, flip counts and rectified images.

import { applyObjectColor, createElement, getElement } from "./dom.js";
import { seekFrame } from "./frames.js";
import { removeObject, renameObject } from "./prompts.js";
import { findByName, isTracking, state, update, watch } from "./state.js";

const list = getElement("objects");

export function initializeObjectList() {
  // Items are kept while only the selection changes, so that a click does not lose its target.
  watch(() => [state.objects, isTracking() || state.tracks], () => {
    list.replaceChildren(...state.objects.map(createItem));
    getElement("first-steps").hidden = state.objects.length > 0;
    markSelection();
  });
  watch(() => [state.selectedIndex], markSelection);
}

function markSelection() {
  for (const [index, item] of [...list.children].entries()) item.ariaCurrent = index === state.selectedIndex;
  list.children[state.selectedIndex]?.scrollIntoView({ block: "nearest" });
}

function createItem(object, index) {
  const track = isTracking() ? undefined : findByName(state.tracks, object.name);
  const removeButton = createElement("button", {
    className: "remove",
    textContent: "×",
    ariaLabel: `Remove ${object.name}`,
    disabled: isTracking(),
    onclick: () => removeObject(index),
  });
  const prompts = object.prompts.toSorted((a, b) => (a.frame ?? -1) - (b.frame ?? -1));
  const promptsByFrame = new Map(prompts.map((prompt) => [prompt.frame ?? prompt.image, prompt]));
  const item = createElement(
    "li",
    { onpointerdown: () => update({ selectedIndex: index, draftCorners: [] }) },
    createElement(
      "div",
      { className: "heading" },
      createElement("kbd", {}, index + 1),
      createNameInput(object, index),
      createElement("small", {}, track ? `${track.flip_count} flip${track.flip_count === 1 ? "" : "s"}` : ""),
      removeButton,
    ),
    createElement(
      "div",
      { className: "prompts" },
      createElement("small", {}, prompts.length ? "Prompted frames" : "No prompt yet. Click it in the frame."),
      ...promptsByFrame.values().map(createPromptButton),
    ),
    createElement("div", { className: "rectified" }, ...(track?.rectified_sides ?? []).map((side) => createRectifiedImage(object.name, side))),
  );
  return applyObjectColor(item, index);
}

function createNameInput({ name }, index) {
  const input = createElement("input", { value: name, ariaLabel: "Object name", title: "Rename", disabled: isTracking() });
  input.onchange = () => renameObject(index, input.value.trim());
  input.onkeydown = ({ key, isComposing }) => {
    if (key === "Escape") input.value = name;
    if (!isComposing && (key === "Enter" || key === "Escape")) input.blur();
  };
  return input;
}

function createPromptButton({ frame, image, side = "obverse", absent }) {
  const properties = { title: image ?? `Frame ${frame}: ${absent ? "absent" : side}`, onclick: () => image || seekFrame(frame) };
  const symbol = absent ? "∅ " : createElement("i", { className: `swatch ${side}` });
  return createElement("button", properties, symbol, image ? "image" : frame);
}

function createRectifiedImage(name, side) {
  const href = `/results/objects/${encodeURIComponent(name)}/rectified/${side}.png`;
  const image = createElement("img", { src: `${href}?${state.status.results_revision}`, alt: `The ${side} of ${name}, rectified` });
  return createElement("a", { href, target: "_blank", title: "Open the rectified image" }, image, side);
}
