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
    "How many orders came in this week?": f"count(*) FROM orders WHERE {THIS_WEEK}",
    "How much money did we bring in yesterday?": f"sum(price_eur) FROM orders WHERE {YESTERDAY}",
    "What was the most ordered dish last year?": f"d.name FROM {ORDERS} WHERE {LAST_YEAR} {TOP}",
    "Which restaurant got the most orders last year?": (f"r.name FROM {ORDERS} WHERE {LAST_YEAR} {TOP}"),
    "How many late deliveries did we have last week?": (
        f"count(*) FROM deliveries WHERE minutes_late > 0 AND {LAST_WEEK}"
    ),
    "How long was the biggest delay last month?": (f"max(minutes_late) FROM deliveries WHERE {LAST_MONTH}"),
    "What did Juniper Law pay us last week?": (
        f"sum(o.price_eur) FROM {ORDERS} WHERE c.name = 'Juniper Law' AND {LAST_WEEK}"
    ),
    "Which dishes can I get from Saffron House?": f"d.name FROM {MENU} AND r.name = 'Saffron House'",
    "What did order 5190 cost?": f"o.price_eur FROM {ORDERS} WHERE o.id = 5190",
    "Which company was order 8642 for?": f"c.name FROM {ORDERS} WHERE o.id = 8642",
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
