"""Times of single steps: a plain table of them, Splitwise's, or Dynamo's prefill and decode profiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simulator.calibration.measurements import Measurements, Occupancy, Prediction, log_ratio
from simulator.calibration.sheets import Sheet, one_engine
from simulator.model.state import Floats
from simulator.profiles import EngineProfile

_PLAIN = ("step_ms", "prefill_tokens", "decode_sequences", "kv_tokens")
_SPLITWISE = ("prompt_size", "batch_size", "token_size", "prompt_time", "token_time")
_DYNAMO_PREFILL = ("prefill_isl", "prefill_ttft")
_DYNAMO_DECODE = ("x_kv_usage", "y_context_length", "z_itl", "max_kv_tokens")
LAYOUTS = [_PLAIN, _SPLITWISE, _DYNAMO_PREFILL, _DYNAMO_DECODE]

_ENGINE_COLUMNS = {
    "model": "name",
    "hardware": "name",
    "tensor_parallel": "gpus",
    "max_kv_tokens": "kv_cache_tokens",
}
_FOLDS = 5
_TOLERANCE = 0.05
_PROMPT_TOKENS, _ATTENTION_PAIRS, _SEQUENCES, _KV_TOKENS, _OVERHEADS, _SECONDS = range(6)


def read(sheets: Sequence[Sheet]) -> Measurements:
    stated = one_engine(sheets, _ENGINE_COLUMNS)
    rows = np.concatenate([steps for sheet in sheets for steps in _steps_in(sheet)])
    # Repeats of one batch become their median, or leaving one out would prove nothing.
    batches, batch_of_row = np.unique(rows[:, :_SECONDS], axis=0, return_inverse=True)
    in_order = rows[batch_of_row.argsort(), _SECONDS]
    medians = [np.median(repeats) for repeats in np.split(in_order, np.bincount(batch_of_row).cumsum()[:-1])]
    steps = np.column_stack([batches, medians])
    count = min(_FOLDS, len(steps))
    parts = [Steps(steps[fold::count]) for fold in range(count)]
    notes = [
        f"There are no {phase} steps in the data, so the profile's {phase} times are a guess."
        for phase, column in (("prefill", _PROMPT_TOKENS), ("decode", _SEQUENCES))
        if not steps[:, column].any()
    ]
    return Measurements("step times", parts, [[part] for part in parts if count > 1], stated, notes)


def _steps_in(sheet: Sheet) -> Iterator[Floats]:
    if sheet.has(*_PLAIN):
        tokens, sequences = sheet.numbers("prefill_tokens"), sheet.numbers("decode_sequences")
        kv_tokens = sheet.numbers("kv_tokens", 0, 2e9)
        yield _steps(sheet, "step_ms", tokens, tokens**2 / 2, sequences, kv_tokens, 0)
    elif sheet.has(*_SPLITWISE):
        prompt, batch, output = (sheet.numbers(name, 1) for name in _SPLITWISE[:3])
        yield _steps(sheet, "prompt_time", batch * prompt, batch * prompt**2 / 2, 0, 0, 0)
        yield _steps(sheet, "token_time", 0, 0, batch, batch * (prompt + output / 2), 0)
    elif sheet.has(*_DYNAMO_PREFILL):
        prompt = sheet.numbers("prefill_isl", 1)
        yield _steps(sheet, "prefill_ttft", prompt, prompt**2 / 2, 0, 0, 1)  # As a client saw it.
    else:
        kv_tokens = sheet.numbers("x_kv_usage", 0, 1) * sheet.numbers("max_kv_tokens", 2, 2e9)
        yield _steps(sheet, "z_itl", 0, 0, kv_tokens / sheet.numbers("y_context_length", 1), kv_tokens, 0)


def _steps(sheet: Sheet, milliseconds_column: str, *amounts: Any) -> Floats:
    return np.column_stack(np.broadcast_arrays(*amounts, sheet.numbers(milliseconds_column, 1e-3) / 1000))


@dataclass(frozen=True, eq=False)
class Steps:
    rows: Floats

    @property
    def occupancy(self) -> Occupancy:
        return Occupancy()  # A profiler's batches say nothing of a server's limits.

    def misfit(self, profile: EngineProfile) -> Floats:
        return log_ratio(self._predict(profile), self.rows[:, _SECONDS]) / _TOLERANCE

    def compare(self, profile: EngineProfile) -> list[Prediction]:
        predictions = []
        for row, predicted in zip(self.rows.tolist(), self._predict(profile).tolist(), strict=True):
            prompt, sequences = row[_PROMPT_TOKENS], row[_SEQUENCES]
            batch = [f"{prompt:.0f} prompt tokens"] * (prompt > 0)
            batch += [f"{sequences:.0f} sequences on {row[_KV_TOKENS]:.0f} KV tokens"] * (sequences > 0)
            measure = "prefill step" if prompt else "decode step"
            predictions.append(Prediction(", ".join(batch), measure, row[_SECONDS], predicted))
        return predictions

    def _predict(self, profile: EngineProfile) -> Floats:
        step = profile.step
        seconds_each = [
            step.prefill_token_us * 1e-6,
            step.attention_pair_ns * 1e-9,
            step.sequence_us * 1e-6,
            step.kv_token_ns * 1e-9,
            profile.overhead_ms * 1e-3,
        ]
        return np.asarray(step.base_ms * 1e-3 + self.rows[:, :_SECONDS] @ seconds_each)
