// All that a view shows is in its URL: #/view/path?params.

export function href(view, path = [], params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#/${[view, ...path].map(encodeURIComponent).join("/")}${query && `?${query}`}`;
}

function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // It names nothing, and the view says so.
  }
}

export function route() {
  const [where, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, ...path] = where.split("/").map(decode);
  return { view, path, params: Object.fromEntries(new URLSearchParams(query)) };
}

// The present URL, with some parameters changed.
export function here(changes) {
  const { view, path, params } = route();
  return href(view, path, { ...params, ...changes });
}
