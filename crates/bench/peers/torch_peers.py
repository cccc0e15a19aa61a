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


Call = Callable[[], torch.Tensor]


def nucleus(logits: torch.Tensor, top_p: torch.Tensor, *_: torch.Tensor) -> Call:
    """Count the fewest tokens of each row that have its share of the probability."""
    rows, share = logits.view(torch.bfloat16).view(len(top_p), -1), top_p.view(-1, 1)
    return lambda: (rows.sort(descending=True).values.softmax(1, dtype=torch.float32).cumsum(1) < share).sum(1) + 1


def sampler(
    logits: torch.Tensor, top_p: torch.Tensor, temperature: torch.Tensor, top_k: torch.Tensor, chance: torch.Tensor
) -> Call:
    """Give each row's token and the size of its nucleus, as `examples/sampler.rs` does."""
    rows = logits.view(torch.bfloat16).view(len(top_p), -1)
    top_p, temperature, top_k, chance = (x.view(-1, 1) for x in (top_p, temperature, top_k, chance))
    last_of_k = torch.where(top_k == 0, rows.shape[1], top_k).long() - 1

    def call() -> torch.Tensor:
        values, tokens = rows.sort(descending=True, stable=True)
        sums = (values / temperature).softmax(1).cumsum(1)
        last = torch.searchsorted(sums, sums.gather(1, last_of_k) * top_p)
        drawn = torch.searchsorted(sums, sums.gather(1, last) * chance)
        return torch.cat([tokens.gather(1, drawn), last + 1], 1)

    return call


def spmv(offsets: torch.Tensor, columns: torch.Tensor, values: torch.Tensor, x: torch.Tensor) -> Call:
    """Multiply a square CSR matrix and a vector, which PyTorch hands to cuSPARSE."""
    indices = offsets.view(torch.int32), columns.view(torch.int32)
    matrix = torch.sparse_csr_tensor(*indices, values, size=(len(x), len(x)))
    return lambda: matrix @ x


def bfs(offsets: torch.Tensor, columns: torch.Tensor) -> Call:
    """Give each vertex's distance from vertex 0, or -1, by the steps of `examples/sparse.rs`."""
    offsets, columns = offsets.view(torch.int32).long(), columns.view(torch.int32)

    def call() -> torch.Tensor:
        distances = torch.full((len(offsets) - 1,), -1, dtype=torch.int32, device=offsets.device)
        distances[0] = level = 0
        while len(frontier := (distances == level).nonzero().view(-1)):
            level += 1
            ends = offsets[frontier + 1]
            degrees = ends - offsets[frontier]
            shifts = (ends - degrees.cumsum(0)).repeat_interleave(degrees)
            targets = columns[shifts + torch.arange(len(shifts), device=shifts.device)]
            distances[targets[distances[targets] < 0]] = level
        return distances

    return call


def rms_norm(x: torch.Tensor, gains: torch.Tensor) -> Call:
    """Normalise rows of bf16. The result's bits come as integers, since NumPy has no bf16."""
    gains = gains.view(torch.bfloat16)
    rows = x.view(torch.bfloat16).view(-1, len(gains))
    return lambda: torch.nn.functional.rms_norm(rows, gains.shape, gains, 1e-6).view(torch.int16)


# For each application, what PyTorch calls it, and what makes its call from its arrays.
APPLICATIONS: dict[str, tuple[str, Callable[..., Call]]] = {
    "nucleus": ("eager", nucleus),
    "sampler": ("eager", sampler),
    "spmv": ("cuSPARSE", spmv),
    "bfs": ("eager", bfs),
    "rms_norm": ("rms_norm", rms_norm),
}


def application(kind: str, words: torch.Tensor) -> tuple[str, Callable[[torch.Tensor], torch.Tensor]]:
    """Return an application as a job. `words` has the number of its arrays, their lengths, and then them."""
    (name, prepare), integers = APPLICATIONS[kind], words.view(torch.int32)
    start = 1 + int(integers[0])
    # A copy of each begins at an aligned address.
    call = prepare(*(array.clone() for array in words[start:].split(integers[1:start].tolist())))
    return name, lambda _: call()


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
    if kind in APPLICATIONS:
        name, job = application(kind, load(request.input))
    else:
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
