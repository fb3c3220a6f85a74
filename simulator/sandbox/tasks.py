"""The event loop that the stand-ins run on, in a thread, so that callers can stay synchronous."""

import asyncio
import logging
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

Result = TypeVar("Result")

log = logging.getLogger(__name__)


class Tasks:
    def __init__(self) -> None:
        self.failures: list[BaseException] = []
        self._loop = asyncio.new_event_loop()
        self._running: set[asyncio.Task[None]] = set()
        self._thread = threading.Thread(target=self._loop.run_forever, name="sandbox", daemon=True)
        self._thread.start()

    def wait_for(self, work: Coroutine[Any, Any, Result]) -> Result:
        """From another thread: run a coroutine on the loop and return its result."""
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def call(self, function: Callable[[], Result]) -> Result:
        """From another thread: run a function on the loop, where it may touch the stand-ins."""

        async def run() -> Result:
            return function()

        return self.wait_for(run())

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """On the loop: run a coroutine in the background. A failure is logged and kept."""
        task = self._loop.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._on_done)
        return task

    def cancel_all(self) -> None:
        async def cancel() -> None:
            # Cancelling one task can start another, as when a pod's end wakes its operator.
            while others := asyncio.all_tasks() - {asyncio.current_task()}:
                for task in others:
                    task.cancel()
                await asyncio.wait(others, timeout=1)

        self.wait_for(cancel())

    def close(self) -> None:
        self.wait_for(self._loop.shutdown_asyncgens())
        self.wait_for(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.failures.append(error)
            log.error("A stand-in failed", exc_info=error)
