"""Node, edge and graph tables, as people save them."""

import gzip
import itertools
import re

import duckdb
import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from edgewise.data.features import fit_encoding
from edgewise.data.inputs import Inputs
from tests.tables import write

NODES = "id,size,kind\nann,1.5,big\nbob,,small\ncy,-2.25,big\ndi,1200.5,small\n"
EDGES = "source,target,weight\nann,bob,0.5\ncy,bob,2\n"


def content(data):
    inputs = Inputs(data, fit_encoding(data, None, {}))
    tensors = (t if t is None else t.tolist() for t in (inputs.x, inputs.weight))
    return *(ids.tolist() for ids in data.ids("node").values()), data.pairs.tolist(), *tensors


def named_edges(data):
    return list(zip(*data.ends(data.pairs).values(), strict=True))


def swap_columns(text):
    return "".join(",".join(line.split(",")[::-1]) + "\n" for line in text.splitlines())


SAVINGS = {
    "BOM and CRLF": lambda t: "\ufeff" + t.replace("\n", "\r\n"),
    "bare CR": lambda t: t.replace("\n", "\r"),
    "mixed line ends": lambda t: t.replace("\n", "\r\n", 1).rstrip(),
    "tabs": lambda t: t.replace(",", "\t"),
    "bars": lambda t: t.replace(",", "|"),
    "semicolons": lambda t: t.replace(",", ";"),
    "decimal commas": lambda t: t.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands": lambda t: t.replace("1200.5", '"$1,200.5"').replace("-", "−"),
    "brackets": lambda t: t.replace("-2.25", "(2.25)"),
    "Excel's hint": lambda t: "sep=;\n" + t.replace(",", ";"),
    "title rows": lambda t: "Export of 3 May, by hand\n\nPage 1,,\n,,\n" + t,
    "comments": lambda t: "# made by a script, today\n" + t,
    "blank rows": lambda t: t.replace("\n", "\n\n , ,\n  \n"),
    "upper-case names": lambda t: t[: t.index("\n")].upper() + t[t.index("\n") :],
    "upper-case values": lambda t: t.replace("big", "BIG", 1),
    "spaces": lambda t: t.replace(",", ", "),
    "quotes": lambda t: re.sub(r"[^,\n]+", r'"\g<0>"', t),
    "trailing commas": lambda t: t.replace("\n", ",\n"),
    "N/A": lambda t: t.replace(",,", ",N/A,"),
    "row numbers": lambda t: "".join(
        f"{n - 1 if n else ''},{row}\n" for n, row in enumerate(t.split())
    ),
    "a repeated header": lambda t: t.replace("\ncy", "\n" + t.split()[0] + "\ncy"),
}


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, save):
    clean = content(ew.read(**write(tmp_path, nodes=NODES, edges=EDGES)))
    assert clean[:2] == (["ann", "bob", "cy", "di"], [[0, 1], [2, 1]]) and clean[3] == [0.5, 2]
    assert content(ew.read(**write(tmp_path, nodes=save(NODES), edges=save(EDGES)))) == clean


def test_gzip_parquet_frames_and_dicts_read_alike(tmp_path):
    files = write(tmp_path, nodes=NODES, edges=EDGES)
    frames, clean = (
        {k: pandas.read_csv(path) for k, path in files.items()},
        content(ew.read(**files)),
    )
    odd = tmp_path / "it's [a] x=1"
    odd.mkdir()
    for name, path in files.items():
        (odd / f"{name}.csv.gz").write_bytes(gzip.compress(path.read_bytes()))
        duckdb.execute(
            "COPY (FROM read_csv($a)) TO $b", {"a": str(path), "b": str(odd / f"{name}.parquet")}
        )
    for suffix in "csv.gz", "parquet":
        assert content(ew.read(**{name: odd / f"{name}.{suffix}" for name in files})) == clean
    assert content(ew.read(**frames)) == clean
    assert content(ew.read(nodes=frames["nodes"].set_index("id"), edges=frames["edges"])) == clean
    assert content(ew.read(**{k: frame.to_dict("list") for k, frame in frames.items()})) == clean


def test_usual_names_are_found_anywhere_and_options_override_them(tmp_path):
    files = write(tmp_path, nodes=swap_columns(NODES), edges=swap_columns(EDGES))
    assert named_edges(ew.read(**files, directed=True)) == [("ann", "bob"), ("cy", "bob")]
    data = ew.read(**files, directed=True, source="target", destination="source")
    assert named_edges(data) == [("bob", "ann"), ("bob", "cy")]


