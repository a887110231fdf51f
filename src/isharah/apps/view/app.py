"""The routes. `pages/answers.js` describes what they answer."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp

from isharah.apps.view.playback import clock_of, encode_for_browser, framing_of, without_folders
from isharah.apps.view.search import Field, SearchIndex
from isharah.core.errors import InputError
from isharah.core.launch import own_cores
from isharah.core.log import log
from isharah.core.records import Sample
from isharah.datasets.dataset import Dataset
from isharah.scoring.wer import align_words
from isharah.web import STATIC
from isharah.web.guard import Guard, Limits
from isharah.web.places import Places
from isharah.web.skeleton import edges_of
from isharah.web.uploads import in_thread, private_path, remove_leftovers, unless_abandoned

if TYPE_CHECKING:
    from isharah.apps.view.reader import Reading
    from isharah.inference.model import Model

PAGE_SIZE = 50  # clips
_LONGEST_QUERY = 200  # characters
_PAGES = Path(__file__).with_name("pages")


def create_app(dataset: Dataset, model: "Model | None", token: str | None) -> ASGIApp:
    samples, index, store = list(dataset.samples.values()), SearchIndex(dataset), dataset.keypoints
    rows_by_id, encoding = {sample.id: row for row, sample in enumerate(samples)}, asyncio.Semaphore(own_cores())
    readings = None
    if model:
        from isharah.apps.view.reader import Reader  # which loads torch
        from isharah.apps.view.readings import Readings

        readings = Readings(Reader(model, dataset))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        remove_leftovers()
        for sample in samples[:1]:  # so that the first visitor doesn't wait for what loads on first use
            await run_in_threadpool(clip, sample.id)
        if readings:
            readings.start()
        yield
        if readings:
            readings.stop()

    app = FastAPI(openapi_url=None, lifespan=lifespan)

    def row_of(name: str) -> int:
        if name not in rows_by_id:
            raise HTTPException(404, "The dataset has no such clip.")
        return rows_by_id[name]

    def summary(row: int) -> dict[str, Any]:
        sample = samples[row]
        clock = clock_of(dataset, sample)
        return {
            "id": sample.id,
            "glosses": sample.gloss,
            "text": sample.text,
            "signer": sample.signer,
            "splits": [(protocol, own[sample.id]) for protocol, own in index.splits.items() if sample.id in own],
            "clock": clock and {"frames": clock.frames, "fps": clock.fps, "isAssumed": clock.is_assumed},
            "isPending": bool(readings and readings.pending[row]),
            "reading": readings and _described(readings[row], sample),
        }

    @app.get("/api/dataset")
    async def overview() -> Response:
        run = model and {
            "name": model.run.path.resolve().name,
            "reads": model.task.reads,
            "writesGlosses": model.task.writes_glosses,
            "writesText": model.task.writes_text,
        }
        return _json(
            name=dataset.path.resolve().name,
            clips=len(samples),
            hasGlossesAndText=any(each.gloss for each in samples) and any(each.text for each in samples),
            signers=index.signers,
            protocols=list(index.protocols.items()),
            edges=edges_of(store.layout) if store.layout else [],
            points=len(store.layout or ()),
            run=run,
        )

    @app.get("/api/clips")
    async def clips(
        q: Annotated[str, Query(max_length=_LONGEST_QUERY)] = "",
        field: Field = "any",
        signer: str = "",
        protocol: str = "",
        split: str = "",
        order: Literal["worst", "dataset"] = "worst",
        unused: bool = False,
        page: Annotated[int, Query(ge=1)] = 1,
    ) -> Response:
        rows, progress = index.find(q, field, signer, protocol or next(iter(index.protocols), ""), split), None
        if readings:
            readings.prefer(rows)
            progress = {
                "readable": int(readings.readable[rows].sum()),
                "pending": int(readings.pending[rows].sum()),
                **dict(zip(("scored", "wrong", "words"), readings.totals(rows), strict=True)),
            }
            rows = readings.unused(rows) if unused else rows
            rows = readings.worst_first(rows) if order == "worst" else rows
        pages = max(1, -(-len(rows) // PAGE_SIZE))
        page = min(page, pages)
        shown = rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE].tolist()
        return _json(total=len(rows), page=page, pages=pages, clips=list(map(summary, shown)), progress=progress)

    @app.get("/api/clip")
    def clip(id: str) -> Response:
        sample = samples[row := row_of(id)]
        video, framing = sample.video, None
        if store.layout and id in store:
            framing = framing_of(store.read(id).keypoints, store.layout, video)
        return _json(
            **summary(row),
            times=sample.times or None,
            sentence=sample.sentence,
            attributes=list(sample.attributes.items()),
            video=video and {"name": Path(str(video)).name, "start": video.start, "end": video.end},
            hasKeypoints=id in store,
            framing=framing and framing._asdict(),
        )

    @app.get("/api/reading")
    async def reading(request: Request, id: str) -> Response:
        row = row_of(id)
        if not readings:
            raise HTTPException(404, "The viewer was started without --run.")
        own, timing = await unless_abandoned(request, readings.timed(row))
        return _json(reading=_described(own, samples[row]), **msgspec.structs.asdict(timing))

    @app.get("/api/keypoints")
    def keypoints(id: str) -> Response:
        """Little-endian float32 [frames, points, 2]."""
        if id not in store:
            raise HTTPException(404, "The clip has no keypoints.")
        return Response(store.read(id).keypoints.astype("<f4").tobytes(), media_type="application/octet-stream")

    @app.get("/api/video")
    async def video(request: Request, id: str) -> Response:
        return Response(await unless_abandoned(request, encoded(samples[row_of(id)])), media_type="video/mp4")

    async def encoded(sample: Sample) -> bytes:
        if not (sample.video and (clock := clock_of(dataset, sample))):
            raise HTTPException(404, "The clip has no video.")
        try:
            async with encoding:
                with private_path(".mp4") as scratch:
                    return await in_thread(partial(encode_for_browser, sample.video, clock, scratch))
        except InputError as error:
            log.warning(f"Clip {sample.id}: {error}")
            status = 422 if Path(sample.video.path).exists() else 410
            raise HTTPException(status, without_folders(error, sample)) from None

    app.add_route("/", FileResponse(_PAGES / "index.html"), ["GET"])  # type: ignore[arg-type]
    app.mount("/static", StaticFiles(directory=STATIC))
    app.mount("/pages", StaticFiles(directory=_PAGES))
    limits = Limits()
    return Guard(app, limits, token, Places(limits.queue))


def _described(reading: "Reading | None", sample: Sample) -> dict[str, Any] | None:
    if reading is None:
        return None
    edits = align_words(sample.gloss, reading.glosses) if sample.gloss and not reading.fault else []
    return {
        **msgspec.structs.asdict(reading),
        "errors": reading.errors and reading.errors.wrong,
        "missed": [edit.kind != "match" for edit in edits if edit.reference],
        "mistaken": [edit.kind != "match" for edit in edits if edit.hypothesis],
    }


def _json(**fields: object) -> Response:
    return Response(msgspec.json.encode(fields), media_type="application/json")
