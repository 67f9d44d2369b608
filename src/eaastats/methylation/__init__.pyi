from .cells import deconvolve as deconvolve
from .outliers import pca_outliers as pca_outliers
from .regions import nearest as nearest
from .regions import region_methylation as region_methylation
from .tumours import mitotic_age as mitotic_age
from .tumours import purity_sites as purity_sites
from .tumours import tumour_purity as tumour_purity
