"""Slow requests take turns by kind, so that they hold up neither the quick ones nor the daemon's own work."""

from collections.abc import AsyncIterator
from typing import Any

from anyio import Semaphore
from fastapi import Depends, HTTPException, Request

MAX_WAITING = 64
# Together they leave the daemon some of the 15 connections to its database.
_AT_ONCE = {"queries": 3, "pictures": 2, "imagery": 1, "downloads": 1, "verdicts": 1}
_CLIENT_LEFT = 499


def new_lanes() -> dict[str, Semaphore]:
    return {kind: Semaphore(at_once) for kind, at_once in _AT_ONCE.items()}


def in_lane(kind: str) -> Any:
    """A dependency for a route."""

    async def take_turn(request: Request) -> AsyncIterator[None]:
        lane: Semaphore = request.app.state.lanes[kind]
        if lane.statistics().tasks_waiting >= MAX_WAITING:
            raise HTTPException(503, "too many such requests are waiting; try again", {"Retry-After": "5"})
        async with lane:
            # Dragging a map, or skipping down the list, abandons most of what it asked for.
            if request.method == "GET" and await request.is_disconnected():
                raise HTTPException(_CLIENT_LEFT, "nobody is waiting for this any more")
            yield

    return Depends(take_turn)
