import { fill, h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { api, get, may, me } from "./api.js";
import { glosses, label } from "./labels.js";
import { receipts, send } from "./outbox.js";
import {
  button,
  chip,
  dialog,
  empty,
  fileButton,
  heading,
  link,
  live,
  notice,
  pager,
  poll,
  select,
  table,
  video,
} from "./ui.js";

/** @import { SentenceRow } from "./answers.js" */
/** @import { IconName } from "./icons.js" */
/** @import { Tone, Visit } from "./ui.js" */

const FILTERS = {
  all: t("All"),
  unrecorded: t("Without a reference"),
  unapproved: t("Not approved"),
  duplicates: t("Duplicates"),
};

/** @param {Visit} visit */
export default async function sentences({ signal }) {
  const query = { words: "", show: "all", offset: 0 },
    list = h(".stack"),
    report = h(".stack");
  /**
   * @param {Partial<typeof query>} changes
   * @returns {Promise<void>}
   */
  const narrow = (changes) => {
    Object.assign(query, { offset: 0 }, changes);
    return update();
  };
  const update = live(
    list,
    async () => ({ ...(await get("sentences", { ...query, offset: String(query.offset) })), offset: query.offset }),
    ({ rows, total, offset }) => {
      if (!total)
        return empty(
          "list",
          t(
            "No sentences were found. A spreadsheet needs the columns id and text, and may have topic, gloss, source_text and source_gloss.",
          ),
        );
      return [
        table([t("Id"), t("Sentence"), t("Glosses"), t("Topic"), ""], rows.map(row)),
        pager(offset, total, (to) => narrow({ offset: to })),
      ];
    },
  );

  /** @param {File} file */
  async function add(file) {
    const { added, unchanged, duplicates, ignored } = await api(
      "POST",
      `sentences?${new URLSearchParams({ name: file.name })}`,
      file,
    );
    const counts = t("Added: {added}. Already there: {unchanged}. Duplicates: {duplicates}.", {
      added,
      unchanged,
      duplicates: Object.keys(duplicates).length,
    });
    fill(
      report,
      notice(".good", "check", counts),
      ignored.length > 0 && notice(".warn", "warning", t("Columns ignored: {names}", { names: ignored.join(", ") })),
    );
    await update();
  }
  /** @param {SentenceRow} each */
  function row(each) {
    const marks = [
      each.duplicate_of && chip(t("Duplicate of {code}", { code: each.duplicate_of }), ".warn"),
      each.damaged && chip(t("The reference that was sent is damaged. Record it again"), ".bad", "cross"),
      Boolean(each.retired) && chip(t("Set aside")),
    ];
    /** @type {[string, IconName, Tone]} */
    const state = each.waiting
      ? [t("Preparing"), "clock", ".info"]
      : each.reference
        ? [t("Reference"), "play", ""]
        : [t("No reference"), "camera", ".warn"];
    const open = button(state[0], () => details(each), { picture: state[1], look: `.small${state[2]}` });
    return [
      h("bdi", each.code),
      h(".row", label(each.text, "bdi"), marks),
      each.gloss && h(".row", glosses(each.gloss), Boolean(each.approved) && chip(t("Approved"), ".good")),
      h("bdi", each.topic),
      open,
    ];
  }
  /** @param {SentenceRow} each */
  function details(each) {
    /** @param {File} file */
    const upload = (file) => {
      box.close();
      return send(file, "reference", [each.id]);
    };
    const retire = () =>
      api("PUT", `sentences/${each.id}/retired`, !each.retired)
        .then(() => box.close())
        .then(update);
    const box = dialog(
      label(each.text || each.gloss, "span"),
      each.reference && video(each.reference, { autoplay: true, loop: true, controls: true }),
      may("reference") && [
        each.reference && h("p.note", t("A new reference reopens the reviews that rested on this one.")),
        me.consented
          ? h(
              ".halves",
              link(t("Record"), `#/references?sentence=${each.id}`, ".primary", "record"),
              fileButton(t("Upload"), "video/*", upload),
            )
          : link(t("Give your consent first"), "#/consent", ".primary", "shield"),
      ],
      h(
        ".row",
        may("annotate") && link(t("Annotate"), `#/annotate?id=${each.id}`, ".grow", "pen"),
        may("manage") && button(each.retired ? t("Bring back") : t("Set aside"), retire, { look: ".grow" }),
      ),
    );
  }

  const search = h("input.grow", { type: "search", dir: "auto", placeholder: t("Search"), "aria-label": t("Search") });
  search.oninput = () => narrow({ words: search.value });
  const filter = select(FILTERS, "all", { "aria-label": t("Show") });
  filter.onchange = () => narrow({ show: filter.value });

  await update();
  poll(signal, update);
  receipts.addEventListener("change", () => update().catch(() => {}), { signal });
  return h(
    ".stack",
    heading(
      t("Sentences"),
      may("manage") && fileButton(t("Add a spreadsheet"), ".csv,.tsv,.txt,.xlsx", add),
      may("reference") && link(t("Record references"), "#/references", ".primary", "record"),
    ),
    report,
    h(".row", search, filter),
    list,
  );
}
