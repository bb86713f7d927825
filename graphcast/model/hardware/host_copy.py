"""Copy each step's frame from the device to the host."""

from collections.abc import Callable, Iterator

import torch

from graphcast.model.rollout import Frame, State

Arrival = Callable[[], Frame]


def one_by_one(states: Iterator[State], names: list[str]) -> Iterator[Frame]:
    """Yield each state's variables on the CPU, as (level, point)."""
    for state in states:
        yield {name: values.cpu() for name, values in _by_level(state, names).items()}


def overlapped(states: Iterator[State], names: list[str]) -> Iterator[Frame]:
    """Yield the same frames as `one_by_one`, overlapping each copy with the GPU's next step."""
    pending: Arrival | None = None
    for state in states:
        earlier, pending = pending, _send(_by_level(state, names))
        if earlier:
            yield earlier()
    if pending:
        yield pending()


def _by_level(state: State, names: list[str]) -> Frame:
    """Return the variables as (level, point) copies, which can be changed without harm."""
    return {n: state.current[n].T.clone(memory_format=torch.contiguous_format) for n in names}


def _send(frame: Frame) -> Arrival:
    device = next(iter(frame.values())).device
    if device.type != "cuda":
        return lambda: {name: values.cpu() for name, values in frame.items()}
    beside = torch.cuda.Stream(device)
    beside.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.stream(beside):
        copies = {name: values.to("cpu", non_blocking=True) for name, values in frame.items()}
    for values in frame.values():
        values.record_stream(beside)  # else the next step may reuse the memory in mid-copy

    def arrival() -> Frame:
        beside.synchronize()
        return copies

    return arrival
