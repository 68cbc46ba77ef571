import { get, getSlowly } from "./api.js";
import { el, set } from "./dom.js";
import { clock, number, plural, span, sum } from "./format.js";
import { anchor, badge, card, dim, facts, link, missing, note, owner, pager, table, title, unread, whyUnread } from "./parts.js";
import { here, href } from "./route.js";

const states = { Running: "good", Starting: "idle", Reserved: "idle", Stopping: "warn", Waiting: "idle", Suspended: "idle", Succeeded: "good", Failed: "bad" };
const stateBadge = (job) => (job.unowned ? badge("bad", `No owner, was ${job.state}`) : badge(states[job.state] ?? "idle", job.state));

function starts({ estimate }, now) {
  if (!estimate) return "";
  if (!estimate.start) return "not known";
  return new Date(estimate.start) > new Date(now) ? `in ${span(now, estimate.start)}` : "any moment";
}

const position = (job) => job.position && `${number(job.position)} of ${number(job.waiting)}`;
const queueLink = (s, job) => (job.clusterQueue && !unread(s, "ClusterQueues") ? link("queue", job.clusterQueue) : job.localQueue);
const workerLink = (s, job) => job.worker && (unread(s, "RemoteClusters") ? job.worker : link("worker", job.worker));

export function jobTable(s, jobs) {
  const now = s.report.time;
  return [whyUnread(s, "QueuedWorkloads"), table("jobs", [
    ["Job", (j) => [link("job", j.namespace, j.kind, j.name), j.kind !== "Job" && el("span", "tag", j.kind)]],
    ["State", stateBadge],
    ["Namespace", (j) => link("namespace", j.namespace)],
    ["Queue", (j) => queueLink(s, j)],
    ["GPUs", (j) => number(j.gpus), "figure"],
    ["Priority", (j) => number(j.priority), "figure"],
    ["Worker", (j) => workerLink(s, j)],
    ["Position", position],
    ["Starts", (j) => starts(j, now)],
    ["Reason", (j) => j.reason],
    ["Age", (j) => span(j.created, now), "figure"],
  ], jobs, !unread(s, "QueuedWorkloads") && note("No Jobs."))];
}

// The Jobs of one queue, worker or namespace.
export async function jobsCard(s, filter, { offset = 0 }) {
  const page = await get("jobs", { ...filter, offset });
  return card("Jobs", page.total > 0 && plural(page.total, "Job"), jobTable(s, page.items), pager(page, "Jobs"));
}

export async function jobsView(s, _, params) {
  const page = await get("jobs", params);
  const chip = (state, name, count) => set(anchor(here({ state, offset: 0 }), name, " ", dim(number(count))), { "aria-current": (params.state ?? "") === state });
  const chips = [chip("", "All", sum(Object.values(s.jobCounts), (n) => n)), Object.keys(states).filter((state) => s.jobCounts[state] || state === params.state).map((state) => chip(state, state, s.jobCounts[state] ?? 0))];
  return [
    title("", "Jobs", !unread(s, "QueuedWorkloads") && set(el("nav", "chips", chips), { "aria-label": "Jobs by state" })),
    card("In queue order", "", jobTable(s, page.items), pager(page, "Jobs")),
  ];
}

function logsCard(job, name) {
  if (!job.history.some((step) => step.what === "Admitted")) return card("Logs", "", note("It has not started."));
  const logs = getSlowly("logs", name, job.state);
  return card("Logs", "The end of each container's log",
    logs?.value && set(el("div", "logs", el("pre", "", logs.value)), { id: "logs", tabindex: 0 }),
    logs?.error ? note(logs.error) : !logs?.value && note(logs ? "It has written nothing." : "Reading…"));
}

// The list's own facts are newer than these details of an explanation.
const shownAlready = ["Queue", "Position", "Estimated start"];

export async function jobView(s, [namespace = "", kind = "", name = ""]) {
  const job = await get("job", { namespace, kind, name });
  if (!job) return missing(s, "QueuedWorkloads", `${namespace}/${name}`);
  const now = s.report.time;
  const answer = getSlowly("explanation", { namespace, kind, name }, `${job.state} ${job.reason}`);
  const told = answer?.value ?? {};
  const when = (time) => set(el("time", "", `${span(time, now)} ago`), { datetime: time, title: clock(time) });
  return [
    title(job.kind, job.name, stateBadge(job)),
    el("div", "pair",
      card("Where it stands", "", facts([
        ["Reason", job.reason || told.reason],
        ["Why", told.message || job.message],
        ["What to do", told.advice],
        ["Position", job.position && `${position(job)} waiting Jobs`],
        ["Estimated start", job.estimate && [el("b", "", starts(job, now)), job.estimate.start ? ", " : ": ", job.estimate.note]],
        ["Worker", workerLink(s, job)],
        ["Namespace", link("namespace", job.namespace)],
        ["Queue", [queueLink(s, job), `, priority ${job.priority}`]],
        ["Size", `${plural(job.pods, "pod")}, ${plural(job.gpus, "GPU")} in all`],
        ...(told.details ?? []).filter((d) => !shownAlready.includes(d.name)).map((d) => [d.name, d.value]),
        ["Owners", s.report.partitions && told.owners?.map((o) => el("div", "", owner(s, ["Dead", "Joining"].includes(o.state) ? "" : o.replica), dim(` for ${o.key}`)))],
      ]), answer?.error && note(`It could not be explained: ${answer.error}`)),
      card("History", "", set(el("ol", "history", job.history.map((step) => el("li", "", el("b", "", step.what), " ", step.detail, " ", dim(when(step.time))))), { id: "history" }))),
    logsCard(job, { namespace, kind, name }),
  ];
}

export const allJobs = (state) => anchor(href("jobs", [], { state }), state ? `All ${state.toLowerCase()} Jobs` : "All Jobs");
