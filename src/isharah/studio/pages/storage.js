// The browser's own store of videos that wait to be sent: one database for each person of each corpus.
const outboxName = (corpus, person) => `outbox-${corpus}-${person}`;

/** Resolves to null where storage is refused or full. */
export async function stored(corpus, person, method, value) {
  let database;
  try {
    const opening = indexedDB.open(outboxName(corpus, person));
    opening.onupgradeneeded = () => opening.result.createObjectStore("videos", { keyPath: "key" });
    await new Promise((onsuccess, onerror) => Object.assign(opening, { onsuccess, onerror }));
    database = opening.result;
    const transaction = database.transaction("videos", "readwrite");
    const request = transaction.objectStore("videos")[method](value);
    // A request succeeds before anything is written, and a lack of room shows only at the end.
    await new Promise((oncomplete, onabort) => Object.assign(transaction, { oncomplete, onabort }));
    return request.result;
  } catch {
    return null;
  } finally {
    database?.close();
  }
}

/** The ids of the people whose pages this browser has shown, or null if it won't say. */
export async function peopleSeen(corpus) {
  try {
    const prefix = outboxName(corpus, "");
    const names = (await indexedDB.databases()).map(({ name }) => name).filter((name) => name.startsWith(prefix));
    return names.map((name) => Number(name.slice(prefix.length)));
  } catch {
    return null;
  }
}

/** Delete the waiting videos of everyone who has withdrawn, and resolve to their ids. It needs no valid link. */
export async function forgetWithdrawn() {
  const answer = await fetch("/api/withdrawn")
    .then((response) => response.json())
    .catch(() => null);
  if (!answer?.people) return [];
  const seen = await peopleSeen(answer.key);
  for (const person of answer.people) if (seen?.includes(person) ?? true) await stored(answer.key, person, "clear");
  return answer.people;
}
