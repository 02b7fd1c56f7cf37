"""`edgewise example`."""

import csv
import io
import random
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from edgewise._terminal import say

Rows = list[list[Any]]
_TOPICS = {
    "free": ["music", "games", "travel"],
    "pro": ["design", "photos", "writing"],
    "team": ["hiring", "sales", "planning"],
}
# Pieces of SMILES that may follow one another, and what each adds to the invented solubility.
_PIECES = {
    "C": -0.5, "CC": -1.0, "C(C)": -0.8, "C(O)": 0.6, "C(N)": 0.7, "C(Cl)": -0.9, "COC": 0.1,
    "C(=O)NC": 0.4, "c1ccc(cc1)": -2.0, "c1ccc(nc1)": -0.7, "C1CCC(CC1)": -2.3,
}  # fmt: skip


def _service(chance: random.Random) -> tuple[Rows, Rows]:
    """Users mostly follow others on their own plan. For one in five, the plan is not known."""
    plans = {f"u{n:03}": chance.choices([*_TOPICS], [5, 3, 2])[0] for n in range(600)}
    every_topic = [topic for topics in _TOPICS.values() for topic in topics]
    users: Rows = [["id", "age", "country", "joined", "bio", "plan"]]
    follows = [["source", "target"]]
    for user, plan in plans.items():
        age = round(chance.gauss(30 + 4 * [*_TOPICS].index(plan), 7))
        users.append([
            user,
            age if chance.random() < 0.9 else "",
            chance.choice(["Brazil", "India", "Kenya", "Norway"]),
            date(2022, 1, 1) + timedelta(chance.randrange(900)),
            "into " + " and ".join(chance.choices(every_topic + 2 * _TOPICS[plan], k=3)),
            plan if chance.random() < 0.8 else "",
        ])  # fmt: skip
        odds = [0 if other == user else 7 if plans[other] == plan else 1 for other in plans]
        follows += [[user, other] for other in dict.fromkeys(chance.choices([*plans], odds, k=4))]
    return users, follows


def _molecules(chance: random.Random) -> Rows:
    rows: Rows = [["smiles", "solubility"]]
    for _ in range(400):
        pieces = chance.choices([*_PIECES], k=chance.randint(3, 7))
        rows.append(["".join(pieces), round(chance.gauss(sum(_PIECES[p] for p in pieces), 0.3), 2)])
    return rows


def example(folder: Annotated[Path, Argument(help="Where the tables go.")] = Path("demo")) -> None:
    """Write small invented tables to try things on: users, who follows whom, and molecules."""
    chance, contents = random.Random(0), {}
    tables = *_service(chance), _molecules(chance)
    for name, rows in zip(["users.csv", "follows.csv", "molecules.csv"], tables, strict=True):
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        file, contents[folder / name] = folder / name, text.getvalue().encode()
        if file.exists() and file.read_bytes() != contents[file]:
            raise ValueError(f"{str(file)!r} exists and is not this example; name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in contents.items():
        file.write_bytes(content)
    say(f"Wrote {', '.join(map(str, contents))}")
