"""Check that the generated code matches protos/, or regenerate it with --write."""

import sys
import tempfile
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent


def generate(destination: Path) -> None:
    sources = sorted(str(path) for path in (ROOT / "protos").rglob("*.proto"))
    outputs = [f"--python_out={destination}", f"--pyi_out={destination}"]
    if protoc.main(["protoc", f"-I{ROOT / 'protos'}", *outputs, *sources]):
        sys.exit("protoc failed")


def generated_files(root: Path) -> dict[str, str]:
    return {path.name: path.read_text() for path in root.glob("simcluster/wire/*_pb2.py*")}


def main() -> None:
    if "--write" in sys.argv:
        generate(ROOT)
    with tempfile.TemporaryDirectory() as scratch:
        generate(Path(scratch))
        differences = generated_files(Path(scratch)).items() ^ generated_files(ROOT).items()
    if differences:
        stale = ", ".join(sorted({name for name, _ in differences}))
        sys.exit(f"out of date: {stale}\nrun: tox run -e protos -- --write")
    print("generated code matches protos/")


if __name__ == "__main__":
    main()
