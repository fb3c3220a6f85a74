"""The controller as a process: wiring, signals and a clean stop."""

import asyncio
import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvloop

from algorithms import InputError
from autoscaler.controller.logs import configure_logging
from autoscaler.controller.services import Services
from autoscaler.controller.settings import ControllerSettings
from autoscaler.controller.supervisor import Supervisor
from autoscaler.kube.api import Api
from autoscaler.kube.cache import Cache
from autoscaler.sources import Sources

log = logging.getLogger(__name__)


def run_controller(recording: Path | None) -> None:
    settings = ControllerSettings.from_environment()
    configure_logging(settings.log_level)
    for warning in settings.misspelt_variables():
        log.warning("%s", warning)
    with _recorder(recording) as record:
        uvloop.run(_until_signalled(settings, record))


async def _until_signalled(settings: ControllerSettings, record: Callable[[str], object] | None) -> None:
    serving = asyncio.create_task(_serve(settings, record))
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
    with suppress(asyncio.CancelledError):
        await serving
    log.info("stopped")


async def _serve(settings: ControllerSettings, record: Callable[[str], object] | None) -> None:
    async with Api(settings.service_account_directory) as api:
        cache = Cache(api, round(settings.watch_timeout))
        sources = Sources(
            prometheus_url=settings.prometheus_url,
            allow_queries=settings.allow_queries,
            ca_bundle=settings.ca_bundle,
        )
        try:
            await Supervisor(Services(settings, api, cache, sources, record)).run()
        finally:
            cache.close()
            await sources.close()


@contextmanager
def _recorder(path: Path | None) -> Iterator[Callable[[str], object] | None]:
    """Appends, so that a restart loses nothing. A full disk ends the recording, not the scaling."""
    if path is None:
        yield None
        return
    try:
        file = path.open("ab", buffering=0)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None

    def record(line: str) -> None:
        if file.closed:
            return
        try:
            file.write(line.encode())
        except OSError as error:
            log.error("%s: the recording ends here: %s", path, error.strerror)
            file.close()

    with file:
        yield record
