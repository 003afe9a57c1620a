// Follows long work, showing its progress. The work goes on if the user leaves, and can be taken up again.

import { call, get, upload, url } from "./api.js";
import { fill, h } from "./dom.js";
import { button, toast } from "./ui.js";
import { pause } from "./visit.js";

const POLL_S = 0.3;
const CANCELLED = "Cancelled. Nothing was changed.";

/** Shows progress in `place` until the job that `starting` gives has ended. Returns the finished job. */
export function follow(place, starting, first = "Starting.") {
  return watch(place, starting, first, async () => call("DELETE", url(`jobs/${(await starting).id}`)).catch((error) => {
    if (error.status !== 409) throw error; // It was too late, which the job itself will show.
  }));
}

/** Uploads `values`, and follows the job that takes them. */
export function followUpload(place, path, values) {
  const [ticket, sending, { promise: cancelled, resolve }] = [crypto.getRandomValues(new Uint32Array(4)).join("-"), new AbortController(), Promise.withResolvers()];
  const sent = upload(path, values, { stop: sending.signal, ticket });
  // Only the coordinator knows whether the last byte has arrived, so it is asked before the upload is broken off.
  return watch(place, Promise.race([sent, cancelled]), "Uploading.", async () => {
    resolve(await call("POST", url("jobs/cancel"), { ticket }));
    sending.abort();
  });
}

async function watch(place, starting, first, cancel) {
  let job;
  let cancelling = false;
  const progress = h("span", { role: "status" }, first);
  const cancelButton = button("Cancel", async () => {
    cancelling = cancelButton.disabled = true;
    await cancel().catch((error) => {
      cancelling = cancelButton.disabled = false;
      throw error;
    });
  }, "link");
  fill(place, h(".working", progress, cancelButton));
  try {
    for (job = await starting; job.state === "running"; job = await get(`jobs/${job.id}`)) {
      if (progress.textContent !== job.progress) progress.textContent = job.progress;
      if (job.committed) cancelButton.remove();
      await pause(POLL_S);
    }
  } finally {
    fill(place);
  }
  if (job.state !== "done") throw new Error(job.progress);
  if (cancelling && !job.committed) throw new Error(CANCELLED);
  if (cancelling) toast("It was too late to cancel, so it has been done.", "bad");
  return "result" in job ? job : get(`jobs/${job.id}`);
}

/** Follows the newest job of a kind, if it is in one of these `states`, and gives it to `show`. */
export async function resume(place, kind, show, states = ["running"]) {
  const last = (await get("jobs")).find((job) => job.kind === kind);
  if (states.includes(last?.state)) await show(await follow(place, get(`jobs/${last.id}`)));
}
