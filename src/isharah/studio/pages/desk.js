// Working through a queue: one item on the screen, the next one loaded behind it, and undo.
import { fill, h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { api, get } from "./api.js";
import { button, chip, empty, heading, poll, toast, when, written } from "./ui.js";
import { ACTIONS, called } from "./words.js";

/** @import { Edit, Queue, Queues } from "./answers.js" */
/** @import { View, Visit } from "./ui.js" */
/** @import { Child } from "/static/dom.js" */

/** @typedef {View & { onundo?: () => boolean }} ItemView `onundo` takes back an edit not yet sent, if there is one */
/** @typedef {(method: "PUT" | "POST", suffix: "" | "/approval", content: object) => Promise<unknown>} Submit */

/**
 * `view` makes an item's element. Its `submit` sends the decision and moves on. `?id=` starts the desk at that item.
 * @template {keyof Queues} Path
 * @param {Visit & {
 *   title: string, path: Path, view: (item: Queues[Path], submit: Submit) => ItemView, extras?: Child,
 * }} options
 */
export async function desk({ title, path, view, params, signal, extras }) {
  /** @typedef {ItemView & { item?: Queues[Path] }} Shown with no item, the notice that the queue is empty */

  /** @type {keyof Queues} */
  const queue = path; // as a plain union, since `Answer` can't be worked out for a type parameter
  const table = h(".desk");
  const count = h("span");
  /** @type {Set<number>} */
  const skipped = new Set();
  /** @type {{ change: number, id: number }[]} */
  const done = [];
  /** @type {Shown | undefined} */
  let current;
  /** @type {Shown | undefined} */
  let upcoming;
  let busy = false;
  let ahead = Promise.resolve();

  /** @param {Queues[Path]} item */
  const build = (item) => Object.assign(view(item, submit), { item, hidden: true });
  /** @param {Shown} [element] */
  function discard(element) {
    for (const video of element?.querySelectorAll("video") ?? []) {
      video.removeAttribute("src");
      video.load(); // which frees its connection
    }
    element?.remove();
  }
  /** @param {Shown} [element] */
  function show(element) {
    discard(current);
    current = element ?? empty("check", t("Nothing is waiting here."));
    if (!current.isConnected) table.prepend(current);
    current.hidden = false;
    if (!table.isConnected) return; // the shell calls `onshow` when it has put the desk on the page
    table.closest("main")?.focus({ preventScroll: true });
    current.onshow?.(); // at once: until a field has the focus, what is typed for it would be taken for shortcuts
  }
  async function lookAhead() {
    const skip = [...skipped, current?.item?.id].filter(Boolean).map((id) => ["skip", String(id)]);
    const { next, waiting } = /** @type {Queue<Queues[Path]>} */ (await get(queue, skip));
    if (signal.aborted) return;
    fill(count, chip(t("Waiting: {count}", { count: waiting }), ".info"));
    if (!current || (!current.item && next.length)) {
      const first = next.shift();
      show(first && build(first));
    }
    discard(upcoming);
    upcoming = next.length ? table.appendChild(build(next[0])) : undefined;
  }
  /** In turn, or a late answer would line up the item that is on the screen. After a failure the poll tries again. */
  const loadNext = () => (ahead = ahead.then(lookAhead).catch(() => {}));
  async function advance() {
    await ahead;
    const next = upcoming;
    upcoming = undefined;
    show(next);
    loadNext();
  }
  /** @param {number} id */
  async function open(id) {
    await ahead;
    show(build(/** @type {Queues[Path]} */ (await get(`${queue}/${id}`))));
    loadNext();
  }
  /**
   * One action at a time, so that a second key press can't land on an item that nobody has seen.
   * @param {() => Promise<unknown>} action
   */
  async function alone(action) {
    if (busy) return;
    busy = true;
    await action().finally(() => (busy = false));
  }
  /** @type {Submit} */
  async function submit(method, suffix, content) {
    if (!current?.item) return;
    const { id } = current.item;
    return alone(async () => {
      const { change } = await api(method, `${queue}/${id}${suffix}`, content).catch(async (error) => {
        if (error.status === 409) await open(id).catch(advance);
        throw error;
      });
      done.push({ change, id });
      await advance();
    });
  }
  async function undo() {
    if (current?.onundo?.()) return;
    const last = done.pop();
    if (!last) return toast(".warn", t("There is nothing to undo."));
    await api("DELETE", `changes/${last.change}`).catch((error) => {
      if (error.status !== 409) done.push(last);
      throw error;
    });
    await open(last.id);
  }
  async function skip() {
    if (current?.item) skipped.add(current.item.id);
    else skipped.clear();
    await advance();
  }

  await (params.has("id") ? open(Number(params.get("id"))) : lookAhead());
  poll(signal, async () => current?.item || busy || loadNext());
  signal.addEventListener("abort", () => [current, upcoming].forEach(discard));
  const undoing = button(t("Undo"), () => alone(undo), { look: ".small", picture: "undo", key: "KeyZ" });
  const page = h(
    ".stack",
    heading(
      title,
      extras,
      count,
      undoing,
      button(t("Skip"), () => alone(skip), { look: ".small", key: "KeyX" }),
    ),
    table,
  );
  return Object.assign(page, { onshow: () => current?.onshow?.() });
}

/** @param {Edit[]} edits */
export function history(edits) {
  /** @param {Edit} edit */
  const changed = ({ old, new: now }) =>
    /** @type {const} */ (["gloss", "translation"])
      .filter((name) => name in now)
      .map((name) => h("p", written(old[name], "del"), " ", written(now[name], "ins")));
  /** @param {Edit} edit */
  const entry = (edit) =>
    h(
      "li",
      h(
        ".row",
        h("strong", ACTIONS[edit.action]),
        Boolean(edit.undone) && chip(t("Undone")),
        edit.person && h("bdi.note", called(edit.person)),
        h("span.note", when(edit.at)),
      ),
      changed(edit),
    );
  return edits.length > 0 && h("details.card", h("summary", t("History")), h("ul.list", edits.map(entry)));
}
