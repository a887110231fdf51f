"""Commands that build a corpus, and the studio."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer, confirm

from isharah.cli.options import Force, Json
from isharah.cli.printing import print_json, print_table
from isharah.core.errors import InputError, some
from isharah.core.log import log
from isharah.core.text import counted

if TYPE_CHECKING:
    from isharah.studio.corpus.store import Corpus

app = Typer(help="Collect, verify and release a corpus of your own.", no_args_is_help=True, rich_markup_mode=None)

Folder = Annotated[Path, Argument(metavar="DIR", help="A corpus folder.")]
Port = Annotated[int, Option(metavar="N", help="The studio's port; 0 takes any that is free.")]
Url = Annotated[str | None, Option("--url", metavar="URL", help="The https address that people will open. Remembered.")]


@app.command()
def init(
    folder: Folder,
    name: Annotated[str | None, Option(metavar="TEXT", help="What pages and the datasheet call it.")] = None,
    language: Annotated[str | None, Option(metavar="CODE", help="Of the written text, such as ar.")] = None,
    batch_size: Annotated[int, Option(metavar="N", help="Sentences that a signer records at a sitting.")] = 50,
    json: Json = False,
) -> None:
    """Make an empty corpus."""
    from isharah.studio.corpus.store import Corpus

    corpus = Corpus.create(folder, name=name, language=language, batch_size=batch_size)
    if json:
        print_json({"corpus": str(folder), "name": corpus.settings["name"]})
    else:
        print(f"Made {folder}. Open it with: isharah studio {shlex.quote(str(folder))}")


@app.command()
def add(
    folder: Folder,
    table: Annotated[Path, Argument(help="Columns id, text, and any of topic, gloss, source_text and source_gloss.")],
    force: Force = False,
    json: Json = False,
) -> None:
    """Add sentences from a spreadsheet."""
    from isharah.studio.corpus.sentences import add_table

    done = add_table(_open(folder), table, force=force)
    if done.ignored:
        log.warning(f"{table}: these columns are ignored: {some(done.ignored)}.")
    if pairs := [f"{code} (of {earlier})" for code, earlier in done.duplicates.items()]:
        log.warning(f"{table}: flagged as duplicates, for the same text or glosses: {some(pairs, 20)}.")
    if json:
        print_json(done)
    else:
        print(f"Sentences: {done.added:,} added, {done.changed:,} changed, {done.unchanged:,} already there.")


@app.command()
def invite(
    folder: Folder,
    role: Annotated[str | None, Option(metavar="R", help="signer, reviewer, annotator, expert or lead.")] = None,
    name: Annotated[str, Option(metavar="TEXT", help="Only the team sees it.")] = "",
    age: Annotated[int | None, Option(metavar="N")] = None,
    gender: Annotated[Literal["female", "male", "other"] | None, Option()] = None,
    hearing: Annotated[Literal["deaf", "hard-of-hearing", "hearing"] | None, Option()] = None,
    phone: Annotated[str, Option(metavar="MODEL", help="The phone's make and model.")] = "",
    again: Annotated[str | None, Option(metavar="PERSON", help="Replace the link of this code or name.")] = None,
    url: Url = None,
    qr: Annotated[Path | None, Option(metavar="FILE", help="Also save the QR code, as .png or .svg.")] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Add a person, and print their personal link."""
    import segno

    from isharah.core.files import atomic
    from isharah.core.outputs import output_format, refuse_overwrite
    from isharah.studio.corpus import people
    from isharah.web.hosting import site_address

    corpus, details = _open(folder), people.Details(name, age, gender, hearing, phone)
    if bool(role) == bool(again) or (again and details != people.Details()):
        raise InputError("Give --role and any details for a new person, or --again alone for a new link.")
    if qr:
        output_format(qr, (".png", ".svg"))
        refuse_overwrite(qr, force)
    if url:
        corpus.configure(public_url=site_address(url))
    if again:
        invitation = people.renew_link(corpus, people.find(corpus, again)["id"])
    else:
        invitation = people.invite(corpus, role or "", details)
    log.info(f"The personal link of {invitation.code}. It is shown only now; send it to them alone.")
    if json:
        print_json(invitation)
    else:
        print(invitation.link)
    if qr:
        with atomic(qr) as draft:
            segno.make_qr(invitation.link).save(str(draft), scale=8, light="#fff")
    elif sys.stderr.isatty():
        segno.make_qr(invitation.link).terminal(sys.stderr, compact=True)


