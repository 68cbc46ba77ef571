import { el } from "./dom.js";
import { number, plural, sum } from "./format.js";
import { jobsCard } from "./jobs.js";
import { badge, bar, card, dim, facts, failing, gaugeName, link, missing, note, owner, pageOf, pager, stateOf, table, title, unread, whyUnread, worstFirst } from "./parts.js";

const uses = ["busy", "held", "idle"];
// A node with more is drawn as a bar.
const mostSquares = 16;

export const gpuBar = (g) => bar(...uses.map((use) => [`gpu-${use}`, (100 * g[use]) / g.all]));
export const gpuKey = (g) => uses.map((use) => el("span", "keyed", el("i", `square gpu-${use}`), g ? `${number(g[use])} ${use}` : use));

function ownState(w) {
  if (!w.active) return failing(w.reason);
  if (w.evicting) return ["warn", "Draining"];
  return w.unschedulable ? ["warn", "Cordoned"] : ["good", "Active"];
}

const state = (s, w) => stateOf(s, w, ownState(w));
const nodes = (w) => (w.nodes || w.allocatable ? plural(w.nodes, "node") : dim("not reported"));
const gpusOf = (s, w) => s.workerGPUs?.filter((g) => g.worker === w.name) ?? [];

function whyNoGPUs(s, w) {
  const u = s.uncounted?.find((u) => u.what === `the nodes of ${w.name}` || u.what === "WorkerOffers");
  return u ? `Not read: ${u.why}` : "No GPUs";
}

function gpuUsage(s, w) {
  const gpus = gpusOf(s, w);
  if (gpus.length === 0) return dim(whyNoGPUs(s, w));
  return el("div", "usage", gpus.map((g) => [dim(gaugeName(g)), gpuBar(g), el("span", "", `${number(g.idle)} of ${plural(g.all, "GPU")} idle`)]));
}

export function workersView(s) {
  const page = pageOf(worstFirst(s.report.workers, (w) => state(s, w)));
  return [title("", "Workers"), card("All workers", gpuKey(), table("workers", [
    ["Worker", (w) => link("worker", w.name)], ["State", (w) => badge(...state(s, w))], ["Size", nodes, "figure"],
    ["Runs", (w) => (unread(s, "QueuedWorkloads") || s.namespaces ? dim("not read") : plural(w.jobs, "Job")), "figure"],
    ["Owner", (w) => owner(s, w.replica)], ["GPUs", (w) => gpuUsage(s, w), "wide"],
  ], page.items, whyUnread(s, "RemoteClusters") ?? note("No worker has joined.")), pager(page, "workers"))];
}

function likeNodes(n) {
  const picture = n.all > mostSquares ? gpuBar(n) : el("div", "squares", uses.map((use) => Array.from({ length: n[use] }, () => el("i", `square gpu-${use}`))));
  return el("li", "", el("b", "", plural(n.nodes, "node")), picture, dim(`${n.nodes > 1 ? "each " : ""}${uses.filter((use) => n[use]).map((use) => `${number(n[use])} ${use}`).join(", ")}`));
}

export async function workerView(s, [name], params) {
  const w = s.report.workers.find((w) => w.name === name);
  if (!w) return missing(s, "RemoteClusters", name);
  const cards = gpusOf(s, w).map((g) => card(`${gaugeName(g)}: ${plural(g.all, "GPU")} on ${plural(sum(g.nodes ?? [], (n) => n.nodes), "node")}`, gpuKey(g),
    g.whyIdle && note(`Idle while Jobs wait: ${g.whyIdle}`), el("ul", "nodes", g.nodes?.map(likeNodes))));
  return [
    title("Worker", name, badge(...state(s, w)), facts([["Size", nodes(w)], ["Owner", owner(s, w.replica)]])),
    cards.length ? cards : card("GPUs", "", note(whyNoGPUs(s, w))), await jobsCard(s, { worker: name }, params),
  ];
}
