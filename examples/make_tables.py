"""Writes users.csv and follows.csv, for an imaginary service, into the folder given.

Users mostly follow others on their own plan. For one in five, the plan is not known.
"""

import csv
import random
import sys
from datetime import date, timedelta
from pathlib import Path

USERS = 600
TOPICS = {
    "free": ["music", "games", "travel"],
    "pro": ["design", "photos", "writing"],
    "team": ["hiring", "sales", "planning"],
}

chance = random.Random(0)
plans = {f"u{n:03}": chance.choices([*TOPICS], [5, 3, 2])[0] for n in range(USERS)}
every_topic = [topic for topics in TOPICS.values() for topic in topics]
users, follows = [["id", "age", "country", "joined", "bio", "plan"]], [["source", "target"]]
for user, plan in plans.items():
    age = round(chance.gauss(30 + 4 * [*TOPICS].index(plan), 7))
    users.append([
        user,
        age if chance.random() < 0.9 else "",
        chance.choice(["Brazil", "India", "Kenya", "Norway"]),
        date(2022, 1, 1) + timedelta(chance.randrange(900)),
        "into " + " and ".join(chance.choices(every_topic + 2 * TOPICS[plan], k=3)),
        plan if chance.random() < 0.8 else "",
    ])  # fmt: skip
    odds = [0 if other == user else 7 if plans[other] == plan else 1 for other in plans]
    follows += [[user, other] for other in dict.fromkeys(chance.choices([*plans], odds, k=4))]

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for name, rows in {"users.csv": users, "follows.csv": follows}.items():
    with (folder / name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
