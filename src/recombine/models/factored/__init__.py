"""The factored wiring: find the object, then let each target see only the view that it needs."""

from recombine.models.factored.wiring import MEASURED, VIEWS, Factored

__all__ = ["MEASURED", "VIEWS", "Factored"]
