"""A tiny but real driver bundle, whose answers a test can work out. It needs no PyTorch."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from models.bands import SPECTRAL
from models.bundle import CARD_FILE, GRAPH_FILE, MANIFEST_FILE, WEIGHTS_FILE, Manifest, checksum
from models.driver_traits import DriverTraits, PictureFormat


def write_driver_bundle(
    folder, *, classes, activities, weights, bias=None, name="linear", side_px=32, max_novelty=1.0, **traits
):
    """Logits are `weights` (class, band) x the loss's mean reflectance (0 to 1, as `SPECTRAL`) + `bias`.

    Novelty is the loss's brightest band. `activities` is a mapping, or a list in the order of `classes`.
    `traits` are those of `DriverTraits`: checked, first_year, scope, fusion, min_confidence, caveat...
    """
    graph = _graph(weights, np.zeros(len(classes)) if bias is None else bias, side_px)
    manifest = Manifest(
        name=name,
        task="driver",
        sha256=checksum(graph),
        weights_sha256=checksum(b""),
        inputs=SPECTRAL,
        outputs=tuple(classes),
        stride_px=1,
        halo_px=0,
        thresholds={},
        recipe={},
        driver=DriverTraits(
            picture=PictureFormat(side_px=side_px),
            activities=activities
            if isinstance(activities, dict)
            else dict(zip(classes, activities, strict=True)),
            max_novelty=max_novelty,
            **traits,
        ),
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / GRAPH_FILE).write_bytes(graph)
    (folder / WEIGHTS_FILE).write_bytes(b"")
    (folder / CARD_FILE).write_text(f"# {manifest.version}\n")
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json())
    return folder


def _graph(weights, bias, side_px):
    def floats(name, *shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape])

    constants = {
        "weights": np.array(weights, np.float32),
        "bias": np.array(bias, np.float32),
        "ground": np.array([2, 3]),
        "bands": np.array([1]),
    }
    nodes = [
        helper.make_node("Mul", ["pixels", "region"], ["inside"]),
        helper.make_node("ReduceSum", ["inside", "ground"], ["sums"], keepdims=0),
        helper.make_node("ReduceSum", ["region", "ground"], ["count"], keepdims=0),
        helper.make_node("Div", ["sums", "count"], ["means"]),
        helper.make_node("Gemm", ["means", "weights", "bias"], ["logits"], transB=1),
        helper.make_node("ReduceMax", ["means", "bands"], ["novelty"], keepdims=0),
    ]
    graph = helper.make_graph(
        nodes,
        "linear",
        [floats("pixels", len(SPECTRAL), side_px, side_px), floats("region", 1, side_px, side_px)],
        [floats("logits", len(bias)), floats("novelty")],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(
        graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)]
    ).SerializeToString()
