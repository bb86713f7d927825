"""A visitor who speaks Bokeh's protocol and draws nothing, as if their browser were elsewhere."""

import asyncio
import json
import re
import time
import uuid
from typing import Any, Self

from tornado.httpclient import AsyncHTTPClient
from tornado.websocket import WebSocketClientConnection, websocket_connect


class Visitor:
    def __init__(self, socket: WebSocketClientConnection) -> None:
        self._socket = socket
        self._ids: dict[str, str] = {}  # by CSS class
        self._heard: list[str] = []
        self._listening = asyncio.create_task(self._listen())

    @classmethod
    async def arriving(cls, address: str) -> Self:
        answer = await AsyncHTTPClient().fetch(address, connect_timeout=300, request_timeout=300)
        page = answer.body.decode()
        (token,) = re.findall(r'"token":\s*"([^"]+)"', page)
        url = "ws" + address.removeprefix("http").partition("?")[0].rstrip("/") + "/ws"
        visitor = cls(
            await websocket_connect(url, subprotocols=["bokeh", token], max_message_size=2**28)
        )
        await visitor.hears("ACK")
        visitor._send("PULL-DOC-REQ", {})
        await visitor.hears("PULL-DOC-REPLY")
        ready = {"type": "event", "name": "document_ready", "values": {"type": "map"}}
        visitor._patch(kind="MessageSent", msg_type="bokeh_event", msg_data=ready)
        return visitor

    def has_heard(self, text: str) -> bool:
        return any(text in message for message in self._heard)

    async def hears(self, text: str, since: int = 0) -> None:
        async with asyncio.timeout(300):
            while not any(text in message for message in self._heard[since:]):
                if self._listening.done():
                    raise ConnectionError from self._listening.exception()
                since = len(self._heard)
                await asyncio.sleep(0.005)

    async def chooses(self, css_class: str, value: str, answer: str) -> float:
        """The seconds until the server sends the answer."""
        began, since = time.perf_counter(), len(self._heard)
        self._patch(
            kind="ModelChanged", model={"id": self._ids[css_class]}, attr="value", new=value
        )
        await self.hears(answer, since)
        return time.perf_counter() - began

    def leave(self) -> None:
        self._socket.close()
        self._listening.cancel()

    async def _listen(self) -> None:
        while (message := await self._socket.read_message()) is not None:
            if isinstance(message, str):
                self._heard.append(message)
                if "css_classes" in message:
                    json.loads(message, object_hook=self._note)

    def _note(self, part: dict[str, Any]) -> dict[str, Any]:
        if part.get("type") == "object" and "id" in part:
            self._ids |= dict.fromkeys(
                part.get("attributes", {}).get("css_classes", ()), part["id"]
            )
        return part

    def _patch(self, **event: Any) -> None:
        self._send("PATCH-DOC", {"events": [event]})

    def _send(self, kind: str, content: dict[str, Any]) -> None:
        for part in {"msgid": uuid.uuid4().hex, "msgtype": kind}, dict[str, Any](), content:
            self._socket.write_message(json.dumps(part))
