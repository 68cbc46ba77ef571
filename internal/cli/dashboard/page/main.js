import { badge, byId, el, plural, update } from "./dom.js";
import { drawObjects } from "./objects.js";
import { drawFindings, drawShards, drawTotals } from "./overview.js";
import { drawPartitions } from "./partitions.js";

const interval = 1000;
// Longer than the server waits for the hub.
const patience = 15000;

let lastSeen;

function showHealth(tone, text) {
  update("health", [tone, text], () => [badge(tone, text)]);
  document.title = `${text} · Shardfleet`;
}

function showOutage(title, cause) {
  const stale = lastSeen ? ` What is below is as of ${new Date(lastSeen).toLocaleTimeString()}.` : "";
  update("outage", [title, cause, stale], () => [el("b", "", `${title}.`), ` Trying again.${stale}`, el("p", "", cause)]);
  byId("outage").hidden = false;
  showHealth("bad", "Disconnected");
}

function show(snapshot) {
  const { hub, error, report } = snapshot;
  update("where", [hub, report?.namespace], (parts) => [parts.filter(Boolean).join(" / ")]);
  if (report) {
    lastSeen = report.time;
    document.querySelector("main").hidden = false;
    drawFindings(report);
    drawTotals(report);
    drawPartitions(snapshot);
    drawShards(report);
    drawObjects(report);
  }
  if (error) {
    showOutage("The hub cannot be read", error);
    return;
  }
  byId("outage").hidden = true;
  if (report.health === "Unhealthy") showHealth("bad", plural(report.problems.length, "problem"));
  else showHealth(report.health === "Healthy" ? "good" : "warn", report.health);
}

async function fetchSnapshot() {
  const response = await fetch("snapshot", { signal: AbortSignal.timeout(patience) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function poll() {
  try {
    await fetchSnapshot().then(show, () => showOutage("The dashboard's server does not answer", "Run the dashboard command again, on the same address."));
  } finally {
    setTimeout(poll, interval);
  }
}

poll();
