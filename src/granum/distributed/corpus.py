"""A partitioned table whose columns and classes all partitions agree on."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import methodcaller
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_clusterer

from granum.base import TableEstimator, make_generator
from granum.distributed.cluster import Cluster, dask, dd, pd
from granum.messages import InputError, InputTypeError, TableError, counted, notice
from granum.models.conditions import Values
from granum.models.partitions import Corpus, Part
from granum.tables import words
from granum.tables.encoder import Encoder, encode, find_columns
from granum.tables.groups import group_by, guess_from_head, guess_groups, hash_groups
from granum.tables.leaks import point_out_leaks
from granum.tables.parquet import Piece, plan_pieces, read_pieces
from granum.tables.range_limits import find_extremes, find_range_limits
from granum.tables.sampling import HEAD_ROWS, draw_keys, smallest, spot_row_numbers
from granum.tables.table import Conventions, Table, as_table
from granum.tables.targets import CLUSTER, Labels, Target, read_labels

TYPING_ROWS = 20_000
PARTITION_CELLS = 2**23


class Tally(NamedTuple):
    n_rows: int
    categories: dict[str, tuple[str, ...]]
    extremes: Values
    target: Target
    counts: NDArray[np.int64]


@dataclass(frozen=True)
class PartitionReader:
    """This reads partitions alike on any worker."""

    name: str | None  # The target's.
    numeric: bool
    markers: tuple[Any, ...]
    conventions: Conventions
    seed: int
    group: int | None = None  # The position of the group column in `table`.

    def table(self, frame: Any) -> Table:
        features = frame if self.name is None else frame.drop(columns=self.name)
        return as_table(features).with_conventions(self.conventions)

    def labels(self, frame: Any) -> Labels:
        if self.name is None:
            return Labels(Target(CLUSTER), np.zeros(len(frame)))
        column = frame[self.name]
        if self.numeric:
            return Labels(Target(self.name), column.astype("Float64").to_numpy(np.float64, na_value=np.nan))
        codes, distinct = column.factorize()
        missing = Table([words.tidy(str(self.name))], None).with_conventions(self.conventions).missing_codes(0)
        target, values = read_labels(distinct.rename(self.name), np.nan, *self.markers, *missing)
        return Labels(target, np.append(values, -1)[codes])

    def draw(self, frame: Any, position: int) -> tuple[Any, Values]:
        keys = draw_keys(len(frame), self.seed, position)
        return frame.iloc[rows := smallest(keys, TYPING_ROWS)], keys[rows]

    def tally(self, encoder: Encoder, frame: Any) -> Tally | None:
        if not len(frame):
            return None
        table, (target, y) = self.table(frame), self.labels(frame)
        encoder, known = encoder.admitting(table, encoder.used), ~np.isnan(y) if self.numeric else y >= 0
        matrix = np.c_[encoder.read_all(table, encoder.used), y][known]
        extremes = find_extremes(matrix)
        counts = np.array([known.sum()]) if self.numeric else np.bincount(y[known], minlength=len(target.labels))
        return Tally(
            len(frame), {column.name: column.categories for column in encoder.columns}, extremes, target, counts
        )

    def encode(self, encoder: Encoder, target: Target, frame: Any, position: int) -> Part:
        labels = self.labels(frame)
        y = labels.values if self.numeric else target.read(labels)
        table, keys = self.table(frame), draw_keys(len(y), self.seed, position)
        groups = keys if self.group is None else hash_groups(table, self.group, keys)
        part = Part(encoder.read_all(table, encoder.used), y, keys, groups)
        return part.take(~np.isnan(y) if self.numeric else y >= 0)


def open_frame(frame: Any) -> Any:
    """Return a Dask frame as it is, and Parquet at a path with the columns and types that `read_table` finds."""
    if isinstance(frame, str) and "://" in frame:
        return dd.read_parquet(frame, blocksize="64MiB")
    if isinstance(frame, str | PathLike):
        path = Path(frame).expanduser().absolute()  # Workers may have another working folder.
        try:
            pieces = plan_pieces(path, PARTITION_CELLS)
        except TableError as error:
            raise TableError(f"{path.name}: {error}") from error
        tasks = [dask.delayed(partial(_read_piece, piece), pure=False)() for piece in pieces]
        return dd.from_delayed(tasks, meta=_read_piece(pieces[0]._replace(n_rows=0)), verify_meta=False)
    if not isinstance(frame, dd.DataFrame):
        raise InputTypeError(f"frame is a Dask frame or the path of Parquet files, not a {type(frame).__name__}.")
    return frame


def _read_piece(piece: Piece) -> Any:
    """Arrow's types are kept, since NumPy's would depend on whether this piece has a missing value."""
    table = read_pieces([piece]).to_arrow(compat_level=pl.CompatLevel.oldest())
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def find_target(frame: Any, target: str) -> str:
    """Return the frame's spelling of the target's name."""
    header = Table([words.tidy(str(name)) for name in frame.columns], None)
    return frame.columns[find_columns(header, [words.tidy(target)])[0]]


def draw_sample(frames: list[Any], reader: PartitionReader, cluster: Cluster) -> Any:
    """Return a pandas frame of random rows from all partitions."""
    sample = cluster.reduce(_join_samples, cluster.map(reader.draw, frames, range(len(frames))))[0]
    if not len(sample):
        raise TableError("The table has no rows.")
    return sample


def survey(
    estimator: Any,
    frame: Any,
    target: str | None,
    cluster: Cluster,
    conventions: Conventions | None = None,
    group: Any = None,
) -> Corpus:
    """Type the columns on a sample, and then gather the categories, ranges and classes of all partitions.

    `group` names the group column. By default it is looked for, and False is none.
    """
    if not (isinstance(estimator, TableEstimator) and estimator.learns_from_partitions):
        raise InputTypeError(
            f"{type(estimator).__name__} cannot be distributed. Rule models, HyperboxClassifier, the GFMM family, the "
            "ensembles with random members, FuzzyCMeans and FuzzySOM can."
        )
    markers = (estimator.get_params().get("unlabelled"),)
    seed, frames = int(make_generator(estimator.random_state).integers(2**31)), list(frame.to_delayed())
    if (target is None) != is_clusterer(estimator):
        raise InputError("Name the column to predict." if target is None else "A clusterer takes no target.")
    name = None if target is None else find_target(frame, target)
    reader = PartitionReader(name, not is_classifier(estimator), markers, conventions or Conventions(), seed)
    sample, head = (
        draw_sample(frames, reader, cluster),
        cluster.compute(cluster.map(methodcaller("head", HEAD_ROWS), frames[:1]))[0],
    )
    table, y, kinds = reader.table(sample), reader.labels(sample).values, dict(estimator.column_types or {})
    kinds = (spot_row_numbers(reader.table(head), kinds) if len(head) else {}) | kinds
    data = encode(table, kinds)
    if group is None and target is not None:
        group = len(head) and guess_from_head(reader.table(head), reader.labels(head).values, kinds)
        group = group or guess_groups(table, data, y, kinds)[1]
    if group:
        (position,) = find_columns(table, [words.tidy(group)])
        data, group = group_by(table, position, data, kinds), table.names[position]
        reader = replace(reader, group=position)
    if target is not None:
        point_out_leaks(data.take(known := ~np.isnan(y)), y[known], reader.numeric)

    tallies = cluster.compute(cluster.map(partial(reader.tally, data.encoder), frames))
    positions = [at for at, tally in enumerate(tallies) if tally and tally.counts.sum()]
    n_rows, tallies = sum(tally.n_rows for tally in tallies if tally), [tallies[at] for at in positions]
    if not tallies:
        raise TableError(f"Column {reader.name!r}: the target is empty, so there is nothing to learn.")
    joint, counts = _join_classes(tallies)
    if n_unlabelled := n_rows - int(counts.sum()):
        notice(f"Left out: {counted(n_unlabelled, 'row')} with an empty target.")
    encoder, extremes = _join_categories(data.encoder, tallies), np.array([tally.extremes for tally in tallies])
    parts = cluster.map(partial(reader.encode, encoder, joint), [frames[at] for at in positions], positions)
    extremes = find_extremes(extremes.reshape(-1, extremes.shape[2]))
    encoder = replace(encoder, range_limits=find_range_limits(extremes[:, :-1]))
    extremes = np.where(np.isfinite(extremes), extremes, 0)
    return Corpus(cluster, parts, encoder, joint, counts, extremes, n_unlabelled, group or None)


def _join_classes(tallies: list[Tally]) -> tuple[Target, NDArray[np.int64]]:
    if tallies[0].target.is_numeric:
        return tallies[0].target, np.sum([tally.counts for tally in tallies], axis=0)
    joint = reduce(Target.including, (tally.target for tally in tallies))
    counts = np.zeros(len(joint.labels), np.int64)
    for tally in tallies:
        counts[joint.read(Labels(tally.target, np.arange(len(tally.counts))))] += tally.counts
    return joint, counts


def _join_categories(encoder: Encoder, tallies: list[Tally]) -> Encoder:
    columns = []
    for column in encoder.columns:
        new = sorted({word for tally in tallies for word in tally.categories[column.name]} - set(column.categories))
        categories = {*column.categories, *words.unify(new, [1] * len(new)).values()}
        columns.append(replace(column, categories=tuple(sorted(categories))))
    return replace(encoder, columns=tuple(columns))


def _join_samples(one: tuple[Any, Values], other: tuple[Any, Values]) -> tuple[Any, Values]:
    if not (len(one[1]) and len(other[1])):  # An empty partition's columns may have other types.
        return one if len(one[1]) else other
    keys = np.append(one[1], other[1])
    return pd.concat([one[0], other[0]]).iloc[rows := smallest(keys, TYPING_ROWS)], keys[rows]
