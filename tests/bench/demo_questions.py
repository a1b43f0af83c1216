"""Ask the demo's in-process model ten one-lookup questions, and print each answer and its time.

    cargo build --release --features local-model
    python3 tests/bench/demo_questions.py target/release/onlooker

An answer is right if it holds every value that this script's own SQL finds, and no unverified
figure. Do not tune the prompts or the tools' descriptions on these questions.
"""

import json
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

TODAY = datetime.now().astimezone().date()
MONDAY = TODAY - timedelta(days=TODAY.weekday())
YESTERDAY = f"day = '{TODAY - timedelta(days=1)}'"
THIS_WEEK = f"day >= '{MONDAY}'"
LAST_WEEK = f"day >= '{MONDAY - timedelta(days=7)}' AND day < '{MONDAY}'"
LAST_MONTH = f"day LIKE '{TODAY.replace(day=1) - timedelta(days=1):%Y-%m}%'"
LAST_YEAR = f"day LIKE '{TODAY.year - 1}%'"
ORDERS = """orders o JOIN people p ON p.id = person_id JOIN companies c ON c.id = company_id
    JOIN dishes d ON d.id = dish_id JOIN restaurants r ON r.id = restaurant_id"""
MENU = f"""menus JOIN dishes d ON d.id = dish_id JOIN restaurants r ON r.id = restaurant_id
    WHERE week = '{TODAY:%G-W%V}'"""
TOP = "GROUP BY 1 ORDER BY count(*) DESC LIMIT 1"

QUESTIONS = {
    "How many orders were placed last month?": f"count(*) FROM orders WHERE {LAST_MONTH}",
    "What was our revenue this week?": f"sum(price_eur) FROM orders WHERE {THIS_WEEK}",
    "Which dish was the most popular last week?": f"d.name FROM {ORDERS} WHERE {LAST_WEEK} {TOP}",
    "Who was our biggest customer last year?": f"c.name FROM {ORDERS} WHERE {LAST_YEAR} {TOP}",
    "How many deliveries ran late last year?": (
        f"count(*) FROM deliveries WHERE minutes_late > 0 AND {LAST_YEAR}"
    ),
    "How many lunches did we sell yesterday?": f"count(*) FROM orders WHERE {YESTERDAY}",
    "How much did Atlas Freight spend last month?": (
        f"sum(o.price_eur) FROM {ORDERS} WHERE c.name = 'Atlas Freight' AND {LAST_MONTH}"
    ),
    "What does Green Bowl serve?": f"d.name FROM {MENU} AND r.name = 'Green Bowl'",
    "Who placed order 3317?": f"p.name FROM {ORDERS} WHERE o.id = 3317",
    "Which restaurant made order 7204?": f"r.name FROM {ORDERS} WHERE o.id = 7204",
}


def holds(answer: str, value: str | float) -> bool:
    if isinstance(value, str):
        return value.lower() in answer.lower()
    return value in map(float, re.findall(r"\d+(?:\.\d+)?", answer.replace(",", "")))


def main(binary: str, folder: Path) -> None:
    started = time.monotonic()
    command = [binary, "demo", "--local", "--json", "--dir", str(folder)]
    run = subprocess.run(command, input="\n".join(QUESTIONS), stdout=subprocess.PIPE, text=True, check=False)
    elapsed = time.monotonic() - started
    database = sqlite3.connect(folder / "lunch.sqlite")
    right, seconds = 0, []
    for sql, line in zip(QUESTIONS.values(), run.stdout.splitlines(), strict=True):
        exchange = json.loads(line)
        answer = exchange["answer"] or ""
        expected = [value for (value,) in database.execute(f"SELECT {sql}")]
        is_right = all(holds(answer, value) for value in expected) and not exchange["unverified"]
        right += is_right
        seconds.append(exchange["duration_ms"] / 1000)
        print(f"{'right' if is_right else 'WRONG'} {seconds[-1]:5.1f} s  {exchange['question']}")
        print(f"{'':15}{answer!r}, expected {expected}")
    print(f"{right} of {len(QUESTIONS)} right; slowest {max(seconds):.1f} s; ", end="")
    print(f"mean {sum(seconds) / len(seconds):.1f} s; loading {elapsed - sum(seconds):.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(temporary))
