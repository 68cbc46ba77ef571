// Quotas, and the namespaces under them.
import { get } from "./api.js";
import { plural } from "./format.js";
import { jobsCard } from "./jobs.js";
import { badge, card, facts, failing, link, missing, note, owner, pageOf, pager, stateOf, table, title, unread, usage, whyUnread, worstFirst } from "./parts.js";
import { plots } from "./plot.js";

function ownState(s, q) {
  const gauges = s.gauges[`quota/${q.name}`];
  if (q.reason === "Auditing") return ["idle", q.reason];
  if (!q.enforced && !unread(s, "ClusterQuotas")) return failing(q.reason);
  if (gauges.some((g) => g.used > g.limit)) return ["bad", "Exceeded"];
  if (gauges.some((g) => g.used === g.limit && g.limit > 0)) return ["warn", "Full"];
  return q.enforced ? ["good", "Enforced"] : ["idle", "Has room"];
}

const state = (s, q) => stateOf(s, q, ownState(s, q));

export function quotasView(s) {
  const page = pageOf(worstFirst(s.report.quotas, (q) => state(s, q)));
  const whole = unread(s, "ClusterQuotas") ? [] : [
    ["Covers", (q) => plural(q.namespaces, "namespace"), "figure"], ["Waiting", (q) => plural(q.waitingPods, "pod"), "figure"], ["Owner", (q) => owner(s, q.replica)],
  ];
  return [title("", "Quotas"), card("All quotas", "Each limits the sum over its namespaces", table("quotas", [
    ["Quota", (q) => link("quota", q.name)], ["State", (q) => badge(...state(s, q))], ...whole,
    ["Use against limit", (q) => usage(s.gauges[`quota/${q.name}`], "over"), "wide"],
  ], page.items, (unread(s, "ClusterQuotas") && whyUnread(s, s.namespaces ? "QuotaShares" : "ClusterQuotas")) ?? note("No quotas.")), pager(page, "quotas"))];
}

function shareTable(s, names, page, empty) {
  return table("shares", [
    ...names, ["Waiting", (share) => plural(share.waitingPods, "pod"), "figure"], ["Its use of the whole limit", (share) => usage(share.gauges, "over"), "wide"],
  ], page.items, whyUnread(s, "QuotaShares") ?? note(empty));
}

export async function quotaView(s, [name], { offset = 0 }) {
  const q = s.report.quotas.find((q) => q.name === name);
  if (!q) return missing(s, "ClusterQuotas", name);
  const [plot, page] = await Promise.all([plots(s, `quota/${name}`, "limit"), get("shares", { quota: name, offset })]);
  const names = [["Namespace", (share) => link("namespace", share.namespace)], ["Owner", (share) => owner(s, share.replica)]];
  return [
    title("Quota", name, badge(...state(s, q)), facts([["Owner", owner(s, q.replica)]])), plot,
    card("Namespaces", s.namespaces ? "Only those that this page reads" : "Those that use the most first", shareTable(s, names, page, "It selects no namespace."), pager(page, "namespaces")),
  ];
}

export async function namespaceView(s, [namespace = ""], params) {
  if (s.namespaces && !s.namespaces.includes(namespace)) return [title("Namespace", namespace), card("Not read", "", note(`This page reads only ${s.namespaces.join(", ")}. Name others with --namespaces.`))];
  const [replica, page, jobs] = await Promise.all([get("owner", { namespace }), get("shares", { namespace, offset: params.quotas ?? 0 }), jobsCard(s, { namespace }, params)]);
  return [
    title("Namespace", namespace, facts([["Owner", owner(s, replica)]])),
    card("Quotas", "", shareTable(s, [["Quota", (share) => link("quota", share.quota)]], page, "No quota covers it."), pager(page, "quotas", "quotas")), jobs,
  ];
}
