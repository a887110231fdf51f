import { h } from "/static/dom.js";
import { number, t } from "/static/i18n.js";
import { get, may } from "./api.js";
import { uses } from "./people.js";
import { chip, heading, link, live, notice, poll, table, technical, when } from "./ui.js";
import { called, namesIn, STAGES, USES } from "./words.js";

/** @import { Progress, SignerProgress, Stage } from "./answers.js" */
/** @import { Visit } from "./ui.js" */

/** @param {Visit} visit */
export default async function progress({ signal }) {
  const page = h(".stack");
  const update = live(
    page,
    () => get("progress"),
    (now) => [
      heading(
        t("Progress"),
        now.waiting > 0 && chip(t("Videos being prepared: {count}", { count: now.waiting }), ".info", "clock"),
      ),
      may("manage") && [now.asked_to_withdraw.map(leaving), now.outdated.map(outdated), firstStep(now)],
      h(
        ".figures",
        figure(t("References"), now.references, now.sentences, "#/sentences"),
        figure(
          t("Annotations approved"),
          now.approved + now.separate_approved,
          now.sentences + now.stages.separate,
          may("annotate") && "#/annotate",
        ),
        figure(t("Cuts confirmed"), now.clips - now.stages.cut, now.clips, may("review") && "#/cuts"),
        figure(
          t("Signing reviewed"),
          now.clips - now.stages.cut - now.stages.signing,
          now.clips,
          may("review") && "#/signing",
        ),
      ),
      now.signers > 0 &&
        table(
          [t("Signer"), t("Of all sentences"), ...Object.values(STAGES), t("Allows")],
          now.by_signer.map((each) => row(each, now.sentences)),
        ),
      now.failures.map((each) =>
        notice(
          ".bad",
          "warning",
          h(
            "p",
            t("Recording {number} of {code} could not be prepared.", { number: each.id, code: called(each.person) }),
          ),
          technical(each.error),
        ),
      ),
      h(".columns", model(now), releases(now.releases)),
    ],
  );
  await update();
  poll(signal, update);
  return page;
}

/** @param {string} code */
const leaving = (code) =>
  notice(
    ".bad",
    "people",
    h(
      ".row",
      h("p.grow", t("{code} has asked to withdraw.", { code: called(code) })),
      link(t("People"), "#/people", ".small"),
    ),
  );

/** @param {Progress["outdated"][number]} copy */
function outdated({ path, purpose, codes }) {
  const values = { codes: codes.join(", ") };
  const text =
    purpose === "backup"
      ? t("This backup is older than a withdrawal or narrower consent of: {codes}. Update it.", values)
      : t("This release holds signers who no longer allow “{use}”: {codes}. Make it again, and tell its users.", {
          ...values,
          use: USES[purpose].text,
        });
  return notice(".bad", "shield", h("p", text), h("code", { dir: "ltr" }, path));
}

/** @param {Progress} progress */
function firstStep({ sentences, references, signers }) {
  /** @type {[done: number, label: string, href: string][]} */
  const steps = [
    [sentences, t("Add sentences"), "#/sentences"],
    [references, t("Record references"), "#/references"],
    [signers, t("Invite signers"), "#/people"],
  ];
  const links = steps.map(([done, label, href], at) =>
    link(`${at + 1}. ${label}`, href, done ? ".good" : "", done ? "check" : undefined),
  );
  return steps.some(([done]) => !done) && h(".card.stack", h("h2", t("To begin")), h(".row", links));
}

/**
 * @param {string} label
 * @param {number} value
 * @param {number} total
 * @param {string | false} href
 */
function figure(label, value, total, href) {
  const amount = h("p", h("strong", number(value)), " ", h("span.note", t("of {total}", { total })));
  const content = [h("p.note", label), amount, h("progress", { value, max: total || 1, "aria-label": label })];
  return href ? h("a.card.figure", { href }, content) : h(".card.figure", content);
}

/**
 * @param {SignerProgress} signer
 * @param {number} sentences
 */
function row({ id, code, stages, allows }, sentences) {
  /** @param {Stage} stage */
  const share = (stage) =>
    h(`span.${stage}`, {
      title: STAGES[stage],
      style: { width: `${(100 * stages[stage]) / Math.max(sentences, 1)}%` },
    });
  /** @param {Stage} stage */
  const count = (stage) =>
    stages[stage]
      ? h(`a.count.${stage}`, { href: `#/clips?signer=${id}&stage=${stage}` }, number(stages[stage]))
      : null;
  return [
    h("strong", code),
    h(".bar", /** @type {const} */ (["accepted", "separate", "signing", "cut", "retake"]).map(share)),
    ...namesIn(STAGES).map(count),
    uses(allows),
  ];
}

/** @param {Progress} progress */
function model({ model: trained, training, pretrained }) {
  const state = trained
    ? t("Clips that it learnt from: {count}. Trained on {date}.", { count: trained.size, date: when(trained.at) })
    : pretrained
      ? t("It is trained once a reference has glosses.")
      : t("It is trained once ten references or accepted clips have glosses.");
  return h(
    ".card.stack",
    h(".row", h("h2.grow", t("Checking model")), training && chip(t("Training"), ".info", "clock")),
    trained?.error
      ? notice(".warn", "warning", h("p", t("It could not be trained.")), technical(trained.error))
      : h("p.note", state),
  );
}

/** @param {Progress["releases"]} made */
function releases(made) {
  /** @param {Progress["releases"][number]} release */
  const entry = ({ path, audience, at }) =>
    h("li.row", h("code.grow", { dir: "ltr" }, path), chip(USES[audience].text), h("span.note", when(at)));
  const command = h("code", { dir: "ltr" }, "isharah corpus release DIR OUT --for research");
  return h(
    ".card.stack",
    h("h2", t("Releases")),
    made.length > 0 && h("ul.list", made.map(entry)),
    h("p.note", t("A release is made on the server:")),
    command,
  );
}
