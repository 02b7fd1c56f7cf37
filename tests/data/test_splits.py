import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from edgewise.data import splits
from edgewise.data.links import split_links
from edgewise.data.preparation import ColumnPlan, prepare_labels
from edgewise.data.split_plan import SplitPlan

ROWS = np.arange(100)


def split_of(columns, **plan):
    nodes = {"id": np.arange(len(columns["y"])), **columns}
    data = ew.read(nodes=nodes, edges={"from": [0], "to": [0]})
    return prepare_labels(data, None, ColumnPlan(["y"]), SplitPlan(**plan))


@given(sizes=st.lists(st.integers(1, 40), min_size=3, max_size=5), seed=st.integers(-5, 2**70))
def test_a_random_split_is_a_stratified_partition(sizes, seed):
    classes = np.repeat([f"c{n}" for n in range(len(sizes))], sizes)
    split = split_of({"y": classes}, seed=seed).split
    assert (
        sorted(np.concatenate([*split.values()])) == list(range(len(classes))) and len(split) == 3
    )
    for number, size in enumerate(sizes):
        assert abs((classes[split["train"]] == f"c{number}").sum() - 0.6 * size) <= 2


def test_shares_are_followed():
    assert [*map(len, split_of({"y": ROWS % 2}, shares=[7, 2, 1]).split.values())] == [70, 20, 10]
    assert [*split_of({"y": ROWS % 2}, shares=[80, 20, 0]).split] == ["train", "validation"]


def test_a_column_named_split_is_followed_and_is_no_feature():
    parts = np.array(["Train", "train", "valid", "test", "NA"])[ROWS % 5]
    prepared = split_of({"y": ROWS % 3, "split": parts})
    assert [set(rows % 5) for rows in prepared.split.values()] == [{0, 1}, {2}, {3}]
    assert not prepared.encoding.encoders


def test_validation_is_taken_from_training_if_there_is_none():
    split = split_of({"y": ROWS % 2, "s": np.where(ROWS < 80, "train", "test")}, split="s").split
    assert split["test"].tolist() == list(range(80, 100)) and len(split["validation"]) == 12


def test_a_time_split_trains_on_the_past_and_keeps_a_day_together():
    days = np.random.default_rng(0).integers(1, 29, 100)
    prepared = split_of({"y": ROWS % 2, "t": [f"{day}.2.2024" for day in days]}, time="t")
    train, validation, test = (days[rows] for rows in prepared.split.values())
    assert train.max() < validation.min() <= validation.max() < test.min()
    assert not prepared.encoding.encoders


def test_folds_test_each_row_once():
    tests = [split_of({"y": ROWS * 0.5}, folds=4, fold=fold).split["test"] for fold in range(4)]
    assert sorted(np.concatenate(tests)) == ROWS.tolist()


def test_the_nodes_of_one_graph_stay_together():
    split = split_of({"y": ROWS % 2, "graph": ROWS // 5}).split
    assert sum(len(set(rows // 5)) for rows in split.values()) == 20


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"split": "y"}, "must hold train, validation or test"),
        ({"split": "scaffold"}, "needs molecules"),
        ({"split": {"train": [0, 1], "test": [1]}}, "more than one part"),
        ({"split": {"train": [100]}}, "from 0 to 99"),
        ({"shares": [1, 0, 1]}, "three numbers"),
        ({"folds": 2}, "at least 3"),
        ({"time": "nope"}, "no column 'nope'"),
    ],
)
def test_faults_are_named(plan, message):
    with pytest.raises(ValueError, match=message):
        split_of({"y": ROWS % 2}, **plan)


def unordered(pairs):
    return {frozenset(pair) for pair in pairs.tolist()}


@given(
    size=st.integers(6, 40), repeats=st.booleans(), directed=st.booleans(), seed=st.integers(0, 99)
)
def test_no_held_out_link_of_a_ring_leaks(size, repeats, directed, seed):
    source, target = np.arange(size), (np.arange(size) + 1) % size
    edges = {"from": source, "to": target}
    if repeats:  # in both directions, and kept apart by their weights
        ends = np.r_[source, target, source], np.r_[target, source, target]
        edges = {"from": ends[0], "to": ends[1], "weight": np.arange(3 * size) + 1}
    data = ew.read(edges=edges, directed=directed)
    links = split_links(data, SplitPlan(seed=seed))
    messages = links.messages.graph
    heard = unordered(np.stack([messages.source, messages.target], 1))
    linked, unlinked = ([*map(unordered, each.values())] for each in (links.linked, links.unlinked))
    assert heard == linked[0] and set.union(*linked) == unordered(data.pairs)
    assert all(linked + unlinked)
    assert sum(map(len, linked + unlinked)) == len(set.union(*linked, *unlinked))
    drawn = unordered(links.for_training.draw(20, np.random.default_rng(seed)))
    assert not drawn & set.union(*linked, *unlinked[1:]) and all(len(pair) == 2 for pair in drawn)


def test_a_link_dates_from_its_first_row():
    edges = {"from": np.r_[ROWS, 1], "to": np.r_[ROWS + 1, 0], "when": np.arange(101) * 2.0}
    links = split_links(ew.read(edges=edges), SplitPlan(time="when"))
    assert 100 in links.rows["train"] and links.rows["test"].min() == 90


def test_folds_of_uneven_groups_are_even():
    groups = np.repeat(np.arange(45), [20, 15, 15, 5, 5, *[1] * 40])
    parts = splits.folds(groups, np.zeros(100), 5, seed=0)
    assert [len(part) for part in parts] == [20] * 5
    assert sum(len(set(groups[part])) for part in parts) == 45
