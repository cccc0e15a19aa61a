"""Times PyTorch on rows for the benchmark: a JSON request on each line in, and a reply on each line out."""

import functools
import json
import math
import statistics
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import torch


def axpy_sum(rows: torch.Tensor) -> torch.Tensor:
    """Return the sum of twice the first row plus the second."""
    return (2.0 * rows[0] + rows[1]).sum()


@functools.lru_cache(maxsize=1)
def compiled_axpy_sum() -> Callable[[torch.Tensor], torch.Tensor]:
    """Load the compiler, which is slow, only for a run that needs it."""
    compiled: Callable[[torch.Tensor], torch.Tensor] = torch.compile(axpy_sum)
    return compiled


# For each job, what PyTorch calls it, and its call on a matrix.
JOBS: dict[str, tuple[str, Callable[[torch.Tensor], torch.Tensor]]] = {
    "sum": ("sum", lambda rows: rows.sum(1)),
    "scan": ("cumsum", lambda rows: rows.cumsum(1)),
    "softmax": ("softmax", lambda rows: rows.softmax(1)),
    "axpy_sum": ("eager", axpy_sum),
    "axpy_sum_compiled": ("compile", lambda rows: compiled_axpy_sum()(rows)),
}
FLOATS = {"Bf16": torch.bfloat16, "F32": torch.float32, "F64": torch.float64}


@dataclass
class Request:
    """The rows are the first `len` f32 of `input`. `output` gets the result, if it beats `to_beat`."""

    job: str
    input: str
    output: str
    len: int
    row_len: int
    to_beat: float | None
    batch_us: float
    batches: int


@dataclass
class Reply:
    """`us` is the time of one call."""

    name: str
    us: float
    has_result: bool


@functools.lru_cache(maxsize=1)
def load(file: str) -> torch.Tensor:
    """Return the floats of a file, on the GPU."""
    return torch.from_file(file, size=Path(file).stat().st_size // 4, dtype=torch.float32).cuda()


def time_batch(call: Callable[[], object], calls: int) -> float:
    """Return the µs of one call, among so many back to back."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    for _ in range(calls):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1e3 / calls


def order(kind: str, k: str = "") -> tuple[str, Callable[[torch.Tensor], torch.Tensor]]:
    """Return what PyTorch calls an argsort or a top k, and the call that gives its indices."""
    if kind == "argsort":
        return "argsort", lambda rows: rows.argsort(dim=1, stable=True)
    return "topk", lambda rows: rows.topk(int(k), dim=1).indices


def answer(request: Request) -> Reply:
    """Time the job as `timing.rs` times the other contenders."""
    # A job that gives indices is followed by its type of float, and by any k.
    kind, *details = request.job.split()
    name, job = order(kind, *details[1:]) if details else JOBS[kind]
    rows = load(request.input)[: request.len].view(-1, request.row_len)
    rows = rows.to(FLOATS[details[0]]) if details else rows
    calls = 1
    for _ in range(3):
        calls = math.ceil(request.batch_us / max(time_batch(lambda: job(rows), calls), 1.0))
    us = statistics.median(time_batch(lambda: job(rows), calls) for _ in range(request.batches))
    is_fastest = request.to_beat is None or us < request.to_beat
    if is_fastest:
        (rows.gather(1, job(rows)).float() if details else job(rows)).cpu().numpy().tofile(request.output)
    return Reply(f"PyTorch {torch.__version__.split('+')[0]} {name}", us, is_fastest)


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(asdict(answer(Request(**json.loads(line))))), flush=True)