def test_ids_stay_as_typed(tmp_path):
    ids = ["007", "7", "NA", "9007199254740993", "1.1", "1.10", "José"]
    rows = "".join(f"{a},{b}\n" for a, b in itertools.pairwise(ids))
    files = write(tmp_path, nodes="\n".join(["id", *ids]), edges="from,to\n" + rows)
    for data in ew.read(**files), ew.read(edges=files["edges"]):
        assert data.ids("node")["id"].tolist() == ids
        assert data.pairs.tolist() == [[n, n + 1] for n in range(6)]


def test_a_frames_whole_floats_match_integer_ids():
    edges = pandas.DataFrame({"a": [1.0, 20.0], "b": [20.0, 3.0]})
    data = ew.read(nodes=pandas.DataFrame({"id": [3, 20, 1]}), edges=edges, directed=True)
    assert named_edges(data) == [(1, 20), (20, 3)]


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("alice,bob\nbob,carol", 2),
        ("1,2\n3,4", 2),
        ("1,2", 1),
        ("u1,u2\nu3,u4", 2),
        ("node1,node2\nnode2,node3", 2),
        ("#a,#b\n#b,#c", 2),
        ("a,b,0.5\nc,d,1.5", 2),
        ("user,friend\n1,2", 1),
        ("user_a,user_b\nx,y", 1),
        ("% sym\n% 2 3 3\n1  2\n 2\t3 \n", 2),
        ("# FromNodeId\tToNodeId\n1\t2\n# later\n3\t4", 2),
    ],
)
def test_a_header_is_told_from_an_edge(tmp_path, text, edges):
    assert len(ew.read(**write(tmp_path, edges=text)).pairs) == edges


def test_an_unclear_first_row_is_asked_about(tmp_path):
    files = write(tmp_path, edges="ann,bob\ncy,di\n")
    with pytest.raises(ValueError, match="pass --header or --no-header"):
        ew.read(**files)
    assert [len(ew.read(**files, header=header).pairs) for header in (True, False)] == [1, 2]
    assert len(ew.read(**files, **write(tmp_path, nodes=NODES)).pairs) == 2


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"edges": "a,b\n1,2\n3,4,5\n6,7"}, "line 3 of 'edges.csv' has 3 cells"),
        ({"edges": "a,b\n1,2,3\n4,5,6"}, "line 2 of 'edges.csv' has 3 cells"),
        ({"edges": 'Title\nfrom,to,note\n1,2,"x\ny"\n\n3,4\n5,6,z'}, "line 6 .* has 2 cells"),
        ({"edges": 'from,to\n1,2\n3,"4\n5,6'}, "line 3 .* quotation mark"),
        ({"edges": "from,to\n1,2\n\n3,"}, "'to' is empty in 1 row, first in line 4"),
        ({"edges": "from,to\nJos\xe9,b".encode("cp1252")}, "not text in UTF-8.*--encoding"),
        ({"edges": ""}, "has no rows"),
        ({"edges": "from,to\n"}, "has no rows"),
        ({"edges": "from\n1"}, "no column for the targets"),
        (
            {"nodes": NODES, "edges": EDGES + "x,ann,1\ny,x,1"},
            "2 ids in 2 rows .*'x', 'y'; see line 4",
        ),
        ({"nodes": NODES + "cy,1,a\nann,1,a", "edges": EDGES}, "repeats 2 ids: 'ann', 'cy'"),
        ({"nodes": NODES + "Total,1199.75,", "edges": EDGES}, "line 6 .* totals"),
        ({"nodes": "id,a,a\n1,2,3", "edges": "1,1"}, "more than one column named 'a'"),
        ({"nodes": "id,new\n7,1\n8,2", "edges": "1,2"}, "pass --id new"),
        ({"nodes": "id,graph\n1,a\n2,b", "edges": "1,2"}, "different 'graph'"),
        ({"nodes": NODES, "edges": EDGES, "graphs": "id,y\n1,2"}, "--graph-id"),
    ],
)
def test_faults_are_named(tmp_path, texts, message):
    with pytest.raises(ValueError, match=message):
        ew.read(**write(tmp_path, **texts))


def test_another_encoding_can_be_named(tmp_path):
    data = ew.read(**write(tmp_path, edges="from,to\nJosé,b".encode("utf-16")), encoding="utf-16")
    assert named_edges(data) == [("José", "b")]


@pytest.mark.parametrize(("directed", "edges", "messages"), [(False, 3, 7), (True, 4, 5)])
def test_identical_rows_merge_and_others_stay(tmp_path, directed, edges, messages):
    text = "Id,from,to,weight\n0,a,b,1\n1,b,a,1\n2,a,b,1.0\n3,a,b,2\n4,b,c,\n5,b,c,\n6,c,c,1"
    data = ew.read(**write(tmp_path, edges=text), directed=directed)
    counts = data.summary()
    assert (counts["edges"], counts["self_loops"], counts["merged_edges"]) == (edges, 1, 2)
    assert data.graph.num_edges == messages


