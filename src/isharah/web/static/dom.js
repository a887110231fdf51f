// Building elements. Children are only ever nodes or text, so users' text can't become markup.

/** h("button.primary", { onclick }, "Save"). The properties are optional; children may be nested, null or false. */
export function h(selector = "div", ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined || value === null) continue;
    if (name === "style") Object.assign(element.style, value);
    else if (name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, children);
}

/** Replace an element's children. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** A decorative picture from the program's own SVG markup. Never pass it users' text. */
export function svg(viewBox, markup, className = "") {
  const template = document.createElement("template");
  template.innerHTML = `<svg viewBox="${viewBox}" class="${className}" aria-hidden="true">${markup}</svg>`;
  return template.content.firstChild;
}
