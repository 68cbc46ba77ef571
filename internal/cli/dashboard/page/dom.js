// Everything from the hub goes into the page through el, as text.

export const byId = (id) => document.getElementById(id);

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

const shown = new WeakMap();

// Rebuilds a part only if its data has changed, which keeps the user's selection.
export function update(id, data, build) {
  const node = byId(id);
  const signature = JSON.stringify(data);
  if (shown.get(node) === signature) return;
  shown.set(node, signature);
  node.replaceChildren(...build(data).filter(Boolean));
}

export const number = (n) => n.toLocaleString("en");
export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

// A tone is good, warn, bad or idle. Each has a sign as well as a colour.
export const badge = (tone, text) => el("span", `badge ${tone}`, text);

export function bar(percent, className = "") {
  const fill = el("i");
  fill.style.width = `${Math.min(percent, 100)}%`;
  return el("span", `bar ${className}`, fill);
}
