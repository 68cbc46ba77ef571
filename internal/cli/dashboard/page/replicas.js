const hues = 8;

export const ordinal = (name) => /\d+$/.exec(name)?.[0];

// A StatefulSet's replica keeps its colour when others come and go.
export const hue = (name, index) => `hue-${Number(ordinal(name)?.slice(-6) ?? index) % hues}`;

export const serves = (replica) => replica.state !== "Dead" && replica.state !== "Joining";

// Reads a set such as "0-3,7".
export function parseSet(text) {
  return text.split(",").filter(Boolean).flatMap((run) => {
    const [first, last = first] = run.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, i) => first + i);
  });
}
