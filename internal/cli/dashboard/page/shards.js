// The table of replicas, and what each one's shard holds.
import { draw, el } from "./dom.js";
import { number } from "./format.js";
import { badge, bar, dim, note, table, unread, whyUnread } from "./parts.js";
import { hue, parseSet } from "./replicas.js";

const tones = { Active: "good", Dead: "bad", Joining: "warn", Leaving: "warn" };

// Each has the kinds that it is counted from.
const loads = [
  ["namespaces", "Namespaces", "QuotaShares", "LocalQueues"],
  ["workers", "Workers", "RemoteClusters"],
  ["quotas", "Quotas", "ClusterQuotas"],
  ["queues", "Queues", "ClusterQueues"],
  ["configs", "Configs", "CustomConfigs"],
  ["pods", "Pods", "QuotaShares"],
  ["jobs", "Jobs", "LocalQueues", "ClusterQueues", "QueuedWorkloads"],
  ["nodes", "Nodes", "RemoteClusters"],
];
const namespaced = ["QuotaShares", "LocalQueues"];

function handover(r) {
  const [warming, releasing] = [r.warming, r.releasing].map((text) => parseSet(text).length);
  return [warming && `+${warming} warming`, releasing && `−${releasing} releasing`].filter(Boolean).join(", ");
}

export function drawShards(s) {
  const { replicas, coordinator } = s.report;
  const amount = (of) => {
    const most = Math.max(...replicas.map(of));
    return (r) => el("div", `amount ${hue(r.name, replicas.indexOf(r))}`, number(of(r)), bar(["", (100 * of(r)) / most]));
  };
  const known = (kind) => !unread(s, kind) && !(s.namespaces && namespaced.includes(kind));
  const partitions = amount((r) => r.partitions);
  draw("replicas", table("shards", [
    ["Replica", (r) => [el("i", `swatch ${hue(r.name, replicas.indexOf(r))}`), el("b", "", r.name), r.name === coordinator && el("span", "tag", "coordinator")]],
    ["State", (r) => (r.late ? badge("warn", "Late Lease") : badge(tones[r.state] ?? "idle", r.state))],
    ["Partitions", (r) => (s.report.partitions ? [partitions(r), el("small", "dim", handover(r))] : dim("not read"))],
    ...loads.map(([field, name, ...kinds]) => [name, s.report.partitions && kinds.every(known) ? amount((r) => r.load[field]) : () => dim("not read")]),
  ], replicas, whyUnread(s, "Leases") ?? note("No replicas.")));
}
