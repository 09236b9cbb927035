import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import submitit

import recombine
from recombine.studies import on_slurm
from recombine.studies.on_ray import offline_ray
from recombine.studies.storage import out_of_reach, refuse_unshared
from recombine.studies.tasks import Task

# Two nodes in one program. Its head comes from `ray.init`: one from `ray start` reports home, statistics or not.
CLUSTER = """
import sys, time, ray, ray.cluster_utils
small = {"num_cpus": 1, "object_store_memory": 100 * 2**20}
address = ray.init("local", include_dashboard=False, **small).address_info["address"]
cluster = ray.cluster_utils.Cluster()
cluster.head_node, cluster.redis_address = ray._private.worker._global_node, None
cluster.redis_password = cluster.redis_username = None
cluster.add_node(wait=False, **small)
while len(ray.nodes()) < 2:
    time.sleep(0.2)
print(address, *{each["NodeManagerAddress"] for each in ray.nodes()}, len(ray.nodes()), flush=True)
sys.stdin.read()
"""

pytestmark = pytest.mark.system


@pytest.fixture
def cluster():
    with offline_ray():
        environment = dict(os.environ)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], env=environment, **pipes) as process:
        address, *nodes = process.stdout.readline().split()
        assert nodes == ["127.0.0.1", "2"]
        yield address, psutil.Process(process.pid), environment


def test_a_ray_cluster_gives_the_local_results_though_a_worker_is_killed(
    cluster, study_file, unbroken, outcome, launch, reached, tmp_path
):
    address, head, environment = cluster
    flags = ["--on", "ray", "--address", address, "--checkpoint-seconds", 0]
    process = launch("sweep", study_file, "--out", tmp_path, *flags, **environment)
    lock = str(reached(process, tmp_path, range(21, 70)) / ".lock")
    workers = [child for child in head.children(recursive=True) if child.name().startswith("ray::_execute")]
    (holder,) = (worker for worker in workers if lock in {file.path for file in worker.open_files()})
    holder.send_signal(signal.SIGKILL)
    assert process.wait() == 0
    assert outcome(tmp_path) == unbroken


def test_ray_starts_an_instance_of_its_own(study_file, unbroken, outcome, launch, tmp_path):
    assert (
        launch("sweep", study_file, "--out", tmp_path, "--on", "ray", "--seed", 0, "--workers", 1).wait() == 0
    )
    assert outcome(tmp_path)[1] == unbroken[1][:1]


def test_the_slurm_path_through_submitits_local_executor(
    study_file, unbroken, outcome, tmp_path, monkeypatch
):
    def local(self):
        executor = submitit.LocalExecutor(self.logs)
        executor.update_parameters(timeout_min=10)
        return executor

    monkeypatch.setattr(on_slurm.OnSlurm, "executor", local)
    recombine.sweep(study_file, out=tmp_path, on="slurm", seed=1)
    assert outcome(tmp_path)[1] == unbroken[1][1:2]


def test_the_batch_script_is_an_array_that_can_be_requeued(tmp_path, monkeypatch):
    for name in ("sbatch", "srun"):
        (tmp_path / name).write_text("#!/bin/sh\necho Submitted batch job 42\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    slurm = on_slurm.OnSlurm(tmp_path, {"partition": "gpu", "gpus_per_node": 1}, workers=2, threads=4)
    job, tasks = on_slurm.Requeueing(4, tmp_path), [Task({}, Path(name)) for name in "abc"]
    submitted = slurm.executor().map_array(job, tasks)
    script = submitted[0].paths.submission_file.read_text()
    for option in (
        "array=0-2%2",
        "partition=gpu",
        "gpus-per-node=1",
        "cpus-per-task=4",
        "signal=USR2",
        "requeue",
    ):
        assert f"#SBATCH --{option}" in script
    again = job.checkpoint(tasks[1])
    assert (again.function, again.args) == (job, (tasks[1],))


def test_storage_that_a_worker_cannot_see_is_named(tmp_path):
    with pytest.raises(recombine.InputError, match="elsewhere"):
        refuse_unshared("A node", out_of_reach([tmp_path, tmp_path / "elsewhere/.marker-1"]))
