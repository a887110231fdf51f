import { h } from "/static/dom.js";
import { language, t } from "/static/i18n.js";
import { api, get, may, me } from "./api.js";
import { icon } from "./icons.js";
import { button, chip, confirming, form, heading, notice, refresh, toast, video, written } from "./ui.js";
import { namesIn, USES } from "./words.js";

/** @import { Consent, Use } from "./answers.js" */

export default async function consent() {
  const state = await get("consent"),
    { terms, given } = state;
  const text = terms.texts[language] ?? Object.values(terms.texts)[0];
  /** @param {Use} name */
  const choice = (name) =>
    h(
      "label.card.choice",
      icon(USES[name].icon),
      h(".grow", h("strong", USES[name].text), h("p.note", USES[name].about)),
      h("input", { type: "checkbox", name, checked: Boolean(given?.[name]) }),
    );

  /** @param {Record<string, string>} ticked */
  async function save(ticked) {
    const choices = Object.fromEntries(Object.keys(USES).map((name) => [name, name in ticked]));
    const answer = await api("POST", "consent", { terms: terms.id, ...choices }).catch((error) => {
      if (error.status === 409) refresh();
      throw error;
    });
    me.consented = answer.consented;
    if (!me.consented)
      return toast(".warn", t("Saved. With no use allowed, nothing of yours is shared and you can't record."));
    toast(".good", t("Your choices are saved."));
    if (may("record")) location.hash = given ? "#/home" : "#/guide";
    refresh();
  }

  return h(
    ".stack.narrow",
    heading(t("Your consent"), chip(t("Version {number}", { number: terms.id }))),
    given &&
      given.terms !== terms.id &&
      notice(".warn", "warning", t("The terms have changed. Read them and choose again.")),
    terms.video && video(terms.video, { controls: true, "aria-label": t("The terms in sign language") }),
    h(
      ".card.stack",
      text.split(/\n+/).map((paragraph) => written(paragraph)),
    ),
    h("h2", t("What may we do with your signing?")),
    form(
      save,
      namesIn(USES).map(choice),
      button(t("I agree to what I ticked"), null, { type: "submit", look: ".primary.large", picture: "check" }),
    ),
    leaving(state),
  );
}

/** @param {Consent} consent */
function leaving({ leads, contact, asked_to_withdraw }) {
  const effect = t("Every use of your videos stops now. The lead then deletes them and your details for good.");
  const ask = () =>
    confirming(t("Ask to withdraw"), h("p", effect), async () => {
      await api("POST", "consent/withdrawal");
      me.consented = false;
      refresh();
    });
  return h(
    ".card.stack",
    h("h2", t("Questions, or leaving the project")),
    h(
      "p",
      leads.length ? t("Ask the lead: {names}", { names: leads.join(", ") }) : t("Ask whoever sent you your link."),
    ),
    contact && written(contact),
    asked_to_withdraw
      ? notice(".info", "clock", t("You have asked to withdraw. To stay after all, allow a use above."))
      : !may("manage") && button(t("Ask to withdraw"), ask, { look: ".bad" }),
  );
}
