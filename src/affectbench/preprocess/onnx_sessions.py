"""Opening an ONNX graph on a device. Left alone, ONNX Runtime falls to the CPU when one fails."""

from typing import Any

import onnxruntime

from affectbench.core.devices import fall_back
from affectbench.core.errors import OptionError

_SUFFIX = "ExecutionProvider"
_CPU = f"CPU{_SUFFIX}"
_REMOTE = f"Azure{_SUFFIX}"
# Otherwise "fp32" rounds to ten bits, and the choice of kernels depends on a timing.
_OPTIONS: dict[str, dict[str, str]] = {
    "cuda": {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
}


def open_session(model: str | bytes, provider: Any = _CPU) -> onnxruntime.InferenceSession:
    """Single-threaded: a batch per core beats one batch spread over the cores."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options, providers=[provider], enable_fallback=0)
    session.disable_fallback()  # Older versions pass over the argument.
    return session


def placed_session(model: str, device: str) -> tuple[onnxruntime.InferenceSession, str]:
    """The session and its device. `auto` takes CUDA alone, as other providers may round more."""
    providers = {
        name.removesuffix(_SUFFIX).lower(): name
        for name in onnxruntime.get_available_providers()
        if name != _REMOTE
    }
    name = ("cuda" if "cuda" in providers else "cpu") if device == "auto" else str(device)
    kind, _, index = name.partition(":")
    if kind not in providers or (index and (kind == "cpu" or not index.isdecimal())):
        raise OptionError(
            f"ONNX Runtime has no device '{device}' here. Use one of: {', '.join(providers)}. For "
            "CUDA, install onnxruntime-gpu in the place of onnxruntime."
        )
    if kind == "cpu":
        return open_session(model), name
    options = _OPTIONS.get(kind, {}) | ({"device_id": index} if index else {})
    try:
        if kind == "cuda" and hasattr(onnxruntime, "preload_dlls"):
            onnxruntime.preload_dlls()  # Finds the CUDA libraries that pip installed.
        session = open_session(model, (providers[kind], options))
        if providers[kind] in session.get_providers():
            return session, name
        cause = "its libraries did not load"
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".")
    on_cpu = open_session(model)  # If this raises too, the file is at fault.
    cause = f"ONNX Runtime can't use {name} ({cause})."
    if device != "auto":
        raise OptionError(f"{cause} Check the card and its libraries, or use --set device=cpu.")
    fall_back(cause)
    return on_cpu, "cpu"
