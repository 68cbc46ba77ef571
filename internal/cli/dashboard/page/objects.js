// The workers, quotas and queues.
import { badge, bar, byId, el, number, plural, update } from "./dom.js";

// Bounds the page, however large the fleet.
const listed = 500;
const toneOrder = ["bad", "warn"];
const passing = ["NotReported", "Connecting", "Counting", "Reclaiming"];
const failing = (reason) => [passing.includes(reason) ? "warn" : "bad", reason];

let latest;

function workerState(w) {
  if (!w.active) return failing(w.reason);
  return w.unschedulable ? ["warn", "Unschedulable"] : ["good", "Active"];
}

function quotaState(q) {
  if (q.reason === "Auditing") return ["idle", q.reason];
  return q.enforced ? ["good", "Enforced"] : failing(q.reason);
}

const queueState = (q) => (q.active ? ["good", "Active"] : failing(q.reason));

const workerFacts = (w) => [plural(w.jobs, "Job"), plural(w.nodes, "node"), w.allocatable?.cpu && `${w.allocatable.cpu} cpu`];
const quotaFacts = (q) => [plural(q.namespaces, "namespace"), `${number(q.waitingPods)} waiting`];
const queueFacts = (q) => [`${number(q.admitted)} admitted`, `${number(q.pending)} pending`];

function usage(u) {
  const name = u.flavor ? `${u.flavor} · ${u.resource}` : u.resource;
  return [el("span", "", name), bar(u.percent, u.percent >= 100 ? "full" : ""), el("span", "dim", `${u.used} / ${u.limit}`)];
}

function item({ object, state, facts }) {
  return el("article", state[0],
    el("div", "heading", el("h3", "", object.name), badge(...state)),
    el("p", "dim", facts.filter(Boolean).join(" · ")),
    object.usage && el("div", "usage", object.usage.flatMap(usage)));
}

function draw(id, objects, stateOf, factsOf) {
  const wanted = byId("filter").value.trim().toLowerCase();
  const rank = ({ state }) => (toneOrder.includes(state[0]) ? toneOrder.indexOf(state[0]) : toneOrder.length);
  const items = objects
    .map((object) => ({ object, state: stateOf(object), facts: [...factsOf(object), object.replica || (latest.partitions && "no owner")] }))
    .filter(({ object, state }) => [object.name, object.replica, state[1]].some((text) => text.toLowerCase().includes(wanted)))
    .sort((a, b) => rank(a) - rank(b));
  let note = "";
  if (items.length === 0) note = objects.length ? "None matches the filter." : "None to show.";
  if (items.length > listed) note = `And ${number(items.length - listed)} more: use the filter.`;
  update(id, { shown: items.slice(0, listed), note }, ({ shown }) => [...shown.map(item), note && el("p", "dim", note)]);
}

export function drawObjects(report) {
  latest = report;
  byId("objects").classList.toggle("many-workers", report.workers.length > 6);
  draw("workers", report.workers, workerState, workerFacts);
  draw("quotas", report.quotas, quotaState, quotaFacts);
  draw("queues", report.queues, queueState, queueFacts);
}

byId("filter").addEventListener("input", () => drawObjects(latest));
