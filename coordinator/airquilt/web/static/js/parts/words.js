// What the page calls states and causes.

import { h } from "../dom.js";
import { capital, duration, quantityName } from "../format.js";
import { forThePage } from "../messages.js";
import { badge } from "../ui.js";

const CLOCK_SLACK_S = 120;
const STATE_TONES = { online: "good", silent: "bad", waiting: "warn" };
const CAUSES = {
  unconfirmed: "Local event or fault?", fault: "Sensor fault", silent: "Silent", outage: "Many nodes are silent", backlog: "Growing backlog",
  widespread: "Impossible values at many nodes", storage: "Storage trouble",
  clock: "Wrong clock", board: "Board trouble", clone: "Cloned card", refused: "Refused messages",
  analysis: "Analysis failed", notify: "Alerts cannot be sent", calibration: "Old calibration",
  surge: "Sudden bad air", aqi: "Bad air", tomorrow: "Bad air tomorrow", event: "Unusual hours", broker: "The broker is down",
  device_broker: "Your broker is out of reach", feed: "A feed is down", home_assistant: "Home Assistant is out of reach",
  damage: "Damaged data", time: "The coordinator's clock is in doubt", process: "A coordinator process is failing",
};

export const stateBadge = (state) => badge(capital(state), STATE_TONES[state]);
export const unconfirmedBadge = () => h("span.badge.warn", { title: "Higher than the neighbours explain. It may be a local event or a fault." }, "Unconfirmed");
export const lacksBadge = ({ aqi_lacks: lacks }) => h("span.badge.wraps", `Without ${lacks.map(quantityName).join(", ")}`);
export const alertTitle = ({ cause, node }) => [CAUSES[cause] ?? capital(cause), node].filter(Boolean).join(" · ");

/** A command that has no control on the page is set as code. */
export function alertText({ message }) {
  const pieces = forThePage(message).split(/`(airquilt[^`]*)`/);
  return pieces.map((piece, at) => (at % 2 ? h("code", piece) : piece));
}

export function clockState({ clock_error_s: error }) {
  if (error == null) return "";
  if (Math.abs(error) < 2) return "Right";
  const words = `${duration(1000 * error)} ${error > 0 ? "ahead" : "behind"}`;
  return Math.abs(error) > CLOCK_SLACK_S ? badge(words, "warn") : words;
}
