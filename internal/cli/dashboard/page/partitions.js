// The picture of the partitions. By replica, position and a label tell the owner, so it works
// without colour and with more replicas than there are colours.
import { byId, draw, el } from "./dom.js";
import { plural } from "./format.js";
import { hue, ordinal, parseSet, serves } from "./replicas.js";

const count = 1024;
const narrow = matchMedia("(max-width: 700px)");
const grid = byId("partitions");
const cells = Array.from({ length: count }, () => el("i", "cell"));
grid.append(...cells);

let latest, partitions, pointed;

function assign(replicas) {
  const all = cells.map((_, number) => ({ number, band: replicas.length }));
  replicas.forEach((replica, band) => {
    for (const p of parseSet(replica.owned)) Object.assign(all[p], { band, owner: replica });
    for (const p of parseSet(replica.releasing)) Object.assign(all[p], { band, owner: replica, releasing: true });
    for (const p of parseSet(replica.warming)) Object.assign(all[p], { next: replica });
  });
  for (const p of all) {
    p.unowned = !p.owner || !serves(p.owner);
    p.moving = !p.unowned && Boolean(p.next || p.releasing);
  }
  return all;
}

function classOf(p, keys) {
  const look = p.unowned ? "unowned" : hue(p.owner.name, p.band);
  return ["cell", look, p.moving && "moving", keys[p.number] && "busy"].filter(Boolean).join(" ");
}

export function drawPartitions(snapshot) {
  latest = snapshot;
  const { report, keys } = snapshot;
  grid.closest("section").hidden = !report.partitions;
  if (!report.partitions) return;
  const { owned, moving, unowned } = report.partitions;
  grid.ariaLabel = `${owned} partitions owned, ${moving} in a handover, ${unowned} with no live owner`;

  partitions = assign(report.replicas);
  const byReplica = byId("order").querySelector(":checked").value === "replica";
  const order = byReplica ? partitions.toSorted((a, b) => a.band - b.band || a.moving - b.moving) : partitions;
  const rows = narrow.matches ? 32 : 16;
  const columns = count / rows;
  order.forEach((p, i) => {
    const [x, y] = byReplica ? [Math.floor(i / rows), i % rows] : [i % columns, Math.floor(i / columns)];
    cells[p.number].className = classOf(p, keys);
    cells[p.number].style.translate = `${x * 100}% ${y * 100}%`;
  });
  drawBands(byReplica ? Map.groupBy(order, (p) => p.band) : new Map());
  describePointed();
}

function drawBands(groups) {
  const characterWidth = 7.5;
  const bands = [...groups.values()].map((group) => {
    const { owner, band, unowned } = group[0];
    const name = owner?.name ?? "no owner";
    const room = (grid.clientWidth * group.length) / count / characterWidth;
    const label = name.length <= room ? name : (ordinal(name) ?? "");
    return { name, label, size: group.length, look: `${unowned ? "unowned" : hue(name, band)} ${room < 2 ? "tight" : ""}` };
  });
  draw("bands", bands.map(({ name, label, size, look }) => {
    const band = el("span", look, label);
    band.title = name;
    band.style.flexGrow = size;
    return band;
  }));
}

function describePointed() {
  const p = partitions?.[pointed];
  if (!p) {
    byId("pointed").textContent = "Point at a partition to see its keys";
    return;
  }
  const { count = 0, names = [] } = latest.keys[p.number] ?? {};
  const more = count > names.length ? ` and ${plural(count - names.length, "other")}` : "";
  const owner = p.owner ? p.owner.name + (p.unowned ? ` (${p.owner.state})` : "") : "no owner";
  byId("pointed").textContent =
    `Partition ${p.number} · ${owner}${p.next ? ` → ${p.next.name}` : ""} · ${names.join(", ") || "no keys"}${more}`;
}

function point(index) {
  pointed = index;
  describePointed();
}

const redraw = () => latest && drawPartitions(latest);
grid.addEventListener("pointerover", (event) => point(cells.indexOf(event.target)));
grid.addEventListener("mouseleave", () => point(-1));
byId("order").addEventListener("change", redraw);
addEventListener("resize", redraw);
