// What the views are made of.
import { el, set } from "./dom.js";
import { isGPU, number, unitOf } from "./format.js";
import { here, href, route } from "./route.js";

// The server's too.
const pageSize = 50;

// A tone is good, warn, bad or idle. Each has a sign as well as a colour.
export const badge = (tone, text) => el("span", `badge ${tone}`, text);
export const anchor = (url, ...text) => set(el("a", "", text), { href: url });
export const link = (view, ...path) => set(anchor(href(view, path), path.at(-1)), { title: path.at(-1) });
export const dim = (...text) => el("span", "dim", text);
export const note = (...text) => el("p", "note dim", text);
export const card = (name, aside, ...body) => el("section", "card", el("div", "heading", el("h3", "", name), el("p", "dim", aside)), body);
export const title = (kind, name, ...rest) => el("div", "title", el("h2", "", kind && dim(kind, " "), name), rest);
export const facts = (pairs) => el("dl", "facts", pairs.filter((pair) => pair?.[1]).map(([name, value]) => [el("dt", "dim", name), el("dd", "", value)]));

export const unread = (s, kind) => s.report.unread.find((u) => u.what.startsWith(kind));

// Says why a list is empty or incomplete, if that is because it could not be read.
export function whyUnread(s, kind) {
  const u = unread(s, kind);
  return u && note(`${u.what} could not be read: ${u.why}.`);
}

export const missing = (s, kind, name) => [title("", name), card("Not found", "", whyUnread(s, kind) ?? note(`The hub has none of this name among its ${kind}.`))];

export function owner(s, replica) {
  if (replica) return anchor(href("shards"), replica);
  return s.report.partitions ? badge("bad", "No owner") : dim("not read");
}

const passing = ["NotReported", "Connecting", "Counting", "Reclaiming", "ChangingCohort"];
export const failing = (reason) => [passing.includes(reason) ? "warn" : "bad", reason];

// Without an owner, an object's status is only the last that was written.
export function stateOf(s, object, [tone, text]) {
  if (object.replica) return [tone, text];
  if (s.report.partitions) return ["bad", `No owner, was ${text}`];
  return [tone === "good" ? "idle" : tone, text];
}

const tones = ["bad", "warn"];
export const worstFirst = (items, state) => items.toSorted((a, b) => rank(state(a)) - rank(state(b)));
const rank = ([tone]) => (tones.includes(tone) ? tones.indexOf(tone) : tones.length);

// A column is a heading, a function that makes its cell, and perhaps a class.
export function table(id, columns, items, empty) {
  if (items.length === 0) return empty;
  return set(el("div", "scroll", set(el("table", "",
    el("thead", "", el("tr", "", columns.map(([name, , look]) => set(el("th", look, name), { scope: "col" })))),
    el("tbody", "", items.map((item) => el("tr", "", columns.map(([, cell, look]) => el("td", look, cell(item) || dim("–"))))))), { id })), { tabindex: 0 });
}

export function pageOf(all, param = "offset") {
  const offset = Math.floor(Math.max(0, Math.min(Number(route().params[param]) || 0, all.length - 1)) / pageSize) * pageSize;
  return { total: all.length, offset, items: all.slice(offset, offset + pageSize) };
}

export function pager({ total, offset, items }, noun, param = "offset") {
  const step = (text, to) => (to >= 0 && to < total ? anchor(here({ [param]: to }), text) : dim(text));
  return total > pageSize && el("p", "pager",
    dim(`${number(offset + 1)} to ${number(offset + items.length)} of ${number(total)} ${noun}`), step("Previous", offset - pageSize), step("Next", offset + pageSize));
}

// Each part is a class and a percentage.
export function bar(...parts) {
  return el("span", "bar", parts.map(([look, percent]) => {
    const fill = el("i", look);
    fill.style.width = `${Math.min(percent || 0, 100).toFixed(1)}%`;
    return fill;
  }));
}

export const gaugeName = (g) => (g.flavor ? `${g.flavor} · ${g.resource}` : g.resource);
export const gpusFirst = (gauges = []) => gauges.toSorted((a, b) => isGPU(b.resource) - isGPU(a.resource));

export function gaugeText({ resource, used, limit, lent }, past) {
  const [unit, write] = unitOf(resource, Math.max(used, limit ?? 0));
  const amounts = `${write(used)}${limit == null ? "" : ` of ${write(limit)}`} ${unit}`.trim();
  return [amounts, used > limit && `${write(used - limit)} ${past}`, lent && `${write(lent)} lent`].filter(Boolean).join(", ");
}

// past is the word for use beyond the limit: "borrowed" or "over".
export function usage(gauges, past) {
  return gauges?.length > 0 && el("div", "usage", gpusFirst(gauges).map((g) => {
    const percent = (amount) => (100 * amount) / Math.max(g.used, g.limit);
    return [dim(gaugeName(g)),
      g.limit == null ? el("span") : bar(["", percent(Math.min(g.used, g.limit))], [past, percent(Math.max(g.used - g.limit, 0))]),
      el("span", "", gaugeText(g, past))];
  }));
}
