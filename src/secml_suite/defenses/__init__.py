"""Defences, each written once for any classifier."""

from typing import Annotated

from pydantic import Field

from secml_suite.defenses.adversarial import AdversarialTraining
from secml_suite.defenses.base import Undefended
from secml_suite.defenses.distillation import Distillation
from secml_suite.defenses.pixeldp import PixelDP

Defense = Annotated[Undefended | Distillation | PixelDP | AdversarialTraining, Field(discriminator="name")]
