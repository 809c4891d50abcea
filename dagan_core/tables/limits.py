"""The largest tables that are accepted. Past these, input is refused before it can exhaust the machine."""

MAX_COLUMNS = 10_000
MAX_CLASSES = 1_000
MAX_CELL_CHARACTERS = 1_000_000
MAX_LINE_CHARACTERS = 16_000_000
# A whole table in memory. Streamed tables have no such limit.
MAX_TABLE_BYTES = 16 * 2**30
# A workbook is always read whole, and takes several times its unpacked size in memory.
MAX_WORKBOOK_BYTES = 2 * 2**30
MAX_WORKBOOK_CELLS = 50_000_000
# Real tables shrink 5 to 30 times under gzip. Checked from `SUSPECT_BYTES` of unpacked data on.
MAX_EXPANSION = 300
SUSPECT_BYTES = 64 * 2**20
