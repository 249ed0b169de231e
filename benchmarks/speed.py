"""Every table of docs/speed.md, in one run of 20 to 40 minutes. It needs the extra `benchmarks`."""

import argparse
import os
import subprocess
import sys

import features
import interfaces
import learning
import simulator

from osimrl.compiler.target import host

TABLES = {
    "peers": simulator.beside_peers,
    "terrains": simulator.terrains,
    "threads": simulator.threads,
    "scaling": simulator.scaling,
    "arithmetic": simulator.arithmetic,
    "batches": interfaces.batches,
    "singles": interfaces.singles,
    "sb3": interfaces.sb3,
    "start": interfaces.start_up,
    "training": learning.training_speed,
    "environments": features.environments,
    "commands": features.commands,
}
AVX2 = {  # for the kernels, and for each of torch's three libraries
    "OSIMRL_NO_AVX512": "1",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--avx2", action="store_true", help="as on a processor without AVX-512")
    options = parser.parse_args()
    if options.avx2:
        command = [sys.executable, __file__, "--only", *options.only]
        sys.exit(subprocess.call(command, env=os.environ | AVX2))
    print(f"{host().cpu}, {host().vector_bits}-bit vectors")
    for name in options.only:
        TABLES[name]()


if __name__ == "__main__":
    main()
