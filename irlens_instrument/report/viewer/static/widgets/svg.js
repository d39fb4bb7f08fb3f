/** @import { Child } from "./dom.js" */

/**
 * As `element`, for a part of a picture.
 * @param {string} description
 * @param {Record<string, string | number | ((event: any) => void)>} attributes
 * @param {Child[]} children
 */
export function shape(description, attributes = {}, ...children) {
  const [tag, ...classes] = description.split(".");
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, String(value));
  }
  for (const child of children) if (child) node.append(child);
  return node;
}
