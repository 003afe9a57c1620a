// The steps from a new node's file to its first reading.

import { url } from "../api.js";
import { h } from "../dom.js";
import { card, quiet } from "../ui.js";

export const fileButton = (node, look = "") => h(`a.button.${look}`, { href: url("node/file", { node }), download: "node.toml" }, "Download its file");

export function setupCard(node) {
  const step = (number, ...content) => h("li.ranked", h(".pin", number), h(".stack.tight", content));
  const waiting = node.last_seen
    ? `The agent is in touch, but has sent no reading yet. ${node.boards.map((board) => `${board.channel}: ${board.problem || board.state}.`).join(" ")}`
    : "Waiting for its first reading.";
  return card("Bring it online", h(
    "ol.list",
    step(1, h(".row", fileButton(node.name, "primary")), quiet("The file holds the node's key. Copy it to that one machine, and keep it private.")),
    step(2, h("code.copyable", "airquilt-agent run --config node.toml"), quiet("Run this there. If the file names no board, add ", h("code", "--board json:/dev/ttyUSB0"), "; ", h("code", "airquilt-agent doctor"), " lists the ports.")),
    step(3, h(".working", waiting)),
  ));
}
