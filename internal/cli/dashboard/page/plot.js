// Use against its guarantee or limit, over time.
import { get } from "./api.js";
import { el, set } from "./dom.js";
import { clock, unitOf } from "./format.js";
import { card, dim, gaugeName, gaugeText, gpusFirst } from "./parts.js";

const [shortest, longest] = [60e3, 3600e3];
const svg = (tag, attributes) => set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);

function plot(gauge, points, now, limitName) {
  const start = Math.max(now - longest, Math.min(points[0]?.time ?? now, now - shortest));
  const steps = points
    .map(({ time, gauges }, i) => ({ from: Math.max(time, start), to: points[i + 1]?.time ?? now, ...gauges?.find((g) => gaugeName(g) === gaugeName(gauge)) }))
    .filter((step) => step.to >= step.from);
  const top = Math.max(gauge.used, gauge.limit ?? 0, ...steps.flatMap((step) => [step.used ?? 0, step.limit ?? 0])) || 1;
  const x = (time) => ((1000 * (time - start)) / (now - start)).toFixed(1);
  const y = (amount) => (100 - (100 * amount) / top).toFixed(1);
  const line = (field) => steps.map((step, i) =>
    (step[field] == null ? "" : `${steps[i - 1]?.[field] == null ? "M" : "L"}${x(step.from)} ${y(step[field])}H${x(step.to)}`)).join("");
  const area = steps.map((step) => (step.used == null ? "" : `M${x(step.from)} 100V${y(step.used)}H${x(step.to)}V100Z`)).join("");

  const past = limitName === "limit" ? "over" : "borrowed";
  const picture = svg("svg", { viewBox: "0 0 1000 100", preserveAspectRatio: "none", role: "img", "aria-label": `${gaugeName(gauge)} since ${clock(start)}, now ${gaugeText(gauge, past)}` });
  picture.append(svg("path", { class: "area", d: area }), svg("path", { class: "limit", d: line("limit") }), svg("path", { class: "used", d: line("used") }));
  const [, write] = unitOf(gauge.resource, Math.max(gauge.used, gauge.limit ?? 0) || top);
  return el("figure", "plot",
    el("figcaption", "heading", dim(gaugeName(gauge)), el("b", "", gaugeText(gauge, past))),
    el("div", "axis y dim", el("span", "", write(top)), el("span", "", "0")), picture,
    el("div", "axis x dim", el("span", "", clock(start)), el("span", "", "now")));
}

export async function plots(s, subject, limitName, most = Infinity) {
  const gauges = gpusFirst(s.gauges[subject]).slice(0, most);
  if (gauges.length === 0) return null;
  const points = (await get("plot", { subject })).map((p) => ({ ...p, time: Date.parse(p.time) }));
  const now = Math.max(Date.parse(s.report.time), points.at(-1)?.time ?? 0);
  const limited = gauges.some((g) => g.limit != null);
  return card(limited ? `Use against ${limitName}` : "Use", [el("i", "key used"), "use", limited && [el("i", "key limit"), limitName]],
    el("div", "plots", gauges.map((g) => plot(g, points, now, limitName))));
}
