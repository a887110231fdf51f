"""The routes."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

from fastapi import FastAPI, File, Form, HTTPException, Request, UploadFile, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field
from starlette.types import ASGIApp

from isharah.apps.serve.batcher import Batcher
from isharah.apps.serve.live import Live
from isharah.core.errors import InputError, about
from isharah.core.records import USUAL_FPS, Clip, Poses, Prediction, Video, with_default_fps
from isharah.core.text import MOST_GLOSSES, decode, split_glosses
from isharah.core.version import VERSION
from isharah.formats.json_keypoints import JsonClip, parse_json
from isharah.formats.keypoint_file import KEYPOINT_SUFFIXES, KeypointFile
from isharah.formats.npy import to_poses
from isharah.web import STATIC
from isharah.web.guard import Guard, Limits
from isharah.web.places import Places
from isharah.web.uploads import in_thread, private_path, remove_leftovers, save, unless_abandoned

if TYPE_CHECKING:
    from isharah.inference.model import Model

_PAGES = Path(__file__).with_name("pages")
_TEXT_BYTES = 1 << 16  # of a file of glosses
_BY_MAGIC = {b"\x93NUM": ".npy", b"PK\x03\x04": ".npz", b"PAR1": ".parquet"}  # a zip of frames reads as .npz does


class TimedGloss(BaseModel):
    gloss: str
    start: float | None = Field(None, description="Seconds, or null if the frame rate is unknown.")
    end: float | None = None
    confidence: float | None = Field(None, description="The chance that the gloss is right.")


class Sentence(BaseModel):
    start: float | None
    end: float | None
    glosses: list[str]
    text: str | None


class Answer(BaseModel):
    glosses: list[TimedGloss]
    text: str | None = Field(description="Null unless the model translates.")
    sentences: list[Sentence] = Field(description="Of a clip that was split where the signer rests.")


class Health(BaseModel):
    status: str = Field(description="ok, or busy while the queue is full.")
    model: str
    reads: str = Field(description="keypoints (and so video too), video, or glosses.")
    translates: bool
    needs_token: bool
    limits: Limits


def create_app(model: "Model", limits: Limits, token: str | None, origins: Sequence[str] = ()) -> ASGIApp:
    """`origins` are the other sites whose pages may call the API."""
    batcher, live = Batcher(model), Live(model, limits.cameras)
    decoding, queue, videos = asyncio.Semaphore(limits.cameras), Places(limits.queue), Places(limits.videos)
    unpacking = asyncio.Lock()  # one keypoint file at a time, since a small one may unpack to the limit

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        remove_leftovers()
        task = asyncio.create_task(batcher.run())
        yield
        task.cancel()

    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(title="isharah", version=VERSION, docs_url=None, redoc_url=None, lifespan=lifespan)

    @app.exception_handler(InputError)
    def bad_input(_: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    def bad_field(_: Request, error: RequestValidationError) -> JSONResponse:
        field, cause = error.errors()[0]["loc"][-1], error.errors()[0]["msg"]
        cause = "It must be a file, as in curl's -F file=@clip.mp4" if field == "file" else cause
        return JSONResponse({"detail": f"The form field '{field}' is not valid. {cause}."}, 422)

    @app.get("/health", summary="What the server runs, and its limits")
    async def health() -> Health:
        return Health(
            status="busy" if queue.are_full else "ok",
            model=model.run.info.recipe.model,
            reads=model.task.reads,
            translates=model.task.writes_text,
            needs_token=bool(token),
            limits=limits,
        )

    refusals = {
        408: "The upload stalled.",
        413: "The upload is too large or too long.",
        422: "It can't be read.",
        429: "The queue is full.",
    }

    @app.post(
        "/predict", summary="Read one clip", responses={code: {"description": why} for code, why in refusals.items()}
    )
    async def predict(
        request: Request,
        file: Annotated[UploadFile | None, File(description="A video or a keypoint file. It is not kept.")] = None,
        fps: Annotated[float | None, Form(gt=0, le=1_000, description="For a file that states none.")] = None,
        gloss: Annotated[str | None, Form(description="In place of a file, for a model that reads glosses.")] = None,
    ) -> Answer:
        if request.headers.get("content-type", "").lower().startswith("application/json"):
            reading = read_keypoints(partial(poses_in_json, await request.body()), "The JSON")
        elif (count := len((await request.form()).getlist("file"))) > 1:
            raise InputError(f"The form has {count} files. Send each in a request of its own.")
        else:
            reading = read(file, fps, gloss)
        return _answer(await unless_abandoned(request, reading))

    async def read(file: UploadFile | None, fps: float | None, gloss: str | None) -> Prediction:
        if model.task.reads == "glosses" and (file or gloss is not None):
            glosses = split_glosses(decode(await file.read(_TEXT_BYTES), "The upload") if file else gloss or "")
            if len(glosses) > MOST_GLOSSES:
                raise HTTPException(413, f"A sentence may have {MOST_GLOSSES} glosses.")
            return await batcher.predict(glosses)
        if not file:
            raise InputError("Send a video or keypoint file in the form field 'file'.")
        suffix = _BY_MAGIC.get(file.file.read(4)) or Path(file.filename or "").suffix.lower()
        with private_path(suffix if suffix in KEYPOINT_SUFFIXES else "") as path:
            try:
                if path.suffix:
                    return await read_keypoints(partial(poses_in_file, file.file, path, fps), "The upload")
                if videos.are_full:
                    raise HTTPException(429, f"{limits.videos} videos are already waiting.", {"retry-after": "5"})
                with videos.take():
                    await in_thread(partial(check_video, file.file, path))
                    async with decoding:
                        return await in_thread(partial(model.predict, path, fps=fps))
            except InputError as error:  # the server's own paths are no business of its clients
                raise InputError(str(error).replace(str(path), "The upload")) from None

    async def read_keypoints(unpack: Callable[[], Clip], name: str) -> Prediction:
        async with unpacking:
            clip = await in_thread(lambda: model.forward.as_trained(unpack(), name))
        check_length(len(clip), clip.fps)
        return await batcher.predict(clip)

    def poses_in_file(upload: BinaryIO, path: Path, fps: float | None) -> Clip:
        save(upload, path)
        return with_default_fps(KeypointFile(path, limits.megabytes).read(), fps)

    def poses_in_json(body: bytes) -> Poses:
        clip = parse_json(body, JsonClip)
        keypoints = clip.array()
        with about("The JSON"):
            return to_poses(keypoints, clip.fps)

    def check_video(upload: BinaryIO, path: Path) -> None:
        from isharah.media.video import probe

        save(upload, path)
        video = probe(Video(str(path)))
        check_length(video.frames or 0, video.fps)

    def check_length(frames: int, fps: float | None) -> None:
        if (seconds := frames / min(fps or USUAL_FPS, 4 * USUAL_FPS)) > limits.seconds:
            raise HTTPException(
                413, f"The clip counts as {seconds:,.0f} s long, and the limit is {limits.seconds:,} s."
            )

    @app.websocket("/live")
    async def camera(socket: WebSocket) -> None:
        await live.serve(socket)

    for route, page in (("/", "index.html"), ("/docs", "docs.html")):
        app.add_route(route, FileResponse(_PAGES / page), ["GET"], include_in_schema=False)  # type: ignore[arg-type]
    app.mount("/static", StaticFiles(directory=STATIC))
    app.mount("/pages", StaticFiles(directory=_PAGES))
    guarded = Guard(app, limits, token, queue, origins)
    if not origins:
        return guarded
    return CORSMiddleware(guarded, origins, allow_methods=["GET", "POST"], allow_headers=["authorization"])


def _answer(prediction: Prediction) -> Answer:
    timed = [TimedGloss.model_validate(sign, from_attributes=True) for sign in prediction.signs]
    return Answer(
        glosses=timed or [TimedGloss(gloss=gloss) for gloss in prediction.glosses],  # type: ignore[call-arg]
        text=prediction.text,
        sentences=[Sentence.model_validate(each, from_attributes=True) for each in prediction.sentences],
    )
