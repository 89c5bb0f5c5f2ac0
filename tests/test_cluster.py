import threading
import time

import numpy as np
import pytest
from distributed import LocalCluster
from test_orthophotos import write
from test_survey import contents, copies


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_equals_a_local_run_even_when_a_worker_dies(run, photos, tmp_path, wall):
    copies(photos, *(f"{number}.png" for number in range(30)))
    write(photos / "ortho.tif", np.tile(wall, (3, 4, 1)), tiled=True)
    (photos / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    loopback = {
        "host": "127.0.0.1",
        "protocol": "tcp://",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **loopback) as cluster:
        victim, killed_after = cluster.workers[0].process.process, []

        def kill_halfway():
            for _ in range(12_000):
                if (done := len(list((tmp_path / "spread").glob("*.json")))) >= 6:
                    cluster.sync(victim.kill)
                    killed_after.append(done)
                    return
                time.sleep(0.005)

        killer = threading.Thread(target=kill_halfway)
        killer.start()
        run("detect", photos, "--out", tmp_path / "spread", "--scheduler", cluster.scheduler_address, status=1)
        killer.join()
    run("detect", photos, "--out", tmp_path / "local", status=1)
    assert killed_after[0] < 30 and contents(tmp_path / "spread") == contents(tmp_path / "local")
