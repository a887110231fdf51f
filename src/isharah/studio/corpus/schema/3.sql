ALTER TABLE settings ADD COLUMN guidelines TEXT NOT NULL DEFAULT '';  -- for glossing
ALTER TABLE settings ADD COLUMN contact TEXT NOT NULL DEFAULT '';  -- how signers reach the team
ALTER TABLE settings ADD COLUMN init TEXT;  -- the run that checking models now start from
ALTER TABLE models ADD COLUMN init TEXT;
ALTER TABLE people ADD COLUMN asked_to_withdraw TEXT;

-- The takes that count towards the corpus: of a sentence that is not set aside, and not a retake that has been made.
CREATE VIEW counted_clips AS
SELECT * FROM clips c
WHERE sentence IS NOT NULL AND sentence NOT IN (SELECT id FROM sentences WHERE retired)
AND NOT (stage = 'retake' AND EXISTS (
    SELECT 1 FROM clips other WHERE other.sentence = c.sentence AND +other.signer = c.signer
    AND (+other.stage IN ('cut', 'signing', 'accepted', 'separate') OR +other.stage = 'retake' AND other.id > c.id)
));

-- A reviewer's verdicts on clips that an expert had decided. They change no clip.
CREATE TABLE practice (
    person INTEGER NOT NULL REFERENCES people,
    clip INTEGER NOT NULL REFERENCES clips ON DELETE CASCADE,
    verdict TEXT NOT NULL,
    expected TEXT NOT NULL,  -- the expert's verdict at that time
    PRIMARY KEY (person, clip)
);
CREATE INDEX practice_by_clip ON practice (clip);
