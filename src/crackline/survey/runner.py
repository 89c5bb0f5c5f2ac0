"""Running many jobs, here or on a cluster."""

import errno
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from crackline.imagery.photo import is_raster
from crackline.inference.scan import Mapper
from crackline.results.cores import allowed_cores
from crackline.results.errors import CracklineError, InputError, require
from crackline.survey.inputs import VIDEO_SUFFIXES
from crackline.survey.job import Job, Outcome, process

T = TypeVar("T")
PHOTOS_AT_ONCE = 4  # enough to overlap decoding and writing with the network, whose blocks use every core


def ahead(submit: Callable[[T], Future[Any]], items: Iterable[T], depth: int) -> Iterator[Any]:
    """Results in order, with no more than `depth` in flight, so that memory stays flat."""
    waiting: deque[Future[Any]] = deque()
    try:
        for item in items:
            waiting.append(submit(item))
            if len(waiting) >= depth:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


def attempt(job: Job, every: int = 1, mapper: Mapper | None = None) -> Outcome:
    """One input's fault does not stop the rest, but a full disk does."""
    try:
        if job.path.suffix.lower() in VIDEO_SUFFIXES:
            require("video", "reading video", "av")
            from crackline.survey.video import process_video

            return process_video(job, every)
        return process(job, mapper)
    except CracklineError as error:
        # Reports are passed on, and should not show where the photos are kept.
        cause = str(error).removeprefix(str(job.path)).removeprefix(":").strip()
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        cause = f"cannot be stored: {error.strerror}"
    except MemoryError:
        cause = "needs more memory than is free"
    return Outcome(job.place.name, "failed", remarks=(cause,))


def run_here(jobs: Iterable[Job], every: int) -> Iterator[Outcome]:
    count = min(PHOTOS_AT_ONCE, allowed_cores() + 1)
    with ThreadPoolExecutor(count) as pool:
        yield from ahead(lambda job: pool.submit(attempt, job, every), jobs, 4 * count)


@contextmanager
def _client(address: str) -> Iterator[Any]:
    require("cluster", "--scheduler", "distributed")
    from distributed import Client

    try:
        client = Client(address, timeout=15, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        yield client


def run_on_cluster(jobs: Iterable[Job], every: int, address: str) -> Iterator[Outcome]:
    """A photo is one task. A raster is directed from here, and each of its blocks is a task."""
    with _client(address) as client:
        depth = 4 * max(4, sum(client.nthreads().values()))

        def mapper(work: Callable[[Any], Any], blocks: Iterable[Any]) -> Iterator[Any]:
            return ahead(lambda block: client.submit(work, block, pure=False), blocks, depth)

        rasters = []

        def photos() -> Iterator[Job]:
            for job in jobs:
                if is_raster(job.path):
                    rasters.append(job)
                else:
                    yield job

        yield from mapper(lambda job: attempt(job, every), photos())
        yield from (attempt(job, every, mapper) for job in rasters)
