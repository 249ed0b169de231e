"""A Ray cluster on loopback: a head without cores, and a worker node.

It prints its address. Each line of input kills the worker node and starts another, and the end of
the input stops the cluster.
"""

import sys

from osimrl.cluster.connection import loopback_only

LEAN = {"no_monitor": True, "include_log_monitor": False}
WATCHFUL = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 300}  # 15 s by default

with loopback_only() as options:
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        cluster.add_node(num_cpus=0, _system_config=WATCHFUL, **LEAN, **options)
        worker = cluster.add_node(num_cpus=1, **options)
        print(cluster.address, flush=True)
        for _ in sys.stdin:
            cluster.remove_node(worker, allow_graceful=False)
            print("killed", flush=True)
            worker = cluster.add_node(num_cpus=1, **options)
    finally:
        cluster.shutdown()
