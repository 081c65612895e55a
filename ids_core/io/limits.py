"""The limits on input. They are far above real files, and stop a small file from expanding hugely.

No limit is set on the size or the number of flows, because real logs are gigabytes long.
"""

MAX_LINE = 2**21  # characters
MAX_FIELD = 2**20  # characters
MAX_COLUMNS = 10_000  # This also limits a JSON file's distinct keys.
MAX_KEY = 1_000  # characters in a JSON key, with the keys that it is nested in
MAX_BAD_START = 1_000  # broken lines above the first flow
MAX_SHEET_ROWS = 2**20  # as in Excel
MAX_SKIPPED_LINES, FREE_LINES = 10, 100_000  # for each flow, and besides those
# Past the first bytes, the unpacked size may be this many times the packed size. KDD99, the most
# repetitive of the public data sets, reaches 53. A workbook is slower to parse, and packs less.
RATIO_AND_FREE_BYTES, SAME_FOR_WORKBOOKS = (500, 2**25), (100, 2**19)
# Past the first cells, a sheet or a JSON file may span this many cells for each one with a value.
MAX_SPARSITY, FREE_CELLS = 100, 2_000_000


def check(is_within: bool, limit: str, fix: str) -> None:
    if not is_within:
        raise ValueError(f"it has more than the limit of {limit}. {fix}.")


def check_width(n_columns: int) -> None:
    fix = "Give each flow a line, and each feature a column"
    check(n_columns <= MAX_COLUMNS, f"{MAX_COLUMNS:,} columns or keys", fix)


def check_expansion(unpacked: int, packed: int, is_workbook: bool = False) -> None:
    ratio, free = SAME_FOR_WORKBOOKS if is_workbook else RATIO_AND_FREE_BYTES
    limit = f"{ratio} unpacked bytes for each packed one"
    check(unpacked <= max(free, ratio * packed), limit, "If it is sound, save it as plain CSV")


def check_sparsity(n_cells: int, n_values: int) -> None:
    limit, fix = f"{MAX_SPARSITY} cells for each value", "Save the table of flows alone, as CSV"
    check(n_cells <= FREE_CELLS + MAX_SPARSITY * n_values, limit, fix)


def check_skipped(n_lines: int, n_flows: int, free: int = FREE_LINES) -> None:
    limit = f"{MAX_SKIPPED_LINES} blank lines or comments for each flow"
    check(n_lines - n_flows <= free + MAX_SKIPPED_LINES * n_flows, limit, "Delete them")
