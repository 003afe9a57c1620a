// Follows long work, showing its progress. The work goes on if the user leaves, and can be taken up again.

import { get, remove } from "./api.js";
import { fill, h } from "./dom.js";
import { button } from "./ui.js";
import { pause } from "./visit.js";

const POLL_S = 0.3;

/** Shows progress in `place` until the job that `starting` gives has ended. Returns the finished job. */
export async function follow(place, starting, first = "Starting.") {
  let job;
  const progress = h("span", { role: "status" }, first);
  fill(place, h(".working", progress, button("Cancel", () => job && remove(`jobs/${job.id}`), "link")));
  try {
    for (job = await starting; job.state === "running"; job = await get(`jobs/${job.id}`)) {
      if (progress.textContent !== job.progress) progress.textContent = job.progress;
      await pause(POLL_S);
    }
  } finally {
    fill(place);
  }
  if (job.state !== "done") throw new Error(job.progress);
  return job;
}

/** Follows the newest job of a kind, if it is in one of these `states`, and gives it to `show`. */
export async function resume(place, kind, show, states = ["running"]) {
  const last = (await get("jobs")).find((job) => job.kind === kind);
  if (states.includes(last?.state)) await show(await follow(place, get(`jobs/${last.id}`)));
}
