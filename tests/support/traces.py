"""A trace as whole arrays, and small logs to read."""

import numpy as np

from simulator.traces import open_trace


def arrays(trace):
    batches = list(trace.batches())
    assert all(len(batch.arrival_seconds) for batch in batches)
    arrivals, inputs, outputs = (np.concatenate(column) for column in zip(*batches, strict=True))
    assert arrivals[0] >= 0 and (np.diff(arrivals) >= 0).all() and arrivals[-1] <= trace.duration_seconds
    assert min(inputs.min(), outputs.min()) >= 1
    return arrivals, inputs, outputs


def requests_of(trace):
    return list(zip(*(column.tolist() for column in arrays(trace)), strict=True))


def read(folder, content, name="log.csv", **options):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return open_trace(path, **options)
