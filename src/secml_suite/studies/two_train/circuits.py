"""Variational circuits on PennyLane. All agents and observations pass through one broadcast circuit.

A circuit has one action qubit fewer than actions, and the action is the number of leading ones that they read.
"""

import math
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pennylane as qml
import torch
from torch import Tensor, nn

from secml_suite.errors import UserError
from secml_suite.hardware import numpy_generator
from secml_suite.studies.two_train.actors import Actor

_MOST_AMPLITUDES = 2**28  # that backpropagation keeps: 4 GB
_SIMULATOR = "default.qubit"
_BACKPROPAGATION = qml.devices.ExecutionConfig(gradient_method="backprop", interface="torch")


class _ParameterShift(torch.autograd.Function):
    """Gradients as hardware gets them, from two more measurements an angle. PennyLane's refuses to broadcast."""

    @staticmethod
    def forward(ctx: Any, angles: Tensor, measure: Callable[[Tensor], Tensor]) -> Tensor:
        ctx.save_for_backward(angles)
        ctx.measure = measure
        return measure(angles)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (angles,) = ctx.saved_tensors
        shifts = torch.eye(angles.shape[1], dtype=angles.dtype) * math.pi / 2
        slopes = [((ctx.measure(angles + shift) - ctx.measure(angles - shift)) * gradient).sum(1) for shift in shifts]
        return torch.stack(slopes, 1) / 2, None


class Circuit(Actor):
    """After each gate, with the chance `noise`, the whole register is depolarised.

    `shots` and `device` shape the training only, and are not stored.
    """

    angles: nn.Parameter
    state_qubits = 0
    shots: int | None = None
    device = _SIMULATOR

    def __init__(self, agents: int, sizes: list[int], actions: int, noise: float) -> None:
        super().__init__(agents, sizes, actions)
        self.noise = noise
        bits = np.array(list(np.ndindex((2,) * (actions - 1))))
        self._readout = torch.from_numpy(np.eye(actions)[bits.cumprod(1).sum(1)])

    @property
    def action_wires(self) -> range:
        return range(self.state_qubits, self.state_qubits + self.actions - 1)

    def gates(self, angles: Tensor) -> None:
        """One agent's circuit after the observation is encoded, as a machine would run it."""
        raise NotImplementedError

    def _rows(self) -> Tensor:
        """The angles [agents × observations, …] that act on each observation."""
        return self.angles[:, None].expand(-1, self.observations, -1).flatten(0, 1)

    def _broadcast(self, rows: Tensor) -> None:
        self.gates(rows)

    @cached_property
    def _opened(self) -> Any:
        return open_device(self.device)

    def _execute(self, rows: Tensor) -> Any:
        gates = qml.tape.make_qscript(self._broadcast)(rows).operations
        tape = qml.tape.QuantumScript(gates, [qml.probs(wires=self.action_wires)])
        if self.device == _SIMULATOR:  # it knows these gates, and a QNode's checks would take a third of the time
            return self._opened.execute(tape, _BACKPROPAGATION)
        return qml.execute([tape], self._opened, interface="torch")[0]

    def _tape(self) -> qml.tape.QuantumScript:
        angles = torch.rand(self.angles.shape[1:], generator=torch.Generator().manual_seed(0), dtype=torch.float64)
        return qml.tape.make_qscript(self.gates)(angles)

    @cached_property
    def gate_count(self) -> int:
        """Of one-qubit gates and CNOTs, without the encoding."""
        allowed = {"RX", "RY", "RZ", "Rot", "CNOT", "Hadamard", "S", "Adjoint(S)"}
        (tape,), _ = qml.transforms.decompose(self._tape(), gate_set=allowed)
        return len(tape.operations)

    def _chances(self, rows: Tensor) -> Tensor:
        chances = torch.as_tensor(self._execute(rows)).reshape(len(rows), -1)
        if self.noise:  # that channel commutes with every gate, so its effects gather at the end
            kept = (1 - self.noise) ** self.gate_count
            chances = kept * chances + (1 - kept) / chances.shape[1]
        return chances if self.actions == 2 else chances @ self._readout

    def _frequencies(self, rows: Tensor) -> Tensor:
        chances = self._chances(rows)
        if self.shots is None:
            return chances
        counts = numpy_generator().multinomial(self.shots, (chances / chances.sum(1, True)).numpy())
        return torch.from_numpy(counts / self.shots)

    def policies(self) -> Tensor:
        return self._chances(self._rows()).view(self.agents, self.observations, -1)

    def measured(self) -> Tensor:
        if self.shots is None and self.device == _SIMULATOR:
            return self.policies()
        return _ParameterShift.apply(self._rows(), self._frequencies).view(self.agents, self.observations, -1)

    def resources(self) -> dict[str, int]:
        return super().resources() | {"gates": self.gate_count, "qubits": self.action_wires.stop}

    def drawing(self) -> str:
        """The circuit's first gates as text."""
        tape = qml.tape.QuantumScript(self._tape().operations, [qml.probs(wires=self.action_wires)])
        wires = range(self.action_wires.stop)
        text = qml.drawer.tape_text(tape, wires, show_all_wires=True, show_matrices=False, max_length=72)
        return text.split("\n\n")[0]


