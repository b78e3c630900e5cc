"""Runs a bundle's graph."""

import os
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats
from models.bundle import Bundle
from models.errors import BundleError

DRIVER_INPUTS = ("pixels", "region", "context")
DRIVER_OUTPUTS = ("logits", "novelty")


class Runtime(Protocol):
    def __call__(self, batch: NDArray[np.int32], /) -> Floats:
        """Probabilities (tile, output, row, column) for inputs (tile, input, row, column)."""


class DriverRuntime(Protocol):
    def __call__(self, pixels: Floats, region: Floats, context: Floats, /) -> tuple[Floats, Floats]:
        """Logits (chip, class) and novelty (chip), from float32 inputs.

        These are pictures (chip, band, row, column), the loss as 0 or 1 (chip, 1, row, column), and context
        values (chip, feature).
        """


class _CpuSession:
    """ONNX Runtime on the CPU."""

    def __init__(self, bundle: Bundle) -> None:
        # The library reads this when it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Spinning threads would take the cores that decode the next image.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(bundle.graph, options, ["CPUExecutionProvider"])
        self._version = bundle.manifest.version

    def _run(self, outputs: list[str], inputs: Mapping[str, NDArray[Any]]) -> list[Floats]:
        # A graph lacks any input that its network makes no use of.
        used = {each.name: inputs[each.name] for each in self._session.get_inputs()}
        results: list[Floats] = self._session.run(outputs, used)
        if not all(np.isfinite(result).all() for result in results):
            raise BundleError(f"model {self._version} gave values that are not numbers; use another bundle")
        return results


class CpuRuntime(_CpuSession):
    def __call__(self, batch: NDArray[np.int32], /) -> Floats:
        return self._run(["probabilities"], {"pixels": batch})[0]


class CpuDriverRuntime(_CpuSession):
    def __call__(self, pixels: Floats, region: Floats, context: Floats, /) -> tuple[Floats, Floats]:
        logits, novelty = self._run(
            list(DRIVER_OUTPUTS), dict(zip(DRIVER_INPUTS, (pixels, region, context), strict=True))
        )
        return logits, novelty
