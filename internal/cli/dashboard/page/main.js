import { get, NoAnswer } from "./api.js";
import { byId, draw, el } from "./dom.js";
import { drawFindings, health } from "./findings.js";
import { clock } from "./format.js";
import { jobsView, jobView } from "./jobs.js";
import { overview } from "./overview.js";
import { drawPartitions } from "./partitions.js";
import { badge, note, title } from "./parts.js";
import { cohortView, localQueueView, queuesView, queueView } from "./queues.js";
import { namespaceView, quotasView, quotaView } from "./quotas.js";
import { href, route } from "./route.js";
import { knowOwners } from "./search.js";
import { drawShards } from "./shards.js";
import { workersView, workerView } from "./workers.js";

const interval = 1000;

// Each view has a tab, and a function of the snapshot and of its URL's path and parameters.
const views = new Map(Object.entries({
  "": ["", overview],
  jobs: ["jobs", jobsView], job: ["jobs", jobView],
  queues: ["queues", queuesView], queue: ["queues", queueView], localqueue: ["queues", localQueueView], cohort: ["queues", cohortView],
  quotas: ["quotas", quotasView], quota: ["quotas", quotaView], namespace: ["quotas", namespaceView],
  workers: ["workers", workersView], worker: ["workers", workerView],
  shards: ["shards", () => title("", "Shards")],
}));
const noView = [null, () => [title("", "No such view"), note("Choose one above, or search.")]];

let snapshot, drawn;
let turn = 0;

function showHealth(tone, text) {
  draw("health", badge(tone, text));
  document.title = `${text} · Shardfleet`;
}

function showOutage(what, cause) {
  const stale = snapshot ? ` What is below is as of ${clock(snapshot.report.time)}.` : "";
  draw("outage", el("b", "", `${what}.`), ` Trying again.${stale}`, el("p", "", cause));
  byId("outage").hidden = false;
  showHealth("bad", "Disconnected");
}

async function showView() {
  if (!snapshot) return;
  const { view, path, params } = route();
  const [tab, build] = views.get(view) ?? noView;
  const mine = ++turn;
  const content = await build(snapshot, path, params);
  if (mine !== turn) return;
  for (const a of byId("tabs").children) a.ariaCurrent = tab != null && a.hash === href(tab) ? "page" : null;
  document.body.dataset.view = view;
  byId("shards-view").hidden = view !== "shards";
  draw("view", content);
  if (view === "shards") {
    drawPartitions(snapshot);
    drawShards(snapshot);
  }
  if (drawn !== undefined && drawn !== location.hash) scrollTo(0, 0);
  drawn = location.hash;
}

async function refresh() {
  const latest = await get("snapshot");
  const { hub, namespaces, error, report } = latest;
  draw("where", [hub, namespaces?.join(", ") ?? report?.namespace].filter(Boolean).join(" / "));
  if (report) {
    snapshot = latest;
    document.querySelector("main").hidden = false;
    knowOwners(Boolean(report.partitions));
    drawFindings(report);
  }
  if (error) showOutage("The hub cannot be read", error);
  else {
    byId("outage").hidden = true;
    showHealth(...health(report));
  }
  await showView();
}

function fail(error) {
  if (error instanceof NoAnswer) {
    showOutage("The dashboard's server does not answer", "Run the dashboard command again, on the same address.");
    return;
  }
  reportError(error);
  showOutage("This view cannot be drawn", String(error));
}

const poll = () => refresh().catch(fail).finally(() => setTimeout(poll, interval));

for (const event of ["hashchange", "answer"]) addEventListener(event, () => showView().catch(fail));
poll();