def open_device(name: str) -> Any:
    try:
        return qml.device(name)
    except (qml.exceptions.DeviceError, ImportError, TypeError) as error:
        raise UserError(f"PennyLane cannot open the device {name}: {' '.join(str(error).split())}") from None


class OneQubit(Circuit):
    """The paper's: RX, then RY."""

    def __init__(self, agents: int, sizes: list[int], actions: int, noise: float) -> None:
        super().__init__(agents, sizes, actions, noise)
        if (self.observations, actions) != (1, 2):
            raise UserError("agent=one_qubit holds one choice between two actions: use agent=multiplexed or layered")
        self.angles = nn.Parameter(torch.rand(agents, 2, dtype=torch.float64) + 0.5)

    def gates(self, angles: Tensor) -> None:
        first, second = angles.unbind(-1)
        qml.RX(first, 0)
        qml.RY(second, 0)


def multiplexed_angles(observations: int, actions: int) -> int:
    return (actions - 1) * 2 ** (observations - 1).bit_length()


class Multiplexed(Circuit):
    """The observation's index, in the basis, selects an RY for each action qubit. It can hold any policy."""

    def __init__(self, agents: int, sizes: list[int], actions: int, noise: float) -> None:
        super().__init__(agents, sizes, actions, noise)
        self.state_qubits = (self.observations - 1).bit_length()
        self.angles = nn.Parameter(math.pi / 2 + 0.1 * torch.randn(agents, 2**self.state_qubits, actions - 1).double())

    def gates(self, angles: Tensor) -> None:
        # As NumPy: PennyLane drops the imaginary parts of this gate when its angles are a tensor.
        for wire, own in zip(self.action_wires, angles.detach().numpy().T, strict=True):
            if self.state_qubits:
                qml.SelectPauliRot(own, range(self.state_qubits), wire, "Y")
            else:
                qml.RY(own[0], wire)

    def drawing(self) -> str:
        """With the usual half-filled circles for the qubits that select."""
        lines = super().drawing().replace("─" * 18, "─" * 5).splitlines()
        marks = ["◐────"] * self.state_qubits + ["RY(θ)"] * len(self.action_wires)
        return "\n".join(re.sub(r"SelectPauliRot\(M\d\)", mark, line) for line, mark in zip(lines, marks, strict=True))

    def _rows(self) -> Tensor:
        return self.angles[:, : self.observations].flatten(0, 1)

    def _broadcast(self, rows: Tensor) -> None:
        # A basis state selects one angle and stays as it is, so only the action qubits need simulating.
        for wire, own in zip(self.action_wires, rows.unbind(1), strict=True):
            qml.RY(own, wire)


class Layered(Circuit):
    """The paper's layer, `layers` times: a Rot on each qubit, then a ring of CNOTs.

    `basis` encodes the observation's index, and `amplitude` its one-hot parts. The action qubits start at 0.
    """

    def __init__(
        self,
        agents: int,
        sizes: list[int],
        actions: int,
        noise: float,
        layers: int,
        encoding: Literal["basis", "amplitude"],
    ) -> None:
        super().__init__(agents, sizes, actions, noise)
        self.encoding = encoding
        self.state_qubits = ((self.observations if encoding == "basis" else sum(sizes)) - 1).bit_length()
        qubits = self.action_wires.stop
        if agents * self.observations * 2**qubits * qubits * layers > _MOST_AMPLITUDES:
            raise UserError(f"{agents} circuits of {layers} layers on {qubits} qubits need over 4 GB: use fewer")
        self.angles = nn.Parameter(2 * math.pi * torch.rand(agents, layers * qubits * 3, dtype=torch.float64))

    @cached_property
    def _encoded(self) -> Tensor:
        vectors = torch.eye(self.observations).double() if self.encoding == "basis" else self.one_hots()
        states = torch.zeros(self.observations, 2**self.state_qubits, 2 ** (self.actions - 1), dtype=torch.float64)
        states[:, : vectors.shape[1], 0] = nn.functional.normalize(vectors)
        return states.flatten(1).repeat(self.agents, 1)

    def gates(self, angles: Tensor) -> None:
        qubits = self.action_wires.stop
        for layer in angles.unflatten(-1, (-1, qubits, 3)).unbind(-3):
            for wire, own in enumerate(layer.unbind(-2)):
                qml.Rot(*own.unbind(-1), wire)
            for wire in range(qubits if qubits > 1 else 0):
                qml.CNOT([wire, (wire + 1) % qubits])

    def _broadcast(self, rows: Tensor) -> None:
        qml.StatePrep(self._encoded, range(self.action_wires.stop))
        self.gates(rows)
