// The browser's own store of videos that wait to be sent: one database for each person of each corpus.

/** @import { Kind, Withdrawn } from "./answers.js" */

/**
 * @typedef {object} StoredVideo
 * @property {string} key
 * @property {Kind} kind
 * @property {number[]} sentences
 * @property {Blob} blob
 * @property {string} [owner] the person's handle, which older pages didn't store
 */

/** @type {(corpus: string, person: number | "") => string} */
const outboxName = (corpus, person) => `outbox-${corpus}-${person}`;

/**
 * Some browsers never answer when their storage is out of use.
 * @template Result
 * @param {Promise<Result>} answer
 * @returns {Promise<Result>}
 */
const promptly = (answer) => Promise.race([answer, new Promise((_, reject) => setTimeout(reject, 5000))]);

/**
 * Make one request of a person's store. Resolves to null where storage is refused or full.
 * @template Result
 * @param {string} corpus
 * @param {number} person
 * @param {(store: IDBObjectStore) => IDBRequest<Result>} ask
 */
export async function stored(corpus, person, ask) {
  let database;
  try {
    const opening = indexedDB.open(outboxName(corpus, person));
    opening.onupgradeneeded = () => opening.result.createObjectStore("videos", { keyPath: "key" });
    await promptly(new Promise((onsuccess, onerror) => Object.assign(opening, { onsuccess, onerror })));
    database = opening.result;
    const transaction = database.transaction("videos", "readwrite");
    const request = ask(transaction.objectStore("videos"));
    // A request succeeds before anything is written, and a lack of room shows only at the end.
    await new Promise((oncomplete, onabort) => Object.assign(transaction, { oncomplete, onabort }));
    return request.result;
  } catch {
    return null;
  } finally {
    database?.close();
  }
}

/**
 * The ids of the people whose pages this browser has shown, or null if it won't say.
 * @param {string} corpus
 */
export async function peopleSeen(corpus) {
  try {
    const prefix = outboxName(corpus, "");
    const names = (await promptly(indexedDB.databases()))
      .map(({ name = "" }) => name)
      .filter((name) => name.startsWith(prefix));
    return names.map((name) => Number(name.slice(prefix.length)));
  } catch {
    return null;
  }
}

/** Delete the waiting videos of everyone who has withdrawn, and resolve to their ids. It needs no valid link. */
export async function forgetWithdrawn() {
  /** @type {Partial<Withdrawn> | null} */
  const answer = await fetch("/api/withdrawn")
    .then((response) => response.json())
    .catch(() => null);
  if (!answer?.key || !answer.people) return [];
  const seen = await peopleSeen(answer.key);
  for (const person of answer.people)
    if (seen?.includes(person) ?? true) await stored(answer.key, person, (store) => store.clear());
  return answer.people;
}
