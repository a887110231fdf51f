"""Captions for a camera, over a WebSocket.

The server first sends {"edges": [[a, b, part]]}. The client then sends frames, each a little-endian float64 of
seconds and then a JPEG, or the text {"time", "keypoints"}, and gets an answer to each.
An empty message ends the sentence in progress.
"""

import asyncio
import io
import struct
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from fastapi import WebSocket, WebSocketDisconnect
from PIL import Image

from isharah.core.errors import InputError
from isharah.core.layouts import ISHARAH86
from isharah.core.records import USUAL_FPS, Poses
from isharah.formats.json_keypoints import JsonFrame, parse_json
from isharah.web.places import Place, Places
from isharah.web.skeleton import edges_of

if TYPE_CHECKING:
    from isharah.inference.model import Model

_TIME = struct.Struct("<d")
_MOST_PIXELS = 1920 * 1920
_PENDING_EVERY = 0.5  # seconds between readings of the sentence in progress
_LONGEST_SEND = 10  # seconds; an answer waits only if the client has long stopped reading them
_BAD_INPUT, _STALLED, _BUSY = 1007, 1008, 1013  # WebSocket close codes


class Live:
    def __init__(self, model: "Model", cameras: int) -> None:
        self.model, self._places = model, Places(cameras)

    async def serve(self, socket: WebSocket) -> None:
        await socket.accept()
        if self._places.are_full:
            return await socket.close(_BUSY, "Too many cameras are connected.")
        with suppress(WebSocketDisconnect):
            try:
                with self._places.take() as place:
                    await self._caption(socket, place)
            except TimeoutError:
                await socket.close(_STALLED, "The camera stalled. Start it again.")
            except InputError as error:
                await socket.close(_BAD_INPUT, str(error).encode()[:120].decode(errors="ignore"))

    async def _caption(self, socket: WebSocket, place: Place) -> None:
        captions = await asyncio.to_thread(_Captions, self.model)
        await socket.send_json({"edges": edges_of(ISHARAH86)})
        while (message := await place.receive(socket.receive))["type"] == "websocket.receive":
            answer = await asyncio.to_thread(captions.answer, message.get("bytes") or message.get("text"))
            await asyncio.wait_for(socket.send_text(msgspec.json.encode(answer).decode()), _LONGEST_SEND)


class _Captions:
    def __init__(self, model: "Model") -> None:
        self._of_pictures, self._of_keypoints = model.stream(USUAL_FPS), model.stream()
        self._of_pictures.push(np.zeros((64, 64, 3), np.uint8), 0)  # starts the tracker, before frames queue up
        self.stream, self._read_at = self._of_pictures, 0.0

    def answer(self, message: bytes | str | None) -> dict[str, Any]:
        if not message:
            return {"sentences": self.stream.close(), "pending": None}
        answer = self._push_keypoints(message) if isinstance(message, str) else self._push_picture(message)
        if answer["sentences"] or answer["time"] - self._read_at >= _PENDING_EVERY:
            self._read_at, answer["pending"] = answer["time"], self.stream.pending()
        return answer

    def _push_keypoints(self, message: str) -> dict[str, Any]:
        self.stream, frame = self._of_keypoints, parse_json(message, JsonFrame)
        return {"time": frame.time, "sentences": self.stream.push(frame.array(), frame.time)}

    def _push_picture(self, message: bytes) -> dict[str, Any]:
        try:
            (time,), picture = (
                _TIME.unpack_from(message),
                Image.open(io.BytesIO(message[_TIME.size :]), formats=["JPEG"]),
            )
            if picture.width * picture.height > _MOST_PIXELS:
                raise InputError(f"A frame may have {_MOST_PIXELS:,} pixels.")
            pixels = np.asarray(picture.convert("RGB"))
        except (struct.error, OSError, Image.DecompressionBombError):
            raise InputError("A frame must be a float64 of seconds and then a JPEG.") from None
        self.stream = self._of_pictures
        answer: dict[str, Any] = {"time": time, "sentences": self.stream.push(pixels, time)}
        if isinstance(found := self.stream.latest, Poses):
            answer["points"] = (found.keypoints[0].astype(float) / picture.size).round(3).tolist()  # NaN becomes null
            answer["hands"] = int(ISHARAH86.hands_found(found.keypoints).sum())
        return answer
