import { languages, t } from "/static/i18n.js";
import { recall, remember } from "/static/remember.js";
import { called } from "./words.js";

/** @import { Answer, Cause, PathOf, Right, Route } from "./answers.js" */

/** @type {Record<number, string | undefined>} */
const CAUSES = {
  0: t("There is no connection. Try again."),
  401: t("Your link no longer works. Ask the lead for a new one."),
  403: t("This is not allowed."),
  409: t("Nothing was saved, because this has changed meanwhile."),
  413: t("The file is too large."),
  415: t("This file is not a video that can be played."),
  507: t("The server's disk is full. Nothing is lost. Tell the lead."),
};

// Tabs share their cookies, so each tab keeps to one person, by its address, and names them in every request.
/** @type {string | undefined} */
let handle = new URLSearchParams(location.search).get("as") ?? recall("handle", "sessionStorage");

/** `lines` are in the page's language. `detail` is the server's English, for a cause that has no code. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{ error?: string, causes?: Cause[] } | null} [answer]
   */
  constructor(status, answer) {
    const causes = answer?.causes?.map(({ code, values }) => t(code, withNames(values))) ?? [];
    const lines = causes.length ? causes : [CAUSES[status] ?? t("That didn't work.")];
    super(lines.join(" "));
    this.status = status;
    this.lines = lines;
    this.detail = causes.length || status === 507 || status === 401 ? null : answer?.error;
  }
}

/** @param {Cause["values"]} values */
const withNames = ({ person, role, language, ...values }) => ({
  ...values,
  person: called(String(person)),
  role: called(String(role)),
  language: languages[language]?.name ?? language,
});

/**
 * @template {Route[0]} Method
 * @template {PathOf<Method>} Path
 * @param {Method} method
 * @param {Path} path
 * @param {unknown} [content]
 * @returns {Promise<Answer<Method, Path>>}
 */
export async function api(method, path, content) {
  const isBytes = content instanceof Blob || content instanceof ArrayBuffer;
  const patience = new AbortController(); // Safari before 16 has no AbortSignal.timeout
  const timer = setTimeout(() => patience.abort(), 120_000);
  /** @type {RequestInit} */
  const request = {
    method,
    headers: handle ? { "isharah-person": handle } : {},
    body: isBytes ? content : JSON.stringify(content),
    signal: patience.signal,
    keepalive: method === "DELETE", // so that it can be sent as a page closes
  };
  const response = await fetch(`/api/${path}`, request).catch(() => null);
  const answer = await response?.json().catch(() => null);
  clearTimeout(timer);
  if (!response?.ok || !answer) throw new Refusal(response?.ok ? 0 : (response?.status ?? 0), answer);
  return answer;
}

/**
 * @template {PathOf<"GET">} Path
 * @param {Path} path
 * @param {ConstructorParameters<typeof URLSearchParams>[0]} [query]
 */
export const get = (path, query) =>
  api("GET", query ? /** @type {Path} */ (`${path}?${new URLSearchParams(query)}`) : path);

/**
 * For what the browser loads by itself, where no header can be set.
 * @param {string} path
 */
export const asMe = (path) => `${path}?as=${handle}`;

/** @param {number} recording */
export const media = (recording) => asMe(`/media/${recording}.mp4`);
export const me = await get("me");
/** @param {Right} right */
export const may = (right) => me.rights.includes(right);

handle = me.handle;
remember("handle", handle, "sessionStorage");
history.replaceState(history.state, "", asMe("/") + location.hash);
