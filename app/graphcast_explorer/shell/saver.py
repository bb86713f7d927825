"""The Save menu. Files go through the page's own connection, so it works wherever the page does."""

import asyncio
from base64 import b64decode, b64encode
from collections.abc import Callable
from pathlib import Path
from typing import Any

import param
from panel.custom import JSComponent

from graphcast import InputError
from graphcast_explorer.style import read_beside
from graphcast_explorer.tasks.visitors import in_order

_PIECE_BYTES, _PATIENCE_SECONDS = 2**21, 120
_STYLE = """
.saver { position: relative; height: 100%; }
button { width: 100%; height: 100%; font: inherit; font-size: 14px; cursor: pointer;
  color: var(--text); background: var(--paper); border: 1px solid var(--line); border-radius: 4px; }
.saver > button::after { content: " ▾" / ""; color: var(--faint); }
button:focus-visible { outline: 2px solid var(--highlight); outline-offset: -2px; }
[role=menu] { position: absolute; top: 34px; right: 0; width: 190px; padding: 4px;
  border-radius: 6px; background: var(--paper); border: 1px solid var(--line);
  box-shadow: 0 4px 14px #0003; }
[role=menuitem] { height: 34px; padding: 0 10px; text-align: left; border: none; }
[role=menuitem]:enabled:hover { background: var(--tint); }
[role=menuitem]:disabled { opacity: 0.45; cursor: default; }
dialog { width: min(640px, 84vw); font-size: 15px; border-radius: 8px; color: var(--text);
  background: var(--paper); border: 1px solid var(--line); }
textarea { box-sizing: border-box; width: 100%; margin: 10px 0; word-break: break-all; }
dialog button { width: auto; height: 32px; padding: 0 14px; margin-right: 8px; }
"""


class Saver(JSComponent):
    choices = param.Dict(default={}, doc="Labels, and whether each can be chosen now.")
    status = param.String(doc="While it is not empty, the only choice is Stop.")

    _esm = read_beside(__file__, "shadows.js", "snapshot.js", "saver.js")
    _stylesheets = [_STYLE]  # noqa: RUF012

    def __init__(self, on_choice: Callable[[str], None], **params: Any) -> None:
        super().__init__(**params)
        self._on_choice = on_choice
        self._answer: asyncio.Future[dict] | None = None

    async def picture(self, footer: str) -> bytes:
        """The tab that is in view, as PNG."""
        return b64decode(await self._ask(kind="picture", footer=footer))

    async def show_lines(self, lines: str) -> None:
        """Show lines for a talk, to be copied."""
        await self._ask(kind="lines", lines=lines)

    async def send(self, file: Path, on_progress: Callable[[float], None]) -> None:
        size = file.stat().st_size
        with file.open("rb") as stream:
            for start in range(0, size, _PIECE_BYTES):
                on_progress(start / size)
                piece = b64encode(stream.read(_PIECE_BYTES)).decode()
                await self._ask(kind="piece", first=not start, base64=piece)
        await self._ask(kind="file", name=file.name)

    async def _ask(self, **request: Any) -> str:
        self._answer = asyncio.get_running_loop().create_future()
        await in_order(lambda: self._send_msg(request))
        try:
            reply = await asyncio.wait_for(self._answer, _PATIENCE_SECONDS)
        except TimeoutError:
            reply = {"failure": "it stopped answering. Keep its tab in view"}
        if "failure" in reply:
            raise InputError(f"The browser could not save that: {reply['failure']}.")
        return reply["answer"]

    def _handle_msg(self, message: dict[str, str]) -> None:
        if "choice" in message:
            self._on_choice(message["choice"])
        elif self._answer and not self._answer.done():
            self._answer.set_result(message)
