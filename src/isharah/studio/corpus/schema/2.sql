-- How a page or a waiting video says whose it is. It is random, since a restored backup gives out ids a second time.
ALTER TABLE people ADD COLUMN handle TEXT;
UPDATE people SET handle = lower(hex(randomblob(8)));
CREATE TRIGGER give_handle AFTER INSERT ON people BEGIN
    UPDATE people SET handle = lower(hex(randomblob(8))) WHERE id = new.id;
END;

-- A release is noted before its first file is written. It is 'replaced' once a later one has taken its path.
ALTER TABLE copies ADD COLUMN state TEXT NOT NULL DEFAULT 'finished' CHECK (state IN ('begun', 'finished', 'replaced'));
UPDATE copies SET state = 'replaced'
WHERE purpose != 'backup' AND id NOT IN (SELECT max(id) FROM copies GROUP BY path);

-- The newest of the consents that a backup is known to hold.
ALTER TABLE copies ADD COLUMN last_consent INTEGER NOT NULL DEFAULT 0;
UPDATE copies SET last_consent = coalesce((SELECT max(id) FROM consents WHERE at < copies.at), 0);

-- JSON: the digest of each file that a release wrote, by its path within the release. NULL in older releases.
ALTER TABLE copies ADD COLUMN files TEXT;
