import { t } from "/static/i18n.js";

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
let handle = new URLSearchParams(location.search).get("as") ?? tabStorage().handle;

function tabStorage() {
  try {
    return sessionStorage;
  } catch {
    return {};
  }
}

/** `message` is in the page's language. `detail` is the server's own, in English. */
export class Refusal extends Error {
  constructor(status, detail) {
    super(CAUSES[status] ?? t("That didn't work."));
    Object.assign(this, { status, detail: status === 507 || status === 401 ? null : detail });
  }
}

export async function api(method, path, content) {
  const isBytes = content instanceof Blob || content instanceof ArrayBuffer;
  const request = {
    method,
    headers: handle ? { "isharah-person": handle } : {},
    body: isBytes ? content : JSON.stringify(content),
    signal: AbortSignal.timeout(120_000),
  };
  const response = await fetch(`/api/${path}`, request).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (!response?.ok || !answer) throw new Refusal(response?.ok ? 0 : (response?.status ?? 0), answer?.error);
  return answer;
}

export const get = (path, query) => api("GET", query ? `${path}?${new URLSearchParams(query)}` : path);
/** For what the browser loads by itself, where no header can be set. */
export const asMe = (path) => `${path}?as=${handle}`;
export const media = (recording) => asMe(`/media/${recording}.mp4`);
export const me = await get("me");
export const may = (right) => me.rights.includes(right);

handle = tabStorage().handle = me.handle;
history.replaceState(null, "", asMe("/") + location.hash);
