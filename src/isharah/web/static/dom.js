// Building elements. Children are only ever nodes or text, so users' text can't become markup.

/** @typedef {Node | string | number | false | null | undefined | Child[]} Child */

/**
 * The element that a selector makes.
 * @template {string} Selector
 * @template [Tag=Selector extends `${infer Name}.${string}` ? Name : Selector]
 * @typedef {Tag extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[Tag] : HTMLElement} ElementOf
 */

/** @typedef {`aria-${"current" | "hidden" | "label" | "live" | "selected"}` | `data-${"column" | "key"}`} Attribute */

/**
 * An element's own properties, and attributes, whose names have a hyphen.
 * @template Target
 * @typedef {{ [Name in Exclude<keyof Target, "style">]?: Target[Name] | null }
 *   & { style?: Partial<CSSStyleDeclaration> }
 *   & { [Name in Attribute]?: string | boolean }} Properties
 */

/**
 * h("button.primary", { onclick }, "Save"). The properties are optional; children may be nested, null or false.
 * @template {string} Selector
 * @param {Selector} selector
 * @param {Properties<ElementOf<NoInfer<Selector>>> | Child} [first]
 * @param {Child[]} children
 */
export function h(selector, first, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const hasProperties = first?.constructor === Object;
  for (const [name, value] of Object.entries(hasProperties ? first : {})) {
    if (value === undefined || value === null) continue;
    if (name === "style") Object.assign(element.style, value);
    else if (name.includes("-")) element.setAttribute(name, String(value));
    else Object.assign(element, { [name]: value });
  }
  fill(element, !hasProperties && /** @type {Child} */ (first), children);
  return /** @type {ElementOf<Selector>} */ (element);
}

/**
 * Replace an element's children.
 * @template {Element} Target
 * @param {Target} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...flatten(children));
  return element;
}

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (typeof child === "number") return [String(child)];
  return child ? [child] : [];
}

/**
 * An element that the page's HTML must have.
 * @param {string} selector
 */
export function find(selector) {
  const element = document.querySelector(selector);
  if (!(element instanceof HTMLElement)) throw new Error(`The page has no ${selector}.`);
  return element;
}

/**
 * A decorative picture from the program's own SVG markup. Never pass it users' text.
 * @param {string} viewBox
 * @param {string} markup
 */
export function svg(viewBox, markup, className = "") {
  const template = document.createElement("template");
  template.innerHTML = `<svg viewBox="${viewBox}" class="${className}" aria-hidden="true">${markup}</svg>`;
  return /** @type {SVGSVGElement} */ (template.content.firstChild);
}
