// For a browser that several people use: whose page this is, and whose an older video is.
import { fill, find, h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { api, me } from "./api.js";
import { claim, discard, unclaimed } from "./outbox.js";
import { button, dialog, notice, preview } from "./ui.js";
import { called, ROLES } from "./words.js";

/** @import { StoredVideo } from "./storage.js" */

export const myName = me.name || (me.role === "signer" ? `${ROLES.signer} ${me.code}` : ROLES[me.role]);
const strip = find("#whose");

function draw() {
  /** @type {(text: string, action: HTMLElement) => HTMLElement} */
  const line = (text, action) => notice(".warn", "people", h(".row", h("p.grow", text), action));
  fill(
    strip,
    me.shared &&
      line(
        t("Several people use this browser. This page belongs to {name} ({role}).", {
          name: me.name || called(me.code),
          role: ROLES[me.role],
        }),
        button(t("Sign out"), signOut, { look: ".small" }),
      ),
    unclaimed.length > 0 &&
      line(
        t("Unsent videos that may be someone else's: {count}", { count: unclaimed.length }),
        button(t("Watch"), () => ask(unclaimed[0]), { look: ".small", picture: "play" }),
      ),
  );
}

function signOut() {
  const leave = () => api("DELETE", "me").then(() => location.reload());
  dialog(
    t("Sign out"),
    h("p", t("To come back in this browser, {name} needs their personal link.", { name: myName })),
    button(t("Sign out"), leave, { look: ".primary" }),
  );
}

/** @param {StoredVideo} found */
function ask(found) {
  /** @param {(video: StoredVideo) => unknown} act */
  const answer = (act) => () => {
    box.close();
    unclaimed.shift();
    act(found);
    draw();
  };
  const box = preview(
    t("Is this {name}?", { name: myName }),
    found.blob,
    h(
      ".halves",
      button(t("Yes, send it"), answer(claim), { look: ".primary", picture: "check" }),
      button(t("No, delete it"), answer(discard), { look: ".bad", picture: "cross" }),
    ),
  );
}

draw();
