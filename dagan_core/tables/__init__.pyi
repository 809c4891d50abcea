from .batches import list_batches as list_batches
from .files import prefix_errors as prefix_errors
from .inference import infer_schema as infer_schema
from .reading import read_chunks as read_chunks
from .reading import read_table as read_table
from .settings import TableSettings as TableSettings
from .writing import check_writable as check_writable
from .writing import write_table as write_table
