"""Build the C kernel. Without a compiler the install goes on, and its Python twin is used."""

import sys
from glob import glob

from setuptools import Extension, setup

# Fused multiply-adds would make counts differ between processors, and from the twin.
FLAGS = [] if sys.platform == "win32" else ["-O3", "-ffp-contract=off", "-fvisibility=hidden"]

setup(
    ext_modules=[
        Extension(
            "tallybayes.kernel._compiled",
            sources=sorted(glob("src/tallybayes/kernel/c/*.c")),
            depends=sorted(glob("src/tallybayes/kernel/c/*.h")),
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            extra_compile_args=FLAGS,
            py_limited_api=True,
            optional=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
