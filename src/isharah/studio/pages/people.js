import { h } from "/static/dom.js";
import { latinDigits, t } from "/static/i18n.js";
import { api, get, me } from "./api.js";
import { agreement } from "./practice.js";
import { button, chip, dialog, field, form, heading, live, notice, select, table, toast } from "./ui.js";
import { called, GENDERS, HEARING, namesIn, ROLES, USES } from "./words.js";

/** @import { Details, Invitation, Person, Use, Withdrawal } from "./answers.js" */

/** @param {Use[]} names */
export const uses = (names) => names.map((name) => chip(USES[name].text, ".good", USES[name].icon));

export default async function people() {
  const list = h("div");
  const update = live(
    list,
    () => get("people"),
    (everyone) => table([t("Code"), t("Name"), t("Role"), t("Details"), t("Allows"), t("Link"), ""], everyone.map(row)),
  );

  /** @param {Person} person */
  function row(person) {
    const details = [
      person.age,
      person.gender && GENDERS[person.gender],
      person.hearing && HEARING[person.hearing],
      person.phone,
    ]
      .filter(Boolean)
      .map((each, at) => [at > 0 && " · ", h("bdi", each)]);
    const state = !person.linked
      ? chip(t("Revoked"), ".bad")
      : person.opened
        ? chip(t("Opened"), ".good")
        : chip(t("Not opened yet"));
    const allowed = uses(namesIn(USES).filter((name) => person[name]));
    return [
      h("bdi", person.code),
      person.name && h("bdi", person.name),
      [ROLES[person.role], agreement(person.agreement)],
      details,
      [allowed, person.asked_to_withdraw && chip(t("Asks to withdraw"), ".bad")],
      state,
      button(t("Manage"), () => manage(person), { look: ".small" }),
    ];
  }
  /**
   * Close the dialog once the request has succeeded.
   * @template Result
   * @param {HTMLDialogElement} box
   * @param {Promise<Result>} request
   */
  async function finish(box, request) {
    const answer = await request;
    box.close();
    update(); // not awaited: a link is shown only once, so it mustn't be lost if this fails
    return answer;
  }
  function invite() {
    /** @type {(fields: Record<string, string>) => Promise<void>} */
    const save = ({ role, ...typed }) =>
      finish(box, api("POST", `people?role=${role}`, detailsFrom(typed))).then(showLink);
    const role = field(t("Role"), select(ROLES, "signer", { name: "role" }));
    const box = dialog(
      t("Invite someone"),
      form(save, role, detailFields({}), button(t("Make the link"), null, { type: "submit", look: ".primary" })),
    );
  }
  /** @param {Person} person */
  function manage(person) {
    const path = /** @type {const} */ (`people/${person.id}`);
    const box = dialog(
      h("bdi", person.name || called(person.code)),
      form(
        (typed) => finish(box, api("PUT", path, detailsFrom(typed))),
        detailFields(person),
        button(t("Save"), null, { type: "submit", look: ".primary" }),
      ),
      person.id !== me.id && [
        h(
          ".halves",
          button(t("New link"), () => finish(box, api("POST", `${path}/link`)).then(showLink)),
          button(t("Revoke the link"), () => finish(box, api("DELETE", `${path}/link`)), { disabled: !person.linked }),
        ),
        button(t("Withdraw and delete"), () => withdraw(person, box), { look: ".bad" }),
      ],
    );
  }
  /**
   * @param {Person} person
   * @param {HTMLDialogElement} opener
   */
  async function withdraw({ id, code }, opener) {
    const { references, signed_terms } = await get(`people/${id}/losses`);
    opener.close();
    const check = h("input", { required: true, dir: "ltr", autocomplete: "off", pattern: code });
    check.oninput = () => (check.value = latinDigits(check.value));
    const box = dialog(
      t("Withdraw and delete"),
      notice(
        ".warn",
        "warning",
        t(
          "This deletes their videos, keypoints and details, and any checking model trained on them. It can't be undone.",
        ),
      ),
      references.length > 0 &&
        h("p.causes", t("These sentences will lose their reference: {codes}", { codes: references.join(", ") })),
      signed_terms && h("p", t("The terms will lose their video.")),
      form(
        () => finish(box, api("DELETE", `people/${id}`)).then(showAffected),
        field(t("Type {code} to confirm", { code }), check),
        button(t("Delete for good"), null, { type: "submit", look: ".primary.bad" }),
      ),
    );
  }

  await update();
  return h(
    ".stack",
    heading(t("People"), button(t("Invite someone"), invite, { look: ".primary", picture: "plus" })),
    list,
  );
}

/** @param {Partial<Details>} person */
function detailFields(person) {
  /** @type {(name: "gender" | "hearing", options: Record<string, string>) => HTMLElement} */
  const choice = (name, options) => select({ "": "–", ...options }, person[name], { name });
  return [
    field(t("Name"), h("input", { name: "name", dir: "auto", value: person.name, maxLength: 200 })),
    h(
      ".halves",
      field(
        t("Age"),
        h("input", {
          name: "age",
          inputMode: "numeric",
          pattern: "\\s*[0-9٠-٩۰-۹]{0,3}\\s*",
          value: person.age?.toString(),
        }),
      ),
      field(t("Gender"), choice("gender", GENDERS)),
      field(t("Hearing level"), choice("hearing", HEARING)),
      field(t("Phone model"), h("input", { name: "phone", dir: "auto", value: person.phone, maxLength: 200 })),
    ),
  ];
}

/** @param {Record<string, string>} fields */
const detailsFrom = ({ name, age, gender, hearing, phone }) => ({
  name,
  phone,
  age: age.trim() ? Number(latinDigits(age)) : null,
  gender: gender || null,
  hearing: hearing || null,
});

/** @param {Invitation} invitation */
function showLink({ name, code, link, qr }) {
  const address = h("input.grow", {
    value: link,
    readOnly: true,
    dir: "ltr",
    "aria-label": t("Link"),
    onfocus: () => address.select(),
  });
  const copy = () => navigator.clipboard.writeText(link).then(() => toast(".good", t("Copied.")));
  dialog(
    t("The link of {name}", { name: name || called(code) }),
    h("img.qr", { src: qr, alt: t("QR code") }),
    h(".row", address, navigator.clipboard && button(t("Copy"), copy)),
    h("p.note", t("It is shown only now. Whoever has it can enter as this person.")),
    !link.startsWith("https:") &&
      notice(
        ".warn",
        "warning",
        t("Phones need an https address. Start the studio with --url, as the manual describes."),
      ),
  );
}

/** @param {Withdrawal} withdrawal */
function showAffected({ releases, backups, drafts }) {
  const held = [...releases, ...backups, ...drafts.filter((each) => !each.deleted)];
  const copies = held.map(({ path }) => h("li", h("code", { dir: "ltr" }, path)));
  dialog(
    t("Deleted"),
    h(
      "p",
      copies.length
        ? t("These releases and backups still hold them. Make each again, and tell its users.")
        : t("No release or backup holds them."),
    ),
    h("ul.list", copies),
  );
}
