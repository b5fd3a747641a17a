// Talks to the daemon. Paths are relative, so any forwarded port or proxy's prefix works.
// The token is never a cookie, so no other site can make the browser send it.

/** @import { Caller, Status } from "headwarden" */

const TOKEN = "headwarden-token";
const PATIENCE_MS = 10_000;

/** What the daemon last said of the cluster and of us. */
export const known = {
  /** @type {Status | undefined} */
  status: undefined,
  /** @type {Caller} */
  caller: {},
};

/** Says "change" when the page should be drawn again at once. */
export const changes = new EventTarget();

/** @type {Map<string, { until: number, answer: unknown }>} */
const kept = new Map();

/** The daemon answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/**
 * @param {string} path
 * @param {{ body?: object, token?: string | null }} options
 * @returns {Promise<unknown>}
 */
async function call(path, { body, token = sessionStorage.getItem(TOKEN) } = {}) {
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: body ? JSON.stringify(body) : null,
    signal: AbortSignal.timeout(body ? 12 * PATIENCE_MS : PATIENCE_MS),
  });
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.detail ?? `the answer was ${response.status}`);
}

/**
 * @template T
 * @param {string} path
 * @param {Record<string, string | null | undefined>} query
 * @param {number} keepMs How long the answer will do for, if it is costly to make.
 * @returns {Promise<T>}
 */
export async function get(path, query = {}, keepMs = 0) {
  const search = new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : [])));
  const url = `${path}?${search}`;
  for (const [key, { until }] of kept) if (until < Date.now()) kept.delete(key);
  const answer = kept.get(url)?.answer ?? (await call(url));
  if (keepMs && !kept.has(url)) kept.set(url, { until: Date.now() + keepMs, answer });
  return /** @type {T} */ (answer);
}

/**
 * @param {string} path
 * @param {object} body
 */
export async function post(path, body) {
  await call(path, { body }).finally(changed);
}

export async function readStatus() {
  try {
    /** @type {[Status, Caller]} */
    [known.status, known.caller] = await Promise.all([get("status"), get("caller")]);
  } catch (error) {
    // The token has been revoked.
    if (error instanceof Refusal && error.status === 401 && sessionStorage.getItem(TOKEN)) signOut();
    throw error;
  }
}

/** @param {string} token */
export async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) throw new Error("a token is one word of letters, digits and signs");
  await call("caller", { token });
  sessionStorage.setItem(TOKEN, token);
  changed();
}

export function signOut() {
  sessionStorage.removeItem(TOKEN);
  known.caller = {};
  changed();
}

function changed() {
  kept.clear();
  changes.dispatchEvent(new Event("change"));
}

export const mayOperate = () => known.caller.scope === "operate";

export const mayReadText = () => mayOperate() || known.caller.scope === "read";
