// What is amiss, at the top of every view.
import { draw, el } from "./dom.js";
import { plural } from "./format.js";
import { anchor, badge } from "./parts.js";
import { href } from "./route.js";

// Every other notice is a warning.
const routine = ["Handover", "Updating", "Connecting", "Counting", "NotReported", "Reclaiming", "ChangingCohort"];
const views = { cluster: "worker", quota: "quota", queue: "queue" };
const listed = 100;

const warningsOf = (report) => report.notices.filter((f) => !routine.includes(f.reason));

export function health(report) {
  if (report.problems.length) return ["bad", plural(report.problems.length, "problem")];
  if (warningsOf(report).length) return ["warn", plural(warningsOf(report).length, "warning")];
  return report.health === "Healthy" ? ["good", "Healthy"] : ["idle", "Partly read"];
}

function subject(object) {
  const [kind, name] = object.split("/");
  if (kind === "replica") return anchor(href("shards"), object);
  return views[kind] ? anchor(href(views[kind], [name]), `${views[kind]}/${name}`) : object;
}

export function drawFindings(report) {
  const findings = [
    ...report.problems.map((f) => ({ ...f, tone: "bad" })),
    ...warningsOf(report).map((f) => ({ ...f, tone: "warn" })),
    ...[...Map.groupBy(report.unread, (u) => u.why)].map(([why, all]) =>
      ({ reason: "Not read", message: `${all.map((u) => u.what).join(", ")}: ${why}`, tone: why === "forbidden" ? "idle" : "warn" })),
    ...report.notices.filter((f) => routine.includes(f.reason)).map((f) => ({ ...f, tone: "idle" })),
  ];
  draw("findings",
    findings.slice(0, listed).map((f) => el("li", f.tone, badge(f.tone, f.reason), f.object && el("b", "", subject(f.object)), el("span", "message", f.message))),
    findings.length > listed && el("li", "idle dim", `And ${plural(findings.length - listed, "other")}, which the status command lists.`));
}
