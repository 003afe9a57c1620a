// Draws the page that the address names. Each is a module of views/ whose default export fills an element.

import { afterChange } from "./api.js";
import { fill, h } from "./dom.js";
import { capital } from "./format.js";
import { sentence } from "./messages.js";
import { refreshStatus, status } from "./status.js";
import { empty, toast } from "./ui.js";
import { address, beginVisit, link, visitSignal } from "./visit.js";

const PAGES = ["overview", "nodes", "enrol", "node", "faults", "alerts", "patterns", "statistics", "calibrate", "plan", "data", "feeds", "settings", "changes"];
const TAB_OF = { overview: "", enrol: "nodes", node: "nodes", faults: "nodes", feeds: "data", changes: "settings" };
const STATUS_EVERY_MS = 5000;

const main = document.querySelector("main");
const tabs = [...document.querySelectorAll("nav a")].map((tab) => [tab.hash.slice(2), tab]);

function carryPeriod() {
  for (const [name, tab] of tabs) tab.href = link(name);
}

async function draw() {
  if (!status) return; // Every page needs it, and its first answer draws the one that is named by then.
  beginVisit();
  const signal = visitSignal();
  const { pathname, searchParams } = address();
  const page = PAGES.find((name) => pathname === `/${name}`) ?? "overview";
  for (const [name, tab] of tabs) tab.ariaCurrent = name === (TAB_OF[page] ?? page) ? "page" : null;
  carryPeriod();
  document.title = `${capital(page)} · airquilt`;
  const root = h(".stack");
  fill(main, root).ariaBusy = "true";
  try {
    const { default: view } = await import(`./views/${page}.js`);
    if (!signal.aborted) await view(root, Object.fromEntries(searchParams));
  } catch (error) {
    fill(root, empty("This page cannot be shown", sentence(error.message), h("a.button", { href: "#/" }, "Overview")));
    if (error instanceof TypeError && !signal.aborted) console.error(error);
  }
  if (!signal.aborted) main.ariaBusy = null;
}

addEventListener("unhandledrejection", (event) => {
  const { name, message } = event.reason;
  if (name !== "AbortError") toast(sentence(message), "bad");
  if (name === "AbortError" || name === "Error") event.preventDefault(); // Anything else is a bug, for the console.
});
addEventListener("hashchange", () => {
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  draw();
});
addEventListener("redraw", async () => {
  const from = scrollY;
  await draw();
  scrollTo(0, from);
});
addEventListener("remember", carryPeriod);
afterChange.push(refreshStatus);
setInterval(() => document.hidden || (status ? refreshStatus() : location.reload()), STATUS_EVERY_MS);

await refreshStatus();
draw();
