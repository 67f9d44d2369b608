from . import datasets as datasets
from . import methylation as methylation
from . import plots as plots
from .analysis.acceleration import age_acceleration as age_acceleration
from .analysis.accuracy import accuracy as accuracy
from .analysis.ancova import ancova as ancova
from .analysis.association import associate as associate
from .analysis.bias import bias_test as bias_test
from .analysis.comparison import compare_clocks as compare_clocks
from .analysis.obesity import obesity as obesity
from .analysis.reliability import reliability as reliability
from .analysis.stability import reference_stability as reference_stability
from .core.errors import DataWarning as DataWarning
from .core.errors import InputError as InputError
from .core.kinds import find_clocks as find_clocks
from .core.result import Result as Result
from .io.matrices import betas_from_intensities as betas_from_intensities
from .io.matrices import read_methylation as read_methylation
from .io.tables import read_table as read_table
from .methylation.cells import deconvolve as deconvolve
from .report.audit import audit as audit
from .report.supplement import Supplement as Supplement
from .survival.cox import cox as cox
from .survival.curves import kaplan_meier as kaplan_meier
from .survival.cutoffs import cutoff_scan as cutoff_scan

__version__: str
