from .checking import CheckedBatch as CheckedBatch
from .checking import check_batch as check_batch
from .suite import derive_suite as derive_suite
from .suite import load_suite as load_suite
from .verdict import Finding as Finding
from .verdict import Verdict as Verdict
