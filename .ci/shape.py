#!/usr/bin/env python3
"""Checks the shape of the Rust source. Run it from the repository's root.

It fails if a crate's top-level modules import each other in a circle, if a public type has no doc
comment, or if two public types share a name.
"""

import re
import sys
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

PUBLIC_TYPE = re.compile(r"^pub(?:\(\w+\))? (?:struct|enum|trait|type) (\w+)", re.MULTILINE)
# Each subcommand has its own.
REPEATABLE_NAMES = {"Args"}


def product_files(source: Path) -> list[Path]:
    files = sorted(source.rglob("*.rs"))
    return [file for file in files if "tests" not in file.relative_to(source).with_suffix("").parts]


def code_of(file: Path) -> str:
    """The file without its tests, which may import anything, and without its comments."""
    before_tests = file.read_text().split("#[cfg(test)]\nmod tests {")[0]
    return re.sub(r"//.*", "", before_tests)


def first_segments(code: str, start: int) -> list[str]:
    """The names that a path begins with at this offset: one, or several if it opens with a brace."""
    names = []
    depth = 0
    expects_name = True
    for token in re.compile(r"\w+|[{},]").finditer(code, start):
        text = token.group()
        if text == "{":
            depth += 1
        elif text == "}":
            depth -= 1
        elif text == ",":
            expects_name = depth == 1
        elif expects_name:
            names.append(text)
            expects_name = False
        if depth == 0:
            break
    return names


def module_imports(source: Path) -> dict[str, set[str]]:
    """For each top-level module, the others that it uses, also through what `lib.rs` re-exports."""
    owner = {path.stem: path.stem for path in source.iterdir()}
    for module, names in re.findall(r"\buse (?:self::)?(\w+)::([^;]+);", code_of(source / "lib.rs")):
        if module in owner:
            for name in re.findall(r"\w+", names):
                owner.setdefault(name, module)

    imports: dict[str, set[str]] = defaultdict(set)
    for file in product_files(source):
        parts = file.relative_to(source).with_suffix("").parts
        depth = len(parts) - (parts[-1] == "mod")
        path_to_root = rf"\bcrate::|(?<!::)\b(?:super::){{{depth}}}"
        code = code_of(file)
        for path in re.finditer(path_to_root, code):
            used = {owner[name] for name in first_segments(code, path.end()) if name in owner}
            imports[parts[0]] |= used - {parts[0]}
    return imports


def cycle_faults(source: Path) -> list[str]:
    try:
        TopologicalSorter(module_imports(source)).prepare()
    except CycleError as error:
        circle = " -> ".join(reversed(error.args[1]))
        return [f"{source}: these modules import each other: {circle}"]
    return []


def type_faults(files: list[Path]) -> list[str]:
    faults = []
    first_seen: dict[str, Path] = {}
    for file in files:
        text = file.read_text()
        for found in PUBLIC_TYPE.finditer(text):
            name = found.group(1)
            lines_above = text[: found.start()].rsplit("\n\n", 1)[-1]
            if "///" not in lines_above:
                faults.append(f"{file}: {name} has no doc comment")
            if first_seen.setdefault(name, file) != file and name not in REPEATABLE_NAMES:
                faults.append(f"{file}: {first_seen[name]} also has a type named {name}")
    return faults


def main() -> int:
    roots = [*Path().glob("*/src/lib.rs"), *Path().glob("libs/*/src/lib.rs")]
    sources = sorted(root.parent for root in roots)
    if not sources:
        sys.exit("there is no crate here: run this from the repository's root")
    faults = [fault for source in sources for fault in cycle_faults(source)]
    faults += type_faults([file for source in sources for file in product_files(source)])
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
