"""Training on a simulated GPU. It checks where tensors are, and says nothing of real kernels or of speed."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from dagan_core import AdaptiveClassifier
from dagan_core.fitting.cores import run_together
from dagan_core.neural import runtime
from dagan_core.paper import classifier, search
from dagan_core.settings import MethodSettings

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
ACROSS_DEVICES = {"device", "_parse_to", "copy_", "__set__", "backward", "_has_compatible_shallow_copy_type"}


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor) and not leaf.is_meta]


def place(tensor):
    return getattr(tensor.untyped_storage(), "place", CPU)


class SimulatedGpu(TorchFunctionMode):
    """Computes on the CPU, remembers which storage was asked for on the GPU, and refuses what CUDA refuses."""

    def __init__(self, used):
        super().__init__()
        self.used = used

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name == "__get__" and function.__self__.__name__ == "device" and not args[0].is_meta:
            return place(args[0])
        if name in ACROSS_DEVICES:
            return function(*args, **kwargs)
        given = tensors((args, kwargs))
        named = [CPU] if name == "cpu" else [d for d in tree_leaves((args, kwargs)) if isinstance(d, torch.device)]
        device = named[0] if named else CUDA if CUDA in map(place, given) else CPU
        if name in ("numpy", "__array__") and device == CUDA and not kwargs.get("force"):
            raise TypeError("a tensor on the GPU cannot become an array")
        checked = [args[0], *tensors(args[2:])] if name in ("__getitem__", "__setitem__") else given
        if not named and any(tensor.ndim and place(tensor) != device for tensor in checked):
            raise RuntimeError(f"{name} got tensors on two devices")
        if kwargs.get("generator") and kwargs["generator"].device != device:
            raise RuntimeError(f"{name} got a generator of another device")
        args, kwargs = tree_map(
            lambda leaf: CPU if isinstance(leaf, torch.device) and leaf == CUDA else leaf, (args, kwargs)
        )
        result = function(*args, **kwargs)
        if name in ("to", "cpu") and device != place(args[0]):
            result = result.clone()
        if device == CUDA:
            self.used.add(name)
            for tensor in tensors(result):
                tensor.untyped_storage().place = CUDA
        return result


class Generator(torch.Generator):
    device = CPU

    def __new__(cls, device=CPU):
        return super().__new__(cls)

    def __init__(self, device=CPU):
        self.device = torch.device(device)


@pytest.fixture
def gpu(monkeypatch):
    """Gives every job a simulated GPU. Holds the names of the operations that ran there."""
    used = set()

    def beside_a_gpu(job):
        with SimulatedGpu(used):
            return job()

    monkeypatch.setattr(runtime, "run_together", lambda jobs: run_together(partial(beside_a_gpu, job) for job in jobs))
    monkeypatch.setattr(torch, "Generator", Generator)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    return used


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda ones: ones + torch.ones(2), "two devices"),
        (lambda ones: torch.ones(2)[ones.long()], "two devices"),
        (lambda ones: (2 * ones).numpy(), "cannot become an array"),
        (lambda ones: ones.uniform_(generator=runtime.seeded(0)), "another device"),
    ],
)
def test_the_simulation_refuses_what_a_gpu_would(gpu, mistake, message):
    with pytest.raises((RuntimeError, TypeError), match=message):
        runtime.run_torch([lambda: mistake(torch.ones(2, device=CUDA))])


@pytest.mark.parametrize(
    ("device", "cells", "chosen"),
    [("auto", 999_999, CPU), ("auto", 1_000_000, CUDA), ("cuda", 10, CUDA), ("cpu", 10**9, CPU)],
)
def test_a_gpu_is_used_when_asked_for_or_worthwhile(gpu, device, cells, chosen):
    assert runtime.choose_device(MethodSettings(device=device), cells) == chosen


@pytest.mark.parametrize("method", ["dagan", pytest.param("paper", marks=pytest.mark.slow)])
@pytest.mark.usefixtures("brief")
def test_a_model_trained_on_the_gpu_is_the_one_trained_on_the_cpu(gpu, simulate, monkeypatch, method):
    monkeypatch.setitem(search.BUDGETS, "fast", search.Budget(designs=1, steps=4, snapshots=1, space={}))
    monkeypatch.setitem(classifier.ITERATIONS, "fast", 10)
    source, target = simulate(200, 0), simulate(200, 1).drop(columns="label")
    source.loc[::2, ["a", "ward"]], target.loc[::2, ["b", "c"]] = np.nan, np.nan

    def probabilities(device):
        model = AdaptiveClassifier(method, "fast", device=device)
        return model.fit(source.drop(columns="label"), source["label"], {"site": target}).predict_proba(target)

    expected = probabilities("cpu")
    assert not gpu
    np.testing.assert_allclose(probabilities("cuda"), expected, atol=1e-6)
    assert {"cross_entropy", "randn"} <= gpu
