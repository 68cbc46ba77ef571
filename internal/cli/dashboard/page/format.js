export const number = (n) => n.toLocaleString("en", n < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 3 });
export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });

export function span(from, to) {
  const seconds = Math.max(0, (new Date(to) - new Date(from)) / 1000);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

export const isGPU = (resource) => /\/(gpu($|\.)|mig-)|gpu\.intel\.com\//.test(resource);

// Returns the unit of a resource, and a function that writes any amount up to most in that unit.
export function unitOf(resource, most) {
  let [size, unit] = [1, ""];
  if (/(^|\.)(memory|storage|ephemeral-storage|hugepages-\w+)$/.test(resource)) {
    const power = Math.max(0, Math.min(5, Math.floor(Math.log2(most) / 10)));
    [size, unit] = [1024 ** power, ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB"][power]];
  } else if (/(^|\.)cpu$/.test(resource)) unit = "cores";
  else if (isGPU(resource)) unit = "GPUs";
  else if (resource === "pods") unit = "pods";
  return [unit, (amount) => number(size > 1 && amount >= size ? Math.round((100 * amount) / size) / 100 : amount / size)];
}
