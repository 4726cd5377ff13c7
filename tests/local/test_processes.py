import os
import signal
import subprocess
from dataclasses import asdict, replace

import psutil

from crawlctl.local import processes
from crawlctl.local.home import write_json


def spawn(folder, script):
    file = processes.PidFile(folder / "part.json")
    process = file.spawn(["sh", "-c", script], cwd=folder, env=os.environ, log=folder / "log")
    return file, process


def test_a_stranger_with_a_recorded_pid_is_not_ours_and_is_not_signalled(tmp_path):
    file, stranger = spawn(tmp_path, "exec sleep 60")
    write_json(file.path, asdict(replace(stranger, birth="before the reboot")))
    assert file.alive() is None
    assert not processes.stop([file], signal.SIGTERM, 1)
    assert stranger.is_alive()
    processes.kill([stranger])


def test_a_process_that_ignores_the_request_to_stop_is_killed(tmp_path):
    file, process = spawn(tmp_path, "trap '' TERM; touch deaf; exec sleep 60")
    assert processes.wait_until((tmp_path / "deaf").exists, 10)
    assert processes.stop([file], signal.SIGTERM, 0.1)
    assert not process.exists()


def test_a_zombie_is_not_alive(tmp_path):
    with subprocess.Popen(["sleep", "60"], cwd=tmp_path) as child:
        assert processes.wait_until(lambda: bool(processes.working_in(tmp_path, ("sleep",))), 10)
        [process] = processes.working_in(tmp_path, ("sleep",))
        processes.kill([process])
        assert psutil.Process(child.pid).status() == psutil.STATUS_ZOMBIE
        assert not process.is_alive()


def test_a_starter_that_lives_on_collects_no_zombies(tmp_path):
    _, process = spawn(tmp_path, "exit")
    assert processes.wait_until(lambda: not psutil.pid_exists(process.pid), 10)