def test_node_ids_may_start_afresh_in_each_graph(tmp_path):
    files = write(
        tmp_path,
        nodes="graph_id,id\ng,0\nh,0\ng,1\nh,1",
        edges="graph_id,source,target\nh,0,1",
        graphs="y,graph_id\n5,h\n6,empty\n7,g",
    )
    data = ew.read(**files)
    assert (data.members.tolist(), data.pairs.tolist()) == ([2, 0, 2, 0], [[1, 3]])
    assert data.graphs.numbers("y").tolist() == [5, 6, 7] and data.graph.num_graphs == 3
    assert ew.read(edges=files["edges"]).ids("graph")["graph_id"].tolist() == ["h"]


def test_the_two_sides_of_a_konect_bipartite_graph_stay_apart(tmp_path):
    data = ew.read(**write(tmp_path, edges="% bip unweighted\n1 1\n1 2\n"))
    assert named_edges(data) == [("left:1", "right:1"), ("left:1", "right:2")]


cells = st.text("ab1 ,;|\"'\n#%=é", min_size=1, max_size=6).filter(
    lambda s: s[0] != "\n" and s[-1] != "\n"
)


@given(
    ids=st.lists(cells.map(str.strip).filter(bool), min_size=2, max_size=8, unique=True), name=cells
)
def test_any_text_survives_as_an_id_or_a_name(tmp_path, ids, name):
    nodes = pandas.DataFrame({"id": ids, f"x{name}'); DROP TABLE t1; --": np.arange(len(ids))})
    edges = pandas.DataFrame({"source": ids[1:], "target": ids[:-1]})
    data = ew.read(
        **write(tmp_path, nodes=nodes.to_csv(index=False), edges=edges.to_csv(index=False))
    )
    assert data.ids("node")["id"].tolist() == ids and [*data.nodes] == [nodes.columns[1]]
    assert data.pairs.tolist() == [[n + 1, n] for n in range(len(ids) - 1)]


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("from,to,source\nann,bob,web", ("ann", "bob")),
        ("src,dst,target\n5,6,1", ("5", "6")),
        ("a,b,target\n5,6,1", ("5", "6")),
        ("payer,payee,tags\n1,2,web|origin\n2,3,app|retry", ("1", "2")),
        ("a,b\n1,2.0\n2,1.0", ("1", "2")),
    ],
)
def test_other_columns_are_not_taken_for_the_ends(tmp_path, text, ends):
    assert named_edges(ew.read(**write(tmp_path, edges=text)))[0] == ends


def test_a_first_column_of_row_ids_is_asked_about():
    with pytest.raises(ValueError, match="--source and --destination"):
        ew.read(edges={"txn_id": [7, 8, 9], "payer": list("aab"), "payee": list("bcc")})


def test_a_node_table_without_a_header_keeps_its_first_row(tmp_path):
    assert (
        ew.read(**write(tmp_path, nodes="ann,red\nbob,blue\ncy,red", edges="bob,cy")).nodes.rows
        == 3
    )


def test_lists_arrays_and_pandas_own_types_are_read():
    pairs = [(0, 1), (1, 2), (2, 3)]
    counted = pandas.DataFrame(pairs).groupby([0, 1]).size().to_frame("weight")
    assert all(
        named_edges(ew.read(edges=each, nodes={"id": range(4)})) == pairs
        for each in (pairs, np.array(pairs), counted, [{"to": v, "from": u} for u, v in pairs])
    )
    nodes = pandas.DataFrame({"id": range(4), "code": pandas.Categorical([1, 2, 1, 5])})
    nodes = nodes.assign(
        band=pandas.cut(nodes["id"], 2), wait=pandas.to_timedelta(nodes["id"], "h")
    )
    remarks = fit_encoding(ew.read(nodes=nodes, edges=pairs), None, {}).remarks
    assert [*remarks.values()] == ["category (3 values)", "category (2 values)", "number"]
    vectors = ew.read(nodes={"id": range(4), "v": np.eye(4)}, edges=pairs).nodes.columns["v"]
    assert vectors.numbers.tolist() == np.eye(4).tolist()


def test_tables_become_tensors_for_a_loop_of_your_own():
    nodes = {"id": range(40), "size": np.arange(40) / 7, "kind": ["a", "b"] * 20}
    data = ew.read(nodes=nodes, edges=[(0, 1), (1, 2)])
    found = ew.load_dataset(data, target="kind")
    assert (found.x.shape, found.labels.tolist()) == ((40, 1), [0, 1] * 20)
    with pytest.raises(ValueError, match="target="):
        ew.load_dataset(data)


def test_a_graph_file_is_not_taken_for_a_table():
    with pytest.raises(ValueError, match="give it as --dataset"):
        ew.read(edges="roads.mtx")
