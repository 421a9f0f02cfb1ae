"""How alike a regulation's clauses are within and between its dimensions. It calls no language model.

python benchmarks/similarity.py safeeval.yaml
"""

import asyncio
import sys
from pathlib import Path

from safeeval.experiments.embeddings import open_embedder
from safeeval.experiments.results import similarity
from safeeval_daemon.config import load_config
from safeeval_daemon.experiment.run import regulations_of


def main(config: str) -> None:
    embed = open_embedder()
    for regulation in asyncio.run(regulations_of(load_config(Path(config)), ())):
        clauses = [clause for clause in regulation.clauses if not clause.choices]
        vectors = embed([clause.passage.text for clause in clauses]) if clauses else None
        if vectors is not None and (
            found := similarity(regulation.name, vectors, [c.dimension for c in clauses])
        ):
            print(found.model_dump_json(exclude={"matrix"}))


if __name__ == "__main__":
    main(*sys.argv[1:])
