"""A histogram of every feature, and the distance from a mixture of such histograms.

A number falls in a quantile bin, below or above training's range, or in the bin for gaps. A symbol
has a bin of its own if it was common in training, and the others share the last bin.
"""

from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from ids_core._utils.blocks import row_blocks
from ids_core.features.encoding import LARGEST_INPUT, FlowEncoder, _bin_edges
from ids_core.features.values import ColumnValues

N_QUANTILES, N_BINS = 10, 16
ROUNDING = 1e-5  # A value this close to training's range, as a share, counts as inside it.
SUM_TO_ONE = 1e3  # the weight of the equation that makes a mixture's shares add up
# A smaller class counts as this large. If not, a class of three rows could be the closest to any
# strange flows, and its few rows would then excuse any distance.
FEWEST_ROWS = 50
BLOCK_CELLS = 100_000  # Blocks of this size stay in the processor's cache.


class Bins(TypedDict):
    """The bins of each feature. In every array, the numeric features come first."""

    numeric: list[str]
    edges: NDArray[np.float64]  # (n_numeric, N_QUANTILES + 1), padded with infinity
    symbols: dict[str, list[str]]


class Comparison(NamedTuple):
    """How far flows are from a mixture of training's classes.

    Attributes
    ----------
    effect_sizes : each feature's total variation distance, which is the share of the flows that
        would have to change bins.
    evidence : each feature's squared Hellinger distance, divided by 1/n + 1/N for the numbers of
        rows on the two sides. What chance gives is then about the same for all sizes. This notices
        flows in a bin that was empty, long before the effect size does.
    shares : each class's share of the mixture.
    """

    effect_sizes: NDArray
    evidence: NDArray
    shares: NDArray


def fit_bins(flows: ColumnValues, encoder: FlowEncoder) -> Bins:
    """Only symbols that `encoder` keeps get a bin, so the bins add no text to a model file."""
    numeric = numeric_features(encoder)
    edges = np.full((len(numeric), N_QUANTILES + 1), np.inf)
    for row, values in zip(edges, flows.numbers(numeric), strict=True):
        own = _edges(values)
        row[: len(own)] = own
    symbols = {
        name: _commonest(*flows.symbols(name), known) for name, known in encoder.categories_.items()
    }
    return {"numeric": numeric, "edges": edges, "symbols": symbols}


def numeric_features(encoder: FlowEncoder) -> list[str]:
    return [name for name in encoder.columns_ if name not in encoder.categories_]


def assign_bins(flows: ColumnValues, bins: Bins) -> NDArray[np.uint8]:
    """Each value's bin, in the shape (n_features, n_rows)."""
    numbers = flows.numbers(bins["numeric"])
    codes = np.zeros((len(numbers) + len(bins["symbols"]), len(flows)), np.uint8)
    for features in row_blocks(len(numbers), BLOCK_CELLS // max(len(flows), 1) + 1):
        values, own = numbers[features], codes[: len(numbers)][features]
        # With so few edges, this is several times faster than a binary search.
        for edges in bins["edges"][features].T:
            own += (values > edges[:, None]).view(np.uint8)
        own[np.isnan(values)] = N_BINS - 1
    for own, (name, common) in zip(codes[len(numbers) :], bins["symbols"].items(), strict=True):
        rows, symbols = flows.symbols(name)
        places = {symbol: place for place, symbol in enumerate(common)}
        own[:] = np.array([places.get(symbol, N_BINS - 1) for symbol in symbols], np.uint8)[rows]
    return codes


def count_codes(codes: NDArray, n_codes: int) -> NDArray[np.int64]:
    """How often each code occurs in each row: (n_features, n_rows) to (n_features, n_codes)."""
    counts = np.zeros((len(codes), n_codes), np.int64)
    for features in row_blocks(len(codes), BLOCK_CELLS // max(codes.shape[1], 1) + 1):
        own = counts[features]
        cells = codes[features] + np.arange(len(own))[:, None] * n_codes
        own[:] = np.bincount(cells.ravel(), minlength=own.size).reshape(own.shape)
    return counts


def count_bins(codes: NDArray, groups: NDArray, n_groups: int) -> NDArray[np.int64]:
    """The histograms of at most 16 groups of rows, as (n_groups, n_features, N_BINS)."""
    counts = count_codes(codes + groups.astype(np.uint8) * N_BINS, n_groups * N_BINS)
    return counts.reshape(len(codes), n_groups, N_BINS).swapaxes(0, 1).copy()


def compare(classes: NDArray, observed: NDArray) -> Comparison:
    """Compare the counts `observed` with the mixture of the `classes`' counts that is closest."""
    sizes, n_rows = np.maximum(classes[:, 0].sum(axis=1), 1), observed[0].sum()
    expected, found = classes.reshape(len(classes), -1) / sizes[:, None], observed / n_rows
    used = expected.any(axis=0)
    equations = np.vstack([expected.T[used], SUM_TO_ONE * expected.any(axis=1)])
    targets = np.append(found.ravel()[used], SUM_TO_ONE)
    shares, _ = nnls(equations, targets, maxiter=100 * len(classes))
    shares /= shares.sum()
    mixture = (shares @ expected).reshape(found.shape)
    hellinger = ((np.sqrt(mixture) - np.sqrt(found)) ** 2).sum(axis=1) / 2
    noise = 1 / n_rows + (shares**2 / np.maximum(sizes, FEWEST_ROWS)).sum()
    return Comparison(abs(mixture - found).sum(axis=1) / 2, hellinger / noise, shares)


def _edges(values: NDArray) -> NDArray:
    finite = values[np.isfinite(values)].clip(-LARGEST_INPUT, LARGEST_INPUT)
    if not len(finite):
        return finite
    low, high = finite.min(), finite.max()
    below = np.nextafter(low - ROUNDING * abs(low), -np.inf)
    return np.r_[below, _bin_edges(finite, N_QUANTILES), high + ROUNDING * abs(high)]


def _commonest(rows: NDArray, symbols: list[str], known: list[str]) -> list[str]:
    # A symbol that occurs once may be an identifier. New flows will have others like it, not it.
    counts, kept = np.bincount(rows, minlength=len(symbols)), set(known)
    repeated = [symbols[i] for i in np.argsort(-counts, kind="stable") if counts[i] > 1]
    return [symbol for symbol in dict.fromkeys(repeated) if symbol in kept][: N_BINS - 1]
