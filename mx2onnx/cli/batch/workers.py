"""Running each job in a new process, so that one model's plugins, memory or crash cannot affect another."""

from __future__ import annotations

import multiprocessing
import os
import sys
import tempfile
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.context import DefaultContext
from multiprocessing.process import BaseProcess
from typing import cast

from mx2onnx.cli import ExitStatus
from mx2onnx.cli.batch.job import Job
from mx2onnx.cli.failures import Failure
from mx2onnx.cli.report_fields import ReportFields
from mx2onnx.cli.signals import interruptible

if sys.platform == "win32":
    from multiprocessing.connection import PipeConnection as Connection
else:
    from multiprocessing.connection import Connection

_PRELOADED_MODULES = [__name__, "onnx", "mx2onnx.pipeline", "mx2onnx.exporter.ops", "numba"]
_MAX_SOCKET_FOLDER_BYTES = 70  # the path of a socket has at most 108, and multiprocessing appends 32
_SIGKILL = 9


def run_jobs(jobs: Sequence[Job], at_a_time: int) -> Generator[ReportFields]:
    """Yield each job's entry when it finishes. Closing the generator stops the workers."""
    context, waiting = _process_context(), deque(jobs)
    running: dict[Connection, tuple[Job, BaseProcess]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < at_a_time:
                job = waiting.popleft()
                receiver, sender = context.Pipe(duplex=False)
                with sender:  # once only the worker has this end open, its death ends the pipe
                    worker = context.Process(target=_work, args=(job, sender))
                    worker.start()
                    running[receiver] = job, worker
            ready = wait(running)
            for receiver in [each for each in running if each in ready]:
                entry = _receive(receiver, *running[receiver])
                del running[receiver]
                yield entry
    finally:
        for receiver, (_, process) in running.items():
            receiver.close()
            process.terminate()
            process.join()


def _process_context() -> DefaultContext:
    """A fork server imports the slow modules once, and each worker then starts in milliseconds instead of seconds."""
    can_fork = sys.platform == "linux" and len(os.fsencode(tempfile.gettempdir())) <= _MAX_SOCKET_FOLDER_BYTES
    context = multiprocessing.get_context("forkserver" if can_fork else "spawn")
    if can_fork:
        context.set_forkserver_preload(_PRELOADED_MODULES)
    return cast(DefaultContext, context)  # the type stubs give BaseContext no `Process`


def _work(job: Job, sender: Connection) -> None:
    with suppress(KeyboardInterrupt, BrokenPipeError), interruptible():
        sender.send(job.run())


def _receive(receiver: Connection, job: Job, worker: BaseProcess) -> ReportFields:
    with receiver:
        try:
            return receiver.recv()
        except (EOFError, OSError):
            pass
        finally:
            worker.join()
    if worker.exitcode == -_SIGKILL:
        message = "the export was killed, probably for lack of memory; try fewer --jobs, or smaller --input sizes"
        return job.failure_entry(Failure(ExitStatus.BAD_INPUT, "MemoryError", message))
    message = (
        f"the export ended unexpectedly with code {worker.exitcode}; "
        f"run `mx2onnx export {job.path}` to see why, and please file a bug report if it crashes"
    )
    return job.failure_entry(Failure(ExitStatus.INTERNAL_ERROR, "ChildProcessError", message))
