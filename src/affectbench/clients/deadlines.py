"""A deadline on a whole request.

An HTTP library times each read, so a server that keeps sending blanks is never timed out. A
blocking request can't be broken off from outside, and an asynchronous one can.
"""

import asyncio
import threading
from collections.abc import Awaitable
from concurrent.futures import wait
from functools import cache
from typing import TypeVar

from affectbench.core.parallel import pause

T = TypeVar("T")
_starting = threading.Lock()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for the process, as an open connection belongs to the loop that opened it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="requests", daemon=True).start()
    return loop


def finish_within(seconds: float, request: Awaitable[T]) -> T:
    """Wait for the result, from any thread. After `seconds`, hang up and raise TimeoutError."""
    with _starting:
        loop = _loop()
    reply = asyncio.run_coroutine_threadsafe(asyncio.wait_for(request, seconds), loop)
    try:
        while not wait([reply], 0.2).done:
            pause(0)  # After Ctrl-C, it raises.
        return reply.result()
    finally:
        reply.cancel()
