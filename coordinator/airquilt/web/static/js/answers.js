// Asks about a period. If the answer has yet to be worked out, its progress shows meanwhile.

import { call, get, url } from "./api.js";
import { fill } from "./dom.js";
import { follow } from "./jobs.js";
import { sentence } from "./messages.js";
import { notice } from "./ui.js";
import { onLeave, visitSignal } from "./visit.js";

/** Work that nobody waits for any more is cancelled, so that stepping through periods piles none up. */
export async function answer(place, path, values) {
  const signal = visitSignal();
  const found = await call("GET", url(path, values), undefined, undefined, { Prefer: "respond-async" });
  if (found.kind !== "history") return signal.throwIfAborted() ?? found;
  let running = true;
  const cancel = () => running && call("DELETE", url(`jobs/${found.id}`)).catch(() => {});
  if (signal.aborted) {
    cancel();
    signal.throwIfAborted();
  }
  onLeave(cancel);
  await follow(place, found).finally(() => { running = false; });
  return get(path, { ...values, as_is: true });
}

/** The same, but a refusal shows in `place` and gives null, so that the page keeps its controls. */
export function answerOrWhyNot(place, path, values) {
  return answer(place, path, values).catch((error) => {
    if (error.name !== "Error") throw error;
    fill(place, notice(sentence(error.message).replace(" Nothing was changed.", ""), "warn"));
    return null;
  });
}
