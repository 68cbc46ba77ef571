// Everything from the hub goes into the page through el, as text.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...present(children));
  return node;
}

export function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

// Changes only what differs, which keeps the user's focus, selection and scrolling.
export const draw = (id, ...children) => patch(byId(id), el("div", "", children));

function patch(shown, wanted) {
  const [old, fresh] = [[...shown.childNodes], [...wanted.childNodes]];
  fresh.forEach((node, i) => {
    if (!old[i]) shown.append(node);
    else if (old[i].nodeName !== node.nodeName) old[i].replaceWith(node);
    else if (old[i].isEqualNode(node)) return;
    else if (node.nodeType === Node.TEXT_NODE) old[i].data = node.data;
    else {
      for (const name of old[i].getAttributeNames()) if (!node.hasAttribute(name)) old[i].removeAttribute(name);
      for (const { name, value } of node.attributes) {
        if (name === "style") old[i].style.cssText = value; // The content policy refuses the attribute.
        else old[i].setAttribute(name, value);
      }
      patch(old[i], node);
    }
  });
  for (const node of old.slice(fresh.length)) node.remove();
}
