"""A process that holds one model, and answers Chorus over its standard input and output.

`worker.rs` describes the messages. It sends this text, then that of `adapter.py`, which needs NumPy.
"""

import faulthandler
import json
import math
import mmap
import os
import signal
import struct
import sys
import time
import types
from typing import IO, Any

GREETING = b"\0chorus worker\n"
LENGTH = struct.Struct("=Q")


def take_pipes() -> tuple[Any, IO[bytes]]:
    """Moves the pipes out of the model's reach: it reads nothing, and prints to standard error."""
    requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    def let_go() -> None:
        # A child that held the pipes open would hide this process's death.
        os.dup2(nothing, requests.fileno())
        os.dup2(nothing, replies.fileno())

    if sys.platform != "win32":
        os.register_at_fork(after_in_child=let_go)
    return requests, replies


def load(order: dict[str, Any]) -> Any:
    path = order["path"]
    os.chdir(order["folder"])
    sys.path.insert(0, os.path.dirname(path))
    sys.argv = [path]
    module = types.ModuleType(os.path.splitext(os.path.basename(path))[0])
    module.__file__ = path
    sys.modules.setdefault(module.__name__, module)
    # An import could take bytecode from before an edit, while the cache's key is of this text.
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), vars(module))
    return getattr(module, order["loader"], None)


def libraries() -> str:
    """The imported packages that have a version."""
    modules = sorted(item for item in list(sys.modules.items()) if "." not in item[0])
    versions = (
        (name, getattr(module, "__dict__", {}).get("__version__")) for name, module in modules
    )
    return ", ".join(f"{name} {version}" for name, version in versions if isinstance(version, str))


def serve() -> None:
    # Ctrl-C reaches all of a terminal's processes, and one traceback for each helps nobody.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    requests, replies = take_pipes()
    faulthandler.enable(replies, all_threads=False)

    def send(tag: bytes, *parts: Any) -> None:
        replies.write(tag)
        for part in parts:
            replies.write(part)
        replies.flush()

    def send_text(tag: bytes, value: Any) -> None:
        text = json.dumps(value).encode()
        send(tag, LENGTH.pack(len(text)), text)

    def refuse(cause: str, remedy: str) -> None:
        send_text(b"\0err", [part.encode(errors="replace").decode() for part in (cause, remedy)])

    send(GREETING)
    order = json.loads(requests.readline())
    shared = open(order["inputs"], "rb")
    if sys.platform != "win32":
        # Both ends have it open, so it needs no name, and a killed command leaves nothing behind.
        os.unlink(order["inputs"])
    try:
        import numpy as np
    except ImportError as error:
        remedy = "install it there, or name another Python with BENCH_PYTHON"
        return refuse(f"{sys.executable} cannot import NumPy: {error}", remedy)
    adapter = globals()
    exec(compile(order["adapter"], "<chorus>", "exec"), adapter)
    call, explain = adapter["call"], adapter["explain"]

    name = order["loader"]
    try:
        loader = load(order)
        if not callable(loader):
            return refuse(f"{order['path']} has no function `{name}`", "check `weights.python`")
        model = loader()
    except BaseException as error:
        return refuse(*explain(error))
    if not callable(model):
        remedy = "return a function of a batch, such as a PyTorch module or `model.predict_proba`"
        return refuse(f"{name}() returns a {type(model).__name__}, which cannot be called", remedy)
    send_text(b"\0txt", "")

    inputs = np.empty(0, np.float32)
    while header := requests.read(LENGTH.size):
        (rank,) = LENGTH.unpack(header)
        if rank == 0:
            send_text(b"\0txt", libraries())
            continue
        shape = struct.unpack(f"={rank}Q", requests.read(8 * rank))
        if inputs.size < math.prod(shape):
            inputs = np.frombuffer(mmap.mmap(shared.fileno(), 0, access=mmap.ACCESS_READ), "f4")
        batches = inputs[: math.prod(shape)].reshape(shape)
        try:
            started = time.perf_counter_ns()
            scores = call(model, batches, order["output"])
            elapsed = time.perf_counter_ns() - started
        except BaseException as error:
            refuse(*explain(error))
        else:
            header = struct.pack(f"={scores.ndim + 2}Q", elapsed, scores.ndim, *scores.shape)
            send(b"\0out", header, scores.tobytes())


if __name__ == "__main__":
    try:
        serve()
    except BrokenPipeError:
        os._exit(0)  # Chorus has gone.