@app.command()
def revoke(folder: Folder, person: Annotated[str, Argument(help="A code or a name.")]) -> None:
    """Stop a person's link from working. Their work stays."""
    from isharah.studio.corpus import people

    found = people.find(corpus := _open(folder), person)
    people.revoke_link(corpus, found["id"])
    print(f"The link of {found['code']} no longer works.")


@app.command()
def status(folder: Folder, json: Json = False) -> None:
    """Show progress by signer and stage."""
    from isharah.studio.corpus import progress

    now = progress.status(corpus := _open(folder))
    _warn_of_outdated_copies(corpus)
    for code in now["asked_to_withdraw"]:
        log.warning(f"{code} has asked to withdraw. `isharah corpus withdraw` deletes their videos and details.")
    if json:
        return print_json(now)
    print(
        f"{counted(now['sentences'], 'sentence')}: {now['references']:,} with a reference, "
        f"{now['approved']:,} approved."
    )
    if separate := now["stages"]["separate"]:
        print(f"{counted(separate, 'take')} annotated separately: {now['separate_approved']:,} approved.")
    print(
        f"{counted(now['signers'], 'signer')}, {counted(now['recordings'], 'recording')}, "
        f"{counted(now['clips'], 'clip')}."
    )
    rows = [
        (
            each["code"],
            ",".join(each["allows"]) or "-",
            *(f"{n:,}" for n in (each["waiting"], *each["stages"].values())),
        )
        for each in now["by_signer"]
    ]
    if rows:
        print_table(("Signer", "Allows", "Preparing", *map(str.title, now["stages"])), rows, left=2)
    for failure in now["failures"]:
        log.warning(f"Recording {failure['id']} of {failure['person']}: {failure['error']}")
    return None


@app.command()
def release(
    folder: Folder,
    out: Annotated[Path, Argument(help="The dataset folder to make.")],
    audience: Annotated[
        Literal["research", "public", "keypoints"], Option("--for", help="Only what signers allowed for this use.")
    ],
    isharah: Annotated[bool, Option("--isharah", help="Also write Isharah's own layout, in OUT/isharah.")] = False,
    unapproved: Annotated[bool, Option("--unapproved", help="Include annotations that nobody has approved.")] = False,
    force: Force = False,
    json: Json = False,
) -> None:
    """Make a dataset of the accepted clips."""
    from isharah.studio.release import build

    corpus = _open(folder)
    done = build.release(corpus, out, audience, isharah=isharah, unapproved=unapproved, force=force)
    _warn_of_outdated_copies(corpus)
    for cause, count in done.left_out.items():
        log.warning(f"Left out {counted(count, 'accepted clip')}, since {cause}.")
    if json:
        print_json(done)
    else:
        print(
            f"{out}: {counted(done.clips, 'clip')} of {counted(done.sentences, 'sentence')} "
            f"by {counted(done.signers, 'signer')}, for {audience}."
        )
        print(f"Protocols: {', '.join(done.protocols) or 'none'}. Read {out / 'DATASHEET.md'} before you share it.")


