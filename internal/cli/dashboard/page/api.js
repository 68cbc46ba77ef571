// Longer than the server waits for the hub.
const patience = 20000;
const slowInterval = 5000;

export class NoAnswer extends Error {}

export async function get(path, params = {}) {
  try {
    const response = await fetch(`${path}?${new URLSearchParams(params)}`, { signal: AbortSignal.timeout(patience) });
    if (!response.ok) throw new Error(await response.text());
    return await response.json();
  } catch (cause) {
    throw new NoAnswer(cause.message, { cause });
  }
}

const slow = new Map();

// For what costs the hub requests: returns the last answer at once, if any, and renews it now and
// then, or when version changes. A new answer fires the event "answer".
export function getSlowly(path, params, version) {
  const key = JSON.stringify(params);
  if (slow.get(path)?.key !== key) slow.set(path, { key, due: 0 });
  const entry = slow.get(path);
  if (!entry.asking && (Date.now() >= entry.due || entry.version !== version)) {
    Object.assign(entry, { asking: true, version });
    get(path, params).catch((error) => ({ error: error.message })).then((answer) => {
      Object.assign(entry, { answer, asking: false, due: Date.now() + slowInterval });
      dispatchEvent(new Event("answer"));
    });
  }
  return entry.answer;
}
