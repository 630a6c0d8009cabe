"""The inside of a training process: it trains one pack after another on its main thread."""

import faulthandler
import gc
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any, NoReturn

from dropscout.errors import InputError
from dropscout.search.workers.environment import software_and_hardware
from dropscout.search.workers.family import end_with_parent, found_family
from dropscout.search.workers.messages import Assignment, Ended, Retired, Started, lacked_memory
from dropscout.search.workers.relay import Relay
from dropscout.search.workers.settings import ProcessState
from dropscout.search.workers.setup import Setup
from dropscout.search.workers.trial_folder import with_folder_here
from dropscout.training.protocol import Failure, Trainer

_SIGNALS_THAT_RAY_HANDLES = ("SIGTERM", "SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL")


@dataclass(frozen=True)
class Work:
    """What every training process of a study is given."""

    setup: Setup
    pickled: Sequence[Any]
    device: str = "cpu"
    threads: int = 1
    asleep: bool = False
    """Whether a worker starts its training process only for its first pack."""


def serve(work: Work, connection: Connection, output: Path, stack: Path) -> None:
    """`output` gets all that it prints, and `stack` where it was when it crashed or hung."""
    with stack.open("w") as stack_file:
        _leave_ray()
        found_family()
        end_with_parent(connection)
        _print_to(output)
        faulthandler.enable(stack_file, all_threads=False, c_stack=False)
        # Imports leave next to no garbage, and looking for it takes a quarter of their time.
        gc.disable()
        trainer = work.setup.adopt(work.pickled, work.threads)
        gc.freeze()
        gc.enable()
        if "torch" in sys.modules:
            from dropscout.models.ops import SelfCheck
            from dropscout.training.process import keep_freed_memory

            keep_freed_memory()
            SelfCheck.note = output.with_name("trying kernels")
        started = Started(software_and_hardware(work.device, work.threads))
        state, fit = ProcessState.now(), True
        while fit:
            connection.send(started)
            # The pruner's answers to the last pack may still be on their way.
            while not isinstance(assignment := connection.recv(), Assignment):
                pass
            modules = set(sys.modules)
            relay = Relay(assignment, connection)
            failure = _train(trainer, assignment, work.device, relay, stack_file)
            connection.send(Ended(failure))
            fit = _frees_resources([*relay.failures, *filter(None, [failure])])
            fit = fit and _restore(state, set(sys.modules) - modules, work.setup)
        connection.send(Retired(with_torch="torch" in sys.modules))


def _train(
    trainer: Trainer, assignment: Assignment, device: str, relay: Relay, stack_file: IO[str]
) -> Failure | None:
    if assignment.seconds_allowed:
        faulthandler.dump_traceback_later(assignment.seconds_allowed, file=stack_file)
    try:
        with warnings.catch_warnings():
            trainer.train(with_folder_here(assignment), device, relay, assignment.checkpoint)
    except InputError as error:
        return Failure("bad_input", str(error))
    except MemoryError as error:
        return Failure("out_of_memory", f"out of memory: {error}")
    # A user's code may raise anything, and the driver must hear.
    except BaseException as error:
        return Failure("exception", f"{type(error).__name__}: {error}\n{traceback.format_exc()}")
    finally:
        faulthandler.cancel_dump_traceback_later()
        stack_file.seek(0)
        stack_file.truncate()
    return None


def _frees_resources(failures: Sequence[Failure]) -> bool:
    """What filled the memory may still be held, and a CUDA error fails every later use of CUDA."""
    if any(map(lacked_memory, failures)):
        return False
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    try:
        if cuda and cuda.is_initialized():
            cuda.synchronize()
            # Other workers may share the GPU.
            gc.collect()
            cuda.empty_cache()
    except RuntimeError:
        return False
    return True


def _restore(state: ProcessState, imported: set[str], setup: Setup) -> bool:
    """Whether the next training will find the process as the last one did."""
    with suppress(OSError, RuntimeError):
        if ProcessState.now() == state:
            return True
        # If an import changed the state, the next training's import would not change it again.
        files = (getattr(sys.modules.get(name), "__file__", None) or "" for name in imported)
        folders = tuple(filter(None, (setup.code_folder, str(state.directory))))
        if any(file.startswith(folders) and "-packages" not in file for file in files):
            return False
        state.restore()
        return ProcessState.now() == state
    return False


def _leave_ray() -> None:
    """A forked process has copies of Ray's objects, but none of the threads that serve them."""
    gc.freeze()
    faulthandler.disable()
    for name in _SIGNALS_THAT_RAY_HANDLES:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)

    def refuse(*_: object, **__: object) -> NoReturn:
        raise InputError("model: a training cannot call Ray; pass its data as a plain variable")

    if ray := sys.modules.get("ray"):
        vars(ray).update(get=refuse, put=refuse, wait=refuse)


def _print_to(output: Path) -> None:
    with output.open("ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    sys.stdout, sys.stderr = (
        os.fdopen(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False)
        for descriptor in (1, 2)
    )
