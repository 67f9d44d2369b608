from .elastic import ElasticNetClock as ElasticNetClock
from .linear import LinearClock as LinearClock
from .screens import Prune as Prune
from .screens import Screen as Screen
from .transforms import AgeTransform as AgeTransform
from .validation import cross_validate as cross_validate
from .validation import selection_frequency as selection_frequency
