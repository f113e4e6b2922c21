"""Training must give the CPU's result on a simulated device, and on a GPU where there is one."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import warmstart as ws
from warmstart.training import operators

pytestmark = pytest.mark.filterwarnings("ignore::warmstart.WarmstartWarning")

CPU = torch.device("cpu")
TORCH_MODELS = [
    *("mf", "sbpr", "ncf", "ngcf", "lightgcn", "ultragcn", "sgl", "vaecf", "graphrec", "diffnetpp", "mpsr", "mhcn"),
    *("scdsr", "sgp:dropout=0.3", "ptgnn:variant=full,backbone=gat,user_threshold=5,item_threshold=5,layers=1"),
]


class RemoteTensor(torch.Tensor):
    """It has real values, but says that it is on `meta`. Like a GPU's tensor, it cannot meet a CPU's, or NumPy."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset(), "dtype": inner.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, inner.shape, device="meta", **layout)
        tensor.inner = inner
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        return simulate(operation, arguments, dict(options or {}))


class Simulation(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        return simulate(operation, arguments, dict(options or {}))


def simulate(operation, arguments, options):
    tensors = [each for each in tree_leaves((arguments, options)) if isinstance(each, torch.Tensor)]
    is_remote = any(isinstance(each, RemoteTensor) for each in tensors)
    if operation in (torch.ops.aten.copy_.default, torch.ops.aten.index.Tensor):
        is_remote = isinstance(arguments[0], RemoteTensor)
    elif is_remote:
        assert all(isinstance(each, RemoteTensor) or not each.dim() for each in tensors), f"{operation} mixes devices"
    if options.get("device") is not None:
        is_remote, options["device"] = torch.device(options["device"]).type == "meta", CPU
    inner_arguments, inner_options = tree_map_only(RemoteTensor, lambda each: each.inner, (arguments, options))
    result = operation(*inner_arguments, **inner_options)
    if is_remote and operation._schema.is_mutable and result is inner_arguments[0]:
        return arguments[0]
    return tree_map_only(torch.Tensor, RemoteTensor, result) if is_remote else result


@pytest.fixture(scope="module")
def data():
    return ws.Dataset.synthetic(60, 30, items_per_user=8)


@pytest.mark.parametrize("spec", TORCH_MODELS)
def test_a_simulated_device_learns_what_the_cpu_does(data, spec, monkeypatch):
    options = {"epochs": 1, "patience": 0, "dim": 8} | ({} if "ptgnn" in spec else {"batch_size": 200})
    on_cpu = ws.fit(data, spec, **options).fitted.model.to_arrays()
    # These four are beyond the simulation.
    to_sparse, tensor, adam = operators._to_torch, torch.tensor, torch.optim.Adam
    monkeypatch.setattr(operators, "_to_torch", lambda matrix, _: to_sparse(matrix, CPU))
    monkeypatch.setattr(torch.sparse, "mm", lambda matrix, dense: RemoteTensor(matrix @ dense.inner))
    monkeypatch.setattr(torch, "tensor", lambda *values, device=CPU, **more: tensor(*values, **more).to(device))
    monkeypatch.setattr(torch.optim, "Adam", lambda weights, lr, fused: adam(weights, lr, foreach=False))
    with Simulation():
        remote = ws.fit(data, spec, device="meta", **options).fitted.model.to_arrays()
    for name, array in on_cpu.items():
        np.testing.assert_allclose(remote[name], array, atol=1e-3, err_msg=name)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("spec", TORCH_MODELS)
def test_a_gpu_learns_what_the_cpu_does_and_its_file_needs_none(community, spec, tmp_path):
    on_cpu, on_gpu = (ws.fit(community, spec, epochs=10, device=device) for device in ("cpu", "cuda"))
    expected, reached = (model.describe()["training"][-1]["validation_ndcg"] for model in (on_cpu, on_gpu))
    assert reached == pytest.approx(expected, rel=0.1)
    on_gpu.save(tmp_path / "model")
    line = [sys.executable, "-m", "warmstart", "recommend", tmp_path / "model", "--user", community.users[0]]
    subprocess.run(line, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, check=True)
