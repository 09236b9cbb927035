"""The factored wiring: find the object, then let each target see only the view that it needs."""

from recombine.models.factored.wiring import MEASURED, Factored
from recombine.settings.views import VIEWS

__all__ = ["MEASURED", "VIEWS", "Factored"]
