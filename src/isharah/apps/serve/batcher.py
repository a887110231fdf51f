"""Requests that arrive while the network is busy go through it together."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from isharah.core.records import Clip, Prediction
from isharah.core.text import Glosses

if TYPE_CHECKING:
    from isharah.inference.model import Model


class Batcher:
    def __init__(self, model: "Model") -> None:
        self.model = model
        self._waiting: asyncio.Queue[tuple[Clip | Glosses, asyncio.Future[Prediction | Exception]]] = asyncio.Queue()

    async def predict(self, clip: Clip | Glosses) -> Prediction:
        answer: asyncio.Future[Prediction | Exception] = asyncio.Future()
        self._waiting.put_nowait((clip, answer))
        if isinstance(result := await answer, Exception):
            raise result
        return result

    async def run(self) -> None:
        while True:
            jobs = [await self._waiting.get()]
            jobs += [self._waiting.get_nowait() for _ in range(self._waiting.qsize())]
            jobs = [(clip, answer) for clip, answer in jobs if not answer.cancelled()]
            results = await asyncio.to_thread(self._read, [clip for clip, _ in jobs])
            for (_, answer), result in zip(jobs, results, strict=True):
                if not answer.cancelled():
                    answer.set_result(result)

    def _read(self, clips: Sequence[Any]) -> Sequence[Prediction | Exception]:
        """A clip that fails costs the others nothing but time."""
        named = [(None, clip) for clip in clips]
        try:
            if self.model.task.reads == "glosses":
                return list(self.model.translate_many(named))
            return list(self.model.predict_recordings(named, quiet=True))
        except Exception as error:
            return [error] if len(clips) == 1 else [self._read([clip])[0] for clip in clips]
