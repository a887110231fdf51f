"""How far the corpus has come."""

from collections import Counter, defaultdict

from isharah.studio.corpus.checking import model_in_training
from isharah.studio.corpus.copies import outdated
from isharah.studio.corpus.people import everyone
from isharah.studio.corpus.reviews import STAGES
from isharah.studio.corpus.store import Corpus, Row
from isharah.studio.corpus.uses import AUDIENCES, REFERENCED


def status(corpus: Corpus) -> Row:
    """`recordings` are signers' videos, without the references. `clips` are the takes found in them."""
    clips: dict[int, Counter[str]] = defaultdict(Counter)
    for each in corpus.rows("SELECT signer, stage, count(*) AS n FROM counted_clips GROUP BY signer, stage"):
        clips[each["signer"]][each["stage"]] = each["n"]
    recordings: dict[int, Counter[str]] = defaultdict(Counter)
    for each in corpus.rows("SELECT person, stage, count(*) AS n FROM recordings GROUP BY person, stage"):
        recordings[each["person"]][each["stage"]] = each["n"]
    team = everyone(corpus)
    signers = [
        {
            "id": person["id"],
            "code": person["code"],
            "allows": [audience for audience in AUDIENCES if person[audience]],
            "recordings": recordings[person["id"]].total(),
            "waiting": recordings[person["id"]]["waiting"],
            "failed": recordings[person["id"]]["failed"],
            "stages": {stage: clips[person["id"]][stage] for stage in STAGES},
        }
        for person in team
        if person["role"] == "signer"
    ]
    stages = {stage: sum(signer["stages"][stage] for signer in signers) for stage in STAGES}
    sentences = corpus.rows(
        f"""SELECT count(*) AS sentences, count(nullif({REFERENCED}, 0)) AS "references",
                   count(nullif(gloss, '')) AS glossed, count(approver) AS approved, count(duplicate_of) AS duplicates
            FROM sentences WHERE NOT retired"""
    )[0]
    return sentences | {
        "separate_approved": corpus.value("SELECT count(approver) FROM counted_clips WHERE stage = 'separate'"),
        "signers": len(signers),
        "recordings": sum(signer["recordings"] for signer in signers),
        "clips": sum(stages.values()),
        "stages": stages,
        "by_signer": signers,
        "waiting": corpus.value("SELECT count(*) FROM recordings WHERE stage = 'waiting'"),
        "failures": corpus.rows(
            """SELECT r.id, code AS person, error FROM recordings r JOIN people p ON p.id = person
               WHERE error IS NOT NULL AND (stage = 'failed' OR cached) ORDER BY r.id DESC LIMIT 10"""
        ),
        "model": corpus.row("SELECT id, size, error, at FROM models WHERE ready ORDER BY id DESC LIMIT 1"),
        "pretrained": corpus.settings["init"] is not None,
        "training": model_in_training(corpus) is not None,
        "releases": corpus.rows(
            "SELECT path, purpose AS audience, at FROM copies WHERE purpose != 'backup' AND state = 'finished'"
        ),
        "asked_to_withdraw": [person["code"] for person in team if person["asked_to_withdraw"]],
        "outdated": outdated(corpus),
    }
