import { plural, sum } from "./format.js";
import { jobsCard } from "./jobs.js";
import { badge, card, facts, failing, link, missing, note, owner, pageOf, pager, stateOf, table, title, unread, usage, whyUnread, worstFirst } from "./parts.js";
import { plots } from "./plot.js";

const ownState = (q) => (q.active ? ["good", "Active"] : failing(q.reason));
const state = (s, q) => (q.namespace ? [q.active ? "idle" : "bad", ownState(q)[1]] : stateOf(s, q, ownState(q)));
const counts = [["Admitted", (q) => plural(q.admitted, "Job"), "figure"], ["Waiting", (q) => plural(q.pending, "Job"), "figure"]];

// A tenant's are its LocalQueues.
export const queuesOf = (s) => worstFirst((s.localQueues ?? s.report.queues).toSorted((a, b) => b.pending - a.pending), (q) => state(s, q));

export function queueTable(s, queues) {
  const name = s.localQueues
    ? [["LocalQueue", (q) => link("localqueue", q.namespace, q.name)], ["Namespace", (q) => link("namespace", q.namespace)]]
    : [["Queue", (q) => link("queue", q.name)], ["Cohort", (q) => q.cohort && link("cohort", q.cohort)]];
  return table("queues", [
    ...name, ["State", (q) => badge(...state(s, q))], ...counts,
    [s.localQueues ? "Use" : "Use against guarantee", (q) => usage(s.gauges[q.namespace ? `localqueue/${q.namespace}/${q.name}` : `queue/${q.name}`], "borrowed"), "wide"],
  ], queues, whyUnread(s, "ClusterQueues") ?? note("No queues."));
}

export function queuesView(s) {
  const page = pageOf(queuesOf(s));
  const cohorts = pageOf([...Map.groupBy(s.report.queues.filter((q) => q.cohort), (q) => q.cohort)].map(([name, members]) =>
    ({ name, members, admitted: sum(members, (q) => q.admitted), pending: sum(members, (q) => q.pending) })), "cohorts");
  return [
    title("", "Queues and cohorts"),
    cohorts.total > 0 && card("Cohorts", "Their queues lend to each other", table("cohorts", [
      ["Cohort", (c) => link("cohort", c.name)], ["Members", (c) => plural(c.members.length, "queue")], ["Owner", (c) => owner(s, c.members[0].replica)], ...counts,
      ["Use against quota", (c) => usage(s.gauges[`cohort/${c.name}`], "over"), "wide"],
    ], cohorts.items), pager(cohorts, "cohorts", "cohorts")),
    card("Queues", "Those with the most waiting Jobs first", queueTable(s, page.items), pager(page, "queues")),
  ];
}

const jobCounts = (q) => ["Jobs", `${plural(q.admitted, "Job")} admitted, ${plural(q.pending, "Job")} waiting`];

export async function queueView(s, [name], params) {
  const q = s.report.queues.find((q) => q.name === name);
  if (!q) return missing(s, "ClusterQueues", name);
  return [
    title("Queue", name, badge(...state(s, q)), facts([jobCounts(q), ["Cohort", q.cohort && link("cohort", q.cohort)], ["Owner", owner(s, q.replica)]])),
    await Promise.all([plots(s, `queue/${name}`, "guarantee"), jobsCard(s, { queue: name }, params)]),
  ];
}

export async function localQueueView(s, [namespace, name], params) {
  const q = s.localQueues?.find((q) => q.namespace === namespace && q.name === name);
  if (!q && unread(s, "ClusterQueues")) return missing(s, "LocalQueues", name);
  return [
    title("LocalQueue", name, q && badge(...state(s, q)), facts([q && jobCounts(q), ["Namespace", link("namespace", namespace)]])),
    await Promise.all([plots(s, `localqueue/${namespace}/${name}`, "guarantee"), jobsCard(s, { namespace, localqueue: name }, params)]),
  ];
}

export async function cohortView(s, [name], params) {
  const members = s.report.queues.filter((q) => q.cohort === name);
  if (members.length === 0) return missing(s, unread(s, "ClusterQueues") ? "ClusterQueues" : "cohorts with queues", name);
  const page = pageOf(members, "queues");
  const [plot, jobs] = await Promise.all([plots(s, `cohort/${name}`, "limit"), jobsCard(s, { cohort: name }, params)]);
  return [
    title("Cohort", name, facts([["Owner", owner(s, members[0].replica)]])),
    plot, card("Queues", "", queueTable(s, page.items), pager(page, "queues", "queues")), jobs,
  ];
}
