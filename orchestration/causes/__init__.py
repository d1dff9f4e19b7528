"""Why a run failed, and which failures share a cause. Knows nothing of Django."""

from .signatures import common_to, pattern_of, signature_of
from .stderr import cause_of

__all__ = ["cause_of", "common_to", "pattern_of", "signature_of"]
