// Working through a queue: one item on the screen, the next one loaded behind it, and undo.
import { fill, h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { api, get } from "./api.js";
import { button, chip, empty, heading, poll, toast, when, written } from "./ui.js";
import { ACTIONS } from "./words.js";

/**
 * `view(item, submit)` makes an item's element, which may have `onshow()`, and `onundo()` for edits not yet sent.
 * `submit(method, suffix, content)` sends the decision and moves on. With `?id=` the desk starts at that item.
 */
export async function desk({ title, path, view, params, signal, extras }) {
  const table = h(".desk"),
    count = h("span"),
    skipped = new Set(),
    done = [];
  let current, upcoming, busy;
  let ahead = Promise.resolve();

  const build = (item) => Object.assign(view(item, submit), { item, hidden: true });
  function discard(element) {
    for (const video of element?.querySelectorAll("video") ?? []) {
      video.removeAttribute("src");
      video.load(); // which frees its connection
    }
    element?.remove();
  }
  function show(element) {
    discard(current);
    current = element ?? empty("check", t("Nothing is waiting here."));
    if (!current.isConnected) table.prepend(current);
    current.hidden = false;
    if (!table.isConnected) return; // the shell calls `onshow` when it has put the desk on the page
    table.closest("main").focus({ preventScroll: true });
    current.onshow?.(); // at once: until a field has the focus, what is typed for it would be taken for shortcuts
  }
  async function lookAhead() {
    const skip = [...skipped, current?.item?.id].filter(Boolean).map((id) => ["skip", id]);
    const { next, waiting } = await get(path, skip);
    if (signal.aborted) return;
    fill(count, chip(t("Waiting: {count}", { count: waiting }), ".info"));
    if (!current || (!current.item && next.length)) show(next.length ? build(next.shift()) : null);
    discard(upcoming);
    upcoming = next.length ? table.appendChild(build(next[0])) : null;
  }
  /** In turn, or a late answer would line up the item that is on the screen. After a failure the poll tries again. */
  const loadNext = () => (ahead = ahead.then(lookAhead).catch(() => {}));
  async function advance() {
    await ahead;
    const next = upcoming;
    upcoming = null;
    show(next);
    loadNext();
  }
  async function open(id) {
    await ahead;
    show(build(await get(`${path}/${id}`)));
    loadNext();
  }
  /** One action at a time, so that a second key press can't land on an item that nobody has seen. */
  async function alone(action) {
    if (busy) return;
    busy = true;
    await action().finally(() => (busy = false));
  }
  function submit(method, suffix, content) {
    const { id } = current.item;
    return alone(async () => {
      const { change } = await api(method, `${path}/${id}${suffix}`, content).catch(async (error) => {
        if (error.status === 409) await open(id).catch(advance);
        throw error;
      });
      done.push({ change, id });
      await advance();
    });
  }
  async function undo() {
    if (current.onundo?.()) return;
    const last = done.pop();
    if (!last) return toast(".warn", t("There is nothing to undo."));
    await api("DELETE", `changes/${last.change}`).catch((error) => {
      if (error.status !== 409) done.push(last);
      throw error;
    });
    await open(last.id);
  }
  async function skip() {
    if (current.item) skipped.add(current.item.id);
    else skipped.clear();
    await advance();
  }

  await (params.has("id") ? open(params.get("id")) : lookAhead());
  poll(signal, async () => current.item || busy || loadNext());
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
  return Object.assign(page, { onshow: () => current.onshow?.() });
}

export function history(edits) {
  const changed = ({ old, new: now }) =>
    ["gloss", "translation"]
      .filter((name) => name in now)
      .map((name) => h("p", written(old[name], "del"), " ", written(now[name], "ins")));
  const entry = (edit) =>
    h(
      "li",
      h(
        ".row",
        h("strong", ACTIONS[edit.action]),
        Boolean(edit.undone) && chip(t("Undone")),
        h("bdi.note", edit.person),
        h("span.note", when(edit.at)),
      ),
      changed(edit),
    );
  return edits.length > 0 && h("details.card", h("summary", t("History")), h("ul.list", edits.map(entry)));
}
