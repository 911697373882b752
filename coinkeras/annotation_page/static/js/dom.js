// Creates elements. Strings always become text nodes, never markup.

import { state } from "./state.js";

export const getElement = (id) => document.getElementById(id);

/** Create an HTML element with the given DOM properties. */
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Create an SVG element with the given attributes. */
export function createShape(tag, attributes = {}, ...children) {
  const shape = document.createElementNS(getElement("overlay").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.append(...children);
  return shape;
}

/** Set an element's --color to that of an object in overlay.mp4, and return the element. */
export function applyObjectColor(element, objectIndex) {
  element.style.setProperty("--color", state.video.colors[objectIndex]);
  return element;
}

/** Set an element's text. Leaving equal text alone keeps screen readers from repeating it. */
export function setText(id, text) {
  if (getElement(id).textContent !== text) getElement(id).textContent = text;
}