@app.command()
def withdraw(
    folder: Folder,
    signer: Annotated[str, Argument(help="A code or a name.")],
    yes: Annotated[bool, Option("--yes", help="Don't ask first, as it does at a terminal.")] = False,
    json: Json = False,
) -> None:
    """Delete a person's videos, keypoints and details for good."""
    from isharah.studio.corpus import people, withdrawal

    person = people.find(corpus := _open(folder), signer)
    if not yes and sys.stdin.isatty():
        if references := withdrawal.losses(corpus, person["id"]).references:
            log.warning(f"These sentences will lose their reference: {some(references, 100)}.")
        confirm(f"Delete everything of {person['code']} {person['name']}".strip() + " for good?", abort=True, err=True)
    done = withdrawal.withdraw(corpus, person["id"])
    if json:
        return print_json(done)
    print(f"Deleted {done.code}. Recordings: {done.recordings:,}. Clips: {done.clips:,}. Models: {done.models}.")
    if done.references:
        print(f"These sentences need a new reference: {some(done.references, 100)}.")
    print(
        "These releases hold them; make each again and tell its users:" if done.releases else "No release holds them."
    )
    for each in done.releases:
        print(f"  {each['path']} (for {each['purpose']}, {each['at']} UTC)")
    for each in done.backups:
        print(f"The backup {each['path']} holds them until you update it with `isharah corpus backup --force`.")
    for each in done.drafts:
        if each["deleted"]:
            print(f"Deleted the unfinished release {each['path']}.")
        else:
            print(f"The unfinished release {each['path']} is in use or out of reach. Run this again to delete it.")
    return None


@app.command("backup")
def back_up(
    folder: Folder, out: Annotated[Path, Argument(help="The copy to make or update.")], force: Force = False
) -> None:
    """Copy the corpus, even while the studio runs."""
    from isharah.studio.corpus.backup import backup

    copied = backup(corpus := _open(folder), out, force=force)
    _warn_of_outdated_copies(corpus)
    print(f"{out} is up to date, with {counted(copied, 'new video')}. It opens as a corpus.")


def studio(
    folder: Folder,
    port: Port = 8000,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen; this machine alone by default.")
    ] = "127.0.0.1",
    url: Url = None,
    upload_limit: Annotated[
        int | None, Option(metavar="MB", min=1, max=10**6, help="The largest video; 4000 at first. Remembered.")
    ] = None,
    workers: Annotated[int, Option(metavar="N", min=0, help="Processes that prepare videos; 0 for no such work.")] = 1,
    init: Annotated[
        Path | None, Option(metavar="RUN", help="A trained run for the checking model to start from.")
    ] = None,
) -> None:
    """Run a corpus's web app."""
    from isharah.studio.corpus.people import first_lead_link
    from isharah.studio.server import serve

    def announce() -> None:
        log.info(f"The studio is at {corpus.settings['local_url']}. Stop it with Ctrl-C.")
        _warn_of_outdated_copies(corpus)
        if invitation := first_lead_link(corpus):
            print(f"Open this link to enter as the lead: {invitation.link}", flush=True)
        else:
            again = f"isharah corpus invite {shlex.quote(str(folder))} --again lead"
            log.info(f"People enter by their personal links. `{again}` replaces a lost one.")

    corpus = _open(folder)
    serve(
        corpus, host=host, port=port, url=url, upload_limit=upload_limit, workers=workers, init=init, on_ready=announce
    )


def demo_studio(folder: Path, port: int, force: bool) -> None:
    import webbrowser

    from isharah.studio.demo.example import NOTICE, demo_corpus, fresh_links
    from isharah.studio.server import serve

    def announce() -> None:
        links = fresh_links(corpus)
        print_table(("Enter as", "Link"), links.items(), left=2)
        print(f"\n{NOTICE} Stop with Ctrl-C.", flush=True)
        if sys.stdout.isatty():
            webbrowser.open(next(iter(links.values())))

    corpus = demo_corpus(folder, force=force)
    serve(corpus, port=port, on_ready=announce)


def _warn_of_outdated_copies(corpus: "Corpus") -> None:
    from isharah.studio.corpus import copies

    for each in copies.outdated(corpus):
        path, codes = each["path"], some(each["codes"], 100)
        if each["purpose"] == copies.BACKUP:
            log.warning(
                f"The backup {path} predates a withdrawal or narrower consent of {codes}. Update it with --force."
            )
        else:
            log.warning(
                f"The release {path} holds {codes}, whose consent no longer allows '{each['purpose']}'. "
                "Make it again with --force, and tell its users."
            )


def _open(folder: Path) -> "Corpus":
    from isharah.studio.corpus.store import Corpus

    return Corpus(folder)
