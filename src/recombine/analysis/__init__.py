"""What a representation has learned, as functions on plain arrays."""

from recombine.analysis.compression import active_directions, description_length, distillation_scales
from recombine.analysis.dynamics import confidence_histogram, group_entropy, learning_speed
from recombine.analysis.ladder import ladder_stage
from recombine.analysis.similarity import topographic_similarity

__all__ = [
    "active_directions",
    "confidence_histogram",
    "description_length",
    "distillation_scales",
    "group_entropy",
    "ladder_stage",
    "learning_speed",
    "topographic_similarity",
]
