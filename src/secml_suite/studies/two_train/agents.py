"""The `agent` keys: which actor holds the policy, and how it is fitted."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from secml_suite.blueprint import blueprint_of, build
from secml_suite.settings import Fraction, Settings
from secml_suite.studies.two_train import actors, circuits
from secml_suite.studies.two_train.game import Game


def _built(kind: type[actors.Actor], agents: int, game: Game, **options: Any) -> Any:
    return build(blueprint_of(kind, agents=agents, sizes=list(game.sizes), actions=len(game.actions), **options))


class Tabular(Settings):
    name: Literal["q_learning", "minimax_q"]

    def actor(self, agents: int, game: Game) -> actors.Actor:
        return _built(actors.Table, agents, game)


class Fitted(Settings):
    optimizer: Literal["sgd", "adam"]
    rate: PositiveFloat
    loss: Literal["squared", "cross_entropy"]
    steps: NonNegativeInt
    final_steps: NonNegativeInt


class Network(Fitted):
    name: Literal["network"]
    parameters: Annotated[int, Field(ge=2, le=10**6)] | None

    def actor(self, agents: int, game: Game) -> actors.Actor:
        parameters = self.parameters or circuits.multiplexed_angles(game.observations, len(game.actions))
        return _built(actors.Perceptron, agents, game, parameters=parameters)


def _opens(name: str) -> str:
    circuits.open_device(name)
    return name


class _Quantum(Fitted):
    shots: PositiveInt | None
    noise: Fraction
    device: Annotated[str, AfterValidator(_opens)]

    def _circuit(self, kind: type[circuits.Circuit], agents: int, game: Game, **options: Any) -> actors.Actor:
        circuit = _built(kind, agents, game, noise=self.noise, **options)
        circuit.shots, circuit.device = self.shots, self.device
        return circuit


class Plain(_Quantum):
    name: Literal["one_qubit", "multiplexed"]

    def actor(self, agents: int, game: Game) -> actors.Actor:
        return self._circuit(circuits.OneQubit if self.name == "one_qubit" else circuits.Multiplexed, agents, game)


class Layered(_Quantum):
    name: Literal["layered"]
    layers: PositiveInt
    encoding: Literal["basis", "amplitude"]

    def actor(self, agents: int, game: Game) -> actors.Actor:
        return self._circuit(circuits.Layered, agents, game, layers=self.layers, encoding=self.encoding)


AgentSettings = Annotated[Tabular | Network | Plain | Layered, Field(discriminator="name")]
