// Asking the server, for as long as it takes to get through.
import { h } from "../static/dom.js";
import { t } from "../static/i18n.js";

const RETRY_MS = 1500;
const GATEWAY_FAULTS = [502, 503, 504]; // a proxy's, while the viewer is away

export const connection = h("p.notice.warn.connection", { role: "alert", hidden: true });

/** The server's answer that it can't do something. */
export class Refusal extends Error {
  /** @type {number} */
  status = 0;
}

/**
 * Tries until it is answered. Rejects with a Refusal, or with the signal's reason.
 * @template Body
 * @param {string} route
 * @param {Record<string, string>} query
 * @param {AbortSignal | null} signal
 * @param {(response: Response) => Promise<Body>} read
 */
export async function ask(route, query, signal, read = (response) => response.json()) {
  for (;;) {
    let trouble = t("The connection was lost. Trying again…");
    try {
      const response = await fetch(`api/${route}?${new URLSearchParams(query)}`, { signal });
      if (response.status === 401) trouble = t("The viewer has a new token. Open the address that it printed.");
      else if (!GATEWAY_FAULTS.includes(response.status)) {
        connection.hidden = true;
        if (!response.ok) throw await refusalOf(response);
        const body = await read(response);
        signal?.throwIfAborted();
        return body;
      }
    } catch (error) {
      if (error instanceof Refusal || signal?.aborted) throw error;
    }
    if (connection.hidden || connection.textContent !== trouble)
      Object.assign(connection, { textContent: trouble, hidden: false });
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** @param {Response} response */
async function refusalOf(response) {
  const { detail } = await response.json().catch(() => ({}));
  const cause = typeof detail === "string" ? detail : response.statusText;
  return Object.assign(new Refusal(cause), { status: response.status });
}

/**
 * For `catch`: pass a refusal to `show`, and ignore a request that was given up.
 * @param {(refusal: Refusal) => unknown} show
 */
export const onRefusal = (show) => (/** @type {unknown} */ error) => {
  if (error instanceof Refusal) show(error);
  else if (!(error instanceof DOMException && error.name === "AbortError")) throw error;
};
