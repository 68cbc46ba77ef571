// The search box, as a combobox: "/" goes to it, the arrows choose, and Enter opens.
import { get } from "./api.js";
import { byId, draw, el, set } from "./dom.js";
import { number } from "./format.js";
import { dim } from "./parts.js";
import { href } from "./route.js";

const input = byId("search");
let found = { total: 0, items: [] };
let chosen = 0;
let asked = Promise.resolve();
let ownersKnown = false;

export function knowOwners(known) {
  ownersKnown = known;
}

function option({ view, path, replica, unseen }, i) {
  const where = unseen ? "if it exists: no quota, queue or Job" : path.length > 1 && `in ${path[0]}`;
  return set(el("a", "", el("span", "tag", view === "job" ? path[1] : view), el("b", "", path.at(-1)), dim(where), el("span", "owner dim", replica || (ownersKnown && "no owner"))),
    { href: href(view, path), id: `hit-${i}`, role: "option", tabindex: -1, "aria-selected": i === chosen });
}

function show(open) {
  const { total, items, error } = found;
  byId("results").hidden = !open;
  draw("hits", items.map(option));
  draw("hit-count", error ?? (total > items.length ? `The first ${items.length} of ${number(total)} matches` : `${total} ${total === 1 ? "match" : "matches"}`));
  set(input, { "aria-expanded": open, "aria-activedescendant": open && items.length ? `hit-${chosen}` : "" });
  if (open) byId(`hit-${chosen}`)?.scrollIntoView({ block: "nearest" });
}

async function ask() {
  const text = input.value;
  const answer = text.trim() ? await get("search", { text }).catch(() => ({ items: [], error: "The search did not answer." })) : { total: 0, items: [] };
  if (text !== input.value) return;
  [found, chosen] = [answer, 0];
  show(text.trim() !== "" && document.activeElement === input);
}

function open(url) {
  location.hash = url;
  input.value = "";
  asked = ask();
  byId("view").focus({ preventScroll: true });
}

for (const event of ["input", "focus"]) input.addEventListener(event, () => (asked = ask()));
input.addEventListener("blur", () => show(false));
input.addEventListener("keydown", async (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape") show(false);
  if (!step && event.key !== "Enter") return;
  event.preventDefault();
  await asked; // A quick typist's key is meant for the results of all that was typed.
  const { items } = found;
  if (items.length === 0) return;
  if (step) {
    chosen = (chosen + step + items.length) % items.length;
    show(true);
  } else open(href(items[chosen].view, items[chosen].path));
});

// The box keeps the focus, or the list would close before the click.
byId("results").addEventListener("mousedown", (event) => event.preventDefault());
byId("hits").addEventListener("click", (event) => {
  const hit = event.target.closest("a");
  if (hit && !event.ctrlKey && !event.metaKey) open(hit.hash);
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === input || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  input.focus();
});
