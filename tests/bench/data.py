#!/usr/bin/env python3
"""Measures `onlooker data` over stdio: fuzzy search, snapshots, PDF ranges, and a key lookup beside DBHub.

Every time is a whole call as a client sees it, one call at a time, with no cache.
Needs Linux, PostgreSQL's server programs, and micromamba to install Node for DBHub.
"""

import argparse
import json
import os
import random
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

NODE, DBHUB = "22.22.3", "1.4.0"
NOBODY = 65534
Json = dict[str, Any]


class Server:
    """An MCP server on stdio."""

    def __init__(self, command: list[str], home: Path) -> None:
        self.log = home / "log"
        with self.log.open("w") as log:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(command, cwd=home, stdin=pipe, stdout=pipe, stderr=log)
        self.sent = 0
        client = {"name": "bench", "version": "1"}
        self.request(
            "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        )
        self.send({"method": "notifications/initialized"})

    def send(self, message: Json) -> None:
        assert self.process.stdin
        os.write(self.process.stdin.fileno(), json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def request(self, method: str, params: Json) -> Json:
        assert self.process.stdout
        self.sent += 1
        self.send({"id": self.sent, "method": method, "params": params})
        line = self.process.stdout.readline()
        assert line, self.log.read_text()
        return json.loads(line)["result"]

    def call(self, tool: str, arguments: Json) -> Json:
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        assert not result.get("isError"), result
        return result

    def table(self, tool: str, arguments: Json) -> Json:
        return self.call(tool, arguments)["structuredContent"]

    def times(self, tool: str, calls: Iterable[Json]) -> list[float]:
        seconds = []
        for arguments in calls:
            start = time.perf_counter()
            self.call(tool, arguments)
            seconds.append(time.perf_counter() - start)
        return seconds

    def mebibytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) / 1024

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def onlooker(binary: str, home: Path, source: str, *tools: str) -> closing[Server]:
    """Serves one source, with tools given as `NAME` and then lines of settings."""
    config = f"limits.time = '5m'\n[sources.main]\n{source}\n"
    for tool in tools:
        name, settings = tool.split("\n", 1)
        origin = "" if "snapshots" in settings else "source = 'main'"
        config += f"[tools.{name}]\ndescription = ''\n{origin}\n{settings}\n"
    (home / "data.toml").write_text(config)
    return closing(Server([binary, "data"], home))


def report(what: str, seconds: list[float], note: str = "") -> None:
    median, slow = statistics.median(seconds), sorted(seconds)[len(seconds) * 99 // 100]
    print(
        f"{what}: median {median * 1e3:.3f} ms, p99 {slow * 1e3:.3f} ms ({len(seconds)} calls){note}",
        flush=True,
    )


def search(binary: str, home: Path, count: int) -> None:
    """Made-up two-word names, each asked for with its words swapped and one letter dropped."""
    rng = random.Random(count)
    syllables = [a + b + c for a in "bdfghjklmnprstvþ" for b in "aeiouáö" for c in ("", "n", "r", "ð")]
    names = [["".join(rng.choices(syllables, k=k)).title() for k in (2, 3)] for _ in range(count)]
    (home / "names.csv").write_text("name\n" + "".join(f"{first} {last}\n" for first, last in names))
    wanted = rng.choices(names, k=300)
    cuts = [rng.randrange(len(last)) for _, last in wanted]
    calls = [
        {"query": f"{last[:at]}{last[at + 1 :]} {first}"}
        for (first, last), at in zip(wanted, cuts, strict=True)
    ]
    tool = "find\nkind = 'search'\nsql = 'SELECT name FROM names'\nmatch = ['name']"
    with onlooker(binary, home, "url = 'csv:names.csv'", tool) as server:
        firsts = [server.table("find", call)["rows"][:1] for call in calls]
        right = sum(first == [[" ".join(name)]] for first, name in zip(firsts, wanted, strict=True))
        report(f"search of {count:,} names", server.times("find", calls), f", right row first in {right}")


@contextmanager
def postgres(setup: str) -> Iterator[str]:
    """A scratch server on a Unix socket, as its URL."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user: Json = {"user": NOBODY, "group": NOBODY} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, NOBODY, NOBODY)

        def run(program: str, *arguments: str) -> None:
            subprocess.run(
                [programs / program, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL, **user
            )

        run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-F -h '' -k {folder}")
        try:
            run("psql", "-X", "-h", folder, "-U", "postgres", "-c", setup)
            yield f"postgres://postgres@localhost/postgres?host={folder}"
        finally:
            run("pg_ctl", "stop", "-D", "data", "-m", "immediate")


def snapshot(binary: str, home: Path, rows: int) -> None:
    setup = f"""CREATE UNLOGGED TABLE sale AS
        SELECT i % 2000 AS shop, 1 + i / 2000 % 12 AS month, i % 997 AS cents
        FROM (SELECT generate_series(1, {rows}) AS i) n;
        CREATE INDEX ON sale (shop); ANALYZE sale"""
    query = "kind = 'query'\nparams.shop.type = 'integer'\nsql = 'SELECT month, {} ORDER BY 1'"
    live = "live\n" + query.format("sum(cents) FROM sale WHERE shop = :shop GROUP BY 1")
    kept = "kept\nsnapshots = ['monthly']\n" + query.format("cents FROM monthly WHERE shop = :shop")
    monthly = """[snapshots.monthly]
        source = 'main'
        sql = 'SELECT shop, month, sum(cents) AS cents FROM sale GROUP BY 1, 2'
        indexes = [['shop']]"""
    calls = [{"shop": shop} for shop in range(2000)]
    with postgres(setup) as url:
        start = time.perf_counter()
        with onlooker(binary, home, f"url = '{url}'\n{monthly}", live, kept) as server:
            while "as_of" not in server.table("kept", calls[0]):
                time.sleep(0.5)
            loaded = f", loaded within {time.perf_counter() - start:.1f} s"
            assert server.table("kept", calls[7])["rows"] == server.table("live", calls[7])["rows"] != []
            report(f"keyed read of a snapshot of {rows:,} rows", server.times("kept", calls), loaded)
            report("the same from PostgreSQL, by its index", server.times("live", calls[:100]))


def write_pdf(path: Path, pages: int) -> None:
    kids = " ".join(f"{4 + 2 * page} 0 R" for page in range(pages))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {pages} /MediaBox [0 0 612 792] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for page in range(pages):
        text = (
            "(Rule {}.{}: an order can be refunded in full until the kitchen has begun on it.) Tj 0 -14 Td "
        )
        stream = "BT /F 10 Tf 72 740 Td " + "".join(text.format(page, line) for line in range(48)) + "ET"
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /Resources << /Font << /F 3 0 R >> >> /Contents {len(objects) + 2} 0 R >>"
        )
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    body, size = "%PDF-1.4\n", len(objects) + 1
    table = f"xref\n0 {size}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    path.write_text(f"{body}{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n")


def pdf(binary: str, home: Path, pages: int) -> None:
    write_pdf(home / "rules.pdf", pages)
    start = time.perf_counter()
    with onlooker(binary, home, "documents = ['rules.pdf']", "rules\nkind = 'documents'") as server:
        [[name, _, lines, skipped]] = server.table("list_rules", {})["rows"]
        assert lines == 49 * pages, (lines, skipped)
        first = f", first read {time.perf_counter() - start:.2f} s after start"
        calls = [{"id": name, "from_line": 1 + at * 37 % (lines - 50), "lines": 50} for at in range(1000)]
        report(f"50 lines of a {pages}-page PDF", server.times("read_rules", calls), first)


def install_dbhub() -> list[str]:
    tools = (
        Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
        / f"onlooker-ci/dbhub-{DBHUB}-node-{NODE}"
    )
    if not (tools / "ready").exists():
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", tools / "node", "-c", "conda-forge", f"nodejs={NODE}"],
            check=True,
        )
        env = {**os.environ, "PATH": f"{tools}/node/bin:{os.environ['PATH']}"}
        subprocess.run(
            ["npm", "install", "--silent", "--prefix", tools, f"@bytebase/dbhub@{DBHUB}"], check=True, env=env
        )
        (tools / "ready").touch()
    return [f"{tools}/node/bin/node", f"{tools}/node_modules/.bin/dbhub"]


def beside_dbhub(binary: str, home: Path, chinook: Path, calls: int) -> None:
    """Both get the same SQL text, in alternating rounds, after one round to warm up."""
    shutil.copyfile(chinook, home / "chinook.sqlite")
    (home / "dbhub.toml").write_text(
        f"[[sources]]\nid = 'music'\ndsn = 'sqlite://{home}/chinook.sqlite'\n"
        "[[tools]]\nname = 'execute_sql'\nsource = 'music'\nreadonly = true\n"
    )
    select = "SELECT TrackId, Name, Composer, UnitPrice FROM Track WHERE TrackId = {}"
    lookups = [{"sql": select.format(1 + at % 3503)} for at in range(calls)]
    with closing(sqlite3.connect(home / "chinook.sqlite")) as db:
        name = db.execute(lookups[0]["sql"]).fetchone()[1]
    tool = "execute_sql\nkind = 'sql'\ncolumns.Track = ['*']"
    dbhub = [*install_dbhub(), "--transport", "stdio", "--config", "dbhub.toml"]
    with (
        onlooker(binary, home, "url = 'sqlite:chinook.sqlite'", tool) as ours,
        closing(Server(dbhub, home)) as peer,
    ):
        assert all(name in str(server.call("execute_sql", lookups[0])) for server in (ours, peer))
        rounds = [
            [calls / sum(server.times("execute_sql", lookups)) for server in (ours, peer)] for _ in range(6)
        ]
        rates = [statistics.median(rates) for rates in zip(*rounds[1:], strict=True)]
        sizes = [ours.mebibytes(), peer.mebibytes()]
    for label, rate, size in zip(("onlooker data", f"DBHub {DBHUB}"), rates, sizes, strict=True):
        print(f"key lookup on Chinook, {label}: {rate:,.0f} calls a second, {size:.1f} MiB")
    print(
        f"that is {rates[0] / rates[1]:.2f} times its calls a second, in {sizes[0] / sizes[1]:.2f} of its memory"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument(
        "chinook", type=Path, help="Chinook_Sqlite.sqlite, from github.com/lerocha/chinook-database"
    )
    parser.add_argument("--small", action="store_true", help="a quick try, at a fraction of each size")
    parser.add_argument("--only", choices=["search", "snapshot", "pdf", "dbhub"])
    args = parser.parse_args()
    binary, small = str(args.binary.resolve()), args.small
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        if args.only in (None, "search"):
            search(binary, home, 1_000)
            search(binary, home, 10_000 if small else 100_000)
        if args.only in (None, "pdf"):
            pdf(binary, home, 10 if small else 200)
        if args.only in (None, "dbhub"):
            beside_dbhub(binary, home, args.chinook, 200 if small else 5_000)
        if args.only in (None, "snapshot"):
            snapshot(binary, home, 100_000 if small else 20_000_000)


if __name__ == "__main__":
    main()
