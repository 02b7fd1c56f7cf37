"""Which column holds the ids, the sources, the targets and so on."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from edgewise.data.table import find_name, no_such_column

_USUAL = {
    "id": ["id", "nodeid", "node", "vertexid", "vertex"],
    "source": ["source", "src", "from", "sourceid", "srcid", "fromid", "fromnodeid", "sourcenode"],
    "destination": ["target", "dst", "to", "targetid", "dstid", "toid", "tonodeid", "targetnode"],
    "weight": ["weight", "weights", "edgeweight"],
    "graph_id": ["graphid", "graph"],
    "smiles_column": ["smiles", "canonicalsmiles", "isomericsmiles", "smile"],
}
_USUAL["source"] += ["fromnode", "startid", "sender", "origin"]
_USUAL["destination"] += ["tonode", "endid", "receiver", "recipient", "destination", "dest"]
_ENDS = [
    *zip(_USUAL["source"][:10], _USUAL["destination"][:10], strict=True),
    ("sender", "receiver"),
]
_ENDS += [
    ("sender", "recipient"),
    ("origin", "destination"),
    ("source", "destination"),
    ("src", "dest"),
]
_ALL = {name for names in _USUAL.values() for name in names}
ROLES = list(_USUAL)


def _bare(name: str) -> str:
    return re.sub(r"[ _.:-]", "", name.casefold())


def is_usual(name: str) -> bool:
    return len(name) < 20 and _bare(name) in _ALL


@dataclass(frozen=True)
class Options:
    """How to read tables. `ew.read` describes each."""

    named: Mapping[str, str] = field(default_factory=dict)  # by role; these must exist
    earlier: Mapping[str, str] = field(default_factory=dict)  # what a model was trained with
    header: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"

    def names_any(self, row: Sequence[str]) -> bool:
        return any(
            name and find_name(row, name)
            for name in [*self.named.values(), *(self.earlier.get(role, "") for role in ROLES)]
        )

    def column(
        self, role: str, names: Sequence[str], owner: str | None, taken: Collection[str | None] = ()
    ) -> str | None:
        """The column named for a role, or a usual one. With `owner`, a named one must exist."""
        if role in self.named:
            found = find_name(names, self.named[role])
            if found is None and owner is not None:
                raise no_such_column(self.named[role], repr(owner), names)
            return found
        free = [name for name in names if name not in taken]
        by_bare = {_bare(name): name for name in reversed(free)}
        usual = (by_bare[name] for name in _USUAL[role] if name in by_bare)
        earlier = find_name(free, self.earlier[role]) if role in self.earlier else None
        return earlier or next(usual, None)

    def ends(
        self, names: Sequence[str], owner: str, graph: str | None
    ) -> tuple[str | None, str | None]:
        """Usual names count as a pair, or among the first two columns. Further on, "source" may
        be a channel and "target" a label.
        """
        by_bare = {_bare(name): name for name in names if name and name != graph}
        pair = next(
            ([by_bare[end] for end in ends] for ends in _ENDS if set(ends) <= set(by_bare)), None
        )
        trusted = [*(pair or [*by_bare.values()][:2]), *self.earlier.values(), *self.named.values()]
        others = [name for name in names if name == graph or not find_name(trusted, name)]
        source = self.column("source", names, owner, others)
        return source, self.column("destination", names, owner, [*others, source])
