// Calls the JSON API. A refusal is thrown as an Error whose message is the coordinator's sentence.

import { query, visitSignal } from "./visit.js";

const CSRF = document.querySelector("meta[name=csrf]").content;

export const afterChange = [];

export const url = (path, values = {}) => `api/v1/${path}${query(values)}`;

async function exchange(method, address, body, signal, moreHeaders = {}) {
  const json = body && !(body instanceof FormData);
  const headers = { "X-CSRF-Token": CSRF, ...(json && { "Content-Type": "application/json" }), ...moreHeaders };
  const response = await fetch(address, { method, headers, signal, body: json ? JSON.stringify(body) : body })
    .catch((error) => {
      throw signal?.aborted ? error : new Error("The coordinator does not answer.");
    });
  if (response.status === 401) location.reload();
  const answer = response.headers.get("Content-Type")?.includes("json") && response.status !== 204
    ? await response.json()
    : null;
  if (!response.ok) {
    throw Object.assign(new Error(answer?.error ?? `The coordinator answered ${response.status}.`), { status: response.status, confirm: answer?.confirm });
  }
  return [answer, response];
}

export const call = async (...given) => (await exchange(...given))[0];

/** A change goes through even if the user has left the page, but what would follow it on that page does not. */
async function change(method, path, body, values, { stop, headers } = {}) {
  const signal = visitSignal();
  const answer = await call(method, url(path, values), body, stop, headers);
  await Promise.all(afterChange.map((work) => work()));
  signal.throwIfAborted();
  return answer;
}

export const get = (path, values) => call("GET", url(path, values), undefined, visitSignal());
/** Some of a long list, and how long that is. */
export async function getSome(path, values) {
  const [rows, { headers }] = await exchange("GET", url(path, values), undefined, visitSignal());
  return { rows, total: Number(headers.get("X-Total-Count")) };
}

/** Every node in brief. They travel as a list for each field, which is several times smaller. */
export async function allNodes() {
  const { aqi_time: time, ...lists } = await get("nodes/brief");
  const nodes = lists.name.map(() => ({ aqi_time: time }));
  for (const [field, values] of Object.entries(lists)) values.forEach((value, at) => (nodes[at][field] = value));
  return nodes;
}

export const post = (path, body = {}, values = {}) => change("POST", path, body, values);
export const patch = (path, body) => change("PATCH", path, body);
export const remove = (path) => change("DELETE", path);

/** `stop` is a signal that breaks it off. By its `ticket`, the job that it starts can be cancelled at any moment. */
export function upload(path, values, { stop, ticket } = {}) {
  const body = new FormData();
  for (const [name, value] of Object.entries(values)) if (value != null) body.append(name, value);
  return change("POST", path, body, {}, { stop, headers: ticket && { "X-Job-Ticket": ticket } });
}

const save = (href, name) => Object.assign(document.createElement("a"), { href, download: name }).click();

/** For a file that is made whole before its first byte, and may yet be refused, so that the page waits for it. */
export async function downloadOnceMade(path, values) {
  const [, response] = await exchange("GET", url(path, values), undefined, visitSignal());
  const href = URL.createObjectURL(await response.blob());
  save(href, response.headers.get("Content-Disposition").split("filename=")[1]);
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const download = (path, values) => save(url(path, values), "");
