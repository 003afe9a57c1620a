// One visit to a page. What the page starts (requests, timers, maps, charts) ends when the user leaves it.

let controller = new AbortController();

export const visitSignal = () => controller.signal;
export const onLeave = (end) => controller.signal.addEventListener("abort", end);

export function beginVisit() {
  controller.abort();
  controller = new AbortController();
}

export function pause(seconds, signal = controller.signal) {
  return new Promise((resolve, reject) => {
    setTimeout(() => (signal.aborted ? reject(signal.reason) : resolve()), 1000 * seconds);
  });
}

/** Repeats while the tab is in view. A failure waits for the next turn; the frame says when contact is lost. */
export async function every(seconds, work) {
  for (const { signal } = controller; ; ) {
    await pause(seconds, signal);
    if (!document.hidden) await work().catch(() => {});
  }
}

/** Wraps `load` so that, of several calls under way, only the last is drawn. */
export function latestOnly(load, draw) {
  let turn = 0;
  return async (...given) => {
    const mine = ++turn;
    const found = await load(...given);
    if (mine === turn) draw(found);
  };
}

/** A list repeats its name. */
export function query(values) {
  const given = Object.entries(values).flatMap(([name, value]) => [value].flat().map((each) => [name, each])).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

const PERIOD_KEYS = ["year", "from", "to"];

export const address = () => new URL(location.hash.slice(1), location.origin);

/** As {year}, {from, to} or {}, which the API takes as it is. */
export function askedPeriod() {
  const { searchParams } = address();
  return Object.fromEntries(PERIOD_KEYS.filter((key) => searchParams.get(key)).map((key) => [key, searchParams.get(key)]));
}

/** The same page with its other choices, but for a moment `at`, which belongs to the period that is left. */
export function goToPeriod(period) {
  const { pathname, searchParams } = address();
  for (const key of [...PERIOD_KEYS, "at"]) searchParams.delete(key);
  const others = Object.fromEntries([...searchParams.keys()].map((key) => [key, searchParams.getAll(key)]));
  location.assign(`#${pathname}${query({ ...others, ...period })}`);
}

/** The period goes along from page to page, unless `values` has one of its keys. */
export function link(page, values = {}) {
  return `#/${page}${query(PERIOD_KEYS.some((key) => key in values) ? values : { ...values, ...askedPeriod() })}`;
}

export const go = (page, values) => location.assign(link(page, values));
/** Keeps a choice in the address, so that a reload or a bookmark returns to it. */
export function remember(page, values) {
  history.replaceState(null, "", link(page, values));
  dispatchEvent(new Event("remember"));
}

export const redraw = () => dispatchEvent(new Event("redraw"));
