import { get } from "./api.js";
import { el, set } from "./dom.js";
import { number, plural, sum } from "./format.js";
import { allJobs, jobTable } from "./jobs.js";
import { anchor, card, dim, link, note, unread, whyUnread } from "./parts.js";
import { plots } from "./plot.js";
import { queuesOf, queueTable } from "./queues.js";
import { href } from "./route.js";
import { gpuBar, gpuKey } from "./workers.js";

const shown = 5;

function totals(s) {
  const { workers, replicas } = s.report;
  const count = (...states) => sum(states, (state) => s.jobCounts[state] ?? 0);
  const taking = workers.filter((w) => w.active && !w.unschedulable && (w.replica || !s.report.partitions));
  const total = (name, url, kind, value, rest) => el("li", "card", anchor(url, name),
    el("p", "", unread(s, kind) ? dim("not read") : [el("b", "", number(value)), " ", dim(rest)]));
  const jobs = (name, state, rest) => total(name, href("jobs", [], { state }), "QueuedWorkloads", count(state), (count(state) === 1 ? "Job" : "Jobs") + rest);
  const starting = count("Reserved", "Starting");
  return set(el("ul", "",
    jobs("Running", "Running", starting ? `, and ${number(starting)} starting` : ""), jobs("Waiting", "Waiting", ""),
    total("Taking Jobs", href("workers"), "RemoteClusters", taking.length, `of ${plural(workers.length, "worker")}`),
    total("Alive", href("shards"), "Leases", replicas.filter((r) => r.state !== "Dead" && !r.late).length, `of ${plural(replicas.length, "replica")}`)), { id: "totals" });
}

function gpus(s) {
  const hidden = whyUnread(s, "RemoteClusters") ?? whyUnread(s, "WorkerOffers");
  const unseen = s.uncounted?.filter((u) => u.what.startsWith("the nodes of ")).length;
  const wasted = (s.workerGPUs ?? []).filter((g) => g.whyIdle).toSorted((a, b) => b.idle - a.idle);
  return set(card("GPUs", anchor(href("workers"), "All workers"),
    s.gpus?.map((g) => el("div", "gpus",
      el("div", "heading", el("p", "", el("b", "", number(g.all)), " ", dim(g.resource)), el("p", "", gpuKey(g))), gpuBar(g))),
    hidden ?? (!s.gpus && !unseen && note("No worker has GPUs.")),
    wasted.slice(0, 2).map((g) => el("p", "note", link("worker", g.worker), ` has ${plural(g.idle, "GPU")} idle while Jobs wait: `, dim(g.whyIdle))),
    wasted.length > 2 && note(`And ${number(wasted.length - 2)} more like them.`),
    unseen > 0 && note(`Not counted: ${plural(unseen, "worker")} whose nodes could not be read.`)), { id: "gpus" });
}

export async function overview(s) {
  const state = s.jobCounts.Waiting ? "Waiting" : "";
  const [plot, jobs] = await Promise.all([plots(s, "fleet", "guarantee", 1), get("jobs", { state })]);
  return [
    el("h2", "unseen", "Overview"), totals(s), el("div", "pair", gpus(s), plot),
    card("Queues", anchor(href("queues"), "All queues"), queueTable(s, queuesOf(s).slice(0, shown))),
    card(state ? "Waiting Jobs" : "Jobs", allJobs(state), jobTable(s, jobs.items.slice(0, shown))),
  ];
}
