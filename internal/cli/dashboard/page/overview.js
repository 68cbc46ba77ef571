// The findings, the totals and the table of shards.
import { badge, bar, el, number, update } from "./dom.js";
import { hue, parseSet } from "./replicas.js";

const sum = (items, amount) => items.reduce((total, item) => total + Number(amount(item)), 0);

export function drawFindings(report) {
  const findings = [
    ...report.problems.map((f) => ({ ...f, tone: "bad" })),
    ...report.unread.map((u) => ({ object: u.what, reason: "Not read", message: u.why, tone: "warn" })),
    ...report.notices.map((f) => ({ ...f, tone: "idle" })),
  ];
  update("findings", findings, () => findings.map((f) =>
    el("li", f.tone, badge(f.tone, f.reason), el("b", "", f.object), el("span", "message", f.message))));
}

export function drawTotals({ replicas, partitions, workers, quotas, queues, epoch }) {
  const alive = sum(replicas, (r) => r.state !== "Dead");
  const served = partitions && partitions.owned + partitions.moving;
  const audited = sum(quotas, (q) => q.reason === "Auditing");
  const totals = [
    ["Replicas", alive, replicas.some((r) => r.state === "Unknown") ? "in the ShardMap" : `of ${replicas.length} alive`],
    partitions && ["Partitions", served, partitions.moving ? `served, ${partitions.moving} moving` : `served, epoch ${epoch}`],
    ["Workers", sum(workers, (w) => w.active), `of ${number(workers.length)} active`],
    ["Jobs", sum(queues, (q) => q.admitted), `admitted, ${number(sum(queues, (q) => q.pending))} pending`],
    ["Quotas", sum(quotas, (q) => q.enforced), `of ${number(quotas.length - audited)} enforced${audited ? `, ${number(audited)} in audit` : ""}`],
  ].filter(Boolean);
  update("totals", totals, () => totals.map(([name, value, rest]) =>
    el("div", "card", el("dt", "dim", name), el("dd", "", el("b", "", number(value)), el("span", "dim", rest)))));
}

const stateTones = { Active: "good", Dead: "bad", Joining: "warn", Leaving: "warn" };

const columns = [
  ["namespaces", "Namespaces", "Those with a quota or a LocalQueue"],
  ["workers", "Workers"],
  ["quotas", "Quotas"],
  ["queues", "Queues"],
  ["configs", "Configs"],
  ["pods", "Pods", "Waiting pods, and running ones under a quota that limits pods"],
  ["jobs", "Jobs", "A Job counts once each for its namespace, its queue and its worker"],
  ["nodes", "Nodes", "The nodes of its workers"],
];

function heading(name, explanation = "") {
  return Object.assign(el("th", "", name), { title: explanation, scope: "col" });
}

function amount(value, most, note) {
  return el("td", value ? "" : "dim", el("div", "amount", el("span", "", number(value)), bar(most && (100 * value) / most), note));
}

export function drawShards({ replicas, coordinator }) {
  const shards = replicas.map(({ name, state, partitions, warming, releasing, load }) => ({
    name, state, partitions, ...load,
    warming: parseSet(warming).length, releasing: parseSet(releasing).length, coordinator: name === coordinator,
  }));
  const most = (field) => Math.max(...shards.map((s) => s[field]));
  const handover = (s) => [s.warming && `+${s.warming} warming`, s.releasing && `−${s.releasing} releasing`].filter(Boolean).join(", ");
  update("shards", shards, () => [
    el("thead", "", el("tr", "", heading("Replica"), heading("State"), heading("Partitions"), columns.map(([, ...text]) => heading(...text)))),
    el("tbody", "", shards.map((s, i) => el("tr", hue(s.name, i),
      el("th", "", el("i", "swatch"), s.name, s.coordinator && el("span", "tag", "coordinator")),
      el("td", "", badge(stateTones[s.state] ?? "idle", s.state)),
      amount(s.partitions, most("partitions"), handover(s) && el("small", "dim", handover(s))),
      columns.map(([field]) => amount(s[field], most(field)))))),
  ]);
}
