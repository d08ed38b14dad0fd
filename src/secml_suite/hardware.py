"""What differs between machines: the device, its number format, batch sizes and random state."""

import hashlib
import itertools
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np
import torch
from torch import Tensor, nn


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 has its own instructions here. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def autocast(device: torch.device, enabled: bool = True) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled and has_bfloat16(device))


def is_built_in(model: nn.Module) -> bool:
    """Whether `model` is one of ours throughout, and so known to suit bfloat16 and CUDA graphs."""
    homes = {type(module).__module__.partition(".")[0] for module in model.modules()}
    return "secml_suite" in homes and homes <= {"secml_suite", "torch"}


def placement(model: nn.Module, default: Tensor) -> Tensor:
    """A tensor with the model's device and number format."""
    state = itertools.chain(model.parameters(), model.buffers())
    return next((value for value in state if value.is_floating_point()), default)


def batch_size_for(model: Callable[[Tensor], Tensor], x: Tensor) -> int:
    """How many examples to pass at once: as many as keep the activations in a CPU's cache, or in 2 GB of a GPU.

    It depends on shapes alone, never on timing or free memory, so a seed repeats its numbers.
    """

    def saved_bytes(copies: int) -> int:
        sizes = []

        def note(tensor: Tensor) -> Tensor:
            sizes.append(tensor.numel() * tensor.element_size())
            return tensor.detach()

        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            model(torch.cat([x[:1]] * copies).requires_grad_())
        return sum(sizes)

    each = max(saved_bytes(3) - saved_bytes(2), 4 * x[0].numel() * x.element_size())
    room, least, most = (2**31, 1, 16384) if x.is_cuda else (48 * 2**20, 4, 4096)
    return min(max(room // each, least), most)


def in_batches(function: Callable[..., Tensor], batch_size: int, *tensors: Tensor) -> Tensor:
    """`function` over matching slices of `tensors`, joined again."""
    if len(tensors[0]) <= batch_size:
        return function(*tensors)
    slices = zip(*(tensor.split(batch_size) for tensor in tensors), strict=True)
    return torch.cat([function(*parts) for parts in slices])


def seed_everything(*keys: object) -> None:
    """Seed Python, NumPy and PyTorch with a stream of their own for each tuple of keys."""
    seed = int.from_bytes(hashlib.sha256(repr(keys).encode()).digest()[:4], "big")
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (users' models may draw from the global generator)
    torch.manual_seed(seed)


def numpy_generator() -> np.random.Generator:
    """A generator that follows from PyTorch's global one, and so from the run's seed."""
    return np.random.default_rng(int(torch.randint(2**62, ())))


@contextmanager
def private_randomness(*keys: object) -> Iterator[None]:
    """Seed the global generators inside the block, and put them back as they were after it."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        try:
            seed_everything(*keys)
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode inside the block; after it, each submodule is in the mode that it had."""
    modes = [(module, module.training) for module in model.modules()]
    with suppress(NotImplementedError):  # an exported model has its mode built in
        model.eval()
    had_cudnn = torch.backends.cudnn.enabled
    try:
        # cuDNN's recurrent layers give no gradients in eval mode.
        torch.backends.cudnn.enabled = had_cudnn and not any(isinstance(each, nn.RNNBase) for each, _ in modes)
        yield
    finally:
        torch.backends.cudnn.enabled = had_cudnn
        for module, mode in modes:
            module.training = mode


@contextmanager
def repeatable() -> Iterator[None]:
    """cuDNN picks only deterministic kernels inside the block, and float32 means float32."""
    with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False):
        yield
