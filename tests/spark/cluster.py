"""A Spark session on this machine alone, for the tests and the benchmark."""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import psutil
import pyspark
from pyspark.sql import SparkSession

# Spark ends idle Python workers, and no parent is credited with their time.
_SECONDS = {}


@contextlib.contextmanager
def session(master, settings):
    """Start Spark on loopback with no UI, and leave neither files nor processes behind."""
    with tempfile.TemporaryDirectory() as folder:
        # Workers write beneath SPARK_HOME, so give them one that is not the installed package.
        home = Path(folder)
        for part in ("bin", "jars", "python"):
            (home / part).symlink_to(Path(pyspark.__file__).with_name(part))
        (home / "RELEASE").touch()
        environment = {
            "PYSPARK_PYTHON": sys.executable,
            "SPARK_HOME": folder,
            "SPARK_LOCAL_DIRS": folder,
            "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_SCALA_VERSION": "2.13",
        }
        private = {
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.log.level": "OFF",
            "spark.sql.warehouse.dir": str(home / "warehouse"),
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        with mock.patch.dict(os.environ, environment):
            spark = SparkSession.builder.master(master).config(map=private | settings).getOrCreate()
            try:
                yield spark
            finally:
                _stop(spark)


def processes(spark):
    """The driver's JVM and all that it has started: executors and Python workers."""
    driver = psutil.Process(spark.sparkContext._gateway.proc.pid)
    return [driver, *driver.children(recursive=True)]


def cpu_seconds(spark):
    """The CPU time used so far by this process and by Spark's, as each was last seen."""
    for process in processes(spark):
        with contextlib.suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            _SECONDS[process] = times.user + times.system
    return time.process_time() + sum(_SECONDS.values())


def _stop(spark):
    gateway, started = spark.sparkContext._gateway, processes(spark)
    spark.stop()
    gateway.shutdown()
    gateway.proc.stdin.close()  # The JVM lives until its input ends.
    pyspark.SparkContext._gateway = pyspark.SparkContext._jvm = None
    for process in psutil.wait_procs(started, timeout=10)[1]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def stages(spark):
    """What Spark has recorded of each stage that ran, oldest first."""
    context = spark.sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    store = context.statusStore()
    defaults = (getattr(store, f"stageList$default${i}")() for i in range(2, 6))
    found = store.stageList(None, *defaults)
    every = (found.apply(i) for i in reversed(range(found.size())))
    return [stage for stage in every if stage.numCompleteTasks()]
