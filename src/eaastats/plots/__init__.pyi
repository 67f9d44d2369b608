from .ages import predicted_against_age as predicted_against_age
from .ages import reference_lines as reference_lines
from .intervals import acceleration_by_group as acceleration_by_group
from .intervals import forest as forest
from .survival import bootstrap_cutoffs as bootstrap_cutoffs
from .survival import bootstrap_p_values as bootstrap_p_values
from .survival import scan_statistic as scan_statistic
from .survival import survival_curves as survival_curves
